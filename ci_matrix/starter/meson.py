"""A project that is built with Meson."""

import re
import shlex
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ci_matrix.catalog import Release
from ci_matrix.starter.flags import adapt_to_runner, archs_in, libraries_in, standard_in
from ci_matrix.starter.notes import listed
from ci_matrix.starter.recipe import BUILD_FOLDER, USUAL_PYTHON, Demands, Platform, Recipe, switch_rank
from ci_matrix.starter.tree import Tree, joined
from ci_matrix.system.text import numbers

_STRING = r"'''.*?'''|'(?:[^'\\\n]|\\.)*'"
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|\b(?:end)?if\b|\w*\(|\)", re.DOTALL)
_TOP_LEVEL_LIST = re.compile(r"(?m)^\w+ *\+?= *(\[[^\[\]]*\])")
_MOST_FILES = 2_000


class Call(NamedTuple):
    name: str
    arguments: str
    is_conditional: bool  # within an `if` of its own file


def read(tree: Tree, folder: Path, platform: Platform) -> Recipe | None:
    if not tree.holds(folder / "meson.build"):
        return None
    recipe = Recipe("meson", folder, python=USUAL_PYTHON, artifacts=[BUILD_FOLDER])
    calls = project_calls(tree, folder)
    options = describe(recipe, tree, calls, platform)
    setup = ["meson", "setup", "--wipe", BUILD_FOLDER, tree.name(folder), "--buildtype=release", *options]
    install = "python -m pip install meson ninja"
    recipe.steps = [install, shlex.join(setup), f"meson compile -C {BUILD_FOLDER}"]
    if any(call.name == "test" for call in calls):
        # A Meson build folder cannot be moved, so the tests configure their own.
        recipe.gpu_tests = [*recipe.steps[:2], f"meson test -C {BUILD_FOLDER} --print-errorlogs"]
        recipe.notes.add("unknown", "which tests need no GPU, so pull requests run none of them", "tests")
    return recipe


def project_calls(tree: Tree, folder: Path) -> list[Call]:
    """The calls of meson.build and of each subdir(), whatever their conditions."""
    calls: list[Call] = []
    folders = [folder]
    for each in folders:  # The list grows as it is read.
        found = _calls(tree.text(each / "meson.build") or "")
        calls += found
        subfolders = [joined(each, _first_string(call.arguments)) for call in found if call.name == "subdir"]
        unseen = [path for path in dict.fromkeys(subfolders) if path not in folders]
        folders += unseen[: _MOST_FILES - len(folders)]
    return calls


def describe(recipe: Recipe, tree: Tree, calls: list[Call], platform: Platform) -> list[str]:
    """Fills in what follows from the Meson files, and gives the options that turn CUDA on."""
    languages = " ".join(call.arguments for call in calls if call.name in ("project", "add_languages"))
    everything = " ".join(call.arguments for call in calls)
    has_sources = any(name.endswith(".cu") for name in tree.files(recipe.folder))
    recipe.enables_cuda = "'cuda'" in languages or "'nvcc'" in everything
    recipe.compiles_cuda = recipe.enables_cuda and has_sources
    recipe.mentions_windows = "'msvc'" in (tree.text(recipe.folder / "meson.build") or "")
    least: tuple[int, ...] = ()
    for function, text, is_conditional in calls:
        if function not in ("dependency", "find_library", "find_program"):
            continue
        name = _first_string(text)
        if name == "cuda":
            recipe.libraries |= set(re.findall(r"'(\w+)'", text)[1:])  # The first word is no module.
            minimums = re.findall(r"'>=? *([\d.]{1,9})'", text)
            if minimums:
                least = max(least, numbers(minimums[0]))
        elif name and not _is_dispensable(tree, recipe.folder, text):
            # A known one is always installed. An unknown one may be for another system, or a script here.
            if is_conditional or function == "find_program":
                recipe.libraries.add(name)
            else:
                recipe.required.add(name)
    recipe.headers = _demanded_headers(calls)
    recipe.libraries |= libraries_in(everything)
    archs = archs_in(everything)
    # nvcc gets the standard of C++ when it has none of its own.
    std = standard_in(" ".join(re.findall(r"cuda_std=\S+", languages))) or standard_in(languages)

    def demands(release: Release, os: str) -> Demands:
        is_too_old = release.number < least[:2]
        return Demands("meson.build asks for a newer CUDA" if is_too_old else None, archs, std)

    recipe.demands = demands
    adapt_to_runner(recipe, everything, platform.arch)
    options = _cuda_options(tree, recipe.folder)
    if options:
        recipe.notes.add("guess", f"{listed(options)} turns CUDA on")
    return options


def _demanded_headers(calls: list[Call]) -> set[str]:
    """Those whose check is required, or is followed at once by an error."""
    headers = set()
    for check, following in pairwise([*calls, Call("", "", False)]):
        stops = following.name == "error" or re.search(r"required\s*:\s*true", check.arguments)
        if check.name in ("has_header", "check_header") and stops:
            headers.add(_first_string(check.arguments))
    return headers - {""}


def _is_dispensable(tree: Tree, folder: Path, arguments: str) -> bool:
    """Whether a dependency is optional, or has a subproject to fall back on."""
    if re.search(r"required\s*:\s*(?!\s|true)", arguments):
        return True
    has_subprojects = bool(tree.glob(folder, "subprojects/*"))
    return has_subprojects and "fallback" in arguments


def _cuda_options(tree: Tree, folder: Path) -> list[str]:
    text = tree.text(folder / "meson.options") or tree.text(folder / "meson_options.txt") or ""
    ranked = []
    for arguments in (call.arguments for call in _calls(text) if call.name == "option"):
        name = _first_string(arguments)
        rank = switch_rank(name)
        if re.search(r"choices\s*:\s*\[[^\]]*'cuda'", arguments):
            ranked.append(((0, 0), f"-D{name}=cuda"))
        elif rank and "'feature'" in arguments:
            ranked.append((rank, f"-D{name}=enabled"))
        elif rank and "'boolean'" in arguments:
            ranked.append((rank, f"-D{name}=true"))
    if not ranked:
        return []
    _, option = min(ranked)
    return [option] if re.fullmatch(r"[\w=-]+", option) else []


def _calls(text: str) -> list[Call]:
    code = _TOKEN.sub(lambda token: "" if token[0].startswith("#") else token[0], text)
    # Flags are often kept in variables, so what is assigned outside every condition counts as a call.
    calls = [Call("=", text, False) for text in _TOP_LEVEL_LIST.findall(code)]
    opened: list[re.Match[str]] = []
    open_conditions = 0
    for token in _TOKEN.finditer(code):
        open_conditions += {"if": 1, "endif": -1}.get(token[0], 0)
        if token[0] == ")" and opened:
            opening = opened.pop()
            if len(opened) < 5:
                name = opening[0].removesuffix("(")
                arguments = code[opening.end() : token.start()]
                calls.append(Call(name, arguments, open_conditions > 0))
        elif token[0].endswith("("):
            opened.append(token)
    return calls


def _first_string(arguments: str) -> str:
    found = re.match(r"\s*'([^'\n]*)'", arguments)
    return found[1] if found else ""
