from argparse import Namespace
from pathlib import Path

import pytest

from ci_matrix.reductions.plans import Launch
from ci_matrix.reductions.source import PART_DTYPES, REDUCE_TWICE
from ci_matrix.reductions.suite.harness import Harness, Memory
from ci_matrix.reductions.suite.memory import HostMemory


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpu", action="store_true")
    parser.addoption("--build", type=Path)
    parser.addoption("--part", action="store_true")
    parser.addoption("--sanitized", action="store_true")
    parser.addoption("--shard", default="1/1")
    parser.addoption("--smoke", action="store_true")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    shard, shards = map(int, config.option.shard.split("/"))
    wanted = [item for item in items if _is_wanted(item, config.option)]
    items[:] = wanted[shard - 1 :: shards]


def _is_wanted(item: pytest.Item, option: Namespace) -> bool:
    """A test that needs a type outside the chosen part must take it as the parameter `dtype`."""
    marks = {mark.name for mark in item.iter_markers()}
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if option.part and parameters.get("dtype", "float32") not in PART_DTYPES:
        return False
    if option.sanitized and "huge" in marks:
        return False
    return (option.gpu or "gpu" not in marks) and (not option.smoke or "smoke" in marks)


@pytest.fixture(scope="session")
def memory(request: pytest.FixtureRequest) -> Memory:
    try:
        return _gpu_memory(request.config.option) if request.config.option.gpu else HostMemory()
    except Exception:
        request.session.shouldfail = "no kernel can run here"  # one error, not the same one for each test
        raise


def _gpu_memory(option: Namespace) -> Memory:
    from ci_matrix.reductions.suite.gpu_memory import GpuMemory

    memory = GpuMemory(option.build)
    memory.backend.launcher(Launch(REDUCE_TWICE, (1, 1), b""))  # Loading fails for another GPU's code.
    if not (option.build or option.keyword or option.smoke):
        memory.compile_everything()
    return memory


@pytest.fixture
def harness(memory: Memory, request: pytest.FixtureRequest) -> Harness:
    return Harness(memory, seed=request.node.name)
