"""Everything that the starter definitions say, worked out from the repository."""

import glob
import os
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from ci_matrix.catalog import Catalog, Release, load_catalog
from ci_matrix.starter import releases
from ci_matrix.starter.cmake.project import add_cmake_for_cccl
from ci_matrix.starter.flags import keep_nvtx_out_of_cub
from ci_matrix.starter.needs import components_for, note_missing_include, packages_for
from ci_matrix.starter.notes import KINDS, Note, Notes, listed
from ci_matrix.starter.pytorch import limit_torch
from ci_matrix.starter.recipe import USUAL_ARCH, Platform, Recipe
from ci_matrix.starter.sources import Usage, usage_of
from ci_matrix.starter.survey import find_recipe
from ci_matrix.starter.tree import Tree
from ci_matrix.system.git import try_git

_DEMONSTRATION = ["10.2", "11.3", "11.8"]


@dataclass
class Proposal:
    recipe: Recipe  # with no steps if no build was found
    default_branch: str
    has_submodules: bool
    has_cuda: bool = True
    linux: list[str] = field(default_factory=list)
    windows: list[str] = field(default_factory=list)
    gpu: str = "T4"
    arch: str = USUAL_ARCH
    torch: dict[str, str] = field(default_factory=dict)  # for each CUDA
    stub_driver: bool = False
    has_own_archs: bool = False
    components: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def propose(root: Path, start: Path) -> Proposal:
    """`start` is the folder of the repository in which the user asked."""
    catalog = load_catalog(root)
    usual = Platform(catalog.release(releases.NEWEST))
    proposal = _read_with(usual, catalog, root, start)
    # A build that refuses a release stops there, which hides its sources, libraries and tests.
    fitting = Platform(catalog.release(proposal.linux[-1]), proposal.arch)
    return proposal if fitting == usual else _read_with(fitting, catalog, root, start)


def _read_with(platform: Platform, catalog: Catalog, root: Path, start: Path) -> Proposal:
    tree = Tree(root)
    recipe = find_recipe(tree, start, platform) or Recipe("", start)
    usage = usage_of(tree, recipe.folder, recipe.sources)
    usage.headers |= recipe.headers
    proposal = Proposal(recipe, _default_branch(root), tree.holds(root / ".gitmodules"))
    proposal.components = components_for(recipe, usage)
    proposal.has_cuda = _has_cuda(tree, recipe, usage) or bool(proposal.components)
    limits = releases.Limits(catalog, recipe, usage, proposal.components)
    opening = _what_was_found(tree, proposal, platform.release)
    proposal.arch = usage.arch or USUAL_ARCH
    if proposal.has_cuda:
        _note_what_is_left_out(tree, recipe, usage)
        add_cmake_for_cccl(recipe, tree, usage, platform.release)
        note_missing_include(recipe, usage)
        keep_nvtx_out_of_cub(recipe, usage)
        limit_torch(recipe, usage, catalog)
        limits.documented = releases.documented_minimum(tree, recipe)
        proposal.packages = packages_for(recipe, _system_headers(tree, proposal, usage))
        linux = releases.linux_releases(limits)
        windows = releases.windows_releases(tree, limits, linux, proposal.packages)
        proposal.linux = [release.series for release in linux]
        proposal.windows = [release.series for release in windows]
        if recipe.torch is not None:
            for release in linux:
                if version := limits.torch_for(release):
                    proposal.torch[release.series] = version
            recipe.notes.add("guess", "for each CUDA, a recent PyTorch that was built with it", "needs")
        # Tests are also started while they are built, to list their cases.
        links_driver = not recipe.libraries.isdisjoint(["cuda", "CUDA::cuda_driver"])
        proposal.stub_driver = links_driver and bool(recipe.gpu_tests)
        proposal.gpu = releases.gpu_for(limits, linux[-1])
        own_archs = recipe.demands(linux[-1], "linux").archs
        # PyTorch prefers an extension's own flags to our list, and with neither it asks the machine's GPU.
        proposal.has_own_archs = recipe.torch is None and (not recipe.takes_our_archs or bool(own_archs))
    else:
        # The demonstration also runs on Windows and on old releases, where a project's own build may fail.
        proposal.recipe = Recipe(recipe.system, recipe.folder)
        proposal.linux = [*_DEMONSTRATION, releases.NEWEST]
        proposal.windows = _DEMONSTRATION
    notes = [*opening, *proposal.recipe.notes, *tree.skipped]
    proposal.notes = sorted(notes, key=lambda note: KINDS.index(note.kind))
    return proposal


