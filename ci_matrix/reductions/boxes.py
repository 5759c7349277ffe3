"""The geometry of `tiles`, the general walk: which box of a view a block copies, and how it lies there."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ci_matrix.reductions.layout import Axis, Layout
from ci_matrix.reductions.plans import (
    NARROW_LIMIT,
    Box,
    Jumps,
    Plan,
    Reading,
    Tiling,
    ceil_div,
    division_magic,
    log2,
    round_up,
)
from ci_matrix.reductions.source import (
    LINE_BYTES,
    MAX_LISTED,
    NUM_THREADS,
    SEGMENT_BYTES,
    TILE_BYTES,
    VECTOR_BYTES,
    WARP_SIZE,
)

LARGEST_GAP = 64  # memory is fetched in pieces of this size, so skipping less saves nothing
_WORD_BYTES = 4
_MAX_LISTED_INDICES = 256  # argmax keeps the index of a listed byte in 8 bits
_MAX_AXES = 3  # of each kind in a box
_MAX_ELEMENTS = 2**15  # of each kind; a broadcast axis can be long and take no room


class _Side(NamedTuple):
    axis: Axis
    extent: int  # how much of the axis is in the box

    @property
    def last_extent(self) -> int:
        """How much is in the box at the end of the axis."""
        return (self.axis.size - 1) % self.extent + 1


@dataclass(frozen=True)
class _Placement:
    """How a box lies in shared memory. Its sides are named by their numbers."""

    row_sides: tuple[int, ...]  # for the rows, then the layers; all other sides lie within a row
    pitches: tuple[int, ...]  # of those
    used_bytes: int


def tiles(layout: Layout, max_outputs: int | None = None, room: int = TILE_BYTES) -> Plan | None:
    """With `max_outputs`, a block goes through many boxes. Without, one box holds whole reductions.

    The plan has one lane for each output, and reads single elements.
    """
    if sum(abs(axis.step) for axis in layout.reduced) > 1:
        return None  # the kernel counts argmax's indices one by one, along one axis

    def fits(sides: Sequence[_Side]) -> bool:
        placement = _place(sides, layout)
        return placement is not None and placement.used_bytes <= room

    if max_outputs is None:
        reduced = [_Side(axis, axis.size) for axis in layout.reduced]
        if len(reduced) > _MAX_AXES or layout.count > _MAX_ELEMENTS or not fits(reduced):
            return None
        kept = _grow(layout.kept, _MAX_ELEMENTS, lambda sides: fits([*sides, *reduced]))
    else:
        kept = _grow(layout.kept, min(max_outputs, NUM_THREADS), fits)
        reduced = _grow(layout.reduced, _MAX_ELEMENTS, lambda sides: fits([*kept, *sides]))
    plan = _plan(layout, kept, reduced)
    return plan if plan.items < NARROW_LIMIT else None  # the kernel counts its boxes in 31 bits


def with_lanes(plan: Plan, lanes: int, run_lanes: int) -> Plan:
    """`run_lanes` of an output's lanes share each run."""
    assert plan.tiling
    tiling = replace(plan.tiling, run_lane_bits=log2(run_lanes))
    return replace(plan, lanes=lanes, tiling=tiling)


def as_listed(plan: Plan) -> Plan | None:
    """The plan with the place of each element spelled out, if the reduction is short enough."""
    tiling = plan.tiling
    assert tiling
    box = tiling.whole
    if plan.items > 1 or box.run * box.folds > MAX_LISTED:
        return None
    places = _places(tiling)
    if plan.lead.step < 0:
        places.reverse()
    listed = replace(tiling, listed=len(places), places=tuple(places))
    return replace(plan, tiling=listed)


def as_listed_words(plan: Plan, layout: Layout) -> Plan | None:
    """The same with the places of words, if a reduction's narrow elements fill them, four at a time."""
    assert plan.tiling
    run, *outer = layout.reduced
    is_contiguous = run.stride == layout.itemsize and run.step >= 0
    if layout.itemsize > 2 or plan.items > 1 or not is_contiguous:
        return None
    between_runs = [axis.stride for axis in (*outer, *layout.kept)]
    is_aligned = layout.worst_misalignment([run.size * run.stride, *between_runs], _WORD_BYTES) == 0
    size = layout.count * layout.itemsize
    if not is_aligned or size % VECTOR_BYTES or size > MAX_LISTED * _WORD_BYTES:
        return None
    if run.step and run.size > _MAX_LISTED_INDICES:
        return None
    places = tuple(place for place in _places(plan.tiling) if place % _WORD_BYTES == 0)
    listed = replace(plan.tiling, reading=Reading.WORDS, listed=len(places), places=places)
    return replace(plan, tiling=listed)


