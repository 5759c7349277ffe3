"""The comment bot. It runs the default branch's code, and reads a pull request only as data.

Nothing that other people wrote is printed, as a job's log is searched for workflow commands.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ci_matrix.ciflow.answers import Executor
from ci_matrix.ciflow.commands import MAX_COMMANDS, Line, RefusedError, parse
from ci_matrix.ciflow.inbox import Request, request_in_event, unanswered
from ci_matrix.ciflow.restart import Outcome, update_runs
from ci_matrix.ciflow.roster import apply_roster
from ci_matrix.ciflow.situation import Situation, read_situation, refreshed
from ci_matrix.ciflow.status import approval_note, status_text
from ci_matrix.errors import CiMatrixError, InputError
from ci_matrix.github.comments import find_comments, upsert_comment
from ci_matrix.github.records import Comment, Run
from ci_matrix.selection.layout import Workflow, workflow_file
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.system.markdown import code, fence

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository

STATUS_KEY = "ciflow-status"
_WAKE_UP_TITLE = re.compile(r"Pull request ([1-9][0-9]{0,9})", re.IGNORECASE)

Outcomes = Mapping[Workflow, Outcome]


@dataclass(frozen=True)
class Bot:
    repository: "Repository"
    trusted: Ruleset

    def handle(self, name: str, payload: Any) -> str:
        """An event says only where to look. Returns a line for the log."""
        if name == "issue_comment":
            issue = payload["issue"]
            conversation = _Conversation(
                self.repository, self.trusted, issue["number"], "pull_request" in issue
            )
            return conversation.catch_up(request_in_event(payload, self.trusted.bot_handle))
        if name == "workflow_run" and _is_default_run(payload["workflow_run"]):
            return self._after_a_push(Run.from_json(payload["workflow_run"]))
        if name == "workflow_run":
            numbers = self._pull_numbers(payload["workflow_run"])
            conversations = [_Conversation(self.repository, self.trusted, number) for number in numbers]
            lines = [conversation.catch_up(None) for conversation in conversations]
            return " ".join(lines) or "There is no pull request."
        raise InputError(f"the bot handles issue_comment and workflow_run, and not {name!r}")

    def _after_a_push(self, run: Run) -> str:
        """A new run has read the labels for itself, so only the status comment can be out of date."""
        pull = self.repository.pull_for_run(run) if run.event == "pull_request" else None
        if not pull:
            return "There is no pull request with this head."
        if self.trusted.roster_issue and not find_comments(self.repository, pull.number, STATUS_KEY):
            return "The roster asks for no status comment."
        situation = read_situation(self.repository, self.trusted, pull)
        upsert_comment(self.repository, pull.number, STATUS_KEY, status_text(situation))
        return f"The status comment of number {pull.number} is up to date."

    def _pull_numbers(self, run: Any) -> list[int]:
        """The title names this job's concurrency group, so that is where it may have displaced another."""
        if title := _WAKE_UP_TITLE.fullmatch(run.get("display_title") or ""):
            return [int(title[1])]
        return [pull.number for pull in self.repository.pulls_for_run(Run.from_json(run))]


def _is_default_run(run: Any) -> bool:
    return Run.from_json(run).path.endswith(f"/{workflow_file('default')}")


@dataclass
class _Conversation:
    """One pull request or issue, as one run of the bot works through it."""

    repository: "Repository"
    trusted: Ruleset
    number: int
    is_pull: bool = True
    _last_read: Situation | None = None
    _has_updated_runs: bool = False
    _failures: list[Exception] = field(default_factory=list)

    def catch_up(self, delivered: Request | None) -> str:
        handle = self.trusted.bot_handle
        requests = list(unanswered(self.repository, self.number, handle, delivered, is_pull=self.is_pull))
        try:
            for request in requests:
                upsert_comment(self.repository, self.number, request.reply_key, self._reply(request))
        finally:
            if self.is_pull and not self._has_updated_runs:
                self._follow_labels()
        if self._failures:
            raise self._failures[0]
        return f"Number {self.number} is up to date. Comments answered: {len(requests)}."

    def _follow_labels(self) -> None:
        """What a new pull request or a clicked label calls for."""
        if self._situation().pull.is_open:
            wants_status, outcomes = self._update_runs()
            if wants_status or any(outcome.is_problem for outcome in outcomes.values()):
                self._show_status(outcomes)

    def _reply(self, request: Request) -> str:
        """A failure is an answer too. Left open, it would hold up every later command."""
        if not self.is_pull:
            return "Commands work only on pull requests."
        try:
            return self._carry_out(request)
        except Exception as error:
            self._failures.append(error)
            cause = str(error) if isinstance(error, CiMatrixError) else f"internal {type(error).__name__}"
            link = f"[This command]({request.comment.url})"
            return f"{link} could not be finished. Comment again to retry.\n\n{fence(cause)}"

    def _carry_out(self, request: Request) -> str:
        executor = Executor(self.repository, self._situation(), request)
        parts = [self._answer_line(executor, line) for line in request.lines[:MAX_COMMANDS]]
        if len(request.lines) > MAX_COMMANDS:
            parts.append(f"**Refused:** the rest, as a comment takes at most {MAX_COMMANDS} commands.")
        if executor.wants_status:
            parts += self._follow_up(executor)
        return "\n\n".join(filter(None, parts))

    def _answer_line(self, executor: Executor, line: Line) -> str:
        try:
            answer = executor.execute(parse(line))
        except RefusedError as refusal:
            answer = f"**Refused.** {refusal}"
        quoted = code(f"@{self.trusted.bot_handle} {line.text}")
        return f"> {quoted}\n\n{answer}".rstrip()

    def _follow_up(self, executor: Executor) -> list[str]:
        """Start what the commands call for, bring the status comment up to date, and say so."""
        outcomes: Outcomes = {}
        if executor.situation.pull.is_open:
            _, outcomes = self._update_runs(executor.named_labels, executor.to_rerun)
        status, situation = self._show_status(outcomes)

        paragraphs = []
        if executor.may_start_jobs:
            paragraphs = [outcome.text for outcome in outcomes.values()] or ["There is nothing to start."]
        if note := approval_note(situation):
            paragraphs.append(note)
        paragraphs.append(f"See [what runs and what it costs]({status.url}).")
        return paragraphs

    def _update_runs(
        self, named_labels: Collection[str] = (), to_rerun: Collection[Workflow] = ()
    ) -> tuple[bool, Outcomes]:
        """The roster counts only until there is a status comment, so that removing a label lasts.

        Returns whether the pull request should have that comment, and what became of its runs.
        """
        self._has_updated_runs = True
        has_status = bool(find_comments(self.repository, self.number, STATUS_KEY))
        wants_status = has_status or apply_roster(self.repository, self._situation(), named_labels)
        return wants_status, update_runs(self.repository, self._situation(), to_rerun)

    def _show_status(self, outcomes: Outcomes) -> tuple[Comment, Situation]:
        situation = self._situation()
        problems = [outcome.text for outcome in outcomes.values() if outcome.is_problem]
        text = status_text(situation, problems)
        comment = upsert_comment(self.repository, self.number, STATUS_KEY, text)
        assert comment
        return comment, situation

    def _situation(self) -> Situation:
        """Read the pull request's present state. Its ruleset and files are read again only after a push."""
        if self._last_read:
            self._last_read = refreshed(self.repository, self._last_read)
        else:
            self._last_read = read_situation(self.repository, self.trusted, self.repository.pull(self.number))
        return self._last_read
