"""Everything that `generate` writes, for each CI provider."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from ci_matrix.model.resolved import Finding, Pipeline
from ci_matrix.render import pins
from ci_matrix.render.github import ACTIONLINT_SETTINGS, SETUP_ACTION, WORKFLOW_FOLDER, render_github
from ci_matrix.render.inventory import FOLDER, INVENTORY, inventory_text, read_inventory
from ci_matrix.render.output import Change, find_changes, is_marked
from ci_matrix.render.templating import MARKER, header
from ci_matrix.render.tool_files import OLD_COPY, tool_files, tool_url
from ci_matrix.selection.extract import ruleset_of
from ci_matrix.selection.layout import workflow_file
from ci_matrix.selection.ruleset import RULESET_PATH, Ruleset, dump_ruleset
from ci_matrix.system.text import read_user_text

Warn = Callable[[Finding], None]
_TOOL_PATTERNS = (f"{FOLDER}/bootstrap.py", f"{FOLDER}/locks/*.txt", f"{OLD_COPY}/pyproject.toml")


class Provider(Protocol):
    main_file: str  # the provider is in use if this has our header
    patterns: Sequence[str]  # a file here that has our header, and is no longer rendered, is removed

    def render(self, pipeline: Pipeline, ruleset: Ruleset, warn: Warn) -> dict[str, str]:
        """The text of each file, by its path from the root."""


class GitHub(Provider):
    main_file = f"{WORKFLOW_FOLDER}/{workflow_file('default')}"
    patterns = (f"{WORKFLOW_FOLDER}/generated-*.yml", SETUP_ACTION, ACTIONLINT_SETTINGS)

    def render(self, pipeline: Pipeline, ruleset: Ruleset, warn: Warn) -> dict[str, str]:
        files = render_github(pipeline, ruleset)
        if not all(map(is_marked, pipeline.root.glob(".github/actionlint.y*ml"))):
            files.pop(ACTIONLINT_SETTINGS, None)  # the project keeps its own
        return files


class CircleCI(Provider):
    main_file = ".circleci/config.yml"
    patterns = ()

    def render(self, pipeline: Pipeline, ruleset: Ruleset, warn: Warn) -> dict[str, str]:
        from ci_matrix.render.circleci import render_circleci

        return {self.main_file: render_circleci(pipeline, ruleset, warn)}


PROVIDERS: dict[str, Provider] = {"github": GitHub(), "circleci": CircleCI()}


def providers_in_use(root: Path) -> list[str]:
    return [name for name, provider in PROVIDERS.items() if is_marked(root / provider.main_file)]


def changes_for(pipeline: Pipeline, providers: Sequence[str], warn: Warn) -> list[Change]:
    root = pipeline.root
    ruleset = ruleset_of(pipeline)
    recorded = read_inventory(root)
    rendered: dict[str, str] = {}
    patterns = list(_TOOL_PATTERNS)
    for name in providers:
        rendered |= PROVIDERS[name].render(pipeline, ruleset, warn)
        patterns += PROVIDERS[name].patterns

    files = tool_files(pipeline, header(pipeline))
    files[RULESET_PATH] = dump_ruleset(ruleset)
    for path, text in rendered.items():
        on_disk = read_user_text(root / path) if (root / path).is_file() else ""
        files[path] = pins.with_moved_pins(text, on_disk, recorded)

    unmarked = []
    for path, content in files.items():
        if isinstance(content, bytes) or not content.startswith(MARKER):
            unmarked.append(path)
    own_pins = pins.pins_in(rendered.values()) if "github" in providers else recorded.pins
    files[INVENTORY] = inventory_text(unmarked, tool_url(pipeline), own_pins)
    candidates = []
    for pattern in patterns:
        candidates += [file.relative_to(root).as_posix() for file in root.glob(pattern)]
    return find_changes(root, files, candidates)
