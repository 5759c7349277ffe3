"""From files to binaries, through archives and static libraries, within limits."""

import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO

import arpy

from ci_matrix.binaries import elf, fatbin, windows
from ci_matrix.binaries.contents import Binary, Container, DamagedError
from ci_matrix.binaries.finding import files_under, is_a_compiler_probe
from ci_matrix.catalog.versions import Version
from ci_matrix.errors import InputError
from ci_matrix.system.console import megabytes

MAX_NESTING = 4
MAX_MEMBERS = 200_000
MAX_UNPACKED_BYTES = 32 * 10**9
MAX_EXPANSION = 100  # times an archive's own size
ALWAYS_UNPACKED_BYTES = 256 * 10**6

_HEAD_BYTES = 512
_TAR_NAME = re.compile(r"\.(tar|tar\.(gz|bz2|xz)|tgz|tbz2|txz)$")
_BINARY_NAME = re.compile(r"\.(so(\.\d+)*|dll|pyd|exe|o|obj|a|lib|cubin|fatbin|ptx|zip|zst|conda|7z)$")
_MANYLINUX = re.compile(r"manylinux_(\d{1,3})_(\d{1,3})_")
_OLD_MANYLINUX = {"manylinux1_": (2, 5), "manylinux2010_": (2, 12), "manylinux2014_": (2, 17)}
# zipfile raises RuntimeError for a password or an unknown method, and gzip and bz2 raise OSError.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_STATIC_LIBRARY_ERRORS = (arpy.ArchiveFormatError, arpy.ArchiveAccessError)

_Reader = Callable[[IO[bytes], int, str], Iterable[Binary]]  # given a file, its size and its name


def read_paths(paths: Iterable[Path]) -> list[Binary]:
    """Every binary in these files and folders. A file that is named must be what its name says."""
    binaries: list[Binary] = []
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError("there is no such file or folder", place=str(path))
        if not path.is_dir() and not path.is_file():
            raise InputError("is neither a file nor a folder", place=str(path))
        files = files_under(path) if path.is_dir() else [path]
        is_named_as_binary = path.is_file() and bool(_BINARY_NAME.search(path.name))
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                binaries += read_file(file, must_be_known=is_named_as_binary)
    return binaries


def is_an_archive(path: PurePath) -> bool:
    """Tell an archive by its name. A wheel does not count."""
    return path.suffix == ".zip" or bool(_TAR_NAME.search(path.name))


