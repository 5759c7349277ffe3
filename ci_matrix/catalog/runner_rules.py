"""Rules about the machines: their system, their state and the compilers that they have."""

from collections.abc import Iterator
from dataclasses import replace

from ci_matrix.catalog.combination import Combination, Problem, TestTarget
from ci_matrix.catalog.compilers import Compiler
from ci_matrix.catalog.facts import RunnerImage, Severity
from ci_matrix.catalog.host_rules import accepted_compilers, compiler_problems, has_errors
from ci_matrix.catalog.store import FACTS_FILE, Catalog
from ci_matrix.catalog.versions import Version, parse_version


def build_image(catalog: Catalog, combination: Combination) -> RunnerImage | None:
    """The image that supplies the build's compilers, when the catalog knows which they are."""
    image = catalog.image(combination.runner) if combination.runner and not combination.container else None
    if not image or image.compilers is None:
        return None
    return image if combination.os in (None, image.os) else None


def compiler_on(image: RunnerImage | None, wanted: Compiler) -> Compiler | None:
    """The image's own copy of a compiler."""
    if not image:
        return None
    for found in image.compilers or ():
        # An image's list may be less exact than the request.
        if wanted.covers(found) or found.covers(wanted):
            return max(wanted, found, key=lambda compiler: len(compiler.version))
    return None


def glibc_in_use(catalog: Catalog, combination: Combination) -> Version | None:
    """That of the runner, unless a container or a gcc that we install brings its own headers."""
    if combination.image and combination.image.glibc and not combination.generated:
        return parse_version(combination.image.glibc)
    if combination.container:
        return None
    image = catalog.image(combination.runner) if combination.runner else None
    compiler = combination.compiler
    glibc = combination.glibc or (image.glibc if image else None)
    if not glibc:
        return None
    if image and compiler and compiler.installable and not compiler_on(image, compiler):
        return None
    return parse_version(glibc)


def usable_compilers(catalog: Catalog, combination: Combination, image: RunnerImage) -> list[Compiler]:
    """What the build could use there, best first: the image's gcc, one to install, then clang."""
    release = combination.cuda
    std = combination.std
    present = list(image.compilers or ())
    if not release:
        return [_without_patch(compiler) for compiler in present]
    absent = [each for each in accepted_compilers(catalog, release, image.os, std) if each.installable]
    candidates = present + [compiler for compiler in absent if not compiler_on(image, compiler)]
    judged = {compiler: compiler_problems(catalog, release, compiler, std) for compiler in candidates}
    usable = [compiler for compiler in candidates if not has_errors(judged[compiler])]
    usable.sort(key=lambda compiler: (bool(judged[compiler]), compiler.family == "clang"))
    return [_without_patch(compiler) for compiler in usable]


def build_runner_problems(catalog: Catalog, combination: Combination) -> Iterator[Problem]:
    image = _certain_image(catalog, combination.runner)
    if not image:
        return
    yield from _mismatch(image.label, (image.os, image.cpu), combination, "runner")
    yield from _state_problems(image, "runner")
    if image.state == "floating" and combination.cuda and not combination.container:
        message = (
            f"{image.label} moves to newer compilers and libraries, which CUDA {combination.cuda} may refuse"
        )
        yield Problem("warning", "runner-floating", "runner", message)
    if build_image(catalog, combination):
        yield from _missing_compiler(catalog, combination, image)


def target_runner_problems(
    catalog: Catalog, combination: Combination, target: TestTarget, index: int
) -> Iterator[Problem]:
    image = _certain_image(catalog, target.runner)
    label = target.runner or "the test's runner"
    platform = (image.os, image.cpu) if image else (target.os, target.cpu)
    yield from _mismatch(label, platform, combination, index)
    if image:
        yield from _state_problems(image, index)
    if image and image.hosted and target.gpu and not image.gpu:
        remedy = "Use the label of a GPU runner, or leave the GPU out to test on the CPU."
        yield Problem("error", "runner-no-gpu", index, f"{label} has no GPU", remedy)


def _certain_image(catalog: Catalog, label: str | None) -> RunnerImage | None:
    """CircleCI has classes such as "large", but anyone may call a runner of their own that."""
    image = catalog.image(label) if label else None
    is_plain_word = image and image.provider == "circleci" and image.hosted and image.label.isalnum()
    return None if is_plain_word else image


def _without_patch(compiler: Compiler) -> Compiler:
    """Images get updates, so a choice names only the major version."""
    return compiler if compiler.family == "msvc" else replace(compiler, version=compiler.version[:1])


def _mismatch(
    label: str, platform: tuple[str | None, str | None], combination: Combination, field: str | int
) -> Iterator[Problem]:
    for rule, has, needs in zip(("os", "cpu"), platform, (combination.os, combination.cpu), strict=True):
        if has and needs and has != needs:
            message = f"the build is for {needs}, and {label} is {has}"
            remedy = f"Use a runner for {needs}."
            yield Problem("error", f"runner-{rule}", field, message, remedy, waivable=False)


def _state_problems(image: RunnerImage, field: str | int) -> Iterator[Problem]:
    date = f" on {image.ends}" if image.ends else ""
    if image.state == "retired":
        message = f"{image.label} was retired{date}, so no job starts on it"
        yield Problem("error", "runner-retired", field, message, "Use a runner of your own.")
    elif image.state == "deprecated":
        message = f"{image.label} is deprecated, and will be retired{date}"
        yield Problem("warning", "runner-deprecated", field, message)


def _missing_compiler(catalog: Catalog, combination: Combination, image: RunnerImage) -> Iterator[Problem]:
    wanted = combination.compiler
    release = combination.cuda
    has = ", ".join(map(str, image.compilers or ())) or "none"
    if wanted is None:
        if release and not usable_compilers(catalog, combination, image):
            yield _no_usable_compiler(catalog, combination, image, has)
    elif wanted.os == image.os and not wanted.installable and not compiler_on(image, wanted):
        message = f"{image.label} does not have {wanted} (it has {has})"
        elsewhere = "a container or a runner of your own" if image.os == "linux" else "a runner of your own"
        remedy = f"Use {elsewhere} that has it. If the image has changed, say so in {FACTS_FILE}."
        severity: Severity = "warning" if image.state == "floating" else "error"
        yield Problem(severity, "runner-compiler", "compiler", message, remedy)


def _no_usable_compiler(catalog: Catalog, combination: Combination, image: RunnerImage, has: str) -> Problem:
    assert combination.cuda
    accepted = accepted_compilers(catalog, combination.cuda, image.os, combination.std)
    std = f" for C++{combination.std:02}" if combination.std else ""
    message = f"{image.label} has no compiler that CUDA {combination.cuda} accepts{std} (it has {has})"
    best = accepted[0] if accepted else None
    year = f" (Visual Studio {best.visual_studio})" if best and best.visual_studio else ""
    remedy = f"Use a runner of your own that has {best}{year}." if best else ""
    return Problem("error", "runner-compiler", "cuda", message, remedy)
