"""The rows of a job's matrix, by GitHub's rules for `include` and `exclude`."""

import itertools
import math
from typing import Any

from ci_matrix.audit.documents import Place, WorkflowError, as_list, as_mapping
from ci_matrix.audit.values import is_unknown

MOST_ROWS = 256  # GitHub's limit
_MOST_COMPARISONS = 500_000


def expand(matrix: Any, place: Place) -> list[dict[str, Any]] | None:
    """Return a matrix's rows, or None if only a run can tell them."""
    if matrix is None:
        return [{}]
    if not isinstance(matrix, dict) or any(map(is_unknown, matrix.values())):
        return None
    axes = {}
    for name, values in matrix.items():
        if name not in ("include", "exclude"):
            axes[name] = values if isinstance(values, list) else [values]
    excluded = [entry for entry in as_list(matrix.get("exclude")) if as_mapping(entry)]
    originals = _product(axes, excluded, place) if axes else []

    added = []
    for entry in map(as_mapping, as_list(matrix.get("include"))):
        on_axes = {name: value for name, value in entry.items() if name in axes}
        off_axes = {name: value for name, value in entry.items() if name not in axes}
        extended = [row for row in originals if _matches(on_axes, row)]
        for row in extended:
            row.update(off_axes)
        if not extended:
            added.append(entry)
        if len(originals) + len(added) > MOST_ROWS:
            raise _too_many_rows(place)
    return originals + added


def _product(axes: dict[str, list[Any]], excluded: list[Any], place: Place) -> list[dict[str, Any]]:
    rows = []
    for tried, values in enumerate(itertools.product(*axes.values())):
        if tried * len(excluded) > _MOST_COMPARISONS:
            size = math.prod(map(len, axes.values()))
            message = f"the matrix has {size:,} rows before its exclusions, which is too many to go through"
            raise WorkflowError(message, place, rule="limit", hint="List the rows under include.")
        row = dict(zip(axes, values, strict=True))
        if not any(_matches(entry, row) for entry in excluded):
            rows.append(row)
        if len(rows) > MOST_ROWS:
            raise _too_many_rows(place)
    return rows


def _matches(pattern: Any, value: Any) -> bool:
    """A mapping matches one that has at least its keys."""
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(
            _matches(item, value.get(key)) for key, item in pattern.items()
        )
    return bool(pattern == value)


def _too_many_rows(place: Place) -> WorkflowError:
    message = f"the matrix has more than {MOST_ROWS} rows, which GitHub refuses"
    return WorkflowError(message, place, rule="matrix-too-large", hint="Exclude rows, or split the job.")
