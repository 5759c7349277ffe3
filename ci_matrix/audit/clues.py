"""What a single variable, action or command says about a toolchain."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from ci_matrix.audit.values import UNKNOWN
from ci_matrix.system.text import numbers

Topic = Literal[
    "cuda",  # a toolkit that is installed
    "cuda_folder",  # the version in the path of the toolkit that is used
    "cuda_variable",  # the value of a variable such as CUDA_VERSION
    "packaged_cuda",  # the distribution's
    "apt_cuda",  # one from NVIDIA's repository for the runner's own system
    "refused_cuda",  # why the action that installs the toolkit cannot
    "image",  # a container that a step starts
    "host_compiler",  # named to nvcc
    "cxx",  # named to the build system, which may not pass it on to nvcc
    "cc",
    "installed_compiler",
    "other_compiler",  # something replaces the machine's compiler, and we cannot tell with what
    "no_nvcc",  # why a build may not use nvcc
    "cuda_switch",  # "on" or "off", from an option such as USE_CUDA
    "generator",
    "visual_studio_path",
    "cmake",
    "torch",
    "torch_index",
    "python",
    "std",
    "cmake_archs",
    "cudaarchs",
    "torch_archs",
    "nvcc_archs",
    "project_archs",  # an option of the project's own, which it may change before nvcc sees it
    "builds",  # with "cmake", "python" or "other"
]


class Clue(NamedTuple):
    topic: Topic
    value: str  # UNKNOWN if only a run can tell


_VERSION = r"(?<![\d.])(?:[89]|1\d)[.-]\d(?:\.\d{1,3})?(?!\d)"
_VALUE = r"""(\\?"[^"]*"|'[^']*'|[^\s"']*)"""
_PRINTS = re.compile(r"(sudo )?(echo|printf|write-\w+|rm|throw)\b[^&;|]*$", re.IGNORECASE)
# The part of a command that only names things: it prints, searches for, edits or removes them.
_MENTION = re.compile(
    r"(?:^|(?<=[;&|])) *(?:sudo )?(?:echo|printf|[ef]?grep|sed|awk|findstr|Select-String"
    r"|(?:apt|apt-get|dnf|yum) (?:-\S+ )*(?:purge|remove|autoremove))\b"
    r"""(?:"[^"]*"|'[^']*'|[^;&|"'])*"""
)
_OTHER_PYTHON = re.compile(
    r"\b(?:python|pip)3\.\d|/opt/python/|\bpy -3|\bpyenv |\buv (?:venv|python)|\buv .* (?:--python|-p)\b"
    r"|\bvirtualenv |\benv (?:create|update)|\b(?:docker|podman) +(?:run|exec)"
)
_INSTALLS = re.compile(r"\b(install|create|add|in)\b")
_CONDA = re.compile(r"\b(conda|mamba|micromamba|pixi)\b")
_COMPILER = re.compile(r"(?<![a-z])(gcc|g\+\+|clang\+\+|clang)[-@](\d{1,2})(?![\d])")

_PACKAGES = re.compile(
    rf"(?<![\w.+-])cuda(?:-(?:toolkit|nvcc|compiler|minimal-build))?-(\d\d-\d(?!\d)|{UNKNOWN})"
)
_CONDA_PACKAGES = re.compile(
    rf"\b(?:cuda|cuda-toolkit|cuda-nvcc\S*?|cuda-compiler|cudatoolkit-dev)"
    rf"(?:=+| +--version[= ])({_VERSION}|{UNKNOWN})"
)
_CONDA_LABEL = re.compile(rf"(?:nvidia/label/cuda-|cuda-version=+)({_VERSION}|{UNKNOWN})")
_DOWNLOADS = re.compile(
    rf"compute/cuda/({_VERSION})/|\bcuda_({_VERSION})_\S*(?:run|exe)\b|\bnvcc_({_VERSION})"
    rf"|cuda_nvcc-[\w-]+?-({_VERSION})\S*-archive"
)
_DEFINITION = re.compile(rf"(?:-D ?|(?<![^\s\"']))([A-Za-z_]\w*)(?::[A-Z]+)?={_VALUE}")

