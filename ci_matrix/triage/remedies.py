"""What to do about a failure: the catalog's exact answer where it has one, else the rule's advice."""

import re
from collections.abc import Mapping

from ci_matrix.catalog import Catalog, Release, accepted_compilers, load_catalog
from ci_matrix.catalog.components import COMPILER_COMPONENTS, advice_for, component_of
from ci_matrix.catalog.versions import dotted
from ci_matrix.errors import InputError
from ci_matrix.system.text import numbers
from ci_matrix.triage.rules import Rule

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def remedy_for(rule: Rule, values: Mapping[str, str], line: str, cuda: str | None) -> str:
    general = _PLACEHOLDER.sub(lambda name: values.get(name[1], name[0]), rule.remedy)
    if rule.advice == "component":
        return _component_advice(values.get("file", "")) or general
    if not rule.advice:
        return general
    return _advise(rule.advice, general, values, line, cuda)


def _component_advice(file: str) -> str | None:
    if file == "cuda":
        return "libcuda comes with the driver. To link without one, add the toolkit's lib64/stubs with -L."
    name = component_of(file)
    if not name:
        return advice_for(file)
    if name in COMPILER_COMPONENTS:
        return (
            f"{file} comes with CUDA's {name} component, which `ci-matrix cuda install` always installs. "
            "Install the toolkit with it, and check the include path."
        )
    return (
        f"{file} comes with CUDA's {name} component; set components=['{name}'], and check the search paths."
    )


_WINDOWS = re.compile(r"Visual Studio|MSVC|STL100|status 0xC|\b[A-Z]:[\\/]")
_LIBRARY_WANTS = re.compile(r"STL1002.*expected CUDA (\d+\.\d+(?: Update \d)?)")
_ARCHITECTURE = re.compile(r"(?:compute|sm)_(\d{2,3}[af]?)\b|arch \((\d+)\.(\d)")


def _advise(topic: str, general: str, values: Mapping[str, str], line: str, cuda: str | None) -> str:
    catalog = load_catalog()
    release = _known_release(catalog, cuda)
    if topic == "architecture":
        return _architecture_advice(catalog, release, line) or general
    if not release:
        return general
    if topic == "driver":
        return f"{general} {_driver_advice(release, line)}"
    return _compiler_advice(catalog, release, line, values.get("limit")) or general


def _known_release(catalog: Catalog, cuda: str | None) -> Release | None:
    try:
        release = catalog.release(cuda or "")
    except InputError:
        return None
    return release if release.known else None


def _compiler_advice(catalog: Catalog, release: Release, line: str, limit: str | None) -> str | None:
    if limit and limit != str(release.gcc.newest):
        return None  # nvcc knows its own limit, so the release was guessed wrongly.
    if wanted := _LIBRARY_WANTS.search(line):
        return _older_toolset_advice(catalog, release, wanted[1])
    windows = bool(_WINDOWS.search(line))
    if windows:
        family = "msvc"
    elif "clang" in line.lower():
        family = "clang"
    else:
        family = "gcc"
    accepted = accepted_compilers(catalog, release, "windows" if windows else "linux")
    own = [compiler for compiler in accepted if compiler.family == family]
    if not own:
        return None
    newest = max(own, key=lambda compiler: compiler.version)
    name = "MSVC" if windows else family
    fact = f"CUDA {release.series} accepts {name} up to {dotted(newest.version)}"
    if re.search(r"unsupported|STL100|than the (?:max|min)imum", line):
        return f"{fact}; set compiler='{own[0]}'."
    # The version gate let this compiler through, so the newest accepted one may be the very one that failed.
    return (
        f"nvcc cannot work with this host compiler or its headers. {fact}; try an older one, or a newer CUDA."
    )


def _older_toolset_advice(catalog: Catalog, release: Release, wanted: str) -> str:
    """The library's own words count, since the log may not tell which update of a series was used."""
    series = numbers(wanted)[:2]
    demanding = [each for each in catalog.toolsets if numbers(each.min_cuda or "")[:2] >= series]
    first_that_refuses = min((each.compiler.version for each in demanding), default=(99,))
    accepted = accepted_compilers(catalog, release, "windows")
    older = [compiler for compiler in accepted if compiler.version < first_that_refuses]
    fact = f"This MSVC toolset's library needs CUDA {wanted} or newer"
    return f"{fact}; change cuda=, or set compiler='{older[0]}'." if older else f"{fact}; change cuda=."


def _architecture_advice(catalog: Catalog, release: Release | None, line: str) -> str | None:
    if not (named := _ARCHITECTURE.search(line)):
        return None
    arch = "".join(filter(None, named.groups()))
    able = [each.series for each in catalog.series if arch in each.archs]
    if not able or (release and arch in release.archs):
        return None
    if able[0] == catalog.series[0].series:
        span = f"{able[-1]} or older"
    elif able[-1] == catalog.series[-1].series:
        span = f"{able[0]} or newer"
    else:
        span = f"{able[0]} to {able[-1]}"
    advice = f"sm_{arch} needs CUDA {span}; change cuda=, or take it out of archs=."
    if not release:
        return advice
    return f"CUDA {release.series} compiles for sm_{release.sms[0]} to sm_{release.sms[-1]}. {advice}"


def _driver_advice(release: Release, line: str) -> str:
    if "PTX" in line.upper() or ".version" in line:
        return f"PTX from CUDA {release.series} needs driver {release.ptx_driver} or newer."
    linux, windows = release.driver_floor("linux"), release.driver_floor("windows")
    return f"CUDA {release.series} needs driver {linux} or newer ({windows} on Windows)."
