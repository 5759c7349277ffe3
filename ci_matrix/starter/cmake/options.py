"""Finding the -D options with which a project configures and compiles its CUDA code."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from ci_matrix.catalog import Release, parse_archs, torch_archs
from ci_matrix.starter.cmake.reader import CMakeFiles
from ci_matrix.starter.cmake.trace import Stop, Trace
from ci_matrix.starter.needs import AT_HAND, comes_from_pip
from ci_matrix.starter.recipe import UNKNOWN, Platform, switch_rank

_MOST_CANDIDATES = 6
_MOST_REQUIRED_OPTIONS = 6
_MOST_OPTIONAL_PACKAGES = 10
_SELECTS_A_BACK_END = re.compile(r"(?i)back_?end|device|platform|model|target|accel|arch|api|gpu|runtime")
_BUILDS_PROGRAMS = re.compile(r"(?i)test|example|sample|bench|demo")
_NAMES_AN_ARCH = re.compile(r"(?i)arch|compute|capabilit|(\b|_)(sms?|cc)(\b|_)")
_NUMBERED_ARCH = re.compile(r"(?i)(sm|compute|arch|gencode)_?\d{2,3}$")
_KEYWORDS = ("NOT", "AND", "OR", "DEFINED", "STREQUAL", "EQUAL", "MATCHES", "EXISTS", "IN_LIST")


@dataclass(frozen=True)
class Configuration:
    trace: Trace
    options: dict[str, str] = field(default_factory=dict)  # a value may be a variable of the job's
    reasons: dict[str, str] = field(default_factory=dict)

    @property
    def works(self) -> bool:
        return self.trace.compiles_cuda and not self.trace.stop


class Search:
    """Tries options on top of `given`, which are those of a preset or of a Python build back end."""

    def __init__(self, files: CMakeFiles, platform: Platform, given: dict[str, str]) -> None:
        self._files = files
        self._given = given
        self._release = platform.release
        self._arch = platform.arch

    def trace(self, options: dict[str, str], release: Release, os: str = "linux") -> Trace:
        known = dict(options)
        for name, value in options.items():
            if value == "$CUDAARCHS":
                known[name] = UNKNOWN
        return self._files.trace(self._given | known, release, os)

    def best(self) -> Configuration:
        found = self._with_cuda_on()
        found = self._with_our_archs(found)
        found = self._with_one_arch(found)
        found = self._with_arch_switches(found)
        found = self._with_stand_in_for_native(found)
        return self._with_our_nvcc(found)

    def without_optional_packages(
        self, current: Configuration, from_pip: Collection[str] = ()
    ) -> Configuration:
        """As on a runner that has none of them. One that the project cannot do without becomes required."""
        needed = set()
        names = [name for name in current.trace.optional if not AT_HAND.fullmatch(name.lower())]
        names = [name for name in names if not comes_from_pip(name, from_pip)]
        for name in names[:_MOST_OPTIONAL_PACKAGES] if current.works else ():
            absent = {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON"}
            tried = replace(current, trace=self.trace(current.options | absent, self._release))
            if not tried.works:
                needed.add(name)
            elif tried.trace.tests or not current.trace.tests:
                self._given = self._given | absent
                current = tried
        current.trace.required |= needed
        return current

    def _with_cuda_on(self) -> Configuration:
        start = self._with_required_options(Configuration(self.trace({}, self._release)))
        if start.works or start.trace.is_cut_short:
            return start
        enabled = start
        for name, value in list(_cuda_switches(start.trace))[:_MOST_CANDIDATES]:
            tried = self._with_required_options(self._adding(start, name, value, "it turns CUDA on"))
            if tried.works:
                return tried
            if tried.trace.enables_cuda and not enabled.trace.enables_cuda:
                enabled = tried
        # In a library of headers, only the tests and examples are CUDA sources.
        for name in _switches_like(_BUILDS_PROGRAMS, enabled.trace):
            tried = self._adding(enabled, name, "ON", "no CUDA source is compiled without it")
            if tried.works:
                return tried
        return enabled

    def with_tests(self, start: Configuration) -> Configuration | None:
        """With the option that builds the tests turned on, if there is one."""
        for name in _switches_like(re.compile(r"(?i)test(s|ing)?$"), start.trace):
            tried = self._adding(start, name, "ON", "it builds the tests")
            if tried.trace.tests and tried.trace.testing_folders and not tried.trace.stop:
                return tried
        return None

    def _adding(self, start: Configuration, name: str, value: str, reason: str) -> Configuration:
        options = start.options | {name: value}
        return Configuration(self.trace(options, self._release), options, start.reasons | {name: reason})

    def _with_required_options(self, current: Configuration) -> Configuration:
        """Supplies what each error asks for, for as long as that gets the configure further."""
        for _ in range(_MOST_REQUIRED_OPTIONS):
            stop = current.trace.stop
            if not stop:
                break
            tries = [
                self._adding(current, name, value, f"{stop.place} stops without it")
                for name, value in list(_answers(stop, self._arch))[:_MOST_CANDIDATES]
                if name not in current.options
            ]
            further = [tried for tried in tries if tried.trace.stop != stop and _has_cuda(tried.trace)]
            further = further or [tried for tried in tries if _asks_for_more(tried, stop)]
            if not further:
                break
            current = further[0]
        return current

    def _with_our_nvcc(self, current: Configuration) -> Configuration:
        if not current.trace.own_nvcc:
            return current
        tried = self._adding(
            current, "CMAKE_CUDA_COMPILER", "$CUDACXX", f"it replaces {current.trace.own_nvcc}"
        )
        return current if tried.trace.own_nvcc else tried

    def _with_our_archs(self, current: Configuration) -> Configuration:
        """A project's default list is often long, or `native`, which needs a GPU."""
        name = "CMAKE_CUDA_ARCHITECTURES"
        if not current.trace.archs and name not in self._given:
            return current
        tried = self._adding(current, name, "$CUDAARCHS", "it replaces the project's default list")
        is_heeded = tried.trace.archs != current.trace.archs or name in self._given
        return tried if is_heeded and tried.trace.stop == current.trace.stop else current

    def _with_one_arch(self, current: Configuration) -> Configuration:
        """For a project that has an option of its own, or that pastes CMake's list into a flag."""
        if self._has_usable_archs(current.trace):
            return current
        settings = [*current.trace.choices, *current.trace.switches]
        names = [name for name in settings if _is_option(name) and _NAMES_AN_ARCH.search(name)]
        nvcc_name = f"sm_{self._arch}"
        spellings = (self._arch, nvcc_name, torch_archs(parse_archs([nvcc_name])))
        for name in [*names[:_MOST_CANDIDATES], "CMAKE_CUDA_ARCHITECTURES"]:
            for value in spellings:
                tried = self._adding(current, name, value, "the default needs a GPU or another CUDA")
                if tried.works and self._arch in tried.trace.archs and self._has_usable_archs(tried.trace):
                    return tried
        return current

    def _with_arch_switches(self, current: Configuration) -> Configuration:
        """For a project that has an option for each architecture."""
        dropped = current.trace.archs.keys() - set(self._release.archs)
        if not dropped:
            return current
        tried = current
        for name in _switches_for(dropped, current.trace.switched_on):
            tried = self._adding(tried, name, "OFF", "newer releases lack that architecture")
        for name in _switches_for({self._arch}, current.trace.switches):
            tried = self._adding(tried, name, "ON", "it takes the place of an older architecture")
        is_better = tried.works and tried.trace.archs and self._has_usable_archs(tried.trace)
        return tried if is_better else current

    def _with_stand_in_for_native(self, current: Configuration) -> Configuration:
        """CMake refuses `native` while this variable is empty, as it is when no GPU was found."""
        if "native" not in current.trace.archs:
            return current
        reason = "CMake then takes `native` on a runner with no GPU"
        return self._adding(current, "CMAKE_CUDA_ARCHITECTURES_NATIVE", "$CUDAARCHS", reason)

    def _has_usable_archs(self, trace: Trace) -> bool:
        lacks_number = re.search(f"(sm|compute)_({UNKNOWN}|sm_|\\W|$)", " ".join(trace.flags))
        return not lacks_number and trace.archs.keys() <= set(self._release.archs)


