"""The workflows and the set-up action for GitHub Actions."""

import re
from dataclasses import dataclass
from typing import Any

from ci_matrix.catalog import Combination, complete
from ci_matrix.errors import InputError
from ci_matrix.model.loading import DEFINITIONS_PATH
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.render.github.groups import Group, Grouper
from ci_matrix.render.github.jobs import GitHubJobs, runs_on
from ci_matrix.render.github.parts import MAX_FILE_BYTES, MAX_PARTS, split
from ci_matrix.render.github.pinning import Pins
from ci_matrix.render.github.setup_action import LOCAL_WAIVER, SETUP_ACTION, SETUP_FOLDER, SetUpAction
from ci_matrix.render.github.triggers import permissions_to_call, triggers_of
from ci_matrix.render.templating import MARKER, Templates
from ci_matrix.selection.layout import (
    SCHEDULED_FILE,
    TRIAGE_FILE,
    WAKE_UP_FILE,
    WORKFLOW_FOLDER,
    WORKFLOWS,
    Workflow,
    lay_out,
    workflow_file,
)
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.system.text import read_user_text

__all__ = ["ACTIONLINT_SETTINGS", "SETUP_ACTION", "WORKFLOW_FOLDER", "render_github"]

ACTIONLINT_SETTINGS = ".github/actionlint.yaml"
_NAMES = {workflow: f"CI {workflow}" for workflow in WORKFLOWS}
_WORKFLOW_NAME = re.compile(r"\$\{\{\s*github\.workflow\s*\}\}")
_KEPT_UNGROUPED = "# The jobs keep their ids from ci-matrix 0.1. Project(grouped=True) shortens this file.\n"


def render_github(pipeline: Pipeline, ruleset: Ruleset) -> dict[str, str]:
    """The text of each file, by its path from the repository's root."""
    return _Renderer(pipeline, ruleset).files()


@dataclass(frozen=True)
class _Call:
    """How the file of schedules calls a workflow."""

    crons: list[str]
    permissions: object
    has_secrets: bool


