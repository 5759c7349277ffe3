"""Running the definitions file, and turning whatever goes wrong there into a short error with its line."""

import contextlib
import sys
import types
from collections.abc import Iterator
from pathlib import Path

from ci_matrix.errors import CiMatrixError, InputError, suggest
from ci_matrix.model.base import Origin
from ci_matrix.model.project import Project
from ci_matrix.system.paths import repository_root, shorten
from ci_matrix.system.text import read_user_text

DEFINITIONS_PATH = ".github/build_definitions.py"
_MODULE = "build_definitions"


def locate(definitions: Path | None) -> tuple[Path, Path]:
    """The definitions file, and the root of the repository that it describes."""
    if definitions is None:
        root = repository_root()
        top = _git_root(root)
        if top and top != root:
            raise InputError(
                f"is not at the root of the repository {top}, and GitHub reads only the root's workflows",
                place=str(root / DEFINITIONS_PATH),
                hint="Move it to the root's .github, or name it with --definitions. Steps start at the root.",
            )
        return root / DEFINITIONS_PATH, root
    path = definitions.resolve()
    own_root = _git_root(path.parent) or repository_root(path.parent)
    is_in_a_repository = (own_root / ".git").exists() or (own_root / DEFINITIONS_PATH).exists()
    return path, own_root if is_in_a_repository else repository_root()


def _git_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / ".git").exists():
            return folder
    return None


def describe(origin: Origin, root: Path) -> str:
    return f"{shorten(Path(origin[0]), root)}:{origin[1]}"


def load_project(path: Path, root: Path) -> Project:
    shown = shorten(path, root)
    if not path.exists():
        raise InputError("there are no definitions", place=shown, hint="Run `ci-matrix init` to start some.")
    source = read_user_text(path)
    module = types.ModuleType(_MODULE)
    module.__file__ = str(path)
    try:
        with _as_a_script(module, path.parent):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise _explain(error, path, root) from error
    project = getattr(module, "project", None)
    if not isinstance(project, Project):
        found = "is not set" if project is None else f"is a {type(project).__name__}"
        raise InputError(f"`project` {found}", place=shown, hint="Write: project = Project(builds=[...])")
    return project


@contextlib.contextmanager
def _as_a_script(module: types.ModuleType, folder: Path) -> Iterator[None]:
    """Neighbouring files can be imported, prints stay out of `--json`, and nothing is left behind."""
    old_path = list(sys.path)
    old_modules = set(sys.modules)
    old_dont_write_bytecode = sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.modules[_MODULE] = module
    sys.dont_write_bytecode = True
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        added = [Path(entry).resolve() for entry in sys.path if entry not in old_path]
        for name in set(sys.modules) - old_modules:
            file = getattr(sys.modules[name], "__file__", None)
            if file and _is_the_users(Path(file), [folder, *added]):
                del sys.modules[name]
        sys.path[:] = old_path
        sys.dont_write_bytecode = old_dont_write_bytecode


def _is_the_users(file: Path, folders: list[Path]) -> bool:
    is_installed = "site-packages" in file.parts or "ci_matrix" in file.parts
    return not is_installed and any(map(file.resolve().is_relative_to, folders))


def _explain(error: BaseException, path: Path, root: Path) -> InputError:
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        place = describe((error.filename, error.lineno or 1), root)
        return InputError(f"SyntaxError: {error.msg}", place=place)

    # The error is reported at the innermost frame of the user's own code.
    origin = (str(path), 1)
    names = {}
    traceback = error.__traceback__
    while traceback:
        frame = traceback.tb_frame
        file = Path(frame.f_code.co_filename)
        if file == path or (file.is_absolute() and _is_the_users(file, [path.parent])):
            origin = (str(file), traceback.tb_lineno)
            names = {**frame.f_globals, **frame.f_locals}
        traceback = traceback.tb_next
    place = describe(origin, root)
    if isinstance(error, CiMatrixError):
        return InputError(error.message, place=place, hint=error.hint)
    hint = _hint(error, list(names))
    return InputError(f"{type(error).__name__}: {error}", place=place, hint=hint)


def _hint(error: BaseException, names: list[str]) -> str | None:
    ours = sys.modules["ci_matrix"].__all__
    if isinstance(error, NameError) and error.name:
        if error.name in ours:
            return f"Add: from ci_matrix import {error.name}"
        return suggest(error.name, [name for name in names if not name.startswith("__")])
    if isinstance(error, ImportError) and error.name == "ci_matrix" and "'" in str(error):
        return suggest(str(error).split("'")[1], ours)
    if isinstance(error, TypeError) and "__init__() takes" in str(error):
        return "Name the arguments, as in Build(os='linux', cuda='12.8')."
    return None
