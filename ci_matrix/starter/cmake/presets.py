"""The configure presets of CMakePresets.json that a runner could use."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_matrix.starter.recipe import UNKNOWN
from ci_matrix.starter.tree import Tree, joined, strings, table_at

_FOR_OTHER_MACHINES = re.compile(
    r"(?i)(?<![a-z])(win|msvc|vs\d|mac|osx|apple|ios|android|arm|aarch|hip|rocm|sycl|clang|wasm|[atm]san|cov)"
)


@dataclass(frozen=True)
class Preset:
    name: str
    variables: dict[str, str]
    generator: str
    suits_windows: bool


def read_presets(tree: Tree, folder: Path) -> list[Preset]:
    """Those for Linux that need no file from outside the repository. The likeliest for CI come first."""
    path = folder / "CMakePresets.json"
    try:
        written = {entry["name"]: entry for entry in _entries(tree, path, ())}
        merged = [_inherited(name, written, ()) for name in written if not written[name].get("hidden")]
        usable = [_preset(entry) for entry in merged if _is_usable(entry)]
    except (ValueError, RecursionError) as error:
        tree.skip(path, f"cannot be used: {error}")
        return []
    return sorted(usable, key=_rank)


def _entries(tree: Tree, path: Path, including: tuple[Path, ...]) -> list[dict[str, Any]]:
    if path in including:
        raise ValueError(f"{path.name} includes itself")
    document = json.loads(tree.text(path) or "{}")
    entries = document.get("configurePresets", []) if isinstance(document, dict) else None
    if not isinstance(entries, list) or not all(
        isinstance(table_at(each).get("name"), str) for each in entries
    ):
        raise ValueError("configurePresets must be a list of presets, each with a name")
    for name in strings(document.get("include")):
        entries += _entries(tree, joined(path.parent, name), (*including, path))
    return entries


def _inherited(name: str, written: dict[str, dict[str, Any]], heirs: tuple[str, ...]) -> dict[str, Any]:
    if name not in written or name in heirs:
        raise ValueError(f"the preset {name!r} is missing, or inherits from itself")
    merged: dict[str, Any] = {}
    # The first parent wins over later ones.
    parent_names = strings(written[name].get("inherits"))
    parents = [_inherited(parent, written, (*heirs, name)) for parent in parent_names]
    for entry in (*reversed(parents), written[name]):
        variables = table_at(merged, "cacheVariables") | table_at(entry, "cacheVariables")
        merged |= {**entry, "cacheVariables": variables}
    written[name] = {**merged, "inherits": [], "hidden": written[name].get("hidden")}
    return merged


def _is_usable(entry: dict[str, Any]) -> bool:
    toolchain = str(entry.get("toolchainFile") or entry["cacheVariables"].get("CMAKE_TOOLCHAIN_FILE") or "")
    return (
        bool(re.fullmatch(r"\w[\w .+-]*", entry["name"]))
        and not _FOR_OTHER_MACHINES.search(entry["name"])
        and not re.match(r"Visual Studio|Xcode|NMake", str(entry.get("generator")))
        and not re.search(r"env\{|vcpkg|conan|^/", toolchain)
        and _allows(entry.get("condition"), "Linux")
    )


def _allows(condition: object, system: str) -> bool:
    """Only conditions on the system's name are judged."""
    if isinstance(condition, bool):
        return condition
    test = table_at(condition)
    sides = [str(test.get(side)).replace("${hostSystemName}", system) for side in ("lhs", "rhs")]
    kind = str(test.get("type"))
    if kind in ("equals", "notEquals"):
        return (sides[0] == sides[1]) == (kind == "equals")
    if kind == "inList" and test.get("string") == "${hostSystemName}":
        return system in strings(test.get("list"))
    return not test


def _preset(entry: dict[str, Any]) -> Preset:
    variables = {}
    for name, given in entry["cacheVariables"].items():
        value = given.get("value") if isinstance(given, dict) else given
        if value is not None:
            variables[name] = re.sub(r"\$\w*\{\w+\}", UNKNOWN, str(value))
    generator = str(entry.get("generator", ""))
    is_portable = "Makefiles" not in generator and not re.search(r"(?i)linux|gcc|unix", entry["name"])
    return Preset(
        entry["name"], variables, generator, is_portable and _allows(entry.get("condition"), "Windows")
    )


def _rank(preset: Preset) -> list[bool]:
    words = re.findall(r"[a-z]+", preset.name.lower())
    wanted = [word not in words for word in ("ci", "cuda", "gpu", "release", "default")]
    return ["debug" in words, *wanted]
