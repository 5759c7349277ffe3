"""GitHub's `${{ }}` expressions: the one parser, and what each place in a workflow may use.

For one bad expression GitHub refuses the whole workflow file.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ci_matrix.errors import InputError, suggest

MAX_LENGTH = 21_000
MAX_DEPTH = 50

# The contexts and functions that GitHub offers in each place.
_ANYWHERE = (
    *("github", "inputs", "vars", "needs", "strategy", "matrix"),
    *("contains()", "startsWith()", "endsWith()", "format()", "join()", "toJSON()", "fromJSON()", "case()"),
)
_ON_THE_RUNNER = ("env", "runner", "steps", "job", "hashFiles()")
STATUS_FUNCTIONS = ("success", "failure", "always", "cancelled")
IN_LABEL = _ANYWHERE
IN_JOB = (*_ANYWHERE, "secrets")
IN_STEP = (*IN_JOB, *_ON_THE_RUNNER)
IN_CONDITION = (*_ANYWHERE, *_ON_THE_RUNNER, *(f"{name}()" for name in STATUS_FUNCTIONS))

# For each function, the numbers of arguments that it takes, and how to say so.
_ARGUMENT_COUNTS = {
    **dict.fromkeys(("contains", "startswith", "endswith"), (range(2, 3), "two arguments")),
    **dict.fromkeys(("tojson", "fromjson"), (range(1, 2), "one argument")),
    **dict.fromkeys(("format", "hashfiles"), (range(1, 256), "at least one argument")),
    **dict.fromkeys(STATUS_FUNCTIONS, (range(1), "no argument")),
    "join": (range(1, 3), "one or two arguments"),
    "case": (range(3, 256, 2), "pairs of a condition and a value, and then a default"),
}

EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'}])*)\}\}")
_NAME = re.compile(r"[A-Za-z_][\w-]*")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|0o[0-7]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_TOKEN = re.compile(rf"(?:'[^']*')+|[-+]?\.?\d[\w.+-]*|{_NAME.pattern}|[=!<>]=|&&|\|\||\S")
_OPERATORS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))  # the weakest first
_KEYWORDS = {"true": True, "false": False, "null": None, "NaN": float("nan"), "Infinity": float("inf")}
_END = ""


@dataclass(frozen=True)
class Constant:
    value: str | float | bool | None


@dataclass(frozen=True)
class Context:
    name: str


@dataclass(frozen=True)
class Member:
    owner: "Expression"
    key: "Expression | None"  # None is the `*` filter


@dataclass(frozen=True)
class Call:
    function: str
    arguments: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Operation:
    operator: str
    operands: "tuple[Expression, ...]"


Expression = Constant | Context | Member | Call | Operation


def parse(text: str) -> Expression:
    """Raises InputError for bad syntax, an unknown function or a wrong number of arguments."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    expression = _Parser(text.strip()).whole()
    if max(depth for _, depth in _with_depths(expression)) > MAX_DEPTH:
        raise _too_deep()
    return expression


def parts_of(expression: Expression) -> Iterator[Expression]:
    """The expression and everything inside it."""
    return (part for part, _ in _with_depths(expression))


