"""Whether binaries meet what is asked of them. Each container is judged, since each is loaded alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from ci_matrix.binaries.contents import Binary, Container, arch_names
from ci_matrix.binaries.drivers import Need, file_need, image_need, loaded_image, newest_need
from ci_matrix.catalog import Arch, Catalog, Gpu, parse_driver
from ci_matrix.catalog.versions import Version, dotted, is_older

NO_DEVICE_CODE = "no device code was found"
_CONTAINERS_NAMED = 3
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Target:
    """A machine that must run the code. What is not given is not judged."""

    gpu: Gpu | None = None
    driver: str | None = None


@dataclass(frozen=True)
class Demands:
    archs: tuple[Arch, ...] = ()
    targets: tuple[Target, ...] = ()
    glibc: Version = ()
    exceptions: tuple[str, ...] = ()  # wildcards for the files and kernels that are meant for some GPUs only


@dataclass
class Verdict:
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def judge_binaries(binaries: Sequence[Binary], demands: Demands, catalog: Catalog) -> Verdict:
    verdict = Verdict()
    judged = [without_exceptions(binary, demands.exceptions) for binary in binaries]
    if not any(binary.code for binary in binaries):
        verdict.errors.append(NO_DEVICE_CODE)
    elif not any(binary.code for binary in judged):
        verdict.errors.append("the exceptions leave no device code to judge")

    sources = [each for binary in judged for each in binary.code if each.is_relocatable]
    for binary in judged:
        # A device link's own object has no PTX, and is no product. The objects behind it are judged.
        if sources and binary.kind == "object" and _is_a_device_link(binary, sources):
            continue
        errors = list(glibc_errors(binary, demands.glibc))
        errors += _link_errors(binary)
        errors += _arch_errors(binary, demands)
        warnings = list(_link_warnings(binary))
        for target in demands.targets:
            errors += _target_errors(binary, target, catalog)
            warnings += _ptx_warnings(binary, target, catalog)
        verdict.errors += [f"{binary.path} {error}" for error in dict.fromkeys(errors)]
        verdict.warnings += [f"{binary.path} {warning}" for warning in dict.fromkeys(warnings)]

    for pattern in demands.exceptions:
        matches = (_is_excepted(binary, each, pattern) for binary in binaries for each in binary.code)
        if not any(matches):
            verdict.warnings.append(f"the exception {pattern!r} matches no file and no kernel")
    return verdict


def without_exceptions(binary: Binary, patterns: Sequence[str]) -> Binary:
    kept = []
    for container in binary.containers:
        if not any(_is_excepted(binary, container, pattern) for pattern in patterns):
            kept.append(container)
    return replace(binary, containers=tuple(kept))


def can_load(binary: Binary, gpu: Gpu) -> bool:
    """Whether the GPU finds code in every container, given a driver that is new enough."""
    has_code = bool(_judged(binary)) and not any(_link_errors(binary))
    return has_code and not _failing(binary, lambda container: not loaded_image(container, gpu))


def glibc_errors(binary: Binary, demanded: Version = ()) -> Iterator[str]:
    needed = dotted(binary.glibc)
    if demanded and is_older(demanded, binary.glibc):
        yield f"needs glibc {needed}, which is newer than {dotted(demanded)}"
    if binary.promised_glibc and is_older(binary.promised_glibc, binary.glibc):
        yield f"needs glibc {needed}, and its wheel's tag promises {dotted(binary.promised_glibc)}"


def _is_excepted(binary: Binary, container: Container, pattern: str) -> bool:
    for path in filter(None, [binary.path, container.member]):
        if path == pattern or fnmatchcase(f"/{path}", f"*/{pattern}"):
            return True
    return any(fnmatchcase(kernel, pattern) for kernel in container.kernels)


def _judged(binary: Binary) -> list[Container]:
    """A linked file loads only what its device link made. Elsewhere that link is yet to come."""
    containers = [container for container in binary.code if container.archs]
    loadable = [container for container in containers if not container.is_relocatable]
    return loadable if binary.kind == "linked" and loadable else containers


def _failing(binary: Binary, fails: Callable[[Container], bool]) -> list[Container]:
    """Where a device link's cubins do not fit, the driver links again from the relocatable code."""
    failing = [container for container in _judged(binary) if fails(container)]
    sources = [container for container in binary.code if container.is_relocatable]
    if not sources or any(map(fails, sources)):
        return failing
    return [container for container in failing if not _is_linked_from(container, sources)]


def _is_linked_from(container: Container, sources: Sequence[Container]) -> bool:
    """A device link makes no PTX, and its kernels are those of its sources."""
    if any(arch.ptx for arch in container.archs):
        return False
    kernels = {kernel for source in sources for kernel in source.kernels}
    return not container.kernels or not kernels.isdisjoint(container.kernels)


