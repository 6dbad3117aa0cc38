"""A time that the table has and the model does not, as in a regression of one series on another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import LEAST_SERIES, LEAST_VALUES, Candidate
from edf_audit.model.frame import Array, numeric

_SLOW = 0.3  # correlation between a covariate's neighbours, below which that of the errors hardly matters


def unmodelled_times(context: ResidualContext, factors: Iterable[tuple[str, ...]]) -> Iterator[Candidate]:
    """The first evenly spaced column along which a covariate drifts, overall or within one of ``factors``."""
    rows, choices = context.rows, [(), *factors]
    times = (name for name in rows.numeric(rows.others) if _is_regular(context, name))
    found = (
        Candidate("autocorrelation", (time,), series)
        for time in times
        for series in choices
        if time not in series
        and (not series or rows.count(series) <= rows.n / LEAST_SERIES)
        and rows.count((*series, time)) > 0.9 * rows.n
    )
    return islice((candidate for candidate in found if _drifts(context, candidate)), 1)


def _is_regular(context: ResidualContext, name: str) -> bool:
    """Numbers that only count the rows are the file's order, and no time."""
    times = context.rows.distinct(name)
    if len(times) < LEAST_VALUES or not context.rows.regular(name):
        return False
    return not (len(times) == context.rows.n and np.diff(times).min() == 1 and 0 <= times[0] < len(times))


def _drifts(context: ResidualContext, candidate: Candidate) -> bool:
    """Not if the response or a covariate is sorted by it: then it is a rank, or the model has it."""
    rows = context.rows
    order, codes = rows.in_series(candidate.along[0], candidate.series)
    within = np.diff(codes) == 0
    steps = {name: np.diff(numeric(rows.frame, name)[order])[within] for name in rows.numeric(rows.own)}
    for name, each in steps.items():
        moves = np.sign(each[each != 0] if name == context.spec.response else each)
        if abs(moves.sum()) == len(moves):
            return False

    def slow(name: str) -> bool:
        x: Array = numeric(rows.frame, name)[order]
        spread = np.mean((x - (np.bincount(codes, x) / np.maximum(np.bincount(codes), 1))[codes]) ** 2)
        return bool(0 < np.mean(steps[name] ** 2) < 2 * (1 - _SLOW) * spread)

    return any(map(slow, rows.numeric(context.covariates)))
