"""Following a project's CMake files as a configure on a runner would, without running or writing anything."""

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from os.path import exists, isdir, realpath, relpath
from pathlib import Path

from ci_matrix.catalog import Release
from ci_matrix.starter.cmake import values
from ci_matrix.starter.cmake.conditions import Condition, Truth
from ci_matrix.starter.cmake.syntax import Argument, CMakeSyntaxError, Command, parse
from ci_matrix.starter.cmake.trace import BINARY_FOLDER, ProjectCommands, Stop, Trace
from ci_matrix.starter.cmake.variables import Variables
from ci_matrix.starter.recipe import TOOLKIT, UNKNOWN
from ci_matrix.starter.tree import Tree, joined

# The architecture list that a job exports. It is unknown, so that it is never taken for the project's own.
_ENVIRONMENT = {
    "CUDAARCHS": UNKNOWN,
    "CUDACXX": f"{TOOLKIT}/bin/nvcc",
    **dict.fromkeys(["CUDA_PATH", "CUDA_HOME", "CUDA_TOOLKIT_ROOT_DIR"], TOOLKIT),
    **dict.fromkeys(["CC", "CXX", "CUDAHOSTCXX", "PATH", "HOME"], UNKNOWN),
}
_SYSTEMS = {
    "linux": {"UNIX": "1", "LINUX": "1", "CMAKE_HOST_UNIX": "1", "CMAKE_COMPILER_IS_GNUCXX": "1"},
    "windows": {"WIN32": "1", "MSVC": "1", "CMAKE_HOST_WIN32": "1", "MSVC_VERSION": UNKNOWN},
}
_SET_BY_CMAKE = (
    *("CMAKE_VERSION", "CMAKE_MAJOR", "CMAKE_MINOR", "CMAKE_GENERATOR", "CMAKE_COMMAND", "CMAKE_INSTALL_"),
    *("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_CUDA_TOOLKIT_", "CMAKE_HOST_SYSTEM", "CMAKE_MATCH_"),
    *("CMAKE_C_COMPILE_FEATURES", "CMAKE_CXX_COMPILE_FEATURES", "CMAKE_CUDA_COMPILE_FEATURES"),
)
# These name sources or variables, and neither build nor set them.
_WITHOUT_EFFECT = re.compile(
    r"install|source_group|mark_as_advanced|add_dependencies|cmake_policy|separate_arguments"
    r"|fetchcontent_declare|(target_|add_)?(include_directories|link_directories|compile_definitions)"
)
_MOST_COMMANDS = 200_000
_MOST_TURNS = 2_000
_DEEPEST_CALL = 40


class _Leave(Exception):
    """return(), break() or continue()."""


class _End(Exception):
    """Nothing more is read."""


class CMakeFiles:
    """One project's files. Each is parsed once, however many configures are followed."""

    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree = tree
        self.folder = folder
        self._parsed: dict[Path, list[Command]] = {}
        self._cut_short: Trace | None = None

    def commands(self, path: Path) -> list[Command]:
        if path not in self._parsed:
            try:
                self._parsed[path] = parse(self.tree.text(path) or "")
            except CMakeSyntaxError as error:
                self.tree.skip(path, f"is not valid CMake: {error}")
                self._parsed[path] = []
        return self._parsed[path]

    def trace(self, definitions: Mapping[str, str], release: Release, os: str = "linux") -> Trace:
        trace = self._cut_short or _Configure(self, definitions, release, os).follow()
        if trace.is_cut_short:  # Another try would take as long, and tell no more.
            self._cut_short = trace
        return trace


