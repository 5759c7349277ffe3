"""`cuda install`: reuse a toolkit that verifies, or else fetch one."""

from collections.abc import Iterator
from dataclasses import replace

from ci_matrix.errors import FailureError
from ci_matrix.system.console import say, warn
from ci_matrix.system.service import export_environment
from ci_matrix.toolchain import default_link, discovery
from ci_matrix.toolchain.compilers import msbuild
from ci_matrix.toolchain.compilers.msvc_faults import refuse_a_long_prefix
from ci_matrix.toolchain.contents import component_checks
from ci_matrix.toolchain.environment import Environment
from ci_matrix.toolchain.files import reporting_a_full_disk
from ci_matrix.toolchain.report import Check, Report
from ci_matrix.toolchain.request import InstallRequest, Request
from ci_matrix.toolchain.store import Store
from ci_matrix.toolchain.toolkit import Toolkit
from ci_matrix.toolchain.verify import Verifier, build_environment

# Another copy of the toolkit would fail these just the same.
_ABOUT_THE_MACHINE = ("path", "compiler", "driver", "run")


def install(request: InstallRequest) -> Report:
    refuse_a_long_prefix(request.prefix)
    try:
        with reporting_a_full_disk(), request.store.locked():
            default_link.restore_after_a_kill()
            return _reuse_or_fetch(request)
    except FailureError as error:
        return Report(None, (Check("install", "failed", error.message, error.hint or ""),))


def activate(request: Request, report: Report) -> bool:
    """Make a verified toolkit the one that later steps and `cuda env` use. False outside CI."""
    toolkit = report.toolkit
    compiler = report.compiler
    if toolkit and compiler and compiler.studio:
        msbuild.integrate(compiler.studio, toolkit)
    if toolkit:
        path = str(compiler.cxx) if compiler else None
        discovery.save_setup(discovery.Setup(toolkit.prefix, path, request.allow_unsupported))
    return export_environment(report.environment.variables, report.environment.path_entries)


def environment_for(request: Request) -> Environment:
    """The environment of a toolkit that is there already, as it was last set up."""
    toolkit = discovery.require_toolkit(request)
    allow_unsupported = request.allow_unsupported or discovery.last_setup(toolkit.prefix).allow_unsupported
    request = replace(request, allow_unsupported=allow_unsupported)
    release = discovery.release_of(request.catalog, toolkit)
    verifier = Verifier(request, activating=True)
    compiler, check = verifier.host_compiler(release, toolkit.prefix, may_install=False)
    if check.status == "failed":
        if request.compiler:
            raise FailureError(check.detail, hint=check.remedy)
        warn(f"{check.detail}, so none is set")
    return build_environment(toolkit, compiler, request)


def _reuse_or_fetch(request: InstallRequest) -> Report:
    verifier = Verifier(request, activating=True, trust_earlier_compile=True)
    for toolkit in _candidates(request):
        if not _has_what_is_asked(toolkit, request):
            continue
        report = verifier.verify(toolkit)
        failure = report.first_failure
        if failure is None or failure.name in _ABOUT_THE_MACHINE:
            return replace(report, source="reused")
        say(f"Not reusing {toolkit.prefix}: {failure.detail}")

    request.store.claim()
    _, compiler_check = verifier.host_compiler(request.release, request.prefix)
    if compiler_check.status == "failed":
        return Report(None, (compiler_check,))

    from ci_matrix.toolchain.sources.fetch import fetch  # It is slow to import.

    source = fetch(request)
    report = verifier.verify(Toolkit(request.prefix))
    return replace(report, source=source)


def _candidates(request: InstallRequest) -> Iterator[Toolkit]:
    """Once we have installed into the prefix, that toolkit is repaired or added to, not passed over."""
    yield Toolkit(request.prefix)
    if request.reuse and not request.store.has_record():
        yield from (toolkit for toolkit in discovery.toolkits() if toolkit.prefix != request.prefix)


def _has_what_is_asked(toolkit: Toolkit, request: InstallRequest) -> bool:
    """Whether the toolkit passes the checks that cost nothing."""
    if not toolkit.nvcc.exists() or Store(toolkit.prefix).is_unrecorded():
        return False
    if not discovery.is_version(toolkit, request.version):
        return False
    for check in component_checks(toolkit, request.component_table, request.components):
        if check.status == "failed":
            say(f"Not reusing {toolkit.prefix} as it is: {check.detail}")
            return False
    return True