# Each pattern's first group that matched is the value.
_PATTERNS: tuple[tuple[Topic, re.Pattern[str]], ...] = (
    ("generator", re.compile(r"""(?<!\S)-G ?\\?["']?(Visual Studio \d+( \d{4})?|Ninja|\w+ Makefiles)""")),
    ("generator", re.compile(rf"""\bcmake\b.*\s-G ?\\?["']?({UNKNOWN})""")),
    ("visual_studio_path", re.compile(r"Microsoft Visual Studio[\\/]+(20\d\d|18)[\\/]+Enterprise")),
    ("torch_index", re.compile(r"download\.pytorch\.org/whl/(cu\d+|cpu)(?![\w/]*\.whl)")),
    ("std", re.compile(r"\bnvcc\b.*\s--?std[= ]c\+\+(\d\d)")),
    (
        "other_compiler",
        re.compile(
            r"(visualstudio\d+|vs_(?:installer|buildtools|enterprise)|VisualStudio\.20\d\d|Component\.VC"
            r"|Installer[\\/]+setup\.exe|gcc-toolset|devtoolset|module load|\bspack |\bnix[ -]"
            r"|g(?:xx|cc)(?:_linux|=)|cxx-compiler|\bpixi "
            r"|conda[ -]build|rattler-build|env (?:create|update))",
            re.IGNORECASE,
        ),
    ),
)
_PROGRAM = r"""(?:^|[;&|("'] *|\b(?:sudo|time|call|timeout \w+|\w+=\S*) +)"""  # where a command can begin
_BUILDS = (
    ("cmake", re.compile(rf"{_PROGRAM}cmake(?:\.exe)? +(?!--version|-E )")),
    (
        "python",
        re.compile(
            r"setup\.py +(?!sdist *$|--version)|-m build\b(?!.*(?:--sdist|-s) *$)|\buv build"
            r"|\bcibuildwheel\b(?![=<>])|\bpip3? +(?:wheel|install)\b.* [\"']?\.(?:[\s/\[\"']|$)"
        ),
    ),
    (
        "other",
        re.compile(
            rf"{_PROGRAM}(?:n?make|ninja|msbuild|meson|bazel(?:isk)?|xmake|scons)(?:\.exe)?"
            r"(?: (?!--version)|$)|\bnvcc(?:\.exe)? .*\.cu\b"
            r"|^(?:(?:ba)?sh +|\S*[/\\])?[\w-]*(?:build|compile)[\w-]*\.(?:sh|ps1|bat|cmd)\b",
            re.IGNORECASE,
        ),
    ),
)
_SETTINGS: dict[str, Topic] = {
    **dict.fromkeys(("CUDAHOSTCXX", "CMAKE_CUDA_HOST_COMPILER", "CUDA_HOST_COMPILER"), "host_compiler"),
    **dict.fromkeys(("NVCC_CCBIN", "HOST_COMPILER"), "host_compiler"),
    **dict.fromkeys(("CXX", "CMAKE_CXX_COMPILER"), "cxx"),
    **dict.fromkeys(("CC", "CMAKE_C_COMPILER"), "cc"),  # FindCUDA hands nvcc the C compiler
    "CMAKE_GENERATOR": "generator",
    "CMAKE_CUDA_STANDARD": "std",
    "CMAKE_CUDA_ARCHITECTURES": "cmake_archs",
    "CUDAARCHS": "cudaarchs",
    "TORCH_CUDA_ARCH_LIST": "torch_archs",
}
_COMPILER_TOPICS = ("host_compiler", "cxx", "cc", "other_compiler")
_SWITCH = re.compile(r"\w*(?<!NO)(?<!DISABLE)(?<!WITHOUT)_CUDA|(\w+_)?CUDA_ENABLED?")
_FLAG_VARIABLES = re.compile(r"\w*(FLAGS|ARGS|OPTIONS|OPTS)", re.IGNORECASE)
_FOLDER_VARIABLE = re.compile(r"CUDA_(PATH|HOME)|CUDACXX|CMAKE_CUDA_COMPILER|CUDAToolkit_ROOT")
_CUDA_VARIABLE = re.compile(r"(cuda|cu|ctk)[_-]?(toolkit)?[_-]?(ver|version)?(_full|_short)?", re.IGNORECASE)
_COMPILER_ACTION = re.compile(
    r"gcc|clang|llvm|setup-cpp|compiler|msvc|vs-?(dev|shell)|visual-?studio|nix|spack|pixi"
)
# By the N of the last tag v0.2.N that has it as its newest.
_JIMVER_NEWEST_CUDA = {
    5: "11.5.1", 8: "11.7.0", 10: "12.1.0", 11: "12.2.0", 14: "12.3.2", 15: "12.4.1",
    17: "12.5.0", 19: "12.6.2", 21: "12.8.0", 23: "12.8.1", 25: "12.9.0", 26: "12.9.1",
    27: "13.0.0", 28: "13.0.1", 29: "13.0.2", 30: "13.1.0", 35: "13.2.0",
}  # fmt: skip


