"""The normal distribution, where some responses are known only to lie in an interval."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import LOG_ROOT_TWO_PI, Density
from edf_audit.engine.likelihoods.taylor import Taylor, merged
from edf_audit.model.frame import Array

_BEYOND = 1e6  # standard deviations that stand for an infinite limit


class CensoredNormal(Density):
    """The shape is log σ. A row of y holds its lower limit, its upper limit, and its prior weight.

    Expected information would need the rule by which rows were censored, so the observed serves.
    """

    concave = True
    shape_limits = (-200.0, 200.0)

    @staticmethod
    def limits(first: Array, second: Array, weights: Array) -> Array:
        """y, from the two columns of mgcv's response."""
        return np.column_stack(
            [np.minimum(first, second), np.maximum(first, second), weights + (weights == 0)]
        )

    def allows(self, y: Array) -> Array:
        return np.isfinite(y[:, 0]) | np.isfinite(y[:, 1])

    def first_theta(self, y: Array) -> Array:
        return np.array([np.std(_midpoints(y)) * np.sqrt(y[:, 2].mean())])

    def first_predictors(self, y: Array) -> Sequence[Array]:
        return [self.first_location(_midpoints(y))]

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        return self._log_density(y, self.location(eta[0]))

    def _log_density(self, y: Array, mu: Taylor) -> Taylor:
        low, high, weight = y.T
        sd, exact = np.exp(self.estimates[0]) / np.sqrt(weight), low == high
        z, shift = ((mu - low) / sd).at(exact), (mu / sd).at(~exact)
        ends = np.clip(((y[:, :2].T - mu.value) / sd)[:, ~exact], -_BEYOND, _BEYOND)
        density = -0.5 * z * z - (np.log(sd[exact]) + LOG_ROOT_TWO_PI)
        return merged(exact, density, shift.compose(_interval_derivatives(*ends)))

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        centred = self._log_density(y, Taylor.variable(_midpoints(y), 0, 0)).value
        return np.where(np.isfinite(y).all(axis=1), centred, 0.0)

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return self.location(eta[0]).value

    def squared_error(self, y: Array, eta: Sequence[Taylor]) -> Array:
        mu = self.expectation(eta)
        return (mu - np.clip(mu, y[:, 0], y[:, 1])) ** 2


def _midpoints(y: Array) -> Array:
    """Or the one finite limit."""
    return np.mean(y[:, :2], axis=1, where=np.isfinite(y[:, :2]))


def _interval_derivatives(low: Array, high: Array) -> Iterator[Array]:
    """log(Φ(high - t) - Φ(low - t)) and its derivatives at t = 0: cumulants of the truncated normal."""
    from scipy.special import log_ndtr

    upper_tail = low + high > 0
    far, near = log_ndtr(np.where(upper_tail, -high, low)), log_ndtr(np.where(upper_tail, -low, high))
    yield (value := near + np.log(-np.expm1(far - near)))
    at_low, at_high = (np.exp(-end * end / 2 - LOG_ROOT_TWO_PI - value) for end in (low, high))
    yield (first := at_low - at_high)
    yield (second := low * at_low - high * at_high - first**2)
    yield (low**2 - 1) * at_low - (high**2 - 1) * at_high - first * (3 * second + first**2)
