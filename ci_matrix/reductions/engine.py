"""From a call to a launch, on any back end. What depends only on the view's geometry is cached."""

import contextlib
import functools
import importlib
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ci_matrix.errors import InputError
from ci_matrix.reductions import walks
from ci_matrix.reductions.layout import View, lay_out
from ci_matrix.reductions.methods import DTYPES, choose_method, for_result, itemsize
from ci_matrix.reductions.planner import plan_reduction
from ci_matrix.reductions.plans import SMALL_BYTES, Launch, Plan
from ci_matrix.reductions.source import VECTOR_BYTES, Kernel

Array = Any  # the back end's own: CuPy's, PyTorch's or NumPy's
Description = tuple[int, Any, tuple[int, ...], tuple[int, ...]]  # address, type, shape, strides in bytes
Launcher = Callable[[int, Array, Array], None]  # takes the input's address, the output and the workspace
_CACHED_CALLS = 4096


class Backend(Protocol):
    multiprocessors: int

    def describe(self, x: Array) -> Description: ...

    def name_of(self, dtype: Any) -> str: ...

    def type_named(self, name: str) -> Any: ...

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array: ...

    def transpose(self, x: Array, order: tuple[int, ...]) -> Array: ...

    def copy(self, target: Array, source: Array) -> None:
        """Converts the elements, if the types differ."""

    def workspace(self, size: int) -> Array:
        """Memory for this launch alone, with its counters at zero."""

    def launcher(self, launch: Launch) -> Launcher: ...


class NumpyLike:
    """What the back ends with NumPy's types share."""

    def name_of(self, dtype: Any) -> str:
        return "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else str(np.dtype(dtype))

    def type_named(self, name: str) -> Any:
        if name != "bfloat16":
            return np.dtype(name)
        try:
            return np.dtype(importlib.import_module("ml_dtypes").bfloat16)
        except ModuleNotFoundError as error:
            raise InputError("CuPy has bfloat16 only with the package ml_dtypes") from error

    def transpose(self, x: Array, order: tuple[int, ...]) -> Array:
        return x.transpose(order)


@dataclass(frozen=True, slots=True)
class _Call:
    shape: tuple[int, ...]  # of the output, in memory order
    transpose: tuple[int, ...] | None  # from memory order to the caller's
    dtype: Any  # that the kernel writes
    wanted: Any  # the result's type; the back end converts to it if the kernel cannot
    launch: Launcher | None = None  # None for an empty output
    offset: int = 0
    workspace_bytes: int = 0


