"""Predictions for rows that are left out, from a fit's working linear model and without a refit."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edf_audit.engine.factorisation import factorise
from edf_audit.fitting.fit import Fit
from edf_audit.model.frame import Array

_TOLERANCE = 1e-4
_MOST_STEPS = 500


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

    def errors_in(rows: Array) -> Array:
        scaling, spread = weights.values[rows] ** -0.5, np.zeros(len(data))

        def within(vector: Array) -> Array:
            spread[rows] = scaling * vector
            return np.asarray(scaling * precision(spread)[rows])

        operator = LinearOperator((len(rows), len(rows)), within, dtype=float)
        return np.asarray(
            scaling * cg(operator, scaling * score[rows], rtol=_TOLERANCE, maxiter=_MOST_STEPS)[0]
        )

    score, predicted = precision(data), fit.linear_predictor.copy()
    folds = np.tile(folds, fit.observed.predictors)
    for fold in np.unique(folds):
        rows = np.flatnonzero((folds == fold) & (weights.values > 0))
        predicted[rows] = data[rows] + fit.observed.offset[rows] - errors_in(rows)
    return predicted
