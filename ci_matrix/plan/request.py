"""From what a person asks of `plan` to an event, with a warning for each part that can have no effect."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ci_matrix.cxx.sources import from_root
from ci_matrix.errors import InputError, suggest
from ci_matrix.model.cron import parse_cron
from ci_matrix.plan.schedules import crons_of
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, EventKind, label_of_tag

_KINDS: dict[str, EventKind] = {kind: kind for kind in get_args(EventKind)}
_OTHER_SPELLINGS: dict[str, EventKind] = {"pr": "pull_request", "workflow_dispatch": "manual"}
# These are no typing mistakes, even where they describe no build.
_GENERAL_LABELS = ("ciflow/all", "ciflow/linux", "ciflow/win", "ciflow/cuda", "ciflow/cpu")
_EVENTS_OF_FIELD = {
    "labels": ("--label", ("pull_request", "manual")),
    "names": ("--only", ("manual",)),
    "branch": ("--branch", ("push",)),
    "tag": ("--tag", ("push", "release")),
    "cron": ("--cron", ("schedule",)),
    "changed": ("--changed", ("pull_request", "merge_group", "push")),
}


def event_of(kind: str | None, given: Event, ruleset: Ruleset, root: Path) -> tuple[Event, list[str]]:
    """`given` holds the options as they were typed. With no `kind`, they imply one."""
    event = _normalised(given, root)
    event = replace(event, kind=_implied_kind(given) if kind is None else _parse_kind(kind))
    if event.kind == "push" and event.branch and event.tag:
        raise InputError("a push is to a branch or of a tag", hint="Give either --branch or --tag.")
    warnings = []
    for field, (option, kinds) in _EVENTS_OF_FIELD.items():
        if getattr(event, field) and event.kind not in kinds:
            warnings.append(f"{option} has no effect on a {event.kind} event")
            event = replace(event, **{field: getattr(Event(), field)})
    warnings += _label_warnings(event, ruleset)
    warnings += _cron_warnings(event, ruleset)
    return event, warnings


def _parse_kind(text: str) -> EventKind:
    spelling = text.strip().lower().replace("-", "_")
    if kind := _KINDS.get(spelling) or _OTHER_SPELLINGS.get(spelling):
        return kind
    raise InputError(f"{text!r} is not an event", hint=suggest(text, _KINDS))


def _implied_kind(given: Event) -> EventKind:
    if given.branch or given.tag:
        return "push"
    if given.cron:
        return "schedule"
    if given.names:
        return "manual"
    return "pull_request"


def _normalised(given: Event, root: Path) -> Event:
    labels = []
    for text in given.labels:
        labels += [label.strip().lower() for label in text.split(",")]
    branch = (given.branch or "").strip()
    tag = (given.tag or "").strip()
    cron_fields = (given.cron or "").upper().split()
    return replace(
        given,
        labels=tuple(dict.fromkeys(filter(None, labels))),
        branch=branch.removeprefix("refs/heads/") or None,
        tag=tag.removeprefix("refs/tags/") or None,
        cron=" ".join(cron_fields) or None,
        changed=given.changed and tuple(_in_the_repository(path, root) for path in given.changed),
    )


def _in_the_repository(text: str, root: Path) -> str:
    """Paths count from the root, as git prints them, unless one names a file only from here."""
    path = Path(text.replace("\\", "/"))
    if path.is_absolute() or path.parts[:1] == ("..",):
        return from_root(path, root)
    if path.exists() and not (root / path).exists():
        return from_root(path, root)
    return posixpath.normpath(path.as_posix())


def _label_warnings(event: Event, ruleset: Ruleset) -> Iterator[str]:
    for label in filter(None, (*event.labels, label_of_tag(event.tag))):
        if label in ruleset.labels:
            continue
        if label.startswith("ciflow/") and label not in _GENERAL_LABELS:
            raise InputError(f"nothing has the label {label!r}", hint=suggest(label, ruleset.labels))
        hint = "" if label in _GENERAL_LABELS else f". {suggest(f'ciflow/{label}', ruleset.labels)}"
        yield f"the label {label!r} selects nothing{hint}"


def _cron_warnings(event: Event, ruleset: Ruleset) -> Iterator[str]:
    if event.cron is None or event.cron in crons_of(ruleset):
        return
    try:
        parse_cron(event.cron)
    except InputError as error:
        raise InputError(f"--cron {error.message}", hint=error.hint) from None
    yield f"nothing has the schedule {event.cron!r}. {suggest(event.cron, crons_of(ruleset))}"
