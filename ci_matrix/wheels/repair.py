"""Bundling a wheel's shared libraries, but not those that its users get from elsewhere."""

import os
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from ci_matrix.binaries.contents import Binary
from ci_matrix.binaries.libraries import CUDA, DRIVER, PYTORCH, file_patterns
from ci_matrix.binaries.reading import read_file
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError
from ci_matrix.system.host import WINDOWS, machine_name
from ci_matrix.system.process import run


def repair(wheel: Path, out: Path, *, manylinux: str | None, bundle: Sequence[str]) -> Path:
    linked = [binary for binary in read_file(wheel) if binary.kind == "linked"]
    if not linked:
        return wheel

    left_out = [name for name in (*DRIVER, *CUDA, *PYTORCH) if not _is_bundled(name, bundle)]
    if WINDOWS:
        # A project that loads its DLL with ctypes has no extension module, from which delvewheel would start.
        command = ["delvewheel", "repair", "--analyze-existing", "--ignore-existing"]
        command += ["--exclude", os.pathsep.join(file_patterns(left_out, "windows"))]
    else:
        command = ["auditwheel", "repair"]
        command += [f"--exclude={each}" for each in file_patterns(left_out, "linux")]
        if manylinux:
            command += [f"--plat=manylinux_{manylinux}_{machine_name()}", "--only-plat"]

    out.mkdir()
    arguments = [sys.executable, "-m", *command, "--wheel-dir", str(out), str(wheel)]
    outcome = run(arguments, cwd=out, env=_environment(), timeout=None)
    repaired = next(out.glob("*.whl"), None)
    if not outcome.ok or not repaired:
        # Both programs end with the cause, after their usage or a traceback.
        cause = "\n".join(outcome.output.splitlines()[-3:])
        message = f"{command[0]} could not repair {wheel.name}:\n{cause}"
        raise FailureError(message, hint=_hint(cause, linked))
    return repaired


def _is_bundled(library: str, bundle: Sequence[str]) -> bool:
    """cuBLAS brings cublasLt along, and cuDNN its parts."""
    return library in CUDA and any(library.lower().startswith(name) for name in bundle)


def _environment() -> dict[str, str]:
    """auditwheel looks for patchelf on PATH, where the system's is often too old."""
    folders = []
    for package in distributions(name="patchelf"):
        # pip's record is right for an environment, and wrong for packages that were fetched on first need.
        programs = [file for file in package.files or () if file.name == "patchelf"]
        folders += [str(package.locate_file(program.parent)) for program in programs]
        folders.append(str(package.locate_file("bin")))
    return {**os.environ, "PATH": os.pathsep.join([*folders, os.environ.get("PATH", "")])}


def _hint(cause: str, linked: Sequence[Binary]) -> str | None:
    if "too-recent versioned symbols" not in cause:
        return None
    glibc = max(binary.glibc for binary in linked)
    needs = f"It needs glibc {dotted(glibc)}, and the libstdc++ of its compiler. " if glibc else ""
    return f"{needs}Build in a container of the level that you name, or name a newer level."
