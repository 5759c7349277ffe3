"""The PyTorch back end. PyTorch allocates and names the stream; the kernels are those that CuPy loaded."""

import functools
import threading
from typing import Any

import numpy as np
import torch
from cupy.cuda import driver

from ci_matrix.errors import InputError
from ci_matrix.reductions.engine import Array, Description, Launcher
from ci_matrix.reductions.gpu import GpuBackend
from ci_matrix.reductions.launching import Arguments, refusal
from ci_matrix.reductions.plans import Launch, ceil_power_of_two


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.by_stream: dict[int, Array] = {}


class TensorBackend:
    def __init__(self, gpu: GpuBackend, device: int) -> None:
        self.multiprocessors = gpu.multiprocessors
        self._gpu = gpu
        self._device = torch.device("cuda", device)
        self._workspaces = _Workspaces()
        # torch.cuda.current_stream takes as long as a small reduction. Triton asks this way too.
        self._stream = functools.partial(torch._C._cuda_getCurrentRawStream, device)

    def describe(self, x: Array) -> Description:
        size = x.element_size()
        return x.data_ptr(), x.dtype, tuple(x.shape), tuple([stride * size for stride in x.stride()])

    def type_named(self, name: str) -> Any:
        if not hasattr(torch, name):
            raise InputError(f"the result would be {name}, which this PyTorch does not have")
        return getattr(torch, name)

    def name_of(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.") if isinstance(dtype, torch.dtype) else str(np.dtype(dtype))

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return torch.empty(shape, dtype=dtype, device=self._device)

    def transpose(self, x: Array, order: tuple[int, ...]) -> Array:
        return x.permute(order)

    def copy(self, target: Array, source: Array) -> None:
        target.copy_(source)

    def workspace(self, size: int) -> Array:
        """One for each stream of each thread. A graph gets its own, from the pool that it keeps."""
        stream = self._stream()
        if stream and torch.cuda.is_current_stream_capturing():
            return torch.zeros(size, dtype=torch.uint8, device=self._device)
        held = self._workspaces.by_stream.get(stream)
        if held is None or held.numel() < size:
            held = torch.zeros(ceil_power_of_two(size), dtype=torch.uint8, device=self._device)
            self._workspaces.by_stream[stream] = held
        return held

    def launcher(self, launch: Launch) -> Launcher:
        start = self._gpu.starter(launch)
        arguments = Arguments(launch.plan, self._device.index)
        current_stream = self._stream

        def run(address: int, output: Array, workspace: Array) -> None:
            pointers, arguments_address = arguments.pointers_and_address
            pointers[0] = address
            pointers[1] = output.data_ptr()
            if workspace is not None:
                pointers[2] = workspace.data_ptr()
            try:
                start(current_stream(), arguments_address, 0)
            except driver.CUDADriverError as error:
                raise refusal(launch, error) from error

        return run


def device_of(tensor: Any, role: str) -> int:
    """The GPU of a tensor that the kernels can use. `role` names it in an error."""
    if not tensor.is_cuda:
        raise InputError(f"{role} is a tensor on {tensor.device}", hint="Move it to a GPU with .cuda().")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise InputError(
            f"{role} requires gradients, and these reductions record none",
            hint="Pass tensor.detach(), or call under torch.no_grad().",
        )
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_neg():
        hint = "Use .to_dense(), .to_padded_tensor() or .resolve_neg() first."
        raise InputError(f"{role} is a sparse, nested or lazily negated tensor", hint=hint)
    device: int = tensor.get_device()
    return device


def mark_changed(tensor: Any) -> None:
    """Autograd must learn that `out` was written, in case it saved the old values for a backward pass."""
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
