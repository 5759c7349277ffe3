"""From a public function to the engine for its array's library and device."""

import functools
import sys
from pathlib import Path
from typing import Any

import cupy
from cupy.cuda import runtime

from ci_matrix.errors import InputError
from ci_matrix.reductions.engine import Array, Engine
from ci_matrix.reductions.gpu import GpuBackend, open_backend

_BACKENDS: dict[int, GpuBackend] = {}
_ARRAY_ENGINES: dict[int, Engine] = {}
_TENSOR_ENGINES: dict[int, Engine] = {}
_ALWAYS_CURRENT: set[int] = set()  # a machine's only GPU; asking CUDA each time shows in a small reduction


def use_build(build: Path | None, *, fill_gaps: bool = False) -> GpuBackend:
    """For the suite and the benchmark: the public functions run this code on the current device."""
    backend = _BACKENDS[runtime.getDevice()] = open_backend(build, fill_gaps=fill_gaps)
    _ARRAY_ENGINES.clear()
    _TENSOR_ENGINES.clear()
    return backend


def dispatch(
    x: Array, name: str, axis: Any, keepdims: bool, parameter: float, dtype: Any = None, out: Array = None
) -> Array:
    is_tensor = not isinstance(x, cupy.ndarray)
    device = _tensor_device(x, name) if is_tensor else x.data.device_id
    if device not in _ALWAYS_CURRENT and device != runtime.getDevice():
        with cupy.cuda.Device(device):
            return dispatch(x, name, axis, keepdims, parameter, dtype, out)
    engines = _TENSOR_ENGINES if is_tensor else _ARRAY_ENGINES
    engine = engines.get(device) or engines.setdefault(device, _new_engine(device, is_tensor))
    if out is not None:
        _prepare_out(out, device, is_tensor)
    if name == "renorm":
        return engine.renorm(x, axis, parameter, dtype, out)
    return engine.reduce(x, name, axis, keepdims, parameter, dtype, out)


def _new_engine(device: int, is_tensor: bool) -> Engine:
    if runtime.getDeviceCount() == 1:
        _ALWAYS_CURRENT.add(device)
    backend = _BACKENDS.get(device) or _BACKENDS.setdefault(device, open_backend())
    return Engine(_tensors().TensorBackend(backend, device) if is_tensor else backend)


def _tensor_device(x: Any, name: str) -> int:
    if not _is_tensor(x):
        message = f"{name} takes a CuPy array or a PyTorch tensor, not {_kind(x)}"
        raise InputError(message, hint="Convert it with cupy.asarray.")
    device: int = _tensors().device_of(x, "the input")
    return device


def _prepare_out(out: Any, device: int, is_tensor: bool) -> None:
    if not (_is_tensor(out) if is_tensor else isinstance(out, cupy.ndarray)):
        wanted = "a PyTorch tensor" if is_tensor else "a CuPy array"
        raise InputError(f"out must be {wanted}, as the input is, not {_kind(out)}")
    its_device = _tensors().device_of(out, "out") if is_tensor else out.data.device_id
    if its_device != device:
        raise InputError(f"out is on GPU {its_device}, and the input on GPU {device}")
    if is_tensor:
        _tensors().mark_changed(out)


def _is_tensor(x: Any) -> bool:
    """Whoever has a tensor has imported PyTorch, and no one else should wait for that."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


@functools.cache
def _tensors() -> Any:
    from ci_matrix.reductions import tensors

    return tensors


def _kind(x: Any) -> str:
    return f"{type(x).__module__}.{type(x).__qualname__}"
