"""`ci-matrix generate`."""

import sys
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from ci_matrix.cli.common import DefinitionsOption
from ci_matrix.version import __version__

if TYPE_CHECKING:
    from ci_matrix.model.resolved import Finding
    from ci_matrix.render.output import Change


class ProviderName(str, Enum):
    github = "github"
    circleci = "circleci"


def command(
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; print a diff and exit 1 on drift.")
    ] = False,
    provider: Annotated[
        ProviderName | None,
        typer.Option(case_sensitive=False, help="By default each one that is in use, or else github."),
    ] = None,
    definitions: DefinitionsOption = None,
    allow_downgrade: Annotated[
        bool, typer.Option("--allow-downgrade", help="Rewrite files that a newer ci-matrix generated.")
    ] = False,
) -> None:
    """Write the workflows and the ruleset from the definitions.

    \b
    Examples:
      ci-matrix generate
      ci-matrix generate --check
      ci-matrix generate --provider circleci
    """
    from ci_matrix.model.loading import locate
    from ci_matrix.model.pipeline import load_pipeline
    from ci_matrix.render.generate import changes_for, providers_in_use
    from ci_matrix.render.inventory import read_inventory
    from ci_matrix.render.output import apply_changes, refuse_a_downgrade, report_drift

    if not check and not allow_downgrade:
        # This comes first, as definitions for a newer version may not even load.
        _, root = locate(definitions)
        refuse_a_downgrade(root)
    pipeline = load_pipeline(definitions)
    for finding in pipeline.findings:
        _warn(finding)
    providers = [provider.value] if provider else providers_in_use(pipeline.root) or ["github"]
    changes = changes_for(pipeline, providers, _warn)
    if not changes:
        print("The generated files are current.")
    elif check:
        report_drift(pipeline.root, changes)
    else:
        earlier = read_inventory(pipeline.root)
        apply_changes(pipeline.root, changes)
        _describe(changes)
        url = read_inventory(pipeline.root).tool_url
        if url and url != earlier.tool_url:
            print(f"Runners will install ci-matrix from {url}, which must be public.")
        if pipeline.project.tool and earlier.version not in (None, __version__):
            print(
                f"warning: the files were from ci-matrix {earlier.version}. What Project(tool=...) names "
                f"must be ci-matrix {__version__} too, as the workflows now call its commands.",
                file=sys.stderr,
            )


def _warn(finding: "Finding") -> None:
    print(f"warning: {finding}", file=sys.stderr)


def _describe(changes: "list[Change]") -> None:
    from ci_matrix.render.tool_files import OLD_COPY

    outside = [change for change in changes if not change.path.startswith(f"{OLD_COPY}/")]
    for change in outside:
        verb = "removed" if change.after is None else "wrote"
        print(f"{verb} {change.path}")
    if count := len(changes) - len(outside):
        print(f"removed the old copy of the tool's source, {count} files in {OLD_COPY}/")
