"""A toolkit on disk, in any of the layouts that NVIDIA, conda, pip and Debian give it."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ci_matrix.system.host import EXE, WINDOWS
from ci_matrix.system.process import Outcome, run
from ci_matrix.system.text import numbers
from ci_matrix.toolchain.files import walk

_NVCC_INCLUDE_DIRS = ("targets/*/include", "include")
_NVCC_LIBRARY_DIRS = ("lib64", "targets/*/lib", "lib/x64", "lib/arm64", "lib")
_INCLUDE_DIRS = (*_NVCC_INCLUDE_DIRS, "extras/CUPTI/include", "NvToolsExt/include")
_LIBRARY_DIRS = (*_NVCC_LIBRARY_DIRS, "extras/CUPTI/lib64", "NvToolsExt/lib/x64")
_DLL_DIRS = ("bin", "bin/x64", "bin/x86_64", "bin/arm64", "extras/CUPTI/lib64", "NvToolsExt/bin/x64")
_TOOLS_OF_NVCC = ("cudafe++", "ptxas", "fatbinary", "nvlink")
_DEBIAN = Path("/usr/lib/nvidia-cuda-toolkit")


@dataclass(frozen=True)
class Toolkit:
    prefix: Path

    @classmethod
    def behind(cls, nvcc: Path) -> "Toolkit":
        """The toolkit that a program named nvcc runs. A wrapper script has to be asked."""
        real = nvcc.resolve()
        if not real.with_name("nvcc.profile").exists():
            real = _ask_for_own_path(nvcc) or _named_in_script(real) or real
        return cls(real.resolve().parent.parent)

    @property
    def nvcc(self) -> Path:
        return self.prefix / "bin" / f"nvcc{EXE}"

    @cached_property
    def banner(self) -> Outcome:
        return run([self.nvcc, "--version"], timeout=60)

    @property
    def version(self) -> str | None:
        """nvcc's own, such as "11.8.89"; None if it does not run."""
        if not self.banner.ok:
            return None
        found = re.search(r"\bV(\d+\.\d+\.\d+)", self.banner.output)
        return found[1] if found else None

    @property
    def number(self) -> tuple[int, ...]:
        """The version's numbers, for comparing. Empty if nvcc does not run."""
        return numbers(self.version or "")

    @cached_property
    def include_dirs(self) -> list[Path]:
        folders = self._folders(_INCLUDE_DIRS)
        if self.prefix == _DEBIAN:
            folders.append(Path("/usr/include"))
        cccl_folders = [folder / "cccl" for folder in folders]
        return [*folders, *filter(Path.is_dir, cccl_folders)]

    @cached_property
    def library_dirs(self) -> list[Path]:
        folders = self._folders(_LIBRARY_DIRS)
        if self.prefix in (_DEBIAN, Path("/usr")):
            folders += Path("/usr/lib").glob("*-linux-gnu")
        return folders

    @property
    def program_dirs(self) -> list[Path]:
        """The folders for PATH, which on Windows also finds the DLLs."""
        names = _DLL_DIRS if WINDOWS else ("bin",)
        return self._folders([*names, "compute-sanitizer"])

    @property
    def runtime_dirs(self) -> list[Path]:
        """The folders for LD_LIBRARY_PATH, less any whose C++ library would override the system's."""
        return [folder for folder in self.library_dirs if not (folder / "libstdc++.so.6").exists()]

    @property
    def msbuild_extensions(self) -> Path:
        return self.prefix / "extras" / "visual_studio_integration" / "MSBuildExtensions"

    @property
    def has_static_runtime(self) -> bool:
        return bool(_first(self.library_dirs, ["libcudart_static.a", "cudart_static.lib"]))

    @property
    def has_device_runtime(self) -> bool:
        return bool(_first(self.library_dirs, ["libcudadevrt.a", "cudadevrt.lib"]))

    def header(self, names: str) -> Path | None:
        return _first(self.include_dirs, names.split("|"))

    def program(self, name: str) -> Path | None:
        return _first(self.program_dirs, [f"{name}{EXE}"])

    def link_library(self, name: str) -> Path | None:
        """What `-lNAME` finds."""
        return _first(self.library_dirs, [f"{name}.lib" if WINDOWS else f"lib{name}.so"])

    def shared_library(self, name: str) -> Path | None:
        if WINDOWS:
            return _first(self.program_dirs, [f"{name}64_*.dll", f"{name}_*.dll", f"{name}.dll"])
        return _first(self.library_dirs, [f"lib{name}.so.*"])

    def stub(self, name: str) -> Path | None:
        """NVIDIA's stand-in for a library of the driver, for a linker on Linux."""
        return _first([folder / "stubs" for folder in self.library_dirs], [f"lib{name}.so"])

    def missing_tool(self) -> Path | None:
        """Find a missing program that nvcc runs. nvcc would silently take another toolkit's from PATH."""
        tools = [self.prefix / "bin" / f"{name}{EXE}" for name in _TOOLS_OF_NVCC]
        if not any(map(os.path.lexists, tools)):
            return None  # Debian keeps them all in /usr/bin.
        return next((tool for tool in tools if not os.access(tool, os.X_OK)), None)

    def fingerprint(self) -> str:
        """Changes whenever a file that a compile could read does."""
        digest = hashlib.sha256(os.fsencode(self.prefix))
        for folder in self._folders(["bin", "nvvm", *_NVCC_INCLUDE_DIRS, *_NVCC_LIBRARY_DIRS]):
            for name, entry in walk(folder):
                status = entry.stat(follow_symlinks=False)
                line = f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                digest.update(os.fsencode(line))
        return digest.hexdigest()

    def _folders(self, patterns: Iterable[str]) -> list[Path]:
        by_target: dict[Path, Path] = {}
        for pattern in patterns:
            for folder in filter(Path.is_dir, sorted(self.prefix.glob(pattern))):
                by_target.setdefault(folder.resolve(), folder)
        return list(by_target.values())


def _ask_for_own_path(nvcc: Path) -> Path | None:
    """nvcc prints its folder before it objects to the input, but only if it finds a host compiler."""
    outcome = run([nvcc, "-v", "no-such-input"], timeout=30)
    here = re.search(r"^#\$ _HERE_=(.+)$", outcome.output, re.M)
    return Path(here[1].strip(), nvcc.name) if here else None


def _named_in_script(wrapper: Path) -> Path | None:
    try:
        with wrapper.open("rb") as file:
            start = file.read(4096)
    except OSError:
        return None
    text = os.fsdecode(start.partition(b"\0")[0])
    for name in re.findall(r"""/[^\s"']+/nvcc\b""", text):
        if Path(name).with_name("nvcc.profile").exists():
            return Path(name)
    return None


def _first(folders: list[Path], patterns: list[str]) -> Path | None:
    for pattern in patterns:
        for folder in folders:
            for path in sorted(folder.glob(pattern)):
                if path.is_file():
                    return path
    return None
