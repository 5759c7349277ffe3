"""This machine's Pythons, and an environment of the job's own over one of them."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.job.container import USERS_PYTHONPATH
from ci_matrix.system import service
from ci_matrix.system.host import EXE, VENV_PROGRAMS, WINDOWS
from ci_matrix.system.paths import scratch_dir
from ci_matrix.system.process import find_program, run, run_or_fail, write_wrapper
from ci_matrix.system.text import numbers

USUAL_PYTHON = "3.12"
_LINKS_FILE = "ci-matrix-base.pth"
# This runs in the user's Python, which may be 3.7. Importing torch would take seconds.
_PROBE = r"""
import glob, importlib.util, json, os, re, site, sys, sysconfig
folders = [folder for folder in sys.path if os.path.basename(folder) in ("site-packages", "dist-packages")]
records = [found for folder in folders for found in glob.glob(glob.escape(folder) + "/torch-*.dist-info")]
torch, cuda = None, None
if records:
    torch = os.path.basename(records[0])[len("torch-") : -len(".dist-info")]
    facts = os.path.join(os.path.dirname(records[0]), "torch", "version.py")
    if os.path.exists(facts):
        cuda = re.search(r"(?m)^cuda\b.*=\s*['\"](\d+)\.(\d+)", open(facts).read())
print(json.dumps({
    "version": "%d.%d.%d" % sys.version_info[:3],
    "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "has_ensurepip": bool(importlib.util.find_spec("ensurepip")),
    "prefix": sys.prefix,
    "own_packages": sysconfig.get_path("purelib"),
    "package_folders": folders,
    "torch": torch and torch.partition("+")[0],
    "torch_build": torch and (torch.partition("+")[2] or ("cu" + "".join(cuda.groups()) if cuda else "cpu")),
}))
"""


@dataclass(frozen=True)
class Python:
    program: str
    version: str
    free_threaded: bool
    has_ensurepip: bool
    prefix: str
    own_packages: str
    package_folders: list[str]
    torch: str | None
    torch_build: str | None  # "cu128" or "cpu"

    def is_version(self, wanted: str) -> bool:
        is_same_kind = self.free_threaded == wanted.endswith("t")
        return is_same_kind and version_matches(self.version, wanted)

    def has_torch(self, version: str, build: str) -> bool:
        return self.torch is not None and version_matches(self.torch, version) and self.torch_build == build


def installed_pythons(version: str | None = None) -> Iterator[Python]:
    """Yield this machine's Pythons in the order of PATH.

    The tool's own comes last. In a container it is bare, and is left out.
    """
    programs = []
    for folder in os.environ.get("PATH", "").split(os.pathsep):
        programs.append(shutil.which("python", path=folder) or shutil.which("python3", path=folder))
        if version:
            # A manylinux image has these ahead of the system's python3, which lacks its headers.
            programs.append(shutil.which(f"python{version}", path=folder))
    if USERS_PYTHONPATH not in os.environ:
        programs.append(sys.executable)
    yield from _those_that_run(programs)


def find_python(version: str) -> str:
    """A Python of that version that can make an environment with pip: this machine's, or conda-forge's."""
    on_path = [find_program(name) for name in (f"python{version}", "python3", "python")]
    for python in _those_that_run([*on_path, sys.executable]):
        if python.has_ensurepip and python.is_version(version):
            return python.program
    return _fetched_python(version)


def _those_that_run(programs: Iterable[str | None]) -> Iterator[Python]:
    for program in dict.fromkeys(filter(None, programs)):
        try:
            yield describe_python(program)
        except FailureError:
            continue  # It is a shim with nothing behind it, or Python 2.


def _fetched_python(version: str) -> str:
    from ci_matrix.toolchain.conda import cached_environment

    specs = [
        f"python={version.removesuffix('t')}",
        "python-freethreading" if version.endswith("t") else "pip",
    ]
    prefix = cached_environment(f"python-{version}", specs)
    return str(prefix / ("python.exe" if WINDOWS else "bin/python"))


def describe_python(program: str) -> Python:
    answer = run([program, "-E", "-c", _PROBE], cwd=scratch_dir(), streams="apart")
    if not answer.ok:
        raise FailureError(f"{program} does not run: {answer.output}")
    return Python(program, **json.loads(answer.stdout.splitlines()[-1]))


def environment_over(base: Python, pythons: list[Python]) -> Python:
    """An environment of the job's own, which also sees the packages of `base`."""
    scratch = scratch_dir().resolve()
    first = pythons[0] if pythons else base
    is_the_jobs_own = Path(first.prefix).resolve().is_relative_to(scratch)
    if is_the_jobs_own and numbers(first.version)[:2] == numbers(base.version)[:2]:
        own = first
    else:
        folder = scratch / "ci-matrix-environment"
        # Debian and Ubuntu leave ensurepip to another package, and then the pip of `base` serves.
        options = ["--clear"] if base.has_ensurepip else ["--clear", "--without-pip"]
        run_or_fail([base.program, "-m", "venv", *options, folder], "make a Python environment")
        own = describe_python(str(folder / VENV_PROGRAMS / f"python{EXE}"))
    if own.prefix != base.prefix:
        _link_to_packages(own, base.package_folders)
    own = describe_python(own.program)
    add_launcher(own, "pip")
    return own


