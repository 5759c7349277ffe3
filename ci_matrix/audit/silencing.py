"""Comments that silence findings."""

import re
from functools import lru_cache
from typing import NamedTuple

_COMMENT = re.compile(r"#\s*ci-matrix:\s*ignore(-file)?(?![\w-])\s*(?:\[([^\]]*)\])?")


class _Silence(NamedTuple):
    lines: range
    rules: frozenset[str]  # none stands for all


def is_silenced(text: str, line: int, rule: str) -> bool:
    """`hazard` silences `hazard:NAME` too."""
    names = {rule, rule.partition(":")[0]}
    covering = (each for each in _silences(text) if line in each.lines)
    return any(not each.rules or names & each.rules for each in covering)


@lru_cache(maxsize=256)
def _silences(text: str) -> list[_Silence]:
    if "ci-matrix:" not in text:
        return []
    lines = text.split("\n")
    silences = []
    for index, line in enumerate(lines):
        if comment := _COMMENT.search(line):
            whole_file, listed = comment.groups("")
            rules = frozenset(listed.replace(",", " ").split())
            covered = range(1, len(lines) + 1) if whole_file else _block(lines, index)
            silences.append(_Silence(covered, rules))
    return silences


def _block(lines: list[str], index: int) -> range:
    """The numbers of the comment's line, or else the next with content, and of those nested under it."""
    onward = range(index, len(lines))
    filled = (number for number in onward if lines[number].strip()[:1] not in ("", "#"))
    first = next(filled, index)
    content = lines[first].partition("#")[0].rstrip()
    is_key = content.endswith(":") and not _is_item(lines[first])
    for number in filled:
        deeper = _indentation(lines[number]) - _indentation(lines[first])
        # YAML lets a key's list stand at the key's own indentation.
        if deeper < 0 or (deeper == 0 and not (is_key and _is_item(lines[number]))):
            return range(first + 1, number + 1)
    return range(first + 1, len(lines) + 1)


def _is_item(line: str) -> bool:
    return line.lstrip().startswith("- ")


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
