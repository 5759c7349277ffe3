"""Giving a job's later steps the PyTorch that its build names.

It always goes into an environment of the job's own, so that nothing of the user's is replaced.
"""

import os
import re
from pathlib import Path

from ci_matrix.catalog import load_catalog
from ci_matrix.catalog.torch import INDEX_URL
from ci_matrix.errors import FailureError
from ci_matrix.job.pythons import (
    USUAL_PYTHON,
    Python,
    describe_python,
    environment_over,
    export_python,
    find_python,
    installed_pythons,
    version_matches,
)
from ci_matrix.system.console import say, warn
from ci_matrix.system.host import host_platform
from ci_matrix.system.process import run
from ci_matrix.system.text import numbers

INDEX_VARIABLE = "CI_MATRIX_TORCH_INDEX"


def set_up_torch(version: str, build: str, python_version: str | None) -> None:
    """`build` is the name of PyTorch's index, such as cu128 or cpu."""
    index = os.environ.get(INDEX_VARIABLE) or f"{INDEX_URL}/{build}"
    index = index.replace("{build}", build)
    supported = [python_version] if python_version else _supported_pythons(version)
    pythons = list(installed_pythons(python_version))
    if supported:
        pythons = [each for each in pythons if any(map(each.is_version, supported))]
    with_torch = next((python for python in pythons if python.has_torch(version, build)), None)

    if with_torch:
        say(f"Using the PyTorch {with_torch.torch}+{build} that {with_torch.program} has.")
        python = environment_over(with_torch, pythons)
    else:
        base = pythons[0] if pythons else describe_python(find_python(_nearest_to_usual(supported)))
        python = environment_over(base, pythons)
        _install(python, version, build, index)

    export_python(python, {INDEX_VARIABLE: index})


def _supported_pythons(version: str) -> list[str]:
    pythons = load_catalog().torch(version).pythons_on(host_platform().os)
    return [python for python in pythons if not python.endswith("t")]


def _nearest_to_usual(supported: list[str]) -> str:
    def distance(version: str) -> int:
        return abs(numbers(version)[-1] - numbers(USUAL_PYTHON)[-1])

    return min(supported, key=distance, default=USUAL_PYTHON)


def _install(python: Python, version: str, build: str, index: str) -> None:
    requirement = f"torch=={version}" if version.count(".") > 1 else f"torch=={version}.*"
    options = ["--disable-pip-version-check", "--progress-bar=off", "--only-binary=torch"]
    if python.torch:
        # To pip, another build of the same version would do.
        options.append("--ignore-installed")
    if os.environ.get("CI"):
        # A second copy of several gigabytes can fill a hosted runner's disk.
        options.append("--no-cache-dir")

    folder = Path(index).absolute()
    if re.match(r"(https?|file)://", index):
        options.append(f"--index-url={index}")
    elif not folder.is_dir():
        raise FailureError(f"{INDEX_VARIABLE} is {index!r}, which is neither a URL nor a folder")
    elif (folder / "torch" / "index.html").exists():
        options.append(f"--index-url={folder.as_uri()}")
    else:
        options += ["--no-index", f"--find-links={folder}"]
        # Among several builds, pip would take the one whose name sorts last.
        wheels = folder.glob(f"torch-*+{build}-*.whl")
        offered = [wheel.name.split("-")[1] for wheel in wheels]
        if matching := [each for each in offered if version_matches(each, version)]:
            requirement = f"torch=={max(matching, key=numbers)}"

    say(f"Installing {requirement} from {index}")
    command = [python.program, "-I", "-m", "pip", "install", *options, requirement]
    if not run(command, timeout=None, streams="show").ok:
        hint = f"{INDEX_VARIABLE} can name a mirror or a folder of wheels."
        raise FailureError(f"pip could not install {requirement} for Python {python.version}", hint=hint)
    _check_build(describe_python(python.program).torch_build or "cpu", build)


def _check_build(installed: str, wanted: str) -> None:
    """A mirror may hold another build than the one that was asked for."""
    if installed == wanted:
        return
    message = f"{INDEX_VARIABLE} gave PyTorch's {installed} build, and this job is for {wanted}"
    are_both_cuda = "cpu" not in (installed, wanted)
    if are_both_cuda and installed[:-1] != wanted[:-1]:
        raise FailureError(message, hint="PyTorch refuses an nvcc of another major version.")
    warn(message)
