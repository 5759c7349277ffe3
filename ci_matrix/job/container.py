"""One container for a job's `run` steps. Actions stay on the host, as an old glibc cannot run them."""

import json
import math
import os
import re
import shlex
import shutil
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ci_matrix.errors import FailureError, InputError
from ci_matrix.extras import LOCKS, pip_command
from ci_matrix.job.registry import pull_with_login
from ci_matrix.model.commands import OPTIONS_VARIABLE, PASSWORD_VARIABLE, USERNAME_VARIABLE
from ci_matrix.model.containers import IMAGE_NAME
from ci_matrix.system import service
from ci_matrix.system.host import machine_name
from ci_matrix.system.memory import usable_memory
from ci_matrix.system.paths import PACKAGE, bundled, cache_dir, repository_root, scratch_dir
from ci_matrix.system.process import run, run_or_fail, write_wrapper

_ALWAYS_PASSED = re.compile(
    r"(?i)(GITHUB_|RUNNER_|CIRCLE|CI_MATRIX_|ACTIONS_).*|CI|BASH_ENV|(https?|no)_proxy"
)
USERS_PYTHONPATH = "CI_MATRIX_USERS_PYTHONPATH"  # while the launcher has put ours in its place
_NEVER_PASSED = ("PATH", "PWD", "OLDPWD", "SHLVL", "_")


@dataclass(frozen=True)
class _Running:
    id: str
    path: str  # PATH in the container
    writable: list[str]
    job_variables: list[str]
    host_environment: dict[str, int]  # a checksum of each value, as the values may be secrets
    host_path: list[str]


def start(image: str, *, gpus: bool, job_variables: Sequence[str]) -> None:
    """The checkout, the cache and the job's files appear in the container at their own paths."""
    if not IMAGE_NAME.fullmatch(image):
        raise InputError(f"{image!r} is not the name of an image", hint="Check the expression that gives it.")
    options = _run_options(gpus=gpus)
    docker = _docker_program()
    # Taken out of the environment, the credentials are neither passed on nor recorded below.
    username = os.environ.pop(USERNAME_VARIABLE, None)
    password = os.environ.pop(PASSWORD_VARIABLE, None)
    if username is not None or password is not None:
        pull_with_login(docker, image, username or "", password or "")

    launcher = _portable_tool(scratch_dir() / "ci-matrix-container-tool")
    folders = (repository_root(), scratch_dir(), cache_dir())
    writable = list(dict.fromkeys(map(str, folders)))
    shared = [*writable, *_service_files()]
    options += [f"--volume={path}:{path}" for path in shared]
    id = _docker("run", "--detach", "--init", *options, "--entrypoint", "tail", image, "-f", "/dev/null")
    path = _docker("exec", id, "sh", "-c", 'echo "$PATH"')
    host_path = os.environ["PATH"].split(os.pathsep)
    running = _Running(
        id, f"{launcher}:{path}", writable, list(job_variables), _checksums(os.environ), host_path
    )
    _state_file().write_text(json.dumps(asdict(running)), encoding="utf-8")
    # The checkout belongs to the host's user, which git would otherwise refuse.
    _docker("exec", id, "sh", "-c", r"printf '[safe]\n\tdirectory = *\n' >>/etc/gitconfig || true")


def execute(command: Sequence[str], step_variables: Sequence[str] = ()) -> int:
    """The container gets the variables that are named or have changed, and not the rest of the host's."""
    running = _read_state()
    changed = _checksums(os.environ).items() - running.host_environment.items()
    named = os.environ.get("CI_MATRIX_CONTAINER_ENV", "").replace(",", " ").split()
    wanted = {*running.job_variables, *step_variables, *named}
    wanted |= {*dict(changed), *filter(_ALWAYS_PASSED.fullmatch, os.environ)}
    on_path = os.environ["PATH"].split(os.pathsep)
    added = [entry for entry in on_path if entry not in running.host_path]
    path = ":".join([*added, running.path])

    variables = sorted(wanted.difference(_NEVER_PASSED))
    variables += [f"PATH={path}", f"CI_MATRIX_CACHE_DIR={cache_dir()}"]
    options = [f"--env={variable}" for variable in variables]
    words = [_docker_program(), "exec", f"--workdir={Path.cwd()}", *options, running.id, *command]
    return run(words, timeout=None, streams="show").exit_code


