"""Carrying out one command, or refusing it with the reason."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ci_matrix.ciflow.approval import approve
from ci_matrix.ciflow.commands import Command, RefusedError, code_list, help_text, suggestion
from ci_matrix.ciflow.inbox import Request
from ci_matrix.ciflow.situation import Situation
from ci_matrix.selection.layout import WORKFLOWS, Workflow
from ci_matrix.system.markdown import code

if TYPE_CHECKING:
    from ci_matrix.github.repository import Repository


@dataclass
class Executor:
    """Acts for the author of one comment, and gathers what its commands leave to do."""

    repository: "Repository"
    situation: Situation
    request: Request
    named_labels: set[str] = field(default_factory=set)
    to_rerun: set[Workflow] = field(default_factory=set)
    may_start_jobs: bool = False
    wants_status: bool = False

    def execute(self, command: Command) -> str:
        """The answer, as Markdown."""
        if command.verb == "help":
            return help_text(self.situation.trusted.bot_handle, self.situation.ruleset.labels)
        if command.verb == "status":
            self.wants_status = True
            labels = self.situation.labels
            return f"Labels: {code_list(labels)}." if labels else "No ciflow label is set."
        self._check_right_to(command)
        is_approval = command.verb == "approve"
        answer = self._approve(command.sha or "") if is_approval else self._relabel(command)
        self.may_start_jobs = True
        self.wants_status = True
        return answer

    @cached_property
    def _is_maintainer(self) -> bool:
        return self.repository.can_write(self.request.comment.author)

    def _check_right_to(self, command: Command) -> None:
        pull = self.situation.pull
        author = self.request.comment.author
        who = code(author)
        if self.request.editor == "someone else":
            raise RefusedError(f"Someone other than {who} edited this comment. Write a new one.")
        if not pull.is_open:
            raise RefusedError("This pull request is closed.")
        # If authors could remove a label, they could turn off a failing job that a reviewer asked for.
        if command.verb in ("approve", "remove") and not self._is_maintainer:
            raise RefusedError(f"{code(command.verb)} needs write access, which {who} does not have.")
        if author != pull.author and not self._is_maintainer:
            raise RefusedError(f"Only the author and people with write access may do that; {who} is neither.")

    def _approve(self, sha: str) -> str:
        pull = self.situation.pull
        if not pull.from_fork:
            return "This pull request is not from a fork, so it needs no approval."
        if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", sha):
            raise RefusedError(
                "Give the full SHA of the commit that you have read, since a short one can be forged. "
                f"The head is now {pull.head_sha}."
            )
        if sha != pull.head_sha:
            raise RefusedError(
                f"That commit is not the head. The head is now {pull.head_sha}: read it first."
            )
        if self.request.editor != "writer":
            raise RefusedError("Approve in a new comment: in a review or an edit, the author is uncertain.")
        if not self.situation.may_use_gpus:
            approve(self.repository, pull, self.request.comment.author, self.request.comment.url)
        return f"Approved {sha} for GPU runners. A new push ends the approval."

    def _relabel(self, command: Command) -> str:
        number = self.situation.pull.number
        present = {label.lower() for label in self.situation.pull.labels}
        is_removal = command.verb == "remove"
        for label in command.labels:
            # A label that the definitions have dropped can still be taken off.
            if not (is_removal and label.startswith("ciflow/") and label in present):
                self._check_label(label)

        already_set = [label for label in command.labels if label in present]
        not_set = [label for label in command.labels if label not in present]
        if is_removal:
            for label in already_set:
                self.repository.remove_label(number, label)
            present.difference_update(already_set)
            answer = {"Removed": already_set, "Not set:": not_set}
        else:
            self.repository.add_labels(number, not_set)
            present.update(not_set)
            answer = {"Added": not_set, "Already set:": already_set}
        self.situation = self.situation.with_labels(tuple(present))
        self.named_labels.update(command.labels)

        if command.verb == "rerun":
            workflows = [self._workflow_of(label) for label in command.labels]
            self.to_rerun.update(workflows or WORKFLOWS)
        sentences = []
        for words, labels in answer.items():
            if labels:
                sentences.append(f"{words} {code_list(labels)}.")
        return " ".join(sentences)

    def _workflow_of(self, label: str) -> Workflow:
        """A label that adds nothing describes jobs that every pull request runs."""
        selection = self.situation.with_labels((label,)).selection
        return "opt-in" if selection.runs["opt-in"] else "default"

    def _check_label(self, label: str) -> None:
        known = self.situation.ruleset.labels
        if label not in known:
            raise RefusedError(f"There is no label {code(label)}. {suggestion(label, known)}")
        if label not in self.situation.trusted.labels and not self._is_maintainer:
            raise RefusedError(f"{code(label)} is new in this pull request, so adding it needs write access.")
