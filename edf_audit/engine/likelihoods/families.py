"""Response distributions.

Each writes -2 log f(y) as ``deviance / φ - 2 * saturated(φ)``, so that fitting needs only the deviance and
its derivatives. A family estimates its own parameters θ on an unbounded scale, as the vector ``shape``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from edf_audit.engine.likelihoods.links import LINKS, Link
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.spec import FamilySpec

Triple = tuple[Array, Array, Array]

_STIRLING = 1e3  # above this the series for log Γ is more precise than a difference of large terms


def _log_ratio(y: Array, mu: Array) -> Array:
    """y log(y / μ), which is zero at y = 0 and not finite where μ is out of range."""
    return y * np.log(np.where(y > 0, y, 1.0) / mu)


def _log_quotient(y: Array, mu: Array) -> Array:
    """log(y / μ), to full precision however close they are."""
    gap = y - mu
    with np.errstate(divide="ignore"):  # at y = 0 it is rightly -∞
        return np.copysign(np.log1p(np.abs(gap) / np.minimum(y, mu)), gap)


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
    shape_limits: ClassVar[tuple[float, float]] = (-10.0, 13.0)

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

    def allows(self, y: Array) -> Array:
        return np.isfinite(y)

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
        return 2 * (y * _log_quotient(y + (y == 0), mu) - (y - mu))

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
        return 2 * ((y - mu) / mu - _log_quotient(y + (y == 0), mu))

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


class NegativeBinomial(Poisson):
    canonical_link = ""

    def variance(self, mu: Array) -> Triple:
        return mu + mu * mu / self.theta, 1 + 2 * mu / self.theta, np.full_like(mu, 2 / self.theta)

    def deviance(self, y: Array, mu: Array) -> Array:
        size, some = self.theta, y + (y == 0)
        odds = np.log1p(size / mu) - np.log1p(size / some)
        return np.where(mu > 0, 2 * (y * odds - size * _log_quotient(y + size, mu + size)), np.nan)

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from scipy.special import betaln, xlog1py

        counts, index = np.unique(y, return_inverse=True)
        size = self.theta
        ways = -betaln(size, counts + 1) - np.log(size + counts)
        value = ways - size * np.log1p(counts / size) - xlog1py(counts, size / np.maximum(counts, 1e-100))
        return weights * value[index], 0 * y, 0 * y


class Tweedie(Poisson):
    """θ is the power of the variance function, which is estimated between 1.01 and 1.99."""

    canonical_link = ""
    unit_scale = False
    shape_limits = (-12.0, 12.0)

    @property
    def shape(self) -> Array:
        share = np.clip((self.theta - 1.01) / 0.98, 1e-6, 1 - 1e-6)
        return np.log([share / (1 - share)])

    def with_shape(self, shape: Array) -> Family:
        return replace(self, theta=1.01 + 0.98 / (1 + float(np.exp(-shape).item())))

    def variance(self, mu: Array) -> Triple:
        v = mu**self.theta
        return v, self.theta * v / mu, self.theta * (self.theta - 1) * v / mu / mu

    def deviance(self, y: Array, mu: Array) -> Array:
        a, b = 1 - self.theta, 2 - self.theta
        return 2 * mu**b * (np.expm1(b * _log_quotient(y, mu)) / b - (y - mu) / mu) / a

    def saturated(self, y: Array, weights: Array, scale: float) -> Triple:
        from edf_audit.engine.likelihoods.tweedie import saturated_density

        value, slope, curvature = saturated_density(y, scale, self.theta)
        return weights * value, weights * slope, weights * curvature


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


_BY_NAME: dict[str, type[Family]] = {
    "gaussian": Family,
    "poisson": Poisson,
    "quasipoisson": Poisson,
    "binomial": Binomial,
    "quasibinomial": Binomial,
    "Gamma": Gamma,
    "inverse.gaussian": InverseGaussian,
    "nb": NegativeBinomial,
    "tw": Tweedie,
    "betar": Beta,
}
_BY_VARIANCE: dict[str, type[Family]] = {
    "constant": Family,
    "mu": Poisson,
    "mu(1-mu)": Binomial,
    "mu^2": Gamma,
    "mu^3": InverseGaussian,
}
_FIRST_THETA = {"nb": 1.0, "tw": 1.5, "betar": 1.0}


def family_for(spec: FamilySpec) -> Family:
    kind = _BY_VARIANCE.get(spec.variance or "constant") if spec.name == "quasi" else _BY_NAME.get(spec.name)
    if kind is None or spec.link not in LINKS:
        raise UnsupportedError(f"the {spec.name} family with the {spec.link} link cannot be fitted")
    if spec.name not in _FIRST_THETA:
        return kind(spec.name, LINKS[spec.link])
    if spec.name == "tw" and spec.theta is not None and not 1 < spec.theta < 2:
        raise UnsupportedError("a Tweedie power must be between 1 and 2; at the ends use poisson or Gamma")
    theta = spec.theta or _FIRST_THETA[spec.name]
    return kind(spec.name, LINKS[spec.link], theta, spec.theta is None, not spec.ordinary)
