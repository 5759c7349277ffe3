"""Opening logs: files, standard input, gzip, and the zip archive of a run."""

import gzip
import io
import os
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from ci_matrix.errors import InputError

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_ARCHIVE_FILES = 10_000
CHUNK_BYTES = 2**16
_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_FORMATS = {b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2", b"7z\xbc\xaf": "7-Zip"}
_OTHER_FORMATS |= {b"\x7fELF": "program", b"\x89PNG": "PNG", b"%PDF-": "PDF"}


@dataclass(frozen=True)
class Log:
    """`chunks` must be read before the next log is asked for."""

    name: str
    chunks: Iterator[bytes]


def open_logs(path: Path) -> Iterator[Log]:
    """The logs in a file or folder. `-` is standard input."""
    if str(path) == "-":
        yield from _logs_in("standard input", sys.stdin.buffer)
    elif path.is_dir():
        names = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        for name in _without_step_copies(names):
            yield from open_logs(path / name)
    else:
        with path.open("rb") as file:
            yield from _logs_in(str(path), file)


class Allowance:
    """How much more may come out of an archive or a download."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._left = MAX_UNPACKED_BYTES

    def limit(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._left -= len(chunk)
            if self._left < 0:
                raise _too_large(self._name)
            yield chunk


def _logs_in(name: str, file: IO[bytes]) -> Iterator[Log]:
    head = file.read(8)
    if head.startswith(_ZIP):
        with tempfile.TemporaryFile() as spool, _damage_reported(name):
            archive = file if _is_on_disk(file) else _spooled(name, head, file, spool)
            yield from _archived_logs(name, archive)
        return
    for magic, kind in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise InputError(f"is not a log ({kind} file)", place=name, hint="Give text, gzip or zip.")
    yield Log(name, _chunks(name, head, file))


def _is_on_disk(file: IO[bytes]) -> bool:
    """Whether this is a regular file. On Windows even a pipe claims that it can seek."""
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def _spooled(name: str, head: bytes, pipe: IO[bytes], spool: IO[bytes]) -> IO[bytes]:
    spool.write(head)
    spool.writelines(Allowance(name).limit(_read_all(pipe)))
    return spool


def _archived_logs(name: str, file: IO[bytes]) -> Iterator[Log]:
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > MAX_ARCHIVE_FILES:
            raise InputError(f"holds more than the limit of {MAX_ARCHIVE_FILES:,} files", place=name)
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise _too_large(name)
        if not members:
            raise InputError("holds no logs", place=name)
        allowance = Allowance(name)  # shared, as each member may be a gzip file
        for inner in _without_step_copies([member.filename for member in members]):
            with archive.open(inner) as log:
                full_name = f"{name}:{inner}"
                chunks = _chunks(full_name, log.read(8), log)
                yield Log(full_name, allowance.limit(chunks))


def _without_step_copies(names: list[str]) -> list[str]:
    """GitHub stores each job's log as `N_job.txt`, and again step by step under `job/`."""
    paths = {name: PurePosixPath(name) for name in sorted(names)}
    step_folders = set()
    for path in paths.values():
        if "_" in path.stem[1:-1]:
            job_name = path.stem.partition("_")[2].strip()
            step_folders.add(path.parent / job_name)
    logs = [name for name, path in paths.items() if "__MACOSX" not in path.parts]
    return [name for name in logs if paths[name].parent not in step_folders]


def _chunks(name: str, head: bytes, file: IO[bytes]) -> Iterator[bytes]:
    with _damage_reported(name):
        if head.startswith(_GZIP):
            yield from Allowance(name).limit(_read_all(gzip.GzipFile(fileobj=_Rejoined(head, file))))
        else:
            yield head + file.read(CHUNK_BYTES)
            yield from _read_all(file)


def _read_all(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


class _Rejoined(io.BytesIO):
    """A stream with the bytes put back that were taken to tell its format; pipes cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        super().__init__(head)
        self._rest = rest

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size) or self._rest.read(-1 if size is None else size)


@contextmanager
def _damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    # zipfile raises RuntimeError for a password or an unknown compression method.
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"cannot be unpacked: {error}", place=name, hint="Download it again.") from error


def _too_large(name: str) -> InputError:
    return InputError(
        f"unpacks to more than the limit of {MAX_UNPACKED_BYTES / 2**30:g} GiB",
        place=name,
        hint="Unpack the failed job's log and give that; a plain file has no limit.",
    )
