"""Plain values as block-style YAML.

PyYAML's emitter cannot write the comment beside a pin, leaves `1e3` and `0o7` unquoted although
GitHub reads them as numbers, and would take most of the time that `generate` has.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

_PLAIN = re.compile(r"(?:[A-Za-z_]|\./|\$\{\{)[ -~]*(?<![ :])")
_ROW = 4  # items of a tuple on one line
_KEYWORDS = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))
_NEEDS_ESCAPE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Commented:
    value: str
    comment: str


class OneLine(dict[str, object]):
    """A small mapping of scalars, written between braces."""


def to_yaml(value: object, indent: int = 0) -> str:
    """The text of a value. Its lines after the first are indented by `indent`."""
    return _block(value, " " * indent)


def _block(value: object, margin: str) -> str:
    if not _is_block(value):
        return _scalar(value, margin)
    deeper = margin + "  "
    if isinstance(value, Mapping):
        lines = [f"{_quoted(key)}:{_nested(item, deeper)}" for key, item in value.items()]
    else:
        assert isinstance(value, list)
        lines = [f"- {_block(item, deeper)}" for item in value]
    return f"\n{margin}".join(lines)


def _is_block(value: object) -> bool:
    return isinstance(value, Mapping | list) and bool(value) and not isinstance(value, OneLine)


def _nested(value: object, margin: str) -> str:
    if _is_block(value):
        return f"\n{margin}{_block(value, margin)}"
    return f" {_scalar(value, margin)}"


def _in_flow(value: object) -> str:
    return _quoted(value, in_flow=True) if isinstance(value, str) else _scalar(value, "")


def _scalar(value: object, margin: str) -> str:
    """A tuple is written between brackets, where a list would take a line for each item."""
    if isinstance(value, Commented):
        return f"{_quoted(value.value)} # {value.comment}"
    if isinstance(value, tuple):
        items = [_in_flow(item) for item in value]
        starts = range(0, len(items), _ROW)
        rows = [", ".join(items[start : start + _ROW]) for start in starts]
        return "[" + f",\n{margin}".join(rows) + "]"
    if isinstance(value, OneLine):
        pairs = [f"{_in_flow(key)}: {_in_flow(item)}" for key, item in value.items()]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, str):
        return _literal(value, margin) or _quoted(value)
    if isinstance(value, float) and not math.isfinite(value):
        return _quoted(str(value))
    return json.dumps(value)


def _literal(text: str, margin: str) -> str | None:
    body = text.removesuffix("\n")
    if "\n" not in text or not body:
        return None
    if body != body.strip() or " \n" in body or _NEEDS_ESCAPE.search(body):
        return None
    indicator = "|" if text.endswith("\n") else "|-"
    lines = [f"{margin}{line}" if line else "" for line in body.split("\n")]
    return "\n".join([indicator, *lines])


def _quoted(text: str, *, in_flow: bool = False) -> str:
    is_plain = (
        _PLAIN.fullmatch(text) and ": " not in text and " #" not in text and text.lower() not in _KEYWORDS
    )
    if is_plain and not (in_flow and re.search(r"[][{},?:]", text)):
        return text
    if "\n" in text or _NEEDS_ESCAPE.search(text):
        double_quoted = json.dumps(text, ensure_ascii=False)
        return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", double_quoted)
    return "'" + text.replace("'", "''") + "'"
