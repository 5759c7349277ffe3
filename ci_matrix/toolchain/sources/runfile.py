"""The Linux runfile. It has no subpackages, so it installs the whole toolkit, but never the driver."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ci_matrix.catalog import Release
from ci_matrix.errors import FailureError
from ci_matrix.toolchain import conda, default_link
from ci_matrix.toolchain.files import disk_full, remove, walk
from ci_matrix.toolchain.request import InstallRequest
from ci_matrix.toolchain.sources import scratch_beside
from ci_matrix.toolchain.sources.attempts import ATTEMPTS, Attempt, Fault, collect_logs, keep_trying, watch
from ci_matrix.toolchain.toolkit import Toolkit

# The runfile has these paths built in.
USERS_LOG = Path("/tmp/cuda-installer.log")
ROOTS_LOG = Path("/var/log/cuda-installer.log")
DEFAULT_LINK = Path("/usr/local/cuda")


def check_machine(request: InstallRequest, release: Release) -> None:
    if release.series == "10.0" and not shutil.which("perl"):
        raise FailureError("the installer of CUDA 10.0 needs perl", hint="Install perl first.")


def run_installer(request: InstallRequest, program: Path, draft: Path) -> None:
    # With DISPLAY it opens a terminal window, and with SUDO_USER it writes to that user's home.
    env = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "SUDO_USER")}
    env["LANG"] = "C"
    with _plainly_named(draft) as place, default_link.keeping(DEFAULT_LINK, place):
        attempt = partial(_attempt, request, program, place, env)
        keep_trying(request, attempt, lambda result: _judge(result, place, env))
        _make_links_relative(place)


def arguments(release: Release, prefix: Path, temporary: Path) -> list[str]:
    # --override skips only the installer's own check of gcc.
    place = "--toolkitpath" if release.series == "10.0" else "--installpath"
    return ["--silent", "--toolkit", "--override", f"--tmpdir={temporary}", f"{place}={prefix}"]


@contextlib.contextmanager
def _plainly_named(draft: Path) -> Iterator[Path]:
    """The runfile's makeself header gives its arguments to `eval` unquoted, so a link hides odd names."""
    if re.fullmatch(r"[\w./+-]+", str(draft), re.ASCII):
        yield draft
        return
    with tempfile.TemporaryDirectory(prefix="ci-matrix-", dir=USERS_LOG.parent) as folder:
        link = Path(folder, "work")
        link.symlink_to(draft.parent)
        yield link / draft.name


def _attempt(request: InstallRequest, program: Path, draft: Path, env: dict[str, str], logs: Path) -> Attempt:
    remove(draft)
    draft.mkdir()
    _set_old_log_aside()
    temporary = scratch_beside(draft, "tmp")
    start = time.time()
    command = ["sh", str(program), *arguments(request.release, draft, temporary)]
    code = watch(command, logs, request.installer_timeout, env)
    for log in (USERS_LOG, ROOTS_LOG, *temporary.glob("cuda_install_*.log")):
        with contextlib.suppress(OSError):
            if log.stat().st_mtime >= start - 1:
                shutil.copyfile(log, logs / log.name)
    remove(temporary)
    return Attempt(code, collect_logs(logs))


def _set_old_log_aside() -> None:
    """The runfile can crash when it finds the log of an earlier run."""
    if USERS_LOG.exists():
        try:
            USERS_LOG.rename(USERS_LOG.with_suffix(f".{time.time_ns()}.log"))
        except OSError as error:
            raise FailureError(
                f"{USERS_LOG} belongs to another user, and the installer crashes on it",
                hint="Have it removed.",
            ) from error


def _judge(attempt: Attempt, draft: Path, env: dict[str, str]) -> Fault | None:
    if attempt.code == 0 and Toolkit(draft).nvcc.is_file():
        return None
    if "No space left" in attempt.logs or "not enough space" in attempt.logs.lower():
        raise disk_full("the installer could not unpack itself")
    if "libxml2.so.2: cannot open" in attempt.logs:
        return _supply_libxml2(env)
    if attempt.code == 0:
        return Fault("the installer reported success and installed no nvcc", attempts=2)
    if attempt.code and (attempt.code < 0 or attempt.code > 128):
        signal = -attempt.code if attempt.code < 0 else attempt.code - 128
        return Fault(f"the installer was ended by signal {signal}", attempts=ATTEMPTS)
    return Fault(f"the installer exited with code {attempt.code}", attempts=1 if attempt.logs else ATTEMPTS)


def _supply_libxml2(env: dict[str, str]) -> Fault:
    """Fetch libxml2 for the next attempt. Containers lack it, and from Ubuntu 25.10 on no package has it."""
    cause = "the installer needs libxml2.so.2"
    remedy = "Put one from before 2.14 on LD_LIBRARY_PATH."
    try:
        folder = conda.cached_environment("libxml2", ["libxml2<2.14"]) / "lib"
    except FailureError as error:
        return Fault(f"{cause}, and {error.message}", remedy)
    inherited = os.environ.get("LD_LIBRARY_PATH")
    env["LD_LIBRARY_PATH"] = f"{folder}:{inherited}" if inherited else str(folder)
    return Fault(cause, remedy, attempts=ATTEMPTS)


def _make_links_relative(draft: Path) -> None:
    """The draft is about to move."""
    links = [Path(entry) for _, entry in walk(draft) if entry.is_symlink()]
    for link in links:
        target = link.readlink()
        for root in (draft, draft.resolve()):
            if target.is_relative_to(root):
                in_the_draft = draft / target.relative_to(root)
                link.unlink()
                link.symlink_to(os.path.relpath(in_the_draft, link.parent))
                break
