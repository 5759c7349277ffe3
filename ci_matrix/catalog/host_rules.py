"""Rules about the host compiler: the toolkit's gates, the C++ standard and known hazards."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from ci_matrix.catalog.combination import Combination, Problem
from ci_matrix.catalog.compilers import Compiler, Family
from ci_matrix.catalog.facts import Hazard, Release, Severity
from ci_matrix.catalog.store import Catalog
from ci_matrix.catalog.versions import Version, is_older, parse_version

# The oldest host compiler with which nvcc honours -std. With an older one it ignores the option.
_FIRST_WITH_STANDARD: dict[str, dict[int, Version]] = {
    "gcc": {14: (5,), 17: (7,), 20: (10,), 23: (14,)},
    "clang": {17: (8,), 20: (10,), 23: (18,)},
    "msvc": {17: (14, 10), 20: (14, 30), 23: (14, 30)},
}


def past_the_limit(release: Release) -> Severity:
    """A release newer than the catalog may well accept more than the one it inherits from."""
    return "error" if release.known else "warning"


def standard_name(std: int) -> str:
    return f"C++{std:02}"


@lru_cache(maxsize=16384)
def compiler_problems(
    catalog: Catalog, release: Release, compiler: Compiler, std: int | None
) -> tuple[Problem, ...]:
    """What the toolkit has against a compiler, wherever it runs."""
    if compiler.year:
        return _year_problems(catalog, release, compiler, std)
    problems = [*_nvcc_gate(release, compiler), *_library_gate(catalog, release, compiler)]
    if not has_errors(problems):
        problems += _compiler_hazards(catalog, release, compiler, std)
    return (*problems, *_standard_gate(release, compiler, std))


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


@lru_cache(maxsize=4096)
def accepted_compilers(
    catalog: Catalog, release: Release, os: str, std: int | None = None
) -> tuple[Compiler, ...]:
    """Best first: those with no warning before those with one, gcc before clang, newer before older."""
    if os == "windows":
        candidates = [toolset.compiler for toolset in reversed(catalog.toolsets) if not toolset.preview]
    else:
        candidates = [*_majors(release, "gcc"), *_majors(release, "clang")]
    judged = {compiler: compiler_problems(catalog, release, compiler, std) for compiler in candidates}
    accepted = [compiler for compiler, problems in judged.items() if not has_errors(problems)]
    return tuple(sorted(accepted, key=lambda compiler: bool(judged[compiler])))


def glibc_hazards(catalog: Catalog, release: Release, cpu: str, glibc: Version) -> list[Hazard]:
    """What is known against compiling with the headers of this C library."""
    hazards = [each for each in catalog.hazards if each.glibc and each.glibc.may_hold(glibc)]
    return [each for each in hazards if each.cuda.may_hold(release.number) and each.cpu in (None, cpu)]


def other_hazards(catalog: Catalog, combination: Combination, glibc: Version | None) -> Iterator[Problem]:
    """The hazards that `compiler_problems` cannot see: those that involve the machine, or no compiler."""
    release = combination.cuda
    if not release:
        return
    machine = catalog.image(combination.runner) if combination.runner else None
    os = machine.os if machine else combination.os
    cpu = machine.cpu if machine else combination.cpu
    for hazard in catalog.hazards:
        if _is_about_the_compiler_alone(hazard) or not _applies(hazard, release, combination.std):
            continue
        if hazard.os not in (None, os) or hazard.cpu not in (None, cpu):
            continue
        if hazard.family and not _may_be(hazard, combination.compiler):
            continue
        if hazard.glibc is None:
            yield _hazard_problem(hazard, hazard.severity, "cuda", f"CUDA {release}")
        elif glibc and hazard.glibc.may_hold(glibc):
            subject = f"CUDA {release} on {combination.image or combination.runner}"
            yield _hazard_problem(hazard, hazard.severity, "runner", subject)


def _majors(release: Release, family: Family) -> list[Compiler]:
    oldest, newest = release.limits(family)
    return [Compiler(family, (major,)) for major in range(newest, oldest - 1, -1)]


def _nvcc_gate(release: Release, compiler: Compiler) -> Iterator[Problem]:
    oldest, newest = release.limits(compiler.family)
    number = compiler.msc_ver or compiler.version[0]
    if any(disputed.covers(compiler) for disputed in release.disputed):
        message = f"sources disagree on whether CUDA {release} accepts {compiler}"
        yield Problem("warning", "compiler-disputed", "compiler", message)
    elif number > newest:
        limit = f"_MSC_VER {newest}" if compiler.msc_ver else f"{compiler.family} {newest}"
        message = f"CUDA {release} refuses {compiler}: its nvcc accepts nothing newer than {limit}"
        yield Problem(past_the_limit(release), "compiler-too-new", "compiler", message)
    elif number < oldest and compiler.msc_ver:
        message = f"CUDA {release} refuses {compiler}: its nvcc accepts nothing older than _MSC_VER {oldest}"
        yield Problem("error", "compiler-too-old", "compiler", message)
    elif number < oldest:
        message = (
            f"CUDA {release} supports {compiler.family} from {oldest} on; {compiler} is untested with it"
        )
        yield Problem("warning", "compiler-too-old", "compiler", message)


def _library_gate(catalog: Catalog, release: Release, compiler: Compiler) -> Iterator[Problem]:
    if compiler.family != "msvc":
        return
    earlier = [each for each in catalog.toolsets if each.compiler.version <= compiler.version[:2]]
    toolset = earlier[-1]  # a later toolset never asks for less
    if toolset.min_cuda and is_older(release.number, parse_version(toolset.min_cuda)):
        message = (
            f"the standard library of {compiler} demands CUDA {toolset.min_cuda} or newer (error STL1002)"
        )
        yield Problem("warning" if toolset.preview else "error", "msvc-library", "compiler", message)
    elif not catalog.toolset(compiler):
        message = f"{compiler} is not in the catalog, and its standard library may refuse CUDA {release}"
        yield Problem("warning", "toolset-unknown", "compiler", message)


def _standard_gate(release: Release, compiler: Compiler, std: int | None) -> Iterator[Problem]:
    first = _FIRST_WITH_STANDARD[compiler.family].get(std or 0)
    if std in release.standards and first and is_older(compiler.version, first):
        needed = Compiler(compiler.family, first)
        message = f"nvcc compiles {standard_name(std)} only with {needed} or newer, not with {compiler}"
        yield Problem("error", "std-compiler", "compiler", message)


def _year_problems(
    catalog: Catalog, release: Release, year: Compiler, std: int | None
) -> tuple[Problem, ...]:
    """A year stands for many toolsets. An updated Visual Studio has the last, so that one speaks."""
    toolsets = [each.compiler for each in catalog.toolsets if each.year == year.year and not each.preview]
    judged = {toolset: compiler_problems(catalog, release, toolset, std) for toolset in toolsets}
    working = [toolset for toolset in toolsets if not has_errors(judged[toolset])]
    last = toolsets[-1]
    if working and last not in working:
        message = f"CUDA {release} works with {year} only up to {working[-1]}; updates bring {last}"
        return (Problem("warning", "toolset-range", "compiler", message),)
    both_names = f"{year} ({last})"
    problems = []
    for problem in judged[last]:
        message = problem.message.replace(str(last), both_names)
        problems.append(replace(problem, message=message))
    return tuple(problems)


def _compiler_hazards(
    catalog: Catalog, release: Release, compiler: Compiler, std: int | None
) -> list[Problem]:
    problems = []
    for hazard in filter(_is_about_the_compiler_alone, catalog.hazards):
        if _applies(hazard, release, std) and _may_be(hazard, compiler):
            is_certain = hazard.compiler.holds(compiler.version)
            severity = hazard.severity if is_certain else hazard.if_unsure
            problems.append(_hazard_problem(hazard, severity, "compiler", f"CUDA {release} with {compiler}"))
    return problems


def _is_about_the_compiler_alone(hazard: Hazard) -> bool:
    return hazard.family is not None and hazard.glibc is None and hazard.cpu is None


def _applies(hazard: Hazard, release: Release, std: int | None) -> bool:
    return hazard.cuda.may_hold(release.number) and (not hazard.standards or std in hazard.standards)


def _may_be(hazard: Hazard, compiler: Compiler | None) -> bool:
    if compiler is None or compiler.family != hazard.family or hazard.os not in (None, compiler.os):
        return False
    return hazard.compiler.may_hold(compiler.version)


def _hazard_problem(hazard: Hazard, severity: Severity, field: str, subject: str) -> Problem:
    return Problem(severity, f"hazard:{hazard.name}", field, hazard.describe(subject))
