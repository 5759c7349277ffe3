"""Finding path filters that match no file, and so quietly turn a job off."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from ci_matrix.errors import InputError
from ci_matrix.model.patterns import as_regex
from ci_matrix.model.resolved import Finding, ResolvedJob


def unmatched_filters(jobs: Sequence[ResolvedJob], root: Path) -> Iterator[Finding]:
    uses = [(job, pattern) for job in jobs for pattern in _including_patterns(job)]
    if not uses:
        return
    import re2

    from ci_matrix.system.git import tracked_files

    files = tracked_files(root)
    if not files:  # outside a repository, or before its first commit, there is no telling
        return
    listing = "\n".join(files).encode(errors="replace")
    options = re2.Options()
    options.never_nl = True

    def matches_a_file(pattern: str) -> bool:
        return bool(re2.search(f"(?m)^{as_regex(pattern)}$".encode(), listing, options))

    @cache
    def remedy_for(pattern: str) -> str | None:
        if matches_a_file(pattern):
            return None
        try:
            meant = list(filter(matches_a_file, _what_may_be_meant(pattern, files)))
        except InputError:  # a file's name need not be a valid pattern
            meant = []
        if meant:
            return f"Did you mean {' and '.join(map(repr, meant))}?"
        return "A pattern must fit a file's whole path from the repository's root, as 'src/**' does."

    for job, pattern in uses:
        if remedy := remedy_for(pattern):
            message = f"the path {pattern!r} matches no tracked file"
            yield Finding("warning", job.place, message, remedy, job.name)


def _including_patterns(job: ResolvedJob) -> list[str]:
    patterns = [pattern for when in job.whens for pattern in when.paths]
    return [pattern for pattern in patterns if not pattern.startswith("!")]


def _what_may_be_meant(pattern: str, files: frozenset[str]) -> list[str]:
    if braces := re.fullmatch(r"(.*?)\{(.*?)\}(.*)", pattern):
        before, choices, after = braces.groups()
        return [before + choice.strip() + after for choice in choices.split(",")]
    folders: set[str] = set()
    for file in files:
        folders.update(map(str, PurePosixPath(file).parents))
    if pattern in folders:
        return [f"{pattern}/**"]
    if pattern.startswith("*") and "/" not in pattern:
        return [f"**/{pattern}"]
    literal, wildcards = re.split(r"(?=/[^/]*[*?+[])|$", pattern, maxsplit=1)
    nearest = difflib.get_close_matches(literal, folders | files, n=1, cutoff=0.6)
    if nearest and not wildcards and nearest[0] in folders:
        wildcards = "/**"
    return [name + wildcards for name in nearest]
