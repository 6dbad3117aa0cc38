"""The observed response under a family that is given by its density. The deviance is -2 log likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np

from edf_audit.engine.bordered import Inverse
from edf_audit.engine.columns import Block
from edf_audit.engine.likelihoods.density import Density, Information
from edf_audit.engine.likelihoods.taylor import Taylor
from edf_audit.engine.matrix import ModelMatrix
from edf_audit.engine.response import ObservedWorking, Response, Working
from edf_audit.engine.stacked import CoupledWeights, StackedMatrix
from edf_audit.model.frame import Array

_CHUNK = 8192  # rows at a time, because a density's derivatives take dozens of temporaries


@dataclass(frozen=True, eq=False)
class DensityResponse(Response):
    """``offset`` and the linear predictor hold all the family's predictors, end to end."""

    family: Density
    outcome: Array = field(kw_only=True)  # y as the density takes it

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
        return self._expansion(eta, 0).value

    def log_likelihood(self, eta: Array, scale: float) -> float:
        return float(self.log_density(eta, scale).sum())

    def saturated(self, scale: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 0.0

    def working(self, eta: Array) -> Working:
        expansion, count = self._expansion(eta, 2), self.predictors
        scores = expansion.derivatives(1)
        score = np.concatenate([scores[a,] for a in range(count)])

        def of(information: Information, fisher: Callable[[], Working] | None = None) -> Working:
            def third() -> Information:
                return (-self._expansion(eta, 3)).derivatives(3)

            if count > 1:
                return CoupledWorking(score, CoupledWeights(information, count), third, fisher)
            kind = Working if self.family.edf_by_expectation else ObservedWorking
            return kind(score, information[0, 0], lambda: third()[0, 0, 0], fisher)

        def expected() -> Working:
            unit = self.family.expected_information(self.outcome, self.family.variables(eta, 1))
            return of({pair: self.weights * values for pair, values in unit.items()})

        return of((-expansion).derivatives(2), None if self.family.concave else expected)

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

    def _expansion(self, eta: Array, order: int) -> Taylor:
        """Each row's weighted log density."""
        by_predictor, pieces = eta.reshape(self.predictors, -1), []
        with np.errstate(all="ignore"):
            for rows in (slice(at, at + _CHUNK) for at in range(0, len(self.y), _CHUNK)):
                variables = self.family.variables(by_predictor[:, rows], order)
                pieces.append(self.family.log_density(self.outcome[rows], variables) * self.weights[rows])
        return Taylor({key: np.concatenate([p.terms[key] for p in pieces]) for key in pieces[0].terms}, order)


class CoupledWorking(ObservedWorking):
    """For several predictors. ``weights`` is only the diagonal of the information."""

    def __init__(
        self,
        score: Array,
        information: CoupledWeights,
        third: Callable[[], Information],
        fisher: Callable[[], Working] | None,
    ) -> None:
        super().__init__(score, information.values, lambda: np.zeros(0), fisher)
        self._information, self._third = information, third

    @property
    def information(self) -> CoupledWeights:
        return self._information

    @property
    def residuals(self) -> Array:
        return self._information.solve(self.score) if self.fisher is self else self.fisher.residuals

    def trace_slope(self, matrix: ModelMatrix, middle: Inverse) -> tuple[Array, None]:
        """The trace is the sum over rows of Σ Q_ab W_ab, where Q = X M X'."""
        assert isinstance(matrix, StackedMatrix)
        covariances = matrix.row_covariances(np.asarray(middle))
        slopes = np.zeros(len(self.score)).reshape(self._information.count, -1)
        for key, derivative in self._third().items():
            for a, b, c in set(permutations(key)):
                if a <= b and (a, b) in covariances:
                    slopes[c] += (1 + (a != b)) * covariances[a, b] * derivative
        return matrix.transposed_times(slopes.ravel()), None
