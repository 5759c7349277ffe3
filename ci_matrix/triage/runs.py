"""Triage of a workflow run or of a whole pull request."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ci_matrix.ciflow.follow_up import ask_for_triage
from ci_matrix.errors import InputError
from ci_matrix.github.records import Pull, Run, RunJob
from ci_matrix.github.repository import Repository
from ci_matrix.selection.layout import WAKE_UP_FILE
from ci_matrix.selection.ruleset import RULESET_PATH, Entry, parse_ruleset, read_ruleset
from ci_matrix.system.paths import repository_root
from ci_matrix.system.text import MAX_USER_FILE_BYTES, decode_text
from ci_matrix.triage.diagnosis import Triager
from ci_matrix.triage.failure import Failure
from ci_matrix.triage.history import (
    FAILED,
    MAX_ATTEMPTS,
    MAX_LOGS,
    Base,
    History,
    is_generated,
    unless_unavailable,
)
from ci_matrix.triage.report import JobReport, Report
from ci_matrix.triage.rules import UNRECOGNISED
from ci_matrix.triage.verdicts import Judgement, job_family, judge_against, judge_alone, steady_failures

_PULL_EVENTS = ("pull_request", "pull_request_target", "push")
_NO_LOG = Failure(
    UNRECOGNISED,
    "",
    0,
    f"The log was not read: it has expired, was never written, or is past the limit of {MAX_LOGS} logs.",
)
# Ordinary jobs explain a failed select job, and all of them explain the gate.
_BOOKKEEPING = (
    re.compile(r"(?:part \d+ / )?select"),
    re.compile(r"(?:default |opt-in |part \d+ / )gate(?: \(\w+\))?"),
)
_AWAITS_APPROVAL = "own-awaits-approval"


class Inspector:
    def __init__(self, repository: Repository, triager: Triager) -> None:
        self._repository = repository
        self._history = History(repository, triager)
        self._flaky_rules = triager.book.flaky
        self._entries: dict[str, dict[str, Entry]] = {}

    def pull_of(self, run: Run) -> Pull | None:
        """The open pull request from the run's branch, whose head may have moved on."""
        if run.event not in _PULL_EVENTS:
            return None
        pulls = unless_unavailable(lambda: self._repository.pulls_for_run(run)) or []
        return max(pulls, key=lambda pull: pull.head_sha == run.head_sha, default=None)

    def runs_of(self, pull: Pull) -> list[Run]:
        """List the newest run of each workflow for the head commit."""
        newest: dict[tuple[int, str], Run] = {}
        for run in self._repository.runs(head_sha=pull.head_sha):
            # GitHub may hold a fork's wake-up for good, and it has no result to wait for.
            is_wake_up = run.path.endswith(f"/{WAKE_UP_FILE}")
            if run.event in _PULL_EVENTS and run.head_repository == pull.head_repository and not is_wake_up:
                newest.setdefault((run.workflow_id, run.event), run)
        return sorted(newest.values(), key=lambda run: run.path)

    def report(self, runs: Sequence[Run], pull: Pull | None) -> Report:
        found = [job for run in runs for job in self._jobs(run, _base(run, pull))]
        held = [job for job in found if job.decisive.rule == _AWAITS_APPROVAL]
        jobs = tuple(job for job in found if job not in held)
        sha = None
        if runs:
            sha = runs[0].head_sha
        elif pull:
            sha = pull.head_sha
        held_runs = {job.run_id for job in held}
        unfinished = tuple(run.name for run in runs if not _has_result(run) or run.id in held_runs)
        return Report(jobs, sha, unfinished)

    def rerun_infrastructure(self, runs: Sequence[Run], report: Report) -> Report:
        """Rerun the runs that failed for their infrastructure.

        A run in which the change is at fault too is left alone, as the next push runs everything anyway.
        """
        started = []
        for run in runs:
            verdicts = {
                job.judgement.verdict for job in report.jobs if job.judgement and job.run_id == run.id
            }
            if "infrastructure" in verdicts and "new" not in verdicts and self._may_rerun(run):
                self._repository.rerun(run, only_failed=True)
                started.append(run.id)
                if os.environ.get("GITHUB_EVENT_NAME") in ("workflow_run", "workflow_dispatch"):
                    ask_for_triage(self._repository, run, os.environ.get("GITHUB_REF_NAME", ""))
        return replace(report, rerun=tuple(started))

    def _may_rerun(self, run: Run) -> bool:
        """Once: only after the first such failure. A superseded run would cancel or undo its successor."""
        if not run.is_finished or run.conclusion not in FAILED:
            return False
        if run.attempt > MAX_ATTEMPTS or self._history.had_infrastructure_failure(run):
            return False
        same = self._repository.runs(workflow=run.workflow_id, branch=run.head_branch, event=run.event)
        newest = next(
            (each for each in islice(same, 100) if each.head_repository == run.head_repository), run
        )
        return (newest.id, newest.attempt) == (run.id, run.attempt)

    def _jobs(self, run: Run, base: Base | None) -> Iterator[JobReport]:
        attempts = self._history.attempts(run)
        by_name: dict[str, list[RunJob]] = {}
        for jobs in attempts:
            for job in jobs:
                by_name.setdefault(job.name, []).append(job)
        reports = (self._job(run, tries, base) for tries in by_name.values())
        found = [report for report in reports if report]
        yield from _without_bookkeeping(found, attempts[0]) if is_generated(run) else found

    def _job(self, run: Run, tries: list[RunJob], base: Base | None) -> JobReport | None:
        """`tries` has the latest first."""
        if tries[0].conclusion == "success":
            job = next((job for job in tries if job.conclusion in FAILED), tries[0])
        else:
            job = tries[0]
        if job.conclusion not in (*FAILED, "cancelled"):
            return None
        entry = self._entry(run, job.name)
        failures = self._history.failures(job, entry.cuda if entry else None)
        if failures == ():
            return None
        judgement = self._judge(run, tries, failures, base)
        command = None
        if entry:
            peers = self._history.jobs(run.id, run.attempt)
            command = _reproduction(entry, job.name, peers)
        return JobReport(job.name, failures or (_NO_LOG,), judgement, job.url, run.id, command)

    def _judge(
        self, run: Run, tries: list[RunJob], failures: tuple[Failure, ...] | None, base: Base | None
    ) -> Judgement:
        name = tries[0].name
        if tries[0].conclusion == "success":
            reason = "It passed on a re-run of this commit."
            failure = failures[0] if failures else _NO_LOG
            return Judgement("flaky", reason, failure, tries[0].url)
        if not failures:
            return Judgement("unknown", "There is no log to compare.", _NO_LOG)
        if judgement := judge_alone(name, failures, self._flaky_rules):
            return judgement
        baseline = self._history.baseline(run, job_family(name), base) if base else None
        return judge_against(steady_failures(name, failures, self._flaky_rules), baseline)

    def _entry(self, run: Run, name: str) -> Entry | None:
        if not is_generated(run):
            return None
        if run.head_sha not in self._entries:
            self._entries[run.head_sha] = {entry.name: entry for entry in self._read_entries(run.head_sha)}
        return self._entries[run.head_sha].get(re.sub(r"^part \d+ / | \(shard \d+\)$", "", name))

    def _read_entries(self, sha: str) -> tuple[Entry, ...]:
        """The commit's own ruleset knows the builds that it adds. It is read as data only."""
        with suppress(InputError):
            if text := unless_unavailable(lambda: self._ruleset_text(sha)):
                return parse_ruleset(text).entries
        with suppress(InputError):
            return read_ruleset(repository_root()).entries
        return ()

    def _ruleset_text(self, sha: str) -> str | None:
        data = bytearray()
        for chunk in self._repository.file(RULESET_PATH, sha):
            data += chunk
            if len(data) > MAX_USER_FILE_BYTES:
                return None
        return decode_text(bytes(data))


