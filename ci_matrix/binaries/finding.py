"""Which files of a folder are worth reading."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath

from ci_matrix.errors import InputError

# CMake and Meson test the compiler with programs of their own.
_COMPILER_PROBE = re.compile(
    r"CompilerId\w+|CMakeDetermineCompilerABI_\w+\.bin|CMakeScratch|CMakeTmp|meson-private"
)


def files_under(
    top: Path, *, skip: Callable[[Path], bool] = lambda folder: False, must_read: bool = True
) -> Iterator[Path]:
    """Yield the files in a fixed order, with links after the files that they may lead to."""
    for folder, subfolders, names in os.walk(top, onerror=_refuse_folder if must_read else None):
        wanted = [name for name in subfolders if name != ".git" and not _COMPILER_PROBE.fullmatch(name)]
        subfolders[:] = sorted(name for name in wanted if not skip(Path(folder, name)))
        paths = [Path(folder, name) for name in sorted(names) if not _COMPILER_PROBE.fullmatch(name)]
        files = [path for path in paths if path.is_file()]
        yield from sorted(files, key=Path.is_symlink)


def is_a_compiler_probe(path: PurePath) -> bool:
    return any(map(_COMPILER_PROBE.fullmatch, path.parts))


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"cannot be read: {error.strerror}", place=str(error.filename))
