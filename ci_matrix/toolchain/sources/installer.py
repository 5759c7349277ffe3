"""NVIDIA's full installers, which are all that there is before 11.4.2."""

from dataclasses import replace
from pathlib import Path

from ci_matrix.catalog import Installer, Release
from ci_matrix.system.paths import cache_dir
from ci_matrix.toolchain.download.cache import Downloader, Remote
from ci_matrix.toolchain.download.progress import showing_progress
from ci_matrix.toolchain.files import locked, require_space
from ci_matrix.toolchain.request import NVIDIA, InstallRequest
from ci_matrix.toolchain.sources import Fetched, manifests, remote_file, runfile, windows_setup
from ci_matrix.toolchain.sources.packages import add_packages

_EXPANSION = 3  # it unpacks itself, and then copies what it installs


def obstacle(request: InstallRequest) -> str | None:
    if not _installers(request):
        return f"the catalog has no installer of {request.version} for this platform"
    return None


def fill(request: InstallRequest, draft: Path) -> Fetched:
    release, installer = _installers(request)[0]
    products = manifests.products(request)
    route = windows_setup if request.platform.os == "windows" else runfile
    route.check_machine(request, release)
    remote = _remote(request, installer)

    def require_room(size: int) -> None:
        to_download = replace(remote, size=size).missing_bytes()
        require_space({remote.path: to_download, draft: _EXPANSION * size})

    with showing_progress() as report:
        program = Downloader(request.stall_timeout, report, on_size=require_room).fetch(remote)
    require_room(program.stat().st_size)
    # Installers of any release write to the same log and system folders.
    with locked(cache_dir() / "locks" / "installer.lock", "one of NVIDIA's installers"):
        route.run_installer(request, program, draft)
    add_packages(request, products, draft)
    return Fetched(release.version, {package.name: package.version for package in products})


def _installers(request: InstallRequest) -> list[tuple[Release, Installer]]:
    """List the installers that fit the request, newest first."""
    found = []
    for release in request.version.releases(request.catalog):
        if installer := release.installer(request.platform.os, request.platform.cpu):
            found.append((release, installer))
    return found


def _remote(request: InstallRequest, installer: Installer) -> Remote:
    _, is_nvidias, path = installer.url.partition(".nvidia.com/compute/")
    is_mirrored = is_nvidias and request.mirror != NVIDIA
    checksum = request.supplied_checksum("") or installer.sha256 or installer.md5
    url = request.url(path) if is_mirrored else installer.url
    return remote_file(request, url, checksum)
