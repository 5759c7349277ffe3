"""One line of a log: without what CI services and build tools put in front, and decoded for people."""

import re

from ci_matrix.system.redact import redact
from ci_matrix.system.text import decode_text

MAX_LINE_CHARACTERS = 2000
_CLOCK = rb"\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_TIMESTAMP = rb"(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?%s(?:Z|[+-]\d\d:?\d\d| UTC)?" % _CLOCK
_GH_COLUMNS = rb"[^\t]{1,200}\t(?P<step>[^\t]{1,200})\t(?=(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT)"
_PREFIXES = (
    rb"\xef\xbb\xbf|[\xfe\xff\x01-\x08]+",  # a BOM, stray bytes
    rb"[\x80-\xff]{0,8}%s(?: \d\d[OE][ +]|:? |$)" % _TIMESTAMP,
    rb"\[%s\](?:[ iWE]?:)?" % _TIMESTAMP,  # Jenkins, AppVeyor, TeamCity
    rb"#\d+ \d+\.\d+(?: |$)",  # BuildKit
    rb"\d+\.\d{2,3} ",  # BuildKit again, where it sums a failure up
    rb"cargo:warning=",  # a compiler's output, from a Cargo build script
    rb"\xe2\x94\x82(?: |$)",  # the box that rattler-build draws
    rb"\d+(?::\d+)?>",  # MSBuild
    rb"\d{1,5}:(?: |$)",  # ctest --verbose
    rb"\[(?:rank\d+\]:|\d+,\d+\]<std\w+>:|(?:build|CMake|cmake|ctest)\])",  # torchrun, MPI, IDEs
    rb"\[(?:Step \d+/\d+\]|[^\]]{1,80}\] +\|)",  # TeamCity, act
    rb"[\w.-]{1,60}[-_]\d+ +\| ",  # docker compose
    rb"==> [a-z][\w.-]{1,60}: ",  # Packer, Vagrant
)
_FRONT = re.compile(rb"(?:%s)?(?:\s*(?:%s)){0,6}" % (_GH_COLUMNS, b"|".join(_PREFIXES)))
# The same for RE2, which has no look-ahead and is slowed by counting.
ANY_PREFIXES = r"(?:[^\t]+\t[^\t]+\t)?(?:\s*(?:{}))*\s*".format(
    re.sub(r"\{1,\d+\}", "+", b"|".join(_PREFIXES).decode())
)
_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]")


def strip_prefixes(raw: bytes) -> bytes:
    front = _FRONT.match(raw)
    return raw[front.end() if front else 0 :].strip()


def indentation(raw: bytes) -> int:
    front = _FRONT.match(raw)
    rest = raw[front.end() if front else 0 :]
    return len(rest) - len(rest.lstrip(b" "))


def step_column(raw: bytes) -> str | None:
    """`gh run view --log` puts the job and the step in front of every line."""
    front = _FRONT.match(raw)
    step = front and front["step"]
    return readable(step) if step and step != b"UNKNOWN STEP" else None


def as_last_drawn(raw: bytes) -> bytes:
    """What a terminal is left showing of a progress line, without its prefixes."""
    return strip_prefixes(raw.rstrip(b"\r").rpartition(b"\r")[2])


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def readable(text: bytes, focus: int = 0) -> str:
    """Text that is safe to show, cut if need be to the part around the byte at `focus`."""
    # The cut for masking is wider than the cut for showing, so that it halves no secret that is shown.
    start = max(0, focus - 2 * MAX_LINE_CHARACTERS)
    window = text[start : focus + 4 * MAX_LINE_CHARACTERS]
    line = redact(without_controls(_as_text(window))).strip()
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    before_focus = redact(_as_text(text[start:focus]))
    first = max(0, len(before_focus) - MAX_LINE_CHARACTERS // 4)
    last = first + MAX_LINE_CHARACTERS
    opening = "..." if first else ""
    ending = "..." if last < len(line) else ""
    return opening + line[first:last] + ending


def _as_text(line: bytes) -> str:
    # Each call of decode_text takes half a millisecond, and a log can have 100,000 lines to show.
    return line.decode() if line.isascii() else decode_text(line)
