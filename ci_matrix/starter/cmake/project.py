"""The recipe for a CMake project."""

import shlex
from functools import cache
from pathlib import Path

from ci_matrix.catalog import Release
from ci_matrix.catalog.versions import dotted
from ci_matrix.starter.cmake.options import Configuration, Search
from ci_matrix.starter.cmake.presets import Preset, read_presets
from ci_matrix.starter.cmake.reader import CMakeFiles
from ci_matrix.starter.cmake.tests import add_tests
from ci_matrix.starter.cmake.trace import Trace
from ci_matrix.starter.flags import adapt_to_runner
from ci_matrix.starter.needs import add_setuptools
from ci_matrix.starter.notes import listed
from ci_matrix.starter.recipe import BUILD_FOLDER, USUAL_PYTHON, Demands, Platform, Recipe
from ci_matrix.starter.sources import Usage, is_included_anywhere
from ci_matrix.starter.tree import Tree, joined

_COMMON_CMAKE = (3, 25, 1)  # Debian 12's. A project that needs a newer one gets it from PyPI.
_CMAKE_WITH_CCCL = "cmake>=3.31.9,<4"  # CMake 4 would refuse old subprojects.
_CCCL_HEADERS = ("thrust/", "cub/", "cuda/")
_MOST_PRESETS = 4
# A preset names the compilers of its author's machine.
_JOBS_COMPILERS = {
    "CMAKE_C_COMPILER": "$CC",
    "CMAKE_CXX_COMPILER": "$CXX",
    "CMAKE_CUDA_COMPILER": "$CUDACXX",
    "CMAKE_CUDA_HOST_COMPILER": "$CUDAHOSTCXX",
    "CUDAToolkit_ROOT": "$CUDA_PATH",
}


def read(tree: Tree, folder: Path, platform: Platform) -> Recipe | None:
    if not tree.holds(folder / "CMakeLists.txt"):
        return None
    recipe = Recipe("cmake", folder, artifacts=[BUILD_FOLDER])
    preset, search, chosen = _choose_preset(CMakeFiles(tree, folder), platform)
    chosen = _with_tests(recipe, search, chosen)
    chosen = search.without_optional_packages(chosen)
    for name, value in chosen.options.items():
        recipe.notes.add("guess", f"-D{name}={value}: {chosen.reasons[name]}")
    describe(recipe, search, chosen, platform)
    _add_demanded_cmake(recipe, chosen.trace)
    add_setuptools(recipe, chosen.trace.commands)
    _add_steps(recipe, tree, preset, chosen)
    add_tests(recipe, chosen.trace)
    if chosen.trace.globs_build_folder:
        text = f"whether it links: GLOB_RECURSE at the root also finds CMake's own sources in {BUILD_FOLDER}"
        recipe.notes.add("unknown", f"{text}. If main is defined twice, glob only the source folders")
    return recipe


def describe(recipe: Recipe, search: Search, chosen: Configuration, platform: Platform) -> None:
    """Fills in what follows from the CMake files, whether cmake or a Python back end runs them."""
    trace = chosen.trace

    @cache
    def demands(release: Release, os: str) -> Demands:
        other = search.trace(chosen.options, release, os)
        objection = f"{other.stop.place}: {other.stop.message}" if other.stop else None
        if trace.compiles_cuda and not other.compiles_cuda and not other.stop:
            objection = "the project then leaves its CUDA sources out"
        archs = tuple(arch for arch in other.archs if arch != "native")
        return Demands(objection, archs, other.std)

    recipe.demands = demands
    recipe.takes_our_archs = trace.has_cuda_language
    recipe.compiles_cuda = trace.compiles_cuda
    recipe.enables_cuda = trace.enables_cuda
    if chosen.works and not trace.has_unknown_sources:
        recipe.sources = [joined(recipe.folder, each) for each in trace.sources]
    recipe.generated = trace.generated
    recipe.downloads_code = bool(trace.downloads)
    recipe.libraries |= trace.libraries
    recipe.required |= trace.required
    recipe.mentions_windows |= not trace.asked.isdisjoint(["WIN32", "MSVC"])
    native = ["-arch=native"] if "native" in trace.archs else []  # CMake passes it on to nvcc.
    adapt_to_runner(recipe, " ".join([*trace.flags, *native]), platform.arch)
    _note_open_questions(recipe, trace)


