"""The definitions as they were at a revision.

They may import or read any tracked file, so they are run in a copy of that revision's tree, and in
a process of their own, where today's modules of the same names are not loaded.
"""

import pickle
import sys
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path

from ci_matrix.errors import CiMatrixError, InputError
from ci_matrix.model.pipeline import load_pipeline
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.selection.extract import ruleset_of
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.system.git import GitError, git
from ci_matrix.system.paths import PACKAGE
from ci_matrix.system.process import run

_CHILD = "import sys; sys.path[0] = sys.argv[1]; import ci_matrix.plan.revision as r; r._save(*sys.argv[2:])"


@dataclass(frozen=True)
class Snapshot:
    ruleset: Ruleset
    settings: dict[str, dict[str, str]]  # for every id, each field as text, with the choices made


def snapshot_of(pipeline: Pipeline) -> Snapshot:
    return Snapshot(ruleset_of(pipeline), {job.id: _settings(job) for job in pipeline.jobs})


def snapshot_at(revision: str, definitions: Path) -> Snapshot:
    """It has no entries if the file did not exist then. The working tree and the index are left alone."""
    try:
        top = Path(git(definitions.parent, "rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        raise InputError(f"--diff cannot read the history: {error}") from None
    tree = _tree_of(revision, top)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        copy = _check_out(tree, top, Path(scratch).resolve())
        old = copy / definitions.resolve().relative_to(top)
        if not old.exists():
            return Snapshot(Ruleset(()), {})
        return _load(revision, old, top, copy)


def _settings(job: ResolvedJob) -> dict[str, str]:
    written = {field.name: getattr(job.written, field.name) for field in fields(job.written)}
    resolved: dict[str, object] = {
        "runner": ", ".join(job.machine.labels),
        "gpu": job.machine.gpu and job.machine.gpu.name,
        "driver": job.machine.driver,
        "cost_per_minute": job.machine.cost_per_minute,
        "minutes": job.minutes,
        "needs": ", ".join(job.needs),
        "when": " or ".join(map(str, job.whens)),
        "runner setup": job.machine.setup or None,
        "tests": None,  # they are entries of their own
    }
    if job.kind == "build" and (chosen := job.combination):
        resolved.update(cuda=chosen.cuda, compiler=chosen.compiler, archs=" ".join(map(str, chosen.archs)))
    return {name: _as_text(value) for name, value in (written | resolved).items()}


def _as_text(value: object) -> str:
    if value in (None, ""):
        return "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _tree_of(revision: str, top: Path) -> str:
    try:
        return git(top, "rev-parse", "--verify", "--end-of-options", f"{revision.strip()}^{{tree}}")
    except GitError:
        hint = "In a shallow clone, fetch it first."
        raise InputError(f"git knows no revision {revision!r}", hint=hint) from None


def _check_out(tree: str, top: Path, scratch: Path) -> Path:
    copy = scratch / "tree"
    (copy / ".git").mkdir(parents=True)  # marks the root
    private = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
    git(top, "-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", tree, variables=private)
    git(top, "checkout-index", "--all", f"--prefix={copy.as_posix()}/", variables=private)
    return copy


def _load(revision: str, definitions: Path, top: Path, copy: Path) -> Snapshot:
    def counterpart(path: Path) -> Path:
        there = copy / path.relative_to(top) if path.is_relative_to(top) else path
        return there if there.exists() else path

    result = copy.parent / "result"
    here = counterpart(Path.cwd().resolve())
    search_path = [counterpart(Path(entry).resolve()) for entry in sys.path]
    arguments = [PACKAGE.parent, definitions, result, *search_path]
    done = run(
        [sys.executable, "-c", _CHILD, *arguments],
        cwd=here if here.is_relative_to(copy) else copy,
        timeout=None,
    )
    outcome = pickle.loads(result.read_bytes()) if result.exists() else done.output
    if not isinstance(outcome, Snapshot):
        raise InputError(f"the definitions at {revision} cannot be loaded: {outcome.strip()}")
    return outcome


def _save(definitions: str, result: str, *search_path: str) -> None:
    """Runs in the child. A combination that could not work is still worth comparing with its fix."""
    sys.path[:] = search_path
    outcome: Snapshot | str
    try:
        outcome = snapshot_of(load_pipeline(Path(definitions), strict=False))
    except CiMatrixError as error:
        outcome = str(error)
    Path(result).write_bytes(pickle.dumps(outcome))
