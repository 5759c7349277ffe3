"""Turning the cache on for a job, and afterwards saying what it did and trimming it."""

import json
import math
import os
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ci_matrix.system import markdown, service
from ci_matrix.system.paths import cache_dir, repository_root, scratch_dir
from ci_matrix.system.process import run
from ci_matrix.toolchain.compiler_cache.hooks import install_hooks
from ci_matrix.toolchain.compiler_cache.launcher.main import HIT, MISS, SESSION_VARIABLE, Session
from ci_matrix.toolchain.compiler_cache.program import fetch_ccache
from ci_matrix.toolchain.environment import Environment
from ci_matrix.toolchain.files import remove

CI_STORE_NAME = "ci-matrix-objects"  # in the job's scratch folder
# On a person's machine, all builds share one store.
_LOCAL_MEGABYTES = 5000
_UNUSED_SECONDS = 90 * 24 * 3600
_NO_NVCC = (
    "No nvcc compile went through the cache. CMake must use Ninja or Makefiles in a new build folder, "
    'and a Makefile that names nvcc by its path needs `make NVCC="$NVCC"`.'
)


@dataclass(frozen=True)
class Summary:
    hits: int
    misses: int
    uncached: dict[str, list[str]]  # source files, by the reason
    nvcc_compiles: int

    def as_json(self) -> dict[str, object]:
        return vars(self)

    def headline(self) -> str:
        uncached = sum(map(len, self.uncached.values()))
        total = self.hits + self.misses + uncached
        rate = f" ({self.hits / total:.0%})" if total else ""
        return (
            f"Compiler cache: {self.hits} of {total} compiles were hits{rate}; "
            f"{self.misses} missed, and {uncached} could not be cached."
        )

    def lines(self) -> list[str]:
        reasons = [
            f"  {len(sources)} not cached, such as {sources[0]}: {reason}"
            for reason, sources in self.uncached.items()
        ]
        return [self.headline(), *reasons, *self._advice()]

    def as_markdown(self) -> str:
        rows = []
        for reason, sources in self.uncached.items():
            example = markdown.code(sources[0])
            rows.append([markdown.escape(reason), str(len(sources)), example])
        tables = [markdown.table(["Not cached because", "Compiles", "Such as"], rows)] if rows else []
        return "\n\n".join([self.headline(), *tables, *self._advice()])

    def _advice(self) -> list[str]:
        return [_NO_NVCC] if "NVCC" in os.environ and not self.nvcc_compiles else []


def is_for_a_release() -> bool:
    """What is published is compiled from its sources, so that nothing in a cache can reach it."""
    is_tag = os.environ.get("GITHUB_REF_TYPE") == "tag" or bool(os.environ.get("CIRCLE_TAG"))
    return is_tag or os.environ.get("GITHUB_EVENT_NAME") == "release"


def start(megabytes: int) -> Environment:
    """Gives the variables that send later compiles through the cache."""
    ccache = fetch_ccache()
    hooks = install_hooks()
    # In CI the objects come from the service, which keeps branches apart. A runner's own disk does not.
    store = scratch_dir() / CI_STORE_NAME if service.in_ci() else cache_dir() / "compiler-cache" / "store"
    folder = scratch_dir() / "ci-matrix-compiles"
    remove(folder)
    for each in (store / "stamps", folder / "notes", folder / "results"):
        each.mkdir(parents=True, exist_ok=True)
    settings = {
        "ccache": str(ccache),
        "store": str(store),
        "checkout": str(repository_root()),
        "megabytes": megabytes if service.in_ci() else _LOCAL_MEGABYTES,
        "started": time.time(),
    }
    (folder / "settings.json").write_text(json.dumps(settings), encoding="ascii")
    return replace(hooks, variables={**hooks.variables, SESSION_VARIABLE: str(folder)})


def current() -> Session | None:
    folder = os.environ.get(SESSION_VARIABLE)
    return Session(Path(folder)) if folder and Path(folder).is_dir() else None


def summarise(session: Session) -> Summary:
    results = session.folder / "results"
    entries = [json.loads(path.read_bytes()) for path in results.iterdir()]
    uncached: dict[str, list[str]] = {}
    for entry in sorted(entries, key=lambda entry: entry["source"]):
        if entry["result"] not in (HIT, MISS):
            uncached.setdefault(entry["result"], []).append(entry["source"])
    counts = Counter(entry["result"] for entry in entries)
    by_nvcc = sum(entry["nvcc"] for entry in entries)
    return Summary(counts[HIT], counts[MISS], uncached, by_nvcc)


def trim(session: Session) -> None:
    """Hold the store to its size. In CI it also loses all that this build did not use."""
    elapsed = math.ceil(time.time() - session.started)
    age = elapsed + 1 if service.in_ci() else _UNUSED_SECONDS
    for options in (["--evict-older-than", f"{age}s"], ["--cleanup"]):
        run([session.ccache, *options], env=session.ccache_environment())
    for stamp in (session.store / "stamps").iterdir():
        if stamp.stat().st_mtime < time.time() - age - 60:
            stamp.unlink(missing_ok=True)
