"""`ci-matrix kernels`: build, test and time the bundled reductions, and lint launches."""

import os
import sys
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.cli import kernels_lint
from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.errors import InputError
from ci_matrix.system import service

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

BuildOption = Annotated[
    Path | None, typer.Option("--from", metavar="DIR", help="The output of `kernels build`.")
]


class Device(str, Enum):
    AUTO = "auto"
    GPU = "gpu"
    CPU = "cpu"


@app.callback()
def _group() -> None:
    """Build, test and time the bundled reduction kernels.

    \b
    Example:
      ci-matrix kernels build --out kernels-build
      ci-matrix kernels test --from kernels-build
    """


@app.command()
def build(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the modules and their manifest go.")],
    arch: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Such as 7.5 or 9.0+PTX. By default this GPU's.")
    ] = None,
    nvrtc: Annotated[Path | None, typer.Option(metavar="LIBRARY", help="Use this NVRTC, not nvcc.")] = None,
    complete: Annotated[bool, typer.Option("--all", help="Every kernel, not only the chosen part.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Compile the suite's kernels with nvcc or NVRTC, and link its host program.

    \b
    Example:
      ci-matrix kernels build --out kernels-build --arch 7.5
    """
    from ci_matrix.reductions.build import build_kernels
    from ci_matrix.reductions.device_compilers import find_nvcc, open_nvrtc
    from ci_matrix.reductions.runner import describe_part

    compiler = open_nvrtc(nvrtc) if nvrtc else find_nvcc()
    manifest = build_kernels(out, compiler, arch or [], complete=complete)
    count = len(manifest.kernels)
    problem = manifest.program.problem if manifest.program else ""
    if as_json:
        built = {"compiler": manifest.compiler, "archs": manifest.archs, "kernels": count}
        program = {"linked": not problem, "reason": problem}
        print_json({"ok": True, **built, "complete": complete, "program": program})
        return
    print(f"Built {count} kernels with {manifest.compiler} for {', '.join(manifest.archs)} in {out}")
    if not complete:
        print(f"That is {describe_part()}. --all builds the rest too.")
    print(f"Host program: not run, as it was not linked: {problem}" if problem else "Host program: linked")


@app.command("test")
def run_tests(
    build: BuildOption = None,
    device: Annotated[
        Device, typer.Option(case_sensitive=False, help="auto takes a GPU if there is one.")
    ] = Device.AUTO,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run the Ith of N parts.")] = "1/1",
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit report.")] = None,
    only: Annotated[str, typer.Option("-k", metavar="EXPR", help="Select tests, as pytest does.")] = "",
    exit_first: Annotated[bool, typer.Option("-x", help="Stop at the first failure.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the kernel suite on the GPU or the CPU. CI_MATRIX_SMOKE=1 selects a quick part.

    \b
    Example:
      ci-matrix kernels test --from kernels-build --device gpu
    """
    from ci_matrix.reductions import runner
    from ci_matrix.system.driver import find_gpu, require_gpu
    from ci_matrix.toolchain.sanitizer import SANITIZER_VARIABLE, chosen_sanitizer

    _check_destination(junit)
    options = _pytest_options(*runner.parse_shard(shard), only, exit_first)
    gpu = None
    if device is Device.GPU:
        gpu = require_gpu()
    elif device is Device.AUTO:
        gpu = find_gpu()
        if gpu is None:
            print("No GPU was found, so the same kernel source runs on the CPU.", file=sys.stderr)
    if gpu:
        target = runner.gpu_target(gpu, build, chosen_sanitizer())
    else:
        target = runner.cpu_target(build, precompile=not only)
        if os.environ.get(SANITIZER_VARIABLE):
            print("compute-sanitizer needs a GPU, so it takes no part here.", file=sys.stderr)
    program = runner.check_program(target, build)
    outcome = runner.run_suite(target, options, junit)
    has_faults = outcome.failures or outcome.finding or program.status == "failed"
    ok = outcome.passed > 0 and not has_faults
    service.append_summary(runner.summary(target, outcome, program, ok=ok))
    counts = {"passed": outcome.passed, "failed": len(outcome.failures), "skipped": outcome.skipped}
    if as_json:
        place = {"device": target.device, "gpu": gpu.name if gpu else None, "compiler": target.compiler}
        sanitizer = target.sanitizer and {"tool": target.sanitizer.tool, "clean": not outcome.finding}
        extent = {"complete": target.complete, "program": asdict(program), "sanitizer": sanitizer}
        print_json({"ok": ok, **place, **counts, **extent})
    else:
        tally = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        print(*runner.remarks(target, outcome, program), sep="\n")
        print(f"Kernels compiled by {target.compiler}, on {target.name}: {tally}")
    raise typer.Exit(0 if ok else 1)


def _pytest_options(shard: int, shards: int, only: str, exit_first: bool) -> list[str]:
    options = [f"--shard={shard}/{shards}"]
    if only:
        options += ["-k", only]
    if exit_first:
        options.append("-x")
    if os.environ.get("CI_MATRIX_SMOKE", "").strip() == "1":
        options.append("--smoke")
    return options


@app.command()
def bench(
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON list of cases, instead of the standard ones.")
    ] = None,
    sweep: Annotated[int, typer.Option(metavar="N", min=0, max=1000, help="Awkward shapes to add.")] = 60,
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the awkward shapes.")] = 0,
    peers: Annotated[
        bool, typer.Option(help="Time CuPy, PyTorch, torch.compile and JAX, where installed.")
    ] = True,
    build: BuildOption = None,
    chart: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the result as SVG.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time the reductions on the GPU, beside their peers and the memory ceiling.

    \b
    Example:
      ci-matrix kernels bench --chart speed.svg
    """
    from ci_matrix.reductions.bench import report
    from ci_matrix.reductions.bench.awkward import awkward_cases
    from ci_matrix.reductions.bench.cases import STANDARD, read_cases
    from ci_matrix.reductions.bench.chart import draw_chart
    from ci_matrix.reductions.runner import gpu_target
    from ci_matrix.system.driver import require_gpu
    from ci_matrix.system.text import write_atomically

    _check_destination(chart)
    chosen = read_cases(cases) if cases else list(STANDARD)
    chosen += awkward_cases(sweep, seed)
    target = gpu_target(require_gpu(), build)
    # This imports CuPy, which `gpu_target` has only now installed.
    from ci_matrix.reductions.bench.timing import run_benchmark

    result = run_benchmark(chosen, target, build, with_peers=peers)
    if chart:
        write_atomically(chart, draw_chart(result).encode())
    if as_json:
        print_json(report.as_json(result))
    else:
        print(report.table(result))


def _check_destination(file: Path | None) -> None:
    """Refuse an unwritable path before the run, whose result would otherwise be lost."""
    if file and file.is_dir():
        raise InputError("is a folder", place=str(file), hint="Name a file.")
    for parent in file.parents if file else ():
        if parent.is_file():
            raise InputError(f"cannot be written, since {parent} is a file", place=str(file))


app.command("lint")(kernels_lint.command)
