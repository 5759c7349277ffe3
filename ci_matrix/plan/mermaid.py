"""The jobs as a Mermaid graph."""

import re

from ci_matrix.selection.ruleset import Entry, Ruleset
from ci_matrix.selection.select import Selection


def as_mermaid(ruleset: Ruleset, selection: Selection) -> str:
    """Arrows follow `needs`, and skipped jobs are dashed."""
    # Nodes are numbered, because a job's id could be a keyword such as `end`.
    nodes = {entry.id: f"n{index}" for index, entry in enumerate(ruleset.entries)}
    running = selection.selected
    boxes = []
    arrows = []
    for entry in ruleset.entries:
        node = nodes[entry.id]
        is_running = entry.id in running
        style = "" if is_running else ":::skipped"
        arrow = "-->" if is_running else "-.->"
        boxes.append(f"{node}{_box(entry)}{style}")
        for need in entry.needs:
            arrows.append(f"{nodes[need]} {arrow} {node}")
    dashed = "classDef skipped stroke-dasharray:4,opacity:0.6"
    return "\n  ".join(["flowchart LR", *boxes, *arrows, dashed])


def _box(entry: Entry) -> str:
    name = f"{entry.name} ({entry.shards} shards)" if entry.shards > 1 else entry.name
    label = re.sub(r"[^A-Za-z0-9 ./()+-]", lambda match: f"#{ord(match[0])};", name)
    return f'(["{label}"])' if entry.kind == "test" else f'["{label}"]'
