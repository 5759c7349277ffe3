"""`ci-matrix run`: jobs one after another on this machine."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ci_matrix.catalog import Gpu
from ci_matrix.errors import CiMatrixError, FailureError, InputError
from ci_matrix.job.artifacts import archive_of, kept_folder, source_files
from ci_matrix.job.unpacking import DISPOSABLE_CHECKOUT, PersonalCheckout, describe_files
from ci_matrix.model.commands import InstallPackages, Keep, KernelSuite, StartContainer, StopContainer, Unpack
from ci_matrix.model.entries import shares_artifacts
from ci_matrix.model.evaluation import ExpressionError
from ci_matrix.model.parts import RunnerStep, Step
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.model.shipping import NOTES_FILE, STARTED_VARIABLE, BuildWheel, InspectBuild
from ci_matrix.run.job_runner import JobRunner
from ci_matrix.run.publishing import why_job_publishes, why_step_publishes
from ci_matrix.run.report import Outcome, describe, print_summary, title_of
from ci_matrix.run.schedule import LocalJob, LocalStep, steps_here, widened_for
from ci_matrix.run.workspace import (
    alone_in,
    copy_checkout,
    fresh_temp,
    leave_git_hook,
    record_last_build,
    unfinished_mark,
    withdraw_last_run,
)
from ci_matrix.system.console import confirm
from ci_matrix.system.driver import find_gpu, require_gpu
from ci_matrix.system.host import host_platform
from ci_matrix.system.packages import install_packages
from ci_matrix.system.paths import work_dir

_NEEDS_WHAT_DID_NOT_RUN = "what it needs did not run"


class LocalRun:
    def __init__(
        self, pipeline: Pipeline, *, clean: bool, needs_gpu: bool, publish: bool | None, yes: bool = False
    ) -> None:
        """If `publish` is None, the user is asked on a terminal, and elsewhere the steps run."""
        self._publish = publish
        found = require_gpu() if needs_gpu else find_gpu()
        self._gpu = Gpu(found.name, found.sm) if found else None
        self._pipeline = pipeline
        self._clean = clean
        self._yes = yes
        self._still_missing: dict[InstallPackages, list[str]] = {}
        self._cpu_suite_passed_in: dict[tuple[str, ...], str] = {}

    def run(self, jobs: Sequence[LocalJob]) -> None:
        for local in jobs:
            _check_machine(local.job)
        leave_git_hook()
        with alone_in(self._pipeline.root):
            outcomes = list(self._run_jobs(jobs))
        print_summary(outcomes)
        if failed := [outcome.title for outcome in outcomes if outcome.result == "failed"]:
            raise FailureError(f"{', '.join(failed)} failed")

    def _run_jobs(self, jobs: Sequence[LocalJob]) -> Iterator[Outcome]:
        obstacles: dict[str, str] = {}  # for a job's id, why those that need it cannot run
        left_out: set[str] = set()
        for local in jobs:
            job = local.job
            outcome = Outcome(local.title)
            obstacle = next((obstacles[id] for id in job.needs if id in obstacles), None)
            if job.kind == "test" and job.needs[0] in left_out:
                obstacle = _NEEDS_WHAT_DID_NOT_RUN
            if obstacle:
                outcome = Outcome(local.title, "not run", [obstacle])
                obstacles[job.id] = obstacle
            else:
                print(f"\n== {local.title}")
                if reason := self._objection_to_job(job):
                    outcome = Outcome(local.title, "not run", [f"it may publish, as {reason}"])
                    left_out.add(job.id)
                else:
                    self._run_job(local, outcome)
            if job.waits_for_tests and any(self._pipeline.tests_of[id] for id in job.needs):
                outcome.notes.append("CI also waits for the tests of what it needs; they did not run here")
            if outcome.result == "failed":
                obstacles[job.id] = "what it needs has failed"
            elif outcome.result == "not run" and shares_artifacts(job.written):
                # Whatever its artifact holds, an earlier run made.
                archive_of(job.id, fresh_temp(self._pipeline.root)).unlink(missing_ok=True)
                obstacles.setdefault(job.id, _NEEDS_WHAT_DID_NOT_RUN)
            yield outcome

    def _objection_to_job(self, job: ResolvedJob) -> str | None:
        reason = why_job_publishes(job)
        if not reason or self._may_publish(f"the job {job.name}", reason):
            return None
        return reason

    def _run_job(self, local: LocalJob, outcome: Outcome) -> None:
        job = local.job
        if job.kind == "test" and job.machine.gpu and not self._gpu:
            outcome.result = "no GPU"
            if not job.kernels or job.needs in self._cpu_suite_passed_in:
                self._explain_idle(job, outcome)
                return
        if self._gpu and job.kind == "test" and job.machine.gpu:
            outcome.notes.append(f"it ran on this machine's {self._gpu.name}")
        if widened := widened_for(self._pipeline, job, self._gpu):
            local = replace(local, job=widened)
            outcome.notes.append("this machine's GPU was added to the architectures")
        self._run_steps(local, outcome)

    def _run_steps(self, local: LocalJob, outcome: Outcome) -> None:
        job = local.job
        temp = fresh_temp(self._pipeline.root)
        if unfinished := [id for id in job.needs if unfinished_mark(temp, id).exists()]:
            outcome.result = "failed"
            outcome.notes.append(f"the last run of {self._pipeline.by_id[unfinished[0]].name} did not pass")
            return
        withdraw_last_run(temp, job.id)
        in_place = not self._clean and self._can_work_in_place(job, temp, outcome)
        with self._workspace(job, outcome, in_place=in_place) as workspace:
            variables = local.variables | {DISPOSABLE_CHECKOUT: "0" if in_place else "1"}
            variables[STARTED_VARIABLE] = str(time.time())
            runner = JobRunner(workspace, temp, job.machine, variables)
            outcome.notes += runner.unset
            try:
                for each in steps_here(self._pipeline, job, self._gpu, in_place=not self._clean):
                    self._try_step(runner, local, each, outcome)
            except KeyboardInterrupt:
                if job.container:
                    runner.run(Step(StopContainer().script), in_container=False)
                raise
        if runner.failed:
            outcome.result = "failed"
            return
        unfinished_mark(temp, job.id).unlink()
        left_out_its_own = any(step in outcome.steps_left_out for step in job.written.steps)
        if outcome.result != "passed" or not left_out_its_own:
            return
        if not outcome.did_own_work:
            outcome.result = "not run"
        elif in_place and job.kind != "test" and job.written.artifacts:
            outcome.notes.append("its artifacts may hold files of an earlier run; --clean starts as CI does")

    def _may_publish(self, what: str, reason: str) -> bool:
        if self._publish is not None:
            return self._publish
        if not (sys.stdin and sys.stdin.isatty()):
            return True
        return confirm(f"Run {what}? It may publish, as {reason}.", yes=False)

    def _objection_to(self, each: LocalStep, local: LocalJob) -> str | None:
        if each.obstacle or not isinstance(each.action, Step):
            return each.obstacle
        if isinstance(each.action, RunnerStep) and not self._may_prepare_machine(each.action):
            return "it sets up the runner, and was not agreed to (--yes)"
        if why_job_publishes(local.job):  # the whole job was allowed
            return None
        reason = why_step_publishes(each.action, local.variables)
        if reason and not self._may_publish(f"`{title_of(each.action)}`", reason):
            return reason
        return None

    def _can_work_in_place(self, job: ResolvedJob, temp: Path, outcome: Outcome) -> bool:
        """Whether the job's artifacts can be unpacked without replacing a file that the user wrote."""
        root = self._pipeline.root
        for each in steps_here(self._pipeline, job, self._gpu, in_place=True):
            unpack = each.action
            if not isinstance(unpack, Unpack):
                continue
            archive = archive_of(unpack.id, temp)
            if not archive.exists():
                continue
            folder = root / (unpack.into or "")
            keep = source_files(archive, root) if unpack.keep_tracked else ()
            theirs = PersonalCheckout(root).in_the_way(archive, folder, in_place=not unpack.into, keep=keep)
            if theirs:
                names = describe_files([path.relative_to(root.resolve()) for path in theirs])
                outcome.notes.append(f"it ran in a copy, since unpacking would have replaced your {names}")
                return False
        return True

    def _explain_idle(self, job: ResolvedJob, outcome: Outcome) -> None:
        """Setting up a job in which nothing would then run is only noise."""
        if job.kernels:
            earlier = self._cpu_suite_passed_in[job.needs]
            outcome.notes.append(f"the same kernel source passed its suite on the CPU, in {earlier}")
        print("This machine has no GPU.")
        outcome.notes += [f"not run: {title_of(step)}" for step in job.written.steps]

    def _try_step(self, runner: JobRunner, local: LocalJob, each: LocalStep, outcome: Outcome) -> None:
        try:
            if not runner.wants(each.step):
                if not runner.failed:
                    print(f"{describe(each.step)}  (its condition is false)")
            elif objection := self._objection_to(each, local):
                outcome.leave_out(each.step, objection)
            elif isinstance(each.action, InstallPackages) and not local.job.container:
                self._install_packages(each.action, outcome)
            else:
                self._run_step(runner, local, each, outcome)
        except ExpressionError as error:
            outcome.leave_out(each.step, str(error))
            if isinstance(each.action, StartContainer):
                runner.finish(each.step, status=1)  # No later step could run without it.
        except CiMatrixError as error:
            print(f"error: {error}", file=sys.stderr)
            outcome.notes.append(error.message)
            runner.finish(each.step, status=1)

    def _may_prepare_machine(self, step: Step) -> bool:
        """A runner's setup was written for another machine, and may install a driver."""
        return confirm(f"Run the runner's setup on this machine: {title_of(step)}?", yes=self._yes)

    def _install_packages(self, command: InstallPackages, outcome: Outcome) -> None:
        """Install packages outside a step, which has no terminal to ask on. Each question is asked once."""
        if command not in self._still_missing:
            self._still_missing[command] = install_packages(command.packages, yes=self._yes)
        if missing := self._still_missing[command]:
            outcome.notes.append(f"system packages are missing (--yes installs them): {', '.join(missing)}")

    def _run_step(self, runner: JobRunner, local: LocalJob, each: LocalStep, outcome: Outcome) -> None:
        step = each.step
        job = local.job
        print(describe(step))
        status = runner.run(step, in_container=bool(job.container) and not each.on_host)
        if step in job.written.steps or isinstance(each.action, BuildWheel):
            outcome.did_own_work = True
        notes = work_dir(self._pipeline.root) / "run" / NOTES_FILE
        if isinstance(each.action, InspectBuild) and notes.exists():
            outcome.notes += notes.read_text(encoding="utf-8", errors="replace").splitlines()
        if status:
            outcome.notes.append(f"exit code {status}: {title_of(step)}")
        elif isinstance(each.action, Keep):
            self._hold_kept_files(local, outcome)
        elif isinstance(each.action, KernelSuite) and not each.action.on_gpu:
            outcome.notes.append("the kernel suite ran on the CPU")
            if local.shards == 1 and not local.smoke:
                self._cpu_suite_passed_in[job.needs] = local.title

    def _hold_kept_files(self, local: LocalJob, outcome: Outcome) -> None:
        """The next shard would replace them."""
        work = work_dir(self._pipeline.root)
        gathered = kept_folder(local.job.id, work / "run")
        name = local.job.id
        if local.shards > 1:
            name += f"-{local.shard}"
        target = work / "kept" / name
        shutil.rmtree(target, ignore_errors=True)
        if gathered.exists():
            shutil.move(gathered, target)
            outcome.notes.append(f"its artifacts are in {target.relative_to(self._pipeline.root)}")

    @contextmanager
    def _workspace(self, job: ResolvedJob, outcome: Outcome, *, in_place: bool) -> Iterator[Path]:
        root = self._pipeline.root
        if in_place:
            builds_here = job.kind == "build" and job.build and job.build.has_steps
            if builds_here and (other := record_last_build(root, job.name)):
                outcome.notes.append(f"it may have met files that {other} left; --clean starts as CI does")
            yield root
            return
        with tempfile.TemporaryDirectory(prefix="ci-matrix-", ignore_cleanup_errors=True) as folder:
            copy_checkout(root, Path(folder))
            yield Path(folder).resolve()


def _check_machine(job: ResolvedJob) -> None:
    host = host_platform()
    needed = f"{job.machine.os} {job.machine.cpu}"
    here = f"{host.os} {host.cpu}"
    if needed != here:
        message = f"{job.name} is for {needed}, and this machine is {here}"
        raise InputError(message, hint="--dry-run prints its steps.")
