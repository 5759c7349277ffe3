"""Small reductions on a GPU, beside those of another checkout. They must be no slower.

python benchmarks/small_calls.py CHECKOUT

Such a call costs what Python and the launch cost. Both versions run in one process and take turns, since
two processes differ by more than the versions do.
"""

import importlib
import statistics
import sys
import time
from pathlib import Path

import cupy

BATCHES = 21
CALLS = 400
CASES = (
    ("sum", "float32", (1024,), None),
    ("sum", "float32", (2**20,), None),
    ("sum", "float32", (256, 256), 1),
    ("sum", "float32", (256, 256), 0),
    ("sum", "float32", (4096, 1024), 0),
    ("var", "float32", (1024, 1024), 0),
    ("max", "float32", (65536, 3), 1),
    ("argmax", "float16", (1000, 1000), 1),
    ("mean", "uint8", (224, 224, 3), (0, 1)),
)


def functions_of(checkout, arrays):
    """One for each case. Each is called once, so that it has imported all that it needs from its checkout."""
    for name in [name for name in sys.modules if name.startswith("ci_matrix")]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout))
    reductions = importlib.import_module("ci_matrix.reductions")
    functions = []
    for (op, _, _, axis), x in zip(CASES, arrays, strict=True):
        function = getattr(reductions, op)
        function(x, axis)
        functions.append(function)
    return functions


def microseconds(function, x, axis):
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        function(x, axis)
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) / CALLS * 1e6


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    arrays = [cupy.ones(shape, dtype) for _, dtype, shape, _ in CASES]
    theirs = functions_of(sys.argv[1], arrays)
    ours = functions_of(Path(__file__).parent.parent, arrays)
    ratios = []
    for (op, dtype, shape, axis), x, *pair in zip(CASES, arrays, theirs, ours, strict=True):
        batches = [[microseconds(function, x, axis) for function in pair] for _ in range(BATCHES)]
        their_time, our_time = map(statistics.median, zip(*batches, strict=True))
        print(f"{their_time:6.2f} {our_time:6.2f} microseconds: {op} of {dtype}{list(shape)}, axis {axis}")
        ratios.append(our_time / their_time)
    ratio = statistics.geometric_mean(ratios)
    print(f"This checkout takes {ratio:.3f} times as long")
    sys.exit(ratio > 1)
