"""How long a plan should take: counts of what it does, times weights that were fitted on an H100.

Four things bound a launch: the memory's bandwidth, a multiprocessor's rate of instructions, that of its
shared memory, and the time that one block waits for its own steps. They overlap, so about the largest counts.
The start and the end of the launch come on top.

benchmarks/kernel_planner.py fits the weights again after a change to the kernels.
"""

import functools
import json
import math
from collections import Counter
from pathlib import Path

from ci_matrix.reductions.boxes import LARGEST_GAP
from ci_matrix.reductions.layout import Layout
from ci_matrix.reductions.plans import Plan, Reading, Tiling, ceil_div, log2
from ci_matrix.reductions.source import (
    LINE_BYTES,
    NUM_THREADS,
    THREAD_WORK_SIZE,
    TILE_BYTES,
    VECTOR_BYTES,
    WARP_SIZE,
    resident_blocks,
)

Counts = dict[str, float]
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
BOUNDS = ("memory", "issue", "shared", "waiting")
OVERLAP = 4  # the bounds are combined as a norm of this order
_WARPS = NUM_THREADS // WARP_SIZE
_BANK_BYTES = 4
_SEGMENTS_PER_WARP = WARP_SIZE * VECTOR_BYTES // LINE_BYTES


def microseconds(counts: dict[str, Counts]) -> float:
    totals = {}
    for group, counted in counts.items():
        weights = _weights()[group]
        totals[group] = sum(weights.get(name, 0) * count for name, count in counted.items())
    powers = sum(totals[bound] ** OVERLAP for bound in BOUNDS)
    return math.pow(powers, 1 / OVERLAP) + totals["ends"]


@functools.cache
def _weights() -> dict[str, Counts]:
    weights: dict[str, Counts] = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))
    return weights


def count_work(plan: Plan, layout: Layout, operation: str, multiprocessors: int) -> dict[str, Counts]:
    """Counts a plan's work on one multiprocessor, for each bound and for the launch's ends.

    The names of the counts are the keys of weights.json. Steps with "element" in their names may fall to
    only some warps of a block. Those with "wavefront" or "shuffle" go through shared memory.
    """
    walk = plan.walk
    blocks = plan.tiles * plan.splits
    blocks_per_wave = multiprocessors * resident_blocks(walk, operation, layout.itemsize)
    waves = blocks / blocks_per_wave
    passes = ceil_div(plan.passes, plan.splits)
    kind = _kind(operation, layout.itemsize)
    if plan.tiling:
        per_block, warps = _count_tiles_block(plan, plan.tiling, layout, kind)
    else:
        per_block = _count_direct_block(plan, layout, kind)
        warps = _WARPS

    # Blocks at the end of an axis have less to do.
    filled = layout.outputs / (plan.tiles * plan.tile_outputs)
    busy_blocks = ceil_div(blocks, multiprocessors) * (1 + filled) / 2
    issue = {name: busy_blocks * count for name, count in per_block.items()}
    shared = {name: count for name, count in issue.items() if "wavefront" in name or "shuffle" in name}

    blocks_in_a_row = max(waves, 1)
    waiting = {}
    for name, count in per_block.items():
        sharing_warps = warps if "element" in name else _WARPS
        waiting[name] = blocks_in_a_row * count / sharing_warps

    input_bytes = layout.element_bytes / multiprocessors
    has_wide_results = operation == "ArgMax" or (layout.itemsize == 1 and operation != "Max")
    result_itemsize = 8 if has_wide_results else layout.itemsize
    result_bytes = layout.outputs * result_itemsize / multiprocessors
    partial_results = blocks * plan.tile_outputs if plan.splits > 1 else 0
    memory = {
        f"{walk} byte": input_bytes,
        **_count_stretches(plan, layout, multiprocessors),
        "result": result_bytes,
        "result of a large tile": result_bytes * plan.tile_outputs * result_itemsize / TILE_BYTES,
        "partial result": partial_results / multiprocessors,
    }

    unfilled = math.ceil(waves) - waves if waves > 1 else 0
    ends = {
        walk: 1.0,
        f"{walk} last wave": input_bytes / blocks_in_a_row,
        f"{walk} unfilled wave": unfilled * passes,
        **_count_combining(plan),
    }
    return {"memory": memory, "issue": issue, "shared": shared, "waiting": waiting, "ends": ends}


