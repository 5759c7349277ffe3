"""Which alarming lines still count, as a log goes on.

A hit starts open. A tool's failure confirms it, and the job's failure seals it. Signs that the work
went on forgive open hits; the start of a CI step forgives all that are not sealed.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ci_matrix.triage.rules import CATEGORIES, Rank, Rule

HITS_WITH_CONTEXT = 500  # for each rule
_KEPT_LINES = 8
_KEPT_BYTES = 2**13
FAILURE_EFFECTS = ("tool-failed", "test-begins", "test-ends", "job-failed")


@dataclass(frozen=True)
class Place:
    """A line with its neighbours, still undecoded because most are never shown."""

    number: int
    text: bytes
    raw: bytes
    before: list[bytes]
    after: list[bytes]
    step: bytes | None
    focus: int = 0

    def around(self, focus: int) -> "Place":
        """Trim the place to what can be shown around `focus`, since many places are kept."""
        start = max(0, focus - _KEPT_BYTES)
        text = self.text[start : focus + _KEPT_BYTES]
        before = self.before[-_KEPT_LINES:]
        return Place(self.number, text, self.raw, before, self.after, self.step, focus - start)


@dataclass
class Hit:
    rule: Rule
    place: Place
    captures: Mapping[str, bytes]
    test: bytes | None
    failed_step: int  # how many times the job had failed before it
    test_file: str | None = None


class Ledger:
    def __init__(self, hits_per_rule: int) -> None:
        self._hits_per_rule = hits_per_rule
        self.open: list[Hit] = []
        self.confirmed: list[Hit] = []
        self.sealed: list[Hit] = []
        # Forgiven without proof of success. Each category's last is kept, for a later line to blame.
        self.suspects: dict[str | None, Hit] = {}
        self.tool_failure: Place | None = None
        self.job_failure: Place | None = None
        self.failed_steps = 0
        self.step: bytes | None = None
        self.test: bytes | None = None
        self.cuda: bytes | None = None
        self.full: set[Rule] = set()
        self._counts: Counter[Rule] = Counter()
        self._open_categories: set[str | None] = set()

    @property
    def hits(self) -> list[Hit]:
        return [*self.sealed, *self.confirmed, *self.open]

    @property
    def failure(self) -> Place | None:
        return self.job_failure or self.tool_failure

    def state(self) -> tuple[object, ...]:
        """Changes whenever the answers of `awaits` may."""
        flags = (self.confirmed, self.sealed, self.test, self.cuda, self.tool_failure, self.job_failure)
        return (
            frozenset(self._open_categories),
            frozenset(self.suspects),
            frozenset(self.full),
            *map(bool, flags),
        )

    def awaits(self, rule: Rule) -> bool:
        """Whether such a line would change anything. The others are not looked for."""
        if rule.category and rule not in self.full:
            return True
        if rule.effect == "job-failed":
            return bool(self.open or self.confirmed or self.tool_failure) or not self.job_failure
        if rule.effect in FAILURE_EFFECTS:
            return bool(self.open) or not self.tool_failure
        if rule.effect == "retrying":
            return not self._open_categories.isdisjoint(rule.forgives)
        if rule.effect == "passed":
            return not {*self._open_categories, *self.suspects}.isdisjoint(rule.forgives)
        if rule.effect == "passed-again":
            return bool(self.confirmed)
        if rule.effect == "no-test":
            return bool(self.test)
        if rule.effect == "cuda-version":
            return not self.cuda
        return rule.effect in ("step", "stage", "job-passed")

    def add(self, rule: Rule, place: Place, captures: Mapping[str, bytes], test: bytes | None) -> None:
        if self._counts[rule] >= HITS_WITH_CONTEXT:
            place = Place(place.number, place.text, b"", [], [], place.step, place.focus)
        self.open.append(Hit(rule, place, captures, test or self.test, self.failed_steps))
        self._open_categories.add(rule.category)
        self.count([rule])

    def count(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            self._counts[rule] += 1
            if self._counts[rule] >= self._hits_per_rule:
                self.full.add(rule)

    def fail(self, effect: str, place: Place, test: bytes | None) -> None:
        if effect == "test-ends":
            for hit in self.open:
                hit.test = test
        self.confirmed += self._take_open(CATEGORIES)
        self.tool_failure = self.tool_failure or place
        if effect == "job-failed":
            self.job_failure = self.job_failure or self.tool_failure
            self.sealed += self.confirmed
            self.confirmed = []
            self.tool_failure = None
            self.test = None

    def forgive(self, categories: tuple[str, ...], *, proven: bool) -> None:
        self._drop(self._take_open(categories))
        for category in categories if proven else ():
            # A hint about the machine, such as a GPU that others use, stays true whatever passes.
            if category in self.suspects and self.suspects[category].rule.rank != Rank.HINT:
                del self.suspects[category]

    def forgive_test(self, test: bytes | None) -> None:
        if not test or not any(hit.test == test for hit in self.confirmed):
            return
        self._drop([hit for hit in self.confirmed + self.open if hit.test == test])
        self.confirmed = [hit for hit in self.confirmed if hit.test != test]
        self.open = [hit for hit in self.open if hit.test != test]
        if all(hit.rule.rank >= Rank.HINT for hit in self.confirmed):
            self.tool_failure = None

    def begin_step(self, name: bytes | None) -> None:
        self._drop(self.confirmed + self._take_open(CATEGORIES))
        self.confirmed = []
        self.tool_failure = None
        self.test = None
        self.failed_steps += bool(self.job_failure)
        self.step = name or self.step

    def pass_job(self) -> None:
        self._drop(self.sealed)
        self.sealed = []
        self.job_failure = None
        self.begin_step(None)

    def _take_open(self, categories: tuple[str, ...]) -> list[Hit]:
        if self._open_categories.isdisjoint(categories):
            return []
        taken = [hit for hit in self.open if hit.rule.category in categories]
        self.open = [hit for hit in self.open if hit.rule.category not in categories]
        self._open_categories.difference_update(categories)
        return taken

    def _drop(self, hits: list[Hit]) -> None:
        for hit in hits:
            self._counts[hit.rule] -= 1
            self.full.discard(hit.rule)
            if hit.rule.infrastructure and not self.job_failure:
                self.suspects[hit.rule.category] = hit
