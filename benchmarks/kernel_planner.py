"""Fits the launch planner's weights. It needs SciPy, and a GPU for the timing.

python benchmarks/kernel_planner.py time times.jsonl     times every candidate plan of some 1,900 views
python benchmarks/kernel_planner.py fit times.jsonl      writes ci_matrix/reductions/weights.json

The views are the benchmark's standard cases, its sweep on seeds 1 to 8, short rows and sparse ones.
Judge the result on other seeds.
"""

import functools
import itertools
import json
import math
import multiprocessing
import random
import statistics
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from ci_matrix.reductions import costs
from ci_matrix.reductions.bench.awkward import awkward_cases
from ci_matrix.reductions.bench.cases import EVERY, STANDARD, Case, Mi, log_uniform
from ci_matrix.reductions.bench.report import LARGE_BYTES
from ci_matrix.reductions.candidates import MAX_WORKSPACE_BYTES, candidates
from ci_matrix.reductions.layout import View, lay_out
from ci_matrix.reductions.methods import choose_method
from ci_matrix.reductions.plans import round_up
from ci_matrix.reductions.prefetching import with_prefetch

MEMORY_BYTES = 4 * 2**30
LAUNCHES = 6
CALL_MICROSECONDS = 20  # added to each time, so that the noise of short ones counts for little
HOPELESS = 2.5  # times the best estimate
TYPES = ("uint8", "float16", "float32", "float64")


