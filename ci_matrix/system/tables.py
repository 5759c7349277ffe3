"""Paragraphs and tables, shown in a terminal or as Markdown.

Rich would take longer to import than the whole dry run takes, and seconds to lay out 1,000 builds.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ci_matrix.system.markdown import escape, table

_GAP = "  "
_INDENT = "    "


@dataclass(frozen=True)
class Table:
    """The columns come in order of importance. One with no rows is not shown."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Sequence[str] = ()  # the columns that are aligned to the right


Document = Sequence[str | Table]


def count(number: float, noun: str, plural: str | None = None) -> str:
    return f"{number:,.0f} {_noun_for(number, noun, plural)}"


def count_or_no(number: int, noun: str, plural: str | None = None) -> str:
    """`no errors`, `1 error` or `2 errors`."""
    return f"{number or 'no'} {_noun_for(number, noun, plural)}"


def _noun_for(number: float, noun: str, plural: str | None) -> str:
    if round(number) == 1:
        return noun
    return plural or f"{noun}s"


def as_markdown(document: Document) -> str:
    blocks = []
    for part in _shown(document):
        if isinstance(part, str):
            blocks.append(escape(part))
        else:
            rows = [list(map(escape, row)) for row in part.rows]
            blocks += [f"**{escape(part.title)}**", table(part.header, rows)]
    return "\n\n".join(blocks)


def for_this_terminal(document: Document) -> str:
    """A pipe gets one line for each row, however long, unless COLUMNS is set."""
    is_terminal = sys.stdout.isatty()
    has_width = is_terminal or "COLUMNS" in os.environ
    width = shutil.get_terminal_size().columns if has_width else sys.maxsize
    has_styles = os.environ.get("TERM", "dumb") != "dumb" and not os.environ.get("NO_COLOR")
    return as_text(document, max(width, 20), bold=is_terminal and has_styles)


def as_text(document: Document, width: int, *, bold: bool = False) -> str:
    blocks = []
    for part in _shown(document):
        lines = _wrap(part, width) if isinstance(part, str) else _table_lines(part, width, bold)
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _shown(document: Document) -> Document:
    shown = []
    for part in document:
        content = part if isinstance(part, str) else part.rows
        if content:
            shown.append(part)
    return shown


def _table_lines(table: Table, width: int, bold: bool) -> Iterator[str]:
    """Columns that do not fit go under their row, each with its heading, so nothing is cut off."""
    rows = [list(map(_printable, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    fitting = _columns_that_fit(widths, width)
    for line in _wrap(table.title, width):
        yield f"\x1b[1m{line}\x1b[0m" if bold else line
    for row in rows:
        beside = []
        below = []
        for column, (heading, cell) in enumerate(zip(table.header, row, strict=True)):
            if column < fitting:
                pad = str.rjust if heading in table.numbers else str.ljust
                beside.append(pad(cell, widths[column]))
            elif cell and row is not rows[0]:
                below.append(f"{heading}: {cell}")
        yield from _wrap(_GAP.join(beside).rstrip(), width)
        if below:
            yield from _wrap(_INDENT + _GAP.join(below), width, _INDENT)


def _columns_that_fit(widths: Sequence[int], room: int) -> int:
    """The first is always shown."""
    ends = accumulate(width + len(_GAP) for width in widths)
    fitting = sum(end - len(_GAP) <= room for end in ends)
    return max(1, fitting)


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    text = _printable(text)
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False)