def stop() -> None:
    """Hands back what root wrote, or the next job on this machine could not clean it away."""
    if not _state_file().exists():
        return
    running = _read_state()
    owner = _state_file().stat()
    try:
        # Under rootless Docker the owner has another number inside, so it is read there.
        script = 'chown -Rh "$(stat -c %u:%g "$0")" "$@"'
        if owner.st_uid:
            _docker("exec", "--user=0", running.id, "sh", "-c", script, str(_state_file()), *running.writable)
    finally:
        _state_file().unlink()
        _docker("rm", "--force", running.id)


def _run_options(*, gpus: bool) -> list[str]:
    """The user's options for `docker run`, and ours for what those leave open."""
    try:
        given = shlex.split(os.environ.get(OPTIONS_VARIABLE, ""))
    except ValueError as error:
        raise InputError(f"the container's options cannot be split into words: {error}") from None
    names = {word.partition("=")[0] for word in given}
    ours = []
    if gpus and "--gpus" not in names:
        ours += ["--gpus", "all"]
    if names.isdisjoint({"--shm-size", "--ipc"}):
        # Docker's 64 MB breaks NCCL and data loaders. Linux itself allows half of the memory.
        gigabytes = usable_memory() / 2**30
        ours.append(f"--shm-size={math.ceil(gigabytes / 2)}g")
    return [*ours, *given]


def _portable_tool(folder: Path) -> Path:
    """The tool with a Python and wheels that need only glibc 2.17. Gives the folder of its launcher."""
    from ci_matrix.toolchain.conda import cached_environment

    python = cached_environment("python-3.12", ["python=3.12", "pip"]) / "bin" / "python"
    site = folder / "site"
    launcher = folder / "bin" / "ci-matrix"
    shutil.rmtree(folder, ignore_errors=True)
    launcher.parent.mkdir(parents=True)
    _install_dependencies(site)
    for source, target in (
        (PACKAGE, ""),
        (bundled("templates"), "templates"),
        (bundled("kernels"), "kernels"),
    ):
        shutil.copytree(source, site / "ci_matrix" / target, dirs_exist_ok=True)
    (site / "__main__.py").write_text("import ci_matrix.__main__\n", encoding="utf-8")
    words = [f"PYTHONPATH={site}", "PYTHONHOME=", str(python), "-s", str(site)]
    write_wrapper(launcher, f'env {USERS_PYTHONPATH}="$PYTHONPATH" {shlex.join(words)}')
    return launcher.parent


def _install_dependencies(site: Path) -> None:
    # Only triage needs RE2, which has no wheel for so old a glibc.
    pins = [
        line
        for line in (LOCKS / "base.txt").read_text("utf-8").splitlines()
        if not line.startswith("google-re2")
    ]
    lock = site.with_name("lock.txt")
    lock.write_text("\n".join(pins), encoding="utf-8")
    wheels = [
        "--only-binary=:all:",
        "--python-version=3.12",
        f"--platform=manylinux2014_{machine_name()}",
    ]
    options = [
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--require-hashes",
        f"--target={site}",
        f"--requirement={lock}",
    ]
    run_or_fail(
        [*pip_command(), "install", *wheels, *options], "fetch the tool's dependencies for the container"
    )


def _service_files() -> list[str]:
    bash_env = os.environ.get("BASH_ENV") if service.on_circleci() else None
    if bash_env:
        Path(bash_env).touch()
    return [bash_env] if bash_env else []


def _checksums(variables: Mapping[str, str]) -> dict[str, int]:
    return {name: zlib.crc32(os.fsencode(value)) for name, value in variables.items()}


def _state_file() -> Path:
    return scratch_dir() / "ci-matrix-container.json"


def _read_state() -> _Running:
    if not _state_file().exists():
        raise FailureError("the job's container is not running", hint="See why `job start-container` failed.")
    return _Running(**json.loads(_state_file().read_text(encoding="utf-8")))


def _docker_program() -> str:
    if not (program := shutil.which("docker")):
        raise FailureError("this job runs in a container, and docker is not on PATH")
    return program


def _docker(*arguments: str) -> str:
    outcome = run([_docker_program(), *arguments], timeout=None, streams="apart")
    sys.stderr.buffer.write(outcome.stderr)
    if not outcome.ok:
        raise FailureError(f"`docker {arguments[0]}` exited with {outcome.code}")
    return os.fsdecode(outcome.stdout).strip()
