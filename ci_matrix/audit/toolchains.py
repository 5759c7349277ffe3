"""From a row's evidence to the combination that the catalog judges."""

import re
from dataclasses import dataclass, field, replace

from ci_matrix.audit.clues import Topic
from ci_matrix.audit.documents import Place
from ci_matrix.audit.evidence import Evidence, Fact
from ci_matrix.audit.machines import Machine
from ci_matrix.audit.values import UNKNOWN
from ci_matrix.catalog import (
    Catalog,
    Combination,
    Compiler,
    ContainerImage,
    Release,
    parse_archs,
    parse_compiler,
)
from ci_matrix.catalog.runner_rules import compiler_on
from ci_matrix.catalog.torch import TORCH_VERSION
from ci_matrix.errors import InputError

_ARCH_TOPICS: tuple[Topic, ...] = ("cmake_archs", "cudaarchs", "torch_archs", "nvcc_archs", "project_archs")


@dataclass
class Toolchain:
    combination: Combination = field(default_factory=Combination)
    cuda: str | None = None  # as it was written
    is_pinned: bool = True  # False for a toolkit that follows the runner's image
    compiler_is_named: bool = False
    other_compilers: list[Compiler] = field(default_factory=list)  # nvcc may get one of these instead
    arch_topic: Topic | None = None
    places: dict[str, Place] = field(default_factory=dict)  # by the combination's field
    unsure: dict[str, str] = field(default_factory=dict)  # why a field's errors are only warnings
    gaps: list[str] = field(default_factory=list)  # what could not be worked out


