"""The toolkit's components and the system's packages that a build needs."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import yaml
from packaging.utils import canonicalize_name

from ci_matrix.catalog.components import COMPILER_COMPONENTS, advice_for, component_of
from ci_matrix.starter.notes import listed
from ci_matrix.starter.recipe import USUAL_PYTHON, Recipe
from ci_matrix.starter.sources import SIZED_INTEGERS, Usage

# Projects keep these large libraries optional, so an #include under an #if does not ask for them.
_OFTEN_OPTIONAL = ("cudnn", "nccl", "cutensor", "cufile")
# These come with a compiler, a runner or the build's Python.
AT_HAND = re.compile(
    r"threads|openmp|git|pkgconfig|python.*|m|dl|rt|pthread|cuda.*|cub|cccl|thrust|libcudacxx|perl"
)
# Those of C++, C, POSIX, the compiler, the toolkit and Python's bindings.
_USUAL_HEADERS = re.compile(
    r"[^.]*|(sys|linux|arpa|net|netinet|bits|ext|asm|crt|cooperative_groups|pybind11|nanobind|numpy|torch|aten"
    r"|c10)/.*|(std|cuda|device_|driver_|vector_|math|sm_|host_|texture_|surface_|builtin_|channel_).*"
    r"|.*intrin\.h|(assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|setjmp|signal|strings?|time"
    r"|wchar|unistd|fcntl|dirent|dlfcn|pthread|getopt|libgen|malloc|memory|alloca|omp|sched|semaphore|termios"
    r"|netdb|poll|pwd|glob|regex|syslog|execinfo|endian|err|cpuid|cxxabi|python|mma|cucomplex|library_types"
    r"|cooperative_groups|common_functions)\.h"
)
_RUNS_SETUP = re.compile(r"""\bsetup\.py["']? +(-\S+ +)*(build|bdist|sdist|install|develop)""")
_BOOST_LIBRARIES = re.compile(
    r"boost_(atomic|chrono|date_time|filesystem|graph|iostreams|log|program_options|random|regex"
    r"|serialization|system|thread|timer)"
)


def components_for(recipe: Recipe, usage: Usage) -> list[str]:
    sure = {*recipe.libraries, *recipe.required, *usage.headers}
    components = {component_of(spelling) for spelling in sure}
    components |= {component_of(header) for header in usage.optional_headers} - {*_OFTEN_OPTIONAL}
    # A header may come from a submodule, so only what is linked or looked for is asked about.
    linked = recipe.libraries | recipe.required
    all_advice = {advice_for(spelling) for spelling in linked}
    for advice in sorted(filter(None, all_advice)):
        recipe.notes.add("unknown", f"how to get a library that it uses. {advice}", "needs")
    return sorted(name for name in components if name and name not in COMPILER_COMPONENTS)


def packages_for(recipe: Recipe, headers: set[str]) -> list[str]:
    spellings = {name.lower() for name in (*recipe.libraries, *recipe.required)}
    spellings |= {spelling for header in headers for spelling in _spellings_of(header)}
    packages = {package for package, names in _packages().items() if not spellings.isdisjoint(names)}
    boost = [name for name in spellings if _BOOST_LIBRARIES.fullmatch(name)]
    packages |= {f"lib{name.replace('_', '-')}-dev" for name in boost}
    if recipe.wheel:
        packages.discard("pybind11-dev")  # Its build gets that from pip.
    if packages:
        recipe.notes.add(
            "guess", f"Ubuntu's packages for what it uses are {listed(sorted(packages))}", "needs"
        )

    # Only the build of a Python package gets these from pip.
    brought_by_pip = {"pybind11", "nanobind"} if recipe.wheel else set()
    if recipe.torch is not None:
        brought_by_pip.add("torch")
    required = [name for name in sorted(recipe.required) if name.lower() not in brought_by_pip]
    unknown = [name for name in required if not _is_provided(name, AT_HAND, recipe)]
    # The headers of a package that is already unknown would only repeat it.
    if not unknown:
        unknown = [name for name in sorted(headers) if not _is_provided(name, _USUAL_HEADERS, recipe)]
    if unknown:
        text = f"what provides {listed(unknown, most=8)}, which it needs. Add that to `packages` or `setup`"
        recipe.notes.add("unknown", text, "needs")
    return sorted(packages)


def add_setuptools(recipe: Recipe, commands: Iterable[str]) -> None:
    """For a build that also runs a setup.py. A machine's Python need not have what that takes."""
    if any(_RUNS_SETUP.search(command) for command in commands):
        recipe.python = USUAL_PYTHON
        recipe.steps.append("python -m pip install setuptools wheel")
        recipe.notes.add("guess", "it runs a setup.py, which needs only setuptools and wheel")


def note_missing_include(recipe: Recipe, usage: Usage) -> None:
    """Each libstdc++ includes <cstdint> from fewer headers. Only a compile tells whether one still does."""
    file = usage.features.get(SIZED_INTEGERS)
    if file and {"cstdint", "cinttypes"}.isdisjoint(usage.headers | usage.optional_headers):
        text = f"whether a recent gcc takes it: {file} uses {SIZED_INTEGERS.name} without <cstdint>"
        recipe.notes.add("unknown", f'{text}. If not, include that, or add compiler="gcc-10"', "needs")


def comes_from_pip(name: str, requirements: Collection[str]) -> bool:
    """Whether a CMake package or a header is named after a requirement, as pyfoo.h or foo/a.h after foo."""
    stem = canonicalize_name(re.split(r"[./]", name)[0])
    return any(stem.removeprefix("py") == each.removeprefix("py") for each in requirements)


def _is_provided(name: str, at_hand: re.Pattern[str], recipe: Recipe) -> bool:
    if comes_from_pip(name, recipe.from_pip):
        return True
    spellings = _spellings_of(name)
    is_packaged = any(not spellings.isdisjoint(names) for names in _packages().values())
    return bool(is_packaged or at_hand.fullmatch(name.lower()) or component_of(name))


def _spellings_of(name: str) -> set[str]:
    """A header is also known by its folder."""
    folder, slash, _ = name.lower().partition("/")
    return {name.lower(), folder + slash}


@cache
def _packages() -> dict[str, list[str]]:
    return dict(yaml.safe_load(Path(__file__).with_name("packages.yml").read_bytes()))
