"""Which jobs a local run takes, and the steps of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ci_matrix.catalog import Gpu, arch_for, parse_archs, runs_on
from ci_matrix.errors import InputError, suggest
from ci_matrix.model import actions, commands
from ci_matrix.model.parts import Step
from ci_matrix.model.resolved import Pipeline, ResolvedJob


@dataclass(frozen=True)
class LocalStep:
    action: commands.Command | Step
    obstacle: str | None = None  # why it cannot run here

    @property
    def step(self) -> Step:
        if isinstance(self.action, Step):
            return self.action
        return Step(
            self.action.script, env=self.action.env, condition="always()" if self.action.always else None
        )

    @property
    def on_host(self) -> bool:
        return self.action.on_host


@dataclass(frozen=True)
class LocalJob:
    job: ResolvedJob
    shard: int = 1
    shards: int = 1
    smoke: bool = False

    @property
    def title(self) -> str:
        if self.smoke:
            return f"{self.job.name} (smoke)"
        if self.shards > 1:
            return f"{self.job.name} (shard {self.shard})"
        return self.job.name

    @property
    def variables(self) -> dict[str, str]:
        variables = {"CI_MATRIX_SHARD": str(self.shard), "CI_MATRIX_SHARDS": str(self.shards)}
        if self.smoke:
            variables["CI_MATRIX_SMOKE"] = "1"
        return variables | actions.environment_of(self.job)


@dataclass(frozen=True)
class Request:
    name: str
    tests: tuple[str, ...] | None = None  # None: all of them
    shard: str | None = None
    smoke: bool = False
    reuse: bool = False  # the artifacts of the last run, in place of running what makes them


def jobs_to_run(pipeline: Pipeline, request: Request) -> list[LocalJob]:
    target = _find(request.name, {job.name: job for job in pipeline.jobs}, "build or job")
    tests = pipeline.tests_of[target.id]
    if target.kind == "test":
        tests = [target]
        target = pipeline.by_id[target.needs[0]]
    elif request.tests is not None:
        by_name = {str(test.test_name): test for test in tests}
        tests = [_find(name, by_name, "test") for name in request.tests]
    needed = {target.id}
    for job in reversed(pipeline.jobs):
        if job.id in needed:
            needed.update(job.needs)
    if request.reuse:
        needed = set() if tests else {target.id}
    jobs = [LocalJob(job) for job in pipeline.jobs if job.id in needed]
    for test in tests:
        jobs += _shards(test, request)
    return jobs


def _find(name: str, jobs: dict[str, ResolvedJob], kind: str) -> ResolvedJob:
    for known, job in jobs.items():
        if name.strip().lower() in (known.lower(), job.id.lower()):
            return job
    raise InputError(f"there is no {kind} named {name!r}", hint=suggest(name, jobs))


def _shards(test: ResolvedJob, request: Request) -> list[LocalJob]:
    if request.smoke and test.smoke:
        return [LocalJob(test, smoke=True)]
    if request.shard is None:
        return [LocalJob(test, shard, test.shards) for shard in range(1, test.shards + 1)]
    if given := re.fullmatch(r"(\d+)(?:/(\d+))?", request.shard.strip()):
        shard = int(given[1])
        shards = int(given[2] or test.shards)
        if 1 <= shard <= shards:
            return [LocalJob(test, shard, shards)]
    raise InputError(f"{test.name} has no shard {request.shard!r}", hint=f"Write --shard 1/{test.shards}.")


def steps_as_in_ci(pipeline: Pipeline, job: ResolvedJob) -> Iterator[LocalStep]:
    """The tool is here already, and caches and uploads have no meaning on one machine."""
    for action in actions.actions_of(pipeline, job):
        match action:
            case actions.SetUpPython(version):
                yield LocalStep(commands.MakePythonEnvironment(version))
            case Step() if action.uses:
                yield LocalStep(action, obstacle="only GitHub can run an action")
            case Step() | commands.Command():
                yield LocalStep(action)


def steps_here(
    pipeline: Pipeline, job: ResolvedJob, gpu: Gpu | None, *, in_place: bool
) -> Iterator[LocalStep]:
    """CI's steps, fitted to this machine's GPU or the lack of one, and to the user's own working tree."""
    lacks_gpu = job.kind == "test" and job.machine.gpu is not None and gpu is None
    own_arch = _arch_for(job, gpu)
    for local in steps_as_in_ci(pipeline, job):
        match action := local.action:
            case commands.BuildKernels(archs) if own_arch and own_arch not in archs:
                yield LocalStep(replace(action, archs=(*archs, own_arch)))
            case commands.Unpack(into=None) if in_place:
                yield LocalStep(replace(action, keep_tracked=True))
            case commands.CheckDriver() if gpu:  # this machine's GPU need not be the runner's
                yield LocalStep(replace(action, gpu=None))
            case _ if lacks_gpu:
                yield _without_a_gpu(local)
            case _:
                yield local


def _without_a_gpu(local: LocalStep) -> LocalStep:
    match action := local.action:
        case commands.KernelSuite():
            return LocalStep(replace(action, on_gpu=False))
        case commands.StartContainer():
            return LocalStep(replace(action, gpus=False))
        case Step() | commands.CheckDriver():
            return replace(local, obstacle="this machine has no GPU")
        case _:
            return local


def widened_for(pipeline: Pipeline, job: ResolvedJob, gpu: Gpu | None) -> ResolvedJob | None:
    """The job with this GPU's architecture added, if its GPU tests could not run the user's code without."""
    combination = job.combination
    tests = [job] if job.kind == "test" else pipeline.tests_of[job.id]
    has_steps_on_a_gpu = any(test.machine.gpu and test.written.steps for test in tests)
    if not gpu or not combination or not has_steps_on_a_gpu:
        return None
    # With no list, the project's own build chooses.
    if not combination.archs or runs_on(combination.archs, gpu):
        return None
    arch = _arch_for(job, gpu)
    if not arch:
        return None
    archs = parse_archs([*(each.cmake for each in combination.archs), arch])
    return replace(job, combination=replace(combination, archs=archs))


def _arch_for(job: ResolvedJob, gpu: Gpu | None) -> str | None:
    release = job.combination and job.combination.cuda
    arch = arch_for(release, gpu) if release and gpu else None
    return arch.cmake if arch else None
