"""When a claim counts as supported. These rules were revised after the first results were seen.

Each figure of a claim has a range of values that would bear it out. The figure is supported if our estimate
is in the range, not supported if our whole interval is outside it, and otherwise inconclusive. With fewer
than ten cases it cannot be checked. A claim takes the worst verdict of its figures.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf

from studies.intervals import Estimate, wilson

VERDICTS = ("not supported", "inconclusive", "cannot be checked", "supported")
NOT_SUPPORTED, INCONCLUSIVE, UNCHECKED, SUPPORTED = VERDICTS
FEWEST_CASES = 10
_POINTS = 0.1
_FACTOR = 1.5


@dataclass(frozen=True)
class Target:
    paper: str  # its figure, or its words
    low: float = -inf
    high: float = inf

    def verdict(self, ours: Estimate) -> str:
        if ours.cases < FEWEST_CASES:
            return UNCHECKED
        if self._borne_out(ours):
            return SUPPORTED
        return NOT_SUPPORTED if ours.high < self.low or ours.low > self.high else INCONCLUSIVE

    def _borne_out(self, ours: Estimate) -> bool:
        return self.low <= ours.estimate <= self.high


class Direction(Target):
    """A difference of any size. Noise alone would put an estimate on the right side half the time."""

    def _borne_out(self, ours: Estimate) -> bool:
        return self.low < ours.low and ours.high < self.high


def counted(hits: int, cases: int) -> Target:
    """A share: within ten points of the paper's, or within the paper's own 95% interval if that is wider."""
    low, high = wilson(hits, cases)
    figure = hits / cases
    return Target(f"{figure:.3f}", max(min(low, figure - _POINTS), 0), min(max(high, figure + _POINTS), 1))


def at_least(hits: int, cases: int) -> Target:
    """An accuracy, which a higher one does not refute."""
    return replace(counted(hits, cases), high=1)


def at_most(hits: int, cases: int) -> Target:
    """The power of a test that the paper calls too weak, which a lower one bears out."""
    return replace(counted(hits, cases), low=0)


def about(figure: float) -> Target:
    """A magnitude: within a factor of 1.5."""
    return Target(f"{figure:g}", figure / _FACTOR, figure * _FACTOR)


# The paper's words, as shares.
MOST = Target("most", 0.5, 1)
CATCHES = Target("catches", 0.8, 1)
ENOUGH = Target("enough", 0.9, 1)
ALWAYS = Target("always", 0.95, 1)
HIGHER, LOWER = Direction("higher", low=0), Direction("lower", high=0)
