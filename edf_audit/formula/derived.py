"""The columns that a revised model computes from the user's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edf_audit.formula.columns import as_factor
from edf_audit.model.frame import Array, Column, Factor, Frame, numeric, values
from edf_audit.model.revision import Derived


def derive(column: Derived, frame: Frame) -> Column:
    if column.function in ("factor", "first"):
        groups = combinations(frame, column.of)
        if column.function == "factor":
            return groups
        return np.append(1.0, np.diff(groups.codes) != 0)
    if column.function == "elapsed":
        return elapsed(frame, column.of, column.units)
    x, constant = numeric(frame, column.of[0]), column.constant
    with np.errstate(invalid="ignore", divide="ignore"):
        match column.function:
            case "same":
                return x
            case "mean":
                return group_means(x, combinations(frame, column.of[1:]).codes)
            case "log":
                return np.log(x + constant)
            case "asinh":
                return np.arcsinh(x / constant)
            case "at_most":
                return np.minimum(x, constant)
            case "interpolated":
                return np.interp(x, *np.transpose(column.points))
            case "rescaled":
                (low, _), (high, _) = column.points
                return (x - low) / (high - low)
            case "equals":
                return np.where(np.isnan(x), np.nan, x == constant)
            case "at_least":
                return np.maximum(x, constant)
    return x % constant


def elapsed(frame: Frame, names: Sequence[str], units: Sequence[float] = ()) -> Array:
    """A time from its parts, in the units of the first."""
    parts = zip(names, units or time_units(frame, names), strict=True)
    return np.asarray(sum(values(frame[name]) / unit for name, unit in parts))


def time_units(frame: Frame, names: Sequence[str]) -> list[float]:
    """How many of each part make one of the first. Each fills a step of the last, as the hours do a day."""
    units = [1.0]
    for pair in pairwise(names):
        coarse, fine = (np.unique(values(frame[name])) for name in pair)
        units.append(float(units[-1] * (np.ptp(fine) + np.median(np.diff(fine))) / np.diff(coarse).min()))
    return units


def group_means(x: Array, codes: Array) -> Array:
    """For each row, of its group's values that are not missing."""
    known = np.isfinite(x)
    totals, counts = (np.bincount(codes + 1, each) for each in (np.where(known, x, 0), known))
    return np.asarray((totals / np.maximum(counts, 1))[codes + 1])


def combinations(frame: Frame, names: Sequence[str]) -> Factor:
    """One level for each combination of values that occurs, named as by R's ``interaction``."""
    factors = [as_factor(frame[name]) for name in names]
    rows = np.column_stack([f.codes for f in factors])
    known, codes = (rows >= 0).all(axis=1), np.full(len(rows), -1)
    distinct, found = np.unique(rows[known], axis=0, return_inverse=True)
    codes[known] = found.ravel()
    levels = (".".join(f.levels[code] for f, code in zip(factors, row, strict=True)) for row in distinct)
    return Factor(codes, tuple(levels))
