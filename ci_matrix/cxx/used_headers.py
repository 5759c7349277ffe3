"""Whether a project's sources include certain headers."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ci_matrix.cxx.sources import find_sources
from ci_matrix.errors import InputError

_INCLUDE = re.compile(rb"#[ \t]*include[ \t]*[<\"]([^>\"\n]+)")


def includes_any(root: Path, prefixes: Iterable[str]) -> bool | None:
    """Whether a source includes a header with one of the prefixes, or None if there is no source."""
    headers = _included_headers(root)
    if headers is None:
        return None
    wanted = tuple(prefix.encode() for prefix in prefixes)
    return any(header.startswith(wanted) for header in headers)


@lru_cache(maxsize=8)
def _included_headers(root: Path) -> frozenset[bytes] | None:
    try:
        headers = set()
        for path in find_sources([root]):
            headers.update(_INCLUDE.findall(path.read_bytes()))
        return frozenset(headers)
    except (InputError, OSError):
        return None
