"""A Python package: setuptools, scikit-build-core, meson-python or a PyTorch extension."""

import ast
import contextlib
import re
import shlex
import warnings
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ci_matrix.catalog import Release
from ci_matrix.starter import meson
from ci_matrix.starter.cmake import project as cmake
from ci_matrix.starter.cmake.options import Search
from ci_matrix.starter.cmake.reader import CMakeFiles
from ci_matrix.starter.flags import FIXED_TOOLKIT, adapt_to_runner, archs_in, standard_in
from ci_matrix.starter.recipe import USUAL_PYTHON, Demands, Platform, Recipe
from ci_matrix.starter.tree import Tree, joined, strings, table_at
from ci_matrix.system.text import numbers

_BACK_ENDS = {"scikit_build_core": "scikit-build-core", "mesonpy": "meson-python", "setuptools": "setuptools"}
_BUILD_TOOLS = {
    "numpy": "numpy",
    "Cython": "cython",
    "pybind11": "pybind11",
    "packaging": "packaging",
    "skbuild": "scikit-build",
}
_SWITCH_VARIABLE = re.compile(r"(\w+_)?((FORCE|WITH|USE|BUILD|ENABLE)_?CUDA(_EXT)?|FORCE_BUILD)")
_MOST_SWITCHES = 3
_USES_NVCC = re.compile(r"nvcc|\.cu\b|CUDAExtension")
# The folder's name goes into a step, where ${{ }} has a meaning.
_TEST_FILE = re.compile(r"((?:\w[\w.+-]*/)*?tests?)/.*test[^/]*\.py")
# A folder with one of these is another package, a submodule or a copy of other people's code.
_SIGNS_OF_PROJECT = ("setup.py", "pyproject.toml", ".git", "LICENSE", "LICENSE.md", "LICENSE.txt", "COPYING")
_TORCH_BUILDER = re.compile(r"(?m)(^|\.)cpp_extension$")


def read(tree: Tree, folder: Path, platform: Platform) -> Recipe | None:
    pyproject = tree.toml(folder / "pyproject.toml")
    if "build-system" not in pyproject and not tree.holds(folder / "setup.py"):
        return None
    build_system = table_at(pyproject, "build-system")
    back_end = str(build_system.get("build-backend", "setuptools")).partition(".")[0]
    recipe = Recipe(_BACK_ENDS.get(back_end, "python"), folder)
    recipe.wheel = tree.name(folder)
    requirements = strings(build_system.get("requires"))
    recipe.from_pip = {_name_of(requirement) for requirement in requirements} - {""}
    script = "\n".join(_words_of(tree, folder / name) for name in ("setup.py", "hatch_build.py", "build.py"))

    _describe_script(recipe, script)
    _note_what_a_runner_lacks(recipe, script)
    _set_switches(recipe, script, tree.text(folder / "setup.py") or "")
    adapt_to_runner(recipe, script, platform.arch)
    if back_end == "scikit_build_core" or re.search(r"(?i)cmake|skbuild", script):
        _describe_cmake(recipe, tree, platform, table_at(pyproject, "tool", "scikit-build"))
    elif back_end == "mesonpy":
        for option in meson.describe(recipe, tree, meson.project_calls(tree, folder), platform):
            recipe.notes.add("unknown", f"how to pass {option}: add it to tool.meson-python.args.setup")
    wanted = [
        *requirements,
        *strings(table_at(pyproject, "project").get("dependencies")),
        *script.split("\n"),
    ]
    if _torch_versions(requirements) is not None or _TORCH_BUILDER.search(script):
        _describe_torch(recipe, wanted)
    recipe.python = _python(table_at(pyproject, "project").get("requires-python"), script)
    if "build-system" not in pyproject:
        _install_imports(recipe, script)
    _add_tests(recipe, tree, pyproject)
    return recipe


