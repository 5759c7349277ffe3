"""A row's variables, actions and commands, in order, with local scripts and actions followed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ci_matrix.audit import shell
from ci_matrix.audit.documents import Place, Text, WorkflowError, as_list, as_mapping
from ci_matrix.audit.machines import Machine
from ci_matrix.audit.repository import Repository
from ci_matrix.audit.rows import Row, declared_defaults
from ci_matrix.audit.values import UNKNOWN, Contexts, Known, as_placed_text, fill, resolve, truth

MOST_STATEMENTS = 20_000
_MOST_NESTED = 5
_SCRIPT = re.compile(r"""(?:^|(?<=[\s"'=]))([^\s"'=;&|]+\.(?:sh|bash|ps1|bat|cmd))["']?(?![\w.])([^;&|]*)""")
_NOT_A_CALL = re.compile(r"(sudo )?(echo|printf|chmod|cat|cp|mv|rm|ls|git|sed|wget|curl|shellcheck)\b[^&;]*$")
_EXPORTING_GROUP = re.compile(r"[})] *>>.*GITHUB_ENV")
_EXIT = re.compile(r"(^|[;&|{] *)(exit|exit 0|exit /b 0|return|return 0) *($|[;}])")

Variables = dict[str, Text]


class Setting(NamedTuple):
    name: str
    value: Text
    certain: bool


class Action(NamedTuple):
    uses: Text
    inputs: Variables
    certain: bool


class Command(NamedTuple):
    text: Text
    variables: Variables
    certain: bool
    has_unread_script: bool = False
    may_fail: bool = False  # and the job goes on


Event = Setting | Action | Command


class _Scope(NamedTuple):
    contexts: Contexts
    certain: bool = True
    folder: str = ""
    inside: tuple[Path, ...] = ()  # the actions and scripts that are being read


class _ScriptRun(NamedTuple):
    events: list[Event]
    variables: Variables
    exported: Variables


ScriptRuns = dict[tuple[object, ...], _ScriptRun]


@lru_cache(maxsize=256)
def _words_in(script: str) -> frozenset[str] | None:
    """The names that a script may use. None if it calls another script, which may use any."""
    if any(_script_call(statement.text) for statement in shell.statements(script)):
        return None
    return frozenset(re.findall(r"\w+", script.lower()))


@lru_cache(maxsize=16384)
def _script_call(command: str) -> re.Match[str] | None:
    return None if _NOT_A_CALL.match(command) else _SCRIPT.search(command)


def _forget_inner_assignments(command: Text, variables: Variables) -> Iterator[Event]:
    for name, is_powershell in shell.inner_assignments(command):
        variables[name] = Text(UNKNOWN, command.place)
        if is_powershell:  # the command's own clues cover bash's spelling
            yield Setting(name, variables[name], certain=False)


class StepReader:
    """An event is `certain` unless a condition that cannot be decided here guards it."""

    def __init__(self, repository: Repository, row: Row, machine: Machine, script_runs: ScriptRuns) -> None:
        self._script_runs = script_runs
        self._repository = repository
        self._row = row
        self._machine = machine
        self._place = row.places[-1]
        self._env: Variables = {}
        self._statements = 0

    def events(self) -> Iterator[Event]:
        row = self._row
        runner = self._machine.runner_context()
        self._env = {}
        for name, value in runner.items():
            self._env[f"RUNNER_{name.upper()}"] = Text(value, self._place)
        self._env["GITHUB_WORKSPACE"] = Text(".", self._place)
        self._env["GITHUB_PATH"] = Text("GITHUB_PATH", self._place)
        folder = ""
        for level in (row.workflow, as_mapping(row.job.get("container")), row.job):
            variables = self._variables(level.get("env"), row.contexts)
            self._env |= variables
            yield from (Setting(name, value, True) for name, value in variables.items())
            defaults = as_mapping(level.get("defaults"))
            folder = as_mapping(defaults.get("run")).get("working-directory", folder)

        contexts = {**row.contexts, "runner": Known(runner, partial=True)}
        scope = _Scope(contexts, folder=str(resolve(folder, contexts)))
        yield from self._steps(row.job.get("steps"), scope, {})

    def _variables(self, written: Any, contexts: Contexts) -> Variables:
        values = as_mapping(resolve(written, contexts))
        return {name: as_placed_text(value, self._place) for name, value in values.items()}

    def _steps(self, steps: Any, scope: _Scope, outer_env: Variables) -> Iterator[Event]:
        # A cache may always miss, so the steps that fill it must work.
        cache_miss = Known({"outputs": Known({"cache-hit": ""}, partial=True)}, partial=True)
        mappings = [as_mapping(step) for step in as_list(steps)]
        ids = [step["id"] for step in mappings if isinstance(step.get("id"), str)]
        outcomes = Known(dict.fromkeys(ids, cache_miss), partial=True)
        contexts = {**scope.contexts, "steps": outcomes}
        for step in mappings:
            self._count_statement()
            env = self._env | outer_env
            contexts["env"] = Known(env, partial=True)
            own_env = self._variables(step["env"], contexts) if "env" in step else {}
            env |= own_env
            runs = truth(step.get("if"), contexts)
            if runs is False:
                continue

            may_fail = truth(step.get("continue-on-error", False), contexts) is not False
            certain = scope.certain and runs is True and not may_fail
            folder = resolve(step.get("working-directory", scope.folder), contexts)
            inner = _Scope(dict(contexts), certain, str(folder), scope.inside)
            yield from (Setting(name, value, certain) for name, value in own_env.items())
            if isinstance(step.get("uses"), Text):
                events = self._action(step, inner, outer_env | own_env)
            elif isinstance(step.get("run"), Text):
                events = self._script(step["run"], inner, env)
            else:
                continue
            for event in events:
                yield event._replace(may_fail=True) if may_fail and isinstance(event, Command) else event
            if "cibuildwheel" in str(step.get("uses") or step.get("run")):
                yield from self._cibuildwheel_hooks(inner, env)

    def _action(self, step: dict[str, Any], scope: _Scope, env: Variables) -> Iterator[Event]:
        uses: Text = step["uses"]
        inputs = self._variables(step.get("with"), scope.contexts)
        path = self._local_action(uses)
        action = as_mapping(self._repository.document(path)) if path else {}
        steps = as_mapping(action.get("runs")).get("steps")
        if not path or not steps or path in scope.inside or len(scope.inside) >= _MOST_NESTED:
            yield Action(uses, inputs, scope.certain)
            return
        inputs = self._variables(declared_defaults(action.get("inputs")), {}) | inputs
        github = Known({"workspace": ".", "action_path": str(uses)}, partial=True)
        contexts = {**scope.contexts, "inputs": Known(inputs), "github": github}
        inner = _Scope(contexts, scope.certain, inside=(*scope.inside, path))
        yield from self._steps(steps, inner, env | {"GITHUB_ACTION_PATH": uses})

    def _local_action(self, uses: str) -> Path | None:
        if not uses.startswith("./"):
            return None
        return self._repository.file("action.yml", uses) or self._repository.file("action.yaml", uses)

    def _cibuildwheel_hooks(self, scope: _Scope, env: Variables) -> Iterator[Event]:
        """It runs them for some of its wheels, and with variables of its own."""
        inner = _Scope(scope.contexts, False, scope.folder, scope.inside)
        for hook in ("CIBW_BEFORE_ALL", "CIBW_BEFORE_BUILD"):
            for_this_system = f"{hook}_{self._machine.os}".upper()
            script = env.get(for_this_system) or env.get(hook)
            if script:
                yield from self._script(script, inner, {})

    def _script(self, script: Text, scope: _Scope, variables: Variables) -> Iterator[Event]:
        branches = shell.Branches()
        path, first_line = script.place
        unsure = scope._replace(certain=False)
        has_exporting_group = bool(_EXPORTING_GROUP.search(script))
        for offset, kind, written in shell.statements(script):
            self._count_statement()
            runs = branches.runs
            if kind in ("then", "else", "open", "close"):
                branches.follow(kind, "")
                continue
            if runs is False and kind in ("command", "guarded"):
                continue
            line = first_line + offset if script.is_block else first_line
            text = fill(Text(written, Place(path, line)), scope.contexts)
            if kind in ("if", "elif"):
                branches.follow(kind, shell.substitute(text, variables))
                continue
            certain_here = runs is True and kind == "command"
            if ("exit" in text or "return" in text) and _EXIT.search(text):
                branches.leave(certain_here and bool(_EXIT.match(text)))
            inner = scope if certain_here else unsure
            if assigned := shell.assignment(text, has_exporting_group):
                value = shell.substitute(Text(assigned.value, text.place, text.parts), variables)
                unknown = Text(UNKNOWN, text.place)
                variables[assigned.name] = value if certain_here else unknown
                if assigned.for_later_steps:
                    self._env[assigned.name] = value if inner.certain else unknown
                yield Setting(assigned.name, value, inner.certain)
                continue
            yield from self._command(shell.substitute(text, variables), inner, variables)
            yield from _forget_inner_assignments(text, variables)

    def _command(self, text: Text, scope: _Scope, variables: Variables) -> Iterator[Event]:
        call = _script_call(text)
        if not call:
            yield Command(text, variables, scope.certain)
            return
        name = call[1].replace(UNKNOWN, "?")
        folder = scope.folder.replace(UNKNOWN, "?")
        path = self._repository.file(name, folder) or self._repository.file(name)
        if path in scope.inside or len(scope.inside) >= _MOST_NESTED:
            path = None
        yield Command(text, variables, scope.certain, has_unread_script=not path)
        if not path:
            return

        is_sourced = text.startswith(("source ", ". ", "call ")) or path.suffix == ".ps1"
        own = variables if is_sourced else dict(variables)
        for number, word in enumerate(call[2].split()[:9], start=1):
            own[str(number)] = Text(shell.unquote(word), text.place, text.parts)
        inner = _Scope({}, scope.certain, scope.folder, (*scope.inside, path))
        yield from self._script_file(self._repository.script(path), inner, own)

    def _script_file(self, script: Text, scope: _Scope, variables: Variables) -> list[Event]:
        """Many rows call a script with the same values, so it is read once for each set of them."""
        words = _words_in(script)
        if words is None:
            return list(self._script(script, scope, variables))
        used = {name: value for name, value in variables.items() if name.lower() in words}
        settings = [(name, value, value.place) for name, value in used.items()]
        key = (script.place, scope.certain, *settings)
        if key not in self._script_runs:
            outer_env = self._env
            self._env = {}
            events = list(self._script(script, scope, used))
            self._script_runs[key] = _ScriptRun(events, used, self._env)
            self._env = outer_env
        run = self._script_runs[key]
        variables |= run.variables
        self._env |= run.exported
        return run.events

    def _count_statement(self) -> None:
        self._statements += 1
        if self._statements > MOST_STATEMENTS:
            message = f"the job, with its actions and scripts, has more than {MOST_STATEMENTS:,} statements"
            raise WorkflowError(message, self._place, rule="limit", hint="Split the job.")
