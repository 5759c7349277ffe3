"""One pass over a log. Blocks that hold nothing awaited are passed over without being split into lines."""

from collections.abc import Iterable
from functools import cached_property

from ci_matrix.triage.blocks import Block, read_blocks
from ci_matrix.triage.ledger import FAILURE_EFFECTS, Ledger, Place
from ci_matrix.triage.lines import as_last_drawn, indentation, strip_prefixes
from ci_matrix.triage.matching import Match, Matcher, captures
from ci_matrix.triage.rules import UNRECOGNISED, Rank, Rule

_LINES_BEFORE = 30
_LINES_AFTER = 4
_NEIGHBOUR_BYTES = 2**12
_PASSIVE_EFFECTS = ("quiet", "quiet-next", "mention", "cuda-version")  # they open and close no hit


class _Lines:
    """A block's lines, between those that surround it."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.own = block.data.removesuffix(b"\n").split(b"\n")

    @cached_property
    def _before(self) -> list[bytes]:
        return self.block.before.split(b"\n")[:-1]

    @cached_property
    def _all(self) -> list[bytes]:
        return [*self._before, *self.own, *self.block.after.split(b"\n")]

    def _cut(self, start: int, stop: int) -> list[bytes]:
        return [line[:_NEIGHBOUR_BYTES] for line in self._all[max(0, start) : stop]]

    def place(self, index: int, text: bytes, step: bytes | None) -> Place:
        at = len(self._before) + index
        before = self._cut(at - _LINES_BEFORE, at)
        raw, *after = self._cut(at, at + 1 + _LINES_AFTER)
        return Place(self.block.first_line + index, text, raw, before, after, step)

    def following(self, index: int, step: bytes | None) -> Place | None:
        """The next line that has any text."""
        for offset, raw in enumerate(self.place(index, b"", step).after, start=1):
            if text := as_last_drawn(raw):
                return self.place(index + offset, text, step)
        return None


class Scanner:
    """Reads one log into `ledger`, and keeps its last line in `end`."""

    def __init__(self, matcher: Matcher, hits_per_rule: int) -> None:
        self.ledger = Ledger(hits_per_rule)
        self.end: Place | None = None
        self._matcher = matcher
        self._awaited_in: dict[object, tuple[set[int], set[int]]] = {}
        self._passes = self._numbers(rule for rule in matcher.rules if rule.effect == "passed")
        self._passive = self._numbers(rule for rule in matcher.rules if rule.effect in _PASSIVE_EFFECTS)
        self._update_awaited()

    def read(self, chunks: Iterable[bytes]) -> None:
        block = None
        for block in read_blocks(chunks):
            cues = set(self._matcher.cues_in(block.data) or ())
            numbers = cues & self._awaited
            if self._is_worth_reading(block, cues):
                false_alarms = self._matcher.false_alarms(block.data, numbers)
                part = self._part_that_counts(block, cues - false_alarms)
                self._read_lines(_Lines(part), false_alarms)
        if block:
            lines = _Lines(block)
            last = block.data.rstrip().count(b"\n")
            self.end = lines.place(last, as_last_drawn(lines.own[last]), self.ledger.step)

    def _is_worth_reading(self, block: Block, cues: set[int]) -> bool:
        """Whether any but quiet lines match. Thousands of tests may be skipped for one reason."""
        numbers = cues & self._awaited
        heard_anywhere = numbers & self._awaited_if_quiet
        if heard_anywhere - self._matcher.false_alarms(block.data, heard_anywhere):
            return True
        others = numbers - heard_anywhere
        if not others:
            return False
        rest = self._matcher.without_quiet_words(block.data, cues)
        return bool(others - self._matcher.false_alarms(rest, others))

    def _part_that_counts(self, block: Block, cues: set[int]) -> Block:
        """Where passing tests forgive all that a block holds, only the last of them needs reading."""
        data = block.data
        if b"\r" in data or cues.isdisjoint(self._passes):
            return block
        rules = self._matcher.rules_in(data, cues - (self._passive - self._awaited))
        passed = _forgiving_all(rules)
        if not passed:
            return block
        end = len(data)
        while end > 0:
            start = data.rfind(b"\n", 0, end - 1) + 1
            if passed in self._matcher.confirm(strip_prefixes(data[start:end])):
                return block.starting_at(start)
            end = start
        return block

    def _update_awaited(self) -> None:
        state = self.ledger.state()
        if state not in self._awaited_in:
            rules = [rule for rule in self._matcher.rules if self.ledger.awaits(rule)]
            self._awaited_in[state] = (
                self._numbers(rules),
                self._numbers(filter(_heard_on_quiet_lines, rules)),
            )
        self._awaited, self._awaited_if_quiet = self._awaited_in[state]

    def _numbers(self, rules: Iterable[Rule]) -> set[int]:
        return {number for rule in rules for number in self._matcher.numbers[rule]}

    def _read_lines(self, lines: _Lines, false_alarms: set[int]) -> None:
        for index, cues in enumerate(map(self._matcher.cues_in, lines.own)):
            if not cues or self._awaited.isdisjoint(cues):
                continue
            numbers = set(cues) - false_alarms
            if self._awaited.isdisjoint(numbers):
                continue
            raw = lines.own[index]
            if b"\r" in raw:  # A progress line is drawn several times.
                for drawn in filter(self._matcher.cues_in, dict.fromkeys(raw.split(b"\r"))):
                    self._read_line(lines, index, strip_prefixes(drawn), None)
            elif not (self._awaited_if_quiet.isdisjoint(numbers) and self._matcher.is_quiet(raw)):
                self._read_line(lines, index, strip_prefixes(raw), numbers)

    def _read_line(self, lines: _Lines, index: int, text: bytes, numbers: set[int] | None) -> None:
        found = self._matcher.confirm(text, numbers)
        if not found:
            return
        place = lines.place(index, text, self.ledger.step)
        values: dict[str, bytes] = {}
        for match in found.values():
            values |= captures(match)
        effects = {rule.effect for rule in found}
        if "test-begins" in effects:
            self.ledger.test = values.get("test")
        elif "no-test" in effects:
            self.ledger.test = None
        if causes := self._causes(found, place):
            rule = min(causes, key=lambda rule: (rule.category == UNRECOGNISED, rule.rank))
            if rule in self.ledger.full:
                self.ledger.count(causes)
            else:
                decisive = lines.following(index, place.step) if rule.next_line else None
                at = decisive.around(0) if decisive else place.around(found[rule].start())
                self.ledger.add(rule, at, captures(found[rule]), values.get("test"))
        for rule in found:
            self._apply(rule, place, values)
        self._update_awaited()

    def _causes(self, found: dict[Rule, Match], place: Place) -> list[Rule]:
        causes = [rule for rule in found if rule.category and not _is_only_mentioned(rule, found)]
        if causes and (any(rule.effect == "quiet" for rule in found) or self._is_quoted(place)):
            return [rule for rule in causes if _heard_on_quiet_lines(rule)]
        return causes

    def _is_quoted(self, place: Place) -> bool:
        """Whether the line is source code in a test's report, or continues a warning or a traceback."""
        depth = indentation(place.raw)
        if self.ledger.test and depth >= 4:
            return True
        above = reversed(place.before) if depth else ()
        headings = (raw for raw in above if indentation(raw) < depth and strip_prefixes(raw))
        heading = next(headings, None)
        return heading is not None and self._matcher.quietens_next(as_last_drawn(heading))

    def _apply(self, rule: Rule, place: Place, values: dict[str, bytes]) -> None:
        ledger = self.ledger
        if rule.effect in FAILURE_EFFECTS:
            ledger.fail(rule.effect, place, values.get("test"))
        elif rule.effect in ("passed", "retrying"):
            ledger.forgive(rule.forgives, proven=rule.effect == "passed")
        elif rule.effect == "passed-again":
            ledger.forgive_test(values.get("passed"))
        elif rule.effect == "step":
            ledger.begin_step(values.get("step"))
        elif rule.effect == "stage":
            ledger.step = values.get("step")
        elif rule.effect == "job-passed":
            ledger.pass_job()
        elif rule.effect == "cuda-version":
            ledger.cuda = ledger.cuda or values.get("cuda")


def _forgiving_all(rules: set[Rule]) -> Rule | None:
    """The marker among them that undoes, or does again, whatever the others do."""
    if any(rule.effect not in (None, "passed") for rule in rules):
        return None
    touched = {category for rule in rules for category in (rule.category, *rule.forgives) if category}
    return next((rule for rule in rules if rule.effect and touched.issubset(rule.forgives)), None)


def _is_only_mentioned(rule: Rule, found: dict[Rule, Match]) -> bool:
    return any(
        match.start() < found[rule].end() <= match.end()
        for marker, match in found.items()
        if marker.effect == "mention" and rule.category in marker.forgives
    )


def _heard_on_quiet_lines(rule: Rule) -> bool:
    is_hint = rule.rank == Rank.HINT and rule.category != UNRECOGNISED
    return rule.effect is not None or rule.in_warnings or is_hint
