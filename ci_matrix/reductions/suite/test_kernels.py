"""Every kernel, under plans that are forced on it, so that no rule of the planner can hide one."""

import numpy as np
import pytest

from ci_matrix.errors import FailureError
from ci_matrix.reductions import plans, walks
from ci_matrix.reductions.candidates import candidates
from ci_matrix.reductions.layout import SINGLE, View, lay_out
from ci_matrix.reductions.methods import NUMPY_DTYPES, OPERATIONS, choose_method
from ci_matrix.reductions.plans import Launch, Plan
from ci_matrix.reductions.source import NUM_THREADS, PARTIALS, REDUCE_TWICE, TILE_BYTES, WALKS
from ci_matrix.reductions.suite.forced import FORCED, forcing, listed_tiles, word_tiles
from ci_matrix.reductions.suite.harness import Case, Harness, Memory

_SMOKE = ("sum", "argmax", "var")
_OPERATIONS = [pytest.param(name, marks=[pytest.mark.smoke] * (name in _SMOKE)) for name in OPERATIONS]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("name", _OPERATIONS)
@pytest.mark.parametrize("walk", WALKS)
def test_kernel(memory: Memory, walk: str, name: str, dtype: str) -> None:
    for geometry, case, argument, splits in FORCED[walk]:
        harness = Harness(memory, f"{walk}{name}{dtype}", forcing(geometry, argument, splits))
        harness.check(name, dtype, case)
        assert [kernel.walk for kernel in harness.launched] == [walk]


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
@pytest.mark.parametrize("limit", ["NARROW_LIMIT", "CACHED_OUTPUT_BYTES"])
def test_paths_for_huge_arrays(
    memory: Memory, monkeypatch: pytest.MonkeyPatch, limit: str, dtype: str
) -> None:
    monkeypatch.setattr(plans, limit, 0)
    for forced in FORCED.values():
        for walk, case, argument, splits in forced:
            Harness(memory, limit, forcing(walk, argument, splits)).check("max", dtype, case)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "int64"])
@pytest.mark.parametrize("walk", WALKS)
def test_an_allocation_that_ends_inside_a_vector(memory: Memory, walk: str, dtype: str) -> None:
    """With no guard zone, so that a memory checker sees any read past it."""
    for geometry, case, argument, splits in FORCED[walk]:
        harness = Harness(memory, walk, forcing(geometry, argument, splits))
        values = harness.rng.integers(-99, 99, case.shape).astype(dtype)
        harness.compare("sum", case.cut(values), case.axis)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("name", _OPERATIONS)
def test_splits_that_a_second_launch_combines(memory: Memory, name: str, dtype: str) -> None:
    for walk in WALKS:
        geometry, case, argument, _ = next(forced for forced in FORCED[walk] if forced[-1] > 1)
        harness = Harness(memory, f"{name}{dtype}", forcing(geometry, argument, 2, two_launches=True))
        harness.check(name, dtype, case)
        assert [kernel.walk for kernel in harness.launched] == [walk, PARTIALS]


@pytest.mark.smoke
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_boxes_that_fill_the_tile(memory: Memory, dtype: str) -> None:
    rows = 3 * TILE_BYTES // (24 * np.dtype(dtype).itemsize)
    harness = Harness(memory, dtype, forcing(listed_tiles, TILE_BYTES, 1))
    harness.check("min", dtype, Case((rows, 24), 1, shift=127))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16"])
@pytest.mark.parametrize("name", ["sum", "min", "var"])
def test_windows_that_are_listed_as_words(memory: Memory, name: str, dtype: str) -> None:
    harness = Harness(memory, name, forcing(word_tiles, 8192, 1))
    harness.check(name, dtype, Case((50, 4, 9, 4), (1, 3), shift=4))
    harness.check(name, dtype, Case((7, 12, 30, 8), (1, 3), lambda a: a[:, :, ::-1, :4]))


@pytest.mark.parametrize("dtype", ["int8", "uint16"])
@pytest.mark.parametrize("length", [128, 256, 272, 512])
def test_every_plan_finds_a_maximum_at_the_end_of_a_row(memory: Memory, length: int, dtype: str) -> None:
    """Some plans keep an index in few bits."""
    rows = np.zeros((64, length), dtype)
    rows[:, -1] = 1
    layout = lay_out(View(rows.shape, rows.strides, rows.itemsize), (1,), indexed=True)
    for plan in candidates(layout, "ArgMax", 1):
        harness = Harness(memory, dtype, lambda *_, chosen=plan: chosen)
        harness.compare("argmax", rows, 1)


@pytest.mark.parametrize("two_launches", [False, True])
@pytest.mark.parametrize("name", ["sum", "argmin", "var"])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_many_splits(memory: Memory, name: str, dtype: str, two_launches: bool) -> None:
    harness = Harness(memory, name, forcing(walks.columns, 2, 43, two_launches=two_launches))
    for _ in range(2):  # the second call finds the workspace as the first left it
        harness.check(name, dtype, Case((6001, 125), 0))


@pytest.mark.smoke
@pytest.mark.parametrize("lanes", [1 << bits for bits in range(NUM_THREADS.bit_length())])
def test_block_reduce_twice_in_a_row(harness: Harness, lanes: int) -> None:
    plan = Plan("twice", 1, (SINGLE,), lanes=lanes).pack(choose_method("sum", "uint64", 1), 1)
    launch = harness.launcher(Launch(REDUCE_TWICE, (1, 1), plan))
    for _ in range(4):
        words = harness.rng.integers(0, 2**50, (NUM_THREADS // lanes, lanes, 2), np.uint64)
        uploaded, output = harness.upload(words), harness.empty((NUM_THREADS // lanes, 2), words.dtype)
        launch(harness.address(uploaded), output, None)
        np.testing.assert_array_equal(harness.download(output), words.sum(axis=1))


@pytest.mark.gpu
@pytest.mark.parametrize("is_small", [False, True])
def test_a_refused_launch_names_its_kernel(harness: Harness, is_small: bool) -> None:
    plan = Plan("twice", 1, (SINGLE,)).pack(choose_method("sum", "uint64", 1), 1)
    too_high = harness.launcher(Launch(REDUCE_TWICE, (1, 2**16), plan, is_small))
    with pytest.raises(FailureError, match=f"kernel {REDUCE_TWICE.name} could not be launched"):
        too_high(0, harness.empty((1,), np.dtype(np.uint64)), None)
