"""The pieces from which builds, tests and jobs are made."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from ci_matrix.errors import InputError
from ci_matrix.model import expressions
from ci_matrix.model import fields as f
from ci_matrix.model.base import Definition
from ci_matrix.model.cron import parse_cron
from ci_matrix.model.patterns import check_patterns

Values = Mapping[str, str | int | bool]
ProviderKeys = Mapping[str, Any]

_SET_FOR_EACH_SHARD = ("CI_MATRIX_SHARD", "CI_MATRIX_SHARDS", "CI_MATRIX_SMOKE")
_NAMED_SHELLS = ("bash", "sh", "pwsh", "powershell", "cmd", "python")

action_inputs = f.table(
    f.matching(r"[A-Za-z_][A-Za-z0-9_-]*", "the name of an input"), f.live_text(expressions.IN_STEP)
)
provider_keys = f.table(f.line, f.provider_data)
github_keys = f.table(f.line, f.github_data)
processor = f.choice("x64", "arm64", x86_64="x64", amd64="x64", aarch64="arm64")


def environment(offered: tuple[str, ...]) -> f.Converter:
    def converter(value: object) -> dict[str, str]:
        variables: dict[str, str] = f.table(f.variable_name, f.live_text(offered))(value)
        for name, text in variables.items():
            if name.upper() in _SET_FOR_EACH_SHARD:
                raise InputError(f"cannot set {name}", hint="It comes from a Test's shards and smoke.")
            if name.upper() == "PATH" and re.search(r"(?i)\$\{?PATH\b|%PATH%", text):
                hint = 'Extend it in a script: export PATH="folder:$PATH".'
                raise InputError("would lose PATH, as no shell expands these values", hint=hint)
        return variables

    return converter


def _label(value: object) -> str:
    label: str = f.line(value).lower()
    if label == "ciflow/default":
        raise InputError("cannot hold 'ciflow/default'", hint="Write pull_request=True.")
    # A label is also a word in a comment and a part of a tag, and GitHub allows it 50 characters.
    if not re.fullmatch(r"ciflow/[a-z0-9](?:[a-z0-9._+-]{0,41}[a-z0-9+])?", label) or ".." in label:
        dashed = re.sub(r"[^a-z0-9.+]+", "-", label.removeprefix("ciflow/"))
        proposal = dashed[:43].strip("-.+")
        raise InputError(
            f"cannot hold {value!r}: a label is 'ciflow/' and up to 43 letters, digits and ._+-",
            hint=f"Did you mean 'ciflow/{proposal}'?" if proposal else None,
        )
    return label


def _patterns(value: object) -> tuple[str, ...]:
    patterns: tuple[str, ...] = f.many(f.line)(value)
    try:
        check_patterns(patterns)
    except InputError as error:
        raise InputError(f"cannot be used: {error.message}", hint=error.hint) from None
    return patterns


def _ref_patterns(value: object) -> tuple[str, ...]:
    patterns = _patterns(value)
    for pattern in patterns:
        if re.search(r"[ ~^:]|\\[^+!]|^!?/|[/.]$", pattern):
            raise InputError(f"holds {pattern!r}, which no name in git can match")
        short = re.sub(r"^(!?)refs/(heads|tags)/", r"\1", pattern)
        if short != pattern:
            raise InputError(
                f"holds {pattern!r}, and names are matched without refs/", hint=f"Write {short!r}."
            )
    return patterns


def _path_patterns(value: object) -> tuple[str, ...]:
    """Changed files are named from the root, with forward slashes, and a folder is never among them."""
    patterns = _patterns(value)
    for pattern in patterns:
        slashed = re.sub(r"\\(?=\w|\*\*|\*\.)", "/", pattern)
        from_root = re.sub(r"^(!?)\.?/", r"\1", slashed)
        meant = re.sub(r"/$", "/**", from_root) or "**"
        if meant != pattern:
            raise InputError(f"holds {pattern!r}, which no changed file can match", hint=f"Write {meant!r}.")
    return patterns


def _cron(value: object) -> str:
    cron = " ".join(f.text(value).upper().split())
    if parse_cron(cron).shortest_gap < 5:
        raise InputError(f"has a cron {cron!r} that fires more often than the limit of every 5 minutes")
    return cron


def _condition(value: object) -> str:
    lines = [line.strip() for line in f.scalar_text(value).splitlines()]
    condition = " ".join(line for line in lines if line)
    whole = re.fullmatch(r"\$\{\{(.*)\}\}", condition)
    bare = whole[1].strip() if whole else condition
    if not bare or "${{" in bare:
        raise InputError(f"must be one expression, not {condition!r}", hint="Leave out the ${{ }}.")
    expressions.check_expression(bare, expressions.IN_CONDITION)
    return bare


def _shell(value: object) -> str:
    shell: str = f.line(value)
    if shell.lower() in _NAMED_SHELLS:
        return shell.lower()
    # GitHub's runner takes the command for a format string, so any other brace would stop it.
    if not re.fullmatch(r"[^\s{}]+ [^{}]*(\{0\}[^{}]*)+", shell):
        wanted = f"{', '.join(_NAMED_SHELLS)}, or a command whose only braces are {{0}} for the script"
        raise InputError(f"must be {wanted}, not {shell!r}")
    return shell


@dataclass(frozen=True, kw_only=True)
class When(Definition):
    """The occasions on which something runs. They are alternatives, and each is off unless given."""

    pull_request: bool = False
    branches: Sequence[str] = ()
    tags: Sequence[str] = ()
    schedule: Sequence[str] = ()
    release: bool = False
    labels: Sequence[str] = ()
    paths: Sequence[str] = ()

    _converters: ClassVar = {
        "pull_request": f.flag,
        "branches": _ref_patterns,
        "tags": _ref_patterns,
        "schedule": f.many(_cron),
        "release": f.flag,
        "labels": f.many(_label),
        "paths": _path_patterns,
    }


def when_or_several(value: object) -> When | tuple[When, ...]:
    whens: tuple[When, ...] = f.many(f.instance(When))(value)
    if not whens:
        raise InputError("is an empty list", hint="When() means by hand only.")
    return whens[0] if len(whens) == 1 else whens


def widest_when(alternatives: Sequence[When]) -> When:
    """One When that holds whenever one of these does. Exclusions cannot be merged, so it has none."""

    def union(name: str) -> list[str]:
        values = (value for when in alternatives for value in getattr(when, name))
        return [value for value in dict.fromkeys(values) if not value.startswith("!")]

    are_all_narrowed = all(when.paths for when in alternatives if when.pull_request or when.branches)
    return When(
        pull_request=any(when.pull_request for when in alternatives),
        branches=union("branches"),
        tags=union("tags"),
        schedule=union("schedule"),
        release=any(when.release for when in alternatives),
        labels=union("labels"),
        paths=union("paths") if are_all_narrowed else (),
    )


@dataclass(frozen=True)
class Step(Definition):
    """A script (`run`, in bash on every system unless `shell` says otherwise) or an action (`uses`)."""

    run: str | None = None
    _: KW_ONLY
    uses: str | None = None
    inputs: Values = field(default_factory=dict)
    name: str | None = None
    id: str | None = None
    env: Values = field(default_factory=dict)
    shell: str | None = None
    directory: str | None = None
    condition: str | None = None
    github: ProviderKeys = field(default_factory=dict)
    circleci: ProviderKeys = field(default_factory=dict)

    on_host: ClassVar[bool] = False  # and not in the job's container
    _converters: ClassVar = {
        "run": f.optional(f.not_blank(f.text)),
        "uses": f.optional(
            f.matching(r"\./.*|docker://\S+|[\w.-]+/[\w./-]+(@\S+( +# .*)?)?", "'owner/name@ref' or './path'")
        ),
        "inputs": action_inputs,
        "name": f.optional(f.not_blank(f.text)),
        "id": f.optional(
            f.matching(r"[A-Za-z][A-Za-z0-9_-]{0,98}", "a letter, then letters, digits, _ or -")
        ),
        "env": environment(expressions.IN_STEP),
        "shell": f.optional(_shell),
        "directory": f.optional(lambda value: f.line(value).replace("\\", "/")),
        "condition": f.optional(_condition),
        "github": github_keys,
        "circleci": provider_keys,
    }

    def _check(self) -> None:
        if (self.run is None) == (self.uses is None):
            raise InputError("a Step takes either run or uses")
        if self.run and self.inputs:
            raise InputError("a Step with run has no inputs", hint="Did you mean 'env'?")
        if self.uses and (self.shell or self.directory):
            raise InputError("a Step with uses has neither a shell nor a directory")


class RunnerStep(Step):
    """A step of a Runner's setup, which prepares the machine itself."""

    on_host = True


