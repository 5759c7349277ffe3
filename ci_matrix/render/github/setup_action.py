"""The local composite action that puts `ci-matrix` on a runner's PATH."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from ci_matrix.catalog import RunnerImage
from ci_matrix.model.resolved import Pipeline
from ci_matrix.render.github.pinning import Pins
from ci_matrix.render.inventory import FOLDER
from ci_matrix.render.tool_files import bootstrap_arguments
from ci_matrix.render.yaml_text import Commented, OneLine

SETUP_FOLDER = f"{FOLDER}/setup"
SETUP_ACTION = f"{SETUP_FOLDER}/action.yml"
# zizmor prefers `$/`, which actionlint and act refuse.
LOCAL_WAIVER = "zizmor: ignore[self-repository]"


class SetUpAction:
    """It holds steps only for the kinds of runner that the project has."""

    def __init__(
        self, pipeline: Pipeline, pins: Pins, runners: Iterable[tuple[str, RunnerImage | None]]
    ) -> None:
        self._pins = pins
        self._script, self._requirement = bootstrap_arguments(pipeline)
        self.kinds = sorted({_kind(os, image) for os, image in runners})

    def step(self, os: str, image: RunnerImage | None) -> dict[str, Any]:
        """The step that uses the action."""
        step: dict[str, Any] = {
            "name": "Set up ci-matrix",
            "uses": Commented(f"./{SETUP_FOLDER}", LOCAL_WAIVER),
        }
        if len(self.kinds) > 1:
            step["with"] = OneLine(runner=_kind(os, image))
        return step

    def inner_steps(self) -> list[dict[str, Any]]:
        """The steps inside the action. One that only some kinds of runner need gets a condition."""
        steps = []
        for kinds, step in self._steps_by_kind():
            used = [kind for kind in self.kinds if kind in kinds]
            if used == self.kinds:
                steps.append(step)
            elif used:
                condition = " || ".join(f"inputs.runner == '{kind}'" for kind in used)
                steps.append({"name": step["name"], "if": condition, **step})
        return steps

    def _steps_by_kind(self) -> Iterator[tuple[list[str], dict[str, Any]]]:
        bootstrap = shlex.join([self._script, self._requirement])
        install = {"name": "Install ci-matrix", "shell": "bash"}

        inputs = {"python-version": "3.12", "update-environment": False}
        get_python = self._pins.step("Get a Python for ci-matrix", "actions/setup-python", inputs)
        yield ["hosted", "own-windows"], {**get_python, "id": "python"}
        python = OneLine(PYTHON="${{ steps.python.outputs.python-path }}")
        in_bash = {"run": f'"${{PYTHON:-python3}}" -I {bootstrap}', "env": python}
        yield ["hosted"], {**install, **in_bash}

        # Git's installer leaves bash off PATH, where WSL's may be. The script puts it there.
        in_cmd = {
            "shell": Commented("cmd", "zizmor: ignore[misfeature] this step finds bash"),
            "run": f'"%PYTHON%" -I "{self._script}" "%TOOL%"',
            "env": OneLine(python, TOOL=self._requirement),
        }
        yield ["own-windows"], {**install, **in_cmd}

        # setup-python has no Python for most of the Linux systems that people host themselves.
        yield ["own-linux"], self._pins.step("Get uv", "astral-sh/setup-uv", {"enable-cache": False})
        uv = "uv run --no-project --no-config --managed-python --python 3.12"
        yield ["own-linux"], {**install, "run": f"{uv} python -I {bootstrap}"}


def _kind(os: str, image: RunnerImage | None) -> str:
    """A Mac of one's own is set up as a hosted runner is."""
    return "hosted" if os == "macos" or (image and image.hosted) else f"own-{os}"
