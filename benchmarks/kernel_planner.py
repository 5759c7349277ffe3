"""Fits the launch planner's weights. It needs SciPy, and a GPU for the timing.

python benchmarks/kernel_planner.py time times.jsonl     times every candidate plan of some 2,000 views
python benchmarks/kernel_planner.py fit times.jsonl      writes ci_matrix/reductions/weights.json

The views are the benchmark's standard cases, its sweep on seeds 1 to 8, short rows, sparse ones and windows.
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
from ci_matrix.reductions.bench import realistic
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
FIRST_SHARE = 0.08  # of the time, which each count explains before the fit
DRIFT_COST = 1e-6  # keeps the weight of a rare count near that first guess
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


def window_cases(count):
    """The peers are quickest where a few elements make a result, so a poor choice shows most there."""
    rng = random.Random(0)
    for number in range(count):
        op = rng.choice(["sum", "mean", "max", "argmax", "var", "norm"])
        blank = Case(f"window-{number}", op, "", ())
        size = log_uniform(rng, 128 * Mi, 512 * Mi)
        if number % 3:
            yield realistic.pooling(rng, blank, size)
        else:
            yield replace(realistic.image_views(rng, blank, size), axis=3)


def training_cases():
    """The few large cases stand for most real calls, so they count three times."""
    large = [case for case in STANDARD if case.bytes_moved > LARGE_BYTES]
    sweeps = [case for seed in range(1, 7) for case in awkward_cases(216, seed)]
    smaller = [*awkward_cases(108, 7, 4 * Mi), *awkward_cases(108, 8, 16 * Mi)]
    return [*large * 3, *sweeps, *smaller, *short_row_cases(), *sparse_cases(60), *window_cases(180)]


def method_and_layout(case):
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


def launches_and_estimates(case, multiprocessors):
    """A hopeless plan could take seconds. It gets no launches, and its estimate stands in for its time."""
    method, layout, _ = method_and_layout(case)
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
        first = self.data(case.dtype).data.ptr + method_and_layout(case)[2]
        size = round_up(math.prod(case.shape) * case.itemsize, 512)
        inputs = itertools.cycle(range(first, first + MEMORY_BYTES // size * size, size))
        launchers = [[self.backend.launcher(launch) for launch in launches] for launches in plans]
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
        planned = pool.map(functools.partial(launches_and_estimates, multiprocessors=multiprocessors), cases)
        for case, (launches, times) in zip(cases, planned, strict=True):
            for number, time in zip(launches, timer.time_plans(case, launches.values()), strict=True):
                times[number] = time
            yield {"multiprocessors": multiprocessors, "times": times}


def counts_and_times(cases, records):
    """For each case, the counts and the time of each of its plans."""
    for case, record in zip(cases, records, strict=True):
        method, layout, _ = method_and_layout(case)
        arguments = (layout, method.operation, record["multiprocessors"])
        plans = zip(candidates(*arguments), record["times"], strict=True)
        yield [(costs.count_work(plan, *arguments), time) for plan, time in plans]


class Model:
    """The cost model for all measured plans at once, as a function of its weights' logarithms."""

    def __init__(self, measured):
        from scipy.sparse import csr_array

        counts = [counts for plans in measured for counts, _ in plans]
        times = np.array([time for plans in measured for _, time in plans])
        self.log_times = np.log(times)
        self.case_of = np.repeat(np.arange(len(measured)), [len(plans) for plans in measured])
        self.first_plans = np.searchsorted(self.case_of, np.arange(len(measured)))
        calls = np.log(times + CALL_MICROSECONDS)
        self.lost = calls - self.least_of_case(calls)

        groups = (*costs.BOUNDS, "ends")
        self.names = {group: sorted({name for each in counts for name in each[group]}) for group in groups}
        self.tables = []
        guesses = []
        for group, names in self.names.items():
            table = np.array([[each[group].get(name, 0) for name in names] for each in counts])
            self.tables.append(csr_array(table))
            for column in table.T:
                occurs = column > 0
                typical_count = np.quantile(column[occurs] / times[occurs], 0.7)
                guesses.append(math.log(FIRST_SHARE / typical_count))
        self.first_guess = np.array(guesses)

    def least_of_case(self, values):
        return np.minimum.reduceat(values, self.first_plans)[self.case_of]

    def sum_of_case(self, values):
        return np.add.reduceat(values, self.first_plans)[self.case_of]

    def weights(self, logarithms):
        """One array for each group."""
        ends = np.cumsum([len(names) for names in self.names.values()])
        return np.split(np.exp(logarithms), ends[:-1])

    def predict(self, logarithms):
        """Each plan's time, and its slope by each group's total."""
        weights = self.weights(logarithms)
        *bounds, ends = (table @ weight for table, weight in zip(self.tables, weights, strict=True))
        overlapped = sum(bound**costs.OVERLAP for bound in bounds) ** (1 / costs.OVERLAP)
        slopes = [(bound / overlapped) ** (costs.OVERLAP - 1) for bound in bounds]
        return overlapped + ends, [*slopes, 1]

    def loss(self, logarithms, sharpness):
        """The time lost by each case's choice, and a little of the error in predicting every plan.

        The choice is a softmax, so that the loss has a gradient. That is the second result.
        """
        predicted, slopes = self.predict(logarithms)
        log_predicted = np.log(predicted)
        cases = len(self.first_plans)

        odds = np.exp(-sharpness * (log_predicted - self.least_of_case(log_predicted)))
        chance = odds / self.sum_of_case(odds)
        penalty = self.lost + 3 * self.lost**2  # One large loss is worse than many small ones.
        choice_loss = chance @ penalty / cases if sharpness else 0
        by_plan = -sharpness * chance * (penalty - self.sum_of_case(chance * penalty)) / cases

        relevance = 0.5 / (1 + 4 * self.lost) ** 2  # A slow plan's exact time matters little.
        error = log_predicted - self.log_times
        prediction_loss = np.mean(relevance * error**2)
        by_plan += 2 * relevance * error / len(error)

        drift = logarithms - self.first_guess
        by_group = zip(self.tables, slopes, strict=True)
        by_weight = np.concatenate([table.T @ (by_plan * slope / predicted) for table, slope in by_group])
        gradient = by_weight * np.exp(logarithms) + 2 * DRIFT_COST * drift
        return choice_loss + prediction_loss + DRIFT_COST * drift @ drift, gradient


def fit(measured):
    from scipy.optimize import minimize

    model = Model(measured)
    logarithms = model.first_guess
    for sharpness in (0, 30, 100):  # It learns the times first, and then ever firmer choices.
        found = minimize(model.loss, logarithms, (sharpness,), "L-BFGS-B", jac=True, options={"maxiter": 400})
        logarithms = found.x

    predicted, _ = model.predict(logarithms)
    ratios = np.exp(model.lost[predicted == model.least_of_case(predicted)])
    mean = statistics.geometric_mean(ratios)
    print(f"The choices take {mean:.3f} times the best plans' time, and at worst {max(ratios):.2f}")

    fitted = {}
    for (group, names), weights in zip(model.names.items(), model.weights(logarithms), strict=True):
        fitted[group] = {name: float(f"{weight:.3g}") for name, weight in zip(names, weights, strict=True)}
    return fitted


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
        fitted = fit(list(counts_and_times(training_cases(), records)))
        costs.WEIGHTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n")
