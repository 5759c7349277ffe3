"""From a log to its failures, the root cause first."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PureWindowsPath

from ci_matrix.triage.endings import Endings
from ci_matrix.triage.failure import Failure, source_position
from ci_matrix.triage.ledger import HITS_WITH_CONTEXT, Hit, Place
from ci_matrix.triage.lines import as_last_drawn, readable, step_column
from ci_matrix.triage.matching import Matcher, captures
from ci_matrix.triage.ranking import name_of_test, ranked
from ci_matrix.triage.remedies import remedy_for
from ci_matrix.triage.rules import UNRECOGNISED, Rank, RuleBook
from ci_matrix.triage.scanning import Scanner

CONTEXT_LINES = 3
MAX_BYTES_READ_TWICE = 16 * 2**20
MAX_HITS_PER_RULE = 200_000


class Triager:
    """Compiles the rules once, for any number of logs."""

    def __init__(self, book: RuleBook) -> None:
        self.book = book
        guesses = [rule for rule in book.rules if rule.rank == Rank.GUESS]
        others = [rule for rule in book.rules if rule.rank != Rank.GUESS]
        self._matcher = Matcher(others)
        self._endings = Endings(self._matcher, guesses)

    def diagnose(
        self, chunks: Iterable[bytes], *, failed: bool = False, cuda: str | None = None
    ) -> list[Failure]:
        """`failed` and `cuda` are what the CI service and the ruleset know of the job."""
        scanner = self._scan(chunks)
        ledger = scanner.ledger
        end = ledger.failure or scanner.end
        failed = failed or bool(ledger.failure or (end and self._endings.is_bad(end)))
        hits = ranked(ledger, failed)
        if end and (hits[0].rule.category == UNRECOGNISED if hits else failed):
            hits = [self._endings.explain(end, hits[0] if hits else None)]
        elif failed and not hits:
            return [Failure(UNRECOGNISED, "", 0, "The log is empty. Run the job again.")]
        failures: dict[object, Failure] = {}
        for position, hit in enumerate(hits):
            if position < HITS_WITH_CONTEXT:
                hit = self._endings.sharpen(hit)
            release = None
            if hit.rule.advice:
                release = cuda or self._cuda_near(hit.place) or _text(ledger.cuda)
            failure = _failure(hit, release, more_follow=hit.rule in ledger.full)
            # The same error in another place of the source is one more failure.
            source_line = None if failure.test or not failure.file else source_position(failure.line)
            failures.setdefault((failure.identity, source_line), failure)
        return list(failures.values())

    def _scan(self, chunks: Iterable[bytes]) -> Scanner:
        """Lines of a rule that has its fill of hits are passed over, which keeps a huge log quick.

        A log that is small enough to keep is then read again, so that every failure counts.
        """
        kept: list[bytes] = []
        size = 0

        def keeping() -> Iterator[bytes]:
            nonlocal size
            for chunk in chunks:
                size += len(chunk)
                kept.append(chunk)
                if size > MAX_BYTES_READ_TWICE:
                    kept.clear()
                yield chunk

        scanner = Scanner(self._matcher, HITS_WITH_CONTEXT)
        scanner.read(keeping())
        if scanner.ledger.full and size <= MAX_BYTES_READ_TWICE:
            scanner = Scanner(self._matcher, MAX_HITS_PER_RULE)
            scanner.read(kept)
        return scanner

    def _cuda_near(self, place: Place) -> str | None:
        for raw in (place.text, *reversed(place.before), *place.after):
            for rule, match in self._matcher.confirm(raw).items():
                if rule.effect == "cuda-version":
                    return _text(captures(match).get("cuda"))
        return None


def _text(raw: bytes | None) -> str | None:
    return readable(raw) if raw else None


def _failure(hit: Hit, cuda: str | None, *, more_follow: bool) -> Failure:
    rule = hit.rule
    place = hit.place
    line = readable(place.text, place.focus)
    position = source_position(line) if rule.category == "compile-error" else None
    file = hit.test_file or None
    if position and not file:
        file = PureWindowsPath(position[0]).name
    values = {name: readable(value) for name, value in hit.captures.items()}
    return Failure(
        rule.category or UNRECOGNISED,
        line,
        place.number,
        remedy_for(rule, values, line, cuda),
        rule=rule.name,
        step=step_column(place.raw) or _text(place.step),
        test=name_of_test(hit),
        before=_context(place.before[-CONTEXT_LINES:]),
        after=_context(place.after[:CONTEXT_LINES]),
        infrastructure=rule.infrastructure,
        file=file,
        more_follow=more_follow,
    )


def _context(lines: list[bytes]) -> tuple[str, ...]:
    return tuple(filter(None, map(_shown, lines)))


@lru_cache(maxsize=4 * CONTEXT_LINES)  # failures that follow each other share their context
def _shown(raw: bytes) -> str:
    return readable(as_last_drawn(raw))
