"""A month of scheduled runs."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

from ci_matrix.model.cron import Cron, parse_cron
from ci_matrix.plan.cost import Cost, cost_of_one_job, total
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import select_for_each_cron

MONTH_DAYS = 30
# Any common year will do. A fixed one keeps the answer from changing with the date.
_YEAR = [date(2026, 1, 1) + timedelta(days) for days in range(365)]


@dataclass(frozen=True)
class Schedule:
    cron: str
    runs: float  # in a month
    each: Cost

    @property
    def month(self) -> Cost:
        return self.each * self.runs


def schedules_of(ruleset: Ruleset) -> list[Schedule]:
    """Each cron starts a run of its own, so a build that two of them select is paid for in both."""

    @cache
    def cost(id: str) -> Cost:
        return cost_of_one_job(ruleset.by_id[id]) * ruleset.by_id[id].shards

    return [
        Schedule(cron, runs_a_month(cron), total(map(cost, ids)))
        for cron, ids in select_for_each_cron(ruleset).items()
    ]


def crons_of(ruleset: Ruleset) -> list[str]:
    crons: list[str] = []
    for entry in ruleset.entries:
        if entry.when:
            crons += entry.when.schedule
    return list(dict.fromkeys(crons))


def month_of(schedules: list[Schedule]) -> Cost:
    return total(schedule.month for schedule in schedules)


def runs_a_month(cron: str) -> float:
    """The average over 30 days, to a tenth, unless it is rarer than that."""
    parsed = parse_cron(cron)
    days = _days_a_year(replace(parsed, minutes=(0,), hours=(0,)))
    runs_a_day = len(parsed.minutes) * len(parsed.hours)
    runs = days * runs_a_day * MONTH_DAYS / len(_YEAR)
    return round(runs, 1 if runs > 0.5 else 2)


@cache
def _days_a_year(once_a_day: Cron) -> int:
    return sum(map(once_a_day.runs_on, _YEAR))
