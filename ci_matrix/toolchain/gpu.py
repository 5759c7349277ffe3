"""Checks of this machine's GPU and driver."""

from pathlib import Path

from ci_matrix.catalog import Catalog, Combination, Gpu, Release, judge
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import InputError
from ci_matrix.system.driver import LocalGpu
from ci_matrix.system.host import this_platform
from ci_matrix.toolchain.probe import RIGHT_ANSWER, Probe
from ci_matrix.toolchain.report import Check


def driver_check(catalog: Catalog, release: Release | None, gpu: LocalGpu) -> Check:
    newest = dotted(gpu.newest_cuda)
    detail = f"driver {gpu.driver or 'of unknown version'}, for CUDA up to {newest}"
    if release is None:
        return Check("driver", "passed", detail)
    system = this_platform().os
    if gpu.driver:
        problems = judge(catalog, Combination(os=system, cuda=release, driver=gpu.driver))
        too_old = any(problem.rule == "driver-too-old" for problem in problems)
        # NVIDIA's forward-compatibility package puts a newer CUDA driver over an old kernel module.
        too_old = too_old and gpu.newest_cuda < release.number[:2]
    elif release.number >= (11,):
        # From 11.0 on, a driver runs every release of its major version.
        too_old = gpu.newest_cuda[0] < release.number[0]
    else:
        too_old = gpu.newest_cuda < release.number[:2]
    if too_old:
        needs = f"CUDA {release} needs driver {release.driver_floor(system)} or newer"
        remedy = "Update the driver, or use an older CUDA."
        return Check("driver", "failed", f"{needs}, and this is {detail}", remedy)
    return Check("driver", "passed", detail)


def identity_check(catalog: Catalog, named: Gpu | None, gpu: LocalGpu) -> Check:
    detail = f"{gpu.name} (sm_{gpu.sm})"
    if named is None:
        return Check("gpu", "passed", detail)
    names_only_an_architecture = named.name.startswith("sm_")
    model_fits = names_only_an_architecture or _model(catalog, gpu) in (None, named.name)
    if named.sm == gpu.sm and model_fits:
        return Check("gpu", "passed", detail)
    detail = f"this runner has {detail}, and the definitions say {named.name} (sm_{named.sm})"
    return Check("gpu", "warning", detail, "Correct the runner's gpu, so that builds compile for it.")


def _model(catalog: Catalog, gpu: LocalGpu) -> str | None:
    try:
        return catalog.gpu(gpu.name).name
    except InputError:
        return None


def run_check(probe: Probe, folder: Path, release: Release, gpu: LocalGpu) -> Check:
    device = f"{gpu.name} (sm_{gpu.sm})"
    if probe.arch is None:
        remedy = "Use an older CUDA, or set CUDA_VISIBLE_DEVICES=-1 to only compile here."
        return Check("run", "failed", f"CUDA {release} makes no code for {device}", remedy)
    outcome = probe.run(folder)
    if outcome.ok and outcome.output == RIGHT_ANSWER:
        return Check("run", "passed", f"the kernel gives the right answer on {device}")
    said = outcome.output[-300:] or f"exit code {outcome.code}"
    detail = f"on {device} the kernel should give {RIGHT_ANSWER}, and gave: {said}"
    return Check("run", "failed", detail, "Check the driver and the GPU with nvidia-smi.", outcome.output)
