"""The variables with which a build finds the toolkit and its host compiler, and their text for a shell."""

import contextlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ci_matrix.errors import InputError, suggest
from ci_matrix.system.host import WINDOWS
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.service import bash_exports
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.compilers.msbuild import cmake_variables, msbuild_variables
from ci_matrix.toolchain.toolkit import Toolkit

_OUR_FLAGS = "CI_MATRIX_NVCC_FLAGS"
_FLAG_VARIABLES = ("NVCC_APPEND_FLAGS", "CUDAFLAGS")
_SHELL_ALIASES = {"sh": "bash", "zsh": "bash", "pwsh": "powershell"}
_LIBRARY_OVERRIDE = "-D_ALLOW_COMPILER_AND_STL_VERSION_MISMATCH"


@dataclass(frozen=True)
class Environment:
    variables: Mapping[str, str] = field(default_factory=dict)
    path_entries: tuple[str, ...] = ()  # for the front of PATH

    def applied(self) -> dict[str, str]:
        """This process's environment as a later step would have it."""
        # Windows ignores the case of names, and Python shows them in upper case.
        variables = self.variables
        if WINDOWS:
            variables = {name.upper(): value for name, value in variables.items()}
        return {**os.environ, **variables, "PATH": _in_front(self.path_entries, "PATH")}

    def script(self, shell: str) -> str:
        writers = {"bash": _for_bash, "powershell": _for_powershell, "cmd": _for_cmd}
        name = shell.strip().lower()
        writer = writers.get(_SHELL_ALIASES.get(name, name))
        if writer is None:
            raise InputError(f"{shell!r} is not a shell that we write for", hint=suggest(shell, writers))
        return "\n".join(writer(self))


def compiler_environment(compiler: HostCompiler) -> Environment:
    variables = {**compiler.variables, **cmake_variables(compiler, None)}
    if compiler.identity.family == "msvc":
        # Scripts split CC at spaces, which MSVC's path has. Its folder is on PATH.
        variables |= {"CC": compiler.cc.name, "CXX": compiler.cxx.name}
        variables["DISTUTILS_USE_SDK"] = "1"  # or setuptools sets up the newest toolset over this one
        variables |= msbuild_variables(compiler)
    else:
        variables |= {"CC": str(compiler.cc), "CXX": str(compiler.cxx)}
    return Environment(variables, compiler.path_entries)


def toolkit_environment(
    toolkit: Toolkit, compiler: HostCompiler | None, allow_unsupported: bool
) -> Environment:
    host = compiler_environment(compiler) if compiler else Environment()
    variables = {**host.variables, **_locations(toolkit), **_library_paths(toolkit)}
    variables |= _flag_variables(toolkit, nvcc_flags(toolkit, compiler, allow_unsupported))
    if compiler:
        variables |= {"CUDAHOSTCXX": str(compiler.cxx), **cmake_variables(compiler, toolkit)}
    # /usr/bin at the front would undo the order that the rest of PATH has.
    folders = [str(folder) for folder in toolkit.program_dirs if folder != Path("/usr/bin")]
    return Environment(variables, (*folders, *host.path_entries))


def nvcc_flags(toolkit: Toolkit, compiler: HostCompiler | None, allow_unsupported: bool) -> list[str]:
    """What every call of this nvcc needs."""
    flags = []
    if not toolkit.has_static_runtime:
        flags += ["-cudart=shared", "-cudadevrt=none"]
    if allow_unsupported and toolkit.number >= (11,):
        flags.append("-allow-unsupported-compiler")
    if compiler and compiler.identity.family == "msvc":
        if toolkit.number >= (13, 2) and compiler.identity.version >= (14, 25):
            flags.append("-Xcompiler=/Zc:preprocessor")  # Thrust and CUB refuse the traditional one
        if allow_unsupported:
            flags.append(_LIBRARY_OVERRIDE)
        # Otherwise nvcc runs vcvars64.bat itself, over the toolset that was chosen.
        flags.append("--use-local-env")
    return flags


