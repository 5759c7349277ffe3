"""Rules as values, which `loading` reads. `docs/reference/triage-rules.md` describes the fields."""

from dataclasses import dataclass
from enum import IntEnum

UNRECOGNISED = "unrecognised"
# When several rules of one rank match a line, the earlier category wins.
CATEGORIES = (
    "disk-full",
    "out-of-memory",
    "network",
    "msbuild-integration",
    "host-compiler",
    "gpu-arch",
    "driver",
    "toolkit-missing",
    "missing-component",
    "gpu-fault",
    "timeout",
    "link-error",
    "compile-error",
    "configure-error",
    "test-failure",
    UNRECOGNISED,
)


class Rank(IntEnum):
    """How near to the root cause a line is. Within a rank, the earlier line is nearer."""

    CAUSE = 0
    ERROR = 1  # says what is wrong, but a more exact cause may be printed near it
    SYMPTOM = 2  # says only that something went wrong
    HINT = 3  # passing logs have it too, so it counts only in a failed log that nothing else explains
    GUESS = 4  # a loose pattern, tried only on the last lines of such a log


@dataclass(frozen=True, eq=False)
class Rule:
    """A kind of line. Without a category it is a marker, which tells how the job is going."""

    name: str
    match: tuple[str, ...]
    examples: tuple[str, ...]
    unless: tuple[str, ...] = ()
    category: str | None = None
    rank: Rank = Rank.CAUSE
    remedy: str = ""
    infrastructure: bool = False
    caused_by: tuple[str, ...] = ()
    next_line: bool = False
    in_warnings: bool = False
    vague: bool = False
    advice: str | None = None
    effect: str | None = None
    forgives: tuple[str, ...] = ()


@dataclass(frozen=True)
class FlakyRule:
    """Failures that come and go whatever the change. It is matched against a failure's line and test."""

    name: str
    match: tuple[str, ...]
    examples: tuple[str, ...]
    jobs: tuple[str, ...] = ()


@dataclass(frozen=True)
class RuleBook:
    rules: tuple[Rule, ...]
    flaky: tuple[FlakyRule, ...]


# What a marker's line tells about the job.
EFFECTS = (
    "quiet",  # alarming words on this line mean nothing
    "quiet-next",  # as "quiet", and also on the lines after it that are indented further
    "mention",  # alarming words within this match are only a name or a quotation
    "tool-failed",  # what came before was real
    "test-begins",  # as "tool-failed", and the lines that follow belong to this failed test
    "test-ends",  # as "tool-failed", and the lines before it belong to this failed test
    "no-test",  # the lines that follow belong to no failed test
    "job-failed",  # nothing later takes this back
    "passed",  # what came before, and made no tool fail, was harmless
    "retrying",  # as "passed", but a later line may still blame what came before
    "passed-again",  # this test failed earlier, and has now passed
    "step",  # the step before has passed, unless the job has failed
    "stage",  # names the step, and says nothing of the one before
    "job-passed",
    "cuda-version",
)
# The subjects on which the catalog can give a more exact remedy than a rule's own.
ADVICE = ("compiler", "architecture", "driver", "component")
