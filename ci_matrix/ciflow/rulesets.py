"""The ruleset of another commit, read through the API as data that anyone may have written."""

from typing import TYPE_CHECKING

from ci_matrix.errors import InputError
from ci_matrix.github.failures import GitHubError
from ci_matrix.selection.ruleset import RULESET_PATH, Ruleset, parse_ruleset
from ci_matrix.system.text import decode_text

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

MAX_RULESET_BYTES = 8 * 2**20


def ruleset_at(repository: "Repository", ref: str) -> Ruleset | None:
    """Read the ruleset at a commit, or return None if that commit has none."""
    data = bytearray()
    try:
        for piece in repository.file(RULESET_PATH, ref):
            data += piece
            if len(data) > MAX_RULESET_BYTES:
                raise InputError(f"the ruleset is larger than the limit of {MAX_RULESET_BYTES // 2**20} MiB")
    except GitHubError as error:
        if error.status != 404:
            raise
        return None
    return parse_ruleset(decode_text(bytes(data)))


def redefined_jobs(
    repository: "Repository", ruleset: Ruleset, changed: tuple[str, ...] | None, base_sha: str
) -> frozenset[str] | None:
    """The jobs whose definitions differ from the base's. None where that is not known, or does not matter."""
    if RULESET_PATH not in (changed or ()):
        return None
    try:
        base = ruleset_at(repository, base_sha)
    except InputError:
        return None
    return ruleset.redefined_since(base) if base else None
