"""The definitions with every choice made: what rendering, planning and running start from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from ci_matrix.catalog import Catalog, Combination, Gpu, RunnerImage
from ci_matrix.model.containers import Container
from ci_matrix.model.entries import Build, Job, LeftOut, Test
from ci_matrix.model.parts import Step, When
from ci_matrix.model.project import Project


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    place: str
    message: str
    remedy: str = ""
    subject: str = ""  # the jobs that it is about

    def __str__(self) -> str:
        text = ": ".join(filter(None, (self.place, self.subject, self.message)))
        return text + (f"\n  {self.remedy}" if self.remedy else "")


@dataclass(frozen=True)
class Machine:
    labels: tuple[str, ...]
    os: str
    cpu: str
    gpu: Gpu | None
    driver: str | None
    cost_per_minute: float | None
    image: RunnerImage | None  # None for a runner that the catalog does not know
    setup: tuple[Step, ...] = field(default=(), hash=False)
    glibc: str | None = None
    cuda_compat: bool = False


@dataclass(frozen=True)
class ResolvedJob:
    """A build, a test with all its shards, or a free-form job."""

    id: str  # safe in YAML, expressions, shells and file names
    name: str
    kind: Literal["build", "test", "job"]
    place: str
    written: Build | Test | Job
    machine: Machine
    when: When | None  # None: a test that runs whenever its build does. For a list, see `whens`.
    needs: tuple[str, ...]  # ids
    minutes: float
    timeout: int
    build: Build | None = None  # itself, or the one that it tests
    combination: Combination | None = None  # the build's toolchain
    derived_labels: tuple[str, ...] = ()
    kernels: bool = False  # a build compiles the bundled kernels; a test runs their suite

    @property
    def shards(self) -> int:
        return self.written.shards if isinstance(self.written, Test) else 1

    @property
    def sanitizer(self) -> str | None:
        return self.written.sanitizer if isinstance(self.written, Test) else None

    @property
    def smoke(self) -> bool:
        return isinstance(self.written, Test) and self.written.smoke

    @property
    def test_name(self) -> str | None:
        if not self.build or self.kind != "test":
            return None
        return self.name.removeprefix(f"{self.build.name} / ")

    @property
    def container(self) -> Container | None:
        own = self.written.container if isinstance(self.written, Test) else None
        chosen = own or (self.build.container if self.build else None)
        return Container(chosen) if isinstance(chosen, str) else chosen

    @property
    def whens(self) -> tuple[When, ...]:
        """The exact alternatives. Where there are several, `when` is only wide enough for them all."""
        if isinstance(self.written.when, tuple):
            return self.written.when
        return (self.when,) if self.when else ()

    @property
    def waits_for_tests(self) -> bool:
        """Whether it also waits for the tests of the builds that it needs."""
        return not isinstance(self.written, Test) and self.written.wait_for_tests

    @property
    def own_steps(self) -> list[Step]:
        """Every step that the user wrote for it, in order."""
        setup = () if isinstance(self.written, Job) else self.written.setup
        return [*self.machine.setup, *setup, *self.written.steps]


@dataclass(frozen=True)
class Pipeline:
    project: Project
    root: Path
    source: str  # the definitions file, as messages and headers show it
    catalog: Catalog
    jobs: tuple[ResolvedJob, ...]  # each after all that it needs, and tests right after their build
    findings: tuple[Finding, ...]

    @cached_property
    def by_id(self) -> Mapping[str, ResolvedJob]:
        return {job.id: job for job in self.jobs}

    @cached_property
    def tests_of(self) -> Mapping[str, list[ResolvedJob]]:
        """The tests of each job, by the job's id."""
        tests: dict[str, list[ResolvedJob]] = {job.id: [] for job in self.jobs}
        for job in self.jobs:
            if job.kind == "test":
                tests[job.needs[0]].append(job)
        return tests

    @property
    def left_out(self) -> list[LeftOut]:
        """The rows that `matrix(only_valid=True)` dropped."""
        # The builds of one matrix share one list.
        lists = {id(build.left_out): build.left_out for build in self.project.builds}
        return [row for rows in lists.values() for row in rows]

    @property
    def builds(self) -> list[ResolvedJob]:
        return [job for job in self.jobs if job.kind == "build"]
