"""Fit a penalised GLM and choose its smoothing parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.engine.columns import Term
from edf_audit.engine.criteria import Criterion, Evaluation
from edf_audit.engine.linalg import Cholesky, independent_columns
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.newton import Optimum, minimise
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import IteratedSolution, LeastSquares, iterate
from edf_audit.engine.response import Response
from edf_audit.engine.start import balanced_start
from edf_audit.frame import Array
from edf_audit.spec import Method

_REACH = 36.0  # how far log λ may go from its start
_ALIASED = 1e20  # a relative penalty that holds a collinear column's coefficient at zero
_MAX_WORKING_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Problem:
    terms: tuple[Term, ...]
    response: Response
    weights: Weights  # the response's prior weights
    method: Method
    gamma: float
    held: Array  # λ for every penalty of every term, or NaN where it is to be estimated

    @property
    def spans(self) -> list[slice]:
        return spans_of([term.block.columns for term in self.terms])


@dataclass(frozen=True, eq=False)
class Start:
    """What is known from a similar fit. NaN in ``rho`` asks for the balanced start."""

    rho: Array | None = None
    eta: Array | None = None
    shape: float | None = None


@dataclass(frozen=True, eq=False)
class Estimate:
    problem: Problem
    matrix: ModelMatrix
    penalties: Penalties
    aliased: Array  # a mask of the coefficients that the data cannot identify
    optimum: Optimum
    response: Response  # with the estimated shape
    eta: Array

    @property
    def rho(self) -> Array:
        return self.optimum.parameters[: self.penalties.free.shape[1]]

    @property
    def lambdas(self) -> Array:
        lambdas = self.problem.held.copy()
        lambdas[np.isnan(lambdas)] = np.exp(self.rho)
        return lambdas


def spans_of(lengths: Sequence[int]) -> list[slice]:
    edges = np.cumsum([0, *lengths]).tolist()
    return [slice(a, b) for a, b in zip(edges, edges[1:], strict=False)]


def solve(problem: Problem, start: Start) -> Estimate:
    response = problem.response
    if start.shape is not None and response.family.estimates_theta:
        response = response.with_shape(start.shape)
    matrix = ModelMatrix([term.block for term in problem.terms])
    weights, pseudo_data = _first_working_model(problem, response, start.eta)
    gram = matrix.gram(weights)
    penalties, aliased = gather_penalties(problem.terms, problem.held, gram)

    free = np.isnan(problem.held)
    balanced = balanced_start(problem.terms, problem.spans, gram)[free] if free.any() else np.empty(0)
    rho = balanced if start.rho is None else np.where(np.isfinite(start.rho[free]), start.rho[free], balanced)
    search = _Search(matrix, penalties, balanced - _REACH, balanced + _REACH)
    squares = expand(matrix, weights, gram, pseudo_data, penalties.total(rho))

    criterion = Criterion(problem.method, response.n, response.scale, problem.gamma, response.saturated)
    if response.family.linear:
        optimum = least_squares(squares, penalties, criterion, rho)
    elif problem.method == "fREML" and not response.family.estimates_theta:
        optimum = search.working_models(squares, criterion, rho, response)
    else:
        if problem.method != "GCV" and start.rho is None and start.eta is not None:
            rough = replace(criterion, saturated=None)
            rho = least_squares(squares, penalties, rough, rho, tolerance=0.05).parameters
        optimum = search.nested(squares, criterion, rho, response)

    solution = optimum.evaluation.solution
    if isinstance(solution, IteratedSolution):
        return Estimate(problem, matrix, penalties, aliased, optimum, solution.response, solution.eta)
    eta = matrix.times(solution.coefficients) + response.offset
    return Estimate(problem, matrix, penalties, aliased, optimum, response, eta)


def gather_penalties(terms: Sequence[Term], held: Array, gram: Array) -> tuple[Penalties, Array]:
    """The penalties of all terms, and the aliased columns, which only unpenalised ones can be.

    Where a smooth and a parametric term share a direction the smooth keeps it, as in mgcv.
    """
    stacked = np.zeros((len(gram), len(held)))
    rows = spans_of([term.block.columns for term in terms])
    columns = spans_of([term.penalties.shape[1] for term in terms])
    for term, row, column in zip(terms, rows, columns, strict=True):
        stacked[row, column] = term.penalties
    free = np.isnan(held)
    penalties = Penalties(stacked[:, free], stacked[:, ~free] @ held[~free])
    null, first = penalties.null, terms[0].block.columns
    null = null[np.argsort((null > 0) & (null < first), kind="stable")]
    aliased = np.zeros(len(gram), dtype=bool)
    aliased[null] = ~independent_columns(gram[np.ix_(null, null)])
    if aliased.any():
        penalties = replace(penalties, fixed=penalties.fixed + aliased * _ALIASED * (1 + gram.diagonal()))
    return penalties, aliased


def expand(matrix: ModelMatrix, weights: Weights, gram: Array, data: Array, penalty: Array) -> LeastSquares:
    """The weighted least squares problem for ``data``, about its solution at ``penalty``."""
    centre = Cholesky(gram, penalty).solve(matrix.transposed_times(weights.values * data))
    residuals = data - matrix.times(centre)
    weighted = weights.values * residuals
    return LeastSquares(gram, centre, matrix.transposed_times(weighted), float(weighted @ residuals))


def _first_working_model(problem: Problem, response: Response, eta: Array | None) -> tuple[Weights, Array]:
    family = response.family
    if family.linear:
        return problem.weights, response.y - response.offset
    if eta is None:
        eta = family.link.predictor(family.first_mean(response.y, response.weights))
    return _working_model(response, eta)


def _working_model(response: Response, eta: Array) -> tuple[Weights, Array]:
    working = response.working(eta)
    return Weights(working.expected), eta - response.offset + working.residuals


def least_squares(
    squares: LeastSquares, penalties: Penalties, criterion: Criterion, rho: Array, tolerance: float = 5e-4
) -> Optimum:
    """The best λ for a quadratic deviance."""

    def objective(point: Array) -> Evaluation:
        return criterion(squares.solve(penalties.total(point)), penalties, point)

    return minimise(objective, rho, rho - _REACH, rho + _REACH, tolerance)


@dataclass(frozen=True, eq=False)
class _Search:
    """The search for λ, between ``low`` and ``high``, when the weights depend on the fit."""

    matrix: ModelMatrix
    penalties: Penalties
    low: Array
    high: Array

    def nested(self, squares: LeastSquares, criterion: Criterion, rho: Array, response: Response) -> Optimum:
        """Each trial λ gets converged coefficients, started from those of the best trial so far."""
        count, family = len(rho), response.family
        first = squares.solve(self.penalties.total(rho)).coefficients
        best: Evaluation | None = None

        def objective(point: Array) -> Evaluation:
            nonlocal best
            trial = response.with_shape(point[count]) if family.estimates_theta else response
            penalty = self.penalties.total(point[:count])
            if best is None:
                solution = self._first_solution(trial, penalty, first, squares.gram)
            else:
                solution = iterate(
                    self.matrix, trial, penalty, best.solution.coefficients, best.solution.gram
                )
            last_scale = best.scale if best and family.name == "tw" else None
            current = replace(criterion, saturated=trial.saturated, last_scale=last_scale)
            evaluation = current(solution, self.penalties, point[:count])
            if best is None or evaluation.value < best.value:
                best = evaluation
            return evaluation

        if not family.estimates_theta:
            return minimise(objective, rho, self.low, self.high)
        low, high = family.shape_limits
        return minimise(
            objective, np.append(rho, family.shape), np.append(self.low, low), np.append(self.high, high)
        )

    def working_models(
        self, squares: LeastSquares, criterion: Criterion, rho: Array, response: Response
    ) -> Optimum:
        """bam's fREML: REML on the working linear model, repeated until λ settles."""
        working = replace(criterion, saturated=None)
        beta, before = squares.centre, None
        for _ in range(_MAX_WORKING_ROUNDS):
            penalty = self.penalties.total(rho)
            solution = self._first_solution(response, penalty, beta, squares.gram).expected
            weights, data = _working_model(response, solution.eta)
            squares = expand(self.matrix, weights, solution.gram, data, penalty)
            optimum = least_squares(squares, self.penalties, working, rho)
            before, rho, beta = rho, optimum.parameters, solution.coefficients
            if (rho == before).all():
                break
        evaluation = replace(optimum.evaluation, solution=solution)
        return Optimum(rho, evaluation, optimum.converged and bool((rho == before).all()))

    def _first_solution(
        self, response: Response, penalty: Array, start: Array, gram: Array
    ) -> IteratedSolution:
        """If the given start is infeasible, as it can be under an identity link, a constant mean serves."""
        if not np.isfinite(response.deviance(self.matrix.times(start) + response.offset)):
            ones = Weights(np.ones(self.matrix.rows))
            level = response.family.link.predictor(
                np.array([np.average(response.y, weights=response.weights)])
            )
            flat = expand(self.matrix, ones, self.matrix.gram(ones), level - response.offset, penalty)
            start = flat.centre
        return iterate(self.matrix, response, penalty, start, gram)
