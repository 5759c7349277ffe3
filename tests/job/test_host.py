"""`free_disk` and `swap_gb` change a system, so only on a runner that is thrown away."""

import sys

import pytest

from tests.support.cli import run_cli

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a shell script stands in for sudo")


@pytest.fixture
def job(tmp_path):
    """Runs the command with no other program on PATH, and also gives what sudo was asked to run."""
    log = tmp_path / "log"
    log.touch()
    sudo = tmp_path / "sudo"
    sudo.write_text(f'#!/bin/sh\necho "$*" >> "{log}"\n[ "$1" != "$FAILING" ]\n')
    sudo.chmod(0o755)

    def run(*words, runner="github-hosted", failing=""):
        env = {"PATH": tmp_path, "GITHUB_ACTIONS": "true", "RUNNER_ENVIRONMENT": runner, "FAILING": failing}
        return run_cli("job", *words, env=env), log.read_text().splitlines()

    return run


@pytest.mark.parametrize("words", [["free-disk"], ["add-swap", "10"]])
def test_a_runner_of_ones_own_is_left_alone(job, words):
    done, asked = job(*words, runner="self-hosted")
    assert (done.returncode, asked) == (0, [])
    assert "stays as it is" in done.stdout


def test_a_hosted_runner_loses_its_bulk(job):
    done, asked = job("free-disk")
    assert done.returncode == 0
    assert "rm -rf /usr/share/dotnet" in asked


def test_a_swap_file_that_could_not_be_formatted_is_not_turned_on(job):
    done, asked = job("add-swap", "10", failing="mkswap")
    assert done.returncode == 1
    assert "could not format the swap file" in done.stderr
    assert [line.split()[0] for line in asked] == ["fallocate", "chmod", "mkswap"]
    assert "-l 10G" in asked[0]
