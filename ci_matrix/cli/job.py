"""`ci-matrix job`: the small steps of a generated job."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Steps that the generated jobs run.", no_args_is_help=True, rich_markup_mode=None)

_PASSES_OPTIONS_ON = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
PassedOn = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A variable to pass on.")]
RequireTests = Annotated[
    bool,
    typer.Option(
        "--require-tests",
        envvar="CI_MATRIX_REQUIRE_TESTS",
        help="Fail if every test was skipped. GPU jobs imply it.",
    ),
]
Artifacts = Annotated[list[str] | None, typer.Argument(help="Paths or globs; '!' excludes.")]
WithWheel = Annotated[bool, typer.Option("--wheel", help="Also the wheel that this job built.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="The job that makes the artifact.")]


@app.command()
def pack(id: JobId, paths: Artifacts = None, wheel: WithWheel = False) -> None:
    """Pack a job's artifacts with their permissions and links.

    \b
    Example:
      ci-matrix job pack linux-cpu build 'dist/*.whl'
    """
    from ci_matrix.job import artifacts

    if not (paths or wheel):
        raise typer.BadParameter("name the paths to pack")
    archive = artifacts.archive_of(id)
    count = artifacts.pack(archive, Path.cwd(), _with_wheel(paths, wheel))
    print(f"Packed {count} files and folders into {archive}")


def _with_wheel(paths: list[str] | None, wheel: bool) -> list[str]:
    from ci_matrix.job.wheel import wheel_pattern

    patterns = list(paths or ())
    if wheel:
        patterns.append(wheel_pattern())
    return patterns


@app.command()
def inspect(
    paths: Artifacts = None,
    wheel: WithWheel = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on a finding, and do not only warn.")
    ] = False,
    arch: Annotated[list[str] | None, typer.Option(metavar="A", help="One of the build's.")] = None,
    gpu: Annotated[list[str] | None, typer.Option(metavar="G[@DRIVER]", help="A test's.")] = None,
    glibc: Annotated[str | None, typer.Option(metavar="V", help="The oldest among the tests.")] = None,
    exceptions: Annotated[
        list[str] | None, typer.Option("--except", metavar="PATTERN", help="As for `ci-matrix inspect`.")
    ] = None,
) -> None:
    """Judge the device code in a build's artifacts, or else among its new files, for the job's summary.

    \b
    Example:
      ci-matrix job inspect --strict --arch 75 --gpu T4@550 build
    """
    from ci_matrix.binaries.judging import Demands, Target
    from ci_matrix.catalog import load_catalog, parse_archs
    from ci_matrix.catalog.versions import parse_version
    from ci_matrix.job.device_code import inspect_build

    catalog = load_catalog()
    archs = parse_archs(arch or ())
    targets = []
    for machine in gpu or ():
        name, _, driver = machine.partition("@")
        targets.append(Target(catalog.gpu(name), driver or None))
    demands = Demands(
        archs=archs,
        targets=tuple(targets),
        glibc=parse_version(glibc) if glibc else (),
        exceptions=tuple(exceptions or ()),
    )
    inspect_build(Path.cwd(), _with_wheel(paths, wheel), demands, catalog, strict=strict)


@app.command()
def install_wheel(
    id: JobId,
    extra: Annotated[list[str] | None, typer.Option(metavar="NAME", help="An extra of the package.")] = None,
    python: Annotated[str | None, typer.Option(metavar="V", help="By default, one that fits it.")] = None,
) -> None:
    """Put an environment with a build's unpacked wheel on the PATH of later steps.

    \b
    Example:
      ci-matrix job install-wheel linux-cuda13_0 --extra test
    """
    from ci_matrix.job import wheel

    wheel.install_wheel(id, Path.cwd(), extra or (), python)


@app.command()
def unpack(
    id: JobId,
    into: Annotated[Path | None, typer.Option(help="By default, in place.")] = None,
    keep_tracked: Annotated[
        bool, typer.Option("--keep-tracked", help="Replace no file that git tracks.")
    ] = False,
) -> None:
    """Unpack the artifacts of another job.

    Outside CI it stops, and changes nothing, if that would replace a file of yours.

    \b
    Example:
      ci-matrix job unpack linux-cpu --into artifacts/linux-cpu
    """
    from ci_matrix.job import artifacts, unpacking

    archive = artifacts.archive_of(id)
    folder = into or Path.cwd()
    keep = artifacts.source_files(archive, folder) if keep_tracked else ()
    is_disposable = unpacking.checkout_is_disposable()
    unpack_into = unpacking.unpack if is_disposable else unpacking.PersonalCheckout(Path.cwd()).unpack
    count = unpack_into(archive, folder, in_place=into is None, keep=keep)
    print(f"Unpacked {count} files and folders into {folder}")


@app.command(context_settings=_PASSES_OPTIONS_ON)
def ctest(
    folder: Annotated[Path, typer.Argument(help="CMake's build folder.")],
    options: Annotated[list[str] | None, typer.Argument(help="For ctest.")] = None,
    require_tests: RequireTests = False,
) -> None:
    """Run this job's shard of a ctest suite.

    A machine without ctest gets one from conda-forge.

    \b
    Example:
      ci-matrix job ctest build -LE gpu
    """
    from ci_matrix.job import suites

    raise typer.Exit(suites.run_ctest(folder.absolute(), options or (), require_tests=require_tests))


@app.command(context_settings=_PASSES_OPTIONS_ON)
def pytest(
    options: Annotated[list[str] | None, typer.Argument(help="For pytest.")] = None,
    require_tests: RequireTests = False,
) -> None:
    """Run this job's shard of a pytest suite.

    It uses the Python on PATH, and prefers an installed package to its source in the checkout.

    \b
    Example:
      ci-matrix job pytest tests -m "not gpu"
    """
    from ci_matrix.job import suites

    raise typer.Exit(suites.run_pytest(options or (), require_tests=require_tests))


@app.command()
def start_container(
    image: Annotated[str, typer.Argument(envvar="CI_MATRIX_CONTAINER_IMAGE")],
    gpus: Annotated[bool, typer.Option("--gpus", help="Give it the machine's GPUs.")] = False,
    env: PassedOn = None,
) -> None:
    """Start the container that the job's scripts share.

    CI_MATRIX_CONTAINER_OPTIONS adds to `docker run`. CI_MATRIX_REGISTRY_USERNAME and
    CI_MATRIX_REGISTRY_PASSWORD log in for the pull.

    \b
    Example:
      ci-matrix job start-container rockylinux:8 --env CUDAARCHS
    """
    from ci_matrix.job import container

    container.start(image, gpus=gpus, job_variables=env or ())


@app.command("exec")
def execute(command: list[str], env: PassedOn = None) -> None:
    """Run a command in the job's container.

    It also gets the host's variables that CI_MATRIX_CONTAINER_ENV names.

    \b
    Example:
      ci-matrix job exec -- nvcc --version
    """
    from ci_matrix.job import container

    raise typer.Exit(container.execute(command, env or ()))


@app.command()
def stop_container() -> None:
    """Remove the job's container, and take back the files that it wrote.

    \b
    Example:
      ci-matrix job stop-container
    """
    from ci_matrix.job import container

    container.stop()


@app.command()
def python(version: str) -> None:
    """Put a fresh environment with that Python on the PATH of later steps.

    \b
    Example:
      ci-matrix job python 3.12
    """
    from ci_matrix.job import host

    host.set_up_python(version)


@app.command()
def cmake() -> None:
    """Put Ninja, and a CMake that is new enough for this project, on the PATH of later steps.

    \b
    Example:
      ci-matrix job cmake
    """
    from ci_matrix.job import build_tools

    build_tools.set_up_cmake(Path.cwd())


@app.command()
def torch(
    version: str,
    build: Annotated[str, typer.Option(metavar="B", help="PyTorch's index, such as cu128.")] = "cpu",
    python: Annotated[str | None, typer.Option(metavar="V", help="By default, one that it supports.")] = None,
) -> None:
    """Put an environment with that PyTorch on the PATH of later steps.

    An installed one that matches is used. CI_MATRIX_TORCH_INDEX names a mirror or a folder of wheels.

    \b
    Example:
      ci-matrix job torch 2.9.1 --build cu128
    """
    from ci_matrix.catalog import load_catalog
    from ci_matrix.job.pytorch import set_up_torch

    with_build = version if "+" in version else f"{version}+{build}"
    release = load_catalog().torch(with_build)
    set_up_torch(release.version, release.local or build, python)


@app.command()
def free_disk() -> None:
    """On GitHub's own runners, delete large SDKs that CUDA builds do not use.

    \b
    Example:
      ci-matrix job free-disk
    """
    from ci_matrix.job import host

    host.free_disk()


@app.command()
def add_swap(gigabytes: Annotated[int, typer.Argument(min=1)]) -> None:
    """On GitHub's own Linux runners, add swap space.

    \b
    Example:
      ci-matrix job add-swap 10
    """
    from ci_matrix.job import host

    host.add_swap(gigabytes)


@app.command()
def keep(
    id: JobId, paths: Annotated[list[str], typer.Argument(help="Paths or globs; '!' excludes.")]
) -> None:
    """Gather a test's reports for the provider to store. It is no error if there are none.

    \b
    Example:
      ci-matrix job keep linux-cpu--cpu 'reports/*.xml'
    """
    from ci_matrix.job import artifacts
    from ci_matrix.system.console import warn

    folder = artifacts.kept_folder(id)
    if count := artifacts.keep(folder, Path.cwd(), paths):
        print(f"Kept {count} files in {folder}")
    else:
        warn(f"the test made none of its artifacts: {', '.join(paths)}")


@app.command()
def packages(
    names: Annotated[list[str] | None, typer.Argument(help="For whichever manager is here.")] = None,
    for_one: Annotated[
        list[str] | None, typer.Option("--for", metavar="MANAGER=NAME", help="Only for that manager.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Install without asking.")] = False,
) -> None:
    """Install the system packages that are missing.

    Without --yes it asks on a terminal, and otherwise only names them.

    \b
    Example:
      ci-matrix job packages --yes cmake --for apt=libssl-dev --for dnf=openssl-devel
    """
    from ci_matrix.errors import InputError
    from ci_matrix.model.packages import manager_name, package_name
    from ci_matrix.system.packages import Package, install_packages

    try:
        wanted = [Package(package_name(name)) for name in names or ()]
        for pair in for_one or ():
            manager, _, name = pair.partition("=")
            wanted.append(Package(manager=manager_name(manager), name=package_name(name)))
    except InputError as error:
        raise InputError(f"an argument {error.message}", hint=error.hint) from None
    install_packages(wanted, yes=yes)


@app.command()
def parallelism(
    gigabytes: Annotated[float, typer.Argument(min=0.1, help="The memory that one compile takes.")],
) -> None:
    """Set MAX_JOBS and CMAKE_BUILD_PARALLEL_LEVEL from the cores and the memory.

    \b
    Example:
      ci-matrix job parallelism 6
    """
    from ci_matrix.job.parallelism import size_compiles

    size_compiles(gigabytes)
