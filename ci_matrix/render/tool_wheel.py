"""This tool as a wheel, with the same bytes wherever and however it was installed."""

import base64
import hashlib
import io
import os
import zipfile
from pathlib import Path

from ci_matrix.system.paths import PACKAGE, bundled
from ci_matrix.version import __version__

_INFO = f"ci_matrix-{__version__}.dist-info"
_ORDINARY_FILE = 0o100644 << 16
_UNIX = 3
_WHEEL_FILE = b"Wheel-Version: 1.0\nGenerator: ci-matrix\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel() -> bytes:
    files = _files_under(PACKAGE, "ci_matrix")
    for name in ("templates", "kernels"):
        files |= _files_under(bundled(name), f"ci_matrix/{name}")
    files["ci_matrix/LICENSE"] = _read(bundled("LICENSE"))
    files = dict(sorted(files.items()))
    files |= {
        f"{_INFO}/METADATA": _metadata(files["ci_matrix/locks/base.txt"].decode()).encode(),
        f"{_INFO}/WHEEL": _WHEEL_FILE,
        f"{_INFO}/entry_points.txt": b"[console_scripts]\nci-matrix = ci_matrix.cli:main\n",
        f"{_INFO}/licenses/LICENSE": files["ci_matrix/LICENSE"],
    }
    files[f"{_INFO}/RECORD"] = _record(files).encode()
    buffer = io.BytesIO()
    # Nothing is compressed: zlib's output differs between builds, and git compresses the file anyway.
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system = _UNIX
            member.external_attr = _ORDINARY_FILE
            wheel.writestr(member, content)
    return buffer.getvalue()


def _metadata(lock: str) -> str:
    requirements = [line for line in lock.splitlines() if not line.startswith("#")]
    pins = [line.partition(" --hash")[0] for line in requirements]
    lines = [
        "Metadata-Version: 2.4",
        "Name: ci-matrix",
        f"Version: {__version__}",
        "License-Expression: Apache-2.0",
        "License-File: LICENSE",
        "Requires-Python: >=3.10",
        *(f"Requires-Dist: {pin}" for pin in pins),
    ]
    return "\n".join(lines) + "\n"


def _record(files: dict[str, bytes]) -> str:
    lines = []
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        lines.append(f"{name},sha256={digest},{len(content)}\n")
    return "".join(lines) + f"{_INFO}/RECORD,,\n"


def _files_under(source: Path, target: str) -> dict[str, bytes]:
    files = {}
    for folder, subfolders, names in os.walk(source):
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and not name.startswith(".")]
        prefix = target + folder.removeprefix(str(source)).replace(os.sep, "/")
        for name in names:
            if not name.startswith("."):
                files[f"{prefix}/{name}"] = _read(Path(folder, name))
    return files


def _read(path: Path) -> bytes:
    """All our files are text, and git may have checked them out with CRLF."""
    return path.read_bytes().replace(b"\r\n", b"\n")
