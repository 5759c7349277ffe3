"""Rules about device code: what the toolkit can make, and what a GPU and its driver can run."""

from collections.abc import Iterator

from ci_matrix.catalog.archs import Arch, arch_for, related_cubin, runs_on
from ci_matrix.catalog.combination import Combination, Problem, TestTarget
from ci_matrix.catalog.facts import SYSTEMS, Gpu, Release, Severity
from ci_matrix.catalog.host_rules import past_the_limit
from ci_matrix.catalog.store import Catalog
from ci_matrix.catalog.versions import is_older, parse_driver

# NVIDIA's last driver branches for Kepler, and for Maxwell to Volta, by the first architecture past them.
_LAST_DRIVER_BEFORE = {50: 470, 75: 580}
_CHECK_THE_DRIVER = "Compare the GPU and the driver with what nvidia-smi prints there."


def arch_problems(catalog: Catalog, release: Release, archs: tuple[Arch, ...]) -> Iterator[Problem]:
    for arch in archs:
        if arch.name not in release.archs:
            having = [each.series for each in catalog.series if arch.name in each.archs]
            reason = _who_can(having, newest=catalog.series[-1].series)
            message = f"CUDA {release} cannot compile for sm_{arch.name}: {reason}"
            severity = "error" if arch.sm < release.sms[0] else past_the_limit(release)
            yield Problem(severity, f"arch:{arch.name}", "archs", message)


def arch_clashes(combination: Combination) -> Iterator[Problem]:
    """A family's cubin has the same name as the plain one, so nvcc takes only one of them."""
    cubins = {arch.name for arch in combination.archs if arch.real}
    for arch in combination.archs:
        if arch.real and arch.suffix == "f" and str(arch.sm) in cubins:
            message = f"nvcc refuses to make both sm_{arch.sm} and sm_{arch.name} in one compile"
            remedy = f"Leave out sm_{arch.sm}: the family's cubin runs on that GPU too."
            # A job's own steps may not use the list that we export.
            severity: Severity = "warning" if combination.generated else "error"
            yield Problem(severity, f"arch-clash:{arch.name}", "archs", message, remedy)


def driver_problems(combination: Combination, target: TestTarget, field: str | int) -> Iterator[Problem]:
    release = combination.cuda
    if not release or not target.driver:
        return
    os = target.os or combination.os
    if not os and combination.compiler:
        os = combination.compiler.os
    systems = [os] if os else SYSTEMS
    floor = min(map(release.driver_floor, systems), key=parse_driver)
    driver = parse_driver(target.driver)
    if is_older(driver, parse_driver(floor)):
        message = f"CUDA {release} needs driver {floor} or newer, and {_holder(target)} is {target.driver}"
        yield Problem("error", "driver-too-old", field, message)
    elif driver[0] < release.ptx_driver:
        yield from _ptx_problems(release, combination.archs, target, field)


def gpu_problems(
    catalog: Catalog, combination: Combination, target: TestTarget, index: int
) -> Iterator[Problem]:
    release = combination.cuda
    gpu = target.gpu
    if not gpu:
        return
    if release and not arch_for(release, gpu):
        message = (
            f"CUDA {release} makes no code for {_describe(gpu)}: its oldest target is sm_{release.sms[0]}"
        )
        yield Problem("error", "gpu-too-old", index, message)
    elif combination.archs and not runs_on(combination.archs, gpu):
        yield _no_code(combination.archs, gpu, index)
    elif release and not combination.archs and not combination.generated and _has_only_ptx(release, gpu):
        message = (
            f"{_describe(gpu)} is newer than CUDA {release}, so only PTX runs on it, "
            "and many prebuilt libraries have none"
        )
        yield Problem("warning", "gpu-too-new", index, message)
    if target.driver:
        yield from _gpu_driver_problems(catalog, gpu, target.driver, index)


def _has_only_ptx(release: Release, gpu: Gpu) -> bool:
    best = arch_for(release, gpu)
    return best is not None and not best.real


def _no_code(archs: tuple[Arch, ...], gpu: Gpu, index: int) -> Problem:
    if cubin := related_cubin(archs, gpu):
        message = f"{_describe(gpu)} has only the cubin sm_{cubin.name}, not promised to load on Tegra"
        return Problem("warning", "gpu-tegra-cubin", index, message)
    listed = ", ".join(map(str, archs))
    message = f"{_describe(gpu)} can load none of the build's code ({listed}): no cubin or PTX fits it"
    return Problem("error", "gpu-no-code", index, message)


def _ptx_problems(
    release: Release, archs: tuple[Arch, ...], target: TestTarget, field: str | int
) -> Iterator[Problem]:
    """The driver runs this release's cubins, but is too old to compile its PTX."""
    cause = f"driver {target.driver} is too old to compile PTX from CUDA {release}"
    if target.gpu:
        loaded = runs_on(archs, target.gpu) if archs else arch_for(release, target.gpu)
        if loaded and loaded.ptx:
            yield Problem(
                "error", "driver-ptx", field, f"{_describe(target.gpu)} has only PTX to run, and {cause}"
            )
    elif not archs or any(arch.ptx for arch in archs):
        only_ptx = archs and not any(arch.real for arch in archs)
        severity: Severity = "error" if only_ptx else "warning"
        yield Problem(severity, "driver-ptx", field, f"{cause}, so each GPU needs a cubin of its own")


def _gpu_driver_problems(catalog: Catalog, gpu: Gpu, driver: str, index: int) -> Iterator[Problem]:
    branch = parse_driver(driver)[0]
    last = next((end for sm, end in _LAST_DRIVER_BEFORE.items() if gpu.sm < sm), None)
    first = next((release for release in catalog.series if gpu.sm in release.sms), None)
    if last and branch >= last + 10:  # Windows drivers count up within a branch: 475 belongs to 470
        message = f"driver {driver} no longer supports {_describe(gpu)}: its last branch is {last}"
        yield Problem("warning", "gpu-driver", index, message, _CHECK_THE_DRIVER)
    elif first and first is not catalog.series[0] and branch < first.ptx_driver:
        message = f"driver {driver} is older than {_describe(gpu)}, which came with branch {first.ptx_driver}"
        yield Problem("warning", "gpu-driver", index, message, _CHECK_THE_DRIVER)


def _who_can(series: list[str], newest: str) -> str:
    if not series:
        return "no release in the catalog can"
    if series[-1] == newest:
        return f"that came with CUDA {series[0]}"
    return f"the last that can is CUDA {series[-1]}"


def _describe(gpu: Gpu) -> str:
    if gpu.name.startswith("sm_"):
        return f"an {gpu.name} GPU"
    return f"the {gpu.name} (sm_{gpu.sm})"


def _holder(target: TestTarget) -> str:
    return f"the one on {target.runner}" if target.runner else "this one"
