"""GPU architectures: their spellings, and which GPU can load which code."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ci_matrix.catalog.facts import Gpu, Release
from ci_matrix.errors import InputError

# Tegra chips share no cubins with other GPUs of their generation.
_TEGRA = frozenset({32, 53, 62, 72, 87, 88, 101, 110})
_GENERATIONS = {  # as PyTorch expands them
    "kepler": "3.5+PTX",
    "kepler+tesla": "3.7",
    "maxwell": "5.0 5.2+PTX",
    "maxwell+tegra": "5.3",
    "pascal": "6.0 6.1+PTX",
    "volta": "7.0+PTX",
    "volta+tegra": "7.2",
    "turing": "7.5+PTX",
    "ampere": "8.0 8.6+PTX",
    "ampere+tegra": "8.7",
    "ada": "8.9+PTX",
    "hopper": "9.0+PTX",
    "blackwell": "10.0 12.0+PTX",
}
_TORCH = re.compile(r"([1-9][0-9]?)\.([0-9])([af]?)(\+ptx)?")
_CMAKE = re.compile(r"(sm_?|compute_)?([1-9][0-9]{1,2})([af]?)(-real|-virtual|\+ptx)?")
_SPELLINGS_HINT = 'Write "7.5" or "9.0+PTX" as PyTorch does, "75" or "90-real" as CMake does, or "all-major".'


@dataclass(frozen=True, order=True)
class Arch:
    """`real` asks for a cubin, and `ptx` for code that the driver compiles."""

    sm: int
    suffix: str = ""
    real: bool = True
    ptx: bool = False

    def __str__(self) -> str:
        return self.torch if self.real else self.cmake

    @property
    def name(self) -> str:
        """What follows `sm_` or `compute_` in nvcc's options."""
        return f"{self.sm}{self.suffix}"

    @property
    def cmake(self) -> str:
        if self.real and self.ptx:
            return self.name
        kind = "real" if self.real else "virtual"
        return f"{self.name}-{kind}"

    @property
    def torch(self) -> str:
        """PyTorch cannot ask for PTX alone, so it gets the cubin too."""
        major, minor = divmod(self.sm, 10)
        ptx = "+PTX" if self.ptx else ""
        return f"{major}.{minor}{self.suffix}{ptx}"


def parse_archs(items: Sequence[str], release: Release | None = None) -> tuple[Arch, ...]:
    """Parse architectures, merge repeats and put the oldest first.

    "75" means cubin and PTX, as in CMake, and "7.5" means the cubin alone.
    """
    text = items if isinstance(items, str) else " ".join(map(str, items))
    words = re.sub(r"\s*\+\s*", "+", text).replace(";", " ").replace(",", " ").split()
    return merge_archs(arch for word in words for arch in _parse_word(word, release))


def merge_archs(archs: Iterable[Arch]) -> tuple[Arch, ...]:
    merged: dict[str, Arch] = {}
    for arch in archs:
        seen = merged.setdefault(arch.name, arch)
        if seen != arch:
            real = arch.real or seen.real
            ptx = arch.ptx or seen.ptx
            merged[arch.name] = replace(arch, real=real, ptx=ptx)
    return tuple(sorted(merged.values()))


def cmake_archs(archs: Iterable[Arch]) -> str:
    """The value of CUDAARCHS."""
    return ";".join(arch.cmake for arch in archs)


def torch_archs(archs: Iterable[Arch]) -> str:
    """The value of TORCH_CUDA_ARCH_LIST."""
    return ";".join(arch.torch for arch in archs)


def runs_on(archs: Sequence[Arch], gpu: Gpu) -> Arch | None:
    """The code that the GPU would load: a cubin (`real` alone is set), or else PTX (`ptx` alone)."""
    cubins = [arch for arch in archs if arch.real and _cubin_fits(arch, gpu.sm)]
    if cubins:
        return replace(max(cubins), ptx=False)
    sources = [arch for arch in archs if arch.ptx and _ptx_fits(arch, gpu.sm)]
    if sources:
        return replace(max(sources), real=False)
    return None


def is_tegra(gpu: Gpu) -> bool:
    return gpu.sm in _TEGRA


def related_cubin(archs: Sequence[Arch], gpu: Gpu) -> Arch | None:
    """Find a cubin of a Tegra GPU's generation. NVIDIA does not promise that it loads, yet it has."""
    older = [arch for arch in archs if arch.real and not arch.suffix and arch.sm <= gpu.sm]
    generation = gpu.sm // 10
    related = [arch for arch in older if arch.sm // 10 == generation and arch.sm not in _TEGRA]
    return max(related) if related and is_tegra(gpu) else None


def arch_for(release: Release, gpu: Gpu) -> Arch | None:
    """The best code that a release can make for a GPU."""
    usable = [sm for sm in release.sms if sm == gpu.sm or sm not in _TEGRA]
    archs = [Arch(sm, ptx=True) for sm in usable]
    return runs_on(archs, gpu)


def _cubin_fits(arch: Arch, sm: int) -> bool:
    if arch.suffix == "a" or arch.sm in _TEGRA or sm in _TEGRA:
        return arch.sm == sm
    return arch.sm // 10 == sm // 10 and arch.sm <= sm


def _ptx_fits(arch: Arch, sm: int) -> bool:
    return _cubin_fits(arch, sm) if arch.suffix else arch.sm <= sm


def _parse_word(word: str, release: Release | None) -> Sequence[Arch]:
    folded = word.lower()
    if folded in ("all", "all-major"):
        return _every_arch(folded, release)
    if folded in _GENERATIONS:
        return parse_archs([_GENERATIONS[folded]])
    if torch := _TORCH.fullmatch(folded):
        major, minor, suffix, plus_ptx = torch.groups("")
        return [Arch(int(major + minor), suffix, ptx=bool(plus_ptx))]
    if cmake := _CMAKE.fullmatch(folded):
        prefix, sm, suffix, kind = cmake.groups("")
        only_ptx = kind == "-virtual" or prefix == "compute_"
        is_bare = not prefix and not kind
        ptx = only_ptx or is_bare or kind == "+ptx"
        return [Arch(int(sm), suffix, real=not only_ptx, ptx=ptx)]
    if folded in ("native", "auto"):
        hint = "Leave the architectures out to get those of the tests' GPUs."
        raise InputError(f"{word!r} asks for the build machine's GPU, and it may have none", hint=hint)
    raise InputError(f"{word!r} is not a GPU architecture", hint=_SPELLINGS_HINT)


def _every_arch(word: str, release: Release | None) -> list[Arch]:
    """Expand the word as nvcc does: a cubin for each architecture, and PTX for the newest major one."""
    if release is None:
        raise InputError(f"the architectures in {word!r} depend on the CUDA version, and none is given")
    majors = [sm for sm in release.sms if sm % 10 == 0 or sm == release.sms[0]]
    sms = release.sms if word == "all" else majors
    return [Arch(sm, ptx=sm == majors[-1]) for sm in sms]