def _has_cuda(trace: Trace) -> bool:
    return trace.enables_cuda or trace.compiles_cuda


def _asks_for_more(tried: Configuration, before: Stop) -> bool:
    """Whether the new error is about another CUDA setting, and not a refusal of the value that was tried."""
    stop = tried.trace.stop
    if not stop or stop == before:
        return False
    return any(switch_rank(name) for name in stop.unset)


def _answers(stop: Stop, arch: str) -> Iterator[tuple[str, str]]:
    for name in dict.fromkeys(stop.unset):
        if name in _KEYWORDS or not name.isascii():
            continue
        is_cuda = switch_rank(name) is not None
        if name == "CMAKE_CUDA_ARCHITECTURES":
            yield name, "$CUDAARCHS"
        elif _NAMES_AN_ARCH.search(name):
            yield name, f"sm_{arch}" if "sm_" in stop.message else arch
        elif is_cuda and re.search(r"(?i)compiler$|nvcc", name):
            yield name, "$CUDACXX"
        elif is_cuda and re.search(r"(?i)(root|home|path|dir)$", name):
            yield name, "$CUDA_PATH"
        elif is_cuda:
            yield name, "ON"
        elif _SELECTS_A_BACK_END.search(name):
            yield from ((name, value) for value in ("cuda", "CUDA"))


def _cuda_switches(trace: Trace) -> Iterator[tuple[str, str]]:
    ranks = {name: switch_rank(name) for name in trace.switches if _is_option(name)}
    ranked = sorted((rank, name) for name, rank in ranks.items() if rank)
    yield from ((name, "ON") for _, name in ranked[:3])
    for name in (*trace.choices, *trace.switches):
        if _is_option(name) and _SELECTS_A_BACK_END.search(name):
            yield from ((name, value) for value in ("CUDA", "cuda"))


def _switches_like(pattern: re.Pattern[str], trace: Trace) -> list[str]:
    names = [name for name in trace.switches if _is_option(name) and pattern.search(name)]
    return sorted(names, key=len)[:_MOST_CANDIDATES]


def _switches_for(archs: set[str], switches: dict[str, None]) -> list[str]:
    names = [name for name in switches if _is_option(name) and _NUMBERED_ARCH.search(name)]
    fitting = [name for name in names if name.endswith(tuple(archs))]
    return fitting[:_MOST_CANDIDATES]


def _is_option(name: str) -> bool:
    return bool(re.fullmatch(r"\w+", name, re.ASCII)) and not name.startswith("CMAKE_")
