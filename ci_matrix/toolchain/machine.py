"""This machine: what it is, running its programs, and telling the user what is going on."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import InputError
from ci_matrix.service import annotate
from ci_matrix.textfiles import decode_text

WINDOWS = sys.platform == "win32"
EXE = ".exe" if WINDOWS else ""
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSW|CREDENTIAL|AUTH(?!OR_|ORITY)|KEY|(^|_)PAT$", re.IGNORECASE)


@dataclass(frozen=True)
class Platform:
    os: str  # "linux" or "windows"
    cpu: str = "x64"  # or "arm64"


@dataclass(frozen=True)
class Outcome:
    code: int | None  # None when the program did not start or did not finish
    output: str

    @property
    def ok(self) -> bool:
        return self.code == 0


def this_platform() -> Platform:
    if sys.platform not in ("linux", "win32"):
        raise InputError(f"CUDA toolkits exist for Linux and Windows, and this is {platform.system()}")
    # platform.machine() starts a shell on Windows.
    machine = os.environ.get("PROCESSOR_ARCHITECTURE", "AMD64") if WINDOWS else platform.machine()
    cpu = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64", "arm64": "arm64"}.get(machine.lower())
    if cpu is None:
        raise InputError(f"toolkits can be set up on x64 and arm64, and this machine is {machine}")
    return Platform("windows" if WINDOWS else "linux", cpu)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def glibc_version() -> tuple[int, ...] | None:
    if sys.platform == "linux" and "CS_GNU_LIBC_VERSION" in os.confstr_names:
        return numbers(os.confstr("CS_GNU_LIBC_VERSION") or "")[:2] or None
    return None


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def run(
    command: Sequence[str | Path] | str,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 300,
    show_stdout: bool = False,
) -> Outcome:
    """Run a program and capture what it prints. It never raises: the outcome says what happened."""
    stdout, stderr = (
        (sys.stderr.fileno(), subprocess.PIPE) if show_stdout else (subprocess.PIPE, subprocess.STDOUT)
    )
    try:
        done = subprocess.run(
            command, env=env, cwd=cwd, timeout=timeout, input=b"", stdout=stdout, stderr=stderr
        )
    except subprocess.TimeoutExpired:
        return Outcome(None, f"it did not finish in {timeout:g} s")
    except OSError as error:
        return Outcome(None, f"it cannot be started: {error.strerror}")
    return Outcome(done.returncode, decode_text(done.stdout or done.stderr or b"").strip())


def say(message: str) -> None:
    """Progress goes to standard error, which leaves standard output to the result."""
    sys.stderr.write(f"{redact(message)}\n")  # one write, since threads report too


def warn(message: str) -> None:
    say(f"warning: {message}")
    annotate("warning", redact(message))


def redact(text: str) -> str:
    """Hide what a URL holds for authentication, and the value of each variable named like a secret."""
    text = re.sub(r"(?<=://)[^/\s]+@", "***@", text)
    text = re.sub(r"(https?://[^\s?]{1,2000})\?\S+", r"\1?***", text)
    secrets = [value for name, value in os.environ.items() if len(value) >= 8 and _SECRET_NAME.search(name)]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.2g} MB"
