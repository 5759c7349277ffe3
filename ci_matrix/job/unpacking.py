"""Putting an artifact's files into a checkout.

A CI runner's checkout is thrown away, so there they replace what is in their way. In a person's
checkout, a file is replaced only while it is what an earlier unpacking left, which a record tells.
"""

import contextlib
import hashlib
import json
import os
import shutil
import tarfile
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from ci_matrix.errors import FailureError
from ci_matrix.job import cmake_trees
from ci_matrix.job.artifacts import may_travel, open_whole
from ci_matrix.model.commands import KERNELS_FOLDER
from ci_matrix.system import service
from ci_matrix.system.paths import work_dir
from ci_matrix.system.text import first_few, write_atomically

DISPOSABLE_CHECKOUT = "CI_MATRIX_DISPOSABLE_CHECKOUT"  # `run` sets it to 1 or 0


def checkout_is_disposable() -> bool:
    if chosen := os.environ.get(DISPOSABLE_CHECKOUT):
        return chosen == "1"
    return service.in_ci()


def unpack(archive: Path, folder: Path, *, in_place: bool, keep: Collection[str] = ()) -> int:
    """Unpack into a disposable checkout, and return the number of members, less those to `keep`.

    `in_place` is for a build's own tests, which also get its kernels and can use its CMake folders.
    """
    folder = folder.resolve()
    with open_whole(archive) as tar:
        members = _wanted(tar, in_place, keep)
        _extract_all(tar, members, folder)
    if in_place:
        _relocate_cmake_trees(members, folder)
    return len(members)


class PersonalCheckout:
    def __init__(self, root: Path) -> None:
        self._work = work_dir(root)
        self._record_file = self._work / "unpacked.json"
        # For each path that we wrote: the unpacking that it came from, and its fingerprint.
        self._record: dict[str, list[str]] = {}
        with contextlib.suppress(OSError, ValueError):  # without a record, nothing counts as ours
            self._record = json.loads(self._record_file.read_bytes())

    def in_the_way(self, archive: Path, folder: Path, *, in_place: bool, keep: Collection[str]) -> list[Path]:
        """The person's files that unpacking would replace."""
        with open_whole(archive) as tar:
            changing = _changing(tar, _wanted(tar, in_place, keep), folder.resolve())
        return self._not_ours(changing, folder.resolve())

    def unpack(self, archive: Path, folder: Path, *, in_place: bool, keep: Collection[str] = ()) -> int:
        """Unpack as the function of that name does, but change nothing if a user's file is in the way."""
        folder = folder.resolve()
        origin = f"{archive.stem} into {folder}"
        with open_whole(archive) as tar:
            members = _wanted(tar, in_place, keep)
            changing = _changing(tar, members, folder)
            if theirs := self._not_ours(changing, folder):
                raise FailureError(
                    f"unpacking {archive.stem} would replace your {describe_files(theirs)}",
                    hint="Nothing was changed. Move that away, or use `ci-matrix run --clean`.",
                )
            current = [*keep, *(member.name for member in members)]
            self._remove_leftovers(origin, {folder / name for name in current})
            _extract_all(tar, changing, folder, draft=self._work / "unpacking.part")
        if in_place:
            _relocate_cmake_trees(members, folder)
        for member in changing:
            if fingerprint := _fingerprint(folder / member.name):
                self._record[str(folder / member.name)] = [origin, fingerprint]
        write_atomically(self._record_file, json.dumps(self._record).encode())
        return len(members)

    def _not_ours(self, members: Sequence[tarfile.TarInfo], folder: Path) -> list[Path]:
        found: dict[Path, None] = {}
        for member in members:
            # A link among the parents may lead to any file, and a file there would have to go.
            own_name = PurePosixPath(member.name)
            for name in (own_name, *own_name.parents[:-1]):
                path = folder / name
                needs_a_folder = member.isdir() or name != own_name
                is_fine = needs_a_folder and path.is_dir() and not path.is_symlink()
                if os.path.lexists(path) and not is_fine and not self._is_ours(path):
                    found[path] = None
        return list(found)

    def _is_ours(self, path: Path) -> bool:
        if path.is_relative_to(self._work.resolve()):
            return True
        if str(path) not in self._record:
            return False
        _, fingerprint = self._record[str(path)]
        return fingerprint == _fingerprint(path)

    def _remove_leftovers(self, origin: str, current: Collection[Path]) -> None:
        """A file that only an earlier run of the build made must not pass for one of this run's."""
        earlier = [Path(name) for name, (came_from, _) in self._record.items() if came_from == origin]
        for path in earlier:
            if path not in current and self._is_ours(path):
                path.unlink(missing_ok=True)
                del self._record[str(path)]


