"""`ci-matrix kernels lint`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.cxx.launches import DEFAULT_CHECKS, unchecked_launches
from ci_matrix.cxx.sources import errors_placed_in, find_sources, from_root
from ci_matrix.cxx.statements import Launch
from ci_matrix.errors import InputError
from ci_matrix.system.paths import repository_root
from ci_matrix.system.service import annotate
from ci_matrix.system.tables import count_or_no
from ci_matrix.system.text import read_user_text

_OTHERS_CODE = re.compile(r"(?i)(third|3rd)[-_]?party|vendor(ed)?|extern(als?)?|_?deps")


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders to search.")],
    check: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also accept this function or macro; * matches any text."),
    ] = None,
    default_checks: Annotated[bool, typer.Option(help=f"Accept {', '.join(DEFAULT_CHECKS)}.")] = True,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Leave out such files and folders; repeatable."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find kernel launches with no error check after them.

    \b
    Example:
      ci-matrix kernels lint src --exclude third_party --check getLastCudaError
    """
    checks = _accepted_checks(check or [], default_checks)
    files = find_sources(paths, exclude or ())
    findings = []
    for file in files:
        findings += [(file, launch) for launch in _lint(file, checks)]
    root = repository_root()
    for file, launch in findings:
        annotate("error", _message(launch), path=from_root(file, root), line=launch.line)
    if as_json:
        records = [_as_json(file, launch) for file, launch in findings]
        print_json({"ok": not findings, "files": len(files), "findings": records})
    else:
        _print(findings, len(files), checks)
    if findings:
        raise typer.Exit(1)


def _accepted_checks(given: list[str], with_defaults: bool) -> list[str]:
    names = []
    for text in given:
        names += [name.strip().removesuffix("()") for name in text.split(",")]
    for name in names:
        if not re.fullmatch(r"(\w*::)*[\w*?]+", name):
            raise InputError(f"--check {name!r} is not the name of a function or macro")
    if not names and not with_defaults:
        raise InputError("no check would be accepted", hint="Name one with --check.")
    unqualified = [name.rpartition("::")[2] for name in names]
    return [*DEFAULT_CHECKS, *unqualified] if with_defaults else unqualified


def _lint(file: Path, checks: Sequence[str]) -> list[Launch]:
    with errors_placed_in(file):
        return unchecked_launches(read_user_text(file), checks)


def _message(launch: Launch) -> str:
    kernel = f" ({launch.kernel})" if launch.kernel else ""
    return f"no error check follows the launch{kernel}"


def _as_json(file: Path, launch: Launch) -> dict[str, object]:
    return {"path": file.as_posix(), "line": launch.line, "kernel": launch.kernel or None}


def _print(findings: list[tuple[Path, Launch]], files: int, checks: Sequence[str]) -> None:
    for file, launch in findings:
        print(f"{file.as_posix()}:{launch.line}: {_message(launch)}")
    launches = count_or_no(len(findings), "unchecked launch", "unchecked launches")
    print(f"{launches.capitalize()} in {count_or_no(files, 'file')}.")
    if findings:
        print(f"Accepted checks: {', '.join(checks)}. Add your own with --check NAME.")
    folders = (name for file, _ in findings for name in file.parent.parts)
    if others := next(filter(_OTHERS_CODE.fullmatch, folders), None):
        print(f"To leave out other projects' code, add --exclude {others}.")
