"""The jobs of one workflow: which entries share a matrix, and what each job waits for."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ci_matrix.errors import InputError
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.render.github.jobs import MAX_SCRIPT, GitHubJobs, Keys, is_listed
from ci_matrix.render.github.matrix import Member, as_matrix, choice_in, shape_of

MAX_MATRIX = 256  # GitHub's limit on the jobs from one matrix
_RUN_AT_ONCE = 20  # jobs, on GitHub's free plan
_MAX_BUILDS = 128  # a matrix of builds and those of its tests must fit in one file


@dataclass(frozen=True)
class Group:
    """One job of the workflow: a matrix, or an entry by itself under its own id."""

    id: str
    jobs: tuple[ResolvedJob, ...]
    keys: Keys
    steps: list[Keys]

    @property
    def is_matrix(self) -> bool:
        return len(self.jobs) > 1


class Grouper:
    """`render` gives a job's text from the project's own template, if it has one."""

    def __init__(
        self,
        pipeline: Pipeline,
        github: GitHubJobs,
        jobs: Sequence[ResolvedJob],
        render: Callable[[Group, ResolvedJob], str] | None,
    ) -> None:
        self._pipeline = pipeline
        self._github = github
        self._jobs = jobs
        self._render = render
        self._present = {job.id for job in jobs}
        self._group_of: dict[str, Group] = {}
        self._taken_ids = {id.lower() for id in pipeline.by_id}

    def groups(self, *, use_matrices: bool) -> list[Group]:
        """List the groups in the definitions' order. Tests are grouped last, as each follows its build."""
        dependants: dict[str, list[str]] = {job.id: [] for job in self._jobs}
        for job in self._jobs:
            if job.kind != "test":
                for needed in job.needs:
                    dependants[needed].append(job.id)
        members = [self._member(job) for job in self._jobs]
        alone = self._known_by_id(members) if use_matrices else self._present

        # Rows have the same needs and the same dependants, so whoever waits for a row waits for them all.
        others = [member for member in members if member.job.kind != "test"]
        self._gather(others, alone, lambda job: (job.needs, job.waits_for_tests, tuple(dependants[job.id])))
        tests = [self._after_its_build(member) for member in members if member.job.kind == "test"]
        self._gather(tests, alone, lambda test: self._group_of[test.needs[0]].id)

        in_order = {}
        for job in self._jobs:
            group = self._group_of[job.id]
            in_order[group.id] = group
        past_optional_tests = self._past_optional_tests()
        return [self._with_needs(group, past_optional_tests) for group in in_order.values()]

    def _after_its_build(self, test: Member) -> Member:
        if not self._group_of[test.job.needs[0]].is_matrix:
            return test
        return replace(test, steps=self._github.steps(test.job, build_may_have_failed=True))

    def _member(self, job: ResolvedJob) -> Member:
        try:
            return Member(job, self._github.keys(job), self._github.steps(job))
        except InputError as error:
            raise InputError(f"{job.name}: {error.message}", place=job.place, hint=error.hint) from None

    def _known_by_id(self, members: Iterable[Member]) -> set[str]:
        """The entries that the user's expressions may refer to, as in `needs.ID.result`."""
        known: set[str] = set()
        for member in members:
            if member.reads("needs"):
                known.update(member.job.needs, (test.id for test in self._awaited_tests(member.job)))
        return known

    def _gather(
        self, members: Iterable[Member], alone: set[str], links: Callable[[ResolvedJob], Hashable]
    ) -> None:
        alike: dict[Hashable, list[Member]] = {}
        for member in members:
            job = member.job
            is_alone = job.id in alone or _has_its_own_strategy(member)
            key = job.id if is_alone else (links(job), shape_of(member))
            alike.setdefault(key, []).append(member)
        candidates = [part for each in alike.values() for part in _by_system(each)]
        for same in candidates:
            is_test = same[0].job.kind == "test"
            size = MAX_MATRIX // max(member.job.shards for member in same) if is_test else _MAX_BUILDS
            for start in range(0, len(same), size):
                for group in self._merge(same[start : start + size]):
                    self._taken_ids.add(group.id.lower())
                    self._group_of |= {job.id: group for job in group.jobs}

    def _merge(self, members: Sequence[Member]) -> Iterator[Group]:
        """One group, unless the result shows that the jobs differ after all."""
        first = members[0]
        if len(members) == 1:
            yield Group(first.job.id, (first.job,), first.keys, first.steps)
            return
        id = self._free_id(members)
        marked = [
            replace(each, steps=each.steps + self._github.proof_of_success(each.job)) for each in members
        ]
        jobs = tuple(member.job for member in members)
        group = Group(id, jobs, *as_matrix(id, marked))
        step_ids = Counter(step["id"] for step in group.steps if "id" in step)
        has_repeated_id = any(count > 1 for count in step_ids.values())
        kinds: dict[str, list[Member]] = {}
        for member in members:
            if has_repeated_id:
                kind = member.job.id
            else:
                kind = self._render(group, member.job) if self._render else ""
            kinds.setdefault(kind, []).append(member)
        if len(kinds) == 1:
            yield group
            return
        for same in kinds.values():
            yield from self._merge(same)

    def _free_id(self, members: Sequence[Member]) -> str:
        first = members[0].job
        machines = [member.job.machine for member in members]
        stem = f"{first.kind}s"
        if all(machine.gpu for machine in machines):
            stem = f"gpu-{stem}"
        if all(machine.os == first.machine.os for machine in machines):
            stem = f"{first.machine.os}-{stem}"
        id = stem
        number = 1
        while id in self._taken_ids:
            number += 1
            id = f"{stem}-{number}"
        return id

    def _awaited_tests(self, job: ResolvedJob) -> list[ResolvedJob]:
        if not job.waits_for_tests:
            return []
        tests = [test for id in job.needs for test in self._pipeline.tests_of[id]]
        return [test for test in tests if test.id in self._present]

    def _past_optional_tests(self) -> set[str]:
        """GitHub skips a job when anything upstream was skipped, unless its `if` names a status."""
        found: set[str] = set()
        for job in self._jobs:
            if self._awaited_tests(job) or not found.isdisjoint(job.needs):
                found.add(job.id)
        return found

    def _group_ids(self, job_ids: Sequence[str]) -> list[str]:
        ids = [self._group_of[id].id for id in job_ids]
        return list(dict.fromkeys(ids))

    def _with_needs(self, group: Group, past_optional_tests: set[str]) -> Group:
        job = group.jobs[0]
        needed = self._group_ids(job.needs)
        tests = self._group_ids([test.id for test in self._awaited_tests(job)])
        conditions = []
        if job.kind == "test" and self._group_of[job.needs[0]].is_matrix:
            # One failed build must not stop the tests of the others. Its own find no artifact, and fail.
            builds_ran = f"needs.{needed[0]}.result != 'skipped'"
            conditions = ["needs.select.result == 'success'", "!cancelled()", builds_ran]
        elif job.id in past_optional_tests:
            succeeded = [f"needs.{id}.result == 'success'" for id in ("select", *needed)]
            no_bad_test = [f"!contains(needs.*.result, '{result}')" for result in ("failure", "cancelled")]
            conditions = [*succeeded, "!cancelled()", *no_bad_test]
        # The selection is read last: after a failed select job it is no JSON.
        is_selected = f"{choice_in(group.id)}.jobs[0]" if group.is_matrix else is_listed("jobs", job)
        conditions.append(is_selected)
        condition = " && ".join(conditions)
        if len(condition) > MAX_SCRIPT:
            message = f"it needs {len(job.needs)} entries, too many for GitHub's limit on a condition"
            raise InputError(f"{job.name}: {message}", place=job.place)
        first_keys = {"name": group.keys["name"], "needs": ("select", *needed, *tests), "if": condition}
        return replace(group, keys=first_keys | group.keys)


def _by_system(members: list[Member]) -> list[list[Member]]:
    """Tests wait for a whole matrix, so systems are kept apart, unless their jobs would queue anyway."""
    systems: dict[str, list[Member]] = {}
    for member in members:
        systems.setdefault(member.job.machine.os, []).append(member)
    # The step that sets a row's own variables is written for one system.
    first_names = members[0].variables.keys()
    have_same_variables = all(member.variables.keys() == first_names for member in members)
    if have_same_variables and min(map(len, systems.values())) > _RUN_AT_ONCE:
        return [members]
    return list(systems.values())


def _has_its_own_strategy(member: Member) -> bool:
    """Whether the job has keys that would mean something else in a shared matrix."""
    passed_through = member.job.written.github
    if any(key in passed_through for key in ("strategy", "outputs", "continue-on-error")):
        return True
    return not isinstance(member.keys["env"], dict) or member.reads(r"strategy|github\.job")
