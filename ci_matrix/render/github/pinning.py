"""The commit at which each action is used."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ci_matrix.errors import InputError
from ci_matrix.model.project import Project
from ci_matrix.render.yaml_text import Commented, OneLine


class Pins:
    def __init__(self, project: Project) -> None:
        shipped = json.loads(Path(__file__).with_name("actions.json").read_bytes())
        own = {name.lower(): pin for name, pin in project.actions.items()}
        self._pins: dict[str, str] = shipped | own

    def pinned(self, action: str) -> str | Commented:
        if action.startswith(("./", "docker://")):
            return action
        # An action in a folder, such as actions/cache/save, may use the pin of its repository.
        parts = action.split("/")
        repository = "/".join(parts[:2])
        own_pin = action if "@" in action else self._pins.get(action.lower())
        pin = own_pin or self._pins.get(repository.lower())
        if not pin:
            hint = f"Write '{action}@COMMIT', or add it to the Project's actions."
            raise InputError(f"there is no pin for the action {action!r}", hint=hint)

        reference, _, comment = (part.strip() for part in pin.partition("#"))
        source, _, commit = reference.rpartition("@")
        if not source:
            name = action
        elif own_pin:
            name = source
        else:
            name = "/".join([source, *parts[2:]])
        uses = f"{name}@{commit}"
        return Commented(uses, comment) if comment else uses

    def step(self, title: str, action: str, inputs: Mapping[str, object]) -> dict[str, Any]:
        return {"name": title, "uses": self.pinned(action), "with": OneLine(inputs)}

    def checkout(self, inputs: Mapping[str, object] | None = None) -> dict[str, Any]:
        return self.step("Check out", "actions/checkout", {"persist-credentials": False, **(inputs or {})})
