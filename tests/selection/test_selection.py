import json
from pathlib import Path

import pytest
from hypothesis import given, settings

from ci_matrix import Build, Job, Project, Step, When
from ci_matrix.errors import InputError
from ci_matrix.selection.extract import ruleset_of
from ci_matrix.selection.layout import WORKFLOWS, lay_out
from ci_matrix.selection.ruleset import RULESET_PATH, dump_ruleset, parse_ruleset
from ci_matrix.selection.select import Event, select, select_for_each_cron
from tests.support.definitions import CRONS, LABELS, pipeline_from, pipeline_of, projects

DEFINITIONS = """
t4, steps = Runner("t4", gpu="T4"), [Step(run="true")]
project = Project(repository="octo/repo", builds=[
    Build(name="main", cuda="12.4", tests=[
        Test(name="cpu"),
        Test(t4, name="gpu", when=When(branches=["main"], labels=["ciflow/gpu"])),
        Test(t4, name="smoke", shards=2, smoke=True, steps=steps),
    ]),
    Build(name="docs", when=When(pull_request=True, paths=["docs/**"], labels=["ciflow/docs"])),
    Build(name="old", os="windows", cuda="11.3", when=When(schedule="0 4 * * *", labels=["ciflow/old"]),
          tests=[Test(name="cpu"), Test(t4, name="gpu", when=When())]),
    Build(name="wheel", cuda="12.4", when=When(tags=["v*"], release=True)),
], jobs=[Job("publish", needs=["wheel"], steps=steps, when=When(release=True))])
"""
MAIN = {"main", "main / cpu", "main / smoke"}
PLAIN = MAIN | {"docs"}
OLD = {"old", "old / cpu"}
SAMPLE = Path(__file__).with_name("ruleset-format-1.json")


@pytest.fixture(scope="module")
def ruleset(tmp_path_factory):
    return ruleset_of(pipeline_from(tmp_path_factory.mktemp("selection"), DEFINITIONS))


@pytest.mark.parametrize(
    ("event", "default", "opt_in"),
    [
        (Event(), PLAIN, set()),
        (Event(labels=("bug", "ciflow/default", "ciflow/typo")), PLAIN, set()),
        (Event(changed=("src/a.cu",)), MAIN, set()),
        (Event(changed=("src/a.cu",), labels=("ciflow/docs",)), MAIN, {"docs"}),
        (Event(labels=("ciflow/docs",)), PLAIN, set()),
        (Event(labels=("CIFLOW/GPU",)), PLAIN, {"main", "main / gpu"}),
        (Event(labels=("ciflow/old",)), PLAIN, OLD),
        (Event(labels=("ciflow/win-cuda11.3",)), PLAIN, OLD | {"old / gpu"}),
        (Event(labels=("ciflow/all",)), PLAIN, OLD | {"old / gpu", "main", "main / gpu", "main / smoke"}),
        (Event("merge_group", labels=("ciflow/all",)), PLAIN, set()),
        (Event("push"), MAIN | {"main / gpu"}, set()),
        (Event("push", branch="topic"), set(), set()),
        (Event("push", tag="v1"), {"wheel"}, set()),
        (Event("push", tag="ciflow/old/12"), set(), OLD),
        (Event("push", tag="ciflow/OLD/12"), set(), OLD),
        (Event("push", tag="ciflow/old"), set(), set()),
        (Event("schedule"), set(), OLD),
        (Event("schedule", cron="0  4 * * * "), set(), OLD),
        (Event("schedule", cron="0 5 * * *"), set(), set()),
        (Event("schedule", repository="fork/repo"), set(), set()),
        (Event("release"), {"wheel", "publish"}, set()),
        (Event("release", repository="fork/repo"), set(), set()),
        (Event("release", repository="Octo/Repo"), {"wheel", "publish"}, set()),
        (Event("manual", names=("Publish",)), {"wheel", "publish"}, set()),
        (Event("manual", names=("main / smoke",), workflow="opt-in"), MAIN, {"main", "main / smoke"}),
        (Event("manual"), PLAIN | {"main / gpu"}, OLD | {"old / gpu"}),
    ],
)
def test_what_an_event_selects(ruleset, event, default, opt_in):
    runs = select(ruleset, event).runs
    assert [{ruleset.by_id[id].name for id in runs[flow]} for flow in WORKFLOWS] == [default, opt_in]


@pytest.mark.parametrize(
    ("event", "selected"),
    [
        (Event("push", changed=("docs/a",)), {"docs"}),
        (Event("push", changed=("src/a",)), set()),
        (Event("push", tag="ciflow/default/1", changed=("src/a",)), {"docs"}),
        (Event("push", tag="v1"), {"tagged"}),
        (Event("push", tag="ciflow/docs/1"), {"docs"}),
    ],
)
def test_paths_narrow_only_a_push_to_a_branch_and_a_labels_tag_is_no_release(event, selected):
    docs = When(pull_request=True, branches=["main"], paths=["docs/**"], labels=["ciflow/docs"])
    project = Project([Build(name="docs", when=docs), Build(name="tagged", when=When(tags=["**"]))])
    assert select(ruleset_of(pipeline_of(project)), event).selected == selected


