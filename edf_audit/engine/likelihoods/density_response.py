"""The observed response under a family that is given by its density. The deviance is -2 log likelihood."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edf_audit.engine.columns import Block
from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.density_working import DensityWorking, Point
from edf_audit.engine.matrix import ModelMatrix
from edf_audit.engine.response import Response, Working
from edf_audit.engine.stacked import StackedMatrix
from edf_audit.model.frame import Array


@dataclass(frozen=True, eq=False)
class DensityResponse(Response):
    """``offset`` and the linear predictor hold all the family's predictors, end to end."""

    family: Density
    outcome: Array = field(kw_only=True)  # y as the density takes it
    _latest: list[DensityWorking] = field(default_factory=list, init=False)

    @property
    def censoring(self) -> Array:
        limits = self.outcome.reshape(len(self.y), -1)[:, :2]
        return limits if (limits != self.y[:, None]).any() else super().censoring

    def started(self) -> DensityResponse:
        if not self.family.estimates_theta:
            return self
        theta = self.family.first_theta(self.outcome[self.weights > 0])
        return replace(self, family=self.family.with_theta(theta))

    def matrix(self, blocks: Sequence[Block]) -> ModelMatrix:
        return StackedMatrix(blocks) if self.predictors > 1 else super().matrix(blocks)

    def first_predictor(self) -> Array:
        return np.concatenate([np.zeros(len(self.y)) + p for p in self.family.first_predictors(self.outcome)])

    def level_predictor(self) -> Array:
        return np.repeat(self.first_predictor().reshape(self.predictors, -1).mean(axis=1), len(self.y))

    def deviance(self, eta: Array) -> float:
        total = -2 * self.log_likelihood(eta, 1.0)
        return total if np.isfinite(total) else np.inf

    def log_density(self, eta: Array, scale: float) -> Array:
        return self._at(eta).expansion(0).value

    def log_likelihood(self, eta: Array, scale: float) -> float:
        return float(self.log_density(eta, scale).sum())

    def saturated(self, scale: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 0.0

    def working(self, eta: Array) -> Working:
        """The latest is kept, as the audit comes back to a fit's several times."""
        if not self._latest or self._latest[0].at.eta is not eta:
            self._latest[:] = [DensityWorking(self._at(eta))]
        return self._latest[0]

    def pearson(self, eta: Array) -> Array:
        """The standardised score of the first predictor."""
        working, rows = self.working(eta), slice(len(self.y))
        return working.score[rows] / np.sqrt(np.maximum(working.expected[rows], 1e-300))

    def deviance_residuals(self, eta: Array) -> Array:
        family, y = self.family, self.outcome
        gap = self.weights * family.peak(y, family.variables(eta, 0)) - self.log_density(eta, 1.0)
        return family.direction(y, family.variables(eta, 1)) * np.sqrt(2 * np.maximum(gap, 0))

    def squared_error(self, eta: Array) -> Array:
        return self.family.squared_error(self.outcome, self.family.variables(eta, 0))

    def _at(self, eta: Array) -> Point:
        if self._latest and self._latest[0].at.eta is eta:
            return self._latest[0].at
        return Point(self.family, self.outcome, self.weights, eta)
