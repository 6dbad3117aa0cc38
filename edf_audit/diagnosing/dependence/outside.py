"""A time that the table has and the model does not, as in a regression of one series on another."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, islice
from math import prod

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import LEAST_SERIES, LEAST_VALUES, Candidate, in_series
from edf_audit.diagnosing.dependence.dates import dates_in_parts
from edf_audit.model.frame import Array, numeric

_SLOW = 0.3  # correlation between a covariate's neighbours, below which that of the errors hardly matters
_SPARSEST = 20  # steps for each time, as where only a few weeks of each year are observed
_MOST_DATES = 24  # sets of columns that are tried as one


def unmodelled_times(context: ResidualContext, factors: Iterable[tuple[str, ...]]) -> list[Candidate]:
    """The first date or evenly spaced column along which a covariate drifts, overall or within ``factors``.

    A date in several columns takes the place of any one of them. Rows that share a date may share its error.
    """
    rows, choices = context.rows, [(), *factors]
    dates: list[tuple[str, ...]] = [(name,) for name in rows.dates if rows.count((name,)) >= LEAST_VALUES]
    regular = (name for name in rows.numeric(rows.others) if _is_regular(context, name))
    found = _first_drifting(context, chain(dates, zip(regular)), choices)
    if not dates:
        dates = _in_parts(context, found[0].along if found else ())
        found = _first_drifting(context, dates, choices) or found
    days = [each.along for each in found if each.along in dates] or dates[:1]
    shared = (
        Candidate("autocorrelation", day) for day in days if LEAST_VALUES <= rows.count(day) < rows.n / 2
    )
    return [*found, *(each for each in shared if _drifts(context, each))]


def _in_parts(context: ResidualContext, including: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Two that are both covariates are no time that the model lacks."""
    outside = (each for each in dates_in_parts(context) if len(each) > 2 or {*each} & {*context.rows.others})
    return [*islice((each for each in outside if {*including} <= {*each}), _MOST_DATES)]


def _first_drifting(
    context: ResidualContext, times: Iterable[tuple[str, ...]], choices: list[tuple[str, ...]]
) -> list[Candidate]:
    """With the first series in which nearly every row is alone at its time, and not without its last part."""
    rows = context.rows

    def part_rows(names: tuple[str, ...]) -> bool:
        return prod(rows.count((name,)) for name in names) > 0.9 * rows.n < rows.count(names)

    found = (
        Candidate("autocorrelation", time, series)
        for time in times
        for series in choices
        if not {*time} & {*series}
        and (not series or rows.count(series) <= rows.n / LEAST_SERIES)
        and part_rows((*series, *time))
        and not part_rows((*series, *time[:-1]))
    )
    return [*islice((candidate for candidate in found if _drifts(context, candidate)), 1)]


def _is_regular(context: ResidualContext, name: str) -> bool:
    """Numbers that only count the rows are the file's order, and no time. Nor are codes, which leap."""
    times = context.rows.distinct(name)
    if len(times) < LEAST_VALUES or not context.rows.regular(name):
        return False
    if np.ptp(times) > _SPARSEST * len(times) * np.diff(times).min():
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
