"""Making MSBuild and CMake's Visual Studio generators use the chosen toolset, and find the CUDA one."""

import os
from pathlib import Path

from ci_matrix.catalog import Compiler
from ci_matrix.catalog.versions import dotted
from ci_matrix.system.console import say, warn
from ci_matrix.system.paths import cache_dir
from ci_matrix.system.text import write_atomically
from ci_matrix.toolchain.compilers.host import HostCompiler, VisualStudio
from ci_matrix.toolchain.toolkit import Toolkit

_YEARS = {15: 2017, 16: 2019, 17: 2022, 18: 2026}
_PLATFORM_TOOLSETS = {2017: "v141", 2019: "v142", 2022: "v143", 2026: "v145"}
_OUR_GENERATOR = "CI_MATRIX_CMAKE_GENERATOR"
# Microsoft.Cpp.props imports the file that this names, after the project has set its PlatformToolset.
_IMPORT_HOOK = "ForceImportBeforeCppProps"
_TOOLSET_PROPS = """\
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <PropertyGroup Condition="'$(PlatformToolset)' == '{default}'">
    <PlatformToolset>{name}</PlatformToolset>
    <VCToolsVersion>{version}</VCToolsVersion>
  </PropertyGroup>
</Project>
"""


def cmake_variables(compiler: HostCompiler, toolkit: Toolkit | None) -> dict[str, str]:
    """Defaults for a plain `cmake -B build`. With `-G` or a preset's generator, CMake ignores them all."""
    studio = compiler.studio
    users_own = os.environ.get("CMAKE_GENERATOR") not in (None, os.environ.get(_OUR_GENERATOR))
    if studio is None or studio.major not in _YEARS or users_own:
        return {}
    if toolkit and not toolkit.msbuild_extensions.is_dir():
        # Wheels and conda packages have no integration. Visual Studio ships Ninja, which needs none.
        generator = "Ninja"
        toolset = ""
        instance = ""
    else:
        generator = f"Visual Studio {studio.major} {_YEARS[studio.major]}"
        toolset = _cmake_toolset(studio, compiler.identity)
        if toolkit:
            toolset += f",cuda={toolkit.prefix}"
        instance = str(studio.folder)
    return {
        "CMAKE_GENERATOR": generator,
        "CMAKE_GENERATOR_INSTANCE": instance,
        "CMAKE_GENERATOR_TOOLSET": toolset,
        _OUR_GENERATOR: generator,
    }


def msbuild_variables(compiler: HostCompiler) -> dict[str, str]:
    """Gives the chosen toolset to projects that ask for Visual Studio's own, as those of `cmake -G` do."""
    studio = compiler.studio
    folder = cache_dir() / "msbuild"
    earlier = os.environ.get(_IMPORT_HOOK)
    is_users_own = bool(earlier and Path(earlier).parent != folder)
    if studio is None or studio.major not in _YEARS or is_users_own:
        return {}
    default = _PLATFORM_TOOLSETS[_YEARS[studio.major]]
    name = _platform_toolset(compiler.identity)
    version = dotted(compiler.identity.version)
    if name == default and compiler.identity == studio.toolsets[0]:
        return {_IMPORT_HOOK: ""} if earlier else {}
    props = folder / f"{default}-to-{version}.props"
    text = _TOOLSET_PROPS.format(default=default, name=name, version=version)
    try:
        if not props.exists():
            write_atomically(props, text.encode())
    except OSError as error:
        warn(f"{props} cannot be written ({error.strerror}), so `cmake -G` needs -T {name},version={version}")
        return {}
    return {_IMPORT_HOOK: str(props)}


def integrate(studio: VisualStudio, toolkit: Toolkit) -> None:
    """Add the toolkit's build rules to Visual Studio, for projects and `cmake -G`. None is replaced."""
    rules = [path for path in toolkit.msbuild_extensions.glob("*") if path.is_file()]
    try:
        for folder in _customization_dirs(studio):
            for rule in rules:
                if not (folder / rule.name).exists():
                    write_atomically(folder / rule.name, rule.read_bytes())
    except OSError as error:
        say(
            f"Visual Studio's own folders cannot be written ({error.strerror}). A plain `cmake` still finds "
            f'the CUDA toolset; with -G, add -T "cuda={toolkit.prefix}".'
        )


def _customization_dirs(studio: VisualStudio) -> list[Path]:
    parents = [
        *studio.folder.glob("MSBuild/Microsoft/VC/v1[0-9]0"),
        *studio.folder.glob("Common7/IDE/VC/VCTargets"),
    ]
    return [parent / "BuildCustomizations" for parent in parents]


def _cmake_toolset(studio: VisualStudio, toolset: Compiler) -> str:
    """A platform toolset means its newest version. In Visual Studio 2026, a bare v143 may mean 14.5x."""
    name = _platform_toolset(toolset)
    newest = next(each for each in studio.toolsets if each.visual_studio == toolset.visual_studio)
    is_ambiguous = studio.major >= 18 and toolset != studio.toolsets[0]
    if toolset == newest and not is_ambiguous:
        return name
    return f"{name},version={dotted(toolset.version)}"


def _platform_toolset(toolset: Compiler) -> str:
    return _PLATFORM_TOOLSETS.get(toolset.visual_studio or 0, "v140")
