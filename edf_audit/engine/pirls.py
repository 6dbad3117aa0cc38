"""The inner problem: the coefficients that minimise the penalised deviance at given penalties."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.engine.bordered import Gram, Inverse, plus_diagonal
from edf_audit.engine.factorisation import Factor, factorise
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalty
from edf_audit.engine.response import Response, Working
from edf_audit.engine.secants import Secants
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_MAX_STEPS = 200
_MAX_HALVINGS, _MAX_DOUBLINGS = 40, 6
_MOST_PATIENCE = 15
_DENSE_FORM = 1500  # coefficients up to which a bordered matrix is cheap to write out
_FAINT = 1e-11  # of the information in the data
_MEAN_CHANGE, _ROW_CHANGE = 5e-4, 0.01  # in the weights, relative, up to which X'WX counts as the same


@dataclass(frozen=True, eq=False)
class Solution:
    """The minimiser of a deviance that is exactly quadratic."""

    coefficients: Array
    penalty: Penalty
    gram: Gram  # X'WX with observed information
    factor: Factor  # of X'WX + S
    deviance: float

    @property
    def penalised_deviance(self) -> float:
        return self.deviance + self.penalty.quadratic(self.coefficients)

    @property
    def inverse(self) -> Inverse:
        """V, which times φ is the coefficients' Bayesian covariance."""
        return self.factor.inverse

    @property
    def trace_change(self) -> float:
        """What log |X'WX + S| has gained since ``gram`` was formed."""
        return 0.0

    @property
    def has_dense_form(self) -> bool:
        """Whether the few statistics that need all of V are affordable."""
        return isinstance(self.gram, np.ndarray) or len(self.gram) <= _DENSE_FORM

    @cached_property
    def dense(self) -> Solution:
        if isinstance(self.gram, np.ndarray):
            return self
        gram = np.asarray(self.gram)
        return Solution(self.coefficients, self.penalty, gram, factorise(gram, self.penalty), self.deviance)

    @property
    def identified(self) -> Array | float:
        """The diagonal of V (X'WX + S)."""
        return 1.0

    @cached_property
    def expected(self) -> Solution:
        """The same with Fisher information, which defines edf and the covariance."""
        return self

    @cached_property
    def edf(self) -> Array:
        """Each coefficient's effective degrees of freedom: the diagonal of F = V X'WX = I - VS."""
        return self.identified - self.penalty.shrinkage(self.expected.inverse)

    @cached_property
    def reference_edf(self) -> Array:
        """The diagonal of 2F - F² = I - (VS)², which allows for smoothing bias (Wood 2017)."""
        return self.identified - self.penalty.squared_shrinkage(self.expected.inverse)

    def trace_slope(self, middle: Inverse) -> tuple[Array, Array | None]:
        """The gradient of tr(M X'WX) in the coefficients, and the diagonal of X M X' if it was needed."""
        return np.zeros_like(self.coefficients), None


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A deviance that is quadratic in β, expanded about ``centre``.

    Expanding about a rough fit rather than about zero keeps a small residual sum of squares from being
    the difference of two large numbers.
    """

    gram: Gram
    centre: Array
    score: Array  # X'W r, for the residuals r at the centre
    deviance: float  # r'W r

    def solve(self, penalty: Penalty) -> Solution:
        factor = factorise(self.gram, penalty)
        step = factor.solve(self.score - penalty @ self.centre)
        deviance = self.deviance - float(step @ (2 * self.score - self.gram @ step))
        return Solution(self.centre + step, penalty, self.gram, factor, max(deviance, 1e-14 * self.deviance))


def expand(matrix: ModelMatrix, weights: Weights, gram: Gram, data: Array, penalty: Penalty) -> LeastSquares:
    """The weighted least squares problem for ``data``, about its solution at ``penalty``."""
    centre = factorise(gram, penalty).solve(matrix.transposed_times(weights.times(data)))
    residuals = data - matrix.times(centre)
    weighted = weights.times(residuals)
    return LeastSquares(gram, centre, matrix.transposed_times(weighted), float(weighted @ residuals))


def working_model(response: Response, eta: Array, known: Working | None = None) -> tuple[Weights, Array]:
    """The weights and pseudo-data of the least squares problem that approximates the deviance at ``eta``."""
    working = (known or response.working(eta)).fisher
    return working.information, eta - response.offset + working.residuals


@dataclass(frozen=True, eq=False)
class Anchor:
    """Faint pseudo-data that tie the unpenalised coefficients to where they started.

    Under separation, or in a factor level whose counts are all zero, a coefficient would run off to infinity
    and take log |X'WX + S| with it. The anchor stops it once its rows' weights are negligible.
    """

    strength: Array
    centre: Array

    @staticmethod
    def at(centre: Array, gram: Gram, penalised: Array) -> Anchor:
        return Anchor(_FAINT * gram.diagonal() * ~penalised, centre)

    def deviance(self, beta: Array) -> float:
        return float(self.strength @ (beta - self.centre) ** 2)

    def gram(self, matrix: ModelMatrix, weights: Weights) -> Gram:
        return plus_diagonal(matrix.gram(weights), self.strength)


@dataclass(frozen=True, eq=False)
class IteratedSolution(Solution):
    """A minimiser whose weights depend on the coefficients."""

    matrix: ModelMatrix
    response: Response
    eta: Array
    working: Working
    anchor: Anchor

    @cached_property
    def expected(self) -> IteratedSolution:
        working = self.working.reported
        gram = self.gram if working is self.working else self.anchor.gram(self.matrix, working.information)
        if (gram := working.reported_gram(gram, self.penalty)) is self.gram:
            return self
        return replace(self, gram=gram, factor=factorise(gram, self.penalty), working=working)

    def trace_slope(self, middle: Inverse) -> tuple[Array, Array | None]:
        return self.working.trace_slope(self.matrix, middle)


@dataclass(frozen=True, eq=False)
class Nearby:
    """The weights with which X'WX was last formed, and the diagonal of X V X' there."""

    working: Working
    leverage: Array

    def serves(self, working: Working) -> bool:
        known = np.abs(self.working.weights)
        change = np.abs(working.weights - self.working.weights)
        return bool(change.sum() <= _MEAN_CHANGE * known.sum() and (change <= _ROW_CHANGE * known).all())


@dataclass(frozen=True, eq=False)
class NearbySolution(IteratedSolution):
    """It keeps a nearby fit's weights and X'WX, and allows for the change in them to the first order."""

    leverage: Array
    change: float

    @property
    def trace_change(self) -> float:
        return self.change

    def trace_slope(self, middle: Inverse) -> tuple[Array, Array | None]:
        return self.matrix.transposed_times(self.leverage * self.working.drift), self.leverage


def iterate(
    matrix: ModelMatrix,
    response: Response,
    penalty: Penalty,
    anchor: Anchor,
    beta: Array,
    gram: Gram,
    nearby: Nearby | None = None,
    *,
    fallback: Callable[[], Array] | None = None,
    slack: float = 0.0,
) -> IteratedSolution:
    """Newton's method from ``beta``, or from the ``fallback`` if that is infeasible, with step halving.

    Forming X'WX is the dear part. So ``gram``, from a nearby fit, serves for as long as it converges
    quickly, and is formed afresh only when it does not, and at the solution unless that fit is ``nearby``.
    A fit that only gives a search its start may stop ``slack`` short of the least deviance, over the scale.
    """
    eta = matrix.times(beta) + response.offset
    deviance = response.deviance(eta) + anchor.deviance(beta)
    if not np.isfinite(deviance):
        if fallback is None:
            raise _failure(response)
        return iterate(matrix, response, penalty, anchor, fallback(), gram, slack=slack)
    factor, last_gain = factorise(gram, penalty), np.inf
    secants, patience, waiting = Secants(), 0, 0  # the steps for which an indefinite X'WX is not tried again
    for _ in range(_MAX_STEPS):
        working = response.working(eta)
        objective = deviance + penalty.quadratic(beta)
        score = matrix.transposed_times(working.score) - anchor.strength * (beta - anchor.centre)
        slope = score - penalty @ beta
        step = secants.step(factor, beta, slope)
        gain, waiting = float(step @ slope), waiting - 1
        rounding = 1e-29 * float(gram.diagonal() @ beta**2)  # the deviance of η's own rounding errors
        scale = response.scale or abs(objective) / matrix.rows
        enough = (1e-8 + slack) * scale + 1e-13 * abs(objective) + rounding
        if gain < enough or (gain > 0.05 * last_gain and waiting < 0):
            if not (nearby and nearby.serves(working)):
                observed, nearby = working, None
                working, gram, factor = _curvature(matrix, observed, penalty, anchor)
                waiting = patience = 0 if working is observed else min(2 * patience + 1, _MOST_PATIENCE)
            secants = Secants()
            step = secants.step(factor, beta, slope)
            gain = float(step @ slope)
            if gain < enough and anchor.strength @ step**2 < 1e-10 * anchor.deviance(beta) + 1e-9 * enough:
                deviance -= float(step @ (2 * score - gram @ step))
                found = beta + step, penalty, gram, factor, deviance, matrix, response, eta
                if nearby is None:
                    return IteratedSolution(*found, working, anchor)
                change = float(nearby.leverage @ (working.weights - nearby.working.weights))
                working = working.with_weights_of(nearby.working)
                return NearbySolution(*found, working, anchor, nearby.leverage, change)
        ceiling = objective + 1e-11 * abs(objective) + np.sqrt(abs(objective) * rounding) + 0.01 * enough
        move = matrix.times(step)
        for _ in range(_MAX_HALVINGS):
            deviance = response.deviance(eta + move) + anchor.deviance(beta + step)
            if deviance + penalty.quadratic(beta + step) <= ceiling:
                break
            step, move = step / 2, move / 2
        else:
            break
        for _ in range(_MAX_DOUBLINGS if patience else 0):  # away from a saddle the steps are far too short
            further = response.deviance(eta + 2 * move) + anchor.deviance(beta + 2 * step)
            if further + penalty.quadratic(beta + 2 * step) >= deviance + penalty.quadratic(beta + step):
                break
            step, move, deviance = 2 * step, 2 * move, further
        beta, eta, last_gain = beta + step, eta + move, gain
    raise _failure(response)


def _curvature(
    matrix: ModelMatrix, working: Working, penalty: Penalty, anchor: Anchor
) -> tuple[Working, Gram, Factor]:
    """Observed information, or expected information where the observed is not positive definite."""
    gram = anchor.gram(matrix, working.information)
    try:
        return working, gram, factorise(gram, penalty)
    except FitError:
        if working.fisher is working:
            raise
        return _curvature(matrix, working.fisher, penalty, anchor)


def _failure(response: Response) -> FitError:
    family = response.family
    if family.link.name == family.safe_link:
        return FitError("the coefficients did not converge")
    return FitError(
        f"the coefficients did not converge under the {family.link.name} link, which can take the mean to "
        f"the edge of what the {family.name} family allows; try the {family.safe_link} link"
    )
