"""The user's facts file: reading it, and laying it over the shipped tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ci_matrix.catalog.entries import Tables, overlaid
from ci_matrix.catalog.schema import FactError, check_facts, under
from ci_matrix.catalog.torch import lasting_facts
from ci_matrix.catalog.versions import parse_version
from ci_matrix.errors import InputError, suggest

FORMAT = 1
_DEEPEST = 8
_MOST_VALUES = 100_000

Lines = dict[tuple[str, ...], int]


def add_user_facts(tables: Tables, path: Path, text: str) -> Tables:
    """Change `tables`, or raise an InputError that names the line at fault."""
    reader = _Reader()
    if path.suffix.lower() == ".json":
        text = text.replace("\t", " ")
    try:
        document = reader.read(text)
        _refuse_newer_format(document)
        _merge(tables, check_facts(document))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        place = f"{path}:{mark.line + 1}" if mark else str(path)
        raise InputError(cause, place=place) from None
    except RecursionError:
        raise InputError("is nested too deeply", place=str(path)) from None
    except InputError as error:
        keys = error.keys if isinstance(error, FactError) else ()
        place = f"{path}:{reader.line_of(keys)}"
        raise InputError(": ".join([*keys, error.message]), place=place, hint=error.hint) from None
    return tables


class _Reader:
    """YAML or JSON as plain text, lists and mappings, with the line of each key."""

    def __init__(self) -> None:
        self._lines: Lines = {(): 1}
        self._values = 0

    def read(self, text: str) -> Any:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return None if root is None else self._plain(root, (), 0)

    def line_of(self, keys: tuple[str, ...]) -> int:
        return self._lines.get(keys) or self.line_of(keys[:-1])

    def _plain(self, node: yaml.Node, keys: tuple[str, ...], depth: int) -> Any:
        self._values += 1
        if depth > _DEEPEST or self._values > _MOST_VALUES:
            raise _syntax_error(f"more than {_DEEPEST} levels or {_MOST_VALUES} values", node)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, keys, depth + 1) for item in node.value]
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, keys: tuple[str, ...], depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _syntax_error("a key must be a single value", key)
            if key.value in result:
                raise _syntax_error(f"{key.value!r} is given twice", key)
            self._lines[(*keys, key.value)] = key.start_mark.line + 1
            result[key.value] = self._plain(value, (*keys, key.value), depth + 1)
        merged = result.pop("<<") if isinstance(result.get("<<"), dict) else {}
        return {**merged, **result}


def _syntax_error(problem: str, node: yaml.Node) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _refuse_newer_format(document: Any) -> None:
    """Check the format before anything else, since errors about a newer file's keys would only confuse."""
    written = document.get("format") if isinstance(document, dict) else None
    with under("format"):
        if check_facts({"format": written or "1"})["format"] > FORMAT:
            raise InputError(f"{written} is newer than the {FORMAT} that we read", hint="Upgrade ci-matrix.")


def _merge(tables: Tables, facts: dict[str, Any]) -> None:
    _add_missing_series(tables, facts)
    for table, add in _ADDERS.items():
        for key, row in facts.get(table, {}).items():
            with under(table), under(key):
                add(tables, key, row)


def _add_missing_series(tables: Tables, facts: dict[str, Any]) -> None:
    """A new series starts as a copy of the one before it, and has at least one release."""
    given = facts.get("series", {})
    with_releases = {version.rpartition(".")[0] for version in facts.get("releases", {})}
    series = tables["series"]
    for name in sorted({*given, *with_releases}, key=parse_version):
        if name not in series:
            series[name] = _before(series, name) | {"disputed": []}
            if name not in with_releases:
                _add_release(tables, f"{name}.0", {})
        series[name] = overlaid(series[name], given.get(name, {}))


def _before(table: dict[str, Any], version: str) -> Any:
    earlier = [key for key in table if parse_version(key) < parse_version(version)]
    return table[max(earlier, key=parse_version) if earlier else min(table, key=parse_version)]


def _add_release(tables: Tables, version: str, row: dict[str, Any]) -> None:
    releases = tables["releases"]
    old = releases.get(version) or {"redist": _before(releases, version).get("redist", [])}
    for platform, installer in row.get("installers", {}).items():
        known = old.get("installers", {}).get(platform, {})
        with under("installers"), under(platform):
            _require(known | installer, "url")
    releases[version] = overlaid(old, row)


def _add_toolset(tables: Tables, version: str, row: dict[str, Any]) -> None:
    toolsets = tables["toolsets"]
    toolsets[version] = (toolsets.get(version) or _before(toolsets, version) | {"preview": False}) | row


def _add_gpu(tables: Tables, name: str, capability: str) -> None:
    tables["gpus"].pop(name, None)  # the last of two spellings of a name wins
    tables["gpus"][name] = capability


def _add_image(tables: Tables, label: str, row: dict[str, Any]) -> None:
    tables["images"][label] = tables["images"].get(label, {"hosted": False}) | row
    _require(tables["images"][label], "os")


def _add_driver(tables: Tables, image: str, driver: str) -> None:
    tables["drivers"][image] = driver


def _add_hazard(tables: Tables, name: str, row: dict[str, Any] | None) -> None:
    hazards = tables["hazards"]
    if row is not None:
        hazards[name] = hazards.get(name, {}) | row
        _require(hazards[name], "message")
    elif hazards.pop(name, None) is None:
        raise InputError("null removes a hazard, and there is none of this name", hint=suggest(name, hazards))


def _add_torch(tables: Tables, version: str, row: dict[str, Any]) -> None:
    """A new series takes only the least compiler and standard from the one before it."""
    torch = tables["torch"]
    series = ".".join(version.split(".")[:2])
    if series not in torch:
        torch[series] = lasting_facts(torch, series)
        torch[f"{series}.0"] = {}
    torch[version] = overlaid(torch.get(version, {}), row)


def _add_container(tables: Tables, pattern: str, row: dict[str, Any]) -> None:
    containers = tables["containers"]
    containers[pattern] = containers.pop(pattern, {}) | row  # at the end, where it wins


def _add_compat(tables: Tables, series: str, row: dict[str, Any]) -> None:
    tables["compat"][series] = tables["compat"].get(series, {}) | row
    _require(tables["compat"][series], "drivers")


def _require(row: Mapping[str, Any], key: str) -> None:
    if key not in row:
        raise InputError(f"needs {key!r}")


_ADDERS: dict[str, Any] = {
    "releases": _add_release,
    "toolsets": _add_toolset,
    "gpus": _add_gpu,
    "images": _add_image,
    "drivers": _add_driver,
    "hazards": _add_hazard,
    "torch": _add_torch,
    "containers": _add_container,
    "compat": _add_compat,
}
