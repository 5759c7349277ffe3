"""Running other programs."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from ci_matrix.errors import FailureError
from ci_matrix.system.host import usable_cores
from ci_matrix.system.paths import PACKAGE
from ci_matrix.system.text import decode_text

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = Sequence[str | Path] | str

# Where a program's standard output and standard error go.
Streams = Literal["together", "apart", "show", "show-as-progress", "keep-errors"]
_STANDARD_ERROR = 2
_STREAMS: dict[Streams, tuple[int | None, int | None]] = {
    "together": (subprocess.PIPE, subprocess.STDOUT),
    "apart": (subprocess.PIPE, subprocess.PIPE),
    "show": (None, None),
    "show-as-progress": (_STANDARD_ERROR, None),  # leaves our standard output to `--json`
    "keep-errors": (_STANDARD_ERROR, subprocess.PIPE),
}


@dataclass(frozen=True)
class Outcome:
    code: int | None  # None when the program did not start or did not finish
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def output(self) -> str:
        """All that was captured, as text."""
        return decode_text(self.stdout + self.stderr).strip()

    @property
    def exit_code(self) -> int:
        """The code to exit with, for a command of ours that stands in for the program."""
        if self.code is None:
            raise FailureError(self.output)
        return self.code


def run(
    command: Arguments,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = 300,
    streams: Streams = "together",
    input: bytes = b"",
) -> Outcome:
    """Run a program, by default with no input. It never raises: the outcome says what happened."""
    stdout, stderr = _STREAMS[streams]
    try:
        done = subprocess.run(
            command, env=env, cwd=cwd, timeout=timeout, input=input, stdout=stdout, stderr=stderr
        )
    except subprocess.TimeoutExpired:
        return Outcome(None, stderr=f"it did not finish in {timeout:g} s".encode())
    except OSError as error:
        return Outcome(None, stderr=f"it cannot be started: {error.strerror}".encode())
    return Outcome(done.returncode, done.stdout or b"", done.stderr or b"")


def run_or_fail(
    command: Sequence[str | Path],
    doing: str,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    streams: Streams = "together",
) -> str:
    """The program's output, or an error that says it could not do what `doing` names."""
    outcome = run(command, cwd=cwd, env=env, timeout=None, streams=streams)
    output = outcome.output
    if outcome.code is None:
        raise FailureError(f"could not {doing}: {output}", place=str(command[0]))
    if outcome.code:
        if len(output) >= 6000:
            output = f"{output[:4000]}\n...\n{output[-2000:]}"
        message = f"could not {doing} (exit code {outcome.code})"
        raise FailureError(f"{message}:\n{output}" if output else message)
    return output


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """One thread for each core. The first error cancels what has not begun."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, items))


def find_program(name: str) -> str | None:
    """An absolute path, since the program may run in another folder."""
    found = shutil.which(name)
    return str(Path(found).absolute()) if found else None


def write_wrapper(path: Path, command: str) -> None:
    """A shell script that passes its arguments on to `command`, which is already quoted."""
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
    path.chmod(0o755)


def child_python_path() -> str:
    """A PYTHONPATH under which a child Python finds this package, from any folder."""
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [Path(entry).absolute() for entry in inherited if entry]
    folders.append(PACKAGE.parent)
    return os.pathsep.join(map(str, folders))
