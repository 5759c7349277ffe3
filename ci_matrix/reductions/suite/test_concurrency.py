"""Threads and streams, and the public functions on a GPU."""

import functools
import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ci_matrix import reductions
from ci_matrix.reductions import walks
from ci_matrix.reductions.methods import OPERATIONS
from ci_matrix.reductions.planner import plan_reduction
from ci_matrix.reductions.plans import Plan
from ci_matrix.reductions.suite.forced import forcing
from ci_matrix.reductions.suite.harness import Case, Harness, Memory
from ci_matrix.reductions.suite.reference import assert_matches_numpy


@pytest.mark.parametrize("planner", [plan_reduction, forcing(walks.rows, 64, 5, two_launches=True)])
def test_several_threads_at_once(memory: Memory, planner: Callable[..., Plan]) -> None:
    def work(number: int) -> None:
        for _ in range(3):
            Harness(memory, str(number), planner).check("sum", "int8", Case((200_000 + number,)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.gpu
@pytest.mark.smoke
def test_the_public_functions(harness: Harness) -> None:
    x = harness.rng.uniform(0.9, 1.1, (30, 50)).astype(np.float32)
    uploaded = harness.upload(x)
    for name in OPERATIONS:
        actual = getattr(reductions, name)(uploaded, axis=1, keepdims=True)
        assert_matches_numpy(actual.get(), x, name, 1, True, 0)
    np.testing.assert_allclose(np.linalg.norm(reductions.renorm(uploaded, 0, 2).get(), axis=1), 2, 1e-6)
    with pytest.raises(ValueError, match=r"takes a CuPy array or a PyTorch tensor, not numpy\.ndarray"):
        reductions.sum(x)


@pytest.mark.gpu
def test_streams_side_by_side_from_several_threads(harness: Harness) -> None:
    cupy = importlib.import_module("cupy")
    rows = harness.rng.integers(0, 256, (4, 2**22), np.uint8)
    uploaded = harness.upload(rows)
    cupy.cuda.runtime.deviceSynchronize()

    def work(number: int) -> set[int]:
        streams = [cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(), cupy.cuda.Stream.ptds]
        results = []
        for stream in streams * 10:
            with stream:
                results.append(reductions.sum(uploaded[number]))
        cupy.cuda.runtime.deviceSynchronize()
        return {int(result.get()) for result in results}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{total} for total in rows.sum(axis=1, dtype=np.int64)]


@pytest.mark.gpu
def test_a_launch_waits_for_its_own_stream(harness: Harness) -> None:
    cupy = importlib.import_module("cupy")
    block = harness.memory.allocate(2**26)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        results = []
        for value in range(8):
            block.data.memset_async(value, block.size, stream)
            results.append(reductions.sum(block))
        assert [int(result.get()) for result in results] == [value * block.size for value in range(8)]


@pytest.mark.gpu
def test_calls_that_overlap_keep_their_partial_results_apart(harness: Harness) -> None:
    blocks = [harness.memory.allocate(2**26) for _ in range(3)]
    for value, block in enumerate(blocks):
        block.data.memset(value, block.size)
    results = [reductions.sum(block) for block in blocks * 10]
    assert [int(result.get()) for result in results] == [0, 2**26, 2**27] * 10


@pytest.mark.gpu
@pytest.mark.parametrize("size", [2**22, 2**26], ids=["one launch", "two launches"])
def test_a_captured_graph_can_be_replayed(harness: Harness, size: int) -> None:
    cupy = importlib.import_module("cupy")
    block = harness.memory.allocate(size)
    reductions.sum(block)  # a module cannot be loaded during capture
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        result = reductions.sum(block)
        graph = stream.end_capture()
        for value in (1, 2):
            block.data.memset_async(value, block.size, stream)
            graph.launch(stream)
            assert int(result.get()) == value * block.size


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["sum", "renorm"])
def test_a_replayed_graph_leaves_later_arrays_alone(harness: Harness, name: str) -> None:
    cupy = importlib.import_module("cupy")
    x = harness.upload(np.ones((2, 2**20), np.float32))
    call = functools.partial(getattr(reductions, name), x, *((0, 1) if name == "renorm" else ()))
    expected = call().get()
    cupy.get_default_memory_pool().free_all_blocks()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        result = call()
        graph = stream.end_capture()
        later = [cupy.ndarray((size,), np.uint8) for size in (2**16, 2**9, 2**9)]
        for array in later:
            array.data.memset_async(7, array.size, stream)
        graph.launch(stream)
        assert (result.get() == expected).all()
        assert all((array.get() == 7).all() for array in later)
