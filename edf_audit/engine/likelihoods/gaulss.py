"""The normal distribution with a predictor for its mean, and one for log(σ - b)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import LOG_ROOT_TWO_PI, Density, Information, slope
from edf_audit.engine.likelihoods.taylor import Taylor, exp, log
from edf_audit.model.frame import Array


class NormalLocationScale(Density):
    def _sd(self, eta: Sequence[Taylor]) -> Taylor:
        return exp(eta[1]) + self.spec.setting("b")

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        return self.first_location(y), np.log(y.std())

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        sd = self._sd(eta)
        z = (self.location(eta[0]) - y) / sd
        return -0.5 * z * z - log(sd) - LOG_ROOT_TWO_PI

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        return -np.log(self._sd(eta).value) - LOG_ROOT_TWO_PI

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        sd = self._sd(eta)
        return {(0, 0): (slope(self.location(eta[0])) / sd.value) ** 2, (1, 1): 2 * slope(log(sd)) ** 2}

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return self.location(eta[0]).value
