"""Dotted versions, where a short one stands for all that begin with it: 11 covers 11.4."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ci_matrix.errors import InputError

Version = tuple[int, ...]
_DOTTED = re.compile(r"[0-9]{1,6}(\.[0-9]{1,6}){0,4}")


@lru_cache(maxsize=4096)
def parse_version(text: str, what: str = "version") -> Version:
    if not _DOTTED.fullmatch(text.strip()):
        raise InputError(f"{text!r} is not a {what}", hint="Write numbers with dots between them.")
    return tuple(map(int, text.strip().split(".")))


def parse_driver(text: str) -> Version:
    """A driver's version, or its branch: 535.104.05, 535 or R535."""
    bare = text.strip().lower().removeprefix("r")
    if not _DOTTED.fullmatch(bare) or not 100 <= parse_version(bare)[0] <= 9999:
        raise InputError(
            f"{text!r} is not a driver version",
            hint="Write it as nvidia-smi does, such as 535.104.05, or give the branch, such as 535.",
        )
    return parse_version(bare)


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def is_older(version: Version, other: Version) -> bool:
    """Certainly older: 450 is not older than 450.80, since it may be 450.119."""
    shared = min(len(version), len(other))
    return version[:shared] < other[:shared]


@dataclass(frozen=True)
class Span:
    """The versions from `first` to `last`, both included. An empty end is open."""

    first: Version = ()
    last: Version = ()

    def may_hold(self, version: Version) -> bool:
        return not is_older(version, self.first) and not is_older(self.last, version)

    def holds(self, version: Version) -> bool:
        """Whether every version that begins with `version` is inside."""
        depth = len(version)
        longer_ends = [end for end in (self.first, self.last) if len(end) > depth]
        vague = any(end[:depth] == version for end in longer_ends)
        return self.may_hold(version) and not vague
