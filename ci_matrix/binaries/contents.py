"""The values that the readers hand out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ci_matrix.catalog import Arch
from ci_matrix.catalog.archs import merge_archs
from ci_matrix.catalog.versions import Version

CodeKind = Literal["cubin", "ptx", "lto"]
FileKind = Literal["linked", "object", "static library", "device code"]


class DamagedError(Exception):
    """A file is not what its first bytes say. Whoever knows its name makes this an `InputError`."""


@dataclass(frozen=True)
class Image:
    """One source file's code for one architecture."""

    kind: CodeKind
    sm: int
    suffix: str = ""
    ptx_isa: Version = ()
    zstd: bool = False

    @property
    def arch(self) -> Arch:
        return Arch(self.sm, self.suffix, real=self.kind == "cubin", ptx=self.kind == "ptx")


@dataclass(frozen=True)
class Container:
    """The images of one source file. The driver picks one of them, and never looks in another container."""

    images: tuple[Image, ...]
    kernels: tuple[str, ...] = ()  # the first few, by their mangled names
    cuda: Version = ()  # the toolkit that made it, where it says so
    is_empty: bool = False  # no kernel and no variable, as in the one that nvcc adds when it links
    is_relocatable: bool = False
    member: str = ""  # the object's name, in a static library

    @cached_property
    def archs(self) -> tuple[Arch, ...]:
        return merge_archs(image.arch for image in self.images if image.kind != "lto")


@dataclass(frozen=True)
class Binary:
    path: str  # a member of an archive is named as if the archive were a folder
    kind: FileKind
    containers: tuple[Container, ...] = ()
    os: str | None = None
    glibc: Version = ()
    libraries: tuple[str, ...] = ()
    run_paths: tuple[str, ...] = ()
    promised_glibc: Version = ()  # by the tag of the wheel that holds it

    @cached_property
    def code(self) -> tuple[Container, ...]:
        return tuple(container for container in self.containers if not container.is_empty)

    def listed(self, kind: CodeKind) -> list[str]:
        """The architectures of that kind in any of its containers."""
        return arch_names((image for container in self.code for image in container.images), kind)


def arch_names(images: Iterable[Image], kind: CodeKind) -> list[str]:
    """Name the architectures of one kind of image, oldest first, such as ["7.5", "9.0a"]."""
    archs = {Arch(image.sm, image.suffix) for image in images if image.kind == kind}
    return [arch.torch for arch in sorted(archs)]
