"""Talking to the CI service that runs us: variables for later steps, outputs, summaries, notes.

`ci-matrix run` offers GitHub's files too, so each function does the same there.
"""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Literal

from ci_matrix.system import git_bash
from ci_matrix.system.host import WINDOWS


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def on_circleci() -> bool:
    return os.environ.get("CIRCLECI") == "true"


def in_ci() -> bool:
    return on_github() or on_circleci()


def export_environment(variables: Mapping[str, str], path_entries: Sequence[str] = ()) -> bool:
    """Pass variables, and folders for the front of PATH, to later steps. False outside CI."""
    if os.environ.get("GITHUB_ENV"):
        _append("GITHUB_ENV", _assignments(variables))
        # The runner puts each line in front of the one before it.
        _append("GITHUB_PATH", "".join(f"{entry}\n" for entry in reversed(path_entries)))
        return True
    if on_circleci() and os.environ.get("BASH_ENV"):
        lines = bash_exports(variables, path_entries)
        if WINDOWS:
            # It comes after each addition, since it acts on the variables that are set by then.
            lines.append(f"source {shlex.quote(git_bash.START_UP_FILE)}")
        _append("BASH_ENV", "".join(f"{line}\n" for line in lines))
        return True
    return False


def bash_exports(variables: Mapping[str, str], path_entries: Sequence[str]) -> list[str]:
    """The lines that set variables, and put folders at the front of PATH."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    if path_entries:
        in_front = ":".join(map(bash_path, path_entries))
        lines.append(f'export PATH={shlex.quote(in_front)}:"$PATH"')
    return lines


def bash_path(path: str) -> str:
    """A folder as bash wants it in PATH, where a drive's colon would split the entry."""
    windows = PureWindowsPath(path)
    if windows.drive.endswith(":"):
        drive_letter = windows.drive[0].lower()
        return "/".join(["", drive_letter, *windows.parts[1:]])
    return path


def set_outputs(outputs: Mapping[str, str]) -> None:
    _append("GITHUB_OUTPUT", _assignments(outputs))


def append_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown.rstrip("\n") + "\n\n")


def annotate(
    level: Literal["error", "warning", "notice"],
    message: str,
    *,
    path: str | None = None,
    line: int | None = None,
) -> None:
    """Show a message on the run's page. It goes to standard error, which leaves `--json` alone."""
    if not on_github():
        return
    properties = []
    if path:
        properties.append(f"file={_escape_property(path)}")
    if line:
        properties.append(f"line={line}")
    command = f"{level} {','.join(properties)}".strip()
    print(f"::{command}::{_escape(message)}", file=sys.stderr)


def inert(line: str) -> str:
    """A line for the log that a runner cannot take for a command."""
    without_prefix = re.sub(r"^(\s*)::", r"\1: :", line)
    return re.sub(r"##(?=(?:vso)?\[|teamcity\[)", "## ", without_prefix)


def _escape(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape(text).replace(":", "%3A").replace(",", "%2C")


def _assignments(values: Mapping[str, str]) -> str:
    return "".join(_assignment(name, value) for name, value in values.items())


def _assignment(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}\n"
    delimiter = f"end_{os.urandom(16).hex()}"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"


def _append(variable: str, text: str) -> None:
    if text and (target := os.environ.get(variable)):
        with Path(target).open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
