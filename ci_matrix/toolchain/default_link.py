"""Keeping /usr/local/cuda as it was. Run as root, NVIDIA's runfile points it at what it installs."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.system.paths import cache_dir
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.staging import is_in_use


@contextlib.contextmanager
def keeping(link: Path, draft: Path) -> Iterator[None]:
    """Put the link back afterwards. The caller must hold the installers' lock.

    A note outlives a kill, so that a later run can put the link back too.
    """
    _restore(holding_the_lock=True)
    target = str(link.readlink()) if link.is_symlink() else None
    drafts = [str(draft), str(draft.resolve())]
    note = {"link": str(link), "target": target, "drafts": drafts}
    write_atomically(_note(), json.dumps(note).encode())
    try:
        yield
    finally:
        _restore(holding_the_lock=True)


def restore_after_a_kill() -> None:
    _restore(holding_the_lock=False)


def _note() -> Path:
    return cache_dir() / "default-link.json"


def _restore(*, holding_the_lock: bool) -> None:
    with contextlib.suppress(OSError, ValueError):  # there is no note, or the link is not ours to change
        note = json.loads(_note().read_bytes())
        link = Path(note["link"])
        drafts = [Path(draft) for draft in note["drafts"]]
        if not holding_the_lock and is_in_use(drafts[-1].parent):
            return
        if link.is_symlink() and any(link.readlink().is_relative_to(draft) for draft in drafts):
            link.unlink()
            if note["target"]:
                link.symlink_to(note["target"])
        # While the draft is there, the installer may have outlived the kill, and repoint it yet.
        if holding_the_lock or not drafts[-1].parent.exists():
            _note().unlink()
