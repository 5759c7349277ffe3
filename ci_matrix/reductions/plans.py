"""A launch: its grid, and the argument that its kernel reads."""

import enum
import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ci_matrix.errors import InputError
from ci_matrix.reductions.layout import SINGLE, Axis
from ci_matrix.reductions.methods import Method, itemsize
from ci_matrix.reductions.source import (
    MAX_DIMS,
    MAX_SPLIT_TILES,
    NUM_THREADS,
    PARTIALS,
    DimStruct,
    Kernel,
    PlanStruct,
    TilingStruct,
)

MAX_TILES = 2**31 - 1
MAX_SPLITS = 2**16 - 1
NARROW_LIMIT = 2**31 - 2**20  # for counting in 31 bits, with room for the threads past the end
# A launch on less input ends before Python has made the next, so overlapping them would only cost time.
SMALL_BYTES = 8 * 2**20
CACHED_OUTPUT_BYTES = 24 * 2**20
COUNTER_BYTES = 4 * MAX_SPLIT_TILES  # a workspace starts with a counter for each tile
_LARGEST_ACCUMULATOR_BYTES = 32
_PARTIAL_RESULTS_PER_LANE = 4


class Box(NamedTuple):
    """See `Box` in plan.cuh."""

    width: int = 0
    rows: int = 0
    layers: int = 0
    run: int = 0
    folds: int = 0


class Jumps(NamedTuple):
    """See `Jumps` in plan.cuh."""

    each: int = 0
    second: int = 0
    third: int = 0


class Reading(enum.IntEnum):
    """See `Reading` in plan.cuh."""

    SINGLY = 0
    PACKED = 1
    ALIGNED = 2
    WORDS = 3


@dataclass(frozen=True)
class Tiling:
    """See `Tiling` in plan.cuh."""

    boxes: tuple[Box, ...]
    reach: int
    row_stride: int
    layer_stride: int
    row_pitch: int
    layer_pitch: int
    rows_magic: int
    segments: int
    segments_magic: int
    used_bytes: int
    kept_rank: int
    second_magic: int
    third_magic: int
    offsets: Jumps
    positions: Jumps
    is_in_order: bool
    run_stride: int
    fold_magic: int
    folds: Jumps
    run_lane_bits: int = 0
    reading: Reading = Reading.SINGLY
    listed: int = 0
    places: tuple[int, ...] = ()

    @property
    def whole(self) -> Box:
        return self.boxes[0]

    def output_offset(self, output: int) -> int:
        """Bytes from the box's corner to an output's first element, in shared memory."""
        second = output * self.second_magic >> 32
        third = output * self.third_magic >> 32
        return output * self.offsets.each + second * self.offsets.second + third * self.offsets.third

    def fold_offset(self, fold: int) -> int:
        """Bytes from an output's first element to one of its runs."""
        second = divide_small(fold, self.fold_magic)
        return fold * self.folds.each + second * self.folds.second


class Prefetch(NamedTuple):
    """See `Prefetch` in plan.cuh."""

    blocks: int = 0
    chunks_per_block: int = 0
    chunk_bytes: int = 0
    spread: int = 1
    axes: tuple[Axis, ...] = ()


class Launch(NamedTuple):
    kernel: Kernel
    grid: tuple[int, int]
    plan: bytes
    is_small: bool = False


