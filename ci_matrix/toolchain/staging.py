"""Drafting a prefix's new content on the same disk, and putting it in place so that a kill leaves old or new.

Linux swaps it in, and Windows renames in one transaction. A disk that offers neither gets plain renames,
which a second process finishes if this one dies among them.
"""

import contextlib
import errno
import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.paths import cache_dir
from ci_matrix.toolchain.files import locked, remove, rename
from ci_matrix.toolchain.pivot import Pivot
from ci_matrix.toolchain.renames import Move, exchange, rename_together

RECORD_NAME = "ci-matrix-install.json"
WORK_NAME = ".ci-matrix-work"
NOT_CONTENT = (WORK_NAME, "lost+found")
_DISCARDED = "discarded-"
# Its input ends when we die. Taking the lock then finishes the moves.
_UNDERSTUDY = """
import sys
sys.stdin.read()
sys.path[:] = sys.argv[2:]
from ci_matrix.toolchain.staging import Path, Staging
with Staging(Path(sys.argv[1])).locked():
    pass
"""


def key_of(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()[:16]


def children(folder: Path) -> list[Path]:
    return [child for child in folder.iterdir() if child.name not in NOT_CONTENT]


@dataclass(frozen=True)
class Staging:
    prefix: Path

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
        work.mkdir(parents=True, exist_ok=True)
        # A fresh name, since the installer that a killed run started may still be writing.
        draft = Path(tempfile.mkdtemp(dir=work, prefix="")) / "new"
        draft.mkdir()
        try:
            yield draft
        finally:
            self._finish()

    def replace_with(self, draft: Path) -> None:
        work = draft.parents[1]
        # From this move on, whoever holds the lock carries the rest out.
        begin = (draft, work / "ready")
        with self._explaining_a_refusal():
            if work == self._inner_work:
                if not self._pivot.turn_to(draft):
                    self._carry_out([begin, *self._moves_in_place(draft)])
            elif not self.prefix.exists():
                rename(draft, self.prefix)
            else:
                try:
                    exchange(draft, self.prefix)
                except OSError:
                    self._carry_out([begin, *self._moves_beside()])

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

    @property
    def _pivot(self) -> Pivot:
        return Pivot(self.prefix, Path(WORK_NAME, "current"), children)

    def _moves_beside(self) -> list[Move]:
        leaving = [_discarding(self.prefix, self._outer_work)] if self.prefix.exists() else []
        return [*leaving, (self._outer_work / "ready", self.prefix)]

    def _moves_in_place(self, new: Path) -> list[Move]:
        """`bin` leaves first and arrives last, so nvcc is never there without the rest."""
        work, arriving = self._inner_work, self._inner_work / "arriving"
        leaving = [_discarding(child, work) for child in _in_order_of_leaving(children(self.prefix))]
        names = [child.name for child in reversed(_in_order_of_leaving(children(new)))]
        return [
            *([] if new == arriving else [*leaving, (work / "ready", arriving)]),
            *((arriving / name, self.prefix / name) for name in names),
            _discarding(arriving, work),
        ]

    def _carry_out(self, moves: Sequence[Move]) -> None:
        if not rename_together(moves):
            with _understudy(self.prefix):
                _move_one_by_one(moves)

    def _finish(self) -> None:
        """Complete moves that had begun, from whichever step was reached, and drop the rest."""
        with self._explaining_a_refusal():
            self._pivot.settle()
            _move_one_by_one(self._moves_left())
        for work in (self._outer_work, self._inner_work):
            with contextlib.suppress(OSError):  # a virus scanner may hold a file; the next run tries again
                remove(work)

    def _moves_left(self) -> list[Move]:
        # Since a kill, the user may have made a folder of that name.
        is_ours = (self.prefix / RECORD_NAME).is_file() or not self.prefix.exists()
        if (self._outer_work / "ready").exists() and is_ours:
            return self._moves_beside()
        begun = [new for name in ("ready", "arriving") if (new := self._inner_work / name).exists()]
        return self._moves_in_place(begun[0]) if begun else []

    @contextlib.contextmanager
    def _explaining_a_refusal(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            hint = "Close the programs that use it, check who owns it, and run the command again."
            raise FailureError(f"{self.prefix} cannot be changed: {error.strerror}", hint=hint) from error


def _in_order_of_leaving(paths: list[Path]) -> list[Path]:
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


@contextlib.contextmanager
def _understudy(prefix: Path) -> Iterator[None]:
    """A process that outlives us, and does at once what the next run would."""
    with subprocess.Popen(
        [sys.executable, "-I", "-c", _UNDERSTUDY, prefix, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # a console of its own, unseen
    ) as process:
        try:
            yield
        finally:
            process.kill()
