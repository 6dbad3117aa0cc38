"""A fit's working linear model, on which other basis dimensions and error models are tried cheaply.

With the working weights and pseudo-data held fixed, any choice of k is a Gaussian problem whose
cross-products are put together from pairs of terms, each computed once. Values are -2 REML, shifted so
that they do not depend on how the unpenalised columns are scaled; so they can be compared across k.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edf_audit.engine.columns import Term
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.edf import coefficient_edf
from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalties
from edf_audit.engine.pirls import IteratedSolution, LeastSquares, Solution, working_model
from edf_audit.engine.search import least_squares
from edf_audit.engine.solver import gather_penalties, spans_of
from edf_audit.engine.spectrum import Spectrum
from edf_audit.engine.start import first_parameters
from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model
from edf_audit.model.frame import Array
from edf_audit.model.spec import Size

_SCAN = np.arange(-22, 32, 0.25)  # log λ, about its centre
_TOLERANCE = 0.02  # in edf and in -2 REML: enough to compare values that matter from 2 upward
_VAGUE = 1e-11  # a relative ridge on a term that the others may span


@dataclass(frozen=True, eq=False)
class WorkingFit:
    """All λ selected for one set of terms. Position i is smooth i; an extra term comes after the smooths."""

    sizes: tuple[Size, ...]
    parametric: Term
    terms: tuple[Term, ...]
    lambdas: tuple[Array, ...]
    penalties: Penalties
    solution: Solution
    scale: float
    value: float
    profiles: dict[tuple[int, Size], SmoothAtK] = field(default_factory=dict)
    others: dict[int, _Others] = field(default_factory=dict)

    @cached_property
    def spans(self) -> list[slice]:
        return spans_of([term.block.columns for term in (self.parametric, *self.terms)])[1:]

    @cached_property
    def edf(self) -> list[float]:
        each = coefficient_edf(self.solution)
        return [float(each[span].sum()) for span in self.spans]

    @cached_property
    def edf_total(self) -> float:
        return float(coefficient_edf(self.solution).sum())

    def smooth_values(self, index: int) -> Array:
        """One smooth at the rows of the data."""
        return self.terms[index].block.times(self.solution.coefficients[self.spans[index]])


@dataclass(frozen=True, eq=False)
class SmoothAtK:
    """One smooth at some k and its best λ, with the others integrated out at their own.

    The criteria are comparable between the profiles of one smooth in one trial.
    """

    index: int
    sizes: tuple[Size, ...]  # of every smooth
    term: Term
    value: float  # -2 REML
    risk: float  # Mallows's estimate of the prediction error, which is AIC at a known scale
    aic: float  # with the scale estimated afresh, as users know it
    edf: float
    lambdas: Array
    coefficients: Array
    noise: float  # the scale, times gamma
    others: _Others
    squares: LeastSquares  # its own problem
    spectrum: Spectrum  # with all of its λ moving together
    components: Array
    shares: Array  # of each component that the fit keeps

    @property
    def size(self) -> Size:
        return self.sizes[self.index]


@dataclass(frozen=True, eq=False)
class NetProducts:
    """Products of further columns Z under P = W - WX(X'WX + S)⁻¹X'W, where X holds all terms but one."""

    gram: Array  # Z'PZ
    cross: Array  # B'PZ, for the columns B of the smooth that is left out of X
    score: Array  # Z'Py


@dataclass(frozen=True, eq=False)
class _Others:
    terms: tuple[Term, ...]
    factor: Cholesky
    score: Array  # R'⁻¹ X'Wy
    null_dim: int


class WorkingModel:
    def __init__(self, model: Model, data: Array, weights: Weights, scale: float | None) -> None:
        self.model, self.data, self.weights, self.scale = model, data, weights, scale
        self.n = int(np.count_nonzero(weights.values))
        self._weighted = weights.times(data)
        self._total = float(self._weighted @ data)
        self._matrices: dict[Term, ModelMatrix] = {}
        self._scores: dict[Term, Array] = {}
        self._crosses: dict[tuple[Term, Term], Array] = {}

    @classmethod
    def at(cls, model: Model, fit: Fit) -> WorkingModel:
        estimate, solution = fit.estimate, fit.solution
        response, terms = estimate.response, estimate.problem.terms
        if response.family.linear:
            weights, data = model.weights, response.y - response.offset
        else:
            weights, data = working_model(response, estimate.eta)
        # Pearson residuals of data that are mostly zeros say little about a Tweedie scale.
        scale = fit.scale if response.family.name == "tw" else response.scale
        level = solution.coefficients[: terms[0].block.columns] * ~terms[0].penalties.any(axis=1)
        bench = cls(model, data - terms[0].block.times(level), weights, scale)
        if not isinstance(solution, IteratedSolution) or solution.working.fisher is solution.working:
            spans = dict(zip(terms, estimate.problem.spans, strict=True))
            solution = solution.dense
            bench._crosses = {(a, b): solution.gram[spans[a], spans[b]] for a in terms for b in terms}
        return bench

    def terms(self, sizes: Sequence[Size]) -> tuple[Term, ...]:
        return self.model.terms(self.model.designer.design(sizes))

    def fit(
        self, sizes: Sequence[Size], start: Sequence[Array | None] = (), extra: Term | None = None
    ) -> WorkingFit:
        """``start`` gives λ for the first smooths, and ``extra`` is one more term, after the smooths."""
        terms = self.terms(sizes)
        held = self.model.held(terms)
        if extra is not None:
            terms, held = (*terms, extra), np.append(held, [np.nan] * extra.penalties.shape[1])
        gram = np.block([[self.cross(a, b) for b in terms] for a in terms])
        penalties, _ = gather_penalties(terms, held, gram)
        counts = spans_of([term.penalties.shape[1] for term in terms])
        given = [np.ones(1), *start, *[None] * len(terms)][: len(terms)]
        rho = np.full(len(held), np.nan)
        for span, lambdas in zip(counts, given, strict=True):
            if lambdas is not None:
                rho[span] = np.log(np.maximum(lambdas, 1e-300))
        squares = LeastSquares(gram, np.zeros(len(gram)), self._score(terms), self._total)
        criterion = Criterion("REML", self.n, self.scale, self.model.spec.gamma)
        optimum = least_squares(
            squares, penalties, criterion, first_parameters(terms, gram, penalties, rho), _TOLERANCE
        )
        held = penalties.lambdas(optimum.parameters)
        best = optimum.evaluation
        value = best.value - _null_volume(gram, penalties.null)
        found = tuple(held[span] for span in counts[1:])
        return WorkingFit(
            tuple(sizes), terms[0], terms[1:], found, penalties, best.solution, best.scale, value
        )

    def refit(self, fit: Fit) -> WorkingFit:
        """At a fit's sizes, starting from its λ."""
        return self.fit(fit.sizes, [np.array(lambdas) for lambdas in fit.sp])

    def profile(self, trial: WorkingFit, index: int, size: Size) -> SmoothAtK:
        """Smooth ``index`` at ``size``, in place of the one in the trial."""
        if (index, size) not in trial.profiles:
            sizes = (*trial.sizes[:index], size, *trial.sizes[index + 1 :])
            trial.profiles[index, size] = self._profile(trial, index, sizes)
        return trial.profiles[index, size]

    def _profile(self, trial: WorkingFit, index: int, sizes: tuple[Size, ...]) -> SmoothAtK:
        """Scan along all of the term's λ together for the global minimum; then let several part company."""
        others, gamma = self._others(trial, index), self.model.spec.gamma
        term, noise = self.terms(sizes)[index + 1], trial.scale * gamma
        shared = others.factor.half_solve(np.vstack([self.cross(other, term) for other in others.terms]))
        squares = self._integrate_out(others, term, shared)
        criterion = Criterion("REML", self.n - gamma * others.null_dim, self.scale, gamma)
        penalties = Penalties.of([term], np.full(term.penalties.shape[1], np.nan))
        rho = _centre_of_scan(self.cross(term, term), term.penalties)
        spectrum = Spectrum(np.asarray(squares.gram), penalties.total(rho).diagonal())
        components = spectrum.components(squares.score)
        explained = (components**2 / spectrum.diagonal(_SCAN)).sum(axis=1)
        misfits = np.maximum(squares.deviance - explained, 1e-14 * squares.deviance)
        values = criterion.gaussian_misfit(misfits, spectrum.null_dim) + spectrum.log_determinant(_SCAN)
        log_t, value = _vertex(values, int(values.argmin()))
        rho, diagonal = rho + log_t, spectrum.diagonal(np.array(log_t))
        shares, beta = spectrum.information / diagonal, spectrum.basis @ (components / diagonal)
        edf = float(shares.sum())
        deviance = squares.deviance - float(components**2 @ ((2 - shares) / diagonal))
        if len(rho) > 1:
            optimum = least_squares(squares, penalties, criterion, rho, _TOLERANCE)
            rho, value, solution = optimum.parameters, optimum.evaluation.value, optimum.evaluation.solution
            edf, deviance, beta = (
                float(coefficient_edf(solution).sum()),
                solution.deviance,
                solution.coefficients,
            )
        value -= _null_volume(np.asarray(squares.gram), penalties.null)
        risk = deviance / noise + 2 * edf
        aic = risk if self.scale else self.n * np.log(max(deviance, 1e-300)) / gamma + 2 * edf
        return SmoothAtK(
            index,
            sizes,
            term,
            value,
            risk,
            aic,
            edf,
            np.exp(rho),
            beta,
            noise,
            others,
            squares,
            spectrum,
            components,
            shares,
        )

    def _integrate_out(self, others: _Others, term: Term, shared: Array) -> LeastSquares:
        """The term's own problem: the Schur complement of the others' block."""
        own = self.cross(term, term)
        gram = own - shared.T @ shared
        gram.flat[:: len(gram) + 1] += _VAGUE * own.diagonal() + 1e-100
        deviance = max(self._total - float(others.score @ others.score), 1e-14 * self._total)
        return LeastSquares(gram, np.zeros(len(gram)), self._score([term]) - others.score @ shared, deviance)

    def residuals(self, trial: WorkingFit) -> Array:
        """On the scale of the linear predictor."""
        level = trial.parametric.block.times(trial.solution.coefficients[: trial.parametric.block.columns])
        return self.data - level - sum(map(trial.smooth_values, range(len(trial.terms))))

    def leverage(self, trial: WorkingFit) -> Array:
        """w_i x_i'(X'WX + S)⁻¹x_i, which for independent errors is the diagonal of the hat matrix."""
        matrix = ModelMatrix([term.block for term in (trial.parametric, *trial.terms)])
        return self.weights.values * matrix.quadratic(trial.solution.factor.inverse)

    def net_products(self, profile: SmoothAtK, columns: Array) -> NetProducts:
        """For any ``columns`` over the rows, net of the terms that were integrated out of ``profile``."""
        others = profile.others
        weighted = np.column_stack([self.weights.times(column) for column in columns.T])
        products = np.vstack([term.block.transposed_times(weighted) for term in others.terms])
        absorbed = others.factor.solve(products)
        shared = np.vstack([self.cross(other, profile.term) for other in others.terms])
        return NetProducts(
            columns.T @ weighted - products.T @ absorbed,
            profile.term.block.transposed_times(weighted) - shared.T @ absorbed,
            self.data @ weighted - self._score(others.terms) @ absorbed,
        )

    def cross(self, left: Term, right: Term) -> Array:
        if (left, right) not in self._crosses:
            product = self._matrix(left).cross(self._matrix(right), self.weights)
            self._crosses[left, right], self._crosses[right, left] = product, product.T
        return self._crosses[left, right]

    def _matrix(self, term: Term) -> ModelMatrix:
        if term not in self._matrices:
            self._matrices[term] = self.model.target.matrix([term.block])
        return self._matrices[term]

    def _score(self, terms: Sequence[Term]) -> Array:
        for term in terms:
            if term not in self._scores:
                self._scores[term] = term.block.transposed_times(self._weighted)
        return np.concatenate([self._scores[term] for term in terms])

    def _others(self, trial: WorkingFit, index: int) -> _Others:
        if index not in trial.others:
            solution = trial.solution
            keep = np.ones(len(solution.gram), dtype=bool)
            keep[trial.spans[index]] = False
            terms = (trial.parametric, *trial.terms[:index], *trial.terms[index + 1 :])
            factor = Cholesky(solution.gram[np.ix_(keep, keep)], solution.penalty.diagonal()[keep])
            null_dim = int((keep & ~trial.penalties.penalised).sum())
            trial.others[index] = _Others(terms, factor, factor.half_solve(self._score(terms)), null_dim)
        return trial.others[index]


def _centre_of_scan(gram: Array, penalties: Array) -> Array:
    """log λ at which each penalty matches the data on the median coefficient that it acts on."""
    information = gram.diagonal()
    centres = []
    for penalty in penalties.T:
        acts = (penalty > 0) & (information > 0)
        centres.append(np.median(information[acts] / penalty[acts]) if acts.any() else 1.0)
    return np.log(centres)


def _null_volume(gram: Array, null: Array) -> float:
    return float(np.linalg.slogdet(gram[np.ix_(null, null)])[1])


def _vertex(values: Array, best: int) -> tuple[float, float]:
    """The minimum of the parabola through the best point of the scan and its neighbours."""
    if not 0 < best < len(values) - 1:
        return float(_SCAN[best]), float(values[best])
    before, here, after = values[best - 1 : best + 2].tolist()
    shift = (before - after) / max(2 * (before - 2 * here + after), 1e-300)
    return float(_SCAN[best] + shift * (_SCAN[1] - _SCAN[0])), here - shift * (before - after) / 4
