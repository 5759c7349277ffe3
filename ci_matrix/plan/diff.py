"""What a change to the definitions adds, removes and costs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ci_matrix.plan.cost import Bill, Cost, cost_as_json, format_dollars, format_minutes, price
from ci_matrix.plan.dry_run import describe_event
from ci_matrix.plan.revision import Snapshot
from ci_matrix.plan.schedules import month_of, schedules_of
from ci_matrix.selection.ruleset import ALL_LABEL, Entry, Ruleset
from ci_matrix.selection.select import Event, select
from ci_matrix.system.tables import Document, Table

_LONGEST_SHOWN = 40
_NOTHING = Cost()


@dataclass(frozen=True)
class Delta:
    before: Cost
    after: Cost

    @property
    def minutes(self) -> float:
        return round(self.after.minutes - self.before.minutes, 3)

    @property
    def known_dollars(self) -> float:
        return round(self.after.known_dollars - self.before.known_dollars, 6)

    @property
    def dollars(self) -> float | None:
        """Known when the minutes without a price are as many as before."""
        unpriced_change = round(self.after.unpriced_minutes - self.before.unpriced_minutes, 3)
        return None if unpriced_change else self.known_dollars


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    entry: Entry
    details: tuple[str, ...]
    delta: Delta  # for the event that was asked about


@dataclass(frozen=True)
class Difference:
    revision: str
    changes: list[Change]
    occasions: dict[str, Delta]  # the event that was asked about comes first


def compare(revision: str, old: Snapshot, new: Snapshot, event: Event) -> Difference:
    occasions = {}
    for each in (event, Event(), Event(labels=(ALL_LABEL,)), Event("push")):
        name = describe_event(each, new.ruleset)
        if name not in occasions:
            before = _bill(old.ruleset, each).total
            after = _bill(new.ruleset, each).total
            occasions[name] = Delta(before, after)
    month_before = month_of(schedules_of(old.ruleset))
    month_after = month_of(schedules_of(new.ruleset))
    occasions["a month of schedules"] = Delta(month_before, month_after)
    return Difference(revision, list(_changes(old, new, event)), occasions)


def _bill(ruleset: Ruleset, event: Event) -> Bill:
    known = {entry.id.lower() for entry in ruleset.entries}
    known |= {entry.name.lower() for entry in ruleset.entries}
    names = tuple(name for name in event.names if name.strip().lower() in known)
    if event.names and not names and not event.labels:  # asking for nothing would mean everything
        return Bill({}, _NOTHING)
    return price(ruleset, select(ruleset, replace(event, names=names)))


def _changes(old: Snapshot, new: Snapshot, event: Event) -> Iterator[Change]:
    before = _bill(old.ruleset, event).entries
    after = _bill(new.ruleset, event).entries
    reasons = select(new.ruleset, event).reasons
    for id, entry in {**old.ruleset.by_id, **new.ruleset.by_id}.items():
        delta = Delta(before.get(id, _NOTHING), after.get(id, _NOTHING))
        if id not in old.settings:
            yield Change("added", entry, (reasons[id],), delta)
        elif id not in new.settings:
            yield Change("removed", entry, (), delta)
        else:
            edits = _edited_fields(old.settings[id], new.settings[id])
            details = (*edits, *_change_in_selection(delta, reasons[id]))
            if details:
                yield Change("changed", entry, details, delta)


def _edited_fields(old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    for field, value in new.items():
        old_value = old.get(field, "none")
        if old_value == value:
            continue
        if max(len(old_value), len(value)) <= _LONGEST_SHOWN:
            yield f"{field} {old_value} -> {value}"
        else:
            yield f"different {field}"


def _change_in_selection(delta: Delta, reason: str) -> Iterator[str]:
    """An entry that nobody edited may still start, stop or repeat because of another."""
    if bool(delta.before.jobs) != bool(delta.after.jobs):
        state = "runs" if delta.after.jobs else "skipped"
        yield f"now {state} ({reason})"
    elif delta.before.jobs != delta.after.jobs:
        yield f"jobs {delta.before.jobs} -> {delta.after.jobs}"


def as_json(difference: Difference) -> dict[str, object]:
    changes: dict[str, list[object]] = {"added": [], "removed": [], "changed": []}
    for change in difference.changes:
        entry = {"id": change.entry.id, "name": change.entry.name, "details": change.details}
        delta = {"cost": change.delta.dollars, "minutes": change.delta.minutes}
        changes[change.kind].append({**entry, **delta})
    occasions = [{"occasion": name, **_delta_as_json(delta)} for name, delta in difference.occasions.items()]
    asked = _delta_as_json(next(iter(difference.occasions.values())))
    return {"revision": difference.revision, **changes, **asked, "occasions": occasions}


def _delta_as_json(delta: Delta) -> dict[str, object]:
    ends = {"before": cost_as_json(delta.before), "after": cost_as_json(delta.after)}
    return {"cost": delta.dollars, "minutes": delta.minutes, **ends}


def as_document(difference: Difference) -> Document:
    if not difference.changes:
        return [f"No job has changed since {difference.revision}."]
    changes = []
    for change in difference.changes:
        job = f"{change.kind} {change.entry.name}"
        details = "; ".join(change.details)
        changes.append([job, *_signed(change.delta), details])
    totals = [
        [name, *_signed(delta), str(delta.before), str(delta.after)]
        for name, delta in difference.occasions.items()
    ]
    title = f"Changes since {difference.revision}, priced for {next(iter(difference.occasions))}"
    numbers = ("Minutes", "Cost", "Before", "After")
    return [
        Table(title, ("Job", "Minutes", "Cost", "Details"), changes, numbers),
        Table("In all", ("For", *numbers), totals, numbers),
    ]


def _signed(delta: Delta) -> tuple[str, str]:
    minutes = f"{_sign(delta.minutes)}{format_minutes(abs(delta.minutes))}"
    known = f"{_sign(delta.known_dollars)}{format_dollars(abs(delta.known_dollars))}"
    if delta.dollars is not None:
        return minutes, known
    return minutes, f"{known} + unknown" if delta.known_dollars else "unknown"


def _sign(number: float) -> str:
    if number == 0:
        return ""
    return "+" if number > 0 else "-"
