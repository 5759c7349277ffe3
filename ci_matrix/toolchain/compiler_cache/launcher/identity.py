"""All that decides an object beside the command line and the headers."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from .command import Command

_BESIDE_NVCC = ("cudafe++", "cicc", "ptxas", "fatbinary", "nvlink")
_FIRST_WITH_HEADER_LISTS = (10, 2)
# nvcc takes any variable of nvcc.profile from the environment, and the host compilers have their own.
_STEERS_A_COMPILE = re.compile(
    r"NVCC_\w+|(PTXAS|CUDAFE|CICC|NVVM|OCG)\w*|(SYSTEM_)?INCLUDES?|_?CL_?|CPATH|\w+_INCLUDE_PATH|COMPILER_PATH"
)


class UncacheableError(Exception):
    """The message says why."""


def identity_of(command: Command, notes: Path) -> str:
    """`notes` is a folder that spares the job from reading a large program more than once."""
    banner = _banner(command.compiler)
    programs = [_find(command.compiler)]
    facts: list[object] = [banner]
    if command.is_nvcc:
        _require_header_lists(banner)
        programs += [*_parts_of_nvcc(programs[0]), _find(command.host_compiler)]
        facts.append(_banner(command.host_compiler))
        if command.embeds_its_folder:
            facts.append(Path.cwd())
    facts += [_content_digest(program, notes) for program in programs]
    facts += sorted(item for item in os.environ.items() if _STEERS_A_COMPILE.fullmatch(item[0]))
    return digest(repr(facts))


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]


def _find(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise UncacheableError(f"{name} was not found")
    program = Path(found).resolve()
    if program.stem in ("ccache", "sccache"):
        raise UncacheableError("its compiler is behind another cache")
    return program


def _banner(program: str) -> bytes:
    """A script's content says nothing of the compiler that it runs, and its version does."""
    done = subprocess.run([program, "--version"], input=b"", capture_output=True)
    return done.stdout + done.stderr


def _require_header_lists(banner: bytes) -> None:
    release = re.search(rb"release (\d+)\.(\d+)", banner)
    if not release or (int(release[1]), int(release[2])) < _FIRST_WITH_HEADER_LISTS:
        raise UncacheableError("nvcc cannot list the headers that it reads before CUDA 10.2")


def _parts_of_nvcc(nvcc: Path) -> list[Path]:
    profile = nvcc.with_name("nvcc.profile")
    if not profile.is_file():
        raise UncacheableError("its nvcc is a wrapper, so the toolkit behind it is unknown")
    root = nvcc.parent.parent
    folders = [root / "nvvm" / "bin", nvcc.parent, os.environ.get("PATH", "")]
    search_path = os.pathsep.join(map(str, folders))
    tools = [shutil.which(name, path=search_path) for name in _BESIDE_NVCC]
    libraries = sorted(root.glob("nvvm/libdevice/*"))
    return [profile, *(Path(tool) for tool in tools if tool), *libraries]


def _content_digest(program: Path, notes: Path) -> str:
    """Hash a program's content, since a toolkit that is installed again is the same toolkit."""
    status = program.stat()
    note = notes / digest(f"{program} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    known = note.read_text() if note.exists() else ""
    if known.endswith("\n"):  # Another compile may be writing it.
        return known
    content = hashlib.sha256()
    with program.open("rb") as file:
        while block := file.read(2**20):
            content.update(block)
    known = f"{content.hexdigest()}\n"
    note.write_text(known)
    return known
