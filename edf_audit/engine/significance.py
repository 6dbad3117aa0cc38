"""Tests that a smooth is zero, as log p-values."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.engine.factorisation import factorise
from edf_audit.engine.linalg import Cholesky, Eigenvectors, semidefinite_root
from edf_audit.engine.pirls import Solution
from edf_audit.engine.tails import log_tail
from edf_audit.model.frame import Array


def wald_test(solution: Solution, span: slice, scale: float, residual_df: float | None) -> float:
    """Wood (2013a): a Wald statistic for the fitted values, on a pseudo-inverse of fractional rank.

    The rank is the reference edf. Its fractional part mixes the last two eigenvectors, whose relative sign
    is arbitrary, so the p-values for both signs are averaged.
    """
    root = semidefinite_root(solution.gram[span, span])
    directions = Eigenvectors(root @ solution.inverse[span, span] @ root.T * scale)
    variances, along = directions.values, directions.transposed_times(root @ solution.coefficients[span])
    usable = int((variances > 1e-14 * variances[-1]).sum()) if variances[-1] > 0 else 0
    if not usable:
        return 0.0
    z = along[::-1][:usable] / np.sqrt(variances[::-1][:usable])
    return fractional_rank_test(z, min(float(solution.reference_edf[span].sum()), usable), residual_df)


def fractional_rank_test(z: Array, rank: float, residual_df: float | None) -> float:
    """``z`` holds a smooth's standardised components, the least shrunk first."""
    whole, fraction = int(rank), rank % 1
    if whole < 1 or fraction == 0:
        whole = max(whole, 1)
        return log_tail(float(z[:whole] @ z[:whole]), np.ones(whole), residual_df)
    statistic = float(z[:whole] @ z[:whole] + fraction * z[whole] ** 2)
    mixed = float(np.sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole])
    larger = (1 + fraction + np.sqrt(1 - fraction**2)) / 2
    weights = np.append(np.ones(whole - 1), [larger, 1 + fraction - larger])
    tails = [log_tail(statistic + sign * mixed, weights, residual_df) for sign in (1, -1)]
    return float(np.logaddexp.reduce(tails) - np.log(2))


def variance_test(
    solution: Solution, span: slice, random: Array, scale: float, residual_df: float | None
) -> float:
    """Wood (2013b), for a term with no unpenalised part, which is zero when its variance is.

    The statistic is a quadratic form in the term's coefficients, and its null distribution follows from
    their frequentist covariance. The other random effects, which ``random`` marks, are treated as random:
    they add G₂ S₂⁻¹ G₂' to X'WX, both in that covariance and in the matrix of the form.
    """
    if not solution.has_dense_form:
        return _marginal_variance_test(solution, span, scale, residual_df)
    solution = solution.dense
    inverse, gram = np.asarray(solution.inverse), np.asarray(solution.gram)
    covariance = inverse
    if random.any():
        borrowed = gram[:, random] / np.sqrt(solution.penalty.diagonal()[random])
        gram = gram + borrowed @ borrowed.T
        covariance = np.asarray(factorise(gram * np.outer(~random, ~random), solution.penalty).inverse)
    own = Cholesky(covariance[span, span])
    z, rows = own.half_solve(solution.coefficients[span]), own.half_solve(inverse[span])
    weights = np.linalg.eigvalsh(rows @ gram @ rows.T)
    if not weights[-1] > 0:
        return 0.0
    return log_tail(float(z @ z) / scale, weights[weights > 1e-12 * weights[-1]], residual_df)


def _marginal_variance_test(
    solution: Solution, span: slice, scale: float, residual_df: float | None
) -> float:
    """The same with every other penalised term treated as random, which needs no dense matrix.

    The statistic is then the rise in the penalised deviance without the term, and its weights are the
    eigenvalues of the term's block of F = I - VS. Equal weights with the same sum and nearly the same sum of
    squares stand in for them (Satterthwaite 1946).
    """
    inside = np.zeros(len(solution.coefficients), dtype=bool)
    inside[span] = True
    beta, penalty = solution.coefficients, solution.penalty
    score = solution.gram @ beta + penalty @ beta
    change = beta - factorise(solution.gram, penalty.pinned(inside, solution.gram)).solve(score)
    statistic = float(change @ (solution.gram @ change)) + penalty.quadratic(change)
    own = replace(penalty, weights=penalty.weights * (penalty.roots.times(1.0 * inside) != 0))
    edf = float(solution.edf[span].sum())
    squares = 2 * edf - inside.sum() + float(own.squared_shrinkage(solution.inverse).sum())
    if not min(edf, squares) > 1e-10:
        return 0.0
    count = max(round(edf**2 / squares), 1)
    return log_tail(statistic / scale, np.full(count, edf / count), residual_df)
