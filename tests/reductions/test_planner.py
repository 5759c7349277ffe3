"""Plans for views far larger than the CPU back end could run."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from ci_matrix.errors import InputError
from ci_matrix.reductions import walks
from ci_matrix.reductions.bench.cases import read_cases
from ci_matrix.reductions.candidates import MAX_WORKSPACE_BYTES
from ci_matrix.reductions.layout import Axis, View, lay_out
from ci_matrix.reductions.methods import choose_method
from ci_matrix.reductions.planner import plan_reduction
from ci_matrix.reductions.source import MAX_SPLIT_TILES, NUM_THREADS, TILE_BYTES
from tests.reductions.views import cases

H100 = 132


def plan(shape, strides, axes, itemsize=4):
    return plan_reduction(lay_out(View(shape, strides, itemsize), axes), "Sum", H100)


def unallocated(shape, dtype):
    size = np.dtype(dtype).itemsize
    return as_strided(
        np.empty(1, dtype), shape, [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    )


def test_axes_merge_whatever_their_order_and_direction():
    layout = lay_out(View((5, 3, 7), (4, -140, 20), 4), (0, 1, 2))
    assert (layout.reduced, layout.offset) == ((Axis(105, 4),), -280)


def test_axes_with_a_gap_between_them_stay_apart():
    assert lay_out(View((5, 7), (32, 4), 4), (0, 1)).reduced == (Axis(7, 4), Axis(5, 32))


def test_transposed_axes_stay_apart_when_an_index_is_wanted():
    assert lay_out(View((5, 7), (4, 20), 4), (0, 1), indexed=True).reduced == (Axis(5, 4, 7), Axis(7, 20, 1))


def test_an_array_of_three_channels_in_four_is_read_with_vectors():
    assert plan((512, 1024, 3), (16384, 16, 4), (0, 1, 2)).walk in ("columns", "tiles")


def test_no_hard_case_is_read_element_by_element(reference):
    for case in read_cases(reference / "kernels" / "hard-cases.json"):
        x = case.view(unallocated(case.shape, f"u{case.itemsize}"))
        chosen = plan(x.shape, x.strides, case.axes, case.itemsize)
        assert chosen.walk != "strided"
        assert chosen.tiles * chosen.splits >= 2 * H100


@pytest.mark.parametrize(
    ("shape", "strides", "axes", "suitable"),
    [
        ((2**20, 3), (12, 4), (1,), {"tiles"}),
        ((3, 2**20), (2**22, 4), (0,), {"tiles"}),
        ((2**24, 8), (32, 4), (0,), {"columns", "tiles"}),
        ((4096, 2**16), (2**18, 4), (1,), {"rows", "tiles"}),
        ((4096, 2**16), (4, 2**14), (1,), {"columns", "tiles"}),
    ],
)
def test_the_walk_suits_the_view_and_fills_the_gpu(shape, strides, axes, suitable):
    chosen = plan(shape, strides, axes)
    assert chosen.walk in suitable
    assert chosen.tiles * chosen.splits >= 2 * H100


def test_a_long_reduction_is_split_across_the_gpu_and_a_short_one_is_not():
    assert plan((2**24,), (4,), (0,)).splits >= 2 * H100
    assert plan((1024,), (4,), (0,)).splits == 1
    assert plan((2**16, 4096), (16384, 4), (1,)).splits == 1


def test_only_a_large_array_is_worth_a_second_launch():
    assert plan((2**26,), (4,), (0,)).two_launches
    small = plan((2**20,), (4,), (0,))
    assert small.splits > 1
    assert not small.two_launches


def test_a_prefetch_skips_the_gaps_of_a_view():
    """One of the three parts of each row of a packed tensor."""
    row_bytes, taken_bytes = 3 * 40_000, 40_000
    prefetch = plan((8192, taken_bytes // 4), (row_bytes, 4), (1,)).prefetch
    numbers = np.arange(prefetch.blocks * prefetch.chunks_per_block) * prefetch.spread
    coordinates = np.unravel_index(numbers, [axis.size for axis in prefetch.axes], order="F")
    starts = sum(along * axis.stride for along, axis in zip(coordinates, prefetch.axes, strict=True))
    assert len(set(starts)) * prefetch.chunk_bytes > 2**22
    assert max(starts % row_bytes) + prefetch.chunk_bytes < taken_bytes + 64


def test_lanes_share_a_run_so_as_not_to_meet_in_the_banks_of_shared_memory():
    """Cropped images of four byte channels, whose rows lie half a cache line apart in a tile."""
    chosen = plan((488, 331, 249, 4), (400384, 1088, 4, 1), (0, 1, 2), itemsize=1)
    assert 2**chosen.tiling.run_lane_bits in (8, 16)


def test_a_long_broadcast_axis_is_not_taken_for_a_short_reduction():
    assert plan((2**33, 40), (0, 32), (0,)).splits >= H100
    assert plan((2**33, 400, 3), (0, 12, 4), (0, 2)).splits >= H100 // 4


def test_a_candidate_that_needs_too_many_blocks_does_not_stop_the_others():
    x = unallocated((3, 1025, 2049, 1025, 7), "int8")
    chosen = plan(x.shape, x.strides, (4,), itemsize=1)
    assert chosen.tiles < 2**31
    assert chosen.tiles * chosen.tile_outputs >= x.size // 7


def test_a_result_that_no_grid_can_hold_is_refused():
    with pytest.raises(InputError, match="more than 2147483647 blocks"):
        plan((2**50, 3), (12, 4), (1,)).pack(choose_method("sum", "float32", 3), 3)


def test_too_many_axes_are_refused():
    with pytest.raises(InputError, match="more than 32 axes"):
        plan((2,) * 36, tuple(3**axis for axis in range(36)), range(36), itemsize=1)


@settings(max_examples=200)
@given(
    cases(2**36), st.sampled_from(["int8", "float16", "float32", "float64"]), st.sampled_from([1, 40, H100])
)
def test_any_plan_keeps_within_its_kernels_limits(case, dtype, multiprocessors):
    size = np.dtype(dtype).itemsize
    x = case.cut(unallocated(case.shape, dtype))
    axes = range(x.ndim) if case.axis is None else [int(a) % x.ndim for a in np.atleast_1d(case.axis)]
    layout = lay_out(View(x.shape, x.strides, size, case.shift * size), axes)
    chosen = plan_reduction(layout, "Sum", multiprocessors)
    chosen.pack(choose_method("sum", dtype, layout.count), layout.count)
    assert chosen.tiles * chosen.tile_outputs >= layout.outputs
    assert chosen.lanes in {2**bits for bits in range(9)}
    assert chosen.splits % chosen.split_unit == 0
    assert chosen.splits == 1 or chosen.two_launches or chosen.tiles <= MAX_SPLIT_TILES
    assert chosen.splits < 2**16
    assert chosen.workspace_bytes <= MAX_WORKSPACE_BYTES
    assert chosen.prefetch.chunks_per_block <= NUM_THREADS
    if chosen.walk == "columns":
        assert (chosen.window_rows - 1) * chosen.window_pitch < walks.BATCH_BYTES
        assert chosen.window_pitch * walks.BATCH_BYTES < 2**31
    if chosen.tiling:
        assert chosen.tiling.used_bytes <= TILE_BYTES
        assert chosen.splits <= chosen.items
        assert chosen.items == 1 or chosen.tile_outputs * chosen.lanes <= NUM_THREADS


FIRST_PLANS_IN_THREADS = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from ci_matrix.reductions.layout import SINGLE
from ci_matrix.reductions.methods import choose_method
from ci_matrix.reductions.plans import Plan

start = threading.Barrier(8)

def pack(_):
    start.wait()
    return Plan("rows", 1, (SINGLE,)).pack(choose_method("sum", "int8", 1), 1)

sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(8) as pool:
    assert len(set(pool.map(pack, range(8)))) == 1
"""


def test_a_programs_first_plans_may_come_from_several_threads():
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", FIRST_PLANS_IN_THREADS], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
