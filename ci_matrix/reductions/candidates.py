"""The plans that are worth comparing for a layout. Each of them is correct."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ci_matrix.reductions import boxes, walks
from ci_matrix.reductions.layout import SINGLE, Layout
from ci_matrix.reductions.plans import (
    MAX_SPLITS,
    MAX_TILES,
    Plan,
    Reading,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
)
from ci_matrix.reductions.source import (
    MAX_SPLIT_TILES,
    NUM_THREADS,
    TILE_BYTES,
    VECTOR_BYTES,
    WARP_SIZE,
    resident_blocks,
)

_COLUMN_TILE_BYTES = (120, 240, 256, 480, 512, 1000, 1024, 2048, 4096)
_WAVES = (1, 2, 4, 8, 16, 32)
_MIN_BOX_BYTES = 4096
_MIN_PACKED_BYTES = 5  # a shorter run would be a vector of mostly padding
# For a smaller array, the GPU would have to wait for the host to make the second launch.
_MIN_BYTES_FOR_TWO_LAUNCHES = 32 * 2**20
MAX_WORKSPACE_BYTES = 64 * 2**20


def candidates(layout: Layout, operation: str, multiprocessors: int) -> Iterator[Plan]:
    plans: list[Plan] = []
    if layout.count > 1:
        plans += _rows(layout)
        plans += _columns(layout)
        plans += _tiles(layout, multiprocessors)
    fastest_strides = (layout.reduced[0].stride, layout.kept[0].stride)
    has_a_packed_axis = layout.itemsize in fastest_strides
    if not plans or not has_a_packed_axis:
        plans += _strided(layout)
    # If every plan needs too many blocks, packing the chosen one says so.
    launchable = [plan for plan in plans if plan.tiles <= MAX_TILES]
    for plan in launchable or plans:
        blocks_per_wave = multiprocessors * resident_blocks(plan.walk, operation, layout.itemsize)
        yield from _split_choices(plan, blocks_per_wave, layout)


def _lanes_follow_reduction(layout: Layout) -> bool:
    """True if a reduced axis has the fastest stride, packed or not."""
    reduced = layout.reduced[0].stride
    kept = layout.kept[0].stride
    return layout.kept == (SINGLE,) or kept == 0 or 0 < reduced < kept


def _rows(layout: Layout) -> Iterator[Plan]:
    one_lane = walks.rows(layout, 1)
    if not one_lane or one_lane.length < VECTOR_BYTES:
        return
    for lanes in _lane_counts(one_lane.items):
        if plan := walks.rows(layout, lanes):
            yield plan


def _strided(layout: Layout) -> list[Plan]:
    items = walks.strided(layout, 1).items
    if _lanes_follow_reduction(layout):
        largest_counts = _lane_counts(items)[-3:]
        return [walks.strided(layout, lanes) for lanes in largest_counts]
    # Neighbouring threads take neighbouring outputs. Only threads that are left over share one.
    threads_per_output = floor_power_of_two(NUM_THREADS // layout.outputs)
    lanes = min(threads_per_output, ceil_power_of_two(items))
    return [walks.strided(layout, lanes)]


def _lane_counts(items: int) -> list[int]:
    """A lane for each item, and for a short loop also up to four halvings of that. The fewest come first."""
    most = min(ceil_power_of_two(items), NUM_THREADS)
    if items >= 16 * NUM_THREADS:
        return [most]
    return sorted({max(most >> halvings, 1) for halvings in range(5)})


def _columns(layout: Layout) -> Iterator[Plan]:
    matrix = walks.as_matrix(layout)
    if not matrix:
        return
    row_bytes = matrix.across.size * matrix.across.stride
    tile_counts = {ceil_div(row_bytes, width) for width in _COLUMN_TILE_BYTES}
    for tiles_across in sorted(tile_counts):
        plan = walks.columns(layout, tiles_across)
        if plan and _is_within_limits(plan):
            yield plan


def _tiles(layout: Layout, multiprocessors: int) -> Iterator[Plan]:
    seen = set()
    for max_outputs, room in _box_limits(layout, multiprocessors):
        plan = boxes.tiles(layout, max_outputs, room)
        if not plan or not plan.tiling:
            continue
        in_pieces = max_outputs is not None
        # Short reductions leave such a box nearly empty. One with no limit on its outputs does better.
        if in_pieces and plan.items == 1 and plan.tiling.used_bytes < room // 4:
            continue
        box = plan.tiling.whole
        if (plan.tile_outputs, box) in seen:
            continue
        seen.add((plan.tile_outputs, box))
        yield from _lane_choices(plan, in_pieces=in_pieces)
        if listed := boxes.as_listed(plan):
            yield listed
        if listed := boxes.as_listed_words(plan, layout):
            yield listed
        is_worth_packing = box.run * layout.itemsize >= _MIN_PACKED_BYTES
        if is_worth_packing and (packed := boxes.as_packed(plan, layout)):
            yield from _lane_choices(packed, in_pieces=in_pieces)


def _box_limits(layout: Layout, multiprocessors: int) -> list[tuple[int | None, int]]:
    """The most outputs and the most bytes of a box. With None, a box holds whole reductions."""
    # A small array gets small boxes, so that it still spreads over the GPU.
    bytes_per_block = layout.element_bytes // (2 * multiprocessors)
    room = min(max(bytes_per_block, _MIN_BOX_BYTES), TILE_BYTES)
    inner_axes = [axis for axis in layout.kept if axis.stride < layout.reduced[0].stride]
    inner_outputs = math.prod(axis.size for axis in inner_axes)
    if bytes_per_block < _MIN_BOX_BYTES // 2:
        # The launch itself is then most of the time, so planning should be quick.
        return [(None, room), (inner_outputs, room)]
    whole = [(None, room * quarters // 4) for quarters in (4, 3, 2)]
    in_pieces = [(outputs, room) for outputs in (NUM_THREADS, 128, 64, WARP_SIZE, 8, inner_outputs)]
    return [*whole, *in_pieces]


def _lane_choices(plan: Plan, *, in_pieces: bool) -> Iterator[Plan]:
    """How the threads may share a box."""
    tiling = plan.tiling
    assert tiling
    box = tiling.whole
    runs = ceil_power_of_two(box.folds)
    filling = floor_power_of_two(NUM_THREADS // plan.tile_outputs)  # with these lanes, no thread is idle
    wanted_lanes = [max(filling // 2, 1), filling]
    if not in_pieces:
        wanted_lanes += [2 * filling, 4 * filling]

    # A run has work for so many lanes.
    if tiling.reading == Reading.SINGLY:
        max_run_lanes = floor_power_of_two(box.run // 2)
    else:
        max_run_lanes = ceil_power_of_two(ceil_div(box.run * tiling.run_stride, VECTOR_BYTES))

    max_lanes = min(max_run_lanes * runs, NUM_THREADS)
    for lanes in sorted({min(wanted, max_lanes) for wanted in wanted_lanes}):
        min_run_lanes = max(lanes // runs, 1)
        wanted_run_lanes = (max_run_lanes, max_run_lanes // 4, max_run_lanes // 16, 1)
        possible = {min(max(wanted, min_run_lanes), lanes) for wanted in wanted_run_lanes}
        for run_lanes in sorted(possible):
            yield boxes.with_lanes(plan, lanes, run_lanes)


def _split_choices(plan: Plan, blocks_per_wave: int, layout: Layout) -> list[Plan]:
    """Enough blocks for one wave on the GPU or for several. A short reduction may also stay whole."""
    min_blocks = plan.tiles * plan.split_unit
    passes = plan.passes // plan.split_unit
    factors = set()
    for waves in _WAVES:
        filling = waves * blocks_per_wave // min_blocks
        factors.add(max(min(filling, passes), 1))
    if passes * min_blocks < blocks_per_wave:
        factors |= {1, max(passes // 4, 1)}
    is_large = layout.element_bytes >= _MIN_BYTES_FOR_TWO_LAUNCHES
    counts = [factor * plan.split_unit for factor in sorted(factors)]
    choices = [replace(plan, splits=count, two_launches=is_large and count > 1) for count in counts]
    return [choice for choice in choices if _is_within_limits(choice)] or [plan]


def _is_within_limits(plan: Plan) -> bool:
    has_enough_counters = plan.splits == 1 or plan.two_launches or plan.tiles <= MAX_SPLIT_TILES
    return has_enough_counters and plan.splits <= MAX_SPLITS and plan.workspace_bytes <= MAX_WORKSPACE_BYTES
