"""Tokens nested by their brackets, which is all the parsing that the launch lint needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ci_matrix.cxx.tokens import Token

_OPENER_OF = {")": "(", "]": "[", "}": "{"}
_CONTROL = ("if", "for", "while", "do", "switch", "try")
_LONGEST_LAMBDA_HEAD = 20


@dataclass(frozen=True)
class Group:
    text: str  # the opening bracket
    items: list["Item"] = field(default_factory=list)


Item = Token | Group


def nest(tokens: Iterable[Token]) -> list[Item]:
    """Unbalanced brackets are usual in macros, so a stray one is dropped and a missing one supplied."""
    unclosed = [Group("")]
    for token in tokens:
        if token.text in ("(", "[", "{"):
            group = Group(token.text)
            unclosed[-1].items.append(group)
            unclosed.append(group)
        elif token.text not in _OPENER_OF:
            unclosed[-1].items.append(token)
        else:
            while token.text == "}" and unclosed[-1].text in ("(", "["):
                unclosed.pop()
            if unclosed[-1].text == _OPENER_OF[token.text]:
                unclosed.pop()
    return unclosed[0].items


def text_at(items: Sequence[Item], index: int) -> str:
    return items[index].text if 0 <= index < len(items) else ""


def is_name(items: Sequence[Item], index: int) -> bool:
    return text_at(items, index).isidentifier()


def opens_lambda(items: Sequence[Item], index: int) -> bool:
    """Whether this is a capture list, and not a subscript or an attribute."""
    group = items[index]
    if not isinstance(group, Group) or group.text != "[" or text_at(group.items, 0) == "[":
        return False
    before = text_at(items, index - 1)
    return before == "return" or not (before.isidentifier() or before in ("(", "[", "]"))


def holds_statements(items: Sequence[Item], index: int) -> bool:
    """Whether the group, within an expression, is code and not a list of values."""
    group = items[index]
    assert isinstance(group, Group)
    if any(item.text == ";" for item in group.items):
        return True
    if group.text != "{":
        return False
    if text_at(group.items, 0) in _CONTROL:
        return True
    just_before = range(max(index - _LONGEST_LAMBDA_HEAD, 0), index)
    return any(opens_lambda(items, at) for at in just_before)


def opens_launch(items: Sequence[Item], index: int) -> bool:
    """`<<<`, also as `<< <`, which Visual Studio makes of it, but not in `operator<< <T>`."""
    if not items[index].text.startswith("<"):
        return False
    if text_at(items, index - 1) in ("operator", "<", "<<"):
        return False
    opening = "".join(item.text for item in items[index : index + 3])
    return opening.startswith("<<<")


def follows_launch(items: Sequence[Item], index: int) -> bool:
    before = items[max(index - 3, 0) : index]
    return "".join(item.text for item in before).endswith(">>>")


def launched_name(items: Sequence[Item], index: int) -> str:
    """The kernel's name before the `<<<` at `index`, less any template arguments."""
    depth = 0
    for item in reversed(items[max(index - 500, 0) : index]):
        depth += {">": 1, ">>": 2, "<": -1}.get(item.text, 0)
        if depth == 0 and item.text != "<":
            return item.text if item.text.isidentifier() else ""
    return ""
