"""The job summary and the pull request's comment."""

import re
from collections.abc import Iterator, Sequence

from ci_matrix.system.markdown import code, escape, fence
from ci_matrix.system.text import first_few
from ci_matrix.triage.report import SHOWN_FAILURES, JobReport, Report, excerpt
from ci_matrix.triage.verdicts import VERDICTS, Verdict

MAX_SUMMARY_BYTES = 900_000  # GitHub takes 1 MiB from a step
_NOTE_BYTES = 200  # kept free for saying what was left out
_JOBS_NAMED = 12
_HEADINGS: dict[Verdict | None, str] = {
    "new": "New failures",
    "unknown": "Unknown: no baseline",
    "broken-on-base": "Broken on the base too",
    "infrastructure": "Infrastructure",
    "flaky": "Flaky",
    None: "Failures",
}
Group = Sequence[JobReport]  # jobs with one verdict and the same failure


def as_markdown(report: Report, limit: int) -> str:
    """Write the report in at most `limit` bytes: a line for each failure, then details, new ones first."""
    groups = _groups(report)
    opening = "\n\n".join(_opening(report))
    headings_size = sum(_size(f"### {text} (00000)") for text in _HEADINGS.values())
    room = limit - _size(opening) - headings_size - _NOTE_BYTES
    kept_for_details = limit // 3  # The first failures get their details, however many follow.
    texts: list[str] = []
    for group in groups:
        brief = _brief(group)
        if _size(brief) > room - kept_for_details:
            break
        texts.append(brief)
        room -= _size(brief)
    for index, brief in enumerate(texts):
        full = "\n\n".join(_details(groups[index], report))
        extra = _size(full) - _size(brief)
        if extra > room:
            break
        texts[index] = full
        room -= extra
    return "\n\n".join([opening, *_sections(groups, texts)])


def _size(text: str) -> int:
    return len(text.encode(errors="replace")) + 2


def _verdict(job: JobReport) -> Verdict | None:
    return job.judgement.verdict if job.judgement else None


def _groups(report: Report) -> list[Group]:
    groups: dict[tuple[Verdict | None, str], list[JobReport]] = {}
    order = (*VERDICTS, None)
    for job in sorted(report.jobs, key=lambda job: order.index(_verdict(job))):
        key = (_verdict(job), job.decisive.identity)
        groups.setdefault(key, []).append(job)
    return list(groups.values())


def _opening(report: Report) -> Iterator[str]:
    count = len(report.jobs)
    if count:
        result = "1 failed job" if count == 1 else f"{count} failed jobs"
    elif report.unfinished:
        result = "no failures so far"
    else:
        result = "no failures"
    yield f"## CI triage: {result}"
    if report.sha:
        yield f"At commit {code(report.sha[:7])}."
    if report.unfinished:
        names = ", ".join(code(name, 80) for name in report.unfinished[:10])
        yield f"No final result from {names}."


def _sections(groups: list[Group], texts: list[str]) -> Iterator[str]:
    for verdict, heading in _HEADINGS.items():
        shown = [text for group, text in zip(groups, texts, strict=False) if _verdict(group[0]) == verdict]
        if shown:
            jobs = sum(len(group) for group in groups if _verdict(group[0]) == verdict)
            yield f"### {heading} ({jobs})"
            yield from shown
    left_out = sum(len(group) for group in groups[len(texts) :])
    if left_out:
        yield f"{left_out} more failed jobs do not fit here. `ci-matrix triage --json` lists all."


def _brief(group: Group) -> str:
    return f"{_title(group)}: {code(group[0].decisive.line or 'no log', 120)}"


def _title(group: Group) -> str:
    links = [_link(code(job.name, 100), job.url) for job in group]
    return f"**{group[0].decisive.category}** in {first_few(links, _JOBS_NAMED)}"


def _details(group: Group, report: Report) -> Iterator[str]:
    job = group[0]
    failure = job.decisive
    title = _title(group)
    if failure.step:
        title += f", step {code(failure.step)}"
    if failure.test:
        title += f", test {code(failure.test)}"
    yield title
    if failure.line:
        yield fence("\n".join(excerpt(failure)))
    yield "\n".join(f"- {point}" for point in _points(job, report))


def _points(job: JobReport, report: Report) -> Iterator[str]:
    if judgement := job.judgement:
        reason = escape(judgement.reason)
        if judgement.evidence_url:
            reason += f" ({_link('that job', judgement.evidence_url)})"
        if job.run_id in report.rerun:
            reason += " It is being run again, once."
        yield reason
    yield f"**Remedy:** {_prose(job.decisive.remedy)}"
    if job.reproduce:
        yield f"**Reproduce:** {code(job.reproduce, 500)}"
    others = [other for other in job.failures if other is not job.decisive]
    if others:
        more = f" and {job.count_not_shown()} more" if len(others) > SHOWN_FAILURES else ""
        names = [other.test or other.line for other in others[:SHOWN_FAILURES]]
        shown = ", ".join(code(name, 100) for name in names)
        yield f"**Also failed:** {shown}{more}"


def _prose(text: str) -> str:
    """A remedy may quote the log, so all of it is escaped but for its code spans."""
    parts = re.split(r"(?<=\s)`([^`]+)`(?=\s)", text)
    pieces = []
    for index, part in enumerate(parts):
        is_code = index % 2 == 1
        pieces.append(code(part) if is_code else escape(part))
    return " ".join(pieces)


def _link(text: str, url: str | None) -> str:
    return f"[{text}]({url})" if url and re.fullmatch(r"https?://[\w./:%~-]+", url) else text
