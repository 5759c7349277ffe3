"""What `init` tells the user about their project."""

from dataclasses import dataclass
from typing import Literal

from ci_matrix.system.text import first_few

Kind = Literal["found", "guess", "unknown", "skipped"]
# The part of the definitions that a note is written above.
Topic = Literal["cuda", "windows", "needs", "steps", "tests", "gpu"]
KINDS: tuple[Kind, ...] = ("found", "guess", "unknown", "skipped")

_LONGEST = 400


@dataclass(frozen=True)
class Note:
    kind: Kind
    text: str
    topic: Topic

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class Notes(list[Note]):
    def add(self, kind: Kind, text: str, topic: Topic = "steps") -> None:
        """A note quotes the project's files, so it is cut down to one printable line."""
        letters = (letter if letter.isprintable() else " " for letter in text[:_LONGEST])
        words = "".join(letters).split()
        note = Note(kind, " ".join(words), topic)
        if note not in self:
            self.append(note)


def listed(names: list[str], most: int = 4) -> str:
    return first_few(names, most)
