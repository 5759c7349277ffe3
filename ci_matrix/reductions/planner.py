"""The launch planner: a pure function from a layout to the plan that should be quickest.

`candidates` lists correct plans, and `costs` estimates each one's time. They use the kernels' words:

    walk     a kernel's way through memory: rows, columns, tiles or strided
    tile     the outputs of one block
    lanes    the threads that share one output
    run      the elements of one output along its innermost reduced axis
    item     one turn of a thread's loop
    splits   the blocks that share one tile, each taking a part of its reductions
    box      the part of the input that a block of the tiles walk holds in shared memory
    piece    the part of a reduced axis that is in one box
    stretch  bytes of the input that are read in a row
    segment  the cache lines of a stretch that eight lanes copy at once
    wave     as many blocks as the GPU runs at once
"""

from ci_matrix.reductions.candidates import candidates
from ci_matrix.reductions.costs import count_work, microseconds
from ci_matrix.reductions.layout import Layout
from ci_matrix.reductions.plans import Plan
from ci_matrix.reductions.prefetching import with_prefetch


def plan_reduction(layout: Layout, operation: str, multiprocessors: int) -> Plan:
    def expected_time(plan: Plan) -> float:
        return microseconds(count_work(plan, layout, operation, multiprocessors))

    plans = list(candidates(layout, operation, multiprocessors))
    quickest = min(plans, key=expected_time) if len(plans) > 1 else plans[0]
    return with_prefetch(quickest, layout)
