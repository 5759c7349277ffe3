"""Splitting a workflow that is too large for one file."""

from collections.abc import Mapping, Sequence

from ci_matrix.render.github.groups import Group
from ci_matrix.selection.layout import linked_by_needs

MAX_FILE_BYTES = 512_000  # past this GitHub starts no run, and does not say why
MAX_PARTS = 20  # reusable workflows that one workflow may call
ROOM_FOR_JOBS = 450_000


def split(groups: Sequence[Group], texts: Mapping[str, str]) -> list[dict[str, str]]:
    """What fits in the workflow's own file, then parts for reusable workflows, which get no secrets."""
    sizes = {id: len(text.encode()) + len(id) for id, text in texts.items()}
    if sum(sizes.values()) <= ROOM_FOR_JOBS:
        return [dict(texts)]
    privileged = {id for id, text in texts.items() if "secrets" in text or "permissions:" in text}
    needs = {}
    for group in groups:
        needs[group.id] = [id for id in group.keys["needs"] if id != "select"]
    parts: list[dict[str, str]] = [{}]
    used = 0
    privileged_first = sorted(linked_by_needs(needs), key=privileged.isdisjoint)
    for linked in privileged_first:
        size = sum(sizes[id] for id in linked)
        if used and used + size > ROOM_FOR_JOBS and privileged.isdisjoint(linked):
            parts.append({})
            used = 0
        parts[-1] |= {id: texts[id] for id in linked}
        used += size
    return parts
