"""A fit's working linear model, on which other basis dimensions and error models are tried cheaply.

With the working weights and pseudo-data held fixed, any choice of k is a Gaussian problem. Values are
-2 REML, shifted so that they do not depend on how the unpenalised columns are scaled; so they can be compared
across k.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from edf_audit.engine.bordered import Gram
from edf_audit.engine.columns import Term, spans_of
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.factorisation import BorderedCholesky, factorise
from edf_audit.engine.groups import GroupedMatrix, level_count
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import IteratedSolution, LeastSquares, Solution, working_model
from edf_audit.engine.profile import (
    TOLERANCE,
    Scan,
    TermOptimum,
    net_squares,
    null_volume,
    scan_term,
    search_wide_term,
)
from edf_audit.engine.response import Working
from edf_audit.engine.search import least_squares
from edf_audit.engine.solver import gather_penalties
from edf_audit.engine.start import first_parameters
from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.model.frame import Array
from edf_audit.model.spec import ErrorSpec, Size
from edf_audit.model.spec.family import OF_EVENTS

_MANY_LEVELS = 10  # from which a smooth with a curve for each level is too wide to scan
_DEAR_COLUMNS, _LOOSEST = 150, 8  # beyond so many, the tolerance grows with them, up to so many times


@dataclass(frozen=True, eq=False)
class WorkingFit:
    """All λ selected for one set of terms. Position i is smooth i."""

    sizes: tuple[Size, ...]
    parametric: Term
    terms: tuple[Term, ...]
    lambdas: tuple[Array, ...]
    scale: float
    value: float
    matrix: ModelMatrix
    score: Array  # X'Wy
    penalties: Penalties
    solution: Solution
    profiles: dict[tuple[int, Size], SmoothAtK] = field(default_factory=dict)
    screened: dict[tuple[int, int, bool], bool] = field(default_factory=dict)  # see searching.screen

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of([term.block.columns for term in (self.parametric, *self.terms)])[1:]

    @cached_property
    def edf(self) -> list[float]:
        return [float(self.solution.edf[span].sum()) for span in self.spans]

    @property
    def edf_total(self) -> float:
        return float(self.solution.edf.sum())

    @cached_property
    def values(self) -> Array:
        """The fitted linear predictor."""
        return self.matrix.times(self.solution.coefficients)

    @cached_property
    def whitened_score(self) -> Array:
        """R'⁻¹X'Wy, where X'WX + S = R'R."""
        return self.solution.factor.half_solve(self.score)

    def smooth_values(self, index: int) -> Array:
        """One smooth at the rows of the data."""
        return self.terms[index].block.times(self.solution.coefficients[self.spans[index]])

    def held_but(self, index: int, free: int = 0) -> Array:
        """λ for every penalty, with ``free`` unknown ones in place of a smooth's."""
        ridge = np.ones(self.parametric.penalties.shape[1])
        return np.concatenate([ridge, *self.lambdas[:index], [np.nan] * free, *self.lambdas[index + 1 :]])


@dataclass(frozen=True, eq=False)
class SmoothAtK:
    """One smooth at some k and its best λ, with the others integrated out at their own.

    The criteria are comparable between the profiles of one smooth in one working fit.
    """

    size: Size
    term: Term
    value: float  # -2 REML
    risk: float  # Mallows's estimate of the prediction error, which is AIC at a known scale
    edf: float
    lambdas: Array
    coefficients: Array
    noise: float  # the scale, times gamma
    scan: Scan | None  # None for a smooth with a curve for each of many levels


@dataclass(frozen=True, eq=False)
class _Others:
    """All terms but one. ``absorb`` takes X'WB to a matrix T with T'T = B'WX(X'WX + S)⁻¹X'WB."""

    matrix: ModelMatrix
    columns: Array  # where those of ``matrix`` are in the fit
    absorb: Callable[[Array], Array]
    score: Array  # T for the data
    explained: float  # of y'Wy


def _tempered(fit: Fit) -> Working | None:
    """Where a few rare events would pass for detail that a large basis could follow."""
    response, working = fit.estimate.response, fit.estimate.working
    if (
        not (response.family.name in OF_EVENTS and response.scale and working)
        or fit.spec.errors != ErrorSpec()
    ):
        return None
    single = (np.abs(working.score) <= 1) | ((response.y <= 1) & (response.weights <= 1))
    tempered = working.fisher.tempered(single)
    return None if tempered is working.fisher else tempered


