"""From penalised quasi-likelihood to the Laplace approximation, by which gamm4 fits other families.

Both have the log-determinant D of the information in the random effects and the smooths. PQL ignores that D
moves with the working weights w. To first order it moves by c'η, where c = h·dw/dη and h holds each row's
variance of η, given the unpenalised coefficients. Adding c'η to the weighted sum of squares is the same as
lowering the pseudo-data by δ = c / 2w, but for a term in δ², which is left out. Breslow and Lin (1995) make
a correction of the same order.
"""

from __future__ import annotations

from dataclasses import replace

from edf_audit.engine.error_models.dependence import Errors
from edf_audit.engine.factorisation import Factor, factorise
from edf_audit.engine.response import Working
from edf_audit.engine.solver import Estimate
from edf_audit.model.frame import Array


def laplace_shift(estimate: Estimate, errors: Errors, working: Working) -> Array:
    """δ at a scale of 1."""
    columns = estimate.matrix.dense()
    spread = _given_unpenalised(estimate).half_solve((columns - errors.predicted(columns)).T)
    variances = (spread**2).sum(axis=0) + errors.prediction_variances()
    return variances * working.drift / (2 * working.weights)


def at_modes(shifted: Estimate, data: Array) -> Estimate:
    """The unpenalised coefficients of the fit to shifted data, and the others' modes for ``data``."""
    problem, matrix, evaluation = shifted.problem, shifted.matrix, shifted.optimum.evaluation
    response = replace(problem.response, y=data + problem.response.offset)
    score = matrix.transposed_times(problem.weights.times(response.y - problem.response.y))
    step = _given_unpenalised(shifted).solve(score)
    solution = replace(evaluation.solution, coefficients=evaluation.solution.coefficients + step)
    return replace(
        shifted,
        problem=replace(problem, response=response),
        optimum=replace(shifted.optimum, evaluation=replace(evaluation, solution=solution)),
        response=response,
        eta=shifted.eta + matrix.times(step),
    )


def _given_unpenalised(estimate: Estimate) -> Factor:
    solution = estimate.solution
    return factorise(solution.gram, solution.penalty.pinned(~estimate.penalties.penalised, solution.gram))
