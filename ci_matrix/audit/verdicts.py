"""Judging one row. An error must be certain: one that may not come about is a warning, with the reason."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ci_matrix.audit.documents import Place
from ci_matrix.audit.evidence import Evidence
from ci_matrix.audit.machines import Machine
from ci_matrix.audit.repository import Repository
from ci_matrix.audit.results import Finding
from ci_matrix.audit.toolchains import Toolchain
from ci_matrix.catalog import Catalog, Combination, Problem
from ci_matrix.catalog.remedies import with_remedy
from ci_matrix.catalog.rules import find_problems
from ci_matrix.catalog.versions import is_older, parse_version
from ci_matrix.cxx.used_headers import includes_any

_NVCC_OVERRIDE = re.compile(
    r"allow-unsupported-compiler|NO_HOST_COMPILER_CHECK|\b(sed|perl|patch) .*host_config\.h"
)
_LIBRARY_OVERRIDE = re.compile(r"_ALLOW_COMPILER_AND_STL_VERSION_MISMATCH")
_CHOOSES_A_COMPILER = re.compile(
    r"(ccbin|HOST_COMPILER|CUDAHOSTCXX).*(gcc|g\+\+|clang\+*)-\d|vcvars_ver|(?i:toolset).*(v14[0-2]|14\.[123]\d)"
)
_FIRST_VERSION_OF = {2015: 14, 2017: 15, 2019: 16, 2022: 17, 2026: 18}
_HOW_TO_NAME_A_COMPILER = {
    "linux": " Name a compiler with CUDAHOSTCXX or -ccbin.",
    "windows": " Name a toolset with CMake's -T or vcvarsall's -vcvars_ver.",
}
# These fail whether or not anything is compiled.
_BEFORE_COMPILING = ("runner-", "container-", "torch-python", "torch-build", "platform")


class RowJudge:
    def __init__(
        self,
        catalog: Catalog,
        repository: Repository,
        machine: Machine,
        evidence: Evidence,
        toolchain: Toolchain,
        remedies: dict[tuple[Place, Problem], str],
    ) -> None:
        """`remedies` is shared, so that rows with the same problem at one place give one finding."""
        self._remedies = remedies
        self.gaps: list[str] = []
        self._catalog = catalog
        self._repository = repository
        self._machine = machine
        self._evidence = evidence
        self._toolchain = toolchain

    def findings(self, job: Place) -> Iterator[Finding]:
        about_cuda = self._toolchain.combination.cuda or self._evidence.mentions_cuda
        before_compiling = [*self._visual_studio_findings(), *self._apt_findings()] if about_cuda else []
        yield from before_compiling
        yield from self._action_findings()
        lacks_visual_studio = any(
            each.rule.startswith("visual-studio") and each.severity == "error" for each in before_compiling
        )
        for problem in _problems(self._catalog, self._toolchain.combination):
            if lacks_visual_studio and problem.field == "compiler":
                continue  # the job asks for another one than the image's
            if not self._concerns_the_row(problem) or self._is_overridden(problem):
                continue
            place = self._place(problem) or job
            if (place, problem) not in self._remedies:
                self._remedies[place, problem] = self._remedy(problem)
            remedy = self._remedies[place, problem]
            finding = Finding(place, problem.severity, problem.rule, self._message(problem), remedy)
            yield as_warning(finding, self._why_unsure(problem)) if problem.severity == "error" else finding

    def _concerns_the_row(self, problem: Problem) -> bool:
        toolchain = self._toolchain
        rule = problem.rule
        combination = toolchain.combination
        if rule in ("runner-retired", "container-tag"):
            return True
        if rule == "runner-compiler":
            # On Linux a step can install any compiler.
            is_installed = self._evidence.values("other_compiler") - {"conda"}
            return combination.os == "windows" and toolchain.compiler_is_named and not is_installed
        if rule == "runner-floating":
            return toolchain.is_pinned
        if rule == "runner-deprecated":
            return bool(combination.cuda or self._evidence.mentions_cuda)
        if rule.startswith("torch-"):
            return self._concerns_torch(rule)
        if problem.field == "cmake" and toolchain.arch_topic not in ("cmake_archs", "cudaarchs"):
            return not (problem.condition and problem.condition.suffixes) and self._code_is_affected(problem)
        return self._code_is_affected(problem)

    def _concerns_torch(self, rule: str) -> bool:
        toolchain = self._toolchain
        if rule == "torch-python":
            return True
        if rule == "torch-unknown" or "torch_build" in toolchain.unsure:
            return rule.startswith("torch-arch") and toolchain.arch_topic == "torch_archs"
        if rule.startswith("torch-arch"):
            return toolchain.arch_topic == "torch_archs"
        return rule == "torch-build" or bool(toolchain.combination.cuda and self._evidence.facts["builds"])

    def _code_is_affected(self, problem: Problem) -> bool:
        hazard = problem.condition
        if not hazard:
            return True
        if hazard.headers and includes_any(self._repository.root, hazard.headers) is False:
            return False
        return not (hazard.cure and self._find(re.compile(re.escape(hazard.cure))))

    def _is_overridden(self, problem: Problem) -> bool:
        overrides = {"compiler-too-new": _NVCC_OVERRIDE, "msvc-library": _LIBRARY_OVERRIDE}
        place = self._find(overrides[problem.rule]) if problem.rule in overrides else None
        if place and not self.gaps:
            combination = self._toolchain.combination
            pair = f"CUDA {combination.cuda} with {combination.compiler}"
            self.gaps.append(f"{pair} is unsupported, and {self._describe(place)} overrides the check")
        return place is not None

    def _why_unsure(self, problem: Problem) -> str | None:
        toolchain = self._toolchain
        rule = problem.rule
        if rule == "runner-retired":
            return None
        fields = [str(problem.field)]
        fields += ["torch"] if rule.startswith("torch-") else []
        fields += ["archs"] if problem.condition and problem.condition.suffixes else []
        fields += [] if rule in ("torch-python", "torch-build") else ["cuda"]
        reasons = (toolchain.unsure[name] for name in fields if name in toolchain.unsure)
        if reason := next(reasons, None):
            return reason
        if rule.startswith(_BEFORE_COMPILING):
            return None
        if not self._evidence.facts["builds"]:
            return "no step is seen to run nvcc"
        if not self._evidence.must_build:
            return "no step that must pass is seen to build after CUDA is installed"
        if without_nvcc := self._evidence.facts["no_nvcc"]:
            return without_nvcc[0].value
        if self._evidence.values("cuda_switch") == {"off"}:
            return "its build has CUDA switched off"
        if rule.startswith("torch-") and "python" not in self._evidence.values("builds"):
            return "no step is seen to build a PyTorch extension"
        if self._repository.lacks_cuda_sources:
            return "the repository has no .cu file, so nvcc may never run"
        return self._why_compiler_may_differ(problem) if problem.field == "compiler" else None

    def _why_compiler_may_differ(self, problem: Problem) -> str | None:
        toolchain = self._toolchain
        for other in toolchain.other_compilers:
            problems = _problems(self._catalog, replace(toolchain.combination, compiler=other))
            is_refused = any(each.severity == "error" and each.rule == problem.rule for each in problems)
            if not is_refused:
                return f"nvcc may be given {other} instead"
        if problem.rule == "msvc-library" and (place := self._find(_NVCC_OVERRIDE)):
            return f"{self._describe(place)} overrides nvcc's check, though not the library's"
        if toolchain.compiler_is_named:
            return None
        if place := self._repository.search(_CHOOSES_A_COMPILER):
            return f"{self._describe(place)} may choose another compiler"
        if self._evidence.unread_scripts and self._repository.file(".gitmodules"):
            return f"{self._describe(self._evidence.unread_scripts[0].place)} runs a script that was not read"
        return None

    def _find(self, pattern: re.Pattern[str]) -> Place | None:
        return self._evidence.find(pattern) or self._repository.search(pattern)

    def _describe(self, place: Place) -> str:
        root = self._repository.root
        path = place.path.relative_to(root) if place.path.is_relative_to(root) else place.path
        return f"{path.as_posix()}:{place.line}"

    def _place(self, problem: Problem) -> Place | None:
        places = self._toolchain.places
        about_archs = problem.condition and problem.condition.suffixes
        return places.get(str(problem.field)) or places.get("archs" if about_archs else "cuda")

    def _has_default_compiler(self, problem: Problem) -> bool:
        return problem.field == "compiler" and "compiler" not in self._toolchain.places

    def _message(self, problem: Problem) -> str:
        combination = self._toolchain.combination
        if not self._has_default_compiler(problem):
            return problem.message
        machine = combination.image or combination.runner
        return f"{problem.message}; {combination.compiler} is the default on {machine}"

    def _remedy(self, problem: Problem) -> str:
        combination = self._toolchain.combination
        cured = with_remedy(self._catalog, combination, problem)
        if problem.rule.startswith("runner-") and problem.field == "runner" and not cured.alternatives:
            cured = with_remedy(self._catalog, Combination(runner=combination.runner), problem)
        if self._has_default_compiler(problem) and cured.alternatives:
            return cured.remedy + _HOW_TO_NAME_A_COMPILER.get(combination.os or "", "")
        return cured.remedy or "If the job works for you, silence this with a comment."

    def _visual_studio_findings(self) -> Iterator[Finding]:
        """An image has one Visual Studio. Older toolsets inside it have no generator or folder."""
        runner = self._machine.image
        installs_one = self._evidence.values("other_compiler") - {"conda"}
        if not runner or runner.os != "windows" or not runner.compilers or installs_one:
            return
        year = max(compiler.visual_studio or 0 for compiler in runner.compilers)
        version = _FIRST_VERSION_OF.get(year)
        generator = self._evidence.last("generator")
        asked = generator and re.match(r"Visual Studio (\d+)", generator.value)
        if generator and asked and version and int(asked[1]) != version:
            message = f'{runner.label} has only Visual Studio {year}, so CMake cannot use "{generator.value}"'
            remedy = f'Use Ninja or "Visual Studio {version} {year}", or a runner with that Visual Studio.'
            finding = Finding(generator.place, "error", "visual-studio-generator", message, remedy)
            yield as_warning(finding, None if generator.certain else "that line may not run")

        paths = self._evidence.facts["visual_studio_path"]
        folders = (str(year), str(version))
        if paths and not any(path.value in folders for path in paths):
            message = f"{runner.label} has only Visual Studio {year}, so there is no folder {paths[0].value}"
            finding = Finding(paths[0].place, "error", "visual-studio-path", message, "Find it with vswhere.")
            is_called = self._evidence.find(
                re.compile(r"Enterprise.*(vcvars|VsDevCmd|DevShell|MSBuild\.exe)", re.I)
            )
            yield as_warning(finding, None if paths[0].certain and is_called else "the job may not need it")

    def _action_findings(self) -> Iterator[Finding]:
        for fact in self._evidence.facts["refused_cuda"]:
            remedy = "Use a newer release of the action."
            finding = Finding(fact.place, "error", "action-too-old", fact.value, remedy)
            yield as_warning(finding, None if fact.certain else "that step may not run")

    def _apt_findings(self) -> Iterator[Finding]:
        runner = self._machine.image
        fact = self._evidence.last("apt_cuda")
        if not runner or not runner.oldest_apt_cuda or self._machine.container:
            return
        if not fact or not fact.is_known:
            return
        if is_older(parse_version(fact.value), parse_version(runner.oldest_apt_cuda)):
            message = (
                f"NVIDIA's apt repository for {runner.label} begins with CUDA {runner.oldest_apt_cuda}, "
                f"so the method network cannot install {fact.value}"
            )
            remedy = f"Use the method local, a container, or CUDA {runner.oldest_apt_cuda}."
            finding = Finding(fact.place, "error", "apt-repository", message, remedy)
            yield as_warning(finding, None if fact.certain else "that step may not run")


@lru_cache(maxsize=4096)
def _problems(catalog: Catalog, combination: Combination) -> tuple[Problem, ...]:
    return tuple(find_problems(catalog, combination))


def as_warning(finding: Finding, reason: str | None) -> Finding:
    """Turn an error into a warning, if a reason is given."""
    if not reason or finding.severity != "error":
        return finding
    return replace(finding, severity="warning", message=f"{finding.message} (only a warning: {reason})")
