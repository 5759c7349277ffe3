"""`ci-matrix ciflow`: what the select job, the gate and the bot run, and label set-up."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from ci_matrix.cli.common import DefinitionsOption, JsonFlag, print_json
from ci_matrix.errors import CiMatrixError, FailureError, InputError, suggest
from ci_matrix.github.event import read_event
from ci_matrix.selection.layout import WORKFLOWS
from ci_matrix.selection.ruleset import Ruleset, read_ruleset
from ci_matrix.system import service
from ci_matrix.system.console import warn
from ci_matrix.system.paths import repository_root

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
_MAX_DIFF_IN_SUMMARY = 100_000  # GitHub drops a summary of more than 1 MiB


@app.callback()
def _ciflow() -> None:
    """Opt-in jobs: create their labels. The other commands are for the generated workflows.

    \b
    Example:
      ci-matrix ciflow labels --dry-run
    """


@app.command()
def labels(
    repo: Annotated[
        str | None,
        typer.Option(metavar="OWNER/NAME", help="Instead of GITHUB_REPOSITORY or the project's repository."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the labels, offline.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Create the ciflow labels on GitHub, with descriptions. Needs GITHUB_TOKEN or GH_TOKEN.

    \b
    Example:
      GH_TOKEN=$(gh auth token) ci-matrix ciflow labels --repo OWNER/NAME
    """
    from ci_matrix.ciflow.labels import create_labels, describe_labels
    from ci_matrix.github.repository import connect

    ruleset = read_ruleset(repository_root())
    wanted = describe_labels(ruleset)
    name = repo or os.environ.get("GITHUB_REPOSITORY") or ruleset.repository
    if not dry_run and not name:
        raise InputError("no repository is named", hint="Pass --repo OWNER/NAME.")
    actions = dict.fromkeys(wanted).items() if dry_run else create_labels(connect(name), wanted)
    width = max(map(len, wanted))
    results = []
    for label, action in actions:
        results.append({"name": label, "description": wanted[label], "action": action})
        if not as_json:
            print(f"{label:{width}}  {action or wanted[label]}")
    if as_json:
        print_json({"ok": True, "labels": results})


@app.command()
def select(
    workflow: Annotated[str, typer.Option(metavar="default|opt-in", help="The workflow that is running.")],
) -> None:
    """Decide which jobs this workflow run starts, and set the outputs jobs, smoke, held and groups.

    \b
    Example:
      ci-matrix ciflow select --workflow opt-in
    """
    from ci_matrix.ciflow.groups import read_matrices
    from ci_matrix.ciflow.select_job import run_select

    chosen = next((known for known in WORKFLOWS if known == workflow), None)
    if chosen is None:
        raise InputError(f"there is no workflow {workflow!r}", hint=suggest(workflow, WORKFLOWS))
    name, payload = read_event()
    root = repository_root()
    run_select(read_ruleset(root), chosen, name, payload, read_matrices(root, chosen))


@app.command()
def gate(
    part: Annotated[bool, typer.Option("--part", help="The workflow is split over several files.")] = False,
) -> None:
    """Pass only if every selected job succeeded. NEEDS holds the gate job's toJSON(needs).

    \b
    Example:
      NEEDS=$(cat needs.json) ci-matrix ciflow gate
    """
    from ci_matrix.ciflow.gate import HELD, judge, with_results_of_rows
    from ci_matrix.system.markdown import code

    verdict = judge(os.environ.get("NEEDS", ""), is_part=part)
    if not verdict.problems:
        passed = len(verdict.passed)
        print(f"Every selected job succeeded ({passed})." if passed else "No job was selected.")
        return
    if verdict.matrix_rows:
        verdict = with_results_of_rows(verdict, _results_in_this_run())
    hint = _how_to_approve() if HELD in verdict.problems.values() else None
    problems = verdict.problems.items()
    bullets = "\n".join(f"- {code(id)} {problem}" for id, problem in problems)
    service.append_summary(f"The gate is closed:\n\n{bullets}\n\n{hint or ''}")
    listed = "".join(f"\n  {id} {problem}" for id, problem in problems)
    error = FailureError(f"not every selected job succeeded:{listed}", hint=hint)
    service.annotate("error", str(error))
    raise error


def _results_in_this_run() -> dict[str, str]:
    """They only make the gate's message exact, so it does without them if it must."""
    from ci_matrix.ciflow.checks import results_of_entries
    from ci_matrix.github.repository import connect

    try:
        jobs = connect().jobs(int(os.environ["GITHUB_RUN_ID"]))
        return results_of_entries(read_ruleset(repository_root()), jobs)
    except (CiMatrixError, KeyError):
        return {}


@app.command()
def drift(definitions: DefinitionsOption = None) -> None:
    """The gate's `generate --check`. It only warns when the definitions cannot be loaded here.

    \b
    Example:
      ci-matrix ciflow drift
    """
    from ci_matrix.model.pipeline import load_pipeline
    from ci_matrix.render.generate import changes_for, providers_in_use
    from ci_matrix.render.output import report_drift
    from ci_matrix.system.markdown import fence

    try:
        pipeline = load_pipeline(definitions, strict=False)
    except InputError as error:
        # They may import a package, or read a file, that only their authors have.
        warn(f"The generated files were not checked, as the definitions do not load here. {error}")
        return
    if not pipeline.project.check_drift:
        return
    changes = changes_for(pipeline, providers_in_use(pipeline.root), lambda _: None)
    if not changes:
        print("The generated files are current.")
        return
    advice = (
        "The generated files do not match the definitions. Run `ci-matrix generate`, and commit the result."
    )
    lines: list[str] = []
    for change in changes:
        lines += change.diff()
    diff = "\n".join(lines)
    service.append_summary(f"{advice}\n\n{fence(diff[:_MAX_DIFF_IN_SUMMARY])}")
    service.annotate("error", advice)
    report_drift(pipeline.root, changes)


def _how_to_approve() -> str:
    from ci_matrix.ciflow.approval import how_to_approve

    ruleset = Ruleset(())
    sha = "SHA"
    with suppress(InputError):
        ruleset = read_ruleset(repository_root())
    with suppress(InputError, KeyError):
        _, payload = read_event()
        sha = payload["pull_request"]["head"]["sha"]
    return how_to_approve(ruleset, sha)


@app.command()
def wait(run: Annotated[int, typer.Option(metavar="ID", min=1, help="A workflow run on GitHub.")]) -> None:
    """Wait for a run that the bot has restarted, so that triage can comment on it.

    \b
    Example:
      ci-matrix ciflow wait --run 123456
    """
    from ci_matrix.ciflow.follow_up import wait_for
    from ci_matrix.github.repository import connect

    print(wait_for(connect(), run))


@app.command()
def bot() -> None:
    """Answer a pull request's open commands, and bring its runs into line with its labels.

    \b
    Example:
      GITHUB_EVENT_NAME=issue_comment GITHUB_EVENT_PATH=event.json ci-matrix ciflow bot
    """
    from ci_matrix.ciflow.bot import Bot
    from ci_matrix.github.repository import connect

    name, payload = read_event()
    print(Bot(connect(), read_ruleset(repository_root())).handle(name, payload))
