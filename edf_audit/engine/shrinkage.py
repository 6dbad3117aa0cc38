"""The best guess at a true curve from its noisy components, whatever the rate at which they die away.

A spline's penalty assumes one rate. Most curves fall faster or slower, so to judge two spline fits this
averages over many spectra, each weighted by its marginal likelihood.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import softmax

from edf_audit.model.frame import Array

_MATERN = np.array([1.0, 2.0, 4.0, 8.0, 50.0])[:, None, None]  # from a rough curve to an analytic one
_BANDS = np.array([8.0, 24.0])[:, None, None]  # how sharply a band-limited curve's power ends
_HEIGHTS = np.exp(np.arange(-1, 20, 1.5))  # over the noise
_CORNERS = 16


def posterior(observed: Array, orderings: Sequence[Array] = ()) -> tuple[Array, float]:
    """The mean and the total variance of θ, where ``observed`` is θ plus standard normal noise.

    Under one prior with variances v, θ is normal with mean s·observed and variance s, for s = v / (1 + v).
    Each of ``orderings`` is an orthogonal matrix whose columns run from smooth to rough in another sense.
    """
    (shares, log_determinants), orderings = _priors(len(observed)), [np.eye(len(observed)), *orderings]
    rotated = [observed @ ordering for ordering in orderings]
    weights = softmax(np.array([shares @ each**2 - log_determinants for each in rotated]) / 2)
    mean, second_moment = np.zeros(len(observed)), 0.0
    for ordering, each, weight in zip(orderings, rotated, weights, strict=True):
        likely = weight > 1e-8
        kept = weight[likely] @ shares[likely]
        mean += ordering @ (kept * each)
        second_moment += kept.sum() + weight[likely] @ shares[likely] ** 2 @ each**2
    return mean, max(float(second_moment - mean @ mean), 0.0)


@lru_cache(maxsize=8)
def _priors(count: int) -> tuple[Array, Array]:
    """For each prior, the share of each component that is signal, and log |I + prior variance|."""
    frequency = np.arange(1, count + 1) / np.geomspace(1.5, max(count / 1.5, 2), _CORNERS)[:, None]
    shapes = np.concatenate([(1 + frequency**2 / _MATERN) ** -_MATERN, 1 / (1 + frequency**_BANDS)])
    variances = (_HEIGHTS[:, None, None, None] * shapes).reshape(-1, count)
    return variances / (1 + variances), np.log1p(variances).sum(axis=1)
