"""Getting a gcc or clang that the machine lacks: the distribution's if we may, or else conda-forge's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.catalog import Compiler, Release
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError
from ci_matrix.system import service
from ci_matrix.system.console import say
from ci_matrix.system.host import glibc_version, machine_name, this_platform
from ci_matrix.system.packages import Package, install_packages, manager_here
from ci_matrix.system.text import numbers, write_atomically
from ci_matrix.toolchain import conda
from ci_matrix.toolchain.store import Store

_DISTRIBUTION_PACKAGES = {"apt": "g++-{major}", "dnf": "gcc-toolset-{major}-gcc-c++"}
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
# libstdc++ uses this header if it finds one, and the system's names a symbol that the sysroot lacks.
# Zero means that the program may have threads, which is always safe.
_SINGLE_THREADED_H = b"#pragma once\nstatic const char __libc_single_threaded = 0;\n"


def install_from_distribution(wanted: Compiler) -> bool:
    """The distribution's gcc fits its libraries, and needs no newer libstdc++ than the system has."""
    if wanted.family != "gcc" or not _machine_is_disposable():
        return False
    pattern = _DISTRIBUTION_PACKAGES.get(manager_here() or "")
    if pattern is None:
        return False
    name = pattern.format(major=wanted.version[0])
    try:
        install_packages([Package(name)], yes=True)
    except FailureError:
        say(f"The distribution does not supply {name}, so {wanted} comes from conda-forge.")
        return False
    return True


def install_from_conda(wanted: Compiler, release: Release | None) -> Path:
    """Gives the C++ compiler's path."""
    prefix = conda.cached_environment(str(wanted), _packages(wanted, release), finish=_adjust_gcc)
    return _program_in(prefix) or prefix / "bin" / "c++"


def installed_earlier(wanted: Compiler | None) -> Iterator[Path]:
    """The newest first, less any that has been damaged since."""
    family = wanted.family if wanted else "gcc"
    prefixes = conda.environments_dir().glob(f"{family}-*")
    for prefix in sorted(prefixes, key=lambda path: numbers(path.name)[:1], reverse=True):
        program = _program_in(prefix)
        if program and is_usable(program):
            yield program


def is_usable(program: Path) -> bool:
    """False for one of ours that is damaged, or that an earlier version left blind to system headers."""
    store = Store(program.parent.parent)
    if store.damage() or store.is_unrecorded():
        return False
    if store.prefix.parent != conda.environments_dir():
        return True
    return all(b"-idirafter" in path.read_bytes() for path in _spec_files(store.prefix))


def _machine_is_disposable() -> bool:
    """We change the system only of a hosted runner, or of a CI job's container."""
    if service.on_circleci():
        return True
    is_hosted = os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    return service.on_github() and (is_hosted or any(mark.exists() for mark in _CONTAINER_MARKS))


def _packages(wanted: Compiler, release: Release | None) -> list[str]:
    """The sysroot is old, as an old linker cannot read a new C library, nor an old nvcc its headers."""
    subdir = "linux-64" if this_platform().cpu == "x64" else "linux-aarch64"
    version = dotted(wanted.version)
    machines_glibc = glibc_version() or (2, 17)
    is_modern = machines_glibc >= (2, 28) and wanted.version >= (11,)
    glibc = "2.28" if is_modern else "2.17"
    sysroot = f"sysroot_{subdir}={glibc}"
    if wanted.family == "gcc":
        return [sysroot, f"gxx_impl_{subdir}={version}"]
    # clang compiles against gcc's C++ library, which must be one that both it and nvcc can read.
    newest_gcc = min(wanted.version[0] - 3, release.gcc.newest if release else 99)
    return [sysroot, f"clangxx={version}", f"gxx_impl_{subdir}={max(newest_gcc, 7)}"]


def _adjust_gcc(draft: Path, prefix: Path) -> None:
    # conda writes the prefix into the specs as it is, and gcc would split it at a space.
    plain = os.fsencode(prefix)
    escaped = re.sub(rb"[ \t%|\\]", rb"\\\g<0>", plain)
    for path in _spec_files(draft):
        specs = path.read_bytes().replace(plain, escaped)
        write_atomically(path, specs.rstrip() + b"\n\n" + _system_specs().encode())
    for folder in draft.glob("*/sysroot/usr/include/sys"):
        if not (folder / "single_threaded.h").exists():
            write_atomically(folder / "single_threaded.h", _SINGLE_THREADED_H)


def _system_specs() -> str:
    """Rules that make gcc search the system's headers and libraries after those of its sysroot."""
    multiarch = f"{machine_name()}-linux-gnu"
    headers = ["/usr/local/include", f"/usr/include/{multiarch}", "/usr/include"]
    libraries = ["/usr/local/lib", f"/usr/lib/{multiarch}", "/usr/lib64", "/usr/lib"]
    include_options = " ".join(f"-idirafter {folder}" for folder in headers)
    link_options = " ".join(f"-L{folder}" for folder in libraries)
    rules = {
        "cpp": f"%{{!nostdinc:{include_options}}}",
        # The system's libraries use symbols of the system's C library, which is the one that is loaded.
        "link_libgcc": f"{link_options} --allow-shlib-undefined",
        # A new C library holds these itself, so a build that looks at the system leaves them out.
        "lib": "%{!static:--push-state --as-needed -lrt -ldl -lpthread --pop-state}",
    }
    return "".join(f"*{name}:\n+ {rule}\n\n" for name, rule in rules.items())


def _spec_files(prefix: Path) -> Iterator[Path]:
    return prefix.glob("lib/gcc/*/*/specs")


def _program_in(prefix: Path) -> Path | None:
    pattern = "bin/clang++" if prefix.name.startswith("clang") else "bin/*-conda-linux-gnu-g++"
    return next(prefix.glob(pattern), None)
