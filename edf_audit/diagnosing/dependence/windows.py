"""Spans of steps that shape a series: the window of a rolling mean, and the period of a season."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Candidate, in_series, markov_of
from edf_audit.engine.error_models.processes import Markov
from edf_audit.model.frame import Array, values

_WIDEST = 31
_PERIODS = range(4, 54)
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


def period_of(context: ResidualContext, markov: Markov, rows: Array) -> int:
    """The most values of a covariate that comes round with the steps of a series on these rows, or 0."""
    names = [name for name in context.covariates if values(context.rows.frame[name]).ndim == 1]
    counts = {name: context.rows.count((name,)) for name in names}
    counts = {name: count for name, count in counts.items() if count in _PERIODS}
    if not counts or markov.tied or not markov.even:
        return 0
    places, beginnings = markov.on_steps()

    def comes_round(name: str, count: int) -> bool:
        seasons = np.full(len(beginnings), -1)
        seasons[places] = context.rows.groups((name,)).index[rows]
        now, before = seasons[count:], seasons[:-count]
        known = (now >= 0) & (before >= 0) & (beginnings[count:] == beginnings[:-count])
        moves = np.mean(np.diff(seasons) != 0) > 0.5
        return bool(moves and np.sum(known & (now == before)) > max(0.9 * known.sum(), len(rows) / 2))

    return max((count for name, count in counts.items() if comes_round(name, count)), default=0)
