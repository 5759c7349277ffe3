"""Artifacts travel as tar files, since the providers' own stores drop permissions and links."""

import glob
import os
import shutil
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from ci_matrix.errors import FailureError, InputError
from ci_matrix.model.commands import KERNELS_FOLDER
from ci_matrix.system.git import tracked_files
from ci_matrix.system.paths import WORK_FOLDER, scratch_dir

ARCHIVES = "ci-matrix-artifacts"
_END_MARK = bytes(2 * tarfile.BLOCKSIZE)
_SOURCE_MARK = "tracked by git"  # a member's comment, which tar programs ignore


def archive_of(id: str, scratch: Path | None = None) -> Path:
    return (scratch or scratch_dir()) / ARCHIVES / f"{id}.tar"


def may_travel(name: PurePath) -> bool:
    """git's history never does, and of our own folder only the kernels do."""
    if ".git" in map(str.lower, name.parts):
        return False
    return name.parts[:1] != (WORK_FOLDER,) or name.is_relative_to(KERNELS_FOLDER)


def pack(archive: Path, root: Path, patterns: Sequence[str]) -> int:
    """Gives the number of members. A pattern that starts with `!` takes away from those before it."""
    archive.unlink(missing_ok=True)
    members = _choose(root, patterns)
    members.pop(archive, None)
    _require_files(members, root, patterns)
    archive.parent.mkdir(parents=True, exist_ok=True)
    draft = archive.with_suffix(".part")
    tracked = tracked_files(root)

    def mark_if_source(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if member.name in tracked:
            member.pax_headers = {"comment": _SOURCE_MARK}
        return member

    try:
        with tarfile.open(draft, "w") as tar:
            for path, source in sorted(members.items()):
                name = path.relative_to(root).as_posix()
                tar.add(source, name, recursive=False, filter=mark_if_source)
        draft.replace(archive)
    finally:
        draft.unlink(missing_ok=True)
    return len(members)


def artifact_files(root: Path, patterns: Sequence[str]) -> list[Path]:
    """The files that `pack` would take."""
    return [path for path in sorted(_choose(root, patterns)) if path.is_file()]


def source_files(archive: Path, root: Path) -> frozenset[str]:
    """What git tracks now, and what it tracked when the archive was made, which may since have been moved."""
    with open_whole(archive) as tar:
        earlier = {member.name for member in tar if member.pax_headers.get("comment") == _SOURCE_MARK}
    return tracked_files(root) | earlier


def kept_folder(id: str, scratch: Path | None = None) -> Path:
    return (scratch or scratch_dir()) / ARCHIVES / "kept" / id


def keep(folder: Path, root: Path, patterns: Sequence[str]) -> int:
    """Copy a test's files for people to read, and give their number. A failed test may have made none."""
    shutil.rmtree(folder, ignore_errors=True)
    present = [each for each in patterns if each.startswith("!") or any(_matches(root, each))]
    chosen = _choose(root, present)
    # A link may lead out of the checkout, to what was never meant to be uploaded.
    files = []
    for path, source in chosen.items():
        if source.is_file() and not source.is_symlink():
            files.append(path)
    for path in files:
        target = folder / path.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    return len(files)


@contextmanager
def open_whole(archive: Path) -> Iterator[tarfile.TarFile]:
    """Refuses an archive that is missing or cut short, before any of it is used."""
    if not archive.exists():
        raise FailureError(
            f"there is no artifact {archive.stem}", place=str(archive), hint="Its build must pass first."
        )
    try:
        with archive.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            # tarfile takes a cut between members, or a damaged header, for the end.
            tar.getmembers()
            file.seek(tar.offset)
            if file.read(len(_END_MARK)) != _END_MARK:
                raise tarfile.ReadError("it is cut short")
            yield tar
    except tarfile.TarError as error:
        raise FailureError(
            f"the artifact is damaged: {error}", place=str(archive), hint="Run its build again."
        ) from error


def _choose(root: Path, patterns: Sequence[str]) -> dict[Path, Path]:
    """Map each member of the archive to the path that it is read from."""
    chosen: dict[Path, Path] = {}
    for pattern in patterns:
        found = dict(_matches(root, pattern.removeprefix("!")))
        if pattern.startswith("!"):
            chosen = {path: source for path, source in chosen.items() if path not in found}
        elif found:
            chosen |= found
        else:
            hint = "A step before this must make it."
            raise FailureError(f"the artifact {pattern!r} matches nothing", hint=hint)
    chosen.pop(root, None)
    return chosen


def _matches(root: Path, pattern: str) -> Iterator[tuple[Path, Path]]:
    is_literal = os.path.lexists(root / pattern)
    names = [pattern] if is_literal else glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    for name in map(Path, names):
        if name.is_absolute() or ".." in name.parts:
            raise InputError(f"the artifact {str(name)!r} is outside the checkout")
        if not may_travel(name):
            continue
        path = root / name
        # Whoever names a link to a folder means the folder, as when `build` is on another disk.
        source = path.resolve() if is_literal and path.is_dir() else path
        yield path, source
        if not source.is_symlink():
            yield from ((child, child) for child in _everything_under(path, root))


def _everything_under(top: Path, root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(top):
        relative = Path(folder).relative_to(root)
        subfolders[:] = [name for name in subfolders if may_travel(relative / name)]
        files = [name for name in files if may_travel(relative / name)]
        yield from (Path(folder, name) for name in (*subfolders, *files))


def _require_files(members: dict[Path, Path], root: Path, patterns: Sequence[str]) -> None:
    """The bundled kernels do not count for a build that names artifacts of its own."""
    own_patterns = [pattern for pattern in patterns if pattern != KERNELS_FOLDER]
    for path, source in members.items():
        is_file = source.is_symlink() or not source.is_dir()
        if is_file and not (own_patterns and path.is_relative_to(root / KERNELS_FOLDER)):
            return
    listed = ", ".join(map(repr, own_patterns or patterns))
    raise FailureError(
        f"there is no file in the artifacts {listed}", hint="A step before this must make them."
    )
