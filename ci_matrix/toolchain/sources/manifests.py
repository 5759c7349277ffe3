"""NVIDIA's redist manifests, which list each package's archive and checksum."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from ci_matrix.catalog import platform_name
from ci_matrix.catalog.components import table
from ci_matrix.errors import FailureError
from ci_matrix.system.redact import redact
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.download.cache import Remote
from ci_matrix.toolchain.download.transfer import Transfer
from ci_matrix.toolchain.request import InstallRequest
from ci_matrix.toolchain.sources import remote_file

MAX_MANIFEST_BYTES = 8 * 10**6
_ARCHIVE_PATH = r"(?!//)[\w.+/-]+\.(zip|tar\.xz)"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    archive: Remote


def lists(request: InstallRequest, manifest: dict[str, Any], name: str) -> bool:
    entry = manifest.get(name)
    return isinstance(entry, dict) and platform_name(request.platform.os, request.platform.cpu) in entry


def select(request: InstallRequest, manifest: dict[str, Any], url: str, names: str) -> Package:
    """The package with one of `names` (separated by |), for the request's platform."""
    platform = platform_name(request.platform.os, request.platform.cpu)
    name = next((name for name in names.split("|") if name in manifest), names)
    try:
        archive = manifest[name][platform]
        # Products other than the toolkit have one archive for each major CUDA version.
        archive = archive.get(f"cuda{request.release.number[0]}", archive)
        return Package(name, str(manifest[name]["version"]), _remote(request, archive, url))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FailureError(redact(f"{url} has no usable entry for {name} on {platform}")) from error


def _remote(request: InstallRequest, archive: dict[str, Any], manifest_url: str) -> Remote:
    path = archive["relative_path"]
    checksum = (archive.get("sha256") or archive.get("md5") or "").lower()
    if not re.fullmatch("([0-9a-f]{32}){0,2}", checksum) or not re.fullmatch(_ARCHIVE_PATH, path):
        raise ValueError
    size = int(archive["size"]) if "size" in archive else None
    return remote_file(request, urljoin(manifest_url, path), checksum or None, size)


def products(request: InstallRequest) -> list[Package]:
    """Archives that belong to no release of the toolkit, such as cuDNN's."""
    return [_product(request, table()["products"][name]) for name in request.entries("products")]


def _product(request: InstallRequest, row: dict[str, Any]) -> Package:
    if "manifest" in row:
        url = request.url(row["manifest"])
        return select(request, load(url, request), url, row["package"])
    platform = platform_name(request.platform.os, request.platform.cpu)
    if platform not in row:
        raise FailureError(f"no {row['package']} for CUDA {request.release} is known on {platform}")
    file = row[platform]
    archive = remote_file(request, request.url(file["path"]), file.get("sha256"))
    return Package(row["package"], file["version"], archive)


def load(url: str, request: InstallRequest) -> dict[str, Any]:
    """A release's manifest seldom changes, so a cached one is used without asking the server."""
    manifest = _parse(_path(url).read_bytes()) if is_cached(url) else None
    if manifest:
        request.cached_manifests[url] = manifest
        return manifest
    return _download(url, request)


def renew(request: InstallRequest) -> bool:
    """Whether a manifest that the request took from the cache was damaged or out of date. It no longer is."""
    taken = dict(request.cached_manifests)
    request.cached_manifests.clear()
    changed = False
    for url, manifest in taken.items():
        with contextlib.suppress(FailureError):
            changed |= _download(url, request) != manifest
    return changed


def _download(url: str, request: InstallRequest) -> dict[str, Any]:
    data = bytearray()
    for chunk in Transfer(url, 0, request.stall_timeout).chunks():
        data += chunk
        if len(data) > MAX_MANIFEST_BYTES:
            break
    manifest = _parse(data)
    if not manifest:
        raise FailureError(redact(f"{url} is not a manifest: it begins with {bytes(data[:40])!r}"))
    write_atomically(_path(url), bytes(data))
    return manifest


def is_cached(url: str) -> bool:
    return _path(url).is_file()


def _path(url: str) -> Path:
    return Remote(url, checksum=None).path


def _parse(data: bytes | bytearray) -> dict[str, Any] | None:
    try:
        manifest = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) else None
