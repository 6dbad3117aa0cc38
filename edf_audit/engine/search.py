"""The search for smoothing parameters, and for a family's shape with them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from edf_audit.engine.bordered import Bordered, Gram
from edf_audit.engine.criteria import Criterion, Evaluation
from edf_audit.engine.factorisation import BorderedCholesky
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.newton import TOLERANCE, Optimum, minimise
from edf_audit.engine.penalties import Penalties, Penalty, Roots
from edf_audit.engine.pirls import (
    Anchor,
    IteratedSolution,
    LeastSquares,
    Nearby,
    expand,
    iterate,
    working_model,
)
from edf_audit.engine.response import Response, Working
from edf_audit.engine.shape import best_shape
from edf_audit.model.frame import Array

_MAX_ROUNDS = 100
_LONG = 30_000  # rows from which passes over them are all of the cost
_LONG_TOLERANCE = 5e-3
_ROUND_TOLERANCE = 5e-3  # of one round's change in edf, summed over the coefficients
_TIGHTENING = 100  # a round's search for λ need only be so much finer than the last round's move
_SHAPE_TOLERANCE = 5e-5  # in -2 log likelihood. Cut points and an intercept close in on each other slowly
_DEAR_BORDER = 2e7  # multiply-adds to eliminate the levels
ROUGH_TOLERANCE = 0.05  # of a search that only gives another its start
_SETTLED_EXCESS = 5e-3  # in -2 log likelihood
_LOW_RANK = 400  # of a penalty; one with many levels has a cheaper factorisation than an update
_LUMPY_POWER = 1.15  # below this a Tweedie density has peaks at the multiples of its scale
_SCALE_FACTORS = np.exp(np.arange(-1.5, 1.5, 0.03))


def least_squares(
    squares: LeastSquares,
    penalties: Penalties,
    criterion: Criterion,
    rho: Array,
    tolerance: float = TOLERANCE,
    steepest_if_nonconvex: bool = False,
    floor: Array | float = -np.inf,
) -> Optimum:
    """The best λ for a quadratic deviance, with no ρ below ``floor``."""

    def objective(point: Array) -> Evaluation:
        return criterion(squares.solve(penalties.total(point)), penalties, point)

    low, high = penalties.limits(squares.gram)
    low = np.clip(floor, low, high)
    return minimise(objective, rho, low, high, tolerance, steepest_if_nonconvex=steepest_if_nonconvex)


def prediction_errors_along(
    optimum: Optimum, penalties: Penalties, criterion: Criterion, axis: int, distances: Array
) -> list[float]:
    """GCV or UBRE for a quadratic deviance, with one log λ moved from an optimum.

    That adds cUU' to S, and so takes VU(I/c + U'VU)⁻¹U'V from V, which needs no new factorisation.
    """
    point, solution = optimum.parameters, optimum.evaluation.solution
    weights = penalties.free[:, axis] * np.exp(point[axis])
    rows = np.flatnonzero(weights)
    if len(rows) > _LOW_RANK:
        return [optimum.objective(point + each * np.eye(len(point))[axis]).value for each in distances]
    root = penalties.roots.transposed_times(np.sqrt(weights)[:, None] * (np.c_[: len(weights)] == rows))
    moves, beta = solution.inverse @ root, solution.coefficients
    own, fitted, slope = root.T @ moves, moves.T @ (solution.gram @ moves), (solution.penalty @ beta) @ moves
    values = []
    for factor in np.expm1(distances):
        middle = np.linalg.inv(own + np.eye(len(rows)) / factor)
        step = middle @ (beta @ root)
        deviance = solution.deviance + float(step @ (2 * slope + fitted @ step))
        values.append(
            criterion.prediction_error(deviance, float(solution.edf.sum() - np.vdot(middle, fitted)))
        )
    return values


def border_first(
    squares: LeastSquares, penalties: Penalties, criterion: Criterion, rho: Array, known: Array
) -> Array:
    """A better start where the λ of many levels are ``known``, as they are when only other terms grow.

    While those are held the levels need eliminating only once, and the other λ cost next to nothing.
    """
    gram = squares.gram
    if not isinstance(gram, Bordered) or penalties.roots.coupled or criterion.method == "GCV":
        return rho
    border, local = gram.layout.border, gram.layout.places[0] >= 0
    own = ~penalties.free[local].any(axis=0)
    if gram.edge.size * len(border) < _DEAR_BORDER or not own.any() or not known[~own].all():
        return rho
    held = penalties.fixed + penalties.free[:, ~own] @ np.exp(rho[~own])
    factor = BorderedCholesky(gram.plus_diagonal(np.where(local, held, 1e-9 * gram.diagonal() + 1e-100)))
    pull, root = held * local * squares.centre, factor.corner.root
    half = factor.half_solve(squares.score - pull)
    deviance = squares.deviance + float(pull @ squares.centre - half[local] @ half[local])
    net = LeastSquares(root.T @ root, squares.centre[border], half[border] @ root, deviance)
    rest = replace(
        penalties, free=penalties.free[border][:, own], fixed=held[border], roots=Roots(len(border))
    )
    integrated = 0 if criterion.method == "ML" else int(local[penalties.null].sum())
    criterion, rho = (
        replace(criterion, n=criterion.n - criterion.gamma * integrated, saturated=None),
        rho.copy(),
    )
    rho[own] = least_squares(net, rest, criterion, rho[own], ROUGH_TOLERANCE).parameters
    return rho


@dataclass(frozen=True, eq=False)
class Search:
    """The search when the weights depend on the fit."""

    matrix: ModelMatrix
    penalties: Penalties
    anchor: Anchor

    @property
    def long(self) -> bool:
        return self.matrix.rows >= _LONG

    def linearised(
        self, squares: LeastSquares, response: Response, rho: Array, slack: float = 0.0
    ) -> tuple[IteratedSolution, LeastSquares]:
        """The fit at ``rho``, from that of ``squares``, and the working linear model there."""
        penalty = self.penalties.total(rho)
        first = squares.solve(penalty).coefficients
        solution = self._first_solution(response, penalty, first, squares.gram, slack).expected
        if solution.working.fisher is not solution.working:  # the family reports observed information
            beta, pearson = solution.coefficients, solution.working.score @ solution.working.residuals
            return solution, LeastSquares(solution.gram, beta, penalty @ beta, float(pearson))
        weights, data = working_model(response, solution.eta, solution.working)
        return solution, expand(self.matrix, weights, solution.gram, data, penalty)

    def nested(self, squares: LeastSquares, criterion: Criterion, rho: Array, response: Response) -> Optimum:
        """The best λ and shape, with converged coefficients at every trial."""
        if response.clipped:
            return self._clipped(squares, criterion, rho, response)
        optimum = self._descend(squares, criterion, rho, response)
        solution = cast(IteratedSolution, optimum.evaluation.solution)
        family = solution.response.family
        if family.name != "tw" or family.theta > _LUMPY_POWER or criterion.scale or criterion.method == "GCV":
            return optimum
        scales = optimum.evaluation.scale * _SCALE_FACTORS
        values = [
            solution.penalised_deviance / scale + solution.response.saturated(scale)[0] for scale in scales
        ]
        criterion = replace(criterion, last_scale=scales[np.argmin(values)])
        other = self._descend(squares, criterion, rho, solution.response)
        return other if other.converged and other.evaluation.value < optimum.evaluation.value else optimum

    def _clipped(
        self, squares: LeastSquares, criterion: Criterion, rho: Array, response: Response
    ) -> Optimum:
        """Where R raises rows' deviances to zero, mgcv has the raised total but the true total's slopes.

        So the search is repeated with the difference held fixed, until that settles.
        """
        solution = self._first_solution(response, self.penalties.total(rho), squares.centre, squares.gram)
        for turn in range(_MAX_ROUNDS):
            optimum = self._descend(squares, criterion, rho, response, solution, rough=turn == 0)
            held, solution = solution, cast(IteratedSolution, optimum.evaluation.solution)
            moved = abs(response.excess(solution.eta) - response.excess(held.eta)) / optimum.evaluation.scale
            if turn and moved < _SETTLED_EXCESS:
                return optimum
            rho = optimum.parameters
        return replace(optimum, converged=False)

    def _descend(
        self,
        squares: LeastSquares,
        criterion: Criterion,
        rho: Array,
        response: Response,
        clipped: IteratedSolution | None = None,
        rough: bool = False,
    ) -> Optimum:
        """Each trial starts from the best so far, or from ``clipped``, whose excess joins the deviance."""
        count, family, excess = len(rho), response.family, response.excess(clipped.eta) if clipped else 0.0
        best: Evaluation | None = None

        def objective(point: Array) -> Evaluation:
            nonlocal best
            trial = response.with_shape(point[count:]) if family.estimates_theta else response
            penalty = self.penalties.total(point[:count])
            if known := best.solution if best else clipped:
                beta, nearby = known.coefficients, self._nearby(best) if best else None
                solution = iterate(self.matrix, trial, penalty, self.anchor, beta, known.gram, nearby)
            else:
                first = squares.solve(penalty).coefficients
                solution = self._first_solution(trial, penalty, first, squares.gram)
            solution = replace(solution, deviance=solution.deviance + excess)
            last_scale = best.scale if best and family.name == "tw" else criterion.last_scale
            current = replace(criterion, saturated=trial.saturated, last_scale=last_scale)
            evaluation = current(solution, self.penalties, point[:count])
            if self.long:  # the rows then outweigh what the Hessian in the shape leaves out
                evaluation = replace(evaluation, inexact=evaluation.inexact[evaluation.inexact < count])
            if evaluation.value < (best.value if best else np.inf):
                best = evaluation
            return evaluation

        low, high = self.penalties.limits(squares.gram)
        tolerance = ROUGH_TOLERANCE if rough else _LONG_TOLERANCE if self.long else TOLERANCE
        if not family.estimates_theta:
            return minimise(objective, rho, low, high, tolerance, exact=criterion.method == "GCV")
        least, most = (np.full(len(family.shape), limit) for limit in family.shape_limits)
        return minimise(
            objective, np.append(rho, family.shape), np.append(low, least), np.append(high, most), tolerance
        )

    def _nearby(self, best: Evaluation) -> Nearby | None:
        """Among many rows, the last steps in λ hardly move the weights."""
        solution = cast(IteratedSolution, best.solution)
        plain = type(solution.working) is Working and not solution.response.family.estimates_theta
        if self.long and plain and best.leverage is not None and not len(best.inexact):
            return Nearby(solution.working, best.leverage)
        return None

    def working_models(
        self, squares: LeastSquares, criterion: Criterion, rho: Array, response: Response
    ) -> Optimum:
        """bam's fREML: REML on the working linear model, repeated until λ and the family's shape settle."""
        working, gain, tolerance = replace(criterion, saturated=None), 0.0, ROUGH_TOLERANCE
        for _ in range(_MAX_ROUNDS):
            solution, squares = self.linearised(squares, response, rho)
            if response.family.estimates_theta:
                best = best_shape(response, solution.eta, working.scale or squares.deviance / response.n)
                response, working, gain = best.response, replace(working, scale=best.scale), best.gain
            optimum = least_squares(squares, self.penalties, working, rho, tolerance)
            moved = np.abs(optimum.evaluation.solution.edf - solution.edf).sum()
            if settled := bool(max(moved, tolerance) < _ROUND_TOLERANCE and gain < _SHAPE_TOLERANCE):
                break
            rho, tolerance = optimum.parameters, max(moved / _TIGHTENING, TOLERANCE)
        evaluation = replace(optimum.evaluation, solution=solution)
        return Optimum(rho, evaluation, optimum.converged and settled, optimum.objective)

    def _first_solution(
        self, response: Response, penalty: Penalty, start: Array, gram: Gram, slack: float = 0.0
    ) -> IteratedSolution:
        """If the given start is infeasible, as it can be under an identity link, a constant mean serves."""

        def constant() -> Array:
            ones = Weights(np.ones(self.matrix.rows))
            level = response.level_predictor() - response.offset
            return expand(self.matrix, ones, self.matrix.gram(ones), level, penalty).centre

        return iterate(
            self.matrix, response, penalty, self.anchor, start, gram, fallback=constant, slack=slack
        )
