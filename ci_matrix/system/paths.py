"""Where things are: the repository, the cache, a job's scratch folder and the package's own files."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
WORK_FOLDER = ".ci-matrix"


def bundled(name: str) -> Path:
    """`templates`, `kernels` or `LICENSE`: inside the package in a wheel, beside it in a checkout."""
    inside = PACKAGE / name
    return inside if inside.exists() else PACKAGE.parent / name


def repository_root(start: Path | None = None) -> Path:
    """The nearest folder at or above `start` that holds `.git` or definitions; else `start`."""
    start = (start or Path.cwd()).absolute()
    for folder in (start, *start.parents):
        if (folder / ".git").exists() or (folder / ".github" / "build_definitions.py").exists():
            return folder
    return start


def cache_dir() -> Path:
    """Holds downloads, toolkits and compiled kernels. It may not exist yet."""
    if chosen := os.environ.get("CI_MATRIX_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("ci-matrix", appauthor=False, opinion=False)


def diagnostics_dir() -> Path:
    """What a failed command leaves here, the generated workflows upload. It may not exist yet."""
    if chosen := os.environ.get("CI_MATRIX_DIAGNOSTICS_DIR"):
        return Path(chosen).absolute()
    if runner_temp := os.environ.get("RUNNER_TEMP"):
        return Path(runner_temp) / "ci-matrix-diagnostics"
    return cache_dir() / "diagnostics"


def scratch_dir() -> Path:
    """Shared by the steps of one job."""
    if runner_temp := os.environ.get("RUNNER_TEMP"):
        return Path(runner_temp)
    return work_dir(repository_root())


def work_dir(root: Path) -> Path:
    """Our folder in a checkout, which git is told to ignore."""
    folder = root / WORK_FOLDER
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.exists():
        ignore.write_text("*\n", encoding="utf-8")
    return folder


def shorten(path: Path, root: Path) -> str:
    """The path from `root` on, or all of it if it lies elsewhere, with forward slashes."""
    if path.is_relative_to(root):
        path = path.relative_to(root)
    return path.as_posix()
