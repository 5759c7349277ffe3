"""What the bot knows about a pull request. All of it is read live, and none from the event."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ci_matrix.ciflow.approval import Choice, choose, is_approved
from ci_matrix.ciflow.events import changed_in_pull, filters_pull_requests, known_labels
from ci_matrix.ciflow.rulesets import redefined_jobs, ruleset_at
from ci_matrix.errors import InputError
from ci_matrix.github.records import Pull
from ci_matrix.model.patterns import check_patterns
from ci_matrix.selection.layout import Workflow
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, Selection, select

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

_LABEL = re.compile(r"ciflow/[a-z0-9._+-]{1,100}")


@dataclass(frozen=True)
class Situation:
    pull: Pull
    ruleset: Ruleset  # the pull request's own entries, which anyone may have written
    trusted: Ruleset  # the default branch's, and the only source of settings
    changed: tuple[str, ...] | None
    may_use_gpus: bool
    ruleset_problem: str | None = None  # why `ruleset` is the trusted one after all
    redefined: frozenset[str] | None = None

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return known_labels(self.ruleset, self.pull.labels)

    @cached_property
    def selection(self) -> Selection:
        return select(self.ruleset, Event(labels=self.labels, changed=self.changed, redefined=self.redefined))

    def choice(self, workflow: Workflow) -> Choice:
        return choose(self.ruleset, self.selection, workflow, may_use_gpus=self.may_use_gpus)

    def with_labels(self, labels: tuple[str, ...]) -> "Situation":
        return replace(self, pull=replace(self.pull, labels=labels))


def read_situation(repository: "Repository", trusted: Ruleset, pull: Pull) -> Situation:
    problem = None
    try:
        ruleset = _own_ruleset(repository, pull) or trusted
    except InputError as error:
        ruleset = trusted
        problem = error.message
    changed = changed_in_pull(repository, pull.number) if filters_pull_requests(ruleset) else None
    redefined = redefined_jobs(repository, ruleset, changed, pull.base_sha)
    return Situation(pull, ruleset, trusted, changed, _may_use_gpus(repository, pull), problem, redefined)


def refreshed(repository: "Repository", old: Situation) -> Situation:
    pull = repository.pull(old.pull.number)
    if pull.head_sha != old.pull.head_sha:
        return read_situation(repository, old.trusted, pull)
    return replace(old, pull=pull, may_use_gpus=old.may_use_gpus or _may_use_gpus(repository, pull))


def _may_use_gpus(repository: "Repository", pull: Pull) -> bool:
    return not pull.from_fork or is_approved(repository, pull)


def _own_ruleset(repository: "Repository", pull: Pull) -> Ruleset | None:
    """Runs test the merge commit. While there is none, the head is the best guess."""
    refs = [pull.head_sha]
    if pull.merge_sha and not pull.conflicts:
        refs.insert(0, pull.merge_sha)
    for ref in refs:
        if ruleset := ruleset_at(repository, ref):
            return _checked(ruleset)
    return None


def _checked(ruleset: Ruleset) -> Ruleset:
    """Otherwise a fork could name `automerge` as a label, and have the bot add it."""
    for label in ruleset.labels:
        if not _LABEL.fullmatch(label):
            raise InputError(f"{label!r} is not a ciflow label")
    whens = {when for entry in ruleset.entries for when in entry.whens}
    for when in whens:
        check_patterns(when.paths)
    return ruleset
