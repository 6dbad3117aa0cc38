"""Predictions for rows that are left out, from a fit's working linear model and without a refit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from edf_audit.engine.aliasing import aliased_columns
from edf_audit.engine.error_models.dependence import Dependence
from edf_audit.engine.factorisation import factorise
from edf_audit.engine.products import Weights
from edf_audit.fitting.fit import Fit
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_TOLERANCE = 1e-4
_MOST_STEPS = 500
_PLAIN_STEPS = 25  # which cost about as much as factorising without the fold

_Product = Callable[[Array], Array]


def marginal_precision(fit: Fit) -> _Product:
    """Multiplies by Q = W - WX(X'WX + S)⁻¹X'W, the data's precision with the coefficients integrated out."""
    weights, matrix = fit.working[0], fit.estimate.matrix
    factor = factorise(matrix.gram(weights), fit.solution.penalty)

    def precision(vector: Array) -> Array:
        weighted = weights.times if vector.ndim == 1 else weights.times_each
        return weighted(vector - matrix.times(factor.solve(matrix.transposed_times(weighted(vector)))))

    return precision


def left_out(fit: Fit, folds: Array) -> Array:
    """Each row's linear predictors, given only the other folds, with λ and the errors' parameters held.

    With the marginal precision Q, the errors of prediction in a fold f solve Q_ff e = (Qz)_f. So a prediction
    includes whatever part of a row's error the other rows share. All folds share each pass over the rows.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    (weights, data), precision = fit.working, marginal_precision(fit)
    rows = np.flatnonzero(weights.values > 0)
    folds = np.unique(np.tile(folds, fit.observed.predictors)[rows], return_inverse=True)[1]
    scaling, spread = weights.values[rows] ** -0.5, np.zeros((len(data), folds.max() + 1))

    def within(vector: Array) -> Array:
        spread[rows, folds] = scaling * vector
        return np.asarray(scaling * precision(spread)[rows, folds])

    operator = partial(LinearOperator, (len(rows), len(rows)), dtype=float)
    solve = partial(cg, operator(within), scaling * precision(data)[rows], rtol=_TOLERANCE)
    if weights.diagonal:
        errors, unfinished = solve(maxiter=_PLAIN_STEPS)
        if unfinished:
            inverse = _fold_by_fold(
                [_scaled_covariance(fit, rows[folds == f]) for f in np.unique(folds)], folds
            )
            errors = solve(x0=errors, M=operator(inverse), maxiter=_MOST_STEPS)[0]
    else:
        series = None if _confines_a_level(fit, rows, folds) else _series_covariance(weights, rows, folds)
        errors = solve(M=series and operator(series), maxiter=_MOST_STEPS)[0]
    predicted = fit.linear_predictor.copy()
    predicted[rows] = data[rows] + fit.observed.offset[rows] - scaling * errors
    return predicted


def _confines_a_level(fit: Fit, rows: Array, folds: Array) -> bool:
    """Whether a coefficient hangs on one fold. Plain steps then centre its errors; others would move them."""
    block = fit.estimate.problem.terms[0].block.take(rows)
    whole, *without = (Weights(1.0 * (folds != fold)).cross(block, block) for fold in (-1, *np.unique(folds)))
    every = np.arange(block.columns)
    return any(
        aliased_columns(gram, every, 0).sum() > aliased_columns(whole, every, 0).sum() for gram in without
    )


def _series_covariance(weights: Weights, rows: Array, folds: Array) -> _Product | None:
    """For errors whose precision is a narrow band, multiplies by the inverse of its part within the folds."""
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    if not isinstance(weights, Dependence) or (root := weights.narrow_root) is None:
        return None
    band = (root[:, rows].T @ root[:, rows]).tocoo()
    inside = band.data * (folds[band.row] == folds[band.col])
    return splu(csc_array((inside, (band.row, band.col)), shape=band.shape)).solve


def _fold_by_fold(products: list[_Product], folds: Array) -> _Product:
    def times(vector: Array) -> Array:
        result = np.empty_like(vector)
        for fold, product in enumerate(products):
            result[folds == fold] = product(vector[folds == fold])
        return result

    return times


def _scaled_covariance(fit: Fit, rows: Array) -> _Product:
    """For independent errors, multiplies by W^½ Q_ff⁻¹ W^½ = I + W^½ X V X' W^½, with V from the other rows.

    Where those leave a coefficient unidentified, it multiplies by I.
    """
    weights = fit.working[0]
    matrix, others, roots = fit.estimate.matrix, weights.values.copy(), np.sqrt(weights.values[rows])
    others[rows] = 0
    gram, spread = matrix.gram(Weights(others)), np.zeros(len(others))
    if aliased_columns(gram, fit.estimate.penalties.null, 0).any():
        return np.copy
    try:
        factor = factorise(gram, fit.solution.penalty)
    except FitError:
        return np.copy

    def covariance(vector: Array) -> Array:
        spread[rows] = roots * vector
        return vector + roots * matrix.times(factor.solve(matrix.transposed_times(spread)))[rows]

    return covariance
