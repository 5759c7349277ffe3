"""The CuPy back end. CuPy allocates, copies and launches; the kernels come from a build or from NVRTC."""

import functools
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import driver, get_current_stream, runtime

from ci_matrix.errors import FailureError
from ci_matrix.reductions.engine import Array, Description, Launcher, NumpyLike
from ci_matrix.reductions.launching import Arguments, Starter, refusal, starter
from ci_matrix.reductions.manifest import open_build
from ci_matrix.reductions.on_demand import compile_kernel
from ci_matrix.reductions.plans import COUNTER_BYTES, Launch, ceil_power_of_two
from ci_matrix.reductions.source import Kernel

_CUDA_ERRORS = (driver.CUDADriverError, runtime.CUDARuntimeError)
_REMEMBERED_STREAMS = 16


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.by_stream: dict[int, tuple[Any, Array]] = {}


def _new_workspace(size: int, stream: Any) -> Array:
    workspace = cupy.ndarray((size,), np.uint8)
    workspace.data.memset_async(0, COUNTER_BYTES, stream)
    return workspace


def _keep_as_long_as(output: Array, workspace: Array) -> None:
    """Each replay of a graph writes to its workspace, so the pool must not give that to another array."""
    weakref.finalize(output, list.clear, [workspace])


class GpuBackend(NumpyLike):
    """For the device that is current when it is made. `code_for` gives the file that holds a kernel."""

    def __init__(self, code_for: Callable[[Kernel], Path]) -> None:
        self.multiprocessors: int = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self.empty: Any = cupy.ndarray
        self._device = runtime.getDevice()  # CuPy finds the current stream sooner when it is told this
        self._workspaces = _Workspaces()
        self._code_for = code_for
        self._module = functools.cache(lambda path: cupy.RawModule(path=str(path)))
        self._function = functools.cache(self._load)
        self._loading = threading.Lock()  # threads that start together compile and load a kernel once

    def describe(self, x: Array) -> Description:
        return x.data.ptr, x.dtype, x.shape, x.strides

    def copy(self, target: Array, source: Array) -> None:
        cupy.copyto(target, source, casting="unsafe")
        if get_current_stream().ptr and get_current_stream().is_capturing():
            _keep_as_long_as(target, source)

    def workspace(self, size: int) -> Array:
        """One for each stream of each thread. Launches on a stream take turns, and reset their counters."""
        stream = get_current_stream(self._device)
        workspaces = self._workspaces.by_stream
        if stream.ptr and stream.is_capturing():  # a graph may be replayed on any stream
            return _new_workspace(size, stream)
        held = workspaces.get(stream.ptr)
        if held is None or held[1].size < size:
            if len(workspaces) >= _REMEMBERED_STREAMS:
                workspaces.clear()
            # Holding the stream stops a new one from taking its address.
            held = workspaces[stream.ptr] = stream, _new_workspace(ceil_power_of_two(size), stream)
        return held[1]

    def launcher(self, launch: Launch) -> Launcher:
        start = self.starter(launch)
        device = self._device
        arguments = Arguments(launch.plan, device)

        def run(address: int, output: Array, workspace: Array) -> None:
            stream = get_current_stream(device)
            pointers, arguments_address = arguments.pointers_and_address
            pointers[0] = address
            pointers[1] = output.data.ptr
            if workspace is not None:
                pointers[2] = workspace.data.ptr
                if stream.ptr and stream.is_capturing():
                    _keep_as_long_as(output, workspace)
            try:
                start(stream.ptr, arguments_address, 0)
            except driver.CUDADriverError as error:
                raise refusal(launch, error) from error

        return run

    def starter(self, launch: Launch) -> Starter:
        with self._loading:
            function = self._function(launch.kernel).ptr
        return starter(launch, function)

    def _load(self, kernel: Kernel) -> Any:
        path = self._code_for(kernel)
        try:
            return self._module(path).get_function(kernel.name).kernel
        except _CUDA_ERRORS as error:
            raise FailureError(
                f"kernel {kernel.name} could not be loaded: {error}",
                place=str(path),
                hint="Build for this GPU. PTX must come from a CUDA that is no newer than the driver.",
            ) from error


def open_backend(build: Path | None = None, *, fill_gaps: bool = False) -> GpuBackend:
    """A build's code is all that runs, unless `fill_gaps`. Other kernels are compiled when first needed."""
    sm = int(cupy.cuda.Device().compute_capability)
    if build is None:
        return GpuBackend(lambda kernel: compile_kernel(kernel, sm))
    manifest = open_build(build)
    built = manifest.kernels

    def code_for(kernel: Kernel) -> Path:
        if kernel in built:
            return build / manifest.modules[kernel.element].file
        if fill_gaps:
            return compile_kernel(kernel, sm)
        raise FailureError(f"kernel {kernel.name} is not in this build", hint="Build with --all.")

    return GpuBackend(code_for)