def cuda_version(text: str) -> str | None:
    """Read a CUDA version written as 12.6.3, 12.6, 12-6, v12.6, cu126 or 126."""
    if UNKNOWN in text:
        return UNKNOWN
    spelling = re.fullmatch(r"(?:cuda[-_]?|cu|v)?(1\d|[89])[._-]?(\d)(\.\d{1,3})?", text.strip().lower())
    if spelling:
        return f"{spelling[1]}.{spelling[2]}{spelling[3] or ''}"
    return None


@lru_cache(maxsize=4096)
def names_cuda_version(name: str) -> bool:
    return bool(_CUDA_VARIABLE.fullmatch(name))


@lru_cache(maxsize=4096)
def setting_clues(name: str, value: str) -> tuple[Clue, ...]:
    topic = _SETTINGS.get(name.upper())
    if not value:
        return ()
    if topic in ("host_compiler", "cxx", "cc"):
        return (Clue(topic, _compiler_in(value)),)
    if topic:
        return (Clue(topic, value),)
    if _FOLDER_VARIABLE.fullmatch(name) or names_cuda_version(name) or _SWITCH.fullmatch(name):
        return _toolkit_clues(name, value)
    if name.upper() in ("CMAKE_GENERATOR_TOOLSET", "PLATFORMTOOLSET", "VCTOOLSVERSION"):
        return tuple(_toolset_clues(value))
    if re.fullmatch(r"\w*CUDA_ARCH(S|ITECTURES)?|CUDA_COMPUTE_CAP", name):
        return (Clue("project_archs", value),)
    if re.fullmatch(r"(PIP|UV)_\w*(INDEX|LINKS|BACKEND)\w*", name):
        return (Clue("torch_index", _first(r"\b(cu\d+|cpu)\b", value) or UNKNOWN),)
    if name.upper() == "PATH" and re.search(r"gcc|toolset|MSVC", value):
        return (Clue("other_compiler", "a folder that it adds to PATH"),)
    if name.upper() == "CMAKE_TOOLCHAIN_FILE" and "vcpkg" not in value.lower():
        return (Clue("other_compiler", "a toolchain file"),)
    return tuple(_option_clues(value)) if _FLAG_VARIABLES.fullmatch(name) else ()


def _toolkit_clues(name: str, value: str) -> tuple[Clue, ...]:
    if name in ("CUDACXX", "CMAKE_CUDA_COMPILER"):
        other = _first(r"(clang|nvc\+\+)[^/\\]*$", value)
        if other:
            return (Clue("no_nvcc", f"its CUDA compiler is {other}, not nvcc"),)
    if _SWITCH.fullmatch(name):
        return (Clue("cuda_switch", "off" if value.lower() in ("off", "0", "false", "no") else "on"),)
    if names_cuda_version(name):
        version = cuda_version(value)
        return (Clue("cuda_variable", version),) if version and version != UNKNOWN else ()
    version = _first(rf"(?i)cuda(?:-|[\\/]+v?)({_VERSION})", value)
    return (Clue("cuda_folder", version),) if version else ()


@lru_cache(maxsize=16384)
def command_clues(command: str) -> tuple[Clue, ...]:
    if "GITHUB_PATH" in command and re.search(r"gcc|toolset|MSVC", command):
        return (Clue("other_compiler", "a folder that it adds to PATH"),)
    if _PRINTS.match(command):
        return ()
    # Text that is only written or edited may still choose the compiler, and to miss that gives a wrong error.
    options = list(_option_clues(command))
    clues = [clue for clue in options if clue.topic in _COMPILER_TOPICS]
    clues += _replaced_compiler(command)
    command, mentions = _MENTION.subn("", command)
    if mentions:
        options = list(_option_clues(command))
    clues += [clue for clue in options if clue.topic not in _COMPILER_TOPICS]
    clues += _download_clues(command)
    if _OTHER_PYTHON.search(command):
        clues.append(Clue("python", UNKNOWN))
    if _INSTALLS.search(command):
        clues += _install_clues(command)
    if re.search(r"\b(docker|podman|apptainer|singularity) +(run|build|buildx|exec|create|compose)", command):
        clues.append(
            Clue(
                "image",
                _first(r"([\w./-]*cuda[\w./-]*:[^\s\"']+|[\w./-]+:[\w.-]*cuda[\w.-]+)", command) or UNKNOWN,
            )
        )
    clues += [Clue("builds", tool) for tool, pattern in _BUILDS if pattern.search(command)]
    return tuple(clues)


