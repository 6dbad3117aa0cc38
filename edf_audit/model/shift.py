"""How far a curve moves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Shift:
    """The furthest that a smooth moves between the model as fitted and another."""

    standard_errors: float
    share_of_range: float  # the largest move, over the larger of the two curves' ranges
    at: Mapping[str, float]  # covariate values
