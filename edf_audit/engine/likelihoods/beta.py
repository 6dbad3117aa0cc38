"""Proportions strictly between 0 and 1."""

from __future__ import annotations

import numpy as np

from edf_audit.engine.likelihoods.exponential import Binomial, Triple
from edf_audit.model.frame import Array


class Beta(Binomial):
    """θ is the precision. The deviance is measured from the density at μ = y, so it can be negative."""

    canonical_link = ""
    support = "between 0 and 1"

    def first_mean(self, y: Array, weights: Array) -> Array:
        return (y + y.mean()) / 2

    def variance(self, mu: Array) -> Triple:
        v, v1, v2 = super().variance(mu)
        return v / (1 + self.theta), v1 / (1 + self.theta), v2 / (1 + self.theta)

    def _log_density(self, y: Array, mu: Array) -> Array:
        from scipy.special import betaln

        a, b = mu * self.theta, (1 - mu) * self.theta
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - betaln(a, b)

    def deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (self._log_density(y, y) - self._log_density(y, mu))

    def deviance_slopes(self, y: Array, mu: Array) -> Triple:
        from scipy.special import digamma

        gap = digamma(mu * self.theta) - digamma((1 - mu) * self.theta) - np.log(y / (1 - y))
        return self.theta * gap, *self.information(mu)

    def information(self, mu: Array) -> tuple[Array, Array]:
        from scipy.special import zeta

        a, b = mu * self.theta, (1 - mu) * self.theta
        return self.theta**2 * (zeta(2, a) + zeta(2, b)), 2 * self.theta**3 * (zeta(3, b) - zeta(3, a))

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        return weights * self._log_density(y, y), 0 * y, 0 * y
