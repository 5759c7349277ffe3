"""Replacing everything in a folder in one step, when the folder itself has to stay.

Each of the folder's entries is swapped for a link that leads to it by way of one shared link, the pivot.
Pointing the pivot at the new content changes them all at once. Then the links are swapped for the new
entries. No other step changes what a reader of the folder finds.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.toolchain.renames import exchange


@dataclass(frozen=True)
class Pivot:
    folder: Path
    link: Path  # the pivot, relative to the folder
    children: Callable[[Path], list[Path]]  # must leave out the subfolder that holds the pivot

    def turn_to(self, new: Path) -> bool:
        """Make `new`, from somewhere under the folder, its content. False if the disk cannot."""
        try:
            self._step_aside(new.with_name("old"), new)
            self._point_at(new)
        except OSError:
            return False
        finally:
            self.settle()
        return True

    def settle(self) -> None:
        """Put real entries back, from whichever side the pivot points at."""
        if not (pivot := self.folder / self.link).is_symlink():
            return
        for child in self.children(self.folder):
            if child.is_symlink() and child.readlink() == self.link / child.name:
                if os.path.lexists(pivot / child.name):
                    exchange(pivot / child.name, child)
                else:
                    child.unlink()
        pivot.unlink()

    def _step_aside(self, old: Path, new: Path) -> None:
        # This fails early on a disk that has no links or no exchange.
        exchange(self._link_back(old), self._link_back(new))
        self._point_at(old)
        for child in self.children(self.folder):
            (old / child.name).symlink_to(self.link / child.name)
        for child in self.children(self.folder):
            exchange(old / child.name, child)
        for child in self.children(new):
            if not os.path.lexists(self.folder / child.name):
                (self.folder / child.name).symlink_to(self.link / child.name)

    def _link_back(self, side: Path) -> Path:
        """On either side the same links lead back to the folder, so nvcc finds `../include` from anywhere."""
        (back := side / self.link).parent.mkdir(parents=True)
        back.symlink_to(os.path.relpath(self.folder, back.parent))
        return back

    def _point_at(self, side: Path) -> None:
        pivot = self.folder / self.link
        (draft := side.with_name("pivot")).symlink_to(os.path.relpath(side, pivot.parent))
        draft.replace(pivot)
