"""NVIDIA's wheels. pip finds and checks them, as it is configured to, and we unpack them."""

import hashlib
import json
import sys
from functools import partial
from pathlib import Path

from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError
from ci_matrix.extras import pip_command
from ci_matrix.system.console import say
from ci_matrix.system.host import Platform
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.process import run
from ci_matrix.system.redact import redact
from ci_matrix.system.text import numbers, write_atomically
from ci_matrix.toolchain.download.archives import unpack_zip
from ci_matrix.toolchain.download.cache import Remote, sha256_of
from ci_matrix.toolchain.files import copy_atomically, disk_full, is_real_folder, locked, merge, require_space
from ci_matrix.toolchain.request import InstallRequest
from ci_matrix.toolchain.sources import Fetched, scratch_beside
from ci_matrix.toolchain.sources.packages import (
    EXPANSION,
    in_parallel,
    link_as_installers_do,
    merge_through_links,
)

_PIP_TIMEOUT = 3600
_LEAST_DOWNLOAD_BYTES = 100 * 10**6


def obstacle(request: InstallRequest) -> str | None:
    if request.release.number < (13,):
        return "NVIDIA's wheels have nvcc only from CUDA 13.0"
    return None


def fill(request: InstallRequest, draft: Path) -> Fetched:
    versions = _add_wheels(request, requirements(request), draft)
    if request.platform.os == "linux":
        # A wheel may have lost the executable bits.
        for program in [*draft.glob("bin/*"), *draft.glob("nvvm/bin/*")]:
            if program.is_file() and not program.suffix:
                program.chmod(0o755)
        link_as_installers_do(draft, request.platform.cpu)
    version = versions.get("cuda_toolkit", request.release.version)
    three_numbers = (*numbers(version), 0)[:3]
    return Fetched(dotted(three_numbers), versions)


def add_library_wheels(request: InstallRequest, draft: Path) -> dict[str, str]:
    """NCCL and cuTENSOR come as wheels, whichever source the toolkit came from."""
    names = request.entries("wheels")
    return _add_wheels(request, ["--no-deps", *names], draft) if names else {}


def _add_wheels(request: InstallRequest, pip_arguments: list[str], draft: Path) -> dict[str, str]:
    """Merge wheels into the toolkit, and give the version of each."""
    wheels = _wheels(pip_arguments, draft)
    packed_size = sum(wheel.path.stat().st_size for wheel in wheels)
    require_space({draft: EXPANSION * packed_size})
    folders = {}
    for wheel in wheels:
        project = wheel.name.partition("-")[0]
        folders[wheel] = draft.with_name(project)
    tasks = [partial(unpack_zip, wheel.path, wheel.name, folders[wheel]) for wheel in folders]
    in_parallel(tasks)
    for folder in folders.values():
        roots = [*folder.glob("nvidia/*"), folder / "cutensor"]
        for root in filter(is_real_folder, roots):
            _arrange_as_a_toolkit(root, folder.name, request.platform)
            merge_through_links(root, draft, request.platform.os)
    name_parts = [wheel.name.split("-") for wheel in wheels]
    return {name: version for name, version, *_ in name_parts}


def _arrange_as_a_toolkit(root: Path, package: str, platform: Platform) -> None:
    for marker in list(root.rglob("__init__.py")):
        marker.unlink()
    if (root / "LICENSE").is_file():
        merge(root / "LICENSE", root / "licenses" / f"{package}.txt")
    if platform.os == "windows":
        for library in list(root.glob("lib/*.lib")):
            merge(library, root / "lib" / platform.cpu / library.name)
        for library in list(root.glob("lib/*.dll")):
            merge(library, root / "bin" / library.name)
    # A wheel holds no links, so `-lcudart` would find nothing.
    for library in sorted(root.glob("lib/**/lib*.so.*")):
        link = library.with_name(library.name.partition(".so.")[0] + ".so")
        if not link.exists():
            link.symlink_to(library.name)


def requirements(request: InstallRequest) -> list[str]:
    entries = request.entries("pypi")
    packages = [entry for entry in entries if entry.startswith("nvidia-")]
    extras = ",".join(sorted(set(entries) - set(packages)))
    return [f"cuda-toolkit[{extras}]=={request.version}.*", *packages]


def _wheels(pip_arguments: list[str], draft: Path) -> list[Remote]:
    """The list of a request's wheels is kept with them, so the same request needs no index again."""
    key = hashlib.sha256(" ".join(pip_arguments).encode()).hexdigest()[:16]
    listing = cache_dir() / "downloads" / f"{key}-wheels.json"
    with locked(listing.with_suffix(".lock"), "these wheels"):
        if cached := _intact_wheels(listing):
            return cached
        downloaded = _download(pip_arguments, scratch_beside(draft, f"wheels-{key}"))
        return _add_to_cache(downloaded, listing)


def _add_to_cache(downloaded: list[Path], listing: Path) -> list[Remote]:
    wheels = [Remote(path.name, sha256_of(path)) for path in downloaded]
    for path, wheel in zip(downloaded, wheels, strict=True):
        copy_atomically(path, wheel.path)
    checksums = {wheel.name: wheel.checksum for wheel in wheels}
    write_atomically(listing, json.dumps(checksums).encode())
    return wheels


def _intact_wheels(listing: Path) -> list[Remote]:
    try:
        checksums = json.loads(listing.read_bytes())
        wheels = [Remote(name, checksum) for name, checksum in checksums.items()]
        are_intact = all(sha256_of(wheel.path) == wheel.checksum for wheel in wheels)
        return wheels if are_intact else []
    except (OSError, ValueError, AttributeError, TypeError):
        return []


def _download(pip_arguments: list[str], folder: Path) -> list[Path]:
    require_space({folder: _LEAST_DOWNLOAD_BYTES})
    names = " ".join(word for word in pip_arguments if not word.startswith("-"))
    say(f"Downloading {names} with pip")
    options = ["--disable-pip-version-check", "--no-input", "--only-binary=:all:", "--dest", str(folder)]
    command = [*pip_command(), "download", *options, *pip_arguments]
    outcome = run(command, timeout=_PIP_TIMEOUT, streams="keep-errors" if sys.stderr.isatty() else "together")
    if outcome.ok:
        return sorted(folder.glob("*.whl"))
    lines = outcome.output.splitlines()
    errors = [line for line in lines if line.startswith("ERROR")]
    shown = " ".join(errors or lines[-3:])
    detail = redact(shown)[-800:]
    if "No space left" in outcome.output:
        raise disk_full(detail)
    raise FailureError(f"pip could not download {names}: {detail}", hint="Check pip's index settings.")
