"""What a list of the headers that were read cannot show: a new file that would now be read instead.

ccache takes an object for good while the listed headers are unchanged. So each object that nvcc really
compiled gets a stamp, which also covers the files that could stand in for those headers.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .command import Command
from .identity import UncacheableError, digest

_ALWAYS_SEARCHED = (".", "/usr/local/include", "/usr/include")
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "INCLUDE")
_PROBED_NAME = re.compile(rb"__has_include(?:_next)?\s*\(\s*[<\"]([^>\"\n]+)")
_EMBEDDED_FILE = re.compile(rb"\.incbin\s|#\s*embed\s*[<\"]")


def stamp_of(command: Command, dependency_file: Path, checkout: Path) -> str:
    """A name for the object that was just made or restored, together with the files around its headers."""
    read = [os.path.abspath(name) for name in _listed_files(dependency_file)]  # noqa: PTH100
    names: set[str] = set()
    for path in read:
        names.update(_endings(path))
        names.update(_names_probed_by(Path(path)))

    folders = [*command.include_folders, *_ALWAYS_SEARCHED]
    for name in _SEARCH_VARIABLES:
        folders += os.environ.get(name, "").split(os.pathsep)
    # A name in quotes is first looked for beside the file that includes it.
    inside = f"{checkout}{os.sep}"
    folders += [str(Path(path).parent) for path in read if path.startswith(inside)]
    folders.append(str(Path(command.sources[0]).parent))
    present: set[str] = set()
    for folder in set(filter(None, folders)):
        present.update(_files_named(names, folder))
    others = sorted(path.removeprefix(inside) for path in present.difference(read))

    content = hashlib.sha256(command.output.read_bytes()).hexdigest()
    return digest(repr((content, others)))


def _listed_files(dependency_file: Path) -> list[str]:
    """The prerequisites of the first rule, in Make's syntax."""
    text = os.fsdecode(dependency_file.read_bytes()).replace("\r", "").replace("\\\n", " ")
    rule = text.lstrip().partition("\n")[0]
    words = re.findall(r"(?:\\ |\S)+", rule.partition(": ")[2])
    return [word.replace("\\ ", " ") for word in words]


def _endings(path: str) -> Iterator[str]:
    """Each name by which the file may have been included: `c.h`, `b/c.h` and so on."""
    parts = path.split(os.sep)  # noqa: PTH206
    for start in range(1, len(parts)):
        yield "/".join(parts[start:])


def _names_probed_by(file: Path) -> list[str]:
    text = file.read_bytes()
    if (b"incbin" in text or b"embed" in text) and _EMBEDDED_FILE.search(text):
        raise UncacheableError("it embeds a file that nvcc does not list")
    return [os.fsdecode(name) for name in _PROBED_NAME.findall(text)]


def _files_named(names: set[str], folder: str) -> Iterator[str]:
    """One listing rules out nearly all of the names."""
    root = Path(folder)
    if not root.is_dir():
        return
    entries = {"..", ".", *os.listdir(root)}  # noqa: PTH208
    for name in names:
        if name.partition("/")[0] in entries and (root / name).is_file():
            yield os.path.abspath(root / name)  # noqa: PTH100
