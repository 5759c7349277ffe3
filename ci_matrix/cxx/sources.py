"""Finding the C++ and CUDA files among the paths that a user gives."""

import fnmatch
import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ci_matrix.errors import InputError

_SUFFIXES = frozenset(
    [
        ".c",
        ".c++",
        ".cc",
        ".cpp",
        ".cu",
        ".cuh",
        ".cxx",
        ".h",
        ".h++",
        ".hh",
        ".hpp",
        ".hxx",
        ".inc",
        ".inl",
        ".ipp",
        ".tcc",
        ".tpp",
    ]
)


def is_source(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def find_sources(paths: Sequence[Path], excludes: Sequence[str] = ()) -> list[Path]:
    """Each file that is named, whatever its suffix, and the sources under each folder, once."""
    found: dict[Path, Path] = {}
    for given in paths:
        for path in _matches(given):
            files = _sources_under(path, excludes) if path.is_dir() else [path]
            for file in files:
                if not _is_excluded(file, excludes):
                    found.setdefault(file.resolve(), file)
    if not found:
        but = " that is not excluded" if excludes else ""
        raise InputError(f"holds no C++ or CUDA source{but}", place=", ".join(map(str, paths)))
    return list(found.values())


def from_root(file: Path, root: Path) -> str:
    """The path as GitHub names it, wherever the command was started."""
    full = file.parent.resolve() / file.name
    top = root.resolve()
    if full.is_relative_to(top):
        return full.relative_to(top).as_posix()
    return file.as_posix()


@contextmanager
def errors_placed_in(file: Path) -> Iterator[None]:
    """Give errors about a text the name of its file."""
    try:
        yield
    except InputError as error:
        error.place = error.place or str(file)
        raise


def _matches(path: Path) -> list[Path]:
    """Windows shells leave wildcards to the program."""
    if path.exists():
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 (the pattern may be absolute)
        return list(map(Path, matches))
    raise InputError("no such file or folder", place=str(path))


def _is_excluded(path: Path, patterns: Sequence[str]) -> bool:
    """A pattern may match any run of whole names in the path: `vendor`, `src/gen` or `*_test.cu`."""
    if not patterns:
        return False
    full = path.absolute()
    here = Path.cwd()
    # The folders above this one are not the project's, whatever they are called.
    relative = full.relative_to(here) if full.is_relative_to(here) else path
    shown = f"/{relative.as_posix()}/"
    for pattern in patterns:
        if Path(pattern).is_absolute() and full.is_relative_to(pattern):
            return True
        names = pattern.replace("\\", "/").removeprefix("./").removeprefix("**/").strip("/")
        if fnmatch.fnmatch(shown, f"*/{names}/*"):
            return True
    return False


def _sources_under(top: Path, excludes: Sequence[str]) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top, onerror=_refuse):
        wanted = (name for name in subfolders if not _is_excluded(Path(folder, name), excludes))
        subfolders[:] = sorted(name for name in wanted if not _is_foreign(Path(folder, name)))
        files = (Path(folder, name) for name in sorted(names))
        yield from (file for file in files if is_source(file) and file.is_file())


def _is_foreign(folder: Path) -> bool:
    """Hidden folders, virtual environments and CMake build trees hold no code of the project's."""
    markers = (folder / "pyvenv.cfg", folder / "CMakeCache.txt")
    return folder.name.startswith(".") or any(marker.exists() for marker in markers)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot be read: {error.strerror}", place=error.filename)