def describe_files(paths: Sequence[Path]) -> str:
    return first_few([str(path) for path in paths], 1)


def _wanted(tar: tarfile.TarFile, in_place: bool, keep: Collection[str]) -> list[tarfile.TarInfo]:
    members = []
    for member in tar.getmembers():
        name = PurePosixPath(member.name)
        is_for_tests_only = name.is_relative_to(KERNELS_FOLDER)
        if may_travel(name) and member.name not in keep and (in_place or not is_for_tests_only):
            members.append(member)
    return members


def _changing(
    tar: tarfile.TarFile, members: Sequence[tarfile.TarInfo], folder: Path
) -> list[tarfile.TarInfo]:
    """The members that the folder does not hold already."""
    return [member for member in members if not _is_there(tar, member, folder / member.name)]


def _is_there(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> bool:
    if member.isdir():
        return path.is_dir()
    if member.issym():
        return _fingerprint(path) == f"link to {member.linkname}"
    content = tar.extractfile(member)
    return content is None or _fingerprint(path) == _digest(content)


def _fingerprint(path: Path) -> str | None:
    if path.is_symlink():
        return f"link to {os.readlink(path)}"  # noqa: PTH115, as a Path would tidy the text
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return _digest(file)


def _digest(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := file.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def _extract_all(
    tar: tarfile.TarFile, members: Sequence[tarfile.TarInfo], folder: Path, draft: Path | None = None
) -> None:
    """Extract the members. Each goes through `draft`, if given, so that a kill leaves none half-written."""
    folder.mkdir(parents=True, exist_ok=True)
    written: set[str] = set()
    for member in members:
        target = _make_room(member, folder)
        if member.issym():
            target.symlink_to(member.linkname)
        elif member.islnk() and member.linkname in written:
            os.link(folder / member.linkname, target)
        elif content := tar.extractfile(member):
            _write(content, member, draft or target)
            if draft:
                shutil.move(draft, target)
            written.add(member.name)
    for member in reversed(members):
        if member.isdir():
            # It stays writable for its owner, or the next unpacking could not replace its files.
            (folder / member.name).chmod(member.mode & 0o777 | 0o700)


def _make_room(member: tarfile.TarInfo, folder: Path) -> Path:
    target = folder / member.name
    parent = target.parent.resolve()
    if target.name == ".." or not parent.is_relative_to(folder):
        raise FailureError(f"the artifact's member {member.name!r} would land outside {folder}")
    if not may_travel(parent.relative_to(folder) / target.name):
        raise FailureError(f"the artifact's member {member.name!r} would land in {parent}")
    if target.is_symlink() or target.is_file():
        target.unlink()
    needed_folder = target if member.isdir() else target.parent
    needed_folder.mkdir(parents=True, exist_ok=True)
    return target


def _write(content: IO[bytes], member: tarfile.TarInfo, path: Path) -> None:
    path.unlink(missing_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    # Build systems compare times, and would otherwise build everything again.
    os.utime(path, (member.mtime, member.mtime))
    path.chmod(member.mode & 0o777)


def _relocate_cmake_trees(members: Sequence[tarfile.TarInfo], root: Path) -> None:
    """A tree inside another, such as a fetched dependency's, moves with it."""
    names = [PurePosixPath(member.name) for member in members]
    trees = {name.parent for name in names if name.name == cmake_trees.CACHE}
    outermost = [tree for tree in sorted(trees) if trees.isdisjoint(tree.parents)]
    cmake_trees.relocate([root / tree for tree in outermost], root)
