"""The job's shard of a project's own ctest or pytest suite."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ci_matrix.errors import FailureError, InputError
from ci_matrix.job import cmake_trees
from ci_matrix.job.container import USERS_PYTHONPATH
from ci_matrix.system.console import warn
from ci_matrix.system.process import run
from ci_matrix.toolchain.sanitizer import chosen_sanitizer

_PYTEST_SHARD = Path(__file__).with_name("pytest_shard.py")
_PYTEST_FOUND_NOTHING = 5
_CTEST_RESULT = re.compile(rb"(?m)^ *\d+/\d+ +Test +#\d+: .*(Passed|Skipped|Disabled)\)? +[\d.]+ sec")


def run_ctest(tree: Path, options: Sequence[str], *, require_tests: bool) -> int:
    ctest = cmake_trees.ctest_for(tree)
    shard, shards = _shard()
    command = [str(ctest), "--output-on-failure"]
    if configuration := cmake_trees.configuration_of(tree):
        command += ["-C", configuration]
    command += options
    count = _count_tests(command, tree)
    if count == 0:
        raise FailureError("ctest found no tests", place=str(tree))
    if count and shard > count:  # given a range with no test in it, ctest would run them all
        print(f"There are {count} tests, so shard {shard} has none.")
        return 0
    stride = ["-I", f"{shard},,{shards}"] if shards > 1 else []
    environment = {**os.environ, "PYTHONPATH": _users_pythonpath()}
    with tempfile.TemporaryDirectory() as folder:
        # ctest writes only the last log that it is given, which may be the user's.
        own_logs = [name for option, name in pairwise(options) if option in ("-O", "--output-log")]
        log = tree / own_logs[-1] if own_logs else Path(folder, "ctest.log")
        logged = [command[0], "--output-log", str(log), *command[1:], *stride]
        status = _run_tests(logged, environment, tree)
        results = _CTEST_RESULT.findall(log.read_bytes()) if log.exists() else []
    if status == 0 and results and b"Passed" not in results:
        _report_only_skips(require_tests)
    return status


def _count_tests(command: Sequence[str], tree: Path) -> int | None:
    listing = run([*command, "-N"], cwd=tree).stdout
    found = re.search(rb"Total Tests: (\d+)", listing)
    return int(found[1]) if found else None


def run_pytest(options: Sequence[str], *, require_tests: bool) -> int:
    """Run pytest with the build's Python, where the wheel was installed, and not with the tool's."""
    python = shutil.which("python") or shutil.which("python3")
    if not python:
        raise FailureError("there is no python on PATH", hint='Give the build a python, such as "3.12".')
    # A plugin that is named, and not passed as an object, also reaches the workers of pytest-xdist.
    with tempfile.TemporaryDirectory() as folder:
        script = shutil.copy(_PYTEST_SHARD, Path(folder, "ci_matrix_shard.py"))
        path = os.pathsep.join(filter(None, [_users_pythonpath(), folder]))
        shard = "{}/{}".format(*_shard())
        environment = {**os.environ, "PYTHONPATH": path, "CI_MATRIX_PYTEST_SHARD": shard}
        status = _run_tests([python, script, *options], environment)
        reported = {path.name for path in Path(folder).iterdir()}
    if status == _PYTEST_FOUND_NOTHING and "found" in reported:
        print("There are more shards than tests, so this one has none.")
        return 0
    if status in (0, _PYTEST_FOUND_NOTHING) and "skipped" in reported and "ran" not in reported:
        # Where whole modules skip and nothing is collected, no other shard has a test to run either.
        _report_only_skips(require_tests, in_every_shard="found" not in reported)
        return 0
    return status


def _run_tests(command: Sequence[str | Path], environment: dict[str, str], folder: Path | None = None) -> int:
    """Run the tests, under compute-sanitizer if the job asks. Its findings fail even tests that pass."""
    sanitizer = chosen_sanitizer()
    if sanitizer:
        command = [*sanitizer.command, *command]
        environment = environment | sanitizer.environment
    status = run(command, cwd=folder, env=environment, timeout=None, streams="show").exit_code
    if sanitizer and (finding := sanitizer.finding(status)):
        raise FailureError(finding)
    return status


def _report_only_skips(require_tests: bool, *, in_every_shard: bool = False) -> None:
    shard, shards = _shard()
    if shards > 1 and not in_every_shard:  # the tests that can run may all be in other shards
        warn(f"every test of shard {shard} of {shards} was skipped")
    elif require_tests:
        raise FailureError("every test was skipped", hint="A skip is no pass. The reasons are above.")
    else:
        warn("every test was skipped")


def _users_pythonpath() -> str:
    return os.environ.get(USERS_PYTHONPATH, os.environ.get("PYTHONPATH", ""))


def _shard() -> tuple[int, int]:
    shard = os.environ.get("CI_MATRIX_SHARD") or "1"
    shards = os.environ.get("CI_MATRIX_SHARDS") or "1"
    are_numbers = shard.isdecimal() and shards.isdecimal()
    if not are_numbers or not 1 <= int(shard) <= int(shards):
        raise InputError(f"CI_MATRIX_SHARD and CI_MATRIX_SHARDS name shard {shard!r} of {shards!r}")
    return int(shard), int(shards)
