"""Creating a ruleset's labels in the repository, so that people can find and click them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

from ci_matrix.github.failures import GitHubError
from ci_matrix.selection.ruleset import PLAIN_LABEL, Ruleset
from ci_matrix.selection.select import Event, select
from ci_matrix.system.tables import count

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

COLOUR = "76b900"
MAX_DESCRIPTION = 100
_PREFIX = "CI: "  # marks a description as ours to update

Action = Literal["created", "updated", "unchanged"]


def describe_labels(ruleset: Ruleset) -> dict[str, str]:
    return {label: _PREFIX + _describe(ruleset, label) for label in ruleset.labels}


def _describe(ruleset: Ruleset, label: str) -> str:
    if label == PLAIN_LABEL:
        return "what every pull request runs"
    # The event has no changed files, so that what a label starts despite its `paths` is counted.
    selection = select(ruleset, Event(labels=(label,), changed=()))
    added = [ruleset.by_id[id] for id in selection.runs["opt-in"]]
    if not added:
        return "adds nothing, as every pull request runs these jobs"
    named = f"starts {', '.join(entry.name for entry in added)}"
    if len(_PREFIX + named) <= MAX_DESCRIPTION:
        return named
    kinds: Counter[str] = Counter()
    for entry in added:
        is_gpu_test = entry.gpu and entry.kind == "test"
        kind = "GPU test" if is_gpu_test else entry.kind
        kinds[kind] += 1
    counts = [count(number, kind) for kind, number in kinds.items()]
    return f"starts {', '.join(counts)}"


def create_labels(repository: "Repository", wanted: Mapping[str, str]) -> Iterator[tuple[str, Action]]:
    """Deletes nothing, and keeps colours and descriptions that people chose."""
    from ci_matrix.github.repository import segment

    present = {}
    for label in repository.pages("/labels"):
        present[label["name"].lower()] = label.get("description") or ""
    for name, description in wanted.items():
        if name not in present:
            _create(repository, name, description)
            yield name, "created"
        elif present[name] != description and _is_ours_to_update(present[name]):
            change = {"description": description}
            repository.write("PATCH", f"/labels/{segment(name)}", change, find_result=None)
            yield name, "updated"
        else:
            yield name, "unchanged"


def _is_ours_to_update(description: str) -> bool:
    return not description or description.startswith(_PREFIX)


def _create(repository: "Repository", name: str, description: str) -> None:
    label = {"name": name, "color": COLOUR, "description": description}
    try:
        repository.write("POST", "/labels", label, find_result=None)
    except GitHubError as error:
        # The label exists already if an earlier try worked and its answer was lost.
        if "already_exists" not in error.message:
            error.place = name
            raise