def _count_direct_block(plan: Plan, layout: Layout, kind: str) -> Counts:
    """The steps of all the warps of one block, for a walk that does not copy to shared memory."""
    walk = plan.walk
    loads = _WARPS * plan.passes / plan.splits
    elements_per_load = 1 if walk == "strided" else VECTOR_BYTES // layout.itemsize
    if walk == "rows":
        elements_per_load = min(elements_per_load, 8)
    outer_kept_axes = len(plan.kept) - 1
    storing_warps = plan.tile_outputs * min(plan.lanes, WARP_SIZE) / WARP_SIZE
    counts = {
        f"{walk} block": _WARPS,
        f"{walk} pass": loads,
        f"{walk} {kind} element": loads * elements_per_load,
        f"{walk} axis": loads * len(plan.reduced) + _WARPS * outer_kept_axes,
        f"{kind} shuffle": _WARPS * log2(plan.lanes),
        f"{kind} store": max(storing_warps, 1),
    }
    if walk == "rows":
        run_items = plan.lead.size
        is_padded = plan.length != run_items * THREAD_WORK_SIZE * VECTOR_BYTES
        padded_share = min(WARP_SIZE / run_items, 1) if is_padded else 0
        counts["rows padding"] = loads * padded_share / min(layout.itemsize, 4)
        counts["rows scattered load"] = loads / min(plan.lanes, run_items, WARP_SIZE)
    elif walk == "columns":
        window_rows = plan.window_rows * plan.fold.size
        runs_per_block = plan.lead.size / plan.splits
        counts["columns combining"] = plan.tile_outputs * window_rows / WARP_SIZE
        counts["columns last batch"] = _WARPS * min(runs_per_block, plan.passes)
    return counts


def _count_tiles_block(plan: Plan, tiling: Tiling, layout: Layout, kind: str) -> tuple[Counts, float]:
    """The same for the tiles walk, and how many warps share the elements."""
    box = tiling.whole
    boxes = plan.items / plan.splits
    segments = box.rows * box.layers * tiling.segments
    counts: Counts = {
        "tiles block": _WARPS,
        "tiles pass": _WARPS * boxes,
        "tiles segment": boxes * ceil_div(segments, _SEGMENTS_PER_WARP),
    }

    groups = ceil_div(plan.tile_outputs * plan.lanes, WARP_SIZE)  # each is a warp's worth of lanes
    if tiling.listed:
        way = "words" if tiling.reading == Reading.WORDS else "listed"
        groups_per_round = 2 if kind == "wide squares" else 4
        rounds = ceil_div(groups, groups_per_round)
        warps = rounds / ceil_div(rounds, _WARPS) * groups_per_round
        reads = float(rounds * groups_per_round * tiling.listed)
        counts[f"{kind} listed store"] = rounds * groups_per_round
    else:
        way = tiling.reading.name.lower()
        run_lanes = 1 << tiling.run_lane_bits
        runs_at_once = plan.lanes // run_lanes
        runs = boxes * groups * ceil_div(box.folds, runs_at_once)
        vectors_per_run = ceil_div(box.run * layout.itemsize, VECTOR_BYTES)
        reads_per_run = box.run if tiling.reading == Reading.SINGLY else vectors_per_run
        warps = groups / ceil_div(groups, _WARPS)
        reads = runs * ceil_div(reads_per_run, run_lanes)
        counts[f"{way} {kind} element run"] = runs
        counts["tiles output"] = boxes * groups
        counts[f"{kind} store"] = groups
        counts[f"{kind} shuffle"] = groups * log2(plan.lanes)
    counts[f"{way} {kind} element"] = reads
    loads_per_read = 5 if tiling.reading == Reading.PACKED else 1
    counts["element wavefront"] = (
        reads * loads_per_read * _bank_conflicts(tiling, plan.tile_outputs, plan.lanes)
    )
    counts["copy wavefront"] = boxes * tiling.used_bytes / LINE_BYTES
    return counts, warps


