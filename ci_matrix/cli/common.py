"""Options and output that several commands share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.errors import InputError
from ci_matrix.selection.ruleset import Ruleset, read_ruleset
from ci_matrix.system.paths import repository_root

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
DefinitionsOption = Annotated[
    Path | None,
    typer.Option("--definitions", metavar="PATH", help="Instead of .github/build_definitions.py."),
]


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, indent=2))


def build_names() -> list[str]:
    return [entry.name for entry in _ruleset().entries if entry.kind != "test"]


def labels() -> list[str]:
    return list(_ruleset().labels)


def _ruleset() -> Ruleset:
    try:
        return read_ruleset(repository_root())
    except (InputError, OSError):
        return Ruleset(())
