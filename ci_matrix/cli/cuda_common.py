"""Options and output that the `cuda` commands share."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ci_matrix.catalog import load_catalog, parse_compiler
from ci_matrix.catalog.components import Components, check_components
from ci_matrix.cli.common import print_json
from ci_matrix.errors import FailureError, InputError
from ci_matrix.system import service
from ci_matrix.system.console import say
from ci_matrix.system.host import WINDOWS, this_platform
from ci_matrix.system.redact import redact
from ci_matrix.toolchain import default_link, discovery, request
from ci_matrix.toolchain.environment import Environment
from ci_matrix.toolchain.install import activate
from ci_matrix.toolchain.report import Check, Report
from ci_matrix.toolchain.request import InstallRequest, Request, Version

_VERSION_HELP = "Such as 11.8.0, or 11.8 for any update of it."
OneVersion = Annotated[str, typer.Argument(metavar="VERSION", help=_VERSION_HELP)]
AnyVersion = Annotated[str | None, typer.Argument(metavar="[VERSION]", help=_VERSION_HELP)]
Prefix = Annotated[Path | None, typer.Option(metavar="DIR", help="The toolkit's root.")]
HostCompiler = Annotated[str | None, typer.Option(metavar="C", help="Such as gcc-11, vs2019 or a path.")]
ComponentList = Annotated[list[str] | None, typer.Option("--component", metavar="C", help="Such as cublas.")]
AllowUnsupported = Annotated[bool, typer.Option("--allow-unsupported", help="Override the compiler gates.")]
CompilerOptional = Annotated[bool, typer.Option("--compiler-optional", help="With none, skip the compile.")]
PreferCompiler = Annotated[str | None, typer.Option(metavar="C", help="Take it if it is there, else choose.")]
StubDriver = Annotated[
    bool, typer.Option("--stub-driver", help="With no driver, let programs that link it start.")
]
Source = Annotated[
    str,
    typer.Option(envvar="CI_MATRIX_CUDA_SOURCE", metavar="S", help="auto, redist, pypi, conda or installer."),
]
Shell = Annotated[str | None, typer.Option(metavar="NAME", help="bash, powershell or cmd.")]


def make_request(
    version: str | None = None,
    prefix: Path | None = None,
    components: list[str] | None = None,
    compiler: str | None = None,
    *,
    allow_unsupported: bool = False,
    compiler_optional: bool = False,
    preferred: str | None = None,
    stub_driver: bool = False,
) -> Request:
    catalog = load_catalog()
    parsed = Version.parse(catalog, version) if version else None
    listed = " ".join(components or [])
    names = tuple(listed.replace(",", " ").split())
    if parsed:
        check_components(names, parsed.release, this_platform().os)
    default_link.restore_after_a_kill()  # before --prefix is resolved, which may be that link
    return Request(
        catalog,
        parsed,
        request.parse_prefix(prefix),
        names,
        request.parse_host_compiler(compiler),
        allow_unsupported,
        compiler_optional,
        parse_compiler(preferred) if preferred else None,
        stub_driver,
    )


def resolve_install(wanted: Request, source: str) -> InstallRequest:
    """Decide what the request leaves open: the series, the prefix and the components that others need."""
    if wanted.version is None:
        raise InputError("the version is empty", hint=_VERSION_HELP)
    platform = this_platform()
    version = wanted.version.in_one_series()
    decided: dict[str, Any] = {
        "version": version,
        "prefix": wanted.prefix or discovery.default_prefix(version),
        "components": Components(version.release, platform.os).resolve(wanted.components),
    }
    fields = vars(wanted) | decided
    return InstallRequest(**fields, platform=platform, source=request.parse_source(source))


def report_and_activate(report: Report, as_json: bool, activating: Request | None) -> None:
    if as_json:
        print_json(report.as_json())
    else:
        print("\n".join(report.lines()))
    for check in report.checks:
        if check.status == "warning":
            service.annotate("warning", redact(f"{check.detail}. {check.remedy}"))
    if failure := report.first_failure:
        _fail(report, failure)
    if activating and report.toolkit:
        service.set_outputs(report.outputs())
        if not activate(activating, report):
            command = f'ci-matrix cuda env --prefix "{report.toolkit.prefix}"'
            usage = f'eval "$({command})"' if _default_shell() == "bash" else f"{command} | Invoke-Expression"
            say(f"To use it in this shell: {usage}")


def _fail(report: Report, failure: Check) -> None:
    from ci_matrix.toolchain.diagnostics import write_bundle

    message = f"the CUDA check {failure.name!r} failed: {failure.detail}"
    if failure.name == "install":
        message = f"CUDA was not installed: {failure.detail}"
    service.annotate("error", redact(f"{message}\n{failure.remedy}"))
    say(f"error: {FailureError(message, hint=failure.remedy)}")
    try:
        say(f"  Diagnostics: {write_bundle(report)}")
    except OSError as error:
        say(f"  The diagnostics bundle could not be written: {error.strerror}")
    raise typer.Exit(1)


def _default_shell() -> str:
    return "powershell" if WINDOWS and not os.environ.get("MSYSTEM") else "bash"


def print_script(environment: Environment, shell: str | None) -> None:
    """Print a script for a shell to read back: in UTF-8, and with carriage returns only for cmd."""
    text = environment.script(shell or _default_shell())
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_for_cmd = text.startswith("@")
        newline = "\r\n" if is_for_cmd else "\n"
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline=newline)
    print(text)
