"""Selection as CircleCI's filter expressions.

CircleCI builds pushes, so a push to any branch but the default one stands for a pull request.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ci_matrix.errors import InputError
from ci_matrix.model.patterns import as_regex
from ci_matrix.selection.ruleset import Entry, Ruleset
from ci_matrix.selection.select import labels_that_start

BRANCH = "pipeline.git.branch"
TAG = "pipeline.git.tag"
# CircleCI's evaluator does not promise that an empty text is false.
_ON_A_BRANCH = f'{BRANCH} != ""'
_MAX_PATTERN_BYTES = 256
SELECT = "select"  # the parameter that starts one entry by its key


def parameter_of(label: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "-", label.replace(".", "_").replace("+", "x"))


def key_of(id: str) -> str:
    """CircleCI allows no capital in a job's name. Ids differ by more than their letter case."""
    return id.lower()


def any_of(terms: Iterable[str]) -> str:
    unique = list(dict.fromkeys(terms))
    if len(unique) == 1:
        return unique[0]
    return " or ".join(f"({term})" if " " in term else term for term in unique)


@dataclass
class _Causes:
    """All that makes an entry run, each without repeats."""

    conditions: dict[str, None] = field(default_factory=dict)
    labels: dict[str, None] = field(default_factory=dict)
    ids: dict[str, None] = field(default_factory=dict)

    def add(self, other: "_Causes") -> None:
        self.conditions |= other.conditions
        self.labels |= other.labels
        self.ids |= other.ids

    def parameters(self) -> list[str]:
        by_label = [f"pipeline.parameters.{parameter_of(label)}" for label in self.labels]
        by_id = [f'pipeline.parameters.{SELECT} == "{key_of(id)}"' for id in self.ids]
        return [*by_label, *by_id]

    def tags(self) -> list[str]:
        """Return the conditions on tags, in as few patterns as the limit on their length allows."""
        patterns = []
        names: list[str] = []
        for label in self.labels:
            name = as_regex(label.removeprefix("ciflow/").replace("+", r"\+"))
            if names and len(_tag_pattern([*names, name])) > _MAX_PATTERN_BYTES:
                patterns.append(_tag_pattern(names))
                names = []
            names.append(name)
        if names:
            patterns.append(_tag_pattern(names))
        return [_fits(TAG, pattern) for pattern in patterns]


class Filters:
    def __init__(self, ruleset: Ruleset) -> None:
        self._ruleset = ruleset
        self._pull_request = f'{_ON_A_BRANCH} and {BRANCH} != "{_literal(ruleset.default_branch)}"'
        self._causes = {entry.id: self._own_causes(entry) for entry in ruleset.entries}
        # Entries follow what they need, so one pass backwards reaches every ancestor.
        for entry in reversed(ruleset.entries):
            for needed in entry.needs:
                self._causes[needed].add(self._causes[entry.id])
        for entry in ruleset.entries:
            if entry.when is None:
                self._causes[entry.id] = self._causes[entry.needs[0]]

    def runs(self, entry: Entry) -> str:
        """Return the condition to run without approval. Parameters take effect in a branch's pipeline."""
        causes = self._causes[entry.id]
        every_branch = {self._pull_request, f'{BRANCH} == "{self._ruleset.default_branch}"'}
        if every_branch <= causes.conditions.keys():
            on_tags = [condition for condition in causes.conditions if TAG in condition]
            return any_of([_ON_A_BRANCH, *on_tags, *causes.tags()])
        by_parameter = f"{_ON_A_BRANCH} and ({any_of(causes.parameters())})"
        return any_of([*causes.conditions, by_parameter, *causes.tags()])

    def runs_in_full(self, entry: Entry) -> str:
        """Return the condition to run a smoke test in full: it is asked for, or this is no pull request."""
        return f"({self.runs(entry)}) and not ({self._wants_smoke(entry)})"

    def runs_as_smoke(self, entry: Entry) -> str:
        return f"({self.runs(entry)}) and {self._wants_smoke(entry)}"

    def on_approval(self, entry: Entry) -> str:
        causes = self._causes[entry.id]
        automatic = [condition for condition in causes.conditions if TAG not in condition]
        automatic += causes.parameters()
        return f"{self._pull_request} and not ({any_of(automatic)})"

    def runs_on_every_pull_request(self, entry: Entry) -> bool:
        return self._pull_request in self._causes[entry.id].conditions

    def _wants_smoke(self, entry: Entry) -> str:
        conditions = self._causes[entry.id].conditions
        pushes = [each for each in conditions if TAG not in each and each != self._pull_request]
        in_full = [*pushes, *self._own_causes(entry).parameters()]
        return f"{self._pull_request} and not ({any_of(in_full)})"

    def _own_causes(self, entry: Entry) -> _Causes:
        conditions = []
        if entry.when and entry.when.pull_request:
            conditions.append(self._pull_request)
        for when in entry.whens:
            conditions += _matches(BRANCH, when.branches)
        for when in entry.whens:
            for term in _matches(TAG, when.tags):
                conditions.append(f'({term}) and not ({TAG} starts-with "ciflow/")')
        labels = labels_that_start(self._ruleset, entry)
        return _Causes(dict.fromkeys(conditions), dict.fromkeys(labels), {entry.id: None})


def _matches(subject: str, patterns: Sequence[str]) -> list[str]:
    """Alternatives, in which the last pattern that fits decides."""
    terms: list[str] = []
    for pattern in patterns:
        name = pattern.removeprefix("!")
        test = (
            f'{subject} == "{name}"'
            if re.fullmatch(r"[\w./-]+", name)
            else _fits(subject, f"^{as_regex(pattern)}$")
        )
        if name == pattern:
            terms.append(test if "==" in test else f'{subject} != "" and {test}')
        elif terms:
            terms = [f"({any_of(terms)}) and not ({test})"]
    return terms


def _tag_pattern(names: Sequence[str]) -> str:
    return f"^ciflow/({'|'.join(names)})/.*$"


def _fits(subject: str, regex: str) -> str:
    if len(regex.encode()) > _MAX_PATTERN_BYTES or max(regex) > "\xff":
        hint = f"It takes patterns of up to {_MAX_PATTERN_BYTES} bytes, in Latin-1."
        raise InputError(f"CircleCI cannot express the pattern {regex!r}", hint=hint)
    escaped = regex.replace("/", r"\/")
    return f"{subject} matches /{escaped}/"


def _literal(branch: str) -> str:
    if '"' in branch or "<<" in branch:
        raise InputError(f"CircleCI cannot express the default branch {branch!r}")
    return branch
