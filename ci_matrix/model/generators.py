"""What a build's choice of CMake generator means for its steps."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ci_matrix.model.parts import Step
from ci_matrix.model.resolved import ResolvedJob

_CALLS_CMAKE = re.compile(r"(?<![\w./\\-])(cmake|ninja)(\.exe)?(\s|$)")
_INSTALLS_CMAKE = re.compile(r"\b(pipx?|conda|mamba|choco|winget|uv)\b.*\binstall\b.*\bcmake\b")
_SETS_GENERATOR = re.compile(r"""CMAKE_GENERATOR\s*=\s*["']?(.*)""")
_NAMES_VISUAL_STUDIO = re.compile(r"""-G\s*["']Visual Studio \d+ (\d{4})["']""")
_NAMES_TOOLSET = re.compile(r"(?<!\S)-T|CMAKE_GENERATOR_TOOLSET")


def needs_cmake(job: ResolvedJob) -> bool:
    """Whether the job is given CMake and Ninja. One that installs its own CMake keeps that."""
    scripts = "\n".join(step.run or "" for step in job.written.steps)
    if job.build is None or _INSTALLS_CMAKE.search(scripts):
        return False
    if job.build.cmake_generator and job.kind == "build":
        return bool(scripts or job.build.wheel)
    is_ours_to_set_up = job.build.cmake_generator or job.machine.os == "windows"
    return bool(is_ours_to_set_up and _CALLS_CMAKE.search(scripts))


def with_its_own_generator(step: Step) -> Step:
    """CMake refuses our Visual Studio toolset with any other generator, so such a step goes without.

    In bash, system/git_bash.sh does this as the step starts, and also sees values that are known only then.
    """
    if step.run and step.shell in (None, "bash"):
        return step
    assigned = _SETS_GENERATOR.search(step.run or "")
    in_script = assigned[1] if assigned else ""
    generator = str(step.env.get("CMAKE_GENERATOR") or in_script)
    if not generator or generator.startswith("Visual Studio"):
        return step
    return replace(step, env={"CMAKE_GENERATOR_INSTANCE": "", "CMAKE_GENERATOR_TOOLSET": "", **step.env})


def generator_warnings(job: ResolvedJob) -> Iterator[tuple[str, str]]:
    """Messages and remedies for steps that name a Visual Studio generator themselves."""
    compiler = job.combination and job.combination.compiler
    image = job.machine.image
    installed = None
    if image and image.hosted and image.compilers:
        # A hosted image has one Visual Studio, which carries the older toolsets.
        installed = max(each.visual_studio or 0 for each in image.compilers)
    remedy = "Leave -G out: a plain `cmake` gets the runner's Visual Studio with the build's toolset."
    for step in job.written.steps:
        script = step.run or ""
        named = _NAMES_VISUAL_STUDIO.search(script)
        if not named:
            continue
        year = int(named[1])
        if installed is not None and year != installed:
            yield f"a step asks for Visual Studio {year}, and {job.machine.labels[0]} has {installed}", remedy
        elif compiler and compiler.visual_studio != year and not _NAMES_TOOLSET.search(script):
            yield (
                f"a step's -G makes CMake ask for Visual Studio {year}'s own toolset, not {compiler}",
                remedy,
            )
