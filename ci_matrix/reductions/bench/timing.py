"""Wall time per call, in batches of back-to-back calls over inputs that take turns."""

import functools
import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from ci_matrix.errors import FailureError, InputError
from ci_matrix.reductions.bench.cases import Case, Mi
from ci_matrix.reductions.bench.peers import Call, Library, libraries, torch_with_gpu
from ci_matrix.reductions.bench.report import Result, Timing
from ci_matrix.reductions.dispatching import use_build
from ci_matrix.reductions.engine import NumpyLike
from ci_matrix.reductions.gpu import GpuBackend
from ci_matrix.reductions.layout import SINGLE
from ci_matrix.reductions.methods import Method
from ci_matrix.reductions.plans import Launch, Plan, ceil_div
from ci_matrix.reductions.runner import Target
from ci_matrix.reductions.source import BLOCK_WORK_SIZE, READ_ONLY, VECTOR_BYTES

_BATCHES = 9
_BATCH_SECONDS = 0.01
# A cache keeps a part of what streams through it. Rotating through 512 MiB gave an H100 1% for nothing.
_ROTATED_BYTES = 4096 * Mi
_MOST_COPIES = 32
_RANDOM_ELEMENTS = 4 * Mi + 1  # repeated to fill an input


def run_benchmark(cases: Sequence[Case], target: Target, build: Path | None, *, with_peers: bool) -> Result:
    timed = libraries(with_peers)
    torch = torch_with_gpu()
    out_of_memory = (cupy.cuda.memory.OutOfMemoryError, torch.cuda.OutOfMemoryError if torch else MemoryError)
    try:
        ceiling = measure_ceiling(use_build(build, fill_gaps=True))
        timings = tuple(_time_case(case, timed) for case in cases)
    except out_of_memory as error:
        raise FailureError(f"a case does not fit in the GPU's memory: {error}") from error
    compiler = target.compiler
    if not target.complete:
        compiler += ", and NVRTC outside the build's part"
    versions = {library.name: library.version for library in timed}
    return Result(target.name, compiler, ceiling, versions, timings)


def measure_ceiling(backend: GpuBackend) -> float:
    """Bytes a second of a kernel that only reads, at its best grid size."""
    free_bytes, _ = cupy.cuda.runtime.memGetInfo()
    size = min(free_bytes // 2, 8192 * Mi) // Mi * Mi
    data = random_array((size,), "uint8")
    output = cupy.ndarray(1, np.uint32)
    vectors = size // VECTOR_BYTES
    method = Method("", "u32", "uint32", flip=0x5EED)
    plan = Plan("read", 1, (SINGLE,), items=vectors).pack(method, 1)

    grids = [backend.multiprocessors * blocks_each for blocks_each in (4, 8, 64)]
    grids.append(vectors // BLOCK_WORK_SIZE)
    timers = []
    for grid in grids:
        launch = backend.launcher(Launch(READ_ONLY, (grid, 1), plan))
        call = functools.partial(launch, data.data.ptr, output, None)
        timers.append(_timer([call], Library.wait))
    return size / min(_medians(timers))


def random_array(shape: tuple[int, ...], dtype: str, holding: str | None = None) -> Any:
    """`holding` is the type of the values, if it is not the array's."""
    array = cupy.ndarray(shape, NumpyLike().type_named(dtype))
    _fill(array.data.ptr, array.nbytes, holding or dtype)
    return array


def random_tensor(shape: tuple[int, ...], dtype: str) -> Any:
    torch = torch_with_gpu()
    tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cuda")
    _fill(tensor.data_ptr(), tensor.nbytes, dtype)
    return tensor


def inputs_for(case: Case, *, tensors: bool) -> list[Any]:
    """There are none where the library has no such view: a reversed tensor, or bfloat16 without ml_dtypes."""
    if tensors and any((cut.step or 1) < 0 for cut in case.slices):
        return []
    size = math.prod(case.shape) * case.itemsize
    _, gpu_bytes = cupy.cuda.runtime.memGetInfo()
    rotated_bytes = min(_ROTATED_BYTES, gpu_bytes // 16)  # each library may hold copies of its own
    copies = min(max(ceil_div(rotated_bytes, size), 2), _MOST_COPIES)
    allocate = random_tensor if tensors else random_array
    try:
        return [case.view(allocate(case.shape, case.dtype)) for _ in range(copies)]
    except InputError:
        return []


def _fill(address: int, size: int, dtype: str) -> None:
    values = _random_values(dtype)
    for offset in range(0, size, values.nbytes):
        part = min(values.nbytes, size - offset)
        cupy.cuda.runtime.memcpy(
            address + offset, values.data.ptr, part, cupy.cuda.runtime.memcpyDeviceToDevice
        )


@functools.cache
def _random_values(dtype: str) -> Any:
    rng = np.random.default_rng(0)
    if dtype == "bfloat16":  # the upper half of a float32
        values = rng.standard_normal(_RANDOM_ELEMENTS, np.float32).view(np.uint32) >> 16
        return cupy.asarray(values.astype(np.uint16))
    if dtype.startswith("float"):
        return cupy.asarray(rng.standard_normal(_RANDOM_ELEMENTS).astype(dtype))
    return cupy.asarray(rng.integers(0, 2 if dtype == "bool" else 2**63, _RANDOM_ELEMENTS).astype(dtype))


def _time_case(case: Case, timed: Sequence[Library]) -> Timing:
    print(f"Timing {case.name}", file=sys.stderr)
    cupy.get_default_memory_pool().free_all_blocks()
    if torch := torch_with_gpu():
        torch.cuda.empty_cache()
    kinds = {library.takes_tensors for library in timed}
    inputs = {kind: inputs_for(case, tensors=kind) for kind in kinds}
    timers = {}
    for library in timed:
        if calls := library.calls(case, inputs[library.takes_tensors]):
            timers[library.name] = _timer(calls, library.wait)
    seconds = _medians(list(timers.values()))
    return Timing(case, dict(zip(timers, seconds, strict=True)))


def _timer(calls: Sequence[Call], wait: Callable[[Any], object]) -> Callable[[], float]:
    """Warms up, and gives a function that times one batch."""
    turns = itertools.cycle(calls)

    def batch(size: int) -> float:
        wait(next(turns)())  # what another library left running is not this one's cost
        start = time.perf_counter()
        for call in itertools.islice(turns, size):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / size

    if (seconds := batch(1)) < _BATCH_SECONDS / 10:
        batch(len(calls))
        seconds = batch(len(calls))
    return functools.partial(batch, math.ceil(_BATCH_SECONDS / seconds))


def _medians(timers: Sequence[Callable[[], float]]) -> list[float]:
    """The timers take turns, so that drift treats them alike. One that is far behind stops after two."""
    samples = [[timer()] for timer in timers]
    quickest = min((taken[0] for taken in samples), default=0)
    for _ in range(_BATCHES - 1):
        for timer, taken in zip(timers, samples, strict=True):
            if len(taken) < 2 or min(taken) < 2 * quickest:
                taken.append(timer())
    return [statistics.median(taken) for taken in samples]
