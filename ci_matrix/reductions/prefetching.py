"""Which chunks of a large view are fetched while the kernel before it ends. See overlap.cuh."""

import math
from dataclasses import replace

from ci_matrix.reductions.boxes import LARGEST_GAP
from ci_matrix.reductions.layout import SINGLE, Axis, Layout, merge
from ci_matrix.reductions.plans import Plan, Prefetch, ceil_div, round_up
from ci_matrix.reductions.source import LINE_BYTES, NUM_THREADS, VECTOR_BYTES

_PREFETCHED_BYTES = 7 * 2**20  # about what memory delivers between two launches
_LARGEST_CHUNK_BYTES = 16384
_BLOCKS = 128
_SPREAD = 8  # if the first blocks found all their input in the cache, the memory would idle meanwhile
_LONGEST_AXIS = _BLOCKS * NUM_THREADS * _SPREAD  # no chunk has a higher number


def with_prefetch(plan: Plan, layout: Layout) -> Plan:
    stretch, outer_axes = _stretches(layout)
    touched_bytes = stretch * math.prod(axis.size for axis in outer_axes)
    if stretch < LINE_BYTES or touched_bytes < 3 * _PREFETCHED_BYTES:
        return plan

    chunks_per_stretch = ceil_div(stretch, _LARGEST_CHUNK_BYTES)
    chunk_bytes = round_up(ceil_div(stretch, chunks_per_stretch), VECTOR_BYTES)
    all_axes = (Axis(chunks_per_stretch, chunk_bytes), *outer_axes, SINGLE, SINGLE)
    axes = tuple(Axis(min(axis.size, _LONGEST_AXIS), axis.stride) for axis in all_axes[:3])
    chunks = math.prod(axis.size for axis in axes)

    blocks = min(_BLOCKS, plan.tiles * plan.splits)
    wanted = min(_PREFETCHED_BYTES // chunk_bytes, chunks)
    chunks_per_block = min(ceil_div(wanted, blocks), NUM_THREADS)
    spread = max(min(_SPREAD, chunks // (blocks * chunks_per_block)), 1)
    return replace(plan, prefetch=Prefetch(blocks, chunks_per_block, chunk_bytes, spread, axes))


def _stretches(layout: Layout) -> tuple[int, tuple[Axis, ...]]:
    """The bytes that the view has in a row, small gaps included, and the axes along which those repeat."""
    stretch = layout.itemsize
    outer_axes = []
    for axis in sorted((*layout.reduced, *layout.kept), key=lambda axis: axis.stride):
        if axis.stride < stretch + LARGEST_GAP:
            stretch += (axis.size - 1) * axis.stride
        else:
            outer_axes.append(Axis(axis.size, axis.stride))
    return stretch, merge(outer_axes)
