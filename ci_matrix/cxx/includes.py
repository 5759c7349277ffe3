"""Source files, the headers that they include, and which macros can matter to each.

Sets of files and of macros are the bits of an integer, so that joining two costs next to nothing
however many headers a project has.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ci_matrix.cxx.conditionals import Branch, Conditional, Node, directives_in, parse_conditionals
from ci_matrix.cxx.macros import Definition, Fact, Macros, Meaning
from ci_matrix.cxx.sources import errors_placed_in
from ci_matrix.cxx.tables import without_tables
from ci_matrix.cxx.tokens import Directive, macro_of
from ci_matrix.system.text import read_user_text

Key = TypeVar("Key", bound=Hashable)
_TESTS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef")


@dataclass(eq=False)
class Source:
    path: Path
    number: int  # its bit in a set of files
    nodes: list[Node] = field(default_factory=list)
    headers: dict[int, "Source"] = field(default_factory=dict)  # by the line of the #include
    changes: dict[int, tuple[str, Meaning]] = field(default_factory=dict)  # by the line of the #define
    outside_headers: dict[int, str] = field(default_factory=dict)  # those that are not followed
    tested: int = 0  # the macros on which its own conditions can depend
    # These take in its headers, and theirs.
    all_files: int = 0
    all_changed: int = 0
    all_mentioned: int = 0
    # Whether its effect is the same wherever it is included, as with most headers.
    is_self_contained: bool = False


class IncludeGraph:
    """A header is followed if quotes name it and it lies beside the file that includes it."""

    def __init__(self, files: Iterable[Path], given: Macros) -> None:
        """`given` are the macros that every file starts with."""
        self._by_path: dict[Path, Source] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}
        self._unread: list[Source] = []
        self._roots = {file: self._source(file) for file in files}
        while self._unread:
            self._read(self._unread.pop())

        self._edges = {source: list(source.headers.values()) for source in self._by_path.values()}
        self.sources = _children_first(self._edges)
        self.macro_names: list[str] = []  # all that can affect a condition
        self.macro_numbers: dict[str, int] = {}
        self._trace_macros(given)

    def __getitem__(self, file: Path) -> Source:
        return self._roots[file]

    def through_headers(self, own: Mapping[Source, int]) -> dict[Source, int]:
        """Join each file's own bits with those of all that it includes."""
        return _propagate(own, self._edges)

    def names_in(self, macros: int) -> Iterator[str]:
        while macros:
            number = macros.bit_length() - 1
            macros ^= 1 << number
            yield self.macro_names[number]

    def _source(self, file: Path) -> Source:
        # A link to a file looks for its headers beside the link.
        key = file.parent.resolve() / file.name
        if key not in self._by_path:
            self._by_path[key] = Source(file, len(self._by_path))
            self._unread.append(self._by_path[key])
        return self._by_path[key]

    def _read(self, source: Source) -> None:
        with errors_placed_in(source.path):
            text = without_tables(read_user_text(source.path))
            nodes = parse_conditionals(text, keep_code=False)
        source.nodes = _without_include_guard(nodes)
        for directive in directives_in(source.nodes):
            if change := _change_of(directive):
                source.changes[directive.line] = change
            elif header := self._header(source.path, directive):
                source.headers[directive.line] = self._by_path.get(header) or self._source(header)
            elif directive.name == "include":
                spelling = "".join(token.text for token in directive.tokens)
                source.outside_headers[directive.line] = spelling.strip('<">')

    def _header(self, file: Path, directive: Directive) -> Path | None:
        if directive.name != "include" or not directive.tokens or directive.tokens[0].text[0] != '"':
            return None
        folder = file.parent
        name = directive.tokens[0].text.strip('"').replace("\\", "/")
        key = (folder, name)
        if key not in self._found:
            self._found[key] = _existing(folder / name)
        return self._found[key]

    def _trace_macros(self, given: Macros) -> None:
        bodies: dict[str, dict[str, None]] = {}
        changes = [change for source in self.sources for change in source.changes.values()]
        for name, meaning in (*given.items(), *changes):
            words = meaning.body if isinstance(meaning, Definition) else ()
            bodies.setdefault(name, {}).update(dict.fromkeys(filter(_is_word, words)))
        # Pasting can spell the name of any macro.
        bodies["##"] = dict.fromkeys(bodies)

        tested = {source: _tested_words(source.nodes) for source in self.sources}
        tested_words = [word for words in tested.values() for word in words]
        self.macro_names = _children_first(bodies, tested_words)
        self.macro_numbers = {name: number for number, name in enumerate(self.macro_names)}
        reached = _reachable_macros(self.macro_numbers, bodies)

        changed = dict.fromkeys(self.sources, 0)
        for source in self.sources:
            for word in tested[source]:
                source.tested |= reached[word]
            source.changes = {
                line: change for line, change in source.changes.items() if change[0] in self.macro_numbers
            }
            for name, _ in source.changes.values():
                changed[source] |= 1 << self.macro_numbers[name]

        all_files = self.through_headers({source: 1 << source.number for source in self.sources})
        all_changed = self.through_headers(changed)
        all_tested = self.through_headers({source: source.tested for source in self.sources})
        for source in self.sources:
            source.all_files = all_files[source]
            source.all_changed = all_changed[source]
            source.all_mentioned = all_changed[source] | all_tested[source]
        _mark_self_contained(changed, reached)


