"""What the project's C++ and CUDA sources need of a toolkit: headers, and features that come and go."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ci_matrix.cxx.sources import find_sources, is_source
from ci_matrix.errors import InputError
from ci_matrix.starter.tree import Tree, joined
from ci_matrix.system.text import read_user_text

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")
_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([\w./+-]+)[>"]')
_GUARD = re.compile(r"\A\s*(#\s*pragma once\s*)?#\s*(ifndef|if !defined)\b.*\n\s*#\s*define\b")
# A file with one of these tells releases apart, or was written for CUDA 13.
_ASKS_FOR_RELEASE = re.compile(r"(CUDA|CUDART|CUB|THRUST|CCCL|MAJOR)_VERSION|__CUDACC_VER|cudaMemLocation")
_OTHER_VENDORS_FOLDER = re.compile(r"(?i)(^|/)(hip|rocm|sycl|opencl|metal)/")
# Projects keep stand-ins of these names for Windows.
_POSIX_HEADERS = ("unistd.h", "getopt.h", "dirent.h", "pthread.h", "stdint.h", "inttypes.h", "sys/time.h")
_NEVER = (999,)


@dataclass(frozen=True)
class Feature:
    name: str
    pattern: str
    first: tuple[int, ...] = ()  # the release that brought it
    removed: tuple[int, ...] = _NEVER
    arch: str | None = None  # an architecture that has it, where the T4's does not

    @property
    def is_in_every_release(self) -> bool:
        return not self.first and self.removed == _NEVER


DISPATCH_ON_TYPE = Feature("AT_DISPATCH on type()", r"AT_DISPATCH_\w+\([^;\"{]{0,200}(\.|->)type\(\)\s*,")
SIZED_INTEGERS = Feature("types such as std::uint32_t", r"std::u?int(8|16|32|64)_t\b")
NVTX_STAND_INS = Feature("macros in place of NVTX's functions", r"define +nvtx(Range|Mark|Name)\w*\(")
_FEATURES = (
    DISPATCH_ON_TYPE,
    NVTX_STAND_INS,
    SIZED_INTEGERS,
    Feature("texture references", r"texture *<[^;()]{1,80}> *\w+ *;", removed=(12, 0)),
    Feature("cudaThreadSynchronize or cudaThreadExit", r"cudaThread(Synchronize|Exit) *\(", removed=(13, 0)),
    Feature(
        "fields of cudaDeviceProp such as clockRate",
        r"[.>](clockRate|memoryClockRate|deviceOverlap|kernelExecTimeoutEnabled)\b"
        r"|[pP]rop\w{0,9}(\.|->)computeMode\b",
        removed=(13, 0),
    ),
    Feature("cuCtxCreate with three arguments", r"cuCtxCreate *\([^,()]*,[^,()]*,[^,()]*\)", removed=(13, 0)),
    Feature(
        "advice on managed memory by device number", r"cudaMem(PrefetchAsync|Advise) *\(", removed=(13, 0)
    ),
    Feature(
        "parts of CUB and Thrust such as cub::Sum",
        r"cub::(Sum|Max|Min|Equality|(Transform|Counting|Constant)InputIterator|DiscardOutputIterator)\b"
        r"|thrust::((unary|binary)_function|identity) *<",
        removed=(13, 0),
    ),
    Feature(
        "warp functions without _sync",
        r"__(shfl(_up|_down|_xor)?|ballot) *\(",
        removed=(13, 0),
        arch="60",
    ),
    Feature("cuda_fp8.h", r"cuda_fp8\.h", first=(11, 8)),
    Feature("cuda_fp4.h", r"cuda_fp4\.h", first=(12, 8)),
    Feature(
        "Ampere's instructions",
        r"cp\.async\.c[ag]|mma\.sync\.aligned\.m16n8k16",
        first=(11, 0),
        arch="80",
    ),
    Feature("Hopper's instructions", r"wgmma\.mma_async", first=(12, 0), arch="90a"),
)


@dataclass
class Usage:
    headers: set[str] = field(default_factory=set)  # from outside the project
    optional_headers: set[str] = field(default_factory=set)  # the same, under an #if
    included: set[str] = field(default_factory=set)  # every header, the project's own too
    features: dict[Feature, str] = field(default_factory=dict)  # each with a file that uses it
    read: set[Path] = field(default_factory=set)

    @property
    def arch(self) -> str | None:
        """The architecture that the sources need, if the usual one will not do."""
        return max((feature.arch for feature in self.features if feature.arch), default=None)


def usage_of(tree: Tree, folder: Path, compiled: list[Path]) -> Usage:
    """Of the compiled files and all that they include; of every source if those are not known."""
    own = [name for name in tree.files(folder) if is_source(Path(name))]
    for_cuda = (folder / name for name in own if not _OTHER_VENDORS_FOLDER.search(name))
    by_base_name: dict[str, list[str]] = {}
    for name in own:
        by_base_name.setdefault(posixpath.basename(name), []).append(name)
    usage = Usage()
    pending = [(path, True) for path in compiled or for_cuda]
    seen = {path: True for path, _ in pending}
    while pending:
        path, is_needed = pending.pop()
        code = _code(tree, path)
        if is_needed:
            usage.features |= dict.fromkeys(_features_in(code), tree.name(path))
        for header, is_unconditional in _includes(code):
            usage.included.add(header)
            needed = is_needed and is_unconditional
            beside = joined(path.parent, header)
            alike = [] if header in _POSIX_HEADERS else by_base_name.get(posixpath.basename(header), [])
            elsewhere = (folder / name for name in alike if f"/{name}".endswith(f"/{header}"))
            found = beside if tree.has_file(beside) else next(elsewhere, None)
            if found is None:
                missing = usage.headers if needed else usage.optional_headers
                missing.add(header)
            elif found not in seen or (needed and not seen[found]):
                seen[found] = needed
                pending.append((found, needed))
    usage.read = set(seen)
    return usage


def is_included_anywhere(tree: Tree, usage: Usage, prefixes: tuple[str, ...]) -> bool:
    """Whether a source includes such a header, be it compiled or not. None is read a second time."""
    if any(header.startswith(prefixes) for header in usage.included):
        return True
    try:
        unread = [path for path in find_sources([tree.root]) if path not in usage.read]
    except InputError:
        return False
    for path in unread:
        includes = _includes(_code(tree, path))
        if any(header.startswith(prefixes) for header, _ in includes):
            return True
    return False


def _features_in(code: str) -> Iterator[Feature]:
    """What only some GPUs have counts outside every #if, as projects guard it with macros of their own."""
    for feature in _FEATURES:
        if not re.search(feature.pattern, code):
            continue
        if feature.arch:
            lines = (line for line, is_unconditional in _lines(code) if is_unconditional)
            if any(re.search(feature.pattern, line) for line in lines):
                yield feature
        elif feature.is_in_every_release or not _ASKS_FOR_RELEASE.search(code):
            yield feature


def _code(tree: Tree, path: Path) -> str:
    if not tree.holds(path) or not tree.is_readable(path):
        return ""
    try:
        return _COMMENT.sub("", read_user_text(path))
    except InputError as error:
        tree.skip(path, error.message)
        return ""


def _includes(code: str) -> Iterator[tuple[str, bool]]:
    for line, is_unconditional in _lines(code):
        if header := _INCLUDE.match(line):
            yield header[1], is_unconditional


def _lines(code: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is outside every #if but the include guard."""
    depth = 0
    for line in _GUARD.sub("", code).split("\n"):
        if directive := _CONDITIONAL.match(line):
            depth = max(0, depth + (1 if directive[1] == "if" else -1))
        yield line, depth == 0
