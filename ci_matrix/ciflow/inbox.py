"""The commands on a pull request that have no answer yet.

GitHub keeps one waiting job in a concurrency group, and drops it for a newer one. So an event may
never reach the bot, and each of its jobs answers all that is open. Its replies are its only memory.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, Literal

from ci_matrix.ciflow.commands import MAX_COMMANDS, Line, find_lines
from ci_matrix.github.records import ACTIONS_BOT, Comment

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

# As long as a job can wait for a runner. Older commands were meant for a bot that was not there yet.
MAX_AGE = timedelta(days=1)
_REPLY = re.compile(r"<!-- ci-matrix:ciflow-reply-([a-z]+-\d+)-([0-9a-f.]+) -->")

Editor = Literal["writer", "someone else", "unknown"]


@dataclass(frozen=True)
class Request:
    kind: Literal["comment", "review", "inline"]  # each has its own series of ids
    comment: Comment
    lines: tuple[Line, ...]  # at most one more than a comment may hold
    time: str
    editor: Editor  # who last wrote the text, which only an event tells

    @property
    def source(self) -> str:
        return f"{self.kind}-{self.comment.id}"

    @property
    def reply_key(self) -> str:
        return f"ciflow-reply-{self.source}-{'.'.join(map(_digest, self.lines))}"


def request_in_event(payload: Any, handle: str) -> Request:
    request = _request("comment", payload["comment"], handle)
    is_by_its_author = payload["action"] == "created" or payload["sender"]["login"] == request.comment.author
    return replace(request, editor="writer" if is_by_its_author else "someone else")


def unanswered(
    repository: "Repository", number: int, handle: str, delivered: Request | None, *, is_pull: bool
) -> Iterator[Request]:
    """Yield the unanswered commands oldest first, so that of two about one label the later wins."""
    comments = list(repository.pages(f"/issues/{number}/comments"))
    answered = _answered([Comment.from_json(data) for data in comments], repository.login)
    found = [_request("comment", data, handle) for data in comments]
    if is_pull:
        for data in repository.pages(f"/pulls/{number}/reviews"):
            found.append(_request("review", data, handle))
        for data in repository.pages(f"/pulls/{number}/comments"):
            found.append(_request("inline", data, handle))

    oldest = (datetime.now(timezone.utc) - MAX_AGE).strftime("%Y-%m-%dT%H:%M:%SZ")
    requests = [request for request in found if request.time >= oldest]
    if delivered:
        requests.insert(0, delivered)  # It knows its editor, so it wins over its copy from the API.
    requests.sort(key=lambda request: (request.time, request.comment.id))
    for request in requests:
        lines = tuple(line for line in request.lines if (request.source, _digest(line)) not in answered)
        if lines:
            answered.update((request.source, _digest(line)) for line in lines)
            yield replace(request, lines=lines)


def _request(kind: Literal["comment", "review", "inline"], data: Any, handle: str) -> Request:
    comment = Comment.from_json(data)
    lines = [] if comment.author == ACTIONS_BOT else find_lines(comment.body, handle)
    # A review does not say whether it was edited, and has no time until it is submitted.
    time = data.get("submitted_at" if kind == "review" else "updated_at") or ""
    editor: Editor = "writer" if time == data.get("created_at") else "unknown"
    return Request(kind, comment, tuple(lines[: MAX_COMMANDS + 1]), time, editor)


def _answered(comments: list[Comment], login: str) -> set[tuple[str, str]]:
    """The source and the digest of each line that the bot has replied to."""
    answered: set[tuple[str, str]] = set()
    for comment in comments:
        reply = _REPLY.match(comment.body)
        if reply and comment.author == login:
            source, digests = reply.groups()
            answered.update((source, digest) for digest in digests.split("."))
    return answered


def _digest(line: Line) -> str:
    spelling = ascii((line.text, line.starts_line))
    return hashlib.sha256(spelling.encode()).hexdigest()[:8]
