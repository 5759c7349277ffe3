"""Runs a reduction between guard zones, into a poisoned output, and compares it with NumPy."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ci_matrix.reductions.engine import Array, Backend, Description, Engine, Launcher, NumpyLike
from ci_matrix.reductions.planner import plan_reduction
from ci_matrix.reductions.plans import Launch, Plan
from ci_matrix.reductions.source import Kernel
from ci_matrix.reductions.suite.reference import assert_matches_numpy, poison, sample

GUARD_BYTES = 256
_UNWRITTEN = 0xA5


class Memory(Protocol):
    """Blocks of bytes, where the back end's kernels can reach them."""

    @property
    def backend(self) -> Backend: ...

    def allocate(self, size: int) -> Array: ...

    def write(self, block: Array, offset: int, data: Array) -> None: ...

    def read(self, block: Array) -> Array: ...

    def view(self, block: Array, offset: int, shape: Any, strides: Any, dtype: Any) -> Array: ...


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    axis: Any = None
    cut: Callable[[Array], Array] = np.asarray  # makes the view
    shift: int = 0  # elements between an aligned address and the array


class Harness(NumpyLike):
    """It is also its engine's back end: the real one, with guards around the outputs."""

    def __init__(self, memory: Memory, seed: str, planner: Callable[..., Plan] = plan_reduction) -> None:
        self.memory = memory
        self.rng = np.random.default_rng(zlib.crc32(seed.encode()))
        self.engine = Engine(self, planner)
        self.multiprocessors = memory.backend.multiprocessors
        self.launched: list[Kernel] = []
        self._outputs: dict[int, Array] = {}

    def check(self, name: str, dtype: str, case: Case, *, keepdims: bool = False) -> None:
        """On sampled values. All that is around and between the view's elements is poison."""
        kind = np.dtype(dtype)
        guard = GUARD_BYTES // kind.itemsize
        start = guard + case.shift
        end = start + math.prod(case.shape)
        buffer = np.full(end + guard, poison(name, kind), kind)
        view = case.cut(buffer[start:end].reshape(case.shape))
        axes = range(view.ndim) if case.axis is None else np.atleast_1d(case.axis)
        if not view.flags.writeable:  # as broadcast views are not
            view.flags.writeable = True
        count = math.prod(view.shape[axis] for axis in axes)
        view[...] = sample(name, kind, view.shape, count, self.rng)
        try:
            self.compare(name, view, case.axis, keepdims=keepdims)
        except AssertionError as error:
            place = f"{name} of {dtype}{list(view.shape)}, strides {view.strides}, axis {case.axis}"
            kernel = self.launched[-1].name if self.launched else "no kernel"
            raise AssertionError(f"{place}, shift {case.shift}, by {kernel}: {error}") from error

    def compare(
        self, name: str, x: Array, axis: Any = None, *, keepdims: bool = False, ddof: float = 0
    ) -> None:
        actual = self.download(self.engine.reduce(self.upload(x), name, axis, keepdims, ddof))
        assert_matches_numpy(actual, x, name, axis, keepdims, ddof)

    def check_renorm(self, x: Array, axis: int) -> None:
        """The limit is the median norm, so some slices are scaled and some are not."""
        wide = x.astype(np.float64)
        other_axes = tuple(other for other in range(x.ndim) if other != axis % x.ndim)
        norms = np.sqrt(np.sum(wide**2, other_axes, keepdims=True))
        limit = float(np.median(norms)) or 1.0
        actual = self.download(self.engine.renorm(self.upload(x), axis, limit))
        assert actual.dtype == (x.dtype if x.dtype.kind == "f" else np.float64)
        limits = np.finfo(actual.dtype)
        expected = wide * (limit / np.maximum(norms, limit))
        relative = max(float(limits.eps), 1e-13)
        np.testing.assert_allclose(actual, expected, rtol=relative, atol=float(limits.smallest_subnormal))

    def upload(self, x: Array) -> Array:
        """The same view, of a copy of all the memory that it is a view of."""
        owner = x
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        block = self.memory.allocate(owner.nbytes)
        self.memory.write(block, 0, owner.ravel("K").view(np.uint8))
        offset = x.ctypes.data - owner.ctypes.data if x.size else 0
        return self.memory.view(block, offset, x.shape, x.strides if x.size else None, x.dtype)

    def download(self, output: Array) -> Array:
        if output.size == 0:
            return np.empty(output.shape, output.dtype)
        data = self.memory.read(self._outputs.pop(self.address(output)))
        guards = np.concatenate([data[:GUARD_BYTES], data[-GUARD_BYTES:]])
        assert (guards == _UNWRITTEN).all(), "the kernel wrote outside its output"
        if output.dtype == np.bool_:
            assert (data[GUARD_BYTES:-GUARD_BYTES] <= 1).all(), "a result is neither true nor false"
        return np.ndarray(output.shape, output.dtype, data, GUARD_BYTES, output.strides)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize + 2 * GUARD_BYTES
        block = self.memory.allocate(size)
        self.memory.write(block, 0, np.full(size, _UNWRITTEN, np.uint8))
        self._outputs[self.address(block) + GUARD_BYTES] = block
        return self.memory.view(block, GUARD_BYTES, shape, None, dtype)

    def launcher(self, launch: Launch) -> Launcher:
        self.launched.append(launch.kernel)
        return self.memory.backend.launcher(launch)

    def address(self, x: Array) -> int:
        return self.describe(x)[0]

    def describe(self, x: Array) -> Description:
        return self.memory.backend.describe(x)

    def copy(self, target: Array, source: Array) -> None:
        self.memory.backend.copy(target, source)

    def workspace(self, size: int) -> Array:
        return self.memory.backend.workspace(size)
