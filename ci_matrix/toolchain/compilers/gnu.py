"""Finding gcc and clang on this machine, and asking them what they are."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal

from ci_matrix.catalog import Compiler, Release
from ci_matrix.errors import FailureError
from ci_matrix.system.host import WINDOWS
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.process import Outcome, run
from ci_matrix.system.text import numbers
from ci_matrix.toolchain.compilers import fetched
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.store import key_of

_NAME = re.compile(r"(g|clang)\+\+(?:-(\d+))?(?:\.exe)?")
# clang comes first, as it defines gcc's macros too.
_VERSION_MACROS: dict[Literal["clang", "gcc"], tuple[str, ...]] = {
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


def identify(program: Path) -> HostCompiler | None:
    """Ask the preprocessor, since a name can lie."""
    outcome = run([program, "-x", "c++", "-dM", "-E", "-"], timeout=60)
    if not outcome.ok:
        return None
    macros = dict(re.findall(r"^#define (\w+) (\d+)$", outcome.output, re.M))
    for family, names in _VERSION_MACROS.items():
        if all(name in macros for name in names):
            version = tuple(int(macros[name]) for name in names)
            cc, cxx = _c_and_cxx_programs(program)
            own_sysroot = any(program.parent.parent.glob("*-conda*/sysroot"))
            return HostCompiler(Compiler(family, version), cc, cxx, own_sysroot)
    return None


def installed(wanted: Compiler | None, preferred: list[Path]) -> Iterator[HostCompiler]:
    """Yield the preferred compilers, then the machine's gcc, those that we fetched, and its clang.

    Of the machine's own, the default comes first, and then the numbered ones, newest first.
    """
    named = sorted(_named_programs(), key=_rank)
    if wanted and wanted.version:
        unnumbered_or_wanted = ((), wanted.version[:1])
        named = [path for path in named if numbers(path.name)[:1] in unnumbered_or_wanted]
    gcc = [path for path in named if path.name.startswith("g")]
    usable = filter(fetched.is_usable, preferred)
    seen = set()
    for program in chain(usable, gcc, fetched.installed_earlier(wanted), named):
        # The name counts too, since every compiler under ccache is a link to the one program.
        key = (program.resolve(), program.name)
        if key not in seen and (compiler := identify(program)):
            seen.add(key)
            yield compiler


def install(wanted: Compiler, release: Release | None) -> HostCompiler:
    """Install the compiler from conda-forge."""
    program = fetched.install_from_conda(wanted, release)
    compiler = identify(program)
    if compiler is None:
        raise FailureError(f"{wanted} from conda-forge does not run here", place=str(program))
    return compiler


def activated(compiler: HostCompiler) -> HostCompiler:
    """A bare nvcc runs the `gcc` on PATH, so a folder of links puts this one there."""
    if WINDOWS or compiler.identity.family != "gcc":
        return compiler
    default = shutil.which("g++", path=os.pathsep.join(_search_path()))
    is_default = default and Path(default).resolve() == compiler.cxx.resolve()
    is_hidden_by_our_links = shutil.which("g++") != default
    if (is_default and not is_hidden_by_our_links) or _calls_gcc_by_name(compiler.cxx):
        return compiler
    folder = _links_dir() / key_of(compiler.cxx)
    for name, target in (("gcc", compiler.cc), ("g++", compiler.cxx)):
        with contextlib.suppress(OSError):  # it is there already, or the cache is read-only
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(target)
    return replace(compiler, path_entries=(str(folder),))


def _calls_gcc_by_name(program: Path) -> bool:
    """Such a wrapper script would find the link to itself, and never end."""
    with contextlib.suppress(OSError), program.open("rb") as file:
        start = file.read(2**16)
        return start.startswith(b"#!") and bool(re.search(rb"(?<![\w/.-])(gcc|g\+\+)(?![\w+-])", start))
    return False


def build_plain_program(compiler: HostCompiler, folder: Path) -> Outcome:
    """Try the compiler on C++ that has no CUDA in it."""
    (folder / "plain.cpp").write_text("#include <cstdio>\nint main() {}\n")
    return run([compiler.cxx, "plain.cpp", "-o", "plain"], cwd=folder)


def _c_and_cxx_programs(program: Path) -> tuple[Path, Path]:
    """Find the C and C++ programs, given either. The given one stands in for one that is missing."""
    for c_name, cxx_name in (("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")):
        name = program.name.replace(cxx_name, c_name)
        if c_name in name:
            cc = program.with_name(name)
            cxx = program.with_name(name.replace(c_name, cxx_name))
            return (cc if cc.exists() else program), (cxx if cxx.exists() else program)
    return program, program


def _links_dir() -> Path:
    return cache_dir() / "compiler-links"


def _search_path() -> list[str]:
    return [folder for folder in os.get_exec_path() if folder and Path(folder).parent != _links_dir()]


def _named_programs() -> Iterator[Path]:
    folders = [Path(folder).absolute() for folder in _search_path()]
    if not WINDOWS:
        red_hats_toolsets = Path("/opt/rh").glob("*toolset-*/root/usr/bin")
        folders += sorted(red_hats_toolsets, reverse=True)
    for folder in folders:
        with contextlib.suppress(OSError):
            names = filter(_NAME.fullmatch, os.listdir(folder))  # noqa: PTH208
            yield from (folder / name for name in names)


def _rank(program: Path) -> tuple[bool, bool, int]:
    number = numbers(program.name)
    is_clang = program.name.startswith("clang")
    newest_first = -number[0] if number else 0
    return is_clang, bool(number), newest_first
