"""Checking that a toolkit holds each component, and reading its version."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ci_matrix.catalog.components import Components, table
from ci_matrix.system.text import numbers
from ci_matrix.toolchain.report import Check
from ci_matrix.toolchain.store import Store
from ci_matrix.toolchain.toolkit import Toolkit


def component_checks(toolkit: Toolkit, components: Components, names: Iterable[str]) -> Iterator[Check]:
    return (_check(toolkit, components, name) for name in names if name != "nvcc")


def files_check(toolkit: Toolkit) -> Iterator[Check]:
    """Check a toolkit against its list of files, which only one that we installed has."""
    store = Store(toolkit.prefix)
    if damaged := store.damage():
        remedy = "Run `ci-matrix cuda install` again to repair it."
        yield Check("files", "failed", f"{damaged} is gone or has changed since the install", remedy)
    elif record := store.record():
        yield Check("files", "passed", f"all {len(record.files):,} files from {record.source} are in place")


def _check(toolkit: Toolkit, components: Components, name: str) -> Check:
    parts = _find_parts(toolkit, components, name)
    missing = [part.replace("|", " or ") for part, path in parts.items() if path is None]
    if missing:
        remedy = f"Run `ci-matrix cuda install {components.release.series} --component {name}`."
        return Check(name, "failed", f"the toolkit has no {' and no '.join(missing)}", remedy)

    libraries = components.entries(name, "library")
    version = (
        _version_in_header(toolkit, name)
        or _version_in_file_name(toolkit, libraries)
        or _version_of_package(toolkit, components, name)
        or f"with nvcc {toolkit.version}"
    )
    files = ", ".join(path.name for path in parts.values() if path)
    detail = f"{version}: {files}"
    if name == "cudart" and numbers(version)[:2] != components.release.number[:2]:
        detail = f"its headers are from CUDA {version}, and nvcc is {toolkit.version}"
        return Check(name, "failed", detail, "Two releases are mixed in this folder. Install into a new one.")
    if name == "cudart" and not toolkit.has_static_runtime:
        return Check(name, "warning", f"{detail}; with no static runtime, programs link with -cudart=shared")
    if not all(map(toolkit.link_library, libraries)):
        return Check(name, "warning", f"{detail}; it can be loaded, but the linker will not find it by name")
    return Check(name, "passed", detail)


def _find_parts(toolkit: Toolkit, components: Components, name: str) -> dict[str, Path | None]:
    """Each file that the component must have, by its description."""
    parts = {}
    for header in components.entries(name, "header"):
        parts[f"header {header}"] = toolkit.header(header)
    for program in components.entries(name, "program"):
        parts[f"program {program}"] = toolkit.program(program)
    for library in components.entries(name, "library"):
        parts[f"library {library}"] = toolkit.link_library(library) or toolkit.shared_library(library)
    if name == "msbuild":
        parts["MSBuild integration"] = next(toolkit.msbuild_extensions.glob("CUDA *.props"), None)
    return parts


def _version_in_header(toolkit: Toolkit, name: str) -> str | None:
    header_name, macro_start = table()["components"][name].get("version", ("", ""))
    header = toolkit.header(header_name) if header_name else None
    if header is None:
        return None
    # Each is known by the rest of its name, such as MAJOR. One that holds the whole version has no rest.
    definition = rf"#\s*define\s+{macro_start}(\w*)\s+(\d+)\b"
    macros = dict(re.findall(definition, header.read_text("latin-1")))
    if "MAJOR" in macros:
        parts = [macros[part] for part in ("MAJOR", "MINOR", "PATCH", "PATCHLEVEL") if part in macros]
        return ".".join(parts)
    return _split_version(macro_start, int(macros[""])) if "" in macros else None


def _version_in_file_name(toolkit: Toolkit, libraries: list[str]) -> str | None:
    shared = toolkit.shared_library(libraries[0]) if libraries else None
    suffix = shared.resolve().name.partition(".so.")[2] if shared else ""
    return suffix if suffix.count(".") >= 2 else None


def _version_of_package(toolkit: Toolkit, components: Components, name: str) -> str | None:
    """Return the version of the package that we installed the component from."""
    record = Store(toolkit.prefix).record()
    if record is None:
        return None
    wanted = {_stem(package) for package in components.entries(name, "redist")}
    for package, version in record.packages.items():
        if _stem(package) in wanted:
            return version
    return None


def _stem(package: str) -> str:
    """What the archive's, the wheel's and conda's name for a package have in common."""
    return re.sub(r"^(nvidia_)?(cuda_|lib)?|_dev$", "", package.replace("-", "_"))


def _split_version(macro: str, number: int) -> str:
    if macro == "CUDART_VERSION":
        return f"{number // 1000}.{number % 1000 // 10}"
    if macro == "THRUST_VERSION":
        return f"{number // 100000}.{number // 100 % 1000}.{number % 100}"
    return f"API {number}"
