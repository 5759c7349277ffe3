"""What a job does, in order, whichever provider or machine runs it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ci_matrix.catalog import Arch, arch_for, cmake_archs, runs_on, torch_archs, torch_build
from ci_matrix.catalog.defaults import default_archs
from ci_matrix.catalog.versions import is_older
from ci_matrix.model import commands, shipping
from ci_matrix.model.commands import KERNELS_FOLDER, Command, repeated
from ci_matrix.model.entries import Build, Job, Test, shares_artifacts
from ci_matrix.model.generators import needs_cmake, with_its_own_generator
from ci_matrix.model.naming import artifact_folder
from ci_matrix.model.packages import packages_on
from ci_matrix.model.parts import Cache, Step
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.system.packages import Package
from ci_matrix.system.text import numbers

# For all builds together. GitHub keeps 10 GB, and the last run's entries are still there beside the new ones.
_COMPILER_CACHES_MB = 4000


@dataclass(frozen=True)
class SetUpTool:
    """Puts `ci-matrix` on PATH."""


@dataclass(frozen=True)
class SetUpPython:
    version: str


@dataclass(frozen=True)
class Download:
    ids: tuple[str, ...]


@dataclass(frozen=True)
class Upload:
    id: str


@dataclass(frozen=True)
class UploadKept:
    """Stores what `Keep` gathered, also after a failure. Each shard has its own."""

    id: str


@dataclass(frozen=True)
class RestoreObjects:
    """Brings back the compiler cache of an earlier run, except for a tag or a release."""


@dataclass(frozen=True)
class SaveObjects:
    """Stores the compiler cache for later runs of this branch."""


Action = (
    RestoreObjects
    | SaveObjects
    | SetUpTool
    | SetUpPython
    | Download
    | Upload
    | UploadKept
    | Cache
    | Command
    | Step
)


def actions_of(pipeline: Pipeline, job: ResolvedJob) -> list[Action]:
    """Everything after the checkout."""
    work = [*_work(pipeline, job), *_upload_artifacts(pipeline, job)]
    actions = [*_prepare(job), *_around_container(job, work)]
    if isinstance(job.written, Test) and job.written.artifacts:
        actions += [commands.Keep(job.id, tuple(job.written.artifacts)), UploadKept(job.id)]
    if any(isinstance(action, Command) or _calls_the_tool(action) for action in actions):
        actions.insert(0, SetUpTool())
    return [*job.machine.setup, *actions]


def environment_of(job: ResolvedJob) -> dict[str, str]:
    """What the steps see from the start. `cuda install` adds the paths, and the provider the shard."""
    variables: dict[str, object] = {"CI_MATRIX_BUILD": job.build.name if job.build else job.name}
    if job.build and job.combination:
        build = job.build
        archs = job.combination.archs
        optional = {
            "CI_MATRIX_CUDA": build.cuda,
            "CI_MATRIX_PYTHON": build.python,
            "CI_MATRIX_STD": build.std and f"{build.std:02}",
            "CMAKE_GENERATOR": "Ninja" if build.cmake_generator == "ninja" else None,
            "CUDAARCHS": cmake_archs(archs),
            "TORCH_CUDA_ARCH_LIST": torch_archs(archs),
        }
        variables |= {name: value for name, value in optional.items() if value}
        for key, value in sorted(build.all_vars.items()):
            variables[f"CI_MATRIX_{key.upper()}"] = value
        variables |= build.env
    if job.machine.gpu:
        variables["CI_MATRIX_REQUIRE_TESTS"] = "1"
    if job.sanitizer:
        variables["CI_MATRIX_COMPUTE_SANITIZER"] = job.sanitizer
    # GitHub takes two names that differ only in letter case for a duplicate, so the later one wins.
    assignments = [*variables.items(), *job.written.env.items()]
    latest = {name.upper(): (name, str(value)) for name, value in assignments}
    return dict(latest.values())


def reproduce_script(pipeline: Pipeline, job: ResolvedJob) -> str:
    """Prints the command that runs this job elsewhere. An id stands in for a name that needs quotes."""

    def word(name: str, entry: ResolvedJob) -> str:
        return name if re.fullmatch(r"[\w.+-]+", name) else entry.id

    top = pipeline.by_id[job.needs[0]] if job.test_name else job
    command = f"ci-matrix run {word(top.name, top)}"
    if job.test_name:
        command += f" --test {word(job.test_name, job)}"
    elif pipeline.tests_of[job.id]:
        command += " --no-tests"
    if job.shards > 1:
        command += " --shard $CI_MATRIX_SHARD/$CI_MATRIX_SHARDS"
    command += " --no-publish"
    if job.smoke:
        command += "${CI_MATRIX_SMOKE:+ --smoke}"
    return f'echo "Reproduce this job with: {command}"'


def cache_prefix(job: ResolvedJob, cache: Cache, shard: str) -> str:
    """How each key of the cache starts. `shard` is the provider's expression for the shard's number."""
    owner = f"{job.id}-{shard}" if job.shards > 1 else job.id
    number = job.written.caches.index(cache) + 1
    return f"{owner}-cache{number}-"


def in_container(command: str, variables: Iterable[str] = ()) -> str:
    """`variables` names the step's own, which the container could not tell from the host's."""
    return " ".join(["ci-matrix job exec", *repeated("--env", variables), "--", command])


def shell_in_container(step: Step) -> str:
    """The command that runs a step's script, `{0}`, in the job's container."""
    named = {"bash": "bash -eo pipefail {0}", "sh": "sh -e {0}", "python": "python {0}"}
    shell = step.shell or "bash"
    return in_container(named.get(shell, shell), step.env)


def kernel_archs(pipeline: Pipeline, build: ResolvedJob) -> list[Arch]:
    """The code that the test runners' GPUs would load; with none, one architecture proves the compiler."""
    assert build.combination
    assert build.combination.cuda
    archs = build.combination.archs
    release = build.combination.cuda
    loaded = []
    for test in pipeline.tests_of[build.id]:
        gpu = test.machine.gpu
        if test.kernels and gpu:
            arch = runs_on(archs, gpu) or arch_for(release, gpu)
            if arch and arch not in loaded:
                loaded.append(arch)
    return loaded or list(archs[:1] or default_archs(release, ()))


