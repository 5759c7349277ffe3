"""Pulling a private image, and leaving no credential behind."""

import json
import os
import tempfile
from pathlib import Path

from ci_matrix.errors import FailureError
from ci_matrix.system.console import say
from ci_matrix.system.process import run, run_or_fail


def pull_with_login(docker: str, image: str, username: str, password: str) -> None:
    """The login lives in a folder of its own, so the machine's own logins stay as they are."""
    if not username or not password:
        # A fork's pull request and a laptop have no secrets, and may still be able to pull.
        say("The registry's username or password is empty here, so the image is pulled without a login.")
        return
    registry = _registry_of(image)
    with tempfile.TemporaryDirectory(prefix="ci-matrix-docker-") as folder:
        _keep_context(Path(folder))
        environment = {**os.environ, "DOCKER_CONFIG": folder}
        command = [docker, "login", f"--username={username}", "--password-stdin", *filter(None, [registry])]
        login = run(command, env=environment, input=password.encode())
        if not login.ok:
            raise FailureError(
                f"could not log in to {registry or 'Docker Hub'}: {login.output}",
                hint="Check the Container's username and password.",
            )
        run_or_fail([docker, "pull", image], f"pull {image}", env=environment, streams="show")


def _registry_of(image: str) -> str | None:
    """Return an image's registry. Docker takes the first part of a name for a host if it looks like one."""
    first, slash, _ = image.partition("/")
    is_host = "." in first or ":" in first or first == "localhost"
    return first if slash and is_host else None


def _keep_context(folder: Path) -> None:
    """Rootless Docker and Docker Desktop are reached through a context, which the configuration names."""
    usual = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker").absolute()
    if (usual / "contexts").is_dir() and (usual / "config.json").is_file():
        context = json.loads((usual / "config.json").read_bytes()).get("currentContext", "")
        (folder / "contexts").symlink_to(usual / "contexts")
        (folder / "config.json").write_text(json.dumps({"currentContext": context}), encoding="utf-8")
