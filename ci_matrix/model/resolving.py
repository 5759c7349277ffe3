"""Turning one build, with its tests, or one free-form job into resolved jobs."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ci_matrix.catalog import Catalog, Combination, Release, TestTarget, complete, parse_archs, parse_compiler
from ci_matrix.catalog.components import check_components
from ci_matrix.catalog.containers import ContainerImage
from ci_matrix.catalog.defaults import count_problems
from ci_matrix.errors import InputError
from ci_matrix.model.containers import Container
from ci_matrix.model.entries import Build, Job, Test
from ci_matrix.model.loading import describe
from ci_matrix.model.naming import derived_labels, is_for_releases_only, job_id
from ci_matrix.model.ordering import needed_names
from ci_matrix.model.parts import Runner, When, widest_when
from ci_matrix.model.resolved import Machine, ResolvedJob

HOSTED_LIMIT = 360  # minutes, on GitHub's own runners
_USUAL_MINUTES = {"build": 15, "test": 10, "job": 5}


class Resolver:
    def __init__(self, catalog: Catalog, default_branch: str, root: Path) -> None:
        self._catalog = catalog
        self._root = root
        literal_branch = re.sub(r"[+!]", r"\\\g<0>", default_branch)
        self._usual_when = When(pull_request=True, branches=[literal_branch])

    def build(self, build: Build) -> list[ResolvedJob]:
        release = self._catalog.release(build.cuda) if build.cuda else None
        combination = self._best_combination(build, release)
        if build.project_chooses_archs:
            combination = replace(combination, archs=())
        machine = self._machine(build.runner or combination.runner, build)
        labels = () if is_for_releases_only(_when(build)) else derived_labels(build, release)
        resolved = replace(
            self._entry(build, build.name, machine),
            build=build,
            combination=combination,
            derived_labels=labels,
            kernels=_compiles_kernels(build),
        )
        tests = [self._test(test, resolved) for test in build.tests]
        with_suite = set()
        if resolved.kernels:
            with_suite = _one_for_each_runner([test for test in tests if not test.sanitizer])
            with_suite |= {test.id for test in tests if test.sanitizer}
        return [resolved, *(replace(test, kernels=test.id in with_suite) for test in tests)]

    def job(self, job: Job) -> list[ResolvedJob]:
        runner = job.runner or complete(self._catalog, Combination(os="linux")).runner
        return [self._entry(job, job.name, self._machine(runner, None))]

    def _test(self, test: Test, build: ResolvedJob) -> ResolvedJob:
        machine = self._machine(test.runner, build.build) if test.runner else build.machine
        name = test.name or (machine.gpu.name if machine.gpu else "cpu")
        if test.sanitizer:
            _check_sanitizer(test, build, machine)
        return replace(
            self._entry(test, f"{build.name} / {name}", machine),
            needs=(build.id,),
            build=build.build,
            combination=build.combination,
            derived_labels=() if is_for_releases_only(_when(test)) else build.derived_labels,
        )

    def _entry(self, written: Build | Test | Job, name: str, machine: Machine) -> ResolvedJob:
        kind = _kind(written)
        minutes = _USUAL_MINUTES[kind] if written.minutes is None else written.minutes
        usual_when = None if kind == "test" else self._usual_when
        needs = [] if isinstance(written, Test) else needed_names(written)
        return ResolvedJob(
            id=job_id(name),
            name=name,
            kind=kind,
            place=describe(written.origin, self._root),
            written=written,
            machine=machine,
            when=_when(written) or usual_when,
            needs=tuple(map(job_id, needs)),
            minutes=minutes,
            timeout=written.timeout or _default_timeout(minutes),
        )

    def _best_combination(self, build: Build, newest: Release | None) -> Combination:
        """A preinstalled "13" may be any 13.x, so the series that fits best is the one judged."""
        releases = [newest]
        if build.toolkit != "auto" and len(build.cuda_version) == 1:
            series = [each for each in self._catalog.series if each.number[:1] == build.cuda_version]
            releases = [*reversed(series)] or releases
        combinations = []
        refusals = []
        for release in releases:
            try:
                combinations.append(complete(self._catalog, self._combination(build, release)))
            except InputError as error:
                refusals.append(error)
        if not combinations:
            raise refusals[0]
        if len(combinations) == 1:
            return combinations[0]
        return min(combinations, key=lambda combination: count_problems(self._catalog, combination))

    def _combination(self, build: Build, release: Release | None) -> Combination:
        if release and build.components:
            check_components(build.components, release, build.os)
        machine = self._machine(build.runner, build) if build.runner else None
        if machine and (machine.os, machine.cpu) != (build.os, build.cpu) and not machine.image:
            raise InputError(
                f"the build is for {build.os} {build.cpu}, and its runner is {machine.os} {machine.cpu}"
            )
        compiler = parse_compiler(build.compiler) if build.compiler else None
        archs = parse_archs(build.archs, release) if release and not build.project_chooses_archs else ()
        torch = self._catalog.torch(build.torch) if build.torch else None
        tests = tuple(self._target(test, build) for test in build.tests)
        return Combination(
            os=build.os,
            cpu=build.cpu,
            cuda=release,
            compiler=compiler,
            archs=archs,
            std=build.std,
            torch=torch,
            python=build.python,
            runner=", ".join(machine.labels) if machine else None,
            container=bool(build.container),
            glibc=machine.glibc if machine else None,
            preinstalled=build.toolkit != "auto",
            tests=tests,
            image=self._image(build.container),
            generated=True,
            own_code=bool(build.has_steps or build.artifacts) or not _compiles_kernels(build),
        )

    def _target(self, test: Test, build: Build) -> TestTarget:
        runner = test.runner or build.runner
        if not runner:
            return TestTarget(test.name)
        machine = self._machine(runner, build)
        # The bundled kernels travel as device code, which needs none of the host's libraries.
        in_container = test.container or build.container
        runs_programs = bool(build.has_steps or build.artifacts) and not in_container
        return TestTarget(
            name=test.name,
            runner=", ".join(machine.labels),
            os=machine.os,
            cpu=machine.cpu,
            gpu=machine.gpu,
            driver=machine.driver,
            glibc=machine.glibc if runs_programs else None,
            has_setup=bool(machine.setup),
            image=self._image(test.container or build.container),
            cuda_compat=machine.cuda_compat,
        )

    def _image(self, container: Container | str | None) -> ContainerImage | None:
        return self._catalog.container(str(container)) if container else None

    def _machine(self, runner: Runner | str | None, build: Build | None) -> Machine:
        if runner is None:
            raise InputError("the catalog has no hosted runner for this system", hint="Give it a runner.")
        runner = Runner(runner) if isinstance(runner, str) else runner
        labels = tuple(runner.label)
        image = self._catalog.image(labels[0]) if len(labels) == 1 else None
        gpu = runner.gpu or (image and image.gpu)
        known_price = image.cost_per_minute if image else None
        known_glibc = image.glibc if image else None
        platform = image or build  # whichever says what the runner leaves out
        usual_os = platform.os if platform else _system_in(labels)
        usual_cpu = platform.cpu if platform else "x64"
        return Machine(
            labels=labels,
            os=runner.os or usual_os,
            cpu=runner.cpu or usual_cpu,
            gpu=self._catalog.gpu(gpu) if gpu else None,
            driver=runner.driver,
            cost_per_minute=known_price if runner.cost_per_minute is None else runner.cost_per_minute,
            image=image,
            setup=tuple(runner.setup),
            glibc=runner.glibc or known_glibc,
            cuda_compat=runner.cuda_compat,
        )


def _when(written: Build | Test | Job) -> When | None:
    return widest_when(written.when) if isinstance(written.when, Sequence) else written.when


def _kind(written: Build | Test | Job) -> Literal["build", "test", "job"]:
    if isinstance(written, Build):
        return "build"
    return "test" if isinstance(written, Test) else "job"


def _default_timeout(minutes: float) -> int:
    """Three times the estimate if a hosted runner allows that, and at least the estimate and an hour."""
    generous = min(3 * minutes, HOSTED_LIMIT)
    return math.ceil(max(generous, minutes, 60))


def _system_in(labels: Sequence[str]) -> str:
    text = " ".join(labels).lower()
    for os in ("windows", "macos"):
        if os in text:
            return os
    return "linux"


def _compiles_kernels(build: Build) -> bool:
    by_default = build.toolkit != "none" and bool(build.tests or not build.has_steps)
    return bool(build.cuda) and (by_default if build.kernels is None else build.kernels)


def _check_sanitizer(test: Test, build: ResolvedJob, machine: Machine) -> None:
    if not machine.gpu:
        hint = "Give the test a Runner with a gpu."
        raise InputError(f"sanitizer={test.sanitizer!r} needs a GPU, and this test has none", hint=hint)
    if build.build and build.build.cuda and build.build.cuda_version < (11,):
        raise InputError(f"compute-sanitizer came with CUDA 11.0, and this build has {build.build.cuda}")


def _one_for_each_runner(tests: Sequence[ResolvedJob]) -> set[str]:
    """The tests that run the suite: on each runner, the one that runs most often."""

    def rarity(test: ResolvedJob) -> int:
        if test.when is None:
            return 0
        return 1 if test.when.pull_request else 2

    chosen: dict[tuple[str, ...], str] = {}
    for test in sorted(tests, key=rarity):
        chosen.setdefault(test.machine.labels, test.id)
    return set(chosen.values())
