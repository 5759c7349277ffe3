"""A source file as a tree of `#if` branches."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ci_matrix.cxx.tokens import Directive, Token, scan
from ci_matrix.errors import InputError

MAX_DEPTH = 100
_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else")


@dataclass(frozen=True, eq=False)
class Branch:
    directive: Directive
    previous: Directive | None = None  # that of the branch before, for `#elif` and `#else`
    body: list["Node"] = field(default_factory=list)

    @property
    def is_commented_out(self) -> bool:
        return [token.text for token in self.directive.tokens] in (["0"], ["false"])


@dataclass(frozen=True, eq=False)
class Conditional:
    branches: list[Branch]


Node = Token | Directive | Conditional


def parse_conditionals(text: str, *, keep_code: bool = True) -> list[Node]:
    """A stray `#else` or `#endif` is passed over, and the end of the text closes what is open."""
    root: list[Node] = []
    unclosed: list[Conditional] = []
    body = root
    for item in scan(text):
        if isinstance(item, Token):
            if keep_code:
                body.append(item)
            continue
        _place(item, body, unclosed)
        body = unclosed[-1].branches[-1].body if unclosed else root
    return root


def conditionals_in(nodes: list[Node]) -> Iterator[Conditional]:
    """Yield the outermost conditionals."""
    return (node for node in nodes if isinstance(node, Conditional))


def directives_in(nodes: list[Node]) -> Iterator[Directive]:
    for node in nodes:
        if isinstance(node, Directive):
            yield node
        elif isinstance(node, Conditional):
            for branch in node.branches:
                yield branch.directive
                yield from directives_in(branch.body)


def _place(directive: Directive, body: list[Node], unclosed: list[Conditional]) -> None:
    if directive.name in _OPENING:
        if len(unclosed) == MAX_DEPTH:
            raise InputError(f"#if is nested more than {MAX_DEPTH} deep at line {directive.line}")
        unclosed.append(Conditional([Branch(directive)]))
        body.append(unclosed[-1])
    elif directive.name in _CONTINUING and unclosed:
        branches = unclosed[-1].branches
        branches.append(Branch(directive, previous=branches[-1].directive))
    elif directive.name == "endif" and unclosed:
        unclosed.pop()
    else:
        body.append(directive)