class _Renderer:
    def __init__(self, pipeline: Pipeline, ruleset: Ruleset) -> None:
        project = pipeline.project
        self._pipeline = pipeline
        self._layout = lay_out(ruleset)
        self._calls: dict[Workflow, _Call] = {}
        hosted = complete(pipeline.catalog, Combination(os="linux")).runner
        self._control_labels = tuple(project.control_runner) or (str(hosted),)
        control = ("linux", pipeline.catalog.image(self._control_labels[0]))
        pins = Pins(project)
        runners = [control]
        runners += [(job.machine.os, job.machine.image) for job in pipeline.jobs]
        self._set_up = SetUpAction(pipeline, pins, runners)
        self._jobs = GitHubJobs(pipeline, pins, self._set_up)
        self._templates = Templates(
            pipeline,
            ruleset=ruleset,
            pinned=pins.pinned,
            control_runner=runs_on(self._control_labels),
            # Checks out what the event names, with no submodules, and sets the tool up.
            tool_steps=[pins.checkout(), self._set_up.step(*control)],
            workflow_names=_NAMES,
            local_waiver=LOCAL_WAIVER,
            definitions=None if pipeline.source == DEFINITIONS_PATH else pipeline.source,
        )
        # The project's own templates may add to a workflow in which we have no job.
        has_own_frame = any(
            map(self._templates.is_overridden, ("github/workflow.yml.j2", "github/gate.yml.j2"))
        )
        self._keeps_old_ids = project.grouped is None and _has_old_ids(pipeline)
        self._has_opt_in = bool(self._layout.members["opt-in"]) or has_own_frame or self._keeps_old_ids

    def files(self) -> dict[str, str]:
        project = self._pipeline.project
        templates = self._templates
        use_matrices = project.grouped is not False and not self._keeps_old_ids
        files = self._workflow("default", use_matrices)
        if self._has_opt_in:
            files |= self._workflow("opt-in", use_matrices)
        wanted = {
            SCHEDULED_FILE: bool(self._calls),
            "generated-bot.yml": project.bot,
            WAKE_UP_FILE: project.bot and self._has_opt_in,
            TRIAGE_FILE: project.triage,
        }
        for name in filter(wanted.get, wanted):
            template = f"github/{name.removeprefix('generated-')}.j2"
            files[f"{WORKFLOW_FOLDER}/{name}"] = templates.file(
                template, calls=self._calls, has_opt_in=self._has_opt_in
            )
        files[SETUP_ACTION] = templates.file(
            "github/setup.yml.j2", kinds=self._set_up.kinds, steps=self._set_up.inner_steps()
        )
        if labels := self._custom_labels():
            files[ACTIONLINT_SETTINGS] = templates.file("github/actionlint.yaml.j2", labels=labels)
        return files

    def _workflow(self, workflow: Workflow, use_matrices: bool) -> dict[str, str]:
        jobs = [job for job in self._pipeline.jobs if job.id in self._layout.members[workflow]]
        own_template = self._job if self._templates.is_overridden("github/job.yml.j2") else None
        groups = Grouper(self._pipeline, self._jobs, jobs, own_template).groups(use_matrices=use_matrices)
        has_matrices = any(group.is_matrix for group in groups)
        job_texts = {group.id: self._job(group, group.jobs[0]) for group in groups}
        kept, *overflow = split(groups, job_texts)
        parts = {f"generated-{workflow}-{number}.yml": texts for number, texts in enumerate(overflow, 2)}
        names: dict[str, Any] = {"workflow": workflow, "has_matrices": has_matrices}
        files = {name: self._file("part", texts, parts={}, **names) for name, texts in parts.items()}

        names["parts"] = {f"_part{number}": name for number, name in enumerate(parts, 2)}
        triggers = triggers_of([job for job in jobs if self._layout.home[job.id] == workflow])
        schedule = triggers.pop("schedule", [])
        text = self._file("workflow", kept, triggers=triggers, is_called=bool(schedule), **names)
        if schedule and "workflow_call:" in text:
            crons = [each["cron"] for each in schedule]
            self._calls[workflow] = _Call(crons, permissions_to_call(groups), "secrets" in text)
            # In a called workflow that is the caller's name. As a key for concurrency, it would let
            # the two workflows of one schedule cancel each other.
            text = _WORKFLOW_NAME.sub(_NAMES[workflow], text)
        elif schedule:  # the project's own template has no way to be called
            text = self._file("workflow", kept, triggers=triggers | {"schedule": schedule}, **names)
        if has_matrices and "steps.select.outputs.groups" not in text:
            if self._pipeline.project.grouped:
                hint = "Give it the output `groups: ${{ steps.select.outputs.groups }}`."
                raise InputError("the project's select job cannot choose rows in a matrix", hint=hint)
            return self._workflow(workflow, use_matrices=False)
        if self._keeps_old_ids:
            text = text.replace("\n", f"\n{_KEPT_UNGROUPED}", 1)

        files[workflow_file(workflow)] = text
        largest = max(len(text.encode()) for text in files.values())
        if len(parts) > MAX_PARTS or largest > MAX_FILE_BYTES:
            raise InputError(
                f"the {workflow} workflow passes GitHub's limit of {MAX_FILE_BYTES:,} bytes a file",
                place=self._pipeline.source,
                hint="Jobs linked by needs, or with permissions or secrets, share a file. Shorten them.",
            )
        return {f"{WORKFLOW_FOLDER}/{name}": text for name, text in files.items()}

    def _file(self, template: str, jobs: dict[str, str], **names: Any) -> str:
        needs = ("select", *jobs, *names["parts"])
        name = f"github/{template}.yml.j2"
        return self._templates.file(name, jobs=jobs, gate_needs=needs, has_opt_in=self._has_opt_in, **names)

    def _job(self, group: Group, job: ResolvedJob) -> str:
        names = {"id": group.id, "job": job, "keys": group.keys, "steps": group.steps}
        return self._templates.part("github/job.yml.j2", **names)

    def _custom_labels(self) -> list[str]:
        labels = set(self._control_labels)
        for job in self._pipeline.jobs:
            labels.update(job.machine.labels)
        images = {label: self._pipeline.catalog.image(label) for label in labels if "${{" not in label}
        return sorted(label for label, image in images.items() if not (image and image.hosted))


def _has_old_ids(pipeline: Pipeline) -> bool:
    """Whether the workflows are from version 0.1, which had no set-up action, or have kept its job ids.

    A matrix has an id of its own, and when it is skipped its rows' checks do not report at all.
    """
    path = pipeline.root / WORKFLOW_FOLDER / workflow_file("default")
    text = read_user_text(path) if path.is_file() else ""
    return text.startswith(MARKER) and (_KEPT_UNGROUPED in text or SETUP_FOLDER not in text)
