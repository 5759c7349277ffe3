"""Checking `${{ }}` expressions. For one bad expression GitHub refuses the whole workflow file."""

import re

from ci_matrix.errors import InputError, suggest

MAX_LENGTH = 21_000

# The contexts and functions that GitHub offers in each place.
_ANYWHERE = (
    *("github", "inputs", "vars", "needs", "strategy", "matrix"),
    *("contains()", "startsWith()", "endsWith()", "format()", "join()", "toJSON()", "fromJSON()", "case()"),
)
_ON_THE_RUNNER = ("env", "runner", "steps", "job", "hashFiles()")
IN_LABEL = _ANYWHERE
IN_JOB = (*_ANYWHERE, "secrets")
IN_STEP = (*IN_JOB, *_ON_THE_RUNNER)
IN_CONDITION = (*_ANYWHERE, *_ON_THE_RUNNER, "success()", "failure()", "always()", "cancelled()")

EMBEDDED = re.compile(r"\$\{\{((?:'[^']*'|[^'}])*)\}\}")
_LITERAL = re.compile(r"(?:'[^']*')+|(?<![\w.-])(?:[-+]?\d[\w.+-]*|(?:true|false|null)(?![\w-]))")
_PROPERTY = re.compile(r"\.\s*(?:[A-Za-z_][\w-]*|\*)|\[\s*\*\s*\]")
_NAME = re.compile(r"([A-Za-z_][\w-]*)\s*(\(?)")
# With 0 for a value, @ for a property and F for a function, each of these is again a value.
_VALUE = re.compile(r"F\((?:0(?:,0)*)?\)|(?<!F)\(0\)|0(?:@|\[0\])+|!+0|0(?:(?:[=!<>]=|[<>]|&&|\|\|)0)+")
_MAX_REDUCTIONS = 200  # GitHub allows a depth of 50


def check_text(text: str, offered: tuple[str, ...] | None) -> None:
    """For text in which expressions are embedded. With None for `offered`, only their form is checked."""
    if "${{" in EMBEDDED.sub("", text):
        raise InputError(f"has an expression that is not closed: {text!r}")
    if "${{" in text and len(text) > MAX_LENGTH:
        raise InputError(f"has an expression in {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    for expression in EMBEDDED.findall(text):
        check_expression(expression.strip(), offered)


def check_expression(expression: str, offered: tuple[str, ...] | None) -> None:
    if len(expression) > MAX_LENGTH:
        raise InputError(f"has {len(expression):,} characters, and the limit is {MAX_LENGTH:,}")
    without_literals = _LITERAL.sub(" 0 ", expression)
    skeleton = _PROPERTY.sub("@", without_literals)
    if not _is_one_value(_NAME.sub(lambda name: "F(" if name[2] else "0", skeleton)):
        hint = "Strings take single quotes, and the operators are ! < <= > >= == != && ||."
        raise InputError(f"has a malformed expression, {expression!r}", hint=hint)
    if offered is None:
        return
    for name, call in _NAME.findall(skeleton):
        _check_offered(f"{name}()" if call else name, offered)
    if key := re.search(r"(?i)(?<![\w.-])matrix\.(?!shard\b)[\w-]+", without_literals):
        hint = "Each build is a job of its own. Use a function of the build, or a CI_MATRIX_ variable."
        raise InputError(f"uses {key[0]}, which would be empty", hint=hint)


def _is_one_value(skeleton: str) -> bool:
    skeleton = "".join(skeleton.split())
    for _ in range(_MAX_REDUCTIONS):
        skeleton, count = _VALUE.subn("0", skeleton)
        if not count:
            break
    return skeleton == "0"


def _check_offered(name: str, offered: tuple[str, ...]) -> None:
    if name.lower() in map(str.lower, offered):
        return
    if name.lower() in map(str.lower, IN_STEP):
        is_condition = offered == IN_CONDITION
        hint = "Put it in env, and test env.NAME." if is_condition else "It works in a Step's env and inputs."
    else:
        hint = suggest(name, offered)
    raise InputError(f"uses {name}, which GitHub does not offer there", hint=hint)
