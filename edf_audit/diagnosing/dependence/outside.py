"""A time that the table has and the model does not, as in a regression of one series on another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from math import prod

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import LEAST_SERIES, LEAST_VALUES, Candidate, in_series
from edf_audit.diagnosing.dependence.dates import dates_in_parts
from edf_audit.model.frame import Array, numeric

_SLOW = 0.3  # correlation between a covariate's neighbours, below which that of the errors hardly matters
_MOST_DATES, _MOST_SCORED = 24, 6  # sets of columns that are tried as a date, and that may pass


def unmodelled_times(context: ResidualContext, factors: Iterable[tuple[str, ...]]) -> list[Candidate]:
    """The first evenly spaced column along which a covariate drifts, overall or within one of ``factors``.

    A date in several columns takes the place of any one of them.
    """
    rows, choices = context.rows, [(), *factors]
    times = zip(name for name in rows.numeric(rows.others) if _is_regular(context, name))
    found = [*islice(_drifting(context, times, choices), 1)]
    dates = (parts for parts in dates_in_parts(context) if len(parts) > 2 or {*parts} & {*rows.others})
    dates = (parts for parts in dates if not found or found[0].along[0] in parts)
    return [*islice(_drifting(context, islice(dates, _MOST_DATES), choices), _MOST_SCORED)] or found


def _drifting(
    context: ResidualContext, times: Iterable[tuple[str, ...]], choices: list[tuple[str, ...]]
) -> Iterator[Candidate]:
    """For each time, the first series in which nearly every row is alone at its time."""
    rows = context.rows
    for time in times:
        found = (
            Candidate("autocorrelation", time, series)
            for series in choices
            if not {*time} & {*series}
            and (not series or rows.count(series) <= rows.n / LEAST_SERIES)
            and prod(rows.count((name,)) for name in (*series, *time)) > 0.9 * rows.n
            and rows.count((*series, *time)) > 0.9 * rows.n
        )
        yield from islice((candidate for candidate in found if _drifts(context, candidate)), 1)


def _is_regular(context: ResidualContext, name: str) -> bool:
    """Numbers that only count the rows are the file's order, and no time."""
    times = context.rows.distinct(name)
    if len(times) < LEAST_VALUES or not context.rows.regular(name):
        return False
    return not (len(times) == context.rows.n and np.diff(times).min() == 1 and 0 <= times[0] < len(times))


def _drifts(context: ResidualContext, candidate: Candidate) -> bool:
    """Not if the response or a covariate is sorted by it: then it is a rank, or the model has it."""
    rows = context.rows
    order, codes = in_series(context, candidate)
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
