"""What starts each workflow."""

from collections.abc import Mapping, Sequence
from typing import Any

from ci_matrix.model.resolved import ResolvedJob
from ci_matrix.render.github.groups import Group
from ci_matrix.render.yaml_text import OneLine

_OUR_PERMISSIONS = ("actions", "checks", "contents", "pull-requests", "statuses")


def triggers_of(jobs: Sequence[ResolvedJob]) -> dict[str, Any]:
    """Wide enough for every job. The select job applies the exclusions, which cannot be merged."""

    def union(field: str) -> tuple[str, ...]:
        patterns = []
        for job in jobs:
            if job.when:
                patterns += getattr(job.when, field)
        including = [pattern for pattern in patterns if not pattern.startswith("!")]
        return tuple(dict.fromkeys(including))

    push = {}
    if branches := union("branches"):
        push["branches"] = branches
    push["tags"] = tuple(dict.fromkeys((*union("tags"), "ciflow/*/**")))
    triggers: dict[str, Any] = {"push": push}
    if crons := union("schedule"):
        triggers["schedule"] = [{"cron": cron} for cron in crons]
    if any(job.when and job.when.release for job in jobs):
        triggers["release"] = {"types": ("published",)}
    return triggers


def permissions_to_call(groups: Sequence[Group]) -> OneLine | str:
    """GitHub refuses the call if any job of the workflow asks for more, even one that is skipped."""
    permissions = OneLine(dict.fromkeys(_OUR_PERMISSIONS, "read"))
    for group in groups:
        wanted = group.keys.get("permissions", {})
        if not isinstance(wanted, Mapping):
            return "write-all"  # The user passed the permissions through as one word.
        for scope, level in wanted.items():
            if level != "none" and permissions.get(scope) != "write":
                permissions[scope] = level
    return permissions
