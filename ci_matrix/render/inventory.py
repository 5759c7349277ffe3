"""What a repository records about its generated files."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import InputError
from ci_matrix.system.text import read_user_text
from ci_matrix.version import __version__

FOLDER = ".github/ci-matrix"
INVENTORY = f"{FOLDER}/inventory.json"


@dataclass(frozen=True)
class Inventory:
    version: str | None = None  # of the tool that wrote the files
    paths: frozenset[str] = frozenset()  # those that cannot start with our header, such as JSON
    tool_url: str | None = None  # where that tool was installed from, if runners get it there too
    pins: frozenset[str] = frozenset()  # each `action@ref` as the definitions gave it


def read_inventory(root: Path) -> Inventory:
    if not (root / INVENTORY).exists():
        return Inventory()
    text = read_user_text(root / INVENTORY)
    try:
        stored = json.loads(text)
        names = [name for name in stored["files"] if ".." not in name and "\\" not in name]
        return Inventory(
            version=str(stored["tool_version"]),
            paths=frozenset({INVENTORY, *(f"{FOLDER}/{name}" for name in names)}),
            tool_url=stored.get("tool_url"),
            pins=frozenset(stored.get("pins", ())),
        )
    except (ValueError, LookupError, TypeError) as error:
        hint = f"After a merge conflict, take either side; or delete {FOLDER}. Then generate again."
        raise InputError(f"is damaged ({error})", place=INVENTORY, hint=hint) from error


def inventory_text(paths: Iterable[str], tool_url: str | None, pins: Iterable[str]) -> str:
    stored = {
        "format": 1,
        "tool_version": __version__,
        "tool_url": tool_url,
        "files": sorted(path.removeprefix(f"{FOLDER}/") for path in paths),
        "pins": sorted(pins),
    }
    lines = []
    for key, value in stored.items():
        if value is not None:
            lines.append(f"  {json.dumps(key)}: {json.dumps(value)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"