def _link_to_packages(python: Python, folders: Sequence[str]) -> None:
    """Add the folders as `site.addsitedir` would. Each .pth file gets a line, so that one can be dropped."""
    lines = []
    for folder in folders:
        lines.append(f"import sys; {folder!a} in sys.path or sys.path.append({folder!a})\n")
        for file in sorted(Path(folder).glob("*.pth")):
            lines.append(f"import site; site.addpackage({folder!a}, {file.name!a}, None)\n")
    Path(python.own_packages, _LINKS_FILE).write_text("".join(lines), encoding="ascii")


def leave_out_pth_file(python: Python, name: str) -> None:
    """Stop the job's environment from loading one of its base Python's .pth files."""
    links = Path(python.own_packages, _LINKS_FILE)
    if links.exists():
        lines = links.read_text(encoding="ascii").splitlines(keepends=True)
        kept = [line for line in lines if ascii(name) not in line]
        links.write_text("".join(kept), encoding="ascii")


def add_launcher(python: Python, module: str) -> None:
    """The program of a package that lies below the environment would start the Python there instead."""
    launcher = Path(python.program).with_name(module)
    is_importable = any(Path(folder, module).is_dir() for folder in python.package_folders)
    if is_importable and not launcher.with_name(f"{module}{EXE}").exists():
        # `python -m` would let sources in the checkout hide the installed package.
        start = f"import runpy, sys; del sys.path[0]; runpy.run_module('{module}', run_name='__main__')"
        command = shlex.join([Path(python.program).as_posix(), "-c", start])
        write_wrapper(launcher, command)


def version_matches(version: str, wanted: str) -> bool:
    """Whether the version starts with the wanted numbers: 3.12.1 matches 3.12, but not 3.1."""
    prefix = numbers(wanted)
    return numbers(version)[: len(prefix)] == prefix


def environment_for_the_job(version: str | None) -> Python:
    """Make the job's environment over the first Python of that version on PATH, or over a fetched one."""
    pythons = [each for each in installed_pythons(version) if not version or each.is_version(version)]
    base = pythons[0] if pythons else describe_python(find_python(version or USUAL_PYTHON))
    return environment_over(base, pythons)


def variables_for(python: Python) -> dict[str, str]:
    """This process's variables as they would be with that environment active, and none of the tool's."""
    programs = Path(python.program).parent
    path = os.pathsep.join([str(programs), os.environ.get("PATH", "")])
    variables = {**os.environ, "VIRTUAL_ENV": python.prefix, "PATH": path}
    if USERS_PYTHONPATH in variables:
        variables["PYTHONPATH"] = variables.pop(USERS_PYTHONPATH)
    return variables


def export_python(python: Python, variables: Mapping[str, str] | None = None) -> None:
    """Make it the `python` of later steps."""
    programs = Path(python.program).parent
    exported = {"VIRTUAL_ENV": python.prefix, **(variables or {})}
    if not service.export_environment(exported, [str(programs)]):
        print(f"Put this folder on PATH: {programs}")