def selected_by(event, project):
    return select(ruleset_of(pipeline_of(project)), event).selected


def test_a_push_that_names_no_branch_is_to_the_projects_default_one():
    assert selected_by(Event("push"), Project([Build(name="a")], default_branch="trunk")) == {"a"}


def test_a_bare_dispatch_runs_what_only_a_person_starts_and_nothing_that_may_publish():
    by_hand = Job("by-hand", steps=Step("true"), when=When())
    deploy = Job("deploy", steps=Step("true"), when=When(branches="main"))
    assert selected_by(Event("manual"), Project(jobs=[by_hand, deploy])) == {"by-hand"}


def test_a_changed_definition_lifts_a_path_filter_and_no_other_condition():
    docs = Build(name="docs", when=When(pull_request=True, paths="docs/**"))
    site = Build(name="site", when=When(branches="main", paths="docs/**"))
    assert selected_by(Event(changed=(RULESET_PATH,)), Project([docs, site])) == {"docs"}


def test_smoke_holds_only_on_a_pull_request_until_a_label_lifts_it(ruleset):
    assert select(ruleset, Event(labels=("ciflow/cuda",))).smoke == {
        "default": {"main--smoke"},
        "opt-in": set(),
    }
    assert not any(select(ruleset, Event("push")).smoke.values())


def test_reasons_name_the_cause_and_the_label(ruleset):
    reasons = select(ruleset, Event(changed=("a",))).reasons
    assert reasons["docs"] == "no changed file matches its paths; ciflow/docs starts it"
    assert reasons["old--cpu"] == "runs on schedule 0 4 * * *; ciflow/old starts it"
    assert reasons["wheel"].startswith("runs on tags v* and releases")
    assert select(ruleset, Event("manual", names=("publish",))).reasons["wheel"] == "needed by publish"


EVENTS = [
    *(Event(labels=(label,), changed=("docs/a",)) for label in (*LABELS, "ciflow/all")),
    *(Event("push", branch=branch) for branch in ("main", "release/old")),
    *(Event("push", tag=tag) for tag in ("v1.0", "ciflow/gpu/1", "ciflow/linux/1")),
    *(Event("schedule", cron=cron) for cron in CRONS),
    *(Event("manual", workflow=workflow) for workflow in WORKFLOWS),
    Event("release"),
]


@settings(max_examples=60)
@given(projects())
def test_a_workflow_holds_all_that_it_is_told_to_run(project):
    ruleset = ruleset_of(pipeline_of(project))
    assert parse_ruleset(dump_ruleset(ruleset)) == ruleset
    for cron, ids in select_for_each_cron(ruleset).items():
        runs = select(ruleset, Event("schedule", cron=cron)).runs
        assert ids == sorted([*runs["default"], *runs["opt-in"]])
    members = lay_out(ruleset).members
    for event in [*EVENTS, *(Event("manual", names=(entry.name,)) for entry in ruleset.entries)]:
        selection = select(ruleset, event)
        for workflow, ids in selection.runs.items():
            assert set(ids) <= members[workflow]
            assert {need for id in ids for need in ruleset.by_id[id].needs} <= set(ids)
        followers = {test.id for id in selection.selected for test in ruleset.tests_of[id] if not test.when}
        assert followers <= selection.selected


def test_a_stored_ruleset_of_format_1_opens():
    stored = parse_ruleset(SAMPLE.read_text(encoding="utf-8"))
    assert select(stored, Event(labels=("ciflow/gpu",))).runs["opt-in"] == ("main", "main--gpu")
    assert (stored.by_id["main--smoke"].shards, stored.by_id["old"].compiler) == (2, "msvc-14.29")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data.update(format=2), "Upgrade"),
        (lambda data: data.pop("entries"), "ruleset.entries is missing"),
        (lambda data: data["entries"][0].update(shards="2"), r"entries\[0\].shards"),
        (lambda data: data["entries"][0].update(minutes=float("nan")), "minutes"),
        (lambda data: data["entries"][1].update(needs=["gone"]), "unknown one"),
        (lambda data: data["entries"][0].update(shards=0), "has 0 shards"),
        (lambda data: data["entries"][0].update(shards=257), "has 257 shards"),
        (lambda data: data["entries"].append(data["entries"][0]), "share an id"),
        (lambda data: data["entries"][0].pop("when"), "its triggers"),
    ],
)
def test_a_damaged_ruleset_is_refused(damage, cause):
    data = json.loads(SAMPLE.read_text(encoding="utf-8"))
    damage(data)
    with pytest.raises(InputError, match=cause):
        parse_ruleset(json.dumps(data))
