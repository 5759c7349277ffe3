"""What GitHub remembers of jobs: their failures, their other attempts and their results on the base."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TypeVar

from ci_matrix.ciflow.checks import CALLED_ON_A_SCHEDULE, lacked_its_build
from ci_matrix.github.failures import GitHubError, TransientError
from ci_matrix.github.records import Run, RunJob
from ci_matrix.github.repository import Repository
from ci_matrix.selection.layout import SCHEDULED_FILE, WORKFLOWS, workflow_file
from ci_matrix.system.redact import redact
from ci_matrix.triage.diagnosis import Triager
from ci_matrix.triage.failure import Failure
from ci_matrix.triage.rules import UNRECOGNISED
from ci_matrix.triage.sources import Allowance
from ci_matrix.triage.verdicts import Baseline, job_family

FAILED = ("failure", "timed_out")
MAX_LOGS = 200  # a workflow's token has 1,000 requests an hour
MAX_BASE_RUNS = 20
MAX_ATTEMPTS = 5
_GENERATED = (*map(workflow_file, WORKFLOWS), SCHEDULED_FILE)
_T = TypeVar("_T")


@dataclass(frozen=True)
class Base:
    branch: str
    sha: str | None = None


def is_generated(run: Run) -> bool:
    return run.path.rpartition("/")[2] in _GENERATED


def unless_unavailable(ask: Callable[[], _T]) -> _T | None:
    """Call `ask`, and return None for what has expired, never existed or is closed to this token.

    An outage is still an error.
    """
    try:
        return ask()
    except GitHubError as error:
        if error.status not in (403, 404, 410) or isinstance(error, TransientError):
            raise
        return None


class History:
    """Asks for nothing twice."""

    def __init__(self, repository: Repository, triager: Triager) -> None:
        self._repository = repository
        self._triager = triager
        self._failures: dict[int, tuple[Failure, ...] | None] = {}
        self.jobs = cache(self._list_jobs)
        self._branch_runs = cache(self._list_branch_runs)

    def attempts(self, run: Run) -> list[list[RunJob]]:
        """The jobs of the last few attempts, the latest first."""
        numbers = range(run.attempt, max(0, run.attempt - MAX_ATTEMPTS), -1)
        return [self.jobs(run.id, number) for number in numbers]

    def failures(self, job: RunJob, cuda: str | None = None) -> tuple[Failure, ...] | None:
        """Return a job's failures: none if it did not fail, and None if it did but nothing tells why."""
        cancelled_while_running = job.conclusion == "cancelled" and job.steps
        if job.conclusion not in FAILED and not cancelled_while_running:
            return ()
        if job.id not in self._failures:
            if len(self._failures) >= MAX_LOGS:
                return None if job.conclusion in FAILED else ()
            self._failures[job.id] = self._read(job, cuda)
        return self._failures[job.id]

    def had_infrastructure_failure(self, run: Run) -> bool:
        """Whether an earlier attempt failed for its infrastructure. An unreadable log counts as that."""
        earlier_jobs = [job for jobs in self.attempts(run)[1:] for job in jobs]
        for job in earlier_jobs:
            if job.conclusion in FAILED:
                failures = self.failures(job)
                if failures is None or any(failure.infrastructure for failure in failures):
                    return True
        return False

    def baseline(self, run: Run, name: str, base: Base) -> Baseline | None:
        """Take the baseline from the nearest run on the base in which the job got far enough to tell."""
        for earlier in self._base_runs(run, base):
            all_jobs = self.jobs(earlier.id, earlier.attempt)
            jobs = [job for job in all_jobs if job_family(job.name) == name]
            if not jobs or any(job.conclusion not in ("success", *FAILED, "cancelled") for job in jobs):
                continue
            results = {job: self.failures(job) for job in jobs if job.conclusion != "success"}
            if all(found and not found[0].infrastructure for found in results.values()):
                failures = tuple(failure for found in results.values() for failure in found or ())
                evidence = next(iter(results), jobs[0])  # A job that failed is the better one to link to.
                return Baseline(earlier.head_sha, evidence.url, failures)
        return None

    def _list_jobs(self, run_id: int, attempt: int) -> list[RunJob]:
        """List jobs with the names and results that they would have outside a called workflow or matrix."""
        jobs = self._repository.jobs(run_id, attempt)
        return [
            replace(
                job,
                name=CALLED_ON_A_SCHEDULE.sub("", job.name),
                conclusion="skipped" if lacked_its_build(job, jobs) else job.conclusion,
            )
            for job in jobs
        ]

    def _read(self, job: RunJob, cuda: str | None) -> tuple[Failure, ...] | None:
        if job.conclusion == "cancelled":  # This is also how GitHub ends a job at its time limit.
            return tuple(self._from_annotations(job))
        log = Allowance(job.name).limit(self._log(job))
        found = unless_unavailable(lambda: self._triager.diagnose(log, failed=True, cuda=cuda))
        if not found or found[0].category == UNRECOGNISED:
            found = self._from_annotations(job) or found
        if job.conclusion == "timed_out" and (not found or found[0].category == UNRECOGNISED):
            found = self._outside_the_log("The job has exceeded the maximum execution time.")
        if not found:
            return None
        return tuple(_with_step(failure, job) for failure in found)

    def _log(self, job: RunJob) -> Iterator[bytes]:
        yield from self._repository.job_log(job.id)

    def _from_annotations(self, job: RunJob) -> list[Failure]:
        """A time limit or a lost runner is noted on the job, and not in its log."""
        notes = unless_unavailable(lambda: list(self._repository.pages(f"/check-runs/{job.id}/annotations")))
        text = "\n".join(note.get("message") or "" for note in notes or ())
        found = self._outside_the_log(text)
        return [_with_step(failure, job) for failure in found if failure.category != UNRECOGNISED]

    def _outside_the_log(self, text: str) -> list[Failure]:
        found = self._triager.diagnose([text.encode(errors="replace")])
        return [replace(failure, line_number=0, before=(), after=()) for failure in found]

    def _base_runs(self, run: Run, base: Base) -> list[Run]:
        """List the base commit's runs, then older ones. An entry may be in either generated workflow."""
        workflows = _GENERATED if is_generated(run) else (run.workflow_id,)
        runs = [each for workflow in workflows for each in self._branch_runs(workflow, base.branch)]
        usable = [each for each in runs if each.head_sha == base.sha or each.created_at < run.created_at]
        usable.sort(key=lambda each: (each.head_sha == base.sha, each.created_at), reverse=True)
        other_commits = [each for each in usable if each.head_sha != run.head_sha]
        return other_commits[:MAX_BASE_RUNS]

    def _list_branch_runs(self, workflow: str | int, branch: str) -> list[Run]:
        def newest() -> list[Run]:
            all_runs = self._repository.runs(workflow=workflow, branch=branch)
            return list(islice(all_runs, 100))

        runs = unless_unavailable(newest)
        # A fork's branch may have the same name.
        return [run for run in runs or () if not run.event.startswith("pull_request")]


def _with_step(failure: Failure, job: RunJob) -> Failure:
    """GitHub knows a step by its name, and the log only by its command."""
    steps = [step.name for step in job.steps if step.conclusion in (*FAILED, "cancelled")]
    return replace(failure, step=redact(steps[0])) if steps else failure
