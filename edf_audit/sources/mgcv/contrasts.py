"""The coding of a saved model's factors. It changes what the coefficients mean, but not the fit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Column, Factor
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS, check_limit
from edf_audit.sources.containers.r.objects import RObject, damaged


def with_contrasts(column: Column, stored: RObject) -> Column:
    """``stored`` is the name of one of R's contrast functions, or a matrix with a row for each level."""
    if not isinstance(column, Factor) or not stored:
        return column
    if stored.text() == ("contr.poly" if column.ordered else "contr.treatment"):
        return column
    check_limit(len(column.levels), MAX_COEFFICIENTS, "coefficients in one model")
    matrix, names = _named(stored.text(), column.levels) if stored.text() else _given(stored)
    if matrix.ndim != 2 or len(matrix) != len(column.levels) or not np.isfinite(matrix).all():
        raise damaged("a factor's contrasts do not match its levels")
    if len(set(names)) != matrix.shape[1]:
        names = [str(j + 1) for j in range(matrix.shape[1])]
    return replace(column, contrasts=dict(zip(names, matrix.T, strict=False)))


def _given(stored: RObject) -> tuple[Array, list[str]]:
    dimension_names = stored.attribute("dimnames").elements()
    return stored.array(), dimension_names[-1].texts() if dimension_names else []


def _named(function: str, levels: tuple[str, ...]) -> tuple[Array, list[str]]:
    count = len(levels)
    level, contrast = np.ogrid[:count, : count - 1]
    match function:
        case "contr.treatment":
            return 1.0 * (level == contrast + 1), list(levels[1:])
        case "contr.SAS":
            return 1.0 * (level == contrast), list(levels[:-1])
        case "contr.sum":
            return 1.0 * (level == contrast) - (level == count - 1), []
        case "contr.helmert":
            return (contrast + 1.0) * (level == contrast + 1) - (level <= contrast), []
    raise UnsupportedError(f"The contrasts {function} cannot be rebuilt here.")
