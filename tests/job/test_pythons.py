"""Which of a machine's Pythons a job gets."""

import json
import sys

import pytest

from ci_matrix.job.pythons import find_python


def add_python(program, *, free_threaded):
    """It gives the answer of a Python 3.13, whatever it is asked."""
    answer = {
        "version": "3.13.1",
        "free_threaded": free_threaded,
        "has_ensurepip": True,
        "prefix": str(program.parent),
        "own_packages": "",
        "package_folders": [],
        "torch": None,
        "torch_build": None,
    }
    program.write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
    program.chmod(0o755)


@pytest.mark.skipif(sys.platform == "win32", reason="shell scripts stand in for the Pythons")
@pytest.mark.parametrize(("version", "program"), [("3.13t", "python3"), ("3.13", "python")])
def test_a_free_threaded_python_is_taken_only_when_it_is_asked_for(tmp_path, monkeypatch, version, program):
    add_python(tmp_path / "python3", free_threaded=True)
    add_python(tmp_path / "python", free_threaded=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_python(version) == str(tmp_path / program)
