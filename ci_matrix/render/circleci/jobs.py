"""One resolved job as a job on CircleCI."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ci_matrix.catalog import Combination, RunnerImage, machine_image
from ci_matrix.model import actions, commands
from ci_matrix.model.parts import Cache, Step
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.render.passthrough import with_extra_keys
from ci_matrix.render.step_names import name_of
from ci_matrix.system.service import bash_exports

Keys = dict[str, Any]

CONDITIONS = {"success()": "on_success", "always()": "always", "failure()": "on_fail"}
# PATH keeps what earlier steps put in front of it, as on GitHub. The others are read-only in bash.
_NOT_EXPORTED_AGAIN = ("PATH", "BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID")
_EXECUTORS = ("machine", "docker", "macos", "executor")  # a job may have only one
_ARTIFACTS = ".ci-matrix/ci-matrix-artifacts"
_DIAGNOSTICS = ".ci-matrix/diagnostics"
_OBJECTS = ".ci-matrix/ci-matrix-objects"
_RESULTS = ".ci-matrix/results"
# CircleCI hands secrets and settings over as variables, so these expressions have a counterpart.
VARIABLE = re.compile(r"\$\{\{\s*(?:secrets|vars|env)\.([A-Za-z_]\w*)\s*\}\}")
_SHARD_PARAMETERS = {"CI_MATRIX_SHARD": "shard", "CI_MATRIX_SHARDS": "shards", "CI_MATRIX_SMOKE": "smoke"}


def hosted_counterpart(pipeline: Pipeline, job: ResolvedJob) -> RunnerImage | None:
    """Find CircleCI's plainest class with the same GPU, for a GPU runner that has only a GitHub label."""
    machine = job.machine
    is_named = _is_self_hosted(machine.labels) or "resource_class" in job.written.circleci
    if not machine.gpu or (machine.image and machine.image.resource_class) or is_named:
        return None
    wanted = ("circleci", machine.os, machine.cpu, machine.gpu.name)
    alike = [
        each for each in pipeline.catalog.images if (each.provider, each.os, each.cpu, each.gpu) == wanted
    ]
    return min(alike, key=lambda image: len(image.label), default=None)


def _is_self_hosted(labels: tuple[str, ...]) -> bool:
    if len(labels) != 1:
        return False
    [label] = labels
    return label.count("/") == 1 and "${{" not in label


def executor(pipeline: Pipeline, job: ResolvedJob) -> Keys | None:
    """Choose the executor, or None if CircleCI has no such machine. The job's `circleci` keys come first."""
    if not job.written.circleci.keys().isdisjoint(_EXECUTORS):
        return {}
    labels = job.machine.labels
    image = hosted_counterpart(pipeline, job) or job.machine.image
    if chosen := job.written.circleci.get("resource_class"):
        labels = (str(chosen),)
        image = pipeline.catalog.image(str(chosen))
        if not image and not _is_self_hosted(labels):
            image = job.machine.image
    if image and image.resource_class:
        name = machine_image(pipeline.catalog, replace(job.combination or Combination(), runner=image.label))
        return {"machine": {"image": name}, "resource_class": image.resource_class}
    return {"machine": True, "resource_class": labels[0]} if _is_self_hosted(labels) else None


def job_definition(pipeline: Pipeline, job: ResolvedJob) -> Keys:
    has_shards = job.shards > 1 or job.smoke
    fixed = {"CI_MATRIX_SHARD": "1", "CI_MATRIX_SHARDS": "1", "CI_MATRIX_DIAGNOSTICS_DIR": _DIAGNOSTICS}
    defaults = {"shard": "1", "shards": "1", "smoke": ""}
    parameters = {name: {"type": "string", "default": value} for name, value in defaults.items()}
    shard = {variable: f"<< parameters.{name} >>" for variable, name in _SHARD_PARAMETERS.items()}
    keys: Keys = {"parameters": parameters} if has_shards else {}
    keys |= executor(pipeline, job) or {}
    if job.machine.os == "windows":
        keys["shell"] = "bash.exe"
    environment = fixed | _as_text(actions.environment_of(job))
    if has_shards:
        environment |= shard
    keys["environment"] = environment
    keys["steps"] = list(_steps(pipeline, job))
    extra = {key: value for key, value in job.written.circleci.items() if key != "context"}
    return with_extra_keys(keys, extra, reserved=("steps", "parameters", "parallelism"))


def _steps(pipeline: Pipeline, job: ResolvedJob) -> Iterator[Keys | str]:
    yield (
        {"checkout": {"method": "full"}}
        if pipeline.project.checkout.get("fetch-depth") == "0"
        else "checkout"
    )
    if (submodules := pipeline.project.checkout.get("submodules", "false")) != "false":
        script = "git submodule update --init"
        if submodules == "recursive":
            script += " --recursive"
        yield _run(job, script, name="Check out the submodules")
    todo = actions.actions_of(pipeline, job)
    needs_python = any(isinstance(action, actions.SetUpPython) for action in todo)
    if needs_python and actions.SetUpTool() not in todo:
        todo.insert(len(job.machine.setup), actions.SetUpTool())  # here it is the tool that fetches Python
    for action in todo:
        yield from _steps_for(pipeline, job, action)
    for cache in job.written.caches:
        key = _cache_keys(job, cache)[0]
        paths = [_text(path) for path in cache.paths]
        yield {"save_cache": {"key": key, "paths": paths}}
    advice = actions.reproduce_script(pipeline, job)
    yield {"run": {"name": "How to reproduce", "command": advice, "when": "on_fail"}}
    yield {"store_artifacts": {"path": _DIAGNOSTICS}}