class Engine:
    def __init__(self, backend: Backend, planner: Callable[..., Plan] = plan_reduction) -> None:
        self.backend = backend
        self._planner = planner
        self._reduction = functools.lru_cache(_CACHED_CALLS)(self._prepare_reduction)
        self._scaling = functools.lru_cache(_CACHED_CALLS)(self._prepare_scaling)

    def reduce(
        self,
        x: Array,
        name: str,
        axis: Any = None,
        keepdims: bool = False,
        parameter: Any = 0,
        dtype: Any = None,
        out: Array = None,
    ) -> Array:
        if axis is not None and type(axis) is not int:
            axis = _as_axes(axis)
        if type(parameter) is not int:
            parameter = _as_number("ddof", parameter)
        wanted = None if dtype is None else self._type_name(dtype)
        backend = self.backend
        address, kind, shape, strides = backend.describe(x)
        misalignment = address % VECTOR_BYTES
        call = self._reduction(
            kind, shape, strides, misalignment, name, axis, not keepdims, parameter, wanted
        )
        workspace = backend.workspace(call.workspace_bytes) if call.workspace_bytes else None
        if wanted is not None or out is not None:
            return self._run_into(out, call, x, workspace)
        # This is `_run`, written out: each further call in Python shows in a small reduction.
        output = backend.empty(call.shape, call.dtype)
        if call.launch:
            call.launch(address + call.offset, output, workspace)
        return backend.transpose(output, call.transpose) if call.transpose else output

    def renorm(self, x: Array, axis: Any, max_norm: Any, dtype: Any = None, out: Array = None) -> Array:
        _, kind, shape, strides = self.backend.describe(x)
        (axis,) = _non_negative_axes(_as_axis(axis), len(shape))
        if not _as_number("max_norm", max_norm) >= 0:
            raise InputError(f"max_norm must be zero or more, not {max_norm!r}")
        wanted = None if dtype is None else self._type_name(dtype)
        call = self._scaling(kind, shape, strides, axis, wanted)
        others = tuple(other for other in range(len(shape)) if other != axis)
        factors = self.reduce(x, "factor", others, False, float(max_norm))
        return self._run_into(out, call, x, factors)

    def _run(self, call: _Call, address: int, workspace: Array) -> Array:
        output = self.backend.empty(call.shape, call.dtype)
        if call.launch:
            call.launch(address + call.offset, output, workspace)
        return self.backend.transpose(output, call.transpose) if call.transpose else output

    def _run_into(self, out: Array, call: _Call, x: Array, workspace: Array) -> Array:
        """The kernel writes to `out` itself where it can. Otherwise its result is copied there."""
        address = self.backend.describe(x)[0]
        if out is None and call.wanted == call.dtype:
            return self._run(call, address, workspace)
        if out is None:
            only_allocating = _Call(call.shape, call.transpose, call.wanted, call.wanted)
            out = self._run(only_allocating, address, None)
        self._check_out(out, call)
        if call.launch and self._can_write_directly(out, call, x):
            call.launch(address + call.offset, out, workspace)
        elif call.launch:
            self.backend.copy(out, self._run(call, address, workspace))
        return out

    def _check_out(self, out: Array, call: _Call) -> None:
        _, kind, shape, strides = self.backend.describe(out)
        expected = _transposed(call.shape, call.transpose)
        if shape != expected:
            raise InputError(f"out has the shape {shape}, and the result {expected}")
        if kind != call.wanted:
            given = self.backend.name_of(kind)
            wanted = self.backend.name_of(call.wanted)
            raise InputError(
                f"out is {given}, and the result {wanted}", hint=f"Pass dtype={given} to convert."
            )
        if all(shape) and 0 in _used_strides(shape, strides):
            raise InputError("out is a broadcast view, so its elements share their memory")

    def _can_write_directly(self, out: Array, call: _Call, x: Array) -> bool:
        """It must lie as a new result would, and apart from the input."""
        target = self._view_of(out)
        source = self._view_of(x)
        rank = len(call.shape)
        packed = [target.itemsize * math.prod(call.shape[axis + 1 :]) for axis in range(rank)]
        expected = _used_strides(target.shape, _transposed(packed, call.transpose))
        has_same_layout = _used_strides(target.shape, target.strides) == expected
        is_aligned = target.address % VECTOR_BYTES == 0  # renorm writes whole vectors
        return call.wanted == call.dtype and has_same_layout and is_aligned and not target.overlaps(source)

    def _view_of(self, x: Array) -> View:
        address, kind, shape, strides = self.backend.describe(x)
        return View(shape, strides, itemsize(self.backend.name_of(kind)), address)

    def _type_name(self, dtype: Any) -> str:
        try:
            name = self.backend.name_of(dtype)
        except TypeError:
            name = None
        if name not in DTYPES:
            raise InputError(f"dtype cannot be {dtype!r}", hint=f"Use one of: {', '.join(DTYPES)}.")
        return name

    def _prepare_reduction(
        self,
        kind: Any,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        misalignment: int,
        name: str,
        axis: int | tuple[int, ...] | None,
        drops_axes: bool,
        parameter: float,
        wanted: str | None,
    ) -> _Call:
        if name.startswith("arg") and isinstance(axis, tuple):
            raise InputError(f"{name} takes one axis or None, not {axis}")
        if not shape and axis in (0, -1) and name not in ("mean", "var", "std"):
            axis = None  # NumPy lets the others name the one axis that a scalar would have
        axes = _non_negative_axes(axis, len(shape))
        count = math.prod(shape[each] for each in axes)
        dtype = self.backend.name_of(kind)
        method = choose_method(name, dtype, count, parameter)
        wanted = wanted or method.result
        method = for_result(method, wanted)
        view = View(shape, strides, itemsize(dtype), misalignment)
        _check_alignment(view)
        output_axes = [each for each in range(len(shape)) if not (drops_axes and each in axes)]
        call = self._describe_output(view, output_axes, axes, method.result, wanted)
        if not all(call.shape):
            return call

        indexed = method.operation == "ArgMax"
        repeats_matter = method.operation not in ("Max", "ArgMax")
        layout = lay_out(view, axes, indexed=indexed, repeats_matter=repeats_matter)
        plan = self._planner(layout, method.operation, self.backend.multiprocessors)
        launches = plan.launches(method, count, layout.span)
        launch = _one_after_another([self.backend.launcher(each) for each in launches])
        return replace(call, launch=launch, offset=layout.offset, workspace_bytes=plan.workspace_bytes)

    def _prepare_scaling(
        self, kind: Any, shape: tuple[int, ...], strides: tuple[int, ...], axis: int, wanted: str | None
    ) -> _Call:
        dtype = self.backend.name_of(kind)
        method = choose_method("norm", dtype, 1)
        view = View(shape, strides, itemsize(dtype))
        call = self._describe_output(view, range(len(shape)), (), method.result, wanted or method.result)
        if not all(shape):
            return call
        plan = walks.scale(view, axis, itemsize(method.result))
        kernel = Kernel("scale", "", method.element)
        is_small = math.prod(shape) * view.itemsize < SMALL_BYTES
        launch = self.backend.launcher(Launch(kernel, (plan.tiles, 1), plan.pack(method, 1), is_small))
        return replace(call, launch=launch)

    def _describe_output(
        self, view: View, axes: Sequence[int], reduced: Sequence[int], written: str, wanted: str
    ) -> _Call:
        """The output follows the input's memory order, and is transposed if that is not the caller's."""
        sizes = {axis: 1 if axis in reduced else view.shape[axis] for axis in axes}
        # Axes of size 1 keep their places, and the others fill the rest in memory order.
        long_axes = [axis for axis in axes if sizes[axis] != 1]
        in_memory_order = iter(view.memory_order(long_axes))
        order = [axis if sizes[axis] == 1 else next(in_memory_order) for axis in axes]
        transpose = None if order == list(axes) else tuple(map(order.index, axes))
        return _Call(
            shape=tuple(sizes[axis] for axis in order),
            transpose=transpose,
            dtype=self.backend.type_named(written),
            wanted=self.backend.type_named(wanted),
        )


