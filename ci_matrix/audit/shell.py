"""Enough of bash, PowerShell and cmd to tell which lines of a script run, and what their variables hold."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from ci_matrix.audit.documents import Text
from ci_matrix.audit.values import LONGEST_VALUE, UNKNOWN

Kind = Literal["command", "guarded", "if", "elif", "then", "else", "open", "close"]

_LONGEST_LINE = 4_000
_COMMENT = re.compile(r"^\s*(#|::|@?rem\b).*|\s#\s[^\"']*$", re.IGNORECASE)
_BEFORE_KEYWORD = re.compile(r";\s*(?=(?:then|do|else|elif|fi|done|if)\b)")
_KEYWORD = re.compile(r"(then|do|else|fi|done|esac)(?:\s+(?![{(])|;|$)")
_KINDS: dict[str, Kind] = {"then": "then", "do": "open", "else": "else"}
_GUARDED = re.compile(r"(if|elseif|else|test|for|foreach)\b|\[", re.IGNORECASE)
# Most of a script's lines only print or move files. They are dropped once, and not read for each row.
_ROUTINE = re.compile(
    r"(sudo )?(echo|printf|write-\w+|cd|ls|df|cp|xcopy|mv|rm|mkdir|chmod|tar|unzip|set -\w+)\b[^&;|>=]*",
    re.IGNORECASE,
)
_HERE_DOCUMENT = re.compile(r"(?<!<)<<-?\s*['\"]?([A-Za-z_]\w*)")
_WORD = r"""("[^"]*"|'[^']*'|[^\s"']+)"""
_COMPARISON = re.compile(rf"\[\[?\s+{_WORD}\s+(==?|!=)\s+{_WORD}\s+\]\]?")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)([^{}]*)\}|\$(?:env:)?(\w+)|%([A-Za-z_]\w*)%", re.IGNORECASE)
_SUBSTITUTION = re.compile(r"\$\([^()]*\)|`[^`]*`")
_ASSIGNMENT = re.compile(
    r"""(?:export\s+|local\s+|readonly\s+|set\s+|\$env:|\$)?("?)([A-Za-z_]\w*)\s*=\s*(.*)\1""", re.IGNORECASE
)
_EXPORT = re.compile(r"""(?<![\w$])([A-Za-z_]\w*)=(.*?)["']?\s*(?:>>|\||$)""")
_INNER_ASSIGNMENT = re.compile(r"(?:[;&|){] *|\bexport .*?)(\$env:|\$)?\b([A-Za-z_]\w*) *\+?=(?!=)")


class Statement(NamedTuple):
    offset: int  # lines from the top of the script
    kind: Kind
    text: str = ""


class Assignment(NamedTuple):
    name: str
    value: str
    for_later_steps: bool


@lru_cache(maxsize=1024)
def statements(script: str) -> tuple[Statement, ...]:
    found: list[Statement] = []
    end_of_document = None
    for offset, line in _logical_lines(script):
        if end_of_document:
            # A here-document may be a script for another machine, or only text.
            found.append(Statement(offset, "guarded", line))
            end_of_document = None if line == end_of_document else end_of_document
            continue
        for piece in _BEFORE_KEYWORD.split(line):
            found += [Statement(offset, kind, text) for kind, text in _classify(piece)]
        if document := _HERE_DOCUMENT.search(line):
            end_of_document = document[1]
    return tuple(found)


def _logical_lines(script: str) -> list[tuple[int, str]]:
    lines: list[tuple[int, str]] = []
    continues = False
    for offset, written in enumerate(script.split("\n")):
        line = _COMMENT.sub("", written[:_LONGEST_LINE].strip())
        if continues:
            offset, start = lines.pop()
            line = f"{start[:-1]}{line}"[-_LONGEST_LINE:]
        continues = line.endswith(("\\", " `", " ^"))
        if line:
            lines.append((offset, line))
    return lines


def _classify(piece: str) -> list[tuple[Kind, str]]:
    found: list[tuple[Kind, str]] = []
    while keyword := _KEYWORD.match(piece):
        found.append((_KINDS.get(keyword[1], "close"), ""))
        piece = piece[keyword.end() :]
    closes = piece.startswith(("}", ")"))
    opens = piece.endswith(("{", "(")) or (piece.startswith("case ") and piece.endswith(" in"))
    if closes:
        found.append(("close", ""))
    if piece.startswith(("if ", "elif ")):
        word, _, condition = piece.partition(" ")
        found.append(("if" if word == "if" else "elif", condition.strip()))
    if piece and not _ROUTINE.fullmatch(piece):
        found.append(("guarded" if closes or _GUARDED.match(piece) else "command", piece))
    if opens:
        found.append(("open", ""))
    return found


