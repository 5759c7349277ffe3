"""Telling artifacts that people or later jobs want from those that only pass from a build to its tests."""

from ci_matrix.model.entries import Build, shares_artifacts
from ci_matrix.model.naming import is_for_releases_only
from ci_matrix.model.resolved import Pipeline


def delivering_jobs(pipeline: Pipeline) -> frozenset[str]:
    """The ids of the builds and jobs whose artifacts are wanted by more than their own tests."""
    needed: set[str] = set()
    for job in pipeline.jobs:
        if job.kind != "test":
            needed.update(job.needs)
    found = set()
    for job in pipeline.jobs:
        if not shares_artifacts(job.written):
            continue
        has_wheel = isinstance(job.written, Build) and job.written.wheel
        has_tests = bool(pipeline.tests_of[job.id])
        if has_wheel or job.id in needed or not has_tests or is_for_releases_only(job.when):
            found.add(job.id)
    return frozenset(found)
