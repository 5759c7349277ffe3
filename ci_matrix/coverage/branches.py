"""Which builds compile each `#if` branch of a file."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from ci_matrix.catalog import Combination
from ci_matrix.coverage.predefined import host_macros, nvcc_passes
from ci_matrix.coverage.tiers import toolchain_of
from ci_matrix.cxx.conditionals import Branch
from ci_matrix.cxx.guards import Reading, Sources
from ci_matrix.cxx.macros import NO, Fact, Macros, Meaning, Verdict
from ci_matrix.cxx.tokens import spell
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.plan.cost import price
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Event, labels_that_start, select

_NVCC_ONLY = (".cu", ".cuh")
_HOST_ONLY = (".c", ".c++", ".cc", ".cpp", ".cxx")
# The toolkit's own, and libraries' wrappers of them such as <ATen/cuda/CUDAContext.h>.
_TOOLKIT_HEADER = re.compile(
    r"""
      (cuda(_runtime(_api)?|_fp\d+|_bf16|_profiler_api|Typedefs)? | cu(blas|fft|rand|solver|sparse|dnn|pti)\w*
        | cuComplex | cooperative_groups | device_launch_parameters | driver_types | library_types
        | mma | nccl | npp | nvjpeg | nvml | nvrtc)\.h
    | (thrust|cub|cutlass|(.+/)?cuda)/.+
    """,
    re.VERBOSE,
)
_MacroValues = frozenset[tuple[str, Meaning]]


@dataclass(frozen=True)
class GuardedBranch:
    line: int
    guard: str  # as written; an `#else` also says what it follows
    builds: dict[str, Verdict]  # by id; a build that surely does not compile it is absent

    def verdict(self, running: frozenset[str]) -> Verdict:
        return _any(verdict for id, verdict in self.builds.items() if id in running)

    @property
    def compiled_by(self) -> list[str]:
        return [id for id, verdict in self.builds.items() if verdict.holds]


def compiles_own_code(build: ResolvedJob) -> bool:
    """A build with no steps compiles only the bundled kernels."""
    return bool(build.build and build.build.has_steps)


@dataclass(frozen=True)
class _Toolchain:
    """What some builds have in common."""

    ids: list[str]
    has_cuda: bool
    hosts: Sequence[Macros]  # one of these alternatives is the truth
    nvcc_passes: Sequence[Macros]


def guarded_branches(
    pipeline: Pipeline, files: Sequence[Path], given: Macros
) -> dict[Path, list[GuardedBranch]]:
    """`given` are the project's own macros, which count for every build."""
    toolchains = _toolchains(pipeline)
    predefined: set[str] = set()
    for toolchain in toolchains:
        predefined.update(*toolchain.hosts, *toolchain.nvcc_passes)
    sources = Sources(files, given, watched=_TOOLKIT_HEADER)
    branches = {}
    for file in sources.headers_first(files):
        found = {}
        for branch in sources.branches(file):
            found[branch] = GuardedBranch(branch.directive.line, _guard(branch), builds={})
        branches[file] = list(found.values())
        if not found:
            continue
        readings = _Readings(sources, file, predefined)
        for toolchain in toolchains:
            for branch, verdict in readings.verdicts(toolchain).items():
                if branch in found:
                    found[branch].builds.update(dict.fromkeys(toolchain.ids, verdict))
    return branches


def _toolchains(pipeline: Pipeline) -> list[_Toolchain]:
    builds: dict[Combination, list[str]] = {}
    for build in filter(compiles_own_code, pipeline.builds):
        compilers = replace(toolchain_of(build), tests=(), torch=None, python=None)
        builds.setdefault(compilers, []).append(build.id)
    toolchains = []
    for compilers, ids in builds.items():
        cuda = compilers.cuda
        hosts = host_macros(pipeline.catalog, compilers)
        passes = nvcc_passes(cuda, compilers.archs) if cuda else []
        toolchains.append(_Toolchain(ids=ids, has_cuda=cuda is not None, hosts=hosts, nvcc_passes=passes))
    return toolchains


