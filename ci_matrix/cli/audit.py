"""`ci-matrix audit`: what in hand-written workflows cannot work, or will stop working."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from ci_matrix.audit.auditor import audit
from ci_matrix.audit.documents import Place
from ci_matrix.audit.results import Finding, Report
from ci_matrix.audit.values import is_unknown
from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.cxx.sources import from_root
from ci_matrix.system.paths import repository_root
from ci_matrix.system.service import annotate
from ci_matrix.system.tables import count_or_no


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Workflows, folders or repositories. Default: .github/workflows."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge hand-written GitHub workflows, without running them.

    Exits with 1 if there is an error. The comment `# ci-matrix: ignore[RULE]` silences a finding.

    \b
    Example:
      ci-matrix audit
      ci-matrix audit .github/workflows/wheels.yml --json
    """
    report = audit(paths or [])
    root = repository_root()
    for finding in report.findings:
        message = f"{finding.message}. {finding.remedy} [{finding.rule}]"
        annotate(finding.severity, message, path=from_root(finding.place.path, root), line=finding.place.line)
    if as_json:
        print_json(_as_json(report))
    else:
        _print(report)
    if not report.ok:
        raise typer.Exit(1)


def _as_json(report: Report) -> dict[str, object]:
    lists: dict[str, list[Any]] = {
        "findings": report.findings,
        "jobs": report.jobs,
        "not_judged": report.not_judged,
        "silenced": report.silenced,
    }
    result: dict[str, object] = {"ok": report.ok}
    for name, items in lists.items():
        result[name] = [_record(vars(item)) for item in items]
    return result


def _record(fields: dict[str, Any]) -> dict[str, Any]:
    others = {name: _plain(value) for name, value in fields.items() if name != "place"}
    return {"path": _shown(fields["place"].path), "line": fields["place"].line, **others}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if is_unknown(value) else value


def _shown(path: Path) -> str:
    here = Path.cwd().resolve()
    is_near = path.is_relative_to(repository_root(here))
    shown = os.path.relpath(path, here) if is_near else path
    return Path(shown).as_posix()


def _where(place: Place) -> str:
    return f"{_shown(place.path)}:{place.line}"


def _print(report: Report) -> None:
    for finding, *repeats in _grouped(report.findings):
        print(f"{_where(finding.place)}: {finding.severity}: {finding.message} [{finding.rule}]")
        print(f"  {finding.remedy}")
        if repeats:
            lines = ", ".join(str(repeat.place.line) for repeat in repeats)
            noun = "lines" if len(repeats) > 1 else "line"
            print(f"  The same at {noun} {lines}.")
    for skipped in report.not_judged:
        job = f"{skipped.job}: " if skipped.job else ""
        print(f"{_where(skipped.place)}: not judged: {job}{skipped.reason}")

    errors = sum(finding.severity == "error" for finding in report.findings)
    warnings = len(report.findings) - errors
    counts = [count_or_no(errors, "error"), count_or_no(warnings, "warning")]
    if report.not_judged:
        counts.append(f"{len(report.not_judged)} not judged")
    if report.silenced:
        counts.append(f"{len(report.silenced)} silenced")
    jobs = count_or_no(len(report.jobs), "job")
    files = count_or_no(report.files, "file")
    with_cuda = sum(job.cuda is not None for job in report.jobs)
    verdict = "OK" if report.ok else "FAILED"
    print(f"{verdict}: {', '.join(counts)} ({jobs} in {files}, {with_cuda} with a known CUDA)")


def _grouped(findings: list[Finding]) -> list[list[Finding]]:
    """Findings that differ only in their line, as those of a long matrix do."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        key = (finding.place.path, finding.severity, finding.message, finding.remedy)
        groups.setdefault(key, []).append(finding)
    return list(groups.values())
