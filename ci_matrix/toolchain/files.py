"""Folders, mounts, locks and free space."""

import contextlib
import errno
import os
import re
import shutil
import stat
import sys
import time
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system.console import megabytes, say
from ci_matrix.system.host import WINDOWS

_MAKE_ROOM = "Free some space, or put --prefix and CI_MATRIX_CACHE_DIR on a larger disk."
_RENAME_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 3.0)  # seconds


class DiskFullError(FailureError):
    """No other source would fare better, so this ends an install."""


@contextlib.contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise disk_full(str(error)) from error


def disk_full(detail: str) -> DiskFullError:
    return DiskFullError(f"the disk is full: {detail}", hint=_MAKE_ROOM)


def require_space(needs: Mapping[Path, int]) -> None:
    """Refuse unless each folder's disk has room. Folders on one disk add up."""
    by_disk: dict[int, tuple[Path, int]] = {}
    for folder, size in needs.items():
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        disk = existing.stat().st_dev
        _, so_far = by_disk.get(disk, (existing, 0))
        by_disk[disk] = (existing, so_far + size)
    for folder, size in by_disk.values():
        free = shutil.disk_usage(folder).free
        if free < size:
            sizes = f"about {megabytes(size)} is needed and {megabytes(free)} is free"
            raise DiskFullError(f"not enough disk space at {folder}: {sizes}", hint=_MAKE_ROOM)


@contextlib.contextmanager
def locked(lock_file: Path, subject: str) -> Iterator[None]:
    """One process at a time. The system drops the lock of a process that dies."""
    import filelock

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(lock_file)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        say(f"Waiting for another process that is working on {subject}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def trying_to_lock(lock_file: Path) -> Iterator[bool]:
    """False if another process holds it. A disk that has no locks gives True."""
    import filelock

    with contextlib.ExitStack() as held:
        is_free = True
        try:
            held.enter_context(filelock.FileLock(lock_file, timeout=0))
        except (OSError, NotImplementedError) as error:
            is_free = not isinstance(error, filelock.Timeout)
        yield is_free


def walk(
    root: Path, folder: str = "", skip: Container[str] = (), *, empty_folders: bool = False
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file and link under `root`, with its relative path, but for the top-level names in `skip`."""
    with os.scandir(root / folder) as listing:
        entries = [entry for entry in listing if entry.name not in skip]
    for entry in entries:
        name = folder + entry.name
        if not entry.is_dir(follow_symlinks=False):
            yield name, entry
            continue
        inside = list(walk(root, f"{name}/", empty_folders=empty_folders))
        yield from inside
        if empty_folders and not inside:
            yield f"{name}/", entry


def _is_link(path: Path) -> bool:
    return path.is_symlink() or is_junction(path)


def is_real_folder(path: Path) -> bool:
    return path.is_dir() and not _is_link(path)


def remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, read-only files included."""
    if is_real_folder(path):
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()
    elif os.path.lexists(path):
        if WINDOWS and not _is_link(path):
            path.chmod(stat.S_IWRITE)
        path.unlink()


def rename(source: Path, target: Path) -> None:
    """Windows refuses while a file is open, as a new one is for a moment under a virus scanner."""
    for pause in _RENAME_PAUSES if WINDOWS else ():
        with contextlib.suppress(PermissionError):
            source.rename(target)
            return
        time.sleep(pause)
    source.rename(target)


def merge(source: Path, target: Path) -> None:
    """Move `source` onto `target`. Folders join; a file or link replaces what is there."""
    if is_real_folder(source) and is_real_folder(target):
        for child in list(source.iterdir()):
            merge(child, target / child.name)
        source.rmdir()
    else:
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        rename(source, target)


def duplicate(source: Path, target: Path) -> None:
    """Give a file, link or empty folder a second name, copying only where the disk has no hard links."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    else:
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)


def copy_access(source: Path, target: Path) -> None:
    """Give a folder the mode and, where we may, the owner of the one that it takes over from."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.chown(target, source.stat().st_uid, source.stat().st_gid)
        with contextlib.suppress(OSError):
            shutil.copymode(source, target)


def copy_atomically(source: Path, target: Path) -> None:
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        duplicate(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def is_junction(path: Path) -> bool:
    """Python takes one for a plain folder."""
    if sys.platform != "win32" or not os.path.lexists(path):
        return False
    return path.lstat().st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT


def is_mount(folder: Path) -> bool:
    return os.path.ismount(folder) or folder in _mount_table()


def mount_under(folder: Path) -> Path | None:
    mounts = _junctions_under(folder) if WINDOWS else _mount_table()
    return next((path for path in mounts if folder in path.parents), None)


def _mount_table() -> list[Path]:
    """`ismount` cannot see a bind mount from the same disk."""
    if sys.platform != "linux":
        return []
    try:
        rows = Path("/proc/self/mountinfo").read_bytes().splitlines()
    except OSError:
        return []
    mount_points = []
    for row in rows:
        escaped = row.split(b" ")[4]  # A space in it is written in octal, as \040.
        plain = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        mount_points.append(Path(os.fsdecode(plain)))
    return mount_points


def _junctions_under(folder: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            if is_junction(path):
                yield path