def check_text(text: str, offered: tuple[str, ...] | None) -> None:
    """Check the expressions embedded in a text. If `offered` is None, only their form is checked."""
    if "${{" in EMBEDDED.sub("", text):
        raise InputError(f"has an expression that is not closed: {text!r}")
    if "${{" in text and len(text) > MAX_LENGTH:
        raise InputError(f"has an expression in {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    for expression in EMBEDDED.findall(text):
        check_expression(expression, offered)


def check_expression(text: str, offered: tuple[str, ...] | None) -> None:
    expression = parse(text)
    if offered is None:
        return
    for part in parts_of(expression):
        match part:
            case Context(name):
                _check_offered(name, offered)
            case Call(function):
                _check_offered(f"{function}()", offered)
            case Member(Context(name), Constant(str(key))) if (
                name.lower() == "matrix" and key.lower() != "shard"
            ):
                hint = "Use a function of the build, or a CI_MATRIX_ variable."
                raise InputError(f"uses {name}.{key}, which would be empty", hint=hint)


def _check_offered(name: str, offered: tuple[str, ...]) -> None:
    if name.lower() in map(str.lower, offered):
        return
    if name.lower() not in map(str.lower, IN_STEP):
        hint = suggest(name, offered)
    elif offered == IN_CONDITION:
        hint = "Put it in env, and test env.NAME."
    else:
        hint = "It works in a Step's env and inputs."
    raise InputError(f"uses {name}, which GitHub does not offer there", hint=hint)


def _with_depths(expression: Expression) -> Iterator[tuple[Expression, int]]:
    pending = [(expression, 1)]
    while pending:
        part, depth = pending.pop()
        yield part, depth
        match part:
            case Member(owner, key):
                pending += [(child, depth + 1) for child in (key, owner) if child]
            case Call(_, children) | Operation(_, children):
                pending += [(child, depth + 1) for child in reversed(children)]


def _too_deep() -> InputError:
    return InputError(f"has an expression that is nested more than {MAX_DEPTH} deep")


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_END, *reversed(_TOKEN.findall(text))]
        self._depth = 0

    def whole(self) -> Expression:
        return self._up_to(_END)

    def _up_to(self, closer: str) -> Expression:
        expression = self._operation()
        self._expect(closer)
        return expression

    def _operation(self, level: int = 0) -> Expression:
        if level == len(_OPERATORS):
            return self._operand()
        left = self._operation(level + 1)
        while operator := self._take(*_OPERATORS[level]):
            right = self._operation(level + 1)
            # A chain of `&&` or of `||` is one operation, however long.
            if isinstance(left, Operation) and left.operator == operator and operator in ("&&", "||"):
                left = Operation(operator, (*left.operands, right))
            else:
                left = Operation(operator, (left, right))
        return left

    def _operand(self) -> Expression:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _too_deep()
        is_negated = self._take("!")
        operand = Operation("!", (self._operand(),)) if is_negated else self._with_members(self._value())
        self._depth -= 1
        return operand

    def _with_members(self, owner: Expression) -> Expression:
        while opener := self._take(".", "["):
            if self._take("*"):
                owner = Member(owner, None)
                if opener == "[":
                    self._expect("]")
            elif opener == "[":
                owner = Member(owner, self._up_to("]"))
            elif _NAME.fullmatch(self._tokens[-1]):
                owner = Member(owner, Constant(self._tokens.pop()))
            else:
                raise self._malformed()
        return owner

    def _value(self) -> Expression:
        token = self._tokens.pop()
        if token == "(":
            return self._up_to(")")
        if token.startswith("'") and len(token) > 1:
            return Constant(token[1:-1].replace("''", "'"))
        if _NUMBER.fullmatch(token):
            has_base = token.startswith(("0x", "0o"))
            number = int(token, 0) if has_base else token
            return Constant(float(number))
        if token in _KEYWORDS:
            return Constant(_KEYWORDS[token])
        if not _NAME.fullmatch(token):
            raise self._malformed()
        return self._call(token) if self._take("(") else Context(token)

    def _call(self, function: str) -> Call:
        if function.lower() not in _ARGUMENT_COUNTS:
            known = [name for name in IN_CONDITION if name.endswith("()")]
            raise InputError(f"uses {function}(), which GitHub does not offer", hint=suggest(function, known))
        arguments = [] if self._tokens[-1] == ")" else [self._operation()]
        while self._take(","):
            arguments.append(self._operation())
        self._expect(")")
        counts, described = _ARGUMENT_COUNTS[function.lower()]
        if len(arguments) not in counts:
            raise InputError(f"calls {function}() wrongly in {self._text!r}", hint=f"It takes {described}.")
        return Call(function, tuple(arguments))

    def _take(self, *tokens: str) -> str | None:
        return self._tokens.pop() if self._tokens[-1] in tokens else None

    def _expect(self, token: str) -> None:
        if self._take(token) is None:
            raise self._malformed()

    def _malformed(self) -> InputError:
        hint = "Strings take single quotes, and the operators are ! < <= > >= == != && ||."
        return InputError(f"has a malformed expression, {self._text!r}", hint=hint)
