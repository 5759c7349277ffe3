"""A line in the select job's log that says what it saw, so that the bot can tell a stale run.

A fork's run can write nothing else that the bot could read. The fork can forge the line, so it
only ever decides whether that fork's own run is started again.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass

FORMAT = 1
MAX_LOG_BYTES = 4 * 2**20
_LINE = re.compile(rb"ciflow receipt: (\{.*)")


@dataclass(frozen=True)
class Receipt:
    pull: int
    labels: tuple[str, ...]  # on the pull request, and known to the run's ruleset
    known: tuple[str, ...]  # all of that ruleset's
    held: bool  # whether a job waited for approval

    def line(self) -> str:
        return f"ciflow receipt: {json.dumps({'format': FORMAT, **asdict(self)})}"


def find_receipt(log: Iterable[bytes]) -> Receipt | None:
    """Find the receipt in a log. One that is missing, damaged or in a newer format gives None."""
    start = bytearray()
    for piece in log:
        start += piece
        if len(start) > MAX_LOG_BYTES:
            break
    found = _LINE.search(start)
    if not found:
        return None
    try:
        data = json.loads(found[1])
        if data["format"] != FORMAT:
            return None
        labels = tuple(map(str, data["labels"]))
        known = tuple(map(str, data["known"]))
        return Receipt(data["pull"], labels, known, bool(data["held"]))
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
