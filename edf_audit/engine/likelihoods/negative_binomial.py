"""Counts whose variance is μ + μ²/θ."""

from __future__ import annotations

import numpy as np

from edf_audit.engine.likelihoods.exponential import Poisson, Triple, log_quotient
from edf_audit.model.frame import Array


class NegativeBinomial(Poisson):
    canonical_link = ""

    def variance(self, mu: Array) -> Triple:
        return mu + mu * mu / self.theta, 1 + 2 * mu / self.theta, np.full_like(mu, 2 / self.theta)

    def deviance(self, y: Array, mu: Array) -> Array:
        size, some = self.theta, y + (y == 0)
        odds = np.log1p(size / mu) - np.log1p(size / some)
        return np.where(mu > 0, 2 * (y * odds - size * log_quotient(y + size, mu + size)), np.nan)

    def condensed(self, y: Array, weights: Array) -> tuple[Array, Array]:
        counts, index = np.unique(y, return_inverse=True)
        return counts, np.bincount(index, weights)

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from scipy.special import betaln, xlog1py

        size = self.theta
        ways = -betaln(size, y + 1) - np.log(size + y)
        value = ways - size * np.log1p(y / size) - xlog1py(y, size / np.maximum(y, 1e-100))
        return weights * value, 0 * y, 0 * y
