"""Telling the user what is going on."""

import sys

from ci_matrix.system.redact import redact
from ci_matrix.system.service import annotate


def say(message: str) -> None:
    """Progress goes to standard error, which leaves standard output to the result."""
    sys.stderr.write(f"{redact(message)}\n")  # one write, since threads report too


def warn(message: str) -> None:
    say(f"warning: {message}")
    annotate("warning", redact(message))


def confirm(question: str, *, yes: bool) -> bool:
    """The user's consent: `--yes`, or an answer on a terminal. With neither, the answer is no."""
    if yes:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def megabytes(size: float) -> str:
    number = size / 1e6
    return f"{number:,.0f} MB" if size >= 1e7 else f"{number:.2g} MB"
