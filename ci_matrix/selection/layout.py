"""Which of the two workflows holds each entry.

On a pull request, "default" runs what needs no label and "opt-in" what labels add. For any other
event an entry runs in its home workflow. Entries linked by `needs` share a home where they can, so
that a push builds nothing twice and most jobs are written out only once.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ci_matrix.selection.ruleset import Entry, Ruleset, Triggers

Workflow = Literal["default", "opt-in"]
WORKFLOWS: tuple[Workflow, Workflow] = ("default", "opt-in")
WORKFLOW_FOLDER = ".github/workflows"
SCHEDULED_FILE = "generated-scheduled.yml"  # it calls the two workflows
TRIAGE_FILE = "generated-triage.yml"
WAKE_UP_FILE = "generated-labels.yml"


@dataclass(frozen=True)
class Layout:
    home: Mapping[str, Workflow]
    members: Mapping[Workflow, frozenset[str]]


def workflow_file(workflow: Workflow) -> str:
    return f"generated-{workflow}.yml"


def lay_out(ruleset: Ruleset) -> Layout:
    always_run = _on_every_pull_request(ruleset)
    linked_to_default = _linked_to_a_default_entry(ruleset)
    home: dict[str, Workflow] = {}
    for entry in ruleset.entries:
        follows_its_links = entry.id in linked_to_default and not _runs_only_by_label(ruleset, entry)
        home[entry.id] = "default" if entry.id in always_run or follows_its_links else "opt-in"

    default = with_needs_and_tests(ruleset, [id for id in home if home[id] == "default"])
    optional = [entry.id for entry in ruleset.entries if entry.labels or home[entry.id] == "opt-in"]
    # A label adds nothing to a job that always runs, unless that job runs as a smoke test.
    addable = [
        id
        for id in with_needs_and_tests(ruleset, optional)
        if id not in always_run or ruleset.by_id[id].smoke
    ]
    opt_in = with_needs(ruleset, addable)
    return Layout(home, {"default": frozenset(default), "opt-in": frozenset(opt_in)})


def _on_every_pull_request(ruleset: Ruleset) -> set[str]:
    unfiltered = []
    for entry in ruleset.entries:
        if entry.when and entry.when.pull_request and not entry.when.paths:
            unfiltered.append(entry.id)
    return with_needs_and_tests(ruleset, unfiltered)


def _linked_to_a_default_entry(ruleset: Ruleset) -> set[str]:
    """An entry belongs in the default workflow if it runs on pull requests, or if no label starts it."""
    default = set()
    for entry in ruleset.entries:
        if entry.when and (entry.when.pull_request or not entry.labels):
            default.add(entry.id)
    linked: set[str] = set()
    for group in linked_by_needs({entry.id: entry.needs for entry in ruleset.entries}):
        if not default.isdisjoint(group):
            linked.update(group)
    return linked


def reachable(ids: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The ids themselves, their neighbours, the neighbours of those, and so on."""
    reached = set()
    pending = list(ids)
    while pending:
        id = pending.pop()
        if id not in reached:
            reached.add(id)
            pending.extend(neighbours(id))
    return reached


def with_needs(ruleset: Ruleset, ids: Iterable[str]) -> set[str]:
    return reachable(ids, lambda id: ruleset.by_id[id].needs)


def with_needs_and_tests(ruleset: Ruleset, ids: Iterable[str]) -> set[str]:
    """Adds what the entries need, and then the tests that run whenever their build does."""
    reached = with_needs(ruleset, ids)
    tests: set[str] = set()
    for id in reached:
        tests.update(test.id for test in ruleset.tests_of[id] if test.when is None)
    return reached | tests


def linked_by_needs(needs: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """The ids that `needs` connects, in either direction. Each group keeps the given order."""
    neighbours = {id: list(needed) for id, needed in needs.items()}
    for id in needs:
        for needed in needs[id]:
            neighbours[needed].append(id)
    first_of: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    for start in neighbours:
        if start not in first_of:
            group = reachable([start], lambda id: neighbours[id])
            first_of.update(dict.fromkeys(group, start))
        groups.setdefault(first_of[start], []).append(start)
    return list(groups.values())


def _runs_only_by_label(ruleset: Ruleset, entry: Entry) -> bool:
    when = entry.when or ruleset.by_id[entry.needs[0]].when
    if when is None or not when.labels:
        return False
    other_triggers = replace(when, labels=(), paths=())
    return other_triggers == Triggers()