@lru_cache(maxsize=16384)
def installer_arguments(command: str) -> list[str] | None:
    """Return the words that may be the version, if a script's path suggests that it installs CUDA."""
    words = [word.strip("\"'") for word in command.split()]
    for index, word in enumerate(map(str.lower, words)):
        is_script = word.endswith((".sh", ".ps1", ".bat", ".cmd", ".py"))
        if not is_script or "cuda" not in word or _PRINTS.match(command) or words[0] == "chmod":
            continue
        given = [*re.findall(r"cu\d{3}|1\d\.\d", word), *words[index + 1 :]]
        if re.search("install|setup[_-]|[_-]setup", word) or any(each[:2] == "cu" for each in given):
            return given
    return None


def _download_clues(text: str) -> Iterator[Clue]:
    """NVIDIA's installers and archives have their version in their names."""
    for found in _DOWNLOADS.finditer(text):
        version = next(filter(None, found.groups()))
        # An archive has nvcc's own patch number, which is not the release's.
        yield Clue("cuda", version.rpartition(".")[0] if found[4] else version)


def action_clues(uses: str, inputs: dict[str, str]) -> Iterator[tuple[Clue, str | None]]:
    """Each clue, with the name of the input that gave it."""
    name = uses.partition("@")[0].lower()
    if name.startswith("docker://"):
        yield Clue("image", uses), None
    elif re.search(r"cuda|ctk|ci-matrix", name):
        yield from _cuda_action_clues(name, inputs)
        yield from _too_new_for_the_action(uses, inputs.get("cuda", ""))
    elif name.endswith(("/msvc-dev-cmd", "/gha-setup-vsdevenv", "/setup-msvc-dev")):
        key = "toolset" if "toolset" in inputs else "toolset_version"
        yield from ((clue, key) for clue in _toolset_clues(inputs.get(key, "")))
    elif name.endswith(("/setup-python", "/setup-uv", "/setup-miniconda", "/setup-micromamba")):
        yield from _python_action_clues(inputs)
    elif name.endswith("/cibuildwheel"):
        yield Clue("builds", "python"), None
        yield Clue("python", UNKNOWN), None
    elif re.search(r"(get|setup)-cmake", name):
        key = "cmakeVersion" if "cmakeVersion" in inputs else "cmake-version"
        yield Clue("cmake", inputs.get(key) or UNKNOWN), key
    elif re.search(r"run-cmake|cmake-(build-)?action|action-cmake", name):
        yield Clue("builds", "other"), None
        yield Clue("other_compiler", uses), None
    elif _COMPILER_ACTION.search(name):
        yield Clue("other_compiler", uses), None


def _python_action_clues(inputs: dict[str, str]) -> Iterator[tuple[Clue, str | None]]:
    if inputs.get("python-version"):
        yield Clue("python", inputs["python-version"]), "python-version"
    if inputs.get("environment-file") or inputs.get("create-args"):
        yield Clue("other_compiler", "a conda environment"), None
    for clue in _install_clues(f"conda install {inputs.get('create-args', '')}"):
        yield clue, "create-args"


def _cuda_action_clues(name: str, inputs: dict[str, str]) -> Iterator[tuple[Clue, str | None]]:
    key = next((key for key in inputs if names_cuda_version(key) or key == "version"), None)
    version = cuda_version(inputs[key]) if key else UNKNOWN
    if version:
        yield Clue("cuda", version), key
    parts = inputs.get("sub-packages", "")
    if re.search(r"\w", parts) and not re.search(rf"nvcc|compiler|toolkit|minimal-build|{UNKNOWN}", parts):
        yield Clue("no_nvcc", "its sub-packages do not include nvcc"), "sub-packages"
    if name != "jimver/cuda-toolkit" and not name.endswith("/setup-cuda"):
        yield Clue("other_compiler", name), None
    elif version and name == "jimver/cuda-toolkit" and inputs.get("method") == "network":
        yield Clue("apt_cuda", version), key


def _too_new_for_the_action(uses: str, cuda: str) -> Iterator[tuple[Clue, str | None]]:
    """Each release of Jimver's action holds the addresses of the installers that were out by then."""
    tag = _first(r"(?i)^jimver/cuda-toolkit@v0\.2\.(\d{1,3})$", uses)
    if not tag or not re.fullmatch(r"\d\d\.\d\.\d", cuda):
        return
    newest = next(
        (version for last_tag, version in _JIMVER_NEWEST_CUDA.items() if int(tag) <= last_tag), None
    )
    if newest and numbers(cuda) > numbers(newest):
        yield (
            Clue("refused_cuda", f"{uses} knows no CUDA after {newest}, so it cannot install {cuda}"),
            "cuda",
        )


