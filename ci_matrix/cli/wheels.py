"""`ci-matrix wheels`."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.errors import FailureError, InputError
from ci_matrix.wheels.naming import WHEEL_FOLDER, Variant, check_naming, lacking_fields

app = typer.Typer(help="Build wheels, and index them for pip.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def build(
    folder: Annotated[Path, typer.Argument(help="Holds pyproject.toml or setup.py.")] = Path(),
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the wheel.")] = Path(WHEEL_FOLDER),
    cuda: Annotated[
        str | None, typer.Option(metavar="V", help="For its name, or none. By default, this nvcc's.")
    ] = None,
    torch: Annotated[
        str | None,
        typer.Option(metavar="V", envvar="CI_MATRIX_TORCH", help="The installed PyTorch, for its name."),
    ] = None,
    python: Annotated[str | None, typer.Option(metavar="V", help="By default, the one on PATH.")] = None,
    naming: Annotated[str, typer.Option(metavar="N", help="local, package, plain or a template.")] = "local",
    manylinux: Annotated[
        str | None, typer.Option(metavar="L", help="Such as 2_28. By default, the oldest that is true.")
    ] = None,
    bundle: Annotated[
        list[str] | None, typer.Option(metavar="LIB", help="A CUDA library to put into it, such as cudart.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Build the project's wheel, name it for its CUDA and PyTorch, and repair it.

    \b
    Example:
      ci-matrix wheels build --manylinux 2_28 --bundle cudart
    """
    from ci_matrix.binaries import report
    from ci_matrix.binaries.reading import read_file
    from ci_matrix.job.pythons import environment_for_the_job, variables_for
    from ci_matrix.job.wheel import record_wheel
    from ci_matrix.wheels.building import Recipe, build_wheel, require_project
    from ci_matrix.wheels.options import bundled_library, manylinux_level

    if torch and not re.fullmatch(r"\d+(\.\d+){1,2}(\+\w+)?", torch):
        raise InputError(f"--torch must be a version such as 2.9.1, not {torch!r}")
    require_project(folder)
    recipe = Recipe(
        folder.absolute(),
        naming=_checked("--naming", check_naming, naming),
        manylinux=_checked("--manylinux", manylinux_level, manylinux) if manylinux else None,
        bundle=tuple(_checked("--bundle", bundled_library, name) for name in bundle or ()),
        variant=Variant(_cuda_series(cuda or os.environ.get("CI_MATRIX_CUDA")), torch),
    )
    if lacking := lacking_fields(recipe.naming, recipe.variant):
        raise InputError(f"--naming has {{{lacking[0]}}}, and this build has none")

    environment = environment_for_the_job(python)
    wheel = build_wheel(recipe, out, environment.program, variables_for(environment))
    record_wheel(wheel)
    if as_json:
        print_json({"ok": True, "wheel": wheel.as_posix()})
        return
    binaries = read_file(wheel)
    has_code = any(binary.code for binary in binaries)
    code = report.listed_code(binaries) if has_code else "no device code"
    print(f"Built {wheel.as_posix()}, with {code}.")


@app.command()
def index(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched for wheels, at any depth.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the pages. What it lists already is kept.")],
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Link to the wheels there, instead of copying them.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write static pages that pip installs from, one index for each CUDA and PyTorch.

    \b
    Example:
      ci-matrix wheels index wheelhouse --out site
    """
    from ci_matrix.system.tables import count
    from ci_matrix.wheels.index import write_index

    if base_url and not re.fullmatch(r"(https?|file)://[^\s#?]+", base_url):
        raise InputError(f"--base-url must be the URL of a folder, not {base_url!r}")
    indexes: dict[str, list[str]] = {}
    for listing in write_index(folder, out, base_url):
        indexes.setdefault(listing.index, []).append(listing.file)
    if as_json:
        print_json({"ok": True, "indexes": indexes})
        return
    for name, files in indexes.items():
        print(
            f"{count(len(files), 'wheel')}: pip install --extra-index-url {(out / name).resolve().as_uri()}"
        )


def _checked(option: str, check: Callable[[str], str], value: str) -> str:
    try:
        return check(value)
    except InputError as error:
        raise InputError(f"{option} {error.message}", hint=error.hint) from None


def _cuda_series(given: str | None) -> str | None:
    from ci_matrix.catalog import load_catalog
    from ci_matrix.toolchain.discovery import require_nvcc
    from ci_matrix.toolchain.toolkit import Toolkit

    if given in ("none", "cpu"):
        return None
    if given and "." in given:
        return load_catalog().release(given).series
    # A build that names only a major version takes whichever toolkit it finds.
    nvcc = require_nvcc()
    version = Toolkit.behind(nvcc).version
    if not version:
        raise FailureError("nvcc does not run", place=str(nvcc), hint="--cuda gives the version instead.")
    return version.rpartition(".")[0]
