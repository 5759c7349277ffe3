"""Drafting a prefix's new content on the same disk, and moving it into place.

`bin` leaves first and arrives last, so a half-moved toolkit has no nvcc. After a kill, the next run
finishes the moves.
"""

import contextlib
import errno
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system.paths import cache_dir
from ci_matrix.toolchain.files import copy_access, locked, remove, rename, trying_to_lock

RECORD_NAME = "ci-matrix-install.json"
WORK_NAME = ".ci-matrix-work"
NOT_CONTENT = (WORK_NAME, "lost+found")
_DISCARDED = "discarded-"
Move = tuple[Path, Path]  # from, to


class PrefixError(FailureError):
    """The prefix cannot be changed, whatever the source."""


def key_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:16]


def is_in_work_folder(path: Path) -> bool:
    return any(part.endswith(WORK_NAME) for part in path.parts)


def is_in_use(scratch: Path) -> bool:
    """Whether a live process is drafting in this child of a work folder."""
    if not (scratch / "lock").is_file():
        return False
    with trying_to_lock(scratch / "lock") as is_abandoned:
        return not is_abandoned


def name_to_set_aside(prefix: Path) -> Path:
    return prefix.with_name(f"set-aside-{prefix.name}-{os.urandom(2).hex()}")


def children(folder: Path) -> list[Path]:
    return [child for child in folder.iterdir() if child.name not in NOT_CONTENT]


@dataclass(frozen=True)
class Staging:
    prefix: Path
    keep_users_files: Callable[[Path], None]  # adds them to a draft

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the prefix, having finished whatever a killed process left."""
        with locked(cache_dir() / "locks" / f"{key_of(self.prefix)}.lock", str(self.prefix)):
            self._finish()
            yield

    @contextlib.contextmanager
    def drafting(self, *, in_place: bool) -> Iterator[Path]:
        """An empty folder to fill. `in_place` is for a prefix that must itself stay where it is."""
        work = self._inner_work if in_place else self._outer_work
        with self._explaining_a_refusal():
            work.mkdir(parents=True, exist_ok=True)
            # A fresh name, since the installer that a killed run started may still be writing.
            draft = Path(tempfile.mkdtemp(dir=work, prefix="")) / "new"
        draft.mkdir()
        try:
            with trying_to_lock(draft.with_name("lock")):
                yield draft
        finally:
            self._finish()

    def replace_with(self, draft: Path) -> None:
        self.keep_users_files(draft)
        with self._explaining_a_refusal():
            if draft.parents[1] == self._inner_work:
                self._move_in(draft, self._moves_in_place(draft))
            else:
                self._replace_folder(draft)

    def discard(self) -> None:
        """Take the whole prefix away, while a draft beside it is open."""
        with self._explaining_a_refusal():
            _move(*_discarding(self.prefix, self._outer_work))

    @property
    def _inner_work(self) -> Path:
        return self.prefix / WORK_NAME

    @property
    def _outer_work(self) -> Path:
        return self.prefix.parent / f".{self.prefix.name}{WORK_NAME}"

    def _replace_folder(self, draft: Path) -> None:
        if not self.prefix.exists():
            rename(draft, self.prefix)
            return
        if not (self.prefix / RECORD_NAME).is_file():
            hint = "Run the command again, with another --prefix unless that folder is empty."
            raise PrefixError(
                f"{self.prefix} was made while the install ran, and is left as it is", hint=hint
            )
        copy_access(self.prefix, draft)
        self._move_in(draft, self._moves_beside(self._outer_work / "ready"))

    def _move_in(self, draft: Path, moves: Sequence[Move]) -> None:
        """Once the draft is named `ready`, whoever holds the lock carries the rest out."""
        _move_one_by_one([(draft, draft.parents[1] / "ready"), *moves])

    def _moves_beside(self, new: Path) -> list[Move]:
        leaving = [_discarding(self.prefix, self._outer_work)] if self.prefix.exists() else []
        return [*leaving, (new, self.prefix)]

    def _moves_in_place(self, new: Path) -> list[Move]:
        """The name `arriving` says that the old content has left."""
        ready = self._inner_work / "ready"
        arriving = self._inner_work / "arriving"
        moves: list[Move] = []
        if new == arriving:
            # Whatever is in the way now, the user has put there since the kill.
            for child in children(new):
                place = self.prefix / child.name
                if os.path.lexists(place):
                    aside = place.with_name(f"{place.name}.yours-{os.urandom(2).hex()}")
                    moves.append((place, aside))
        else:
            for child in _in_order_of_leaving(children(self.prefix)):
                moves.append(_discarding(child, self._inner_work))
            moves.append((ready, arriving))
        for child in reversed(_in_order_of_leaving(children(new))):
            moves.append((arriving / child.name, self.prefix / child.name))
        moves.append(_discarding(arriving, self._inner_work))
        return moves

    def _finish(self) -> None:
        """Complete moves that had begun, from whichever step was reached, and drop the rest."""
        with self._explaining_a_refusal():
            _move_one_by_one(self._moves_left())
        for work in (self._outer_work, self._inner_work):
            with contextlib.suppress(OSError):  # a virus scanner may hold a file; the next run tries again
                _clear(work)

    def _moves_left(self) -> list[Move]:
        """Since the kill, the user may have made a folder of that name, or put files in this one."""
        is_ours = (self.prefix / RECORD_NAME).is_file() or not self.prefix.exists()
        ready = self._outer_work / "ready"
        if ready.exists():
            if not is_ours:  # the draft may hold the only copy of files that the user had added
                return [(ready, name_to_set_aside(self.prefix))]
            self.keep_users_files(ready)
            return self._moves_beside(ready)

        ready = self._inner_work / "ready"
        arriving = self._inner_work / "arriving"
        if ready.exists():
            self.keep_users_files(ready)
            return self._moves_in_place(ready)
        if arriving.exists():
            return self._moves_in_place(arriving)
        return []

    @contextlib.contextmanager
    def _explaining_a_refusal(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            hint = "Close the programs that use it and check who owns it, or choose another --prefix."
            cause = f"{self.prefix} cannot be changed: {error.strerror} ({error.filename})"
            raise PrefixError(cause, hint=hint) from error


def _clear(work: Path) -> None:
    """An install that has another cache does not share our lock, and its draft is spared."""
    for child in list(work.iterdir()):
        if not is_in_use(child):
            remove(child)
    work.rmdir()


def _in_order_of_leaving(paths: list[Path]) -> list[Path]:
    """`bin` leaves first and arrives last, so nvcc is never there without the rest."""
    return sorted(paths, key=lambda path: (path.name != "bin", path.name == RECORD_NAME))


def _discarding(path: Path, work: Path) -> Move:
    """A fresh name, since an earlier run may have been unable to delete what it discarded."""
    return path, work / f"{_DISCARDED}{os.urandom(4).hex()}"


def _move_one_by_one(moves: Sequence[Move]) -> None:
    """A move that is refused takes the earlier ones back."""
    for done, move in enumerate(moves):
        try:
            _move(*move)
        except OSError:
            with contextlib.suppress(OSError):  # what cannot be taken back is finished later
                for source, target in reversed(moves[:done]):
                    rename(target, source)
            raise


def _move(source: Path, target: Path) -> None:
    try:
        rename(source, target)
    except OSError as error:
        # A container cannot rename a folder that came with its image, and can delete it.
        if error.errno != errno.EXDEV or not target.name.startswith(_DISCARDED):
            raise
        for path in [*_in_order_of_leaving(list(source.iterdir())), source]:
            remove(path)