def nvcc_reads_flags(toolkit: Toolkit) -> bool:
    return toolkit.number >= (11, 5)


def _flag_variables(toolkit: Toolkit, flags: list[str]) -> dict[str, str]:
    """The user's flags stay. Those that we set for another toolkit go."""
    variable_in_use = "NVCC_APPEND_FLAGS" if nvcc_reads_flags(toolkit) else "CUDAFLAGS"
    stale = os.environ.get(_OUR_FLAGS, "")
    ours = " ".join(flags)
    variables = {_OUR_FLAGS: ours} if ours or stale else {}
    for name in _FLAG_VARIABLES:
        before = os.environ.get(name, "")
        users_flags = before.replace(stale, "").strip()
        if ours and name == variable_in_use:
            variables[name] = f"{users_flags} {ours}".strip()
        elif users_flags != before:
            variables[name] = users_flags
    return variables


def _locations(toolkit: Toolkit) -> dict[str, str]:
    series = "_".join(map(str, toolkit.number[:2]))
    names = ["CUDA_PATH", "CUDA_HOME", "CUDA_TOOLKIT_ROOT_DIR", f"CUDA_PATH_V{series}"]
    if toolkit.header("cudnn.h"):
        names += ["CUDNN_ROOT", "CUDNN_ROOT_DIR"]
    variables = dict.fromkeys(names, str(toolkit.prefix))
    variables["CUDACXX"] = str(toolkit.nvcc)
    if (toolkit.prefix / "NvToolsExt").is_dir():
        variables["NVTOOLSEXT_PATH"] = str(toolkit.prefix / "NvToolsExt")
    return variables


def _library_paths(toolkit: Toolkit) -> dict[str, str]:
    folders = [str(folder) for folder in toolkit.runtime_dirs]
    if WINDOWS or not folders:
        return {}
    # A project that was written for a distribution's toolkit links with a bare -lcudart.
    for_linker = folders
    if not toolkit.has_static_runtime and not toolkit.has_device_runtime:
        for_linker = [*folders, _empty_device_runtime()]
    paths = {"LD_LIBRARY_PATH": folders, "LIBRARY_PATH": for_linker}
    return {name: _in_front(entries, name) for name, entries in paths.items()}


def _empty_device_runtime() -> str:
    """CMake links -lcudadevrt into everything, though only kernels that launch kernels use it."""
    library = cache_dir() / "compiler-links" / "empty" / "libcudadevrt.a"
    if not library.exists():
        with contextlib.suppress(OSError):
            write_atomically(library, b"!<arch>\n")
    return str(library.parent)


def _in_front(entries: Iterable[str], variable: str) -> str:
    present = os.environ.get(variable, "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(None, [*entries, *present])))


def _for_bash(environment: Environment) -> Iterable[str]:
    return bash_exports(environment.variables, environment.path_entries)


def _for_powershell(environment: Environment) -> Iterable[str]:
    for name, value in environment.variables.items():
        yield f"$env:{name} = {_powershell_text(value)}"
    if environment.path_entries:
        in_front = os.pathsep.join(environment.path_entries) + os.pathsep
        yield f"$env:PATH = {_powershell_text(in_front)} + $env:PATH"


def _powershell_text(value: str) -> str:
    """Quote a value for PowerShell in ASCII, which survives whatever code page a pipe has."""
    if value.isascii() and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    data = ",".join(map(str, value.encode("utf-8", "replace")))
    return f"[Text.Encoding]::UTF8.GetString([byte[]]({data}))"


def _for_cmd(environment: Environment) -> Iterable[str]:
    """A batch file, where a percent sign is doubled."""
    lines = []
    for name, value in environment.variables.items():
        escaped = value.replace("%", "%%")
        lines.append(f'@set "{name}={escaped}"')
    if environment.path_entries:
        in_front = ";".join(environment.path_entries).replace("%", "%%")
        lines.append(f'@set "PATH={in_front};%PATH%"')
    if not all(line.isascii() for line in lines):
        lines.insert(0, "@chcp 65001 >nul")  # UTF-8
    return lines
