"""Keeping /usr/local/cuda as it was. Run as root, NVIDIA's runfile points it at what it installs."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.paths import cache_dir
from ci_matrix.textfiles import write_atomically


@contextlib.contextmanager
def keeping(link: Path, draft: Path) -> Iterator[None]:
    """For the holder of the installers' lock. A note outlives a kill, so that a later run can put it back."""
    _restore(even_if_drafting=True)
    target = str(link.readlink()) if link.is_symlink() else None
    note = {"link": str(link), "target": target, "drafts": [str(draft), str(draft.resolve())]}
    write_atomically(_note(), json.dumps(note).encode())
    try:
        yield
    finally:
        _restore(even_if_drafting=True)


def restore_after_a_kill() -> None:
    """While the draft is there, its installer may be running."""
    _restore(even_if_drafting=False)


def _note() -> Path:
    return cache_dir() / "default-link.json"


def _restore(*, even_if_drafting: bool) -> None:
    with contextlib.suppress(OSError, ValueError):  # there is no note, or the link is not ours to change
        note = json.loads(_note().read_bytes())
        link, drafts = Path(note["link"]), [Path(draft) for draft in note["drafts"]]
        if drafts[-1].parent.exists() and not even_if_drafting:
            return
        if link.is_symlink() and any(map(link.readlink().is_relative_to, drafts)):
            link.unlink()
            if note["target"]:
                link.symlink_to(note["target"])
        _note().unlink()
