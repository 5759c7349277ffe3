"""Reading a compiler's command line."""

import os
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

_SOURCE_SUFFIXES = (".cu", ".c", ".cc", ".cpp", ".cxx", ".c++")
_OUTPUT = ("-o", "--output-file")
_DEPENDENCY_FILE = ("-MF", "--dependency-output")
_FOR_THE_HOST = ("-Xcompiler", "--compiler-options")
_HOST_COMPILER = ("-ccbin", "--compiler-bindir")
_OPTIONS_FILE = ("-optf", "--options-file")
_INCLUDE_FOLDER = ("-I", "--include-path", "-isystem", "--system-include", "-iquote", "-idirafter")
_TAKE_A_VALUE = (
    *(*_OUTPUT, *_DEPENDENCY_FILE, *_FOR_THE_HOST, *_HOST_COMPILER, *_OPTIONS_FILE, *_INCLUDE_FOLDER),
    *(
        "-MT",
        "-MQ",
        "--dependency-target-name",
        "-include",
        "--pre-include",
        "-Xptxas",
        "-Xcudafe",
        "-Xlinker",
    ),
)
_NO_COMPILE = {"-E", "-M", "-MM", "--preprocess", "--generate-dependencies", "-dryrun", "--dryrun"}
_MAKES_AN_OBJECT = {"-c", "/c", "--compile", "-dc", "--device-c", "-dw", "--device-w"}
_MAKES_DEVICE_CODE = {"-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-optix-ir", "--optix-ir"}
_LISTS_ALL_HEADERS = {"-MD", "--generate-dependencies-with-compile"}
_LISTS_SOME_HEADERS = {"-MMD", "--generate-nonsystem-dependencies-with-compile"}
_EMBEDS_ITS_FOLDER = {"-g", "--debug", "-G", "--device-debug", "-lineinfo", "--generate-line-info"}
# ccache does not look inside what nvcc passes on, and these read or write files that it would not see.
_HOST_OPTIONS_WITH_FILES = re.compile(
    r"(?:^|[ ,\"'])(@|--coverage|-f(?:test-coverage|(?:auto-)?profile|plugin|sanitize-\w+list)|-gsplit-dwarf"
    r"|-specs|-save-temps|-MM?D\b.*-MF|-MMD|[-/]Y[cu])"
)
_NVCC_OPTIONS_WITH_FILES = re.compile(
    r"--?(keep|save-temps|time|fdevice-time-trace|odir|output-directory|ldir|libdevice-directory)\b"
)
_SEPARATE_DEBUG_FILE = re.compile(r'((?:^|[ ,="])[-/])Z[iI](?=$|[ ,"])')  # MSVC's /Zi


