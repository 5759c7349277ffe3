"""What compiler flags say, wherever a build file holds them."""

import re
from dataclasses import replace

from ci_matrix.catalog import Release
from ci_matrix.starter.recipe import Demands, Recipe
from ci_matrix.starter.sources import NVTX_STAND_INS, Usage

FIXED_TOOLKIT = re.compile(r"(?:/usr/local|/opt(?:/nvidia)?)/cuda[\w.-]*")
OVERRIDES = "NVCC_APPEND_FLAGS"

_ARCH = re.compile(r"\b(?:sm|compute)_(\d{2,3}[af]?)\b")
_NATIVE_ARCH = re.compile(r"""(?<![a-z])(-arch|gpu-architecture)[=\s;,"']+native\b""")
_OUTDATED_ARCH = re.compile(r"""(?<![a-z])(?:-arch|gpu-architecture)[=\s;,"']+(?:sm|compute)_([123]\d)\b""")
_NUMBERED_COMPILER = re.compile(
    r"""(?:-ccbin|compiler-bindir)[=\s;,"']+((?:/[\w./-]*/)?(?:gcc|g\+\+|clang|clang\+\+)-?\d[\d.]*)"""
)
_STANDARD = re.compile(r"std[= ]+(?:c|gnu)\+\+(\d[\da-z])\b")
_DRAFT_STANDARDS = {"0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26, "98": 3}


def archs_in(flags: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_ARCH.findall(flags)))


def standard_in(flags: str) -> int | None:
    """The newest C++ standard that the flags name."""
    names = [name for name in _STANDARD.findall(flags) if name in _DRAFT_STANDARDS or name.isdecimal()]
    return max((_DRAFT_STANDARDS.get(name) or int(name) for name in names), default=None)


def libraries_in(flags: str) -> set[str]:
    return set(re.findall(r"""(?<![^\s;"',])-l *([\w+.-]+)""", flags))


def adapt_to_runner(recipe: Recipe, flags: str, arch: str) -> None:
    """Replaces the flags of nvcc that suit only their author's machine."""
    if _NATIVE_ARCH.search(flags) and not archs_in(flags):
        # With no GPU, `native` would be nvcc's default, sm_52 before CUDA 13.
        _override(recipe, f"-arch=sm_{arch}")
        recipe.uses_native_flag = True
        recipe.notes.add("guess", f"-arch=sm_{arch} may replace -arch=native, as a build's runner has no GPU")
    _replace_outdated_arch(recipe, flags, arch)
    if compiler := _NUMBERED_COMPILER.search(flags):
        _override(recipe, "-ccbin=g++")  # The first on PATH is the job's.
        recipe.is_for_linux_only = True
        recipe.notes.add("guess", f"the job's g++ may replace {compiler[1]}, which -ccbin names")


def keep_nvtx_out_of_cub(recipe: Recipe, usage: Usage) -> None:
    """A recent CUB includes NVTX's header, which breaks on macros that are named as its functions."""
    file = usage.features.get(NVTX_STAND_INS)
    if file and any(header.startswith(("thrust/", "cub/")) for header in usage.included):
        _override(recipe, "-DCCCL_DISABLE_NVTX")
        clash = f"{file} has {NVTX_STAND_INS.name}, which a recent Thrust or CUB declares"
        recipe.notes.add("guess", f"-DCCCL_DISABLE_NVTX, as {clash}")


def _replace_outdated_arch(recipe: Recipe, flags: str, arch: str) -> None:
    """A later -arch replaces an earlier one, but only adds to -gencode and -code."""
    outdated = _OUTDATED_ARCH.findall(flags)
    if not outdated or archs_in(_OUTDATED_ARCH.sub("", flags)):
        return
    _override(recipe, f"-arch=sm_{arch}")
    recipe.notes.add("guess", f"-arch=sm_{arch} may replace sm_{outdated[0]}, which CUDA 12 lacks")
    own_demands = recipe.demands

    def demands(release: Release, os: str) -> Demands:
        own = own_demands(release, os)
        archs = tuple(arch if name in outdated else name for name in own.archs)
        return replace(own, archs=archs)

    recipe.demands = demands


def _override(recipe: Recipe, flag: str) -> None:
    """Of two values for one option, nvcc takes the last."""
    earlier = recipe.env.get(OVERRIDES, "").split()
    recipe.env[OVERRIDES] = " ".join(dict.fromkeys([*earlier, flag]))
