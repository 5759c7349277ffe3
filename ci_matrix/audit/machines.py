"""The machine that a row runs on: its runner and its container."""

import re
from dataclasses import dataclass

from ci_matrix.audit.documents import Text
from ci_matrix.audit.rows import Row
from ci_matrix.audit.values import resolve
from ci_matrix.catalog import Catalog, RunnerImage

_SYSTEMS = {
    "linux": re.compile(r"linux|ubuntu"),
    "windows": re.compile(r"windows|\bwin(\b|[0-9])"),
    "macos": re.compile(r"macos"),
}
_RUNNER_OS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}


@dataclass(frozen=True)
class Machine:
    labels: tuple[Text, ...]
    image: RunnerImage | None  # None for a runner that the catalog does not know
    os: str | None
    cpu: str | None
    container: Text | None

    def runner_context(self) -> dict[str, str]:
        known = {"os": _RUNNER_OS.get(self.os or ""), "arch": self.cpu and self.cpu.upper()}
        return {name: value for name, value in known.items() if value}


def read_machine(catalog: Catalog, row: Row) -> Machine:
    container = resolve(row.job.get("container"), row.contexts)
    if isinstance(container, dict):
        container = container.get("image")
    if not isinstance(container, Text) or not container:
        container = None

    runs_on = resolve(row.job.get("runs-on"), row.contexts)
    is_in_a_group = isinstance(runs_on, dict) and "group" in runs_on
    if isinstance(runs_on, dict):
        runs_on = runs_on.get("labels")
    written = runs_on if isinstance(runs_on, list) else [runs_on]
    labels = tuple(label for label in written if isinstance(label, Text))

    # Beside other labels, or in a group, even "ubuntu-20.04" names a machine of the user's own.
    is_lone_label = len(labels) == 1 and not is_in_a_group
    image = catalog.image(labels[0]) if is_lone_label else None
    if image and image.provider == "github":
        return Machine(labels, image, image.os, image.cpu, container)
    words = " ".join(labels).lower()
    systems = [os for os, pattern in _SYSTEMS.items() if pattern.search(words)]
    os = systems[0] if len(systems) == 1 else None
    cpu = "arm64" if re.search(r"\barm(64)?\b|aarch64", words) else None
    return Machine(labels, None, "linux" if container else os, cpu, container)
