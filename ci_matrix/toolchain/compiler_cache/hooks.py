"""The scripts and variables that lead each build system's compiles to the launcher."""

import contextlib
import hashlib
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ci_matrix.system.host import WINDOWS
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.process import write_wrapper
from ci_matrix.toolchain.discovery import nvcc_of_builds, program_named_by
from ci_matrix.toolchain.environment import Environment
from ci_matrix.toolchain.toolkit import Toolkit

_LAUNCHER = Path(__file__).with_name("launcher")
_START = "import sys\n\nfrom launcher.main import main\n\nsys.exit(main())\n"
_BESIDE_NVCC = ("ptxas", "nvlink", "fatbinary", "bin2c", "cuobjdump", "nvdisasm", "nvprune")
_CMAKE_LAUNCHERS = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA")]


def hooks_dir() -> Path:
    """A build folder remembers these paths, so they outlive the job. Later they just run the compiler."""
    return cache_dir() / "compiler-cache" / "hooks"


def install_hooks() -> Environment:
    named = nvcc_of_builds()
    toolkit = named.toolkit if named and named.program.is_file() else None
    compilers = {} if WINDOWS else _host_compilers()
    folder = hooks_dir() / _name_for(toolkit, compilers)
    launch = [sys.executable, "-E", "-S", str(folder / "launch.py")]
    if not folder.is_dir():
        _write_hooks(folder, launch, toolkit, compilers)

    variables = dict.fromkeys(_CMAKE_LAUNCHERS, ";".join(launch))
    for name, program in compilers.items():
        variables[name] = str(folder / name / program.name)
    # Newer PyTorch would put any ccache on PATH in front, with its unsafe defaults.
    variables["TORCH_NO_COMPILER_WRAPPER"] = "1"
    if toolkit is None:
        return Environment(variables)
    if WINDOWS:
        words = [*launch, str(toolkit.nvcc)]
        line = " ".join(f'"{word}"'.replace("\\", "/") for word in words)
        return Environment(variables | {"NVCC": line, "PYTORCH_NVCC": line})
    script = folder / "toolkit" / "bin" / "nvcc"
    line = shlex.quote(str(script))
    return Environment(variables | {"NVCC": line, "PYTORCH_NVCC": line}, (str(script.parent),))


def _host_compilers() -> dict[str, Path]:
    """Make and setuptools have no launcher, so CC and CXX become scripts."""
    compilers = {}
    for variable in ("CC", "CXX"):
        program = program_named_by(variable, os.environ)
        has_options = " -" in os.environ.get(variable, "")
        if program and program.is_file() and not has_options and hooks_dir() not in program.parents:
            compilers[variable] = program
    return compilers


def _name_for(toolkit: Toolkit | None, compilers: dict[str, Path]) -> str:
    sources = [path.read_bytes() for path in sorted(_LAUNCHER.glob("*.py"))]
    entries = sorted(toolkit.prefix.iterdir()) if toolkit else []
    inputs = (sys.executable, entries, compilers, sources)
    return hashlib.sha256(os.fsencode(repr(inputs))).hexdigest()[:16]


def _write_hooks(
    folder: Path, launch: list[str], toolkit: Toolkit | None, compilers: dict[str, Path]
) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "hooks")
        shutil.copytree(_LAUNCHER, draft / "launcher", ignore=shutil.ignore_patterns("__pycache__"))
        (draft / "launch.py").write_text(_START, encoding="ascii")
        for variable, program in compilers.items():
            _write_script(draft / variable / program.name, [*launch, str(program)])
            # CMake looks for the archiver and the linker beside a compiler, under the same prefix.
            if prefix := program.name.rpartition("-gnu-")[0]:
                _link_all(program.parent.glob(f"{prefix}-*"), draft / variable)
        if toolkit and not WINDOWS:
            _write_script(draft / "toolkit" / "bin" / "nvcc", [*launch, str(toolkit.nvcc)])
            # Many Makefiles find the toolkit's headers and libraries from where nvcc is on PATH.
            _link_all(toolkit.prefix.iterdir(), draft / "toolkit")
            _link_all(filter(None, map(toolkit.program, _BESIDE_NVCC)), draft / "toolkit" / "bin")
        with contextlib.suppress(OSError):  # Another job may have just made the same folder.
            draft.rename(folder)


def _write_script(path: Path, words: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wrapper(path, shlex.join(words))


def _link_all(targets: Iterable[Path], folder: Path) -> None:
    for target in targets:
        if not (folder / target.name).exists():
            (folder / target.name).symlink_to(target)
