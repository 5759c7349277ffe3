"""What a configure would define and look for: targets, packages, options and tests."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from ci_matrix.catalog import Release
from ci_matrix.starter.cmake import values
from ci_matrix.starter.cmake.conditions import is_true, version_key
from ci_matrix.starter.cmake.variables import Variables
from ci_matrix.starter.flags import archs_in, libraries_in, standard_in
from ci_matrix.starter.recipe import BUILD_FOLDER, TOOLKIT, UNKNOWN
from ci_matrix.starter.tree import Tree, joined

BINARY_FOLDER = "/binary"  # where the imagined configure writes

_COMPILED = (".cu", ".c", ".cc", ".cpp", ".cxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh")
_COMPILER_PROBES = ("CMakeCCompilerId.c", "CMakeCXXCompilerId.cpp", "CMakeCUDACompilerId.cu")
_FLAG_VARIABLES = (
    *("CMAKE_CUDA_FLAGS", "CMAKE_CUDA_FLAGS_RELEASE"),
    *("CUDA_NVCC_FLAGS", "CUDA_NVCC_FLAGS_RELEASE"),
)
# What the older FindCUDA module sets, where CUDAToolkit has targets.
_FIND_CUDA_LIBRARIES = {
    "CUDA_CUBLAS_LIBRARIES": "cublas",
    "CUDA_CUFFT_LIBRARIES": "cufft",
    **{
        f"CUDA_{name}_LIBRARY": name
        for name in ("cublas", "cufft", "cupti", "curand", "cusolver", "cusparse")
    },
}


@dataclass(frozen=True)
class Stop:
    """An error that is sure to end the configure."""

    place: str
    message: str
    unset: tuple[str, ...] = ()  # the variables that its conditions asked about, and that had no value


@dataclass
class Target:
    links: set[str] = field(default_factory=set)
    may_use_cuda: bool = False  # by its own sources


@dataclass
class CTest:
    name: str
    folder: str  # in the build tree
    program: str = ""
    labels: set[str] = field(default_factory=set)
    is_certain: bool = False  # that the configure adds it


@dataclass
class Trace:
    stop: Stop | None = None
    is_cut_short: bool = False
    enables_cuda: bool = False  # as a language, or by finding the toolkit
    has_cuda_language: bool = False
    testing_folders: set[str] = field(default_factory=set)  # of the build tree, with enable_testing()
    own_nvcc: str | None = None  # a path that the project sets in place of the job's
    least_cmake: tuple[int, ...] = ()
    sources: dict[str, None] = field(default_factory=dict)
    has_unknown_sources: bool = False
    globs_build_folder: bool = False  # it compiles every folder's sources, and CMake's own among them
    compiles_cuda: bool = False
    archs: dict[str, None] = field(default_factory=dict)
    std: int | None = None
    flags: dict[str, None] = field(default_factory=dict)  # each set of flags that is sure to be used
    libraries: set[str] = field(default_factory=set)
    required: set[str] = field(default_factory=set)
    downloads: set[str] = field(default_factory=set)
    generated: set[str] = field(default_factory=set)  # the paths that commands write
    commands: set[str] = field(default_factory=set)  # those that a configure or a plain build may run
    missing_folders: set[str] = field(default_factory=set)
    optional: dict[str, None] = field(default_factory=dict)  # the packages that it only looks for
    targets: dict[str, Target] = field(default_factory=dict)
    linked_to_all: set[str] = field(default_factory=set)
    tests: list[CTest] = field(default_factory=list)
    switches: dict[str, None] = field(default_factory=dict)  # variables that are off, or have no value
    switched_on: dict[str, None] = field(default_factory=dict)  # options that are on
    choices: dict[str, None] = field(default_factory=dict)  # cached strings
    asked: set[str] = field(default_factory=set)  # every word in a condition


class ProjectCommands:
    """The commands that add to the trace. Each takes its expanded arguments."""

    def __init__(self, tree: Tree, variables: Variables, release: Release, trace: Trace) -> None:
        self._tree = tree
        self._variables = variables
        self._release = release
        self._trace = trace
        self._tests_by_name: dict[str, CTest] = {}
        self._archs_of: dict[str, list[str]] = {}
        self.refusal: str | None = None  # set by a command that would fail
        self.by_name: dict[str, Callable[[list[str]], None]] = {
            "cmake_minimum_required": self._minimum,
            "project": self._project,
            "enable_language": self._languages,
            "check_language": self._check_language,
            "option": self._option,
            "cmake_dependent_option": self._dependent_option,
            "find_package": self._find_package,
            "find_library": self._find_library,
            "pkg_check_modules": self._pkg_config,
            "message": self._message,
            "file": self._file,
            "configure_file": lambda words: self._trace.generated.add(words[1]),
            "aux_source_directory": lambda words: self._glob("GLOB", words[1], [f"{words[0]}/*.c*"]),
            "enable_testing": self.enable_testing,
            "cuda_add_cublas_to_target": lambda words: self._link(["cublas"]),
            "cuda_add_cufft_to_target": lambda words: self._link(["cufft"]),
            "add_test": self._add_test,
            "set_property": self._set_property,
            "target_sources": self._target_sources,
            "add_custom_command": self._custom_command,
            "add_custom_target": self._custom_target,
            "execute_process": self._execute_process,
            "target_link_libraries": self._link_target,
            "link_libraries": self._link_all,
            **dict.fromkeys(["gtest_discover_tests", "gtest_add_tests"], self._discover_tests),
            **dict.fromkeys(["catch_discover_tests", "doctest_discover_tests"], self._discover_tests),
            **dict.fromkeys(["set_target_properties", "set_tests_properties"], self._set_properties),
            "set_source_files_properties": self._set_properties,
            **dict.fromkeys(["target_compile_options", "add_compile_options"], self._flags),
            **dict.fromkeys(["target_compile_features", "add_definitions"], self._flags),
            **dict.fromkeys(["fetchcontent_makeavailable", "fetchcontent_populate"], self._download),
            **dict.fromkeys(["externalproject_add", "cpmaddpackage"], self._download),
            **dict.fromkeys(["add_executable", "add_library"], self._add_target),
            **dict.fromkeys(["cuda_add_executable", "cuda_add_library"], self._add_find_cuda_target),
            **dict.fromkeys(["cuda_compile", "cuda_compile_ptx"], self._add_find_cuda_target),
            **dict.fromkeys(["pybind11_add_module", "nanobind_add_module"], self._add_target),
            **dict.fromkeys(["python_add_library", "python3_add_library"], self._add_target),
        }

    def finish(self) -> None:
        # A name that is linked may be a target of the project's, or of a download or a submodule.
        supplied = {*self._trace.targets, *self._trace.downloads}
        supplied |= {folder.rpartition("/")[2] for folder in self._trace.missing_folders}
        self._trace.libraries -= {spelling for name in supplied for spelling in (name, name.lower())}
        for archs in self._archs_of.values():
            names = (re.sub(r"-(real|virtual)$", "", arch) for arch in archs)
            self._trace.archs |= {name: None for name in names if re.fullmatch(r"\d+[af]?|native", name)}

    def _value(self, name: str) -> str:
        return self._variables.get(name) or ""

    def _minimum(self, words: list[str]) -> None:
        least = version_key(words[1].partition("...")[0])[:3]
        self._trace.least_cmake = max(self._trace.least_cmake, least)

    def _project(self, words: list[str]) -> None:
        folder = self._value("CMAKE_CURRENT_SOURCE_DIR")
        is_top = "ON" if folder == self._value("CMAKE_SOURCE_DIR") else "OFF"
        self._variables.set("PROJECT_NAME", words[0])
        self._variables.set_cached("CMAKE_PROJECT_NAME", words[0])
        for prefix in ("PROJECT", words[0]):
            self._variables.set(f"{prefix}_SOURCE_DIR", folder)
            self._variables.set(f"{prefix}_BINARY_DIR", self._value("CMAKE_CURRENT_BINARY_DIR"))
            self._variables.set(f"{prefix}_IS_TOP_LEVEL", is_top)
            self._variables.unknown_prefixes += (f"{prefix}_VERSION".upper(),)
        self._languages(words[1:])

    def _languages(self, words: list[str]) -> None:
        if "CUDA" not in words:
            return
        self._trace.enables_cuda = self._trace.has_cuda_language = True
        self._check_language(["CUDA"])
        nvcc = self._variables.get_for_condition("CMAKE_CUDA_COMPILER") or ""
        if nvcc.startswith("/") and not nvcc.startswith(TOOLKIT):
            self._trace.own_nvcc = nvcc
        version = self._release.nvcc or self._release.version
        self._variables.cache |= {
            "CMAKE_CUDA_COMPILER_ID": "NVIDIA",
            "CMAKE_CUDA_COMPILER_LOADED": "1",
            "CMAKE_CUDA_COMPILER_VERSION": version,
            "CMAKE_CUDA_COMPILER_TOOLKIT_VERSION": version,
        }
        if self._variables.get("CMAKE_CUDA_ARCHITECTURES") is None:
            self._variables.cache["CMAKE_CUDA_ARCHITECTURES"] = self._variables.environment["CUDAARCHS"]

    def _check_language(self, words: list[str]) -> None:
        compiler = f"{TOOLKIT}/bin/nvcc" if words[0] == "CUDA" else UNKNOWN
        self._variables.cache.setdefault(f"CMAKE_{words[0]}_COMPILER", compiler)

    def _option(self, words: list[str]) -> None:
        default = words[2] if len(words) > 2 else "OFF"
        self._variables.cache.setdefault(words[0], default)
        if is_true(self._value(words[0])):
            self._trace.switched_on[words[0]] = None
        else:
            self._trace.switches[words[0]] = None

    def _dependent_option(self, words: list[str]) -> None:
        needs = [need.split() for need in words[3].split(";")]
        names = [need[0] for need in needs if len(need) == 1]
        is_off = any(is_true(self._value(name)) is False for name in names)
        if is_off:
            self._variables.set(words[0], words[4])
        else:
            self._option(words[:3])

    def _find_package(self, words: list[str]) -> None:
        name = words[0]
        is_toolkit = name in ("CUDA", "CUDAToolkit")
        is_required = "REQUIRED" in words
        is_absent = is_true(self._value(f"CMAKE_DISABLE_FIND_PACKAGE_{name}"))
        if is_toolkit or is_required:
            found = "TRUE"
        elif is_absent:
            found = "FALSE"
        else:
            found = UNKNOWN
        for spelling in (name, name.upper()):
            self._variables.set(f"{spelling}_FOUND", found)
        if is_toolkit:
            self._find_toolkit(name, words[1:])
            return
        self._variables.unknown_prefixes += (f"{name.upper()}_",)
        if not is_required:
            self._trace.optional[name] = None
        elif self._variables.is_certain:
            self._trace.required.add(name)
        if name == "Boost" and not is_absent:
            self._trace.libraries |= {f"boost_{word}" for word in words[1:] if word.islower()}

    def _find_toolkit(self, name: str, words: list[str]) -> None:
        self._trace.enables_cuda = True
        series = self._release.series
        major, minor = series.split(".")
        self._variables.cache |= {
            f"{name}_VERSION": series if name == "CUDA" else self._release.nvcc or series,
            f"{name}_VERSION_STRING": series,
            f"{name}_VERSION_MAJOR": major,
            f"{name}_VERSION_MINOR": minor,
            f"{name}_NVCC_EXECUTABLE": f"{TOOLKIT}/bin/nvcc",
        }
        if name == "CUDA":
            self._variables.cache |= _FIND_CUDA_LIBRARIES
        folders = ("CUDA_TOOLKIT_", "CUDA_INCLUDE_DIRS", "CUDA_LIBRARIES")
        self._variables.unknown_prefixes += folders if name == "CUDA" else ("CUDATOOLKIT_",)
        self._trace.libraries.update(words)
        wanted = re.fullmatch(r"([\d.]+?)(?:\.\.\.(<?)([\d.]+))?", words[0]) if words else None
        if not wanted:
            return
        first, excludes_last, last = wanted.groups()
        have = version_key(series)[:2]
        least = version_key(first)[:2]
        most = least if "EXACT" in words else version_key(last or "999")[:2]
        if have < least or have > most or (excludes_last and have == most):
            self._variables.set(f"{name}_FOUND", "FALSE")
            is_needed = "REQUIRED" in words or "QUIET" not in words
            self.refusal = f"it needs CUDA {words[0]}" if is_needed else None

    def _find_library(self, words: list[str]) -> None:
        self._variables.set_cached(words[0], UNKNOWN)
        self._link(words[1:3])

    def _pkg_config(self, words: list[str]) -> None:
        self._variables.unknown_prefixes += (f"{words[0].upper()}_",)
        if "REQUIRED" in words and self._variables.is_certain:
            for word in words[1:]:
                if not word.isupper():
                    module = re.split(r"[<>=]", word)[0]
                    self._trace.required.add(module)

    def _message(self, words: list[str]) -> None:
        if words[0] in ("FATAL_ERROR", "SEND_ERROR"):
            self.refusal = "".join(words[1:]).replace(UNKNOWN, "...") or words[0]

    def _download(self, words: list[str]) -> None:
        name = words[words.index("NAME") + 1] if "NAME" in words else words[0]
        self._trace.downloads.add(name)
        self._variables.unknown_prefixes += (f"{name.upper()}_",)

    def _file(self, words: list[str]) -> None:
        if words[0] in ("WRITE", "GENERATE", "CONFIGURE"):
            self._trace.generated.update(words[1:3])
        if words[0] == "DOWNLOAD":
            self._trace.downloads.add(words[1].rpartition("/")[2])
        if words[0] in ("GLOB", "GLOB_RECURSE"):
            self._glob(words[0], words[1], words[2:])
        else:
            values.leave_unknown(self._variables, words[1:])

    def _glob(self, mode: str, name: str, patterns: list[str]) -> None:
        here = Path(self._value("CMAKE_CURRENT_SOURCE_DIR"))
        base = patterns.pop(patterns.index("RELATIVE") + 1) if "RELATIVE" in patterns else None
        root = self._tree.root
        found: list[str] = []
        for pattern in (joined(here, text) for text in patterns if not text.isupper()):
            if not pattern.is_relative_to(root) or UNKNOWN in str(pattern):
                found.append(UNKNOWN + pattern.suffix if pattern.suffix in _HEADERS else UNKNOWN)
            elif mode == "GLOB":
                matches = self._tree.glob(root, self._tree.name(pattern))
                found += (f"{root}/{each}" for each in matches)
            else:
                names = self._tree.files(pattern.parent)
                if pattern.parent == root:
                    names = [*names, *(f"{BUILD_FOLDER}/CMakeFiles/{probe}" for probe in _COMPILER_PROBES)]
                found += (
                    f"{pattern.parent}/{each}" for each in names if fnmatch(f"/{each}", f"*/{pattern.name}")
                )
        paths = []
        for path in found:
            is_relative = base and path != UNKNOWN
            paths.append(os.path.relpath(path, base) if is_relative else path)
        listing = ";".join(paths)
        self._variables.set(name, listing.replace(os.sep, "/"))

    def _add_target(self, words: list[str]) -> None:
        target = self._trace.targets.setdefault(words[0], Target())
        if "ALIAS" in words:
            target.links.add(words[-1])
        elif "IMPORTED" in words or "EXCLUDE_FROM_ALL" in words:
            target.may_use_cuda = True
        else:
            self._target_sources(words)
            if self._trace.enables_cuda and "INTERFACE" not in words:
                archs = self._variables.get_for_condition("CMAKE_CUDA_ARCHITECTURES") or ""
                self._archs_of[words[0]] = archs.split(";")
                self._flags([self._variables.get_for_condition(name) or "" for name in _FLAG_VARIABLES])
                self.take_standard()

    def _add_find_cuda_target(self, words: list[str]) -> None:
        """It links the CUDA runtime, and may have flags of its own."""
        self._add_target(words)
        self._trace.targets[words[0]].may_use_cuda = True
        if "OPTIONS" in words:
            self._flags(words[words.index("OPTIONS") :])

    def _target_sources(self, words: list[str]) -> None:
        sources = words[1:]
        self._add_sources(sources)
        if target := self._trace.targets.get(words[0]):
            target.may_use_cuda |= any(word.endswith(".cu") or _is_unknown(word) for word in sources)

    def take_standard(self) -> None:
        """CUDA sources get the standard of C++ when they have none of their own."""
        self._standard(self._value("CMAKE_CUDA_STANDARD") or self._value("CMAKE_CXX_STANDARD"))

    def _add_sources(self, words: list[str]) -> None:
        here = self._value("CMAKE_CURRENT_SOURCE_DIR")
        for word in words:
            if word.endswith(_COMPILER_PROBES):
                self._trace.globs_build_folder = True
                continue
            self._trace.compiles_cuda |= word.rstrip(">").endswith(".cu")
            if _is_unknown(word):
                self._trace.has_unknown_sources = True
            elif word.endswith(_COMPILED):
                self._trace.sources[os.path.join(here, word)] = None  # noqa: PTH118 (a Path is far slower)

    def _execute_process(self, words: list[str]) -> None:
        self._trace.commands.add(" ".join(words))
        self.other(words)

    def _custom_target(self, words: list[str]) -> None:
        if "ALL" in words:
            self._trace.commands.add(" ".join(words))
        self._take_files_of_command(words)

    def _custom_command(self, words: list[str]) -> None:
        self._trace.commands.add(" ".join(words))
        self._take_files_of_command(words)

    def _take_files_of_command(self, words: list[str]) -> None:
        self._trace.generated.update(words if "OUTPUT" in words else ())
        if any(word.endswith("nvcc") for word in words):
            self._add_sources([word for word in words if word.endswith(".cu")])
            self._flags(words)

    def other(self, words: list[str]) -> None:
        """A command of a module that is not in the repository. One that is given CUDA files builds them."""
        self._add_sources([word for word in words if word.endswith(".cu")])
        values.leave_unknown(self._variables, words)

    def _link(self, words: list[str]) -> None:
        self._trace.libraries |= {*words, *libraries_in(" ".join(words))}

    def _link_target(self, words: list[str]) -> None:
        self._link(words)
        if target := self._trace.targets.get(words[0]):
            target.links.update(words[1:])

    def _link_all(self, words: list[str]) -> None:
        self._link(words)
        self._trace.linked_to_all.update(words)

    def _flags(self, words: list[str]) -> None:
        flags = " ".join(words)
        if self._variables.is_certain:
            self._trace.flags[flags] = None
            self._trace.archs |= dict.fromkeys(archs_in(flags))
            self._standard(str(standard_in(re.sub(r"(cuda|cxx)_std_", "std=c++", flags))))
        self._trace.libraries |= libraries_in(flags)

    def _standard(self, value: str) -> None:
        if re.fullmatch(r"[12][0-9]", value):
            self._trace.std = max(self._trace.std or 0, int(value))

    def enable_testing(self, words: list[str]) -> None:
        self._trace.testing_folders.add(self._value("CMAKE_CURRENT_BINARY_DIR"))

    def _add_test(self, words: list[str]) -> None:
        if words[0] == "NAME":
            name = words[1]
            program = words[words.index("COMMAND") + 1]
        else:
            name, program = words[:2]
        program = re.sub(r"\$<TARGET_FILE:(.*)>", r"\1", program)
        folder = self._value("CMAKE_CURRENT_BINARY_DIR")
        test = CTest(name, folder, program, is_certain=self._variables.is_certain)
        self._trace.tests.append(test)
        self._tests_by_name[name] = test

    def _discover_tests(self, words: list[str]) -> None:
        labels = words[words.index("LABELS") + 1].split(";") if "LABELS" in words else []
        self._trace.tests.append(CTest(UNKNOWN, self._value("CMAKE_CURRENT_BINARY_DIR"), labels=set(labels)))

    def _set_properties(self, words: list[str]) -> None:
        index = words.index("PROPERTIES")
        owners = words[:index]
        pairs = words[index + 1 :]
        for name, value in zip(pairs[::2], pairs[1::2], strict=False):
            self._property(owners, name, value.split(";"))

    def _set_property(self, words: list[str]) -> None:
        index = words.index("PROPERTY")
        items = ";".join(words[index + 2 :]).split(";")
        self._property(words[1:index], words[index + 1], items)

    def _property(self, owners: list[str], name: str, items: list[str]) -> None:
        if name == "LABELS":
            for test in self._tests_by_name.keys() & owners:
                self._tests_by_name[test].labels.update(items)
        elif name == "CUDA_ARCHITECTURES" and self._variables.is_certain:
            self._archs_of |= dict.fromkeys(owners, items)
        elif name in ("CUDA_STANDARD", "CXX_STANDARD"):
            self._standard(items[0])
        elif name == "LANGUAGE" and items == ["CUDA"]:
            self._trace.compiles_cuda = True
            self._trace.linked_to_all.add("cudart")  # Any target may hold those sources.


def _is_unknown(word: str) -> bool:
    """Whether it may stand for a source. A header is none, wherever it lies."""
    return (UNKNOWN in word or "$<" in word) and not word.endswith(_HEADERS)
