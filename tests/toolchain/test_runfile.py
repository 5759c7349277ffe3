"""The Linux installer route, against a stand-in runfile."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from ci_matrix.catalog import load_catalog
from ci_matrix.cli import main
from ci_matrix.toolchain.files import remove
from ci_matrix.toolchain.sources import runfile
from tests.support.cli import run_cli
from tests.toolchain.fakes import contents, cuda, linux_only, write_files, write_toolkit
from tests.toolchain.mirror import sha256, tar_of

pytestmark = [linux_only, pytest.mark.usefixtures("fake_machine")]
# Each run takes the next word of $PLAN.
RUNFILE = b"""#!/bin/sh
echo "$*" >>"$WORK/calls"
eval set -- $* || exit 2  # as makeself's header does
for word; do case $word in --installpath=* | --toolkitpath=*) prefix=${word#*=} ;; esac; done
set -- $PLAN
shift $(($(wc -l <"$WORK/calls") - 1))
case $1 in
works)
  echo "$LD_LIBRARY_PATH" >"$WORK/library-path"
  cp -R "$WORK/payload/." "$prefix"
  ln -s "$prefix/lib" "$prefix/lib64"
  ln -sfn "$prefix" "$WORK/default-link"
  echo "[INFO]: installed with $MY_TOKEN" >"$WORK/cuda-installer.log" ;;