def _note_open_questions(recipe: Recipe, trace: Trace) -> None:
    if trace.own_nvcc:
        text = f"how to make it take the job's nvcc: it sets CMAKE_CUDA_COMPILER to {trace.own_nvcc}"
        recipe.notes.add("unknown", text)
    recipe.missing_folders = trace.missing_folders
    if trace.downloads:
        names = listed(sorted(trace.downloads))
        recipe.notes.add("unknown", f"what the configure's downloads need, as they were not read: {names}")
    if trace.is_cut_short:
        recipe.notes.add(
            "unknown", "what the rest of the CMake files do: they loop, or are too long to follow"
        )


def _choose_preset(files: CMakeFiles, platform: Platform) -> tuple[Preset | None, Search, Configuration]:
    """The first preset that compiles CUDA as it stands; else the first that can be made to; else none."""
    plain = Search(files, platform, {"CMAKE_BUILD_TYPE": "Release"})
    without_preset = plain.best()
    best: tuple[Preset | None, Search, Configuration] = (None, plain, without_preset)
    fewest_options = None
    for preset in read_presets(files.tree, files.folder)[:_MOST_PRESETS]:
        search = Search(files, platform, {"CMAKE_BUILD_TYPE": "Release", **preset.variables})
        chosen = search.best()
        is_no_worse = chosen.trace.enables_cuda and not chosen.trace.stop and not without_preset.works
        if not (chosen.works or is_no_worse):
            continue
        own_options = sum(not name.startswith("CMAKE_") for name in chosen.options)
        if fewest_options is None or own_options < fewest_options:
            best = (preset, search, chosen)
            fewest_options = own_options
    return best


def _with_tests(recipe: Recipe, search: Search, chosen: Configuration) -> Configuration:
    """Tests that are off by default are turned on, unless they need more than the build does."""
    before = chosen.trace
    tested = None if before.tests or before.is_cut_short else search.with_tests(chosen)
    if not tested:
        return chosen
    after = tested.trace
    more = (after.required - before.required) | (after.downloads - before.downloads)
    more |= after.missing_folders - before.missing_folders
    if not more:
        return tested
    option = list(tested.options)[-1]
    text = f"whether to build the tests: -D{option}=ON would, and needs {listed(sorted(more))}"
    recipe.notes.add("unknown", text, "tests")
    return chosen


def _add_demanded_cmake(recipe: Recipe, trace: Trace) -> None:
    if trace.least_cmake > _COMMON_CMAKE:
        version = dotted(trace.least_cmake)
        recipe.notes.add("found", f"it needs CMake {version}, which the build takes from PyPI")
        _install_cmake(recipe, f"cmake>={version}")


def add_cmake_for_cccl(recipe: Recipe, tree: Tree, usage: Usage, release: Release) -> None:
    """This depends on the sources, which are read only once the recipe has been chosen."""
    if recipe.system != "cmake" or recipe.installs_cmake:
        return
    if release.number >= (13, 0) and is_included_anywhere(tree, usage, _CCCL_HEADERS):
        reason = "before 3.31.9, host C++ cannot find CUDA 13's Thrust, CUB or libcu++"
        recipe.notes.add("guess", f"it needs CMake from PyPI: {reason}")
        _install_cmake(recipe, _CMAKE_WITH_CCCL)


def _install_cmake(recipe: Recipe, requirement: str) -> None:
    recipe.python = USUAL_PYTHON
    recipe.installs_cmake = True
    recipe.steps.insert(0, f'python -m pip install "{requirement}"')


def _add_steps(recipe: Recipe, tree: Tree, preset: Preset | None, chosen: Configuration) -> None:
    options = {"CMAKE_BUILD_TYPE": "Release", **chosen.options}
    words = ["cmake"]
    if recipe.folder != tree.root:
        words += ["-S", shlex.quote(tree.name(recipe.folder))]
    if preset:
        words += ["--preset", shlex.quote(preset.name)]
        options |= {name: value for name, value in _JOBS_COMPILERS.items() if name in preset.variables}
        if "CMAKE_BUILD_TYPE" in preset.variables:
            del options["CMAKE_BUILD_TYPE"]
        recipe.is_for_linux_only |= not preset.suits_windows
        recipe.generator = "ninja" if "Ninja" in preset.generator else None
        recipe.notes.add("guess", f"the preset {preset.name}, of those in CMakePresets.json")
    if () < chosen.trace.least_cmake < (3, 5):
        options["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"  # CMake 4 refuses such a project otherwise.
    words += ["-B", BUILD_FOLDER, "--fresh"]
    for name, value in options.items():
        quoted = f'"{value}"' if "$" in value else value
        words.append(f"-D{name}={quoted}")
    recipe.steps += [" ".join(words), f"cmake --build {BUILD_FOLDER} --config Release"]