def _calls_the_tool(action: Action) -> bool:
    return isinstance(action, Step) and "ci-matrix" in (action.run or "")


def _prepare(job: ResolvedJob) -> Iterator[Action]:
    written = job.written
    if isinstance(written, Build) and written.free_disk:
        yield commands.FreeDisk()
    if isinstance(written, Build) and written.swap_gb:
        yield commands.AddSwap(written.swap_gb)
    if job.kind == "test" and job.machine.gpu:
        yield commands.CheckDriver(job.build.cuda if job.build else None, job.machine.gpu.name)
    python = written.python if isinstance(written, Job) else job.build and job.build.python
    if python and not job.container:
        yield from _python(job, python)
    yield from written.caches


def _python(job: ResolvedJob, version: str) -> Iterator[Action]:
    image = job.machine.image
    is_hosted = image and image.hosted
    is_cpython = version[0].isdigit()
    make_environment = commands.MakePythonEnvironment(version)
    # On Linux setup-python has CPython only for a few distributions, and not the old releases.
    is_too_old = image and is_cpython and is_older(numbers(version), numbers(image.oldest_python))
    if is_cpython and job.machine.os == "linux" and (not is_hosted or is_too_old):
        yield make_environment
        return
    yield SetUpPython(version)
    if is_cpython and not is_hosted:
        # There the action's Python outlives the job, and pip would keep the last job's wheel.
        yield make_environment


def _around_container(job: ResolvedJob, actions: Sequence[Action]) -> Iterator[Action]:
    if job.container:
        names = [name for name in environment_of(job) if not name.startswith("CI_MATRIX_")]
        yield commands.StartContainer(job.container, gpus=bool(job.machine.gpu), variables=tuple(names))
    yield from actions
    if job.container:
        yield commands.StopContainer()


def _work(pipeline: Pipeline, job: ResolvedJob) -> Iterator[Action]:
    if packages := _packages(job):
        yield commands.InstallPackages(tuple(packages))
    if isinstance(job.written, Build) and job.written.memory_per_compile_gb:
        yield commands.SizeCompiles(job.written.memory_per_compile_gb)
    if not isinstance(job.written, Job):
        yield from job.written.setup
    if job.build and job.build.toolkit != "none":
        yield from _toolchain(job, job.build)
    if needs_cmake(job):
        yield commands.SetUpCMake()
    yield from _torch(job)
    yield from _download_artifacts(pipeline, job)
    yield from shipping.install_wheel(job)
    # These come before the suite, so that the user's errors come first.
    yield from _with_compiler_cache(pipeline, job, _users_work(job))
    yield from shipping.inspect_build(pipeline, job)
    if job.kernels and job.kind == "build":
        yield commands.BuildKernels(tuple(arch.cmake for arch in kernel_archs(pipeline, job)))
    elif job.kernels:
        yield commands.KernelSuite(on_gpu=bool(job.machine.gpu))


