"""`ci-matrix cuda`: install, verify and use toolkits."""

from dataclasses import replace
from typing import Annotated

import typer

from ci_matrix.catalog import load_catalog
from ci_matrix.cli import cuda_cache
from ci_matrix.cli.common import JsonFlag, print_json
from ci_matrix.cli.cuda_common import (
    AllowUnsupported,
    AnyVersion,
    CompilerOptional,
    ComponentList,
    HostCompiler,
    OneVersion,
    PreferCompiler,
    Prefix,
    Shell,
    Source,
    StubDriver,
    make_request,
    print_script,
    report_and_activate,
    resolve_install,
)
from ci_matrix.errors import InputError
from ci_matrix.system import service
from ci_matrix.system.console import say
from ci_matrix.system.driver import NoGpuError, require_gpu
from ci_matrix.toolchain import discovery, inventory, request
from ci_matrix.toolchain.compilers.choice import CompilerSearch
from ci_matrix.toolchain.environment import compiler_environment
from ci_matrix.toolchain.gpu import driver_check, identity_check
from ci_matrix.toolchain.gpu_health import health_checks
from ci_matrix.toolchain.install import environment_for, install
from ci_matrix.toolchain.report import Check, Report
from ci_matrix.toolchain.verify import Verifier

app = typer.Typer(help="Install, verify and use CUDA toolkits.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(cuda_cache.app, name="compiler-cache")


@app.command("install")
def install_command(
    version: OneVersion,
    prefix: Prefix = None,
    source: Source = "auto",
    mirror: Annotated[
        str | None,
        typer.Option(envvar="CI_MATRIX_CUDA_MIRROR", metavar="URL", help="Instead of NVIDIA's server."),
    ] = None,
    components: ComponentList = None,
    compiler: HostCompiler = None,
    prefer_compiler: PreferCompiler = None,
    allow_unsupported: AllowUnsupported = False,
    compiler_optional: CompilerOptional = False,
    stub_driver: StubDriver = False,
    checksum: Annotated[
        list[str] | None,
        typer.Option(metavar="[FILE=]HEX", help="SHA-256 or MD5 of the installer, or of FILE."),
    ] = None,
    reuse: Annotated[bool, typer.Option(help="Take a toolkit from elsewhere on this machine.")] = True,
    stall_timeout: Annotated[
        float, typer.Option(min=0.1, max=86400, metavar="SECONDS", help="For a silent server.")
    ] = 30,
    installer_timeout: Annotated[
        float, typer.Option(min=1, max=86400, metavar="SECONDS", help="For a hung installer.")
    ] = 1800,
    stop_windows_update: Annotated[
        bool, typer.Option("--stop-windows-update", help="Stop the service while the installer runs.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Install a toolkit and a host compiler, and verify them.

    \b
    Example:
      ci-matrix cuda install 12.4 --component cublas
    """
    wanted = make_request(
        version,
        prefix,
        components,
        compiler,
        allow_unsupported=allow_unsupported,
        compiler_optional=compiler_optional,
        preferred=prefer_compiler,
        stub_driver=stub_driver,
    )
    resolved = replace(
        resolve_install(wanted, source),
        mirror=request.parse_mirror(mirror),
        checksums=request.parse_checksums(checksum or []),
        reuse=reuse and prefix is None,
        stall_timeout=stall_timeout,
        installer_timeout=installer_timeout,
        stop_windows_update=stop_windows_update,
    )
    report_and_activate(install(resolved), as_json, resolved)


@app.command("verify")
def verify_command(
    version: AnyVersion = None,
    prefix: Prefix = None,
    components: ComponentList = None,
    compiler: HostCompiler = None,
    prefer_compiler: PreferCompiler = None,
    allow_unsupported: AllowUnsupported = False,
    compiler_optional: CompilerOptional = False,
    stub_driver: StubDriver = False,
    export: Annotated[bool, typer.Option("--export", help="Pass the environment to later CI steps.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Prove that a toolkit works, and name the first thing that does not.

    \b
    Example:
      ci-matrix cuda verify 11.8 --compiler gcc-11
    """
    wanted = make_request(
        version,
        prefix,
        components,
        compiler,
        allow_unsupported=allow_unsupported,
        compiler_optional=compiler_optional,
        preferred=prefer_compiler,
        stub_driver=stub_driver,
    )
    report = Verifier(wanted, activating=export).verify(discovery.locate(wanted))
    report_and_activate(report, as_json, wanted if export else None)


@app.command("env")
def env_command(
    version: AnyVersion = None,
    prefix: Prefix = None,
    shell: Shell = None,
    compiler: HostCompiler = None,
    allow_unsupported: AllowUnsupported = False,
    stub_driver: StubDriver = False,
    as_json: JsonFlag = False,
) -> None:
    """Print the variables that select a toolkit: by default the last one installed.

    \b
    Example:
      eval "$(ci-matrix cuda env 12.4)"
    """
    wanted = make_request(
        version, prefix, compiler=compiler, allow_unsupported=allow_unsupported, stub_driver=stub_driver
    )
    environment = environment_for(wanted)
    if as_json:
        print_json({"variables": environment.variables, "path": environment.path_entries})
    else:
        print_script(environment, shell)


@app.command("compiler")
def compiler_command(
    compiler: Annotated[
        str | None, typer.Argument(metavar="[C]", help="By default the system's own.")
    ] = None,
    prefer_compiler: PreferCompiler = None,
    shell: Shell = None,
) -> None:
    """Find or install a host compiler for a build without CUDA, and pass it to later CI steps.

    \b
    Example:
      ci-matrix cuda compiler gcc-9
    """
    wanted = make_request(compiler=compiler, preferred=prefer_compiler)
    chosen = CompilerSearch(wanted, release=None, may_install=True).choose()
    environment = compiler_environment(chosen)
    say(f"Using {chosen}")
    if not service.export_environment(environment.variables, environment.path_entries) or shell:
        print_script(environment, shell)


@app.command("driver")
def driver_command(
    version: AnyVersion = None,
    gpu: Annotated[str | None, typer.Option(metavar="NAME", help="Warn if the GPU is another.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fail unless this machine has a GPU, and a driver that is new enough. Report the GPU's health.

    \b
    Example:
      ci-matrix cuda driver 12.4 --gpu T4
    """
    catalog = load_catalog()
    release = catalog.release(version) if version else None
    expected = catalog.gpu(gpu) if gpu else None
    try:
        found = require_gpu()
        checks = [identity_check(catalog, expected, found), driver_check(catalog, release, found)]
    except NoGpuError as error:
        checks = [Check("gpu", "failed", error.message, "Run this job on a GPU runner with NVIDIA's driver.")]
    # A lost GPU comes first, since it is the cause of the other failure.
    health = health_checks()
    is_lost = health[0].status == "failed"
    checks = [*health, *checks] if is_lost else [*checks, *health]
    report_and_activate(Report(None, tuple(checks)), as_json, None)


@app.command("list")
def list_command(
    installed: Annotated[bool, typer.Option("--installed", help="Leave out the known releases.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the known releases, and the toolkits on this machine.

    \b
    Example:
      ci-matrix cuda list --installed
    """
    catalog = load_catalog()
    known = [] if installed else inventory.known(catalog)
    present = inventory.installed(catalog)
    if as_json:
        print_json({"known": known, "installed": present})
    else:
        print("\n".join(inventory.describe(known, present)))


@app.command("remove")
def remove_command(
    version: AnyVersion = None,
    prefix: Prefix = None,
    cache: Annotated[bool, typer.Option("--cache", help="Delete downloads, compilers and objects.")] = False,
) -> None:
    """Delete a toolkit that ci-matrix installed. Files that you added to it stay.

    \b
    Example:
      ci-matrix cuda remove 11.8
    """
    if not (version or prefix or cache):
        raise InputError("nothing to remove", hint="Give a VERSION, --prefix or --cache.")
    if version or prefix:
        lines = inventory.remove_toolkits(make_request(version, prefix))
        print("\n".join(lines))
    if cache:
        print(inventory.clear_cache())


@app.command("cache-key")
def cache_key_command(
    version: OneVersion,
    prefix: Prefix = None,
    source: Source = "auto",
    components: ComponentList = None,
    compiler: HostCompiler = None,
) -> None:
    """Print the folders that a CI cache should keep for an install, and a key for them.

    \b
    Example:
      ci-matrix cuda cache-key 12.4 --component cublas
    """
    wanted = make_request(version, prefix, components, compiler)
    entry = inventory.cache_entry(resolve_install(wanted, source))
    print_json(entry)
    service.set_outputs(entry)