def _runner_step(value: object) -> RunnerStep:
    step: Step = f.instance(Step)(value)
    return RunnerStep(**{name: getattr(step, name) for name in Step._converters})


@dataclass(frozen=True)
class Runner(Definition):
    """A kind of machine. What is left out comes from the catalog, or else from the build."""

    label: str | Sequence[str]
    _: KW_ONLY
    os: str | None = None
    cpu: str | None = None
    gpu: str | None = None
    driver: str | None = None
    cost_per_minute: float | None = None
    setup: Sequence[Step] = field(default=(), hash=False)
    glibc: str | None = None
    cuda_compat: bool = False

    _converters: ClassVar = {
        "label": f.many(f.runner_label),
        "os": f.optional(f.choice("linux", "windows", "macos", win="windows")),
        "cpu": f.optional(processor),
        "gpu": f.optional(f.line),
        "driver": f.optional(f.matching(r"\d+(\.\d+){0,2}", "a version such as '535.104.05'")),
        "cost_per_minute": f.optional(f.number(0, 1000)),
        "setup": f.many(_runner_step),
        "glibc": f.optional(f.matching(r"2\.\d+", "a version such as '2.35'")),
        "cuda_compat": f.flag,
    }

    def _check(self) -> None:
        if not self.label:
            raise InputError("a Runner needs a label")


@dataclass(frozen=True)
class Cache(Definition):
    """Folders kept between runs: until one of `key_files` changes, or else renewed by every commit."""

    paths: Sequence[str]
    _: KW_ONLY
    key_files: Sequence[str] = ()

    _converters: ClassVar = {"paths": f.many(f.line), "key_files": f.many(f.relative_path)}

    def _check(self) -> None:
        if not self.paths:
            raise InputError("a Cache needs a path")
