"""The CPU back end: the same CUDA source, compiled by the host's compiler, on NumPy arrays."""

import ctypes
import functools
import threading
from typing import Any

import numpy as np

from ci_matrix.errors import FailureError
from ci_matrix.reductions.engine import Array, Description, Launcher, NumpyLike
from ci_matrix.reductions.host_compiler import HostCompiler
from ci_matrix.reductions.plans import Launch

_FAULTS = {
    1: "there is no memory for its threads",
    2: "its threads did not reach the same barrier or shuffle",
}
_ONE_LAUNCH_AT_A_TIME = threading.Lock()


class _Scratch(threading.local):
    """Each thread's own, since another thread's launch may come between the two of one reduction."""

    def __init__(self) -> None:
        self.workspace = np.zeros(0, np.uint8)


class CpuBackend(NumpyLike):
    multiprocessors = 2  # few, so that small inputs are planned as large ones are on a GPU

    def __init__(self, compiler: HostCompiler) -> None:
        self._library = functools.cache(lambda element: ctypes.CDLL(str(compiler.library(element))))
        self._scratch = _Scratch()

    def describe(self, x: Array) -> Description:
        return x.ctypes.data, x.dtype, x.shape, x.strides

    def copy(self, target: Array, source: Array) -> None:
        np.copyto(target, source, casting="unsafe")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        return np.empty(shape, dtype)

    def workspace(self, size: int) -> Array:
        """Kept between launches, as on a GPU, so a counter that is not put back shows here too."""
        if self._scratch.workspace.size < size:
            self._scratch.workspace = np.zeros(size, np.uint8)
        return self._scratch.workspace

    def launcher(self, launch: Launch) -> Launcher:
        kernel, grid, plan, _ = launch
        function = self._library(kernel.element)[kernel.name]
        function.argtypes = [ctypes.c_uint] * 2 + [ctypes.c_void_p] * 3 + [ctypes.c_char_p]

        def run(address: int, output: Array, workspace: Array) -> None:
            extra = None if workspace is None else workspace.ctypes.data
            with _ONE_LAUNCH_AT_A_TIME:
                status = function(*grid, address, output.ctypes.data, extra, plan)
            if status:
                raise FailureError(f"kernel {kernel.name} failed: {_FAULTS[status]}")

        return run
