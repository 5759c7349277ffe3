"""Views that fill a GPU, and addresses, counts and indices that do not fit in 32 bits."""

from typing import Any

import numpy as np
import pytest

from ci_matrix.reductions.suite.harness import Harness
from ci_matrix.reductions.suite.reference import assert_matches_numpy

_FAR = 2**31 + 48


@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_rows_that_lie_gigabytes_apart(harness: Harness, name: str) -> None:
    x = harness.rng.integers(-128, 127, (3, 5000), np.int8)
    block = harness.memory.allocate(2 * _FAR + 8192)
    for number, row in enumerate(x):
        harness.memory.write(block, number * _FAR, row.view(np.uint8))
    for step in (1, 3):
        view = harness.memory.view(block, 0, x[:, ::step].shape, (_FAR, step), x.dtype)
        for axis in (None, 0, 1):
            actual = harness.download(harness.engine.reduce(view, name, axis))
            assert_matches_numpy(actual, x[:, ::step], name, axis, False, 0)


def test_an_index_past_32_bits(harness: Harness) -> None:
    x = np.broadcast_to(np.array([[1], [2], [9], [9]] * 4, np.float32), (16, 2**32))
    assert harness.download(harness.engine.reduce(harness.upload(x), "argmax")) == 2**33


@pytest.mark.gpu
@pytest.mark.parametrize("axis", [0, 1, (1, 2), 3])
def test_a_large_view_with_gaps(harness: Harness, axis: Any) -> None:
    """It is prefetched and fills whole tiles. It has no guard zone, so a memory checker sees overruns."""
    images = harness.rng.integers(0, 256, (41, 401, 811, 3), np.uint8)
    cropped = images[:, 7:, 29:]
    actual = harness.download(harness.engine.reduce(harness.upload(cropped), "sum", axis))
    np.testing.assert_array_equal(actual, cropped.sum(axis, np.uint64))


@pytest.mark.gpu
@pytest.mark.huge
@pytest.mark.parametrize("name", ["sum", "mean"])
def test_more_elements_than_32_bits_can_count(harness: Harness, name: str) -> None:
    row = harness.rng.integers(-128, 127, 2**16, np.int8)
    x = harness.upload(np.broadcast_to(row, (2**16 + 1, 2**16)))
    expected: Any = int(row.sum(dtype=np.int64)) * (2**16 + 1) if name == "sum" else row.mean()
    assert harness.download(harness.engine.reduce(x, name)) == expected


@pytest.mark.gpu
@pytest.mark.huge
def test_a_packed_array_of_more_than_2_to_the_31_elements(harness: Harness) -> None:
    size = 2**31 + 2**20
    block = harness.memory.allocate(size)
    block.data.memset(1, size)
    harness.memory.write(block, size - 5, np.array([7], np.uint8))

    def reduce(name: str, shape: tuple[int, ...], axis: int | None) -> Any:
        return harness.download(harness.engine.reduce(block.reshape(shape), name, axis)).tolist()

    assert reduce("sum", (size,), None) == size + 6
    assert reduce("argmax", (size,), None) == size - 5
    assert reduce("argmax", (size // 4, 4), 0) == [0, 0, 0, size // 4 - 2]
    assert reduce("max", (size // 2**10, 2**10), 1)[-2:] == [1, 7]
