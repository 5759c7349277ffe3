"""One compile: through ccache where that is safe, and otherwise straight to the compiler."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from .command import Command
from .headers import stamp_of
from .identity import UncacheableError, identity_of

SESSION_VARIABLE = "CI_MATRIX_COMPILER_CACHE"  # names the folder with the job's settings and results
HIT = "hit"
MISS = "miss"
# Build systems test the compiler in these folders, on files that are not the project's.
_PROBE_FOLDER = re.compile(r"CMakeFiles.(CMakeScratch|CMakeTmp|[^/\\]+.CompilerId)|meson-private")
_CCACHE_BOOKKEEPING = re.compile(r"#|(local|remote)_storage|(direct|preprocessed)_cache_miss")


class Session:
    """What `cuda compiler-cache start` left for the compiles of one job."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "settings.json").read_bytes())
        self.folder = folder
        self.ccache: str = settings["ccache"]
        self.store = Path(settings["store"])
        self.checkout = Path(settings["checkout"])
        self.megabytes: int = settings["megabytes"]
        self.started: float = settings["started"]

    def ccache_environment(self) -> dict[str, str]:
        """No setting of the user's own ccache applies, as several of them trade safety for hits."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")}
        return inherited | {
            "CCACHE_CONFIGPATH": str(self.folder / "absent.conf"),
            "CCACHE_DIR": str(self.store / "objects"),
            "CCACHE_MAXSIZE": f"{self.megabytes}MB",
            "CCACHE_BASEDIR": str(self.checkout),
        }

    def record(self, command: Command, result: str) -> None:
        """A file for each compile, since processes cannot safely append to one on Windows."""
        entry = {"nvcc": command.is_nvcc, "source": command.sources[0], "result": result}
        file = self.folder / "results" / os.urandom(8).hex()
        file.write_text(json.dumps(entry))


def main() -> int:
    compiler, *arguments = sys.argv[1:]
    command = Command(compiler, arguments)
    is_our_script = Path(__file__).parents[1] in Path(compiler).parents
    if is_our_script:
        return _run_directly(command)  # It comes back here with the real compiler.
    # What the compiler starts in turn must not be cached a second time.
    folder = os.environ.pop(SESSION_VARIABLE, None)
    if not folder or not Path(folder).is_dir() or _PROBE_FOLDER.search(str(Path.cwd())):
        return _run_directly(command)
    try:
        compiles = command.compiles
    except (OSError, ValueError):
        compiles = False  # The compiler will say what is wrong with its file of options.
    if not compiles:
        return _run_directly(command)

    session = Session(Path(folder))
    try:
        status, result = _run_cached(command.made_cacheable(), session)
    except (UncacheableError, OSError) as error:
        status = _run_directly(command)
        result = str(error)
    if status == 0:
        session.record(command, result)
    return status


def _run_directly(command: Command) -> int:
    return _run([command.compiler, *command.arguments], dict(os.environ))


def _run(words: list[str], environment: dict[str, str]) -> int:
    # Make's job server passes open files down.
    try:
        status = subprocess.call(words, env=environment, close_fds=False)
    except KeyboardInterrupt:
        sys.exit(130)
    return 128 - status if status < 0 and os.name != "nt" else status


def _run_cached(command: Command, session: Session) -> tuple[int, str]:
    """The exit status, and HIT, MISS or the reason why the compile was not cached."""
    if obstacle := command.obstacle():
        raise UncacheableError(obstacle)
    settings = {
        "CCACHE_NAMESPACE": identity_of(command, session.folder / "notes"),
        "CCACHE_COMPILERCHECK": "none",  # The namespace covers the compiler.
    }
    if not command.is_nvcc:
        # The preprocessor's output shows all that a host compiler will see, so it is the key.
        return _run_ccache(command, session, settings | {"CCACHE_NODIRECT": "1"})

    # `nvcc -E` shows only one of its passes, so here the key is the list of headers, which covers them all.
    settings |= {"CCACHE_DEPEND": "1", "CCACHE_COMPILERTYPE": "nvcc"}
    # ccache takes -gencode for a debug option, and would tie the object to its folder. The namespace does
    # that where there really is debug information.
    settings["CCACHE_NOHASHDIR"] = "1"
    if listing := command.dependency_file:
        return _run_nvcc(command, listing, session, settings)
    listing = command.output.with_name(f"{command.output.name}.ci-matrix.d")
    command = Command(command.compiler, [*command.arguments, "-MD", "-MF", str(listing)])
    try:
        return _run_nvcc(command, listing, session, settings)
    finally:
        listing.unlink(missing_ok=True)


def _run_nvcc(command: Command, listing: Path, session: Session, settings: dict[str, str]) -> tuple[int, str]:
    status, result = _run_ccache(command, session, settings)
    if status or result not in (HIT, MISS):
        return status, result
    try:
        stamp = session.store / "stamps" / stamp_of(command, listing, session.checkout)
    except (UncacheableError, OSError) as error:
        if result == HIT:
            raise
        return status, str(error)
    if result == HIT and not stamp.exists():
        return _run_nvcc(command, listing, session, settings | {"CCACHE_RECACHE": "1"})
    stamp.touch()
    return status, result


def _run_ccache(command: Command, session: Session, settings: dict[str, str]) -> tuple[int, str]:
    log = session.folder / "notes" / f"{os.urandom(8).hex()}.log"
    environment = session.ccache_environment() | settings | {"CCACHE_STATSLOG": str(log)}
    status = _run([session.ccache, command.compiler, *command.arguments], environment)
    if not log.exists():
        raise UncacheableError("ccache did not run")
    lines = log.read_text("latin-1").splitlines()
    events = [line for line in lines if not _CCACHE_BOOKKEEPING.match(line)]
    if command.is_nvcc and "preprocessed_cache_hit" in events:
        raise UncacheableError("ccache judged it by `nvcc -E`, which shows only one pass")
    if {"direct_cache_hit", "preprocessed_cache_hit"}.intersection(events):
        return status, HIT
    if {"cache_miss", "recache"}.intersection(events):
        return status, MISS
    return status, "ccache reports: " + ", ".join(events).replace("_", " ")
