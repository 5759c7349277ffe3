"""Optional dependencies, fetched on first need from the hashed lock files that ship in `locks/`.

They go into the cache and never into the user's environment. A runner learns only at run time
which CuPy its driver takes, so set-up cannot install them beforehand.
"""

import hashlib
import importlib.util
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system.host import WINDOWS
from ci_matrix.system.paths import PACKAGE, cache_dir
from ci_matrix.system.process import run

LOCKS = PACKAGE / "locks"
_CUPY = ("numpy", "pytest", "cupy")
MODULES = {
    "kernels": ("numpy", "pytest"),
    "cuda11": _CUPY,
    "cuda12": _CUPY,
    "cuda13": _CUPY,
    "conda": ("rattler",),
    "wheels": ("build", "pyproject_hooks", "wheel", "delvewheel" if WINDOWS else "auditwheel"),
}


def ensure_extra(name: str) -> None:
    """Make an extra importable, here and in child Pythons. Call it before importing any of it."""
    if all(importlib.util.find_spec(module) for module in MODULES[name]):
        return
    hint = f"Install the tool with its [{name}] extra, or make a package index reachable."
    folder = fetch_locked(name, hint=hint)
    sys.path.insert(0, str(folder))
    search_path = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(search_path)
    importlib.invalidate_caches()


def fetch_locked(name: str, *, hint: str) -> Path:
    """The folder that holds the packages of one lock file. `hint` goes with a failure."""
    lock = LOCKS / f"{name}.txt"
    digest = hashlib.sha256(lock.read_bytes()).hexdigest()[:12]
    python = f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    folder = cache_dir() / "extras" / f"{name}-{python}-{digest}"
    if not folder.is_dir():
        _install(name, lock, folder, hint)
    return folder


def pip_command() -> list[str]:
    """How to run pip, also in an environment made without it, as uv and pipx make them."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    for wheel in (Path(sysconfig.get_path("stdlib")) / "ensurepip" / "_bundled").glob("pip-*.whl"):
        return [sys.executable, str(wheel / "pip")]
    raise FailureError(f"{sys.executable} has no pip", hint="Install pip into the tool's environment.")


def _install(name: str, lock: Path, folder: Path, hint: str) -> None:
    print(f"Fetching the {name!r} extra into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / "site"
        options = ["--quiet", "--disable-pip-version-check", "--require-hashes", "--only-binary=:all:"]
        command = [*pip_command(), "install", *options, "--no-deps", "--target", str(draft), "-r", str(lock)]
        done = run(command, timeout=None)
        if not done.ok:
            raise FailureError(f"pip could not fetch the {name!r} extra:\n{done.output[-2000:]}", hint=hint)
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process finished the same install first
                raise
