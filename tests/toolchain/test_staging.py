"""Whenever a process dies, the prefix holds the old content or the new."""

import ctypes
import errno
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from ci_matrix.errors import FailureError, InputError
from ci_matrix.toolchain import files, pivot, renames, staging
from ci_matrix.toolchain.store import Store
from tests.support.cli import ROOT, run_cli
from tests.toolchain.fakes import linux_only, write_files
from tests.toolchain.mirror import Link
from tests.toolchain.test_store import MINE, NEW, OLD, put

CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "open")
PUT_NEW = """
import itertools, os, sys
from tests.toolchain.test_staging import NEW, Path, Store, offer_plain_renames_only, put
if len(sys.argv) > 2:
    offer_plain_renames_only(setattr)
    steps, last = itertools.count(), int(sys.argv[2])
    sys.addaudithook(lambda event, _: event == "os.rename" and next(steps) == last and os._exit(9))
put(Store(Path(sys.argv[1])), NEW)
"""
OLD_RECORD = json.dumps(
    {"format": 1, "release": "12.4.1", "source": "redist", "files": dict.fromkeys(OLD, 3)}
)
in_either_folder = pytest.mark.parametrize("made_by_user", [False, True], ids=["our folder", "the user's"])


@pytest.fixture
def with_mounts():
    """The start of a command that runs a script where it may mount."""
    if subprocess.run(["sh", "-c", "unshare --map-root-user --mount true"], capture_output=True).returncode:
        pytest.skip("this machine allows no user namespace")
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


def offer_plain_renames_only(patch):
    for module in (staging, pivot):
        patch(module, "exchange", Mock(side_effect=OSError(errno.EINVAL, "Invalid argument")))
    patch(staging, "rename_together", lambda moves: False)


def filled(parent, made_by_user, content=OLD):
    store = Store(parent / "cuda é")
    (store.prefix if made_by_user else parent).mkdir(parents=True, exist_ok=True)
    if content:
        put(store, content)
        write_files(store.prefix, MINE)
    return store


def seen(store):
    """What a program finds there, following links."""
    found = {}
    for folder, folders, names in os.walk(store.prefix, followlinks=True):
        folders[:] = set(folders) - {staging.WORK_NAME}
        for path in filter(
            Path.exists, (Path(folder, name) for name in names if name != staging.RECORD_NAME)
        ):
            found[path.relative_to(store.prefix).as_posix()] = path.read_text()
    return found


def die_at_step(step, action):
    """Run `action` in a child that dies just before its `step`th change to the disk. False if it finished."""
    if (pid := os.fork()) == 0:
        steps = itertools.count()
        sys.addaudithook(lambda event, _: os._exit(9) if event in CHANGES and next(steps) == step else None)
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, 9)
    return code == 9


LINKED = {"bin/nvcc": "linked", "targets/include/a.h": "a", "include": Link("targets/include"), "README": "r"}
LINKED_SEEN = {name: text for name, text in LINKED.items() if name != "include"} | {"include/a.h": "a"}


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
@in_either_folder
@pytest.mark.parametrize(
    ("old", "new", "states"),
    [
        (None, NEW, [{}, NEW]),
        (OLD, NEW, [OLD | MINE, NEW | MINE]),
        (LINKED, NEW, [LINKED_SEEN | MINE | (far := {"targets/include/mine.h": "mine"}), NEW | far]),
        (OLD, None, [OLD | MINE, MINE]),
    ],
    ids=["first install", "replacement", "another layout", "removal"],
)
def test_death_at_every_step_leaves_old_or_new(tmp_path, made_by_user, old, new, states):
    reached = []
    for step in itertools.count():
        store = filled(tmp_path / str(step), made_by_user, old)
        if not die_at_step(step, (lambda store=store: put(store, new)) if new else store.remove):
            break
        reached.append(states.index(seen(store)))
        assert store.damage() is None
        if (store.prefix / "bin" / "nvcc").exists():  # nvcc looks beside its real folder
            assert (store.prefix / "bin" / ".." / "include").is_dir()
        with store.locked():
            assert (seen(store), store.damage()) == (states[reached[-1]], None)
        assert list(store.prefix.parent.rglob("*ci-matrix-work")) == []
        assert not any(path.is_symlink() and path.name != "include" for path in store.prefix.glob("*"))
    assert (reached == sorted(reached), set(reached), seen(store)) == (True, {0, 1}, states[1])


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork")
@in_either_folder
def test_files_added_after_a_kill_survive_the_next_run(tmp_path, made_by_user):
    later = {"include/later.h": "later", "notes": "later"}
    for step in itertools.count():
        store = filled(tmp_path / str(step), made_by_user)
        if not die_at_step(step, lambda store=store: put(store, NEW)):
            break
        write_files(store.prefix, later)
        put(store, NEW)
        assert seen(store) == NEW | MINE | later
    assert step > 20


