"""PyTorch's releases: the builds that each has, and what it demands of an extension."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ci_matrix.catalog.entries import overlaid
from ci_matrix.catalog.versions import dotted, parse_version
from ci_matrix.errors import InputError

INDEX_URL = "https://download.pytorch.org/whl"
TORCH_VERSION = re.compile(r"(\d{1,3}\.\d{1,3}(?:\.\d{1,3})?)(?:\+(cpu|cu\d{2,3}))?")
TORCH_PLATFORMS = ("linux-x64", "linux-arm64", "windows-x64", "windows-arm64")
# What a release that the catalog lacks takes from the one before it. PyTorch never lowers these.
LASTING_FACTS = ("std", "least_std", "gcc", "msvc")


@dataclass(frozen=True)
class TorchBuild:
    """One CUDA build of a release. None stands for what is not known."""

    cuda: str  # "12.8"
    platforms: tuple[str, ...] | None = None
    # These three describe the wheel for Linux on x64.
    cxx11_abi: bool | None = None
    glibc: str | None = None
    archs: str | None = None

    @property
    def index(self) -> str:
        return "cu" + self.cuda.replace(".", "")


@dataclass(frozen=True)
class Torch:
    """A release. None stands for what is not known, which is not judged."""

    version: str  # "2.9.1"; "2.17" for a series that the catalog lacks
    local: str | None  # "cu128" or "cpu", if the user named the build
    known: bool  # whether the catalog has this very release
    certain: bool  # False if its facts may be incomplete, so that they give only warnings
    builds: tuple[TorchBuild, ...] | None
    pypi_cuda: str | None  # the build that `pip install torch` gives on Linux
    pythons: tuple[str, ...] | None  # "3.13", and "3.13t" for the free-threaded one
    linux_only_pythons: tuple[str, ...]
    archs: tuple[str, ...] | None  # what TORCH_CUDA_ARCH_LIST may hold
    std: int | None  # the C++ standard that its extension builder asks for
    least_std: int | None  # the one that its headers demand
    least_gcc: str | None
    least_msvc: str | None
    newest_gcc: tuple[tuple[str, str], ...]  # for each CUDA series with which it is stricter than nvcc

    def __hash__(self) -> int:
        return hash((self.version, self.local))

    def __str__(self) -> str:
        return f"{self.version}+{self.local}" if self.local else self.version

    def builds_on(self, os: str | None, cpu: str | None) -> list[TorchBuild]:
        systems = [os] if os else ["linux", "windows"]
        platforms = {f"{system}-{cpu or 'x64'}" for system in systems}
        builds = self.builds or ()
        return [each for each in builds if each.platforms is None or platforms.intersection(each.platforms)]

    def pythons_on(self, os: str | None) -> list[str]:
        absent = self.linux_only_pythons if os == "windows" else ()
        return [python for python in self.pythons or () if python not in absent]

    def build_for(self, cuda: str | None, os: str | None = None, cpu: str | None = None) -> TorchBuild | None:
        """The build to install beside that CUDA series, or None for the CPU's.

        It is the one that was named, or the nearest of the same major version. Failing both, it is
        that CUDA's own, which may not exist.
        """
        builds = self.builds_on(os, cpu)
        if self.local == "cpu":
            return None
        if self.local:
            named = TorchBuild(f"{self.local[2:-1]}.{self.local[-1]}")
            return next((build for build in builds if build.cuda == named.cuda), named)
        if not cuda:
            return None
        major, minor = parse_version(cuda)
        same_major = [build for build in builds if parse_version(build.cuda)[0] == major]
        # Of two as near, the older one comes first, and asks less of the driver.
        return min(same_major, key=lambda b: abs(parse_version(b.cuda)[1] - minor), default=TorchBuild(cuda))


def find_torch(table: Mapping[str, Any], text: str) -> Torch:
    """`table` has a row for each series, and one for each release with what differs from its series."""
    spelling = TORCH_VERSION.fullmatch(text.strip().lower().removeprefix("v"))
    if not spelling:
        raise InputError(f"{text!r} is not a PyTorch version", hint='Write "2.9", "2.9.1" or "2.9.1+cu128".')
    wanted = parse_version(spelling[1])
    series = dotted(wanted[:2])
    version = dotted(wanted)
    if version == series:
        releases = [name for name in table if name.startswith(f"{series}.")]
        version = max(releases, key=parse_version, default=series)

    of_series = table.get(series) or lasting_facts(table, series)
    row = overlaid(of_series, table.get(version, {}))
    builds = None
    if "builds" in row:
        oldest_first = sorted(row["builds"], key=parse_version)
        builds = tuple(_make_build(cuda, row["builds"][cuda]) for cuda in oldest_first)
    return Torch(
        version=version,
        local=spelling[2],
        known=version in table,
        certain=version in table and row.get("certain", True),
        builds=builds,
        pypi_cuda=row.get("pypi"),
        pythons=tuple(row["python"]) if "python" in row else None,
        linux_only_pythons=tuple(row.get("linux_only_python", ())),
        archs=tuple(row["archs"].split()) if "archs" in row else None,
        std=row.get("std"),
        least_std=row.get("least_std"),
        least_gcc=row.get("gcc"),
        least_msvc=row.get("msvc"),
        newest_gcc=tuple(row.get("newest_gcc", {}).items()),
    )


def lasting_facts(table: Mapping[str, Any], series: str) -> dict[str, Any]:
    all_series = [name for name in table if name.count(".") == 1]
    earlier = [name for name in all_series if parse_version(name) < parse_version(series)]
    row = table[max(earlier, key=parse_version)] if earlier else {}
    return {name: row[name] for name in LASTING_FACTS if name in row}


def _make_build(cuda: str, row: Mapping[str, Any]) -> TorchBuild:
    platforms = tuple(row["platforms"]) if "platforms" in row else None
    return TorchBuild(cuda, platforms, row.get("cxx11_abi"), row.get("glibc"), row.get("archs"))
