"""The seeded sample of R that picks the knots of a large thin-plate basis."""

from __future__ import annotations

from bisect import bisect
from functools import lru_cache
from random import Random

import numpy as np

from edf_audit.model.frame import Array

_STATE_WORDS = 624
_DISCARDED = 51  # steps of the seeding recurrence before the first word of state
_MOSTLY = 0.95  # of numbers, that must be plain for it to pay to place the others among them
_HASHED_ABOVE = 10_000_000  # in a larger population R redraws repeats, instead of removing what it has drawn


@lru_cache(maxsize=16)
def sample(population: int, size: int, seed: int) -> Array:
    """``set.seed(seed); sample(population, size) - 1``, as in R 3.6 and later."""
    generator = _mersenne_twister(seed)
    if population > _HASHED_ABOVE:
        seen: dict[int, None] = {}
        while len(seen) < size:
            seen[_index(generator, population)] = None
        return np.array(list(seen))
    # Each draw is replaced by the last item still in the pool; only the replacements are stored.
    replaced: dict[int, int] = {}
    drawn = []
    for left in range(population, population - size, -1):
        at = _index(generator, left)
        drawn.append(replaced.get(at, at))
        replaced[at] = replaced.get(left - 1, left - 1)
    return np.array(drawn)


def text_order(points: Array) -> Array:
    """The order of rows when their numbers are compared as text, in which mgcv lists points to sample."""
    keys = []
    for column in points.T[::-1]:
        distinct, index = np.unique(column, return_inverse=True)
        ranks = np.empty(len(distinct), dtype=np.intp)
        ranks[_by_text(distinct)] = np.arange(len(distinct))
        keys.append(ranks[index])
    return np.lexsort(keys)


def _by_text(values: Array) -> Array:
    """The order of distinct numbers as text, without writing out more than a few of them.

    A number that is plainly written with a decimal point sorts by the text before that, and then by its size.
    """
    size = np.abs(values)
    plain = (size > 1e-3) & (np.abs(size - np.round(size)) > 1e-13 * size)
    plain &= plain.mean() > _MOSTLY
    ordinary = np.flatnonzero(plain)
    wholes, index = np.unique(np.copysign(np.floor(size) + 0.5, values)[ordinary], return_inverse=True)
    heads = np.argsort(np.argsort([f"{whole:.1f}" for whole in wholes.tolist()]))
    ordinary = ordinary[np.lexsort([size[ordinary], heads[index]])]
    others = sorted(zip(map(_text, values[~plain].tolist()), np.flatnonzero(~plain).tolist(), strict=True))
    places = [bisect(ordinary, text, key=lambda at: _text(float(values[at]))) for text, _ in others]
    return np.insert(ordinary, np.array(places, dtype=np.intp), [at for _, at in others])


def _text(value: float) -> str:
    """Up to 15 digits, with an exponent only if that is shorter."""
    fixed = f"{value:.15g}"
    if not fixed.endswith("000") and "0.000" not in fixed:
        return fixed
    mantissa, exponent = f"{value:.14e}".split("e")
    return min(fixed, f"{mantissa.rstrip('0').rstrip('.')}e{exponent}", key=len)


def _mersenne_twister(seed: int) -> Random:
    words = []
    for _ in range(_DISCARDED + _STATE_WORDS):
        seed = (69069 * seed + 1) % 2**32
        words.append(seed)
    generator = Random()
    generator.setstate((3, (*words[_DISCARDED:], _STATE_WORDS), None))
    return generator


def _index(generator: Random, limit: int) -> int:
    """Uniform below ``limit``, by rejection from sixteen bits at a time."""
    bits = (limit - 1).bit_length()
    while True:
        value = 0
        for _ in range(bits // 16 + 1):
            value = value << 16 | generator.getrandbits(16)
        value &= (1 << bits) - 1
        if value < limit:
            return value
