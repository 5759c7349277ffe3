"""What the user asks for, checked before anything is touched."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ci_matrix.catalog import Catalog, Compiler, Release, parse_compiler
from ci_matrix.catalog.components import Components
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import InputError, suggest
from ci_matrix.system.host import Platform
from ci_matrix.system.text import numbers
from ci_matrix.toolchain.store import Store

NVIDIA = "https://developer.download.nvidia.com/compute/cuda"
SOURCES = ("redist", "pypi", "conda", "installer")  # in the order that `auto` tries them


@dataclass(frozen=True)
class Version:
    """A version as it was asked for: "13", "12.4" or "12.4.1"."""

    release: Release  # the newest that fits
    parts: int  # how many of its numbers were given

    @classmethod
    def parse(cls, catalog: Catalog, text: str) -> "Version":
        return cls(catalog.release(text), parts=len(numbers(text)))

    def __str__(self) -> str:
        return dotted(self.number)

    @property
    def number(self) -> tuple[int, ...]:
        """The numbers that were given, such as (12, 4)."""
        return numbers(self.release.version)[: self.parts]

    @property
    def exact(self) -> bool:
        return self.parts >= 3

    def in_one_series(self) -> "Version":
        """Narrow "13" to its newest series, to install or remove it. Any 13.x passes `verify`."""
        return replace(self, parts=max(self.parts, 2))

    def accepts_nvcc(self, nvcc: str) -> bool:
        if self.exact and self.release.nvcc:
            return nvcc == self.release.nvcc
        compared = min(self.parts, 2)
        return numbers(nvcc)[:compared] == self.release.number[:compared]

    def releases(self, catalog: Catalog) -> list[Release]:
        """The updates of its series that will do, newest first."""
        if self.exact:
            return [self.release]
        updates = [each for each in reversed(catalog.releases) if each.series == self.release.series]
        return updates or [self.release]


@dataclass(frozen=True)
class Request:
    """The toolkit and host compiler that a command is about. What is None is found on the machine."""

    catalog: Catalog
    version: Version | None = None
    prefix: Path | None = None
    components: tuple[str, ...] = ()
    compiler: Compiler | Path | None = None
    allow_unsupported: bool = False
    compiler_optional: bool = False
    preferred_compiler: Compiler | None = None
    stub_driver: bool = False


@dataclass(frozen=True, kw_only=True)
class InstallRequest(Request):
    """An install with nothing left open. Its `components` include all that they need."""

    version: Version
    prefix: Path
    platform: Platform
    source: str = "auto"
    mirror: str = NVIDIA
    checksums: Mapping[str, str] = field(default_factory=dict)  # by file name; "" is the installer
    reuse: bool = True  # A toolkit elsewhere on the machine will do.
    stall_timeout: float = 30
    installer_timeout: float = 1800
    stop_windows_update: bool = False
    # The sources fill these two as they work: manifests by URL, and keys of `checksums`.
    cached_manifests: dict[str, object] = field(default_factory=dict)
    used_checksums: set[str] = field(default_factory=set)

    @property
    def release(self) -> Release:
        return self.version.release

    @property
    def store(self) -> Store:
        return Store(self.prefix)

    @property
    def component_table(self) -> Components:
        return Components(self.release, self.platform.os)

    def entries(self, key: str) -> list[str]:
        """What the catalog lists under a key for these components, such as a source's package names."""
        wants_msbuild = self.platform.os == "windows" and not self.compiler_optional
        names = [*self.components, "msbuild"] if wants_msbuild else self.components
        return self.component_table.gather(names, key)

    def url(self, path: str) -> str:
        """Return the URL of a path under NVIDIA's /compute.

        A mirror keeps other products beside its `cuda` folder, or in it.
        """
        if path.startswith("cuda/"):
            return f"{self.mirror}/{path.removeprefix('cuda/')}"
        return f"{self.mirror.removesuffix('/cuda')}/{path}"

    def supplied_checksum(self, file_name: str) -> str | None:
        self.used_checksums.add(file_name)
        return self.checksums.get(file_name)


def parse_host_compiler(text: str | None) -> Compiler | Path | None:
    if not text or not text.strip():
        return None
    if "/" not in text and "\\" not in text:
        return parse_compiler(text)
    path = Path(text.strip()).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"there is no compiler at {path}")
    return path


def parse_prefix(path: Path | None) -> Path | None:
    """Refuse what would later split PATH or a line of the runner's environment file."""
    if path is None:
        return None
    prefix = path.expanduser().resolve()
    without_drive = str(prefix).removeprefix(prefix.drive)
    if re.search(r'[\x00-\x1f:;"]', without_drive):
        raise InputError(f"the prefix {str(prefix)!r} cannot go on PATH", hint='Avoid : ; " and line breaks.')
    return prefix


def parse_source(text: str) -> str:
    source = text.strip().lower() or "auto"
    if source not in ("auto", *SOURCES):
        raise InputError(f"{text!r} is not a source", hint=suggest(text, ("auto", *SOURCES)))
    return source


def parse_mirror(text: str | None) -> str:
    mirror = (text or "").strip() or NVIDIA
    if re.match(r"(https?://[^/\s]|file://)", mirror, re.IGNORECASE):
        scheme, _, rest = mirror.partition(":")
        return f"{scheme.lower()}:{rest.rstrip('/')}"
    if Path(mirror).is_dir():
        return Path(mirror).resolve().as_uri()
    raise InputError("--mirror is neither an http(s) URL nor a folder", hint=f"It stands in for {NVIDIA}.")


def parse_checksums(items: Sequence[str]) -> dict[str, str]:
    checksums = {}
    for item in items:
        name, _, text = item.strip().rpartition("=")
        digest = re.fullmatch(r"(?:sha256:|md5:)?([0-9a-f]{64}|[0-9a-f]{32})", text.strip().lower())
        if not digest:
            raise InputError(
                f"{item!r} is not a checksum", hint="Give a SHA-256 or an MD5 as HEX or FILE=HEX."
            )
        checksums[name.strip()] = digest[1]
    return checksums
