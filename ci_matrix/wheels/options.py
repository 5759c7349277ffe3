"""Checks of what `Wheel(...)` and `wheels build` are given. The messages follow the option's name."""

import re

from ci_matrix.binaries.libraries import CUDA, DRIVER, PYTORCH
from ci_matrix.errors import InputError, suggest

_OLD_LEVELS = {"1": "2_5", "2010": "2_12", "2014": "2_17"}


def manylinux_level(text: str) -> str:
    """Return a level such as 2_28 from a spelling such as 2.28, manylinux_2_28 or manylinux2014."""
    level = re.sub(r"^manylinux_?|_(x86_64|aarch64)$", "", text.lower()).replace(".", "_")
    level = _OLD_LEVELS.get(level, level)
    if not re.fullmatch(r"2_\d{1,2}", level):
        raise InputError(f"must be a level such as '2_28', not {text!r}")
    return level


def bundled_library(text: str) -> str:
    """Return a name such as cudart, which may also be written libcudart.so.12 or cudart64_12.dll."""
    name = re.sub(r"^lib|(64)?(_[\d_]+)?\.dll$|\.so.*$", "", text.lower())
    if name in map(str.lower, (*DRIVER, *PYTORCH)):
        raise InputError(f"cannot have {text!r}: the driver and PyTorch must be those of the user's machine")
    choices = sorted({library.lower().rstrip("*_") for library in CUDA})
    if name not in choices:
        hint = f"{suggest(name, choices)} Libraries that are not CUDA's are bundled anyway."
        raise InputError(f"must name libraries of CUDA, not {text!r}", hint=hint)
    return name
