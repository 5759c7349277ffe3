"""The folders that we install into: who owns them, and which of their files are ours."""

import contextlib
import filecmp
import json
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ci_matrix.errors import InputError
from ci_matrix.system.console import say
from ci_matrix.system.paths import cache_dir
from ci_matrix.toolchain.files import copy_access, duplicate, is_mount, mount_under, walk
from ci_matrix.toolchain.staging import NOT_CONTENT, Staging, children, name_to_set_aside
from ci_matrix.toolchain.staging import RECORD_NAME as RECORD_NAME
from ci_matrix.toolchain.staging import key_of as key_of

RECORD_FORMAT = 1
_USERS_FOLDER_KEY = "borrowed"  # how format 1 stores `in_users_folder`


@dataclass(frozen=True)
class Record:
    """What we put in a prefix. Its presence is what makes the content ours."""

    release: str
    source: str
    components: list[str] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)  # name to version
    # Path to size; -1 for a link, 0 for an empty `folder/`.
    files: dict[str, int] = field(default_factory=dict)
    in_users_folder: bool = False  # The user made the folder, so it is never renamed or deleted.


_UNREADABLE = Record("unknown", "unknown", files={RECORD_NAME: -1}, in_users_folder=True)


@dataclass(frozen=True)
class Store:
    prefix: Path

    def has_record(self) -> bool:
        return (self.prefix / RECORD_NAME).is_file()

    def record(self) -> Record | None:
        if not self.has_record():
            return None
        path = self.prefix / RECORD_NAME
        try:
            stored = json.loads(path.read_bytes())
            newer = stored.pop("format") > RECORD_FORMAT
            if not newer:
                in_users_folder = stored.pop(_USERS_FOLDER_KEY, False)
                return _checked(Record(**stored, in_users_folder=in_users_folder))
        except (ValueError, TypeError, KeyError, AttributeError):
            return _UNREADABLE
        raise InputError("was written by a newer ci-matrix", place=str(path), hint="Upgrade ci-matrix.")

    def damage(self) -> str | None:
        """The first installed file that is gone or has changed its size."""
        record = self.record()
        if record is None:
            return None
        present = _listing(self.prefix)
        for name, size in record.files.items():
            # A listing names a folder only while it is empty.
            is_folder = name.endswith("/") and (self.prefix / name).is_dir()
            # A fetched Python writes its bytecode anew as soon as it runs.
            is_bytecode = "__pycache__/" in name
            if present.get(name) != size and not is_folder and not is_bytecode:
                return name
        return None

    def is_ours(self) -> bool:
        """Whether the prefix is absent, empty or one that we filled."""
        if not os.path.lexists(self.prefix) or self.record():
            return True
        return self.prefix.is_dir() and not children(self.prefix)

    def require_ours(self) -> None:
        if self.is_ours():
            return
        cause = "holds files that ci-matrix did not install, and it will not change them"
        if not self.prefix.is_dir():
            cause = "is not a folder"
        elif cache_dir().resolve().is_relative_to(self.prefix):
            cause = f"holds ci-matrix's cache, {cache_dir()}"
        raise InputError(f"{self.prefix} {cause}", hint="Choose a new or empty folder for --prefix.")

    def is_unrecorded(self) -> bool:
        """Whether it is in our own cache with no record, as after a restore that broke off."""
        own_places = [(cache_dir() / name).resolve() for name in ("toolkits", "compilers")]
        return self.prefix.parent in own_places and not self.is_ours()

    def claim(self) -> None:
        """Move an unrecorded folder out of the way, then check as `require_ours` does."""
        if self.is_unrecorded():
            aside = name_to_set_aside(self.prefix)
            with contextlib.suppress(OSError):
                self.prefix.rename(aside)
                say(f"{self.prefix} has no install record. It is now {aside}, which you may delete.")
        self.require_ours()

    def locked(self) -> contextlib.AbstractContextManager[None]:
        """Hold the prefix, having finished whatever a killed process left."""
        return self._staging.locked()

    def drafting(self) -> contextlib.AbstractContextManager[Path]:
        """An empty folder to fill and commit. Scratch folders go beside it."""
        self.require_ours()
        self._require_no_mount()
        return self._staging.drafting(in_place=self._must_stay_in_place())

    def copy_installed(self, draft: Path) -> None:
        """Start a draft from the files that are installed now."""
        record = self.record()
        recorded = record.files if record else {}
        for name in _listing(self.prefix).keys() & recorded:
            duplicate(self.prefix / name, draft / name)

    def commit(self, draft: Path, record: Record) -> None:
        record = replace(record, files=_listing(draft), in_users_folder=self._must_stay_in_place())
        stored = {"format": RECORD_FORMAT, **asdict(record)}
        stored[_USERS_FOLDER_KEY] = stored.pop("in_users_folder")
        (draft / RECORD_NAME).write_text(json.dumps(stored))
        self._staging.replace_with(draft)

    def remove(self) -> list[str]:
        """Delete what we installed, and name the files that stay because the user put them there."""
        folder_stays = self._must_stay_in_place()
        kept = self._users_files()
        with self.drafting() as draft:
            if folder_stays or kept:
                self._staging.replace_with(draft)
            else:
                self._staging.discard()
        return kept

    @property
    def _staging(self) -> Staging:
        return Staging(self.prefix, self._keep_users_files)

    def _require_no_mount(self) -> None:
        """Deleting the old toolkit would reach through it."""
        if mount := mount_under(self.prefix):
            cause = f"{self.prefix} cannot be changed while {mount} is a mount or a junction"
            raise InputError(cause, hint="Detach it first, or choose another --prefix.")

    def _must_stay_in_place(self) -> bool:
        record = self.record()
        if record is None:
            return self.prefix.exists()
        # A container may have our folder mounted, or its parent read-only.
        return record.in_users_folder or is_mount(self.prefix) or not os.access(self.prefix.parent, os.W_OK)

    def _users_files(self) -> list[str]:
        if not self.prefix.exists():
            return []
        record = self.record()
        files = record.files if record else {}
        # One of our folders is empty when its files have been deleted.
        folders = {folder for name in files for folder in _folders_of(name)}
        present = _listing(self.prefix).keys()
        return sorted(present - files.keys() - folders)

    def _keep_users_files(self, draft: Path) -> None:
        self._require_no_mount()
        names = self._users_files()
        has_list = self.record() != _UNREADABLE
        folders = {folder for name in names for folder in _folders_of(name)}
        new_folders = [folder for folder in folders if not (draft / folder).exists()]
        for name in names:
            place = _place_for(name, draft)
            if not os.path.lexists(place):
                duplicate(self.prefix / name, place)
            elif has_list and not name.endswith("/"):  # with no list, it is taken for the old toolkit's
                _keep_beside(self.prefix / name, place)
        for folder in sorted(new_folders, reverse=True):
            copy_access(self.prefix / folder, draft / folder)