def _kind(operation: str, itemsize: int) -> str:
    """Operations of one kind cost about the same for each element."""
    if operation in ("Moments", "Norm") and itemsize == 8:
        return "wide squares"
    if operation == "Moments":
        return "byte squares" if itemsize == 1 else "squares"
    if operation == "ArgMax":
        return "byte index" if itemsize == 1 else "index"
    return "byte" if itemsize == 1 else "plain"


@functools.lru_cache(1)  # Plans that differ only in their splits come one after another.
def _bank_conflicts(tiling: Tiling, outputs: int, lanes: int) -> int:
    """The most words that one load of a warp wants from one bank of shared memory."""
    run_lanes = 1 << tiling.run_lane_bits
    step = tiling.run_stride if tiling.reading == Reading.SINGLY else VECTOR_BYTES
    words_per_load = VECTOR_BYTES // _BANK_BYTES if tiling.reading == Reading.ALIGNED else 1
    words: set[int] = set()
    for thread in range(min(WARP_SIZE, outputs * lanes)):
        output, lane = divmod(thread, lanes)
        fold, along = divmod(lane, run_lanes)
        address = tiling.output_offset(output) + tiling.fold_offset(fold) + along * step
        first_word = address // _BANK_BYTES
        words.update(range(first_word, first_word + words_per_load))
    words_per_bank = Counter(word % WARP_SIZE for word in words)
    return max(words_per_bank.values())


def _count_stretches(plan: Plan, layout: Layout, multiprocessors: int) -> Counts:
    """Memory is slower for each place where a block starts reading, and most of all inside a line."""
    if plan.tiling:
        box = plan.tiling.whole
        stretches = plan.tiles * plan.items * box.rows * box.layers
        width = box.width
        pitch = plan.tiling.row_stride or box.width
        bytes_read = stretches * width
    elif plan.walk == "columns":
        column_stride = plan.kept[0].stride
        rows_lie_end_to_end = plan.window_pitch == plan.pitch and plan.tiles_across == 1
        per_tile = plan.items if rows_lie_end_to_end else layout.count // plan.fold.size
        stretches = plan.tiles * per_tile
        width = plan.tile_outputs * column_stride
        pitch = plan.pitch
        bytes_read = layout.elements // plan.fold.size * column_stride
    else:
        run = layout.reduced[0]
        stretches = layout.elements // max(run.size, 1)
        width = run.size * run.stride
        pitch = 0
        if plan.walk == "rows":
            bytes_read = stretches * width
        else:
            bytes_read = layout.elements * _bytes_per_single_read(layout)

    is_aligned = plan.walk != "strided" and math.gcd(width, pitch) % LINE_BYTES == 0
    name = "aligned stretch" if is_aligned else "stretch"
    skipped = max(min(bytes_read, layout.span) - layout.element_bytes, 0)
    return {
        f"{plan.walk} {name}": stretches / multiprocessors,
        "skipped byte": skipped / multiprocessors,
    }


def _bytes_per_single_read(layout: Layout) -> int:
    """The bytes that memory delivers for each element, if they are read one by one."""
    fastest_axes = (layout.reduced[0], layout.kept[0])
    strides = [axis.stride for axis in fastest_axes if axis.stride]
    return min([*strides, LARGEST_GAP])


def _count_combining(plan: Plan) -> Counts:
    """The work of putting the splits' results together."""
    if plan.splits == 1:
        return {}
    loads_per_lane = ceil_div(plan.splits, plan.finish_lanes)
    if plan.two_launches:
        partial_results = plan.outputs * plan.splits
        return {
            "second launch": 1,
            "second launch load": loads_per_lane,
            "second launch result": partial_results,
        }
    rounds = ceil_div(plan.tile_outputs * plan.finish_lanes, NUM_THREADS)
    return {"last block": 1, "last block load": rounds * loads_per_lane, "last block round": rounds}
