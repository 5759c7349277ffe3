"""A maintainer's consent to run one commit of a fork on GPU runners, kept as a status on that commit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ci_matrix.github.records import ACTIONS_BOT, Pull
from ci_matrix.selection.layout import Workflow, reachable
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.selection.select import Selection

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository


@dataclass(frozen=True)
class Choice:
    """One workflow's part of a selection, split by whether it may start."""

    jobs: tuple[str, ...]
    smoke: tuple[str, ...]
    held: tuple[str, ...]

    def without(self, ids: Iterable[str]) -> "Choice":
        gone = set(ids)
        jobs = tuple(id for id in self.jobs if id not in gone)
        smoke = tuple(id for id in self.smoke if id not in gone)
        return Choice(jobs, smoke, self.held)


def choose(ruleset: Ruleset, selection: Selection, workflow: Workflow, *, may_use_gpus: bool) -> Choice:
    selected = selection.runs[workflow]
    held = set() if may_use_gpus else _gpu_jobs_and_dependants(ruleset, selected)
    jobs = tuple(id for id in selected if id not in held)
    smoke = tuple(id for id in jobs if id in selection.smoke[workflow])
    return Choice(jobs, smoke, tuple(id for id in selected if id in held))


def _gpu_jobs_and_dependants(ruleset: Ruleset, selected: tuple[str, ...]) -> set[str]:
    dependants: dict[str, list[str]] = {}
    for id in selected:
        entry = ruleset.by_id[id]
        awaited = list(entry.needs)
        if entry.kind != "test":
            # To need a build is also to wait for its tests, and a held one would look like one not selected.
            for need in entry.needs:
                awaited += [test.id for test in ruleset.tests_of[need]]
        for need in awaited:
            dependants.setdefault(need, []).append(id)
    gpu_jobs = [id for id in selected if ruleset.by_id[id].gpu]
    return reachable(gpu_jobs, lambda id: dependants.get(id, ()))


def is_approved(repository: "Repository", pull: Pull) -> bool:
    """Whether the pull request's head is approved. Other apps can write statuses, so the author counts."""
    for status in repository.statuses(pull.head_sha):
        if (status.context, status.creator) == (_context(pull), ACTIONS_BOT):
            return status.state == "success"
    return False


def approve(repository: "Repository", pull: Pull, maintainer: str, url: str) -> None:
    repository.set_status(pull.head_sha, _context(pull), "success", f"GPU jobs approved by {maintainer}", url)


def approve_command(handle: str, sha: str) -> str:
    return f"@{handle} approve {sha}"


def how_to_approve(ruleset: Ruleset, sha: str) -> str:
    action = f"comments `{approve_command(ruleset.bot_handle, sha)}`" if ruleset.bot else "re-runs all jobs"
    return f"GPU jobs on a fork wait until a maintainer {action}."


def _context(pull: Pull) -> str:
    """The same commit in another pull request is merged with other code."""
    return f"ciflow approval ({pull.number})"
