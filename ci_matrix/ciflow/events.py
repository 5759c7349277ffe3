"""From GitHub's event to the selection function's, asking the API only what the ruleset needs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ci_matrix.ciflow.rulesets import redefined_jobs
from ci_matrix.errors import InputError, suggest
from ci_matrix.github.failures import GitHubError
from ci_matrix.selection.layout import Workflow
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, label_of_tag

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

Connect = Callable[[], "Repository"]
EVENTS = ("pull_request", "merge_group", "push", "schedule", "release", "workflow_dispatch")
MAX_PULL_FILES = 3000  # GitHub lists no more than these
MAX_COMPARED_FILES = 300
_NO_DIFF = 422  # GitHub gave up on making it, as it then does each time


def event_for(ruleset: Ruleset, workflow: Workflow, name: str, payload: Any, connect: Connect) -> Event:
    if name == "pull_request":
        return _pull_request(ruleset, workflow, payload["pull_request"], connect)
    if name == "merge_group":
        if workflow != "default" or not filters_pull_requests(ruleset):
            return Event("merge_group")
        group = payload["merge_group"]
        changed = changed_between(connect(), group["base_sha"], group["head_sha"])
        return _with_changes(Event("merge_group"), ruleset, changed, group["base_sha"], connect)
    if name == "push":
        return _push(ruleset, payload, connect)
    if name == "schedule":
        return Event("schedule", cron=payload["schedule"])
    if name == "release":
        return Event("release")
    if name == "workflow_dispatch":
        inputs = payload.get("inputs") or {}
        return _by_hand(ruleset, workflow, inputs.get("select") or "")
    raise InputError(f"nothing is selected for the event {name!r}", hint=suggest(name, EVENTS))


def filters_pull_requests(ruleset: Ruleset) -> bool:
    whens = (when for entry in ruleset.entries for when in entry.whens)
    return any(when.pull_request and when.paths for when in whens)


def known_labels(ruleset: Ruleset, labels: Iterable[str]) -> tuple[str, ...]:
    given = {label.strip().lower() for label in labels}
    return tuple(label for label in ruleset.labels if label in given)


def _pull_request(ruleset: Ruleset, workflow: Workflow, pull: Any, connect: Connect) -> Event:
    number = pull["number"]
    # A re-run repeats the first attempt's payload, so the labels there may be stale.
    labels = known_labels(ruleset, connect().pull(number).labels) if workflow == "opt-in" else ()
    event = Event(labels=labels)
    if not filters_pull_requests(ruleset) or (workflow == "opt-in" and not labels):
        return event
    changed = changed_in_pull(connect(), number)
    return _with_changes(event, ruleset, changed, pull["base"]["sha"], connect)


def _with_changes(
    event: Event, ruleset: Ruleset, changed: tuple[str, ...] | None, base_sha: str, connect: Connect
) -> Event:
    redefined = redefined_jobs(connect(), ruleset, changed, base_sha)
    return replace(event, changed=changed, redefined=redefined)


def _push(ruleset: Ruleset, payload: Any, connect: Connect) -> Event:
    ref: str = payload["ref"]
    if ref.startswith("refs/tags/"):
        tag = ref.removeprefix("refs/tags/")
        if label := label_of_tag(tag):
            _require_known(ruleset, label)
        return Event("push", tag=tag)
    whens = (when for entry in ruleset.entries for when in entry.whens)
    is_filtered = any(when.branches and when.paths for when in whens)
    event = Event("push", branch=ref.removeprefix("refs/heads/"))
    before = payload.get("before", "")
    if not is_filtered or not before.strip("0"):  # A new branch has only zeros there.
        return event
    changed = changed_between(connect(), before, payload["after"])
    return _with_changes(event, ruleset, changed, before, connect)


def _by_hand(ruleset: Ruleset, workflow: Workflow, text: str) -> Event:
    known_names = {entry.name.lower() for entry in ruleset.entries}
    labels = []
    names = []
    for typed in re.split(r"[,\n]", text):
        item = typed.strip().lower()
        if not item:
            continue
        if item.startswith("ciflow/"):
            labels += [_require_known(ruleset, label) for label in item.split()]
        elif item not in known_names and f"ciflow/{item}" in ruleset.labels:
            labels.append(f"ciflow/{item}")
        else:
            names.append(item)
    return Event("manual", labels=tuple(labels), names=tuple(names), workflow=workflow)


def _require_known(ruleset: Ruleset, label: str) -> str:
    """A run that selected nothing would pass, and hide the typing mistake."""
    if label not in ruleset.labels:
        raise InputError(f"there is no label {label!r}", hint=suggest(label, ruleset.labels))
    return label


def changed_in_pull(repository: "Repository", number: int) -> tuple[str, ...] | None:
    try:
        files = list(repository.pages(f"/pulls/{number}/files"))
    except GitHubError as error:
        if error.status != _NO_DIFF:
            raise
        return None
    return _paths(files) if len(files) < MAX_PULL_FILES else None


def changed_between(repository: "Repository", before: str, after: str) -> tuple[str, ...] | None:
    try:
        comparison = repository.get(f"/compare/{before}...{after}", {"per_page": 1})
    except GitHubError as error:
        if error.status not in (404, _NO_DIFF):  # A 404 means that the two share no history.
            raise
        return None
    # The comparison starts at the common ancestor, so it misses what a force push took away.
    if comparison["status"] not in ("ahead", "identical"):
        return None
    files = comparison["files"]
    return _paths(files) if len(files) < MAX_COMPARED_FILES else None


def _paths(files: Iterable[Any]) -> tuple[str, ...]:
    """A rename changes both places."""
    paths = []
    for file in files:
        for key in ("filename", "previous_filename"):
            if file.get(key):
                paths.append(file[key])
    return tuple(paths)