class Branches:
    """Follows a script's blocks. `runs` is None where that cannot be told."""

    def __init__(self) -> None:
        self.runs: bool | None = True
        self._blocks: list[tuple[bool | None, bool | None]] = []  # this branch runs; an earlier one did
        self._condition: bool | None = None
        self._after_elif = False
        self._still_running: bool | None = True

    def follow(self, kind: Kind, text: str) -> None:
        if kind in ("if", "elif"):
            self._condition = _holds(text)
            self._after_elif = kind == "elif"
        elif kind == "open":
            self._blocks.append((None, None))
        elif kind == "then" and not self._after_elif:
            self._blocks.append((self._condition, False))
        elif self._blocks:
            last_ran, earlier_ran = self._blocks.pop()
            none_ran = _both(_negated(last_ran), _negated(earlier_ran))
            if kind != "close":
                runs = _both(none_ran, self._condition if kind == "then" else True)
                self._blocks.append((runs, _negated(none_ran)))
        self.runs = _both(self._still_running, *(runs for runs, _ in self._blocks))

    def leave(self, certain: bool) -> None:
        """The script ends here, or may."""
        self._still_running = False if certain else None
        self.runs = _both(self.runs, self._still_running)


def _both(*outcomes: bool | None) -> bool | None:
    if False in outcomes:
        return False
    return None if None in outcomes else True


def _negated(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def _holds(condition: str) -> bool | None:
    """Decide a comparison of two known words. Any other condition gives None."""
    comparison = _COMPARISON.fullmatch(condition)
    if not comparison or re.search(rf"[{UNKNOWN}*?$]", condition):
        return None
    left, operator, right = comparison.groups()
    return (unquote(left) == unquote(right)) != (operator == "!=")


def unquote(word: str) -> str:
    return word.strip("\"'")


def substitute(text: Text, variables: Mapping[str, Text]) -> Text:
    """The text with its variables written out. A command's output is UNKNOWN, as is a variable never set."""
    if "$" not in text and "%" not in text and "`" not in text:
        return text
    parts = list(text.parts)

    def value_of(found: re.Match[str]) -> str:
        name = found[1] or found[3] or found[4]
        value = variables.get(name)
        if value is None and "env:" in found[0].lower():  # Windows ignores the case of names
            values = (variables[key] for key in variables if key.lower() == name.lower())
            value = next(values, None)
        if value is None:
            return UNKNOWN
        parts.append(value)
        return _modified(value, found[2] or "")

    result = _SUBSTITUTION.sub(UNKNOWN, _VARIABLE.sub(value_of, text))
    return Text(result if len(result) <= LONGEST_VALUE else UNKNOWN, text.place, parts)


def _modified(value: str, modifier: str) -> str:
    """Bash's `${name/old/new}`, `${name%.*}` and `${name:-default}`."""
    if replacement := re.fullmatch(r"(//?)\\?([\w.+-]+)(?:/([\w.+-]*))?", modifier):
        slashes, old, new = replacement.groups("")
        count = -1 if slashes == "//" else 1
        return value.replace(old, new, count)
    if modifier == "%.*":
        return value.rpartition(".")[0] or value
    if modifier.startswith(":-"):
        return value or modifier[2:]
    return UNKNOWN if modifier else value


@lru_cache(maxsize=4096)
def inner_assignments(command: str) -> list[tuple[str, bool]]:
    """The names that a longer command may set, and for each whether it is PowerShell's."""
    found = _INNER_ASSIGNMENT.findall(command) if "=" in command else []
    appended = re.findall(r"^(\$env:|\$)?(\w+) *\+=", command)
    return [(name, bool(sigil)) for sigil, name in (*found, *appended)]


@lru_cache(maxsize=4096)
def assignment(command: str, in_exporting_group: bool) -> Assignment | None:
    """What a command sets, if that is all that it does."""
    exports = "GITHUB_ENV" in command or (in_exporting_group and command.startswith("echo "))
    if exports and (exported := _EXPORT.search(command)):
        return Assignment(exported[1], unquote(exported[2].replace('\\"', "")), for_later_steps=True)
    found = _ASSIGNMENT.fullmatch(command)
    if not found:
        return None
    value = found[3].strip()
    is_one_value = re.fullmatch(rf"{_WORD}?|\$\([^()]*\)", value) or command.lower().startswith("set ")
    if is_one_value:
        return Assignment(found[2], unquote(value), for_later_steps=False)
    # In bash the rest of the line is a command, which sees the variable. In PowerShell it computes the value.
    return Assignment(found[2], UNKNOWN, for_later_steps=False) if command.startswith("$") else None
