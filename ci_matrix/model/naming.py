"""Ids, folders and labels, each derived from its own entry alone so that no other entry changes it."""

import re
import zlib

from ci_matrix.catalog import Release
from ci_matrix.model.entries import Build, system_word
from ci_matrix.model.parts import When

_MAX_ID = 80  # GitHub allows 100 characters, and artifacts add a prefix


def job_id(name: str) -> str:
    """`linux-cuda11_8--T4` for `linux-cuda11.8 / T4`. A checksum stands for what that form loses."""
    plain = name.replace(" / ", "--").replace(".", "_")
    is_identifier = re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", plain)
    if is_identifier and len(plain) <= _MAX_ID and plain.lower() != "gate":
        return plain
    suffix = f"-{zlib.crc32(name.encode()):08x}"
    readable = re.sub(r"[^A-Za-z0-9_-]+", "-", plain).lstrip("0123456789_-")
    stem = readable[: _MAX_ID - len(suffix)].rstrip("-")
    return (stem or "job") + suffix


def artifact_folder(name: str) -> str:
    """Where a job finds the artifacts of the entry that it needs."""
    return "artifacts/" + re.sub(r'[<>:"/\\|?*]', "-", name).rstrip(". ")


def derived_labels(build: Build, release: Release | None) -> tuple[str, ...]:
    """The labels that describe a build, narrowest first."""
    system = system_word(build.os)
    names = ["cpu", system]
    if release:
        written_major = [f"cuda{build.cuda}"] if len(build.cuda_version) == 1 else []
        names = [f"{system}-cuda{release.series}", f"cuda{release.series}", *written_major, "cuda", system]
    return tuple(f"ciflow/{name}" for name in (*names, "all"))


def is_for_releases_only(when: When | None) -> bool:
    if when is None or when.pull_request or when.branches or when.schedule or when.labels:
        return False
    return bool(when.tags or when.release)
