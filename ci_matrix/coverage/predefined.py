"""The macros that a build's toolkit, compiler and system define. What is not listed here is unknown."""

from collections.abc import Mapping, Sequence

from ci_matrix.catalog import Arch, Catalog, Combination, Compiler, Release
from ci_matrix.catalog.libraries import MATH_LIBRARIES
from ci_matrix.cxx.macros import Definition, Fact, Meaning
from ci_matrix.system.text import numbers

_Values = Mapping[str, int | Fact]
_Macros = dict[str, Meaning]

_SYSTEM = {
    "linux": ("__linux__", "__linux", "__gnu_linux__", "__unix__", "__unix", "__ELF__", "__LP64__", "_LP64"),
    "windows": ("_WIN32", "_WIN64"),
}
_PROCESSOR: dict[tuple[str | None, str | None], _Values] = {
    ("linux", "x64"): {"__x86_64__": 1, "__x86_64": 1, "__amd64__": 1},
    ("linux", "arm64"): {"__aarch64__": 1},
    ("windows", "x64"): {"_M_X64": 100, "_M_AMD64": 100},
    ("windows", "arm64"): {"_M_ARM64": 1},
}
_GCC = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
_CLANG = ("__clang_major__", "__clang_minor__", "__clang_patchlevel__")
_NVCC = ("__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__", "__CUDACC_VER_BUILD__")
_LIBRARY_VERSIONS = [
    f"{library.upper()}_{suffix}"
    for library in MATH_LIBRARIES
    for suffix in ("VERSION", "VER_MAJOR", "VER_MINOR", "VER_PATCH")
]
_STANDARDS = {3: 199711, 11: 201103, 14: 201402, 17: 201703, 20: 202002}
_UNDEFINED_UNLESS_SET = (
    *(name for names in (*_SYSTEM.values(), *_PROCESSOR.values()) for name in names),
    *(*_GCC, "__GNUG__", *_CLANG, "__clang__", "_MSC_VER", "_MSC_FULL_VER", "_MSVC_LANG"),
    *(*_NVCC, "__CUDACC__", "__NVCC__", "__CUDA_ARCH__", "__CUDA_ARCH_LIST__"),
    *("__CUDA_ARCH_SPECIFIC__", "__CUDA_ARCH_FAMILY_SPECIFIC__"),
    *(f"__CUDA_ARCH_FEAT_SM{sm}_ALL" for sm in (90, 100, 101, 103, 110, 120, 121)),
    *("CUDA_VERSION", "CUDART_VERSION", *_LIBRARY_VERSIONS),
    # Systems and compilers that no build can have.
    *("__APPLE__", "__MACH__", "__FreeBSD__", "__ANDROID__", "__QNX__", "__CYGWIN__", "__EMSCRIPTEN__"),
    *("__MINGW32__", "__MINGW64__", "__i386__", "_M_IX86", "__arm__", "_M_ARM", "__powerpc64__"),
    *("__HIPCC__", "__HIP__", "__HIP_DEVICE_COMPILE__", "__CUDA__", "__CUDACC_RTC__"),
    *("__INTEL_COMPILER", "__INTEL_LLVM_COMPILER", "__NVCOMPILER", "__PGI"),
)


def host_macros(catalog: Catalog, build: Combination) -> list[_Macros]:
    """Return the host compiler's macros, with those of the toolkit's headers.

    One of the alternatives is the truth: `vs2019` names ten toolsets, and a self-hosted runner may have any.
    """
    common = {
        **dict.fromkeys(_UNDEFINED_UNLESS_SET, Fact.UNDEFINED),
        **dict.fromkeys(_SYSTEM[build.os or "linux"], 1),
        **_PROCESSOR[build.os or "linux", build.cpu or "x64"],
        **(_toolkit(build.cuda) if build.cuda else {}),
        **_standard(build),
    }
    compilers = _possible_compilers(catalog, build)
    return [_meanings({**common, **_compiler(compiler, build.os)}) for compiler in compilers]


