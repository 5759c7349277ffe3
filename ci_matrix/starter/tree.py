"""The repository's files, read so that none of them can stop `init`."""

import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ci_matrix.errors import InputError
from ci_matrix.starter.notes import Notes
from ci_matrix.system.paths import shorten
from ci_matrix.system.text import read_user_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_FILE_BYTES = 2 * 2**20
_MOST_SKIPS_NAMED = 20
_OTHER_PEOPLES_FOLDERS = frozenset(
    ["third_party", "third-party", "thirdparty", "3rdparty", "extern", "external", "vendor", "node_modules"]
)
# A folder with one of these is a virtual environment or a build tree.
_SIGNS_OF_OUTPUT = frozenset(["pyvenv.cfg", "CMakeCache.txt", "CACHEDIR.TAG", "meson-private", "conda-meta"])


def own_files(top: Path) -> Iterator[str]:
    """The project's own files under `top`, relative to it. Links to folders are not followed."""
    for folder, subfolders, names in os.walk(top):
        prefix = Path(folder).relative_to(top).as_posix() + "/"
        if prefix != "./" and not _SIGNS_OF_OUTPUT.isdisjoint([*names, *subfolders]):
            subfolders.clear()
            continue
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and name.lower() not in _OTHER_PEOPLES_FOLDERS
        )
        yield from (prefix.removeprefix("./") + name for name in sorted(names))


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.skipped = Notes()
        self._listings: dict[Path, list[str]] = {}
        self._texts: dict[Path, str | None] = {}

    def files(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = list(own_files(folder))
        return self._listings[folder]

    def glob(self, folder: Path, pattern: str) -> list[str]:
        """With forward slashes, as build files spell paths on every system."""
        names = glob.glob(pattern, root_dir=folder)  # noqa: PTH207 (Path.glob refuses some patterns)
        return sorted(name.replace(os.sep, "/") for name in names)

    def name(self, path: Path) -> str:
        return shorten(path, self.root)

    def holds(self, path: Path) -> bool:
        """Whether the path is in the repository, and so will be on a runner too."""
        return path.is_relative_to(self.root) and os.path.lexists(path)

    def has_file(self, path: Path) -> bool:
        """A broken link counts too, so that it is reported when it is read."""
        return self.holds(path) and not os.path.isdir(path)  # noqa: PTH112 (Path.is_dir may raise)

    def skip(self, path: Path, reason: str) -> None:
        if len(self.skipped) < _MOST_SKIPS_NAMED:
            self.skipped.add("skipped", f"{self.name(path)} {reason}")
        else:
            self.skipped.add("skipped", "more files, which are not named")

    def text(self, path: Path) -> str | None:
        """None for a file that is absent, or that was skipped."""
        if path not in self._texts:
            can_read = self.holds(path) and self.is_readable(path)
            self._texts[path] = self._read(path) if can_read else None
        return self._texts[path]

    def toml(self, path: Path) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text(path) or "")
        except (ValueError, RecursionError) as error:
            self.skip(path, f"is not valid TOML: {error}")
            return {}

    def is_readable(self, path: Path) -> bool:
        try:
            size = path.stat().st_size
        except OSError as error:
            self.skip(path, f"cannot be read: {error.strerror}")
            return False
        if not path.is_file():
            self.skip(path, "is not a regular file")
            return False
        if size > MAX_FILE_BYTES:
            self.skip(path, f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
            return False
        return True

    def _read(self, path: Path) -> str | None:
        try:
            text = read_user_text(path)
        except InputError as error:
            self.skip(path, error.message)
            return None
        if "\0" in text:
            self.skip(path, "is not text")
            return None
        return text


def joined(folder: Path, name: str) -> Path:
    """Without `..`, and without asking the disk, where a link may loop."""
    return Path(os.path.normpath(folder / name))


def table_at(document: object, *keys: str) -> dict[str, Any]:
    """The table under these keys of a TOML or JSON document. Anything else counts as an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def strings(value: object) -> list[str]:
    """A document's string, or the strings in its list."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]
