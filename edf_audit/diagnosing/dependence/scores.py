"""Quick signs of dependence in the residuals, which say whether a candidate is worth a search."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import (
    Candidate,
    coordinates,
    in_series,
    is_factor,
    loadings,
)
from edf_audit.engine.detail import spectra
from edf_audit.model import thresholds
from edf_audit.model.frame import Array

_MOST_POINTS = 5000  # whose neighbours in space are screened


def between_groups(context: ResidualContext, candidate: Candidate) -> Candidate:
    """The score test for a random intercept or slope, from the products of residuals within groups."""
    groups, roots = context.rows.groups(candidate.along).index, np.sqrt(context.weights)
    roots = roots * loadings(context, candidate)
    weights, scores = roots**2, []
    masses = np.bincount(groups, weights)
    spread = np.sqrt(2 * max(masses @ masses - weights @ weights, 1e-9 * masses @ masses))
    for residuals in context.innovations:
        sums, squares = np.bincount(groups, roots * residuals), weights @ residuals**2
        scores.append(float((sums @ sums - squares) / spread / (squares / weights.sum())))
    return replace(candidate, score=scores[0], own_score=scores[1])


def serial(context: ResidualContext, candidate: Candidate) -> Candidate:
    """From the first two lags. Each edf that the model spends along them takes about 1 from their sums."""
    (order, codes), scores = in_series(context, candidate), []
    # At its own k one curve takes little, but a curve for each of some short series takes most.
    spent = _edf_along(context, candidate.along, candidate.series) * [1, bool(candidate.series)]
    for residuals, lost in zip(context.innovations, spent / np.sqrt(len(order)), strict=True):
        along, bias = residuals[order], np.zeros(len(order))
        if candidate.series and not candidate.declared:  # their means belong to the candidate for groups
            sizes = np.bincount(codes)[codes]
            along, bias = along - np.bincount(codes, along)[codes] / sizes, 1 / np.maximum(sizes - 1, 1)
        bias *= along**2
        one, two = (
            _score((along[k:] * along[:-k] + bias[k:]) * (codes[k:] == codes[:-k])) + lost for k in (1, 2)
        )
        scores.append(float(max(one, (one + two) / np.sqrt(2), key=abs if context.correlated else None)))
    return replace(candidate, score=scores[0], own_score=scores[1])


def spatial(context: ResidualContext, candidate: Candidate) -> Candidate:
    """From each point's three nearest neighbours."""
    from scipy.spatial import cKDTree

    rows, names = context.rows, candidate.along
    sample = rows.sample(np.flatnonzero(context.used), _MOST_POINTS)
    points = coordinates(context, names)[sample]
    ends = np.repeat(sample, 4), sample[cKDTree(points).query(points, 4)[1]].ravel()
    pairs = np.unique(np.minimum(*ends) * rows.n + np.maximum(*ends))
    first, second = np.divmod(pairs[pairs % (rows.n + 1) > 0], rows.n)
    now, own = (_score(residuals[first] * residuals[second]) for residuals in context.innovations)
    lost = _edf_along(context, names, ())[0] / rows.n * np.sqrt(len(first))
    return replace(candidate, score=now + lost, own_score=own)


def could_be_errors(context: ResidualContext, index: int) -> bool:
    """Whether the power beyond a smooth's own k dies away nearly as slowly as that of correlated errors."""
    gains, size = context.gains, context.suspects[index].best.size
    own, large = (gains.working.profile(gains.fit, index, k) for k in (gains.limits.own[index], size))
    if large.scan is None:
        return True
    first, information = own.term.block.columns, large.scan.information
    beyond = first + np.flatnonzero(information[first:] > 1e-7)
    if len(beyond) < first:
        return True
    squares, misfits = large.scan.components[beyond] ** 2 / information[beyond] / large.noise, []
    for of_errors in (True, False):
        explained, log_determinants = spectra(first, len(beyond), of_errors).weigh(
            squares, np.ones(len(beyond))
        )
        misfits.append((log_determinants - explained).min())
    return bool(misfits[0] < misfits[1] + thresholds.DECISIVE)


def _score(products: Array) -> float:
    return float(products.sum() / np.sqrt(products @ products + 1e-300))


def _edf_along(context: ResidualContext, names: tuple[str, ...], series: tuple[str, ...]) -> Array:
    """At a large k and at the model's own. A level's curve affects only the neighbours within that level."""
    total = np.zeros(2)
    for index, (smooth, large) in enumerate(zip(context.spec.smooths, context.gains.fit.edf, strict=True)):
        if set(names) <= set(smooth.variables):
            edf = np.array([large, context.suspects[index].own.edf if index in context.suspects else large])
            levels = tuple(n for n in (*smooth.variables, smooth.by) if n and is_factor(context, n))
            count = context.rows.count
            apart = levels and (not series or count((*series, *levels)) > count(series))
            total += edf / count(levels) if apart else edf
    return total
