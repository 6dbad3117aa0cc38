"""A pyGAM model's own columns and penalties, rebuilt with numpy alone."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from edf_audit.bases.pygam import PygamRows, penalty_root
from edf_audit.engine.columns import row_chunks
from edf_audit.model.frame import Array
from edf_audit.sources.influence import block_diagonal, coefficient_edf, weighted_root
from edf_audit.sources.pygam.stored import StoredGam
from edf_audit.sources.pygam.terms import Marginal, PygamTerm

RIDGE = math.sqrt(np.finfo(float).eps)  # on every coefficient, in place of identifiability constraints

_FIRST_CONSTRAINT_RIDGE = 1e-3
_CONSTRAINED_DIFFERENCES = {  # their order, and the sign that is allowed
    "monotonic_inc": (1, 1),
    "monotonic_dec": (1, -1),
    "convex": (2, 1),
    "concave": (2, -1),
}


def spline_rows(margin: Marginal) -> PygamRows:
    return PygamRows("", margin.edges, margin.n_splines, margin.order, margin.cyclic)


def model_matrix(gam: StoredGam, features: Array) -> Array:
    return np.hstack([_term_columns(term, features) for term in gam.terms])


def linear_predictor(gam: StoredGam, features: Array) -> Array:
    predictor = np.zeros(len(features))
    for term, span in zip(gam.terms, gam.spans, strict=True):
        for part in row_chunks(len(features), term.size):
            predictor[part] += _term_columns(term, features[part]) @ gam.coefficients[span]
    return predictor


def _term_columns(term: PygamTerm, features: Array) -> Array:
    columns = features[:, list(term.by)].prod(axis=1, keepdims=True)
    for margin in term.margins:
        product = columns[:, :, None] * _margin_columns(margin, features[:, margin.feature])[:, None, :]
        columns = product.reshape(len(features), columns.shape[1] * margin.size)
    return columns


def _margin_columns(margin: Marginal, x: Array) -> Array:
    if margin.kind == "l":
        return x[:, None]
    band = spline_rows(margin).at(x)
    columns = np.zeros((len(x), margin.n_splines))
    positions = (band.start[:, None] + np.arange(band.width)) % margin.n_splines
    np.put_along_axis(columns, positions, band.values, axis=1)
    return columns[:, int(margin.dummy) :]


def margin_root(margin: Marginal, size: int) -> Array:
    """A root of the margin's penalties at its ``lam``, for a basis of this size."""
    roots = [math.sqrt(lam) * penalty_root(name, size) for name, lam in margin.active_penalties if lam]
    return np.vstack([np.zeros((0, size)), *roots])


def term_root(gam: StoredGam, index: int) -> Array:
    """A root of one term's penalty in the saved fit, with its constraints but without ``ridge(gam)``."""
    term = gam.terms[index]
    roots = [np.zeros((0, term.size))]
    for axis, margin in enumerate(term.margins):
        factors: list[Array] = [np.eye(other.size) for other in term.margins]
        factors[axis] = margin_root(margin, margin.size)
        product = reduce(np.kron, factors)
        roots.append(product)
        if margin.constraints:
            roots += _constraint_roots(gam, term, axis, gam.coefficients[gam.spans[index]])
    return np.vstack(roots)


def _constraint_roots(gam: StoredGam, term: PygamTerm, axis: int, coefficients: Array) -> list[Array]:
    """Along each line of coefficients, the differences of the wrong sign carry a huge penalty, and a line
    that has any gets a small ridge."""
    margin = term.margins[axis]
    grid = np.arange(term.size).reshape([other.size for other in term.margins])
    identity = np.eye(term.size)
    roots = []
    for line in np.moveaxis(grid, axis, -1).reshape(-1, margin.size):
        broken = []
        for name in margin.constraints:
            order, sign = _CONSTRAINED_DIFFERENCES[name]
            broken.append(
                np.diff(identity[line], order, axis=0)[sign * np.diff(coefficients[line], order) < 0]
            )
        if any(len(rows) for rows in broken):
            roots += [math.sqrt(gam.constraint_lam) * rows for rows in broken]
            roots.append(math.sqrt(gam.constraint_ridge) * identity[line])
    return roots


def ridge(gam: StoredGam) -> float:
    """When pyGAM cannot factorise its penalty, it raises the constraints' ridge and adds the rise to all."""
    return RIDGE + (0.0 if gam.constrained else max(gam.constraint_ridge - _FIRST_CONSTRAINT_RIDGE, 0.0))


def exact_edf(gam: StoredGam, features: Array, weights: Array) -> list[float]:
    """Each term's part of the trace of the influence matrix, at these working weights.

    Terms that hold the constant are centred first, as in mgcv, so that no term's edf depends on their order.
    """
    data = weighted_root(lambda part: model_matrix(gam, features[part]), weights)
    columns, penalties = [], []
    for index, (term, span) in enumerate(zip(gam.terms, gam.spans, strict=True)):
        kept = np.eye(term.size)
        if gam.centred(term):
            parts = row_chunks(len(features), term.size)
            sums = sum(_term_columns(term, features[part]).sum(axis=0) for part in parts)
            kept = np.linalg.qr(np.asarray(sums)[:, None], mode="complete").Q[:, 1:]
        columns.append(data[:, span] @ kept)
        penalties.append(np.vstack([term_root(gam, index), math.sqrt(ridge(gam)) * np.eye(term.size)]) @ kept)
    if gam.implied_intercept:
        holder = next(span for term, span in zip(gam.terms, gam.spans, strict=True) if gam.centred(term))
        columns.append(data[:, holder].sum(axis=1, keepdims=True))
        penalties.append(np.zeros((0, 1)))
    edf = coefficient_edf(np.hstack(columns), block_diagonal(penalties))
    shares = np.split(edf, np.cumsum([block.shape[1] for block in columns])[:-1])
    return [float(share.sum()) for share in shares[: len(gam.terms)]]
