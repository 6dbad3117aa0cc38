"""Rows that say nothing new: exact copies, or responses that were filled in from their neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.diagnosing.rows import RowIndex
from edf_audit.model import thresholds
from edf_audit.model.frame import Array, Factor, numeric
from edf_audit.model.spec import ModelSpec

_LEAST_MEASURED = 25  # with fewer, straight lines or steps are the curve itself
_LEAST_FILLED = 0.05  # of the rows
_SHARP = 10  # units of rounding, in a bend that ends a straight run


@dataclass(frozen=True, eq=False)
class Copies:
    mask: Array
    time: str | None = None  # along which they were filled in
    series: tuple[str, ...] = ()


def copied_rows(rows: RowIndex, spec: ModelSpec) -> Copies:
    identical = _identical(rows, spec)
    if identical.any() or not rows.numeric((spec.response,)):
        return Copies(identical)
    factors = [(name,) for name in (*rows.own, *rows.others) if isinstance(rows.frame[name], Factor)]
    for time in filter(rows.regular, rows.numeric(tuple(sorted(spec.covariates)))):
        wide = (each for each in [(), *factors] if rows.count((time,)) * _count(rows, each) >= rows.n)
        series = next((each for each in wide if rows.count((*each, time)) == rows.n), None)
        if series is not None and (filled := filled_rows(rows, spec.response, time, series)).any():
            return Copies(filled, time, series)
    return Copies(identical)


def _count(rows: RowIndex, series: tuple[str, ...]) -> int:
    return rows.count(series) if series else 1


def filled_rows(rows: RowIndex, response: str, time: str, series: tuple[str, ...]) -> Array:
    """Those that repeat the value before, or lie on the line between their neighbours to within rounding.

    Rounded or steady values do so by chance, but then seldom in runs that end in a sharp bend. Values that
    keep returning to a bound, such as dry days, repeat by nature.
    """
    filled, distinct = np.zeros(rows.n, dtype=bool), rows.distinct(response)
    if len(distinct) < _LEAST_MEASURED:
        return filled
    order, codes = rows.in_series(time, series)
    y, steps = numeric(rows.frame, response)[order], np.diff(numeric(rows.frame, time)[order])
    steps = np.where(np.diff(codes) == 0, steps, np.nan)
    unit = 1.01 * max(np.diff(distinct).min(), 1e-9 * np.ptp(distinct))
    bends = np.abs(np.diff(np.diff(y) / steps)) * np.minimum(steps[1:], steps[:-1])
    bends = np.pad(bends / unit, 1, constant_values=np.nan)
    arrivals = y[np.append(True, np.diff(y) != 0)]
    inside = ~np.isin(y, [bound for bound in distinct[[0, -1]] if np.sum(arrivals == bound) > 1])
    straight = (bends <= 1) & inside
    starts, ends = np.flatnonzero(np.diff(straight)).reshape(-1, 2).T
    lengths = (ends - starts)[np.fmax(bends[starts], bends[ends + 1]) > _SHARP]
    if lengths[lengths > 1].sum() > max(_LEAST_FILLED * rows.n, thresholds.DECISIVE):
        filled[order] = straight | (inside & np.append(False, np.diff(y) / steps == 0))
    return filled & (rows.n - filled.sum() >= _LEAST_MEASURED)


def _identical(rows: RowIndex, spec: ModelSpec) -> Array:
    """Discrete data repeat by chance. Then many rows that share their covariates differ in their response."""
    copies = np.zeros(rows.n, dtype=bool)
    if any(rows.count((name,)) == rows.n for name in rows.numeric(spec.covariates)):
        return copies
    _, first, counts = np.unique(rows.row_hash, return_index=True, return_counts=True)
    covariates = set(rows.own) - {spec.response}
    tied, equal = (_pairs(rows.hash_of(names)) for names in (covariates, [spec.response]))
    chance, identical = equal / (rows.n * (rows.n - 1) / 2), _pairs(rows.row_hash)
    all_agree = tied - identical < 0.02 * tied * (1 - chance)
    all_copied = counts.min() > 1 and identical > 3 * chance * tied
    if identical * (1 - chance) < thresholds.DECISIVE or not (all_agree or all_copied):
        return copies
    copies[first] = True
    return ~copies


def _pairs(keys: Array) -> float:
    counts = np.unique(keys, return_counts=True)[1]
    return float(counts @ (counts - 1) / 2)
