"""What is timed: the standard cases, a user's own, and a seeded sweep of awkward shapes."""

import functools
import json
import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_matrix.errors import InputError, suggest
from ci_matrix.reductions.bench.sectors import SECTOR_BYTES, count_sectors
from ci_matrix.reductions.methods import DTYPES, OPERATIONS, choose_method, itemsize
from ci_matrix.system.text import read_user_text

Ki, Mi = 2**10, 2**20
_FORM = 'A case is {"name", "op", "dtype", "shape", "axis"}, and may have "slice" and "permute".'


@dataclass(frozen=True)
class Case:
    """An array of `shape` is sliced, then permuted, then reduced."""

    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    axis: int | tuple[int, ...] | None = None
    slices: tuple[slice, ...] = ()
    permute: tuple[int, ...] | None = None
    awkward: bool = False

    def view(self, array: Any) -> Any:
        sliced = array[self.slices] if self.slices else array
        if not self.permute:
            return sliced
        return sliced.permute(self.permute) if hasattr(sliced, "permute") else sliced.transpose(self.permute)

    @property
    def itemsize(self) -> int:
        return itemsize(self.dtype)

    @property
    def view_shape(self) -> tuple[int, ...]:
        sizes = tuple(map(len, self._indices))
        return tuple(sizes[axis] for axis in self.permute) if self.permute else sizes

    @property
    def axes(self) -> tuple[int, ...]:
        if self.axis is None:
            return tuple(range(len(self.shape)))
        return self.axis if isinstance(self.axis, tuple) else (self.axis,)

    @property
    def result_dtype(self) -> str:
        return choose_method(self.op, self.dtype, self._count).result

    @property
    def bytes_moved(self) -> int:
        """Each element of the view read once, and each result written once."""
        return math.prod(self.view_shape) * self.itemsize + self._result_bytes

    @functools.cached_property
    def sector_bytes(self) -> int:
        """The same, with the view counted as the sectors that it touches."""
        first = 0
        axes = []
        for place, taken in enumerate(self._indices):
            stride = math.prod(self.shape[place + 1 :]) * self.itemsize
            first += min(taken[0], taken[-1]) * stride
            axes.append((len(taken), abs(taken.step) * stride))
        return count_sectors(first, axes) * SECTOR_BYTES + self._result_bytes

    @property
    def _indices(self) -> list[range]:
        """For each axis of the array, the indices that its slice takes."""
        indices = [range(size) for size in self.shape]
        for place, cut in enumerate(self.slices):
            indices[place] = indices[place][cut]
        return indices

    @property
    def _count(self) -> int:
        return math.prod(self.view_shape[axis] for axis in self.axes)

    @property
    def _result_bytes(self) -> int:
        return math.prod(self.view_shape) // self._count * itemsize(self.result_dtype)


EVERY = slice(None)
STANDARD = (
    Case("sum-all-1Ki", "sum", "float32", (Ki,)),
    Case("sum-all-1Mi", "sum", "float32", (Mi,)),
    Case("sum-all-16Mi", "sum", "float32", (16 * Mi,)),
    Case("sum-all-256Mi", "sum", "float32", (256 * Mi,)),
    Case("sum-all-half", "sum", "float16", (256 * Mi,)),
    Case("sum-all-double", "sum", "float64", (128 * Mi,)),
    Case("sum-all-int8", "sum", "int8", (512 * Mi,)),
    Case("sum-all-misaligned", "sum", "float32", (128 * Mi + 3,), slices=(slice(1, None),)),
    Case("sum-all-not-packed", "sum", "float32", (16 * Ki, 8200), slices=(EVERY, slice(0, 8191))),
    Case("sum-all-transposed", "sum", "float32", (16 * Ki, 8 * Ki), permute=(1, 0)),
    Case("sum-rows-square", "sum", "float32", (8 * Ki, 16 * Ki), 1),
    Case("sum-rows-short", "sum", "float32", (8 * Mi, 16), 1),
    Case("sum-rows-3", "sum", "float32", (32 * Mi, 3), 1),
    Case("sum-rows-few", "sum", "float32", (8, 16 * Mi), 1),
    Case("sum-rows-not-packed", "sum", "float32", (32 * Ki, 4100), 1, (EVERY, slice(0, 4095))),
    Case("sum-cols-square", "sum", "float32", (16 * Ki, 8 * Ki), 0),
    Case("sum-cols-narrow", "sum", "float32", (16 * Mi, 8), 0),
    Case("sum-cols-half", "sum", "float16", (64 * Ki, 4 * Ki), 0),
    Case("sum-middle-axis", "sum", "float32", (512, Ki, 256), 1),
    Case("mean-nchw-channels", "mean", "float32", (256, 128, 56, 56), (0, 2, 3)),
    Case("max-all", "max", "float32", (128 * Mi,)),
    Case("max-rows-half", "max", "float16", (256 * Ki, Ki), 1),
    Case("argmax-all", "argmax", "float32", (128 * Mi,)),
    Case("argmax-rows-vocab", "argmax", "float16", (4 * Ki, 50257), 1),
    Case("argmax-cols", "argmax", "float32", (16 * Ki, 8 * Ki), 0),
    Case("var-all", "var", "float32", (128 * Mi,)),
    Case("var-rows-half", "var", "float16", (64 * Ki, 4 * Ki), 1),
    Case("norm-rows", "norm", "float32", (128 * Ki, 768), 1),
)


def log_uniform(rng: random.Random, low: float, high: float) -> int:
    """A random number that is uniform on a logarithmic scale."""
    return round(low * math.pow(high / low, rng.random()))


def read_cases(path: Path) -> list[Case]:
    text = read_user_text(path)
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not JSON: {error}", place=str(path)) from error
    if not isinstance(entries, list):
        raise InputError("must hold a list of cases", place=str(path), hint=_FORM)
    return [_parse(entry, f"{path}, case {number}") for number, entry in enumerate(entries, start=1)]


def _parse(entry: Any, place: str) -> Case:
    try:
        op = entry["op"].strip().lower()
        dtype = entry["dtype"].strip().lower()
        axis = entry.get("axis")
        case = Case(
            name=str(entry["name"]),
            op=op,
            dtype=dtype,
            shape=tuple(entry["shape"]),
            axis=tuple(axis) if isinstance(axis, list) else axis,
            slices=tuple(slice(*arguments) for arguments in entry.get("slice") or ()),
            permute=tuple(entry.get("permute") or ()) or None,
        )
        for word, known in ((op, OPERATIONS), (dtype, DTYPES)):
            if word not in known:
                raise InputError(f"{word!r} is not known", place=place, hint=suggest(word, known))
        _check_geometry(case)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"is not a case ({error!r})", place=place, hint=_FORM) from error
    return case


def _check_geometry(case: Case) -> None:
    rank = len(case.shape)
    is_permutation = not case.permute or sorted(case.permute) == list(range(rank))
    if len(case.slices) > rank or not is_permutation:
        raise ValueError("its slices or permutation do not suit its shape")
    sizes = (*case.shape, *case.view_shape)
    if not all(type(size) is int and size > 0 for size in sizes):
        raise ValueError("its sizes must be positive integers")
    distinct_axes = {range(rank)[axis] for axis in case.axes}  # Indexing refuses one that is out of range.
    if len(distinct_axes) < len(case.axes):
        raise ValueError("it names an axis twice")
    if case.op.startswith("arg") and isinstance(case.axis, tuple):
        raise ValueError(f"{case.op} takes one axis")
