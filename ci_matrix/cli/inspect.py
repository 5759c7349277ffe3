"""`ci-matrix inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.catalog import load_catalog, parse_archs, parse_driver
from ci_matrix.catalog.versions import Version, parse_version
from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.errors import InputError
from ci_matrix.system.console import say, warn
from ci_matrix.system.service import annotate
from ci_matrix.system.tables import for_this_terminal


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Programs, libraries, objects, wheels, archives or folders."),
    ],
    arch: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Demand this code, such as 8.0 or 9.0+PTX.")
    ] = None,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="G", help="Demand that this GPU can load it: T4, sm_86.")
    ] = None,
    driver: Annotated[str | None, typer.Option(metavar="D", help="Demand that this driver will do.")] = None,
    glibc: Annotated[str | None, typer.Option(metavar="V", help="Demand that this glibc will do.")] = None,
    exceptions: Annotated[
        list[str] | None,
        typer.Option("--except", metavar="PATTERN", help="A file or kernel meant for some GPUs only."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what device code files hold, and which GPUs and drivers can run it.

    It needs no GPU and no toolkit. It exits with 1 if a demand is not met, or there is no device code.

    \b
    Example:
      ci-matrix inspect wheelhouse --gpu T4 --gpu H100 --driver 535 --glibc 2.28
    """
    from ci_matrix.binaries import report
    from ci_matrix.binaries.judging import Demands, Target, judge_binaries
    from ci_matrix.binaries.reading import read_paths

    catalog = load_catalog()
    if driver is not None:
        parse_driver(driver)
    targets = [Target(catalog.gpu(name), driver) for name in gpu or ()]
    if not targets:
        targets = [Target(driver=driver)]
    demands = Demands(
        archs=parse_archs(arch or ()),
        targets=tuple(targets),
        glibc=_glibc(glibc),
        exceptions=tuple(exceptions or ()),
    )

    binaries = read_paths(paths)
    verdict = judge_binaries(binaries, demands, catalog)
    if as_json:
        files = report.as_json(binaries, demands.exceptions, catalog)
        findings = {"errors": verdict.errors, "warnings": verdict.warnings}
        print_json({"ok": not verdict.errors, **findings, "files": files})
    elif text := for_this_terminal(report.as_document(binaries, demands.exceptions, catalog)):
        print(text)
    for warning in verdict.warnings:
        warn(warning)
    for error in verdict.errors:
        say(f"error: {error}")
        annotate("error", error)
    if verdict.errors:
        raise typer.Exit(1)


def _glibc(text: str | None) -> Version:
    if text is None:
        return ()
    version = parse_version(text.replace("_", "."), "glibc version")
    if len(version) < 2:
        raise InputError(f"{text!r} is not a glibc version", hint="Write it as 2.28.")
    return version
