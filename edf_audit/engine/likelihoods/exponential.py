"""The exponential families, and what every family has.

Each writes -2 log f(y) as ``deviance / φ - 2 * saturated(φ)``, so that fitting needs only the deviance and
its derivatives. A family estimates its own parameters θ on an unbounded scale, as the vector ``shape``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from edf_audit.engine.likelihoods.links import Link
from edf_audit.model.frame import Array

Triple = tuple[Array, Array, Array]

_STIRLING = 1e3  # above this the series for log Γ is more precise than a difference of large terms


def _log_ratio(y: Array, mu: Array) -> Array:
    """y log(y / μ), which is zero at y = 0 and not finite where μ is out of range."""
    return y * np.log(np.where(y > 0, y, 1.0) / mu)


def log_quotient(y: Array, mu: Array) -> Array:
    """log(y / μ), to full precision however close they are.

    The second term restores what the quotient lost to rounding, in a fraction of the time of ``log1p``.
    """
    with np.errstate(divide="ignore"):  # at y = 0 it is rightly -∞
        quotient = y / mu
        return np.log(quotient) + (y - mu - (quotient - 1) * mu) / np.maximum(y, mu)


@dataclass(frozen=True)
class Family:
    """The Gaussian family, and the defaults of the others."""

    name: str
    link: Link
    theta: float = 0.0
    estimates_theta: bool = False
    extended: bool = False  # mgcv's word for nb(), tw() and betar()

    canonical_link: ClassVar[str] = "identity"
    safe_link: ClassVar[str] = "identity"  # one that keeps every mean in range
    unit_scale: ClassVar[bool] = False  # φ is 1 unless the family is a quasi one
    support: ClassVar[str] = "any number"
    shape_limits: ClassVar[tuple[Array | float, Array | float]] = (-10.0, 13.0)

    @property
    def quasi(self) -> bool:
        return self.name.startswith("quasi")

    @property
    def canonical(self) -> bool:
        """Whether observed and expected information are the same."""
        return self.link.name == self.canonical_link

    @property
    def linear(self) -> bool:
        return type(self) is Family and self.canonical

    @property
    def shape(self) -> Array:
        return np.log([self.theta])

    def with_shape(self, shape: Array) -> Family:
        return replace(self, theta=float(np.exp(shape).item()))

    def with_theta(self, theta: Array) -> Family:
        """With θ as mgcv's argument of that name gives it."""
        return replace(self, theta=float(theta.item()))

    def allows(self, y: Array) -> Array:
        return np.isfinite(y)

    def mean(self, eta: Array) -> Array:
        """Of the response."""
        return self.link.mean(eta)

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y if self.canonical else np.maximum(y, 0.01 * np.abs(y).mean())

    def variance(self, mu: Array) -> Triple:
        """V(μ) and its first two derivatives."""
        return np.ones_like(mu), 0 * mu, 0 * mu

    def deviance(self, y: Array, mu: Array) -> Array:
        """For each row, at unit weight. It is not finite where μ is out of range."""
        return (y - mu) ** 2

    def deviance_slopes(self, y: Array, mu: Array) -> Triple:
        """Three derivatives of half the deviance in μ."""
        v, v1, v2 = self.variance(mu)
        residual, ratio = y - mu, v1 / v
        return -residual / v, (1 + residual * ratio) / v, (residual * (v2 / v - 2 * ratio**2) - 2 * ratio) / v

    def information(self, mu: Array) -> tuple[Array, Array]:
        """The expected second derivative of half the deviance in μ, and its own derivative."""
        v, v1, _ = self.variance(mu)
        return 1 / v, -v1 / v / v

    def condensed(self, y: Array, weights: Array) -> tuple[Array, Array] | None:
        """Fewer responses and weights over which ``saturated`` has the same sums, at any θ and φ."""
        return None

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        """Each row's log density at μ = y, and two derivatives in log φ."""
        return -0.5 * np.log(2 * np.pi * scale / weights), np.full_like(y, -0.5), np.zeros_like(y)


class Poisson(Family):
    canonical_link = safe_link = "log"
    unit_scale = True
    support = "zero or more"

    def allows(self, y: Array) -> Array:
        return y >= 0

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y + 0.1 * min(1.0, y.max())  # R's start for counts; less for quasi-Poisson data in small units

    def variance(self, mu: Array) -> Triple:
        return mu, np.ones_like(mu), 0 * mu

    def deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (y * log_quotient(y + (y == 0), mu) - (y - mu))

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from scipy.special import gammaln, xlogy

        return weights * (xlogy(y, y) - y - gammaln(y + 1)), 0 * y, 0 * y


class Binomial(Family):
    """The response is a proportion, and the weight its number of trials."""

    canonical_link = safe_link = "logit"
    unit_scale = True
    support = "between 0 and 1 (for counts write cbind(successes, failures))"

    def allows(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def first_mean(self, y: Array, weights: Array) -> Array:
        return (weights * y + 0.5) / (weights + 1)

    def variance(self, mu: Array) -> Triple:
        return mu * (1 - mu), 1 - 2 * mu, np.full_like(mu, -2.0)

    def deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (_log_ratio(y, mu) + _log_ratio(1 - y, 1 - mu))

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from scipy.special import gammaln, xlogy

        hits, misses = weights * y, weights * (1 - y)
        ways = gammaln(weights + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        return ways + xlogy(hits, y) + xlogy(misses, 1 - y), 0 * y, 0 * y


class Gamma(Family):
    canonical_link = "inverse"
    safe_link = "log"
    support = "above zero"

    def allows(self, y: Array) -> Array:
        return y >= 0 if self.quasi else y > 0

    def first_mean(self, y: Array, weights: Array) -> Array:
        return np.where(y > 0, y, 0.1 * y.mean())

    def variance(self, mu: Array) -> Triple:
        return mu * mu, 2 * mu, np.full_like(mu, 2.0)

    def deviance(self, y: Array, mu: Array) -> Array:
        return 2 * ((y - mu) / mu - log_quotient(y + (y == 0), mu))

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from scipy.special import digamma, gammaln, zeta

        distinct, index = np.unique(weights, return_inverse=True)
        size = distinct / scale
        near = np.minimum(size, _STIRLING)
        slope = near * (np.log(near) - digamma(near))
        exact = near * np.log(near) - near - gammaln(near), -slope, slope + near - near**2 * zeta(2, near)
        rest = -1 / (12 * size)
        stirling = 0.5 * np.log(size / (2 * np.pi)) + rest, rest - 0.5, rest
        value, slope, curvature = np.where(size < _STIRLING, exact, stirling)[:, index]
        return value - np.log(y), slope, curvature


class InverseGaussian(Gamma):
    canonical_link = "1/mu^2"

    def allows(self, y: Array) -> Array:
        return y > 0

    def variance(self, mu: Array) -> Triple:
        return mu**3, 3 * mu * mu, 6 * mu

    def deviance(self, y: Array, mu: Array) -> Array:
        return np.where(mu > 0, (y - mu) ** 2 / (y * mu * mu), np.nan)

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        value, slope, curvature = Family.saturated(self, y, weights, scale)
        return value - 1.5 * np.log(y), slope, curvature
