"""The last job of each generated workflow, and the one check that needs to be required."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ci_matrix.errors import InputError

SELECT_JOB = "select"  # its id, and its name, by which the bot finds it
_PART = "_part"  # starts the id of a job that calls another file
HELD = "waits for approval"
_RESULTS = {"failure": "failed", "cancelled": "was cancelled", "skipped": "was skipped"}


@dataclass(frozen=True)
class Verdict:
    passed: tuple[str, ...]
    problems: Mapping[str, str]  # for a job's id, what happened to it
    # The problems that are rows of a matrix. GitHub tells the gate only the result of the whole matrix.
    matrix_rows: tuple[str, ...] = ()


def judge(needs_json: str, *, is_part: bool = False) -> Verdict:
    """Holds each job against the selection, because GitHub itself counts a skipped job as a pass.

    In a workflow of several files, each gate judges its own file's jobs, and the first the other gates.
    """
    needs = _parse_needs(needs_json)
    if problem := _problem(needs, SELECT_JOB):
        return Verdict((), {SELECT_JOB: f"{problem}, so what should have run is not known"})
    outputs = needs[SELECT_JOB].get("outputs")
    jobs = _ids(outputs, "jobs")
    held = _ids(outputs, "held")
    matrix_of = _matrix_of_each_row(outputs)
    if is_part:
        jobs = [id for id in jobs if matrix_of.get(id, id).lower() in needs]
        jobs += [id for id in needs if id.startswith(_PART)]

    problems = {}
    for id in jobs:
        problem = _problem(needs, matrix_of.get(id, id))
        if problem and id in matrix_of:
            problems[id] = f"is in the matrix {matrix_of[id]}, which {problem}"
        elif problem:
            problems[id] = problem
    passed = tuple(id for id in jobs if id not in problems)
    matrix_rows = tuple(id for id in problems if id in matrix_of)
    return Verdict(passed, problems | dict.fromkeys(held, HELD), matrix_rows)


def with_results_of_rows(verdict: Verdict, results: Mapping[str, str]) -> Verdict:
    """Names the rows at fault, given each one's own result. It never opens a closed gate."""
    known = {id: results[id] for id in verdict.matrix_rows if id in results}
    if all(result == "success" for result in known.values()):
        return verdict
    passed = list(verdict.passed)
    problems = dict(verdict.problems)
    for id, result in known.items():
        if result == "success":
            passed.append(id)
            del problems[id]
        else:
            problems[id] = _RESULTS.get(result, "failed")
    return Verdict(tuple(passed), problems)


def _matrix_of_each_row(outputs: Any) -> dict[str, str]:
    try:
        groups = json.loads(outputs.get("groups") or "{}")
        matrix_of = {}
        for matrix, chosen in groups.items():
            for id in chosen["jobs"]:
                matrix_of[id] = matrix
        return matrix_of
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        message = "the select job's output 'groups' is damaged"
        raise InputError(message, place="NEEDS", hint="Run `ci-matrix generate`.") from error


def _parse_needs(text: str) -> dict[str, dict[str, Any]]:
    try:
        return {id.lower(): dict(job) for id, job in json.loads(text).items()}
    except (ValueError, AttributeError, TypeError) as error:
        hint = "This command is for the gate job, which sets NEEDS to ${{ toJSON(needs) }}."
        raise InputError("does not hold the results of jobs", place="NEEDS", hint=hint) from error


def _problem(needs: Mapping[str, Mapping[str, Any]], id: str) -> str | None:
    job = needs.get(id.lower(), {})
    result = str(job.get("result"))
    if result == "success":
        return None
    return _RESULTS.get(result, "is missing")


def _ids(outputs: Any, name: str) -> list[str]:
    try:
        ids = json.loads(outputs[name])
    except (ValueError, KeyError, TypeError):
        ids = None
    if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids):
        message = f"the select job's output {name!r} is not a list of jobs"
        raise InputError(message, place="NEEDS", hint="Run `ci-matrix generate`.")
    return ids
