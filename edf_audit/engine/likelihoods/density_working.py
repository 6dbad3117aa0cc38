"""The derivatives of a log density in its linear predictors, each order worked out when first needed."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy.linalg import eigh, lapack

from edf_audit.engine.bordered import Gram, Inverse
from edf_audit.engine.likelihoods.density import Density, Information
from edf_audit.engine.likelihoods.taylor import Taylor
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalty
from edf_audit.engine.response import Working
from edf_audit.engine.stacked import CoupledWeights, StackedMatrix
from edf_audit.model.frame import Array

_CHUNK = 8192  # rows at a time, because a density's derivatives take dozens of temporaries
_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Point:
    family: Density
    outcome: Array
    weights: Array
    eta: Array
    _known: list[Taylor] = field(default_factory=list, init=False)

    def expansion(self, order: int) -> Taylor:
        """Of each row's weighted log density, to this order at least."""
        if order > 2:
            return self._expanded(order)
        if not self._known or self._known[0].order < order:
            self._known[:] = [self._expanded(order)]
        return self._known[0]

    def _expanded(self, order: int) -> Taylor:
        by_predictor, pieces = self.eta.reshape(-1, len(self.weights)), []
        with np.errstate(all="ignore"):
            for rows in (slice(at, at + _CHUNK) for at in range(0, len(self.weights), _CHUNK)):
                variables = self.family.variables(by_predictor[:, rows], order)
                pieces.append(self.family.log_density(self.outcome[rows], variables) * self.weights[rows])
        return Taylor({key: np.concatenate([p.terms[key] for p in pieces]) for key in pieces[0].terms}, order)

    def expected_information(self) -> Information:
        with np.errstate(all="ignore"):
            unit = self.family.expected_information(self.outcome, self.family.variables(self.eta, 1))
        return {pair: self.weights * values for pair, values in unit.items()}


class DensityWorking(Working):
    """With several predictors, ``weights`` is only the diagonal of the information."""

    def __init__(self, at: Point, expected_for: Array | None = None) -> None:
        """Given the score, as ``expected_for``, this has the expected information."""
        self.at, self._count, self._is_expected = at, at.family.spec.predictors, expected_for is not None
        if expected_for is None:
            scores = at.expansion(1 if self._count > 1 else 2).derivatives(
                1
            )  # one second derivative is cheap
            expected_for = np.concatenate([scores[a,] for a in range(self._count)])
        self.score = expected_for

    @cached_property
    def information(self) -> Weights:
        entries = self.at.expected_information() if self._is_expected else self._derivatives(2)
        return CoupledWeights(entries, self._count) if self._count > 1 else Weights(entries[0, 0])

    @cached_property
    def weights(self) -> Array:  # type: ignore[override]
        return self.information.values

    @cached_property
    def drift(self) -> Array:
        return self._derivatives(3)[0, 0, 0]

    @property
    def reported(self) -> Working:
        return self.fisher if self.at.family.edf_by_expectation else self

    @property
    def residuals(self) -> Array:
        information = self.fisher.information
        return information.solve(self.score) if isinstance(information, CoupledWeights) else super().residuals

    def reported_gram(self, gram: Gram, penalty: Penalty) -> Gram:
        """Observed information in several predictors can be indefinite, which would give negative edf.

        Then, as in mgcv, its negative eigenvalues are set to zero, after a scaling by the diagonal.
        """
        if self._count == 1 or self.at.family.concave or not lapack.dpotrf(gram)[1]:
            return gram
        scaling = np.sqrt(np.outer(*[gram.diagonal() + penalty.diagonal()] * 2))
        values, vectors = eigh(np.asarray(gram) / scaling, subset_by_value=(-np.inf, -_ROUNDING))
        return gram - (vectors * values) @ vectors.T * scaling if len(values) else gram

    def trace_slope(self, matrix: ModelMatrix, middle: Inverse) -> tuple[Array, Array | None]:
        """With several predictors the trace is the sum over rows of Σ Q_ab W_ab, where Q = X M X'."""
        if not isinstance(matrix, StackedMatrix):
            return super().trace_slope(matrix, middle)
        covariances = matrix.row_covariances(np.asarray(middle))
        slopes = np.zeros(len(self.score)).reshape(self._count, -1)
        for key, derivative in self._derivatives(3).items():
            for a, b, c in set(permutations(key)):
                if (a, b) in covariances:
                    slopes[c] += (1 + (a != b)) * covariances[a, b] * derivative
        return matrix.transposed_times(slopes.ravel()), None

    @cached_property
    def _expected(self) -> Working | None:
        return None if self._is_expected or self.at.family.concave else DensityWorking(self.at, self.score)

    def _derivatives(self, order: int) -> Information:
        return {key: -values for key, values in self.at.expansion(order).derivatives(order).items()}
