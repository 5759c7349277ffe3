"""Which nvcc and host compiler a build would take from an environment."""

import os
from collections.abc import Mapping
from pathlib import Path

from ci_matrix.system.host import WINDOWS
from ci_matrix.system.process import find_program
from ci_matrix.toolchain.discovery import nvcc_on_path, program_named_by
from ci_matrix.toolchain.report import Check
from ci_matrix.toolchain.toolkit import Toolkit


def is_active(prefix: Path, environment: Mapping[str, str]) -> bool:
    """Whether the environment leads a build to this toolkit in any way."""
    roots = []
    for name in ("CUDA_PATH", "CUDA_HOME"):
        if root := environment.get(name):
            roots.append(Path(root))
    on_path = environment.get("PATH", "").split(os.pathsep)
    roots += [Path(folder).parent for folder in on_path if folder]
    if any(root.resolve() == prefix for root in roots):
        return True
    programs = [program_named_by("CUDACXX", environment), nvcc_on_path(environment)]
    existing = [nvcc for nvcc in programs if nvcc and nvcc.is_file()]
    return any(Toolkit.behind(nvcc).prefix == prefix for nvcc in existing)


def compiler_of_builds(prefix: Path) -> tuple[Path, str] | None:
    """The host compiler that a build takes, whether or not a better one is there, and what names it."""
    default_name = "cl.exe" if WINDOWS else "g++"
    for variable in ("CUDAHOSTCXX", "NVCC_CCBIN"):
        if program := program_named_by(variable, os.environ):
            if program.is_dir():
                program /= default_name
            return program, variable
    if WINDOWS:
        return None  # CMake and setuptools find Visual Studio for themselves.
    # nvcc looks in its own folder first, and Debian's has a g++ there.
    default = find_program(str(prefix / "bin" / default_name)) or find_program(default_name)
    return (Path(default), "PATH") if default else None


def path_check(toolkit: Toolkit, environment: Mapping[str, str]) -> Check:
    """Being shadowed is a failure only where the environment claims to use this toolkit."""
    remedy = f'Apply the output of `ci-matrix cuda env --prefix "{toolkit.prefix}"`.'
    ours = Toolkit.behind(toolkit.nvcc)
    on_path = nvcc_on_path(environment)
    candidates = {"first on PATH": on_path, "in CUDACXX": program_named_by("CUDACXX", environment)}
    # CMake goes by the two above, and PyTorch and most Makefiles by these.
    for variable in ("CUDA_PATH", "CUDA_HOME"):
        if root := environment.get(variable):
            candidates[f"in {variable}"] = Toolkit(Path(root)).nvcc
    for where, nvcc in candidates.items():
        if nvcc is None or not nvcc.is_file():
            continue
        other = Toolkit.behind(nvcc)
        if other != ours:
            is_fatal = is_active(toolkit.prefix, environment) and not where.startswith("in CUDA_")
            detail = f"another nvcc shadows it: {nvcc} (V{other.version}) is {where}"
            return Check("path", "failed" if is_fatal else "warning", detail, remedy)
    if on_path is None:
        return Check("path", "warning", "no nvcc is on PATH", remedy)
    return Check("path", "passed", "no other nvcc shadows it")
