"""From the definitions file to a pipeline, with every problem reported at once."""

from collections.abc import Sequence
from pathlib import Path

from ci_matrix.catalog import load_catalog
from ci_matrix.errors import FailureError, InputError
from ci_matrix.model import review
from ci_matrix.model.base import Definition
from ci_matrix.model.entries import Build
from ci_matrix.model.loading import describe, load_project, locate
from ci_matrix.model.ordering import in_running_order
from ci_matrix.model.path_filters import unmatched_filters
from ci_matrix.model.project import Project
from ci_matrix.model.resolved import Finding, Pipeline, ResolvedJob
from ci_matrix.model.resolving import Resolver
from ci_matrix.system.paths import shorten


def load_pipeline(definitions: Path | None = None, *, strict: bool = True) -> Pipeline:
    """Unusable definitions raise InputError. With `strict`, a combination that cannot work raises too."""
    path, root = locate(definitions)
    pipeline = resolve(load_project(path, root), root, shorten(path, root))
    errors = [finding for finding in pipeline.findings if finding.severity == "error"]
    if strict and errors:
        raise FailureError(_error_message(errors))
    return pipeline


def resolve(project: Project, root: Path, source: str) -> Pipeline:
    catalog = load_catalog(root)
    resolver = Resolver(catalog, project.default_branch, root)
    jobs: list[ResolvedJob] = []
    unusable: list[Finding] = []
    findings: list[Finding] = []

    def refuse(definition: Definition, error: InputError) -> None:
        place = describe(definition.origin, root)
        unusable.append(Finding("error", place, error.message, error.hint or ""))

    for entry in in_running_order([*project.builds, *project.jobs], refuse):
        try:
            resolved = resolver.build(entry) if isinstance(entry, Build) else resolver.job(entry)
        except InputError as error:
            refuse(entry, error)
        else:
            jobs += resolved
            job, *tests = resolved
            findings += review.compatibility(catalog, job, tests, root)
    unusable += review.mistakes(jobs)
    if unusable:
        errors = [finding for finding in findings if finding.severity == "error"]
        raise InputError(_error_message([*unusable, *errors]))
    findings += review.warnings(jobs)
    findings += unmatched_filters(jobs, root)
    return Pipeline(project, root, source, catalog, tuple(jobs), review.without_repeats(findings))


def _error_message(errors: Sequence[Finding]) -> str:
    """Join errors into one message. The command line puts "error: " before the first."""
    return "\nerror: ".join(map(str, review.without_repeats(errors)))
