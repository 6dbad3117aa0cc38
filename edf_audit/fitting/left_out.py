"""Predictions for rows that are left out, from a fit's working linear model and without a refit."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from edf_audit.engine.aliasing import aliased_columns
from edf_audit.engine.factorisation import factorise
from edf_audit.engine.products import Weights
from edf_audit.fitting.fit import Fit
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_TOLERANCE = 1e-4
_MOST_STEPS = 500
_PLAIN_STEPS = 25  # which cost about as much as factorising without the fold


def marginal_precision(fit: Fit) -> Callable[[Array], Array]:
    """Multiplies by Q = W - WX(X'WX + S)⁻¹X'W, the data's precision with the coefficients integrated out."""
    weights, matrix = fit.working[0], fit.estimate.matrix
    factor = factorise(matrix.gram(weights), fit.solution.penalty)

    def precision(vector: Array) -> Array:
        coefficients = factor.solve(matrix.transposed_times(weights.times(vector)))
        return weights.times(vector - matrix.times(coefficients))

    return precision


def left_out(fit: Fit, folds: Array) -> Array:
    """Each row's linear predictors, given only the other folds, with λ and the errors' parameters held.

    With the marginal precision Q, the errors of prediction in a fold f solve Q_ff e = (Qz)_f. So a prediction
    includes whatever part of a row's error the other rows share.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    (weights, data), precision = fit.working, marginal_precision(fit)
    slow = False  # whether a fold has needed a factorisation, as the others then will

    def errors_in(rows: Array) -> Array:
        nonlocal slow
        scaling, spread = weights.values[rows] ** -0.5, np.zeros(len(data))

        def within(vector: Array) -> Array:
            spread[rows] = scaling * vector
            return np.asarray(scaling * precision(spread)[rows])

        operator = partial(LinearOperator, (len(rows), len(rows)), dtype=float)
        solve = partial(cg, operator(within), scaling * score[rows], rtol=_TOLERANCE)
        errors = np.zeros(len(rows))
        if not slow:
            errors, unfinished = solve(maxiter=_PLAIN_STEPS if weights.diagonal else _MOST_STEPS)
            slow = bool(unfinished) and weights.diagonal
        if slow:
            inverse = _scaled_covariance(fit, weights, rows)
            errors = solve(x0=errors, M=inverse and operator(inverse), maxiter=_MOST_STEPS)[0]
        return np.asarray(scaling * errors)

    score, predicted = precision(data), fit.linear_predictor.copy()
    folds = np.tile(folds, fit.observed.predictors)
    for fold in np.unique(folds):
        rows = np.flatnonzero((folds == fold) & (weights.values > 0))
        predicted[rows] = data[rows] + fit.observed.offset[rows] - errors_in(rows)
    return predicted


def _scaled_covariance(fit: Fit, weights: Weights, rows: Array) -> Callable[[Array], Array] | None:
    """For independent errors, multiplies by W^½ Q_ff⁻¹ W^½ = I + W^½ X V X' W^½, with V from the other rows.

    None if those leave a coefficient unidentified.
    """
    matrix, others, roots = fit.estimate.matrix, weights.values.copy(), np.sqrt(weights.values[rows])
    others[rows] = 0
    gram, spread = matrix.gram(Weights(others)), np.zeros(len(others))
    if aliased_columns(gram, fit.estimate.penalties.null, 0).any():
        return None
    try:
        factor = factorise(gram, fit.solution.penalty)
    except FitError:
        return None

    def covariance(vector: Array) -> Array:
        spread[rows] = roots * vector
        return vector + roots * matrix.times(factor.solve(matrix.transposed_times(spread)))[rows]

    return covariance