def nvcc_passes(release: Release, archs: tuple[Arch, ...]) -> list[_Macros]:
    """What nvcc adds each time that it preprocesses a file: once for the host, and for each architecture."""
    version = numbers(release.nvcc or release.series)
    host: dict[str, int | Fact] = {"__CUDACC__": 1, "__NVCC__": 1}
    host.update(_parts(_NVCC, version))
    if release.number >= (11, 5):
        host["__CUDA_ARCH_LIST__"] = Fact.DEFINED
    devices = [_device(release, arch) for arch in archs] or [{"__CUDA_ARCH__": Fact.DEFINED}]
    return [_meanings({**host, **device}) for device in ({}, *devices)]


def _device(release: Release, arch: Arch) -> _Values:
    values = {"__CUDA_ARCH__": arch.sm * 10}
    if arch.suffix == "a":
        values[f"__CUDA_ARCH_FEAT_SM{arch.sm}_ALL"] = 1
    if arch.suffix and release.number >= (12, 9):
        values["__CUDA_ARCH_FAMILY_SPECIFIC__"] = arch.sm * 10
        if arch.suffix == "a":
            values["__CUDA_ARCH_SPECIFIC__"] = arch.sm * 10
    return values


def _toolkit(release: Release) -> _Values:
    version = release.number[0] * 1000 + release.number[1] * 10
    libraries: _Values = {**dict.fromkeys(_LIBRARY_VERSIONS, Fact.UNKNOWN), **dict(release.libraries)}
    return {"CUDA_VERSION": version, "CUDART_VERSION": version, **libraries}


def _standard(build: Combination) -> _Values:
    std = build.std or 0
    value = _STANDARDS.get(std, Fact.DEFINED)
    if build.os == "windows":
        # MSVC's __cplusplus follows the standard only under /Zc:__cplusplus.
        return {"__cplusplus": Fact.DEFINED, "_MSVC_LANG": value if std >= 14 else Fact.DEFINED}
    is_draft = std == 20 and build.compiler is not None and build.compiler.version < (11,)
    return {"__cplusplus": Fact.DEFINED if is_draft else value}


def _possible_compilers(catalog: Catalog, build: Combination) -> Sequence[Compiler | None]:
    compiler = build.compiler
    if compiler is None or not compiler.year:
        return [compiler]
    image = catalog.image(build.runner) if build.runner else None
    if image and image.compilers:
        installed = list(image.compilers)
    else:
        installed = [toolset.compiler for toolset in catalog.toolsets]
    matching = [each for each in installed if compiler.covers(each)]
    return matching or [compiler]


def _compiler(compiler: Compiler | None, os: str | None) -> _Values:
    if os == "windows":
        return {"_MSC_VER": (compiler and compiler.msc_ver) or Fact.DEFINED, "_MSC_FULL_VER": Fact.DEFINED}
    if compiler is None:
        return {
            **dict.fromkeys((*_GCC, "__GNUG__"), Fact.DEFINED),
            **dict.fromkeys((*_CLANG, "__clang__"), Fact.UNKNOWN),
        }
    if compiler.family == "clang":  # It also poses as gcc 4.2.1.
        return {"__clang__": 1, **_parts(_CLANG, compiler.version), **_parts(_GCC, (4, 2, 1)), "__GNUG__": 4}
    return {**_parts(_GCC, compiler.version), "__GNUG__": compiler.version[0]}


def _parts(names: tuple[str, ...], version: tuple[int, ...]) -> _Values:
    return {**dict.fromkeys(names, Fact.DEFINED), **dict(zip(names, version, strict=False))}


def _meanings(values: _Values) -> _Macros:
    macros: _Macros = {}
    for name, value in values.items():
        macros[name] = value if isinstance(value, Fact) else Definition(body=(str(value),))
    return macros
