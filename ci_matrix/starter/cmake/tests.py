"""The ctest commands for a configured project: all tests on a GPU, and on a CPU those that need none."""

import re
import shlex

from ci_matrix.starter.cmake.trace import BINARY_FOLDER, CTest, Trace
from ci_matrix.starter.notes import Notes, listed
from ci_matrix.starter.recipe import BUILD_FOLDER, UNKNOWN, Recipe

_CPU_LABEL = re.compile(r"(?i)(cpu|host|no.?(gpu|cuda))(.only)?")
_GPU_LABEL = re.compile(r"(?i)gpu|cuda|device")
_HOST_LIBRARY = re.compile(
    r"(?i)private|public|interface|m|dl|rt|pthread|(gtest|gmock)(_main)?"
    r"|(threads|openmp|gtest|catch2|doctest|boost|fmt)::\w+"
)
_MOST_NAMED_TESTS = 20


def add_tests(recipe: Recipe, trace: Trace) -> None:
    for folder, tests in _tests_by_folder(trace).items():
        below = folder.removeprefix(BINARY_FOLDER)
        ctest = f"ci-matrix job ctest {shlex.quote(BUILD_FOLDER + below)}"
        if below:
            ctest += " -C Release"
            recipe.notes.add("guess", f"ctest starts in {below[1:]}, as no folder above enables it", "tests")
        recipe.gpu_tests.append(ctest)
        if selection := _cpu_selection(tests, trace, recipe.notes):
            recipe.cpu_tests.append(f"{ctest} {shlex.join(selection)}")
    if not recipe.gpu_tests or recipe.cpu_tests:
        return
    if trace.tests and all(_gpu_labels([test]) for test in trace.tests):
        text = "every test is labelled as needing a GPU, so pull requests run none"
        recipe.notes.add("found", text, "tests")
    else:
        text = (
            "which tests need no GPU, as no label says so. Pull requests run none of them until you "
            f'label the others gpu, and add Test(steps=[Step("{recipe.gpu_tests[0]} --label-exclude gpu")])'
        )
        recipe.notes.add("unknown", text, "tests")


def _tests_by_folder(trace: Trace) -> dict[str, list[CTest]]:
    """ctest finds the tests below a folder that enables them, and fails where there are none."""
    groups: dict[str, list[CTest]] = {}
    for folder in sorted(trace.testing_folders):
        # A folder's name goes into a step, where ${{ }} has a meaning.
        if "$" in folder or UNKNOWN in folder:
            continue
        if not any(_is_in(folder, top) for top in groups):
            groups[folder] = [test for test in trace.tests if _is_in(test.folder, folder)]
    with_tests = {folder: tests for folder, tests in groups.items() if tests}
    has_unread_parts = bool(trace.downloads or trace.missing_folders or trace.is_cut_short)
    return with_tests or (groups if has_unread_parts else {})


def _is_in(folder: str, top: str) -> bool:
    return f"{folder}/".startswith(f"{top}/")


def _cpu_selection(tests: list[CTest], trace: Trace, notes: Notes) -> list[str]:
    """ctest's options for the tests that need no GPU. There are none if no such test is known."""
    for_cpu = [label for label in _labels(tests) if _CPU_LABEL.fullmatch(label)]
    if for_cpu:
        notes.add("guess", f"the tests labelled {listed(for_cpu)} need no GPU", "tests")
        return ["--label-regex", "|".join(for_cpu)]
    if for_gpu := _gpu_labels(tests):
        if all(test.labels.intersection(for_gpu) for test in tests):
            return []
        notes.add("guess", f"only the tests labelled {listed(for_gpu)} need a GPU", "tests")
        return ["--label-exclude", "|".join(for_gpu)]
    plainly_named = [test for test in tests if re.fullmatch(r"[\w.:-]+", test.name, re.ASCII)]
    names = [test.name for test in plainly_named if test.is_certain and _is_host_only(test.program, trace)]
    if not names:
        return []
    notes.add("guess", f"the tests {listed(names)} need no GPU, as their programs link no CUDA", "tests")
    return ["--tests-regex", f"^({'|'.join(names[:_MOST_NAMED_TESTS])})$"]


def _labels(tests: list[CTest]) -> list[str]:
    labels = {label for test in tests for label in test.labels}
    return sorted(label for label in labels if re.fullmatch(r"[\w-]+", label))


def _gpu_labels(tests: list[CTest]) -> list[str]:
    return [label for label in _labels(tests) if _GPU_LABEL.search(label) and not _CPU_LABEL.fullmatch(label)]


def _is_host_only(program: str, trace: Trace) -> bool:
    """Whether the target, and all that it links, is surely made without CUDA."""
    if program not in trace.targets:
        return False
    names = [program, *trace.linked_to_all]
    for name in names:  # The list grows as it is read.
        target = trace.targets.get(name)
        if target is None:
            if not _HOST_LIBRARY.fullmatch(name):
                return False
        elif target.may_use_cuda:
            return False
        else:
            names += target.links.difference(names)
    return True
