"""Not paying twice: when the bot restarts a run for a new label or an approval, what passed stays passed.

GitHub can only re-run a whole workflow, so the select job leaves those jobs out. All attempts of a
run test one commit. A commit status tells such a restart from one that is meant to repeat them.
"""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ci_matrix.ciflow.approval import Choice
from ci_matrix.ciflow.checks import check_names, without_prefix
from ci_matrix.ciflow.gate import SELECT_JOB
from ci_matrix.ciflow.stopping import has_restart_status, set_restart_status
from ci_matrix.github.records import Run, RunJob
from ci_matrix.selection.layout import WORKFLOWS, Workflow, with_needs
from ci_matrix.selection.ruleset import Entry, Ruleset

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

_OUR_JOBS = (SELECT_JOB, "gate", *(f"{workflow} gate" for workflow in WORKFLOWS))


def allow_reuse(repository: "Repository", workflow: Workflow, run: Run) -> None:
    """Let the run's next attempt reuse the jobs that passed."""
    set_restart_status(repository, workflow, run, _description(run.id, run.attempt + 1))


def is_reuse_allowed(repository: "Repository", sha: str, run_id: int, attempt: int) -> bool:
    return has_restart_status(repository, sha, _description(run_id, attempt))


def reusable(repository: "Repository", ruleset: Ruleset, choice: Choice, run_id: int) -> tuple[str, ...]:
    """The chosen jobs that passed when they last ran, less those whose artifacts are still wanted.

    A new attempt drops the artifacts of the earlier ones, so such a job has to make its own again.
    """
    names = Counter(_OUR_JOBS)
    for entry in ruleset.entries:
        names.update(check_names(entry))
    passed_in = _last_passes(repository.jobs_of_all_attempts(run_id), names)

    def has_passed(entry: Entry) -> bool:
        if entry.smoke and entry.shards == 1 and entry.id not in choice.smoke:
            return False  # It may have been the smoke test, which has the same name.
        checks = check_names(entry, is_smoke=entry.id in choice.smoke)
        attempts = {passed_in.get(name) for name in checks}
        return len(attempts) == 1 and None not in attempts

    chosen = [ruleset.by_id[id] for id in choice.jobs]
    must_run = [entry.id for entry in chosen if entry.delivers or not has_passed(entry)]
    to_run = with_needs(ruleset, must_run)
    return tuple(id for id in choice.jobs if id not in to_run)


def _last_passes(jobs: Iterable[RunJob], names: Counter[str]) -> dict[str, int | None]:
    """Map each name that only one job can have to the last attempt that ran it, or None unless it passed."""
    last: dict[str, int | None] = {}
    for job in sorted(jobs, key=lambda job: job.attempt):
        name = job.name if job.name in names else without_prefix(job.name)
        if names[name] == 1 and job.conclusion != "skipped" and job.status == "completed":
            last[name] = job.attempt if job.conclusion == "success" else None
    return last


def _description(run_id: int, attempt: int) -> str:
    return f"Attempt {attempt} of run {run_id} does not repeat jobs that passed"
