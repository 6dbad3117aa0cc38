"""The guard on every saved model: our refit has to be the fit that the user has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.model.errors import FitError, UnsupportedError
from edf_audit.model.loaded import SavedFit

# A reproduced linear predictor is within this many of its standard errors, as a root mean square.
_EXACT, _APPROXIMATE = 0.02, 0.25
_SAME_EDF = 0.1


def reproduce(model: Model, saved: SavedFit) -> Fit:
    """Raises UnsupportedError if the fit is not the saved one."""
    allowed, gap = _APPROXIMATE if saved.approximate else _EXACT, np.inf
    for fit in _attempts(model, saved):
        gap = min(gap, _gap(fit, saved))
        if gap < allowed or (saved.only_edf and abs(fit.edf_total - saved.only_edf) < _SAME_EDF):
            return fit
    detail = f"its fitted values differ from the saved ones by {gap:.2g} standard errors"
    reasons = [detail if np.isfinite(gap) else "it failed", saved.doubt]
    raise UnsupportedError(f"our fit is not the saved fit: {'. '.join(filter(None, reasons))}")


def _attempts(model: Model, saved: SavedFit) -> Iterator[Fit]:
    """Where the source searched for λ, our search restarts from it, which gives the corrected AIC."""
    on_own_knots = saved.smooths and Model(replace(model.spec, smooths=saved.smooths), model.frame)
    for search in (True, False) if saved.searched else (False,):
        for candidate in (model, on_own_knots) if on_own_knots else (model,):
            with suppress(FitError):
                fit = candidate.fit(sp=None if search else saved.sp, start=saved.sp, theta=saved.theta)
                yield (
                    fit
                    if candidate is model
                    else replace(fit, spec=replace(fit.spec, smooths=model.spec.smooths))
                )


def _gap(fit: Fit, saved: SavedFit) -> float:
    """The root of dᵀWd / (φ·edf), for the difference d between the linear predictors.

    Rounded covariates put an error in each row that does not shrink with n, as a standard error does. So
    for them only the part of d that moves the coefficients counts: dᵀWX (XᵀWX + S)⁻¹ XᵀWd. An error that is
    independent of the covariates, such as an offset that we missed, still counts by its ratio to √φ.
    """
    if saved.linear_predictor is None:
        return 0.0
    estimate, difference = fit.estimate, fit.linear_predictor - saved.linear_predictor
    weights = fit.working[0]
    weighted = weights.times(difference)
    squares = float(difference @ weighted)
    if saved.rounded:
        score = estimate.matrix.transposed_times(weighted)
        squares = max(
            float(score @ fit.solution.expected.factor.solve(score)), squares * fit.edf_total / len(weighted)
        )
    noise = max(fit.scale * fit.edf_total, 1e-16 * float(weights.values @ fit.linear_predictor**2))
    return float(np.sqrt(abs(squares) / noise))
