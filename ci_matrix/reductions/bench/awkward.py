"""A seeded sweep of shapes that libraries tend to handle badly."""

import math
import random
from dataclasses import replace

from ci_matrix.reductions.bench import realistic
from ci_matrix.reductions.bench.cases import Case, Mi, log_uniform

_OPERATIONS = ("sum", "sum", "sum", "mean", "max", "min", "argmax", "var", "norm")
_USUAL_TYPES = ("float32", "float32", "float32", "float16", "float16", "float64", "int32")
_SMALL_TYPES = ("int8", "uint8", "int16", "uint16")


def awkward_cases(count: int, seed: int, least_bytes: int = 128 * Mi) -> list[Case]:
    """The families take turns. Each view spans about one to four times `least_bytes`."""
    rng = random.Random(seed)
    return [_draw(rng, number, least_bytes) for number in range(count)]


def _draw(rng: random.Random, number: int, least_bytes: int) -> Case:
    families = [*_FAMILIES, *realistic.FAMILIES]
    family = families[number % len(families)]
    name = family.__name__.strip("_").replace("_", "-")
    dtype = rng.choice(_SMALL_TYPES if family is _small_integers else _USUAL_TYPES)
    blank = Case(f"{name}-{number}", rng.choice(_OPERATIONS), dtype, (), awkward=True)
    size = log_uniform(rng, least_bytes, 4 * least_bytes)
    # The realistic families choose their own types, so they are given bytes and not elements.
    if family in _FAMILIES:
        size //= blank.itemsize
    return family(rng, blank, size)


def _odd_sizes(rng: random.Random, case: Case, size: int) -> Case:
    if rng.random() < 0.6:
        inner = [log_uniform(rng, 100, 100_000)]
    else:
        inner = [log_uniform(rng, 20, 1000), log_uniform(rng, 20, 1000)]
    outer = size // math.prod(inner)
    shape = tuple(side | 1 for side in (outer, *inner))
    return replace(case, shape=shape, axis=rng.randrange(len(shape)))


def _short_rows(rng: random.Random, case: Case, size: int) -> Case:
    length = log_uniform(rng, 2, 200)
    return replace(case, shape=(size // length, length), axis=1)


def _narrow_columns(rng: random.Random, case: Case, size: int) -> Case:
    width = log_uniform(rng, 2, 100)
    batch = rng.choice([1, 1, log_uniform(rng, 2, 2000)])
    return replace(case, shape=(batch, size // (batch * width), width), axis=1)


def _small_integers(rng: random.Random, case: Case, size: int) -> Case:
    family = rng.choice([_odd_sizes, _short_rows, _narrow_columns, _permuted, _cropped])
    return family(rng, case, size)


def _permuted(rng: random.Random, case: Case, size: int) -> Case:
    case = _random_shape_and_axes(rng, case, size, rng.choice([3, 4]))
    order = list(range(len(case.shape)))
    while order == sorted(order):
        rng.shuffle(order)
    return replace(case, permute=tuple(order))


def _cropped(rng: random.Random, case: Case, size: int) -> Case:
    case = _random_shape_and_axes(rng, case, size, rng.choice([2, 3]))
    margins = [max(side // 16, 1) for side in case.shape]
    cuts = [slice(rng.randint(0, most), -rng.randint(1, most)) for most in margins]
    return replace(case, slices=tuple(cuts))


def _random_shape_and_axes(rng: random.Random, case: Case, size: int, rank: int) -> Case:
    """Sides within a factor of four of each other's mean, and any axes."""
    side = size ** (1 / rank)
    sides = [log_uniform(rng, side / 4, side * 4) for _ in range(rank - 1)]
    outer = max(size // math.prod(sides), 4)
    case = replace(case, shape=(outer, *sides))
    reduced_rank = rng.randint(1, rank)
    axes = sorted(rng.sample(range(rank), reduced_rank))
    if reduced_rank == rank:
        return replace(case, axis=None)
    if reduced_rank == 1 or case.op == "argmax":
        return replace(case, axis=axes[0])
    return replace(case, axis=tuple(axes))


_FAMILIES = (_odd_sizes, _short_rows, _narrow_columns, _small_integers, _permuted, _cropped)
