"""The inner problem: the coefficients that minimise the penalised deviance at given penalties."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.response import Response, Working
from edf_audit.errors import FitError
from edf_audit.frame import Array

_MAX_STEPS = 200
_MAX_HALVINGS = 40


@dataclass(frozen=True, eq=False)
class Solution:
    """The minimiser of a deviance that is exactly quadratic."""

    coefficients: Array
    penalty: Array  # the diagonal of S
    gram: Array  # X'WX with observed information
    factor: Cholesky  # of X'WX + S
    deviance: float

    @property
    def penalised_deviance(self) -> float:
        return self.deviance + float(self.penalty @ self.coefficients**2)

    @cached_property
    def expected(self) -> Solution:
        """The same with Fisher information, which defines edf and the covariance."""
        return self

    def trace_slope(self, middle: Array) -> tuple[Array, Array | None]:
        """The gradient of tr(M X'WX) in the coefficients, and the diagonal of X M X' if it was needed."""
        return np.zeros_like(self.coefficients), None


@dataclass(frozen=True, eq=False)
class IteratedSolution(Solution):
    """A minimiser whose weights depend on the coefficients."""

    matrix: ModelMatrix
    response: Response
    eta: Array
    working: Working
    weights: Weights  # those of ``gram``

    @cached_property
    def expected(self) -> IteratedSolution:
        working = self.working
        if working.expected is working.weights:
            return self
        weights = Weights(working.expected)
        gram = self.matrix.gram(weights)
        fisher = replace(working, weights=working.expected, drift=working.expected_drift)
        return replace(self, gram=gram, factor=Cholesky(gram, self.penalty), working=fisher, weights=weights)

    def trace_slope(self, middle: Array) -> tuple[Array, Array | None]:
        leverage = self.matrix.quadratic(middle)
        return self.matrix.transposed_times(leverage * self.working.drift), leverage


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A deviance that is quadratic in β, expanded about ``centre``.

    Expanding about a rough fit rather than about zero keeps a small residual sum of squares from being
    the difference of two large numbers.
    """

    gram: Array
    centre: Array
    score: Array  # X'W r, for the residuals r at the centre
    deviance: float  # r'W r

    def solve(self, penalty: Array) -> Solution:
        factor = Cholesky(self.gram, penalty)
        step = factor.solve(self.score - penalty * self.centre)
        deviance = self.deviance - float(step @ (2 * self.score - self.gram @ step))
        return Solution(self.centre + step, penalty, self.gram, factor, max(deviance, 1e-14 * self.deviance))


def iterate(
    matrix: ModelMatrix, response: Response, penalty: Array, beta: Array, gram: Array
) -> IteratedSolution:
    """Newton's method from ``beta``, with step halving.

    Forming X'WX is the dear part. So ``gram``, from a nearby fit, serves for as long as it converges
    quickly, and is formed afresh only when it does not, and at the solution.
    """
    eta = matrix.times(beta) + response.offset
    deviance = response.deviance(eta)
    if not np.isfinite(deviance):
        raise FitError("no starting values give means that the family allows; try another link")
    factor, last_gain = Cholesky(gram, penalty), np.inf
    for _ in range(_MAX_STEPS):
        working = response.working(eta)
        objective = deviance + float(penalty @ beta**2)
        slope = matrix.transposed_times(working.score) - penalty * beta
        step = factor.solve(slope)
        gain = float(step @ slope)
        enough = 1e-8 * (response.scale or abs(objective) / matrix.rows) + 1e-13 * abs(objective)
        if gain < enough or gain > 0.05 * last_gain:
            working, weights, gram, factor = _curvature(matrix, working, penalty)
            step = factor.solve(slope)
            gain = float(step @ slope)
            if gain < enough:
                return IteratedSolution(
                    beta, penalty, gram, factor, deviance, matrix, response, eta, working, weights
                )
        move = matrix.times(step)
        for _ in range(_MAX_HALVINGS):
            deviance = response.deviance(eta + move)
            if deviance + penalty @ (beta + step) ** 2 <= objective + 1e-11 * abs(objective):
                break
            step, move = step / 2, move / 2
        else:
            break
        beta, eta, last_gain = beta + step, eta + move, gain
    raise FitError("the coefficients did not converge")


def _curvature(
    matrix: ModelMatrix, working: Working, penalty: Array
) -> tuple[Working, Weights, Array, Cholesky]:
    """Observed information, or expected information where the observed is not positive definite."""
    weights = Weights(working.weights)
    gram = matrix.gram(weights)
    try:
        return working, weights, gram, Cholesky(gram, penalty)
    except FitError:
        if working.expected is working.weights:
            raise
        fisher = replace(working, weights=working.expected, drift=working.expected_drift)
        return _curvature(matrix, fisher, penalty)
