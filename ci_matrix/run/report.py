"""What `ci-matrix run` prints: the steps, and an honest account of what ran."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from ci_matrix.model.parts import Step
from ci_matrix.model.resolved import Pipeline
from ci_matrix.run.schedule import LocalJob, steps_as_in_ci


@dataclass
class Outcome:
    title: str
    result: str = "passed"
    notes: list[str] = field(default_factory=list)
    did_own_work: bool = False  # it ran one of the user's steps, or built their wheel
    steps_left_out: list[Step] = field(default_factory=list)

    def leave_out(self, step: Step, reason: str) -> None:
        self.steps_left_out.append(step)
        print(f"{describe(step)}  (not run: {reason})")
        self.notes.append(f"not run, as {reason}: {title_of(step)}")


def print_dry_run(pipeline: Pipeline, jobs: Sequence[LocalJob]) -> None:
    for local in jobs:
        job = local.job
        container = f", in {job.container}" if job.container else ""
        print(f"== {local.title}, on {', '.join(job.machine.labels)}{container}")
        for name, value in local.variables.items():
            print(f"   {name}={value}")
        for each in steps_as_in_ci(pipeline, job):
            remark = f"  (will not run: {each.obstacle})" if each.obstacle else ""
            print(describe(each.step) + remark)
        print()


def print_summary(outcomes: Sequence[Outcome]) -> None:
    print("\n== Summary")
    for outcome in outcomes:
        print(f"{outcome.result:8} {outcome.title}")
        for note in outcome.notes:
            print(f"         - {note}")


def title_of(step: Step) -> str:
    if title := step.name or step.uses:
        return title
    script = step.run or ""
    return script.strip().splitlines()[0]


def describe(step: Step) -> str:
    details = {"if": step.condition, "in": step.directory, "shell": step.shell, **step.env}
    remarks = [step.name] if step.name else []
    remarks += [f"{key}: {value}" for key, value in details.items() if value]
    action = step.run or f"uses {step.uses}"
    script = textwrap.indent(action.strip(), "  ").lstrip()
    return "".join(f"# {remark}\n" for remark in remarks) + f"$ {script}"
