"""Zero-inflated counts: a chance of presence and, given presence, a Poisson count that is not zero."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density, Information, slope
from edf_audit.engine.likelihoods.taylor import Taylor, exp, merged
from edf_audit.model.frame import Array

_REACH = 200.0  # of a log rate, within which its exponential and the products of that are finite
_PEAK_STEPS = 30


class Hurdle(Density):
    """mgcv's ``ziplss``: predictors for the log of the Poisson rate, and for the cloglog of presence."""

    support = "a whole number, zero or more"

    def _presence(self, eta: Sequence[Taylor]) -> Taylor:
        return eta[1]

    def allows(self, y: Array) -> Array:
        return (y >= 0) & (y == np.round(y))

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        share = np.clip(np.mean(y > 0), 0.01, 0.99)
        return np.log(np.where(y > 0, y, y[y > 0].mean())), np.log(-np.log1p(-share))

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        presence, some = self._presence(eta), y > 0
        positive = _log_positive(presence.at(some)) + _log_truncated(y[some], eta[0].at(some))
        return merged(some, positive, -exp(presence.at(~some)))

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """Presence is certain, and the rate is that whose truncated mean is y."""
        counts = rate = np.maximum(y, 2)
        for _ in range(_PEAK_STEPS):
            rate = -counts * np.expm1(-rate)
        return np.where(y > 1, _log_truncated(counts, Taylor.variable(np.log(rate), 0, 0)).value, 0.0)

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        presence = self._presence(eta).value
        log_chance, odds, *_ = _log_positive_derivatives(presence)
        curvature = list(_log_positive_derivatives(eta[0].value))[2]
        count = np.exp(log_chance) * np.maximum(np.exp(eta[0].value) + curvature, 0)
        return {(0, 0): count, (1, 1): odds * np.exp(np.minimum(presence, _REACH))}

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return exp(_log_positive(self._presence(eta)) + eta[0] - _log_positive(eta[0])).value

    def direction(self, y: Array, eta: Sequence[Taylor]) -> Array:
        return np.sign(y - self.expectation(eta))

    def excess_squares(self, y: Array, eta: Array) -> Array:
        """For counts above zero, squared Pearson residuals less 1 and less their regression on y."""
        cumulants = -_log_truncated(np.zeros(len(y)), self.variables(eta, 3)[0])
        mean, variance, third = (cumulants.derivatives(order)[(0,) * order] for order in (1, 2, 3))
        variance = np.maximum(variance, 1e-100)
        return ((y - mean) ** 2 - third / variance * (y - mean)) / variance - 1


class TiedHurdle(Hurdle):
    """mgcv's ``ziP``: the cloglog of presence is θ₁ + (b + exp θ₂) times the log rate."""

    edf_by_expectation = True
    shape_limits = (np.array([-200.0, -12.0]), np.array([200.0, 6.0]))

    def _presence(self, eta: Sequence[Taylor]) -> Taylor:
        return self.estimates[0] + (self.spec.setting("b") + np.exp(self.estimates[1])) * eta[0]

    def with_theta(self, theta: Array) -> Density:
        return self.with_shape(theta)

    def first_theta(self, y: Array) -> Array:
        log_rates, presence = super().first_predictors(y)
        log_slope = -1.0
        return np.array(
            [presence - (self.spec.setting("b") + np.exp(log_slope)) * np.mean(log_rates), log_slope]
        )

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        return super().first_predictors(y)[:1]

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        parts = super().expected_information(y, eta)
        return {(0, 0): parts[0, 0] + parts[1, 1] * slope(self._presence(eta)) ** 2}


def _log_truncated(y: Array, log_rate: Taylor) -> Taylor:
    from scipy.special import gammaln

    return y * log_rate - exp(log_rate) - _log_positive(log_rate) - gammaln(y + 1)


def _log_positive(log_rate: Taylor) -> Taylor:
    """The log probability that a Poisson count is not zero."""
    return log_rate.compose(_log_positive_derivatives(log_rate.value))


def _log_positive_derivatives(log_rate: Array) -> Iterator[Array]:
    rate = np.exp(np.clip(log_rate, -_REACH, _REACH))
    chance = -np.expm1(-rate)
    yield np.log(chance) + np.minimum(log_rate + _REACH, 0)
    yield (first := rate * np.exp(-rate) / chance)
    yield (second := first * (1 - rate - first))
    yield second * (1 - rate - first) - first * (rate + second)