def _one_after_another(launchers: Sequence[Launcher]) -> Launcher:
    def launch_all(address: int, output: Array, workspace: Array) -> None:
        for launch in launchers:
            launch(address, output, workspace)

    # Each further call in Python shows in a small reduction.
    return launchers[0] if len(launchers) == 1 else launch_all


def _transposed(values: Sequence[int], order: tuple[int, ...] | None) -> tuple[int, ...]:
    return tuple(values[axis] for axis in order) if order else tuple(values)


def _used_strides(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """An axis of size 1 may have any stride."""
    return [stride for size, stride in zip(shape, strides, strict=True) if size > 1]


def _check_alignment(view: View) -> None:
    offsets = [view.address, *_used_strides(view.shape, view.strides)]
    if all(view.shape) and any(offset % view.itemsize for offset in offsets):
        raise InputError(
            f"the array's address and strides must be multiples of its item size, {view.itemsize}"
        )


def _as_number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def _as_axis(axis: Any) -> int:
    if not isinstance(axis, bool | np.bool_):
        with contextlib.suppress(TypeError):
            return operator.index(axis)
    raise InputError(f"an axis must be an integer, not {axis!r}")


def _as_axes(axis: Any) -> int | tuple[int, ...]:
    return tuple(map(_as_axis, axis)) if isinstance(axis, tuple | list) else _as_axis(axis)


def _non_negative_axes(axis: int | tuple[int, ...] | None, rank: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(rank))
    given = (axis,) if isinstance(axis, int) else axis
    for each in given:
        if not -rank <= each < rank:
            raise np.exceptions.AxisError(each, rank)
    axes = tuple(each % rank for each in given)
    if len(set(axes)) < len(axes):
        raise InputError(f"axis {axis} names an axis twice")
    return axes
