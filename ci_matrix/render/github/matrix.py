"""Several jobs as one job with a matrix, and which jobs are alike enough for that."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ci_matrix.model.expressions import EMBEDDED
from ci_matrix.model.resolved import ResolvedJob
from ci_matrix.render.github.jobs import Keys, UsersStep
from ci_matrix.render.github.rows import Rows, Values, embedded
from ci_matrix.render.yaml_text import OneLine

# Each row may have its own value for these keys. The others must be the same in all rows.
_PER_ROW_IN_JOB = {"runs-on": "runner", "timeout-minutes": "timeout"}
_PER_ROW_IN_STEP = ("name", "run", "working-directory")
_TABLES_IN_STEP = ("with", "env")
_SHARD_VARIABLES = ("CI_MATRIX_SHARD", "CI_MATRIX_SHARDS", "CI_MATRIX_SMOKE")
_LONG_SCRIPT = 10_000  # a column's name may be longer than its value, and a script has a limit
_FEW_SHARDS = 4


@dataclass(frozen=True)
class Member:
    """A job as it would be written by itself."""

    job: ResolvedJob
    keys: Keys
    steps: list[Keys]

    @property
    def variables(self) -> dict[str, object]:
        env = self.keys["env"] if isinstance(self.keys["env"], dict) else {}
        return {name: value for name, value in env.items() if name not in _SHARD_VARIABLES}

    def reads(self, pattern: str) -> bool:
        """Whether an expression that the user wrote for this job names such a context."""
        return any(re.search(rf"(?i)(?<![\w.'-])(?:{pattern})\b", text) for text in self._users_expressions)

    @cached_property
    def _users_expressions(self) -> list[str]:
        steps = [step for step in self.steps if isinstance(step, UsersStep)]
        written = [steps, self.variables, self.keys["runs-on"], self.job.written.github]
        conditions = [str(step["if"]) for step in steps if "if" in step]
        return [*_expressions_in(written), *conditions]


def shape_of(member: Member) -> Hashable:
    """The same for jobs that can share a matrix. Our own steps may differ, as a row can skip them."""
    job = member.job
    fixed_keys = {}
    for key, value in member.keys.items():
        may_differ = key in _PER_ROW_IN_JOB and "${{" not in str(value)
        if key not in ("name", "strategy", "env") and not may_differ:
            fixed_keys[key] = value
    fixed_variables = []
    for name, text in sorted(member.variables.items()):
        if not _can_export(name, text):
            fixed_variables.append((name, _outline(text)))
    users_steps = [_step_shape(step) for step in member.steps if isinstance(step, UsersStep)]
    shards = job.shards if job.shards > _FEW_SHARDS or member.reads("matrix") else None
    return repr((job.kind, bool(job.container), shards, fixed_keys, fixed_variables, users_steps))


def as_matrix(id: str, members: Sequence[Member]) -> tuple[Keys, list[Keys]]:
    """The keys and the steps of the one job."""
    rows = Rows(len(members))
    rows.column({row: member.job.id for row, member in enumerate(members)}, "id")
    rows.column({row: member.job.name for row, member in enumerate(members)}, "name")
    releases = {row: member.variables.get("CI_MATRIX_CUDA", "") for row, member in enumerate(members)}
    if len(set(releases.values())) > 1 and "${{" not in str(releases):
        rows.column(releases, "cuda")
    keys = dict(members[0].keys)
    for key, column in _PER_ROW_IN_JOB.items():
        values = {row: member.keys[key] for row, member in enumerate(members)}
        if len(set(map(repr, values.values()))) > 1:
            keys[key] = embedded(rows.column(values, column))
    keys["name"], shard_variables = _shards(rows, [member.job for member in members])
    variables, first_steps = _variables(rows, members)
    steps = first_steps + _steps(rows, members)

    most_shards = max(member.job.shards for member in members)
    matrix: Keys = {"row": rows.lines()}
    if most_shards > 1:
        matrix["shard"] = tuple(range(1, most_shards + 1))
    matrix["exclude"] = embedded(f"{choice_in(id)}.exclude")
    keys = {key: value for key, value in keys.items() if key not in ("strategy", "env")}
    keys["strategy"] = {"fail-fast": False, "matrix": matrix}
    keys["env"] = shard_variables | variables
    return keys, steps


def choice_in(id: str) -> str:
    """The expression for what the select job chose in a matrix."""
    return f"fromJSON(needs.select.outputs.groups).{id}"


def _shards(rows: Rows, jobs: Sequence[ResolvedJob]) -> tuple[str, dict[str, object]]:
    """The checks' name, and the variables that tell a job which shard it is."""
    name = "${{ matrix.row.name }}"
    is_smoke = "contains(fromJSON(needs.select.outputs.smoke), matrix.row.id)"
    has_smoke = any(job.smoke for job in jobs)
    variables: dict[str, object] = {}
    if has_smoke:
        variables["CI_MATRIX_SMOKE"] = embedded(f"{is_smoke} && '1' || ''")
    if all(job.shards == 1 for job in jobs):
        return name, variables
    count = rows.column({row: job.shards for row, job in enumerate(jobs)}, "shards")
    variables["CI_MATRIX_SHARD"] = "${{ matrix.shard }}"
    variables["CI_MATRIX_SHARDS"] = embedded(f"{is_smoke} && 1 || {count}" if has_smoke else count)
    if all(job.shards > 1 for job in jobs):
        return name + " (shard ${{ matrix.shard }})", variables
    suffix = embedded(f"{count} > 1 && format(' (shard {{0}})', matrix.shard) || ''")
    return name + suffix, variables


