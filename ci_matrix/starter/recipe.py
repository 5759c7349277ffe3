"""What the reader of a build system hands back."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet

from ci_matrix.catalog import Release
from ci_matrix.starter.notes import Notes

BUILD_FOLDER = "build/ci"
USUAL_PYTHON = "3.12"
USUAL_ARCH = "75"  # the T4's, which every release in the catalog can compile for
UNKNOWN = "\ufffd"  # stands for any text that only a real build would tell
TOOLKIT = "/toolkit"  # where the imagined runner has CUDA


@dataclass(frozen=True)
class Platform:
    """What a build is read for."""

    release: Release
    arch: str = USUAL_ARCH  # for a build that has to be told one


@dataclass(frozen=True)
class Demands:
    """What the build asks of one release on one system."""

    objection: str | None = None  # why the build would stop
    archs: tuple[str, ...] = ()  # those that the project names itself, such as "86"
    std: int | None = None


@dataclass
class Recipe:
    """How to build one folder. Steps start at the repository's root unless `directory` is set."""

    system: str
    folder: Path
    demands: Callable[[Release, str], Demands] = lambda release, os: Demands()
    steps: list[str] = field(default_factory=list)
    directory: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    artifacts: list[str] = field(default_factory=list)
    python: str | None = None
    generator: str | None = None
    installs_cmake: bool = False  # its first step takes a newer one from PyPI
    cpu_tests: list[str] = field(default_factory=list)
    gpu_tests: list[str] = field(default_factory=list)
    compiles_cuda: bool = False  # the build was seen to reach CUDA code
    enables_cuda: bool = False  # it looks for the toolkit
    sources: list[Path] = field(default_factory=list)  # what it compiles, where all of that is known
    libraries: set[str] = field(default_factory=set)  # what it links or looks for, in its own spelling
    required: set[str] = field(default_factory=set)  # the packages without which it stops
    headers: set[str] = field(default_factory=set)  # those without which it stops
    generated: set[str] = field(default_factory=set)  # the paths that the build writes
    missing_folders: set[str] = field(default_factory=set)  # those that it would enter
    downloads_code: bool = False
    mentions_windows: bool = False
    is_for_linux_only: bool = False
    takes_our_archs: bool = False  # it reads CUDAARCHS or TORCH_CUDA_ARCH_LIST
    uses_native_flag: bool = False  # it passes -arch=native
    wheel: str | None = None  # the folder of a Python package
    from_pip: set[str] = field(default_factory=set)  # the names of its build requirements
    torch: SpecifierSet | None = None  # for an extension, the versions of PyTorch that it takes
    notes: Notes = field(default_factory=Notes)

    @property
    def builds_something(self) -> bool:
        return bool(self.steps or self.wheel)


def switch_rank(name: str) -> tuple[int, int] | None:
    """How likely an option is to be the one that turns CUDA on: the lowest first, and None if it is not."""
    words = re.sub(r"[^a-z]+", " ", name.lower())
    if re.search(r"\b(no|disable|without|skip|debug|found)\b", words):
        return None
    for rank, pattern in enumerate([r"cuda\b", r"(gpu|nvidia|nvcc)\b", r"cuda|gpu|cublas"]):
        if re.search(pattern, words):
            return rank, len(name)
    return None
