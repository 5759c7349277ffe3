"""Combinations close to a given one, nearest first. Each function varies one thing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from ci_matrix.catalog.archs import Arch, arch_for, merge_archs, parse_archs, runs_on
from ci_matrix.catalog.combination import Combination, Problem
from ci_matrix.catalog.compilers import Compiler
from ci_matrix.catalog.defaults import default_archs, default_runners
from ci_matrix.catalog.facts import Gpu, Release
from ci_matrix.catalog.host_rules import accepted_compilers
from ci_matrix.catalog.runner_rules import build_image, usable_compilers
from ci_matrix.catalog.store import Catalog
from ci_matrix.catalog.versions import parse_version
from ci_matrix.system.text import numbers

_T = TypeVar("_T")


def compilers(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if wanted := combination.compiler:
        candidates = _compilers_for(catalog, combination)
        for compiler in sorted(candidates, key=lambda each: _distance(wanted, each)):
            yield replace(combination, compiler=compiler)


def releases(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    """The newest release of each series, the nearest first; of two as near, the newer."""
    if not (current := combination.cuda):
        return
    series = current.number[:2]
    position = sum(release.number[:2] < series for release in catalog.series)
    for release in _nearest_first(catalog.series, position):
        moved = replace(combination, cuda=release)
        needs_archs = problem.rule == "gpu-too-old" and moved.archs
        yield _covering_the_tests(release, moved) if needs_archs else moved


def standards(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if combination.cuda and (wanted := combination.std):
        for std in sorted(combination.cuda.standards, key=lambda each: (abs(each - wanted), -each)):
            yield replace(combination, std=std)


def runners(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if isinstance(problem.field, int):
        if not combination.tests[problem.field].gpu:
            for label in default_runners(catalog, combination):
                yield _with_test(combination, problem.field, runner=label)
    elif problem.field != "compiler" or problem.rule == "runner-compiler":
        yield from _build_runners(catalog, combination, problem)


def _build_runners(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if combination.runner and (image := catalog.image(combination.runner)):
        platform = replace(combination, os=combination.os or image.os, cpu=combination.cpu or image.cpu)
        moved = [replace(combination, runner=label) for label in default_runners(catalog, platform)]
        yield from moved
        if problem.field == "runner":
            for each in moved:
                yield from compilers(catalog, each, problem)


def fitting_archs(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    """Too new an architecture is reached through PTX; too old a one has to go."""
    if release := combination.cuda:
        archs = []
        for arch in combination.archs:
            is_supported = arch.name in release.archs
            archs.append(arch if is_supported else _stand_in(release, arch))
        yield replace(combination, archs=merge_archs(archs))


def archs_for_gpu(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    gpu = combination.tests[problem.field].gpu if isinstance(problem.field, int) else None
    if not gpu:
        return
    arch = arch_for(combination.cuda, gpu) if combination.cuda else Arch(gpu.sm)
    if arch:
        with_cubin = replace(arch, real=True)
        yield replace(combination, archs=merge_archs([*combination.archs, with_cubin]))


def drivers(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if release := combination.cuda:
        floor = release.driver_floor(combination.os or "linux")
        branches = sorted(
            {each.ptx_driver for each in catalog.series if each.ptx_driver >= release.ptx_driver}
        )
        for driver in (floor, *map(str, branches)):
            if isinstance(problem.field, int):
                yield _with_test(combination, problem.field, driver=driver)
            else:
                yield replace(combination, driver=driver)


def torches(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    """If a build was named, first this release's other builds. Then the nearest releases."""
    if not (current := combination.torch):
        return
    if current.local:
        for build in reversed(current.builds or ()):
            yield replace(combination, torch=replace(current, local=build.index))
    newest_by_series = {parse_version(each.version)[:2]: each for each in catalog.torch_releases}
    current_series = parse_version(current.version)[:2]
    position = sum(series < current_series for series in newest_by_series)
    for torch in _nearest_first(list(newest_by_series.values()), position):
        if torch.certain:
            yield replace(combination, torch=torch)


def pythons(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    if combination.torch and combination.python:
        minor = (*numbers(combination.python), 0)[1]
        supported = combination.torch.pythons_on(combination.os)
        for python in sorted(supported, key=lambda each: abs(numbers(each)[1] - minor)):
            yield replace(combination, python=python)


def torch_archs(catalog: Catalog, combination: Combination, problem: Problem) -> Iterator[Combination]:
    """An architecture that PyTorch refuses is reached through the PTX of an older one."""
    if not combination.torch or not combination.torch.archs:
        return
    accepted = parse_archs(combination.torch.archs)
    names = {arch.name for arch in accepted}
    as_ptx = [replace(arch, real=False, ptx=True) for arch in accepted if not arch.suffix]
    archs = []
    for arch in combination.archs:
        older = None if arch.name in names else runs_on(as_ptx, Gpu(arch.name, arch.sm))
        if older:
            needs_ptx = arch.ptx or older.sm != arch.sm
            archs.append(replace(older, real=True, ptx=needs_ptx))
        else:
            archs.append(arch)
    yield replace(combination, archs=merge_archs(archs))


def _nearest_first(oldest_first: Sequence[_T], position: int) -> list[_T]:
    """Sort the items by their distance from the position. In a tie the newer comes first."""
    indices = sorted(range(len(oldest_first)), key=lambda index: (abs(index - position), -index))
    return [oldest_first[index] for index in indices]


def _compilers_for(catalog: Catalog, combination: Combination) -> list[Compiler]:
    if image := build_image(catalog, combination):
        return usable_compilers(catalog, combination, image)
    if combination.cuda and combination.compiler:
        os = combination.os or combination.compiler.os
        return list(accepted_compilers(catalog, combination.cuda, os, combination.std))
    return []


def _distance(wanted: Compiler, other: Compiler) -> tuple[bool, int]:
    if wanted.family != other.family:
        return True, 0
    if wanted.year:
        return False, abs(wanted.year - (other.visual_studio or 0))
    wanted_number = wanted.msc_ver or wanted.version[0]
    other_number = other.msc_ver or other.version[0]
    return False, abs(wanted_number - other_number)


def _stand_in(release: Release, arch: Arch) -> Arch:
    nearest = arch_for(release, Gpu(arch.name, arch.sm))
    if nearest:
        return Arch(nearest.sm, ptx=nearest.ptx or arch.ptx)
    return replace(arch, sm=release.sms[0], suffix="")


def _covering_the_tests(release: Release, combination: Combination) -> Combination:
    kept = [arch for arch in combination.archs if arch.name in release.archs]
    uncovered = tuple(test for test in combination.tests if test.gpu and not runs_on(kept, test.gpu))
    added = default_archs(release, uncovered)
    return replace(combination, archs=merge_archs([*kept, *added]))


def _with_test(
    combination: Combination, index: int, *, runner: str | None = None, driver: str | None = None
) -> Combination:
    tests = list(combination.tests)
    test = tests[index]
    tests[index] = replace(test, runner=runner or test.runner, driver=driver or test.driver)
    return replace(combination, tests=tuple(tests))
