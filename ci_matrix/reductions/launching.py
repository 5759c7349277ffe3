"""Launching through the driver itself. Converting the arguments would take longer than a small reduction."""

import ctypes
import functools
import threading
from collections.abc import Callable

from cupy.cuda import driver, runtime

from ci_matrix.errors import FailureError
from ci_matrix.reductions.plans import Launch
from ci_matrix.reductions.source import NUM_THREADS
from ci_matrix.system.driver import open_driver

# It takes cuLaunchKernel's last three: a stream, the address of the arguments, and 0 for no extra options.
Starter = Callable[[int, int, int], None]

_PTX_VERSION = 5  # CU_FUNC_ATTRIBUTE_PTX_VERSION
_OVERLAPPING = 6  # CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
_FIRST_DRIVER_TO_CAPTURE_OVERLAP = 12030


class _Attribute(ctypes.Structure):
    """CUlaunchAttribute."""

    _fields_ = (("id", ctypes.c_int64), ("value", ctypes.c_int * 16))


class _Configuration(ctypes.Structure):
    """CUlaunchConfig."""

    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


class Arguments(threading.local):
    """Each thread's own copy of one launch's arguments: the input, output and workspace, then the plan."""

    def __init__(self, plan: bytes, device: int) -> None:
        runtime.setDevice(device)  # a new thread has no current context, and launching needs one
        self._plan = ctypes.create_string_buffer(plan)
        pointers = (ctypes.c_uint64 * 3)()
        addresses = [ctypes.addressof(pointers) + 8 * number for number in range(3)]
        self._addresses = (ctypes.c_uint64 * 4)(*addresses, ctypes.addressof(self._plan))
        # One attribute holds both, since looking up a thread's own is slow.
        self.pointers_and_address = pointers, ctypes.addressof(self._addresses)


def starter(launch: Launch, function: int) -> Starter:
    tiles, splits = launch.grid
    if launch.is_small or not can_overlap(function):
        return functools.partial(driver.launchKernel, function, tiles, splits, 1, NUM_THREADS, 1, 1, 0)
    launch_kernel = open_driver().cuLaunchKernelEx
    launch_kernel.argtypes = [ctypes.c_void_p] * 4
    attribute = ctypes.pointer(_Attribute(_OVERLAPPING, (1,)))

    @functools.lru_cache(4)
    def configuration_for(stream: int) -> _Configuration:
        return _Configuration((tiles, splits, 1), (NUM_THREADS, 1, 1), 0, stream, attribute, 1)

    def start_overlapping(stream: int, arguments: int, extra: int) -> None:
        configuration = configuration_for(stream)
        if status := launch_kernel(ctypes.addressof(configuration), function, arguments, extra):
            raise driver.CUDADriverError(status)

    return start_overlapping


def refusal(launch: Launch, error: Exception) -> FailureError:
    return FailureError(f"kernel {launch.kernel.name} could not be launched: {error}")


def can_overlap(function: int) -> bool:
    """Only code that was compiled for Hopper or later waits for the kernel before it: see overlap.cuh."""
    if runtime.driverGetVersion() < _FIRST_DRIVER_TO_CAPTURE_OVERLAP:
        return False
    return bool(driver.funcGetAttribute(_PTX_VERSION, function) >= 90)
