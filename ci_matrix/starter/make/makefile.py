"""A Makefile's conditionals, assignments and rules."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ci_matrix.starter.make.expansion import Expander, Variable, split_outside_parentheses, stem_of
from ci_matrix.starter.recipe import UNKNOWN
from ci_matrix.starter.tree import Tree, joined

NAMES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"((?:(?:export|override)\s+)*)([^\s:=#]+?)\s*(:{1,3}=|[?+!]?=)\s*(.*)", re.DOTALL)
_CONDITIONAL = re.compile(r"(else\s+)?if(n?)(eq|def)\b\s*(.*)")
_REFERENCE = re.compile(r"\$[({](\w+)")
_CHOSEN_FILE = re.compile(r"(\S*)\$[({](\w+)[)}]([\w.-]*)")


@dataclass
class Rule:
    prerequisites: list[str]
    recipe: list[str]
    stem: str = ""


@dataclass
class _Conditional:
    is_active: bool = False
    was_taken: bool = False
    is_certain: bool = True


@dataclass
class Makefile:
    """What make would hold after reading the folder's Makefile, given `overrides` on its command line."""

    tree: Tree
    folder: Path
    overrides: Mapping[str, str]
    environment: Mapping[str, str] = field(default_factory=dict)  # what a calling Makefile exported
    rules: dict[str, list[Rule]] = field(default_factory=dict)
    pattern_rules: list[tuple[str, Rule]] = field(default_factory=list)
    # The variables that conditionals and includes read, each with the values that those look for.
    asked: dict[str, list[str]] = field(default_factory=dict)
    error: str | None = None  # an $(error) that is sure to be reached

    def __post_init__(self) -> None:
        self.expander = Expander(self.tree, self.folder, {**self.environment, **self.overrides})
        self._exported = list(self.environment)
        self._conditionals: list[_Conditional] = []
        self._recipe: list[str] | None = None
        self._read_files: set[Path] = set()
        for name in NAMES:
            path = self.folder / name
            if self.tree.holds(path):
                self._read_file(path)
                break

    @property
    def default_goal(self) -> str:
        ordinary = (name for name in self.rules if not name.startswith(".") or "/" in name)
        return self.expander.value(".DEFAULT_GOAL").strip() or next(ordinary, "")

    def exported_values(self) -> dict[str, str]:
        return {name: self.expander.value(name) for name in self._exported}

    def _read_file(self, path: Path) -> None:
        if path not in self._read_files:
            self._read_files.add(path)
            self.expander.variables["MAKEFILE_LIST"] = Variable(path.as_posix())
            self._read(self.tree.text(path) or "")

    def _read(self, text: str) -> None:
        lines = iter(re.sub(r"\\\n[ \t]*", " ", text).split("\n"))
        for line in lines:
            is_active = all(each.is_active for each in self._conditionals)
            if line.startswith("\t") and self._recipe is not None:
                self._recipe += [line.strip()] if is_active else []
                continue
            statement = re.sub(r"(?<!\\)#.*", "", line).lstrip()  # A value keeps the spaces at its end.
            if define := re.match(r"define\s+([^\s=:]+)", statement):
                body = "\n".join(_until_endef(lines))
                self.expander.variables |= {define[1]: Variable(body, True)} if is_active else {}
            elif statement and not self._conditional(statement.rstrip()) and is_active:
                self._statement(statement)

    def _conditional(self, line: str) -> bool:
        """Says whether the line was one. What a command prints is taken to differ from any given text."""
        test = _CONDITIONAL.fullmatch(line)
        if test and not test[1]:
            self._conditionals.append(_Conditional())
        elif not self._conditionals or not (test or line in ("else", "endif")):
            return False
        if line == "endif":
            self._conditionals.pop()
            return True
        current = self._conditionals[-1]
        enclosing = self._conditionals[:-1]
        is_reached = not current.was_taken and all(each.is_active for each in enclosing)
        current.is_active = is_reached
        if is_reached and test:
            _, negation, kind, operands = test.groups()
            current.is_active = self._holds(kind, operands) != bool(negation)
        current.was_taken |= current.is_active
        return True

    def _holds(self, kind: str, text: str) -> bool:
        if kind == "def":
            self.asked.setdefault(text, [])
            return bool(self.expander.value(self.expander.expand(text).strip()))
        written_values = re.findall(r"\w+", _REFERENCE.sub(" ", text))
        for name in _REFERENCE.findall(text):
            self.asked.setdefault(name, []).extend(written_values)
        if text.startswith("("):
            sides = list(split_outside_parentheses(text[1:-1], ","))
        else:
            sides = [quoted[1:-1] for quoted in re.findall(r"\"[^\"]*\"|'[^']*'", text)]
        values = [self.expander.expand(side.strip()) for side in sides]
        self._conditionals[-1].is_certain &= UNKNOWN not in "".join(values)
        return len(set(values)) == 1

    def _statement(self, line: str) -> None:
        self._recipe = None
        if assignment := _ASSIGNMENT.fullmatch(line):
            self._assign(*assignment.groups())
        elif include := re.match(r"[-s]?include\s+(.*)", line):
            self._note_choice_of_file(include[1].strip())
            for pattern in self.expander.expand(include[1]).split():
                for name in self.expander.wildcard(pattern):
                    self._read_file(joined(self.folder, name))
        elif line.split()[0] == "export":
            self._exported += line.split()[1:] or self.expander.variables
        elif line.split()[0] not in ("vpath", "unexport"):
            self._rule(line)
        if self.expander.errors and all(each.is_certain for each in self._conditionals):
            self.error = self.error or self.expander.errors[0].replace(UNKNOWN, "...")
        self.expander.errors.clear()
        evaluated = self.expander.evaluated
        self.expander.evaluated = []
        for text in evaluated:
            self._read(text)

    def _note_choice_of_file(self, written_name: str) -> None:
        """As in `include mk/$(COMPILER).mk`, where the folder's files are the variable's values."""
        if chosen := _CHOSEN_FILE.fullmatch(written_name):
            written_before, name, after = chosen.groups()
            before = self.expander.expand(written_before)
            start = posixpath.basename(before)
            files = map(posixpath.basename, self.expander.wildcard(f"{before}*{after}"))
            values = [file.removeprefix(start).removesuffix(after) for file in files]
            self.asked.setdefault(name, []).extend(values)

    def _assign(self, modifiers: str, written_name: str, operator: str, text: str) -> None:
        name = self.expander.expand(written_name)
        self._exported += [name] if "export" in modifiers else []
        before = self.expander.variables.get(name)
        if (name in self.overrides and "override" not in modifiers) or (operator == "?=" and before):
            return
        if operator == "+=" and before:
            added = text if before.is_recursive else self.expander.expand(text)
            variable = Variable(f"{before.text} {added}", before.is_recursive)
        elif operator == "!=":
            variable = Variable(self.expander.shell(self.expander.expand(text)))
        elif operator.startswith(":"):
            variable = Variable(self.expander.expand(text))
        else:
            variable = Variable(text, is_recursive=True)
        self.expander.variables[name] = variable

    def _rule(self, line: str) -> None:
        head, *inline = split_outside_parentheses(line, ";")
        targets, colon, rest = self.expander.expand(head).replace("::", ":").partition(":")
        if not colon or "=" in rest:  # The latter sets a variable for one target.
            return
        self._recipe = [";".join(inline)] if inline else []
        static_pattern, _, needed = rest.rpartition(":")
        prerequisites = needed.replace("|", " ").split()
        for target in targets.split():
            if suffixes := re.fullmatch(r"(\.c[a-z]*)(\.\w+)?", target):
                source_suffix, target_suffix = suffixes.groups("")
                rule = Rule([f"%{source_suffix}"], self._recipe)
                self.pattern_rules.append((f"%{target_suffix}", rule))
            elif "%" in target:
                rule = Rule(prerequisites, self._recipe)
                self.pattern_rules.append((target.removeprefix("./"), rule))
            else:
                stem = stem_of(static_pattern.strip(), target) or ""
                rule = Rule([each.replace("%", stem, 1) for each in prerequisites], self._recipe, stem)
                self.rules.setdefault(target.removeprefix("./"), []).append(rule)


def _until_endef(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line.strip() == "endef":
            return
        yield line
