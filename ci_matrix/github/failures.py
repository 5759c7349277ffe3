"""What a refusal from GitHub means, and whether waiting helps."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from ci_matrix.errors import FailureError
from ci_matrix.system.redact import MASK

if TYPE_CHECKING:
    import requests


class GitHubError(FailureError):
    def __init__(self, message: str, *, status: int | None = None, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.status = status


class TransientError(GitHubError):
    """A server error or a lost connection."""

    def wait(self, attempt: int) -> float:
        return 2.0 ** (attempt - 1)


class RateLimitError(TransientError):
    seconds: float | None = None  # as GitHub asked

    def wait(self, attempt: int) -> float:
        return 60 * super().wait(attempt) if self.seconds is None else self.seconds


def error_for(what: str, response: "requests.Response", token: str) -> GitHubError:
    status = response.status_code
    reason = _explanation(response)
    if token:
        reason = reason.replace(token, MASK)
    reason = " ".join(reason.split())[:300]
    message = f"{what}: GitHub answered {status} ({reason})"

    seconds = _retry_after(response.headers)
    mentions_a_limit = seconds is not None or "rate limit" in reason.lower()
    if status == 429 or (status == 403 and mentions_a_limit):
        error = RateLimitError(message, status=status)
        error.seconds = seconds
        return error
    if status >= 500:
        return TransientError(message, status=status)
    hint = _hint(status, reason, response.headers, has_token=bool(token))
    return GitHubError(message, status=status, hint=hint)


def _explanation(response: "requests.Response") -> str:
    try:
        body = response.json()
        details = []
        for item in body.get("errors", []):
            if isinstance(item, str):
                details.append(item)
            else:
                details.append(item.get("message") or f"{item['field']} {item['code']}")
        return "; ".join([body["message"], *details])
    except (ValueError, LookupError, AttributeError, TypeError):
        return response.reason or "no reason given"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, int(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        if headers["x-ratelimit-remaining"] == "0":
            return max(0, int(headers["x-ratelimit-reset"]) - _server_time(headers)) + 1
    return None


def _server_time(headers: Mapping[str, str]) -> float:
    """A runner's own clock may be wrong."""
    try:
        return parsedate_to_datetime(headers["date"]).timestamp()
    except (KeyError, ValueError):
        return time.time()


def _hint(status: int, reason: str, headers: Mapping[str, str], has_token: bool) -> str | None:
    if not has_token and status in (401, 403, 404):
        return "No token was sent. Set GITHUB_TOKEN."
    if status == 401:
        return "GITHUB_TOKEN is wrong or has expired."
    if status == 403 and "not accessible" in reason:
        needed = _permissions(headers.get("x-accepted-github-permissions", "")) or "more permissions"
        return f"The token needs {needed}. On a fork's pull request, a workflow's token can only read."
    if status == 404:
        return "It does not exist, or the token may not see it."
    return None


def _permissions(header: str) -> str:
    """`issues=write; pull_requests=write`, spelt as in a workflow's `permissions`."""
    spelt = header.replace("_", "-").replace("=", ": ")
    alternatives = []
    for choice in spelt.split(";"):
        if permissions := choice.strip():
            alternatives.append(" and ".join(f"`{each}`" for each in permissions.split(",")))
    return " or ".join(alternatives)
