"""Calling git."""

import os
from collections.abc import Mapping
from pathlib import Path

from ci_matrix.errors import InputError
from ci_matrix.system.process import run
from ci_matrix.system.text import decode_text


class GitError(InputError):
    """git is missing, or it refused."""


def git(folder: Path, *arguments: str, variables: Mapping[str, str] | None = None) -> str:
    """What git prints, less the last line ending. File names keep their bytes."""
    environment = {**os.environ, **(variables or {})}
    outcome = run(["git", *arguments], cwd=folder, env=environment, timeout=None, streams="apart")
    if outcome.code is None:
        raise GitError("this needs git, which is not on PATH")
    if outcome.code:
        raise GitError(f"git says: {decode_text(outcome.stderr).strip()}")
    return os.fsdecode(outcome.stdout).removesuffix("\n")


def try_git(folder: Path, *arguments: str) -> str | None:
    """Run git, and return None if it is missing or refuses, as it does outside a repository."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def tracked_files(folder: Path) -> frozenset[str]:
    """List the tracked files relative to the folder. There are none outside a repository."""
    listing = try_git(folder, "ls-files", "-z") or ""
    return frozenset(filter(None, listing.split("\0")))
