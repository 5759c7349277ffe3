"""`ci-matrix init`."""

import os
from pathlib import Path

from ci_matrix.cli.common import DefinitionsOption, JsonFlag, print_json
from ci_matrix.errors import InputError

_HEADINGS = {"found": "Found", "guess": "Guessed", "unknown": "Could not work out", "skipped": "Skipped"}


def command(definitions: DefinitionsOption = None, as_json: JsonFlag = False) -> None:
    """Write starter definitions that build the project in this folder.

    It reads CMake, Make, Meson, Cargo and Python build files, and runs none of them.

    \b
    Example:
      ci-matrix init
    """
    from ci_matrix.model.loading import locate
    from ci_matrix.starter.proposal import propose
    from ci_matrix.starter.writing import definitions_text
    from ci_matrix.system.paths import shorten
    from ci_matrix.system.text import write_atomically

    path, root = locate(definitions)
    if os.path.lexists(path):
        raise InputError("exists already", place=shorten(path, root), hint="Edit it, or move it away first.")
    here = Path.cwd()
    proposal = propose(root, here if here.is_relative_to(root) else root)
    write_atomically(path, definitions_text(proposal).encode(errors="backslashreplace"))
    if as_json:
        notes = [str(note) for note in proposal.notes]
        print_json(
            {"ok": True, "build_system": proposal.recipe.system or None, "notes": notes, "path": str(path)}
        )
        return
    for kind, heading in _HEADINGS.items():
        if texts := [note.text for note in proposal.notes if note.kind == kind]:
            print(f"{heading}:", *texts, sep="\n  - ")
    print(f"Wrote {shorten(path, here)}.")
    print(f"Next: ci-matrix generate && ci-matrix plan && ci-matrix run linux-cuda{proposal.linux[-1]}")
