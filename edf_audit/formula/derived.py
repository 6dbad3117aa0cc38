"""The columns that a revised model computes from the user's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.formula.columns import as_factor
from edf_audit.model.frame import Column, Factor, Frame, numeric
from edf_audit.model.revision import Derived


def derive(column: Derived, frame: Frame) -> Column:
    if column.function in ("factor", "first"):
        groups = combinations(frame, column.of)
        if column.function == "factor":
            return groups
        return np.append(1.0, np.diff(groups.codes) != 0)
    x, constant = numeric(frame, column.of[0]), column.constant
    with np.errstate(invalid="ignore", divide="ignore"):
        match column.function:
            case "same":
                return x
            case "log":
                return np.log(x + constant)
            case "asinh":
                return np.arcsinh(x / constant)
            case "at_most":
                return np.minimum(x, constant)
            case "interpolated":
                return np.interp(x, *np.transpose(column.points))
            case "at_least":
                return np.maximum(x, constant)
    return x % constant


def combinations(frame: Frame, names: Sequence[str]) -> Factor:
    """One level for each combination of values that occurs, named as by R's ``interaction``."""
    factors = [as_factor(frame[name]) for name in names]
    distinct, codes = np.unique(np.column_stack([f.codes for f in factors]), axis=0, return_inverse=True)
    levels = (".".join(f.levels[code] for f, code in zip(factors, row, strict=True)) for row in distinct)
    return Factor(codes.ravel(), tuple(levels))
