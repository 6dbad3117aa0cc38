"""A few extreme rows, which a larger basis can bend to reach."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.engine.likelihoods.families import Binomial
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, Outliers
from edf_audit.model.frame import Array
from edf_audit.model.spec.family import CATEGORICAL

_CHANCE = 0.01  # that normal errors pass the cut, which rises with the rows to keep this
_FEW = 0.05  # of the rows; more than that is the distribution's shape
_ROUNDS = 3


def check_outliers(context: ResidualContext) -> tuple[Check, ResidualContext]:
    family, response = context.fit.family, context.fit.estimate.response
    if isinstance(family, Binomial) and family.name != "betar" and not (response.y % 1).any():
        return Check("outliers", "not_checked", exemption="binary_response"), context
    if family.name in CATEGORICAL:
        return Check("outliers", "not_checked", exemption="likelihood"), context
    first, worst = context, 0.0
    cut = max(thresholds.OUTLIER_CUT, -NormalDist().inv_cdf(_CHANCE / 2 / context.working.n))
    for _ in range(_ROUNDS):
        distances = _distances(context, cut)
        worst = max(worst, float(distances.max()))
        # An extreme row drags the curve away from its neighbours, so the most extreme go first.
        extreme = distances > max(cut, distances.max() / 2)
        if not extreme.any() or (first.used & ~context.used | extreme).sum() > max(_FEW * first.working.n, 2):
            break
        context = context.reweighted(context.weights * ~extreme)
    measured = Outliers(context.rows.names(first.used & ~context.used), cut, worst)
    return Check("outliers", "found" if measured.rows else "not_found", measured=measured), context


def _distances(context: ResidualContext, cut: float) -> Array:
    """Deviance residuals for a skewed family, in units that zeros and ties cannot shrink to nothing."""
    residuals, used = context.studentised, context.used
    if not context.fit.family.linear:
        response, eta = context.fit.estimate.response, context.fit.estimate.eta
        pearson = response.pearson(eta)
        ratio = np.divide(
            response.deviance_residuals(eta), pearson, out=np.ones_like(pearson), where=pearson != 0
        )
        residuals = residuals * np.minimum(np.abs(ratio), 1)  # in a hurdle model their signs can differ
    sizes = np.abs(residuals)
    middle, high = np.quantile(sizes[used], [0.5, 0.9])
    floor = 0.0 if context.fit.family.linear else np.sqrt(context.gains.fit.scale)
    residuals = residuals / max(
        middle / 0.6745, high / 1.645, floor, 1e-6 * np.abs(context.working.data).max()
    )
    distances = np.abs(residuals)
    for index in context.suspects if distances.max() > cut else ():
        distances = np.minimum(distances, _from_neighbours(context, index, residuals))
    return distances


def _from_neighbours(context: ResidualContext, index: int, residuals: Array) -> Array:
    """Hampel's filter along a smooth. Rows that leave the curve together are a spike or a step in it."""
    smooth, distances = context.spec.smooths[index], np.full(len(residuals), np.inf)
    if len(names := context.rows.numeric(smooth.variables)) == 1:
        order = context.rows.order(names[0])
        order = order[(context.used & context.rows.of(smooth))[order]]
        windows = sliding_window_view(np.pad(residuals[order], 2, "reflect"), 5)
        distances[order] = np.abs(residuals[order] - np.median(windows, axis=1))
    return distances
