"""The routes that we use, for one repository."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ci_matrix.errors import InputError
from ci_matrix.github.client import Client, Query
from ci_matrix.github.failures import GitHubError, TransientError
from ci_matrix.github.records import ACTIONS_BOT, Comment, Pull, Run, RunJob, Status


def connect(name: str | None = None) -> "Repository":
    """The repository `name`, or else GITHUB_REPOSITORY, at GITHUB_API_URL with GITHUB_TOKEN or GH_TOKEN."""
    name = (name or os.environ.get("GITHUB_REPOSITORY") or "").strip()
    if not name:
        raise InputError("no repository is named", hint="Set GITHUB_REPOSITORY to OWNER/NAME.")
    api_url = os.environ.get("GITHUB_API_URL", "").strip() or "https://api.github.com"
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")
    return Repository(Client(api_url, token), name)


def segment(text: str) -> str:
    """Text as one part of a path, whatever it holds."""
    if text in ("", ".", ".."):
        raise InputError(f"{text!r} is not a name")
    return quote(text, safe="")


class Repository:
    def __init__(self, client: Client, name: str) -> None:
        if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", name, re.ASCII):
            raise InputError(f"{name!r} is not a repository's name", hint="Write it as OWNER/NAME.")
        self.client = client
        self.name = name
        self._root = f"/repos/{name}"

    def get(self, path: str, query: Query | None = None) -> Any:
        return self.client.get(self._root + path, query)

    def pages(self, path: str, query: Query | None = None, *, key: str | None = None) -> Iterator[Any]:
        return self.client.pages(self._root + path, query, key=key)

    def write(
        self, method: str, path: str, body: object = None, *, find_result: Callable[[], Any] | None
    ) -> Any:
        return self.client.write(method, self._root + path, body, find_result=find_result)

    @cached_property
    def login(self) -> str:
        """Who our writes appear to be from. A workflow's token may not ask."""
        if self.client.has_installation_token:
            return ACTIONS_BOT
        try:
            return str(self.client.get("/user")["login"])
        except GitHubError as error:
            if error.status != 403 or isinstance(error, TransientError):
                raise
            return ACTIONS_BOT

    def can_write(self, user: str) -> bool:
        try:
            return self.get(f"/collaborators/{segment(user)}/permission")["permission"] in ("admin", "write")
        except GitHubError as error:
            if error.status != 404:
                raise
            return False

    def file(self, path: str, ref: str) -> Iterator[bytes]:
        address = f"{self._root}/contents/{quote(path)}?ref={segment(ref)}"
        return self.client.download(address, accept="application/vnd.github.raw+json")

    # Pull requests

    def pull(self, number: int) -> Pull:
        return Pull.from_json(self.get(f"/pulls/{number}"))

    def pulls_for_run(self, run: Run) -> list[Pull]:
        """The open pull requests from the run's branch. Their head may have moved on since.

        A fork's run names none, and a run's own list may name those of other repositories.
        """
        if not run.head_repository or not run.head_branch:
            return []
        head = (run.head_repository, run.head_branch)
        owner = run.head_repository.partition("/")[0]
        query = {"state": "open", "head": f"{owner}:{run.head_branch}"}
        pulls = map(Pull.from_json, self.pages("/pulls", query))
        return [pull for pull in pulls if (pull.head_repository, pull.head_branch) == head]

    def pull_for_run(self, run: Run) -> Pull | None:
        """The open pull request whose head the run tested; None after a newer push."""
        return next((pull for pull in self.pulls_for_run(run) if pull.head_sha == run.head_sha), None)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:  # An empty list has been documented to remove them all.
            self.write("POST", f"/issues/{number}/labels", {"labels": list(labels)}, find_result=None)

    def remove_label(self, number: int, label: str) -> None:
        self._write_idempotently("DELETE", f"/issues/{number}/labels/{segment(label)}", status_if_done=404)

    # Comments

    def comments(self, number: int) -> Iterator[Comment]:
        """List the comments, oldest first."""
        return map(Comment.from_json, self.pages(f"/issues/{number}/comments"))

    def delete_comment(self, comment_id: int) -> None:
        self._write_idempotently("DELETE", f"/issues/comments/{comment_id}", status_if_done=404)

    # Commit statuses

    def statuses(self, sha: str) -> Iterator[Status]:
        """List a commit's statuses, newest first."""
        return map(Status.from_json, self.pages(f"/commits/{segment(sha)}/statuses"))

    def set_status(self, sha: str, context: str, state: str, description: str, url: str) -> None:
        body = {"context": context, "state": state, "description": description[:140], "target_url": url}
        self.write("POST", f"/statuses/{segment(sha)}", body, find_result=None)

    # Workflow runs

    def runs(
        self,
        *,
        workflow: str | int | None = None,
        head_sha: str | None = None,
        branch: str | None = None,
        event: str | None = None,
        status: str | None = None,
    ) -> Iterator[Run]:
        """List runs newest first, each at its latest attempt. `workflow` is an id, a file name or a path."""
        path = "/actions/runs"
        if workflow:
            name = str(workflow).rpartition("/")[2]
            path = f"/actions/workflows/{segment(name)}/runs"
        query = {"head_sha": head_sha, "branch": branch, "event": event, "status": status}
        return map(Run.from_json, self.pages(path, query, key="workflow_runs"))

    def run(self, run_id: int, attempt: int | None = None) -> Run:
        return Run.from_json(self.get(_run_path(run_id, attempt)))

    def jobs(self, run_id: int, attempt: int | None = None) -> list[RunJob]:
        """The jobs of one attempt, by default the latest."""
        path = f"{_run_path(run_id, attempt)}/jobs"
        return [RunJob.from_json(job) for job in self.pages(path, key="jobs")]

    def jobs_of_all_attempts(self, run_id: int) -> Iterator[RunJob]:
        path = f"{_run_path(run_id)}/jobs"
        return map(RunJob.from_json, self.pages(path, {"filter": "all"}, key="jobs"))

    def job_log(self, job_id: int) -> Iterator[bytes]:
        return self.client.download(f"{self._root}/actions/jobs/{job_id}/logs")

    def rerun(self, run: Run, *, only_failed: bool = False) -> None:
        """Start the attempt after `run`'s. GitHub refuses while the run is in progress."""
        action = "rerun-failed-jobs" if only_failed else "rerun"

        def new_attempt() -> Run | None:
            latest = self.run(run.id)
            return latest if latest.attempt > run.attempt else None

        self.write("POST", f"{_run_path(run.id)}/{action}", find_result=new_attempt)

    def cancel(self, run: Run, *, force: bool = False) -> None:
        """Ask for the run to stop, which takes a while. `force` also stops jobs that run `always()`."""
        action = "force-cancel" if force else "cancel"
        self._write_idempotently("POST", f"{_run_path(run.id)}/{action}", status_if_done=409)

    def dispatch(self, workflow: str, ref: str, inputs: Mapping[str, str]) -> None:
        body = {"ref": ref, "inputs": dict(inputs)}
        self.write("POST", f"/actions/workflows/{segment(workflow)}/dispatches", body, find_result=None)

    def _write_idempotently(self, method: str, path: str, *, status_if_done: int) -> None:
        try:
            self.write(method, path, find_result=None)
        except GitHubError as error:
            if error.status != status_if_done:
                raise


def _run_path(run_id: int, attempt: int | None = None) -> str:
    return f"/actions/runs/{run_id}" + (f"/attempts/{attempt}" if attempt else "")
