"""`job cmake`: a CMake that is new enough for this build, and Ninja."""

import os
import re
from pathlib import Path

from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import FailureError
from ci_matrix.extras import fetch_locked
from ci_matrix.system import service
from ci_matrix.system.console import say, warn
from ci_matrix.system.host import EXE
from ci_matrix.system.process import find_program, run
from ci_matrix.system.text import numbers, read_user_text

Version = tuple[int, ...]

_USUAL = (3, 24)  # for CUDAARCHS, presets and --fresh
_FOR_STANDARD = {"20": (3, 26), "23": (4, 4)}
_FOR_FAMILY_ARCHS = (3, 31, 8)
_FOR_VISUAL_STUDIO_2026 = (4, 2)
_REQUIRED = re.compile(r"(?im)^\s*cmake_minimum_required\s*\(\s*VERSION\s+\"?(\d+(?:\.\d+)+)")


def set_up_cmake(project: Path) -> None:
    """Keep the machine's own programs where they will do, and fetch PyPI's builds of the others."""
    variables = {}
    folders = []

    needed = _needed_version(project)
    installed = _installed_version()
    if installed and installed >= needed:
        say(f"Using CMake {dotted(installed)} at {find_program('cmake')}")
    elif fetched := _fetch("cmake", f"CMake {dotted(needed)} or newer", is_required=not installed):
        folders.append(fetched / "cmake" / "data" / "bin")
        # CMake 4 refuses projects that ask for less than 3.5, which the machine's CMake would have built.
        if "CMAKE_POLICY_VERSION_MINIMUM" not in os.environ:
            variables["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"

    is_generator = os.environ.get("CMAKE_GENERATOR", "").startswith("Ninja")
    if ninja := find_program("ninja"):
        say(f"Using Ninja at {ninja}")
    elif fetched := _fetch("ninja", "Ninja", is_required=is_generator):
        folders.append(next(fetched.glob(f"*/ninja{EXE}")).parent)

    if not service.export_environment(variables, [str(folder) for folder in folders]):
        for folder in folders:
            print(f"Put this folder on PATH: {folder}")


def _needed_version(project: Path) -> Version:
    standard = os.environ.get("CI_MATRIX_STD", "")
    needs: list[Version] = [_USUAL, _FOR_STANDARD.get(standard, ())]
    if re.search(r"\df", os.environ.get("CUDAARCHS", "")):
        needs.append(_FOR_FAMILY_ARCHS)
    if os.environ.get("CMAKE_GENERATOR") == "Visual Studio 18 2026":
        needs.append(_FOR_VISUAL_STUDIO_2026)
    lists = project / "CMakeLists.txt"
    if lists.is_file() and (required := _REQUIRED.search(read_user_text(lists))):
        needs.append(numbers(required[1]))
    return max(needs)


def _installed_version() -> Version | None:
    program = find_program("cmake")
    found = program and re.search(r"version (\d+\.\d+\.\d+)", run([program, "--version"], timeout=60).output)
    return numbers(found[1]) if found else None


def _fetch(name: str, description: str, *, is_required: bool) -> Path | None:
    """A runner with no package index goes on with what it has, unless the build cannot start."""
    try:
        return fetch_locked(name, hint=f"Install {description}, or make a package index reachable.")
    except FailureError as error:
        if is_required:
            raise
        warn(f"this machine lacks {description}, which could not be fetched: {error.message}")
        return None
