"""Windows programs and DLLs (PE), and objects (COFF)."""

import mmap
import struct
from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import pefile

from ci_matrix.binaries import fatbin
from ci_matrix.binaries.contents import Binary, Container, DamagedError

# A section's name has eight bytes here.
_LOADABLE = b".nv_fatb"
_RELOCATABLE = b"__nv_rel"
_MACHINES = (b"\x64\x86", b"\x64\xaa")  # x64 and arm64
_BIG_OBJECT_ID = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")  # of /bigobj
_SECTION = struct.Struct("<8s8xII16x")  # name, size, offset
_IMPORT_TABLES = ("IMAGE_DIRECTORY_ENTRY_IMPORT", "IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT")


def is_pe(head: bytes) -> bool:
    """Text may start with MZ too, but has no zero byte."""
    return head.startswith(b"MZ") and b"\0" in head[:64]


def is_coff(head: bytes) -> bool:
    has_no_optional_header = head[16:18] == b"\0\0"
    return (head[:2] in _MACHINES and has_no_optional_header) or head[12:28] == _BIG_OBJECT_ID


def read_pe(file: IO[bytes], size: int, path: str) -> Binary:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            pe = pefile.PE(data=data, fast_load=True)
            tables = [pefile.DIRECTORY_ENTRY[name] for name in _IMPORT_TABLES]
            pe.parse_data_directories(tables, import_dllnames_only=True)
        except pefile.PEFormatError as error:
            raise DamagedError(f"its PE headers are false or cut short ({error.value})") from error
    is_cut = any(each.PointerToRawData + each.SizeOfRawData > size for each in pe.sections)
    if is_cut or len(pe.sections) < pe.FILE_HEADER.NumberOfSections:
        raise DamagedError("it is cut short")

    sections = [(each.Name, each.SizeOfRawData, each.PointerToRawData) for each in pe.sections]
    imports = [*getattr(pe, "DIRECTORY_ENTRY_IMPORT", ()), *getattr(pe, "DIRECTORY_ENTRY_DELAY_IMPORT", ())]
    libraries = tuple(each.dll.decode("ascii", "replace") for each in imports)
    return Binary(path, "linked", _containers(file, sections), "windows", libraries=libraries)


def read_coff(file: IO[bytes], size: int, path: str) -> Binary:
    """pefile reads only linked files, and all that is needed of an object is its table of sections."""
    header = fatbin.read_at(file, 0, min(size, 56))
    if header[12:28] == _BIG_OBJECT_ID:
        table_start = 56
        count = int.from_bytes(header[44:48], "little")
    else:
        table_start = 20
        count = int.from_bytes(header[2:4], "little")
    if table_start + count * _SECTION.size > size:
        raise DamagedError("it is cut short")
    table = fatbin.read_at(file, table_start, count * _SECTION.size)
    return Binary(path, "object", _containers(file, _SECTION.iter_unpack(table)), "windows")


def _containers(file: IO[bytes], sections: Iterable[tuple[bytes, int, int]]) -> tuple[Container, ...]:
    return tuple(
        replace(container, is_relocatable=name == _RELOCATABLE)
        for name, size, offset in sections
        if name in (_LOADABLE, _RELOCATABLE)
        for container in fatbin.read_containers(file, offset, size)
    )