def _mark_self_contained(changed: Mapping[Source, int], reached: Mapping[str, int]) -> None:
    """Such a file alone sets its macros, and includes the files that set the others before it tests them."""
    set_anywhere = set_twice = 0
    for macros in changed.values():
        set_twice |= set_anywhere & macros
        set_anywhere |= macros

    for source, own in changed.items():
        is_self_contained = not own & set_twice
        available = own
        for node in source.nodes:
            if isinstance(node, Conditional):
                lacking = set_anywhere & ~available
                is_self_contained &= not any(reached[word] & lacking for word in _tested_words([node]))
                is_self_contained &= not any(each.line in source.headers for each in directives_in([node]))
            elif header := source.headers.get(node.line):
                # Headers come first here, so in a cycle one is met before it is marked.
                is_self_contained &= header.is_self_contained
                available |= header.all_changed
        source.is_self_contained = is_self_contained


def _is_word(text: str) -> bool:
    return text.isidentifier() or text == "##"


def _tested_words(nodes: list[Node]) -> list[str]:
    words = []
    for directive in directives_in(nodes):
        if directive.name in _TESTS:
            words += [token.text for token in directive.tokens if token.text.isidentifier()]
    return list(dict.fromkeys(words))


def _change_of(directive: Directive) -> tuple[str, Meaning] | None:
    if macro := macro_of(directive):
        return macro.name, Definition.of(macro)
    words = [token.text for token in directive.tokens[:3]]
    if directive.name == "undef" and words:
        return words[0], Fact.UNDEFINED
    if words[:2] == ["pop_macro", "("] and words[2:]:
        return words[2].strip('"'), Fact.UNKNOWN
    return None


def _children_first(edges: Mapping[Key, Iterable[Key]], starts: Iterable[Key] | None = None) -> list[Key]:
    """All that can be reached. Apart from cycles, each comes after what it leads to."""
    order: list[Key] = []
    seen: set[Key] = set()
    roots = iter(edges if starts is None else starts)
    stack: list[tuple[Key | None, Iterator[Key]]] = [(None, roots)]
    while stack:
        node, children = stack[-1]
        child = next((each for each in children if each not in seen), None)
        if child is not None:
            seen.add(child)
            stack.append((child, iter(edges.get(child, ()))))
            continue
        stack.pop()
        if node is not None:
            order.append(node)
    return order


def _propagate(own: Mapping[Key, int], edges: Mapping[Key, Iterable[Key]]) -> dict[Key, int]:
    """Each node's bits with those of all that it leads to. With children first, one pass mostly does it."""
    bits = dict(own)
    is_growing = True
    while is_growing:
        is_growing = False
        for node, before in bits.items():
            after = before
            for child in edges.get(node, ()):
                after |= bits[child]
            if after != before:
                bits[node] = after
                is_growing = True
    return bits


def _reachable_macros(numbers: Mapping[str, int], bodies: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """Map each macro to the bits of itself and of all to which it can expand."""
    if "##" in numbers:
        # Nearly every name is then in play, and a set for each would take too much memory.
        return dict.fromkeys(numbers, (1 << len(numbers)) - 1)
    return _propagate({name: 1 << number for name, number in numbers.items()}, bodies)


def _existing(path: Path) -> Path | None:
    try:
        return path.resolve() if path.is_file() else None
    except (OSError, ValueError):
        return None


def _without_include_guard(nodes: list[Node]) -> list[Node]:
    rest = [
        node for node in nodes if not (isinstance(node, Directive) and node.name in ("pragma", "include"))
    ]
    match rest:
        case [Conditional([branch]) as guard] if _is_include_guard(branch):
            at = nodes.index(guard)
            return [*nodes[:at], *branch.body, *nodes[at + 1 :]]
    return nodes


def _is_include_guard(branch: Branch) -> bool:
    first = branch.body[0] if branch.body else None
    macro = macro_of(first) if isinstance(first, Directive) else None
    if macro is None:
        return False
    if macro.body and len(branch.body) == 1:
        return False  # It is a default value, which the compiler's flags may override.
    words = [token.text for token in branch.directive.tokens if token.text not in ("(", ")")]
    condition = [branch.directive.name, *words]
    return condition in (["ifndef", macro.name], ["if", "!", "defined", macro.name])
