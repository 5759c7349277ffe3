"""The parts of GitHub's answers that we use. Webhook payloads have the same shapes."""

from dataclasses import dataclass
from typing import Any

ACTIONS_BOT = "github-actions[bot]"  # the author of whatever a workflow's own token writes


def _login(user: Any) -> str:
    return str(user["login"]) if user else "ghost"  # a deleted account


def _full_name(repository: Any) -> str | None:
    return str(repository["full_name"]) if repository else None  # a deleted fork


@dataclass(frozen=True)
class Pull:
    number: int
    author: str
    is_open: bool
    head_sha: str
    head_branch: str
    head_repository: str | None
    merge_sha: str | None  # GitHub's trial merge, while the pull request is open
    base_sha: str
    base_branch: str
    from_fork: bool
    labels: tuple[str, ...]
    conflicts: bool  # known only for a pull request that was fetched by its number
    url: str

    @classmethod
    def from_json(cls, data: Any) -> "Pull":
        head = data["head"]
        base = data["base"]
        return cls(
            number=data["number"],
            author=_login(data["user"]),
            is_open=data["state"] == "open",
            head_sha=head["sha"],
            head_branch=head["ref"],
            head_repository=_full_name(head["repo"]),
            merge_sha=data.get("merge_commit_sha"),
            base_sha=base["sha"],
            base_branch=base["ref"],
            from_fork=_full_name(head["repo"]) != _full_name(base["repo"]),
            labels=tuple(label["name"] for label in data["labels"]),
            conflicts=data.get("mergeable") is False,
            url=data["html_url"],
        )


@dataclass(frozen=True)
class Run:
    id: int
    attempt: int
    name: str
    path: str  # such as ".github/workflows/generated-default.yml"
    workflow_id: int
    event: str
    status: str
    conclusion: str | None
    head_sha: str
    head_branch: str | None
    head_repository: str | None
    created_at: str
    url: str

    @property
    def is_finished(self) -> bool:
        return self.status == "completed"

    @classmethod
    def from_json(cls, data: Any) -> "Run":
        return cls(
            id=data["id"],
            attempt=data.get("run_attempt", 1),
            name=data.get("name") or "",
            path=data["path"].partition("@")[0],
            workflow_id=data["workflow_id"],
            event=data["event"],
            status=data["status"] or "queued",
            conclusion=data["conclusion"],
            head_sha=data["head_sha"],
            head_branch=data["head_branch"],
            head_repository=_full_name(data.get("head_repository")),
            created_at=data["created_at"],
            url=data["html_url"],
        )


@dataclass(frozen=True)
class JobStep:
    number: int
    name: str
    conclusion: str | None


@dataclass(frozen=True)
class RunJob:
    id: int
    run_id: int
    attempt: int
    name: str
    status: str
    conclusion: str | None
    steps: tuple[JobStep, ...]
    labels: tuple[str, ...]  # the runner's
    url: str

    @classmethod
    def from_json(cls, data: Any) -> "RunJob":
        steps = []
        for step in data.get("steps") or ():
            steps.append(JobStep(step["number"], step["name"], step["conclusion"]))
        return cls(
            id=data["id"],
            run_id=data["run_id"],
            attempt=data.get("run_attempt", 1),
            name=data["name"],
            status=data["status"],
            conclusion=data["conclusion"],
            steps=tuple(steps),
            labels=tuple(data["labels"]),
            url=data["html_url"] or "",
        )


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    url: str

    @classmethod
    def from_json(cls, data: Any) -> "Comment":
        return cls(
            id=data["id"],
            author=_login(data["user"]),
            body=data.get("body") or "",
            url=data["html_url"],
        )


@dataclass(frozen=True)
class Status:
    context: str
    state: str
    description: str
    creator: str

    @classmethod
    def from_json(cls, data: Any) -> "Status":
        return cls(data["context"], data["state"], data["description"] or "", _login(data["creator"]))
