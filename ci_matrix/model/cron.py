"""Five-field cron schedules, as GitHub reads them."""

from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from ci_matrix.errors import InputError

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MINUTES_IN_A_DAY = 1440
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@dataclass(frozen=True)
class _Field:
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def number_of(self, text: str) -> int:
        if text.upper() in self.names:
            return self.names.index(text.upper()) + self.low
        if not (_is_number(text) and self.low <= int(text) <= self.high):
            raise ValueError(f"the {self.title} must be from {self.low} to {self.high}, not {text!r}")
        return int(text)


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 6, _WEEKDAYS),
)


@dataclass(frozen=True)
class Cron:
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]  # Sunday is 0

    def runs_on(self, day: date) -> int:
        """How often it fires on that day. When both kinds of day are limited, either is enough."""
        by_date = day.day in self.days
        by_weekday = day.isoweekday() % 7 in self.weekdays
        both_limited = len(self.days) < 31 and len(self.weekdays) < 7
        fires = (by_date or by_weekday) if both_limited else (by_date and by_weekday)
        if not fires or day.month not in self.months:
            return 0
        return len(self.minutes) * len(self.hours)

    @property
    def shortest_gap(self) -> int:
        """The fewest minutes between two runs."""
        times = []
        for hour in self.hours:
            times += [hour * 60 + minute for minute in self.minutes]
        first_of_next_day = times[0] + _MINUTES_IN_A_DAY
        times.append(first_of_next_day)
        return min(later - earlier for earlier, later in pairwise(times))


def parse_cron(text: str) -> Cron:
    words = text.split()
    if len(words) != len(_FIELDS):
        example = _SHORTHANDS.get(text.strip().lower(), "0 4 * * *")
        raise InputError(
            f"has a bad cron {text!r}: it needs 5 fields, not {len(words)}",
            hint=f"Write minute, hour, day, month and weekday, such as {example!r}.",
        )
    try:
        cron = Cron(*map(_values_of, words, _FIELDS))
    except ValueError as error:
        raise InputError(f"has a bad cron {text!r}: {error}") from None
    longest_month = max(_LONGEST_MONTHS[month - 1] for month in cron.months)
    if len(cron.weekdays) == 7 and cron.days[0] > longest_month:
        raise InputError(f"has a bad cron {text!r}: those months have no such day")
    return cron


def _values_of(word: str, field: _Field) -> tuple[int, ...]:
    """Expand a list of items such as `5`, `MON-FRI`, `*/15` and `10/5`."""
    values: set[int] = set()
    for item in word.split(","):
        span, slash, step = item.partition("/")
        first, dash, last = span.partition("-")
        start = field.low if span == "*" else field.number_of(first)
        if dash:
            end = field.number_of(last)
        elif span == "*" or slash:
            end = field.high
        else:
            end = start
        has_bad_step = slash and not (_is_number(step) and int(step) > 0)
        if end < start or has_bad_step:
            raise ValueError(f"{item!r} is no rising range with a positive step")
        values.update(range(start, end + 1, int(step or 1)))
    return tuple(sorted(values))


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit()
