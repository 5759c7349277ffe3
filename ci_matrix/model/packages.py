"""The `packages` field: names for whichever manager the machine has, or names for each manager."""

from collections.abc import Mapping, Sequence

from ci_matrix.model import fields as f
from ci_matrix.system.packages import Package

Packages = Sequence[str] | Mapping[str, Sequence[str]]

# The system on which each manager is found.
MANAGERS = {
    "apt": "linux",
    "dnf": "linux",
    "zypper": "linux",
    "pacman": "linux",
    "choco": "windows",
    "brew": "macos",
}

manager_name = f.choice(*MANAGERS, **{"apt-get": "apt", "yum": "dnf", "chocolatey": "choco"})
package_name = f.matching(r"[A-Za-z0-9][\w.+:=~@/()*-]*", "the name of one package, such as 'libssl-dev'")


def convert_packages(value: object) -> Packages:
    names = f.many(package_name)
    converter = f.table(manager_name, names) if isinstance(value, Mapping) else names
    converted: Packages = converter(value)
    return converted


def packages_on(os: str, packages: Packages) -> list[Package]:
    """List the packages that a machine with this system may need."""
    if not isinstance(packages, Mapping):
        return [Package(name) for name in packages]
    managers = [manager for manager in packages if MANAGERS[manager] == os]
    return [Package(name, manager) for manager in managers for name in packages[manager]]
