"""The launch lint: kernel launches that can reach the next launch, or their function's end, unchecked."""

import fnmatch
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence, Set

from ci_matrix.cxx.brackets import (
    Group,
    Item,
    follows_launch,
    holds_statements,
    launched_name,
    nest,
    opens_launch,
    text_at,
)
from ci_matrix.cxx.conditionals import Node, directives_in, parse_conditionals
from ci_matrix.cxx.readings import readings
from ci_matrix.cxx.statements import NONE_WAITING, Launch, StatementWalker
from ci_matrix.cxx.tables import without_tables
from ci_matrix.cxx.tokens import Directive, Macro, Token, lines_with_comment, macro_of
from ci_matrix.errors import InputError

DEFAULT_CHECKS = ("cudaGetLastError", "cudaPeekAtLastError", "*LAUNCH_CHECK")
WAIVER = "no-launch-check"
MAX_EXPANSIONS = 100_000
MAX_WRAPPER_DEPTH = 3
IsCheck = Callable[[str], bool]
_LAUNCH_FUNCTION = re.compile(r"cudaLaunch(Cooperative)?Kernel(Ex|ExC|MultiDevice)?")
_NO_NAME = re.compile("(?!)")
_MAY_LAUNCH = re.compile(r"<[\s\\]*<[\s\\]*<|cudaLaunch")
_DISCARDING: tuple[list[str], ...] = ([], ["::"], ["("], ["(", "::"])  # before a call, as in `(void)`


def unchecked_launches(text: str, checks: Sequence[str] = DEFAULT_CHECKS) -> list[Launch]:
    """`checks` are names of functions or macros, with `*` for any characters."""
    if not _MAY_LAUNCH.search(text):
        return []
    text = without_tables(text)
    try:
        found = _lint_with_wrappers(parse_conditionals(text), checks)
    except RecursionError as error:
        raise InputError("statements or macros are nested too deeply to follow") from error
    waived = lines_with_comment(text, WAIVER)
    return sorted(launch for launch in found if launch.line not in waived)


def _lint_with_wrappers(nodes: list[Node], checks: Sequence[str]) -> set[Launch]:
    """A function of this file that always checks is a check too. Each round finds one more level of them."""
    accepted = re.compile("|".join(map(fnmatch.translate, checks))) if checks else _NO_NAME
    wrappers: set[str] = set()

    def is_check(name: str) -> bool:
        return name in wrappers or bool(accepted.match(name))

    for _ in range(MAX_WRAPPER_DEPTH + 1):
        unchecked, found = _lint(nodes, is_check)
        if not unchecked or found <= wrappers:
            break
        wrappers |= found
    return unchecked


def _lint(nodes: list[Node], is_check: IsCheck) -> tuple[set[Launch], set[str]]:
    """Gives the unchecked launches, and the names of the functions that always check."""
    definitions = map(macro_of, directives_in(nodes))
    macros = [macro for macro in definitions if macro]
    launchers = _macros_that_matter(macros, lambda name: False).keys()
    used: set[int] = set()
    versions = readings(
        nodes,
        must_read=lambda own: _holds_launch(own, launchers),
        prefer=lambda own: any(isinstance(node, Token) and is_check(node.text) for node in own),
    )
    linters = [_Linter(reading, is_check, used) for reading in versions]
    for linter in linters:
        linter.read_unused_macros()
    unchecked = {launch for linter in linters for launch in linter.unchecked}
    wrappers = {name for linter in linters for name, checks in linter.always_checks.items() if checks}
    return unchecked, wrappers


def _holds_launch(nodes: list[Node], launchers: Set[str]) -> bool:
    lines = [node.tokens for node in nodes if isinstance(node, Directive)]
    code = [node for node in nodes if isinstance(node, Token)]
    if any(token.text in launchers for token in code):
        return True
    return _launches(code) or any(map(_launches, lines))


def _launches(tokens: Sequence[Token]) -> bool:
    for at, token in enumerate(tokens):
        if opens_launch(tokens, at) or _LAUNCH_FUNCTION.fullmatch(token.text):
            return True
    return False


def _macros_that_matter(macros: list[Macro], is_check: IsCheck) -> dict[str, list[Macro]]:
    """The definitions of each macro that launches or checks, itself or through another."""
    users: dict[str, set[str]] = {}
    for macro in macros:
        for token in macro.body:
            users.setdefault(token.text, set()).add(macro.name)
    queue = [name for name in users if is_check(name)]
    queue += [macro.name for macro in macros if _launches(macro.body)]
    chosen: dict[str, list[Macro]] = {}
    while queue:
        name = queue.pop()
        if name not in chosen:
            chosen[name] = []
            queue.extend(users.get(name, ()))
    for macro in macros:
        if macro.name in chosen:
            chosen[macro.name].append(macro)
    return chosen


