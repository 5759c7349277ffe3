"""Folders whose content lives elsewhere: mounts, and on Windows junctions."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from pathlib import Path


def is_junction(path: Path) -> bool:
    """Python takes one for a plain folder."""
    if sys.platform != "win32" or not os.path.lexists(path):
        return False
    return path.lstat().st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT


def is_mount(folder: Path) -> bool:
    return os.path.ismount(folder) or folder in _mount_table()


def mount_under(folder: Path) -> Path | None:
    mounts = _junctions_under(folder) if sys.platform == "win32" else _mount_table()
    return next((path for path in mounts if folder in path.parents), None)


def _mount_table() -> list[Path]:
    """`ismount` cannot see a bind mount from the same disk."""
    try:
        rows = Path("/proc/self/mountinfo").read_bytes().splitlines() if sys.platform == "linux" else []
    except OSError:
        return []
    escaped = (row.split(b" ")[4] for row in rows)
    places = (re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), each) for each in escaped)
    return [Path(os.fsdecode(place)) for place in places]


def _junctions_under(folder: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(folder):
        yield from filter(is_junction, (Path(parent, name) for name in names))