def _users_work(job: ResolvedJob) -> Iterator[Action]:
    for step in job.written.steps:
        yield with_its_own_generator(step) if job.machine.os == "windows" else step
    yield from shipping.build_wheel(job)


def _with_compiler_cache(pipeline: Pipeline, job: ResolvedJob, work: Iterable[Action]) -> list[Action]:
    if not (isinstance(job.written, Build) and job.written.compiler_cache):
        return list(work)
    cached_builds = [each for each in pipeline.builds if each.build and each.build.compiler_cache]
    megabytes = max(1, _COMPILER_CACHES_MB // len(cached_builds))
    before: list[Action] = [RestoreObjects(), commands.StartCompilerCache(megabytes)]
    return [*before, *work, commands.ReportCompilerCache(), SaveObjects()]


def _packages(job: ResolvedJob) -> list[Package]:
    """A test also gets its build's, as the programs need those libraries. `packages=[]` turns that off."""
    written = job.written
    packages = packages_on(job.machine.os, written.packages or ())
    if isinstance(written, Test) and job.build:
        wants_none = written.packages is not None and not written.packages
        # Another image may spell them differently.
        has_other_image = written.container not in (None, job.build.container)
        if not wants_none and not has_other_image:
            packages = [*packages_on(job.machine.os, job.build.packages), *packages]
    return list(dict.fromkeys(packages))


def _toolchain(job: ResolvedJob, build: Build) -> Iterator[Command]:
    chosen = job.combination and job.combination.compiler
    preferred = str(chosen) if chosen and not build.compiler else None
    if not build.cuda:
        if job.kind == "build":
            yield commands.SetUpCompiler(build.compiler, preferred)
        return
    build_rules = ["msbuild"] if build.generator == "visual-studio" else []
    sanitizer = ["sanitizer"] if job.sanitizer else []
    toolkit = commands.ToolkitChoice(
        cuda=build.cuda,
        compiler=build.compiler,
        components=tuple(dict.fromkeys([*build.components, *build_rules, *sanitizer])),
        allow_unsupported=build.allow_unsupported,
        compiler_optional=job.kind == "test" and job.machine.gpu is not None,
        stub_driver=build.stub_driver and job.machine.os == "linux" and not job.machine.gpu,
    )
    if build.toolkit == "auto":
        yield commands.InstallToolkit(toolkit, preferred, cached=build.cache_toolkit and not job.container)
    yield commands.VerifyToolkit(toolkit, export=build.toolkit == "preinstalled")


def _torch(job: ResolvedJob) -> Iterator[Command]:
    combination = job.combination
    if combination and combination.torch:
        build = torch_build(combination)
        yield commands.InstallTorch(
            combination.torch.version, build.index if build else "cpu", combination.python
        )


def _download_artifacts(pipeline: Pipeline, job: ResolvedJob) -> Iterator[Action]:
    needed = [pipeline.by_id[id] for id in job.needs]
    if job.kind == "test":
        if shares_artifacts(needed[0].written) or _artifact_paths(pipeline, needed[0]):
            yield Download(job.needs)
            yield commands.Unpack(needed[0].id)
    elif sources := [each for each in needed if shares_artifacts(each.written)]:
        yield Download(tuple(source.id for source in sources))
        for source in sources:
            yield commands.Unpack(source.id, into=artifact_folder(source.name))


def _upload_artifacts(pipeline: Pipeline, job: ResolvedJob) -> Iterator[Action]:
    paths = _artifact_paths(pipeline, job)
    if paths or shares_artifacts(job.written):
        has_wheel = isinstance(job.written, Build) and bool(job.written.wheel)
        yield commands.Pack(job.id, tuple(paths), has_wheel)
        yield Upload(job.id)


def _artifact_paths(pipeline: Pipeline, job: ResolvedJob) -> list[str]:
    if isinstance(job.written, Test):
        return []
    paths = list(job.written.artifacts)
    if any(test.kernels and test.machine.gpu for test in pipeline.tests_of[job.id]):
        paths.append(KERNELS_FOLDER)
    return paths
