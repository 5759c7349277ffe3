"""How much memory this process may use."""

import os
import sys
from pathlib import Path

# Where a container finds its own limit, under the second and the first version of cgroups.
_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def usable_memory() -> int:
    """Return the machine's memory in bytes, or a container's limit if that is less. Swap does not count."""
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX is eight 64-bit words. The first starts with its size, and the second is the total.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    stated = [path.read_bytes().strip() for path in _LIMIT_FILES if path.exists()]
    limits = [int(text) for text in stated if text.isdigit()]  # With no limit, it says "max".
    return min([physical, *limits])
