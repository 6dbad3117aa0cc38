"""A few extreme rows, which a larger basis can bend to reach."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from edf_audit.auditing.causes.view import View
from edf_audit.engine.likelihoods.families import Binomial
from edf_audit.engine.matrix import Weights
from edf_audit.model.frame import Array
from edf_audit.model.results import Cause

_CUT = 5.0  # robust standard deviations
_CHANCE = 0.01  # that normal errors pass the cut, which rises with the rows to keep this
_FEW = 0.05  # of the rows; more than that is the distribution's shape
_ROUNDS = 3


def check_outliers(view: View) -> tuple[Cause, View]:
    family, response = view.fit.family, view.fit.estimate.response
    if isinstance(family, Binomial) and family.name != "betar" and response.weights.max() <= 1:
        return Cause("outliers", "not_checked", "Single yes-or-no outcomes have no extreme values."), view
    first, worst = view, 0.0
    cut = max(_CUT, -NormalDist().inv_cdf(_CHANCE / 2 / view.bench.n))
    for _ in range(_ROUNDS):
        distances = _distances(view)
        worst = max(worst, float(distances.max()))
        # An extreme row drags the curve away from its neighbours, so the most extreme go first.
        extreme = distances > max(cut, distances.max() / 2)
        if not extreme.any() or (first.used & ~view.used | extreme).sum() > max(_FEW * first.bench.n, 2):
            break
        view = view.reweighted(Weights(view.bench.weights.values * ~extreme))
    count = first.bench.n - view.bench.n
    if not count:
        evidence = f"The most extreme residual is {worst:.1f} robust standard deviations from the curve."
        return Cause("outliers", "not_found", evidence), view
    rows = "1 row lies" if count == 1 else f"{count} rows lie"
    evidence = (
        f"{rows} more than {cut:.2g} robust standard deviations from the curve, the furthest {worst:.3g}."
    )
    return Cause("outliers", "found", evidence, estimates=(count,)), view


def _distances(view: View) -> Array:
    """Deviance residuals for a skewed family, in units that zeros and ties cannot shrink to nothing."""
    residuals, used = view.studentised, view.used
    if not view.fit.family.linear:
        response, eta = view.fit.estimate.response, view.fit.estimate.eta
        pearson = response.pearson(eta)
        ratio = np.divide(
            response.deviance_residuals(eta), pearson, out=np.ones_like(eta), where=pearson != 0
        )
        residuals = residuals * np.minimum(ratio, 1)
    sizes = np.abs(residuals)
    middle, high = np.quantile(sizes[used], [0.5, 0.9])
    floor = 0.0 if view.fit.family.linear else np.sqrt(view.trial.scale)
    return sizes / max(middle / 0.6745, high / 1.645, floor, 1e-6 * float(np.abs(view.bench.data).max()))
