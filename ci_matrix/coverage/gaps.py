"""The `#if` branches that a pull request leaves uncompiled, and the labels that would compile them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from ci_matrix.coverage.branches import GuardedBranch, LabelChooser, compiles_own_code, guarded_branches
from ci_matrix.coverage.tiers import TIERS
from ci_matrix.cxx.macros import Macros, Verdict
from ci_matrix.cxx.sources import from_root
from ci_matrix.model.resolved import Pipeline
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, select
from ci_matrix.system.tables import Document, Table, count
from ci_matrix.system.text import first_few

_STATUS = {True: "compiled", False: "not compiled", None: "unknown"}
_MAX_NAMES = 3


@dataclass(frozen=True)
class BranchReport:
    path: str
    branch: GuardedBranch
    tiers: dict[str, Verdict]
    label: str | None  # the cheapest that compiles it, if the pull request may not

    @property
    def on_pull_request(self) -> Verdict:
        return self.tiers["pull_request"]


def survey(
    pipeline: Pipeline,
    ruleset: Ruleset,
    files: Sequence[Path],
    given: Macros,
    pull_request: Event | None = None,
) -> list[BranchReport]:
    """Report on each guarded branch.

    Without a `pull_request`, each file is judged as the only change in a plain one.
    """
    branches = guarded_branches(pipeline, files, given)
    chooser = LabelChooser(ruleset)
    running = lru_cache(lambda event: select(ruleset, event).selected)
    has_paths = any(when.paths for entry in ruleset.entries for when in entry.whens)

    def reports(file: Path) -> Iterator[BranchReport]:
        path = from_root(file, pipeline.root)
        changed = (path,) if has_paths else None
        events = {tier: replace(event, changed=changed) for tier, event in TIERS.items()}
        events["pull_request"] = pull_request or events["pull_request"]
        for branch in branches[file]:
            tiers = {tier: branch.verdict(running(event)) for tier, event in events.items()}
            label = None if tiers["pull_request"].holds else chooser.cheapest(branch.compiled_by)
            yield BranchReport(path, branch, tiers, label)

    return [report for file in files for report in reports(file)]


def as_json(reports: Sequence[BranchReport], ruleset: Ruleset) -> list[dict[str, object]]:
    return [
        {
            "path": report.path,
            "line": report.branch.line,
            "guard": report.branch.guard,
            "status": _STATUS[report.on_pull_request.holds],
            "tiers": {tier: _STATUS[verdict.holds] for tier, verdict in report.tiers.items()},
            "builds": [ruleset.by_id[id].name for id in report.branch.compiled_by],
            "label": report.label,
            "unknown_macros": sorted(report.on_pull_request.unknown),
        }
        for report in reports
    ]


def as_document(reports: Sequence[BranchReport], ruleset: Ruleset, files: int) -> Document:
    missed = [report for report in reports if report.on_pull_request.holds is False]
    unknown = [report for report in reports if report.on_pull_request.holds is None]
    compiled = len(reports) - len(missed) - len(unknown)
    missed_rows = [
        [_place(report), report.label or "none", report.branch.guard, _compiled_by(report, ruleset)]
        for report in missed
    ]
    unknown_rows = [
        [_place(report), _unknown_macros(report.on_pull_request), report.branch.guard, report.label or ""]
        for report in unknown
    ]
    return [
        Table(
            "Branches that no pull-request build compiles",
            ("Place", "Label", "Guard", "Built by"),
            missed_rows,
        ),
        Table("Branches for which it is unknown", ("Place", "Depends on", "Guard", "Label"), unknown_rows),
        f"{count(len(reports), 'branch', 'branches')} in {count(files, 'file')}. On a pull request: "
        f"{compiled} compiled, {len(missed)} not, {len(unknown)} unknown.",
        "Define your own macros with -D NAME[=VALUE] and -U NAME." if unknown else "",
    ]


def note_on_idle_builds(pipeline: Pipeline) -> str:
    idle = [build.name for build in pipeline.builds if not compiles_own_code(build)]
    if not idle:
        return ""
    return f"With no steps, these compile none of the project's code: {first_few(idle, _MAX_NAMES)}."


def suggested_labels(reports: Sequence[BranchReport], ruleset: Ruleset) -> dict[str, list[str]]:
    """Map each label to the places that it would add. A branch that may be compiled already asks for none.

    The branches with the least choice go first, as their labels often serve the others too.
    """
    places: dict[str, list[str]] = {}
    for report in sorted(reports, key=lambda report: len(report.branch.compiled_by)):
        if report.label and report.on_pull_request.holds is False:
            serving = {label for id in report.branch.compiled_by for label in ruleset.by_id[id].labels}
            label = next((label for label in places if label in serving), report.label)
            places.setdefault(label, []).append(_place(report))
    return places


def _place(report: BranchReport) -> str:
    return f"{report.path}:{report.branch.line}"


def _compiled_by(report: BranchReport, ruleset: Ruleset) -> str:
    names = [ruleset.by_id[id].name for id in report.branch.compiled_by]
    if not names:
        anywhere = report.branch.verdict(frozenset(report.branch.builds))
        return "no build" if anywhere.holds is False else f"unknown: depends on {_unknown_macros(anywhere)}"
    builds = first_few(names, _MAX_NAMES)
    tiers = [tier for tier, verdict in report.tiers.items() if verdict.holds]
    return f"{builds} (on {' and '.join(tiers)})" if tiers else builds


def _unknown_macros(verdict: Verdict) -> str:
    return ", ".join(sorted(verdict.unknown)) or "a guard that cannot be evaluated"
