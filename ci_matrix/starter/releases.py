"""The releases, systems and GPU that a project can pass on."""

import re
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from ci_matrix.catalog import Catalog, Combination, Release, complete, judge, parse_archs, runs_on
from ci_matrix.catalog.components import Components
from ci_matrix.starter.flags import OVERRIDES
from ci_matrix.starter.notes import Kind, listed
from ci_matrix.starter.recipe import USUAL_ARCH, Recipe
from ci_matrix.starter.sources import Usage
from ci_matrix.starter.tree import Tree
from ci_matrix.system.text import numbers

USUAL_OLDEST = "11.8"
NEWEST = "13.0"
_USUAL_12 = "12.8"
_FIRST_WITH_OVERRIDES = (11, 5)
_FIRST_WITH_NATIVE = (11, 6)
# On Windows, the component nvtx brings the library from an older release for a little longer.
_FIRST_WITHOUT_NVTOOLSEXT = {"linux": (12, 9), "windows": (13, 0)}
# Between them they load every usual architecture since Maxwell. The commonest runners' come first.
_GPUS = ("T4", "A100", "A10G", "L4", "H100", "B200", "RTX 5090", "P100", "P4", "M10", "M60")
_BY_README = "the README seems to rule out older ones"
_README_MINIMUM = re.compile(
    r"(?i)\bcuda(?: toolkit| version| sdk| \+ nvcc|\]\([^()\s]{1,200}\))*[ :(*_`|]*"
    r"(?:(?:>=|≥) *v?(1\d(?:\.\d)?)"
    r"|v?(1\d(?:\.\d)?)(?:\.[\dx]+)?[*`]*(?:\+| (?:or|and) (?:later|newer|higher|above|greater)))"
)


@dataclass
class Limits:
    """What the project rules out."""

    catalog: Catalog
    recipe: Recipe
    usage: Usage
    components: list[str]
    documented: tuple[int, ...] = field(default=())  # the oldest release that the README allows

    def objection(self, release: Release, os: str = "linux") -> str | None:
        return self.stated_objection(release, os) or self._implied_objection(release, os)

    def stated_objection(self, release: Release, os: str = "linux") -> str | None:
        if release.number < self.documented:
            return _BY_README
        return self.recipe.demands(release, os).objection

    def torch_for(self, release: Release, os: str = "linux") -> str | None:
        """The newest PyTorch that was built for the release, if possible with the project's C++ standard."""
        std = self.recipe.demands(release, os).std or 17
        allowed = self.recipe.torch or SpecifierSet()
        fitting = []
        for torch in self.catalog.torch_releases:
            if not torch.certain or torch.version not in allowed:
                continue
            if self.recipe.python not in torch.pythons_on(os):
                continue
            builds = torch.builds_on(os, "x64")
            if any(build.cuda == release.series for build in builds):
                fitting.append(torch)
        preferred = [torch for torch in fitting if (torch.std or 17) <= std] or fitting
        return preferred[-1].version if preferred else None

    def _implied_objection(self, release: Release, os: str) -> str | None:
        demands = self.recipe.demands(release, os)
        if demands.std and demands.std not in release.standards:
            return f"it lacks C++{demands.std}"
        lacking = [arch for arch in demands.archs if arch not in release.archs]
        if lacking:
            return f"it cannot compile for sm_{lacking[0]}, which the project names"
        if self.recipe.uses_native_flag and release.number < _FIRST_WITH_NATIVE:
            return "it lacks -arch=native"
        if OVERRIDES in self.recipe.env and release.number < _FIRST_WITH_OVERRIDES:
            return f"nvcc reads {OVERRIDES} only from 11.5"
        if lack := self._missing_library(release, os):
            return lack
        for feature, file in self.usage.features.items():
            if not feature.first <= release.number < feature.removed:
                return f"{file} uses {feature.name}"
        uses_cccl = any(header.startswith(("thrust/", "cub/")) for header in self.usage.headers)
        if uses_cccl and release.number >= (13, 0) and (demands.std or 17) < 17:
            return f"its Thrust and CUB need C++17, and the project asks for C++{demands.std}"
        combination = complete(self.catalog, Combination(os=os, cpu="x64", cuda=release))
        errors = [each.message for each in judge(self.catalog, combination) if each.severity == "error"]
        return errors[0] if errors else None

    def _missing_library(self, release: Release, os: str) -> str | None:
        for name in self.components:
            if not Components(release, os).exists(name):
                return f"it has no {name}"
        if _links_nvtoolsext(self.recipe) and release.number >= _FIRST_WITHOUT_NVTOOLSEXT[os]:
            return "it lacks the library nvToolsExt, which the project links. The headers in nvtx3/ need none"
        if self.recipe.torch is not None and not self.torch_for(release, os):
            return "no PyTorch that the project takes was built for it"
        return None


def _links_nvtoolsext(recipe: Recipe) -> bool:
    """A project that also names its successor is taken to choose between them."""
    names = {re.sub(r"^(CUDA::|-l)", "", name) for name in recipe.libraries | recipe.required}
    return "nvToolsExt" in names and "nvtx3" not in names


