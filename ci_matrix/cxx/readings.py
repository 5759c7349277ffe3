"""A reading is a file with one branch taken of each `#if`. Several together cover all that matters."""

import itertools
from collections.abc import Callable, Iterator

from ci_matrix.cxx.conditionals import Branch, Conditional, Node, conditionals_in
from ci_matrix.cxx.tokens import Directive, Token
from ci_matrix.errors import InputError

MAX_READINGS = 64  # of a large file; a small one may be read until `_FREE_TOKENS` are spent
_FREE_TOKENS = 1_000_000

Predicate = Callable[[list[Node]], bool]  # of a branch's own nodes
_Assumptions = dict[tuple[str, ...], bool]  # for a condition's words, whether it holds


def readings(
    nodes: list[Node], *, must_read: Predicate, prefer: Predicate
) -> Iterator[list[Token | Directive]]:
    """Enough readings for each branch that `must_read` accepts to be in one of them.

    Of an `#if` with no such branch, one that `prefer` accepts is taken. Within a reading, equal conditions
    have the same value.
    """
    unread: set[Branch] = set()
    _find_unread(nodes, must_read, unread)
    longest_chain = _longest_chain(nodes, unread)
    # A reading gets stuck on a branch that contradicts one around it, as a #define between them allows.
    is_stuck = False
    tokens_read = 0
    for count in itertools.count(1):
        before = len(unread)
        assumed = {} if is_stuck else _assumptions(nodes, unread, {})
        reading = list(_read(nodes, unread, assumed, prefer))
        tokens_read += len(reading)
        yield reading
        if not unread:
            return
        # One chain of #elif shows at once how many readings it will take.
        needed = max(count, longest_chain)
        tokens_per_reading = tokens_read // count + longest_chain
        if needed > MAX_READINGS and needed * tokens_per_reading > _FREE_TOKENS:
            raise InputError(
                f"it has launches in more than {MAX_READINGS} #if branches that exclude each other"
            )
        is_stuck = len(unread) == before


def _reachable_branches(conditional: Conditional) -> Iterator[Branch]:
    for branch in conditional.branches:
        if not branch.is_commented_out:
            yield branch
        if [token.text for token in branch.directive.tokens] in (["1"], ["true"]):
            return


def _find_unread(nodes: list[Node], must_read: Predicate, unread: set[Branch]) -> bool:
    """Adds the branches that have to be read to `unread`, and says whether these nodes have to be."""
    inner = (branch for conditional in conditionals_in(nodes) for branch in _reachable_branches(conditional))
    found = [branch for branch in inner if _find_unread(branch.body, must_read, unread)]
    unread.update(found)
    return bool(found) or must_read(nodes)


def _longest_chain(nodes: list[Node], unread: set[Branch]) -> int:
    longest = 0
    for conditional in conditionals_in(nodes):
        branches = [branch for branch in conditional.branches if branch in unread]
        length = sum(max(1, _longest_chain(branch.body, unread)) for branch in branches)
        longest = max(longest, length)
    return longest


def _assumptions(nodes: list[Node], unread: set[Branch], assumed: _Assumptions) -> _Assumptions:
    """Yield the assumptions that lead to unread branches, the earlier branches first."""
    for conditional in conditionals_in(nodes):
        candidates = (branch for branch in _consistent_branches(conditional, assumed) if branch in unread)
        chosen = next(candidates, None)
        if chosen is None:
            continue
        # The chosen branch's condition holds, and those of the branches before it do not.
        for branch in conditional.branches:
            words, is_positive = _condition(branch.directive)
            if words:
                assumed[words] = is_positive if branch is chosen else not is_positive
            if branch is chosen:
                break
        _assumptions(chosen.body, unread, assumed)
    return assumed


def _consistent_branches(conditional: Conditional, assumed: _Assumptions) -> Iterator[Branch]:
    for branch in _reachable_branches(conditional):
        words, is_positive = _condition(branch.directive)
        if assumed.get(words, is_positive) == is_positive:
            yield branch
            if words in assumed:
                return


def _condition(directive: Directive) -> tuple[tuple[str, ...], bool]:
    """The same words for `#ifdef A`, `#ifndef A` and `#if !defined(A)`; none for `#else`."""
    words = tuple(token.text for token in directive.tokens)
    if directive.name.endswith("def"):
        return ("defined", *words), not directive.name.endswith("ndef")
    bare = tuple(word for word in words if word not in ("(", ")", "!"))
    if len(bare) == 1 or (len(bare) == 2 and bare[0] == "defined"):
        return bare, words.count("!") % 2 == 0
    if directive.name == "else":
        return (), True
    return words, True


def _read(
    nodes: list[Node], unread: set[Branch], assumed: _Assumptions, prefer: Predicate
) -> Iterator[Token | Directive]:
    for node in nodes:
        if not isinstance(node, Conditional):
            yield node
            continue
        possible = list(_consistent_branches(node, assumed))
        if not possible:
            continue
        wanted = [branch for branch in possible if branch in unread]
        wanted = wanted or [branch for branch in possible if prefer(branch.body)]
        taken = (wanted or possible)[0]
        yield from _read(taken.body, unread, assumed, prefer)
        if all(unread.isdisjoint(inner.branches) for inner in conditionals_in(taken.body)):
            unread.discard(taken)
