"""The command line. Each module here offers `command` (a function) or `app` (a group of them)."""

import errno
import importlib
import io
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from ci_matrix.errors import CiMatrixError, FailureError, InputError
from ci_matrix.system.host import WINDOWS
from ci_matrix.version import __version__

COMMANDS = (
    "audit",
    "init",
    "generate",
    "check",
    "plan",
    "coverage",
    "run",
    "inspect",
    "wheels",
    "cuda",
    "kernels",
    "ciflow",
    "triage",
    "job",
)
_LONGEST_WINDOWS_FOLDER = 248


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    words, debug = _take_debug_flag(sys.argv[1:] if arguments is None else arguments)
    _prepare_streams()
    _clean_up_on_signals()
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    try:
        sys.exit(_run(words))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        if _is_a_closed_pipe(error):
            # Python flushes again on exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        if debug and not _is_usage_error(error):
            raise
        _report(error, as_json="--json" in words)


def _clean_up_on_signals() -> None:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, which ends children and removes half-written files."""
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _run(words: Sequence[str]) -> int:
    try:
        return _application(words)(args=words, prog_name="ci-matrix", standalone_mode=False) or 0
    finally:
        sys.stdout.flush()


def _is_a_closed_pipe(error: Exception) -> bool:
    """Windows reports one as an invalid argument."""
    on_windows = WINDOWS and isinstance(error, OSError) and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or (on_windows and not getattr(error, "filename", None))


def _is_usage_error(error: Exception) -> bool:
    """The class of such errors is Click's in some versions of Typer, and private in others."""
    return hasattr(error, "format_message")


def _take_debug_flag(words: Sequence[str]) -> tuple[list[str], bool]:
    """`--debug` is accepted anywhere before `--`, so no command has to declare it."""
    end = words.index("--") if "--" in words else len(words)
    options = [word for word in words[:end] if word != "--debug"]
    return [*options, *words[end:]], "--debug" in words[:end]


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # It was closed before we started.
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            # A Windows pipe or file would get the old code page, while CI logs and Markdown are UTF-8.
            if WINDOWS and not os.environ.get("PYTHONIOENCODING"):
                stream.reconfigure(encoding="utf-8")
            # Line buffering keeps our lines in order with those of the programs that we start.
            stream.reconfigure(errors="backslashreplace", line_buffering=True)


def _application(words: Sequence[str]) -> typer.Typer:
    """Build the application. Only the command that was asked for is imported, to keep start-up short."""
    width = min(max(shutil.get_terminal_size().columns, 36), 100) - 2
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "terminal_width": width},
    )
    app.callback()(_options)
    names = words[:1] if words and words[0] in COMMANDS else COMMANDS
    for name in names:
        module = importlib.import_module(f"ci_matrix.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ci-matrix {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False,
) -> None:
    """CI for CUDA projects, described once in Python.

    \b
    Example:
      ci-matrix init && ci-matrix generate && ci-matrix plan
    """


def _for_the_user(error: Exception) -> CiMatrixError:
    if isinstance(error, CiMatrixError):
        return error
    if WINDOWS and isinstance(error, OSError) and len(str(error.filename)) >= _LONGEST_WINDOWS_FOLDER:
        return InputError(
            f"{error.strerror}: the path is too long for Windows' limit of 260 characters",
            place=str(error.filename),
            hint="Use a shorter folder for the checkout or CI_MATRIX_CACHE_DIR, or turn on LongPathsEnabled.",
        )
    if isinstance(error, OSError) and error.strerror:
        kind = FailureError if error.errno in (errno.ENOSPC, errno.EIO) else InputError
        return kind(error.strerror, place=error.filename and str(error.filename))
    return CiMatrixError(
        f"unexpected {type(error).__name__}: {error}",
        hint="This is a bug in ci-matrix. Add --debug for the traceback.",
    )


def _report(error: Any, *, as_json: bool) -> NoReturn:
    from ci_matrix.cli.common import print_json

    if _is_usage_error(error):
        error.show()
        message = error.format_message()
    else:
        error = _for_the_user(error)
        message = str(error)
        print(f"error: {message}", file=sys.stderr)
    if as_json:
        print_json({"ok": False, "errors": [message], "warnings": []})
    sys.exit(error.exit_code)
