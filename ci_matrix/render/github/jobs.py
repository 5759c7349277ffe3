"""One resolved job as the keys and steps of a job on GitHub Actions."""

from collections.abc import Iterator
from typing import Any

from ci_matrix.ciflow.checks import DOWNLOAD_STEP
from ci_matrix.errors import InputError
from ci_matrix.model import actions, commands
from ci_matrix.model.deliveries import delivering_jobs
from ci_matrix.model.entries import Job, Test
from ci_matrix.model.parts import Cache, Step
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.render.github.pinning import Pins
from ci_matrix.render.github.setup_action import SetUpAction
from ci_matrix.render.passthrough import with_extra_keys
from ci_matrix.render.step_names import name_of
from ci_matrix.render.yaml_text import Commented, OneLine

Keys = dict[str, Any]

MAX_SCRIPT = 21_000  # characters in one `run`
_ARTIFACTS = "${{ runner.temp }}/ci-matrix-artifacts"
_DIAGNOSTICS = "${{ runner.temp }}/ci-matrix-diagnostics"
_OBJECTS = "${{ runner.temp }}/ci-matrix-objects"
_OUR_KEYS = ("name", "needs", "if", "runs-on", "steps", "container", "uses")
_HAND_OVER_DAYS = 3  # long enough to re-run a failed test after a weekend
_NOT_FOR_RELEASES = "github.event_name != 'release' && !startsWith(github.ref, 'refs/tags/')"


class UsersStep(dict[str, Any]):
    """The keys of a step that the user wrote."""


