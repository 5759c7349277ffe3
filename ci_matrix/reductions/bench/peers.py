"""The libraries that are timed. Each turns a case and an input into a call, or None if it cannot.

NumPy's mean, variance and norm of integers are float64. A peer that would write fewer bytes is asked for
that type too, within its compiled function.
"""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cupy

from ci_matrix import reductions
from ci_matrix.reductions.bench.cases import Case
from ci_matrix.reductions.bench.report import OURS, OURS_ON_TENSORS
from ci_matrix.version import __version__

Call = Callable[[], Any]


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    prepare: Callable[[Case, Any], Call | None]
    wait: Callable[[Any], object] = lambda _: cupy.cuda.runtime.deviceSynchronize()
    takes_tensors: bool = False  # from PyTorch's allocator; the others take CuPy's arrays
    is_peer: bool = False

    def calls(self, case: Case, inputs: Sequence[Any]) -> list[Call]:
        """One for each input, or none if the library cannot run the case."""
        if not inputs or (self.is_peer and not _works(self, case, inputs[0])):
            return []
        return [call for x in inputs if (call := self.prepare(case, x))]


def libraries(with_peers: bool) -> Sequence[Library]:
    torch = torch_with_gpu()
    found = [Library(OURS, __version__, _ours)]
    if torch:
        found.append(Library(OURS_ON_TENSORS, __version__, _ours, takes_tensors=True))
    if with_peers:
        peers = [Library("CuPy", cupy.__version__, _cupy)]
        if torch:
            peers += _torch(torch)
        peers += _jax()
        found += [replace(peer, is_peer=True) for peer in peers]
    return found


def torch_with_gpu() -> Any:
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    return torch if torch and torch.cuda.is_available() else None


def _works(peer: Library, case: Case, x: Any) -> bool:
    """Each peer refuses some cases, such as the mean of integers, and each with errors of its own."""
    try:
        call = peer.prepare(case, x)
        if call:
            peer.wait(call())
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        print(f"  {peer.name} cannot run this case: {first_line[:100]}", file=sys.stderr)
        return False
    return call is not None


def _ours(case: Case, x: Any) -> Call:
    return functools.partial(getattr(reductions, case.op), x, case.axis)


def _cupy(case: Case, x: Any) -> Call | None:
    if case.op == "norm" and isinstance(case.axis, tuple) and len(case.axis) > 2:
        return None
    function = cupy.linalg.norm if case.op == "norm" else getattr(cupy, case.op)
    return functools.partial(function, x, axis=case.axis)


def _torch(torch: Any) -> list[Library]:
    as_numpy = {name: functools.partial(getattr(torch, name), correction=0) for name in ("var", "std")}
    renamed = {"min": torch.amin, "max": torch.amax, "norm": torch.linalg.vector_norm, **as_numpy}

    def reduction(op: str, axis: Any, result_dtype: str) -> Callable[[Any], Any]:
        function = renamed.get(op) or getattr(torch, op)
        options = {} if axis is None else {"dim": axis}
        if result_dtype == "float64":
            return lambda x: function(x, **options).double()
        return lambda x: function(x, **options)

    @functools.lru_cache(1)
    def compiled(_case_name: str, op: str, axis: Any, result_dtype: str) -> Any:
        torch.compiler.reset()  # it stops compiling a function after a few shapes
        return torch.compile(reduction(op, axis, result_dtype), dynamic=False, fullgraph=True)

    def prepare_eager(case: Case, x: Any) -> Call:
        return functools.partial(reduction(case.op, case.axis, case.result_dtype), x)

    def prepare_compiled(case: Case, x: Any) -> Call:
        return functools.partial(compiled(case.name, case.op, case.axis, case.result_dtype), x)

    return [
        Library("PyTorch", torch.__version__, prepare_eager, takes_tensors=True),
        Library("torch.compile", torch.__version__, prepare_compiled, takes_tensors=True),
    ]


def _jax() -> list[Library]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax") if importlib.util.find_spec("jax") else None
    if jax is None or jax.default_backend() != "gpu":
        return []
    jax.config.update("jax_enable_x64", True)

    @functools.cache
    def compiled(op: str, axis: Any, result_dtype: str) -> Any:
        function = jax.numpy.linalg.vector_norm if op == "norm" else getattr(jax.numpy, op)
        return jax.jit(lambda x: function(x, axis=axis).astype(result_dtype))

    def prepare(case: Case, x: Any) -> Call | None:
        if case.slices or case.permute:  # JAX has no views
            return None
        function = compiled(case.op, case.axis, case.result_dtype)
        return functools.partial(function, jax.numpy.from_dlpack(x))

    return [Library("JAX", jax.__version__, prepare, jax.block_until_ready)]