@in_either_folder
def test_death_among_plain_renames_is_made_good_without_another_run(tmp_path, made_by_user):
    for step in itertools.count():
        store = filled(tmp_path / str(step), made_by_user)
        command = [sys.executable, "-c", PUT_NEW, store.prefix, str(step)]
        done = subprocess.run(command, cwd=ROOT, input=b"", capture_output=True)
        if done.returncode != 9:
            break
        deadline = time.monotonic() + 60
        while list(store.prefix.parent.glob("*-work")) or (store.prefix / staging.WORK_NAME).exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        assert (seen(store), store.damage()) == ((NEW if step else OLD) | MINE, None)
    assert (done.returncode, step > 2, seen(store)) == (0, True, NEW | MINE), done.stderr


@pytest.mark.parametrize(
    "left",
    [
        {".cuda.ci-matrix-work/ready": NEW, ".cuda.ci-matrix-work/old": OLD},
        {"cuda/.ci-matrix-work/ready": NEW, "cuda": {"lib/a": "old", staging.RECORD_NAME: OLD_RECORD}},
        {
            "cuda/.ci-matrix-work/arriving": {"bin/nvcc": "newer"},
            "cuda": {"include/new.h": "newer", "lib/a": "newer"},
        },
    ],
    ids=["beside", "leaving", "arriving"],
)
def test_the_next_run_finishes_moves_that_a_power_cut_stopped(tmp_path, left):
    for folder, content in left.items():
        write_files(tmp_path / "disk" / folder, content)
    with (store := Store(tmp_path / "disk" / "cuda")).locked():
        assert seen(store) == NEW
    assert list(tmp_path.rglob("*ci-matrix-work")) == []


@pytest.mark.parametrize("reached", ["ready", "arriving"])
def test_what_the_user_put_there_after_a_power_cut_is_kept(tmp_path, reached):
    store, mine = Store(tmp_path / "cuda"), {"project/a.cu": "source", "bin/mine": "program"}
    write_files(store.prefix / staging.WORK_NAME / reached, NEW)
    write_files(store.prefix, mine)
    with store.locked():
        found = seen(store)
    assert sorted(found.values()) == sorted((NEW | mine).values())
    assert found.items() >= (NEW | {"project/a.cu": "source"}).items()


def test_an_install_with_another_cache_leaves_our_draft_alone(tmp_path):
    store = filled(tmp_path / "disk", made_by_user=False)
    with store.locked(), store.drafting() as draft:
        write_files(draft, OLD)
        env = os.environ | {"CI_MATRIX_CACHE_DIR": str(tmp_path / "another")}
        command = [sys.executable, "-c", PUT_NEW, store.prefix]
        subprocess.run(command, cwd=ROOT, env=env, input=b"", capture_output=True, check=True)
        assert seen(store) == NEW | MINE
        store.commit(draft, store.record())
    assert (seen(store), list(store.prefix.parent.iterdir())) == (OLD | MINE, [store.prefix])


def test_remove_clears_up_after_a_removal_that_was_killed(tmp_path):
    write_files(tmp_path / "disk" / ".cuda.ci-matrix-work" / "discarded-0", OLD)
    assert run_cli("cuda", "remove", "--prefix", tmp_path / "disk" / "cuda").returncode == 1
    assert list((tmp_path / "disk").iterdir()) == []


@in_either_folder
def test_a_refused_rename_leaves_the_old_content(tmp_path, monkeypatch, made_by_user):
    def rename(source, target):
        if next(calls) == refused:
            raise PermissionError(errno.EACCES, "Access is denied")
        source.rename(target)

    store = filled(tmp_path / "disk", made_by_user)
    offer_plain_renames_only(monkeypatch.setattr)
    monkeypatch.setattr(staging, "rename", rename)
    for refused in range(11 if made_by_user else 3):  # noqa: B007
        calls = itertools.count()
        with pytest.raises(FailureError, match="cannot be changed: Access is denied"):
            put(store, NEW)
        assert (seen(store), store.damage()) == (OLD | MINE, None)


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses to rename what is open")
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    with (write_files(tmp_path, {"a": "a"}) / "a").open() as held:
        monkeypatch.setattr(files.time, "sleep", lambda seconds: held.close())
        files.rename(tmp_path / "a", tmp_path / "b")
        assert (held.closed, (tmp_path / "b").read_text()) == (True, "a")


