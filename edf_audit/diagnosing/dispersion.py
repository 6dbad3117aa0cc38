"""Counts that vary more than their family allows."""

from __future__ import annotations

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.obstructions import squares_of_cycles
from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.families import Binomial
from edf_audit.engine.likelihoods.hurdle import Hurdle
from edf_audit.model import thresholds
from edf_audit.model.checks import Check, Overdispersion
from edf_audit.model.frame import Array
from edf_audit.model.spec.family import CATEGORICAL

_LEAST_Z = 2.6
_ABSORBING = 0.15  # edf for each row, above which the fit may have soaked up the excess


def check_dispersion(context: ResidualContext) -> tuple[Check, ResidualContext]:
    """Measured at a large k, because a small basis alone inflates the dispersion, as a cycle does."""
    family, response = context.fit.family, context.fit.estimate.response
    if family.name in CATEGORICAL:
        return Check("overdispersion", "not_checked", exemption="likelihood"), context
    scaled = family.estimates_theta or isinstance(family, Density)
    if response.scale is None or (scaled and not isinstance(family, Hurdle)):
        return Check("overdispersion", "allowed_for", exemption="in_model"), context
    if isinstance(family, Binomial) and not (response.y % 1).any():
        return Check("overdispersion", "not_checked", exemption="binary_response"), context
    if context.working.scale is None:
        return Check("overdispersion", "not_checked", exemption="likelihood"), context
    dispersion, z = _dispersion(context)
    if dispersion < thresholds.LEAST_DISPERSION or z < _LEAST_Z:
        return Check("overdispersion", "not_found", measured=Overdispersion(dispersion)), context
    weights = context.weights / _inflation(context, dispersion)
    found = Check("overdispersion", "found", measured=Overdispersion(dispersion))
    return found, context.reweighted(weights, free_scale=True)


def _dispersion(context: ResidualContext) -> tuple[float, float]:
    """The dispersion, and its distance from 1 in standard errors."""
    scale = context.working.scale
    assert scale is not None
    if context.gains.fit.edf_total > _ABSORBING * context.working.n and context.mean.min() > 0.2:
        free = context.reweighted(context.weights, free_scale=True).gains.fit
        return free.scale / scale, float(np.sqrt(max(context.gains.fit.value - free.value, 0)))
    family, response, rows = context.fit.family, context.fit.estimate.response, context.used
    if isinstance(family, Hurdle):
        rows = rows & (response.y > 0)
        each = family.excess_squares(response.y, context.fit.estimate.eta) + context.leverage
    else:
        each = _excess(context, scale)
    left = float((1 - context.leverage[rows]).sum())
    excess = (float(each[rows].sum()) - squares_of_cycles(context) / scale) / left
    return 1 + excess, excess * np.sqrt(left / 2)


def _excess(context: ResidualContext, scale: float) -> Array:
    """Squared Pearson residuals less their mean, and less the skewness term of Dean and Lawless (1989).

    That term gives each row a variance of about 2, even where the expected count is tiny.
    """
    family, residuals = context.fit.family, context.residuals / np.sqrt(np.maximum(context.weights, 1e-300))
    variance, slope, _ = family.variance(context.mean)
    skew = slope / variance * family.link.slopes(context.fit.estimate.eta, context.mean)[0] * residuals
    squares = context.residuals**2 / scale
    return (squares - (1 - context.leverage) - skew) * context.used


def _inflation(context: ResidualContext, dispersion: float) -> Array:
    """Each row's relative variance: constant, or growing with the count, as under nb and beta-binomial."""
    trials = context.fit.estimate.response.weights
    size = np.maximum(trials - 1, 0) if isinstance(context.fit.family, Binomial) else trials * context.mean
    growing = 1 + (dispersion - 1) * size / max(size[context.used].mean(), 1e-300)
    return min((np.ones_like(growing), growing / dispersion), key=context.variance_misfit)
