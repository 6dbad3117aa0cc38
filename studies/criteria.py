"""When a claim counts as supported. These rules were fixed before the study was first run.

Each figure of a claim has a range of values that would bear it out. The figure is supported if our estimate
is in the range, and not supported if our whole interval is outside it. Otherwise, or with fewer than ten
cases, it cannot be checked on this sample. A claim takes the worst verdict of its figures.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from studies.intervals import Estimate, wilson

VERDICTS = NOT_SUPPORTED, UNCHECKED, SUPPORTED = ("not supported", "cannot be checked", "supported")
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
        if self.low <= ours.estimate <= self.high:
            return SUPPORTED
        return NOT_SUPPORTED if ours.high < self.low or ours.low > self.high else UNCHECKED


def counted(hits: int, cases: int) -> Target:
    """A share: within ten points of the paper's, or within the paper's own 95% interval if that is wider."""
    low, high = wilson(hits, cases)
    figure = hits / cases
    return Target(f"{figure:.3f}", max(min(low, figure - _POINTS), 0), min(max(high, figure + _POINTS), 1))


def about(figure: float) -> Target:
    """A magnitude: within a factor of 1.5."""
    return Target(f"{figure:g}", figure / _FACTOR, figure * _FACTOR)


# The paper's words, as shares.
MOST = Target("most", 0.5, 1)
CATCHES = Target("catches", 0.8, 1)
ENOUGH = Target("enough", 0.9, 1)
ALWAYS = Target("always", 0.95, 1)
HIGHER = Target("higher", 0.01, 1)  # a difference between two rates
