"""A linear mixed model: ML or REML for the smoothing parameters and the error parameters together.

The criterion is that of independent errors, with the precision in place of the weights, plus the
log-determinant of the errors' covariance (Pinheiro and Bates 2000, section 5.1).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from edf_audit.engine.criteria import Criterion, Evaluation
from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.error_models.structure import REACH
from edf_audit.engine.likelihoods.families import Family
from edf_audit.engine.likelihoods.links import LINKS
from edf_audit.engine.newton import minimise
from edf_audit.engine.pirls import LeastSquares
from edf_audit.engine.response import Response
from edf_audit.engine.solver import Estimate, Problem, Start, solve
from edf_audit.model.frame import Array

_STEP = 0.005  # for differences in the error parameters
_NEARBY = 0.5  # how far the parameters move before the Hessian's couplings are measured again
_GAUSSIAN = Family("gaussian", LINKS["identity"])


@dataclass(frozen=True, eq=False)
class Point:
    log_lambdas: Array | None  # for every penalty; None asks for the usual start
    parameters: Array  # of the errors


@dataclass(frozen=True, eq=False)
class Peak:
    point: Point
    value: float  # on the scale of -2 log likelihood
    converged: bool


@dataclass(eq=False)
class Couplings:
    """The error parameters' mixed second derivatives over their own, and where they were measured."""

    where: Array | None = None
    values: Array | None = None


@dataclass(frozen=True, eq=False)
class LinearMixedModel:
    problem: Problem  # whose response gives the offset and the scale
    data: Array  # less the offset
    errors: Callable[[Array], Errors]  # as a function of their parameters

    def solve(self, point: Point) -> Estimate:
        """The best λ for these error parameters."""
        errors, given = self.errors(point.parameters), self.problem.response
        response = Response(_GAUSSIAN, self.data + given.offset, errors.values, given.offset, given.scale)
        return solve(replace(self.problem, response=response, weights=errors), Start(point.log_lambdas))

    def search(self, start: Point, couplings: Couplings) -> Peak:
        """Newton's method on log λ and the error parameters, once λ suits the start."""
        first = self.solve(start)
        low, high = first.penalties.limits(first.solution.gram)
        reach, point = np.full(len(start.parameters), REACH), np.append(first.rho, start.parameters)
        objective = _Objective(self, first, couplings)
        optimum = minimise(objective, point, np.append(low, -reach), np.append(high, reach))
        rho, parameters = np.split(optimum.parameters, [len(first.rho)])
        end = Point(np.log(first.penalties.lambdas(rho)), parameters)
        return Peak(end, optimum.evaluation.value, optimum.converged)


@dataclass(frozen=True, eq=False)
class _Objective:
    """Derivatives in log λ are exact, and those in the error parameters are central differences."""

    linear: LinearMixedModel
    first: Estimate
    couplings: Couplings

    def __call__(self, point: Array) -> Evaluation:
        count = len(self.first.rho)
        rho, parameters = point[:count], point[count:]
        here, steps = self._at(rho, parameters), _STEP * np.eye(len(parameters))
        sides = [(self._at(rho, parameters + step), self._at(rho, parameters - step)) for step in steps]
        above, below = np.array([(up.value, down.value) for up, down in sides]).T - here.value
        mixed = np.array([up.gradient - down.gradient for up, down in sides]) / (2 * _STEP)
        own = (above + below) / _STEP**2
        sizes, known = np.outer(*[np.sqrt(np.abs(own)) + 1e-8] * 2), self.couplings
        if known.where is None or np.abs(parameters - known.where).max() > _NEARBY:
            values = np.zeros_like(sizes)
            for i, j in combinations(range(len(steps)), 2):
                both = self._at(rho, parameters + steps[i] + steps[j]).value - here.value
                values[i, j] = values[j, i] = (both - above[i] - above[j]) / _STEP**2
            known.where, known.values = parameters, values / sizes
        return replace(
            here,
            gradient=np.append(here.gradient, (above - below) / (2 * _STEP)),
            hessian=np.block([[here.hessian, mixed.T], [mixed, np.diag(own) + known.values * sizes]]),
            edf_slopes=np.hstack([here.edf_slopes, np.zeros(mixed.T.shape)]),
        )

    @cached_property
    def _residuals(self) -> Array:
        return self.first.response.y - self.first.eta

    def _at(self, rho: Array, parameters: Array) -> Evaluation:
        matrix, penalties, problem = self.first.matrix, self.first.penalties, self.linear.problem
        errors, penalty = self.linear.errors(parameters), penalties.total(rho)
        weighted, centre = errors.times(self._residuals), self.first.solution.coefficients
        score, deviance = matrix.transposed_times(weighted), float(weighted @ self._residuals)
        solution = LeastSquares(matrix.gram(errors), centre, score, deviance).solve(penalty)
        criterion = Criterion(problem.method, problem.response.n, problem.response.scale)
        evaluation = criterion(solution, penalties, rho)
        log_determinant = errors.log_determinant - np.log(errors.values[errors.values > 0]).sum()
        return replace(evaluation, value=evaluation.value + float(log_determinant))
