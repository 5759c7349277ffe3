"""The first job of each generated workflow, which decides what the others do."""

import json
import os
from dataclasses import asdict, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from ci_matrix.ciflow.approval import Choice, choose, how_to_approve, is_approved
from ci_matrix.ciflow.events import Connect, event_for
from ci_matrix.ciflow.groups import Matrices, choose_rows
from ci_matrix.ciflow.receipt import Receipt
from ci_matrix.ciflow.reuse import is_reuse_allowed, reusable
from ci_matrix.errors import InputError
from ci_matrix.github.failures import GitHubError
from ci_matrix.github.records import Pull
from ci_matrix.selection.layout import WORKFLOWS, Workflow, workflow_file
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, Selection, select
from ci_matrix.system import service
from ci_matrix.system.markdown import code, escape, table
from ci_matrix.system.text import first_few

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

MAX_SUMMARY_ROWS = 1000  # GitHub drops a summary of more than 1 MiB


def run_select(
    ruleset: Ruleset, workflow: Workflow, name: str, payload: Any, matrices: Matrices | None = None
) -> Choice:
    connect = cache(_connect)
    try:
        tested = Pull.from_json(payload["pull_request"]) if name == "pull_request" else None
        event = event_for(ruleset, workflow, name, payload, connect)
    except KeyError as error:
        raise InputError(f"the {name} event lacks {error}", place="GITHUB_EVENT_PATH") from error
    event = replace(event, repository=os.environ.get("GITHUB_REPOSITORY"))
    selection = select(ruleset, event)

    is_from_fork = tested is not None and tested.from_fork
    choice = choose(ruleset, selection, workflow, may_use_gpus=not is_from_fork)
    if tested and choice.held and _is_still_approved(ruleset, tested, connect):
        choice = choose(ruleset, selection, workflow, may_use_gpus=True)
    passed = _passed_before(ruleset, choice, tested, connect) if tested else ()
    choice = choice.without(passed)

    service.set_outputs(outputs_for(ruleset, matrices or {}, choice))
    notes = _notes(ruleset, workflow, event, selection, choice, tested)
    _report(ruleset, selection, choice, passed, notes)
    if tested:
        receipt = Receipt(tested.number, event.labels, ruleset.labels, held=bool(choice.held))
        print(receipt.line())
    return choice


def outputs_for(ruleset: Ruleset, matrices: Matrices, choice: Choice) -> dict[str, str]:
    outputs = {key: json.dumps(ids) for key, ids in asdict(choice).items()}
    if matrices:
        outputs["groups"] = json.dumps(choose_rows(ruleset, matrices, choice), separators=(",", ":"))
    return outputs


def _connect() -> "Repository":
    from ci_matrix.github.repository import connect

    return connect()


def _is_still_approved(ruleset: Ruleset, tested: Pull, connect: Connect) -> bool:
    """`tested` is from the payload: approval of a later head must not release an earlier one's run."""
    approved = is_approved(connect(), tested) if ruleset.bot else _was_rerun_by_a_person()
    return approved and connect().pull(tested.number).head_sha == tested.head_sha


def _was_rerun_by_a_person() -> bool:
    """GitHub lets only those with write access do it."""
    actor = os.environ.get("GITHUB_TRIGGERING_ACTOR", "")
    return _attempt() > 1 and bool(actor) and not actor.endswith("[bot]")


def _attempt() -> int:
    return int(os.environ.get("GITHUB_RUN_ATTEMPT") or 1)


def _passed_before(ruleset: Ruleset, choice: Choice, tested: Pull, connect: Connect) -> tuple[str, ...]:
    if _attempt() == 1 or not choice.jobs:
        return ()
    run_id = int(os.environ["GITHUB_RUN_ID"])
    try:
        is_allowed = is_reuse_allowed(connect(), tested.head_sha, run_id, _attempt())
        return reusable(connect(), ruleset, choice, run_id) if is_allowed else ()
    except GitHubError as error:
        service.annotate("warning", f"Jobs that passed before run again. {error}")
        return ()


def _notes(
    ruleset: Ruleset,
    workflow: Workflow,
    event: Event,
    selection: Selection,
    choice: Choice,
    tested: Pull | None,
) -> list[str]:
    if tested and choice.held:
        return [how_to_approve(ruleset, tested.head_sha)]
    [other] = set(WORKFLOWS) - {workflow}
    elsewhere = [id for id in selection.runs[other] if id not in choice.jobs]
    if event.kind == "manual" and elsewhere:
        names = [code(ruleset.by_id[id].name) for id in elsewhere]
        return [f"Start {code(workflow_file(other))} by hand to run {first_few(names, 20)}."]
    return []


def _report(
    ruleset: Ruleset, selection: Selection, choice: Choice, passed: tuple[str, ...], notes: list[str]
) -> None:
    states = {
        **dict.fromkeys(selection.selected, "in the other workflow"),
        **dict.fromkeys(choice.jobs, "runs"),
        **dict.fromkeys(choice.smoke, "runs as a smoke test"),
        **dict.fromkeys(choice.held, "waits for approval"),
        **dict.fromkeys(passed, "passed in an earlier attempt"),
    }
    here = {*choice.jobs, *choice.held, *passed}
    # This workflow's jobs come first, then the other's, and then those that do not run.
    entries = sorted(ruleset.entries, key=lambda entry: (entry.id not in here, entry.id not in states))
    headline = f"This workflow runs {len(choice.jobs)} of the {len(entries)} builds, tests and jobs."
    print(headline)
    for entry in entries[: len(here)]:
        reason = selection.reasons[entry.id]
        print(service.inert(f"  {entry.name}: {states[entry.id]} ({reason})"))
    for note in notes:
        print(service.inert(note))
        service.annotate("warning", note)
    rows = []
    for entry in entries[:MAX_SUMMARY_ROWS]:
        state = states.get(entry.id, "does not run")
        reason = selection.reasons[entry.id]
        rows.append([code(entry.name), state, escape(reason)])
    paragraphs = [headline, *notes, table(["Job", "State", "Why"], rows)]
    service.append_summary("\n\n".join(paragraphs))
