"""What each system offers for making several names change in one step."""

import ctypes
import errno
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Move = tuple[Path, Path]  # from, to
_RENAMEAT2 = {"x86_64": 316, "aarch64": 276}  # by number, since glibc names it only from 2.28
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_INVALID_HANDLE = ctypes.c_void_p(-1).value


def exchange(first: Path, second: Path) -> None:
    """Swap two files, links or folders. Linux can, on most local disks; elsewhere it is an OSError."""
    number = _RENAMEAT2.get(platform.machine()) if sys.platform == "linux" else None
    if number is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS), str(second))
    sys.audit("os.rename", first, second, -1, -1)  # as Python does for its own renames
    paths = (_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second))
    if ctypes.CDLL(None, use_errno=True).syscall(number, *paths, _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(second))


def rename_together(moves: Sequence[Move]) -> bool:
    """Make all the moves, or none and say so. Windows can, on NTFS."""
    if sys.platform != "win32":
        return False
    try:
        return _in_a_transaction(moves, ctypes.WinDLL("ktmw32"), ctypes.WinDLL("kernel32"))
    except (OSError, AttributeError):  # Microsoft warns that a later Windows may drop transactions
        return False


def _in_a_transaction(moves: Sequence[Move], manager: Any, kernel: Any) -> bool:
    """Windows rolls back a transaction whose handle is closed before the commit, as it is by a kill."""
    manager.CreateTransaction.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(manager.CreateTransaction(None, None, 0, 0, 0, 0, None))
    if handle.value == _INVALID_HANDLE:
        return False
    try:
        moved = all(
            kernel.MoveFileTransactedW(str(source), str(target), None, None, 0, handle)
            for source, target in moves
        )
        return moved and bool(manager.CommitTransaction(handle))
    finally:
        kernel.CloseHandle(handle)
