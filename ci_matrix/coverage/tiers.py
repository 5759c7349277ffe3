"""Which toolchains each tier builds, and which builds add nothing to their tier."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from ci_matrix.catalog import Combination
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.plan.dry_run import describe_event
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, select
from ci_matrix.system.tables import Document, Table

TIERS = {"pull_request": Event(), "push": Event("push"), "schedule": Event("schedule")}
_SETTINGS = (
    "std",
    "python",
    "vars",
    "container",
    "toolkit",
    "components",
    "setup",
    "steps",
    "env",
    "torch",
    "packages",
)


@dataclass(frozen=True)
class Member:
    build: ResolvedJob
    adds: tuple[str, ...]  # what the rest of the tier lacks; empty if the build adds nothing
    covered_by: tuple[str, ...]  # the builds that make it redundant


def toolchain_of(job: ResolvedJob) -> Combination:
    return job.combination or Combination()


def tiers_of(pipeline: Pipeline, ruleset: Ruleset) -> dict[str, list[Member]]:
    return {name: _Tier(pipeline, ruleset, event).members() for name, event in TIERS.items()}


class _Tier:
    """A build's work is its toolchain and settings, with each architecture, test and dependant in turn."""

    def __init__(self, pipeline: Pipeline, ruleset: Ruleset, event: Event) -> None:
        running = select(ruleset, event).selected
        # A build that runs less often than another cannot stand in for it.
        self._frequency = "schedule" if event.kind == "schedule" else "paths"
        self._builds = [build for build in pipeline.builds if build.id in running]
        self._extras = {build.id: list(_extras(pipeline, build, running)) for build in self._builds}
        for job in pipeline.jobs:
            if job.id not in running or job.kind == "test":
                continue
            for need in job.needs:
                if need in self._extras:
                    self._extras[need].append((f"what {job.name} needs", need))
        self._work = {build.id: self._work_of(build) for build in self._builds}

    def members(self) -> list[Member]:
        kept = self._without_redundant()
        kept_ids = {build.id for build in kept}
        done_by: dict[Hashable, str] = {}
        builds_with: Counter[str] = Counter()
        for build in kept:
            builds_with.update(self._traits(build))
            for work in self._work[build.id]:
                done_by.setdefault(work, build.name)

        members = []
        for build in self._builds:
            if build.id in kept_ids:
                unique = tuple(trait for trait in self._traits(build) if builds_with[trait] == 1)
                members.append(Member(build, adds=unique or ("this combination",), covered_by=()))
            else:
                others = {done_by[work] for work in self._work[build.id]}
                members.append(Member(build, adds=(), covered_by=tuple(sorted(others))))
        return members

    def _without_redundant(self) -> list[ResolvedJob]:
        """One at a time, the smallest and latest first, so that all the marked ones can go together."""
        times_done = Counter(work for build in self._builds for work in self._work[build.id])
        redundant = set()
        largest_first = sorted(self._builds, key=lambda build: -len(self._work[build.id]))
        for build in reversed(largest_first):
            if all(times_done[work] > 1 for work in self._work[build.id]):
                times_done.subtract(self._work[build.id])
                redundant.add(build.id)
        return [build for build in self._builds if build.id not in redundant]

    def _work_of(self, build: ResolvedJob) -> set[Hashable]:
        frequency = [getattr(when, self._frequency) for when in build.whens]
        values = [getattr(build.written, name) for name in _SETTINGS]
        settings = repr([frequency, *values])
        axes = _axes(build)
        extras = (None, *self._extras[build.id])
        return {(*axes, settings, extra) for extra in extras}

    def _traits(self, build: ResolvedJob) -> list[str]:
        titles = [title for title, _ in self._extras[build.id]]
        return list(dict.fromkeys([*_axes(build), *titles]))


def _axes(build: ResolvedJob) -> tuple[str, str, str]:
    toolchain = toolchain_of(build)
    system = str(toolchain.os)
    if toolchain.cpu != "x64":
        system += f"-{toolchain.cpu}"
    toolkit = f"CUDA {toolchain.cuda}" if toolchain.cuda else "no CUDA"
    compiler = str(toolchain.compiler or "unknown")
    return system, toolkit, compiler


def _extras(pipeline: Pipeline, build: ResolvedJob, running: frozenset[str]) -> Iterator[tuple[str, str]]:
    """Each has a title, and what else sets it apart."""
    for arch in toolchain_of(build).archs:
        yield f"sm_{arch.name}", ""
        if arch.ptx:
            yield f"PTX for sm_{arch.name}", ""
    for test in pipeline.tests_of[build.id]:
        if test.id in running:
            settings = repr([test.machine.labels, test.container, test.written.steps, test.written.env])
            device = test.machine.gpu.name if test.machine.gpu else "the CPU"
            yield f"tests on {device}", settings


def as_json(tiers: dict[str, list[Member]]) -> dict[str, object]:
    document: dict[str, object] = {}
    for name, members in tiers.items():
        document[name] = [_member_as_json(member) for member in members]
    return document


def _member_as_json(member: Member) -> dict[str, object]:
    toolchain = toolchain_of(member.build)
    return {
        "build": member.build.name,
        "os": toolchain.os,
        "cpu": toolchain.cpu,
        "cuda": toolchain.cuda and toolchain.cuda.version,
        "compiler": toolchain.compiler and str(toolchain.compiler),
        "archs": [str(arch) for arch in toolchain.archs],
        "redundant": not member.adds,
        "adds": member.adds,
        "covered_by": member.covered_by,
    }


def as_document(tiers: dict[str, list[Member]], ruleset: Ruleset) -> Document:
    header = ("Build", "System", "Toolkit", "Compiler", "Architectures", "Adds")
    parts: list[str | Table] = []
    for name, members in tiers.items():
        occasion = "schedules" if name == "schedule" else describe_event(TIERS[name], ruleset)
        table = Table(f"Built for {occasion}", header, [_row(member) for member in members])
        parts.append(table if members else f"Nothing is built for {occasion}.")
    covered = {member.build.id for members in tiers.values() for member in members}
    others = [entry.name for entry in ruleset.entries if entry.kind == "build" and entry.id not in covered]
    return [*parts, f"In no tier: {', '.join(others)}." if others else ""]


def _row(member: Member) -> list[str]:
    archs = " ".join(map(str, toolchain_of(member.build).archs))
    adds = ", ".join(member.adds) or f"adds nothing to {', '.join(member.covered_by)}"
    return [member.build.name, *_axes(member.build), archs, adds]