def _places(tiling: Tiling) -> list[int]:
    """Of an output's elements in shared memory, from its first."""
    places = []
    for fold in range(tiling.whole.folds):
        run_start = tiling.fold_offset(fold)
        places += [run_start + element * tiling.run_stride for element in range(tiling.whole.run)]
    return places


def as_packed(plan: Plan, layout: Layout) -> Plan | None:
    """The plan with its runs read as vectors, if they can be. Realigning pays only for narrow elements."""
    assert plan.tiling
    is_contiguous = plan.tiling.run_stride == layout.itemsize
    is_reversed = plan.lead.step < 0
    if not is_contiguous or is_reversed:
        return None
    between_runs = [axis.stride for axis in (*layout.reduced[1:], *layout.kept, plan.lead) if axis.size > 1]
    is_aligned = layout.worst_misalignment(between_runs) == 0
    if not is_aligned and layout.itemsize > 2:
        return None
    reading = Reading.ALIGNED if is_aligned else Reading.PACKED
    return replace(plan, tiling=replace(plan.tiling, reading=reading))


def _grow(axes: Sequence[Axis], max_elements: int, fits: Callable[[list[_Side]], bool]) -> list[_Side]:
    """Takes whole axes, the fastest first, and then as much of the next as fits."""
    sides: list[_Side] = []
    for axis in axes[:_MAX_AXES]:
        extent = _extent(sides, axis, max_elements, fits)
        if extent > 1 or not sides:
            sides.append(_Side(axis, extent))
        if extent < axis.size:
            break
    return sides


