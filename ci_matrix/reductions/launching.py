"""Launching through the driver itself. Converting the arguments would take longer than a small reduction."""

import ctypes
import functools
import struct
import threading
from collections.abc import Callable
from ctypes import addressof

from cupy.cuda import driver, runtime

from ci_matrix.errors import FailureError
from ci_matrix.reductions.plans import Launch
from ci_matrix.reductions.source import NUM_THREADS
from ci_matrix.system.driver import open_driver

# It takes a stream, and the addresses of the input, the output and the workspace.
RawLauncher = Callable[[int, int, int, int], None]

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
    """Each thread's own room for a kernel's arguments."""

    def __init__(self, device: int) -> None:
        runtime.setDevice(device)  # a new thread has no current context, and launching needs one
        # The address of each of a kernel's four arguments, then the values of the three that are pointers.
        slots = (ctypes.c_uint64 * 7)()
        address = addressof(slots)
        slots[:3] = [address + 8 * slot for slot in (4, 5, 6)]
        fill = functools.partial(struct.Struct("4Q").pack_into, slots, 8 * 3)
        # One attribute holds both, since looking up a thread's own is slow.
        self.address_and_fill = address, fill


def raw_launcher(launch: Launch, function: int, room: Arguments) -> RawLauncher:
    """Both launchers are written out, since each further call in Python shows in a small reduction."""
    name = launch.kernel.name
    tiles, splits = launch.grid
    plan_buffer = ctypes.create_string_buffer(launch.plan)

    def launch_plainly(stream: int, source: int, output: int, workspace: int) -> None:
        arguments, fill = room.address_and_fill
        fill(addressof(plan_buffer), source, output, workspace)
        try:
            driver.launchKernel(function, tiles, splits, 1, NUM_THREADS, 1, 1, 0, stream, arguments, 0)
        except driver.CUDADriverError as error:
            raise FailureError(f"kernel {name} could not be launched: {error}") from error

    if launch.is_small or not can_overlap(function):
        return launch_plainly
    launch_kernel = open_driver().cuLaunchKernelEx
    launch_kernel.argtypes = [ctypes.c_void_p] * 4
    attribute = ctypes.pointer(_Attribute(_OVERLAPPING, (1,)))

    @functools.lru_cache(4)
    def configuration_for(stream: int) -> _Configuration:
        return _Configuration((tiles, splits, 1), (NUM_THREADS, 1, 1), 0, stream, attribute, 1)

    def launch_overlapping(stream: int, source: int, output: int, workspace: int) -> None:
        configuration = configuration_for(stream)
        arguments, fill = room.address_and_fill
        fill(addressof(plan_buffer), source, output, workspace)
        if status := launch_kernel(addressof(configuration), function, arguments, None):
            raise FailureError(f"kernel {name} could not be launched: {driver.CUDADriverError(status)}")

    return launch_overlapping


def can_overlap(function: int) -> bool:
    """Only code that was compiled for Hopper or later waits for the kernel before it: see overlap.cuh."""
    if runtime.driverGetVersion() < _FIRST_DRIVER_TO_CAPTURE_OVERLAP:
        return False
    return bool(driver.funcGetAttribute(_PTX_VERSION, function) >= 90)
