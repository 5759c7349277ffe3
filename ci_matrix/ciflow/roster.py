"""The tracking issue in which authors choose what the bot does on their pull requests unasked."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from ci_matrix.ciflow.events import known_labels
from ci_matrix.ciflow.situation import Situation
from ci_matrix.github.failures import GitHubError
from ci_matrix.system import service

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

EVERYONE = "*"
# A bullet needs its space, which tells "- @user" (a list item) from "-@user" (opting out).
_LINE = re.compile(r"\s*(?:(?:[-*+]|\d+\.)\s+)?(-?)@([a-z0-9_-]+(?:\[bot\])?|\*)(?![\w/-])(.*)")

Roster = Mapping[str, tuple[str, ...] | None]  # a login's default labels; None for one that opted out


def apply_roster(repository: "Repository", situation: Situation, leave_out: Collection[str]) -> bool:
    """Add the author's default labels. Returns whether the author has opted in."""
    issue = situation.trusted.roster_issue
    if issue is None:
        return True
    roster = parse_roster(_text_of(repository, issue))
    labels = default_labels(roster, situation.pull.author)
    wanted = known_labels(situation.trusted, labels or ())
    missing = set(wanted).difference(situation.labels, leave_out)
    repository.add_labels(situation.pull.number, sorted(missing))
    return labels is not None


def _text_of(repository: "Repository", issue: int) -> str:
    try:
        return repository.get(f"/issues/{issue}").get("body") or ""
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        service.annotate("warning", f"The roster, issue {issue}, does not exist.")
        return ""


def parse_roster(body: str) -> Roster:
    """Lines that name nobody are prose. A login's last line counts."""
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", body.lower().lstrip("\ufeff"))
    roster: dict[str, tuple[str, ...] | None] = {}
    for line in text.splitlines():
        if found := _LINE.match(line):
            opts_out, login, rest = found.groups()
            labels = [label.rstrip(".") for label in re.findall(r"ciflow/[a-z0-9._+-]+", rest)]
            roster[login] = None if opts_out else tuple(labels)
    return roster


def default_labels(roster: Roster, author: str) -> tuple[str, ...] | None:
    """Return an author's default labels, or None if the author has not opted in."""
    return roster.get(author.lower(), roster.get(EVERYONE))