def _has_result(run: Run) -> bool:
    """The gate asks about its own run, of which nothing else is left to finish."""
    return _is_own(run) or run.conclusion in ("success", "skipped", "neutral", *FAILED)


def _is_own(run: Run) -> bool:
    return os.environ.get("GITHUB_RUN_ID") == str(run.id)


def _base(run: Run, pull: Pull | None) -> Base | None:
    """Outside a pull request, a commit is compared with those before it on its branch."""
    if pull:
        return Base(pull.base_branch, pull.base_sha)
    if not run.event.startswith("pull_request"):
        return Base(run.head_branch) if run.head_branch else None
    if not _is_own(run):
        return None
    branch = os.environ.get("GITHUB_BASE_REF")
    return Base(branch) if branch else None


def _without_bookkeeping(reports: list[JobReport], latest: list[RunJob]) -> list[JobReport]:
    def level(name: str) -> int:
        return next((at for at, pattern in enumerate(_BOOKKEEPING, 1) if pattern.fullmatch(name)), 0)

    passed = {job.name for job in latest if job.conclusion == "success"}
    unsuccessful = [job.name for job in latest if job.conclusion in (*FAILED, "cancelled")]
    lowest = min(map(level, unsuccessful), default=0)
    kept = []
    for job in reports:
        job_level = level(job.name)
        if not job_level or (job_level <= lowest and job.name not in passed):
            kept.append(job)
    return kept


def _reproduction(entry: Entry, name: str, peers: list[RunJob]) -> str | None:
    if entry.kind == "job":
        return None
    words = ["ci-matrix", "run", entry.build]
    if entry.test_name:
        words += ["--test", entry.test_name]
    if shard := re.search(r" \(shard (\d+)\)$", name):
        shards = entry.shards
        if entry.smoke:
            family = [peer for peer in peers if job_family(peer.name) == job_family(name)]
            is_smoke_run = len(family) == 1
            if is_smoke_run:
                shards = 1
        words += ["--shard", f"{shard[1]}/{shards}"]
    return shlex.join(words)
