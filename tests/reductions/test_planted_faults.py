"""The suite can fail: each of these faults, planted in a copy of the package, is caught."""

import json
import shutil

import pytest

from tests.support.cli import ROOT, run_cli

# The file, the right text, the wrong text, and the tests to run. Those keep to one module, to compile less.
FAULTS = {
    "no barrier before reading": (
        "kernels/block_reduce.cuh",
        "__syncthreads();  // every warp has written",
        "",
        "test_kernel and sum-float32",
    ),
    "no barrier between two calls": (
        "kernels/block_reduce.cuh",
        "__syncthreads();  // an earlier call may still be reading",
        "",
        "twice",
    ),
    "a dropped tail": (
        "kernels/rows.cuh",
        "? vector_bytes : 1;",
        "? 1 + vector_bytes : 1 + vector_bytes / 2;",
        "rows-sum-float32",
    ),
    "a read before the start": ("kernels/rows.cuh", "if (from < 0)", "if (false)", "rows-sum-float32"),
    "a wrong identity": (
        "kernels/operations.cuh",
        "identity() { return Element<T>::value(Element<T>::lowest); }",
        "identity() { return 0; }",
        "limit and float32",
    ),
    "a 32-bit offset": (
        "kernels/plan.cuh",
        "place.offset += i64(number) * plan.dims[last].stride;",
        "place.offset += u32(number * plan.dims[last].stride);",
        "gigabytes",
    ),
    "a 32-bit index": ("kernels/operations.cuh", "u64(accs[g].index)", "u32(accs[g].index)", "past_32_bits"),
    "the last of equals": (
        "kernels/operations.cuh",
        "b.index < a.index",
        "b.index > a.index",
        "argmax-float32",
    ),
    "a maximum that drops NaN": ("kernels/operations.cuh", "a > b || a != a", "a > b", "nan and float32"),
    "an unstable variance": (
        "kernels/moments.cuh",
        "is_centred && is_variance(plan) ? first",
        "false ? first",
        "far_from_zero and float32",
    ),
    "a counter that is not reset": (
        "kernels/splits.cuh",
        "atomicInc(counter, last)",
        "atomicInc(counter, ~0u)",
        "many_splits and float32",
    ),
    "partial results that share a place": (
        "kernels/splits.cuh",
        "(output - in_group) * plan.splits",
        "(output - in_group)",
        "many_splits and float32",
    ),
    "a write past the output": (
        "kernels/rows.cuh",
        "lanes.lane == 0 && lanes.group < outputs",
        "lanes.lane == 0 && lanes.group <= outputs",
        "rows-sum-float32",
    ),
    "no barrier after a copy": (
        "kernels/tile_copy.cuh",
        "__syncthreads();  // the box is whole",
        "",
        "tiles-sum-float32",
    ),
    "no barrier between two boxes": (
        "kernels/tiles.cuh",
        "__syncthreads();  // the box is found, and the one before it has been read",
        "if (number == blockIdx.y) __syncthreads();",
        "tiles-sum-float32",
    ),
    "lanes on the wrong axis": (
        "ci_matrix/reductions/candidates.py",
        "0 < reduced < kept",
        "reduced == layout.itemsize",
        "test_plans",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_caught(kernel_cache, tmp_path, fault):
    file, right, wrong, selection = FAULTS[fault]
    for folder in ("ci_matrix", "kernels"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    text = (tmp_path / file).read_text(encoding="utf-8")
    assert text.count(right) == 1
    (tmp_path / file).write_text(text.replace(right, wrong), encoding="utf-8")
    options = ("--device", "cpu", "-k", selection, "-x", "--json")
    done = run_cli("kernels", "test", *options, cwd=tmp_path, env={"PYTHONPATH": tmp_path})
    assert (done.returncode, json.loads(done.stdout).get("failed")) == (1, 1), done.stderr
    assert "AssertionError" in done.stderr or "E   assert" in done.stderr, done.stderr
