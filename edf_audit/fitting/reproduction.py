"""The guard on every saved model: our refit has to be the fit that the user has."""

from __future__ import annotations

import numpy as np

from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.model.errors import FitError, UnsupportedError
from edf_audit.model.loaded import SavedFit

# A reproduced linear predictor is within this many of its standard errors, as a root mean square.
_EXACT, _APPROXIMATE = 0.02, 0.25


def reproduce(model: Model, saved: SavedFit) -> Fit:
    """Raises UnsupportedError if the fit is not the saved one.

    Where the source searched for λ, our search restarts from it, which gives the corrected AIC.
    """
    allowed, gap = _APPROXIMATE if saved.approximate else _EXACT, np.inf
    for search in (True, False) if saved.searched else (False,):
        try:
            fit = model.fit(sp=None if search else saved.sp, start=saved.sp, theta=saved.theta)
        except FitError:
            continue
        if saved.linear_predictor is None:
            return fit
        weights = fit.estimate.response.working(fit.estimate.eta).expected
        difference = fit.linear_predictor - saved.linear_predictor
        difference = fit.whitening(difference) if fit.whitening else difference
        noise = max(fit.scale * fit.edf_total, 1e-16 * float(weights @ fit.linear_predictor**2))
        gap = min(gap, float(np.sqrt(weights @ difference**2 / noise)))
        if gap < allowed:
            return fit
    detail = f"its fitted values differ from the saved ones by {gap:.2g} standard errors"
    raise UnsupportedError(f"our fit is not the saved fit: {detail if np.isfinite(gap) else 'it failed'}")