def _name_of(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return ""


def _parse(tree: Tree, path: Path) -> ast.Module:
    """A script that is absent or broken counts as empty."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about escapes in the project's strings.
            return ast.parse(tree.text(path) or "")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        tree.skip(path, f"is not valid Python: {error}")
        return ast.parse("")


def _words_of(tree: Tree, path: Path) -> str:
    """A script's names and strings, one on each line. Comments and docstrings are left out."""
    module = _parse(tree, path)
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    words = []
    for node in ast.walk(module):
        if isinstance(node, ast.keyword) and node.arg == "python_requires":
            words.append(f"python_requires {ast.unparse(node.value)}")
        elif isinstance(node, ast.Name) and node.id.isupper():
            continue  # A constant's name must not be taken for that of an environment variable.
        elif node not in docstrings:
            words += [value for _, value in ast.iter_fields(node) if isinstance(value, str)]
    return "\n".join(words)


def _describe_script(recipe: Recipe, script: str) -> None:
    lines = script.split("\n")
    recipe.compiles_cuda = bool(_USES_NVCC.search(script))
    recipe.libraries = {line for line in lines if re.fullmatch(r"(-l)?(cu|nv|nccl|npp)[a-zA-Z-]+", line)}
    if "libraries" not in lines:  # The word is then a folder or a device, and not the driver's library.
        recipe.libraries.discard("cuda")
    recipe.mentions_windows = not {"nt", "win32", "Windows", "msvc"}.isdisjoint(lines)
    named = () if "ARCH_LIST" in script else archs_in(script)
    std = standard_in(script)
    # A script that reads the toolkit's version chooses its architectures by it.
    adapts = re.search(r"(?im)cuda_?version|bare_metal|--version|^-V$", script)

    def demands(release: Release, os: str) -> Demands:
        archs = tuple(arch for arch in named if arch in release.archs or not adapts)
        return Demands(archs=archs, std=std)

    recipe.demands = demands


def _note_what_a_runner_lacks(recipe: Recipe, script: str) -> None:
    if question := re.search(r"get_device_capability|nvidia-smi", script):
        recipe.notes.add("unknown", f"whether setup.py works with no GPU: it calls {question[0]}")
    toolkit = FIXED_TOOLKIT.search(script)
    if toolkit and not re.search(r"(?m)CUDA_?(HOME|PATH|ROOT)|^(PATH|which|nvcc)$", script):
        recipe.notes.add("unknown", f"how to make it take the job's CUDA: setup.py names {toolkit[0]}")
    if "is_available" in script.split("\n") and not re.search(r"FORCE_?CUDA", script):
        text = "whether it compiles CUDA on a runner with no GPU: setup.py asks torch.cuda.is_available()"
        recipe.notes.add("unknown", text)


def _set_switches(recipe: Recipe, script: str, source: str) -> None:
    """Each gets the value that the source compares it with, as in `getenv("USE_CUDA") == "ON"`."""
    names = set(filter(_SWITCH_VARIABLE.fullmatch, script.split("\n")))
    for name in sorted(names)[:_MOST_SWITCHES]:
        compared = re.search(rf"""{name}["'].{{0,40}}== *["'](?i:(true|on|yes))["']""", source)
        recipe.env[name] = compared[1] if compared else "1"
        effect = "makes it compile, and fetch no wheel" if name.endswith("BUILD") else "turns CUDA on"
        recipe.notes.add("guess", f"{name}={recipe.env[name]} {effect}")


def _describe_cmake(recipe: Recipe, tree: Tree, platform: Platform, settings: dict[str, Any]) -> None:
    options = table_at(settings, "cmake")
    source = joined(recipe.folder, "".join(strings(options.get("source-dir"))))
    if not tree.holds(source / "CMakeLists.txt"):
        return
    given = {"SKBUILD": "2", "SKBUILD_PROJECT_NAME": "package", "CMAKE_BUILD_TYPE": "Release"}
    given |= dict(re.findall(r"-D(\w+)(?::\w+)?=(\S*)", " ".join(strings(options.get("args")))))
    for name, value in table_at(options, "define").items():
        given[name] = str(value.get("default", "") if isinstance(value, dict) else value)
    search = Search(CMakeFiles(tree, source), platform, given)
    chosen = search.without_optional_packages(search.best(), recipe.from_pip)
    cmake.describe(recipe, search, chosen, platform)
    # Nothing expands a variable in a build's env, where the options for CMake go.
    without_variables = {"$CUDACXX": "nvcc", "$CUDAARCHS": platform.arch}
    flags = []
    for name, value in chosen.options.items():
        flag = f"-D{name}={without_variables.get(value, value)}"
        if "$" not in flag:
            flags.append(flag)
            advice = ". Change it when your GPUs change" if value == "$CUDAARCHS" else ""
            recipe.notes.add("guess", f"{flag}: {chosen.reasons[name]}{advice}")
    if flags:
        recipe.env["CMAKE_ARGS"] = " ".join(flags)


def _torch_versions(requirements: list[str]) -> SpecifierSet | None:
    """None if no text among them asks for PyTorch."""
    versions = None
    for text in (text for text in requirements if text.startswith("torch")):
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(text.partition("+cu")[0])
            if requirement.name == "torch":
                versions = requirement.specifier & (versions or SpecifierSet())
    return versions


def _describe_torch(recipe: Recipe, requirements: list[str]) -> None:
    recipe.system = "pytorch"
    recipe.takes_our_archs = True
    recipe.torch = _torch_versions(requirements) or SpecifierSet()
    recipe.libraries |= {"cublas", "cusolver", "cusparse"}  # PyTorch's headers include theirs.


def _python(requirement: object, script: str) -> str:
    in_script = re.findall(r"(?m)^python_requires '(.*)'", script)
    try:
        wanted = SpecifierSet(",".join(strings(requirement) or in_script))
    except InvalidSpecifier:
        return USUAL_PYTHON
    nearest_first = sorted(range(7, 20), key=lambda minor: abs(minor - numbers(USUAL_PYTHON)[1]))
    # A runner has a late patch release.
    return next((f"3.{minor}" for minor in nearest_first if f"3.{minor}.99" in wanted), USUAL_PYTHON)


def _install_imports(recipe: Recipe, script: str) -> None:
    """With no pyproject.toml, nothing declares what setup.py imports."""
    modules = {line.partition(".")[0] for line in script.split("\n")}
    needs = [package for module, package in _BUILD_TOOLS.items() if module in modules]
    if needs:
        recipe.steps = [f"python -m pip install {' '.join(needs)}"]
        recipe.notes.add("guess", f"setup.py needs {', '.join(needs)}")


def _extras_of_setup(tree: Tree, folder: Path) -> dict[str, Any]:
    """Those that setup.py writes out in its call."""
    for node in ast.walk(_parse(tree, folder / "setup.py")):
        if isinstance(node, ast.keyword) and node.arg == "extras_require":
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                extras = dict(ast.literal_eval(node.value))
                return {str(name): needs for name, needs in extras.items()}
    return {}


def _test_folder(tree: Tree, top: Path) -> Path | None:
    """The one nearest to the top. Not one within a package, whose unbuilt source its tests would import."""
    found = (_TEST_FILE.fullmatch(name) for name in tree.files(top))
    folders = {top / each[1] for each in found if each}
    nearest_first = sorted(folders, key=lambda folder: (len(folder.parts), folder))
    for folder in nearest_first:
        between = folder.parents[: folder.parents.index(top)]
        is_in_package = folder.parent != top and tree.holds(folder.parent / "__init__.py")
        signs = (each / sign for each in between for sign in _SIGNS_OF_PROJECT)
        is_another_projects = any(map(tree.holds, signs))
        if not (is_in_package or is_another_projects):
            return folder
    return None


def _needs_of_tests(tree: Tree, folder: Path, pyproject: dict[str, Any]) -> list[str]:
    groups = _extras_of_setup(tree, folder)
    groups |= table_at(pyproject, "dependency-groups")
    groups |= table_at(pyproject, "project", "optional-dependencies")
    needs = []
    for name, group in groups.items():
        if name.startswith("test"):
            needs += strings(group)
    if needs:
        return needs
    # A group such as `dev` also holds linters, but pytest's settings may depend on its plugins.
    return [need for group in groups.values() for need in strings(group) if need.startswith("pytest")]


def _add_tests(recipe: Recipe, tree: Tree, pyproject: dict[str, Any]) -> None:
    path = _test_folder(tree, recipe.folder)
    if not path:
        return
    folder = tree.name(path)
    needs = _needs_of_tests(tree, recipe.folder, pyproject)
    needs = [need for need in needs if "${{" not in need and _torch_versions([need]) is None]
    install = shlex.join(dict.fromkeys(["python", "-m", "pip", "install", "pytest", *needs]))
    recipe.gpu_tests = [install, f"ci-matrix job pytest {shlex.quote(folder)}"]
    markers = strings(table_at(pyproject, "tool", "pytest", "ini_options").get("markers"))
    matches = (re.match(r"(?i)\w*(gpu|cuda)\w*", marker) for marker in markers)
    for_gpu = [found[0] for found in matches if found]
    if for_gpu:
        selection = shlex.quote(" and ".join(f"not {marker}" for marker in for_gpu))
        recipe.cpu_tests = [recipe.gpu_tests[0], f"{recipe.gpu_tests[1]} -m {selection}"]
        recipe.notes.add("guess", f"only the tests marked {', '.join(for_gpu)} need a GPU", "tests")
    else:
        recipe.notes.add("unknown", "which tests need no GPU, so pull requests run none of them", "tests")
