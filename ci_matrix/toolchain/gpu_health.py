"""The state of the GPU before any test has used it, from the driver's management library."""

import ctypes

from ci_matrix.system.driver import NoGpuError, open_driver, open_management_library
from ci_matrix.toolchain.report import Check

_GPU_IS_LOST = 15
_UNCORRECTED = 1
_SINCE_THE_DRIVER_LOADED = 0
_MIB = 2**20
_IDLE_MIB = 1024  # the driver and a desktop hold up to about this much
_REPLACE = "This is the machine's fault: restart or replace the runner."


class _Memory(ctypes.Structure):
    _fields_ = (("total", ctypes.c_uint64), ("free", ctypes.c_uint64), ("used", ctypes.c_uint64))


def health_checks() -> list[Check]:
    """Check the GPU that CUDA would use. Triage knows the words of each finding."""
    nvml = open_management_library()
    if nvml is None:
        return [Check("health", "skipped", "the driver's management library does not answer")]
    try:
        return _checks_from(nvml)
    finally:
        nvml.nvmlShutdown()


def _checks_from(nvml: ctypes.CDLL) -> list[Check]:
    device = ctypes.c_void_p()
    memory = _Memory()
    errors = ctypes.c_uint64()
    if bus := _bus_of_first_gpu():
        status = nvml.nvmlDeviceGetHandleByPciBusId_v2(bus, ctypes.byref(device))
    else:  # CUDA does not list a GPU that is lost
        status = nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    status = status or nvml.nvmlDeviceGetMemoryInfo(device, ctypes.byref(memory))
    if status == _GPU_IS_LOST:
        return [Check("health", "failed", "the GPU is lost: the driver can no longer reach it", _REPLACE)]
    if status:
        detail = f"the driver does not tell this GPU's state (NVML status {status})"
        return [Check("health", "skipped", detail)]
    no_ecc = nvml.nvmlDeviceGetTotalEccErrors(
        device, _UNCORRECTED, _SINCE_THE_DRIVER_LOADED, ctypes.byref(errors)
    )
    return [
        _memory_check(memory.used // _MIB, memory.total // _MIB),
        _ecc_check(None if no_ecc else errors.value),
    ]


def _memory_check(used: int, total: int) -> Check:
    if used <= max(_IDLE_MIB, total // 10):
        return Check("gpu-memory", "passed", f"{total - used} of {total} MiB are free")
    detail = f"other processes already hold {used} of the GPU's {total} MiB"
    return Check("gpu-memory", "warning", detail, "Stop them, or give the runner a GPU of its own.")


def _ecc_check(errors: int | None) -> Check:
    if errors is None:
        return Check("ecc", "skipped", "this GPU does not count memory faults")
    if errors:
        return Check("ecc", "warning", f"the GPU has had uncorrectable ECC errors: {errors}", _REPLACE)
    return Check("ecc", "passed", "no memory faults")


def _bus_of_first_gpu() -> bytes | None:
    """The management library numbers GPUs its own way, and ignores CUDA_VISIBLE_DEVICES."""
    try:
        cuda = open_driver()
    except NoGpuError:
        return None
    device = ctypes.c_int()
    bus = ctypes.create_string_buffer(32)
    failed = (
        cuda.cuInit(0)
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDeviceGetPCIBusId(bus, len(bus), device)
    )
    return None if failed else bus.value