def read_file(path: Path, *, must_be_known: bool = False) -> list[Binary]:
    """One binary, those in an archive, or none for a file of another kind."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            name = path.as_posix()
            reader = _Unpacker(size).reader_for(name, file.read(_HEAD_BYTES))
            if reader:
                return _read(reader, file, size, name)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", place=str(path)) from error
    if must_be_known:
        hint = "It reads ELF, PE and COFF files, static libraries (not thin ones), device code, zip and tar."
        raise InputError("is in no format that inspect knows", place=str(path), hint=hint)
    return []


def _glibc_of_tags(wheel_name: str) -> Version:
    """The oldest glibc on which pip would install the wheel, or () if its tags name none."""
    platforms = wheel_name.rpartition("-")[2]
    versions = [(int(major), int(minor)) for major, minor in _MANYLINUX.findall(platforms)]
    versions += [version for tag, version in _OLD_MANYLINUX.items() if tag in platforms]
    return min(versions, default=())


def _read(reader: _Reader, file: IO[bytes], size: int, name: str) -> list[Binary]:
    file.seek(0)
    try:
        return list(reader(file, size, name))
    except (DamagedError, UnicodeError, *_STATIC_LIBRARY_ERRORS, *_ARCHIVE_ERRORS) as error:
        raise InputError(f"cannot be inspected: {error}", place=name) from error


class _Unpacker:
    """Opens one file with all the archives in it, and counts what they unpack to."""

    def __init__(self, size: int) -> None:
        self._max_bytes = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * size))
        self._bytes = 0
        self._members = 0
        self._depth = 0

    def reader_for(self, name: str, head: bytes) -> _Reader | None:
        if head.startswith(b"PK\x03\x04") or name.endswith(".whl"):
            return self._read_zip
        if head[257:262] == b"ustar" or _TAR_NAME.search(name):
            return self._read_tar
        if head.startswith(b"!<arch>\n"):
            return self._read_static_library
        if head.startswith(fatbin.MAGIC):
            return _read_fatbin
        if name.endswith(".ptx"):
            return _read_ptx
        if head.startswith(fatbin.ELF_MAGIC):
            return _read_elf
        if windows.is_pe(head):
            return _read_pe
        if windows.is_coff(head) and name.endswith((".obj", ".o")):
            return _read_coff
        return None

    def _count(self, size: int) -> None:
        self._bytes += size
        self._members += 1
        if self._members > MAX_MEMBERS:
            raise DamagedError(f"it has more than the limit of {MAX_MEMBERS:,} members")
        if self._bytes > self._max_bytes:
            limit = megabytes(self._max_bytes)
            raise DamagedError(f"it unpacks to more than {limit}, the limit for an archive of its size")

    def _read_zip(self, file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
        tags_glibc = _glibc_of_tags(name) if name.endswith(".whl") else ()
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith("/")]
            for member in members:
                self._count(member.file_size)
            for member in members:
                with archive.open(member) as stream:
                    found = self._read_member(stream, name, member.filename)
                for binary in found:
                    yield replace(binary, promised_glibc=binary.promised_glibc or tags_glibc)

    def _read_tar(self, file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
        with tarfile.open(fileobj=file) as archive:
            for member in archive:
                self._count(member.size)
                if member.isfile() and (stream := archive.extractfile(member)):
                    yield from self._read_member(stream, name, member.name)
            # tarfile takes a cut between members for the end, which is two blocks of zeros.
            if archive.fileobj and archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise DamagedError("it is cut short")

    def _read_member(self, stream: IO[bytes], archive: str, member: str) -> list[Binary]:
        """The readers jump about, so they get a nameless copy on disk. Other members are not unpacked."""
        name = f"{archive}/{member.removeprefix('./')}"
        head = stream.read(_HEAD_BYTES)
        reader = self.reader_for(name, head)
        if not reader or is_a_compiler_probe(PurePath(member)):
            return []
        if reader in (self._read_zip, self._read_tar) and self._depth + 1 >= MAX_NESTING:
            raise InputError(f"is nested too deeply: the limit is {MAX_NESTING} archives", place=name)
        with tempfile.TemporaryFile() as copy:
            copy.write(head)
            shutil.copyfileobj(stream, copy, 2**20)
            self._depth += 1
            found = _read(reader, copy, copy.tell(), name)
            self._depth -= 1
        return found

    def _read_static_library(self, file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
        containers: list[Container] = []
        system = None
        for member, member_name, member_size in self._objects(file, size):
            head = member.read(_HEAD_BYTES)
            if head.startswith(fatbin.ELF_MAGIC):
                read = elf.read_elf
            elif windows.is_coff(head):
                read = windows.read_coff
            else:
                continue
            try:
                binary = read(member, member_size, member_name)
            except DamagedError as error:
                raise DamagedError(f"in {member_name}, {error}") from error
            containers += [replace(each, member=member_name) for each in binary.containers]
            system = binary.os
        yield Binary(name, "static library", tuple(containers), system)

    def _objects(self, file: IO[bytes], size: int) -> Iterator[tuple[IO[bytes], str, int]]:
        library = arpy.Archive(fileobj=file)
        try:
            while header := library.read_next_header():
                self._count(0)
                if header.size < 0 or header.file_offset + header.size > size:
                    raise DamagedError("it is cut short")
                if header.type in (arpy.HEADER_NORMAL, arpy.HEADER_GNU, arpy.HEADER_BSD):
                    yield arpy.ArchiveFileData(library, header), os.fsdecode(header.name), header.size
        except ValueError as error:
            raise DamagedError("a member's header is false") from error


def _read_elf(file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
    yield elf.read_elf(file, size, name)


def _read_pe(file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
    yield windows.read_pe(file, size, name)


def _read_coff(file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
    yield windows.read_coff(file, size, name)


def _read_fatbin(file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
    yield Binary(name, "device code", tuple(fatbin.read_containers(file, 0, size)))


def _read_ptx(file: IO[bytes], size: int, name: str) -> Iterator[Binary]:
    if container := fatbin.read_ptx(file.read(fatbin.MAX_IMAGE_BYTES)):
        yield Binary(name, "device code", (container,))
