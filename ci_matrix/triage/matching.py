"""Matching rules with RE2, which takes time in proportion to the log whatever the patterns are."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import re2

from ci_matrix.triage.cues import CHARACTER_CLASS, cues_of
from ci_matrix.triage.lines import ANY_PREFIXES
from ci_matrix.triage.rules import Rule

Match = Any  # re2 has no type information
_SEARCHES_UNTIL_FREQUENT = 20
_MOST_FREQUENT = 24
_ANCHORS = re.compile(rf"\\.|{CHARACTER_CLASS}|[$^]")
# In a rule, ^ is the start of what the tool printed.
_TEXT_START = r"(?:##\[error\] *|[\x80-\xff]+ *)?"
_IN_A_LINE = {"^": f"^{_TEXT_START}"}
_IN_A_BLOCK = {"^": rf"(?:(?m:^)|\r){ANY_PREFIXES}{_TEXT_START}", "$": r"[ \t\f]*(?:\r|(?m:$))"}


def _options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # so that no byte is invalid
    options.log_errors = False
    options.never_nl = True
    options.max_mem = 32 * 2**20
    return options


def _with_anchors(pattern: str, anchors: dict[str, str]) -> bytes:
    return _ANCHORS.sub(lambda token: anchors.get(token[0], token[0]), pattern).encode()


@cache
def _for_a_line(pattern: str) -> Any:
    return re2.compile(_with_anchors(pattern, _IN_A_LINE), _options())


@cache
def _for_a_block(pattern: str) -> Any:
    return _block_automaton([pattern])


def _block_automaton(patterns: Iterable[str]) -> Any:
    return _automaton(_with_anchors(pattern, _IN_A_BLOCK) for pattern in patterns)


def _automaton(patterns: Iterable[bytes]) -> Any:
    """Gives the numbers of the patterns that match, without saying where, which is faster."""
    automaton = re2.Set.SearchSet(_options())
    for pattern in patterns:
        automaton.Add(pattern)
    automaton.Compile()
    return automaton.Match


def pattern_fault(pattern: str) -> str | None:
    try:
        return "it matches every line" if _for_a_line(pattern).search(b"") else None
    except re2.error as error:
        reason = error.args[0]
        return reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)


def search(patterns: Iterable[str], text: bytes) -> Match | None:
    return next(filter(None, (_for_a_line(pattern).search(text) for pattern in patterns)), None)


def captures(match: Match) -> dict[str, bytes]:
    values = {}
    for group, value in match.groupdict().items():
        if value:
            name = group.decode() if isinstance(group, bytes) else group
            values[name] = value
    return values


class Matcher:
    """Finds the numbers of cues in raw text, then tries only the patterns that those belong to."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        cues = [
            (rule, pattern, cue)
            for rule in rules
            for pattern in rule.match
            for cue in cues_of(pattern.encode())
        ]
        self._owners = [(rule, pattern) for rule, pattern, _ in cues]
        self.numbers: dict[Rule, set[int]] = {rule: set() for rule in rules}
        for number, (rule, _) in enumerate(self._owners):
            self.numbers[rule].add(number)
        self.cues_in = _automaton(cue for _, _, cue in cues)
        always_quiet = [rule for rule in rules if rule.effect == "quiet" and not rule.unless]
        quiet = [pattern for rule in always_quiet for pattern in rule.match]
        self.is_quiet = _block_automaton(quiet)
        words = [pattern.encode() for pattern in quiet if re.fullmatch(r"[\w :]+", pattern)]
        self._quiet_words: dict[int, re.Pattern[bytes]] = {}
        for number, (_, _, cue) in enumerate(cues):
            if cue in words:
                self._quiet_words[number] = re.compile(cue + rb"[^\r\n]*")
        self._searches: Counter[str] = Counter()
        self._frequent: list[str] = []
        self._any_frequent: Any = None
        self._last_block: bytes | None = None
        self._frequent_in_last_block: set[str] = set()

    def false_alarms(self, block: bytes, numbers: set[int]) -> set[int]:
        """Pick the cues whose patterns match nowhere in the block."""
        patterns = {self._owners[number][1] for number in numbers}
        absent = patterns - self._present(block, patterns)
        return {number for number in numbers if self._owners[number][1] in absent}

    def rules_in(self, block: bytes, numbers: set[int]) -> set[Rule]:
        """The owners of those cues whose patterns match somewhere in the block."""
        matching = numbers - self.false_alarms(block, numbers)
        return {self._owners[number][0] for number in matching}

    def _present(self, block: bytes, patterns: set[str]) -> set[str]:
        rare = patterns.difference(self._frequent)
        found = {pattern for pattern in rare if _for_a_block(pattern)(block)}
        if rare != patterns:
            if block is not self._last_block:
                numbers = self._any_frequent(block) or ()
                self._frequent_in_last_block = {self._frequent[number] for number in numbers}
                self._last_block = block
            found |= self._frequent_in_last_block
        self._count_searches(rare)
        return found

    def _count_searches(self, patterns: set[str]) -> None:
        """Patterns whose cues are all over a log share one pass over each block, not take one each."""
        self._searches.update(patterns)
        new = [pattern for pattern in patterns if self._searches[pattern] == _SEARCHES_UNTIL_FREQUENT]
        if new and len(self._frequent) < _MOST_FREQUENT:
            self._frequent += new
            self._any_frequent = _block_automaton(self._frequent)
            self._last_block = None

    def without_quiet_words(self, block: bytes, cues: set[int]) -> bytes:
        """Cuts each line off at a plain word that marks it as quiet, such as SKIPPED."""
        for number, to_the_end in self._quiet_words.items():
            if number in cues:
                block = to_the_end.sub(b"", block)
        return block

    def quietens_next(self, text: bytes) -> bool:
        numbers = []
        for number in self.cues_in(text) or ():
            rule, _ = self._owners[number]
            if rule.effect == "quiet-next":
                numbers.append(number)
        return bool(self.confirm(text, numbers))

    def confirm(self, text: bytes, numbers: Iterable[int] | None = None) -> dict[Rule, Match]:
        """The rules that match a line without its prefixes, in their order of precedence."""
        found: dict[Rule, Match] = {}
        if numbers is None:
            numbers = self.cues_in(text) or ()
        owners = dict.fromkeys(self._owners[number] for number in sorted(numbers))
        for rule, pattern in owners:
            if rule in found:
                continue
            match = _for_a_line(pattern).search(text)
            if match and not (rule.unless and search(rule.unless, text)):
                found[rule] = match
        return found
