"""The dry run of one event, as JSON and as a document."""

from collections.abc import Iterator
from dataclasses import dataclass

from ci_matrix.catalog import torch_build
from ci_matrix.model.resolved import Pipeline
from ci_matrix.plan.cost import Bill, Cost, cost_as_json, cost_of_one_job, format_minutes, price, shards_run
from ci_matrix.plan.schedules import Schedule, month_of, schedules_of
from ci_matrix.selection.layout import WORKFLOWS, Workflow
from ci_matrix.selection.ruleset import Entry, Ruleset
from ci_matrix.selection.select import Event, Selection, labels_that_start, select
from ci_matrix.system.tables import Document, Table, count

_NUMBERS = ("Minutes", "Cost", "Runs", "Jobs")


@dataclass(frozen=True)
class DryRun:
    pipeline: Pipeline
    ruleset: Ruleset
    event: Event
    selection: Selection
    workflows: dict[str, list[Workflow]]  # for every id, those that run it
    bill: Bill
    schedules: list[Schedule]


def dry_run(pipeline: Pipeline, ruleset: Ruleset, event: Event) -> DryRun:
    selection = select(ruleset, event)
    workflows: dict[str, list[Workflow]] = {id: [] for id in ruleset.by_id}
    for workflow in WORKFLOWS:
        for id in selection.runs[workflow]:
            workflows[id].append(workflow)
    bill = price(ruleset, selection)
    return DryRun(pipeline, ruleset, event, selection, workflows, bill, schedules_of(ruleset))


def as_json(run: DryRun) -> dict[str, object]:
    jobs: list[object] = []
    for entry in run.ruleset.entries:
        jobs += _shards_as_json(run, entry)
    schedules = []
    for schedule in run.schedules:
        cost = cost_as_json(schedule.month)
        schedules.append({"cron": schedule.cron, "runs": schedule.runs, **cost})
    return {
        "event": run.event.kind,
        "jobs": jobs,
        "left_out": [row._asdict() for row in run.pipeline.left_out],
        **cost_as_json(run.bill.total),
        "month": {**cost_as_json(month_of(run.schedules)), "schedules": schedules},
    }


def _shards_as_json(run: DryRun, entry: Entry) -> Iterator[dict[str, object]]:
    one_job = cost_of_one_job(entry)
    labels = labels_that_start(run.ruleset, entry)
    shards = {workflow: shards_run(entry, run.selection, workflow) for workflow in run.workflows[entry.id]}
    for shard in range(1, entry.shards + 1):
        workflows = [workflow for workflow in shards if shard <= shards[workflow]]
        spent = one_job * len(workflows)
        yield {
            "id": f"{entry.id}-shard-{shard}" if entry.shards > 1 else entry.id,
            "name": entry.name,
            "build": entry.build,
            "kind": entry.kind,
            "os": entry.os,
            "cuda": entry.cuda,
            "compiler": entry.compiler,
            "archs": _archs(run, entry),
            "torch": _torch(run, entry),
            "runner": ", ".join(entry.runner),
            "gpu": entry.gpu,
            "shard": shard,
            "shards": entry.shards,
            "runs": bool(workflows),
            "smoke": bool(workflows) and _is_smoke_only(run, entry),
            "workflows": workflows,
            "reason": _reason(run, entry),
            "labels": labels,
            "minutes": spent.minutes,
            "cost": spent.dollars,
            "cost_per_run": one_job.dollars,
        }


