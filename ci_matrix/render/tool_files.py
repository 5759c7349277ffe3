"""How a clean runner gets the tool, with nothing published and nothing looked up by name."""

import json
import posixpath
import re
import zipfile
from functools import cache
from pathlib import Path

from ci_matrix.model.resolved import Pipeline
from ci_matrix.render.inventory import FOLDER, read_inventory
from ci_matrix.system.paths import PACKAGE
from ci_matrix.version import __version__

WHEEL = f"{FOLDER}/ci_matrix-{__version__}-py3-none-any.whl"
OLD_COPY = f"{FOLDER}/tool"  # where version 0.1 kept its source

# The repository's own rules must neither drop these files nor change their endings. Nor may they move
# them to Git LFS, of which a runner's checkout has only the pointers.
_GIT_FILES = {
    ".gitattributes": "* text eol=lf -filter linguist-generated\n*.whl binary\n",
    ".gitignore": "!*\n__pycache__/\n",
}
# There is no room in these for a user name, a password or a query.
_HTTPS = r"https://[\w.-]+(?::\d+)?/[\w./%+~-]+"
_PINNED_URL = re.compile(
    rf"git\+{_HTTPS}@[0-9a-f]{{40,64}}(?:#subdirectory=[\w./-]+)?|{_HTTPS}\.whl#sha256=[0-9a-f]{{64}}"
)


def bootstrap_arguments(pipeline: Pipeline) -> list[str]:
    """What to give Python: the set-up script, and the requirement that it installs."""
    requirement = pipeline.project.tool or tool_url(pipeline)
    if requirement is None:
        return [f"{WHEEL}/ci_matrix/from_wheel", f"./{WHEEL}"]
    return [_script_in_source(pipeline) or f"{FOLDER}/bootstrap.py", requirement]


def tool_url(pipeline: Pipeline) -> str | None:
    """Where runners fetch the tool, when the definitions do not say. None: the repository keeps a wheel.

    The repository's choice stands until the version changes, so that teammates who installed the
    tool in different ways generate the same files.
    """
    if pipeline.project.tool:
        return None
    recorded = read_inventory(pipeline.root)
    if recorded.version == __version__:
        if WHEEL in recorded.paths:
            return None
        if _PINNED_URL.fullmatch(str(recorded.tool_url)):
            return recorded.tool_url
    return _installed_from()


def tool_files(pipeline: Pipeline, header: str) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    for name, text in _GIT_FILES.items():
        files[f"{FOLDER}/{name}"] = header + text
    if not pipeline.project.tool and not tool_url(pipeline):
        files[WHEEL] = _wheel(pipeline.root / WHEEL)
    elif not _script_in_source(pipeline):
        for name in ("bootstrap.py", "locks/build.txt", "locks/uv.txt"):
            files[f"{FOLDER}/{name}"] = header + (PACKAGE / name).read_text(encoding="utf-8")
    return files


def _wheel(kept: Path) -> bytes:
    """The repository's own wheel of this version, unless it is missing or damaged."""
    try:
        with zipfile.ZipFile(kept) as wheel:
            if wheel.testzip() is None:
                return kept.read_bytes()
    except (OSError, zipfile.BadZipFile):
        pass
    from ci_matrix.render.tool_wheel import build_wheel

    return build_wheel()


def _script_in_source(pipeline: Pipeline) -> str | None:
    tool = pipeline.project.tool or ""
    script = posixpath.normpath(f"{tool}/ci_matrix/bootstrap.py")
    return script if tool.startswith(".") and (pipeline.root / script).exists() else None


@cache
def _installed_from() -> str | None:
    """The installer's record of an https URL, with its commit or hash (PEP 610)."""
    record = PACKAGE.with_name(f"ci_matrix-{__version__}.dist-info") / "direct_url.json"
    if not record.exists():
        return None
    origin = json.loads(record.read_bytes())
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{origin['url']}@{repository['commit_id']}"
        if folder := origin.get("subdirectory"):
            url += f"#subdirectory={folder}"
    else:
        hashes = origin.get("archive_info", {}).get("hashes", {})
        url = f"{origin['url']}#sha256={hashes.get('sha256')}"
    return url if _PINNED_URL.fullmatch(url) else None
