"""Packages from conda-forge, through py-rattler, so that no conda is needed."""

import contextlib
import os
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from ci_matrix.errors import FailureError
from ci_matrix.extras import ensure_extra
from ci_matrix.system.console import megabytes, say
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.redact import redact
from ci_matrix.toolchain.files import disk_full, locked, reporting_a_full_disk, require_space
from ci_matrix.toolchain.request import InstallRequest
from ci_matrix.toolchain.store import Record, Store, key_of

_EXPANSION = 5
_REQUEST_TIMEOUT = 1800  # for a whole download: rattler has none for stalls, so we watch the disk
_STALL_FACTOR = 4  # Solving and validating write nothing either, so conda gets several stall timeouts.


def cached_environment(
    name: str, specs: Sequence[str], finish: Callable[[Path, Path], None] | None = None
) -> Path:
    """The prefix of an environment in the cache, which is made or repaired if need be.

    `finish` may change a new environment. It is given the draft and the prefix that the draft will become.
    """
    key = key_of(Path(" ".join(specs)))
    store = Store(environments_dir() / f"{name}-{key[:6]}")
    with reporting_a_full_disk(), store.locked():
        if not store.record() or store.damage():
            store.claim()
            say(f"Installing {name} from conda-forge into {store.prefix}")
            with store.drafting() as draft:
                packages = create(specs, draft, store.prefix)
                if finish:
                    finish(draft, store.prefix)
                store.commit(draft, Record(name, "conda", packages=packages))
    return store.prefix


def environments_dir() -> Path:
    return cache_dir().resolve() / "compilers"


def create(
    specs: Sequence[str], folder: Path, final_place: Path, stall_timeout: float = InstallRequest.stall_timeout
) -> dict[str, str]:
    """Fill `folder` with an environment that works once it is at `final_place`. Gives the versions."""
    import asyncio

    ensure_extra("conda")
    with locked(cache_dir() / "locks" / "conda.lock", "conda's package cache"):
        try:
            creating = _create(specs, folder, final_place)
            records = asyncio.run(_unless_stalled(creating, folder, stall_timeout))
        except FailureError:
            raise
        except Exception as error:  # rattler's errors have no common base
            if "No space left" in str(error) or "os error 112" in str(error):
                raise disk_full(str(error)) from error
            detail = " ".join(str(error).split())[:600]
            raise FailureError(redact(f"conda-forge could not supply {' '.join(specs)}: {detail}")) from error
    return {record.name.normalized: str(record.version) for record in records}


async def _unless_stalled(
    work: Coroutine[Any, Any, list[Any]], folder: Path, stall_timeout: float
) -> list[Any]:
    import asyncio

    task = asyncio.ensure_future(work)
    limit = _STALL_FACTOR * stall_timeout
    written_before = None
    while True:
        await asyncio.wait([task], timeout=limit)
        if task.done():
            return task.result()
        written = _bytes_in(cache_dir() / "conda") + _bytes_in(folder)
        if written == written_before:
            raise FailureError(f"the download from conda-forge stalled for {limit:g} s")
        written_before = written


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # rattler renames as it goes
                total += Path(parent, name).lstat().st_size
    return total


async def _create(specs: Sequence[str], folder: Path, final_place: Path) -> list[Any]:
    import rattler

    client = rattler.Client.default_client(max_retries=4, timeout=_REQUEST_TIMEOUT)
    records = await _solve(specs, client)
    packages = cache_dir() / "conda" / "packages"
    size = sum(record.size or 0 for record in records)
    uncached = [record for record in records if not (packages / _stem(record.file_name)).exists()]
    packed_size = sum(record.size or 0 for record in uncached)
    require_space({packages: _EXPANSION * packed_size})
    say(f"Installing {len(records)} conda packages ({megabytes(size)})")
    await rattler.install(
        records,
        folder,
        alternative_target_prefix=final_place,
        # Installed files are hard links into this cache, so damage to one is damage to both.
        package_cache=rattler.PackageCache.new_layered(
            [packages], validation_mode=rattler.ValidationMode.full()
        ),
        client=client,
        execute_link_scripts=False,
        show_progress=os.isatty(2),
    )
    return records


async def _solve(specs: Sequence[str], client: Any) -> list[Any]:
    import rattler
    from rattler.exceptions import GatewayError

    async def solve(config: rattler.SourceConfig) -> list[Any]:
        gateway = rattler.Gateway(cache_dir() / "conda" / "index", default_config=config, client=client)
        channel = os.environ.get("CI_MATRIX_CONDA_CHANNEL") or "conda-forge"
        machine = rattler.VirtualPackage.detect()
        # The driver's version has no bearing on which toolkit can be installed.
        machine = [each for each in machine if each.into_generic().name.normalized != "__cuda"]
        return await rattler.solve([channel], specs, gateway=gateway, virtual_packages=machine)

    try:
        return await solve(rattler.SourceConfig())
    except GatewayError as unreachable:
        try:
            return await solve(rattler.SourceConfig(cache_action="force-cache-only"))
        except Exception:
            raise unreachable from None


def _stem(file_name: str) -> str:
    return file_name.removesuffix(".conda").removesuffix(".tar.bz2")