@linux_only
@in_either_folder
@pytest.mark.parametrize("removing", [False, True], ids=["replaced", "removed"])
def test_a_toolkit_that_came_with_a_containers_image(tmp_path, made_by_user, removing, with_mounts):
    """An overlay, as Docker mounts it, cannot rename the folders of a lower layer."""
    store = filled(tmp_path / "image", made_by_user)
    if removing:
        files.remove(store.prefix / "include" / "mine.h")
    for name in ("upper", "work", "root"):
        (tmp_path / name).mkdir()
    action = ["-m", "ci_matrix", "cuda", "remove", "--prefix"] if removing else ["-c", PUT_NEW]
    script = """layers="lowerdir=$0/image,upperdir=$0/upper,workdir=$0/work"
        mount -t overlay none -o "userxattr,$layers" "$0/root"
        "$@" "$0/root/cuda é"; cp -a "$0/root" "$0/after" """
    command = [*with_mounts, script, tmp_path, sys.executable, *action]
    subprocess.run(command, cwd=ROOT, check=True)
    after = Store(tmp_path / "after" / store.prefix.name)
    assert (seen(after), after.damage()) == ({} if removing else NEW | MINE, None)
    assert list(after.prefix.parent.iterdir()) == [after.prefix] * (made_by_user or not removing)


@linux_only
@in_either_folder
def test_nothing_is_deleted_through_a_mount(tmp_path, made_by_user, with_mounts):
    store, host = filled(tmp_path / "a disk", made_by_user), write_files(tmp_path / "host", {"data": "data"})
    script = 'mkdir -p "$1/samples"; mount --bind "$0" "$1/samples"; prefix=$1; shift; "$@" "$prefix"'
    for action in (["-c", PUT_NEW], ["-m", "ci_matrix", "cuda", "remove", "--prefix"]):
        command = [*with_mounts, script, host, store.prefix, sys.executable, *action]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert "samples is a mount" in done.stderr
    assert (seen(Store(host)), seen(store)) == ({"data": "data"}, OLD | MINE)


@linux_only
def test_our_own_folder_is_replaced_in_place_once_it_is_mounted(tmp_path, with_mounts):
    store = filled(tmp_path / "disk", made_by_user=False)
    script = 'mount --bind "$0" "$0"; "$@" "$0"'
    subprocess.run([*with_mounts, script, store.prefix, sys.executable, "-c", PUT_NEW], cwd=ROOT, check=True)
    assert seen(store) == NEW | MINE


@pytest.mark.skipif(sys.platform != "win32", reason="junctions are Windows'")
def test_nothing_is_deleted_through_a_junction(tmp_path):
    store, host = filled(tmp_path / "disk", False), write_files(tmp_path / "host", {"data": "data"})
    subprocess.run(
        ["cmd", "/c", "mklink", "/J", store.prefix / "cudnn", host], input=b"", capture_output=True
    )
    if not (store.prefix / "cudnn" / "data").exists():
        pytest.skip("Wine has no junctions")
    with pytest.raises(InputError, match="cudnn is a mount or a junction"):
        put(store, NEW)
    files.remove(store.prefix)
    assert seen(Store(host)) == {"data": "data"}


@pytest.mark.parametrize(("results", "commits"), [([1, 1], 1), ([1, 0], 0)])
def test_a_transaction_is_committed_only_when_every_move_was_made(results, commits):
    windows = Mock(**{"CreateTransaction.return_value": 7, "MoveFileTransactedW.side_effect": results})
    moves = [(Path("a"), Path("b")), (Path("c"), Path("a"))]
    assert renames._in_a_transaction(moves, windows, windows) == bool(commits)
    assert [name for name, *_ in windows.method_calls] == [
        "CreateTransaction",
        *["MoveFileTransactedW"] * 2,
        *["CommitTransaction"] * commits,
        "CloseHandle",
    ]


@pytest.mark.skipif(sys.platform != "win32", reason="transactions are Windows'")
@in_either_folder
def test_windows_makes_all_the_moves_or_none(tmp_path, monkeypatch, made_by_user):
    """Wine has no transactions, and must be seen to make none of the moves."""
    flags = ctypes.c_ulong()
    ctypes.windll.kernel32.GetVolumeInformationW(
        tmp_path.anchor, None, 0, None, None, ctypes.byref(flags), None, 0
    )
    supports_transactions = bool(flags.value & 0x200000)
    old, new, gone = write_files(tmp_path / "old", OLD), write_files(tmp_path / "new", NEW), tmp_path / "gone"
    assert not renames.rename_together([(old, gone), (tmp_path / "absent", old)])
    assert seen(Store(old)) == OLD
    assert renames.rename_together([(old, gone), (new, old)]) == supports_transactions
    assert seen(Store(old)) == (NEW if supports_transactions else OLD)
    understudy = Mock(wraps=staging._understudy)
    monkeypatch.setattr(staging, "_understudy", understudy)
    put(store := filled(tmp_path / "disk", made_by_user), NEW)
    assert (seen(store), understudy.called) == (NEW | MINE, not supports_transactions)
