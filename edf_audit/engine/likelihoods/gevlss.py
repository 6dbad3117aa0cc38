"""The generalised extreme value distribution, with predictors for its location, log scale and shape ξ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import factorial

import numpy as np

from edf_audit.engine.likelihoods.density import Density, normal_scores
from edf_audit.engine.likelihoods.taylor import Taylor, exp, logistic
from edf_audit.model.frame import Array

_SMALL = 0.02
_SERIES = np.polynomial.Polynomial([(-1) ** power / (power + 1) for power in range(12)])  # of log(1 + x) / x


class ExtremeValue(Density):
    """What mgcv calls the logit link of the shape keeps ξ between -1 and 0.5."""

    def _xi(self, eta: Sequence[Taylor]) -> Taylor:
        return 1.5 * logistic(eta[2]) - 1.0 if self.spec.links[2] == "logit" else eta[2]

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        """At ξ = 0, where every response is possible."""
        return self.first_location(y), np.log(y.std()), np.log(2) if self.spec.links[2] == "logit" else 0.0

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        """With u = log(1 + ξz) / ξ, which is z at ξ = 0, and not a number outside the support."""
        xi, z = self._xi(eta), (y - self.location(eta[0])) * exp(-eta[1])
        product = xi * z
        u = z * product.compose(_log1p_ratio_derivatives(product.value))
        return -(xi + 1.0) * u - exp(-u) - eta[1]

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        power = 1 + self._xi(eta).value
        return power * (np.log(power) - 1) - eta[1].value

    def outcomes(self, eta: Sequence[Taylor]) -> Iterator[tuple[Array, float]]:
        from scipy.special import exprel, log_ndtr

        mu, sigma, xi = self.location(eta[0]).value, np.exp(eta[1].value), self._xi(eta).value
        for score, weight in normal_scores():
            u = -np.log(-log_ndtr(score))
            yield mu + sigma * u * exprel(xi * u), weight


def _log1p_ratio_derivatives(x: Array) -> Iterator[Array]:
    """Of h = log(1 + x) / x, by Leibniz's rule on x·h; near zero, where that cancels, by its series."""
    small = np.abs(x) < _SMALL
    apart = np.where(small, 1.0, x)
    closed = np.log1p(apart) / apart
    for degree in range(4):
        if degree:
            closed = (-factorial(degree - 1) * (-1 / (1 + apart)) ** degree - degree * closed) / apart
        closed[small] = _SERIES.deriv(degree)(x[small])
        yield closed
