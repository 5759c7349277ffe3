"""Preparing a runner: room on the disk, swap, and the build's own Python."""

import os
import shutil
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.job.pythons import find_python
from ci_matrix.system import service
from ci_matrix.system.host import VENV_PROGRAMS, WINDOWS, host_platform
from ci_matrix.system.paths import scratch_dir
from ci_matrix.system.process import run

# What GitHub's images carry and no CUDA build uses.
_BULK = {
    "linux": (
        "/usr/local/lib/android",
        "/usr/share/dotnet",
        "/usr/local/.ghcup",
        "/usr/share/swift",
        "/opt/hostedtoolcache/CodeQL",
    ),
    "windows": ("C:/Android", "C:/ghcup", "C:/hostedtoolcache/windows/CodeQL"),
}
_SWAP_FILE = "/mnt/ci-matrix-swap"


def free_disk() -> None:
    if _is_disposable("free_disk"):
        for folder in _BULK.get(host_platform().os, ()):
            if WINDOWS:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                _run("sudo", "rm", "-rf", folder)
        print(f"{shutil.disk_usage(Path.cwd()).free / 1e9:.0f} GB are free.")


def add_swap(gigabytes: int) -> None:
    if _is_disposable("swap_gb"):
        _run("sudo", "fallocate", "-l", f"{gigabytes}G", _SWAP_FILE)
        _run("sudo", "chmod", "600", _SWAP_FILE)
        _run("sudo", "mkswap", _SWAP_FILE)
        _run("sudo", "swapon", _SWAP_FILE)


def _is_disposable(field: str) -> bool:
    """Whether this machine is thrown away after the job. Only then may its system be changed."""
    is_hosted = service.on_github() and os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    if not is_hosted:
        print(f"{field} changes only GitHub's own runners, so this machine stays as it is.")
    return is_hosted


def set_up_python(version: str) -> None:
    """Later steps get a fresh virtual environment, from this machine's Python or from conda-forge's."""
    environment = scratch_dir() / f"ci-matrix-python-{version}"
    _run(find_python(version), "-m", "venv", "--clear", str(environment))
    programs = environment / VENV_PROGRAMS
    if not service.export_environment({"VIRTUAL_ENV": str(environment)}, [str(programs)]):
        print(f"Put this folder on PATH: {programs}")


def _run(*command: str) -> None:
    if status := run(command, timeout=None, streams="show").exit_code:
        raise FailureError(f"`{' '.join(command)}` exited with {status}")
