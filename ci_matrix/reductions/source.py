"""The CUDA source: its constants, the kernels that it can make, and the text to compile for them."""

import ctypes
import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ci_matrix.system.paths import bundled

ELEMENTS = ("f16", "bf16", "f32", "f64", "u8", "u16", "u32", "u64")
NORM_ELEMENTS = ("f16", "bf16", "f64")  # for the others, Moments finds norms too
WALKS = ("rows", "columns", "tiles", "strided")
PARTIALS = "partials"  # not a walk through the input: it combines the results of a split reduction
PART_DTYPES = ("float32", "bool", "int8", "uint8")  # what the chosen part of the kernels can reduce
_NUMBERS = {
    "int": ctypes.c_int32,
    "u32": ctypes.c_uint32,
    "i64": ctypes.c_int64,
    "u64": ctypes.c_uint64,
    "double": ctypes.c_double,
}
_INCLUDE = re.compile(r'#include "(.+)"')


@dataclass(frozen=True)
class Kernel:
    walk: str  # how it goes through memory
    operation: str
    element: str

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.walk, self.operation.lower(), self.element)))

    @property
    def declaration(self) -> str:
        operation = self.operation
        if operation in ("Sum", "Product"):
            family = "Integer" if self.element.startswith("u") else "Float"
            operation = family + operation

        if self.walk == "read":
            body = "read_only"
        elif self.walk == "scale":
            body = f"scale_elements<Scale<{self.element}> >"
        else:
            body = f"reduce_{self.walk}<{operation}<{self.element}> >"

        itemsize = int(self.element.lstrip("bfu")) // 8
        resident = resident_blocks(self.walk, self.operation, itemsize)
        return f"KERNEL({self.name}, {body}, {resident})"


REDUCE_TWICE = Kernel("twice", "Sum", "u32")
READ_ONLY = Kernel("read", "", "u32")


def resident_blocks(walk: str, operation: str, itemsize: int) -> int:
    """The blocks that should fit on a multiprocessor, given the registers that the kernel needs."""
    sums_squares = operation == "Moments" or (operation == "Norm" and itemsize == 8)
    if walk == "columns" and (itemsize < 4 or sums_squares):
        return 3
    if walk == PARTIALS:
        return 2
    if walk == "tiles":
        return 4 if sums_squares and itemsize == 8 else 5
    return 4


def module_kernels(element: str) -> list[Kernel]:
    """One module holds the kernels of one element type, so that modules compile side by side."""
    operations = ["Sum", "Product", "Max", "ArgMax", "Moments"]
    if element in NORM_ELEMENTS:
        operations.append("Norm")
    reductions = [Kernel(walk, operation, element) for operation in operations for walk in (*WALKS, PARTIALS)]
    probes = [kernel for kernel in (REDUCE_TWICE, READ_ONLY) if kernel.element == element]
    return [*reductions, Kernel("scale", "", element), *probes]


def kernels_to_build(*, complete: bool) -> dict[str, list[Kernel]]:
    """By module. The chosen part has every walk and operation for one float type and one integer type."""
    modules = {element: module_kernels(element) for element in ELEMENTS}
    if complete:
        return modules
    # `any` and `all` read a float32 as an integer.
    truth = [kernel for kernel in modules["u32"] if kernel.operation == "Max"]
    return {"f32": modules["f32"], "u8": modules["u8"], "u32": [*truth, REDUCE_TWICE, READ_ONLY]}


def source_for(kernels: Iterable[Kernel]) -> str:
    return "\n".join([_headers(), *(kernel.declaration for kernel in kernels), ""])


def source_digest() -> str:
    """Compiled kernels fit the planner only if they were made from the same text."""
    return digest(*(source_for(module_kernels(element)) for element in ELEMENTS))


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:20]


@functools.cache
def _headers() -> str:
    return "\n".join(_inline(bundled("kernels") / "kernels.cuh", set()))


def _inline(path: Path, seen: set[Path]) -> Iterable[str]:
    """A file with its includes in place. Compilers still report the original names and lines."""
    if path in seen:
        return
    seen.add(path)
    yield f'#line 1 "{path.name}"'
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        if include := _INCLUDE.fullmatch(line):
            yield from _inline(path.parent / include[1], seen)
            yield f'#line {number + 1} "{path.name}"'
        else:
            yield "" if line == "#pragma once" else line


@functools.cache
def _struct_type(name: str) -> Any:
    """A struct of plain fields from the source, as a ctypes class."""
    body = re.findall(rf"struct {name} {{(.*?)\n}};", _headers(), re.DOTALL)[0]
    fields = []
    for kind, field, length in re.findall(r"^  (\w+) (\w+)(?:\[(\w+)\])?;", body, re.MULTILINE):
        field_type: Any = _NUMBERS.get(kind) or _struct_type(kind)
        if length:
            field_type *= int(length) if length.isdecimal() else _constant(length)
        fields.append((field, field_type))
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def _constant(name: str) -> int:
    return int(re.findall(rf"constexpr int {name} = (\d+);", _headers())[0])


WARP_SIZE = _constant("warp_size")
NUM_THREADS = _constant("num_threads")
THREAD_WORK_SIZE = _constant("thread_work_size")
BLOCK_WORK_SIZE = NUM_THREADS * THREAD_WORK_SIZE
VECTOR_BYTES = _constant("vector_bytes")
LINE_BYTES = _constant("line_bytes")
SEGMENT_BYTES = _constant("segment_lines") * LINE_BYTES
TILE_BYTES = _constant("tile_bytes")
MAX_LISTED = _constant("max_listed")
MAX_DIMS = _constant("max_dims")
MAX_SPLIT_TILES = _constant("max_split_tiles")

# These are made at once. Threads that each made their own would get classes that do not fit together.
DimStruct = _struct_type("Dim")
TilingStruct = _struct_type("Tiling")
PlanStruct = _struct_type("Plan")
