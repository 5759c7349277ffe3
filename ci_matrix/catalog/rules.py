"""Every rule, applied to one combination. The remedies come later, in `remedies`."""

from collections.abc import Iterator

from ci_matrix.catalog.archs import is_tegra
from ci_matrix.catalog.combination import Combination, Problem, TestTarget
from ci_matrix.catalog.container_rules import driver_demands, tag_problems
from ci_matrix.catalog.device_rules import arch_clashes, arch_problems, gpu_problems
from ci_matrix.catalog.facts import Release
from ci_matrix.catalog.hazard_rules import conditional_hazards
from ci_matrix.catalog.host_rules import compiler_problems, other_hazards, past_the_limit, standard_name
from ci_matrix.catalog.runner_rules import (
    build_image,
    build_runner_problems,
    compiler_on,
    glibc_in_use,
    target_runner_problems,
)
from ci_matrix.catalog.runtime_rules import image_driver_problems, library_problems
from ci_matrix.catalog.store import FACTS_FILE, Catalog
from ci_matrix.catalog.torch_rules import torch_problems

_FIRST_ON_ARM = {"linux": (11, 0), "windows": (13, 4)}


def find_problems(catalog: Catalog, combination: Combination) -> Iterator[Problem]:
    if release := combination.cuda:
        yield from _release_problems(release, combination)
        yield from _standard_problems(release, combination.std)
        yield from arch_problems(catalog, release, combination.archs)
        yield from other_hazards(catalog, combination, glibc_in_use(catalog, combination))
    yield from _host_compiler_problems(catalog, combination)
    yield from torch_problems(combination)
    yield from build_runner_problems(catalog, combination)
    yield from arch_clashes(combination)
    yield from conditional_hazards(catalog, combination)
    yield from tag_problems(combination.image, "container")
    any_gpu = TestTarget(
        driver=combination.driver, image=combination.image, cuda_compat=combination.cuda_compat
    )
    yield from driver_demands(catalog, combination, any_gpu, "driver")
    for index, target in enumerate(combination.tests):
        yield from target_runner_problems(catalog, combination, target, index)
        yield from gpu_problems(catalog, combination, target, index)
        yield from driver_demands(catalog, combination, target, index)
        if target.image != combination.image:
            yield from tag_problems(target.image, index)
        yield from image_driver_problems(catalog, combination, target, index)
        yield from library_problems(catalog, combination, target, index)


def _release_problems(release: Release, combination: Combination) -> Iterator[Problem]:
    if not release.known:
        message = f"CUDA {release} is newer than the catalog, so it is judged as the release before it"
        yield Problem("warning", "release-unknown", "cuda", message, f"Add its facts to {FACTS_FILE}.")
    os = combination.os or "linux"
    if combination.cpu != "arm64" or release.has_redist(os, "arm64") or release.installer(os, "arm64"):
        return
    if release.number < _FIRST_ON_ARM[os]:
        is_installed = combination.generated or combination.runner is not None
        message = f"there is no CUDA {release} for {os} on arm64"
        is_jetson = any(test.gpu and is_tegra(test.gpu) for test in combination.tests)
        if os == "windows" or (is_installed and not combination.preinstalled):
            yield Problem("error", "platform", "cuda", message)
        elif not combination.preinstalled and not is_jetson:
            yield Problem("warning", "platform", "cuda", f"{message}, but for JetPack's own on a Jetson")
    elif not combination.preinstalled:
        message = f"the catalog has no download of CUDA {release} for {os} on arm64"
        yield Problem("error", "platform", "cuda", message, "Use a toolkit that is preinstalled.")


def _standard_problems(release: Release, std: int | None) -> Iterator[Problem]:
    if std is not None and std not in release.standards:
        known = ", ".join(map(standard_name, release.standards))
        message = f"CUDA {release} cannot compile {standard_name(std)}: its nvcc knows {known}"
        yield Problem(past_the_limit(release), "std", "std", message)


def _host_compiler_problems(catalog: Catalog, combination: Combination) -> Iterator[Problem]:
    compiler = combination.compiler
    release = combination.cuda
    if not compiler:
        return
    if combination.os not in (None, compiler.os):
        if release or compiler.family == "msvc":
            takes = "only MSVC" if combination.os == "windows" else "gcc or clang"
            reason = f", where nvcc takes {takes}" if release else ""
            message = f"{compiler} cannot be the host compiler on {combination.os}{reason}"
            yield Problem(
                "error", "compiler-os", "compiler", message, "Leave the compiler out.", waivable=False
            )
    elif release:
        exact = compiler_on(build_image(catalog, combination), compiler) or compiler
        yield from compiler_problems(catalog, release, exact, combination.std)
