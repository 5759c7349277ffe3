"""Putting the root cause first, and leaving out what only repeats it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ci_matrix.triage.ledger import Hit, Ledger
from ci_matrix.triage.lines import readable
from ci_matrix.triage.rules import UNRECOGNISED, Rank, Rule

_RECENT_LINES = 30
_test_id = lru_cache(maxsize=2**17)(readable)
_RAISED_IN_A_TEST = Rule(
    "exception-in-test",
    (),
    (),
    category="test-failure",
    rank=Rank.ERROR,
    vague=True,
    remedy="A test raised an exception. Run it alone, and fix the code or the test.",
)


def ranked(ledger: Ledger, failed: bool) -> list[Hit]:
    hits = [_in_its_test(hit) for hit in _relevant_hits(ledger, failed)]
    hits = _with_test_files(hits)
    explained = [hit for hit in hits if hit.rule.category != UNRECOGNISED]
    if not explained:
        return _recent_retry(ledger) or _last_unrecognised(ledger, hits)
    root, *others = sorted(explained, key=_distance_from_the_root)
    ordered = [*_earlier_cause(root, ledger), _marked_if_infrastructure(root, others), *others]
    return list(_distinct(ordered, root.rule.rank))


def name_of_test(hit: Hit) -> str | None:
    """pytest heads a report `Class.test`, and sums it up as `path::Class::test`."""
    if not hit.test:
        return None
    without_path = re.sub(r"^[^\[]*?\.py::", "", _test_id(hit.test))
    return without_path.replace("::", ".")


def _with_test_files(hits: list[Hit]) -> list[Hit]:
    """The head of pytest's report names no file, so it takes that of the first test of its name."""
    first_files: dict[str | None, str] = {}
    own_files = [_file_of_test(hit) for hit in hits]
    for hit, file in zip(hits, own_files, strict=True):
        if file:
            first_files.setdefault(name_of_test(hit), file)
    with_files = []
    for hit, file in zip(hits, own_files, strict=True):
        if hit.test:
            test_file = file or first_files.get(name_of_test(hit))
            hit = replace(hit, test_file=test_file)
        with_files.append(hit)
    return with_files


def _file_of_test(hit: Hit) -> str | None:
    found = re.match(r"([^\[]*?\.py)::", _test_id(hit.test)) if hit.test else None
    return found[1].replace("\\", "/") if found else None


def _distance_from_the_root(hit: Hit) -> tuple[int, ...]:
    is_vague = hit.rule.rank == Rank.SYMPTOM and not hit.test
    return hit.failed_step, hit.rule.rank, is_vague, hit.place.number


def _relevant_hits(ledger: Ledger, failed: bool) -> list[Hit]:
    """Pick the hits that count. After a job has failed it only cleans up, unless another step fails too."""
    if ledger.job_failure and ledger.failed_steps:
        return ledger.sealed
    return [hit for hit in ledger.hits if failed or hit.rule.rank < Rank.HINT]


def _in_its_test(hit: Hit) -> Hit:
    return replace(hit, rule=_RAISED_IN_A_TEST) if hit.test and hit.rule.name == "exception" else hit


def _recent_retry(ledger: Ledger) -> list[Hit]:
    """A download that was being tried again just before the end."""
    end = ledger.failure
    hit = ledger.suspects.get("network")
    if not end or not hit or hit.place.step != end.step:
        return []
    return [hit] if end.number - hit.place.number < _RECENT_LINES else []


def _last_unrecognised(ledger: Ledger, hits: list[Hit]) -> list[Hit]:
    end = ledger.failure
    before_the_end = [hit for hit in hits if not end or hit.place.number <= end.number]
    candidates = before_the_end or hits[:1]
    best_first = sorted(candidates, key=lambda hit: (hit.rule.rank, -hit.place.number))
    return best_first[:1]


def _earlier_cause(root: Hit, ledger: Ledger) -> list[Hit]:
    """An earlier line that seemed harmless, until `root` showed what came of it."""
    hints = [hit for hit in ledger.hits if hit.rule.rank == Rank.HINT]
    for hit in (*ledger.suspects.values(), *hints):
        if hit.place.number < root.place.number and hit.rule.category in root.rule.caused_by:
            return [hit]
    return []


def _marked_if_infrastructure(root: Hit, others: list[Hit]) -> Hit:
    """A missing nvcc is the change's fault, unless the job also says that the installer failed."""
    for hit in others:
        rule = hit.rule
        if rule.category == root.rule.category and rule.infrastructure and rule.effect == "job-failed":
            marked = replace(root.rule, infrastructure=True, remedy=rule.remedy)
            return replace(root, rule=marked)
    return root


def _distinct(hits: list[Hit], best: Rank) -> Iterator[Hit]:
    """One hit for each line and each test; of the lower ranks, only those that name another test."""
    seen: set[object] = set()
    for hit in hits:
        keys: set[object] = {hit.place.number}
        if hit.test:
            keys.add((hit.test_file, name_of_test(hit)))
        is_worth_showing = hit.test or hit.rule.rank <= best or hit is hits[0]
        if is_worth_showing and seen.isdisjoint(keys):
            yield hit
        seen |= keys
