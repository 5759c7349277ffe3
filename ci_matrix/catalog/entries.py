"""Turning rows of the data files into values. Users' rows have the same form, and are checked first."""

from collections.abc import Mapping
from typing import Any

from ci_matrix.catalog.compilers import parse_compiler
from ci_matrix.catalog.facts import Hazard, Installer, Limits, Release, RunnerImage, Toolset
from ci_matrix.catalog.libraries import version_macros
from ci_matrix.catalog.versions import Span, dotted, parse_version

Row = Mapping[str, Any]
Tables = dict[str, dict[str, Any]]


def overlaid(old: Row, new: Row) -> dict[str, Any]:
    """Mappings merge, and all else is replaced."""
    both = [key for key in new if isinstance(new[key], dict) and key in old]
    merged = {key: overlaid(old[key], new[key]) for key in both}
    return {**old, **new, **merged}


def make_release(version: str, row: Row, *, known: bool = True) -> Release:
    return Release(
        version=version,
        series=dotted(parse_version(version)[:2]),
        nvcc=row.get("nvcc"),
        known=known,
        archs=tuple(row["archs"].split()),
        standards=tuple(row["standards"]),
        gcc=Limits(*row["gcc"]),
        clang=Limits(*row["clang"]),
        msvc=Limits(*row["msvc"]),
        disputed=tuple(map(parse_compiler, row.get("disputed", ()))),
        drivers=tuple(row["driver"].items()),
        ptx_driver=row["ptx_driver"],
        installers=tuple(Installer(name, **file) for name, file in row.get("installers", {}).items()),
        redist=tuple(row.get("redist", ())),
        libraries=tuple(version_macros(row.get("libraries", {}))),
    )


def make_image(label: str, row: Row) -> RunnerImage:
    fields = dict(row)
    if "compilers" in row:
        fields["compilers"] = tuple(map(parse_compiler, row["compilers"]))
    if row.get("provider") == "circleci":
        fields.setdefault("resource_class", label)
    return RunnerImage(label, **fields)


def make_toolset(version: str, row: Row) -> Toolset:
    return Toolset(parse_compiler(f"msvc-{version}"), **row)


def make_hazard(name: str, row: Row) -> Hazard:
    ends = [parse_compiler(end) if end else None for end in row.get("compiler", ())]
    family = next((end.family for end in ends if end), None)
    versions = [end.version if end else () for end in ends]
    capabilities = row.get("gpu", ())
    sms = tuple(int(capability.replace(".", "")) for capability in capabilities)
    return Hazard(
        name=name,
        message=row["message"],
        severity=row.get("severity", "warning"),
        if_unsure=row.get("if_unsure", "warning"),
        os=row.get("os"),
        cpu=row.get("cpu"),
        cuda=_span(row.get("cuda", ())),
        family=family,
        compiler=Span(*versions),
        glibc=_span(row["glibc"]) if "glibc" in row else None,
        standards=tuple(row.get("std", ())),
        source=row.get("source"),
        remedy=row.get("remedy", ""),
        headers=tuple(row.get("headers", ())),
        cure=row.get("cure"),
        supplied=row.get("supplied", False),
        cmake=_span(row["cmake"]) if "cmake" in row else None,
        torch=_span(row["torch"]) if "torch" in row else None,
        suffixes=tuple(row.get("suffix", ())),
        gpus=sms,
        preinstalled=row.get("preinstalled"),
    )


def _span(ends: list[str | None]) -> Span:
    versions = [parse_version(end) if end else () for end in ends]
    return Span(*versions)
