"""`matrix()`: the product of some axes, less what is excluded."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ci_matrix.errors import InputError, suggest
from ci_matrix.model.base import check_field_names
from ci_matrix.model.entries import Build
from ci_matrix.model.fields import optional, plain_value, wrong_type

AXES = ("os", "cpu", "cuda", "compiler", "std", "python", "torch")
MAX_COMBINATIONS = 10_000

Exclude = Mapping[str, Any] | Callable[[Build], object]
_Key = tuple[str, str | None]  # ("cuda", None), or ("vars", "torch")
_Row = dict[_Key, Any]


def matrix(
    *, exclude: Exclude | Sequence[Exclude] | None = None, only_valid: bool = False, **arguments: Any
) -> list[Build]:
    """One build for each combination; the last axis varies fastest.

    A list for os, cpu, cuda, compiler, std, python, torch or a value in vars is an axis. Any argument may
    be a function of the build, which sees the plain arguments and the results of earlier functions.
    `exclude` takes partial matches, or a function of the build. `only_valid` leaves out the rows
    that the catalog refuses, and those whose CUDA their PyTorch was not built for.
    """
    check_field_names("matrix()", arguments, [*Build._converters, "exclude", "only_valid"])
    if not isinstance(only_valid, bool):
        raise InputError(f"only_valid {wrong_type(only_valid, 'True or False').message}")
    given = _flatten(arguments)
    derived = {key: value for key, value in given.items() if callable(value)}
    excludes = _Excludes(exclude)
    plain = {key: value for key, value in given.items() if key not in derived}
    builds = []
    for row in _product(plain):
        if build := _unless_excluded(row, derived, excludes):
            builds.append(build)
    excludes.check_all_matched()
    if not builds:
        raise InputError("matrix() excludes every combination")
    if only_valid:
        # Resolving needs the whole catalog, which `import ci_matrix` should not load.
        from ci_matrix.model.validity import valid_rows

        return valid_rows(builds)
    return builds


def _unless_excluded(row: _Row, derived: _Row, excludes: "_Excludes") -> Build | None:
    build = _build(row)
    if derived and excludes.by_match(build, pending=derived):
        return None
    try:
        for key, function in derived.items():
            row[key] = function(build)
            build = _build(row)
    except Exception:
        # A row is often excluded just because nothing can be derived for it.
        with contextlib.suppress(Exception):
            if excludes.by_function(build):
                return None
        raise
    # Both kinds are always tried, as each rule must be seen to match something.
    is_matched = excludes.by_match(build)
    is_refused = excludes.by_function(build)
    return None if is_matched or is_refused else build


def _flatten(arguments: Mapping[str, Any]) -> _Row:
    row: _Row = {}
    for name, value in arguments.items():
        if name == "vars" and isinstance(value, Mapping):
            row.update({("vars", key): item for key, item in value.items()})
        else:
            row[name, None] = value
    for key, value in row.items():
        is_taken_whole = isinstance(value, str | bytes | Mapping | set | frozenset)
        if isinstance(value, Iterable) and not is_taken_whole:
            row[key] = list(value)  # A generator would be used up by the first build.
    return row


def _product(given: _Row) -> Iterator[_Row]:
    axes = {}
    for (name, var), values in given.items():
        if (var or name in AXES) and isinstance(values, list):
            if not values:
                raise InputError(f"matrix() has an empty axis, {var or name}")
            axes[name, var] = values
    count = math.prod(len(values) for values in axes.values())
    if count > MAX_COMBINATIONS:
        raise InputError(f"matrix() has {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}")
    for combination in itertools.product(*axes.values()):
        yield given | dict(zip(axes, combination, strict=True))


def _build(row: _Row) -> Build:
    variables = {var: value for (_, var), value in row.items() if var}
    arguments = {name: value for (name, var), value in row.items() if not var}
    arguments.setdefault("vars", variables)
    return Build(**arguments)


class _Excludes:
    """Applies the rules, and remembers which have matched."""

    def __init__(self, given: Exclude | Sequence[Exclude] | None) -> None:
        rules: list[Any] = []
        if isinstance(given, Sequence) and not isinstance(given, str):
            rules.extend(given)
        elif given is not None:
            rules.append(given)
        for rule in rules:
            if not callable(rule) and not (isinstance(rule, Mapping) and rule):
                raise InputError(f"an exclude {wrong_type(rule, 'a dict with a key, or a function').message}")
        self._rules = [rule if callable(rule) else _with_vars_inline(rule) for rule in rules]
        self._matched: set[int] = set()
        self._seen: dict[str, dict[Any, None]] = {}

    def by_match(self, build: Build, pending: _Row | None = None) -> bool:
        """`pending` holds the values still to be derived."""
        values = {name: getattr(build, name) for name in AXES} | dict(build.vars)
        if pending:
            values = {key: value for key, value in values.items() if (key, None) not in pending}
        for key, value in values.items():
            self._seen.setdefault(key, {})[value] = None
        return self._any(lambda rule: not callable(rule) and _fits(rule, values))

    def by_function(self, build: Build) -> bool:
        return self._any(lambda rule: callable(rule) and rule(build))

    def _any(self, applies: Callable[[Any], object]) -> bool:
        hits = {index for index, rule in enumerate(self._rules) if applies(rule)}
        self._matched |= hits
        return bool(hits)

    def check_all_matched(self) -> None:
        for index, rule in enumerate(self._rules):
            if index not in self._matched:
                shown = "function" if callable(rule) else repr(rule)
                hint = None if callable(rule) else self._hint(rule)
                raise InputError(f"the exclude {shown} matches nothing", hint=hint)

    def _hint(self, rule: Mapping[str, Any]) -> str | None:
        for key, wanted in rule.items():
            if key not in self._seen:
                return f"There is no axis {key!r}. {suggest(str(key), self._seen)}"
            if not any(value in self._seen[key] for value in _alternatives(key, wanted)):
                suggestion = suggest(str(wanted), map(str, self._seen[key]))
                return f"{key} is never {wanted!r}. {suggestion}"
        return None


def _with_vars_inline(rule: Mapping[str, Any]) -> Mapping[str, Any]:
    """`{"vars": {"torch": "2.6"}}` means `{"torch": "2.6"}`."""
    return {var or name: value for (name, var), value in _flatten(rule).items()}


def _fits(rule: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    for key, wanted in rule.items():
        if key not in values or values[key] not in _alternatives(key, wanted):
            return False
    return True


def _alternatives(key: str, wanted: object) -> list[Any]:
    """The values of one key of a rule, spelt as a Build stores them."""
    if key == "torch":
        convert = optional(plain_value)  # It may also be an entry of vars, which can hold any text.
    elif key in AXES:
        convert = Build._converters[key]
    else:
        convert = plain_value
    values = wanted if isinstance(wanted, list | tuple) else [wanted]
    try:
        return [convert(value) for value in values]
    except InputError as error:
        raise InputError(f"the exclude's {key} {error.message}", hint=error.hint) from None
