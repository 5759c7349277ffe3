"""Comparing rendered files with those on disk, and replacing only our own, all or nothing."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci_matrix.errors import FailureError, InputError
from ci_matrix.render.inventory import INVENTORY, read_inventory
from ci_matrix.render.templating import MARKER
from ci_matrix.render.tool_files import OLD_COPY
from ci_matrix.system.paths import work_dir
from ci_matrix.system.text import decode_text, numbers, write_atomically
from ci_matrix.version import __version__


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None  # None: there is no such file yet
    after: bytes | None  # None: it is stale

    def diff(self) -> Iterator[str]:
        names = (f"a/{self.path}", f"b/{self.path}")
        if self.path.endswith(".whl"):
            return iter([f"Binary files {names[0]} and {names[1]} differ"])
        before = decode_text(self.before or b"").splitlines()
        after = decode_text(self.after or b"").splitlines()
        return difflib.unified_diff(before, after, *names, lineterm="")


def is_marked(path: Path) -> bool:
    content = _content(path) or b""
    return content.startswith(MARKER.encode()) or decode_text(content).startswith(MARKER)


def find_changes(
    root: Path, files: Mapping[str, str | bytes], stale_candidates: Iterable[str]
) -> list[Change]:
    """Refuses to go on if a file in the way was written by hand."""
    listed = read_inventory(root).paths
    changes = []
    for path in sorted({*files, *listed, *stale_candidates}):
        before = _content(root / path)
        wanted = files.get(path)
        after = wanted.encode() if isinstance(wanted, str) else wanted
        if before == after:
            continue
        if before and isinstance(wanted, str) and decode_text(before) == wanted:
            continue
        if before is None or path in listed or is_marked(root / path):
            changes.append(Change(path, before, after))
        elif after is not None:
            hint = "Move it away, then generate again. Nothing was changed."
            raise InputError("was not written by ci-matrix, so it is not overwritten", place=path, hint=hint)
    return changes


def apply_changes(root: Path, changes: list[Change]) -> None:
    # Stale files go while the old inventory lists them, and the new one comes before the files that
    # it lists. So if the process is killed, the next run still knows its own files.
    in_order = sorted(changes, key=lambda change: (change.after is not None, change.path != INVENTORY))
    done: list[Change] = []
    try:
        for change in in_order:
            done.append(change)
            _put(root, change.path, change.after)
    except BaseException:
        for change in reversed(done):
            with contextlib.suppress(OSError):
                _put(root, change.path, change.before)
        raise
    finally:
        _remove_empty_work_dir(root)


def refuse_a_downgrade(root: Path) -> None:
    version = read_inventory(root).version
    if version and numbers(version) > numbers(__version__):
        raise FailureError(
            f"the files are from ci-matrix {version}, which is newer than this {__version__}",
            hint="Upgrade ci-matrix, or add --allow-downgrade. Nothing was changed.",
        )


def report_drift(root: Path, changes: list[Change]) -> None:
    """Prints the diff and raises, naming the tool as the cause when it is."""
    for change in changes:
        if not change.path.startswith(f"{OLD_COPY}/"):
            print("\n".join(change.diff()))
    version = read_inventory(root).version
    if version not in (None, __version__):
        raise FailureError(
            f"a different tool version: the files are from ci-matrix {version}, and this is {__version__}",
            hint=f"Check with {version}, or run `ci-matrix generate` to move to {__version__}.",
        )
    raise FailureError(
        f"drift: {len(changes)} of the generated files no longer match the definitions",
        hint="Run `ci-matrix generate` and commit the result.",
    )


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _put(root: Path, path: str, content: bytes | None) -> None:
    if content is not None:
        # git ignores our work folder, so a kill leaves no draft for it to add.
        write_atomically(root / path, content, drafts=work_dir(root))
        return
    (root / path).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in PurePosixPath(path).parents[:-1]:
            (root / folder).rmdir()


def _remove_empty_work_dir(root: Path) -> None:
    folder = work_dir(root)
    if [path.name for path in folder.iterdir()] == [".gitignore"]:
        (folder / ".gitignore").unlink()
        folder.rmdir()