class _Configure:
    def __init__(self, files: CMakeFiles, definitions: Mapping[str, str], release: Release, os: str) -> None:
        self._files = files
        self._tree = files.tree
        compiler = "GNU" if os == "linux" else "MSVC"
        cache = {
            **_SYSTEMS[os],
            **dict.fromkeys(["CMAKE_SYSTEM_NAME", "CMAKE_HOST_SYSTEM_NAME"], os.title()),
            **dict.fromkeys(["CMAKE_C_COMPILER_ID", "CMAKE_CXX_COMPILER_ID"], compiler),
            "CMAKE_SYSTEM_PROCESSOR": "x86_64" if os == "linux" else "AMD64",
            "CMAKE_SIZEOF_VOID_P": "8",
            "CMAKE_SOURCE_DIR": files.folder.as_posix(),
            "CMAKE_BINARY_DIR": BINARY_FOLDER,
            **definitions,
        }
        self._variables = Variables(cache, _ENVIRONMENT)
        self._variables.unknown_prefixes = _SET_BY_CMAKE
        self._trace = Trace()
        self._project = ProjectCommands(self._tree, self._variables, release, self._trace)
        self._functions: dict[str, tuple[Command, Path]] = {}
        self._open_files: list[Path] = []
        self._guarded: set[Path] = set()
        self._unset_in_conditions: list[str] = []
        self._may_have_left = False  # A branch that may run has left the function or file at hand.
        self._commands_left = _MOST_COMMANDS
        self._control: dict[str, Callable[[Command], None]] = {
            "if": self._if,
            "foreach": self._foreach,
            "while": self._while,
            "block": lambda command: self._run(command.body),
            "function": self._define,
            "macro": self._define,
            "include": self._include,
            "include_guard": self._include_guard,
            "add_subdirectory": self._add_subdirectory,
            **dict.fromkeys(["return", "break", "continue"], self._leave),
        }
        self._questions: dict[str, Callable[[str], Truth]] = {
            "DEFINED": self._is_defined,
            "POLICY": lambda name: True,
            "COMMAND": lambda name: name.lower() in self._functions or None,
            "TARGET": lambda name: name in self._trace.targets or None,
            "TEST": lambda name: any(test.name == name for test in self._trace.tests),
            "IS_ABSOLUTE": lambda name: Path(name).is_absolute(),
            "EXISTS": lambda name: self._ask_disk(name, exists),
            "IS_DIRECTORY": lambda name: self._ask_disk(name, isdir),
            "IS_SYMLINK": lambda name: None,
        }

    def follow(self) -> Trace:
        try:
            self._enter_folder(self._files.folder, BINARY_FOLDER)
        except _End:
            pass
        except RecursionError:
            self._trace.is_cut_short = True
        self._project.finish()
        return self._trace

    def _run(self, commands: list[Command]) -> None:
        for command in commands:
            self._spend()
            # A command with too few arguments, or with unknown text where a number belongs, is passed over.
            with contextlib.suppress(IndexError, ValueError):
                self._run_one(command)
            refusal = self._project.refusal
            self._project.refusal = None
            if refusal and self._variables.is_certain and not self._may_have_left:
                place = f"{self._tree.name(self._open_files[-1])}:{command.line}"
                self._trace.stop = Stop(place, refusal, tuple(reversed(self._unset_in_conditions)))
                raise _End

    def _spend(self) -> None:
        self._commands_left -= 1
        if self._commands_left < 0:
            self._trace.is_cut_short = True
            raise _End

    def _run_one(self, command: Command) -> None:
        name = command.name
        if name in self._control:
            self._control[name](command)
            return
        words = self._words(command)
        if name in self._functions and name not in self._project.by_name:
            self._call(*self._functions[name], words)
        elif name in self._project.by_name:
            self._project.by_name[name](words)
        elif name in values.COMMANDS:
            values.COMMANDS[name](self._variables, words)
            if name == "set" and "CACHE" in words:
                settings = self._trace.switches if "BOOL" in words else self._trace.choices
                settings[words[0]] = None
        elif not _WITHOUT_EFFECT.fullmatch(name):
            self._project.other(words)

    def _words(self, command: Command) -> list[str]:
        return [word.text for word in self._variables.words(command.arguments)]

    def _holds(self, command: Command) -> Truth:
        if command.name == "else":
            return True
        words = self._variables.words(command.arguments, for_condition=True)
        names = [word.text for word in words if word.kind == "plain" and word.text.isidentifier()]
        names += re.findall(r"\$\{(\w+)\}", " ".join(argument.text for argument in command.arguments))
        self._trace.asked.update(names)
        unset = [name for name in names if not self._variables.get(name)]
        self._unset_in_conditions += unset
        self._trace.switches |= dict.fromkeys(unset)
        return Condition(words, self._variables, self._questions).evaluate()

    def _if(self, command: Command) -> None:
        """Every branch that may run is followed."""
        was_certain = self._variables.is_certain
        outer_conditions = len(self._unset_in_conditions)
        is_decided = True
        try:
            for branch in (command, *command.alternatives):
                holds = self._holds(branch)
                if holds is False:
                    continue
                is_decided &= holds is True
                self._variables.is_certain = was_certain and is_decided
                try:
                    self._run(branch.body)
                except _Leave:
                    if is_decided:
                        raise
                    self._may_have_left = True
                if holds:
                    break
        finally:
            self._variables.is_certain = was_certain
            del self._unset_in_conditions[outer_conditions:]

    def _foreach(self, command: Command) -> None:
        name, *words = self._words(command)
        for item in self._loop_items(words):
            self._variables.set(name, item)
            if not self._turn(command):
                break

    def _loop_items(self, words: list[str]) -> list[str]:
        if words[:1] == ["RANGE"]:
            if UNKNOWN in "".join(words):
                return [UNKNOWN]
            bounds = [int(word) for word in words[1:]]
            if len(bounds) == 1:
                bounds.insert(0, 0)
            start, stop = bounds[:2]
            step = bounds[2] if len(bounds) > 2 else 1
            turns = range(start, stop + 1, step)
            return [str(number) for number in turns[:_MOST_TURNS]]
        if words[:1] != ["IN"]:
            return words
        items: list[str] = []
        mode = "ITEMS"
        for word in words[1:]:
            if word in ("LISTS", "ITEMS", "ZIP_LISTS"):
                mode = word
            else:
                items += [word] if mode == "ITEMS" else self._variables.items(word)
        return items

    def _while(self, command: Command) -> None:
        for _ in range(_MOST_TURNS):
            if not self._holds(command) or not self._turn(command):
                break

    def _turn(self, loop: Command) -> bool:
        """Runs the loop's body once, and says whether the loop goes on."""
        self._spend()
        try:
            self._run(loop.body)
        except _Leave as leave:
            if leave.args[0] == "return":
                raise
            return bool(leave.args[0] == "continue")
        return True

    def _leave(self, command: Command) -> None:
        raise _Leave(command.name)

    def _define(self, command: Command) -> None:
        self._functions[self._words(command)[0].lower()] = (command, self._open_files[-1])

    def _call(self, definition: Command, file: Path, words: list[str]) -> None:
        parameters = [argument.text for argument in definition.arguments[1:]]
        given = {
            **dict(zip(parameters, words, strict=False)),
            **{f"ARGV{index}": word for index, word in enumerate(words[:10])},
            "ARGC": str(len(words)),
            "ARGV": ";".join(words),
            "ARGN": ";".join(words[len(parameters) :]),
        }
        if len(self._open_files) > _DEEPEST_CALL:
            return
        with self._reading(file):
            if definition.name == "macro":
                self._run([_substituted(command, given) for command in definition.body])
                return
            with self._variables.scope(), contextlib.suppress(_Leave):
                for name, value in given.items():
                    self._variables.set(name, value)
                self._run(definition.body)

    @contextlib.contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        self._open_files.append(file)
        may_have_left = self._may_have_left
        try:
            yield
        finally:
            self._open_files.pop()
            self._may_have_left = may_have_left

    def _here(self) -> Path:
        return Path(self._variables.get("CMAKE_CURRENT_SOURCE_DIR") or "")

    def _include(self, command: Command) -> None:
        name = self._words(command)[0]
        if name == "CTest":
            self._variables.set_cached("BUILD_TESTING", "ON")
            self._project.enable_testing([])
        here = self._here()
        folders = [joined(here, folder) for folder in self._variables.items("CMAKE_MODULE_PATH")]
        paths = [joined(folder, f"{name}.cmake") for folder in folders]
        paths.append(joined(here, name))
        for path in paths:
            if self._tree.has_file(path):
                self._run_file(path)
                return

    def _include_guard(self, command: Command) -> None:
        self._guarded.add(self._open_files[-1])

    def _add_subdirectory(self, command: Command) -> None:
        words = self._words(command)
        folder = joined(self._here(), words[0])
        if UNKNOWN in words[0] or not folder.is_relative_to(self._tree.root):
            self._trace.has_unknown_sources = True
        elif self._tree.holds(folder / "CMakeLists.txt"):
            self._enter_folder(folder, self._binary_folder(folder, words[1:]))
        elif self._variables.is_certain:
            self._trace.missing_folders.add(self._tree.name(folder))

    def _binary_folder(self, folder: Path, arguments: list[str]) -> str:
        named = [word for word in arguments if word not in ("EXCLUDE_FROM_ALL", "SYSTEM")]
        below = named[0] if named else relpath(folder, self._here())
        return joined(Path(self._variables.get("CMAKE_CURRENT_BINARY_DIR") or ""), below).as_posix()

    def _enter_folder(self, folder: Path, binary_folder: str) -> None:
        with self._variables.scope():
            self._variables.set("CMAKE_CURRENT_SOURCE_DIR", folder.as_posix())
            self._variables.set("CMAKE_CURRENT_BINARY_DIR", binary_folder)
            self._run_file(folder / "CMakeLists.txt")
            if not self._trace.targets:  # A module that was not read may define them.
                self._project.take_standard()

    def _run_file(self, path: Path) -> None:
        if path in self._guarded:
            return
        if realpath(path) in map(realpath, self._open_files):
            self._tree.skip(path, "leads back to itself, and was read once")
            return
        place = {"CMAKE_CURRENT_LIST_FILE": path.as_posix(), "CMAKE_CURRENT_LIST_DIR": path.parent.as_posix()}
        outer = {name: self._variables.get(name) for name in place}
        for name, value in place.items():
            self._variables.set(name, value)
        with self._reading(path), contextlib.suppress(_Leave):
            self._run(self._files.commands(path))
        for name, before in outer.items():
            self._variables.set(name, before)

    def _is_defined(self, name: str) -> Truth:
        if name.startswith("ENV{"):
            return name[4:-1] in self._variables.environment
        value = self._variables.get_for_condition(name.removeprefix("CACHE{").removesuffix("}"))
        if value == UNKNOWN and name != "CMAKE_CUDA_ARCHITECTURES":
            return None
        return value is not None

    def _ask_disk(self, name: str, question: Callable[[Path], bool]) -> Truth:
        """Only the repository is the same on a runner, and there its submodules are filled too."""
        path = joined(self._here(), name)
        if not path.is_relative_to(self._tree.root):
            return None
        if question(path):
            return True
        has_submodules = self._tree.holds(self._tree.root / ".gitmodules")
        return None if has_submodules else False


def _substituted(command: Command, given: Mapping[str, str]) -> Command:
    """A macro's parameters are replaced as text, before its body runs."""

    def fill(argument: Argument) -> Argument:
        text = re.sub(r"\$\{(\w+)\}", lambda found: given.get(found[1], found[0]), argument.text)
        return Argument(text if len(text) < 2**20 else UNKNOWN, argument.kind)

    return replace(
        command,
        arguments=[fill(argument) for argument in command.arguments],
        body=[_substituted(inner, given) for inner in command.body],
        alternatives=[_substituted(inner, given) for inner in command.alternatives],
    )