def _folders_of(name: str) -> list[str]:
    """`a/` and `a/b/`, for `a/b/c` or `a/b/`."""
    return [name[: at + 1] for at, letter in enumerate(name) if letter == "/"]


def _place_for(name: str, draft: Path) -> Path:
    """A folder of the user's gives way where the toolkit has a file."""
    *folders, last = name.split("/")
    for folder in folders:
        draft /= folder
        while os.path.lexists(draft) and not draft.is_dir():
            draft = draft.with_name(f"{draft.name}.yours")
    return draft / last


def _keep_beside(yours: Path, taken: Path) -> None:
    aside = taken
    while os.path.lexists(aside):
        if _is_same(yours, aside):
            return
        aside = aside.with_name(f"{aside.name}.yours")
    say(f"The toolkit has its own {taken.name}; {yours} is kept as {aside.name}")
    duplicate(yours, aside)


def _is_same(first: Path, second: Path) -> bool:
    if first.is_symlink() or second.is_symlink():
        return first.is_symlink() and second.is_symlink() and first.readlink() == second.readlink()
    return filecmp.cmp(first, second, shallow=False)


def _checked(record: Record) -> Record:
    """JSON may hold any type in any field."""
    types = [type(value) for value in vars(record).values()]
    if types != [str, str, list, dict, dict, bool]:
        raise TypeError
    return record


def _listing(root: Path) -> dict[str, int]:
    """What is under `root` now, in the form of `Record.files`."""
    sizes = {}
    for name, entry in walk(root, skip=(RECORD_NAME, *NOT_CONTENT), empty_folders=True):
        if entry.is_symlink():
            sizes[name] = -1
        elif entry.is_dir():
            sizes[name] = 0
        else:
            sizes[name] = entry.stat().st_size
    return sizes
