"""The rows of one matrix: what differs between its jobs, taken out of the text that they share.

Putting a row's values back into the shared text gives exactly that job's own text.
"""

import re
from collections.abc import Collection, Mapping
from itertools import takewhile

from ci_matrix.model.expressions import EMBEDDED
from ci_matrix.render.yaml_text import OneLine

Values = Mapping[int, object]  # by the number of the row; a row without the step has none
Texts = Mapping[int, str]

_TOKEN = re.compile(r"[\w.+-]+|.", re.DOTALL)
_LAST_OPTION = re.compile(r"(?<!\S)--?(\w[\w-]+)[ =]$")


class Rows:
    def __init__(self, count: int) -> None:
        self._count = count
        self._columns: dict[str, Values] = {}

    def lines(self) -> list[OneLine]:
        """GitHub reads a missing value as empty text, so those are left out."""
        lines = [OneLine() for _ in range(self._count)]
        for name, values in self._columns.items():
            for row, value in values.items():
                if value != "":
                    lines[row][name] = value
        return lines

    def column(self, values: Values, name: str) -> str:
        """Adds a column, and returns the expression that reads it."""
        words = re.findall(r"[a-z0-9]+", name.lower())[:4]
        stem = "-".join(words).lstrip("0123456789-") or "value"
        name = stem
        number = 1
        while name in self._columns:
            number += 1
            name = f"{stem}-{number}"
        self._columns[name] = values
        return f"matrix.row.{name}"

    def condition(self, rows: Collection[int], name: str, step: str) -> str:
        """An expression that is true in just these rows: a flag, `cuda`, or a value that the step reads."""
        for column, values in self._columns.items():
            is_flag = all(value is True for value in values.values())
            is_related = is_flag or column == "cuda" or f"matrix.row.{column} " in step
            if is_related and {row for row, value in values.items() if value} == set(rows):
                return f"matrix.row.{column}"
        return self.column(dict.fromkeys(rows, True), name)

    def shared(self, values: Values, name: str) -> object:
        """One value for all the rows. Texts must hold the same expressions, as a matrix cannot."""
        if _are_equal(values):
            return next(iter(values.values()))
        texts = {row: value for row, value in values.items() if isinstance(value, str)}
        if len(texts) < len(values):
            return embedded(self._known(values) or self.column(values, name))
        pieces = _side_by_side({row: EMBEDDED.split(text) for row, text in texts.items()})
        assert pieces
        shared = ""
        for index, piece in enumerate(pieces):
            is_expression = index % 2 == 1
            if is_expression:
                shared += "${{" + self._text(piece, name) + "}}"
            else:
                shared += self._lines(piece, name)
        return shared

    def _lines(self, texts: Texts, name: str) -> str:
        lines_by_row = {row: text.split("\n") for row, text in texts.items()}
        lines = _side_by_side(lines_by_row) or [texts]
        return "\n".join(self._line(line, name) for line in lines)

    def _line(self, texts: Texts, name: str) -> str:
        earlier_columns = dict(self._columns)
        line = self._text(texts, name)
        sample = next(iter(texts.values()))
        if all(line.count(quote) % 2 == sample.count(quote) % 2 for quote in "'\""):
            return line
        # One quote of a pair went into a column, which would confuse a reader and shellcheck.
        self._columns = earlier_columns
        return embedded(self.column(texts, name))

    def _text(self, texts: Texts, name: str) -> str:
        """Leaves as little as it can to the rows, so that editing a step changes few lines."""
        if _are_equal(texts):
            return next(iter(texts.values()))
        if known := self._known(texts):
            return embedded(known)

        words_by_row = {row: re.split(r"(\s+)", text) for row, text in texts.items()}
        words = _side_by_side(words_by_row)
        if words and len(words) > 1:
            shared = ""
            for word in words:
                shared += self._text(word, _option_at_end(shared) or name)
            return shared

        start, middles, end = _without_common_ends(texts)
        if start or end:
            return start + self._text(middles, _option_at_end(start) or name) + end
        return self._around_a_column(texts, name) or embedded(self.column(texts, name))

    def _known(self, values: Values) -> str | None:
        for name, column in self._columns.items():
            if all(column.get(row, "") == value for row, value in values.items()):
                return f"matrix.row.{name}"
        return None

    def _around_a_column(self, texts: Texts, name: str) -> str | None:
        """Express texts such as `ID.tar` through a column that the rows already have."""
        for column_name, column in list(self._columns.items()):
            values = {row: column.get(row) for row in texts}
            are_all_text = all(value and isinstance(value, str) for value in values.values())
            if _are_equal(values) or not are_all_text:
                continue
            parts = {row: text.partition(str(values[row])) for row, text in texts.items()}
            if not all(_is_whole_word(*part) for part in parts.values()):
                continue
            before = {row: part[0] for row, part in parts.items()}
            after = {row: part[2] for row, part in parts.items()}
            if _are_equal(before) or _are_equal(after):
                value = embedded(f"matrix.row.{column_name}")
                return self._text(before, name) + value + self._text(after, name)
        return None


def embedded(expression: str) -> str:
    return "${{ " + expression + " }}"


def _are_equal(values: Values) -> bool:
    first, *others = values.values()
    return all(other == first for other in others)


def _side_by_side(pieces: Mapping[int, list[str]]) -> list[Texts] | None:
    """Each row's first piece, then each row's second, and so on. None if their numbers differ."""
    counts = set(map(len, pieces.values()))
    if len(counts) > 1:
        return None
    positions: list[Texts] = []
    for index in range(counts.pop()):
        positions.append({row: pieces[row][index] for row in pieces})
    return positions


def _without_common_ends(texts: Texts) -> tuple[str, Texts, str]:
    tokens = [_TOKEN.findall(text) for text in texts.values()]
    start = _common_start(tokens)
    rests = [each[len(start) :] for each in tokens]
    backwards = [rest[::-1] for rest in rests]
    end = _common_start(backwards)[::-1]
    middles = {}
    for row, rest in zip(texts, rests, strict=True):
        length = len(rest) - len(end)
        middles[row] = "".join(rest[:length])
    return "".join(start), middles, "".join(end)


def _common_start(tokens: list[list[str]]) -> list[str]:
    positions = takewhile(lambda each: len(set(each)) == 1, zip(*tokens, strict=False))
    return [each[0] for each in positions]


def _is_whole_word(before: str, found: str, after: str) -> bool:
    is_inside_a_word = before[-1:].isalnum() or after[:1].isalnum()
    return bool(found) and not is_inside_a_word


def _option_at_end(text: str) -> str | None:
    found = _LAST_OPTION.search(text[-100:])
    return found[1] if found else None
