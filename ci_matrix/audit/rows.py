"""A workflow's jobs, one row for each entry of a matrix, with local reusable workflows followed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_matrix.audit.documents import Place, Text, WorkflowError, as_mapping
from ci_matrix.audit.matrices import expand
from ci_matrix.audit.repository import Repository
from ci_matrix.audit.results import NotJudged
from ci_matrix.audit.values import UNKNOWN, Contexts, Known, resolve, truth
from ci_matrix.model.evaluation import as_text

MOST_ROWS_IN_A_FILE = 5_000
MOST_NESTED_WORKFLOWS = 10  # GitHub's limit


@dataclass(frozen=True)
class Row:
    name: str  # the job's id, after those of the jobs that call it
    places: tuple[Place, ...]  # of those ids
    workflow: dict[str, Any]
    job: dict[str, Any]
    matrix: dict[str, Any] | None  # with the callers' values; None when a script makes it
    contexts: Contexts


class RowReader:
    """Reads one workflow. A job that cannot be read gives an error in place of its rows."""

    def __init__(self, repository: Repository) -> None:
        self.called: set[Path] = set()
        self._repository = repository
        self._count = 0

    def rows(self, path: Path) -> Iterator[Row | NotJudged | WorkflowError]:
        try:
            workflow = self._workflow(path)
            yield from self._jobs(workflow, _default_inputs(workflow, "workflow_call", "workflow_dispatch"))
        except WorkflowError as error:
            yield error

    def _workflow(self, path: Path) -> dict[str, Any]:
        workflow = as_mapping(self._repository.document(path))
        if not as_mapping(workflow.get("jobs")):
            raise WorkflowError(
                "the file has no jobs", Place(path, 1), rule="no-jobs", hint="Give audit a GitHub workflow."
            )
        return workflow

    def _jobs(
        self, workflow: dict[str, Any], inputs: dict[str, Any], caller: Row | None = None
    ) -> Iterator[Row | NotJudged | WorkflowError]:
        # The older spelling of a dispatch's inputs gives them as text.
        as_given = {
            name: as_text(value) if isinstance(value, bool) else value for name, value in inputs.items()
        }
        event = Known({} if caller else {"inputs": as_given}, partial=True)
        github = Known({"workspace": ".", "event": event}, partial=True)
        contexts = {"inputs": Known(inputs), "github": github}
        for job_id, written in workflow["jobs"].items():
            job = as_mapping(written)
            if truth(job.get("if"), contexts) is False:
                if not caller:
                    yield NotJudged(
                        job_id.place, str(job_id), "its `if` is false, with any inputs at their defaults"
                    )
                continue
            name = f"{caller.name} / {job_id}" if caller else str(job_id)
            places = (*(caller.places if caller else ()), job_id.place)
            strategy = resolve(job.get("strategy"), contexts)
            try:
                matrices = expand(
                    strategy.get("matrix") if isinstance(strategy, dict) else strategy, places[-1]
                )
            except WorkflowError as error:
                yield error
                continue

            for matrix in [None] if matrices is None else matrices:
                self._count_row(places[0])
                if matrix is None:
                    row = Row(name, places, workflow, job, None, contexts)
                else:
                    shown = {**((caller and caller.matrix) or {}), **matrix}
                    row = Row(name, places, workflow, job, shown, {**contexts, "matrix": Known(matrix)})
                if isinstance(job.get("uses"), Text):
                    yield from self._call(row)
                else:
                    yield row
            if matrices is None:
                yield NotJudged(places[-1], name, "its matrix is made while the workflow runs")

    def _count_row(self, place: Place) -> None:
        self._count += 1
        if self._count > MOST_ROWS_IN_A_FILE:
            message = f"the workflow has more than {MOST_ROWS_IN_A_FILE:,} rows, and the rest were not read"
            raise WorkflowError(message, place, rule="limit", hint="Split the workflow.")

    def _call(self, row: Row) -> Iterator[Row | NotJudged | WorkflowError]:
        uses: Text = row.job["uses"]
        if not uses.startswith("./"):
            yield NotJudged(uses.place, row.name, f"it calls {uses}, which is in another repository")
            return
        beside = uses.place.path.with_name(Path(uses).name or "_")
        path = self._repository.file(uses) or self._repository.file(str(beside))
        if not path:
            yield NotJudged(uses.place, row.name, f"it calls {uses}, which was not found")
            return

        chain = [place.path for place in row.places]
        if path in chain or len(chain) >= MOST_NESTED_WORKFLOWS:
            fault = "form a cycle" if path in chain else f"are nested more than {MOST_NESTED_WORKFLOWS} deep"
            names = " -> ".join(each.name for each in [*chain, path])
            message = f"reusable workflows {fault}: {names}"
            yield WorkflowError(message, uses.place, rule="workflow-cycle", hint="Remove one of the calls.")
            return
        try:
            workflow = self._workflow(path)
        except WorkflowError as error:
            yield error
            return
        self.called.add(path)
        given = resolve(as_mapping(row.job.get("with")), row.contexts)
        yield from self._jobs(workflow, _default_inputs(workflow, "workflow_call") | given, row)


def is_only_called(workflow: Any) -> bool:
    triggers = as_mapping(workflow).get("on")
    events = list(triggers) if isinstance(triggers, dict | list) else [triggers]
    return events == ["workflow_call"]


def declared_defaults(declarations: Any) -> dict[str, Any]:
    """The values of inputs that nobody gives."""
    defaults = {}
    for name, written in as_mapping(declarations).items():
        declared = as_mapping(written)
        must_be_chosen = declared.get("required") is True or declared.get("type") == "choice"
        defaults[name] = declared.get("default", UNKNOWN if must_be_chosen else None)
    return defaults


def _default_inputs(workflow: dict[str, Any], *events: str) -> dict[str, Any]:
    triggers = as_mapping(workflow.get("on"))
    inputs: dict[str, Any] = {}
    for event in events:
        inputs |= declared_defaults(as_mapping(triggers.get(event)).get("inputs"))
    return as_mapping(resolve(inputs, {}))