def _variables(rows: Rows, members: Sequence[Member]) -> tuple[dict[str, object], list[Keys]]:
    """The job's `env`, and a step for the variables that only some rows have: empty is not unset."""
    each = [member.variables for member in members]
    common = {}
    for name in each[0]:
        if all(name in variables for variables in each):
            values = {row: variables[name] for row, variables in enumerate(each)}
            common[name] = rows.shared(values, name.removeprefix("CI_MATRIX_"))
    assignments = {}
    for row, variables in enumerate(each):
        lines = [f"{name}={value}" for name, value in variables.items() if name not in common]
        assignments[row] = "\n".join(lines)
    if not any(assignments.values()):
        return common, []
    column = rows.column(assignments, "env")
    step = {"name": "Set the row's own variables", "if": column, "run": 'echo "$ROW" >>"$GITHUB_ENV"'}
    if members[0].job.machine.os == "windows":  # There, bash may not be on PATH yet.
        step["run"] = "$env:ROW | Out-File $env:GITHUB_ENV -Append -Encoding utf8"
        step["shell"] = "powershell"
    return common, [{**step, "env": OneLine(ROW=embedded(column))}]


def _can_export(name: str, value: object) -> bool:
    """Whether a step can set the variable through GITHUB_ENV, to the same effect."""
    is_plain = isinstance(value, str) and value.isprintable() and "${{" not in value
    return is_plain and not re.match(r"(?i)GITHUB_|RUNNER_|ACTIONS_|NODE_OPTIONS$|PATH$|ROW$", name)


def _steps(rows: Rows, members: Sequence[Member]) -> list[Keys]:
    aligned = _aligned(members)
    steps = [_shared_step(rows, versions) for versions in aligned]
    # The conditions come last, when a column that a step needs anyway can serve as one.
    for index, versions in enumerate(aligned):
        if len(versions) < len(members):
            step = steps[index]
            first = next(iter(versions.values()))
            condition = rows.condition(versions, _label(first), str(step))
            if own := step.get("if"):
                if "||" in own:
                    own = f"({own})"
                condition = f"{own} && {condition}"
            other_keys = {key: value for key, value in step.items() if key != "if"}
            steps[index] = {"name": step["name"], "if": condition, **other_keys}
    return steps


def _aligned(members: Sequence[Member]) -> list[dict[int, Keys]]:
    """One list of steps that holds each row's in their order. An item has that step of each row."""
    shapes: list[str] = []
    aligned: list[dict[int, Keys]] = []
    longest_first = sorted(enumerate(members), key=lambda pair: -len(pair[1].steps))
    for row, member in longest_first:
        position = 0
        for step in member.steps:
            shape = _step_shape(step)
            if shape in shapes[position:]:
                position = shapes.index(shape, position)
            else:
                shapes.insert(position, shape)
                aligned.insert(position, {})
            aligned[position][row] = step
            position += 1
    return aligned


def _shared_step(rows: Rows, versions: Mapping[int, Keys]) -> Keys:
    first = next(iter(versions.values()))
    shared = dict(first)
    # The name comes last, as it may repeat words of the script.
    for key, value in reversed(first.items()):
        values = {row: step[key] for row, step in versions.items()}
        if key in _PER_ROW_IN_STEP:
            shared[key] = rows.shared(values, _label(first))
        elif key in _TABLES_IN_STEP and isinstance(value, dict):
            items = {name: _shared_item(rows, values, name, first) for name in value}
            shared[key] = type(value)(items)
    return shared


def _shared_item(rows: Rows, tables: Mapping[int, Keys], name: str, step: Keys) -> object:
    values: Values = {row: table[name] for row, table in tables.items()}
    is_artifact = name == "name" and "-artifact@" in str(step.get("uses"))
    return rows.shared(values, "artifact" if is_artifact else name)


def _label(step: Keys) -> str:
    """What to call a column that belongs to the step."""
    return re.sub(r"\b(?:the|an?) ", "", step.get("name") or "step")


def _step_shape(step: Keys) -> str:
    shape: Keys = {}
    for key, value in step.items():
        if key in _TABLES_IN_STEP and isinstance(value, dict):
            shape[key] = {name: _outline(item) for name, item in value.items()}
        elif key == "run" and isinstance(step, UsersStep):
            # Scripts are alike when each line starts the same program.
            programs = [line.split()[:1] for line in value.split("\n")]
            shape[key] = value if len(value) > _LONG_SCRIPT else (programs, _outline(value))
        elif key in _PER_ROW_IN_STEP and (key != "name" or isinstance(step, UsersStep)):
            shape[key] = _outline(value)
        else:
            shape[key] = value
    return repr(shape)


def _outline(value: object) -> object:
    """What rows must agree on in a value that is otherwise their own."""
    if isinstance(value, str):
        return EMBEDDED.findall(value)
    return "number" if type(value) is int else repr(value)


def _expressions_in(value: object) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [found for item in value for found in _expressions_in(item)]
    return EMBEDDED.findall(value) if isinstance(value, str) else []
