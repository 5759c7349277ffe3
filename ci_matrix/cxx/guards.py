"""Which `#if` branches of a file are compiled, given what is known of the macros at its start."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from pathlib import Path
from typing import NamedTuple

from ci_matrix.cxx.conditionals import Branch, Conditional, Node, conditionals_in
from ci_matrix.cxx.includes import IncludeGraph, Source
from ci_matrix.cxx.macros import NO, YES, Fact, Macros, Meaning, Verdict, judge
from ci_matrix.cxx.scopes import Scope
from ci_matrix.cxx.tokens import Directive
from ci_matrix.errors import InputError

MAX_READS = 16  # of one header, since nested alternatives multiply
MAX_INCLUDE_DEPTH = 400  # gcc and clang stop at 200
# With more macros than this already set, reading a header again is cheaper than looking it up.
_MAX_MACROS_IN_A_KEY = 48


@dataclass(frozen=True)
class Reading:
    """One run of the preprocessor over a file."""

    branches: dict[Branch, Verdict]  # one that is absent is not compiled
    includes_watched: bool  # whether it is sure to include one of the watched headers


class _Effect(NamedTuple):
    """What including a header does."""

    scope: Scope
    includes_watched: bool


class Sources:
    """Files and their headers. A header is read once for each state of the macros that it mentions."""

    def __init__(
        self, files: Iterable[Path], given: Macros | None = None, watched: re.Pattern[str] | None = None
    ) -> None:
        """`given` holds for every reading. `watched` matches names of headers that are not followed."""
        self._given = given or {}
        self._graph = IncludeGraph(files, self._given)
        self._effects: dict[Hashable, _Effect] = {}
        includes_watched = {}
        for source in self._graph.sources:
            named = source.outside_headers.items()
            source.outside_headers = {
                line: name for line, name in named if watched and watched.fullmatch(name)
            }
            includes_watched[source] = bool(source.outside_headers)
        self._may_include_watched = self._graph.through_headers(includes_watched)

    def headers_first(self, files: Iterable[Path]) -> list[Path]:
        """Order the files so that each finds its headers already read."""
        places = {source: place for place, source in enumerate(self._graph.sources)}
        return sorted(files, key=lambda file: places[self._graph[file]])

    def branches(self, file: Path) -> list[Branch]:
        """List the branches that some build is meant to compile: not `#if 0`, nor one that has `#error`."""
        return list(_intended_branches(self._graph[file].nodes))

    def relevant_macros(self, file: Path, names: Iterable[str], *, watch: bool = False) -> set[str]:
        """Pick the macros on which a reading of the file can depend."""
        source = self._graph[file]
        numbers = self._graph.macro_numbers
        mentioned = source.all_mentioned if self._needs_headers(source, watch) else source.tested
        return {name for name in names if name in numbers and mentioned >> numbers[name] & 1}

    def read(self, file: Path, macros: Macros, *, watch: bool = False) -> Reading:
        """Read a file under the given macros. With `watch`, also look for the watched headers."""
        source = self._graph[file]
        start = Scope(self._graph)
        for name, meaning in {**macros, **self._given}.items():
            if name in self._graph.macro_numbers:
                start[name] = meaning
        scope = Scope(self._graph, start)
        scope.files = 1 << source.number

        reader = _Reader(self._graph, self._effects, source, start, follow=self._needs_headers(source, watch))
        try:
            includes_watched = reader.walk(source, source.nodes, scope, YES)
        except RecursionError as error:
            message = f"its headers are nested too deeply to follow: the limit is {MAX_INCLUDE_DEPTH} levels"
            raise InputError(message, place=str(file)) from error
        return Reading(reader.branches, watch and includes_watched)

    def _needs_headers(self, source: Source, watch: bool) -> bool:
        if watch and self._may_include_watched[source]:
            return True
        return any(header.all_changed & source.tested for header in source.headers.values())


class _Reader:
    """Each method that reads says whether that code is sure to include a watched header."""

    def __init__(
        self,
        graph: IncludeGraph,
        effects: dict[Hashable, _Effect],
        root: Source,
        start: Scope,
        *,
        follow: bool,
    ) -> None:
        self._graph = graph
        self._effects = effects
        self._root = root
        self._start = start
        self._follow = follow
        self._reads: Counter[Source] = Counter()
        self._depth = 0
        self.branches: dict[Branch, Verdict] = {}

    def walk(self, source: Source, nodes: list[Node], scope: Scope, reached: Verdict) -> bool:
        includes_watched = False
        for node in nodes:
            if isinstance(node, Conditional):
                includes_watched |= self._conditional(source, node, scope, reached)
            elif change := source.changes.get(node.line):
                name, meaning = change
                scope[name] = meaning
            elif self._follow and (header := source.headers.get(node.line)):
                includes_watched |= self._include(header, scope)
            else:
                includes_watched |= node.line in source.outside_headers
        return includes_watched

    def _include(self, header: Source, scope: Scope) -> bool:
        """A header counts once on each path through the branches, as if it had a guard."""
        if scope.files >> header.number & 1:
            return False
        before = self._start if header.is_self_contained else scope
        key = self._state_before(header, before)
        effect = self._effects.get(key)
        if effect is None:
            if self._reads[header] == MAX_READS:
                return False
            if self._depth == MAX_INCLUDE_DEPTH:
                raise RecursionError
            self._reads[header] += 1
            inner = Scope(self._graph, before)
            inner.files |= 1 << header.number
            self._depth += 1
            effect = _Effect(inner, self.walk(header, header.nodes, inner, YES))
            self._depth -= 1
            inner.outer = None
            inner.files &= header.all_files
            if key is not None:
                self._effects[key] = effect
        scope.add_header(effect.scope)
        return effect.includes_watched

    def _state_before(self, header: Source, scope: Scope) -> Hashable | None:
        """All on which the header's effect can depend; None if that is too much to be worth keeping."""
        macros = scope.known & header.all_mentioned
        files = scope.files & header.all_files
        if scope is not self._start and macros.bit_count() + files.bit_count() > _MAX_MACROS_IN_A_KEY:
            return None
        return header, files, macros, *(scope[name] for name in self._graph.names_in(macros))

    def _conditional(self, source: Source, conditional: Conditional, scope: Scope, reached: Verdict) -> bool:
        none_taken = YES
        outcomes: list[Scope] = []
        for branch in conditional.branches:
            holds = judge(branch.directive, scope)
            taken = none_taken & holds
            if taken != NO and source is self._root:
                self.branches[branch] = reached & taken
            if taken.holds:
                return self.walk(source, branch.body, scope, reached)
            if taken != NO:
                outcomes.append(Scope(self._graph, scope))
                self.walk(source, branch.body, outcomes[-1], reached & taken)
            none_taken &= ~holds
            if none_taken == NO:
                break
        else:
            outcomes.append(Scope(self._graph, scope))

        changed = self._graph.names_in(reduce(or_, (outcome.changed for outcome in outcomes)))
        for name in changed:
            scope[name] = _common({outcome.get(name, Fact.UNKNOWN) for outcome in outcomes})
        scope.files = reduce(and_, (outcome.files for outcome in outcomes))
        return False


def _common(meanings: set[Meaning]) -> Meaning:
    """What is known of a macro after branches that may each have been taken."""
    if len(meanings) == 1:
        return meanings.pop()
    return Fact.DEFINED if meanings.isdisjoint([Fact.UNKNOWN, Fact.UNDEFINED]) else Fact.UNKNOWN


def _intended_branches(nodes: list[Node]) -> Iterator[Branch]:
    for conditional in conditionals_in(nodes):
        for branch in conditional.branches:
            stops = any(isinstance(node, Directive) and node.name == "error" for node in branch.body)
            if not stops and not branch.is_commented_out:
                yield branch
                yield from _intended_branches(branch.body)