def _install_clues(command: str) -> Iterator[Clue]:
    if re.search(r"\b(apt|apt-get|dnf|yum|zypper)\b", command):
        yield from (Clue("cuda", version.replace("-", ".")) for version in _PACKAGES.findall(command))
        yield from (Clue("installed_compiler", "-".join(each)) for each in _COMPILER.findall(command))
        if "nvidia-cuda-toolkit" in command:
            yield Clue("packaged_cuda", "nvidia-cuda-toolkit")
    elif _CONDA.search(command) or "choco" in command:
        has_nvcc = re.search(
            r"(?<![\w/-])(cuda(-toolkit|-nvcc\S*|-compiler)?|cudatoolkit-dev)(?![\w-])", command
        )
        versions = _CONDA_PACKAGES.findall(command) or (_CONDA_LABEL.findall(command) if has_nvcc else [])
        yield from (Clue("cuda", version) for version in versions)
        if has_nvcc and "choco" not in command:
            yield Clue("other_compiler", "conda")
        if python := _first(rf"\bpython=+([\d.]+|{UNKNOWN})", command):
            yield Clue("python", python)
    if re.search(r"(?<![\w./-])cmake(?![\w./-])", command.partition("install")[2].partition("&&")[0]):
        yield Clue("cmake", _first(r"cmake==(\d+(?:\.\d+)+)(?!\d|\.\d)", command) or UNKNOWN)
    if re.search(r"\bpip3?(\.exe)? +install", command):
        yield from _pip_clues(command)


def _pip_clues(command: str) -> Iterator[Clue]:
    torch = re.search(r"""(?<![\w/.-])torch(?:==([^\s"']+)|(?=[\s"'<>~]|$))""", command)
    if not torch:
        return
    yield Clue("torch", torch[1] or UNKNOWN)
    if not re.search(r" (-i|-f|--(extra-)?index(-url)?|--find-links|--torch-backend)\b", command):
        yield Clue("torch_index", UNKNOWN if UNKNOWN in command else "pypi")
    elif "--extra-index-url" in command or not re.search(r"whl/(cu\d+|cpu)", command):
        yield Clue("torch_index", UNKNOWN)  # pip may take the wheel from either index


def _option_clues(text: str) -> Iterator[Clue]:
    for topic, pattern in _PATTERNS:
        if found := pattern.search(text):
            yield Clue(topic, found[1])
    for name, value in _DEFINITION.findall(text) if "=" in text else ():
        yield from setting_clues(name, value.strip("\"'\\"))
    if compiler := _first(rf"(?:-ccbin|--compiler-bindir)[= ]+{_VALUE}", text):
        yield Clue("host_compiler", _compiler_in(compiler))
    for toolset in re.findall(rf"(?:(?<!\S)-T ?|vcvars_ver=|PlatformToolset=){_VALUE}", text):
        if re.search(r"cmake|vcvars|Toolset|^-", text):
            yield from _toolset_clues(toolset)
    if re.search(r"\bnvcc\b|^-", text):
        archs = re.findall(r"\b((?:sm|compute)_\d+[af]?)\b", text)
        if archs:
            yield Clue("nvcc_archs", " ".join(archs))


def _replaced_compiler(command: str) -> Iterator[Clue]:
    """Commands that change which gcc nvcc finds on PATH."""
    if re.search(r"(alternatives|\bln +-\w*s).*(gcc|g\+\+|c\+\+)", command):
        yield Clue("cxx", _compiler_in(command))
        yield Clue("other_compiler", "a link to gcc")


def _toolset_clues(value: str) -> Iterator[Clue]:
    platforms = {"v140": "vs2015", "v141": "msvc-14.16", "v142": "msvc-14.29", "v143": "msvc-14.44"}
    if version := _first(r"(?<![\d.])(14\.\d\d)(?!\d)", value):
        yield Clue("host_compiler", f"msvc-{version}")
    elif platform := platforms.get(_first(r"\b(v14\d)\b", value) or ""):
        yield Clue("host_compiler", platform)
    elif re.search(rf"(?<!cuda=)(?<![\w./\\])(14\.|{UNKNOWN})|(?i:clang)", value):
        yield Clue("host_compiler", UNKNOWN)


def _compiler_in(value: str) -> str:
    """ "default" for the machine's own, named with no version."""
    if found := _COMPILER.search(value):
        return "-".join(found.groups())
    if version := _first(r"MSVC[\\/]+(14\.\d\d)", value):
        return f"msvc-{version}"
    return "default" if re.fullmatch(r"(/usr/bin/)?(gcc|g\+\+|cc|c\+\+|cl(\.exe)?)", value) else UNKNOWN


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None
