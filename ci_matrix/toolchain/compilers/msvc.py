"""MSVC: the toolsets of each Visual Studio, and the environment that one needs."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ci_matrix.catalog import Compiler
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError
from ci_matrix.system.host import this_platform
from ci_matrix.system.process import run
from ci_matrix.system.text import numbers
from ci_matrix.toolchain.compilers.host import HostCompiler, VisualStudio

INSTALL_BUILD_TOOLS = (
    "winget install --exact --id Microsoft.VisualStudio.2022.BuildTools "
    '--override "--passive --wait --add Microsoft.VisualStudio.Workload.VCTools --includeRecommended"'
)

_MARK = "ci-matrix-environment:"
# Unlike os.environ, nt.environ keeps the letter case of names, which matters in bash.
_PRINT_ENVIRONMENT = f"import json, nt; print('{_MARK}' + json.dumps(nt.environ))"
# What an earlier vcvarsall.bat left. With it in place a second one keeps the first toolset's folders.
_LEFT_BY_VCVARS = re.compile(r"_*VSCMD_.*|VC.*(DIR|VERSION)|VSINSTALLDIR|(EXTERNAL_)?INCLUDE|LIB|LIBPATH")


def installed(preferred: list[Path]) -> Iterator[HostCompiler]:
    """The preferred ones, then the newest toolset first, then a cl.exe that is only on PATH."""
    found = []
    for studio in _studios():
        found += [_compiler(studio, toolset) for toolset in studio.toolsets]
    if on_path := shutil.which("cl"):
        preferred = [*preferred, Path(on_path)]
    found.sort(key=lambda each: (each.cxx in preferred, each.identity.version), reverse=True)
    yield from found

    in_a_studio = [each.cxx for each in found]
    for program in preferred:
        if program not in in_a_studio and (compiler := identify(program)):
            yield compiler


def has_visual_studio() -> bool:
    return bool(_studios())


def identify(program: Path) -> HostCompiler | None:
    banner = run([program], timeout=60).output
    version = re.search(r"\b19\.(\d+)\.(\d+)", banner)
    if version is None:
        return None
    identity = Compiler("msvc", (14, int(version[1]), int(version[2])))
    return HostCompiler(identity, program, program, path_entries=(str(program.parent),))


def activated(compiler: HostCompiler) -> HostCompiler:
    """Add the variables that vcvarsall.bat sets for this toolset, unless they are set already."""
    if compiler.studio is None:
        return compiler
    toolset = _toolset_folder(compiler.cxx)
    active = Path(os.environ.get("VCTOOLSINSTALLDIR", ""))
    if active == toolset and os.environ.get("INCLUDE"):
        return compiler

    before = {name: value for name, value in os.environ.items() if not _LEFT_BY_VCVARS.fullmatch(name)}
    after = _run_vcvarsall(compiler.studio, toolset.name, before | {"PATH": _system_path()})
    variables = {
        name: value
        for name, value in after.items()
        if before.get(name.upper()) != value and _is_worth_passing_on(name.upper())
    }
    path = next(value for name, value in after.items() if name.upper() == "PATH")
    entries = dict.fromkeys([str(compiler.cxx.parent), *_added_folders(path)])
    return replace(compiler, variables=variables, path_entries=tuple(entries))


def _added_folders(path: str) -> list[str]:
    """What vcvarsall.bat added to PATH, as far as it may go in front, the only place that runners offer.

    The script puts Visual Studio's own CMake and Ninja last. They must not hide the machine's, often newer.
    """
    in_front, _, behind = path.partition(_system_path())
    present = os.environ.get("PATH", "").split(";")
    known = {*present, *_system_path().split(";"), ""}
    fallbacks = [folder for folder in behind.split(";") if folder and not _hides_a_program(Path(folder))]
    return [folder for folder in (*in_front.split(";"), *fallbacks) if folder not in known]


def _hides_a_program(folder: Path) -> bool:
    return any(shutil.which(program.name) for program in folder.glob("*.exe"))


def _system_path() -> str:
    """All that vcvarsall.bat needs. It fails once PATH outgrows cmd's 8,191 characters a line."""
    root = os.environ.get("SYSTEMROOT", r"C:\Windows")
    return rf"{root}\System32;{root};{root}\System32\Wbem;{root}\System32\WindowsPowerShell\v1.0"


def _is_worth_passing_on(name: str) -> bool:
    return name.isidentifier() and name not in ("PATH", "PROMPT") and not name.startswith(("_", "CI_MATRIX_"))


def _run_vcvarsall(studio: VisualStudio, toolset: str, environment: dict[str, str]) -> dict[str, str]:
    script = studio.folder / "VC" / "Auxiliary" / "Build" / "vcvarsall.bat"
    # Paths reach cmd through variables, which it expands once and does not parse again inside quotes.
    paths = {"CI_MATRIX_VCVARS": str(script), "CI_MATRIX_PYTHON": sys.executable}
    setup = f'"%CI_MATRIX_VCVARS%" {this_platform().cpu} -vcvars_ver={toolset}'
    line = f'{setup} & "%CI_MATRIX_PYTHON%" -I -S -c "{_PRINT_ENVIRONMENT}"'
    shell = os.environ.get("COMSPEC", "cmd.exe")
    variables = {**environment, **paths, "VSCMD_SKIP_SENDTELEMETRY": "1"}
    outcome = run(f'"{shell}" /d /s /c "call {line}"', env=variables)

    messages, _, dump = outcome.output.partition(_MARK)
    after: dict[str, str] = json.loads(dump.splitlines()[0]) if dump else {}
    in_upper_case = {name.upper(): value for name, value in after.items()}
    if in_upper_case.get("VCTOOLSVERSION") != toolset or not in_upper_case.get("INCLUDE"):
        raise FailureError(
            f"vcvarsall.bat did not set up toolset {toolset}:\n{messages.strip()[-1500:]}",
            place=str(script),
            hint="Repair the toolset and the Windows SDK in the Visual Studio Installer.",
        )
    return after


def _studios() -> list[VisualStudio]:
    programs = os.environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)")
    vswhere = shutil.which("vswhere") or Path(programs, "Microsoft Visual Studio", "Installer", "vswhere.exe")
    # Without -products, Build Tools are left out.
    outcome = run([vswhere, "-products", "*", "-prerelease", "-format", "json", "-utf8"], timeout=60)
    try:
        rows = json.loads(outcome.output) if outcome.ok else []
        return [_studio(Path(row["installationPath"]), row["installationVersion"]) for row in rows]
    except (ValueError, KeyError, TypeError) as error:
        raise FailureError(f"vswhere's answer cannot be read: {outcome.output[:200]!r}") from error


def _studio(folder: Path, version: str) -> VisualStudio:
    programs = folder.glob(f"VC/Tools/MSVC/14.*/{_cl_path()}")
    versions = [numbers(_toolset_folder(program).name) for program in programs]
    toolsets = [Compiler("msvc", each) for each in sorted(versions, reverse=True)]
    return VisualStudio(folder, major=numbers(version)[0], toolsets=tuple(toolsets))


def _compiler(studio: VisualStudio, toolset: Compiler) -> HostCompiler:
    program = studio.folder / "VC/Tools/MSVC" / dotted(toolset.version) / _cl_path()
    return HostCompiler(toolset, program, program, studio=studio)


def _toolset_folder(cl: Path) -> Path:
    return cl.parents[3]


def _cl_path() -> str:
    """Within a toolset's folder."""
    cpu = this_platform().cpu
    return f"bin/Host{cpu}/{cpu}/cl.exe"
