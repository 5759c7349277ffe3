"""The geometry of each way through memory. These give correct plans; the planner picks a quick one.

A function here returns None for a layout that its kernel cannot take.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ci_matrix.reductions.boxes import LARGEST_GAP
from ci_matrix.reductions.layout import SINGLE, Axis, Layout, View, merge
from ci_matrix.reductions.plans import Plan, ceil_div, floor_power_of_two, round_up
from ci_matrix.reductions.source import (
    BLOCK_WORK_SIZE,
    LINE_BYTES,
    NUM_THREADS,
    THREAD_WORK_SIZE,
    VECTOR_BYTES,
)

BATCH_BYTES = BLOCK_WORK_SIZE * VECTOR_BYTES
STRIDED_BATCH = 2 * THREAD_WORK_SIZE
_SECTOR_BYTES = 32


def rows(layout: Layout, lanes: int) -> Plan | None:
    run, *outer = layout.reduced
    if run.stride != layout.itemsize:
        return None
    run_bytes = run.size * layout.itemsize
    padding = layout.worst_misalignment(_strides(*outer, *layout.kept))
    items = ceil_div(padding + run_bytes, VECTOR_BYTES * THREAD_WORK_SIZE)
    # Rounding up lets each part of a long run start a cache line.
    unit = min(floor_power_of_two(items // 16), LINE_BYTES // VECTOR_BYTES)
    return _plan_for_runs("rows", layout, lanes, round_up(items, unit), run_bytes)


def strided(layout: Layout, lanes: int) -> Plan:
    length = layout.reduced[0].size
    return _plan_for_runs("strided", layout, lanes, ceil_div(length, STRIDED_BATCH), length)


def _plan_for_runs(walk: str, layout: Layout, lanes: int, run_items: int, length: int) -> Plan:
    run, *outer = layout.reduced
    return Plan(
        walk,
        tiles=ceil_div(layout.outputs, NUM_THREADS // lanes),
        kept=layout.kept,
        lead=Axis(run_items, 0, run.step),
        reduced=tuple(outer),
        lanes=lanes,
        tile_outputs=NUM_THREADS // lanes,
        items=run_items * _size(*outer),
        length=length,
        pitch=run.stride,
        first_index=layout.first_index,
        first_output=layout.first_output,
    )


@dataclass(frozen=True)
class Matrix:
    """A layout as the columns walk sees it."""

    down: Axis  # reduced, from row to row
    across: Axis  # kept, from column to column
    fold: Axis  # reduced and packed: the neighbouring columns that go into one output
    outer_reduced: tuple[Axis, ...]
    outer_kept: tuple[Axis, ...]


def as_matrix(layout: Layout) -> Matrix | None:
    reduced = layout.reduced
    kept = layout.kept
    fold = SINGLE
    fastest = reduced[0]
    if len(reduced) > 1 and fastest.stride == layout.itemsize and fastest.step == 0:
        fold = fastest
        reduced = reduced[1:]
        if not 0 < kept[0].stride < reduced[0].stride:
            one_column = Axis(1, fold.size * layout.itemsize)
            kept = (one_column, *kept)
    down = reduced[0]
    across = kept[0]
    gap_between_columns = across.stride - fold.size * layout.itemsize
    if down.step < 0 or not 0 <= gap_between_columns < VECTOR_BYTES:
        return None
    return Matrix(down, across, fold, reduced[1:], kept[1:])


def columns(layout: Layout, tiles_across: int) -> Plan | None:
    """Cuts the columns into about `tiles_across` tiles, and fits as many rows in the window as it can."""
    matrix = as_matrix(layout)
    if not matrix:
        return None
    down = matrix.down
    across = matrix.across
    vector = _column_vector_bytes(layout.itemsize)

    # A tile takes a multiple of `unit` columns, so that all tiles are aligned alike.
    alignment = _SECTOR_BYTES if down.stride % _SECTOR_BYTES == 0 else vector
    unit = alignment // math.gcd(alignment, across.stride)
    even_share = ceil_div(across.size, tiles_across)
    tile_outputs = min(round_up(even_share, unit), across.size)
    tiles_across = ceil_div(across.size, tile_outputs)

    width = (tile_outputs - 1) * across.stride + matrix.fold.size * layout.itemsize
    window_rows, window_pitch = _column_window(layout, matrix, width, whole_rows=tiles_across == 1)
    if window_rows < 1:
        return None

    runs = _size(*matrix.outer_reduced)
    slides_per_item = THREAD_WORK_SIZE * VECTOR_BYTES // vector
    # The runs of one block must be aligned alike. If they are not, each run gets its own block.
    alignments_differ = any(axis.stride % vector for axis in matrix.outer_reduced)
    split_unit = runs if alignments_differ else 1
    return Plan(
        "columns",
        tiles=tiles_across * _size(*matrix.outer_kept),
        kept=(across, *matrix.outer_kept),
        lead=Axis(runs, window_rows * down.stride),
        reduced=matrix.outer_reduced,
        fold=matrix.fold,
        splits=split_unit,
        split_unit=split_unit,
        lanes=floor_power_of_two(min(NUM_THREADS // tile_outputs, window_rows)),
        tile_outputs=tile_outputs,
        tiles_across=tiles_across,
        items=runs * ceil_div(down.size, slides_per_item * window_rows),
        length=down.size,
        pitch=down.stride,
        window_rows=window_rows,
        window_pitch=window_pitch,
        first_output=layout.first_output,
    )


def _column_window(layout: Layout, matrix: Matrix, width: int, *, whole_rows: bool) -> tuple[int, int]:
    """Its rows and their pitch. Sliding by that many rows leaves the alignment as it was."""
    down = matrix.down
    vector = _column_vector_bytes(layout.itemsize)
    outer_strides = _strides(*matrix.outer_reduced, *matrix.outer_kept)
    start = layout.worst_misalignment(outer_strides, vector)

    gap_between_rows = down.stride - width
    if whole_rows and 0 <= gap_between_rows < LARGEST_GAP:
        pitch = down.stride
    else:
        pitch = _window_pitch(down.stride, width, start, vector)

    window_bytes = NUM_THREADS * vector
    rows_that_fit = (window_bytes - start - width) // pitch + 1
    period = vector // math.gcd(vector, down.stride)  # after so many rows, the alignment repeats
    whole_periods = rows_that_fit // period * period
    return min(whole_periods, round_up(down.size, period)), pitch


def _column_vector_bytes(itemsize: int) -> int:
    return VECTOR_BYTES // 2 if itemsize == 1 else VECTOR_BYTES


def scale(view: View, axis: int, result_itemsize: int) -> Plan:
    """renorm's loop over all elements. The position along `axis` chooses each one's factor."""
    slowest_first = view.memory_order(range(len(view.shape)))
    axes = []
    for number in reversed(slowest_first):
        step = 1 if number == axis else 0
        axes.append(Axis(view.shape[number], view.strides[number], step))
    kept = merge(axes)
    elements_per_block = BATCH_BYTES // result_itemsize
    return Plan("scale", ceil_div(_size(*kept), elements_per_block), kept)


def _window_pitch(pitch: int, width: int, start: int, vector: int) -> int:
    """The least that equals `pitch` modulo the vector size, and leaves no vector in two rows."""
    is_aligned = start == 0 and pitch % vector == 0
    least = width if is_aligned else width + vector - 1
    return least + (pitch - least) % vector


def _strides(*axes: Axis) -> Sequence[int]:
    return [axis.stride for axis in axes]


def _size(*axes: Axis) -> int:
    return math.prod(axis.size for axis in axes)
