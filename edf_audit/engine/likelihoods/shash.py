"""The sinh-arcsinh distribution of Jones and Pewsey (2009), in the form of their section 4.3.

The predictors are for the location μ, log(σ - b), the skewness ε and the log of the tail weight δ. Then
sinh(δ asinh(z) - ε) is standard normal, where z = (y - μ) / (σδ).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import LOG_ROOT_TWO_PI, Density, normal_scores
from edf_audit.engine.likelihoods.taylor import Taylor, exp, log
from edf_audit.model.frame import Array

_PEAK_SCORES = np.linspace(-2, 2, 81)


class SinhArcsinh(Density):
    def _sigma(self, eta: Sequence[Taylor]) -> Taylor:
        return exp(eta[1]) + self.spec.setting("b")

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        return y, np.log(y.std()), 0.0, 0.0

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        """As in mgcv, less a ridge on log δ in every row."""
        log_sigma = log(self._sigma(eta))
        z = (y - eta[0]) * exp(-log_sigma - eta[3])
        angle = z.compose(_asinh_derivatives(z.value))
        turned = exp(eta[3]) * angle - eta[2]
        normal = turned.compose(_normal_derivatives(turned.value))
        ridge = self.spec.setting("phiPen") * eta[3] * eta[3]
        return (
            normal - angle.compose(_log_cosh_derivatives(angle.value)) - log_sigma - ridge - LOG_ROOT_TWO_PI
        )

    def _quantile(self, score: float, eta: Sequence[Taylor]) -> Array:
        delta = np.exp(eta[3].value)
        z = np.sinh((np.arcsinh(score) + eta[2].value) / delta)
        return eta[0].value + self._sigma(eta).value * delta * z

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """The mode has no closed form, so it is looked for among quantiles."""
        return np.max([self.log_density(self._quantile(at, eta), eta).value for at in _PEAK_SCORES], axis=0)

    def outcomes(self, eta: Sequence[Taylor]) -> Iterator[tuple[Array, float]]:
        return ((self._quantile(score, eta), weight) for score, weight in normal_scores())


def _asinh_derivatives(z: Array) -> Iterator[Array]:
    yield np.arcsinh(z)
    yield (first := (1 + z * z) ** -0.5)
    yield -z * first**3
    yield (2 * z * z - 1) * first**5


def _log_cosh_derivatives(x: Array) -> Iterator[Array]:
    yield np.logaddexp(x, -x) - np.log(2)
    yield (first := np.tanh(x))
    yield 1 - first**2
    yield -2 * first * (1 - first**2)


def _normal_derivatives(x: Array) -> Iterator[Array]:
    """Of log cosh(x) - sinh(x)² / 2, the log density of the arcsinh of a normal variable."""
    log_cosh = _log_cosh_derivatives(x)
    yield next(log_cosh) - np.sinh(x) ** 2 / 2
    yield next(log_cosh) - (odd := np.sinh(2 * x)) / 2
    yield next(log_cosh) - np.cosh(2 * x)
    yield next(log_cosh) - 2 * odd
