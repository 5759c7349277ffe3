"""The ruleset of a pipeline."""

from dataclasses import fields

from ci_matrix.errors import InputError
from ci_matrix.model.deliveries import delivering_jobs
from ci_matrix.model.parts import When
from ci_matrix.model.resolved import Pipeline, ResolvedJob
from ci_matrix.selection.redefined import checksums_of
from ci_matrix.selection.ruleset import MAX_ENTRIES, Entry, Ruleset, Triggers


def ruleset_of(pipeline: Pipeline) -> Ruleset:
    if len(pipeline.jobs) > MAX_ENTRIES:
        message = f"there are {len(pipeline.jobs):,} builds, tests and jobs, and the limit is {MAX_ENTRIES:,}"
        raise InputError(message, place=pipeline.source)
    project = pipeline.project
    delivering = delivering_jobs(pipeline)
    return Ruleset(
        entries=tuple(_entry(job, job.id in delivering) for job in pipeline.jobs),
        default_branch=project.default_branch,
        repository=project.repository,
        bot=project.bot,
        bot_handle=project.bot_handle,
        roster_issue=project.roster_issue,
        rerun_infrastructure=project.rerun_infrastructure,
        triage=project.triage,
        checksums=checksums_of(pipeline),
    )


def _entry(job: ResolvedJob, delivers: bool) -> Entry:
    cuda = job.combination.cuda if job.combination else None
    compiler = job.combination.compiler if job.combination else None
    alternatives = job.whens if len(job.whens) > 1 else ()
    return Entry(
        id=job.id,
        name=job.name,
        kind=job.kind,
        build=job.build.name if job.build else job.name,
        os=job.machine.os,
        runner=job.machine.labels,
        minutes=job.minutes,
        when=_triggers(job.when) if job.when else None,
        derived_labels=job.derived_labels,
        needs=job.needs,
        cuda=cuda.version if cuda else None,
        compiler=str(compiler) if compiler else None,
        gpu=job.machine.gpu.name if job.machine.gpu else None,
        cost_per_minute=job.machine.cost_per_minute,
        shards=job.shards,
        smoke=job.smoke,
        alternatives=tuple(map(_triggers, alternatives)),
        wait_for_tests=job.kind == "test" or job.waits_for_tests,
        delivers=delivers,
    )


def _triggers(when: When) -> Triggers:
    return Triggers(**{field.name: getattr(when, field.name) for field in fields(Triggers)})
