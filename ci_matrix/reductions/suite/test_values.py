"""The values that toolchains and their options get wrong."""

import numpy as np
import pytest

from ci_matrix.reductions.engine import Array
from ci_matrix.reductions.methods import INTEGERS, NUMPY_DTYPES, NUMPY_FLOATS, OPERATIONS
from ci_matrix.reductions.suite.harness import Harness

_EXTREMES = ("min", "max", "argmin", "argmax")
_LAYOUTS = (((2048,), None), ((16, 128), 1), ((128, 16), 0), ((512, 4), 1))


def compare_each_layout(harness: Harness, name: str, values: Array) -> None:
    for shape, axis in _LAYOUTS:
        harness.compare(name, values.reshape(shape), axis)
    harness.compare(name, values[::-3])


@pytest.mark.parametrize("dtype", NUMPY_FLOATS)
@pytest.mark.parametrize("special", [pytest.param(np.nan, marks=pytest.mark.smoke), np.inf, -np.inf])
def test_nan_and_infinity(harness: Harness, special: float, dtype: str) -> None:
    values = np.ones(2048, dtype)
    values[harness.rng.integers(0, 2048, 9)] = special
    values[harness.rng.integers(0, 2048, 2)] = -special
    for name in OPERATIONS:
        compare_each_layout(harness, name, values)


@pytest.mark.parametrize("dtype", NUMPY_FLOATS)
def test_zeros_of_either_sign_are_equal(harness: Harness, dtype: str) -> None:
    values = harness.rng.choice([0.0, -0.0], 2048).astype(dtype)
    for name in ("argmin", "argmax", "any", "all"):
        compare_each_layout(harness, name, values)


@pytest.mark.parametrize("dtype", NUMPY_FLOATS)
def test_subnormal_numbers_are_not_flushed(harness: Harness, dtype: str) -> None:
    values = (harness.rng.integers(1, 99, 2048) * np.finfo(dtype).smallest_subnormal).astype(dtype)
    for name in ("sum", "all", *_EXTREMES):
        compare_each_layout(harness, name, values)


@pytest.mark.parametrize("dtype", NUMPY_FLOATS + INTEGERS)
def test_every_element_at_a_limit_of_its_type(harness: Harness, dtype: str) -> None:
    limits = (-np.inf, np.inf) if dtype in NUMPY_FLOATS else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for limit in limits:
        for name in ("sum", "mean", "norm", *_EXTREMES):
            compare_each_layout(harness, name, np.full(2049, limit, dtype)[1:])


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_empty_input(harness: Harness, dtype: str) -> None:
    for name in OPERATIONS:
        harness.compare(name, np.empty((0, 3), dtype), 1)
        if name in _EXTREMES:
            with pytest.raises(ValueError, match="of no elements"):
                harness.compare(name, np.empty((0, 3), dtype), 0)
        else:
            harness.compare(name, np.empty((0, 3), dtype), 0)
            harness.compare(name, np.empty((3, 0), dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_accumulators_are_wide(harness: Harness, dtype: str) -> None:
    values = np.full(2**21, 0.01, dtype)
    harness.compare("sum", values)
    harness.compare("mean", values.reshape(-1, 4), 0)


@pytest.mark.parametrize(
    ("dtype", "mean"), [("float16", 1e3), ("float32", 1e6), ("float64", 1e9), ("int32", 2e9)]
)
def test_variance_far_from_zero(harness: Harness, dtype: str, mean: float) -> None:
    compare_each_layout(harness, "var", (mean + 3 * harness.rng.standard_normal(2048)).astype(dtype))


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_equal_elements_have_no_variance(harness: Harness, dtype: str) -> None:
    for count in (7, 49, 107, 100_003):
        rows = np.repeat(harness.rng.uniform(1, 127, (12, 1)).astype(dtype), count, 1)
        result = harness.engine.reduce(harness.upload(rows), "var", 1, dtype="float64")
        assert not harness.download(result).any()


@pytest.mark.parametrize(("dtype", "usual"), [("float16", 2047), ("uint8", 255), ("int8", -127)])
def test_variance_when_one_narrow_element_differs(harness: Harness, dtype: str, usual: int) -> None:
    count = 1_000_003
    values = np.full(count, usual, dtype)
    values[5] = usual - 1
    result = harness.engine.reduce(harness.upload(values), "var", dtype="float64")
    np.testing.assert_allclose(harness.download(result), (count - 1) / count**2, 1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_variance_when_the_first_element_is_an_outlier(harness: Harness, dtype: str) -> None:
    values = (1e7 / 3 + harness.rng.standard_normal(10**6)).astype(dtype)
    values[0] = 0
    harness.compare("var", values)


@pytest.mark.parametrize(("dtype", "size"), [("float32", 1e30), ("float64", 1e200)])
def test_a_variance_that_overflows_is_infinite(harness: Harness, dtype: str, size: float) -> None:
    compare_each_layout(harness, "var", (size * harness.rng.standard_normal(2048)).astype(dtype))


@pytest.mark.parametrize("dtype", ["float64"])
@pytest.mark.parametrize("exponent", [-1060, -700, -460, 490, 700, 1015])
def test_a_norm_whose_squares_do_not_fit(harness: Harness, dtype: str, exponent: int) -> None:
    values = harness.rng.integers(-9, 9, 2048).astype(dtype)
    for shape, axis in _LAYOUTS:
        x = values.reshape(shape)
        actual = harness.download(harness.engine.reduce(harness.upload(np.ldexp(x, exponent)), "norm", axis))
        np.testing.assert_allclose(actual, np.ldexp(np.sqrt(np.sum(x * x, axis)), exponent), 1e-14, 5e-324)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64"])
@pytest.mark.parametrize("wanted", ["float32", "float64"])
def test_a_result_of_another_float_type_is_rounded_once(harness: Harness, dtype: str, wanted: str) -> None:
    x = harness.rng.integers(0, 256, (5, 999)).astype(dtype)
    for name in ("mean", "std", "norm"):
        actual = harness.download(harness.engine.reduce(harness.upload(x), name, 1, dtype=wanted))
        wide = x.astype(np.float64)
        expected = np.linalg.norm(wide, axis=1) if name == "norm" else getattr(np, name)(wide, 1)
        assert actual.dtype == wanted
        np.testing.assert_allclose(actual, expected, max(float(np.finfo(wanted).eps), 1e-14))


@pytest.mark.parametrize("ddof", [1, 0.5, 7, 8])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_degrees_of_freedom(harness: Harness, dtype: str, ddof: float) -> None:
    harness.compare("std", harness.rng.standard_normal((7, 12)).astype(dtype), 0, ddof=ddof)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_same_bits_on_every_run(harness: Harness, dtype: str, axis: int | None) -> None:
    x = harness.upload(harness.rng.standard_normal((2000, 100)).astype(dtype))
    results = {harness.download(harness.engine.reduce(x, "sum", axis)).tobytes() for _ in range(6)}
    assert len(results) == 1
