"""Finding the toolkits on this machine, and remembering those that `cuda install` has set up."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ci_matrix.catalog import Catalog, Release
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError, InputError
from ci_matrix.system.host import EXE, WINDOWS
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.request import Request, Version
from ci_matrix.toolchain.staging import is_in_work_folder
from ci_matrix.toolchain.store import Store, key_of
from ci_matrix.toolchain.toolkit import Toolkit

_ROOT_VARIABLES = ("CUDA_PATH", "CUDA_HOME")


@dataclass(frozen=True)
class NamedNvcc:
    program: Path  # It may not exist.
    variable: str  # the one that leads to it

    @property
    def toolkit(self) -> Toolkit:
        if self.variable in _ROOT_VARIABLES:
            return Toolkit(self.program.parents[1].resolve())
        return Toolkit.behind(self.program)


@dataclass(frozen=True)
class Setup:
    """How a toolkit was last set up, so that `cuda env` gives the same environment."""

    prefix: Path
    compiler: str | None = None  # its path
    allow_unsupported: bool = False


def default_prefix(version: Version) -> Path:
    return (cache_dir() / "toolkits").resolve() / str(version.in_one_series())


def system_toolkits_dir() -> Path:
    """Where NVIDIA's installers put toolkits."""
    if WINDOWS:
        programs = os.environ.get("PROGRAMFILES", "C:/Program Files")
        return Path(programs, "NVIDIA GPU Computing Toolkit", "CUDA")
    return Path("/usr/local")


def toolkits(*, latest_first: bool = False) -> Iterator[Toolkit]:
    """Each once: those that the environment names, those set up here, then the system's."""
    set_up_here = (setup.prefix for setup in _saved_setups())
    if latest_first:
        folders = chain(set_up_here, _in_environment(), _in_usual_places())
    else:
        folders = chain(_in_environment(), set_up_here, _in_usual_places())
    seen = set()
    for folder in folders:
        prefix = folder.resolve()
        if prefix in seen or is_in_work_folder(prefix):
            continue
        seen.add(prefix)
        if Toolkit(prefix).nvcc.exists() or Store(prefix).has_record():
            yield Toolkit(prefix)


def is_version(toolkit: Toolkit, version: Version) -> bool:
    """Updates can share one nvcc, and then only our record tells them apart."""
    if not (toolkit.version and version.accepts_nvcc(toolkit.version)):
        return False
    record = Store(toolkit.prefix).record() if version.exact else None
    return record is None or record.release in (version.release.version, "unknown")


def release_of(catalog: Catalog, toolkit: Toolkit) -> Release:
    try:
        return catalog.release(release_name(catalog, toolkit))
    except InputError as error:
        raise InputError(error.message, place=str(toolkit.nvcc), hint=error.hint) from error


def release_name(catalog: Catalog, toolkit: Toolkit) -> str:
    """nvcc's version is not the release's, and several releases can share one."""
    series = dotted(toolkit.number[:2])
    shipped = [release.version for release in catalog.releases if release.nvcc == toolkit.version]
    record = Store(toolkit.prefix).record()
    if record and record.release.startswith(f"{series}."):
        return record.release
    return shipped[-1] if shipped else series


def nvcc_of_builds() -> NamedNvcc | None:
    """The nvcc that a build in this environment runs. A variable that is set decides, even if it is wrong."""
    if program := program_named_by("CUDACXX", os.environ):
        return NamedNvcc(program, "CUDACXX")
    for variable in _ROOT_VARIABLES:
        if root := os.environ.get(variable, "").strip():
            return NamedNvcc(Toolkit(Path(root).absolute()).nvcc, variable)
    program = nvcc_on_path(os.environ)
    return NamedNvcc(program, "PATH") if program else None


def require_nvcc() -> Path:
    named = nvcc_of_builds()
    if named and named.program.is_file():
        return named.program
    where = f"at {named.program}, where {named.variable} points" if named else "on PATH"
    raise FailureError(f"nvcc was not found {where}", hint="`ci-matrix cuda install VERSION` installs it.")


