"""The public functions. Each runs on the array's GPU, on its library's current stream, and does not wait.

`dtype` is the result's type, and changes no accumulator. `out` must have the result's shape and type.
"""

from collections.abc import Callable
from typing import Any

from ci_matrix.errors import InputError

Array = Any  # a cupy.ndarray or a torch.Tensor
Axes = int | tuple[int, ...] | None


def sum(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The sum. Integers and bool give 64-bit integers."""
    return _dispatch(x, "sum", axis, keepdims, 0, dtype, out)


def prod(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The product. Integers and bool give 64-bit integers, which wrap."""
    return _dispatch(x, "prod", axis, keepdims, 0, dtype, out)


def mean(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The arithmetic mean. Integers and bool give float64."""
    return _dispatch(x, "mean", axis, keepdims, 0, dtype, out)


def min(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The smallest element, or NaN if there is one."""
    return _dispatch(x, "min", axis, keepdims, 0, dtype, out)


def max(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The largest element, or NaN if there is one."""
    return _dispatch(x, "max", axis, keepdims, 0, dtype, out)


def argmin(
    x: Array, axis: int | None = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The index of the first NaN, or else of the first smallest element."""
    return _dispatch(x, "argmin", axis, keepdims, 0, dtype, out)


def argmax(
    x: Array, axis: int | None = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The index of the first NaN, or else of the first largest element."""
    return _dispatch(x, "argmax", axis, keepdims, 0, dtype, out)


def any(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """Whether some element is not zero."""
    return _dispatch(x, "any", axis, keepdims, 0, dtype, out)


def all(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """Whether no element is zero."""
    return _dispatch(x, "all", axis, keepdims, 0, dtype, out)


def var(
    x: Array,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    dtype: Any = None,
    out: Array = None,
) -> Array:
    """The variance, divided by the count less `ddof`."""
    return _dispatch(x, "var", axis, keepdims, ddof, dtype, out)


def std(
    x: Array,
    axis: Axes = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    dtype: Any = None,
    out: Array = None,
) -> Array:
    """The standard deviation: the square root of `var`."""
    return _dispatch(x, "std", axis, keepdims, ddof, dtype, out)


def norm(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: Any = None, out: Array = None
) -> Array:
    """The Euclidean norm."""
    return _dispatch(x, "norm", axis, keepdims, 0, dtype, out)


def renorm(x: Array, axis: int, max_norm: float, *, dtype: Any = None, out: Array = None) -> Array:
    """A copy of `x` in which no slice has a Euclidean norm above `max_norm`; larger ones are scaled to it.

    The slices are those that indexing `axis` gives, as in PyTorch: for axis 0 of a matrix, its rows.
    """
    return _dispatch(x, "renorm", axis, False, max_norm, dtype, out)


def _import_and_dispatch(*arguments: Any) -> Array:
    """Only a program that reduces needs CuPy. Later calls go straight to the function that this imports."""
    global _dispatch
    try:
        from ci_matrix.reductions.dispatching import dispatch
    except ModuleNotFoundError as error:
        raise InputError(
            f"reductions load their kernels through CuPy, and {error.name} is not installed",
            hint="Install the tool with the extra for your driver: [cuda11], [cuda12] or [cuda13].",
        ) from error
    _dispatch = dispatch
    return dispatch(*arguments)


_dispatch: Callable[..., Array] = _import_and_dispatch