def documented_minimum(tree: Tree, recipe: Recipe) -> tuple[int, ...]:
    """From words such as "CUDA 11.4 or later". Of several, the newer ones are taken to be a feature's."""
    names = ("README.md", "README.rst", "README.txt", "README")
    texts = [tree.text(recipe.folder / name) or "" for name in names]
    text = "\n".join(texts)
    words = " ".join(text.split())  # A sentence may be wrapped, or hold a space that does not break.
    stated = []
    for first, second in _README_MINIMUM.findall(words):
        padded = (*numbers(first or second), 0)
        stated.append(padded[:2])
    return min(stated, default=())


def linux_releases(limits: Limits) -> list[Release]:
    """The oldest that the project states, a CUDA 12 and a CUDA 13, each if the project allows one."""
    catalog = limits.catalog
    notes = limits.recipe.notes
    chosen = [_oldest(limits)]
    for usual in map(catalog.release, (_USUAL_12, NEWEST)):
        major = [release for release in catalog.series if release.number[0] == usual.number[0]]
        later = [release for release in major if release.number >= usual.number]
        earlier = [release for release in reversed(major) if release.number < usual.number]
        possible = (each for each in (*later, *earlier) if not limits.objection(each))
        nearest = next(possible, None)
        chosen.append(nearest)
        if not nearest or nearest.series != usual.series:
            notes.add("found", f"no CUDA {usual.series}: {limits.objection(usual)}", "cuda")
    allowed = {release.series: release for release in chosen if release}
    if not allowed:
        newest = catalog.release(NEWEST)
        notes[:] = [note for note in notes if note.topic != "cuda"]
        notes.add(
            "unknown", f"how to get past this, which stops every release: {limits.objection(newest)}", "cuda"
        )
        return [newest]
    return sorted(allowed.values(), key=lambda release: release.number)


def _oldest(limits: Limits) -> Release | None:
    catalog = limits.catalog
    notes = limits.recipe.notes
    if limits.stated_objection(catalog.series[0]):
        oldest = next((release for release in catalog.series if not limits.objection(release)), None)
        if oldest:
            previous = catalog.series[catalog.series.index(oldest) - 1]
            reason = limits.objection(previous)
            kind: Kind = "guess" if reason == _BY_README else "found"
            notes.add(kind, f"CUDA {oldest.series} is the oldest that it allows ({reason})", "cuda")
        return oldest
    usual = catalog.release(USUAL_OLDEST)
    if objection := limits.objection(usual):
        notes.add("found", f"no CUDA {USUAL_OLDEST}: {objection}", "cuda")
        older = [release for release in reversed(catalog.series) if release.number < usual.number]
        return next((release for release in older if not limits.objection(release)), None)
    notes.add("guess", f"CUDA {USUAL_OLDEST} is the oldest that matters, as the project states none", "cuda")
    return usual


def windows_releases(tree: Tree, limits: Limits, linux: list[Release], packages: list[str]) -> list[Release]:
    recipe = limits.recipe
    on_windows = _windows_workflows(tree)
    if not recipe.builds_something or limits.objection(linux[-1]):
        return []
    if not on_windows and not recipe.mentions_windows:
        recipe.notes.add("found", "no sign that it builds on Windows", "windows")
        return []
    if recipe.is_for_linux_only or packages:
        recipe.notes.add(
            "unknown",
            "how to build it on Windows, which it mentions: these steps or packages are Linux's",
            "windows",
        )
        return []
    allowed = [release for release in linux if not limits.objection(release, "windows")]
    if recipe.torch is not None:  # One table names the PyTorch for both systems.
        allowed = [each for each in allowed if limits.torch_for(each, "windows") == limits.torch_for(each)]
    if not allowed:
        objection = limits.objection(linux[-1], "windows") or "PyTorch lacks a build"
        recipe.notes.add("found", f"no Windows: {objection}", "windows")
        return []
    with_cuda = [name for name, text in on_windows.items() if "cuda" in text.lower()]
    if with_cuda:
        recipe.notes.add("found", f"it builds on Windows, in {with_cuda[0]}", "windows")
    else:
        sign = next(iter(on_windows), "a build file")
        recipe.notes.add(
            "guess", f"its CUDA code builds on Windows, since {sign} provides for that", "windows"
        )
    return allowed


def _windows_workflows(tree: Tree) -> dict[str, str]:
    """The project's own that name a Windows runner, with their text."""
    paths = sorted((tree.root / ".github" / "workflows").glob("*.y*ml"))
    own = [path for path in paths if not path.name.startswith("generated-")]
    workflows = {}
    for path in own:
        text = tree.text(path) or ""
        code = re.sub(r"(?m)^\s*#.*", "", text)
        if re.search(r"windows-(20|latest)", code):
            workflows[tree.name(path)] = code
    return workflows


def gpu_for(limits: Limits, release: Release) -> str:
    """A GPU that loads the project's cubins. Whether the build also keeps PTX is not known."""
    named = [arch for arch in limits.recipe.demands(release, "linux").archs if arch in release.archs]
    names = named or [limits.usage.arch or USUAL_ARCH]
    cubins = parse_archs([f"{name}-real" for name in names])
    fitting = next((name for name in _GPUS if runs_on(cubins, limits.catalog.gpu(name))), None)
    targets = listed([f"sm_{name}" for name in names])
    notes = limits.recipe.notes
    if fitting is None:
        notes.add("unknown", f"which GPU can test it: no usual one loads a cubin for {targets}", "gpu")
    elif fitting != _GPUS[0]:
        notes.add("guess", f"the tests' GPU is the {fitting}, as the code is for {targets}", "gpu")
    return fitting or _GPUS[0]