def as_document(run: DryRun) -> Document:
    header = ("Job", "Minutes", "Cost", "Why", "Runner", "Toolchain")
    running = []
    skipped = []
    for entry in run.ruleset.entries:
        if run.workflows[entry.id]:
            running.append(_row(run, entry, run.bill.entries[entry.id]))
        else:
            skipped.append(_row(run, entry, cost_of_one_job(entry) * entry.shards))
    schedules = []
    for schedule in run.schedules:
        minutes = format_minutes(schedule.month.minutes)
        schedules.append([schedule.cron, f"{schedule.runs:g}", minutes, str(schedule.month)])
    left_out = [list(row) for row in run.pipeline.left_out]
    event = describe_event(run.event, run.ruleset)
    return [
        Table(f"Runs for {event}", header, running, _NUMBERS) if running else f"Nothing runs for {event}.",
        Table("Skipped, and what each would cost", header, skipped, _NUMBERS),
        Table("Left out by only_valid", ("Build", "Why"), left_out),
        Table("Schedules, in 30 days", ("Cron", "Runs", "Minutes", "Cost"), schedules, _NUMBERS),
        f"This event: {describe_cost(run.bill.total)}.",
        f"A month of schedules: {describe_cost(month_of(run.schedules))}." if run.schedules else "",
        _missing_prices(run),
    ]


def describe_event(event: Event, ruleset: Ruleset) -> str:
    asked = ", ".join((*event.labels, *event.names))
    match event.kind:
        case "pull_request":
            return f"a pull request with {asked}" if asked else "a pull request"
        case "push" if event.tag:
            return f"a push of the tag {event.tag}"
        case "push":
            return f"a push to {event.branch or ruleset.default_branch}"
        case "schedule":
            return f"the schedule {event.cron}" if event.cron else "all schedules at once"
        case "manual":
            return f"a manual run of {asked}" if asked else "a manual run"
    return "a release" if event.kind == "release" else "a merge queue"


def describe_cost(cost: Cost) -> str:
    return f"{count(cost.jobs, 'job')}, {count(cost.minutes, 'minute')}, cost {cost}"


def _row(run: DryRun, entry: Entry, cost: Cost) -> list[str]:
    has_shards = entry.shards > 1 and not _is_smoke_only(run, entry)
    name = f"{entry.name} ({entry.shards} shards)" if has_shards else entry.name
    minutes = format_minutes(cost.minutes)
    runner = ", ".join(entry.runner)
    return [name, minutes, str(cost), _reason(run, entry), runner, _toolchain(run, entry)]


def _toolchain(run: DryRun, entry: Entry) -> str:
    if entry.kind != "build":
        return ""
    compiler = entry.compiler or "the machine's compiler"
    archs = " ".join(_archs(run, entry)) or "as the project chooses"
    parts = [f"CUDA {entry.cuda}", compiler, f"sm {archs}"] if entry.cuda else [compiler]
    if torch := _torch(run, entry):
        parts.append(f"PyTorch {torch}")
    return ", ".join(parts)


def _torch(run: DryRun, entry: Entry) -> str | None:
    toolchain = run.pipeline.by_id[entry.id].combination
    if not toolchain or not toolchain.torch:
        return None
    build = torch_build(toolchain)
    index = build.index if build else "cpu"
    return f"{toolchain.torch.version}+{index}"


def _archs(run: DryRun, entry: Entry) -> list[str]:
    toolchain = run.pipeline.by_id[entry.id].combination
    return [str(arch) for arch in toolchain.archs] if toolchain else []


def _is_smoke_only(run: DryRun, entry: Entry) -> bool:
    workflows = run.workflows[entry.id]
    return bool(workflows) and all(entry.id in run.selection.smoke[workflow] for workflow in workflows)


def _reason(run: DryRun, entry: Entry) -> str:
    notes = [run.selection.reasons[entry.id]]
    if _is_smoke_only(run, entry):
        labels = labels_that_start(run.ruleset, entry)
        notes.append(f"one smoke shard, and {labels[0]} runs it in full" if labels else "one smoke shard")
    if len(run.workflows[entry.id]) > 1:
        notes.append("runs again in the opt-in workflow")
    return "; ".join(notes)


def _missing_prices(run: DryRun) -> str:
    unpriced = [entry for entry in run.ruleset.entries if entry.cost_per_minute is None]
    runners = sorted({", ".join(entry.runner) for entry in unpriced})
    if not runners:
        return ""
    return f"No price is known for {'; '.join(runners)}. Give the Runner a cost_per_minute."