@dataclass(frozen=True)
class Plan:
    """See `Plan` in plan.cuh, and the head of each walk's file."""

    walk: str
    tiles: int  # the grid's width: blocks with different outputs
    kept: tuple[Axis, ...]
    lead: Axis = SINGLE
    reduced: tuple[Axis, ...] = ()  # beyond the lead
    fold: Axis = SINGLE
    splits: int = 1  # the grid's height: blocks that share their outputs
    split_unit: int = 1  # the splits must be a multiple of this
    two_launches: bool = False  # the second combines the splits
    lanes: int = 1  # threads that share an output
    tile_outputs: int = 1
    tiles_across: int = 1
    items: int = 0
    length: int = 0
    pitch: int = 0
    window_rows: int = 1
    window_pitch: int = 1
    first_index: int = 0
    first_output: int = 0
    tiling: Tiling | None = None
    prefetch: Prefetch = field(default_factory=Prefetch)

    def __post_init__(self) -> None:
        if len(self.reduced) + len(self.kept) > MAX_DIMS:
            raise InputError(f"the view has more than {MAX_DIMS} axes that cannot be merged")

    @property
    def passes(self) -> int:
        """How often one block would go round its loop, if the reduction were not split."""
        return ceil_div(self.items, self.lanes) if self.walk in ("rows", "strided") else self.items

    @property
    def outputs(self) -> int:
        return math.prod(axis.size for axis in self.kept)

    @property
    def finish_lanes(self) -> int:
        """The threads that share an output when the splits are combined."""
        if self.two_launches:
            return min(ceil_power_of_two(self.splits // _PARTIAL_RESULTS_PER_LANE), NUM_THREADS)
        threads_per_output = floor_power_of_two(NUM_THREADS // self.tile_outputs)
        return min(threads_per_output, ceil_power_of_two(self.splits))

    @property
    def finish_group_size(self) -> int:
        """The outputs whose splits a block combines at once. See `Partials` in splits.cuh."""
        return NUM_THREADS // self.finish_lanes

    @property
    def finish_groups(self) -> int:
        return ceil_div(self.outputs, self.finish_group_size)

    @property
    def workspace_bytes(self) -> int:
        if self.splits <= 1:
            return 0
        partial_results = self.finish_groups * self.finish_group_size * self.splits
        return COUNTER_BYTES + partial_results * _LARGEST_ACCUMULATOR_BYTES

    def launches(self, method: Method, count: int, span: int) -> list[Launch]:
        walk = Kernel(self.walk, method.operation, method.element)
        first = Launch(walk, (self.tiles, self.splits), self.pack(method, count, span), span < SMALL_BYTES)
        if not self.two_launches:
            return [first]
        combining = replace(self, prefetch=Prefetch()).pack(method, count)
        return [first, Launch(replace(walk, walk=PARTIALS), (self.finish_groups, 1), combining)]

    def pack(self, method: Method, count: int, span: int = 0) -> bytes:
        if self.tiles > MAX_TILES:
            raise InputError(f"the result needs more than {MAX_TILES} blocks")
        outputs = self.outputs
        tiling = vars(self.tiling) if self.tiling else {}
        fields = {
            **vars(self),
            **vars(method),
            "count": count,
            "inverse_count": 1 / count if count else math.inf,
            "span": span,
            "outputs": outputs,
            "lane_bits": log2(self.lanes),
            "finish_lane_bits": log2(self.finish_lanes),
            "window_magic": division_magic(self.window_pitch),
            "narrow": max(outputs, self.items) < NARROW_LIMIT,
            "streams_output": outputs * itemsize(method.result) > CACHED_OUTPUT_BYTES,
            "output_itemsize": itemsize(method.result),
            "fold": self.fold.size,
            "reduced_rank": len(self.reduced),
            "kept_rank": len(self.kept),
            "prefetch": self.prefetch._replace(axes=tuple(map(_as_dim, self.prefetch.axes))),
            "tiling": TilingStruct(**tiling),
            "tiles_across": _as_dim(Axis(self.tiles_across, 0)),
            "lead": _as_dim(self.lead),
            "dims": tuple(map(_as_dim, (*self.reduced, *self.kept))),
        }
        values = [fields[name] for name, _ in PlanStruct._fields_]
        return bytes(PlanStruct(*values))


def ceil_div(number: int, by: int) -> int:
    return -(-number // by)


def round_up(number: int, unit: int) -> int:
    return ceil_div(number, unit) * unit


def floor_power_of_two(number: int) -> int:
    """The largest power of two that is not above `number`, but at least 1."""
    return 1 << log2(max(number, 1))


def ceil_power_of_two(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def log2(number: int) -> int:
    return number.bit_length() - 1


def _as_dim(axis: Axis) -> Any:
    """Division by a constant as a multiplication and a shift (Granlund and Montgomery)."""
    size = max(axis.size, 1)
    shift = (size - 1).bit_length()
    excess = 2**shift - size
    magic = 2**64 * excess // size + 1
    narrow_magic = 2**32 * excess // size + 1
    return DimStruct(axis.size, axis.stride, axis.step, magic, narrow_magic, shift)


def division_magic(divisor: int) -> int:
    """The multiplier with which `divide_small` divides by `divisor`."""
    return ceil_div(2**31, max(divisor, 1))


def divide_small(number: int, magic: int) -> int:
    """As in plan.cuh. It is exact while the number times the divisor is below 2**31."""
    return number * magic >> 31
