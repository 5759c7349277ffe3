"""How far downloads have come: bars on a terminal, and a few lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from ci_matrix.system.console import megabytes, say

SECONDS_BETWEEN_LINES = 15
Report = Callable[[str, int, int | None], None]  # a file's name, the bytes so far, and its size if known


@contextlib.contextmanager
def showing_progress() -> Iterator[Report]:
    if sys.stderr.isatty():
        with _bars() as report:
            yield report
    else:
        yield _lines()


def _lines() -> Report:
    last_line: dict[str, float] = {}

    def report(name: str, done: int, size: int | None) -> None:
        now = time.monotonic()
        if name not in last_line:
            amount = f" ({megabytes(size)})" if size else ""
            say(f"Downloading {name}{amount}")
        elif now - last_line[name] >= SECONDS_BETWEEN_LINES:
            so_far = f"{done * 100 // size}%" if size else megabytes(done)
            say(f"  {name}: {so_far}")
        else:
            return
        last_line[name] = now

    return report


@contextlib.contextmanager
def _bars() -> Iterator[Report]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:

        def report(name: str, done: int, size: int | None) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name.split("-")[0], total=size)
            bars.update(tasks[name], completed=done)

        yield report
