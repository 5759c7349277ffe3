"""What Tab offers. It comes from the generated ruleset, so that a key press runs none of the user's code."""

from ci_matrix.errors import InputError
from ci_matrix.paths import repository_root
from ci_matrix.plan.ruleset import Ruleset, read_ruleset


def build_names() -> list[str]:
    return [entry.name for entry in _ruleset().entries if entry.kind != "test"]


def labels() -> list[str]:
    return list(_ruleset().labels)


def _ruleset() -> Ruleset:
    try:
        return read_ruleset(repository_root())
    except (InputError, OSError):
        return Ruleset(())
