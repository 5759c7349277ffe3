"""Running compilers."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ci_matrix.errors import FailureError
from ci_matrix.paths import PACKAGE
from ci_matrix.toolchain.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_compiler(
    command: Sequence[str | Path],
    doing: str,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Its output, or an error that says it could not `doing`."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise FailureError(f"could not {doing}: {error.strerror}", place=str(command[0])) from error
    output = (done.stdout + done.stderr).strip()
    if done.returncode:
        shown = output if len(output) < 6000 else f"{output[:4000]}\n...\n{output[-2000:]}"
        raise FailureError(f"could not {doing} (exit code {done.returncode}):\n{shown}")
    return output


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """One thread for each core. The first error cancels what has not begun."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(work, items))


def find_program(name: str) -> str | None:
    """An absolute path, since compilers run in a folder of their own."""
    found = shutil.which(name)
    return str(Path(found).absolute()) if found else None


def child_python_path() -> str:
    """A PYTHONPATH under which a child Python finds this package, from any folder."""
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return os.pathsep.join([*(str(Path(entry).absolute()) for entry in inherited), str(PACKAGE.parent)])