def program_named_by(variable: str, environment: Mapping[str, str]) -> Path | None:
    """The program in a variable such as CUDACXX, which need not exist. CMake lets options follow it."""
    value = environment.get(variable, "").strip()
    if not value:
        return None
    for name in (value, value.partition(" -")[0], f"{value}{EXE}"):
        if found := shutil.which(name, path=environment.get("PATH", "")):
            return Path(found).absolute()
    return Path(value)


def locate(request: Request, *, latest_first: bool = False) -> Toolkit | None:
    """The toolkit meant. Failing a match it is the nearest thing to one, whose fault can then be named."""
    if request.prefix:
        return Toolkit(request.prefix)
    named = None if latest_first else nvcc_of_builds()
    in_use = [named.toolkit] if named else []
    others = []
    for toolkit in chain(in_use, toolkits(latest_first=latest_first)):
        if request.version is None or is_version(toolkit, request.version):
            return toolkit
        others.append(toolkit)
    # One whose nvcc does not run may be of the version that was asked for.
    broken = [toolkit for toolkit in others if toolkit.version is None]
    return next(chain(broken, others), None)


def require_toolkit(request: Request) -> Toolkit:
    toolkit = locate(request, latest_first=True)
    if toolkit and toolkit.version and (not request.version or is_version(toolkit, request.version)):
        return toolkit
    where = f"at {request.prefix}" if request.prefix else "on this machine"
    raise FailureError(
        f"there is no CUDA {request.version or 'toolkit'} {where}",
        hint=f"Run `ci-matrix cuda install {request.version or 'VERSION'}`.",
    )


def nvcc_on_path(environment: Mapping[str, str]) -> Path | None:
    found = shutil.which("nvcc", path=environment.get("PATH", ""))
    return Path(found).absolute() if found else None


def save_setup(setup: Setup) -> None:
    stored = {
        "prefix": str(setup.prefix),
        "compiler": setup.compiler,
        "unsupported": setup.allow_unsupported,
    }
    with contextlib.suppress(OSError):  # a read-only cache can still be used
        write_atomically(_setup_file(setup.prefix), json.dumps(stored).encode())


def delete_setup(prefix: Path) -> None:
    _setup_file(prefix).unlink(missing_ok=True)


def last_setup(prefix: Path) -> Setup:
    return _read_setup(_setup_file(prefix)) or Setup(prefix)


def _setup_file(prefix: Path) -> Path:
    return _setups_dir() / f"{key_of(prefix)}.json"


def _setups_dir() -> Path:
    return cache_dir() / "choices-1"


def _read_setup(path: Path) -> Setup | None:
    try:
        stored = json.loads(path.read_bytes())
        return Setup(Path(stored["prefix"]), stored["compiler"], stored["unsupported"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _saved_setups() -> Iterator[Setup]:
    files = _setups_dir().glob("*.json")
    newest_first = sorted(files, key=lambda path: -path.stat().st_mtime_ns)
    return filter(None, map(_read_setup, newest_first))


def _in_environment() -> Iterator[Path]:
    for name in _ROOT_VARIABLES:
        if root := os.environ.get(name):
            yield Path(root)
    for nvcc in (program_named_by("CUDACXX", os.environ), nvcc_on_path(os.environ)):
        if nvcc and nvcc.is_file():
            yield Toolkit.behind(nvcc).prefix


def _in_usual_places() -> Iterator[Path]:
    yield from sorted((cache_dir() / "toolkits").glob("[0-9]*"), reverse=True)
    for name, folder in os.environ.items():
        if name.startswith("CUDA_PATH_V"):
            yield Path(folder)
    yield from sorted(system_toolkits_dir().glob("v*" if WINDOWS else "cuda*"), reverse=True)
    if not WINDOWS:
        yield from sorted(Path("/opt").glob("cuda*"), reverse=True)
