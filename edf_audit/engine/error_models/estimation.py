"""Estimate an error model's parameters together with the smoothing parameters.

A Gaussian response is a linear mixed model, whose ML or REML criterion is that of independent errors with
their precision in place of the weights, plus the log-determinant of their covariance (Wood 2017, section
6.8). Any other response is fitted by penalised quasi-likelihood (Breslow and Clayton 1993): the same model
is fitted to the pseudo-data again and again, until the linear predictor settles.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from edf_audit.engine.criteria import Criterion, Evaluation
from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.error_models.structure import REACH, ErrorStructure
from edf_audit.engine.likelihoods.families import Family
from edf_audit.engine.likelihoods.links import LINKS
from edf_audit.engine.newton import Optimum, minimise
from edf_audit.engine.pirls import expand, working_model
from edf_audit.engine.response import Response
from edf_audit.engine.solver import Estimate, Problem, Start, solve
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_MAX_ROUNDS = 100
_MAX_HALVINGS = 30
_ROUGH, _SETTLED = 1e-2, 1e-5  # a round's squared move in units of the noise: for each row, and in all
_STEP = 0.005  # for differences in the error parameters
_NEARBY = 0.5  # how far the parameters move before the Hessian's couplings are measured again
_GAUSSIAN = Family("gaussian", LINKS["identity"])


@dataclass(frozen=True, eq=False)
class ErrorStart:
    rho: Array | None  # as in Start
    parameters: Array
    held: bool = False


@dataclass(frozen=True, eq=False)
class MixedEstimate:
    working: Estimate  # of the last linear mixed model, whose weights are ``errors``
    errors: Errors
    parameters: Array
    response: Response  # the observed one, with the estimated shape
    eta: Array  # with the predicted random effects
    converged: bool


def solve_mixed(
    problem: Problem, structure: ErrorStructure, starts: Sequence[ErrorStart], eta: Array | None = None
) -> MixedEstimate:
    """The likelihood may have one peak for a rough curve and another for strong correlation.

    So the search is run from each of the ``starts``, and the highest peak is kept.
    """
    response, current = problem.response, starts[0]
    iterated = not response.family.linear or bool(structure.variance and structure.variance.follows_fit)
    searching = len(current.parameters) and not current.held
    ready, converged, couplings = not iterated, True, _Couplings()
    for _ in range(_MAX_ROUNDS):
        linear = _LinearModel.at(replace(problem, response=response), structure, eta)
        if ready and searching:
            optimum, estimate = min(
                (linear.search(start, couplings) for start in starts), key=lambda end: end[0].evaluation.value
            )
            count, converged = len(estimate.rho), optimum.converged
            rho = np.log(estimate.lambdas)
            rho[np.isnan(problem.held)] = optimum.parameters[:count]
            current = ErrorStart(rho, optimum.parameters[count:])
            starts = [current]
        errors = linear.errors(current.parameters)
        estimate = linear.solve(errors, current.rho)
        before, eta = eta, estimate.eta + errors.predicted(linear.data - estimate.eta + response.offset)
        if not iterated:
            break
        eta = _feasible(response, eta, linear.eta)
        moved = np.inf if before is None else linear.weights @ (eta - before) ** 2
        moved /= estimate.optimum.evaluation.scale
        if ready and moved < _SETTLED:
            break
        current = ErrorStart(np.log(estimate.lambdas), current.parameters)
        ready, starts = ready or moved < _ROUGH * response.n, [current, *starts[1:]]
        if response.family.estimates_theta:
            response = _best_shape(response, eta, estimate.optimum.evaluation.scale)
    else:
        converged = False
    assert eta is not None
    converged = converged and estimate.optimum.converged
    return MixedEstimate(estimate, errors, current.parameters, response, eta, converged)


@dataclass(frozen=True, eq=False)
class _LinearModel:
    """The pseudo-data and weights at ``eta``, and their errors as a function of the parameters."""

    problem: Problem
    eta: Array
    weights: Array
    data: Array
    errors: Callable[[Array], Errors]

    @staticmethod
    def at(problem: Problem, structure: ErrorStructure, fitted: Array | None) -> _LinearModel:
        response = problem.response
        eta = response.first_predictor() if fitted is None else fitted
        weights, data = working_model(response, eta)
        return _LinearModel(problem, eta, weights.values, data, structure.given(weights.values, fitted))

    def solve(self, errors: Errors, rho: Array | None) -> Estimate:
        observed = self.problem.response
        response = Response(
            _GAUSSIAN, self.data + observed.offset, errors.values, observed.offset, observed.scale
        )
        return solve(replace(self.problem, response=response, weights=errors), Start(rho))

    def search(self, start: ErrorStart, couplings: _Couplings) -> tuple[Optimum, Estimate]:
        """Newton's method on log λ and the error parameters, once λ suits the start."""
        first = self.solve(self.errors(start.parameters), start.rho)
        low, high = first.penalties.limits(first.solution.gram)
        reach = np.full(len(start.parameters), REACH)
        point = np.append(first.rho, start.parameters)
        objective = _Objective(self, first, couplings)
        return minimise(objective, point, np.append(low, -reach), np.append(high, reach)), first


@dataclass(eq=False)
class _Couplings:
    """The error parameters' mixed second derivatives over their own, and where they were measured."""

    where: Array | None = None
    values: Array | None = None


@dataclass(frozen=True, eq=False)
class _Objective:
    """Derivatives in log λ are exact, and those in the error parameters are central differences."""

    linear: _LinearModel
    first: Estimate
    couplings: _Couplings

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

    def _at(self, rho: Array, parameters: Array) -> Evaluation:
        matrix, penalties, problem = self.first.matrix, self.first.penalties, self.linear.problem
        errors, penalty = self.linear.errors(parameters), penalties.total(rho)
        solution = expand(matrix, errors, matrix.gram(errors), self.linear.data, penalty).solve(penalty)
        criterion = Criterion(problem.method, problem.response.n, problem.response.scale)
        evaluation = criterion(solution, penalties, rho)
        log_determinant = errors.log_determinant - np.log(errors.values[errors.values > 0]).sum()
        return replace(evaluation, value=evaluation.value + float(log_determinant))


def _feasible(response: Response, eta: Array, before: Array) -> Array:
    """Under a link such as the identity a step can give impossible means, and is then shortened."""
    for _ in range(_MAX_HALVINGS):
        if np.isfinite(response.deviance(eta)):
            return eta
        eta = (eta + before) / 2
    raise FitError("the penalised quasi-likelihood iteration diverged")


def _best_shape(response: Response, eta: Array, scale: float) -> Response:
    """By maximum likelihood at these means, with the scale if that is unknown, as ?bam describes."""
    from scipy.optimize import minimize

    def misfit(point: Array) -> float:
        trial, phi = response.with_shape(point[:-1]), response.scale or float(np.exp(point[-1]))
        return trial.deviance(eta) / phi + trial.saturated(phi)[0]

    family = response.family
    bounds = [*[family.shape_limits] * len(family.shape), (None, None)]
    return response.with_shape(minimize(misfit, np.append(family.shape, np.log(scale)), bounds=bounds).x[:-1])
