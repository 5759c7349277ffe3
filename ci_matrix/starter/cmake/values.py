"""The commands that only compute a variable: set(), list(), string(), math() and their like.

Each takes its expanded arguments. A form that is not modelled leaves its result unknown.
"""

import ast
import operator
import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from ci_matrix.starter.cmake.conditions import compile_pattern
from ci_matrix.starter.cmake.variables import Variables
from ci_matrix.starter.recipe import UNKNOWN

_CONVERSIONS: dict[str, Callable[[str], str]] = {
    "TOUPPER": str.upper,
    "TOLOWER": str.lower,
    "STRIP": str.strip,
}
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}


def set_(variables: Variables, words: list[str]) -> None:
    name, *values = words
    if name.startswith("ENV{"):
        variables.environment[name[4:-1]] = "".join(values[:1])
    elif "CACHE" in values:
        index = values.index("CACHE")
        is_internal = values[index + 1 : index + 2] == ["INTERNAL"]
        force = is_internal or values[-1] == "FORCE"
        variables.set_cached(name, ";".join(values[:index]), force=force)
    elif values[-1:] == ["PARENT_SCOPE"]:
        variables.set(name, ";".join(values[:-1]), in_parent=True)
    else:
        variables.set(name, ";".join(values) if values else None)


def unset(variables: Variables, words: list[str]) -> None:
    if "CACHE" in words:
        variables.cache.pop(words[0], None)
    else:
        variables.set(words[0], None, in_parent="PARENT_SCOPE" in words)


def list_(variables: Variables, words: list[str]) -> None:
    action, name, *rest = words
    items = variables.items(name)
    edits: dict[str, Callable[[], list[str]]] = {
        "APPEND": lambda: [*items, *rest],
        "PREPEND": lambda: [*rest, *items],
        "INSERT": lambda: [*items, *rest[1:]],
        "REMOVE_ITEM": lambda: [item for item in items if item not in rest],
        "REMOVE_DUPLICATES": lambda: list(dict.fromkeys(items)),
        "SORT": lambda: sorted(items),
        "REVERSE": lambda: items[::-1],
        "FILTER": lambda: [item for item in items if _has(rest[2], item) == (rest[0] == "INCLUDE")],
    }
    queries: dict[str, Callable[[], object]] = {
        "LENGTH": lambda: len(items),
        "GET": lambda: ";".join(items[int(index)] for index in rest[:-1]),
        "FIND": lambda: items.index(rest[0]) if rest[0] in items else -1,
        "JOIN": lambda: rest[0].join(items),
    }
    if action in edits:
        variables.set(name, ";".join(edits[action]()))
    elif action in queries:
        is_known = UNKNOWN not in "".join([variables.get_for_condition(name) or "", *rest])
        variables.set(rest[-1], UNKNOWN)  # It stays so if the query fails.
        if is_known:
            variables.set(rest[-1], str(queries[action]()))
    elif action == "TRANSFORM" and rest[0] == "PREPEND" and len(rest) == 2:
        variables.set(name, ";".join(rest[1] + item for item in items))
    else:
        variables.set(name, ";".join([*items, UNKNOWN]))
        leave_unknown(variables, rest)


def _has(pattern: str, text: str) -> bool:
    compiled = compile_pattern(pattern)
    return bool(compiled and compiled.search(text))


def string(variables: Variables, words: list[str]) -> None:
    action, *rest = words
    if action in _CONVERSIONS:
        variables.set(rest[1], _CONVERSIONS[action](rest[0]))
    elif action == "APPEND":
        before = variables.get(rest[0]) or ""
        variables.set(rest[0], before + "".join(rest[1:]))
    elif action == "CONCAT":
        variables.set(rest[0], "".join(rest[1:]))
    elif action == "REPLACE":
        old, new, output, *inputs = rest
        text = "".join(inputs)
        is_small = len(text) * len(new) < 2**24
        replaced = text.replace(old, new) if is_small else UNKNOWN
        variables.set(output, replaced)
    elif action == "REGEX":
        output = rest[3] if rest[0] == "REPLACE" else rest[2]
        variables.set(output, UNKNOWN)
    else:
        output = rest[0] if action in ("JSON", "TIMESTAMP", "PREPEND") else rest[-1]
        variables.set(output, UNKNOWN)


