"""Judging resolved jobs: the catalog's rules, and the mistakes that show only when all are known."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ci_matrix.catalog import Catalog, Combination, Problem, judge
from ci_matrix.catalog.torch import TORCH_VERSION
from ci_matrix.cxx.used_headers import includes_any
from ci_matrix.model.entries import Build, shares_artifacts
from ci_matrix.model.generators import generator_warnings
from ci_matrix.model.naming import artifact_folder
from ci_matrix.model.resolved import Finding, ResolvedJob
from ci_matrix.model.resolving import HOSTED_LIMIT
from ci_matrix.model.shipping import wheel_warnings
from ci_matrix.system.text import first_few

_HOSTED_LABEL = re.compile(r"(?i)(ubuntu|windows)-([\d.]+|latest)")


def compatibility(
    catalog: Catalog, entry: ResolvedJob, tests: Sequence[ResolvedJob], root: Path
) -> Iterator[Finding]:
    combination = entry.combination or Combination(runner=", ".join(entry.machine.labels))
    waived = bool(entry.build and entry.build.allow_unsupported)
    for problem in judge(catalog, replace(combination, cmake=_runners_cmake(entry))):
        headers = problem.condition.headers if problem.condition else ()
        if headers and not includes_any(root, headers):
            continue
        job = tests[problem.field] if isinstance(problem.field, int) else entry
        yield _finding(problem, job, waived)

    # A PyTorch in vars is the user's to install, so what is wrong with it stops nothing.
    with_torch = with_torch_from_vars(catalog, combination, entry.build)
    if with_torch == combination:
        return
    for problem in judge(catalog, with_torch):
        if problem.rule.startswith("torch-"):
            yield Finding("warning", entry.place, problem.message, problem.remedy, entry.name)


def _runners_cmake(job: ResolvedJob) -> str | None:
    """The version on the runner's image, if the job's steps call CMake and bring none of their own."""
    if job.container or not job.machine.image:
        return None
    steps = "\n".join(f"{step.run or ''} {step.uses or ''}" for step in job.own_steps)
    if "cmake " not in steps:
        return None
    installs_its_own = re.search(r"(install|setup|get)\b.*cmake|cmake==", steps)
    return None if installs_its_own else job.machine.image.cmake


def with_torch_from_vars(catalog: Catalog, combination: Combination, build: Build | None) -> Combination:
    if not build:
        return combination
    variables = {name.lower(): str(value) for name, value in build.vars.items()}
    if TORCH_VERSION.fullmatch(variables.get("torch", "")):
        return replace(combination, torch=catalog.torch(variables["torch"]))
    return combination


def _finding(problem: Problem, job: ResolvedJob, waived: bool) -> Finding:
    if waived and problem.waivable and problem.severity == "error":
        message = f"{problem.message} (waived by allow_unsupported)"
        return Finding("warning", job.place, message, problem.remedy, job.name)
    return Finding(problem.severity, job.place, problem.message, problem.remedy, job.name)


def without_repeats(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One line of a matrix can give dozens of builds the same problem."""
    subjects: dict[Finding, list[str]] = {}
    for finding in findings:
        names = subjects.setdefault(replace(finding, subject=""), [])
        if finding.subject:
            names.append(finding.subject)
    return tuple(replace(finding, subject=first_few(names, 3)) for finding, names in subjects.items())


def mistakes(jobs: Sequence[ResolvedJob]) -> Iterator[Finding]:
    """What makes the definitions unusable, whatever the catalog says."""
    first_by_id: dict[str, ResolvedJob] = {}
    for job in jobs:
        first = first_by_id.setdefault(job.id.lower(), job)
        if first is not job:
            alike = "" if first.name == job.name else f" as {first.name!r}"
            message = f"duplicate name {job.name!r}, first used{alike} at {first.place}"
            yield Finding("error", job.place, message, "Give one of them another name=.")
        needed = [first_by_id[id.lower()] for id in job.needs if id.lower() in first_by_id]
        mistakes = [*_mistakes_in(job), *_runner_mistakes(job), *_shared_folders(needed)]
        for message, remedy in mistakes:
            yield Finding("error", job.place, message, remedy, job.name)


