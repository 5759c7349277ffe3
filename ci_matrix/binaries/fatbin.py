"""NVIDIA's containers of device code, and the cubins and PTX in them.

NVIDIA does not document the layout. The offsets are those in ZLUDA's sources, and the flags come from
comparing nvcc's outputs. All is little-endian.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO

import lz4.block
import zstandard

from ci_matrix.binaries.contents import CodeKind, Container, DamagedError, Image
from ci_matrix.catalog.versions import Version

MAGIC = struct.pack("<I", 0xBA55ED50)
ELF_MAGIC = b"\x7fELF"
MAX_CONTAINERS = 100_000
MAX_ENTRIES = 1000  # in one container
MAX_IMAGE_BYTES = 32 * 2**20  # a larger image is listed and judged, but not opened for its kernels' names
_MAX_EXPANSION = 200  # nor is one that claims to be packed more tightly than this
_NAMES_KEPT = 500

_CONTAINER = struct.Struct("<4sHHQ")  # magic, version, header size, size of the entries
# Kind, header size, payload size, packed size, minor and major version, sm, flags, unpacked size.
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_KINDS: dict[int, CodeKind] = {1: "ptx", 2: "cubin", 8: "lto"}
_LZ4 = 0x2000
_ZSTD = 0x8000
_SUFFIX_A = 0x100000
_SUFFIX_F = 0x200000

_CUBIN_KERNEL = re.compile(rb"\.text\.([\w$]{1,1000})")
_CUBIN_VARIABLE = re.compile(rb"\.nv\.(?:global|constant3)")
_CUBIN_RELEASE = re.compile(rb"Cuda compilation tools, release (\d{1,2})\.(\d{1,2})")
_PTX_KERNEL = re.compile(rb"\.entry\s+([\w$]{1,1000})")
_PTX_CONTENT = re.compile(rb"\.(?:entry|func|global|const)\b")
_PTX_TARGET = re.compile(rb"\.version\s+(\d{1,2})\.(\d{1,2})\s+\.target\s+sm_(\d{2,3})([af]?)")


@dataclass(frozen=True)
class _Entry:
    image: Image
    flags: int
    offset: int  # of the payload
    stored_size: int
    unpacked_size: int


def read_containers(file: IO[bytes], start: int, size: int) -> Iterator[Container]:
    """Read the containers that follow one another in a section, or in a .fatbin file."""
    end = start + size
    position = _skip_padding(file, start, end)
    for _ in range(MAX_CONTAINERS):
        if position == end:
            return
        header = read_at(file, position, _CONTAINER.size)
        magic, version, header_size, entries_size = _CONTAINER.unpack(header)
        if magic != MAGIC or version != 1 or header_size < _CONTAINER.size:
            raise DamagedError(f"what is at byte {position} is not a container of device code")
        container_end = position + header_size + entries_size
        if container_end > end:
            raise DamagedError(f"the container at byte {position} is cut short")
        entries = list(_entries(file, position + header_size, container_end))
        yield _container_of(file, entries)
        position = _skip_padding(file, container_end, end)
    raise DamagedError(f"it has more than the limit of {MAX_CONTAINERS:,} containers")


def read_ptx(text: bytes) -> Container | None:
    """A .ptx file. None if it names no target."""
    target = _PTX_TARGET.search(text)
    if not target:
        return None
    major, minor, sm, suffix = target.groups()
    image = Image("ptx", int(sm), suffix.decode(), ptx_isa=(int(major), int(minor)))
    return describe((image,), text)


def describe(images: tuple[Image, ...], code: bytes) -> Container:
    """A container, with what the unpacked `code` of one of its images tells about it."""
    if code.startswith(ELF_MAGIC):
        kernels = _names(_CUBIN_KERNEL, code)
        is_empty = not kernels and not _CUBIN_VARIABLE.search(code)
        return Container(images, kernels, _toolkit_of_cubin(code), is_empty)
    if _PTX_TARGET.search(code):
        return Container(images, _names(_PTX_KERNEL, code), is_empty=not _PTX_CONTENT.search(code))
    return Container(images, is_empty=not images)


def read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) < size:
        raise DamagedError("it is cut short")
    return data


def _skip_padding(file: IO[bytes], position: int, end: int) -> int:
    """Linkers put zeros between the parts that they join."""
    while position < end:
        block = read_at(file, position, min(4096, end - position))
        if rest := block.lstrip(b"\0"):
            return position + len(block) - len(rest)
        position += len(block)
    return end


def _entries(file: IO[bytes], position: int, end: int) -> Iterator[_Entry]:
    for _ in range(MAX_ENTRIES):
        if position == end:
            return
        fields = _ENTRY.unpack(read_at(file, position, _ENTRY.size))
        number, header_size, size, packed_size, minor, major, sm, flags, unpacked_size = fields
        payload = position + header_size
        if header_size < _ENTRY.size or payload + size > end:
            raise DamagedError(f"the entry at byte {position} does not fit its container")
        position = payload + size
        if number not in _KINDS:
            continue
        kind = _KINDS[number]
        if flags & _SUFFIX_A:
            suffix = "a"
        elif flags & _SUFFIX_F:
            suffix = "f"
        else:
            suffix = ""
        ptx_isa = (major, minor) if kind == "ptx" else ()
        image = Image(kind, sm, suffix, ptx_isa, zstd=bool(flags & _ZSTD))
        if flags & (_LZ4 | _ZSTD):
            yield _Entry(image, flags, payload, min(packed_size, size), unpacked_size)
        else:
            yield _Entry(image, flags, payload, size, size)
    raise DamagedError(f"a container has more than the limit of {MAX_ENTRIES:,} entries")


def _container_of(file: IO[bytes], entries: list[_Entry]) -> Container:
    """Unpacks one image, or more while they are empty: `#if` may leave kernels to some architectures."""
    images = tuple(entry.image for entry in entries)
    container = describe(images, b"")
    # Only cubins name their toolkit.
    for entry in sorted(entries, key=lambda entry: (entry.image.kind != "cubin", entry.unpacked_size)):
        container = describe(images, _unpack(file, entry))
        if not container.is_empty:
            break
    return container


def _unpack(file: IO[bytes], entry: _Entry) -> bytes:
    """Nothing for an image that is too large, or packed in a way that only the driver knows."""
    if max(entry.stored_size, entry.unpacked_size) > MAX_IMAGE_BYTES:
        return b""
    if entry.unpacked_size > _MAX_EXPANSION * entry.stored_size:
        return b""
    data = read_at(file, entry.offset, entry.stored_size)
    try:
        if entry.flags & _ZSTD:
            return zstandard.ZstdDecompressor().stream_reader(data).read(entry.unpacked_size)
        if entry.flags & _LZ4:
            return bytes(lz4.block.decompress(data, uncompressed_size=entry.unpacked_size))
    except (zstandard.ZstdError, lz4.block.LZ4BlockError):
        return b""
    return data


def _names(pattern: re.Pattern[bytes], code: bytes) -> tuple[str, ...]:
    found = islice(pattern.finditer(code), _NAMES_KEPT)
    return tuple(dict.fromkeys(match[1].decode() for match in found))


def _toolkit_of_cubin(cubin: bytes) -> Version:
    """Older cubins have it as the ELF version, 124 for CUDA 12.4. Newer ones have a note."""
    elf_version = int.from_bytes(cubin[20:24], "little")
    if 50 <= elf_version < 200:
        return divmod(elf_version, 10)
    note = _CUBIN_RELEASE.search(cubin)
    return (int(note[1]), int(note[2])) if note else ()
