"""The errors that a user is meant to see, each with its exit code."""

from collections.abc import Iterable


class CiMatrixError(Exception):
    """A cause, with the place where it arose and the next step when they are known."""

    exit_code = 1

    def __init__(self, message: str, *, place: str | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.hint = hint

    def __str__(self) -> str:
        text = f"{self.place}: {self.message}" if self.place else self.message
        return f"{text}\n  {self.hint}" if self.hint else text


class FailureError(CiMatrixError):
    """The request made sense and the answer is no: drift, a failed install, a failed test."""


class InputError(CiMatrixError, ValueError):
    """The input cannot be used."""

    exit_code = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for a mistyped word: the closest choice, or else the first few choices."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.strip().casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    if not names:
        return "There is none to choose from."
    shown = ", ".join(names[:20])
    ending = ", ..." if len(names) > 20 else "."
    return f"Choose from: {shown}{ending}"
