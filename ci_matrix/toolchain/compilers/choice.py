"""Choosing the host compiler: the one asked for, or the best that the release accepts."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ci_matrix.catalog import (
    Combination,
    Compiler,
    Problem,
    Release,
    accepted_compilers,
    glibc_hazards,
    judge,
)
from ci_matrix.errors import FailureError, InputError
from ci_matrix.system.host import WINDOWS, glibc_version, this_platform
from ci_matrix.system.process import find_program
from ci_matrix.toolchain.compilers import fetched, gnu, msvc
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.request import Request

_DEFAULT_GCC = Compiler("gcc", (13,))  # for a CPU-only build on a machine with no compiler
_OLDEST_SYSROOT = (2, 17)


class NoCompilerError(FailureError):
    """The machine has no compiler that will do."""


class _Flaws(NamedTuple):
    """What speaks against a compiler. The worst comes first, so the best compiler has the least tuple."""

    is_refused: bool
    clashes_with_libc: bool
    has_problems: bool


@dataclass(frozen=True)
class CompilerSearch:
    request: Request
    release: Release | None
    may_install: bool
    last_used: str | None = None

    def choose(self) -> HostCompiler:
        """A compiler that was asked for by name is returned even if the release refuses it."""
        compiler = self._choose()
        if compiler.identity.family == "msvc":
            return msvc.activated(compiler)
        return gnu.activated(compiler)

    def problems(self, compiler: Compiler) -> list[Problem]:
        if self.release is None:
            return []
        combination = Combination(os=this_platform().os, cuda=self.release, compiler=compiler)
        problems = judge(self.request.catalog, combination)
        return [problem for problem in problems if problem.field == "compiler" and not problem.condition]

    def errors(self, compiler: Compiler) -> list[Problem]:
        return [problem for problem in self.problems(compiler) if problem.severity == "error"]

    def _choose(self) -> HostCompiler:
        wanted = self.request.compiler
        if isinstance(wanted, Path):
            return self._identify(wanted)
        best = self._preferred() or self._best(wanted)
        if best is None:
            is_refused = needs_another = True
        else:
            is_refused = wanted is None and bool(self.errors(best.identity))
            needs_another = is_refused or self._clashes_with_libc(best)
        if needs_another and (to_install := self._fetchable(wanted)):
            return self._install(to_install)
        if best and (not is_refused or self.request.allow_unsupported):
            return best
        raise self._none_found(wanted)

    def _install(self, wanted: Compiler) -> HostCompiler:
        if not self._libc_is_too_new() and fetched.install_from_distribution(wanted):
            compiler = self._best(wanted)
            if compiler and not self.errors(compiler.identity):
                return compiler
        return gnu.install(wanted, self.release)

    def _preferred(self) -> HostCompiler | None:
        if self.request.compiler or not self.request.preferred_compiler:
            return None
        best = self._best(self.request.preferred_compiler)
        if best is None or self.errors(best.identity) or self._clashes_with_libc(best):
            return None
        return best

    def _best(self, wanted: Compiler | None) -> HostCompiler | None:
        fitting = []
        for compiler in self._installed(wanted):
            if wanted is None or wanted.covers(compiler.identity):
                if not any(self._flaws(compiler)):
                    return compiler  # without starting the rest to ask what they are
                fitting.append(compiler)
        return min(fitting, key=self._flaws, default=None)

    def _flaws(self, compiler: HostCompiler) -> _Flaws:
        return _Flaws(
            is_refused=bool(self.errors(compiler.identity)),
            clashes_with_libc=self._clashes_with_libc(compiler),
            has_problems=bool(self.problems(compiler.identity)),
        )

    def _clashes_with_libc(self, compiler: HostCompiler) -> bool:
        return not compiler.own_sysroot and self._libc_is_too_new()

    def _libc_is_too_new(self) -> bool:
        """Whether the release cannot read the system's C library, which an older sysroot mends."""
        glibc = glibc_version()
        if not self.release or not glibc:
            return False
        hazards = glibc_hazards(self.request.catalog, self.release, this_platform().cpu, glibc)
        return any(hazard.glibc and not hazard.glibc.may_hold(_OLDEST_SYSROOT) for hazard in hazards)

    def _installed(self, wanted: Compiler | None) -> Iterator[HostCompiler]:
        names = [
            self.last_used,
            os.environ.get("CUDAHOSTCXX") if self.release else None,
            os.environ.get("CXX"),
        ]
        programs = [find_program(name) for name in names if name]
        preferred = [Path(program) for program in programs if program]
        wants_msvc = wanted.family == "msvc" if wanted else WINDOWS
        if wants_msvc:
            return msvc.installed(preferred) if WINDOWS else iter(())
        return gnu.installed(wanted, preferred)

    def _identify(self, program: Path) -> HostCompiler:
        if WINDOWS and program.name.lower() == "cl.exe":
            compiler = next((each for each in msvc.installed([program]) if each.cxx == program), None)
        else:
            compiler = gnu.identify(program)
        if compiler is None:
            raise InputError(f"{program} is not gcc, clang or MSVC")
        return compiler

    def _fetchable(self, wanted: Compiler | None) -> Compiler | None:
        if WINDOWS or not self.may_install:
            return None
        if wanted:
            return wanted if wanted.installable or wanted.family == "clang" else None
        accepted = self._accepted() or [_DEFAULT_GCC]
        for choice in [self.request.preferred_compiler, *accepted]:
            if choice and choice.installable and not self.errors(choice):
                return choice
        return None

    def _accepted(self) -> Sequence[Compiler]:
        if self.release is None:
            return ()
        return accepted_compilers(self.request.catalog, self.release, this_platform().os)

    def _none_found(self, wanted: Compiler | None) -> NoCompilerError:
        if wanted:
            what = str(wanted)
        elif self.release:
            what = f"host compiler that CUDA {self.release} accepts"
        else:
            what = "C++ compiler"
        names = [str(compiler.identity) for compiler in self._installed(None)]
        found = ", ".join(dict.fromkeys(names)) or "none"
        example = wanted or next(iter(self._accepted()), "one")
        if WINDOWS and not msvc.has_visual_studio():
            hint = f"It has no Visual Studio. Install the Build Tools: {msvc.INSTALL_BUILD_TOOLS}"
        elif WINDOWS:
            hint = f"Add {example} with the Visual Studio Installer."
        else:
            hint = f"Install {example}. `ci-matrix cuda install` fetches gcc 7 or newer and clang by itself."
        return NoCompilerError(f"this machine has no {what} (found: {found})", hint=hint)