def _system_headers(tree: Tree, proposal: Proposal, usage: Usage) -> set[str]:
    """The headers that the machine must have. Its sources tell only if they are all known."""
    recipe = proposal.recipe
    if not recipe.sources or recipe.downloads_code or proposal.has_submodules:
        return recipe.headers
    # The repository may hold a header in a folder of other people's code, or a template that becomes one.
    supplied: set[str] = set()
    for _, _, names in os.walk(tree.root):
        supplied.update(name.removesuffix(".in").removesuffix(".cmake") for name in names)
    supplied |= set(map(posixpath.basename, recipe.generated))
    return {header for header in usage.headers if posixpath.basename(header) not in supplied}


def _has_cuda(tree: Tree, recipe: Recipe, usage: Usage) -> bool:
    return (
        recipe.compiles_cuda
        or recipe.enables_cuda
        or any(name.endswith((".cu", ".cuh")) for name in tree.files(recipe.folder))
        or not usage.headers.isdisjoint(["cuda.h", "cuda_runtime.h", "cuda_runtime_api.h"])
    )


def _what_was_found(tree: Tree, proposal: Proposal, release: Release) -> Notes:
    recipe = proposal.recipe
    notes = Notes()
    place = "the root" if recipe.folder == tree.root else tree.name(recipe.folder)
    if not proposal.has_cuda:
        notes.add("found", f"no CUDA code in {place}, so these builds are a demonstration on bundled kernels")
        return notes
    if recipe.system:
        notes.add("found", f"a {recipe.system} build in {place}")
    else:
        notes.add("unknown", f"how to build the CUDA code in {place}: it has no build file of a known kind")
    stops = recipe.demands(release, "linux").objection
    if recipe.system and not recipe.compiles_cuda and not stops:
        notes.add("unknown", "how to make the build compile a .cu file: none was seen to be. Check the steps")
    if recipe.system and not recipe.gpu_tests:
        text = (
            "how to test it: no tests were found, so the GPU job runs only the bundled suite. Give it steps"
        )
        notes.add("unknown", text, "tests")
    if proposal.components:
        notes.add("found", f"it uses {listed(proposal.components, most=20)}")
    is_tracked = try_git(recipe.folder, "ls-files", "--error-unmatch", ".") is not None
    if recipe.folder != tree.root and not is_tracked:
        text = f"whether {place} belongs to the repository at {tree.root}: git tracks nothing in it"
        notes.add("unknown", f"{text}. If it is a project of its own, run `git init` there and start again")
    return notes


def _note_what_is_left_out(tree: Tree, recipe: Recipe, usage: Usage) -> None:
    submodules = re.findall(r"(?m)^\s*path *= *(.*\S)", tree.text(tree.root / ".gitmodules") or "")
    empty = [name for name in submodules if not tree.glob(tree.root, f"{glob.escape(name)}/*")]
    if empty:
        text = f"what the submodules {listed(empty)} need, as they are empty here. CI checks them out"
        recipe.notes.add("unknown", f"{text}; before `ci-matrix run`, run `git submodule update --init`")
    in_submodules = tuple(f"{name}/" for name in submodules)
    absent = sorted(name for name in recipe.missing_folders if not f"{name}/".startswith(in_submodules))
    if absent:
        recipe.notes.add("unknown", f"what {listed(absent)} would add: there is no CMakeLists.txt")
    own = [name for name in tree.files(recipe.folder) if name.endswith(".cu")]
    unbuilt = [name for name in own if recipe.folder / name not in usage.read]
    if recipe.sources and unbuilt:
        recipe.notes.add("found", f"of its {len(own)} .cu files, the steps leave out {listed(unbuilt)}")


def _default_branch(root: Path) -> str:
    """The remote's; or else main, master or the only one that there is."""
    if remote := try_git(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    branches = (try_git(root, "for-each-ref", "--format=%(refname:short)", "refs/heads") or "").split()
    usual = [name for name in ("main", "master") if name in branches]
    if usual:
        return usual[0]
    return branches[0] if len(branches) == 1 else "main"
