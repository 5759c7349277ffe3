"""A CMake build folder on another machine than its own. CMake writes absolute paths into all of it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system import service
from ci_matrix.system.host import WINDOWS

CACHE = "CMakeCache.txt"
_SHARED_LIBRARY = re.compile(r"(?i).+\.(dll|so(\.\d+)*)")
_PROGRAMS = {"CMAKE_COMMAND": "cmake", "CMAKE_CTEST_COMMAND": "ctest", "CMAKE_CPACK_COMMAND": "cpack"}


def relocate(trees: Sequence[Path], root: Path) -> None:
    """Makes the tests in `trees`, which were just unpacked into the checkout at `root`, work there."""
    moved = {}
    for tree in trees:
        if former := _former_root(tree, root):
            moved[tree] = former
    for tree, former in moved.items():
        _rewrite(tree, {former: root.as_posix()})
        print(f"Moved the paths in {tree.relative_to(root).as_posix()} from {former}")
    # A program's run path still names the old folder, and on Windows it has none.
    if WINDOWS:
        service.export_environment({}, _library_folders(trees))
    elif folders := _library_folders(list(moved)):
        search = filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")])
        service.export_environment({"LD_LIBRARY_PATH": os.pathsep.join(search)})


def ctest_for(tree: Path) -> Path:
    """This machine's ctest, or conda-forge's. Tests that call CMake get the one beside it."""
    if not (tree / "CTestTestfile.cmake").is_file():
        raise FailureError(
            "is not a CMake build folder with tests",
            place=str(tree),
            hint="The project must call enable_testing(), and the build's artifacts must name this folder.",
        )
    cache = _read_cache(tree)
    own = Path(cache.get("CMAKE_CTEST_COMMAND", ""))
    ctest = own if own.is_file() else Path(shutil.which("ctest") or _fetched_ctest())
    here = {name: ctest.with_stem(stem) for name, stem in _PROGRAMS.items()}
    if modules := sorted(ctest.resolve().parents[1].glob("share/cmake*/Modules")):
        here["CMAKE_ROOT"] = modules[-1].parent
    moves = {}
    for name, path in here.items():
        recorded = cache.get(name)
        if recorded and not Path(recorded).exists():
            moves[recorded] = path.as_posix()
    _rewrite(tree, moves)
    return ctest


def configuration_of(tree: Path) -> str | None:
    """What was built, for a generator such as Visual Studio that offers several configurations."""
    offered = _read_cache(tree).get("CMAKE_CONFIGURATION_TYPES", "").split(";")
    built = [name for name in offered if name and any(map(_has_programs, tree.rglob(name)))]
    return "Release" if "Release" in built else next(iter(built), None)


def _has_programs(folder: Path) -> bool:
    if "CMakeFiles" in folder.parts:  # CMake's own probes are built as Debug
        return False
    return any(path.suffix in ("", ".exe") and path.is_file() for path in folder.glob("*"))


def _fetched_ctest() -> Path:
    from ci_matrix.toolchain.conda import cached_environment

    prefix = cached_environment("cmake", ["cmake"])
    return prefix / ("Library/bin/ctest.exe" if WINDOWS else "bin/ctest")


def _former_root(tree: Path, root: Path) -> str | None:
    """Where the checkout was when `tree` was configured. None if it was here, or if that is unknown."""
    former_tree = _read_cache(tree).get("CMAKE_CACHEFILE_DIR", "")
    suffix = "" if tree == root else f"/{tree.relative_to(root).as_posix()}"
    if not former_tree.endswith(suffix):
        return None
    former_root = former_tree.removesuffix(suffix)
    return former_root if former_root and Path(former_root) != root else None


def _read_cache(tree: Path) -> dict[str, str]:
    cache = tree / CACHE
    if not cache.is_file():
        return {}
    text = os.fsdecode(cache.read_bytes())
    return dict(re.findall(r"(?m)^(\w+):\w+=([^\r\n]*)", text))


def _rewrite(tree: Path, moves: Mapping[str, str]) -> None:
    """Replaces each old path by its new one, in the files that ctest reads."""
    if not moves:
        return
    new_paths = {os.fsencode(old).lower(): os.fsencode(new) for old, new in moves.items()}
    longest_first = sorted(moves, key=len, reverse=True)
    any_old_path = b"|".join(re.escape(os.fsencode(old)) for old in longest_first)
    flags = re.IGNORECASE if WINDOWS else 0  # CMake spells a Windows drive in either case
    whole_path = re.compile(rb"(?<![\w.-])(?:%b)(?![\w.-])" % any_old_path, flags)
    for file in (tree / CACHE, tree / "DartConfiguration.tcl", *tree.rglob("*.cmake")):
        if file.is_symlink() or not file.is_file():
            continue
        original = file.read_bytes()
        text, count = whole_path.subn(lambda found: new_paths[found[0].lower()], original)
        if count:
            before = file.stat()
            file.write_bytes(text)
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _library_folders(trees: Sequence[Path]) -> list[str]:
    folders = []
    for tree in trees:
        for folder, _, names in os.walk(tree):
            has_a_library = any(map(_SHARED_LIBRARY.fullmatch, names))
            if has_a_library and "CMakeFiles" not in Path(folder).parts:
                folders.append(folder)
    return sorted(folders)