class _Readings:
    """Reads one file once for each setting of the macros that it mentions, however many builds there are."""

    def __init__(self, sources: Sources, file: Path, predefined: set[str]) -> None:
        self._sources = sources
        self._file = file
        self._names = {
            watch: sources.relevant_macros(file, predefined, watch=watch) for watch in (False, True)
        }
        self._done: dict[tuple[_MacroValues, bool], Reading] = {}

    def verdicts(self, toolchain: _Toolchain) -> dict[Branch, Verdict]:
        # Without CUDA, a file that includes the toolkit's headers is not compiled at all.
        watch = not toolchain.has_cuda
        passes = {self._relevant(each, watch) for each in self._passes(toolchain)}
        hosts = {self._relevant(each, watch) for each in toolchain.hosts}
        readings_by_host = []
        branches: set[Branch] = set()
        for host in hosts:
            readings = [self._read(dict(host) | dict(each), watch) for each in passes]
            if any(reading.includes_watched for reading in readings):
                return {}
            readings_by_host.append(readings)
            branches.update(*(reading.branches for reading in readings))

        verdicts = {}
        for branch in branches:
            by_host = {_in_any_pass(branch, readings) for readings in readings_by_host}
            verdicts[branch] = _common_verdict(by_host)
        return verdicts

    def _passes(self, toolchain: _Toolchain) -> list[Macros]:
        """A header may be included from both kinds of source."""
        suffix = self._file.suffix.lower()
        passes: list[Macros] = []
        if suffix not in _NVCC_ONLY:
            passes.append({})  # The host compiler alone adds no macros.
        if suffix not in _HOST_ONLY:
            passes += toolchain.nvcc_passes
        return passes

    def _relevant(self, macros: Macros, watch: bool) -> _MacroValues:
        names = self._names[watch]
        return frozenset((name, macros[name]) for name in names if name in macros)

    def _read(self, macros: dict[str, Meaning], watch: bool) -> Reading:
        key = (frozenset(macros.items()), watch)
        if key not in self._done:
            for_c = {"__cplusplus": Fact.UNDEFINED} if self._file.suffix == ".c" else {}
            self._done[key] = self._sources.read(self._file, {**macros, **for_c}, watch=watch)
        return self._done[key]


class LabelChooser:
    """Finds the cheapest label that makes a pull request run one of some builds."""

    def __init__(self, ruleset: Ruleset) -> None:
        self._ruleset = ruleset
        self._prices: dict[str, tuple[float, float]] = {}

    def cheapest(self, builds: Iterable[str]) -> str | None:
        entries = (self._ruleset.by_id[id] for id in builds)
        labels = dict.fromkeys(
            label for entry in entries for label in labels_that_start(self._ruleset, entry)
        )
        return min(labels, key=self._price, default=None)

    def _price(self, label: str) -> tuple[float, float]:
        if label not in self._prices:
            selection = select(self._ruleset, Event(labels=(label,), changed=()))
            added = replace(selection, runs={**selection.runs, "default": ()})
            cost = price(self._ruleset, added).total
            dollars = math.inf if cost.dollars is None else cost.dollars
            self._prices[label] = (dollars, cost.minutes)
        return self._prices[label]


def _any(verdicts: Iterable[Verdict]) -> Verdict:
    return reduce(operator.or_, set(verdicts), NO)


def _in_any_pass(branch: Branch, readings: Iterable[Reading]) -> Verdict:
    return _any(reading.branches.get(branch, NO) for reading in readings)


def _common_verdict(alternatives: set[Verdict]) -> Verdict:
    """Merge the alternatives' verdicts. Only MSVC has several, so where they differ, its version decides."""
    if len(alternatives) == 1:
        return alternatives.pop()
    return Verdict(None, frozenset(["_MSC_VER"]).union(*(verdict.unknown for verdict in alternatives)))


def _guard(branch: Branch) -> str:
    own = f"#{branch.directive.name} {spell(branch.directive.tokens)}".strip()
    if branch.directive.name != "else" or branch.previous is None:
        return own
    return f"#else, after #{branch.previous.name} {spell(branch.previous.tokens)}"