class GitHubJobs:
    def __init__(self, pipeline: Pipeline, pins: Pins, set_up: SetUpAction) -> None:
        self._pipeline = pipeline
        self._pins = pins
        self._set_up = set_up
        self._delivering = delivering_jobs(pipeline)

    def keys(self, job: ResolvedJob) -> Keys:
        """All but the steps, and `needs` and `if`, which depend on the workflow's other jobs."""
        written = job.written
        permissions = {} if isinstance(written, Test) else written.permissions
        if job.machine.image and job.machine.image.provider != "github":
            message = f"{job.machine.image.label} is a resource class of CircleCI"
            raise InputError(message, hint="Add --provider circleci.")
        name = job.name
        strategy = None
        if job.shards > 1:
            name += " (shard ${{ matrix.shard }})"
            strategy = OneLine({"fail-fast": False, "matrix": OneLine(shard=_shards(job))})
        keys = {
            "name": name,
            "runs-on": runs_on(job.machine.labels),
            "timeout-minutes": job.timeout,
            "environment": written.environment if isinstance(written, Job) else None,
            "permissions": permissions and {"contents": "read", **permissions},
            "strategy": strategy,
            "env": _shard_variables(job) | actions.environment_of(job),
        }
        return with_extra_keys(_given(keys), written.github, reserved=_OUR_KEYS)

    def steps(self, job: ResolvedJob, *, build_may_have_failed: bool = False) -> list[Keys]:
        todo = actions.actions_of(self._pipeline, job)
        if build_may_have_failed:
            # The download then fails, so it comes before anything that takes time.
            download = actions.Download(job.needs)
            todo = [action for action in todo if action != download]
            todo.insert(len(job.machine.setup), download)
        steps = [self._pins.checkout(self._pipeline.project.checkout)]
        for action in todo:
            steps += self._steps(job, action)
        reproduce = actions.reproduce_script(self._pipeline, job)
        steps.append({"name": "How to reproduce", "if": "failure()", "run": reproduce})
        if any(isinstance(action, commands.VerifyToolkit) for action in todo):
            name = f"diagnostics-{job.id}{_shard_suffix(job)}"
            inputs: Keys = {"name": name, "path": _DIAGNOSTICS, "if-no-files-found": "ignore"}
            steps.append(_only_if("failure()", self._upload("Upload diagnostics", inputs)))
        return steps

    def proof_of_success(self, job: ResolvedJob) -> list[Keys]:
        """A test knows by the artifact that its row in a matrix of builds passed, so there must be one."""
        has_tests = bool(self._pipeline.tests_of[job.id])
        if not has_tests or actions.Upload(job.id) in actions.actions_of(self._pipeline, job):
            return []
        inputs: Keys = {"name": job.id, "path": "${{ runner.temp }}/passed"}
        return [
            {"name": "Note the success", "run": 'echo passed >"$RUNNER_TEMP/passed"'},
            self._upload("Tell the tests", inputs, briefly=True),
        ]

    def _steps(self, job: ResolvedJob, action: actions.Action) -> Iterator[Keys]:
        match action:
            case actions.SetUpTool():
                yield self._set_up.step(job.machine.os, job.machine.image)
            case actions.SetUpPython(version):
                yield self._pins.step("Set up Python", "actions/setup-python", {"python-version": version})
            case actions.Download(ids):
                several = {"pattern": f"{{{','.join(ids)}}}", "merge-multiple": True}
                wanted = several if len(ids) > 1 else {"name": ids[0]}
                inputs: Keys = {**wanted, "path": _ARTIFACTS}
                title = DOWNLOAD_STEP if job.kind == "test" else "Download the artifacts"
                yield self._pins.step(title, "actions/download-artifact", inputs)
            case actions.Upload(id):
                inputs = {"name": id, "path": f"{_ARTIFACTS}/{id}.tar"}
                yield self._upload("Upload the artifact", inputs, briefly=id not in self._delivering)
            case actions.UploadKept(id):
                inputs = {"name": f"kept-{id}{_shard_suffix(job)}", "path": f"{_ARTIFACTS}/kept/{id}"}
                inputs |= {"if-no-files-found": "ignore", "include-hidden-files": True}
                yield _only_if("always()", self._upload("Upload the test's files", inputs))
            case Cache() | actions.RestoreObjects() | actions.SaveObjects():
                yield self._cache(job, action) if isinstance(action, Cache) else self._objects(job, action)
            case commands.InstallToolkit(cached=True):
                yield from self._around_a_cache(action)
            case commands.Command():
                yield _command(job, action)
            case Step():
                yield self._users_step(job, action)
            case _:
                raise NotImplementedError(action)

    def _upload(self, title: str, inputs: Keys, *, briefly: bool = False) -> Keys:
        days = self._pipeline.project.retention_days
        retention = min(days, _HAND_OVER_DAYS) if briefly else days
        inputs = {**inputs, "overwrite": True, "retention-days": retention}
        return self._pins.step(title, "actions/upload-artifact", inputs)

    def _cache(self, job: ResolvedJob, cache: Cache) -> Keys:
        prefix = actions.cache_prefix(job, cache, "${{ matrix.shard }}")
        quoted = ["'{}'".format(pattern.replace("'", "''")) for pattern in cache.key_files]
        files = ", ".join(quoted)
        version = f"hashFiles({files})" if files else "github.sha"
        inputs = {
            "path": "\n".join(cache.paths),
            "key": f"{prefix}${{{{ {version} }}}}",
            "restore-keys": prefix,
        }
        uses = self._cache_action("actions/cache")
        return {"name": "Restore a cache", "if": _NOT_FOR_RELEASES, "uses": uses, "with": inputs}

    def _objects(self, job: ResolvedJob, action: actions.RestoreObjects | actions.SaveObjects) -> Keys:
        """GitHub shows a run only the entries of its own ref, its base and the default branch."""
        prefix = f"objects.{job.id}."  # An id has no dot, so one job's prefix is not another's.
        inputs = OneLine(path=_OBJECTS, key=prefix + "${{ github.run_id }}.${{ github.run_attempt }}")
        saving = isinstance(action, actions.SaveObjects)
        if saving:
            is_new = "steps._compiles.outputs.changed == 'true'"
            condition = f"{is_new} && {_NOT_FOR_RELEASES} && !github.event.pull_request.head.repo.fork"
            step = {"name": "Save the compiler cache", "if": condition}
        else:
            inputs["restore-keys"] = prefix
            step = {"name": "Restore the compiler cache", "if": _NOT_FOR_RELEASES}
        uses = self._cache_action("actions/cache/save" if saving else "actions/cache/restore")
        return {**step, "uses": uses, "with": inputs, "continue-on-error": True}

    def _around_a_cache(self, install: commands.InstallToolkit) -> Iterator[Keys]:
        """Saved straight after the install: later steps may fail, or change the toolkit."""
        wanted = f"{_NOT_FOR_RELEASES} && steps._toolkit.outputs.present == 'false'"
        missed = f"{wanted} && steps._toolkit_cache.outputs.cache-hit != 'true'"
        installed = "steps._toolkit_install.outputs.source != 'reused'"
        inputs = OneLine(key="${{ steps._toolkit.outputs.key }}", path="${{ steps._toolkit.outputs.paths }}")
        shared = {"with": inputs, "continue-on-error": True}
        key = commands.PrintToolkitCacheKey(install.toolkit)
        restore = self._cache_action("actions/cache/restore")
        save = self._cache_action("actions/cache/save")
        yield {"name": key.title, "id": "_toolkit", "run": key.script}
        yield {"name": "Restore CUDA", "if": wanted, "id": "_toolkit_cache", "uses": restore, **shared}
        yield {"name": install.title, "id": "_toolkit_install", "run": install.script}
        yield {"name": "Save CUDA", "if": f"{missed} && {installed}", "uses": save, **shared}

    def _cache_action(self, name: str) -> Commented:
        pin = self._pins.pinned(name)
        waiver = "zizmor: ignore[cache-poisoning] tags and releases skip this step"
        if isinstance(pin, Commented):
            return Commented(pin.value, f"{pin.comment} # {waiver}")
        return Commented(pin, waiver)

    def _users_step(self, job: ResolvedJob, step: Step) -> Keys:
        if step.run and len(step.run) > MAX_SCRIPT:
            message = (
                f"a step's script has {len(step.run):,} characters, and GitHub's limit is {MAX_SCRIPT:,}"
            )
            raise InputError(message, hint="Move it into a file.")
        is_inside = job.container and step.run and not step.on_host
        keys = {
            "name": name_of(step),
            "id": step.id,
            "if": step.condition,
            "uses": step.uses and self._pins.pinned(step.uses),
            "with": dict(step.inputs),
            "run": step.run,
            "shell": actions.shell_in_container(step) if is_inside else step.shell,
            "working-directory": step.directory,
            "env": dict(step.env),
        }
        return UsersStep(with_extra_keys(_given(keys), step.github, reserved=("run", "uses")))


