"""Fit a model whose errors have parameters of their own.

A Gaussian response is a linear mixed model. Any other is fitted by penalised quasi-likelihood (Breslow and
Clayton 1993): that model is fitted to the pseudo-data again and again, until the linear predictor settles.
The same iteration serves a variance that follows the fitted values, and gamm4's Laplace approximation.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.error_models.laplace import at_modes, laplace_shift
from edf_audit.engine.error_models.linear_mixed import Curvature, LinearMixedModel, Point
from edf_audit.engine.error_models.structure import ErrorStructure
from edf_audit.engine.pirls import working_model
from edf_audit.engine.response import Response
from edf_audit.engine.shape import best_shape
from edf_audit.engine.solver import Estimate, Problem
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_MAX_ROUNDS = 100
_MAX_HALVINGS = 30
_ROUGH, _SETTLED = 1e-2, 1e-5  # a round's squared move in units of the noise: for each row, and in all


@dataclass(frozen=True, eq=False)
class MixedEstimate:
    working: Estimate  # of the last linear mixed model
    parameters: Array
    response: Response  # the observed one, with the estimated shape
    eta: Array  # with the predicted random effects
    converged: bool

    @property
    def errors(self) -> Errors:
        return _errors_of(self.working)


def solve_mixed(
    problem: Problem, structure: ErrorStructure, starts: Sequence[Point], eta: Array | None, held: bool
) -> MixedEstimate:
    """If the error parameters are ``held``, they stay at the first of the ``starts``."""
    response, point, family = problem.response, starts[0], problem.response.family
    iterated = not family.linear or bool(structure.variance and structure.variance.follows_fit)
    laplace = structure.spec.function == "gamm4" and not family.linear
    searching, ready, converged = len(point.parameters) and not held, not iterated, True
    curvature, shift, given = Curvature(), np.zeros(len(response.y)), response
    for _ in range(_MAX_ROUNDS):
        before = response.first_predictor() if eta is None else eta
        weights, data = working_model(response, before)
        linear = LinearMixedModel(
            replace(problem, response=given), data - shift, structure.given(weights.values, eta)
        )
        if ready and searching:
            peak = linear.search(starts, curvature)
            point, converged, starts = peak.point, peak.converged, ()
        estimate = at_modes(linear.solve(point), data) if laplace else linear.solve(point)
        scale, first = estimate.optimum.evaluation.scale, eta is None
        eta = estimate.eta + _errors_of(estimate).predicted(data + response.offset - estimate.eta)
        if not iterated:
            break
        eta = _feasible(response, eta, before)
        moved = np.inf if first else weights.values @ (eta - before) ** 2 / scale
        if ready and moved < _SETTLED:
            break
        point = Point(np.log(estimate.lambdas), point.parameters)
        ready, starts = ready or moved < _ROUGH * response.n, [point, *starts[1:]]
        if laplace and ready:
            shift = scale * laplace_shift(estimate, _errors_of(estimate), response.working(eta).fisher)
        if family.estimates_theta:
            best = best_shape(response, eta, scale)
            response, given = best.response, replace(best.response, scale=best.scale)
    else:
        converged = False
    assert eta is not None
    return MixedEstimate(estimate, point.parameters, response, eta, converged and estimate.optimum.converged)


def _errors_of(estimate: Estimate) -> Errors:
    assert isinstance(estimate.problem.weights, Errors)
    return estimate.problem.weights


def _feasible(response: Response, eta: Array, before: Array) -> Array:
    """Under a link such as the identity a step can give impossible means, and is then shortened."""
    for _ in range(_MAX_HALVINGS):
        if np.isfinite(response.deviance(eta)):
            return eta
        eta = (eta + before) / 2
    raise FitError("the penalised quasi-likelihood iteration diverged")
