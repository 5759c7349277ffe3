"""The steps that make a build's wheel, inspect what it made, and install the wheel in its tests."""

from collections.abc import Iterator
from dataclasses import dataclass

from ci_matrix.catalog import Combination, torch_build
from ci_matrix.catalog.versions import parse_version
from ci_matrix.model.commands import Command, flag, option, repeated
from ci_matrix.model.entries import Build
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.model.wheel import Wheel
from ci_matrix.wheels.naming import WHEEL_FOLDER, Variant

STARTED_VARIABLE = "CI_MATRIX_JOB_STARTED"  # seconds since 1970, from `run`
NOTES_FILE = "ci-matrix-device-code.txt"  # in the job's scratch folder, for the summary of `run`


@dataclass(frozen=True)
class BuildWheel(Command):
    wheel: Wheel
    variant: Variant
    python: str | None
    title = "Build the wheel"

    def words(self) -> list[str]:
        wheel = self.wheel
        naming = None if wheel.naming == "local" else wheel.naming
        words = [
            *("wheels", "build", "--out", WHEEL_FOLDER, "--cuda", self.variant.cuda or "none"),
            *option("--torch", self.variant.torch),
            *option("--python", self.python),
            *option("--naming", naming),
            *option("--manylinux", wheel.manylinux),
            *repeated("--bundle", wheel.bundle),
        ]
        if wheel.folder != ".":
            words += ["--", wheel.folder]
        return words


@dataclass(frozen=True)
class InstallWheel(Command):
    build_id: str
    extras: tuple[str, ...]
    python: str | None
    title = "Install the wheel"

    def words(self) -> list[str]:
        options = [*repeated("--extra", self.extras), *option("--python", self.python)]
        return ["job", "install-wheel", self.build_id, *options]


@dataclass(frozen=True)
class InspectBuild(Command):
    artifacts: tuple[str, ...]
    has_wheel: bool
    is_strict: bool
    archs: tuple[str, ...]
    gpus: tuple[tuple[str, str | None], ...]  # each with its driver
    glibc: str | None
    exceptions: tuple[str, ...]
    title = "Inspect the device code"

    def words(self) -> list[str]:
        gpus = [f"{gpu}@{driver}" if driver else gpu for gpu, driver in self.gpus]
        words = [
            "job",
            "inspect",
            *flag("--strict", self.is_strict),
            *flag("--wheel", self.has_wheel),
            *repeated("--arch", self.archs),
            *repeated("--gpu", gpus),
            *option("--glibc", self.glibc),
            *repeated("--except", self.exceptions),
        ]
        if self.artifacts:
            words += ["--", *self.artifacts]
        return words


def install_wheel(job: ResolvedJob) -> Iterator[Command]:
    build = job.build
    if job.kind == "test" and build and isinstance(build.wheel, Wheel):
        yield InstallWheel(job.needs[0], tuple(build.wheel.test_extras), build.python)


def build_wheel(job: ResolvedJob) -> Iterator[Command]:
    build = job.written
    if isinstance(build, Build) and isinstance(build.wheel, Wheel):
        yield BuildWheel(build.wheel, Variant(build.cuda, build.torch), build.python)


def inspect_build(pipeline: Pipeline, job: ResolvedJob) -> Iterator[Command]:
    build = job.written
    combination = job.combination
    if not isinstance(build, Build) or not combination:
        return
    is_wanted = build.has_steps if build.inspect is None else build.inspect
    if not build.cuda or not is_wanted:
        return

    tests = pipeline.tests_of[job.id]
    gpus = [(test.machine.gpu.name, test.machine.driver) for test in tests if test.machine.gpu]
    glibcs = [test.machine.glibc for test in tests if test.machine.glibc and not test.container]
    yield InspectBuild(
        artifacts=tuple(build.artifacts),
        has_wheel=bool(build.wheel),
        is_strict=bool(build.inspect or build.wheel),
        # A list that the user did not write is only an offer to the project's own build.
        archs=tuple(arch.cmake for arch in combination.archs) if build.archs else (),
        gpus=tuple(dict.fromkeys(gpus)),
        glibc=min(glibcs, key=parse_version, default=None),
        exceptions=tuple(build.inspect_except),
    )


def wheel_warnings(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    """Each is a message and its remedy."""
    build = job.written
    combination = job.combination
    if not isinstance(build, Build) or not isinstance(build.wheel, Wheel) or not combination:
        return
    if job.container:
        machine = "container"
        glibc = combination.image.glibc if combination.image else None
    else:
        machine = "runner"
        glibc = job.machine.glibc
    level = build.wheel.manylinux
    if level and glibc and parse_version(level.replace("_", ".")) < parse_version(glibc):
        message = (
            f"its {machine} has glibc {glibc}, so its wheel may need more than manylinux_{level} promises"
        )
        yield message, "Build it in a container of that level, or leave manylinux out."
    yield from _abi_warnings(combination)


def _abi_warnings(combination: Combination) -> Iterator[tuple[str, str]]:
    """An extension takes its PyTorch's C++ ABI, and the builds of one release may differ in that."""
    torch = combination.torch
    ours = torch_build(combination)
    # The catalog knows the ABI only for Linux on x64.
    if not torch or not ours or (combination.os, combination.cpu) != ("linux", "x64"):
        return
    builds = torch.builds or ()
    on_pypi = next((build for build in builds if build.cuda == torch.pypi_cuda), None)
    if on_pypi and {ours.cxx11_abi, on_pypi.cxx11_abi} == {True, False}:
        message = (
            f"PyTorch {torch.version}+{ours.index} has another C++ ABI than PyPI's build ({on_pypi.index}), "
            f"so this wheel will not import after a plain `pip install torch=={torch.version}`"
        )
        yield message, f"Have its users take PyTorch from the {ours.index} index, or use CUDA {on_pypi.cuda}."
