"""Reading rule files: ours in `data/`, and the user's."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ci_matrix.errors import InputError, suggest
from ci_matrix.system.paths import repository_root
from ci_matrix.system.text import read_user_text
from ci_matrix.triage.lines import strip_prefixes
from ci_matrix.triage.matching import pattern_fault, search
from ci_matrix.triage.rules import ADVICE, CATEGORIES, EFFECTS, FlakyRule, Rank, Rule, RuleBook

FORMAT = 1
USER_RULES = Path(".github/ci-matrix-triage.yml")
MAX_RULE_FILE_BYTES = 2**18
_DATA = Path(__file__).parent / "data"
_OUR_FILES = ("own-commands", *CATEGORIES, "guesses", "markers")
_COMMON_KEYS = ("name", "match", "example")
_SECTION_KEYS = {
    "rules": (
        *_COMMON_KEYS,
        *("category", "remedy", "unless", "rank", "infrastructure", "caused_by", "next_line", "advice"),
        *("effect", "in_warnings", "vague"),
    ),
    "markers": (*_COMMON_KEYS, "effect", "unless", "forgives"),
    "flaky": (*_COMMON_KEYS, "jobs"),
}
# Ours share fragments, such as the names of the toolkit's libraries.
_FRAGMENT = re.compile(r"<<(\w+)>>")


def load_rules(user_files: Sequence[Path] = ()) -> RuleBook:
    """The user's rules come first, and replace ours of the same name."""
    theirs = [rule for path in user_files for rule in _checked(_read(path), path)]
    replaced = {rule.name for rule in theirs}
    fragments = _fragments()
    ours = [rule for name in _OUR_FILES for rule in _read(_DATA / f"{name}.yml", fragments)]
    every = [*theirs, *(rule for rule in ours if rule.name not in replaced)]
    return RuleBook(
        tuple(rule for rule in every if isinstance(rule, Rule)),
        tuple(rule for rule in every if isinstance(rule, FlakyRule)),
    )


def repository_rules() -> list[Path]:
    path = repository_root() / USER_RULES
    return [each for each in (path, path.with_suffix(".yaml")) if each.exists()]


def _fragments() -> dict[str, str]:
    spellings = _parse(_DATA / "fragments.yml")
    return {name: f"(?:{'|'.join(parts)})" for name, parts in spellings.items()}


def _parse(path: Path) -> Any:
    try:
        text = read_user_text(path, MAX_RULE_FILE_BYTES)
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"is not valid YAML: {getattr(error, 'problem', error)}",
            place=f"{path}:{mark.line + 1}" if mark else str(path),
            hint="Put patterns in single quotes, and indent with spaces.",
        ) from error


def _read(path: Path, fragments: Mapping[str, str] | None = None) -> list[Rule | FlakyRule]:
    document = _Entry(_parse(path), ("format", *_SECTION_KEYS), str(path))
    if str(document.values.get("format", FORMAT)).strip() != str(FORMAT):
        message = f"has format {document.values['format']!r}, and this version reads format {FORMAT}"
        raise InputError(message, place=str(path), hint="Upgrade ci-matrix.")
    rules = []
    for section, keys in _SECTION_KEYS.items():
        build = _BUILDERS[section]
        for number, values in enumerate(document.entries(section), start=1):
            place = f"{path}: {section}, entry {number}"
            entry = _Entry(values, keys, place, fragments)
            rules.append(build(entry))
    return rules