def sparse_cases(count):
    """A few columns of a wide table, or every nth. The sweep has none, but they must be planned too."""
    rng = random.Random(0)
    for number in range(count):
        case = Case(f"sparse-{number}", rng.choice(["sum", "max", "argmax", "var"]), rng.choice(TYPES), ())
        width = log_uniform(rng, 16, 2000)
        cut = rng.choice(
            [
                slice(1, 2),
                slice(1, 1 + log_uniform(rng, 2, width // 4)),
                slice(0, None, log_uniform(rng, 2, 40)),
            ]
        )
        shape = (512 * Mi // (width * case.itemsize), width)
        yield replace(case, shape=shape, axis=rng.choice([0, 1, None]), slices=(EVERY, cut))


def short_row_cases():
    """Lengths such as 16 meet in the banks of shared memory, and the sweep draws few of them."""
    lengths = (2, 3, 4, 6, 7, 8, 12, 16, 24, 32, 48, 64, 128)
    for length, op, dtype in itertools.product(lengths, ["sum", "max", "argmax", "var"], TYPES):
        case = Case(f"rows-of-{length}", op, dtype, (), axis=1)
        yield replace(case, shape=(200 * Mi // (length * case.itemsize), length))


def training_cases():
    """The few large cases stand for most real calls, so they count three times."""
    large = [case for case in STANDARD if case.bytes_moved > LARGE_BYTES]
    sweeps = [case for seed in range(1, 7) for case in awkward_cases(216, seed)]
    smaller = [*awkward_cases(108, 7, 4 * Mi), *awkward_cases(108, 8, 16 * Mi)]
    return [*large * 3, *sweeps, *smaller, *short_row_cases(), *sparse_cases(60)]


def problem(case):
    """The case's method and layout, and the offset of its lowest element."""
    array = np.lib.stride_tricks.as_strided(
        np.empty(1, f"u{case.itemsize}"),
        case.shape,
        [case.itemsize * math.prod(case.shape[axis + 1 :]) for axis in range(len(case.shape))],
    )
    view = case.view(array)
    offset = view.ctypes.data - array.ctypes.data
    method = choose_method(case.op, case.dtype, math.prod(view.shape[axis] for axis in case.axes))
    indexed = method.operation == "ArgMax"
    layout = lay_out(View(view.shape, view.strides, case.itemsize, offset), case.axes, indexed=indexed)
    return method, layout, offset + layout.offset


def worth_timing(case, multiprocessors):
    """For each candidate plan, its launches. A hopeless one could take seconds, so it gets its estimate."""
    method, layout, _ = problem(case)
    arguments = (layout, method.operation, multiprocessors)
    plans = list(candidates(*arguments))
    estimates = [costs.microseconds(costs.count_work(plan, *arguments)) for plan in plans]
    limit = HOPELESS * min(estimates)
    launches = {
        number: with_prefetch(plan, layout).launches(method, layout.count, layout.span)
        for number, plan in enumerate(plans)
        if estimates[number] < limit
    }
    return launches, estimates


class Timer:
    def __init__(self):
        import cupy

        from ci_matrix.reductions.bench.timing import random_array
        from ci_matrix.reductions.suite.gpu_memory import GpuMemory

        memory = GpuMemory(None)
        memory.compile_everything()
        self.backend = memory.backend
        self.output = cupy.ndarray(MEMORY_BYTES, np.uint8)
        self.workspace = self.backend.workspace(MAX_WORKSPACE_BYTES)
        self.data = functools.cache(lambda dtype: random_array((MEMORY_BYTES,), "uint8", dtype))
        self.start = cupy.cuda.Event()
        self.end = cupy.cuda.Event()
        self.milliseconds = functools.partial(cupy.cuda.get_elapsed_time, self.start, self.end)

    def time_plans(self, case, plans):
        first = self.data(case.dtype).data.ptr + problem(case)[2]
        size = round_up(math.prod(case.shape) * case.itemsize, 512)
        inputs = itertools.cycle(range(first, first + MEMORY_BYTES // size * size, size))
        launchers = [[self.backend.launcher(*launch) for launch in launches] for launches in plans]
        rough = [self.microseconds(each, inputs, 1) for each in launchers]
        # Only a plan that may be the quickest is worth timing well.
        limit = 1.12 * min(rough) + 3
        return [
            self.microseconds(each, inputs, LAUNCHES) if once < limit else once
            for each, once in zip(launchers, rough, strict=True)
        ]

    def microseconds(self, launchers, inputs, calls):
        """One call goes first, so that the GPU never waits for Python."""
        for call in range(calls + 1):
            if call == 1:
                self.start.record()
            address = next(inputs)
            for launch in launchers:
                launch(address, self.output, self.workspace)
        self.end.record()
        self.end.synchronize()
        return 1000 * self.milliseconds() / calls


def time_cases(cases):
    with multiprocessing.Pool() as pool:  # A process that has used CUDA cannot be forked.
        timer = Timer()
        multiprocessors = timer.backend.multiprocessors
        planned = pool.map(functools.partial(worth_timing, multiprocessors=multiprocessors), cases)
        for case, (launches, times) in zip(cases, planned, strict=True):
            for number, time in zip(launches, timer.time_plans(case, launches.values()), strict=True):
                times[number] = time
            yield {"multiprocessors": multiprocessors, "times": times}


def counted(cases, records):
    """For each case, the counts and the time of each of its plans."""
    for case, record in zip(cases, records, strict=True):
        method, layout, _ = problem(case)
        arguments = (layout, method.operation, record["multiprocessors"])
        plans = zip(candidates(*arguments), record["times"], strict=True)
        yield [(costs.count_work(plan, *arguments), time) for plan, time in plans]


def fit(measured):
    """The loss is the time lost by each case's choice, and a little of the error in predicting every plan."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    rows = [row for plans in measured for row in plans]
    owner = np.repeat(np.arange(len(measured)), [len(plans) for plans in measured])
    starts = np.searchsorted(owner, np.arange(len(measured)))
    times = np.log([time for _, time in rows])
    calls = np.exp(times) + CALL_MICROSECONDS
    lost = np.log(calls / np.minimum.reduceat(calls, starts)[owner])
    groups = (*costs.BOUNDS, "ends")
    names = {group: sorted({name for counts, _ in rows for name in counts[group]}) for group in groups}
    tables = [
        np.array([[counts[group].get(name, 0) for name in names[group]] for counts, _ in rows])
        for group in groups
    ]
    # At first, each count explains a small share of the time wherever it occurs.
    first = [
        [-2.5 - np.quantile(np.log(column[column > 0]) - times[column > 0], 0.7) for column in table.T]
        for table in tables
    ]
    cuts, prior = np.cumsum([len(each) for each in first])[:-1], np.concatenate(first)
    tables = [csr_array(table) for table in tables]
    relevance = 0.5 / (1 + 4 * lost) ** 2

    def predict(logarithms):
        weights = np.split(np.exp(logarithms), cuts)
        *bounds, ends = (table @ weight for table, weight in zip(tables, weights, strict=True))
        overlapped = sum(bound**costs.OVERLAP for bound in bounds) ** (1 / costs.OVERLAP)
        return overlapped + ends, [*((bound / overlapped) ** (costs.OVERLAP - 1) for bound in bounds), 1]

    def loss(logarithms, sharpness):
        predicted, slopes = predict(logarithms)
        error = np.log(predicted) - times
        odds = np.exp(
            -sharpness * (np.log(predicted) - np.minimum.reduceat(np.log(predicted), starts)[owner])
        )
        chance = odds / np.add.reduceat(odds, starts)[owner]
        penalty = lost + 3 * lost**2
        expected = np.add.reduceat(chance * penalty, starts)
        by_row = -sharpness * chance * (penalty - expected[owner]) / len(
            measured
        ) + 2 * relevance * error / len(rows)
        gradient = np.concatenate(
            [table.T @ (by_row * slope / predicted) for table, slope in zip(tables, slopes, strict=True)]
        )
        drift = logarithms - prior
        value = expected.mean() * (sharpness > 0) + (relevance * error**2).mean() + 1e-6 * drift @ drift
        return value, gradient * np.exp(logarithms) + 2e-6 * drift

    logarithms = prior
    for sharpness in (0, 30, 100):
        logarithms = minimize(
            loss, logarithms, (sharpness,), "L-BFGS-B", jac=True, options={"maxiter": 400}
        ).x
    predicted = predict(logarithms)[0]
    chosen = [
        start + np.argmin(each) for start, each in zip(starts, np.split(predicted, starts[1:]), strict=True)
    ]
    print(
        f"The choices take {math.exp(statistics.mean(lost[chosen])):.3f} times the best plans' time,", end=" "
    )
    print(f"and at worst {math.exp(max(lost[chosen])):.2f}")
    weights = np.split(np.exp(logarithms), cuts)
    return {
        group: {name: float(f"{weight:.3g}") for name, weight in zip(names[group], values, strict=True)}
        for group, values in zip(groups, weights, strict=True)
    }


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("time", "fit"):
        sys.exit(__doc__)
    file = Path(sys.argv[2])
    if sys.argv[1] == "time":
        with file.open("w", buffering=1) as stream:
            for record in time_cases(training_cases()):
                print(json.dumps(record), file=stream)
    else:
        records = map(json.loads, file.read_text().splitlines())
        fitted = fit(list(counted(training_cases(), records)))
        costs.WEIGHTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n")