class WorkingModel:
    def __init__(self, model: Model, data: Array, weights: Weights, scale: float | None) -> None:
        self.model, self.data, self.weights, self.scale = model, data, weights, scale
        self.n = int(np.count_nonzero(weights.values))
        self._weighted = weights.times(data)
        self._total = float(self._weighted @ data)
        self._known: dict[tuple[Term, ...], tuple[ModelMatrix, Gram]] = {}
        self._others: dict[WorkingFit, dict[int, _Others]] = {}  # only the latest fit's
        self._lone: dict[Term, tuple[TermOptimum, Scan]] = {}  # an only smooth's scans, which serve every fit

    @classmethod
    def at(cls, model: Model, fit: Fit, earlier: WorkingModel | None = None) -> WorkingModel:
        """``earlier`` is that of another fit of the model, whose work is kept if it is the same problem."""
        estimate, solution = fit.estimate, fit.solution
        response, terms = estimate.response, estimate.problem.terms
        tempered = _tempered(fit)
        weights, data = working_model(response, estimate.eta, tempered) if tempered else fit.working
        # Pearson residuals of data that are mostly zeros say little about a Tweedie scale.
        scale = fit.scale if response.family.name == "tw" else response.scale
        level = solution.coefficients[: terms[0].block.columns] * ~terms[0].penalties.any(axis=1)
        working = cls(model, data - terms[0].block.times(level), weights, scale)
        exact = not isinstance(solution, IteratedSolution) or solution.working.fisher is solution.working
        if exact and not tempered:
            working._known[terms] = estimate.matrix, solution.gram
        if earlier and earlier.weights is weights and response.family.linear:
            working._lone = earlier._lone
        return working

    def terms(self, sizes: Sequence[Size]) -> tuple[Term, ...]:
        """The parametric term, and then the smooths."""
        return self.model.terms(self.model.designer.design(sizes))

    def fit(self, sizes: Sequence[Size], start: Sequence[Array | None] = ()) -> WorkingFit:
        """``start`` gives λ for the first smooths."""
        terms = self.terms(sizes)
        matrix, squares = self._squares(terms)
        penalties, _ = gather_penalties(terms, self.model.held(terms), squares.gram)
        counts = spans_of([term.penalties.shape[1] for term in terms])[1:]
        given = np.full(len(penalties.held), np.nan)
        for span, lambdas in zip(counts, start, strict=False):
            if lambdas is not None:
                given[span] = np.log(np.maximum(lambdas, 1e-300))
        rho = first_parameters(terms, squares.gram, penalties, given)
        tolerance = TOLERANCE * float(np.clip(len(squares.score) / _DEAR_COLUMNS, 1, _LOOSEST))
        optimum = least_squares(squares, penalties, self._criterion(0), rho, tolerance)
        best, found = optimum.evaluation, penalties.lambdas(optimum.parameters)
        return WorkingFit(
            tuple(sizes),
            terms[0],
            terms[1:],
            tuple(found[span] for span in counts),
            best.scale,
            best.value - null_volume(squares.gram, penalties),
            matrix,
            squares.score,
            penalties,
            best.solution,
        )

    def refit(self, fit: Fit) -> WorkingFit:
        """At a fit's sizes, starting from its λ."""
        return self.fit(fit.sizes, [np.array(lambdas) for lambdas in fit.sp])

    def residuals(self, fit: WorkingFit) -> Array:
        """On the scale of the linear predictor."""
        return self.data - fit.values

    def predictor(self, term: Term, coefficients: Array) -> Array:
        """One term's part of the linear predictors, laid out as the data are."""
        return self._matrix([term]).times(coefficients)

    def net_square(self, fit: WorkingFit, index: int, values: Array) -> float:
        """The weighted sum of squares of ``values``, less what the terms other than a smooth can take up."""
        others, weighted = self._others_than(fit, index), self.weights.times(values)
        absorbed = others.absorb(others.matrix.transposed_times(weighted)[:, None])
        return float(values @ weighted - (absorbed**2).sum())

    def leverage(self, fit: WorkingFit) -> Array:
        """w_i x_i'(X'WX + S)⁻¹x_i, which for independent errors is the diagonal of the hat matrix."""
        return self.weights.values * fit.matrix.quadratic(fit.solution.inverse)

    def profile(self, fit: WorkingFit, index: int, size: Size) -> SmoothAtK:
        """Smooth ``index`` at ``size``, in place of the one in ``fit``."""
        if (index, size) not in fit.profiles:
            term = self.model.term(index, (*fit.sizes[:index], size, *fit.sizes[index + 1 :]))
            if level_count(fit.terms[index].block) >= _MANY_LEVELS:
                found, scan = self._search(fit, index, term), None
            else:
                known = self._lone if len(fit.terms) == 1 else {}
                found, scan = known[term] = known.get(term) or self._scan(fit, index, term)
            noise = fit.scale * self.model.spec.gamma
            risk = found.deviance / noise + 2 * found.edf
            fit.profiles[index, size] = SmoothAtK(
                size, term, found.value, risk, found.edf, found.lambdas, found.coefficients, noise, scan
            )
        return fit.profiles[index, size]

    def _criterion(self, integrated: int) -> Criterion:
        gamma = self.model.spec.gamma
        return Criterion("REML", self.n - gamma * integrated, self.scale, gamma)

    def _matrix(self, terms: Sequence[Term]) -> ModelMatrix:
        return self.model.target.matrix([term.block for term in terms])

    def _squares(self, terms: tuple[Term, ...]) -> tuple[ModelMatrix, LeastSquares]:
        if terms not in self._known:
            matrix = self._matrix(terms)
            self._known = {**dict([*self._known.items()][:1]), terms: (matrix, matrix.gram(self.weights))}
        matrix, gram = self._known[terms]
        score = matrix.transposed_times(self._weighted)
        return matrix, LeastSquares(gram, np.zeros(len(gram)), score, self._total)

    def _search(self, fit: WorkingFit, index: int, term: Term) -> TermOptimum:
        """Integrating the others out would tie the levels together, so they stay in, with their λ held."""
        terms = (fit.parametric, *fit.terms[:index], term, *fit.terms[index + 1 :])
        squares, held = self._squares(terms)[1], fit.held_but(index, term.penalties.shape[1])
        penalties, _ = gather_penalties([replace(each, link=None) for each in terms], held, squares.gram)
        if term is fit.terms[index]:
            rho = np.log(np.maximum(fit.lambdas[index], 1e-300))
        else:
            rho = first_parameters(terms, squares.gram, penalties, np.full(len(held), np.nan))
        first = fit.spans[index].start
        return search_wide_term(
            term, squares, penalties, self._criterion(0), rho, slice(first, first + term.block.columns)
        )

    def _others_than(self, fit: WorkingFit, index: int) -> _Others:
        known = self._others.get(fit, {})
        self._others = {fit: known}
        if index not in known:
            span = fit.spans[index]
            few = len(fit.score) < 3 * (span.stop - span.start)
            known[index] = (self._refactorised if few else self._downdated)(fit, index)
        return known[index]

    def _scan(self, fit: WorkingFit, index: int, term: Term) -> tuple[TermOptimum, Scan]:
        others, matrix = self._others_than(fit, index), self._matrix([term])
        if term is fit.terms[index]:
            gram, columns = fit.solution.gram, np.arange(fit.spans[index].start, fit.spans[index].stop)
            own, products = gram[np.ix_(columns, columns)], gram[np.ix_(others.columns, columns)]
        else:
            own, products = np.asarray(matrix.gram(self.weights)), others.matrix.cross(matrix, self.weights)
        absorbed = others.absorb(products)
        score = matrix.transposed_times(self._weighted) - others.score @ absorbed
        squares = net_squares(own, absorbed, score, max(self._total - others.explained, 1e-14 * self._total))
        integrated = len(fit.penalties.null) - int((~fit.penalties.penalised[fit.spans[index]]).sum())
        return scan_term(term, own.diagonal(), squares, self._criterion(integrated))

    def _refactorised(self, fit: WorkingFit, index: int) -> _Others:
        terms = (fit.parametric, *fit.terms[:index], *fit.terms[index + 1 :])
        keep = np.delete(np.arange(len(fit.score)), fit.spans[index])
        gram = fit.solution.gram[np.ix_(keep, keep)]
        penalties, _ = gather_penalties(terms, fit.held_but(index), gram)
        factor = factorise(gram, penalties.total(np.empty(0)))
        score = factor.half_solve(fit.score[keep])
        return _Others(self._matrix(terms), keep, factor.half_solve, score, float(score @ score))

    def _downdated(self, fit: WorkingFit, index: int) -> _Others:
        """From the whole factor R: the others' inverse is R⁻¹(I - QQ')R'⁻¹, where Q is an orthonormal basis
        of the term's columns of R'⁻¹. A smooth of one ``by`` level reaches only that level and the border.
        """
        matrix, factor, span = fit.matrix, fit.solution.factor, fit.spans[index]
        columns = np.arange(len(fit.score))
        half_solve: Callable[[Array], Array] = factor.half_solve
        if isinstance(matrix, GroupedMatrix) and isinstance(factor, BorderedCholesky):
            group = matrix.group_of(fit.terms[index].block)
            if group is not None:
                (columns, matrix), half_solve = (
                    matrix.around_group(group),
                    partial(factor.group_half_solve, group),
                )
        own = (columns >= span.start) & (columns < span.stop)
        reach: Array | slice = slice(None)
        if isinstance(factor, BorderedCholesky) and np.isin(columns[own], factor.layout.border).all():
            reach = np.flatnonzero(np.isin(columns, factor.layout.border))
            units = factor.corner.half_solve(1.0 * (columns[reach, None] == columns[own]))
        else:
            units = half_solve(1.0 * (columns[:, None] == columns[own]))
        basis = np.linalg.qr(units)[0]

        def absorb(products: Array) -> Array:
            products[own] = 0
            whitened = half_solve(products)
            whitened[reach] -= basis @ (basis.T @ whitened[reach])
            return whitened

        whole, score = fit.whitened_score, fit.whitened_score[columns]
        explained = float(whole @ whole - np.sum((score[reach] @ basis) ** 2))
        return _Others(matrix, columns, absorb, score, explained)