class _Entry:
    """A mapping from a rule file, whose faults are reported with their place."""

    def __init__(
        self, values: Any, keys: Sequence[str], place: str, fragments: Mapping[str, str] | None = None
    ) -> None:
        self.place = place
        self.fragments = fragments
        if not isinstance(values, dict):
            raise InputError(f"must be a mapping with the keys {', '.join(keys)}", place=place)
        self.values = {}
        for key, value in values.items():
            known_key = self._one_of(str(key), keys, "key")
            self.values[known_key] = value

    def _one_of(self, word: str, choices: Sequence[str], what: str) -> str:
        if word.strip().lower() not in choices:
            raise InputError(f"unknown {what} {word!r}", place=self.place, hint=suggest(word, choices))
        return word.strip().lower()

    def entries(self, key: str) -> list[Any]:
        value = self.values.get(key)
        if value is None:
            return []
        return value if isinstance(value, list) else [value]

    def texts(self, key: str, *, required: bool = False) -> tuple[str, ...]:
        values = self.entries(key)
        if required and not values:
            raise InputError(f"{key!r} is missing", place=self.place)
        if not all(isinstance(value, str) for value in values):
            raise InputError(f"{key!r} must be text", place=self.place, hint="Put it in single quotes.")
        return tuple(value.strip("\n") for value in values)

    def text(self, key: str) -> str:
        return " ".join(self.texts(key, required=True)).strip()

    def patterns(self, key: str, *, required: bool = False) -> tuple[str, ...]:
        texts = self.texts(key, required=required)
        if not (fragments := self.fragments):
            return texts
        return tuple(_FRAGMENT.sub(lambda name: fragments[name[1]], text) for text in texts)

    def choices(self, key: str, choices: Sequence[str]) -> tuple[str, ...]:
        return tuple(self._one_of(word, choices, key) for word in self.texts(key))

    def choice(self, key: str, choices: Sequence[str]) -> str:
        return self._one_of(self.text(key), choices, key)

    def optional(self, key: str, choices: Sequence[str]) -> str | None:
        return self.choice(key, choices) if key in self.values else None

    def flag(self, key: str) -> bool:
        value = self.values.get(key, False)
        if not isinstance(value, bool):
            raise InputError(f"{key!r} must be true or false", place=self.place)
        return value

    def basics(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        return self.text("name"), self.patterns("match", required=True), self.texts("example", required=True)


def _rule(entry: _Entry) -> Rule:
    rank_names = [rank.name.lower() for rank in Rank]
    return Rule(
        *entry.basics(),
        unless=entry.patterns("unless"),
        category=entry.choice("category", CATEGORIES),
        rank=Rank[(entry.optional("rank", rank_names) or "cause").upper()],
        remedy=entry.text("remedy"),
        infrastructure=entry.flag("infrastructure"),
        caused_by=entry.choices("caused_by", CATEGORIES),
        next_line=entry.flag("next_line"),
        in_warnings=entry.flag("in_warnings"),
        vague=entry.flag("vague"),
        advice=entry.optional("advice", ADVICE),
        effect=entry.optional("effect", EFFECTS),
    )


def _marker(entry: _Entry) -> Rule:
    return Rule(
        *entry.basics(),
        unless=entry.patterns("unless"),
        effect=entry.choice("effect", EFFECTS),
        forgives=entry.choices("forgives", CATEGORIES) or CATEGORIES,
    )


def _flaky(entry: _Entry) -> Rule | FlakyRule:
    return FlakyRule(*entry.basics(), jobs=entry.patterns("jobs"))


_BUILDERS = {"rules": _rule, "markers": _marker, "flaky": _flaky}


def _checked(rules: list[Rule | FlakyRule], path: Path) -> list[Rule | FlakyRule]:
    """Tests check our own rules, which spares every run the work."""
    for rule in rules:
        place = f"{path}: rule {rule.name!r}"
        unless = rule.unless if isinstance(rule, Rule) else ()
        jobs = rule.jobs if isinstance(rule, FlakyRule) else ()
        for pattern in (*rule.match, *unless, *jobs):
            if fault := pattern_fault(pattern):
                hint = "Patterns are RE2 expressions, which have no look-around and no back-references."
                raise InputError(f"cannot use the pattern '{pattern}': {fault}", place=place, hint=hint)
        for example in rule.examples:
            line = strip_prefixes(example.partition("\n")[0].encode())
            if not search(rule.match, line) or search(unless, line):
                raise InputError(f"does not match its own example {example!r}", place=place)
    return rules
