"""Stubs of the driver's libraries, with which a Linux program links, and starts, without a driver."""

import contextlib
import os
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system.console import warn
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.process import run, run_or_fail
from ci_matrix.system.text import decode_text, write_atomically
from ci_matrix.toolchain.compilers.host import HostCompiler
from ci_matrix.toolchain.store import key_of
from ci_matrix.toolchain.toolkit import Toolkit


@dataclass(frozen=True)
class _DriverLibrary:
    name: str  # as in -lNAME
    headers: tuple[str, ...]  # A toolkit without the first has no use for the library.
    function: str  # a pattern for the names of its functions
    status: int  # what each function of a stub returns

    @property
    def link_name(self) -> str:
        return f"lib{self.name}.so"

    @property
    def soname(self) -> str:
        return f"lib{self.name}.so.1"


_CUDA_HEADERS = ("cuda.h", "cudaProfiler.h", "cudaGL.h", "cudaEGL.h", "cudaVDPAU.h")
_LIBRARIES = (
    _DriverLibrary("cuda", _CUDA_HEADERS, r"cu[A-Z]\w+", status=34),  # CUDA_ERROR_STUB_LIBRARY
    _DriverLibrary("nvidia-ml", ("nvml.h",), r"nvml[A-Z]\w+", status=9),  # NVML_ERROR_DRIVER_NOT_LOADED
)


def stub_variables(
    toolkit: Toolkit, compiler: HostCompiler | None, environment: dict[str, str], *, loadable: bool
) -> dict[str, str]:
    """The search paths of `environment` that change so that the stubs are found.

    The linker always finds them. The loader does only if `loadable`, and the real library is absent.
    """
    folders: dict[str, list[str]] = {"LIBRARY_PATH": [], "CMAKE_LIBRARY_PATH": [], "LD_LIBRARY_PATH": []}
    for library in _LIBRARIES:
        try:
            folder = _prepare(library, toolkit, compiler)
        except (OSError, FailureError) as error:
            warn(f"-l{library.name} may not link, as its stub could not be made: {error}")
            continue
        if folder is None:
            continue
        folders["LIBRARY_PATH"].append(str(folder / "link"))
        if not (folder / "link" / library.link_name).is_symlink():  # CMake finds NVIDIA's own stub.
            folders["CMAKE_LIBRARY_PATH"].append(str(folder / "link"))
        if loadable and not _real_one_loads(library, environment):
            folders["LD_LIBRARY_PATH"].append(str(folder / "load"))

    variables = {}
    for name, added in folders.items():
        before = environment.get(name, "")
        kept = _without_stubs(before)
        if added or _stubs_dir().as_posix() in before:
            variables[name] = os.pathsep.join([*kept, *added])
    return variables


def _stubs_dir() -> Path:
    return cache_dir() / "stubs"


def _without_stubs(search_path: str) -> list[str]:
    folders = filter(None, search_path.split(os.pathsep))
    return [folder for folder in folders if not Path(folder).is_relative_to(_stubs_dir())]


def _real_one_loads(library: _DriverLibrary, environment: dict[str, str]) -> bool:
    """The loader is asked in a new process, since it reads its path only at the start."""
    search_path = os.pathsep.join(_without_stubs(environment.get("LD_LIBRARY_PATH", "")))
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    command = [sys.executable, "-I", "-S", "-c", script, library.soname]
    outcome = run(command, env=environment | {"LD_LIBRARY_PATH": search_path})
    # A driver that is there and broken must not be hidden either.
    return f"{library.soname}: cannot open shared object file" not in outcome.output


def _prepare(library: _DriverLibrary, toolkit: Toolkit, compiler: HostCompiler | None) -> Path | None:
    """A folder with the stub under `link` and under `load`, or None if there can be no stub.

    The two names are kept apart because CMake writes the linker's folder into the program's run path.
    """
    header = toolkit.header(library.headers[0])
    if header is None:
        return None
    shipped = toolkit.stub(library.name)
    origin = shipped or header
    folder = _stubs_dir() / key_of(Path(f"{origin} {origin.stat().st_size}"))
    for_linker = folder / "link" / library.link_name
    for_loader = folder / "load" / library.soname
    if shipped:
        _link(for_linker, shipped)
    elif not for_linker.exists():
        if compiler is None:
            return None
        write_atomically(for_linker, _compile_stub(library, toolkit, compiler))
    _link(for_loader, for_linker)
    return folder


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(target)


def _compile_stub(library: _DriverLibrary, toolkit: Toolkit, compiler: HostCompiler) -> bytes:
    """NVIDIA's wheels have no stubs, so one is made of the functions that the headers name."""
    headers = filter(None, map(toolkit.header, library.headers))
    text = "".join(decode_text(header.read_bytes()) for header in headers)
    names = set(re.findall(rf"\b({library.function})\s*\(", text))
    # Macros send a call to a newer version of the function, or to one for the per-thread default stream.
    names.update(re.findall(rf"#\s*define\s+\w+\s+({library.function})", text))
    for variant, name in re.findall(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)", text):
        names.add(f"{name}_{variant.lower()}")

    lines = [f"static int stub(void) {{ return {library.status}; }}"]
    if library.name == "nvidia-ml":
        lines.append('const char* nvmlErrorString(void) { return "Driver Not Loaded"; }')
        names.discard("nvmlErrorString")
    for name in sorted(names):
        lines.append(f'int {name}(void) __attribute__((alias("stub")));')
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "stub.c")
        stub = Path(scratch, library.link_name)
        source.write_text("\n".join(lines), encoding="ascii")
        options = ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{library.soname}"]
        run_or_fail([compiler.cc, "-x", "c", *options, source, "-o", stub], "compile the stub")
        return stub.read_bytes()