class ToolchainReader:
    def __init__(self, catalog: Catalog, machine: Machine, evidence: Evidence) -> None:
        self._catalog = catalog
        self._machine = machine
        self._evidence = evidence
        self._found = Toolchain()

    def read(self) -> Toolchain:
        machine = self._machine
        found = self._found
        image = self._image()
        in_container = bool(machine.container or self._evidence.facts["image"] or self._builds_manylinux())
        found.combination = Combination(
            os=machine.os if machine.os != "macos" else None,
            cpu=machine.cpu,
            runner=machine.image.label if machine.image else None,
            container=in_container,
            image=image,
            preinstalled=True,
        )
        if machine.labels:
            found.places["runner"] = machine.labels[0].origin(machine.labels[0])
        release = self._release(image) if machine.os != "macos" else None
        self._set(cuda=release)
        if release:
            self._read_compiler()
            self._read_archs(release)
            self._read_standard()
            self._read_cmake()
        self._read_torch()
        return found

    def _set(self, **fields: object) -> None:
        self._found.combination = replace(self._found.combination, **fields)  # type: ignore[arg-type]

    def _note(self, name: str, fact: Fact) -> None:
        self._found.places[name] = fact.place
        if not fact.certain:
            self._found.unsure[name] = f"line {fact.place.line} of {fact.place.path.name} may not run"

    def _builds_manylinux(self) -> bool:
        return self._machine.os == "linux" and self._evidence.mentions("cibuildwheel")

    def _image(self) -> ContainerImage | None:
        container = self._machine.container
        named = [fact for fact in self._evidence.facts["image"] if fact.is_known]
        if container and UNKNOWN not in container:
            named = [Fact(container, container.origin(container))]
        if len({fact.value for fact in named}) != 1:
            return None
        self._note("container", named[0])
        return self._catalog.container(named[0].value)

    def _release(self, image: ContainerImage | None) -> Release | None:
        fact = self._cuda_fact(image)
        if not fact:
            return None
        self._note("cuda", fact)
        self._found.cuda = fact.value
        series = ".".join(fact.value.split(".")[:2])
        # The patch number may be nvcc's own, or that of a preview.
        for version in (fact.value, series):
            try:
                return self._catalog.release(version)
            except InputError:
                continue
        self._found.gaps.append(f"CUDA {fact.value} is not in the catalog")
        return None

    def _cuda_fact(self, image: ContainerImage | None) -> Fact | None:
        evidence = self._evidence
        gaps = self._found.gaps
        installed = list(evidence.facts["cuda"])
        if image and image.cuda and image.nvcc:
            installed.append(
                Fact(image.cuda, self._found.places["container"], "container" not in self._found.unsure)
            )
        known = [fact for fact in installed if fact.is_known]
        certain = [fact for fact in known if fact.certain]
        handed = [fact for fact in evidence.handed_to_installers if fact.is_known]
        # A script may have a branch for each version, and what it was given tells which one runs.
        candidates = known if certain else handed or known
        series = sorted({".".join(fact.value.split(".")[:2]) for fact in candidates})
        if len(series) > 1:
            gaps.append(f"it may install any of CUDA {', '.join(series)}")
            return None
        if candidates:
            return max(candidates, key=lambda fact: (fact.certain, len(fact.value)))

        if len(evidence.values("cuda_folder")) == 1:
            return evidence.last("cuda_folder")
        if (installed or evidence.handed_to_installers) and len(evidence.values("cuda_variable")) == 1:
            self._found.unsure["cuda"] = "the version is taken from a variable's name"
            return evidence.facts["cuda_variable"][0]
        if packaged := evidence.last("packaged_cuda"):
            self._found.is_pinned = False
            runner = None if self._found.combination.container else self._machine.image
            if runner and runner.packaged_cuda:
                return packaged._replace(value=runner.packaged_cuda)
            gaps.append("its CUDA is the distribution's, whose version follows the image")
        elif installed or evidence.handed_to_installers:
            gaps.append("the version of the CUDA that it installs is known only in a run")
        return None

    def _read_compiler(self) -> None:
        evidence = self._evidence
        found = self._found
        named = evidence.last("host_compiler")
        if named and named.value != "default":
            compiler = self._parse_compiler(named)
            found.compiler_is_named = True
            self._note("compiler", named)
            self._set(compiler=compiler)
            if not compiler:
                found.gaps.append("its host compiler is known only in a run")
            return

        default = self._default_compiler()
        # CMake and make leave nvcc to the gcc on PATH, whatever CXX says. PyTorch hands it CC.
        last_set = (evidence.last("cxx"), evidence.last("cc"))
        chosen = [fact for fact in last_set if fact and fact.value != "default"]
        alternatives = []
        if self._machine.os != "windows":
            alternatives = chosen or evidence.facts["installed_compiler"]
        compilers = [self._parse_compiler(fact) for fact in alternatives]
        if None in compilers or not (default or chosen):
            found.gaps.append(self._why_no_compiler())
        elif chosen and compilers:
            found.places["compiler"] = chosen[0].place
            self._set(compiler=compilers[0])
            if not default:
                found.unsure["compiler"] = "nvcc may be given another compiler"
            elif not (evidence.facts["torch"] and evidence.last("cc") in chosen):
                found.other_compilers = [default]
        else:
            self._set(compiler=default)
            found.other_compilers = [compiler for compiler in compilers if compiler]

    def _why_no_compiler(self) -> str:
        if replaced := self._evidence.facts["other_compiler"]:
            return f"its host compiler may come from {replaced[0].value}"
        if self._found.combination.container:
            return "the host compiler in its container is not known"
        return "its host compiler is not known"

    def _parse_compiler(self, fact: Fact) -> Compiler | None:
        try:
            compiler = parse_compiler(fact.value)
        except InputError:
            return None
        if self._machine.os not in (None, compiler.os):
            return None
        runner = None if self._found.combination.container else self._machine.image
        return compiler_on(runner, compiler) or compiler

    def _default_compiler(self) -> Compiler | None:
        combination = self._found.combination
        runner = self._machine.image
        replacements = self._evidence.values("other_compiler")
        if self._machine.os == "windows":
            replacements -= {"conda"}  # its packages bring gcc, but no MSVC
        if replacements:
            return None
        if combination.container:
            return combination.image.compiler if combination.image and self._machine.container else None
        if not runner or not runner.compilers:
            return None
        if runner.os == "windows":
            return max(runner.compilers, key=lambda compiler: compiler.version)
        # The distribution's nvcc is a script that picks a gcc that suits it.
        return runner.compilers[0] if self._found.is_pinned else None

    def _read_archs(self, release: Release) -> None:
        topics = _ARCH_TOPICS
        if self._evidence.values("builds") == {"python"} or self._evidence.facts["torch"]:
            topics = ("torch_archs", *topics)
        for topic in topics:
            fact = self._evidence.last(topic)
            if not fact:
                continue
            try:
                self._set(archs=parse_archs([fact.value], release))
            except InputError:
                written = f"{fact.value!r} cannot be judged" if fact.is_known else "are known only in a run"
                self._found.gaps.append(f"its architectures {written}")
                return
            self._note("archs", fact)
            self._found.arch_topic = topic
            if topic == "project_archs":
                self._found.unsure["archs"] = "the project's build may change this list"
            return

    def _read_standard(self) -> None:
        fact = self._evidence.last("std")
        if fact and re.fullmatch(r"[12]\d", fact.value):
            self._note("std", fact)
            self._set(std=int(fact.value))

    def _read_cmake(self) -> None:
        """A Python build fetches a CMake of its own, so only one that a step calls is judged."""
        if "cmake" not in self._evidence.values("builds"):
            return
        runner = self._machine.image
        if installed := self._evidence.last("cmake"):
            if re.fullmatch(r"\d{1,3}(\.\d{1,3}){1,2}", installed.value):
                self._note("cmake", installed)
                self._set(cmake=installed.value)
        elif runner and not self._found.combination.container and not self._evidence.facts["other_compiler"]:
            self._set(cmake=runner.cmake)

    def _read_torch(self) -> None:
        fact = self._evidence.last("torch")
        python = self._evidence.python_for_torch if fact else self._evidence.last("python")
        if (
            python
            and re.fullmatch(r"3\.\d{1,2}(\.\d{1,3})?t?", python.value)
            and not self._builds_manylinux()
        ):
            self._note("python", python)
            self._set(python=python.value)
        if not fact or not self._found.combination.os:
            return
        spelling = TORCH_VERSION.fullmatch(fact.value.removesuffix(".*"))
        if not spelling:
            if self._found.combination.cuda:
                self._found.gaps.append("its PyTorch is not pinned to a release")
            return
        # For pip, "2.8" is 2.8.0.
        is_exact = spelling[1].count(".") == 2 or fact.value.endswith("*")
        torch = self._catalog.torch(spelling[1] if is_exact else f"{spelling[1]}.0")
        index = self._evidence.last("torch_index")
        local = spelling[2] or (index.value if index and index.is_known else None)
        if local == "pypi":
            is_described = torch.pypi_cuda and (self._machine.os, self._machine.cpu) == ("linux", "x64")
            is_redirected = len(self._evidence.values("torch_index")) > 1
            local = f"cu{torch.pypi_cuda}".replace(".", "") if is_described and not is_redirected else None
        if not local:
            self._found.unsure["torch_build"] = "its index is not known"
        self._note("torch", fact)
        self._set(torch=replace(torch, local=local))
