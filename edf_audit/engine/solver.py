"""Fit a penalised GLM and choose its smoothing parameters."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from edf_audit.engine.aliasing import aliased_columns, shortest
from edf_audit.engine.bordered import Gram
from edf_audit.engine.columns import Term, spans_of
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.newton import TOLERANCE, Optimum, deeper_neighbour
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import Anchor, IteratedSolution, Solution, expand, working_model
from edf_audit.engine.response import Response, Working
from edf_audit.engine.search import (
    ROUGH_TOLERANCE,
    Search,
    border_first,
    least_squares,
    prediction_errors_along,
)
from edf_audit.engine.start import first_parameters
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array
from edf_audit.model.spec import Method

_SLACK = 1e-4  # in each row's deviance, for a fit that only lends its weights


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
    shape: Array | None = None
    working: Working | None = None  # at that η and shape, if the response is the same


@dataclass(frozen=True, eq=False)
class Estimate:
    problem: Problem
    matrix: ModelMatrix
    penalties: Penalties
    aliased: Array  # a mask of the coefficients that the data cannot identify
    optimum: Optimum
    response: Response  # with the estimated shape
    eta: Array

    @cached_property
    def solution(self) -> Solution:
        """The one to report."""
        solution = self.optimum.evaluation.solution.expected
        by_gcv = self.problem.method == "GCV" and self.response.family.linear
        if by_gcv and self.aliased.any() and solution.has_dense_form:
            return shortest(solution, self.problem.terms, self.aliased, self.penalties.null)
        return solution

    @property
    def working(self) -> Working | None:
        """At ``eta``, if the fit has it."""
        solution = self.optimum.evaluation.solution
        return solution.working if isinstance(solution, IteratedSolution) else None

    @property
    def criterion(self) -> float:
        """On the scale of -2 log likelihood, whatever the method."""
        return self.optimum.evaluation.value

    @property
    def rho(self) -> Array:
        return self.optimum.parameters[: self.penalties.free.shape[1]]

    @property
    def lambdas(self) -> Array:
        return self.penalties.lambdas(self.rho)


def solve(problem: Problem, start: Start, rough: bool = False) -> Estimate:
    """A ``rough`` fit of a linear model only gives another search its start."""
    response = problem.response
    if start.shape is not None and response.family.estimates_theta:
        response = response.with_shape(start.shape)
    matrix = response.matrix([term.block for term in problem.terms])
    if problem.method == "GCV":  # it often has several minima, and other weights would start nearer another
        start = replace(start, eta=None, working=None) if start.rho is None else start
    weights, pseudo_data = _first_working_model(problem, response, start)
    gram = matrix.gram(weights)
    if start.working:  # a ladder keeps all its fits, and has now had the use of these
        start.working.tables.clear()
        start.working.fisher.tables.clear()
    penalties, aliased = gather_penalties(problem.terms, problem.held, gram)

    given = np.full(len(problem.held), np.nan) if start.rho is None else start.rho
    rho = first_parameters(problem.terms, gram, penalties, given)
    afresh = not np.isfinite(given[np.isnan(penalties.held)]).all()
    squares = expand(matrix, weights, gram, pseudo_data, penalties.total(rho))
    anchor = Anchor.at(squares.centre, gram, penalties.penalised)
    search = Search(matrix, penalties, anchor)

    criterion = Criterion(problem.method, response.n, response.scale, problem.gamma, response.saturated)
    if afresh and (response.family.linear or (start.eta is not None and not response.family.extended)):
        with suppress(FitError):
            rho = border_first(squares, penalties, criterion, rho, np.isfinite(penalties.parameters(given)))
    if response.family.linear:
        by_gcv = problem.method == "GCV"
        tolerance = ROUGH_TOLERANCE if rough else TOLERANCE
        optimum = least_squares(squares, penalties, criterion, rho, tolerance, steepest_if_nonconvex=by_gcv)
        # GCV's valleys can lie close together. A given start, such as a saved fit's, stays in its own.
        along = partial(prediction_errors_along, optimum, penalties, criterion)
        if by_gcv and afresh and (beyond := deeper_neighbour(optimum, along)) is not None:
            optimum = least_squares(squares, penalties, criterion, beyond, steepest_if_nonconvex=True)
    elif problem.method == "fREML":
        optimum = search.working_models(squares, criterion, rho, response)
    else:
        working = replace(criterion, saturated=None)
        if search.long and afresh and start.eta is None:
            near = least_squares(squares, penalties, working, rho, ROUGH_TOLERANCE).parameters
            squares = search.linearised(squares, response, near, _SLACK * matrix.rows)[1]
        # The working model's λ, which takes no pass over the rows, leaves the full search little to do.
        if (search.long and afresh) or (not response.family.extended and start.eta is not None):
            rho = least_squares(squares, penalties, working, rho, ROUGH_TOLERANCE).parameters
        optimum = search.nested(squares, criterion, rho, response)

    solution = optimum.evaluation.solution
    if isinstance(solution, IteratedSolution):
        response, eta = solution.response, solution.eta
    else:
        eta = matrix.times(solution.coefficients) + response.offset
    return Estimate(problem, matrix, penalties, aliased, optimum, response, eta)


def gather_penalties(terms: Sequence[Term], held: Array, gram: Gram) -> tuple[Penalties, Array]:
    """The penalties of all terms, and the aliased columns, which only unpenalised ones can be."""
    penalties = Penalties.of(terms, held)
    aliased = aliased_columns(gram, penalties.null, terms[0].block.columns)
    return penalties.pinned(aliased, gram) if aliased.any() else penalties, aliased


def _first_working_model(problem: Problem, response: Response, start: Start) -> tuple[Weights, Array]:
    if response.family.linear:
        return problem.weights, response.y - response.offset
    return working_model(
        response, response.first_predictor() if start.eta is None else start.eta, start.working
    )
