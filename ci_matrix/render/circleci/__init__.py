"""The configuration for CircleCI 2.1."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ci_matrix.errors import InputError
from ci_matrix.model.cron import parse_cron
from ci_matrix.model.resolved import Finding, Pipeline
from ci_matrix.model.review import without_repeats
from ci_matrix.render.circleci.filters import SELECT, Filters, key_of, parameter_of
from ci_matrix.render.circleci.jobs import job_definition
from ci_matrix.render.circleci.limits import differences, refusals
from ci_matrix.render.circleci.sharing import share_steps
from ci_matrix.render.templating import Templates
from ci_matrix.render.tool_files import bootstrap_arguments
from ci_matrix.selection.layout import with_needs_and_tests
from ci_matrix.selection.ruleset import PLAIN_LABEL, Entry, Ruleset
from ci_matrix.selection.select import Event, select

Invocation = dict[str, dict[str, Any]]


def render_circleci(pipeline: Pipeline, ruleset: Ruleset, warn: Callable[[Finding], None]) -> str:
    if errors := without_repeats(refusals(pipeline)):
        raise InputError("\nerror: ".join(map(str, errors)))
    for finding in differences(pipeline):
        warn(finding)
    labels = [label for label in ruleset.labels if label != PLAIN_LABEL]
    parameters: dict[str, object] = {
        parameter_of(label): {"type": "boolean", "default": False} for label in labels
    }
    if len(parameters) < len(labels):
        raise InputError("two labels would share one CircleCI parameter", hint="Rename one of them.")
    jobs = {key_of(job.id): job_definition(pipeline, job) for job in pipeline.jobs}
    kinds = {key_of(job.id): job.kind for job in pipeline.jobs}
    commands, short_jobs = share_steps(jobs, kinds)
    return Templates(pipeline).file(
        "circleci/config.yml.j2",
        parameters=parameters | {SELECT: {"type": "string", "default": ""}},
        bootstrap=shlex.join(bootstrap_arguments(pipeline)),
        commands=commands,
        short_jobs=short_jobs,
        jobs=jobs,  # each with all its steps, for a project's own template
        workflows=_Workflows(pipeline, ruleset).all(),
    )


class _Workflows:
    def __init__(self, pipeline: Pipeline, ruleset: Ruleset) -> None:
        self._pipeline = pipeline
        self._ruleset = ruleset
        self._filters = Filters(ruleset)
        offered = with_needs_and_tests(ruleset, [entry.id for entry in ruleset.entries if entry.labels])
        self._on_approval = {
            id for id in offered if not self._filters.runs_on_every_pull_request(ruleset.by_id[id])
        }

    def all(self) -> dict[str, object]:
        entries = self._ruleset.entries
        in_ci: list[Invocation] = []
        for entry in entries:
            in_ci += self._in_ci(entry)
        _check_names(in_ci)
        workflows: dict[str, object] = {"ci": {"jobs": in_ci}}
        crons: list[str] = []
        for entry in entries:
            if entry.when:
                crons += entry.when.schedule
        for number, cron in enumerate(dict.fromkeys(crons), 1):
            due = select(self._ruleset, Event("schedule", cron=cron)).selected
            schedule = {
                "cron": _posix(cron),
                "filters": {"branches": {"only": (self._ruleset.default_branch,)}},
            }
            jobs = []
            for entry in entries:
                if entry.id in due:
                    jobs += self._scheduled(entry, due)
            workflows[f"schedule-{number}"] = {"triggers": [{"schedule": schedule}], "jobs": jobs}
        return workflows

    def _scheduled(self, entry: Entry, due: frozenset[str]) -> list[Invocation]:
        requires = []
        for awaited in self._awaited(entry):
            if awaited.id in due:
                requires += _names(awaited)
        return self._shards(entry, "", requires, None)

    def _in_ci(self, entry: Entry) -> Iterator[Invocation]:
        """CircleCI ignores a requirement that was filtered out, so a job can require every variant."""
        awaited = self._awaited(entry)
        requires: list[str] = []
        for each in awaited:
            requires += _names(each)
            if each.smoke:
                requires.append(f"{each.id}-smoke")
        filters = self._filters
        in_full = filters.runs_in_full(entry) if entry.smoke else filters.runs(entry)
        yield from self._shards(entry, "", requires, in_full)
        if entry.smoke:
            yield self._invoke(entry, f"{entry.id}-smoke", requires, filters.runs_as_smoke(entry), smoke="1")
        if entry.id in self._on_approval:
            for each in awaited:
                runs_with_it = each.id in entry.needs or not each.when
                if each.id in self._on_approval and runs_with_it:
                    requires += _names(each, "-approved")
            if entry.when:
                approval = key_of(f"approve-{entry.id}")
                requires.append(approval)
                yield {approval: {"type": "approval", "filters": filters.on_approval(entry)}}
            yield from self._shards(entry, "-approved", requires, filters.on_approval(entry))

    def _awaited(self, entry: Entry) -> list[Entry]:
        awaited = [self._ruleset.by_id[id] for id in entry.needs]
        if entry.waits_for_tests:
            for id in entry.needs:
                awaited += self._ruleset.tests_of[id]
        return awaited

    def _shards(
        self, entry: Entry, suffix: str, requires: Sequence[str], filters: str | None
    ) -> list[Invocation]:
        if entry.shards == 1:
            return [self._invoke(entry, entry.id + suffix, requires, filters)]
        return [
            self._invoke(entry, name, requires, filters, shard=str(shard), shards=str(entry.shards))
            for shard, name in enumerate(_names(entry, suffix), 1)
        ]

    def _invoke(
        self, entry: Entry, name: str, requires: Sequence[str], filters: str | None, **parameters: str
    ) -> Invocation:
        context = self._pipeline.by_id[entry.id].written.circleci.get("context")
        keys = {
            "name": key_of(name),
            **parameters,
            "context": context,
            "requires": list(map(key_of, requires)),
            "filters": filters,
        }
        with_values = {key: value for key, value in keys.items() if value}
        return {key_of(entry.id): with_values}


def _check_names(invocations: Sequence[Invocation]) -> None:
    """A user's name can coincide with one that we make for a shard, a smoke run or an approval."""
    names: Counter[object] = Counter()
    for invocation in invocations:
        for job, keys in invocation.items():
            names[keys.get("name", job)] += 1
    if shared := [name for name, count in names.items() if count > 1]:
        raise InputError(f"two jobs would be named {shared[0]!r} on CircleCI", hint="Rename one of them.")


def _names(entry: Entry, suffix: str = "") -> list[str]:
    if entry.shards <= 1:
        return [f"{entry.id}{suffix}"]
    return [f"{entry.id}-shard{shard}{suffix}" for shard in range(1, entry.shards + 1)]


def _posix(text: str) -> str:
    """CircleCI's cron has neither steps nor names."""
    cron = parse_cron(text)
    fields = (cron.minutes, cron.hours, cron.days, cron.months, cron.weekdays)
    words = []
    for word, values in zip(text.split(), fields, strict=True):
        listed = ",".join(map(str, values))
        words.append("*" if word == "*" else listed)
    return " ".join(words)
