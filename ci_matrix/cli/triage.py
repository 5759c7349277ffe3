"""`ci-matrix triage`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ci_matrix.cli.common import JsonFlag
from ci_matrix.errors import InputError

if TYPE_CHECKING:
    from ci_matrix.triage.diagnosis import Triager
    from ci_matrix.triage.report import Report


def command(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG]...", help="Text, gzip, a run's zip or a folder; - is standard input."),
    ] = None,
    run: Annotated[int | None, typer.Option(metavar="ID", min=1, help="A workflow run on GitHub.")] = None,
    pr: Annotated[int | None, typer.Option(metavar="N", min=1, help="A pull request's latest runs.")] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="OWNER/NAME", help="Instead of GITHUB_REPOSITORY.")
    ] = None,
    rules: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Rules besides .github/ci-matrix-triage.yml.")
    ] = None,
    cuda: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The CUDA release, for logs that do not show it.")
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Write the GitHub job summary.")] = False,
    comment: Annotated[
        bool, typer.Option("--comment", help="Keep the pull request's comment current.")
    ] = False,
    rerun: Annotated[
        bool, typer.Option("--rerun-infrastructure", help="Run infrastructure failures again, once.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say what broke, whose fault it is, and what to do.

    The exit status is 0 whenever the logs could be read, whatever they hold.

    \b
    Examples:
      ci-matrix triage build.log
      make 2>&1 | ci-matrix triage
      ci-matrix triage --repo OWNER/NAME --pr 123
    """
    if sum(map(bool, (logs, run, pr))) > 1:
        raise InputError("logs, --run and --pr are alternatives", hint="Give one of them.")
    if (comment or rerun or repo) and not (run or pr):
        raise InputError("--repo, --comment and --rerun-infrastructure need --run or --pr")
    if cuda and (run or pr):
        raise InputError(
            "--cuda is for log files", hint="For a run, the ruleset and the logs give the release."
        )
    if summary and not os.environ.get("GITHUB_STEP_SUMMARY"):
        raise InputError("GITHUB_STEP_SUMMARY is not set", hint="--summary is for a GitHub Actions job.")
    triager = _triager(rules or [])
    if run or pr:
        from ci_matrix.github.repository import connect
        from ci_matrix.triage.publishing import triage_on_github

        report = triage_on_github(connect(repo), triager, run, pr, comment=comment, rerun=rerun)
    else:
        report = _triage_files(triager, logs or [], cuda)
    _show(report, as_json=as_json, summary=summary)


def _triager(given: Sequence[Path]) -> "Triager":
    from ci_matrix.triage.diagnosis import Triager
    from ci_matrix.triage.loading import load_rules, repository_rules

    return Triager(load_rules([*given, *repository_rules()]))


def _triage_files(triager: "Triager", paths: Sequence[Path], cuda: str | None) -> "Report":
    from ci_matrix.catalog import load_catalog
    from ci_matrix.triage.report import JobReport, Report
    from ci_matrix.triage.sources import open_logs

    if not paths and sys.stdin.isatty():
        raise InputError("there is no log to read", hint="Name a file, pipe a log in, or give --run or --pr.")
    release = cuda and load_catalog().release(cuda).version
    jobs = []
    for path in paths or [Path("-")]:
        for log in open_logs(path):
            failures = tuple(triager.diagnose(log.chunks, cuda=release))
            if failures:
                jobs.append(JobReport(log.name, failures))
    return Report(tuple(jobs))


def _show(report: "Report", *, as_json: bool, summary: bool) -> None:
    from ci_matrix.system.service import append_summary
    from ci_matrix.triage.markdown import MAX_SUMMARY_BYTES, as_markdown
    from ci_matrix.triage.report import json_text, plain_text

    if summary:
        append_summary(as_markdown(report, MAX_SUMMARY_BYTES))
    print(json_text(report) if as_json else plain_text(report))
