"""`kernels test`: chooses the device, and runs the suite in a process of its own."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from ci_matrix.errors import FailureError, InputError
from ci_matrix.extras import ensure_extra
from ci_matrix.reductions.host_compiler import find_host_compiler
from ci_matrix.reductions.manifest import open_build
from ci_matrix.reductions.program import ProgramResult, run_program
from ci_matrix.reductions.source import ELEMENTS, kernels_to_build
from ci_matrix.system.driver import LocalGpu
from ci_matrix.system.markdown import code, table
from ci_matrix.system.process import child_python_path, run, side_by_side
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.sanitizer import Sanitizer

SUITE = Path(__file__).with_name("suite")
# Two of pytest's exit codes.
_USAGE_ERROR = 4
_NOTHING_COLLECTED = 5


@dataclass(frozen=True)
class Target:
    device: str  # "gpu" or "cpu"
    name: str
    compiler: str
    options: tuple[str, ...] = ()  # for the suite
    complete: bool = True  # False if only the chosen part of the kernels is there
    sanitizer: Sanitizer | None = None


@dataclass(frozen=True)
class Outcome:
    passed: int
    skipped: int
    failures: tuple[tuple[str, str], ...]  # each test's name and message
    finding: str | None = None  # the sanitizer's


def cupy_extra(gpu: LocalGpu) -> str:
    """The newest CuPy that both the driver and the GPU can run."""
    major, minor = gpu.newest_cuda
    if (major, minor) < (11, 2):
        message = f"the driver implements CUDA {major}.{minor}, and CuPy needs 11.2"
        raise FailureError(message, hint="Upgrade the driver. A new one still runs code from CUDA 10.")
    if gpu.sm < 50:
        return "cuda11"
    newest_for_gpu = 12 if gpu.sm < 75 else 13
    return f"cuda{min(major, newest_for_gpu)}"


def gpu_target(gpu: LocalGpu, build: Path | None, sanitizer: Sanitizer | None = None) -> Target:
    manifest = open_build(build) if build else None
    ensure_extra(cupy_extra(gpu))
    options = ["--gpu"]
    if sanitizer:
        options.append("--sanitized")
    if not (build and manifest):
        return Target("gpu", gpu.name, "CuPy's NVRTC, on demand", tuple(options), sanitizer=sanitizer)
    options.append(f"--build={build.absolute()}")
    if not manifest.complete:
        options.append("--part")
    return Target("gpu", gpu.name, manifest.compiler, tuple(options), manifest.complete, sanitizer)


def check_program(target: Target, build: Path | None) -> ProgramResult:
    if build is None:
        return ProgramResult("not run", "there is no build to take it from")
    if target.device != "gpu":
        return ProgramResult("not run", "it needs a GPU")
    return run_program(build, open_build(build), target.sanitizer.command if target.sanitizer else ())


def describe_part() -> str:
    part = sum(map(len, kernels_to_build(complete=False).values()))
    everything = sum(map(len, kernels_to_build(complete=True).values()))
    return f"a chosen {part} of the {everything} kernels: every walk and operation, on float32 and bytes"


def cpu_target(build: Path | None, *, precompile: bool) -> Target:
    """A build cannot run here, but it is still checked to be whole."""
    if build:
        open_build(build)
    compiler = find_host_compiler()
    ensure_extra("kernels")
    if precompile:
        side_by_side(compiler.library, ELEMENTS)
    return Target("cpu", "the CPU back end", compiler.version)


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text!r} is not I/N with I from 1 to N", hint="For example: --shard 1/2")
    return int(match[1]), int(match[2])


def run_suite(target: Target, options: Sequence[str], junit: Path | None) -> Outcome:
    """pytest's own output goes to standard error."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        all_options = [*target.options, *options, f"--junit-xml={report}"]
        status = _run_pytest(all_options, Path(scratch), target.sanitizer)
        finding = target.sanitizer.finding(status) if target.sanitizer else None
        if status == _NOTHING_COLLECTED:
            raise InputError("no test is selected", hint="Use fewer shards, or another -k.")
        if status == _USAGE_ERROR:
            raise InputError("pytest could not use the options; its message is above")
        if (status not in (0, 1) and not finding) or not report.exists():
            stopped = f"the kernel suite stopped early on {target.name}, with exit code {status}"
            raise FailureError(finding or stopped)
        if junit:
            write_atomically(junit, report.read_bytes())
        return replace(_read_outcome(report), finding=finding)


def remarks(target: Target, outcome: Outcome, program: ProgramResult) -> list[str]:
    """What the counts of tests leave unsaid."""
    lines = [f"Host program: {program}"]
    if not target.complete:
        lines.append(f"The build holds {describe_part()}")
    if target.sanitizer:
        lines.append(outcome.finding or f"compute-sanitizer's {target.sanitizer.tool} found nothing")
    return lines


def summary(target: Target, outcome: Outcome, program: ProgramResult, *, ok: bool) -> str:
    """Markdown, for the job's page."""
    title = f"### Reduction kernels: {'passed' if ok else 'failed'}"
    header = ["Device", "Compiler", "Passed", "Failed", "Skipped"]
    counts = (outcome.passed, len(outcome.failures), outcome.skipped)
    row = [code(target.name), code(target.compiler), *map(str, counts)]
    bullets = [f"- {code(remark, 1000)}" for remark in remarks(target, outcome, program)]
    bullets += [f"- {code(name)}: {code(message)}" for name, message in outcome.failures[:20]]
    return "\n\n".join([title, table(header, [row]), "\n".join(bullets)])


def _run_pytest(options: Sequence[str], folder: Path, sanitizer: Sanitizer | None) -> int:
    """Neither the user's configuration, nor their conftest, nor any installed plugin takes part."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": child_python_path()}
    if cache := os.environ.get("CI_MATRIX_CACHE_DIR"):
        environment["CI_MATRIX_CACHE_DIR"] = str(Path(cache).absolute())
    if environment.get("CXX") and Path(environment["CXX"]).is_file():
        environment["CXX"] = str(Path(environment["CXX"]).absolute())
    environment.pop("PYTHONOPTIMIZE", None)  # it would remove the assertions
    isolation = ["-c", str(SUITE / "pytest.ini"), f"--rootdir={SUITE}", f"--confcutdir={SUITE}"]
    command = [sys.executable, "-m", "pytest", *isolation, str(SUITE), *options]
    if sanitizer:
        command = [*sanitizer.command, *command]
    return run(command, cwd=folder, env=environment, timeout=None, streams="show-as-progress").exit_code


def _read_outcome(report: Path) -> Outcome:
    passed = 0
    skipped = 0
    failures = {}
    for case in ElementTree.parse(report).iter("testcase"):
        problems = [child for child in case if child.tag in ("failure", "error")]
        if problems:
            failures[case.get("name", "")] = problems[-1].get("message", "")
        if case.find("skipped") is not None:
            skipped += 1
        elif not problems:
            passed += 1
    return Outcome(passed, skipped, tuple(failures.items()))
