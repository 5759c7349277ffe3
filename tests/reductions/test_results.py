"""`dtype=` and `out=`, on the CPU back end."""

import numpy as np
import pytest

from ci_matrix.errors import InputError
from ci_matrix.reductions.engine import Engine


@pytest.fixture
def engine(memory):
    return Engine(memory.backend)


@pytest.mark.parametrize(
    ("given", "name", "wanted", "expected"),
    [
        ("float16", "sum", np.float32, 300_000),  # float16 would overflow
        ("float16", "sum", "int64", 300_000),
        ("uint8", "sum", "float32", 300_000),
        ("uint8", "sum", "uint8", 300_000 % 256),
        ("uint8", "mean", "float16", 100),
        ("float32", "max", float, 100),
        ("float32", "argmax", "int32", 0),
    ],
)
def test_dtype_sets_the_results_type(engine, given, name, wanted, expected):
    result = engine.reduce(np.full((2, 3000), 100, given), name, 1, dtype=wanted)
    assert (result.dtype, result.tolist()) == (np.dtype(wanted), [expected] * 2)


@pytest.mark.parametrize("cut", [np.s_[:4, :5], np.s_[::2, 4::-1], np.s_[1:5, :5]])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_out_may_be_any_view(engine, cut, order):
    x = np.arange(60, dtype=np.float32).reshape(np.array([4, 3, 5])[list(order)]).transpose(order)
    whole = np.full((8, 5), -1, np.float32)
    expected, out = whole.copy(), whole[cut]
    expected[cut] = x.sum(1)
    assert engine.reduce(x, "sum", 1, out=out) is out
    np.testing.assert_array_equal(whole, expected)


def test_out_may_overlap_the_input(engine):
    x = np.arange(60_000, dtype=np.float32).reshape(-1, 2)
    expected = x.sum(1)
    for out in (np.s_[:30_000], np.s_[30_000:]):
        copy = x.copy()
        np.testing.assert_array_equal(engine.reduce(copy, "sum", 1, out=copy.ravel()[out]), expected)


def test_renorm_in_place(engine):
    x = np.array([[3, 4], [0, 1]], np.float32)
    assert engine.renorm(x, 0, 2.5, out=x).tolist() == [[1.5, 2], [0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": np.zeros(3, np.float32)}, r"out has the shape \(3,\), and the result \(2,\)"),
        ({"out": np.zeros(2)}, "out is float64, and the result float32"),
        ({"out": np.zeros(2, np.float32), "dtype": "float64"}, "out is float32, and the result float64"),
        ({"out": np.broadcast_to(np.float32(0), 2)}, "out is a broadcast view"),
        ({"dtype": "complex64"}, "dtype cannot be 'complex64'"),
        ({"dtype": "flaot32"}, "dtype cannot be 'flaot32'"),
    ],
)
def test_a_wrong_out_or_dtype_is_refused(engine, options, message):
    with pytest.raises(InputError, match=message):
        engine.reduce(np.ones((2, 3), np.float32), "sum", 1, **options)


@pytest.mark.parametrize("count", [3, 7, 9, 49, 1023])
def test_a_mean_rounds_as_a_division_does(engine, count):
    x = np.random.default_rng(count).integers(-(2**31), 2**31, (2000, count), dtype=np.int32)
    expected = x.sum(axis=1, dtype=np.int64) / count
    np.testing.assert_array_equal(engine.reduce(x, "mean", 1), expected)
    np.testing.assert_array_equal(engine.reduce(x.astype(np.float64), "mean", 1), expected)