def runs_on(labels: tuple[str, ...]) -> str | tuple[str, ...]:
    return labels[0] if len(labels) == 1 else labels


def _command(job: ResolvedJob, command: commands.Command) -> Keys:
    is_inside = job.container and not command.on_host
    keys = {
        "name": command.title,
        "id": isinstance(command, commands.ReportCompilerCache) and "_compiles",
        "if": command.always and "always()",
        "run": actions.in_container(command.script, command.env) if is_inside else command.script,
        "env": dict(command.env),
    }
    return _given(keys)


def _only_if(condition: str, step: Keys) -> Keys:
    return {"name": step["name"], "if": condition, **step}


def _shard_suffix(job: ResolvedJob) -> str:
    return "-${{ matrix.shard }}" if job.shards > 1 else ""


def _given(keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if value}


def is_listed(output: str, job: ResolvedJob) -> str:
    return f"contains(fromJSON(needs.select.outputs.{output}), '{job.id}')"


def _shards(job: ResolvedJob) -> tuple[int, ...] | str:
    every = tuple(range(1, job.shards + 1))
    if not job.smoke:
        return every
    is_smoke = is_listed("smoke", job)
    return f"${{{{ fromJSON({is_smoke} && '[1]' || '{list(every)}') }}}}"


def _shard_variables(job: ResolvedJob) -> dict[str, str]:
    """The workflow's own env holds the values for a job that is not sharded."""
    variables = {}
    count = str(job.shards)
    if job.smoke:
        is_smoke = is_listed("smoke", job)
        variables["CI_MATRIX_SMOKE"] = f"${{{{ {is_smoke} && '1' || '' }}}}"
        count = f"${{{{ {is_smoke} && 1 || {job.shards} }}}}"
    if job.shards > 1:
        variables |= {"CI_MATRIX_SHARD": "${{ matrix.shard }}", "CI_MATRIX_SHARDS": count}
    return variables
