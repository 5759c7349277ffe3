"""A build's wheel on its way to the tests."""

import glob
import os
import re
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from ci_matrix.errors import FailureError
from ci_matrix.job.artifacts import archive_of, open_whole
from ci_matrix.job.pythons import (
    Python,
    add_launcher,
    environment_for_the_job,
    export_python,
    leave_out_pth_file,
    variables_for,
)
from ci_matrix.system.paths import scratch_dir
from ci_matrix.system.process import run
from ci_matrix.wheels.naming import WHEEL_FOLDER

_RECORD = "ci-matrix-wheel.txt"
_LABEL_IN_NAME = re.compile(r"-((cu|cuda|pt|torch)\d|cpu).*")  # as in fast-cu128


def record_wheel(wheel: Path) -> None:
    """Tell later steps which wheel is theirs, since on a laptop the folder also holds other builds'."""
    (scratch_dir() / _RECORD).write_text(wheel.name, encoding="utf-8")


def wheel_pattern() -> str:
    """This job's wheel, as an artifact."""
    record = scratch_dir() / _RECORD
    if not record.exists():
        raise FailureError("this job has built no wheel", hint="`ci-matrix wheels build` must come first.")
    return f"{WHEEL_FOLDER}/{glob.escape(record.read_text(encoding='utf-8'))}"


def install_wheel(build_id: str, root: Path, extras: Sequence[str], python_version: str | None) -> None:
    """Into an environment of the job's own, which later steps get as `python`."""
    with open_whole(archive_of(build_id)) as archive:
        wheels = [each for each in archive if PurePosixPath(each.name).match(f"{WHEEL_FOLDER}/*.whl")]
    if not wheels:
        raise FailureError(f"the artifact of {build_id} holds no wheel", hint="Run its build again.")
    # The build's own is made after its steps, which may have put others there.
    wheel = root / max(wheels, key=lambda member: member.mtime).name

    # The test's machine may have another default Python than the build's.
    built_for = re.search(r"-cp3\d+-cp3(\d+t?)-", wheel.name)
    python = environment_for_the_job(python_version or (f"3.{built_for[1]}" if built_for else None))
    _hide_editable_install(python, wheel)
    pip = [python.program, "-m", "pip", "install", "--disable-pip-version-check", "--progress-bar=off"]
    with_extras = f"{wheel}[{','.join(extras)}]" if extras else str(wheel)
    # A wheel that asks for another PyTorch must fail here, and not be tested with that one.
    has_torch = python.torch and os.environ.get("CI_MATRIX_TORCH")
    same_torch = [f"torch=={python.torch}"] if has_torch else []
    # pip would keep an installed package of the same version, and must not reinstall PyTorch.
    for arguments in (["--force-reinstall", "--no-deps", str(wheel)], ["--quiet", with_extras, *same_torch]):
        if not run([*pip, *arguments], env=variables_for(python), timeout=None, streams="show").ok:
            raise FailureError(f"pip could not install {wheel.name} for Python {python.version}")
    add_launcher(python, "pytest")
    export_python(python)


def _hide_editable_install(python: Python, wheel: Path) -> None:
    """That of scikit-build-core or meson-python takes the imports, and would be tested instead."""
    name = canonicalize_name(wheel.name.partition("-")[0])
    for each in (name, _LABEL_IN_NAME.sub("", name)):
        for package in distributions(name=each, path=python.package_folders):
            for file in package.files or ():
                if file.suffix == ".pth":
                    leave_out_pth_file(python, file.name)
