"""Ordered categories: a logistic variable about the predictor, cut at points of which the first is -1."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.taylor import Taylor, softplus
from edf_audit.model.frame import Array

_FIRST_CUT = -1.0
_BEYOND = 1e4  # stands for the infinite ends of the scale


class OrderedCategories(Density):
    """The shape holds the logs of the gaps between the cut points."""

    shape_limits = (-15.0, 6.0)

    @property
    def _count(self) -> int:
        return int(self.spec.setting("R"))

    @property
    def support(self) -> str:  # type: ignore[override]
        return f"a whole number from 1 to {self._count}"

    def allows(self, y: Array) -> Array:
        return np.isin(y, np.arange(1, self._count + 1))

    def _marginal_cuts(self, y: Array) -> Array:
        counts = np.bincount(y.astype(int), minlength=self._count + 1)[1:] + 0.5
        below = np.cumsum(counts)[:-1]
        return np.log(below / (counts.sum() - below))

    def first_theta(self, y: Array) -> Array:
        return np.diff(self._marginal_cuts(y))

    def first_predictors(self, y: Array) -> Sequence[float]:
        return [_FIRST_CUT - self._marginal_cuts(y)[0]]

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        """F(b) - F(a) = F(b) F(-a) (1 - exp(a - b)), in which nothing cancels."""
        cuts = np.r_[-_BEYOND, _FIRST_CUT + np.cumsum(np.r_[0.0, np.exp(self.shape)]), _BEYOND]
        below = y.astype(int) - 1
        width = np.log(-np.expm1(-np.diff(cuts)))[below]
        return width - softplus(eta[0] - cuts[below + 1]) - softplus(cuts[below] - eta[0])

    def outcomes(self, eta: Sequence[Taylor]) -> Iterator[tuple[Array, Array]]:
        for category in np.arange(1.0, self._count + 1)[:, None]:
            yield category, np.exp(self.log_density(category, eta).value)
