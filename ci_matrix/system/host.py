"""What this machine is. Other modules read `sys.platform` only around a system's own calls and paths."""

import os
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass

from ci_matrix.errors import InputError
from ci_matrix.system.text import numbers

WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""
VENV_PROGRAMS = "Scripts" if WINDOWS else "bin"  # the folder of a virtual environment's programs
_SYSTEMS = {"win32": "windows", "darwin": "macos"}
_CPUS = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}


@dataclass(frozen=True)
class Platform:
    os: str  # "linux", "windows" or "macos"
    cpu: str = "x64"  # or "arm64"


def machine_name() -> str:
    """The processor as the system spells it, such as x86_64 or amd64."""
    if sys.platform == "win32":
        # The `platform` module asks WMI, which can hang or crash when several threads ask. On Arm,
        # PROCESSOR_ARCHITECTURE says AMD64 in Git's bash, which is emulated. So Python's own build decides.
        return sysconfig.get_platform().removeprefix("win-")
    return os.uname().machine


def host_platform() -> Platform:
    """This machine, whether or not CUDA exists for it."""
    machine = machine_name()
    system = _SYSTEMS.get(sys.platform, sys.platform)
    cpu = _CPUS.get(machine.lower(), machine)
    return Platform(system, cpu)


def this_platform() -> Platform:
    """This machine, or an error if no CUDA toolkit exists for it."""
    host = host_platform()
    if host.os not in ("linux", "windows"):
        raise InputError(f"CUDA toolkits exist for Linux and Windows, and this is {host.os}")
    if host.cpu not in _CPUS.values():
        raise InputError(f"toolkits can be set up on x64 and arm64, and this machine is {host.cpu}")
    return host


def describe_system() -> str:
    if sys.platform == "win32":
        version = sys.getwindowsversion()
        return f"Windows {version.major}.{version.minor}.{version.build} {machine_name()}"
    system = os.uname()
    return f"{system.sysname} {system.release} {system.machine}"


def environment_as_spelt() -> dict[str, str]:
    """This process's variables. On Windows `os.environ` has their names in upper case, unlike bash."""
    if sys.platform == "win32":
        import nt

        spellings = {name.upper(): name for name in nt.environ}
        return {spellings.get(name, name): value for name, value in os.environ.items()}
    return dict(os.environ)


def with_variables(environment: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with the changes applied.

    On Windows a variable replaces one whose name differs in letter case, and PATH stays in capitals.
    """
    if not WINDOWS:
        return {**environment, **changes}
    by_upper_case = {}
    for name, value in [*environment.items(), *changes.items()]:
        spelling = "PATH" if name.upper() == "PATH" else name
        by_upper_case[name.upper()] = (spelling, value)
    return dict(by_upper_case.values())


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def glibc_version() -> tuple[int, ...] | None:
    if sys.platform == "linux" and "CS_GNU_LIBC_VERSION" in os.confstr_names:
        described = os.confstr("CS_GNU_LIBC_VERSION") or ""  # such as "glibc 2.36"
        return numbers(described)[:2] or None
    return None
