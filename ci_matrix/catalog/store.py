"""The catalog: the shipped facts with the user's on top, and looking things up in them."""

import json
import os
import re
from functools import cached_property, lru_cache
from pathlib import Path

from ci_matrix.catalog.compilers import Compiler
from ci_matrix.catalog.containers import ContainerImage, ForwardCompatibility, find_container
from ci_matrix.catalog.entries import Tables, make_hazard, make_image, make_release, make_toolset, overlaid
from ci_matrix.catalog.facts import Gpu, Hazard, Release, RunnerImage, Toolset
from ci_matrix.catalog.torch import Torch, find_torch
from ci_matrix.catalog.versions import Version, dotted, parse_version
from ci_matrix.errors import InputError, suggest
from ci_matrix.system.paths import repository_root
from ci_matrix.system.text import read_user_text

DATA = Path(__file__).with_name("data")
FACTS_FILE = ".github/ci-matrix-facts.yml"
TABLES = (
    "series",
    "releases",
    "toolsets",
    "gpus",
    "images",
    "drivers",
    "hazards",
    "torch",
    "containers",
    "compat",
)

_MOST_FACTS_BYTES = 2**18
_RELEASE = re.compile(r"(?:cuda[-_ ]?|v)?([0-9]{1,4}(?:\.[0-9]{1,4}){0,2})(?:\.x)?")
_CAPABILITY = re.compile(r"(?:sm_?|compute_)?([1-9][0-9]?)\.?([0-9])[af]?")
# Words in a GPU's name that do not change its architecture.
_TRIM = re.compile(
    r"nvidia|tesla|geforce|quadro|grid|generation|laptop|gpu|super|max|q|blackwell|server|workstation"
    r"|edition|pcie|nvl|sxm[0-9]?|hbm[0-9]e?|[0-9]+gb?"
)


