"""`cuda remove --cache`. The cache may be a folder that holds other things, so only our own entries go."""

import re
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.paths import cache_dir
from ci_matrix.toolchain import conda
from ci_matrix.toolchain.files import is_real_folder, remove, walk
from ci_matrix.toolchain.machine import megabytes
from ci_matrix.toolchain.mounts import is_mount, mount_under
from ci_matrix.toolchain.staging import WORK_NAME
from ci_matrix.toolchain.store import Store

# For each folder, the names that we or py-rattler give to what is in it.
_OUR_NAMES = {
    "downloads": r"\.?[0-9a-f]{16}-.+",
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
        yield from (path for path in (root / folder).glob("*") if re.fullmatch(names, path.name))
    if (root / "conda" / "packages" / ".cache.lock").exists():
        yield root / "conda" / "packages"


def _size(path: Path) -> int:
    if not is_real_folder(path):
        return path.lstat().st_size
    return sum(entry.stat(follow_symlinks=False).st_size for _, entry in walk(path))
