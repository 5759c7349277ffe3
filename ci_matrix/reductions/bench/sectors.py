"""Memory delivers whole sectors, so a view with gaps costs more than its own bytes."""

from collections import Counter
from collections.abc import Iterable

SECTOR_BYTES = 32


def count_sectors(first: int, axes: Iterable[tuple[int, int]]) -> int:
    """Counts the sectors that a slice of a packed array touches.

    `first` is the address of the lowest element. An axis is a size and a stride, the slowest first.
    Going through the elements in memory order, each step along an axis enters a new sector or does not,
    which depends only on the address within a sector.
    """
    axes = list(axes)
    sectors = 1
    starts = Counter({first % SECTOR_BYTES: 1})  # how many blocks of the remaining axes start at each byte
    for place, (size, stride) in enumerate(axes):
        inner_reach = sum((inner_size - 1) * inner_stride for inner_size, inner_stride in axes[place + 1 :])
        for start, blocks in _shifted(starts, size - 1, stride).items():
            if (start + inner_reach) // SECTOR_BYTES != (start + stride) // SECTOR_BYTES:
                sectors += blocks
        starts = _shifted(starts, size, stride)
    return sectors


def _shifted(starts: Counter[int], steps: int, stride: int) -> Counter[int]:
    """Where the first `steps` parts of each block start."""
    shifted: Counter[int] = Counter()
    for step in range(min(steps, SECTOR_BYTES)):
        repeats = len(range(step, steps, SECTOR_BYTES))
        for start, blocks in starts.items():
            shifted[(start + step * stride) % SECTOR_BYTES] += blocks * repeats
    return shifted
