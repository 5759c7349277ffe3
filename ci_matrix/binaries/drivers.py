"""Which driver a file, or one image in it, needs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ci_matrix.binaries.contents import Binary, Container, Image
from ci_matrix.catalog import Catalog, Gpu, Release, parse_driver, runs_on
from ci_matrix.catalog.versions import Version, dotted

_ZSTD_DRIVER = (550,)
_RUNTIME = re.compile(r"(?i)libcudart(?:-\w+)?\.so\.(\d\d)|cudart64_(\d\d)")
# Elsewhere the PTX ISA is the CUDA version less 4.0. CUDA 12.6 kept the ISA of 12.5.
_CUDA_OF_ISA: dict[Version, Version] = {
    (6, 3): (10, 0),
    (6, 4): (10, 1),
    (6, 5): (10, 2),
    (8, 7): (12, 8),
    (8, 8): (12, 9),
}


class Need(NamedTuple):
    driver: Version = ()
    reason: str = ""

    def __str__(self) -> str:
        """Write the version as NVIDIA does, with two digits after each dot: 450.80.02."""
        return ".".join(f"{part:02}" for part in self.driver)


def file_need(binary: Binary, catalog: Catalog) -> Need:
    """What any use of the file needs: the driver of the newest major CUDA version that went into it."""
    versions = {version for container in binary.containers for version in _toolkits(container)}
    for library in binary.libraries:
        if runtime := _RUNTIME.match(library):
            versions.add((int(runtime[1] or runtime[2]), 0))
    release = _release(max(versions, default=()), catalog)
    if not release:
        return Need()
    floor = release.driver_floor(binary.os or "linux")
    return Need(parse_driver(floor), f"it was built with CUDA {release.number[0]}")


def image_need(image: Image, catalog: Catalog) -> Need:
    needs = [Need()]
    if image.zstd:
        needs.append(Need(_ZSTD_DRIVER, "its code is packed with zstd"))
    if image.ptx_isa and (release := _release(_cuda_of(image.ptx_isa), catalog)):
        reason = f"the driver must compile PTX of ISA {dotted(image.ptx_isa)}"
        needs.append(Need((release.ptx_driver,), reason))
    return max(needs)


def loaded_image(container: Container, gpu: Gpu) -> Image | None:
    """The one that the driver would pick."""
    arch = runs_on(container.archs, gpu)
    return next((image for image in container.images if image.arch == arch), None)


def newest_need(images: Iterable[Image], catalog: Catalog) -> Need:
    return max((image_need(image, catalog) for image in set(images)), default=Need())


def _toolkits(container: Container) -> set[Version]:
    from_ptx = {_cuda_of(image.ptx_isa) for image in container.images if image.ptx_isa}
    return {container.cuda, *from_ptx}


def _cuda_of(isa: Version) -> Version:
    if isa in _CUDA_OF_ISA:
        return _CUDA_OF_ISA[isa]
    major, minor = isa
    return (major + 4, minor) if major >= 7 else ()


def _release(version: Version, catalog: Catalog) -> Release | None:
    """The newest series that is no newer. For one past the catalog, that gives a lower bound."""
    return next((release for release in reversed(catalog.series) if release.number[:2] <= version), None)
