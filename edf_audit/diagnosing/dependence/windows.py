"""A response that was averaged before it was modelled, such as a seven-day mean of cases."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, in_series, markov_of

_WIDEST = 31
_LEAST_WINDOWS = 8  # in the rows
_MOST_ROWS = 20_000
_DIP = -0.25


def with_window(context: ResidualContext, candidate: Candidate) -> Candidate:
    """A value enters a rolling mean and leaves it, so bends one window apart have a correlation of -1/2.

    Those of a cycle agree again after two.
    """
    order, codes = (each[:_MOST_ROWS] for each in in_series(context, candidate))
    bends = np.diff(context.own_residuals[order], 2) * (codes[2:] == codes[:-2])

    def product(lag: int) -> float:
        return float(bends[lag:] @ bends[: len(bends) - lag])

    window = min(range(2, min(_WIDEST, len(order) // _LEAST_WINDOWS) + 1), key=product, default=0)
    if not window or product(window) >= min(_DIP * product(0), -2 * product(2 * window)):
        return candidate
    markov = markov_of(context, candidate, order)
    return replace(candidate, window=window) if markov.even and not markov.tied else candidate
