"""The gamma distribution with predictors for log μ and for the log of its scale φ, the variance being φμ²."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density, Information, slope
from edf_audit.engine.likelihoods.taylor import Taylor, exp, log_gamma, softplus
from edf_audit.model.frame import Array


class GammaLocationScale(Density):
    """What mgcv calls the log link of the second predictor is log φ = b + log(1 + e^η)."""

    support = "above zero"

    @property
    def _bounded(self) -> bool:
        return self.spec.links[1] == "log"

    def _log_scale(self, eta: Sequence[Taylor]) -> Taylor:
        return softplus(eta[1]) + self.spec.setting("b") if self._bounded else eta[1]

    def allows(self, y: Array) -> Array:
        return y > 0

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        log_scale = np.log(np.var(y / y.mean()))
        above = max(log_scale - self.spec.setting("b"), 0.1)
        return np.log(y), np.log(np.expm1(above)) if self._bounded else log_scale

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        log_scale, log_ratio = self._log_scale(eta), np.log(y) - eta[0]
        size = exp(-log_scale)
        return size * (log_ratio - exp(log_ratio) - log_scale) - log_gamma(size) - np.log(y)

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        return self.log_density(y, [0.0 * eta[0] + np.log(y), eta[1]]).value

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        from scipy.special import zeta

        log_scale = self._log_scale(eta)
        size = np.exp(-log_scale.value)
        return {(0, 0): size, (1, 1): size * (size * zeta(2, size) - 1) * slope(log_scale) ** 2}

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return np.exp(eta[0].value)
