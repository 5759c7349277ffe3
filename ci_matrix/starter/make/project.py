"""The recipe for a project that is built with make."""

import re
import shlex
from pathlib import Path

from ci_matrix.starter.flags import adapt_to_runner, archs_in, libraries_in, standard_in
from ci_matrix.starter.make.call import Call
from ci_matrix.starter.make.expansion import TooComplexError
from ci_matrix.starter.make.makefile import NAMES
from ci_matrix.starter.make.options import best_call
from ci_matrix.starter.needs import add_setuptools
from ci_matrix.starter.notes import listed
from ci_matrix.starter.recipe import UNKNOWN, Demands, Platform, Recipe
from ci_matrix.starter.tree import Tree
from ci_matrix.system.git import try_git

_MOST_ARTIFACTS = 8
_MOST_ASKED_OF_GIT = 200


def read(tree: Tree, folder: Path, platform: Platform) -> Recipe | None:
    if not any(tree.holds(folder / name) for name in NAMES):
        return None
    recipe = Recipe("make", folder, is_for_linux_only=True)
    plain = Call(tree, folder)
    try:
        call = best_call(plain, platform, recipe.notes)
        _describe_compiles(recipe, call)
        _describe_needs(recipe, call)
        _add_tests(recipe, call)
    except (TooComplexError, RecursionError):
        tree.skip(folder / "Makefile", "is too complex to follow")
        recipe.steps = [plain.script()]
        return recipe
    adapt_to_runner(recipe, call.nvcc_flags, platform.arch)
    add_setuptools(recipe, call.run.commands)
    if folders := _folders_to_make(call):
        recipe.steps.append(shlex.join(["mkdir", "-p", *folders]))
    script = call.script()
    if stale := _stale_outputs(call):
        script += " --always-make"
        recipe.notes.add("guess", f"--always-make, since make could take {listed(stale)} as up to date")
    recipe.steps.append(script)
    recipe.artifacts = _artifacts(call)
    return recipe


def _describe_compiles(recipe: Recipe, call: Call) -> None:
    run = call.run
    objection = f"the Makefile stops: {run.error}" if run.error else None
    demands = Demands(objection, archs_in(call.nvcc_flags), standard_in(call.nvcc_flags))
    recipe.demands = lambda release, os: demands
    recipe.compiles_cuda = bool(run.nvcc_commands)
    has_cuda_source = any(path.suffix == ".cu" for path in run.sources)
    if has_cuda_source and all(map(call.tree.holds, run.sources)):
        recipe.sources = list(run.sources)
    programs = [command.split()[0] for command in run.nvcc_commands]
    if not run.error and any(UNKNOWN in program for program in programs):
        recipe.notes.add("unknown", "which nvcc the Makefile takes, as it runs a command to find one")


def _describe_needs(recipe: Recipe, call: Call) -> None:
    commands = " ".join(call.run.commands)
    recipe.libraries = libraries_in(commands)
    if re.search(r"\bmpic(c|xx|\+\+)", commands):
        recipe.libraries.add("mpi")
    for makefile in call.run.makefiles:
        recipe.required |= makefile.expander.pkg_config_modules
        recipe.generated |= {name for name, rules in makefile.rules.items() if rules[0].recipe}


def _add_tests(recipe: Recipe, call: Call) -> None:
    for goal in ("check", "test"):
        rules = call.makefile.rules.get(goal, [])
        lines = [line for rule in rules for line in rule.recipe]
        # Such a target may only link a program of that name, or be a check that the build makes first.
        if any(" -o " not in line for line in lines) and goal not in call.run.targets:
            recipe.gpu_tests = [call.with_goal(goal).script()]
            text = f"whether `make {goal}` needs a GPU. It is taken to, so pull requests do not run it"
            recipe.notes.add("unknown", text, "tests")
            return


def _folders_to_make(call: Call) -> list[str]:
    """Git keeps no empty folder, so one that the author made by hand is absent on a runner."""
    commands = " ".join(call.run.commands)
    if re.search(r"\b(mkdir|install)\b", commands):
        return []
    present = {folder for source in call.run.sources for folder in source.parents}
    present |= {makefile.folder for makefile in call.run.makefiles}
    missing = [path.parent for path in call.run.outputs if path.parent not in present]
    return _plain_names(call.tree, missing)


def _stale_outputs(call: Call) -> list[str]:
    """Those that were committed. In a fresh checkout they can seem newer than their sources."""
    tree = call.tree
    present = _plain_names(tree, [path for path in call.run.outputs if tree.holds(path)])
    if not present:
        return []
    tracked = try_git(tree.root, "ls-files", "--", *present[:_MOST_ASKED_OF_GIT]) or ""
    return tracked.splitlines()


def _artifacts(call: Call) -> list[str]:
    """The finished files. Objects count only when nothing links them."""
    if re.search(r"\b(rm|mv)\b", " ".join(call.run.commands)):
        return []
    outputs = call.run.outputs
    finished = [path for path, command in outputs.items() if not _is_intermediate(path, command)]
    return _plain_names(call.tree, finished or list(outputs))[-_MOST_ARTIFACTS:]


def _is_intermediate(path: Path, command: str) -> bool:
    return path.suffix in (".o", ".d", ".obj") or not {"-c", "-dc", "-S", "-E"}.isdisjoint(command.split())


def _plain_names(tree: Tree, paths: list[Path]) -> list[str]:
    inside = [path for path in paths if path.is_relative_to(tree.root)]
    names = map(tree.name, dict.fromkeys(inside))
    return [name for name in names if re.fullmatch(r"\w[\w./+-]*", name, re.ASCII)]