class Catalog:
    """Get one from `load_catalog`. It never changes, so answers are cached against it."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._releases: dict[str, Release] = {}
        self._torches: dict[str, Torch] = {}
        self._containers: dict[str, ContainerImage] = {}

    @cached_property
    def releases(self) -> tuple[Release, ...]:
        """The known releases, oldest first."""
        return tuple(self._known_release(version) for version in self._versions.values())

    @cached_property
    def series(self) -> tuple[Release, ...]:
        """The newest release of each series, oldest first."""
        newest = {release.series: release for release in self.releases}
        return tuple(newest.values())

    @cached_property
    def toolsets(self) -> tuple[Toolset, ...]:
        """MSVC's, oldest first."""
        toolsets = (make_toolset(*item) for item in self._tables["toolsets"].items())
        return tuple(sorted(toolsets, key=lambda toolset: toolset.compiler.version))

    @cached_property
    def images(self) -> tuple[RunnerImage, ...]:
        """The preferred ones first."""
        return tuple(make_image(*item) for item in self._tables["images"].items())

    @cached_property
    def gpus(self) -> tuple[Gpu, ...]:
        gpus = []
        for name, capability in self._tables["gpus"].items():
            sm = int(capability.replace(".", ""))
            gpus.append(Gpu(name, sm))
        return tuple(gpus)

    @cached_property
    def hazards(self) -> tuple[Hazard, ...]:
        """The hazards that a toolchain has whatever it compiles."""
        return tuple(hazard for hazard in self._hazards if not hazard.is_conditional)

    @cached_property
    def conditional_hazards(self) -> tuple[Hazard, ...]:
        return tuple(hazard for hazard in self._hazards if hazard.is_conditional)

    @cached_property
    def torch_releases(self) -> tuple[Torch, ...]:
        """The known PyTorch releases, oldest first."""
        versions = [version for version in self._tables["torch"] if version.count(".") == 2]
        return tuple(map(self.torch, sorted(versions, key=parse_version)))

    def torch(self, text: str) -> Torch:
        """PyTorch "2.9.1", the newest that begins with "2.9", or one build of it: "2.9.1+cu128"."""
        if text not in self._torches:
            self._torches[text] = find_torch(self._tables["torch"], text)
        return self._torches[text]

    def release(self, text: str) -> Release:
        """The release "11.3.1", or the newest that begins with "11.3" or "11"."""
        if text not in self._releases:
            self._releases[text] = self._find_release(text)
        return self._releases[text]

    def gpu(self, name: str) -> Gpu:
        """Find a GPU by name ("T4", "NVIDIA A100-SXM4-40GB") or by capability ("sm_86", "8.6")."""
        if gpu := self._gpus_by_key.get(_gpu_key(name)):
            return gpu
        capability = _CAPABILITY.fullmatch(name.strip().lower())
        if capability and 2 <= int(capability[1]) <= 29:
            digits = capability[1] + capability[2]
            return Gpu(f"sm_{digits}", int(digits))
        hint = f'{suggest(name, self._tables["gpus"])} Or give its architecture, such as "sm_86".'
        raise InputError(f"{name!r} is not a GPU in the catalog", hint=hint)

    def image(self, label: str) -> RunnerImage | None:
        """Find a runner by its label. One that the catalog lacks, such as a self-hosted one, gives None."""
        return self._images_by_label.get(label.strip().lower())

    def image_driver(self, image: str) -> str | None:
        """The driver with which a hosted GPU image was last seen."""
        driver: str | None = self._tables["drivers"].get(image)
        return driver

    def container(self, name: str) -> ContainerImage:
        """What is known of a container image, which may be nothing."""
        if name not in self._containers:
            self._containers[name] = find_container(self._tables["containers"], name)
        return self._containers[name]

    def forward_compatibility(self, series: str) -> ForwardCompatibility | None:
        row = self._tables["compat"].get(series)
        return ForwardCompatibility(tuple(row["drivers"]), row.get("geforce", False)) if row else None

    def toolset(self, compiler: Compiler) -> Toolset | None:
        return self._toolsets_by_version.get(compiler.version[:2]) if compiler.family == "msvc" else None

    @cached_property
    def _hazards(self) -> tuple[Hazard, ...]:
        return tuple(make_hazard(*item) for item in self._tables["hazards"].items())

    @cached_property
    def _toolsets_by_version(self) -> dict[Version, Toolset]:
        return {toolset.compiler.version: toolset for toolset in self.toolsets}

    @cached_property
    def _images_by_label(self) -> dict[str, RunnerImage]:
        return {image.label.lower(): image for image in self.images}

    @cached_property
    def _gpus_by_key(self) -> dict[str, Gpu]:
        return {_gpu_key(gpu.name): gpu for gpu in self.gpus}

    @cached_property
    def _versions(self) -> dict[Version, str]:
        return dict(sorted((parse_version(version), version) for version in self._tables["releases"]))

    def _known_release(self, version: str) -> Release:
        if version not in self._releases:
            series = self._tables["series"][version.rpartition(".")[0]]
            row = overlaid(series, self._tables["releases"][version])
            self._releases[version] = make_release(version, row)
        return self._releases[version]

    def _find_release(self, text: str) -> Release:
        spelling = _RELEASE.fullmatch(text.strip().lower())
        if not spelling:
            raise InputError(f"{text!r} is not a CUDA version", hint='Write "12", "12.4" or "12.4.1".')
        wanted = parse_version(spelling[1])
        for number, version in reversed(self._versions.items()):
            alias = self._tables["releases"][version].get("alias")
            if number[: len(wanted)] == wanted or alias == spelling[1]:
                return self._known_release(version)
        return self._future_release(wanted)

    def _future_release(self, wanted: Version) -> Release:
        """One past the end of the catalog, or past the end of a series that may still get updates."""
        newest = next(reversed(self._versions))
        before = max((number for number in self._versions if number < wanted), default=())
        is_update = before[:2] == wanted[:2] and wanted[0] == newest[0]
        is_future = wanted > newest or is_update
        is_mistyped = max(wanted) > 99 or sum(wanted[2:]) > 9  # such as 118, or nvcc's own 12.9.86
        if not is_future or is_mistyped:
            raise InputError(f"there is no CUDA {dotted(wanted)} in the catalog", hint=self._nearest(wanted))
        previous = self.release(dotted(before))
        row = self._tables["series"][previous.series] | {"redist": previous.redist}
        version = dotted((*wanted, 0, 0)[:3])
        return make_release(version, row, known=False)

    def _nearest(self, wanted: Version) -> str:
        shipped = [release.version for release in self.releases if release.nvcc == dotted(wanted)]
        if shipped:
            return f"That is nvcc's own version. Did you mean {shipped[-1]!r}?"
        if len(wanted) == 1 and wanted[0] > 99:
            return f"Did you mean '{wanted[0] // 10}.{wanted[0] % 10}'?"
        oldest = self.releases[0]
        if wanted[:2] < oldest.number[:2]:
            return f"The oldest supported release is {oldest.series}."
        near = [release.version for release in self.releases if release.number[:2] == wanted[:2]]
        if not near:
            older = [release.series for release in self.series if release.number < wanted]
            newer = [release.series for release in self.series if release.number > wanted]
            near = older[-1:] + newer[:1]
        return f"Did you mean {' or '.join(map(repr, near))}? If it does exist, add it to {FACTS_FILE}."


def load_catalog(root: Path | None = None) -> Catalog:
    """The shipped facts, with those in $CI_MATRIX_FACTS or the repository's facts file on top."""
    path = facts_file(root)
    return _with_user_facts(path, read_user_text(path, _MOST_FACTS_BYTES)) if path else _shipped_catalog()


def facts_file(root: Path | None = None) -> Path | None:
    if chosen := os.environ.get("CI_MATRIX_FACTS"):
        return Path(chosen)
    default = (root or repository_root()) / FACTS_FILE
    candidates = [default.with_suffix(suffix) for suffix in (".yml", ".yaml", ".json")]
    found = [path for path in candidates if path.exists()]
    if len(found) > 1:
        raise InputError(f"{found[1].name} is there too", place=str(found[0]), hint="Keep one facts file.")
    return found[0] if found else None


def shipped_tables() -> Tables:
    return {name: json.loads((DATA / f"{name}.json").read_bytes()) for name in TABLES}


@lru_cache(maxsize=1)
def _shipped_catalog() -> Catalog:
    return Catalog(shipped_tables())


@lru_cache(maxsize=8)
def _with_user_facts(path: Path, text: str) -> Catalog:
    from ci_matrix.catalog.userfacts import add_user_facts

    return Catalog(add_user_facts(shipped_tables(), path, text))


@lru_cache(maxsize=1024)
def _gpu_key(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.lower())
    key = "".join(word for word in words if not _TRIM.fullmatch(word))
    return re.sub(r"^[rg]tx", "", key)
