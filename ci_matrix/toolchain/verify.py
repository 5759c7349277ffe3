"""Proving each link from nvcc to a running kernel."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ci_matrix.catalog import Compiler, Gpu, Release, arch_for
from ci_matrix.catalog.components import Components, known_components
from ci_matrix.system import driver
from ci_matrix.system.console import warn
from ci_matrix.system.host import WINDOWS, this_platform
from ci_matrix.toolchain.compilers import gnu
from ci_matrix.toolchain.compilers.choice import CompilerSearch, NoCompilerError
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.compilers.msvc_faults import fault_of_the_machine
from ci_matrix.toolchain.contents import component_checks, files_check
from ci_matrix.toolchain.discovery import (
    is_version,
    last_setup,
    program_named_by,
    release_name,
    release_of,
)
from ci_matrix.toolchain.environment import Environment, nvcc_flags, nvcc_reads_flags, toolkit_environment
from ci_matrix.toolchain.gpu import driver_check, run_check
from ci_matrix.toolchain.in_use import compiler_of_builds, is_active, path_check
from ci_matrix.toolchain.probe import (
    Probe,
    explain,
    first_error,
    scratch_folder,
    standard_flags,
)
from ci_matrix.toolchain.report import Check, Report, Status
from ci_matrix.toolchain.request import Request
from ci_matrix.toolchain.store import Store
from ci_matrix.toolchain.stubs import stub_variables
from ci_matrix.toolchain.toolkit import Toolkit

_AFTER_NVCC = ("release", "path", "compiler", "compile", "driver", "run")


@dataclass(frozen=True)
class Verifier:
    request: Request
    activating: bool = False  # the environment is about to be passed on, and a compiler may be installed
    trust_earlier_compile: bool = False

    def verify(self, toolkit: Toolkit | None) -> Report:
        nvcc = self._nvcc_check(toolkit)
        if toolkit is None or nvcc.status == "failed":
            skipped = [Check(name, "skipped", "there is no working nvcc") for name in _AFTER_NVCC]
            return Report(toolkit, (nvcc, *skipped))

        request = self.request
        release = release_of(request.catalog, toolkit)
        is_right = request.version is None or is_version(toolkit, request.version)
        components = Components(release, this_platform().os)
        names = [*request.components, *_installed_components(toolkit)] if is_right else []
        compiler, compiler_check = self.host_compiler(release, toolkit.prefix, may_install=is_right)
        environment = build_environment(toolkit, compiler, request)
        compiled, *on_the_gpu = self._probe_checks(toolkit, release, compiler, compiler_check)
        if compiler and compiled.status == "failed":
            if compiler.identity.family == "msvc":
                fault = fault_of_the_machine(toolkit, compiled.log)
            else:
                fault = _fault_of_the_compiler(compiler)
            compiler_check = fault or compiler_check
        variables = environment.applied() if self.activating else os.environ
        checks = (
            nvcc,
            self._release_check(toolkit, is_right),
            path_check(toolkit, variables),
            compiler_check,
            compiled,
            *component_checks(toolkit, components, components.resolve(names)),
            *files_check(toolkit),
            *on_the_gpu,
        )
        return Report(toolkit, checks, environment, compiler)

    def host_compiler(
        self, release: Release, prefix: Path, may_install: bool = True
    ) -> tuple[HostCompiler | None, Check]:
        request = self.request
        remedy = ""
        in_use = compiler_of_builds(prefix) if self._judges_environment() else None
        if in_use:
            program, variable = in_use
            apply_env = f'Apply the output of `ci-matrix cuda env --prefix "{prefix}"`.'
            if not program.is_file():
                detail = f"there is no {program}, which {variable} names"
                return None, Check("compiler", "failed", detail, apply_env)
            is_incidental = variable == "PATH" and request.compiler_optional
            if not request.compiler and not is_incidental and is_active(prefix, os.environ):
                request = replace(request, compiler=program)
                remedy = apply_env

        may_install = may_install and self.activating and not request.compiler_optional
        search = CompilerSearch(request, release, may_install, last_setup(prefix).compiler)
        # A compiler that the release refuses is not worth a download. A year is judged by its toolset.
        if isinstance(request.compiler, Compiler) and not request.compiler.year:
            verdict = _verdict(search, request.compiler, "")
            if verdict.status == "failed":
                return None, verdict
        try:
            compiler = search.choose()
        except NoCompilerError as error:
            status: Status = "skipped" if request.compiler_optional else "failed"
            return None, Check("compiler", status, error.message, error.hint or "")
        verdict = _verdict(search, compiler.identity, str(compiler))
        if remedy and verdict.status == "failed":
            verdict = replace(verdict, remedy=f"{verdict.remedy} {remedy}".strip())
        return compiler, verdict

    def _judges_environment(self) -> bool:
        """False if the environment is about to be replaced, or has no bearing on the prefix asked about."""
        prefix = self.request.prefix
        return not self.activating and (prefix is None or is_active(prefix, os.environ))

    def _nvcc_check(self, toolkit: Toolkit | None) -> Check:
        remedy = f"Run `ci-matrix cuda install {self.request.version or 'VERSION'}`."
        named = program_named_by("CUDACXX", os.environ)
        if named and not named.is_file() and self._judges_environment():
            detail = f"there is no {named}, which CUDACXX names"
            return Check("nvcc", "failed", detail, f"Unset CUDACXX. {remedy}")
        if toolkit is None:
            return Check("nvcc", "failed", "no nvcc is in CUDA_PATH, on PATH or in the usual places", remedy)
        if not toolkit.nvcc.is_file():
            return Check("nvcc", "failed", f"there is no {toolkit.nvcc}", remedy)
        if toolkit.version is None:
            said = toolkit.banner.output[-300:] or f"it exits with {toolkit.banner.code}"
            return Check("nvcc", "failed", f"{toolkit.nvcc} does not give its version: {said}", remedy)
        if tool := toolkit.missing_tool():
            return Check("nvcc", "failed", f"a part of nvcc is missing or cannot be run: {tool}", remedy)
        return Check("nvcc", "passed", str(toolkit.nvcc))

    def _release_check(self, toolkit: Toolkit, is_right: bool) -> Check:
        found = f"CUDA {release_name(self.request.catalog, toolkit)}"
        wanted = self.request.version
        if wanted is None:
            return Check("release", "skipped", f"no version was asked for; this is {found}")
        if is_right:
            return Check("release", "passed", f"nvcc V{toolkit.version} is {found}")
        expected = f" (nvcc V{wanted.release.nvcc})" if wanted.exact and wanted.release.nvcc else ""
        detail = f"CUDA {wanted}{expected} was asked for, and this is {found} (nvcc V{toolkit.version})"
        return Check("release", "failed", detail, f"Run `ci-matrix cuda install {wanted}`.")

    def _probe_checks(
        self, toolkit: Toolkit, release: Release, compiler: HostCompiler | None, compiler_check: Check
    ) -> list[Check]:
        try:
            gpu = driver.require_gpu()
            no_gpu = ""
            on_driver = driver_check(self.request.catalog, release, gpu)
        except driver.NoGpuError as error:
            gpu = None
            no_gpu = error.message
            on_driver = Check("driver", "skipped", no_gpu)
        if compiler is None or compiler_check.status == "failed":
            detail = f"there is no usable host compiler: {compiler_check.detail}"
            compiled = Check("compile", "skipped", detail)
            return [compiled, on_driver, Check("run", "skipped", no_gpu or "nothing was compiled")]

        allow_unsupported = self.request.allow_unsupported
        environment = toolkit_environment(toolkit, compiler, allow_unsupported)
        flags = [] if nvcc_reads_flags(toolkit) else nvcc_flags(toolkit, compiler, allow_unsupported)
        flags += standard_flags(self.request.catalog, release, compiler.identity)
        arch = arch_for(release, Gpu(gpu.name, gpu.sm)) if gpu else None
        probe = Probe(toolkit, compiler, environment, flags, arch)
        with scratch_folder() as folder:
            compiled = self._compile_check(probe, Path(folder))
            if gpu is None or "failed" in (compiled.status, on_driver.status):
                return [compiled, on_driver, Check("run", "skipped", no_gpu or "an earlier check failed")]
            return [compiled, on_driver, run_check(probe, Path(folder), release, gpu)]

    def _compile_check(self, probe: Probe, folder: Path) -> Check:
        detail = "a kernel that uses cuda_fp16.h compiles and links"
        if self.trust_earlier_compile and probe.restore(folder):
            return Check("compile", "passed", f"{detail} (shown earlier; nothing has changed since)")
        outcome = probe.build(folder)
        if outcome.ok:
            return Check("compile", "passed", detail)
        cause, remedy = explain(outcome)
        command_line = " ".join(probe.command())
        return Check("compile", "failed", cause, remedy, log=f"{command_line}\n{outcome.output}")


def build_environment(toolkit: Toolkit, compiler: HostCompiler | None, request: Request) -> Environment:
    """All that later steps get."""
    environment = toolkit_environment(toolkit, compiler, request.allow_unsupported)
    if WINDOWS:
        if request.stub_driver:
            warn("Windows has no stub driver, so a program that links it starts only beside a real one")
        return environment
    stubs = stub_variables(toolkit, compiler, environment.applied(), loadable=request.stub_driver)
    return replace(environment, variables={**environment.variables, **stubs})


def _fault_of_the_compiler(compiler: HostCompiler) -> Check | None:
    """A failed compile is not the toolkit's fault if plain C++ fails too."""
    with scratch_folder() as folder:
        outcome = gnu.build_plain_program(compiler, Path(folder))
    if outcome.ok:
        return None
    detail = f"{compiler} cannot build a plain C++ program: {first_error(outcome.output.splitlines())}"
    remedy = "Install its C and C++ development packages, or name another with --compiler."
    return Check("compiler", "failed", detail, remedy, outcome.output)


def _installed_components(toolkit: Toolkit) -> list[str]:
    record = Store(toolkit.prefix).record()
    return known_components(record.components) if record else []


def _verdict(search: CompilerSearch, identity: Compiler, description: str) -> Check:
    problems = search.problems(identity)
    if not problems:
        return Check("compiler", "passed", description)
    first = problems[0]
    waived = first.severity == "warning" or (search.request.allow_unsupported and first.waivable)
    detail = f"{first.message} ({description})" if description else first.message
    return Check("compiler", "warning" if waived else "failed", detail, first.remedy)
