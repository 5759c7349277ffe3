"""`ci-matrix plan`."""

import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.cli.common import DefinitionsOption, JsonFlag, build_names, labels, print_json
from ci_matrix.cxx.sources import is_source
from ci_matrix.errors import InputError, suggest
from ci_matrix.model.loading import locate
from ci_matrix.model.pipeline import load_pipeline
from ci_matrix.plan.dry_run import DryRun, as_document, as_json, dry_run
from ci_matrix.plan.mermaid import as_mermaid
from ci_matrix.plan.request import event_of
from ci_matrix.selection.extract import ruleset_of
from ci_matrix.selection.ruleset import RULESET_PATH
from ci_matrix.selection.select import Event
from ci_matrix.system.tables import Document, Table, as_markdown, for_this_terminal

_EVENTS = "pull_request (the default), push, schedule, release, manual or merge_group."
_FORMATS = ("table", "markdown", "mermaid")


@dataclass(frozen=True)
class _Addition:
    json: dict[str, object] = field(default_factory=dict)
    document: Document = ()


def command(
    event: Annotated[str | None, typer.Option("--event", metavar="EVENT", help=_EVENTS)] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="L", help="A label; may be repeated.", autocompletion=labels)
    ] = None,
    branch: Annotated[str | None, typer.Option(metavar="B", help="The branch that is pushed.")] = None,
    tag: Annotated[str | None, typer.Option(metavar="T", help="The tag that is pushed.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="C", help="One schedule, instead of all.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A job started by hand.", autocompletion=build_names),
    ] = None,
    changed: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A changed file, for path filters and label suggestions."),
    ] = None,
    diff: Annotated[str | None, typer.Option(metavar="REV", help="Compare with a git revision.")] = None,
    form: Annotated[str, typer.Option("--format", metavar="F", help="table, markdown or mermaid.")] = "table",
    definitions: DefinitionsOption = None,
    json: JsonFlag = False,
) -> None:
    """Show what runs for an event, why, and at what cost.

    \b
    Examples:
      ci-matrix plan --label ciflow/gpu --changed src/scan.cu
      ci-matrix plan --event push --branch main
      ci-matrix plan --diff origin/main --format markdown
    """
    form = _checked_format(form, json=json, diff=diff)
    pipeline = load_pipeline(definitions)
    ruleset = ruleset_of(pipeline)
    typed = Event(
        labels=tuple(label or ()),
        names=tuple(only or ()),
        branch=branch,
        tag=tag,
        cron=cron,
        changed=tuple(changed) if changed else None,
    )
    asked, warnings = event_of(event, typed, ruleset, pipeline.root)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if asked.changed and pipeline.source in asked.changed:
        # `generate` would then change the ruleset, by which CI knows that definitions have changed.
        asked = replace(asked, changed=(*asked.changed, RULESET_PATH))
    run = dry_run(pipeline, ruleset, asked)
    if form == "mermaid":
        print(as_mermaid(ruleset, run.selection))
        return
    suggestions = _suggestions(run)
    difference = _Addition()
    if diff is not None:
        difference = _difference(run, diff, locate(definitions)[0])
    if json:
        print_json({**as_json(run), **suggestions.json, **difference.json, "warnings": warnings})
    else:
        document = [*(difference.document or as_document(run)), *suggestions.document]
        print(as_markdown(document) if form == "markdown" else for_this_terminal(document))


def _checked_format(text: str, *, json: bool, diff: str | None) -> str:
    form = text.strip().lower()
    if form not in _FORMATS:
        raise InputError(f"{text!r} is not a format", hint=suggest(text, _FORMATS))
    if json and form != "table":
        raise InputError(f"--json cannot go with --format {form}")
    if diff is not None and form == "mermaid":
        raise InputError("--diff has no graph", hint="Use --format markdown.")
    return form


def _suggestions(run: DryRun) -> _Addition:
    changed = [run.pipeline.root / path for path in run.event.changed or ()]
    files = [file for file in changed if is_source(file) and file.is_file()]
    if not files or run.event.kind != "pull_request":
        return _Addition({"suggested_labels": []})
    from ci_matrix.coverage.gaps import suggested_labels, survey

    try:
        reports = survey(run.pipeline, run.ruleset, files, {}, run.event)
        places = suggested_labels(reports, run.ruleset)
    except InputError as error:
        print(f"warning: no labels are suggested, because {error}", file=sys.stderr)
        places = {}
    rows = [[label, ", ".join(places[label])] for label in places]
    return _Addition(
        {"suggested_labels": [{"label": label, "branches": places[label]} for label in places]},
        [Table("Suggested labels", ("Label", "Would compile the #if branches at"), rows)],
    )


def _difference(run: DryRun, revision: str, definitions: Path) -> _Addition:
    from ci_matrix.plan import diff
    from ci_matrix.plan.revision import snapshot_at, snapshot_of

    old = snapshot_at(revision, definitions)
    new = snapshot_of(run.pipeline)
    difference = diff.compare(revision, old, new, run.event)
    return _Addition({"diff": diff.as_json(difference)}, diff.as_document(difference))
