"""After a build's steps: which device code they made, and whether it fits the build's GPUs."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ci_matrix.binaries import report
from ci_matrix.binaries.contents import Binary
from ci_matrix.binaries.finding import files_under, is_a_compiler_probe
from ci_matrix.binaries.judging import Demands, Verdict, judge_binaries
from ci_matrix.binaries.reading import is_an_archive, read_file
from ci_matrix.catalog import Catalog
from ci_matrix.errors import FailureError, InputError
from ci_matrix.job.artifacts import artifact_files
from ci_matrix.job.pythons import installed_pythons
from ci_matrix.job.unpacking import checkout_is_disposable
from ci_matrix.model.shipping import NOTES_FILE, STARTED_VARIABLE
from ci_matrix.system.console import warn
from ci_matrix.system.git import tracked_files
from ci_matrix.system.paths import WORK_FOLDER, scratch_dir
from ci_matrix.system.service import annotate, append_summary
from ci_matrix.system.tables import as_markdown, count, for_this_terminal

_MAX_ROWS = 30
_MAX_FINDINGS = 10
_NOTHING_MADE = "the build's steps made no device code: none is among the new files of the checkout"
_INSTALLED = ("site-packages", "dist-packages", "node_modules", WORK_FOLDER)


def inspect_build(
    root: Path, artifacts: Sequence[str], demands: Demands, catalog: Catalog, *, strict: bool
) -> None:
    """Judge the device code that a build made. Without `strict`, findings are warnings."""
    found = Verdict()
    binaries = _read(artifact_files(root, artifacts), root, found.errors) if artifacts else []
    if not _has_code(binaries):
        binaries = _made_by_the_steps(root, found)
        # A build may well hand on only its logs, so this is no warning.
        if strict and artifacts and _has_code(binaries):
            found.errors.append("the artifacts hold no device code, though the steps made some")

    binaries = _without_intermediates(binaries)
    if _has_code(binaries):
        verdict = judge_binaries(binaries, demands, catalog)
    else:
        verdict = Verdict(errors=[_NOTHING_MADE])
    errors = [*found.errors, *verdict.errors]
    warnings = [*found.warnings, *verdict.warnings]
    if not strict:
        warnings = [*errors, *warnings]
        errors = []
    _report(binaries, _shortened(errors), _shortened(warnings), demands, catalog)


def _report(
    binaries: list[Binary], errors: list[str], warnings: list[str], demands: Demands, catalog: Catalog
) -> None:
    """Write the findings to the log, the job's summary and that of `run`. Any error then fails the step."""
    document = report.as_document(binaries, demands.exceptions, catalog, _MAX_ROWS)
    findings = [f"error: {each}" for each in errors]
    findings += [f"warning: {each}" for each in warnings]
    made = [f"device code: {report.in_one_line(binaries)}"] if _has_code(binaries) else []
    print(for_this_terminal(document))
    append_summary(as_markdown([*document, *findings]))
    notes = "\n".join([*made, *findings])
    (scratch_dir() / NOTES_FILE).write_bytes(os.fsencode(notes))
    for warning in warnings:
        warn(warning)
    for error in errors:
        annotate("error", error)
    if errors:
        is_about_a_part = any("containers" in each for each in errors)
        hint = "Code that is meant for some GPUs only can be named in the Build's inspect_except."
        raise FailureError("\n".join(errors), hint=hint if is_about_a_part else None)


def _made_by_the_steps(root: Path, found: Verdict) -> list[Binary]:
    tracked = tracked_files(root)
    started = _job_started(root)
    new: list[Path] = []
    old: list[Path] = []
    for file in files_under(root, skip=lambda folder: _is_not_built_here(folder, root), must_read=False):
        # Archives are mostly downloads, and slow to look through.
        is_left_out = file.is_symlink() or is_an_archive(file)
        if is_left_out or file.relative_to(root).as_posix() in tracked:
            continue
        if file.stat().st_mtime >= started:
            new.append(file)
        else:
            old.append(file)

    # Among a build's stray files, a half-written or foreign one is no finding.
    binaries = _read(new, root, [])
    if not _has_code(binaries):
        binaries = _read(_installed_from(root, started), root, [])
    if not _has_code(binaries) and not checkout_is_disposable():
        binaries = _read(old, root, [])
        if _has_code(binaries):
            found.warnings.append("the steps made no device code this time; what is shown was there before")
    return [binary for binary in binaries if binary.code]


def _without_intermediates(binaries: list[Binary]) -> list[Binary]:
    """Objects only repeat what was linked from them."""
    is_linked = any(binary.code and binary.kind in ("linked", "static library") for binary in binaries)
    return [binary for binary in binaries if not (is_linked and binary.kind == "object")]


def _job_started(root: Path) -> float:
    """Return the job's start, which in CI is the checkout's time. Files unpacked since are mostly older."""
    if started := os.environ.get(STARTED_VARIABLE):
        return float(started)
    head = root / ".git" / "HEAD"
    return head.stat().st_mtime if head.is_file() else 0


def _is_not_built_here(folder: Path, root: Path) -> bool:
    is_an_environment = any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    is_a_toolkit = os.path.lexists(folder / "nvvm" / "libdevice")
    return folder.name in _INSTALLED or is_an_environment or is_a_toolkit or folder == scratch_dir()


def _installed_from(root: Path, started: float) -> Iterator[Path]:
    """`pip install .` may leave nothing in the checkout, but pip records where a package came from."""
    from importlib.metadata import distributions

    python = next(installed_pythons(), None)
    for package in distributions(path=python.package_folders if python else []):
        origin = json.loads(package.read_text("direct_url.json") or "{}").get("url", "")
        if f"{origin}/".startswith(f"{root.as_uri()}/"):
            files = [Path(str(file.locate())) for file in package.files or ()]
            yield from (file for file in files if file.is_file() and file.stat().st_mtime >= started)


def _read(files: Iterable[Path], root: Path, errors: list[str]) -> list[Binary]:
    prefix = f"{root.as_posix()}/"
    binaries = []
    # A file is read once, and under its own name rather than a link's.
    links_first = sorted(files, key=Path.is_symlink, reverse=True)
    distinct = {file.resolve(): file for file in links_first}
    for file in distinct.values():
        name = file.relative_to(root) if file.is_relative_to(root) else file
        if is_a_compiler_probe(name):
            continue
        try:
            binaries += [replace(each, path=each.path.removeprefix(prefix)) for each in read_file(file)]
        except InputError as error:
            errors.append(f"{error.place} {error.message}".removeprefix(prefix))
    return binaries


def _has_code(binaries: Iterable[Binary]) -> bool:
    return any(binary.code for binary in binaries)


def _shortened(findings: list[str]) -> list[str]:
    if len(findings) <= _MAX_FINDINGS:
        return findings
    left_out = count(len(findings) - _MAX_FINDINGS, "more finding")
    return [*findings[:_MAX_FINDINGS], f"and {left_out}, which `ci-matrix inspect` lists"]
