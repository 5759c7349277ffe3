"""Where a local job works, and what it leaves for the next one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from ci_matrix.errors import FailureError
from ci_matrix.job.artifacts import ARCHIVES, archive_of
from ci_matrix.system.git import try_git
from ci_matrix.system.paths import WORK_FOLDER, work_dir

_SET_FOR_GIT_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


def leave_git_hook() -> None:
    """Unset a hook's variables, which would aim git in a copy or a dependency at the user's index."""
    for name in _SET_FOR_GIT_HOOKS:
        os.environ.pop(name, None)


def copy_checkout(root: Path, target: Path) -> None:
    """The history, and the working files that git does not ignore. Outside a repository, every file."""
    listing = try_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    is_cloned = (
        listing is not None and try_git(root, "clone", "-q", "--no-checkout", ".", str(target)) is not None
    )
    names = os.listdir(root) if listing is None else listing.split("\0")  # noqa: PTH208
    for name in set(names) - {"", ".git", WORK_FOLDER}:
        source = root / name
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, target / name, follow_symlinks=False)
        elif source.is_dir():
            shutil.copytree(source, target / name, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    if is_cloned:
        try_git(target, "reset", "-q")


@contextmanager
def alone_in(root: Path) -> Iterator[None]:
    """Two runs would overwrite each other's scripts, variables and artifacts."""
    try:
        lock = filelock.FileLock(work_dir(root) / "run.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise FailureError(
            "another `ci-matrix run` is using this checkout", hint="Wait for it, or use a second checkout."
        ) from None
    with lock:
        yield


def fresh_temp(root: Path) -> Path:
    """Each job starts with an empty RUNNER_TEMP, but for the artifacts that CI would download."""
    temp = work_dir(root) / "run"
    for path in temp.glob("*"):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif path.name != ARCHIVES:
            shutil.rmtree(path, ignore_errors=True)
    return temp


def withdraw_last_run(temp: Path, id: str) -> None:
    """Discard an earlier run's result, so that nothing rests on it until this run passes."""
    mark = unfinished_mark(temp, id)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()
    archive_of(id, temp).unlink(missing_ok=True)


def unfinished_mark(temp: Path, id: str) -> Path:
    return archive_of(id, temp).with_suffix(".unfinished")


def record_last_build(root: Path, name: str) -> str | None:
    """Gives the build that used the working tree last, if that was another."""
    record = work_dir(root) / "last-build"
    before = record.read_text(encoding="utf-8") if record.exists() else name
    record.write_text(name, encoding="utf-8")
    return before if before != name else None
