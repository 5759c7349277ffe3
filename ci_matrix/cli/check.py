"""`ci-matrix check`: can this combination work?"""

import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from ci_matrix.catalog import (
    Catalog,
    Combination,
    TestTarget,
    judge,
    load_catalog,
    parse_archs,
    parse_compiler,
    parse_driver,
)
from ci_matrix.catalog.container_rules import image_release
from ci_matrix.catalog.versions import dotted, parse_version
from ci_matrix.cli.common import DefinitionsOption, JsonFlag, print_json
from ci_matrix.errors import InputError, suggest
from ci_matrix.model.containers import IMAGE_NAME
from ci_matrix.system.service import annotate
from ci_matrix.system.tables import count_or_no

_SYSTEMS = {"linux": "linux", "windows": "windows", "win": "windows"}
_CPUS = {"x64": "x64", "arm64": "arm64", "x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}


class _Note(NamedTuple):
    severity: str
    place: str | None
    message: str
    remedy: str | None

    @property
    def cause(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message

    def __str__(self) -> str:
        return f"{self.cause.rstrip('.')}. {self.remedy or ''}".rstrip()


def command(
    os: Annotated[str | None, typer.Option("--os", metavar="O", help="linux or windows.")] = None,
    cuda: Annotated[str | None, typer.Option(metavar="V", help="Such as 11, 11.8 or 12.4.1.")] = None,
    compiler: Annotated[
        str | None, typer.Option(metavar="C", help="Such as gcc-11, clang-14, vs2019 or msvc-14.29.")
    ] = None,
    arch: Annotated[
        list[str] | None, typer.Option(metavar="A", help="Such as 7.5, 9.0+PTX or 86-real. Repeatable.")
    ] = None,
    std: Annotated[str | None, typer.Option(metavar="N", help="The C++ standard, such as 17.")] = None,
    driver: Annotated[
        str | None, typer.Option(metavar="D", help="The driver that runs the code, such as 535.104.05.")
    ] = None,
    gpu: Annotated[
        list[str] | None, typer.Option(metavar="G", help="A GPU to run on, such as T4 or sm_86. Repeatable.")
    ] = None,
    runner: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The runner that builds, such as windows-2022.")
    ] = None,
    cpu: Annotated[str | None, typer.Option(metavar="C", help="x64 or arm64.")] = None,
    torch: Annotated[
        str | None, typer.Option(metavar="V", help="PyTorch, such as 2.9, 2.9.1 or 2.9.1+cu128.")
    ] = None,
    python: Annotated[str | None, typer.Option(metavar="V", help="Such as 3.12 or 3.13t.")] = None,
    cmake: Annotated[str | None, typer.Option(metavar="V", help="CMake, such as 3.31.6.")] = None,
    container: Annotated[
        str | None, typer.Option(metavar="IMAGE", help="Such as nvidia/cuda:12.8.1-devel-ubuntu24.04.")
    ] = None,
    cuda_compat: Annotated[
        bool, typer.Option("--cuda-compat", help="The forward-compatibility package is beside the driver.")
    ] = False,
    more_archs: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="[A]...")] = None,
    definitions: DefinitionsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge one combination, or with no flags the definitions.

    What is not given is not judged. Exits with 1 if there is an error, and with 0 for warnings alone.

    \b
    Example:
      ci-matrix check --os windows --cuda 12.3 --compiler msvc-14.44
      ci-matrix check --cuda 11.8 --arch 7.5+PTX --gpu H100 --driver 535
    """
    if more_archs and not arch:
        raise InputError(
            f"unexpected argument {more_archs[0]!r}", hint="Use --cuda V, or --definitions PATH."
        )
    flags = (os, cuda, compiler, std, driver, runner, cpu, torch, python, cmake, container)
    has_flags = any(flag is not None for flag in flags)
    if not (has_flags or arch or gpu or cuda_compat):
        return _report(_judge_definitions(definitions), as_json=as_json)
    if definitions:
        raise InputError("--definitions cannot go with the flags of one combination", hint="Give either.")
    catalog = load_catalog()
    image = None if container is None else catalog.container(_parse_image(container))
    release = image_release(catalog, image) if cuda is None else catalog.release(cuda)
    archs = (arch or []) + (more_archs or [])
    combination = Combination(
        os=_choose("--os", os, _SYSTEMS),
        cpu=_choose("--cpu", cpu, _CPUS),
        cuda=release,
        compiler=None if compiler is None else parse_compiler(compiler),
        archs=parse_archs(archs, release),
        std=None if std is None else _parse_standard(std),
        runner=runner,
        torch=None if torch is None else catalog.torch(torch),
        python=None if python is None else _parse_python(python),
        cmake=None if cmake is None else dotted(parse_version(cmake, "CMake version")),
        container=image is not None,
        image=image,
        cuda_compat=cuda_compat,
    )
    if arch and not combination.archs:
        raise InputError("--arch names no architecture", hint="Give one, or leave the flag out.")
    return _report(_judge_flags(catalog, combination, gpu or (), driver), as_json=as_json)


def _judge_definitions(definitions: Path | None) -> list[_Note]:
    from ci_matrix.model.pipeline import load_pipeline
    from ci_matrix.starter.idle_builds import idle_builds_warning

    pipeline = load_pipeline(definitions, strict=False)
    findings = [*pipeline.findings, *idle_builds_warning(pipeline)]
    return [_Note(each.severity, each.place, each.message, each.remedy) for each in findings]


def _judge_flags(
    catalog: Catalog, combination: Combination, gpus: Sequence[str], driver: str | None
) -> list[_Note]:
    if driver is not None:
        parse_driver(driver)
    machine = TestTarget(driver=driver, image=combination.image, cuda_compat=combination.cuda_compat)
    tests = tuple(replace(machine, gpu=catalog.gpu(name)) for name in gpus)
    problems = judge(catalog, replace(combination, tests=tests, driver=None if tests else driver))
    notes = [_Note(problem.severity, None, problem.message, problem.remedy) for problem in problems]
    if combination.runner is not None and not catalog.image(combination.runner):
        message = f"the runner {combination.runner!r} is not in the catalog, so it was not judged"
        labels = (image.label for image in catalog.images)
        notes.append(_Note("warning", None, message, suggest(combination.runner, labels)))
    return list(dict.fromkeys(notes))


def _choose(flag: str, text: str | None, spellings: Mapping[str, str]) -> str | None:
    if text is None:
        return None
    if chosen := spellings.get(text.strip().lower()):
        return chosen
    raise InputError(f"{flag} cannot be {text!r}", hint=suggest(text, spellings.values()))


def _parse_image(text: str) -> str:
    if not IMAGE_NAME.fullmatch(text.strip()):
        raise InputError(f"{text!r} is not a container image", hint="Write it as for docker pull.")
    return text


def _parse_python(text: str) -> str:
    if not re.fullmatch(r"(pypy|graalpy)?-?[23](\.\d+){0,2}t?", text.strip()):
        raise InputError(f"{text!r} is not a Python version", hint="Write 3.12, or 3.13t for free threading.")
    return text.strip()


def _parse_standard(text: str) -> int:
    """A standard has come every third year since 2011."""
    spelling = re.fullmatch(r"(?:c\+\+|cxx|gnu\+\+)?([0-9]{1,2})", text.strip().lower())
    years = (98, 3, *range(11, 60, 3))
    if not spelling or int(spelling[1]) not in years:
        raise InputError(f"{text!r} is not a C++ standard", hint="Write 11, 14, 17, 20 or 23.")
    return 3 if spelling[1] == "98" else int(spelling[1])


def _report(notes: Sequence[_Note], *, as_json: bool) -> None:
    errors = [str(note) for note in notes if note.severity == "error"]
    warnings = [str(note) for note in notes if note.severity != "error"]
    for note in notes:
        _annotate(note)
    if as_json:
        print_json({"ok": not errors, "errors": errors, "warnings": warnings})
    else:
        for note in notes:
            _print_wrapped(f"{note.severity}: {note.cause}")
            _print_wrapped(f"  {note.remedy or ''}")
        verdict = "FAILED" if errors else "OK"
        error_count = count_or_no(len(errors), "error")
        warning_count = count_or_no(len(warnings), "warning")
        print(f"{verdict}: {error_count}, {warning_count}")
    if errors:
        raise typer.Exit(1)


def _annotate(note: _Note) -> None:
    located = re.match(r"(.+?):([0-9]+)\b", note.place or "")
    annotate(
        "error" if note.severity == "error" else "warning",
        str(note._replace(place=None) if located else note),
        path=located[1] if located else None,
        line=int(located[2]) if located else None,
    )


def _print_wrapped(text: str) -> None:
    width = shutil.get_terminal_size(fallback=(10_000, 0)).columns  # a log gets whole lines
    for line in textwrap.wrap(
        text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    ):
        print(line)
