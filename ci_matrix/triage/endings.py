"""Guessing: at the last lines of a failed log that no exact rule explains, and at a vague rule's line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from ci_matrix.triage.ledger import Hit, Place
from ci_matrix.triage.lines import as_last_drawn, indentation, strip_prefixes
from ci_matrix.triage.matching import Matcher, captures
from ci_matrix.triage.rules import UNRECOGNISED, Rank, Rule

_SOUNDS_BAD = re.compile(
    rb"(?i)error|exception|fatal|fail|panic|abort|cannot|could not|unable|denied|invalid|not found|no such"
)
_FILLER = re.compile(rb"##\[|\W*$|make\S*: (?:Leaving|Entering)")
_LAST_WORDS = re.compile(
    rb"(?:[\w.+-]+: )?(?i:error|fatal|fatal error) *: [^\d\s]|E: [A-Z]|\[(?:ERROR|FATAL)[\]:]"
    rb"|(?:\S+ +)?(?:ERROR|FATAL)(?:  +| ?: )\S|==> Error: |F\d{4}(?:\d{4})? \d"
    rb"|(?:\[[^\]]*\] ?){0,3}\[(?:error|fatal|\w+Error)\]|CRITICAL: |terminate called "
    rb"|(?:\| +)?Traceback \(most recent|\| +[\w.]*[a-z]Error: |.*\bcudaError [1-9]"
)
_CLOSING_LINES = 3  # a guess is loose, so only here does it show that a log has failed
# These say no more than a vague rule does.
_STAGES = ("compile-error", "link-error", "configure-error", "test-failure")
_LAST_LINE = Rule(
    "last-line",
    (),
    (),
    category=UNRECOGNISED,
    remedy="No rule explains this failure. Read the log around this line, "
    "and add a rule to .github/ci-matrix-triage.yml if it comes again.",
)


class Endings:
    def __init__(self, matcher: Matcher, guesses: Sequence[Rule]) -> None:
        self._matcher = matcher
        self._guesses = guesses

    @cached_property
    def _guesser(self) -> Matcher:
        return Matcher(self._guesses)

    def is_bad(self, end: Place) -> bool:
        """An excerpt has no exit code. It tells of failure by an error with no sign of success after it."""
        neutral = {"quiet", "quiet-next", "cuda-version"}
        since_success = takewhile(lambda place: self._effects(place) <= neutral, _going_back(end))
        places = [place for place in since_success if not self._effects(place)]
        if any(_LAST_WORDS.match(place.text) for place in places):
            return True
        # An indented line may be the body of a warning.
        closing = [place for place in places[:_CLOSING_LINES] if not indentation(place.raw)]
        return any(self._guesser.confirm(place.text) for place in closing)

    def explain(self, end: Place, last_words: Hit | None) -> Hit:
        """A guess, else the last error message, else the last line that says anything."""
        since_success = takewhile(
            lambda place: not self._effects(place) & {"step", "passed", "job-passed"}, _going_back(end)
        )
        places = [place for place in since_success if "quiet" not in self._effects(place)]
        candidates = [last_words.place] if last_words else []
        candidates += places
        candidates += takewhile(lambda place: not self._effects(place), _going_on(end))
        for place in candidates:
            for rule, match in self._guesser.confirm(place.text).items():
                return Hit(rule, place.around(match.start()), captures(match), None, 0)
        own = [place for place in places if not self._effects(place) and not _FILLER.match(place.text)]
        last = own[0] if own else end
        place = next((place for place in own if _SOUNDS_BAD.search(place.text)), last)
        return last_words or Hit(_LAST_LINE, place, {}, None, 0)

    def sharpen(self, hit: Hit) -> Hit:
        """CMake and test runners pass on a project's own words, which may tell more than who printed them."""
        hit = self._unwrapped(hit)
        guesses = self._guesser.confirm(hit.place.text) if hit.rule.vague else {}
        return next((replace(hit, rule=rule) for rule in guesses if rule.category not in _STAGES), hit)

    def _unwrapped(self, hit: Hit) -> Hit:
        """A message of several lines, read as one."""
        place = hit.place
        if hit.rule.category not in _STAGES or hit.test:
            return hit
        paragraph = b" ".join([place.text, *_continuation(place)])
        for rule, match in self._matcher.confirm(paragraph).items():
            crosses_the_break = match.start() < len(place.text) < match.end()
            if crosses_the_break and rule.rank == Rank.CAUSE and rule.category not in (None, *_STAGES):
                return replace(hit, rule=rule, captures=captures(match))
        return hit

    def _effects(self, place: Place) -> set[str]:
        return {rule.effect for rule in self._matcher.confirm(place.text) if rule.effect} - {"mention"}


def _continuation(place: Place) -> Iterator[bytes]:
    """CMake indents another program's message and breaks its lines. nvcc puts a call's types on the next."""
    depth = indentation(place.raw)
    for raw in place.after:
        text = strip_prefixes(raw)
        is_wrapped = depth >= 2 and indentation(raw) == depth
        if not text or not (is_wrapped or text.startswith(b"argument types are:")):
            return
        yield text


def _going_back(place: Place) -> Iterator[Place]:
    while True:
        if place.text:
            yield place
        if not place.before:
            return
        *before, raw = place.before
        after = [place.raw, *place.after]
        place = Place(place.number - 1, as_last_drawn(raw), raw, before, after, place.step)


def _going_on(place: Place) -> Iterator[Place]:
    """Some tools announce a failure, and only then say what it was."""
    while place.after:
        raw, *after = place.after
        before = [*place.before, place.raw]
        place = Place(place.number + 1, as_last_drawn(raw), raw, before, after, place.step)
        yield place