slow) echo start >>"$WORK/order"; sleep 1; cp -R "$WORK/payload/." "$prefix"; echo end >>"$WORK/order" ;;
kills) ln -sfn "$prefix" "$WORK/default-link"; kill -KILL $PPID ;;
hangs) sleep 600 & echo $! >"$WORK/child"; wait ;;
crashes) kill -SEGV $$ ;;
lies) ;;
silent) exit 1 ;;
libxml) echo "error while loading shared libraries: libxml2.so.2: cannot open shared object file"; exit 127 ;;
esac
"""


@pytest.fixture
def install(mirror, tmp_path, monkeypatch, capsys):
    for name, path in {
        "USERS_LOG": "cuda-installer.log",
        "ROOTS_LOG": "root.log",
        "DEFAULT_LINK": "default-link",
    }.items():
        monkeypatch.setattr(runfile, name, tmp_path / path)
    monkeypatch.setenv("WORK", str(tmp_path))
    monkeypatch.setattr("ci_matrix.toolchain.sources.attempts.PAUSE", 0)

    def run(plan, *arguments, version="10.2.89", checksum=sha256(RUNFILE)):  # noqa: B008
        remove(tmp_path / "payload")
        write_toolkit(tmp_path / "payload", version)
        mirror.add(load_catalog().release(version).installer("linux").url.split("/compute/")[1], RUNFILE)
        monkeypatch.setenv("PLAN", plan)
        options = [
            "--prefix",
            str(tmp_path / "cuda"),
            "--json",
            *(["--checksum", checksum] if checksum else []),
        ]
        with pytest.raises(SystemExit) as end:
            main(["cuda", "install", version, *options, *arguments])
        return end.value.code, json.loads(capsys.readouterr().out)["checks"][0]["detail"]

    return run


def test_the_toolkit_alone_is_installed_and_the_system_is_left_as_it_was(install, tmp_path, monkeypatch):
    (tmp_path / "default-link").symlink_to("earlier")
    write_files(tmp_path, {"cuda-installer.log": "an old log"})
    monkeypatch.setenv("MY_TOKEN", "very-secret-value")
    assert install("works")[0] == 0
    options = [word.split("=")[0] for word in (tmp_path / "calls").read_text().split()]
    assert options == ["--silent", "--toolkit", "--override", "--tmpdir", "--installpath"]
    assert (tmp_path / "cuda/lib64").readlink() == Path("lib")
    assert (tmp_path / "default-link").readlink() == Path("earlier")
    assert [path.read_text() for path in tmp_path.glob("cuda-installer.*.log")] == ["an old log"]
    kept = tmp_path / "cache/diagnostics/installer/10.2/attempt-1/cuda-installer.log"
    assert kept.read_text() == "[INFO]: installed with ***\n"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("next_run", ["the same", "another prefix", "through the link", "remove"])
def test_the_run_after_a_kill_puts_the_default_link_back(install, tmp_path, next_run):
    (link := tmp_path / "default-link").symlink_to(write_files(tmp_path / "earlier", {"file": ""}))
    install("lies lies")  # the download is now in the cache
    if (pid := os.fork()) == 0:
        try:
            install("lies lies kills")
        finally:
            os._exit(0)
    assert (os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), link.readlink().name) == (-9, "new")
    if next_run == "remove":
        run_cli("cuda", "remove", "--prefix", tmp_path / "cuda")
    elif next_run == "through the link":
        assert "earlier holds files" in run_cli("cuda", "install", "10.2", "--prefix", link).stderr
    else:
        prefix = tmp_path / ("cuda" if next_run == "the same" else "another")
        assert install("lies lies kills works", "--prefix", str(prefix))[0] == 0
    assert link.readlink().name == "earlier"


def test_a_prefix_with_spaces_and_quotes_reaches_the_runfile_whole(install, tmp_path):
    prefix = tmp_path / "José's (own) $HOME" / "my cuda"
    assert install("works", "--prefix", str(prefix))[0] == 0
    assert (prefix / "lib64").readlink() == Path("lib")
    assert not (tmp_path / "default-link").is_symlink()


def test_a_missing_libxml2_comes_from_conda_forge(install, tmp_path, monkeypatch):
    monkeypatch.setattr(runfile.conda, "cached_environment", lambda name, specs: tmp_path / name)
    assert install("libxml works")[0] == 0
    assert (tmp_path / "library-path").read_text().startswith(str(tmp_path / "libxml2/lib"))


def test_10_0_needs_perl_and_has_its_own_option(install, tmp_path, fake_machine):
    options = ("--compiler-optional",)
    assert "needs perl" in install("works", *options, version="10.0.130")[1]
    write_files(fake_machine, {"perl": ""})
    assert install("works", *options, version="10.0.130")[0] == 0
    assert "--toolkitpath=" in (tmp_path / "calls").read_text()


def test_room_to_unpack_is_checked_before_the_download(install, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2 * len(RUNFILE)))
    assert "not enough disk space" in install("works")[1]
    assert not any(contents(tmp_path / "cache/downloads").values())


def test_a_file_that_is_not_the_catalogs_is_never_run(install, tmp_path):
    code, detail = install("works", checksum=None)
    assert (code, (tmp_path / "calls").exists()) == (1, False)
    assert "does not match its checksum" in detail


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ("silent silent silent", "exited with code 1; its log folder is empty"),
        ("lies lies", "reported success and installed no nvcc"),
        ("libxml", "needs libxml2.so.2"),
    ],
)
def test_a_failure_is_explained(install, tmp_path, plan, said):
    code, detail = install(plan)
    assert (code, len((tmp_path / "calls").read_text().splitlines())) == (1, len(plan.split()))
    assert said in detail
    assert not (tmp_path / "cuda").exists()


def test_a_hang_is_stopped_with_its_children_and_a_crash_is_retried(install, tmp_path):
    assert install("hangs crashes works", "--installer-timeout", "2")[0] == 0
    time.sleep(0.1)
    status = Path("/proc", (tmp_path / "child").read_text().strip(), "status")
    assert not status.exists() or "zombie" in status.read_text()


def test_two_installers_never_run_at_once(install, tmp_path):
    def into(name):
        return cuda("install", "10.2", "--prefix", tmp_path / name, "--checksum", sha256(RUNFILE)).code

    install("works slow slow")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(into, "ab")) == [0, 0]
    assert (tmp_path / "order").read_text().split() == ["start", "end"] * 2


def test_cudnn_joins_the_runfiles_library_folder(install, mirror, tmp_path):
    archive = tar_of({"include/cudnn.h": "", "lib64/libcudnn.so": ""}, "cuda/", "gz")
    name = "cudnn-10.2-linux-x64-v7.6.5.32.tgz"
    mirror.add(f"redist/cudnn/v7.6.5/{name}", archive)
    assert install("works", "--component", "cudnn", "--checksum", f"{name}={sha256(archive)}")[0] == 0
    assert (tmp_path / "cuda/lib/libcudnn.so").exists()