def _is_a_device_link(binary: Binary, sources: Sequence[Container]) -> bool:
    if any(each.is_relocatable or not each.kernels for each in binary.code):
        return False
    return all(_is_linked_from(each, sources) for each in binary.code)


def _link_errors(binary: Binary) -> Iterator[str]:
    if binary.kind == "linked" and binary.code and all(each.is_relocatable for each in binary.containers):
        yield "holds only relocatable device code, which no GPU can load: it lacks a device link"


def _link_warnings(binary: Binary) -> Iterator[str]:
    if not binary.code or not all(each.is_relocatable for each in binary.code):
        return
    if binary.kind != "linked":
        yield "holds relocatable device code, which loads only after a device link"
    elif not any(_link_errors(binary)):
        yield "was device-linked for other architectures than its objects, so the driver must link it again"


def _arch_errors(binary: Binary, demands: Demands) -> Iterator[str]:
    lacking: dict[tuple[Container, ...], list[str]] = {}
    for arch in demands.archs:
        name = Arch(arch.sm, arch.suffix).torch
        wanted = {}
        if arch.real:
            wanted[f"the {name} cubin"] = replace(arch, ptx=False)
        if arch.ptx:
            wanted[f"{name} PTX"] = replace(arch, real=False)
        for description, part in wanted.items():
            if failing := _lacking(binary, part):
                lacking.setdefault(tuple(failing), []).append(description)
    for containers, descriptions in lacking.items():
        yield f"lacks {', '.join(descriptions)}{_where(binary, containers)}"


def _lacking(binary: Binary, arch: Arch) -> list[Container]:
    def lacks(container: Container) -> bool:
        return all(image.arch != arch for image in container.images)

    # Linking again at run time makes up for missing PTX, but a cubin was asked for to avoid just that.
    if arch.ptx:
        return _failing(binary, lacks)
    return [container for container in _judged(binary) if lacks(container)]


def _target_errors(binary: Binary, target: Target, catalog: Catalog) -> Iterator[str]:
    gpu = target.gpu
    if gpu:
        failing = _failing(binary, lambda container: not loaded_image(container, gpu))
        if failing:
            yield f"has no code that {_name(gpu)} can load{_where(binary, failing)}"
    if not target.driver:
        return
    need = file_need(binary, catalog)
    for container in _judged(binary):
        need = max(need, _container_need(binary, container, gpu, catalog))
    if is_older(parse_driver(target.driver), need.driver):
        on_gpu = f" on {_name(gpu)}" if gpu else ""
        yield f"needs driver {need} or newer{on_gpu}, not {target.driver}: {need.reason}"


def _container_need(binary: Binary, container: Container, gpu: Gpu | None, catalog: Catalog) -> Need:
    """Find the driver that a container needs. With no GPU named, any one usable image is enough."""
    if not gpu:
        return min(image_need(image, catalog) for image in container.images)
    if image := loaded_image(container, gpu):
        return image_need(image, catalog)
    relinked = [loaded_image(source, gpu) for source in binary.code if source.is_relocatable]
    return newest_need(filter(None, relinked), catalog)


def _ptx_warnings(binary: Binary, target: Target, catalog: Catalog) -> Iterator[str]:
    if target.gpu or not target.driver or any(_target_errors(binary, target, catalog)):
        return
    need = newest_need((image for each in binary.code for image in each.images), catalog)
    if is_older(parse_driver(target.driver), need.driver):
        yield f"runs with driver {target.driver} only on GPUs that have a cubin: {need.reason}"


def _name(gpu: Gpu) -> str:
    return gpu.name if gpu.name.startswith("sm_") else f"the {gpu.name} (sm_{gpu.sm})"


def _where(binary: Binary, containers: Sequence[Container]) -> str:
    """Says what the containers hold instead, and names them if others in the file are fine."""
    images = [image for container in containers for image in container.images]
    cubins = ", ".join(arch_names(images, "cubin")) or "none"
    ptx = ", ".join(arch_names(images, "ptx")) or "none"
    held = f"cubins: {cubins}; PTX: {ptx}"
    total = len(_judged(binary))
    if len(containers) == total:
        return f" ({held})"

    place = f" in {len(containers)} of its {total} containers ({held})"
    names = [_container_name(each) for each in containers if each.member or each.kernels]
    if len(names) > _CONTAINERS_NAMED:
        names[_CONTAINERS_NAMED:] = ["..."]
    return f"{place}, with {', '.join(names)}" if names else place


def _container_name(container: Container) -> str:
    """One that can be given as an exception."""
    name = container.member or container.kernels[0]
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}*"
