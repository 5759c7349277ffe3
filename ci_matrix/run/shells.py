"""Running a step's script the way GitHub's runner does."""

import shlex
import shutil
import sys
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.model.actions import shell_in_container
from ci_matrix.model.parts import Step
from ci_matrix.system.host import WINDOWS
from ci_matrix.system.paths import PACKAGE
from ci_matrix.system.process import write_wrapper

_POWERSHELL = (
    "$ErrorActionPreference = 'stop'\n{}\n"
    "if (Test-Path -LiteralPath variable:\\LASTEXITCODE) {{ exit $LASTEXITCODE }}"
)
# Not `python -m`, with which a `yaml.py` or a `cupy/` in the user's checkout would replace the real one.
# It runs with -I, as in CI, so that a step's PYTHONPATH does not do that either.
_START = "import sys\nsys.path[:] = {folders!r}\nimport ci_matrix.__main__\n"
# For each shell: its command, the script's suffix, and the text around the script.
_SHELLS = {
    "bash": ("bash --noprofile --norc -eo pipefail {0}", ".sh", "{}"),
    "sh": ("sh -e {0}", ".sh", "{}"),
    "python": ("python {0}", ".py", "{}"),
    "pwsh": ("pwsh -File {0}", ".ps1", _POWERSHELL),
    "powershell": ("powershell -File {0}", ".ps1", _POWERSHELL),
    "cmd": ("cmd /D /E:ON /V:OFF /C CALL {0}", ".cmd", "@echo off\n{}"),
}


def write_script(step: Step, stem: Path, path: str, *, in_container: bool) -> list[str]:
    """Gives the command that runs it. `path` is the step's PATH."""
    script = step.run or ""
    shell = step.shell or "bash"
    template, suffix, frame = _SHELLS.get(shell, (shell, "", "{}"))
    if in_container:
        template = shell_in_container(step)
    file = stem.with_suffix(suffix)
    encoding = "utf-8-sig" if suffix == ".ps1" else "utf-8"
    newline = "\r\n" if suffix == ".cmd" else "\n"
    file.write_text(frame.format(script) + "\n", encoding=encoding, newline=newline)
    program, *arguments = shlex.split(template)
    arguments = [argument.replace("{0}", str(file)) for argument in arguments]
    return [_find(program, path), *arguments]


def write_launcher(folder: Path) -> None:
    """Makes `ci-matrix` in a step mean this very installation."""
    folder.mkdir(parents=True, exist_ok=True)
    launcher = folder / "ci-matrix"
    script = folder / "start_ci_matrix.py"
    # Without -I, the first entry is the folder that this process was started from.
    search_path = sys.path if sys.flags.isolated else sys.path[1:]
    folders = [*search_path, str(PACKAGE.parent)]
    script.write_text(_START.format(folders=folders), encoding="utf-8")
    command = shlex.join([Path(sys.executable).as_posix(), "-I", script.as_posix()])
    write_wrapper(launcher, command)
    if WINDOWS:
        launcher.with_suffix(".cmd").write_text(
            f'@"{sys.executable}" -I "%~dp0{script.name}" %*\n', encoding="oem"
        )


def _find(program: str, path: str) -> str:
    comes_with_git = WINDOWS and program in ("bash", "sh")
    if comes_with_git and (git := shutil.which("git", path=path)):
        # Windows' own bash.exe starts WSL. Git's is one or two folders above git.exe.
        for folder in Path(git).parents[1:3]:
            beside_git = folder / "bin" / f"{program}.exe"
            if beside_git.exists():
                return str(beside_git)
    if not (found := shutil.which(program, path=path)):
        hint = "Install Git for Windows: winget install --exact --id Git.Git" if comes_with_git else None
        raise FailureError(f"a step needs {program}, which is not on PATH", hint=hint)
    return found
