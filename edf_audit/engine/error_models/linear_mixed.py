"""A linear mixed model: ML or REML for the smoothing parameters and the error parameters together.

The criterion is that of independent errors, with the precision in place of the weights, plus the
log-determinant of the errors' covariance (Pinheiro and Bates 2000, section 5.1).
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from edf_audit.engine.criteria import Criterion, Evaluation
from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.error_models.structure import REACH
from edf_audit.engine.likelihoods.families import Family
from edf_audit.engine.likelihoods.links import LINKS
from edf_audit.engine.newton import Optimum, minimise
from edf_audit.engine.pirls import LeastSquares, Solution
from edf_audit.engine.response import Response
from edf_audit.engine.solver import Estimate, Problem, Start, solve
from edf_audit.model.frame import Array

_STEP = 1e-3  # for differences in the error parameters
_NEARBY, _REUSES = 0.3, 3  # how far and how often they move before their curvature is measured again
_BARELY = 0.02  # a move too short for that, however often it has served
_PATIENCE = 8  # trials, after which a search is on a ridge, and needs the curvature anew at every step
_ROUGHER, _CURVED = 2.0, 0.1  # in one smooth's edf
_STRAIGHT = 0.01  # in edf for each unit of log λ
_GAUSSIAN = Family("gaussian", LINKS["identity"])


@dataclass(frozen=True, eq=False)
class Point:
    log_lambdas: Array | None  # for every penalty; None asks for the usual start
    parameters: Array  # of the errors


@dataclass(frozen=True, eq=False)
class Peak:
    point: Point
    converged: bool


@dataclass(eq=False)
class Curvature:
    """The second derivatives in the error parameters, and where they were measured."""

    where: Array | None = None
    uses: int = 0
    values: Array = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class LinearMixedModel:
    problem: Problem  # whose response gives the offset and the scale
    data: Array  # less the offset
    errors: Callable[[Array], Errors]  # as a function of their parameters

    def solve(self, point: Point, rough: bool = False) -> Estimate:
        """The best λ for these error parameters."""
        errors, given = self.errors(point.parameters), self.problem.response
        response = Response(_GAUSSIAN, self.data + given.offset, errors.values, given.offset, given.scale)
        problem = replace(self.problem, response=response, weights=errors)
        return solve(problem, Start(point.log_lambdas), rough)

    def search(self, starts: Sequence[Point], curvature: Curvature) -> Peak:
        """Newton's method on log λ and the error parameters, once λ suits the start.

        The likelihood may have one peak for strong correlation and another for a rough curve. So the search
        is repeated from a further start if some smooth is rougher there, and the higher peak is kept. A
        smooth that was shrunk to a line under the first errors cannot leave that plateau, so it starts anew.
        """
        first = self.solve(starts[0], rough=True)
        best, count = self._climb(first, starts[0], curvature), len(first.rho)
        for start in starts[1:]:
            best = self._higher(best, start, curvature, _ROUGHER)
        afresh = [start.parameters for start in starts if start.log_lambdas is None]
        tried = any(np.abs(best.parameters[count:] - each).max() < _BARELY for each in afresh)
        if not tried and (best.evaluation.edf_slopes.diagonal() < _STRAIGHT).any():
            best = self._higher(best, Point(None, best.parameters[count:]), curvature, _CURVED)
        rho, parameters = np.split(best.parameters, [count])
        return Peak(Point(np.log(first.penalties.lambdas(rho)), parameters), best.converged)

    def _higher(self, best: Optimum, start: Point, curvature: Curvature, margin: float) -> Optimum:
        """The second climb is given up once it is plainly on the slope of the same peak."""
        other, edf = self.solve(start, rough=True), self._edf(best.evaluation.solution)
        if (self._edf(other.solution) <= edf + margin).all():
            return best

        def joined(point: Array, here: Evaluation) -> bool:
            near = (np.abs(point - best.parameters)[len(other.rho) :] < _NEARBY).all()
            alike = (np.abs(self._edf(here.solution) - edf) < margin).all()
            return bool(near and alike and here.value > best.evaluation.value)

        return min(best, self._climb(other, start, curvature, joined), key=lambda end: end.evaluation.value)

    def _climb(
        self,
        first: Estimate,
        start: Point,
        curvature: Curvature,
        abandon: Callable[[Array, Evaluation], bool] | None = None,
    ) -> Optimum:
        low, high = first.penalties.limits(first.solution.gram)
        reach, point = np.full(len(start.parameters), REACH), np.append(first.rho, start.parameters)
        objective = _Objective(self, first, curvature)
        return minimise(objective, point, np.append(low, -reach), np.append(high, reach), abandon=abandon)

    def _edf(self, solution: Solution) -> Array:
        return np.array([solution.edf[span].sum() for span in self.problem.spans])


@dataclass(frozen=True, eq=False)
class _Objective:
    """Derivatives in log λ are exact, and those in the error parameters are differences."""

    linear: LinearMixedModel
    first: Estimate
    curvature: Curvature
    _calls: Iterator[int] = field(default_factory=itertools.count)

    def __call__(self, point: Array) -> Evaluation:
        count = len(self.first.rho)
        rho, parameters = point[:count], point[count:]
        here, steps = self._at(rho, parameters), _STEP * np.eye(len(parameters))
        sides, known = [self._at(rho, parameters + step) for step in steps], self.curvature
        rises = np.array([side.value for side in sides]) - here.value
        slopes = _slopes(sides, here)
        known.uses += 1
        moved = np.inf if known.where is None else np.abs(parameters - known.where).max()
        if next(self._calls) >= _PATIENCE or moved > (_BARELY if known.uses > _REUSES else _NEARBY):
            opposite = [self._at(rho, parameters - step) for step in steps]
            second = np.diag(rises + [side.value - here.value for side in opposite])
            slopes = (slopes - _slopes(opposite, here)) / 2
            for i, j in itertools.combinations(range(len(steps)), 2):
                both = self._at(rho, parameters + steps[i] + steps[j]).value - here.value
                second[i, j] = second[j, i] = both - rises[i] - rises[j]
            known.where, known.uses, known.values = parameters, 0, second / _STEP**2
        mixed, edf_slopes = np.split(slopes, [count], axis=1)
        return replace(
            here,
            gradient=np.append(here.gradient, rises / _STEP - known.values.diagonal() * _STEP / 2),
            hessian=np.block([[here.hessian, mixed.T], [mixed, known.values]]),
            edf_slopes=np.hstack([here.edf_slopes, edf_slopes.T]),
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
        return replace(evaluation, value=evaluation.value + errors.whole_log_determinant)


def _slopes(sides: Sequence[Evaluation], here: Evaluation) -> Array:
    """Of the gradient in log λ, and then of the edf, on which λ and the errors can offset each other."""
    first, *others = (np.append(each.gradient, each.shrinkage) for each in (here, *sides))
    return (np.array(others) - first) / _STEP
