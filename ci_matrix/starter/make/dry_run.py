"""The commands that make would run for a goal."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ci_matrix.starter.make.expansion import stem_of
from ci_matrix.starter.make.makefile import Makefile, Rule
from ci_matrix.starter.recipe import UNKNOWN
from ci_matrix.starter.tree import Tree, joined

_NVCC = re.compile(r"\bnvcc\b")
_SUB_MAKE = re.compile(
    r"\bcd +(\S+) *(?:&&|;) *make\b([^;&|]*)|\bmake\b[^;&|]*? (?:-C *|--directory[= ])(\S+)([^;&|]*)"
)
_SHELL_LOOP = re.compile(r"\bfor (\w+) in ([^;]*); *do\b(.*)")
_SOURCE = re.compile(r"\S+\.(cu|c|cc|cpp|cxx)")
_MOST_TURNS = 200


@dataclass
class DryRun:
    commands: list[str] = field(default_factory=list)
    sources: dict[Path, None] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)
    outputs: dict[Path, str] = field(default_factory=dict)  # each file that is written, with its command
    makefiles: list[Makefile] = field(default_factory=list)  # the first is the one that was asked

    @property
    def nvcc_commands(self) -> list[str]:
        commands = (command for command in self.commands if not re.match(r"[@-]*(echo|printf|rm)\b", command))
        return [command for command in commands if _NVCC.search(command) or re.search(r"\.cu\b", command)]

    @property
    def error(self) -> str | None:
        return next((makefile.error for makefile in self.makefiles if makefile.error), None)

    @property
    def works(self) -> bool:
        return bool(self.nvcc_commands) and not self.error


def dry_run(tree: Tree, folder: Path, overrides: Mapping[str, str], goal: str = "") -> DryRun:
    result = DryRun()
    _Walk(Makefile(tree, folder, overrides), result, set()).start(goal)
    return result


def _unrolled(command: str) -> str:
    """A shell's loop, as over folders, with its body once for each word."""
    loop = _SHELL_LOOP.search(command)
    if not loop:
        return command
    name, words, body = loop.groups()
    parts = re.split(rf"""["']?\$(?:{name}\b|\{{{name}\}})["']?""", body)
    return ";".join(word.join(parts) for word in words.split()[:_MOST_TURNS])


class _Walk:
    def __init__(self, makefile: Makefile, result: DryRun, visited: set[tuple[Path, str]]) -> None:
        self._makefile = makefile
        self._result = result
        self._visited = visited
        self._tree = makefile.tree
        self._folder = makefile.folder

    def start(self, goal: str) -> None:
        self._result.makefiles.append(self._makefile)
        self._make(goal or self._makefile.default_goal)

    def _make(self, target: str) -> None:
        target = target.removeprefix("./")
        if (self._folder, target) in self._visited:
            return
        self._visited.add((self._folder, target))
        self._result.targets.add(target)
        rules = self._makefile.rules.get(target, [])
        main = next((rule for rule in rules if rule.recipe), None) or self._pattern_rule(target)
        prerequisites = list(main.prerequisites) if main else []
        for rule in rules:
            prerequisites += rule.prerequisites
        for name in prerequisites:
            self._make(name)
        if _SOURCE.fullmatch(target):
            self._result.sources[joined(self._folder, target)] = None
        if main:
            self._run_recipe(target, main, list(dict.fromkeys(prerequisites)))

    def _run_recipe(self, target: str, rule: Rule, prerequisites: list[str]) -> None:
        automatic = {"@": target, "<": "".join(prerequisites[:1]), "*": rule.stem}
        automatic |= dict.fromkeys("^+?", " ".join(prerequisites))
        for line in rule.recipe:
            command = self._makefile.expander.expand_with(line, automatic)
            self._result.commands.append(command)
            words = command.split()
            self._result.sources |= {
                joined(self._folder, word): None for word in words if _SOURCE.fullmatch(word)
            }
            if output := re.search(r" -o +(\S+)", command):
                self._result.outputs[joined(self._folder, output[1])] = command
            for sub_make in _SUB_MAKE.finditer(_unrolled(command)):
                self._enter(sub_make[1] or sub_make[3], sub_make[2] or sub_make[4] or "")

    def _enter(self, name: str, arguments: str) -> None:
        folder = joined(self._folder, name)
        goals = [word for word in arguments.split() if re.fullmatch(r"\w[\w./-]*", word)]
        if UNKNOWN not in name and (folder, "") not in self._visited:
            self._visited.add((folder, ""))
            makefile = Makefile(
                self._tree, folder, self._makefile.overrides, self._makefile.exported_values()
            )
            _Walk(makefile, self._result, self._visited).start("".join(goals[:1]))

    def _pattern_rule(self, target: str, depth: int = 0) -> Rule | None:
        for pattern, rule in self._makefile.pattern_rules:
            stem = stem_of(pattern, target)
            if not stem or not rule.recipe:
                continue
            prerequisites = [each.replace("%", stem, 1) for each in rule.prerequisites]
            if all(self._can_be_had(name, depth) for name in prerequisites[:1]):
                return Rule(prerequisites, rule.recipe, stem)
        return None

    def _can_be_had(self, name: str, depth: int) -> bool:
        """A file of that name in any folder will do, since VPATH may lead to it."""
        if name in self._makefile.rules or posixpath.basename(name) in self._file_names:
            return True
        is_there = self._tree.holds(joined(self._folder, name))
        return is_there or (depth == 0 and self._pattern_rule(name, depth + 1) is not None)

    @cached_property
    def _file_names(self) -> set[str]:
        return {posixpath.basename(name) for name in self._tree.files(self._folder)}
