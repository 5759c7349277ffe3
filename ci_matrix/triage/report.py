"""The result of triage, and its forms for a terminal and for programs."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ci_matrix.triage.failure import Failure
from ci_matrix.triage.lines import without_controls
from ci_matrix.triage.verdicts import Judgement

SHOWN_FAILURES = 5


@dataclass(frozen=True)
class JobReport:
    """A failed job on GitHub, or a log from a file, which has only a name and failures."""

    name: str
    failures: tuple[Failure, ...]
    judgement: Judgement | None = None
    url: str | None = None
    run_id: int | None = None
    reproduce: str | None = None

    @property
    def decisive(self) -> Failure:
        return self.judgement.failure if self.judgement else self.failures[0]

    def count_not_shown(self) -> str:
        count = f"{len(self.failures) - 1 - SHOWN_FAILURES:,}"
        more_follow = any(failure.more_follow for failure in self.failures)
        return f"at least {count}" if more_follow else count


@dataclass(frozen=True)
class Report:
    jobs: tuple[JobReport, ...]
    sha: str | None = None
    unfinished: tuple[str, ...] = ()  # workflows that are running, cancelled or waiting for approval
    rerun: tuple[int, ...] = ()  # the runs that were started again


def json_text(report: Report) -> str:
    result = {
        "failures": [_failure_json(job, failure) for job in report.jobs for failure in job.failures],
        "jobs": [_job_json(job) for job in report.jobs],
        "commit": report.sha,
        "unfinished": report.unfinished,
        "rerun": report.rerun,
    }
    # A runner obeys "##[" anywhere in a line. The escape means the same to a reader of JSON.
    return json.dumps(result, indent=2).replace("##[", "#\\u0023[")


def _failure_json(job: JobReport, failure: Failure) -> dict[str, object]:
    verdict = job.judgement and job.judgement.verdict
    return {**asdict(failure), "identity": failure.identity, "job": job.name, "verdict": verdict}


def _job_json(job: JobReport) -> dict[str, object]:
    return {
        "name": job.name,
        "category": job.decisive.category,
        "line": job.decisive.line,
        "verdict": job.judgement and job.judgement.verdict,
        "reason": job.judgement and job.judgement.reason,
        "url": job.url,
        "reproduce": job.reproduce,
    }


def plain_text(report: Report) -> str:
    parts = ["\n".join(map(_inert, _job_lines(job))) for job in report.jobs] or ["No failures found."]
    if report.unfinished:
        parts.append(_inert(f"No final result from: {', '.join(report.unfinished)}"))
    parts += [f"Started run {run} again." for run in report.rerun]
    return "\n\n".join(parts)


def excerpt(failure: Failure) -> list[str]:
    """The deciding line, marked, between its neighbours."""
    if not failure.line:
        return []
    before = [f"| {_shortened(line)}" for line in failure.before]
    after = [f"| {_shortened(line)}" for line in failure.after]
    return [*before, f"> {failure.line}", *after]


def _shortened(line: str) -> str:
    return line if len(line) <= 240 else f"{line[:237]}..."


def _job_lines(job: JobReport) -> Iterator[str]:
    failure = job.decisive
    at_line = f", line {failure.line_number}" if failure.line_number else ""
    yield f"{failure.category} in {job.name}{at_line}"
    if judgement := job.judgement:
        yield from _field("Verdict", f"{judgement.verdict}. {judgement.reason}")
    yield from _field("Step", failure.step)
    yield from _field("Test", failure.test)
    yield from (f"    {line}" for line in excerpt(failure))
    yield from _field("Remedy", failure.remedy)
    if job.reproduce:
        yield f"  Reproduce: {job.reproduce}"
    if job.url:
        yield f"  Log: {job.url}"
    others = [other for other in job.failures if other is not failure]
    for other in others[:SHOWN_FAILURES]:
        yield f"  Also {other.category}, line {other.line_number}: {_shortened(other.test or other.line)}"
    if len(others) > SHOWN_FAILURES:
        yield f"  And {job.count_not_shown()} more; --json lists them."


def _field(label: str, value: str | None) -> list[str]:
    if not value:
        return []
    width = max(30, shutil.get_terminal_size().columns - 1)
    text = f"  {label}: {value}"
    return textwrap.wrap(
        text, width, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
    )


def _inert(line: str) -> str:
    """Neither a terminal nor a CI runner takes any of it as a command."""
    indent = line[: len(line) - len(line.lstrip(" "))]
    text = re.sub(r"##\[(?:error|warning)\]", "", without_controls(line).strip())
    return indent + re.sub(r"^::", ": :", re.sub(r"##(?=(?:vso)?\[|teamcity\[)", "## ", text))