class _Linter(StatementWalker):
    def __init__(self, reading: list[Token | Directive], is_check: IsCheck, used: set[int]) -> None:
        """Reads the code. `used` gathers the lines of the macros that any reading expands."""
        super().__init__()
        definitions = (macro_of(item) for item in reading if isinstance(item, Directive))
        macros = [macro for macro in definitions if macro]
        self._macros = _macros_that_matter(macros, is_check)
        self._is_check = is_check
        self._used = used
        self._expanding: list[Token] = []
        self._expansions = 0
        self._checks_met = 0
        self.always_checks: dict[str, bool] = {}  # for each function; overloads must all check
        code = nest(item for item in reading if isinstance(item, Token))
        self.unchecked |= self.body(code, in_function=False)

    def read_unused_macros(self) -> None:
        """A macro that only other files use has to hold its own check. Later ones may use earlier ones."""
        macros = [macro for definitions in self._macros.values() for macro in definitions]
        for macro in sorted(macros, key=lambda macro: -macro.line):
            if macro.line not in self._used:
                self._expanding = [Token("name", macro.name, macro.line, 0)]
                self.unchecked |= self.body(nest(macro.body))

    def function(self, name: str, items: Sequence[Item]) -> None:
        """A made-up launch of the caller's goes in with it, to see whether every path checks that one."""
        callers_launch = Launch(0, id(items), name)
        checks_before = self._checks_met
        still_waiting = self.body(items, waiting=frozenset([callers_launch]))
        self.unchecked |= still_waiting
        checks = self._checks_met > checks_before and callers_launch not in self.unchecked
        self.unchecked.discard(callers_launch)
        self.always_checks[name] = checks and self.always_checks.get(name, True)

    def expression(self, items: Sequence[Item], *, is_statement: bool = False) -> None:
        configured: Launch | None = None  # it starts once its arguments have been evaluated
        for at, item in enumerate(items):
            if isinstance(item, Group):
                self._group(item, holds_statements(items, at))
                if configured and follows_launch(items, at):
                    self._launch(configured)
                    configured = None
            elif opens_launch(items, at):
                if configured:
                    self._launch(configured)
                configured = Launch(item.line, item.offset, launched_name(items, at))
            self._call_ending_at(items, at, is_statement)
        if configured:
            self._launch(configured)

    def _group(self, group: Group, has_statements: bool) -> None:
        if not has_statements:
            self.expression(group.items)
        elif group.text == "{":  # a lambda, or a block given to a macro: its caller may do the check
            self.waiting |= self.body(group.items)
        else:  # statements given to a macro
            self.block(group.items)

    def _call_ending_at(self, items: Sequence[Item], at: int, is_statement: bool) -> None:
        """A name takes effect after its arguments, so that a check may wrap a launch."""
        has_arguments = items[at].text == "("
        start = at - 1 if has_arguments else at
        name = items[max(start, 0)]
        awaits_arguments = not has_arguments and text_at(items, at + 1) == "("
        if not isinstance(name, Token) or name.kind != "name" or awaits_arguments:
            return
        if has_arguments and _LAUNCH_FUNCTION.fullmatch(name.text):
            # These functions return the error, so using the result is a check.
            is_discarded = is_statement and start < 3 and [item.text for item in items[:start]] in _DISCARDING
            self._launch(Launch(name.line, name.offset, name.text) if is_discarded else None)
        elif self._is_check(name.text):
            if has_arguments or name.text.isupper() or self._macros.get(name.text):
                self.waiting = NONE_WAITING
                self._checks_met += 1
        elif self._macros.get(name.text):
            self._expand(name)

    def _launch(self, launch: Launch | None) -> None:
        """An error fetched from here on could be either kernel's, so the earlier one went unchecked."""
        self.unchecked |= self.waiting
        self.waiting = frozenset([launch] if launch else [])

    def _expand(self, name: Token) -> None:
        if any(name.text == outer.text for outer in self._expanding):
            return
        self._expansions += 1
        if self._expansions > MAX_EXPANSIONS:
            raise InputError(f"macros expand more than {MAX_EXPANSIONS:,} times")
        self._expanding.append(name)
        definitions = self._macros[name.text]
        earlier = bisect_right(definitions, self._expanding[0].line, key=lambda macro: macro.line)
        macro = definitions[max(earlier - 1, 0)]
        self._used.add(macro.line)
        self.block(nest(macro.body))
        self._expanding.pop()
