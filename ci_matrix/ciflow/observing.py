"""Finding out what a run's select job chose."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ci_matrix.ciflow.approval import Choice
from ci_matrix.ciflow.checks import check_names, without_prefix
from ci_matrix.ciflow.gate import SELECT_JOB
from ci_matrix.ciflow.receipt import Receipt, find_receipt
from ci_matrix.github.failures import GitHubError
from ci_matrix.github.records import Run, RunJob
from ci_matrix.selection.ruleset import Ruleset

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

POLL_SECONDS = 5
SELECT_POLLS = 24
LOG_POLLS = 8


@dataclass(frozen=True)
class Observation:
    run: Run
    select: Literal["pending", "failed", "started"]  # "pending": it has yet to read the labels
    receipt: Receipt | None = None  # None while the job runs, and if its log cannot be read


def observe(repository: "Repository", run: Run) -> Observation:
    for _ in range(SELECT_POLLS):
        jobs = repository.jobs(run.id, run.attempt)
        job = next((job for job in jobs if job.name == SELECT_JOB), None)
        if job and job.status == "completed":
            if job.conclusion != "success":
                return Observation(run, "failed")
            return Observation(run, "started", _receipt(repository, job))
        if not job or job.status != "in_progress":
            return Observation(run, "failed" if run.is_finished else "pending")
        repository.client.sleep(POLL_SECONDS)  # It may or may not have read the labels yet.
    # So far no other job has started, so a restart costs nothing.
    return Observation(run, "failed")


def lacks_a_job(repository: "Repository", run: Run, ruleset: Ruleset, wanted: Choice) -> bool | None:
    """Judge a run with no receipt by its list of jobs. Return None if a wanted job may still appear.

    GitHub lists a job once all that it needs has finished.
    """
    jobs = repository.jobs_of_all_attempts(run.id)
    started = set()
    for job in jobs:
        runs_in_this_attempt = job.attempt == run.attempt and job.conclusion != "skipped"
        if job.conclusion == "success" or runs_in_this_attempt:
            started.add(without_prefix(job.name))
    missing = []
    for id in wanted.jobs:
        entry = ruleset.by_id[id]
        checks = check_names(entry, is_smoke=id in wanted.smoke)
        if not started.issuperset(checks):
            missing.append(entry)
    if missing and not run.is_finished and all(entry.needs for entry in missing):
        return None
    return bool(missing)


def _receipt(repository: "Repository", job: RunJob) -> Receipt | None:
    for _ in range(LOG_POLLS):
        try:
            return find_receipt(repository.job_log(job.id))
        except GitHubError as error:
            if error.status == 410:  # The log has expired.
                break
            if error.status != 404:  # The log is missing for a while after the job ends.
                raise
        repository.client.sleep(POLL_SECONDS)
    return None
