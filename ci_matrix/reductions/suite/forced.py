"""Plans that are forced on the kernels, so that no choice of the planner can hide a path through them."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ci_matrix.reductions import boxes, walks
from ci_matrix.reductions.layout import Layout
from ci_matrix.reductions.plans import Plan
from ci_matrix.reductions.source import NUM_THREADS, TILE_BYTES
from ci_matrix.reductions.suite.harness import Case


def listed_tiles(layout: Layout, room: int) -> Plan | None:
    plan = boxes.tiles(layout, None, room)
    return plan and boxes.as_listed(plan)


def word_tiles(layout: Layout, room: int) -> Plan | None:
    """Wide elements are still listed one by one."""
    if layout.itemsize > 2:
        return listed_tiles(layout, room)
    plan = boxes.tiles(layout, None, room)
    return plan and boxes.as_listed_words(plan, layout)


def short_tiles(layout: Layout, lanes: int, packed: bool = False) -> Plan | None:
    plan = boxes.tiles(layout, None, 4096)
    return plan and boxes.with_lanes(_packed_if(packed, plan, layout), lanes, lanes)


def long_tiles(layout: Layout, lanes: int, packed: bool = False) -> Plan | None:
    plan = boxes.tiles(layout, NUM_THREADS // lanes, 2048)
    return plan and boxes.with_lanes(_packed_if(packed, plan, layout), lanes, lanes // 2)


def _packed_if(wanted: bool, plan: Plan, layout: Layout) -> Plan:
    """Wide elements that are not aligned are still read singly."""
    packed = boxes.as_packed(plan, layout) if wanted else None
    return packed or plan


# Each is a view, the walk's own argument (lanes, tiles across, or bytes of room), and the number of splits.
Forced = tuple[Callable[..., Plan | None], Case, int, int]
FORCED: dict[str, list[Forced]] = {
    "rows": [
        (walks.rows, Case((37, 53), 1, shift=1), 4, 1),
        (walks.rows, Case((20_011,), None, lambda a: a[::-1], shift=3), NUM_THREADS, 3),
        (walks.rows, Case((5, 41, 39), None, lambda a: a[:, 1:, 2:].T), 64, 2),
    ],
    "columns": [
        (walks.columns, Case((2003, 3), 0, shift=1), 1, 3),
        (walks.columns, Case((2, 75, 131), 1, lambda a: a[:, :, -2::-1]), 2, 1),
        (walks.columns, Case((150, 48), 0), 1, 2),
    ],
    "tiles": [
        (listed_tiles, Case((1501, 3), 1, shift=1), 16384, 1),
        (listed_tiles, Case((23, 303), 0, lambda a: a[::-1, 2:]), 4096, 1),
        (listed_tiles, Case((3, 5, 9, 190), 3, lambda a: a[:, 1:, 1:, :23]), TILE_BYTES, 1),
        (word_tiles, Case((3, 70, 52), 2, lambda a: a[:, :0:-1, 4:]), 16384, 1),
        (short_tiles, Case((30, 39, 3), 1, lambda a: a[:, :, ::-1]), 2, 1),
        (functools.partial(short_tiles, packed=True), Case((70, 83), 1, shift=1), 2, 1),
        (functools.partial(short_tiles, packed=True), Case((70, 48), 1, lambda a: a[:, :45]), 2, 1),
        (functools.partial(short_tiles, packed=True), Case((40, 128), 1, lambda a: a[:, :45]), 2, 1),
        (functools.partial(long_tiles, packed=True), Case((5001,), None, shift=3), 64, 2),
        (long_tiles, Case((2, 901, 3), 1, lambda a: a[:, ::-1]), 64, 2),
    ],
    "strided": [
        (walks.strided, Case((45, 67), 1, lambda a: a[:, ::-3]), 2, 1),
        (walks.strided, Case((61, 131), None, lambda a: a[1:, ::2].T), 128, 3),
    ],
}


def forcing(
    walk: Callable[..., Plan | None], argument: int, splits: int, *, two_launches: bool = False
) -> Callable[..., Plan]:
    def planner(layout: Layout, *_: Any) -> Plan:
        plan = walk(layout, argument)
        assert plan
        return replace(plan, splits=splits * plan.split_unit, two_launches=two_launches)

    return planner
