"""Choosing rows in a workflow's matrices, as GitHub evaluates a job's `if` only for the whole matrix."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from ci_matrix.ciflow.approval import Choice
from ci_matrix.errors import InputError
from ci_matrix.selection.layout import WORKFLOW_FOLDER, Workflow, workflow_file
from ci_matrix.selection.ruleset import Ruleset
from ci_matrix.system.text import read_user_text

Matrices = dict[str, dict[str, Any]]  # each one's `strategy.matrix`, by its job's id


def read_matrices(root: Path, workflow: Workflow) -> Matrices:
    """Read the matrices from the workflow's file and its parts, so that the rows are GitHub's own."""
    pattern = workflow_file(workflow).replace(".yml", "*.yml")
    paths = sorted((root / WORKFLOW_FOLDER).glob(pattern))
    try:
        return matrices_in(map(read_user_text, paths))
    except (yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        hint = "Run `ci-matrix generate`."
        raise InputError(f"the {workflow} workflow is damaged ({error})", hint=hint) from error


def matrices_in(workflows: Iterable[str]) -> Matrices:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    matrices = {}
    for text in workflows:
        if "outputs.groups" not in text:
            continue
        for id, job in yaml.load(text, loader)["jobs"].items():
            matrix = job.get("strategy", {}).get("matrix")
            if isinstance(matrix, dict) and "outputs.groups" in str(matrix.get("exclude")):
                matrices[id] = matrix
    return matrices


def choose_rows(ruleset: Ruleset, matrices: Matrices, choice: Choice) -> dict[str, dict[str, list[Any]]]:
    """Give each matrix the ids of the `jobs` that run, and the `exclude` that leaves out the rest."""
    chosen = set(choice.jobs)
    smoke = set(choice.smoke)
    # GitHub matches a part of a row, which keeps this output small. act compares whole rows.
    needs_whole_rows = os.environ.get("ACT") == "true"
    groups = {}
    for id, matrix in matrices.items():
        jobs = [row["id"] for row in matrix["row"] if row["id"] in chosen]
        exclude: list[dict[str, Any]] = []
        groups[id] = {"jobs": jobs, "exclude": exclude}
        if not jobs:
            continue  # The whole matrix is skipped.
        for row in matrix["row"]:
            pattern = row if needs_whole_rows else {"id": row["id"]}
            if row["id"] not in chosen:
                exclude.append({"row": pattern})
                continue
            shards = 1 if row["id"] in smoke else ruleset.by_id[row["id"]].shards
            for unused in matrix.get("shard", [])[shards:]:
                exclude.append({"row": pattern, "shard": unused})
    return groups
