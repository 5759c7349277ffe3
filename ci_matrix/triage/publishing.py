"""Triage on GitHub, with what it may write there: the comment and the re-run."""

from ci_matrix.github.comments import MAX_BODY_CHARACTERS, upsert_comment
from ci_matrix.github.records import Pull
from ci_matrix.github.repository import Repository
from ci_matrix.triage.diagnosis import Triager
from ci_matrix.triage.markdown import as_markdown
from ci_matrix.triage.report import Report
from ci_matrix.triage.runs import Inspector

COMMENT_KEY = "triage"


def triage_on_github(
    repository: Repository,
    triager: Triager,
    run_id: int | None,
    number: int | None,
    *,
    comment: bool,
    rerun: bool,
) -> Report:
    """Triage a run or a pull request. There is one comment, so with `comment` a run stands for its peers."""
    inspector = Inspector(repository, triager)
    runs = [repository.run(run_id)] if run_id else []
    pull = repository.pull(number) if number else inspector.pull_of(runs[0])
    is_at_head = pull and all(run.head_sha == pull.head_sha for run in runs)
    current = pull if is_at_head else None
    if current and (number or comment):
        runs = inspector.runs_of(current) or runs
    report = inspector.report(runs, pull)
    try:
        if rerun:
            report = inspector.rerun_infrastructure(runs, report)
    finally:  # a refused re-run must not cost the comment
        if comment and current:
            _update_comment(repository, current, report)
    return report


def _update_comment(repository: Repository, pull: Pull, report: Report) -> None:
    # Reading logs takes a while, and after a newer push this report would replace a newer one.
    if repository.pull(pull.number).head_sha == pull.head_sha:
        body = as_markdown(report, MAX_BODY_CHARACTERS)
        upsert_comment(repository, pull.number, COMMENT_KEY, body, create=bool(report.jobs))
