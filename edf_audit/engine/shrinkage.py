"""The best guess at a true curve from its noisy components, whatever the rate at which they die away.

A spline's penalty assumes one rate. Most curves fall faster or slower, so to judge two spline fits this
averages over many spectra, each weighted by its marginal likelihood.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy.special import softmax

from edf_audit.model.frame import Array

_MATERN = np.array([1.0, 2.0, 4.0, 8.0, 50.0])[:, None, None]  # from a rough curve to an analytic one
_BANDS = np.array([8.0, 24.0])[:, None, None]  # how sharply a band-limited curve's power ends
_HEIGHTS = np.exp(np.arange(-1, 20, 1.5))  # over the noise
_CORNERS = 16


def posterior(observed: Array) -> tuple[Array, float]:
    """The mean and the total variance of θ, where ``observed`` is θ plus standard normal noise.

    Under one prior with variances v, θ is normal with mean s·observed and variance s, for s = v / (1 + v).
    """
    shares, log_determinants = _priors(len(observed))
    evidence = (shares @ observed**2 - log_determinants) / 2
    likely = evidence > evidence.max() - 18
    weights, shares = softmax(evidence[likely]), shares[likely]
    kept = weights @ shares
    return kept * observed, float(kept.sum() + (weights @ shares**2 - kept**2) @ observed**2)


@lru_cache(maxsize=8)
def _priors(count: int) -> tuple[Array, Array]:
    """For each prior, the share of each component that is signal, and log |I + prior variance|."""
    frequency = np.arange(1, count + 1) / np.geomspace(1.5, max(count / 1.5, 2), _CORNERS)[:, None]
    shapes = np.concatenate([(1 + frequency**2 / _MATERN) ** -_MATERN, 1 / (1 + frequency**_BANDS)])
    variances = (_HEIGHTS[:, None, None, None] * shapes).reshape(-1, count)
    return variances / (1 + variances), np.log1p(variances).sum(axis=1)
