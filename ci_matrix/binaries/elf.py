"""Linux programs, libraries and objects, and bare cubins."""

import re
import struct
from dataclasses import replace
from typing import IO

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import Section

from ci_matrix.binaries import fatbin
from ci_matrix.binaries.contents import Binary, Container, DamagedError, Image
from ci_matrix.catalog.versions import Version, parse_version

_LOADABLE = ".nv_fatbin"
_RELOCATABLE = "__nv_relfatbin"
_GLIBC = re.compile(r"GLIBC_(\d{1,3}\.\d{1,3})(\.\d+)?")
_FIRST_GLIBC_WITH_RELR = (2, 36)
_MAX_VERSIONS = 10_000
_A_SUFFIX_ATTRIBUTE = b"\x02\x09\x01\x00"
# pyelftools trusts the numbers in a file, so a false one can raise any of these.
_PARSER_ERRORS = (ELFError, ConstructError, struct.error, ValueError, OverflowError, AssertionError, OSError)


def read_elf(file: IO[bytes], size: int, path: str) -> Binary:
    try:
        elf = ELFFile(file)
        end_of_section_table = elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]
        if end_of_section_table > size:
            raise DamagedError("it is cut short")
        if elf["e_machine"] == "EM_CUDA":
            return Binary(path, "device code", (_read_cubin(elf, file, size),))
        is_object = elf["e_type"] == "ET_REL"
        if is_object and not _has_fatbin_section(elf, size):
            return Binary(path, "object", (), "linux")
        sections = list(elf.iter_sections())
        containers = _containers(sections, file, size)
        binary = Binary(path, "object" if is_object else "linked", containers, "linux")
        return _with_dependencies(binary, sections)
    except (*_PARSER_ERRORS, RecursionError, AttributeError) as error:
        raise DamagedError(f"its ELF headers are false or cut short ({error})") from error


def _has_fatbin_section(elf: ELFFile, size: int) -> bool:
    """Search only the table of names, since a C++ object's thousands of sections are slow to go through."""
    names = elf.get_section(elf.get_shstrndx())
    if names["sh_offset"] + names["sh_size"] > size:
        raise DamagedError("it is cut short")
    return b"fatbin\0" in fatbin.read_at(elf.stream, names["sh_offset"], names["sh_size"])


def _containers(sections: list[Section], file: IO[bytes], size: int) -> tuple[Container, ...]:
    containers: list[Container] = []
    for section in sections:
        # A file of debug symbols has the sections without their content.
        if section.name not in (_LOADABLE, _RELOCATABLE) or section["sh_type"] == "SHT_NOBITS":
            continue
        if section["sh_offset"] + section["sh_size"] > size:
            raise DamagedError(f"its section {section.name} is cut short")
        found = fatbin.read_containers(file, section["sh_offset"], section["sh_size"])
        containers += [replace(each, is_relocatable=section.name == _RELOCATABLE) for each in found]
    return tuple(containers)


def _with_dependencies(binary: Binary, sections: list[Section]) -> Binary:
    libraries: list[str] = []
    run_paths: list[str] = []
    glibc: Version = ()
    for section in sections:
        if isinstance(section, GNUVerNeedSection):
            glibc = _newest_glibc(section)
        elif isinstance(section, DynamicSection) and section["sh_type"] == "SHT_DYNAMIC":
            for tag in section.iter_tags():
                if library := getattr(tag, "needed", None):
                    libraries.append(library)
                folders = getattr(tag, "rpath", None) or getattr(tag, "runpath", None)
                if folders:
                    run_paths += folders.split(":")
    return replace(binary, glibc=glibc, libraries=tuple(libraries), run_paths=tuple(run_paths))


def _newest_glibc(section: GNUVerNeedSection) -> Version:
    names: list[str] = []
    for count, (_, versions) in enumerate(section.iter_versions()):
        names += [version.name for version in versions]
        if max(count, len(names)) > _MAX_VERSIONS:
            raise DamagedError("its list of symbol versions has no end")
    matches = map(_GLIBC.fullmatch, names)
    needed = [parse_version(found[1]) for found in matches if found]
    if "GLIBC_ABI_DT_RELR" in names:
        needed.append(_FIRST_GLIBC_WITH_RELR)
    return max(needed, default=())


def _read_cubin(elf: ELFFile, file: IO[bytes], size: int) -> Container:
    """A bare cubin does not record an `f` suffix. It loads on the same GPUs with one or without."""
    flags = elf["e_flags"]
    if elf["e_ident"]["EI_ABIVERSION"] < 8:
        sm = flags & 0xFF
        has_a_suffix = bool(flags & 0x800)
    else:
        # CUDA 12 has a flag for the `a` suffix, and CUDA 13 an attribute.
        compatibility = elf.get_section_by_name(".nv.compat")
        attributes = fatbin.read_at(file, compatibility["sh_offset"], 4) if compatibility else b""
        sm = (flags >> 8) & 0xFF
        has_a_suffix = bool(flags & 0x8) or attributes == _A_SUFFIX_ATTRIBUTE
    code = fatbin.read_at(file, 0, size) if size <= fatbin.MAX_IMAGE_BYTES else b""
    image = Image("cubin", sm, "a" if has_a_suffix else "")
    container = fatbin.describe((image,), code)
    return replace(container, is_relocatable=elf["e_type"] == "ET_REL")