def math(variables: Variables, words: list[str]) -> None:
    expression = words[2][:200].strip()
    try:
        parsed = ast.parse(expression, mode="eval")
        result = str(_calculate(parsed.body))
    except (SyntaxError, ValueError, ZeroDivisionError):
        result = UNKNOWN
    variables.set(words[1], result)


def _calculate(node: ast.expr) -> int:
    if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        return _ARITHMETIC[type(node.op)](_calculate(node.left), _calculate(node.right))
    return int(ast.unparse(node))


def get_filename_component(variables: Variables, words: list[str]) -> None:
    name, text, mode = words[:3]
    absolute = posixpath.normpath(posixpath.join(variables.get("CMAKE_CURRENT_SOURCE_DIR") or "", text))
    path = PurePosixPath(text)
    parts = {
        "NAME": path.name,
        "NAME_WE": path.name.partition(".")[0],
        "NAME_WLE": path.stem,
        "EXT": "".join(path.suffixes),
        "DIRECTORY": posixpath.dirname(text),
        "PATH": posixpath.dirname(text),
        "ABSOLUTE": absolute,
        "REALPATH": absolute,
    }
    variables.set(name, UNKNOWN if UNKNOWN in text else parts.get(mode, UNKNOWN))


def cmake_parse_arguments(variables: Variables, words: list[str]) -> None:
    if words[0] == "PARSE_ARGV":
        skipped = int(words[1])
        arguments = variables.items("ARGV")
        words = [*words[2:6], *arguments[skipped:]]
    prefix = words[0]
    given = words[4:]
    flags, singles, lists = (text.split(";") for text in words[1:4])
    values: dict[str, list[str]] = {}
    keyword = "UNPARSED_ARGUMENTS"
    for word in given:
        if word in (*flags, *singles, *lists):
            keyword = "UNPARSED_ARGUMENTS" if word in flags else word
            continue
        values.setdefault(keyword, []).append(word)
        if keyword in singles:
            keyword = "UNPARSED_ARGUMENTS"
    for name in (*singles, *lists, "UNPARSED_ARGUMENTS"):
        value = ";".join(values[name]) if name in values else None
        variables.set(f"{prefix}_{name}", value)
    for name in flags:
        variables.set(f"{prefix}_{name}", "TRUE" if name in given else "FALSE")


def cuda_select_nvcc_arch_flags(variables: Variables, words: list[str]) -> None:
    """FindCUDA's. With no GPU, Auto is its list of common architectures, of which these are a part."""
    wanted = " ".join(words[1:]) or "Auto"
    if wanted in ("Auto", "Common", "All"):
        wanted = "6.0 7.0 7.5"
    archs = [major + minor for major, minor in re.findall(r"(\d+)\.(\d)", wanted)]
    flags = [f"-gencode;arch=compute_{arch},code=sm_{arch}" for arch in archs]
    variables.set(words[0], ";".join(flags) or UNKNOWN)


def leave_unknown(variables: Variables, words: list[str]) -> None:
    """A command that is not modelled may set any new variable that it names."""
    for word in words:
        is_keyword = re.fullmatch(r"[A-Z]+", word) and word not in (words[0], words[-1])
        if word.isidentifier() and not is_keyword and not variables.get(word):
            variables.set(word, UNKNOWN)


COMMANDS: dict[str, Callable[[Variables, list[str]], None]] = {
    "set": set_,
    "unset": unset,
    "list": list_,
    "string": string,
    "math": math,
    "get_filename_component": get_filename_component,
    "cmake_parse_arguments": cmake_parse_arguments,
    "cuda_select_nvcc_arch_flags": cuda_select_nvcc_arch_flags,
}
