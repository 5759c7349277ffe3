"""Preparing a runner: room on the disk, swap, and the build's own Python."""

import os
import shutil
from pathlib import Path

from ci_matrix.job.pythons import find_python
from ci_matrix.system import service
from ci_matrix.system.host import VENV_PROGRAMS, WINDOWS, host_platform
from ci_matrix.system.paths import scratch_dir
from ci_matrix.system.process import run_or_fail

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
                run_or_fail(["sudo", "rm", "-rf", folder], f"remove {folder}")
        print(f"{shutil.disk_usage(Path.cwd()).free / 1e9:.0f} GB are free.")


def add_swap(gigabytes: int) -> None:
    if _is_disposable("swap_gb"):
        run_or_fail(["sudo", "fallocate", "-l", f"{gigabytes}G", _SWAP_FILE], "make the swap file")
        run_or_fail(["sudo", "chmod", "600", _SWAP_FILE], "protect the swap file")
        run_or_fail(["sudo", "mkswap", _SWAP_FILE], "format the swap file")
        run_or_fail(["sudo", "swapon", _SWAP_FILE], "turn the swap file on")


def _is_disposable(field: str) -> bool:
    """Whether this machine is thrown away after the job. Only then may its system be changed."""
    is_hosted = service.on_github() and os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    if not is_hosted:
        print(f"{field} changes only GitHub's own runners, so this machine stays as it is.")
    return is_hosted


def set_up_python(version: str) -> None:
    """Later steps get a fresh virtual environment, from this machine's Python or from conda-forge's."""
    environment = scratch_dir() / f"ci-matrix-python-{version}"
    run_or_fail([find_python(version), "-m", "venv", "--clear", environment], "make a Python environment")
    programs = environment / VENV_PROGRAMS
    if not service.export_environment({"VIRTUAL_ENV": str(environment)}, [str(programs)]):
        print(f"Put this folder on PATH: {programs}")
