"""What a facts file may hold. Each check takes a value as it was written, and returns it as stored.

Scalars arrive as text, so 13.10 stays 13.10 whether or not it was quoted.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ci_matrix.catalog.archs import parse_archs
from ci_matrix.catalog.compilers import parse_compiler
from ci_matrix.catalog.facts import CPUS, PLATFORMS, SYSTEMS
from ci_matrix.catalog.libraries import LIBRARIES
from ci_matrix.catalog.torch import TORCH_PLATFORMS
from ci_matrix.catalog.versions import dotted, is_older, parse_driver, parse_version
from ci_matrix.errors import InputError, suggest

Check = Callable[[Any], Any]


class FactError(InputError):
    """A mistake, with the keys that lead to it."""

    keys: tuple[str, ...] = ()


@contextmanager
def under(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        located = FactError(error.message, hint=error.hint)
        located.keys = (key, *getattr(error, "keys", ()))
        raise located from None


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError("needs a value" if value in (None, "") else "must be a single value")
    return " ".join(value.split())


def matching(pattern: str, what: str) -> Check:
    def check(value: Any) -> str:
        if not re.fullmatch(pattern, text(value)):
            raise InputError(f"{text(value)!r} is not {what}")
        return text(value)

    return check


def choice(*choices: str) -> Check:
    def check(value: Any) -> str:
        if (word := text(value).lower()) not in choices:
            raise InputError(f"{text(value)!r} is not known here", hint=suggest(word, choices))
        return word

    return check


def mapping(key_check: Check, value_check: Check) -> Check:
    return lambda value: _checked_mapping(value, key_check, lambda key: value_check)


def record(**fields: Check) -> Check:
    return lambda value: _checked_mapping(value, choice(*fields), fields.__getitem__)


def _checked_mapping(value: Any, key_check: Check, check_for: Callable[[str], Check]) -> dict[str, Any]:
    if not isinstance(value, Mapping | None):
        raise InputError("must be a mapping of names to values")
    checked = {}
    for written, item in (value or {}).items():
        with under(written):
            if (key := key_check(written)) in checked:
                raise InputError("is given twice")
            checked[key] = check_for(key)(item)
    return checked


def listing(item_check: Check) -> Check:
    def check(value: Any) -> list[Any]:
        items = value if isinstance(value, list) else [value]
        return [item_check(item) for item in items]

    return check


def _integer(value: Any) -> int:
    return int(matching("[0-9]{1,9}", "a whole number")(value))


def _flag(value: Any) -> bool:
    return choice("true", "false", "yes", "no")(value) in ("true", "yes")


def _price(value: Any) -> float:
    try:
        price = float(text(value).removeprefix("$"))
    except ValueError:
        price = math.nan
    if not 0 <= price < math.inf:
        raise InputError(f"{value!r} is not a price", hint="Write US dollars for a minute, such as 0.052.")
    return price


def _version(value: Any) -> str:
    return dotted(parse_version(text(value)))


def _driver(value: Any) -> str:
    parse_driver(text(value))
    return text(value).lstrip("Rr")


def _compiler(value: Any) -> str:
    compiler = parse_compiler(text(value))
    if compiler.year:
        raise InputError(f"{compiler} is too coarse here", hint="Name the toolset, such as msvc-14.29.")
    return str(compiler)


def _toolset(value: Any) -> str:
    number = text(value).lower().removeprefix("msvc-")
    compiler = parse_compiler(_compiler(f"msvc-{number}"))
    return dotted(compiler.version[:2])


def _archs(value: Any) -> str:
    archs = parse_archs(listing(text)(value))
    if all(arch.suffix for arch in archs):
        raise InputError("needs at least one architecture with no suffix")
    return " ".join(arch.name for arch in archs)


def _torch_archs(value: Any) -> str:
    return " ".join(arch.torch for arch in parse_archs(listing(text)(value)))


def _standards(value: Any) -> list[int]:
    if not (standards := sorted(listing(_integer)(value))):
        raise InputError("needs at least one standard")
    return standards


def _capability(value: Any) -> str:
    archs = parse_archs([text(value)])
    if len(archs) != 1:
        raise InputError(f"{value!r} is not one architecture", hint="Write it as 8.6 or sm_86.")
    return f"{archs[0].sm // 10}.{archs[0].sm % 10}"


def _limits(least: int, most: int, what: str) -> Check:
    def check(value: Any) -> list[int]:
        ends: list[int] = listing(_integer)(value)
        if len(ends) != 2 or not least <= ends[0] <= ends[1] <= most:
            raise InputError(f"must be [oldest, newest], as {what}")
        return ends

    return check


def _span(end_check: Check) -> Check:
    """[first, last], where either may be null; a single value is both."""

    def check(value: Any) -> list[str | None]:
        written = value if isinstance(value, list) else [value, value]
        if len(written) != 2 or written == [None, None]:
            raise InputError("must be one value or [first, last], where null leaves an end open")
        first, last = (end and end_check(end) for end in written)
        if first and last:
            first_family, _, low = first.rpartition("-")
            last_family, _, high = last.rpartition("-")
            if first_family != last_family or is_older(parse_version(high), parse_version(low)):
                raise InputError(f"nothing lies from {first} to {last}")
        return [first, last]

    return check


def _checksum(digits: int) -> Check:
    return lambda value: matching(f"[0-9a-f]{{{digits}}}", f"{digits} hexadecimal digits")(
        text(value).lower()
    )


_LIMITS = {
    "gcc": _limits(1, 99, "major versions, such as [6, 15]"),
    "clang": _limits(1, 99, "major versions, such as [7, 20]"),
    "msvc": _limits(1700, 1999, "values of _MSC_VER, such as [1920, 1949]"),
    "archs": _archs,
    "standards": _standards,
    "disputed": listing(_compiler),
    "driver": mapping(choice(*SYSTEMS), _driver),
    "ptx_driver": lambda value: parse_driver(text(value))[0],
}
_INSTALLER = record(url=matching(r"https?://\S+", "a URL"), sha256=_checksum(64), md5=_checksum(32))
_RELEASE = record(
    **_LIMITS,
    nvcc=_version,
    alias=_version,
    libraries=mapping(choice(*LIBRARIES), _version),
    redist=listing(choice(*PLATFORMS)),
    installers=mapping(choice(*PLATFORMS), _INSTALLER),
)
_IMAGE = record(
    os=choice(*SYSTEMS, "macos"),
    cpu=choice(*CPUS),
    provider=choice("github", "circleci"),
    hosted=_flag,
    state=choice("active", "floating", "deprecated", "retired"),
    ends=text,
    compilers=listing(_compiler),
    glibc=_version,
    gpu=text,
    cost_per_minute=_price,
    resource_class=text,
    machine_image=text,
    vs2019_machine_image=text,
    oldest_python=_version,
    cmake=_version,
    packaged_cuda=_version,
    oldest_apt_cuda=_version,
)
_HAZARD = record(
    message=text,
    severity=choice("warning", "error"),
    if_unsure=choice("warning", "error"),
    os=choice(*SYSTEMS),
    cpu=choice(*CPUS),
    cuda=_span(_version),
    compiler=_span(_compiler),
    glibc=_span(_version),
    std=listing(_integer),
    source=text,
    remedy=text,
    headers=listing(text),
    cure=text,
    supplied=_flag,
    cmake=_span(_version),
    torch=_span(_version),
    suffix=listing(choice("a", "f", "none")),
    gpu=listing(_capability),
    preinstalled=_flag,
)
_CONTAINER = record(
    cuda=_version,
    nvcc=_flag,
    compiler=_compiler,
    glibc=_version,
    checks_driver=_flag,
    state=choice("active", "deleted", "unpublished"),
)
_PART = "(0|[1-9][0-9]{0,2})"
_SERIES = matching(rf"{_PART}\.{_PART}", "a CUDA series, such as 12.8")
_PYTHONS = listing(matching(r"3\.[0-9]{1,2}t?", "a Python version, such as 3.13 or 3.13t"))
_TORCH_BUILD = record(
    platforms=listing(choice(*TORCH_PLATFORMS)), cxx11_abi=_flag, glibc=_version, archs=_torch_archs
)
_TORCH = record(
    builds=mapping(_SERIES, _TORCH_BUILD),
    pypi=_SERIES,
    python=_PYTHONS,
    linux_only_python=_PYTHONS,
    archs=_torch_archs,
    std=_integer,
    least_std=_integer,
    gcc=_version,
    newest_gcc=mapping(_SERIES, _version),
    msvc=_toolset,
    certain=_flag,
)

check_facts = record(
    format=_integer,
    series=mapping(matching(rf"{_PART}\.{_PART}", "a series, such as 13.6"), record(**_LIMITS)),
    releases=mapping(
        matching(rf"{_PART}(\.{_PART}){{2}}", "a full release number, such as 13.6.0"), _RELEASE
    ),
    toolsets=mapping(_toolset, record(year=_integer, min_cuda=_version, preview=_flag)),
    gpus=mapping(text, _capability),
    images=mapping(lambda label: text(label).lower(), _IMAGE),
    torch=mapping(matching(rf"{_PART}(\.{_PART}){{1,2}}", "a PyTorch version, such as 2.9 or 2.9.1"), _TORCH),
    drivers=mapping(text, _driver),
    containers=mapping(lambda pattern: text(pattern).lower(), _CONTAINER),
    compat=mapping(_SERIES, record(drivers=listing(_integer), geforce=_flag)),
    hazards=mapping(text, lambda value: None if value is None else _HAZARD(value)),
)