def _mistakes_in(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    """Each is a message and its remedy."""
    machine = job.machine
    steps = job.own_steps
    step_ids = Counter(step.id.lower() for step in steps if step.id)
    for id, count in step_ids.items():
        if count > 1:
            yield f"{count} steps have the id {id!r}", ""
    has_docker_action = any(step.uses and step.uses.startswith("docker://") for step in steps)
    if machine.os != "linux" and (job.container or has_docker_action):
        yield "a container needs a Linux runner", ""
    needs_windows = any(step.shell in ("powershell", "cmd") for step in steps)
    if needs_windows and machine.os != "windows":
        yield "only Windows has the shells powershell and cmd", "Use bash or pwsh."
    if not job.container:
        return
    if any(step.shell == "pwsh" and not step.on_host for step in steps):
        yield "a step in a container cannot use the shell pwsh", "Call it from a bash step."
    cached_paths = [path for cache in job.written.caches for path in cache.paths]
    for path in cached_paths:
        if path.startswith(("~", "/")) or ".." in PurePosixPath(path).parts:
            yield f"the container does not see the cache {path!r}", "Keep the folder inside the checkout."


def _shared_folders(needed: Sequence[ResolvedJob]) -> Iterator[tuple[str, str]]:
    sources = [each for each in needed if shares_artifacts(each.written)]
    folders = Counter(artifact_folder(source.name).lower() for source in sources)
    for folder, count in folders.items():
        if count > 1:
            yield f"{count} of its needs would put their artifacts in {folder}", "Rename one of them."


def _runner_mistakes(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    written = job.written
    machine = job.machine
    hosted = [label for label in machine.labels if _HOSTED_LABEL.fullmatch(label)]
    if len(hosted) > 1:
        remedy = "A list of labels describes one machine, and is no axis. Give each build its own runner."
        yield f"no runner is both {hosted[0]} and {hosted[1]}", remedy
    if isinstance(written, Build) and written.swap_gb and machine.os != "linux":
        yield "swap_gb works only on Linux", ""
    is_hosted = machine.image and machine.image.hosted and machine.image.provider == "github"
    if is_hosted and job.timeout > HOSTED_LIMIT:
        yield f"GitHub stops a job on its own runners after {HOSTED_LIMIT} minutes", "Lower the timeout."


def warnings(jobs: Sequence[ResolvedJob]) -> Iterator[Finding]:
    """What works, though probably not as it was meant to."""
    needed_by: dict[str, str] = {}  # For each id, a job that needs it and runs on pull requests.
    for job in reversed(jobs):
        on_pull_requests = job.when is not None and job.when.pull_request
        if job.when and not on_pull_requests and job.id in needed_by:
            cause = f"{needed_by[job.id]} needs it"
            message = f"{job.name} runs on pull requests although its `when` leaves them out: {cause}"
            yield Finding("warning", job.place, message)
        if on_pull_requests or job.id in needed_by:
            needed_by.update(dict.fromkeys(job.needs, job.name))
    for job in jobs:
        for message, remedy in (
            *_warnings_about(job),
            *_runner_warnings(job),
            *generator_warnings(job),
            *wheel_warnings(job),
        ):
            yield Finding("warning", job.place, message, remedy, job.name)


def _warnings_about(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    filtered = [when for when in job.whens if when.paths]
    if not all(when.pull_request or when.branches for when in filtered):
        yield "paths narrows only pull requests and branch pushes, and neither is on", ""
    if job.container and job.container.password and "${{" not in job.container.password:
        yield "the container's password is written into the workflow", "Use '${{ secrets.NAME }}'."
    setup_scripts = [step.run or "" for step in job.machine.setup]
    if any(re.search(r"(?m)^\s*ci-matrix ", script) for script in setup_scripts):
        yield "its runner's setup calls ci-matrix, which is installed only after it", "Use the job's setup."
    if job.kind != "test":
        return
    label_says_gpu = re.search(r"(?i)(?<!no)(?<!no[-_.])gpu", " ".join(job.machine.labels))
    if label_says_gpu and not job.machine.gpu:
        yield "its runner names no GPU, so it tests on the CPU", "Write Runner(label, gpu='T4') or the like."
    if not job.kernels and not job.written.steps:
        yield "it has no steps and does not run the kernel suite, so it tests nothing", ""


def _runner_warnings(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    machine = job.machine
    if not machine.image and len(machine.labels) == 1 and _HOSTED_LABEL.fullmatch(machine.labels[0]):
        yield f"the catalog does not know the runner {machine.labels[0]}", "If it is mistyped, no job starts."
    labels = " ".join(machine.labels).lower()
    words = set(re.findall(r"[a-z]+", labels))
    other = {"linux": "windows", "windows": "linux"}.get(machine.os)
    if other in words and machine.os not in words and "${{" not in labels:
        yield f"it is for {machine.os}, and its runner's label says {other}", "Check os= and the runner."
    lacks_cuda = machine.image and machine.image.hosted and not machine.image.gpu and not job.container
    expects_cuda = job.build and job.build.cuda and job.build.toolkit == "preinstalled"
    if lacks_cuda and expects_cuda and job.own_steps == list(job.written.steps):
        yield f"{machine.labels[0]} has no preinstalled CUDA", "Give it a container, or leave toolkit out."