def _extent(inner: list[_Side], axis: Axis, max_elements: int, fits: Callable[[list[_Side]], bool]) -> int:
    def too_large(extent: int) -> bool:
        return not fits([*inner, _Side(axis, extent)])

    elements = _elements(inner)
    largest = min(axis.size, max_elements // elements)
    if too_large(largest):
        largest = 1 + bisect.bisect_left(range(2, largest), True, key=too_large)
    if largest == axis.size:
        return largest
    # The parts are made about equal, and of whole warps if that costs little.
    unit = WARP_SIZE // math.gcd(WARP_SIZE, elements)
    if largest < 4 * unit and largest % unit:
        unit = 1
    parts = ceil_div(axis.size, largest // unit * unit)
    even = round_up(ceil_div(axis.size, parts), unit)
    return largest if too_large(even) else even


def _place(sides: Sequence[_Side], layout: Layout) -> _Placement | None:
    """None if the box has gaps along more than two sides, as the kernel copies only rows and layers."""
    used = layout.itemsize
    row_sides: list[int] = []
    pitches: list[int] = []
    strides = [side.axis.stride for side in sides]
    for number in sorted(range(len(sides)), key=strides.__getitem__):
        extent = sides[number].extent
        pitch = strides[number]
        leaves_a_gap = pitch >= used + LARGEST_GAP
        if extent > 1 and (row_sides or leaves_a_gap):
            pitch = _pitch(pitch, used)
            row_sides.append(number)
            pitches.append(pitch)
        used += (extent - 1) * pitch
    if len(row_sides) > 2:
        return None
    return _Placement(tuple(row_sides), tuple(pitches), used)


def _pitch(stride: int, width: int) -> int:
    """It equals the stride modulo a cache line, and leaves no vector in two rows at any alignment."""
    least = width + VECTOR_BYTES - 1
    return least + (stride - least) % LINE_BYTES


def _plan(layout: Layout, kept: list[_Side], reduced: list[_Side]) -> Plan:
    tile_axis, tile_extent = kept[-1]
    piece_axis, piece_extent = reduced[-1]
    tiles_across = ceil_div(tile_axis.size, tile_extent)
    line_outputs = _elements(kept[:-1]) * tile_axis.size
    pieces = ceil_div(piece_axis.size, piece_extent)
    outer = layout.reduced[len(reduced) :]
    return Plan(
        "tiles",
        tiles=tiles_across * (layout.outputs // line_outputs),
        kept=layout.kept,
        lead=Axis(pieces, piece_extent * piece_axis.stride, piece_extent * piece_axis.step),
        reduced=outer,
        tile_outputs=_elements(kept),
        tiles_across=tiles_across,
        items=pieces * math.prod(axis.size for axis in outer),
        length=line_outputs,
        first_index=layout.first_index,
        first_output=layout.first_output,
        tiling=_tiling(layout, kept, reduced),
    )


def _tiling(layout: Layout, kept: list[_Side], reduced: list[_Side]) -> Tiling:
    sides = [*kept, *reduced]
    kept_rank = len(kept)
    placement = _place(sides, layout)
    assert placement
    strides = [side.axis.stride if side.extent > 1 else 0 for side in sides]  # in shared memory
    for number, pitch in zip(placement.row_sides, placement.pitches, strict=True):
        strides[number] = pitch
    run_side, *fold_sides = _loop_order(sides, kept_rank, layout.itemsize)

    def box(*cut_sides: int) -> Box:
        """The box where these sides are at the ends of their axes."""
        extents = [side.extent for side in sides]
        for number in cut_sides:
            extents[number] = sides[number].last_extent
        width = layout.itemsize
        for number, extent in enumerate(extents):
            if number not in placement.row_sides:
                width += (extent - 1) * strides[number]
        rows, layers = _pair([extents[number] for number in placement.row_sides], missing=1)
        folds = math.prod(extents[number] for number in fold_sides)
        return Box(width, rows, layers, extents[run_side], folds)

    tile_side = kept_rank - 1
    piece_side = len(sides) - 1
    whole = box()
    row_strides = [sides[number].axis.stride for number in placement.row_sides]
    row_stride, layer_stride = _pair(row_strides, missing=0)
    row_pitch, layer_pitch = _pair(placement.pitches, missing=0)
    folds = [sides[number] for number in fold_sides]
    segments = ceil_div(whole.width + LINE_BYTES - 1, SEGMENT_BYTES)  # a row may start anywhere in a line
    positions = _jumps(kept, [side.axis.step for side in kept])
    return Tiling(
        boxes=(whole, box(tile_side), box(piece_side), box(tile_side, piece_side)),
        reach=layout.itemsize + sum((side.extent - 1) * side.axis.stride for side in sides),
        row_stride=row_stride,
        layer_stride=layer_stride,
        row_pitch=row_pitch,
        layer_pitch=layer_pitch,
        rows_magic=division_magic(whole.rows),
        segments=segments,
        segments_magic=division_magic(segments),
        used_bytes=placement.used_bytes,
        kept_rank=kept_rank,
        second_magic=_high_word_magic(_elements(kept[:1])),
        third_magic=_high_word_magic(_elements(kept[:2])),
        offsets=_jumps(kept, strides[:kept_rank]),
        positions=positions,
        is_in_order=positions == Jumps(1),
        run_stride=strides[run_side],
        fold_magic=division_magic(_elements(folds[:1])),
        folds=_jumps(folds, [strides[number] for number in fold_sides]),
    )


def _high_word_magic(divisor: int) -> int:
    """The high word of a number times this is the quotient. Only a box with one output divides by 1."""
    return ceil_div(2**32, max(divisor, 2))


def _pair(values: Sequence[int], *, missing: int) -> tuple[int, int]:
    """The value for the rows and that for the layers, of which a box may lack one or both."""
    padded = [*values, missing, missing]
    return padded[0], padded[1]


def _loop_order(sides: Sequence[_Side], kept_rank: int, itemsize: int) -> list[int]:
    """The reduced sides, innermost first: one that can be read as vectors, or else the longest."""
    numbers = list(range(kept_rank, len(sides)))
    fastest = sides[kept_rank]
    is_contiguous = fastest.axis.stride == itemsize
    fills_a_vector = fastest.extent * itemsize >= VECTOR_BYTES
    if itemsize <= 2 and is_contiguous and fills_a_vector:
        return numbers
    longest = max(numbers, key=lambda number: sides[number].extent)
    numbers.remove(longest)
    return [longest, *numbers]


def _jumps(sides: Sequence[_Side], strides: Sequence[int]) -> Jumps:
    """A step along a side also undoes all the steps along the side before it."""
    jumps = []
    undone = 0
    for side, stride in zip(sides, strides, strict=True):
        jumps.append(stride - undone)
        undone = side.extent * stride
    return Jumps(*jumps)


def _elements(sides: Sequence[_Side]) -> int:
    return math.prod(side.extent for side in sides)
