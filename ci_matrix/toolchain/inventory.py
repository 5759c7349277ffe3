"""What is on the disk: listing it, removing it, and naming it for a CI cache."""

import hashlib
import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ci_matrix.catalog import Catalog
from ci_matrix.errors import FailureError, InputError
from ci_matrix.system.console import megabytes
from ci_matrix.system.host import glibc_version
from ci_matrix.system.paths import cache_dir, diagnostics_dir
from ci_matrix.system.text import numbers
from ci_matrix.toolchain import conda, default_link, discovery
from ci_matrix.toolchain.files import is_mount, is_real_folder, mount_under, remove, walk
from ci_matrix.toolchain.request import InstallRequest, Request
from ci_matrix.toolchain.staging import WORK_NAME
from ci_matrix.toolchain.store import Store
from ci_matrix.toolchain.toolkit import Toolkit
from ci_matrix.version import __version__

Row = dict[str, str | None]


def known(catalog: Catalog) -> list[Row]:
    return [{"version": each.version, "series": each.series, "nvcc": each.nvcc} for each in catalog.releases]


def installed(catalog: Catalog) -> list[Row]:
    return [_describe_toolkit(catalog, toolkit) for toolkit in discovery.toolkits()]


def describe(known: list[Row], installed: list[Row]) -> Iterator[str]:
    if known:
        yield "Known releases:"
    for _, rows in groupby(known, key=lambda row: row["series"]):
        yield "  " + " ".join(str(row["version"]) for row in rows)
    yield "On this machine:" if installed else "No toolkit is on this machine."
    for row in installed:
        version = row["version"] or "broken"
        source = row["source"] or "external"
        yield f"  {version:9} {source:9} {row['prefix']}"


def remove_toolkits(request: Request) -> list[str]:
    named = request.prefix
    if named is None and request.version:
        named = discovery.default_prefix(request.version)
    if named:
        # Clears up after a killed install or removal, which may have left no record.
        with Store(named).locked():
            default_link.restore_after_a_kill()
    prefixes = [request.prefix] if request.prefix else [toolkit.prefix for toolkit in discovery.toolkits()]
    stores = [store for store in map(Store, prefixes) if _is_meant(store, request)]
    if not stores and request.prefix and request.prefix.exists() and not Store(request.prefix).has_record():
        raise InputError(f"ci-matrix did not install {request.prefix}, and will not delete it")
    if not stores:
        where = f" at {request.prefix}" if request.prefix else ""
        raise FailureError(f"ci-matrix has installed no CUDA {request.version or 'toolkit'}{where}")
    return [_remove(store) for store in stores]


def cache_entry(request: InstallRequest) -> dict[str, str]:
    """The unpacked toolkit is kept, not its downloads, so that a hit has nothing left to do."""
    store = request.store
    names = sorted(request.components)
    inputs = (__version__, names, str(request.compiler), request.source, str(store.prefix), glibc_version())
    name = f"cuda-{request.release}-{request.platform.os}-{request.platform.cpu}"
    digest = hashlib.sha256(os.fsencode(repr(inputs))).hexdigest()
    folders = [conda.environments_dir()]
    # Restoring a cache would write over a toolkit that is not ours.
    if store.is_ours():
        folders.append(store.prefix)
    return {
        "key": f"ci-matrix-{name}-{digest[:16]}",
        "paths": "\n".join(map(str, folders)),
        # On a runner that keeps its disk, a restore would mix two installs.
        "present": "true" if store.has_record() else "false",
        "diagnostics": str(diagnostics_dir()),
        "artifact": f"{name}-diagnostics-{os.urandom(3).hex()}",  # jobs of a matrix may not share one
    }


def _describe_toolkit(catalog: Catalog, toolkit: Toolkit) -> Row:
    record = Store(toolkit.prefix).record()
    return {
        "version": discovery.release_name(catalog, toolkit) if toolkit.version else None,
        "nvcc": toolkit.version,
        "prefix": str(toolkit.prefix),
        "source": record.source if record else None,
    }


def _is_meant(store: Store, request: Request) -> bool:
    record = store.record()
    wanted = request.version.in_one_series().number if request.version else ()
    if record is None:
        return False
    return numbers(record.release)[: len(wanted)] == wanted


def _remove(store: Store) -> str:
    with store.locked():
        kept = store.remove()
    discovery.delete_setup(store.prefix)
    if kept:
        return f"Removed {store.prefix}, but for {len(kept)} files of yours, such as {kept[0]}"
    return f"Removed {store.prefix}"


# For each folder, the names that we or py-rattler give to what is in it.
_OUR_NAMES = {
    "downloads": r"\.?[0-9a-f]{16}-.+",
    "stubs": r"[0-9a-f]{16}",
    "compiler-cache": r"hooks|store",
    "probes": r"[0-9a-f]{16}",
    "compiler-links": r"[0-9a-f]{16}|empty",
    "compilers": rf"\..+{re.escape(WORK_NAME)}",
    "conda/index": r"[0-9a-f]{8}\..+|shards-v\d+",
}


def clear_cache() -> str:
    freed = 0
    for store in map(Store, conda.environments_dir().glob("*")):
        if record := store.record():
            with store.locked():
                store.remove()
            freed += sum(size for size in record.files.values() if size > 0)
    for path in list(_our_entries()):
        if not (is_mount(path) or mount_under(path)):
            freed += _size(path)
            remove(path)
    return f"Deleted {megabytes(freed)} from {cache_dir()}"


def _our_entries() -> Iterator[Path]:
    root = cache_dir().resolve()
    for folder, names in _OUR_NAMES.items():
        for path in (root / folder).glob("*"):
            if re.fullmatch(names, path.name):
                yield path
    if (root / "conda" / "packages" / ".cache.lock").exists():
        yield root / "conda" / "packages"


def _size(path: Path) -> int:
    if not is_real_folder(path):
        return path.lstat().st_size
    return sum(entry.stat(follow_symlinks=False).st_size for _, entry in walk(path))
