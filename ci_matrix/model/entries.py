"""What becomes a job in CI: builds, their tests, and free-form jobs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, NamedTuple

from ci_matrix.errors import InputError
from ci_matrix.model import expressions
from ci_matrix.model import fields as f
from ci_matrix.model.base import Definition
from ci_matrix.model.containers import Container, image_name
from ci_matrix.model.packages import Packages, convert_packages
from ci_matrix.model.parts import (
    Cache,
    ProviderKeys,
    Runner,
    Step,
    Values,
    When,
    environment,
    github_keys,
    processor,
    provider_keys,
    when_or_several,
)
from ci_matrix.model.wheel import Wheel, convert_wheel
from ci_matrix.system.text import numbers
from ci_matrix.wheels.naming import Variant, lacking_fields

MAX_SHARDS = 256  # GitHub's limit for one matrix
MAX_MINUTES = 5 * 24 * 60  # GitHub's limit for a job on a self-hosted runner
MAX_NAME = 200
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
# The tool's own CI_MATRIX_ variables.
RESERVED_VARS = (
    *("build", "cuda", "python", "std", "shard", "shards", "smoke", "cache_dir", "diagnostics_dir", "facts"),
    *("cuda_source", "cuda_mirror", "conda_channel", "cmake_generator", "nvcc_flags", "vcvars"),
)
_OUR_CHECKS = ("select", "default gate", "opt-in gate")  # the bot and branch protection know them by name
_SCOPES = (
    "actions artifact-metadata attestations checks contents deployments discussions id-token issues "
    "models packages pages pull-requests repository-projects security-events statuses"
)


class LeftOut(NamedTuple):
    """A row that `matrix(only_valid=True)` dropped."""

    name: str
    reason: str


class _DefaultName(str):
    """Marks a name as derived, so that dataclasses.replace() derives it again."""


def _name(value: object) -> str:
    name: str = f.line(value)
    if len(name) > MAX_NAME or not name.strip(". ") or name.startswith("-"):
        raise InputError(f"must have 1 to {MAX_NAME} characters, not only dots, and no '-' first")
    if name.lower() in _OUR_CHECKS:
        raise InputError(f"cannot be {name!r}, which is the name of one of the tool's own checks")
    return name


def _artifacts(value: object) -> tuple[str, ...]:
    paths: tuple[str, ...] = f.many(f.relative_path)(value)
    if paths and paths[0].startswith("!"):
        raise InputError(f"starts with {paths[0]!r}, and '!' takes away only from the paths before it")
    return paths


def _permissions(value: object) -> dict[str, str]:
    scopes = _SCOPES.split()
    with_underscores = {name.replace("-", "_"): name for name in scopes}
    scope = f.choice(*scopes, **with_underscores)
    access = f.choice("read", "write", "none")
    permissions: dict[str, str] = f.table(scope, access)(value)
    for name, level in permissions.items():
        if (name, level) in (("id-token", "read"), ("models", "write")):
            raise InputError(f"cannot give {name} the level {level!r}: GitHub has no such permission")
    return permissions


def _standard(value: object) -> int:
    digits = f.matching(r"(?i)(c\+\+|cxx)?(03|3|11|14|17|20|23|26)", "a C++ standard such as 17")(value)
    return int(re.sub(r"\D", "", digits))


def _need(value: object) -> object:
    if isinstance(value, Build | Job | str):
        return value
    raise f.wrong_type(value, "a Build, a Job or the name of one")


_runner = f.optional(f.instance(Runner, or_else=Runner))
_steps = f.many(f.instance(Step))
_image = f.optional(f.instance(Container, or_else=image_name))
_SHARED = {
    "runner": _runner,
    "steps": _steps,
    "env": environment(expressions.IN_JOB),
    "when": f.optional(when_or_several),
    "artifacts": _artifacts,
    "minutes": f.optional(f.number(0, MAX_MINUTES)),
    "timeout": f.optional(f.number(1, MAX_MINUTES, whole=True)),
    "caches": f.many(f.instance(Cache)),
    "github": github_keys,
    "circleci": provider_keys,
}
_TOP_LEVEL = {
    **_SHARED,
    "python": f.optional(f.matching(r"(pypy|graalpy)?-?\d+(\.\d+){0,2}t?", "a version such as '3.12'")),
    "needs": f.many(_need),
    "wait_for_tests": f.flag,
    "packages": convert_packages,
    "permissions": _permissions,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Entry(Definition):
    steps: Sequence[Step] = ()
    env: Values = field(default_factory=dict)
    when: When | Sequence[When] | None = None
    minutes: float | None = None
    timeout: int | None = None
    caches: Sequence[Cache] = ()
    github: ProviderKeys = field(default_factory=dict)
    circleci: ProviderKeys = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Test(_Entry):
    """Runs what a build made, by default on the build's own kind of runner."""

    runner: Runner | str | None = None
    _: KW_ONLY
    name: str | None = None
    shards: int = 1
    smoke: bool = False
    container: Container | str | None = None
    setup: Sequence[Step] = ()
    artifacts: Sequence[str] = ()
    packages: Packages | None = None
    sanitizer: str | None = None

    __test__: ClassVar = False  # for pytest, in files that import this
    _converters: ClassVar = {
        **_SHARED,
        "name": f.optional(_name),
        "shards": f.number(1, MAX_SHARDS, whole=True),
        "smoke": f.flag,
        "sanitizer": f.optional(f.choice(*SANITIZERS)),
        "container": _image,
        "setup": _steps,
        "packages": f.optional(convert_packages),
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class Build(_Entry):
    """One toolchain, the steps that use it, and the tests of the result."""

    os: str = "linux"
    cuda: str | None = None
    cpu: str = "x64"
    compiler: str | None = None
    archs: Sequence[str] = ()
    std: int | None = None
    python: str | None = None
    components: Sequence[str] = ()
    vars: Values = field(default_factory=dict)
    name: str = ""
    allow_unsupported: bool = False

    runner: Runner | str | None = None
    container: Container | str | None = None
    toolkit: str = "auto"
    cache_toolkit: bool = False
    setup: Sequence[Step] = ()
    artifacts: Sequence[str] = ()
    kernels: bool | None = None
    tests: Sequence[Test] = ()
    needs: "Sequence[Build | Job | str]" = ()
    permissions: Mapping[str, str] = field(default_factory=dict)
    free_disk: bool = False
    swap_gb: int | None = None
    packages: Packages = ()
    memory_per_compile_gb: float | None = None
    wait_for_tests: bool = True
    torch: str | None = None
    generator: str | None = None
    stub_driver: bool = False
    compiler_cache: bool = False
    wheel: Wheel | bool | None = None
    inspect: bool | None = None
    inspect_except: Sequence[str] = ()

    left_out: ClassVar[tuple[LeftOut, ...]] = ()  # matrix() sets it on the builds that it keeps
    _converters: ClassVar = {
        **_TOP_LEVEL,
        "os": f.choice("linux", "windows", win="windows"),
        "cuda": f.optional(f.matching(r"\d+(\.\d+){0,2}", "a version such as '11.8', or None for no CUDA")),
        "cpu": processor,
        "compiler": f.optional(lambda value: f.line(value).lower()),
        "archs": f.many(f.one_line(f.plain_value)),
        "std": f.optional(_standard),
        "components": f.many(lambda value: f.line(value).lower()),
        "vars": f.table(f.variable_name, f.plain_value),
        "name": lambda value: _name(value) if value and not isinstance(value, _DefaultName) else "",
        "allow_unsupported": f.flag,
        "container": _image,
        "toolkit": f.choice("auto", "preinstalled", "none"),
        "cache_toolkit": f.flag,
        "setup": _steps,
        "kernels": f.optional(f.flag),
        "tests": f.many(f.instance(Test)),
        "free_disk": f.flag,
        "stub_driver": f.flag,
        "compiler_cache": f.flag,
        "wheel": convert_wheel,
        "inspect": f.optional(f.flag),
        "inspect_except": f.many(f.line),
        "swap_gb": f.optional(f.number(1, 256, whole=True)),
        "torch": f.optional(
            f.matching(
                r"\d{1,3}(\.\d{1,3}){1,2}(\+(cpu|cu\d{2,3}))?", "a version such as '2.9.1' or '2.9.1+cu128'"
            )
        ),
        "memory_per_compile_gb": f.optional(f.number(0.1, 1024)),
        "generator": f.optional(f.choice("ninja", "visual-studio", **{"visual studio": "visual-studio"})),
    }

    @property
    def has_steps(self) -> bool:
        """Whether it builds anything of the user's. A wheel counts."""
        return bool(self.steps or self.wheel)

    @property
    def project_chooses_archs(self) -> bool:
        return any(arch.lower() == "project" for arch in self.archs)

    @property
    def all_vars(self) -> Values:
        """`torch` names a build and sets its variable as an entry of `vars` does."""
        return {**self.vars, "torch": self.torch} if self.torch else self.vars

    @property
    def cuda_version(self) -> tuple[int, ...]:
        """The version as numbers, which compare rightly: (12, 8) for "12.8", and () without CUDA."""
        return numbers(self.cuda) if self.cuda else ()

    @property
    def cmake_generator(self) -> str | None:
        """The generator in effect. With None, `cuda install` chooses on Windows, and CMake on Linux."""
        return self.generator or ("ninja" if self.compiler_cache else None)

    def _check(self) -> None:
        if self.generator == "visual-studio" and self.os != "windows":
            hint = "Use 'ninja', or give each system its own builds."
            raise InputError("the generator 'visual-studio' exists only on Windows", hint=hint)
        if self.generator == "visual-studio" and self.compiler_cache:
            hint = "Leave generator out: compiler_cache then takes Ninja."
            raise InputError("the generator 'visual-studio' ignores a compiler cache", hint=hint)
        if self.project_chooses_archs and len(self.archs) > 1:
            raise InputError("archs='project' cannot go with other architectures")
        if self.torch and "torch" in map(str.lower, self.vars):
            raise InputError("a Build cannot have both torch and a 'torch' in vars", hint="Keep torch.")
        if taken := [key for key in self.vars if key.lower() in RESERVED_VARS]:
            raise InputError(
                f"Build's vars cannot have the key {taken[0]!r}: CI_MATRIX_{taken[0].upper()} is the tool's"
            )
        if self.cache_toolkit and self.container:
            hint = "Use an image that has CUDA, with toolkit='preinstalled'."
            raise InputError("cache_toolkit cannot keep what is installed in a container", hint=hint)
        self._check_wheel()
        if not self.name:
            self._set("name", _DefaultName(self._default_name()))

    def _check_wheel(self) -> None:
        naming = self.wheel.naming if isinstance(self.wheel, Wheel) else ""
        if lacking := lacking_fields(naming, Variant(self.cuda, self.torch)):
            raise InputError(f"the Wheel's naming has {{{lacking[0]}}}, and this build has none")

    def _default_name(self) -> str:
        parts = [
            system_word(self.os),
            self.cpu if self.cpu != "x64" else None,
            f"cuda{self.cuda}" if self.cuda else "cpu",
            self.compiler and re.sub(r"[-\s]", "", self.compiler),
            self.std and f"cxx{self.std:02}",
            self.python and f"py{self.python}",
            *(f"{key}{value}" for key, value in sorted(self.all_vars.items())),
        ]
        joined = "-".join(str(part) for part in parts if part)
        name = re.sub(r"[^\w.+-]+", "_", joined, flags=re.ASCII)
        if len(name) > MAX_NAME:
            raise InputError(
                f"the default name has over {MAX_NAME} characters", hint="Give the Build a name."
            )
        return name


@dataclass(frozen=True, eq=False)
class Job(_Entry):
    """A free-form job before or after the builds, such as lint or a release."""

    name: str
    _: KW_ONLY
    runner: Runner | str | None = None
    python: str | None = None
    artifacts: Sequence[str] = ()
    needs: "Sequence[Build | Job | str]" = ()
    permissions: Mapping[str, str] = field(default_factory=dict)
    environment: str | None = None
    packages: Packages = ()
    wait_for_tests: bool = True

    _converters: ClassVar = {**_TOP_LEVEL, "name": _name, "environment": f.optional(f.line)}

    def _check(self) -> None:
        if not self.steps:
            raise InputError(f"the Job {self.name!r} has no steps")


def shares_artifacts(entry: Build | Test | Job) -> bool:
    """Whether the jobs that need it get files of the user's from it."""
    if isinstance(entry, Build):
        return bool(entry.artifacts or entry.wheel)
    return isinstance(entry, Job) and bool(entry.artifacts)


def system_word(os: str) -> str:
    """How names and labels spell a system."""
    return "win" if os == "windows" else os
