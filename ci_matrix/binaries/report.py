"""What was found, for people and as JSON."""

from collections.abc import Sequence
from dataclasses import replace

from ci_matrix.binaries.contents import Binary, arch_names
from ci_matrix.binaries.drivers import file_need, newest_need
from ci_matrix.binaries.judging import can_load, without_exceptions
from ci_matrix.binaries.libraries import cuda_libraries
from ci_matrix.catalog import Arch, Catalog, Gpu
from ci_matrix.catalog.versions import dotted
from ci_matrix.system.tables import Document, Table, count

_HEADER = ("File", "Cubins", "PTX", "Loads on", "Driver", "For PTX", "glibc", "CUDA libraries")


def as_json(
    binaries: Sequence[Binary], exceptions: Sequence[str], catalog: Catalog
) -> list[dict[str, object]]:
    """List the files with device code, then the other linked files, which may need things of the host."""
    with_code = [binary for binary in binaries if binary.code]
    host_only = [binary for binary in binaries if not binary.code and binary.kind == "linked"]
    return [
        {
            "path": binary.path,
            "kind": binary.kind,
            "cubins": binary.listed("cubin"),
            "ptx": binary.listed("ptx"),
            "lto": binary.listed("lto"),
            "containers": len(binary.code),
            "loads_on": _loads_on(binary, exceptions, catalog),
            "driver": _cubin_driver(binary, catalog) or None,
            "ptx_driver": _ptx_driver(binary, catalog) or None,
            "glibc": dotted(binary.glibc) or None,
            "cuda_libraries": cuda_libraries(binary.libraries, binary.os or "linux"),
            "run_paths": list(binary.run_paths),
        }
        for binary in [*with_code, *host_only]
    ]


def as_document(
    binaries: Sequence[Binary], exceptions: Sequence[str], catalog: Catalog, max_rows: int | None = None
) -> Document:
    with_code = [binary for binary in binaries if binary.code]
    shown = with_code[:max_rows]
    rows = [
        (
            binary.path,
            " ".join(binary.listed("cubin")),
            " ".join(binary.listed("ptx")),
            _as_ranges(_loads_on(binary, exceptions, catalog), catalog),
            _cubin_driver(binary, catalog),
            _ptx_driver(binary, catalog),
            dotted(binary.glibc),
            " ".join(cuda_libraries(binary.libraries, binary.os or "linux")),
        )
        for binary in shown
    ]
    left_out = len(with_code) - len(shown)
    more = f"And {count(left_out, 'more file')} with device code." if left_out else ""
    return [Table("Device code", _HEADER, rows), more, _host_needs(binaries)]


def listed_code(binaries: Sequence[Binary]) -> str:
    """Describe the device code in a phrase such as "cubins 8.0, 9.0 and PTX 9.0"."""
    containers = [container for binary in binaries for container in binary.code]
    images = {image for container in containers for image in container.images}
    kinds = {
        "cubins": arch_names(images, "cubin"),
        "PTX": arch_names(images, "ptx"),
        "LTO": arch_names(images, "lto"),
    }
    lists = [f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names]
    return " and ".join(lists)


def in_one_line(binaries: Sequence[Binary]) -> str:
    paths = [binary.path for binary in binaries if binary.code]
    named, others = paths[:3], paths[3:]
    more = f" and {count(len(others), 'more file')}" if others else ""
    return f"{listed_code(binaries)} in {', '.join(named)}{more}"


def _host_needs(binaries: Sequence[Binary]) -> str:
    others = [binary for binary in binaries if not binary.code and binary.kind == "linked"]
    if not others:
        return ""
    glibc = max(binary.glibc for binary in others)
    needs = [f"glibc {dotted(glibc)}"] if glibc else []
    libraries: set[str] = set()
    for binary in others:
        libraries.update(cuda_libraries(binary.libraries, binary.os or "linux"))
    needs += sorted(libraries)
    needing = f", needing {', '.join(needs)}" if needs else ""
    return f"Without device code: {count(len(others), 'linked file')}{needing}."


def _known_sms(catalog: Catalog) -> list[int]:
    return sorted({gpu.sm for gpu in catalog.gpus})


def _loads_on(binary: Binary, exceptions: Sequence[str], catalog: Catalog) -> list[str]:
    """Compute capabilities. A file that is an exception as a whole is described as it is."""
    judged = without_exceptions(binary, exceptions)
    subject = judged if judged.code else binary
    if not any(container.is_relocatable for container in subject.code):
        # A large library has hundreds of containers, and a few lists among them.
        distinct = {each.images: each for each in subject.code}
        subject = replace(subject, containers=tuple(distinct.values()))
    own_sms = {arch.sm for each in subject.code for arch in each.archs}
    sms = sorted(own_sms.union(_known_sms(catalog)))
    return [Arch(sm).torch for sm in sms if can_load(subject, Gpu(f"sm_{sm}", sm))]


def _as_ranges(capabilities: Sequence[str], catalog: Catalog) -> str:
    """PTX reaches every later GPU, which would make a long list."""
    known = [Arch(sm).torch for sm in _known_sms(catalog)]
    for start, first in enumerate(known[:-2]):
        if set(known[start:]) <= set(capabilities):
            earlier = capabilities[: capabilities.index(first)]
            return " ".join([*earlier, f"{first} and later"])
    return " ".join(capabilities) or "none"


def _cubin_driver(binary: Binary, catalog: Catalog) -> str:
    if not binary.listed("cubin") and binary.listed("ptx"):
        return _ptx_driver(binary, catalog)
    cubins = (image for each in binary.code for image in each.images if image.kind == "cubin")
    return str(max(file_need(binary, catalog), newest_need(cubins, catalog)))


def _ptx_driver(binary: Binary, catalog: Catalog) -> str:
    ptx = [image for each in binary.code for image in each.images if image.kind == "ptx"]
    if not ptx:
        return ""
    need = max(file_need(binary, catalog), newest_need(ptx, catalog))
    return str(need)
