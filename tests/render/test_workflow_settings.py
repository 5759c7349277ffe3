"""Settings of a generated workflow whose loss no validator would notice."""

import pytest
import yaml

from ci_matrix import Build, Job, Project, Step, When
from ci_matrix.render.github import parts, render_github
from ci_matrix.selection.extract import ruleset_of
from tests.support.definitions import pipeline_of


def workflows(project):
    pipeline = pipeline_of(project)
    files = render_github(pipeline, ruleset_of(pipeline))
    prefix = ".github/workflows/generated-"
    return {path.removeprefix(prefix): yaml.safe_load(text) for path, text in files.items() if prefix in path}


def test_no_checkout_leaves_the_token_on_disk():
    jobs = workflows(Project([Build()]))["default.yml"]["jobs"].values()
    checkouts = [step for job in jobs for step in job["steps"] if "actions/checkout@" in step.get("uses", "")]
    assert {step["with"].get("persist-credentials") for step in checkouts} == {False}


def test_one_jobs_excluded_branch_still_starts_the_workflow_for_another():
    old = Build(name="old", when=When(branches=["release/old"]))
    rest = Build(name="rest", when=When(branches=["release/*", "!release/old"]))
    workflow = workflows(Project([old, rest]))["opt-in.yml"]
    triggers = workflow.get("on") or workflow[True]  # YAML 1.1 reads a bare `on` as true.
    assert triggers["push"]["branches"] == ["release/old", "release/*"]


@pytest.mark.parametrize("release", [True, False])
def test_a_release_starts_a_workflow_only_if_a_job_asks(release):
    files = workflows(Project([Build(when=When(tags=["v*"], release=release))]))
    workflow = files["default.yml"]
    triggers = workflow.get("on") or workflow[True]
    assert ("release" in triggers) == release


def test_a_hash_in_a_script_starts_no_yaml_comment():
    job = workflows(Project(jobs=[Job("a", steps=Step("echo issue #1"))]))["default.yml"]["jobs"]["a"]
    assert "echo issue #1" in [step.get("run") for step in job["steps"]]


def test_a_schedule_grants_the_most_that_any_job_asks_for():
    nightly = When(schedule="0 4 * * *")
    jobs = [
        Job(level, steps=Step("true"), when=nightly, permissions={"packages": level})
        for level in ("write", "read")
    ]
    callers = workflows(Project(jobs=jobs))["scheduled.yml"]["jobs"].values()
    assert {job["permissions"]["packages"] for job in callers if "uses" in job} == {"write"}


def test_jobs_with_secrets_stay_in_the_main_file_of_a_split_workflow(monkeypatch):
    monkeypatch.setattr(parts, "ROOM_FOR_JOBS", 1)
    step = Step("true", env={"TOKEN": "${{ secrets.TOKEN }}"})
    jobs = [Job("plain", steps=Step("true")), Job("a", steps=step), Job("b", steps=step)]
    main = workflows(Project(jobs=jobs, grouped=False))["default.yml"]["jobs"]
    assert main.keys() & {"plain", "a", "b"} == {"a", "b"}
