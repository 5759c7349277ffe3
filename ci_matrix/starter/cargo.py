"""A Rust crate whose build script compiles CUDA."""

import re
import shlex
from pathlib import Path

from ci_matrix.starter.flags import FIXED_TOOLKIT, adapt_to_runner, archs_in, standard_in
from ci_matrix.starter.recipe import Demands, Platform, Recipe, switch_rank
from ci_matrix.starter.tree import Tree, joined, strings, table_at

_USES_NVCC = re.compile(r"\.cuda\(true\)|nvcc|\.cu\b|bindgen_cuda|cudaforge")


def read(tree: Tree, folder: Path, platform: Platform) -> Recipe | None:
    if not tree.holds(folder / "Cargo.toml"):
        return None
    manifest = tree.toml(folder / "Cargo.toml")
    script_name = strings(table_at(manifest, "package").get("build")) or ["build.rs"]
    script = re.sub(r"(?m)^\s*//.*", "", tree.text(joined(folder, script_name[0])) or "")
    directory = None if folder == tree.root else tree.name(folder)
    recipe = Recipe("cargo", folder, directory=directory)
    recipe.enables_cuda = bool(_USES_NVCC.search(script))
    has_sources = any(name.endswith(".cu") for name in tree.files(folder))
    recipe.compiles_cuda = recipe.enables_cuda and (has_sources or '.cu"' in script)
    recipe.libraries = set(re.findall(r"rustc-link-lib=(?:\w+=)?([\w+-]+)", script))
    recipe.mentions_windows = bool(re.search(r'"(windows|msvc)"', script))
    demands = Demands(archs=archs_in(script), std=standard_in(script))
    recipe.demands = lambda release, os: demands

    options = ["--release", "--target-dir", "target"]
    features = _features(recipe, table_at(manifest, "features"), script)
    options += ["--features", ",".join(features)] if features else []
    recipe.steps = [shlex.join(["cargo", "build", *options])]
    if script:
        recipe.artifacts = [tree.name(folder / "target/release/build/*/out")]
    _adapt_script(recipe, script, platform.arch)
    rust_files = (name for name in tree.files(folder) if name.endswith(".rs"))
    if any("#[test]" in (tree.text(folder / name) or "") for name in rust_files):
        recipe.gpu_tests = [shlex.join(["cargo", "test", *options])]
        recipe.notes.add("unknown", "which tests need no GPU, so pull requests run none of them", "tests")
    return recipe


def _adapt_script(recipe: Recipe, script: str, arch: str) -> None:
    adapt_to_runner(recipe, script, arch)
    if re.search(r'bindgen_cuda|cudaforge|"CUDA_COMPUTE_CAP"', script):
        recipe.env["CUDA_COMPUTE_CAP"] = arch
        recipe.notes.add("guess", f"CUDA_COMPUTE_CAP={arch}, as the build script would ask a GPU")
    if "nvidia-smi" in script:
        recipe.notes.add("unknown", "whether the build script works with no GPU: it calls nvidia-smi")
    nvcc = re.search(f"{FIXED_TOOLKIT.pattern}/bin/nvcc", script)
    if nvcc and "env::var" not in script.replace('env::var("OUT_DIR")', ""):
        recipe.notes.add("unknown", f"how to make it take the job's nvcc: the build script names {nvcc[0]}")


def _features(recipe: Recipe, features: dict[str, object], script: str) -> list[str]:
    defaults = strings(features.get("default"))
    names = [name for name in features if re.fullmatch(r"\w[\w+-]*", name) and name != "default"]
    tested = re.findall(r'feature\s*=\s*"([\w+-]+)"', script)
    for name in names:
        variable = "CARGO_FEATURE_" + name.upper().replace("-", "_")
        if variable in script:
            tested.append(name)
    ranked = []
    for name in names:
        rank = switch_rank(name)
        if rank and (name in ("cuda", "gpu") or name in tested):
            ranked.append((rank, name))
    likeliest = sorted(ranked)[:1]
    chosen = [name for _, name in likeliest if name not in defaults]
    if chosen:
        recipe.notes.add("guess", f"the feature {chosen[0]} turns CUDA on")
    # Some scripts refuse to run until one of several features is chosen.
    others = [name for name in tested if name in names and not switch_rank(name)]
    if others and not defaults and re.search(r"(panic|compile_error)!\([^;]{0,300}feature", script):
        chosen.append(others[0])
        recipe.notes.add("guess", f"the feature {others[0]}, since the build script demands one")
    return chosen
