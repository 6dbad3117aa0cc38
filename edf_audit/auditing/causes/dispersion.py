"""Counts that vary more than their family allows."""

from __future__ import annotations

import numpy as np

from edf_audit.auditing.causes.view import View
from edf_audit.engine.likelihoods.families import Binomial
from edf_audit.engine.matrix import Weights
from edf_audit.model.frame import Array
from edf_audit.model.results import Cause

_LEAST_DISPERSION = 1.1
_LEAST_Z = 2.6
_ABSORBING = 0.15  # edf for each row, above which the fit may have soaked up the excess


def check_dispersion(view: View) -> tuple[Cause, View]:
    """Measured at the limit, because a small basis alone inflates the dispersion."""
    family, response = view.fit.family, view.fit.estimate.response
    if response.scale is None or family.estimates_theta:
        return Cause("overdispersion", "allowed_for", "The model estimates its own dispersion."), view
    if isinstance(family, Binomial) and response.weights.max() <= 1:
        return Cause("overdispersion", "not_checked", "Single yes-or-no outcomes cannot show it."), view
    dispersion, z = _dispersion(view)
    evidence = f"At the largest k the dispersion is {dispersion:.3g} times what the family assumes."
    if dispersion < _LEAST_DISPERSION or z < _LEAST_Z:
        return Cause("overdispersion", "not_found", evidence, estimates=(dispersion,)), view
    weights = Weights(view.bench.weights.values / _inflation(view, dispersion))
    found = Cause("overdispersion", "found", evidence, estimates=(dispersion,))
    return found, view.reweighted(weights, free_scale=True)


def _dispersion(view: View) -> tuple[float, float]:
    """The dispersion, and its distance from 1 in standard errors."""
    assert view.bench.scale is not None
    if sum(view.trial.edf) > _ABSORBING * view.bench.n and view.mean.min() > 0.2:
        free = view.reweighted(view.bench.weights, free_scale=True).trial
        return free.scale / view.bench.scale, float(np.sqrt(max(view.trial.value - free.value, 0)))
    left = float((1 - view.leverage[view.used]).sum())
    excess = float(_excess(view).sum()) / left
    return 1 + excess, excess * np.sqrt(left / 2)


def _excess(view: View) -> Array:
    """Squared Pearson residuals less their mean, and less the skewness term of Dean and Lawless (1989).

    That term gives each row a variance of about 2, even where the expected count is tiny.
    """
    variance, slope, _ = view.fit.family.variance(view.mean)
    skew = slope / variance * (view.fit.estimate.response.y - view.mean)
    return (view.residuals**2 / (view.bench.scale or 1) - (1 - view.leverage) - skew) * view.used


def _inflation(view: View, dispersion: float) -> Array:
    """Each row's relative variance: constant, or growing with the count, as under nb and beta-binomial."""
    trials = view.fit.estimate.response.weights
    size = np.maximum(trials - 1, 0) if isinstance(view.fit.family, Binomial) else trials * view.mean
    growing = 1 + (dispersion - 1) * size / max(size[view.used].mean(), 1e-300)
    squares = view.studentised[view.used] ** 2

    def misfit(variance: Array) -> float:
        return float(np.log(np.mean(squares / variance[view.used])) + np.log(variance[view.used]).mean())

    return min((np.ones_like(growing), growing / dispersion), key=misfit)
