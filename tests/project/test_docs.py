"""The manual's examples run, its commands exist, and its links lead somewhere."""

import dataclasses
import re
import shlex

import pytest
import typer.main

import ci_matrix
from ci_matrix.cli import COMMANDS, _application
from tests.support.cli import ROOT, run_cli

REFERENCE = ROOT / "docs" / "reference"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def define(root, text):
    (root / ".github").mkdir(exist_ok=True)
    (root / ".github" / "build_definitions.py").write_text(text, encoding="utf-8")


def succeeds(root, *arguments):
    done = run_cli(*arguments, cwd=root, env={"COLUMNS": "120"})
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(block, id=page.stem)
        for page in PAGES
        for block in blocks(page, "python")
        if "project =" in block and "import" in block
    ],
)
def test_definitions_in_the_manual_generate_without_a_warning(tmp_path, text):
    define(tmp_path, text)
    assert succeeds(tmp_path, "generate").stderr == ""


def test_the_readme_shows_the_real_plan(tmp_path):
    define(tmp_path, blocks(ROOT / "README.md", "python")[0])
    assert (
        "$ ci-matrix plan\n" + succeeds(tmp_path, "plan").stdout == blocks(ROOT / "README.md", "console")[0]
    )


def test_the_adoption_guide_runs_from_top_to_bottom(tmp_path):
    page = ROOT / "docs" / "adopt.md"
    first, *rest = (line for block in blocks(page, "sh") for line in block.splitlines())
    succeeds(tmp_path, *first.split()[1:])
    define(tmp_path, blocks(page, "python")[0])
    for line in rest:
        succeeds(tmp_path, *line.split()[1:])


def test_the_template_in_the_manual_adds_its_step(tmp_path):
    define(tmp_path, "from ci_matrix import *\nproject = Project([Build()], templates='ci')")
    (tmp_path / "ci" / "github").mkdir(parents=True)
    (tmp_path / "ci" / "github" / "job.yml.j2").write_text(blocks(REFERENCE / "providers.md", "jinja")[0])
    succeeds(tmp_path, "generate")
    assert "- run: df -h\n" in (tmp_path / ".github" / "workflows" / "generated-default.yml").read_text()


def test_ci_runs_the_readmes_test_command():
    assert blocks(ROOT / "README.md", "sh")[1] in (ROOT / ".ci" / "run").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def commands():
    """Each command by its words."""
    found, pending = {}, [((), typer.main.get_command(_application([])))]
    while pending:
        words, command = pending.pop()
        if children := getattr(command, "commands", None):
            pending += [((*words, name), child) for name, child in children.items()]
        else:
            found[words] = command
    return found


def test_every_command_has_an_example_and_a_row_in_the_manual(commands):
    assert [words for words, command in commands.items() if "Example" not in command.help] == []
    table = (REFERENCE / "commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"`{name}`" not in table] == []


def test_every_example_uses_flags_that_exist(commands):
    texts = [block for page in PAGES for block in blocks(page, "(?:sh|console|bash)")]
    texts += [command.help.partition("Example")[2] for command in commands.values()]
    lines = [line for text in texts for line in re.findall(r"\bci-matrix ([a-z][^\n|&)#]*)", text)]
    assert len(lines) > 50
    for line in lines:
        words = shlex.split(line.removesuffix("\\").split(" -- ")[0])
        command = next(found for path, found in commands.items() if tuple(words[: len(path)]) == path)
        known = {
            "--debug",
            *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts)),
        }
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_the_reference_names_every_field():
    pages = [REFERENCE / "definitions.md", ROOT / "docs" / "wheels.md"]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    classes = [
        kind for name in ci_matrix.__all__ if dataclasses.is_dataclass(kind := getattr(ci_matrix, name))
    ]
    fields = {field.name for kind in classes for field in dataclasses.fields(kind)}
    assert {name for name in fields if not re.search(rf"[`( ]{name}[`=]", text)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_architecture_page_names_only_what_exists():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    how_to_add = page.partition("## How to add")[2].partition("\n## ")[0]
    package = ROOT / "ci_matrix"
    source = "".join(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    words = set(re.findall(r"\w+", source))
    names = set(re.findall(r"`(\w+)`", how_to_add))
    assert names - words == set()
    paths = re.findall(r"`(\S+\.(?:py|yml|json))`", how_to_add)
    assert [path for path in paths if not any(package.rglob(path)) and not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"]({path})" not in readme] == []
