"""The ruleset: all that selection needs, as data, so that the bot never runs a pull request's code."""

import json
import re
import types
import typing
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

from ci_matrix.errors import InputError
from ci_matrix.system.text import read_user_text

FORMAT = 1
RULESET_PATH = ".github/ci-matrix/ruleset.json"
MAX_ENTRIES = 10_000
PLAIN_LABEL = "ciflow/default"
ALL_LABEL = "ciflow/all"
_ID = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


@dataclass(frozen=True)
class Triggers:
    """A resolved `When`. Labels are in lower case."""

    pull_request: bool = False
    branches: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    schedule: tuple[str, ...] = ()
    release: bool = False
    labels: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class Entry:
    """One build, test (with all its shards) or free-form job."""

    id: str  # the job's key in a workflow
    name: str  # the check's name: "BUILD", "BUILD / TEST" or the job's
    kind: Literal["build", "test", "job"]
    build: str  # the name of its build; a job's own
    os: str
    runner: tuple[str, ...]
    minutes: float  # the estimate for one shard
    when: Triggers | None = None  # None: a test that runs whenever its build does
    derived_labels: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # ids that must succeed first; a test needs only its build
    cuda: str | None = None
    compiler: str | None = None
    gpu: str | None = None
    cost_per_minute: float | None = None
    shards: int = 1
    smoke: bool = False
    alternatives: tuple[Triggers, ...] = ()  # for a list of `When`; `when` is then wide enough for them all
    wait_for_tests: bool = True
    delivers: bool = False  # it has artifacts that are not only for its own tests

    @property
    def whens(self) -> tuple[Triggers, ...]:
        """The exact alternatives."""
        if self.alternatives:
            return self.alternatives
        return (self.when,) if self.when else ()

    @property
    def waits_for_tests(self) -> bool:
        """Whether it also waits for the tests of the builds that it needs."""
        return self.kind != "test" and self.wait_for_tests

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that name this entry itself: its own, then the derived ones, narrowest first."""
        own = self.when.labels if self.when else ()
        return (*own, *self.derived_labels)

    @property
    def test_name(self) -> str | None:
        return self.name.removeprefix(f"{self.build} / ") if self.kind == "test" else None


@dataclass(frozen=True)
class Ruleset:
    entries: tuple[Entry, ...]
    default_branch: str = "main"
    repository: str | None = None
    bot: bool = True
    bot_handle: str = "ciflow"  # what follows the "@", such as "pytorchbot ciflow"
    roster_issue: int | None = None
    rerun_infrastructure: bool = False
    triage: bool = True
    # `ID:CHECKSUM` for each entry with a path filter. They share a line, as one edit may change them all.
    checksums: tuple[str, ...] = ()

    def redefined_since(self, base: "Ruleset") -> frozenset[str]:
        """The ids of the entries with a path filter that are new, or do something else."""
        changed = set(self.checksums) - set(base.checksums)
        return frozenset(checksum.partition(":")[0] for checksum in changed)

    @cached_property
    def by_id(self) -> Mapping[str, Entry]:
        return {entry.id: entry for entry in self.entries}

    @cached_property
    def tests_of(self) -> Mapping[str, list[Entry]]:
        """The tests of each entry, by the entry's id."""
        tests: dict[str, list[Entry]] = {entry.id: [] for entry in self.entries}
        for entry in self.entries:
            if entry.kind == "test":
                tests[entry.needs[0]].append(entry)
        return tests

    @cached_property
    def labels(self) -> tuple[str, ...]:
        labels = {PLAIN_LABEL}
        for entry in self.entries:
            labels.update(entry.labels)
        return tuple(sorted(labels))


def dump_ruleset(ruleset: Ruleset) -> str:
    """JSON with a line for each setting and each entry, so that a diff shows just what changed."""
    settings = {"format": FORMAT, **_to_json(ruleset)}
    entries = ",\n".join(f"    {json.dumps(entry)}" for entry in settings.pop("entries"))
    lines = ["{"]
    for key, value in settings.items():
        lines.append(f'  "{key}": {json.dumps(value)},')
    lines += ['  "entries": [', entries, "  ]", "}", ""]
    return "\n".join(lines)


def read_ruleset(root: Path) -> Ruleset:
    path = root / RULESET_PATH
    if not path.exists():
        raise InputError("there is no ruleset", place=str(path), hint="Run `ci-matrix generate`.")
    return parse_ruleset(read_user_text(path))


def parse_ruleset(text: str) -> Ruleset:
    """Checks every type and reference, as the text may come from a stranger's pull request."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is not JSON ({error})") from error
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise _damaged("it has no format version")
    if data["format"] > FORMAT:
        message = f"the ruleset has format {data['format']}, and this version reads up to {FORMAT}"
        raise InputError(message, place=RULESET_PATH, hint="Upgrade ci-matrix.")
    if isinstance(data.get("entries"), list) and len(data["entries"]) > MAX_ENTRIES:
        raise _damaged(f"it has more than {MAX_ENTRIES:,} entries")
    ruleset: Ruleset = _from_json(data, Ruleset, "ruleset")
    _check_references(ruleset)
    return ruleset


def _check_references(ruleset: Ruleset) -> None:
    if len(ruleset.by_id) != len(ruleset.entries):
        raise _damaged("two entries share an id")
    for entry in ruleset.entries:
        if not _ID.fullmatch(entry.id) or not set(entry.needs) <= ruleset.by_id.keys():
            raise _damaged(f"entry {entry.id!r} has a bad id or needs an unknown one")
        lacks_its_build = entry.kind == "test" and len(entry.needs) != 1
        lacks_its_triggers = entry.kind != "test" and entry.when is None
        if lacks_its_build or lacks_its_triggers:
            raise _damaged(f"entry {entry.id!r} lacks its build or its triggers")
        if not 1 <= entry.shards <= 256:
            raise _damaged(f"entry {entry.id!r} has {entry.shards} shards")


def _damaged(cause: str) -> InputError:
    return InputError(
        f"the ruleset is damaged: {cause}", place=RULESET_PATH, hint="Run `ci-matrix generate`."
    )


def _to_json(value: Any) -> Any:
    """Fields that have their default value are left out."""
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    if not is_dataclass(value):
        return value
    data = {}
    for field in fields(value):
        item = getattr(value, field.name)
        if item != field.default:
            data[field.name] = _to_json(item)
    return data


_type_hints = lru_cache(typing.get_type_hints)


def _from_json(value: Any, kind: Any, where: str) -> Any:
    """Converts a value to the annotated type `kind`. `where` is its path, for the error."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _from_json(value, arguments[0], where)
    if origin is tuple and isinstance(value, list):
        items = []
        for index, item in enumerate(value):
            items.append(_from_json(item, arguments[0], f"{where}[{index}]"))
        return tuple(items)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = _type_hints(kind)
        converted = {}
        for field in fields(kind):
            name = field.name
            if name in value or field.default is MISSING:
                converted[name] = _from_json(value.get(name), hints[name], f"{where}.{name}")
        return kind(**converted)

    if origin is Literal:
        is_valid = value in arguments
    elif kind is float:
        is_valid = type(value) in (int, float) and 0 <= value < 1e9
    else:
        is_valid = type(value) is kind
    if not is_valid:
        raise _damaged(f"{where} is missing or has the wrong type")
    return value