class Command:
    def __init__(self, compiler: str, arguments: list[str]) -> None:
        self.compiler = compiler
        self.arguments = arguments
        self.is_nvcc = Path(compiler).stem.lower() == "nvcc"

    @cached_property
    def options(self) -> list[tuple[str, str]]:
        """Each word, with its value if it takes one. Files of options and nvcc's variables are read."""
        words = self.arguments
        if self.is_nvcc:
            words = [*_variable("NVCC_PREPEND_FLAGS"), *words, *_variable("NVCC_APPEND_FLAGS")]
        return list(_options_in(words))

    @cached_property
    def sources(self) -> list[str]:
        names = [name for name, _ in self.options if not name.startswith("-")]
        return [name for name in names if name.lower().endswith(_SOURCE_SUFFIXES)]

    @property
    def compiles(self) -> bool:
        return bool(self.sources) and not self._has(_NO_COMPILE)

    @property
    def output(self) -> Path:
        suffix = ".obj" if os.name == "nt" else ".o"
        named = self._values(_OUTPUT)
        if named:
            return Path(named[-1])
        return Path(Path(self.sources[0]).stem + suffix)

    @property
    def dependency_file(self) -> Path | None:
        """Where nvcc lists every header that it read, if it was asked to."""
        if not self._has(_LISTS_ALL_HEADERS):
            return None
        named = self._values(_DEPENDENCY_FILE)
        return Path(named[-1]) if named else self.output.with_suffix(".d")

    @property
    def host_compiler(self) -> str:
        """The one that nvcc runs."""
        default = "cl.exe" if os.name == "nt" else "gcc"
        given = self._values(_HOST_COMPILER)
        usual = os.environ.get("NVCC_CCBIN") or default
        named = given[-1] if given else usual
        return str(Path(named, default)) if Path(named).is_dir() else named

    @property
    def include_folders(self) -> list[str]:
        options = [*self.options, *_options_in(self._words_for_the_host)]
        lists = [value for name, value in options if name in _INCLUDE_FOLDER]
        return [folder for each in lists for folder in each.split(",")]

    @property
    def embeds_its_folder(self) -> bool:
        return self._has(_EMBEDS_ITS_FOLDER) or any(
            word.startswith("-g") for word in self._words_for_the_host
        )

    def obstacle(self) -> str | None:
        """Why this compile cannot be cached safely, as far as its words show."""
        if self._has(_MAKES_DEVICE_CODE):
            return "it makes PTX, a cubin or a fatbin, and not an object"
        if not self._has(_MAKES_AN_OBJECT):
            return "it compiles and links in one command"
        if len(self.sources) > 1:
            return "it compiles several files in one command"
        if any(re.search(r"(arch|cpu|tune)[= ]native\b", " ".join(option)) for option in self.options):
            return "`native` makes its result depend on the machine"
        return self._nvcc_obstacle() if self.is_nvcc else None

    def made_cacheable(self) -> "Command":
        """The same compile, with all of its headers listed and its debug information in the object."""
        arguments = []
        for before, word in zip(["", *self.arguments], self.arguments, strict=False):
            if self.is_nvcc and word in _LISTS_SOME_HEADERS and before not in _TAKE_A_VALUE:
                word = "-MD"
            if not word.startswith(("-D", "/D")):
                word = _SEPARATE_DEBUG_FILE.sub(r"\1Z7", word)
            arguments.append(word)
        return Command(self.compiler, arguments)

    @property
    def _words_for_the_host(self) -> list[str]:
        words = []
        for value in self._values(_FOR_THE_HOST):
            words += re.split(r"[ ,\"']", value)
        return words

    def _nvcc_obstacle(self) -> str | None:
        in_variables = [*_variable("NVCC_PREPEND_FLAGS"), *_variable("NVCC_APPEND_FLAGS")]
        if any(word.startswith((*_OPTIONS_FILE, "-M")) for word in in_variables):
            return "nvcc's variables name a file of options or of dependencies"
        if self._has(_LISTS_SOME_HEADERS):
            return "-MMD in a file of options hides the system's headers"
        found = [_NVCC_OPTIONS_WITH_FILES.match(name) for name, _ in self.options]
        found += [_HOST_OPTIONS_WITH_FILES.search(value) for value in self._values(_FOR_THE_HOST)]
        found += [re.search("-optf|--options-file", value) for _, value in self.options]
        option = next(filter(None, found), None)
        return (
            f"its option {option[0].strip(' ,')} uses files that the cache does not see" if option else None
        )

    def _has(self, names: set[str]) -> bool:
        return any(name in names for name, _ in self.options)

    def _values(self, names: tuple[str, ...]) -> list[str]:
        return [value for name, value in self.options if name in names]


def _options_in(words: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        name, value = _name_and_value(word)
        if word in _TAKE_A_VALUE:
            value = next(rest, "")
        if name in _OPTIONS_FILE or name == "@":
            for file in value.split(","):
                yield from _options_in(_split(os.fsdecode(Path(file).read_bytes())))
        else:
            yield name, value


def _name_and_value(word: str) -> tuple[str, str]:
    name, _, value = word.partition("=")
    if name in _TAKE_A_VALUE:
        return name, value
    for name in ("@", "-I", "-isystem", "-iquote"):
        if word.startswith(name):
            return name, word.removeprefix(name)
    return word, ""


def _variable(name: str) -> list[str]:
    return _split(os.environ.get(name, ""))


def _split(text: str) -> list[str]:
    if os.name == "nt":
        text = text.replace("\\", "/")
    return shlex.split(text)
