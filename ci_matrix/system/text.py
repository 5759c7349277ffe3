"""Reading text as people save it, and writing files so that none is ever half-written."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ci_matrix.errors import InputError

MAX_USER_FILE_BYTES = 16 * 2**20


def decode_text(data: bytes) -> str:
    """Text with LF endings, from UTF-8, UTF-16 or a Western code page."""
    import charset_normalizer  # slow to import

    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    text = str(charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=10).best())
    return text.replace("\r\n", "\n").replace("\r", "\n")


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def first_few(names: Sequence[str], limit: int) -> str:
    """`a, b and 3 more`, for a list that may be too long to show."""
    shown = ", ".join(names[:limit])
    left_out = len(names) - limit
    return f"{shown} and {left_out} more" if left_out > 0 else shown


def read_user_text(path: Path, limit: int = MAX_USER_FILE_BYTES) -> str:
    """Read a file that a person wrote, refusing one of more than `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", place=str(path)) from error
    if len(data) > limit:
        raise InputError(f"is larger than the limit of {limit / 2**20:g} MiB", place=str(path))
    return decode_text(data)


def write_atomically(path: Path, data: bytes, *, drafts: Path | None = None) -> None:
    """Replace `path` in one step, so that a reader sees the old content or the new.

    The draft is written beside it, or in the folder `drafts` if that is on the same disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if drafts is None or drafts.stat().st_dev != path.parent.stat().st_dev:
        drafts = path.parent
    draft = drafts / f".{path.name}.{os.urandom(4).hex()}.tmp"
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
