"""The one file to attach when a toolkit does not work."""

import io
import json
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.system.console import megabytes
from ci_matrix.system.host import describe_system
from ci_matrix.system.paths import cache_dir, diagnostics_dir
from ci_matrix.system.process import run
from ci_matrix.system.redact import redact
from ci_matrix.system.text import decode_text, write_atomically
from ci_matrix.toolchain.files import walk
from ci_matrix.toolchain.report import Report
from ci_matrix.toolchain.toolkit import Toolkit
from ci_matrix.version import __version__

MAX_LOG_BYTES = 4 * 2**20  # of each log, from its end
_MAX_LISTED_FILES = 20_000
# Only these variables are shown, since any other may be a secret.
_SHOWN = re.compile(
    r"PATH|(LD_)?LIBRARY_PATH|CC|CXX|INCLUDE|LIB|VCTOOLSVERSION|CMAKE_GENERATOR\w*|NVCC_(CCBIN|\w+_FLAGS)"
    r"|CUDA(CXX|HOSTCXX|FLAGS|ARCHS|_HOME|_PATH|_PATH_V[\d_]+|_VISIBLE_DEVICES)|RUNNER_(OS|ARCH)|IMAGE(OS|VERSION)",
    re.IGNORECASE,
)


def installer_logs_dir() -> Path:
    return diagnostics_dir() / "installer"


def read_log(path: Path) -> str:
    """The end of a log in any of the encodings that installers use, less secrets."""
    with path.open("rb") as file:
        byte_order_mark = file.read(2)
        start = max(0, path.stat().st_size - MAX_LOG_BYTES)
        start -= start % 2  # UTF-16 must not be cut inside a character
        file.seek(start)
        data = file.read()
    if start:
        data = byte_order_mark + data
    return redact(decode_text(data))


def write_bundle(report: Report) -> Path:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, text in _contents(report):
            bundle.writestr(name, redact(text).encode("utf-8", "replace"))
    path = diagnostics_dir() / "cuda-diagnostics.zip"
    write_atomically(path, buffer.getvalue())
    return path


def _contents(report: Report) -> Iterator[tuple[str, str]]:
    yield "report.json", json.dumps(report.as_json(), indent=2, ensure_ascii=False)
    yield "machine.txt", "\n".join(_machine())
    shown = sorted(filter(_SHOWN.fullmatch, os.environ))
    yield "environment.txt", "\n".join(f"{name}={os.environ[name]}" for name in shown)
    for check in report.checks:
        if check.log:
            yield f"{check.name}.log", check.log
    if report.toolkit and report.toolkit.nvcc.exists():
        yield "toolkit.txt", _describe(report.toolkit)
    if installer_logs_dir().is_dir():
        for name, entry in walk(installer_logs_dir()):
            yield f"installer/{name}", read_log(Path(entry))


def _machine() -> Iterator[str]:
    yield f"ci-matrix {__version__}, Python {sys.version.split()[0]}, {describe_system()}"
    if cache_dir().is_dir():
        yield f"{megabytes(shutil.disk_usage(cache_dir()).free)} free in {cache_dir()}"
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"]
    yield f"nvidia-smi: {run(query, timeout=20).output}"


def _describe(toolkit: Toolkit) -> str:
    folders = [*toolkit.program_dirs, *toolkit.library_dirs, *toolkit.prefix.glob("nvvm/*")]
    files = []
    for folder in folders:
        files += [str(path) for path in sorted(folder.glob("*"))]
    return "\n".join([toolkit.banner.output, "", *files[:_MAX_LISTED_FILES]])
