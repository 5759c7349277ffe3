"""Components, by the one name that each has on both systems and in every release."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ci_matrix.catalog import Release
from ci_matrix.errors import InputError, suggest

COMPILER_COMPONENTS = ("nvcc", "cudart", "cccl")


@dataclass(frozen=True)
class Components:
    """The table in components.yml, as it applies to one release on one system."""

    release: Release
    os: str

    def resolve(self, names: Iterable[str]) -> tuple[str, ...]:
        """The compiler's own components, those named, and all that they need."""
        found = dict.fromkeys([*COMPILER_COMPONENTS, *map(self._canonical, names)])
        pending = list(found)
        while pending:
            needed = [name for name in self.entries(pending.pop(), "needs") if name not in found]
            found.update(dict.fromkeys(needed))
            pending += needed
        return tuple(name for name in found if self.os not in _row(name).get("ignored", ()))

    def entries(self, name: str, key: str) -> list[str]:
        split = (entry.split() for entry in _row(name).get(key, ()))
        return [value for value, *conditions in split if self._holds(conditions)]

    def gather(self, names: Iterable[str], key: str) -> list[str]:
        return list(dict.fromkeys(entry for name in names for entry in self.entries(name, key)))

    def lacking(self, names: Iterable[str], source: str) -> list[str]:
        return [name for name in names if source not in _row(name)]

    def _canonical(self, text: str) -> str:
        names, aliases = table()["components"], table()["aliases"]
        word = str(text).strip().lower().replace("_", "-")
        name: str = aliases.get(word, word)
        if name not in names:
            bare = re.sub(r"^(nvidia-)?(cuda-|lib)?|(-dev)?(-cu\d+|-\d+[.-]\d+)?$", "", word)
            vendor_names = {entry.split()[0]: key for key in names for entry in _row(key).get("redist", ())}
            guess = vendor_names.get(word.replace("-", "_"), aliases.get(bare, bare))
            raise InputError(f"{text!r} is not a CUDA component", hint=suggest(guess, names))
        only = _row(name).get("only")
        if only and not any(self._holds(entry.split()) for entry in only):
            where = " or ".join(only).replace(">=", "from CUDA ").replace("linux", "on linux")
            hint = f"It exists only {where.replace('windows', 'on windows')}."
            raise InputError(f"CUDA {self.release} on {self.os} has no {name}", hint=hint)
        return name

    def _holds(self, conditions: Iterable[str]) -> bool:
        return all(self._holds_one(condition) for condition in conditions)

    def _holds_one(self, condition: str) -> bool:
        bound = re.fullmatch(r"(>=|<)(\d+)\.(\d+)", condition)
        if not bound:
            return condition == self.os
        return (self.release.number >= (int(bound[2]), int(bound[3]))) == (bound[1] == ">=")


def check_components(names: Iterable[str], release: Release, os: str) -> None:
    """Refuse a name that is no component, or one that this release lacks on this system."""
    if names := list(names):
        Components(release, os).resolve(names)


def known_components(names: Iterable[str]) -> list[str]:
    """An install record may name one that this version does not have."""
    return [name for name in names if name in table()["components"]]


@lru_cache(maxsize=1)
def table() -> dict[str, Any]:
    import yaml

    text = Path(__file__).with_suffix(".yml").read_bytes()
    return dict(yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _row(name: str) -> dict[str, list[str]]:
    return dict(table()["components"][name])
