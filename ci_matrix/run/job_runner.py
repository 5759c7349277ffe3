"""One job on this machine, with the files and variables that GitHub's runner would give it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ci_matrix.errors import FailureError
from ci_matrix.model.evaluation import ExpressionError, holds, interpolate
from ci_matrix.model.parts import Step
from ci_matrix.model.resolved import Machine
from ci_matrix.run import shells
from ci_matrix.run.children import ended_on_interrupt
from ci_matrix.system import git_bash
from ci_matrix.system.git import try_git
from ci_matrix.system.host import WINDOWS, environment_as_spelt, with_variables
from ci_matrix.system.paths import diagnostics_dir
from ci_matrix.system.process import run

_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
# NAME<<END, with lines up to END, or NAME=line.
_ASSIGNMENT = re.compile(r"^([^=\n]+?)(?:<<([^\n]+)\n(?:(.*?)\n)??\2$|=([^\n]*))", re.MULTILINE | re.DOTALL)
_SYSTEMS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}


class JobRunner:
    def __init__(self, workspace: Path, temp: Path, machine: Machine, variables: Mapping[str, str]) -> None:
        self.failed = False
        self._workspace = workspace
        self._temp = temp
        self._steps: dict[str, Any] = {}
        self._runner = {"os": _SYSTEMS[machine.os], "arch": machine.cpu.upper(), "temp": str(temp)}
        commit = try_git(workspace, "rev-parse", "HEAD") or ""
        # A local run is a pull request, so that no step takes it for a release.
        self._github = {"event_name": "pull_request", "sha": commit, "workspace": str(workspace)}
        shells.write_launcher(temp / "bin")
        ours = {name: str(temp / name.lower()) for name in _FILES}
        for name, text in self._runner.items():
            ours[f"RUNNER_{name.upper()}"] = text
        ours["CI_MATRIX_DIAGNOSTICS_DIR"] = str(diagnostics_dir())
        for name, text in self._github.items():
            ours[f"GITHUB_{name.upper()}"] = text
        ours["PATH"] = os.pathsep.join([str(temp / "bin"), os.environ.get("PATH", "")])
        self._environment = with_variables(environment_as_spelt(), ours)
        for name in _FILES:
            Path(self._environment[name]).touch()  # a step may fail before it has started
        self.unset: list[str] = []  # why, for each variable that only GitHub can work out
        for name, value in variables.items():
            try:
                self._set(self._expand({name: value}))
            except ExpressionError as error:
                self.unset.append(f"{name} is not set: {error}")
        if WINDOWS:
            self._set(git_bash.start_up_variables(self._environment))

    def wants(self, step: Step) -> bool:
        return holds(step.condition, self._contexts(self._expand(step.env)), failed=self.failed)

    def run(self, step: Step, *, in_container: bool) -> int:
        environment = with_variables(self._environment, self._expand(step.env))
        for name in _FILES:
            Path(environment[name]).write_bytes(b"")
        directory = self._workspace / (step.directory or "")
        if not directory.is_dir():
            raise FailureError(f"a step's directory does not exist: {directory}")
        script = self._temp / "step"
        command = shells.write_script(step, script, environment["PATH"], in_container=in_container)
        with ended_on_interrupt() as mark:
            variables = _as_utf8(environment) | mark
            status = run(command, cwd=directory, env=variables, timeout=None, streams="show").exit_code
        self.finish(step, status)
        return status

    def finish(self, step: Step, status: int) -> None:
        self._set(self._assignments("GITHUB_ENV"))
        for entry in filter(None, self._read("GITHUB_PATH").splitlines()):
            self._environment["PATH"] = os.pathsep.join([entry, self._environment["PATH"]])
        fails_the_job = bool(status) and step.github.get("continue-on-error") is not True
        self.failed |= fails_the_job
        if step.id:
            self._steps[step.id] = {
                "outputs": self._assignments("GITHUB_OUTPUT"),
                "outcome": "failure" if status else "success",
                "conclusion": "failure" if fails_the_job else "success",
            }

    def _set(self, variables: Mapping[str, str]) -> None:
        self._environment = with_variables(self._environment, variables)

    def _read(self, name: str) -> str:
        return Path(self._environment[name]).read_text(encoding="utf-8-sig", errors="replace")

    def _assignments(self, name: str) -> dict[str, str]:
        matches = _ASSIGNMENT.findall(self._read(name))
        return {variable: lines or line for variable, _, lines, line in matches}

    def _expand(self, variables: Mapping[str, object]) -> dict[str, str]:
        expanded = {}
        for name, value in variables.items():
            expanded[name] = interpolate(str(value), self._contexts({}))
        return expanded

    def _contexts(self, step_variables: Mapping[str, str]) -> dict[str, Any]:
        return {
            "env": {**self._environment, **step_variables},
            "github": self._github,
            "job": {"status": "failure" if self.failed else "success"},
            "matrix": {"shard": self._environment.get("CI_MATRIX_SHARD")},
            "runner": self._runner,
            "secrets": os.environ,
            "steps": self._steps,
            "vars": os.environ,
        }


def _as_utf8(variables: Mapping[str, str]) -> dict[str, str]:
    """A runner passes values on as UTF-8, also where this machine's locale is ASCII."""
    encoded = dict(variables)
    for name, value in variables.items():
        is_inherited = os.environ.get(name) == value
        if not is_inherited:
            encoded[name] = os.fsdecode(value.encode("utf-8", "surrogateescape"))
    return encoded
