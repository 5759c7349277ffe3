"""Starts pytest, and as its plugin keeps one shard. It runs alone, under the build's Python.

It reports by leaving empty files beside itself, which also works from the workers of pytest-xdist.
"""

from __future__ import annotations

import enum
import os
import sys
from pathlib import Path

import pytest

_PLAIN_TYPES = (str, bytes, int, float, complex, type(None), enum.Enum, type)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    shard, shards = map(int, os.environ["CI_MATRIX_PYTEST_SHARD"].split("/"))
    if items:
        _report("found")
    identities = {item: _identity(item) for item in items}
    distinct = sorted(set(identities.values()))
    ours = set(distinct[shard - 1 :: shards])
    config.hook.pytest_deselected(items=[item for item in items if identities[item] not in ours])
    items[:] = [item for item in items if identities[item] in ours]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.skipped and not hasattr(report, "wasxfail"):
        _report("skipped")
    elif report.when == "call":
        _report("ran")


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.skipped:
        _report("skipped")


def _identity(item: pytest.Item) -> tuple[str, str]:
    """What a test is on every runner, whatever the order of collection.

    pytest numbers parameters that it cannot print, so their ids depend on that order. A function's cases
    that differ only in such values stay in one shard.
    """
    if not (case := getattr(item, "callspec", None)):
        return item.nodeid, ""
    function = item.nodeid[: -len(f"[{case.id}]")]
    parameters = sorted((name, _spelling(value)) for name, value in case.params.items())
    return function, repr(parameters)


def _spelling(value: object) -> str:
    if isinstance(value, (tuple, list)):
        return repr([_spelling(each) for each in value])
    return repr(value) if isinstance(value, _PLAIN_TYPES) else ""


def _report(fact: str) -> None:
    Path(__file__).with_name(fact).touch()


if __name__ == "__main__":
    # With `append`, the installed wheel wins over its unbuilt source in the checkout.
    sys.exit(pytest.main(["-p", "ci_matrix_shard", "--import-mode=append", *sys.argv[1:]]))