def _steps_for(pipeline: Pipeline, job: ResolvedJob, action: actions.Action) -> Iterator[Keys | str]:
    match action:
        case actions.SetUpTool():
            yield "set-up-ci-matrix"
        case actions.SetUpPython(version):
            make = commands.MakePythonEnvironment(version)
            yield _run(job, make.script, name=make.title)
        case actions.Download():
            yield {"attach_workspace": {"at": _ARTIFACTS}}
        case actions.Upload(id):
            yield {"persist_to_workspace": {"root": _ARTIFACTS, "paths": [f"{id}.tar"]}}
            yield {"store_artifacts": {"path": f"{_ARTIFACTS}/{id}.tar"}}
        case actions.UploadKept(id):
            yield {"store_artifacts": {"path": f"{_ARTIFACTS}/kept/{id}", "destination": "kept"}}
        case Cache() | actions.RestoreObjects() | actions.SaveObjects():
            yield _cache_step(pipeline, job, action)
        case commands.KernelSuite():
            script = _inside(job, Step(f"{action.script} --junit {_RESULTS}/kernels.xml"))
            yield _run(job, script, name=action.title)
            yield {"store_test_results": {"path": _RESULTS}}
        case commands.Command():
            script = action.script if action.on_host else _inside(job, Step(action.script))
            exports = "".join(_export(name, value) for name, value in action.env.items())
            yield _run(job, exports + script, name=action.title, when="always" if action.always else None)
        case Step():
            yield _users_step(job, action)
        case _:
            raise NotImplementedError(action)


def _export(name: str, value: str) -> str:
    """A line of shell, since CircleCI expands no variable under `environment`."""
    words = []
    for index, piece in enumerate(VARIABLE.split(value)):
        is_variable = index % 2 == 1
        if piece:
            words.append(f'"${piece}"' if is_variable else shlex.quote(piece))
    return f"export {name}={''.join(words)}\n"


def _users_step(job: ResolvedJob, step: Step) -> Keys:
    script = step.run or ""
    if job.container and not step.on_host:
        script = _inside(job, step)
    elif step.shell == "sh":
        script = shlex.join(["sh", "-ec", script])
    elif job.machine.os == "windows":
        script = f"set -eo pipefail\n{script}"
    if not job.container:
        # BASH_ENV is read after the step's variables are set, so what `cuda install` put there would win.
        names = [name for name in step.env if name not in _NOT_EXPORTED_AGAIN]
        variables = {name: str(step.env[name]) for name in names}
        script = "\n".join([*bash_exports(variables, ()), script])
    keys = _run(
        job,
        script,
        name=name_of(step),
        working_directory=step.directory,
        environment=_as_text({name: str(value) for name, value in step.env.items()}),
        when=step.condition and CONDITIONS[step.condition],
    )
    return {"run": with_extra_keys(keys["run"], step.circleci, reserved=("command",))}


def _run(job: ResolvedJob, script: str, **optional: object) -> Keys:
    # By default CircleCI kills a step that prints nothing for ten minutes, as a long compile may.
    keys = {**optional, "command": script, "no_output_timeout": f"{job.timeout}m"}
    step = {}
    for key, value in keys.items():
        if value:
            step[key] = _text(value) if isinstance(value, str) else value
    return {"run": step}


def _inside(job: ResolvedJob, step: Step) -> str:
    script = step.run or ""
    if not job.container:
        return script
    interpreter = ["sh", "-ec"] if step.shell == "sh" else ["bash", "-eo", "pipefail", "-c"]
    return actions.in_container(shlex.join([*interpreter, script]), step.env)


def _cache_step(
    pipeline: Pipeline, job: ResolvedJob, action: Cache | actions.RestoreObjects | actions.SaveObjects
) -> Keys:
    if isinstance(action, Cache):
        return {"restore_cache": {"keys": _cache_keys(job, action)}}
    # CircleCI shares caches between branches, and matches a key by its start. No branch has `..` in it.
    branches = ["{{ .Branch }}", _text(pipeline.project.default_branch)]
    keys = [f"objects..{job.id}..{branch}.." for branch in branches]
    step: Keys = {"restore_cache": {"keys": keys}}
    if isinstance(action, actions.SaveObjects):
        step = {"save_cache": {"key": keys[0] + "{{ .Revision }}", "paths": [_OBJECTS]}}
    return {"unless": {"condition": "<< pipeline.git.tag >>", "steps": [step]}}


def _cache_keys(job: ResolvedJob, cache: Cache) -> list[str]:
    prefix = actions.cache_prefix(job, cache, "<< parameters.shard >>")
    checksums = [f'{{{{ checksum "{_text(name)}" }}}}' for name in cache.key_files]
    version = "-".join(checksums) or "{{ .Revision }}"
    return [prefix + version, prefix]


def _as_text(variables: dict[str, str]) -> dict[str, str]:
    return {name: _text(value) for name, value in variables.items()}


def _text(value: str) -> str:
    """CircleCI substitutes what follows `<<`, in a heredoc too."""
    return value.replace("<<", r"\<<")
