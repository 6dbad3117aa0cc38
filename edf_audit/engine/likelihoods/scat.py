"""The scaled t distribution: (y - μ) / σ is Student's t with ν degrees of freedom."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density, Information, robust_spread, slope
from edf_audit.engine.likelihoods.taylor import Taylor, log1p
from edf_audit.model.frame import Array

_FIRST_EXCESS_DF = 2.0
_WINSOR = 10.0  # robust standard deviations, beyond which a response does not pull the first fit further


class ScaledT(Density):
    """The shape is log(ν - min.df) and log σ."""

    edf_by_expectation = True
    shape_limits = (np.array([-12.0, -200.0]), np.array([12.0, 200.0]))

    @property
    def _df(self) -> float:
        return self.spec.setting("min.df") + float(np.exp(self.estimates[0]))

    @property
    def _width(self) -> float:
        """ν σ²."""
        return self._df * float(np.exp(2 * self.estimates[1]))

    def with_theta(self, theta: Array) -> Density:
        return super().with_theta(theta - [self.spec.setting("min.df"), 0.0])

    def first_theta(self, y: Array) -> Array:
        return np.array([self.spec.setting("min.df") + _FIRST_EXCESS_DF, robust_spread(y) / 2])

    def first_predictors(self, y: Array) -> Sequence[Array]:
        centre, reach = np.median(y), _WINSOR * robust_spread(y)
        return [self.first_location(np.clip(y, centre - reach, centre + reach))]

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        error = self.location(eta[0]) - y
        return self.peak(y, eta) - (self._df + 1) / 2 * log1p(error * error / self._width)

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        from scipy.special import poch

        return np.asarray(np.log(poch(self._df / 2, 0.5) / np.sqrt(np.pi * self._width)))

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        """Lange, Little and Taylor (1989)."""
        df = self._df
        return {(0, 0): slope(self.location(eta[0])) ** 2 * df * (df + 1) / (df + 3) / self._width}

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return self.location(eta[0]).value
