"""Judging a combination, and finding for each problem the nearest combinations that are free of it.

Each candidate goes through the same rules as the original, so a remedy cannot contradict them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ci_matrix.catalog import neighbours
from ci_matrix.catalog.combination import Combination, Problem, TestTarget
from ci_matrix.catalog.compilers import Compiler
from ci_matrix.catalog.host_rules import has_errors, standard_name
from ci_matrix.catalog.rules import find_problems
from ci_matrix.catalog.store import Catalog

_Variation = Callable[[Catalog, Combination, Problem], Iterator[Combination]]
_MOST_ALTERNATIVES = 2
_MOST_FURTHER_CHANGES = 3

# By a rule's name up to any colon: the changes worth trying, the most natural first.
_COMPILER_VARIATIONS = (neighbours.compilers, neighbours.standards, neighbours.releases)
_VARIATIONS: dict[str, tuple[_Variation, ...]] = {
    "arch": (neighbours.releases, neighbours.fitting_archs),
    "arch-clash": (),
    "compiler-disputed": _COMPILER_VARIATIONS,
    "compiler-os": _COMPILER_VARIATIONS,
    "compiler-too-new": _COMPILER_VARIATIONS,
    "compiler-too-old": _COMPILER_VARIATIONS,
    "container-driver": (neighbours.drivers,),
    "container-tag": (),
    "cuda-compat": (neighbours.releases,),
    "driver-ptx": (neighbours.archs_for_gpu, neighbours.drivers, neighbours.releases),
    "driver-too-old": (neighbours.drivers, neighbours.releases),
    "gpu-driver": (),
    "gpu-no-code": (neighbours.archs_for_gpu,),
    "gpu-tegra-cubin": (neighbours.archs_for_gpu,),
    "gpu-too-new": (neighbours.releases,),
    "gpu-too-old": (neighbours.releases,),
    "hazard": (neighbours.runners, *_COMPILER_VARIATIONS),
    "image-driver": (neighbours.releases,),
    "msvc-library": _COMPILER_VARIATIONS,
    "platform": (neighbours.releases,),
    "release-unknown": (),
    "runner-compiler": (neighbours.runners, *_COMPILER_VARIATIONS),
    "runner-cpu": (neighbours.runners,),
    "runner-deprecated": (neighbours.runners,),
    "runner-floating": (neighbours.runners,),
    "runner-no-gpu": (),
    "runner-os": (neighbours.runners,),
    "runner-retired": (neighbours.runners,),
    "std": (neighbours.releases, neighbours.standards),
    "std-compiler": _COMPILER_VARIATIONS,
    "test-libraries": (),
    "toolset-range": _COMPILER_VARIATIONS,
    "toolset-unknown": _COMPILER_VARIATIONS,
    "torch-arch": (neighbours.torches, neighbours.torch_archs),
    "torch-build": (neighbours.torches,),
    "torch-compiler": (neighbours.compilers, neighbours.torches),
    "torch-cuda": (neighbours.releases, neighbours.torches),
    "torch-cuda-minor": (neighbours.releases, neighbours.torches),
    "torch-glibc": (neighbours.torches,),
    "torch-gpu": (neighbours.releases, neighbours.torches),
    "torch-python": (neighbours.pythons, neighbours.torches),
    "torch-std": (neighbours.standards, neighbours.torches),
    "torch-unknown": (),
}


def judge(catalog: Catalog, combination: Combination) -> list[Problem]:
    """Every problem, errors first."""
    return list(_judge(catalog, combination))


def with_remedy(catalog: Catalog, combination: Combination, problem: Problem) -> Problem:
    """Add a remedy to one problem. The search is slow, so this suits a caller that reports only a few."""
    present = list(find_problems(catalog, combination))
    return _with_remedy(_RemedySearch(catalog, combination, problem, present))


@lru_cache(maxsize=4096)
def _judge(catalog: Catalog, combination: Combination) -> tuple[Problem, ...]:
    problems = sorted(find_problems(catalog, combination), key=lambda problem: problem.severity)
    return tuple(_with_remedy(_RemedySearch(catalog, combination, problem, problems)) for problem in problems)


class _RemedySearch:
    """The search for combinations that lack one problem, and have none that the original lacked."""

    def __init__(
        self, catalog: Catalog, original: Combination, problem: Problem, present: Sequence[Problem]
    ) -> None:
        self.catalog = catalog
        self.original = original
        self.problem = problem
        self._may_stay = {_identity(other) for other in present if _has_its_own_remedy(other, problem)}

    def alternatives(self) -> list[Combination]:
        """Single changes if any will do; else one that brings others with it."""
        found = self._single_changes()
        if found or self.problem.severity == "warning":
            return found
        for vary in _variations(self.problem):
            for candidate in vary(self.catalog, self.original, self.problem):
                if working := self._with_further_changes(candidate, _MOST_FURTHER_CHANGES):
                    return [working]
        return []

    def _single_changes(self) -> list[Combination]:
        found = []
        for vary in _variations(self.problem):
            if best := self._best(vary):
                found.append(best)
            if len(found) == _MOST_ALTERNATIVES:
                break
        return found

    def _best(self, vary: _Variation) -> Combination | None:
        """The first that is clean. For an error, the first that has only warnings is the second choice."""
        second_choice = None
        for candidate in vary(self.catalog, self.original, self.problem):
            remaining = self._remaining_problems(candidate)
            if not remaining:
                return candidate
            if self.problem.severity == "error" and not has_errors(remaining):
                second_choice = second_choice or candidate
        return second_choice

    def _with_further_changes(self, candidate: Combination, changes_left: int) -> Combination | None:
        """The candidate, with what it broke put right: an older CUDA may need an older compiler."""
        errors = self._remaining_errors(candidate)
        if not errors:
            return candidate
        still_has_the_problem = _identity(self.problem) in map(_identity, errors)
        if still_has_the_problem or not changes_left:
            return None
        for vary in _variations(errors[0]):
            if vary is neighbours.releases and candidate.cuda != self.original.cuda:
                continue  # the release moves once, and the rest follows it
            for changed in vary(self.catalog, candidate, errors[0]):
                if len(self._remaining_errors(changed)) < len(errors):
                    return self._with_further_changes(changed, changes_left - 1)
        return None

    def _remaining_problems(self, candidate: Combination) -> list[Problem]:
        problems = find_problems(self.catalog, candidate)
        remaining = [each for each in problems if _identity(each) not in self._may_stay]
        if self.problem.condition:
            return remaining
        return [each for each in remaining if each.severity == "error" or not each.condition]

    def _remaining_errors(self, candidate: Combination) -> list[Problem]:
        return [each for each in self._remaining_problems(candidate) if each.severity == "error"]


def _has_its_own_remedy(other: Problem, problem: Problem) -> bool:
    """Whether the remedy for `problem` may leave `other`. A compiler must be right as a whole."""
    if (other.rule, other.field) == (problem.rule, problem.field):
        return False
    same_compiler = other.field == problem.field == "compiler"
    return not (same_compiler and other.severity == "error")


def _variations(problem: Problem) -> tuple[_Variation, ...]:
    if problem.condition and problem.remedy:
        return ()  # the hazard's own remedy is a smaller change than any of these
    rule = problem.rule.partition(":")[0]
    return _VARIATIONS.get(rule, ())


def _identity(problem: Problem) -> tuple[object, ...]:
    return problem.rule, problem.field, problem.severity


def _with_remedy(search: _RemedySearch) -> Problem:
    problem = search.problem
    found = search.alternatives()
    if not found:
        return replace(problem, remedy=problem.remedy or _last_resort(problem))
    choices = [_describe_changes(search.original, each) for each in found]
    advice = f"Use {', or '.join(choices)}."
    if problem.remedy and problem.waivable:
        advice += f" Or {problem.remedy[0].lower()}{problem.remedy[1:]}"
    return replace(problem, remedy=advice, alternatives=tuple(found))


def _last_resort(problem: Problem) -> str:
    if problem.severity == "warning":
        return ""
    return "No nearby combination meets all of this build's demands: split it, or drop one of them."


def _describe_changes(old: Combination, new: Combination) -> str:
    first, *others = dict.fromkeys(_changes(old, new))
    return f"{first} with {' and '.join(others)}" if others else first


def _changes(old: Combination, new: Combination) -> Iterator[str]:
    if new.cuda and old.cuda and new.cuda != old.cuda:
        is_an_update = new.cuda.series == old.cuda.series
        yield f"CUDA {new.cuda}" if is_an_update else f"CUDA {new.cuda.series}"
    if new.torch != old.torch:
        yield f"PyTorch {new.torch}"
    if new.python != old.python:
        yield f"Python {new.python}"
    machines: list[tuple[Combination | TestTarget, Combination | TestTarget]] = [(old, new)]
    machines += zip(old.tests, new.tests, strict=True)
    new_runners = [after.runner for before, after in machines if after.runner != before.runner]
    new_drivers = [after.driver for before, after in machines if after.driver != before.driver]
    yield from (f"the runner {runner}" for runner in new_runners)
    if new.compiler and new.compiler != old.compiler:
        yield _describe_compiler(new.compiler, old.compiler)
    if new.std and new.std != old.std:
        yield standard_name(new.std)
    if new.archs != old.archs:
        yield f'the architectures "{";".join(map(str, new.archs))}"'
    yield from (f"driver {driver} or newer" for driver in new_drivers)


def _describe_compiler(new: Compiler, old: Compiler | None) -> str:
    same_product = old is not None and old.visual_studio == new.visual_studio
    return str(new) if same_product or not new.visual_studio else f"{new} (vs{new.visual_studio})"
