"""Estimate latent errors by REML, with and without detail in the curves beyond their bases.

The columns that a model already has are fixed effects, so only what lies beyond them speaks. With the errors
fixed, Cholesky's method turns the further columns into independent components, from smooth to rough, and any
prior spectrum on those has an exact marginal likelihood. Values are -2 log likelihood plus costs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.linalg import blas

from edf_audit.engine.detail import HEIGHTS, Spectra, pair_squares, spectra
from edf_audit.engine.error_models.latent import LatentStructure
from edf_audit.engine.error_models.whitened import WhitenedProducts
from edf_audit.engine.linalg import Cholesky, independent_columns
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array

_RIDGE = 1e-9  # on columns of unit length
_DISTINCT = 1e-7  # share of its sum of squares that a column must have apart from those before it
_MOST_FEATURES = 4
_PRECISION = 0.25  # of a minimum
_MISLED = 1.0  # the error in a minimum at which its search is made again, with exact products
_SLIGHT, _SLIGHT_SHARE = 0.03, 0.02  # of a trial's error: outright, and of its rise above the best so far


@dataclass(frozen=True)
class Costs:
    spectrum: float  # of giving one curve further power
    feature: float  # of one cycle, bump or step


@dataclass(frozen=True, eq=False)
class Estimate:
    parameters: Array
    value: float
    edf: float = 0.0  # of the detail
    features: int = 0  # in the detail


@dataclass(frozen=True, eq=False)
class Detail:
    before: int  # the columns that the curve already has
    columns: Array  # its further ones, from smooth to rough
    reach: float = np.inf  # the column by which its power must be falling

    def priors(self, count: int) -> Spectra:
        """For the first ``count`` columns."""
        every = spectra(self.before, count)
        if self.reach >= count:
            return every
        there = min(int(np.searchsorted(every.starts, self.reach)), len(every.starts) - 1)
        left = every.variances[:, there] / every.variances[:, 0]
        falling = left <= max(0.5, left.min())
        return replace(every, variances=every.variances[falling])


class DetailModel:
    """All rows are already multiplied by the roots of their weights.

    ``features`` are pairs of columns. ``waves`` are one feature of any number, which share a prior variance.
    """

    def __init__(
        self,
        data: Array,
        fixed: Array,
        details: Sequence[Detail],
        features: Array,
        scale: float | None,
        costs: Costs,
        waves: Array | None = None,
    ) -> None:
        self.scale, self._costs = scale, costs
        columns, kept = _orthonormal(np.column_stack([fixed, *(each.columns for each in details)]))
        edges = np.searchsorted(
            kept, np.cumsum([fixed.shape[1], *(each.columns.shape[1] for each in details)])
        )
        self._fixed = int(edges[0])
        self._priors = [
            (slice(low - edges[0], high - edges[0]), detail.priors(int(high - low)))
            for detail, low, high in zip(details, edges, edges[1:], strict=False)
            if high > low
        ]
        waves = features[:, :0] if waves is None else waves
        own, rest = columns[:, : self._fixed], np.column_stack([data, features, waves])
        rest -= own @ (own.T @ rest)
        rest[:, 1:] /= np.linalg.norm(rest[:, 1:], axis=0) + 1e-6
        self._columns = np.column_stack([own, rest, columns[:, self._fixed :]])
        self._features, self._waves = features.shape[1], slice(1 + features.shape[1], rest.shape[1])
        self._gram = self._columns.T @ self._columns
        self.residual_df = len(data) - self._fixed

    def independent(self, rough: bool) -> Estimate:
        return self._at(np.empty(0), self._gram, 0.0, rough)

    def estimate(
        self, structure: LatentStructure, starts: Sequence[Array], rough: bool, hopeless: float = np.inf
    ) -> Estimate:
        """The minimum near the best of ``starts``, or that start if its value is above ``hopeless``.

        Only a ``rough`` curve may have detail.
        """
        count = len(self._gram) if rough else self._fixed + 1
        sums = structure.members.T @ self._columns[:, :count]
        products, lowest = self._products[rough], np.inf
        combined = set[tuple[float, ...]]()

        def exactly(parameters: Array) -> Estimate:
            factor, log_determinant = structure.factorise(parameters)
            return self._at(parameters, products.exact(factor, sums), log_determinant, rough)

        def nearly(parameters: Array) -> Estimate:
            nonlocal lowest
            factor, log_determinant = structure.factorise(parameters)
            found = None
            if (near := products.combined(factor, sums)) is not None:
                with suppress(FitError):
                    trial = self._at(parameters, near.product, log_determinant, rough)
                    if near.error < _SLIGHT + _SLIGHT_SHARE * max(trial.value - lowest, 0):
                        combined.add(tuple(parameters))
                        found = trial
            found = found or self._at(parameters, products.exact(factor, sums), log_determinant, rough)
            lowest = min(lowest, found.value)
            return found

        bounds = np.array([bound for process in structure.processes for bound in process.bounds])
        found = _minimum(nearly, starts, bounds, hopeless)
        # Features that nearly repeat other columns magnify a combination's error, which a search seeks out.
        if found.features and tuple(found.parameters) in combined:
            with suppress(FitError):
                if (confirmed := exactly(found.parameters)).value < found.value + _MISLED:
                    return confirmed
            return _minimum(exactly, starts, bounds, hopeless)
        return found

    @cached_property
    def _products(self) -> dict[bool, WhitenedProducts]:
        """For smooth curves and for rough ones."""
        data = self._fixed
        regressors = np.delete(np.arange(len(self._gram)), slice(data, data + self._waves.stop))
        return {
            False: WhitenedProducts(self._gram[: data + 1, : data + 1], regressors[:data], data),
            True: WhitenedProducts(self._gram, regressors, data),
        }

    def _at(self, parameters: Array, gram: Array, log_determinant: float, rough: bool) -> Estimate:
        """For errors that give this whitened ``gram``, and whose covariance has this log-determinant."""
        count = self._fixed
        factor = Cholesky(gram[:count, :count])
        shared = factor.half_solve(gram[:count, count:])
        net = gram[count:, count:] - shared.T @ shared  # the data, the features, the detail
        if not net[0, 0] > 0:
            raise FitError("no residuals are left")
        log_determinant += factor.log_determinant
        if not rough:
            return Estimate(parameters, float(log_determinant + self._misfit(net[0, 0])))
        value, edf, features = min((*self._with_spectra(net, forced=True), 0), (*self._with_waves(net), 1))
        for taken in range(1, _MOST_FEATURES + 1):
            after = self._less_best_feature(net)
            if self._misfit(net[0, 0]) - self._misfit(after[0, 0]) < self._costs.feature:
                break
            net = after
            rest, rest_edf = self._with_spectra(net, forced=False)
            if rest + taken * self._costs.feature < value:
                value, edf, features = rest + taken * self._costs.feature, rest_edf + 2 * taken, taken
        return Estimate(parameters, float(log_determinant + value), edf, features)

    def _misfit(self, squares: Array | float) -> Array:
        if self.scale:
            return np.divide(squares, self.scale)
        return self.residual_df * np.log(np.maximum(squares, 1e-14 * self._gram[self._fixed, self._fixed]))

    def _less_best_feature(self, net: Array) -> Array:
        if not self._features:
            return net
        one = np.arange(1, self._features, 2)
        products = net[one, one], net[one + 1, one + 1], net[one, one + 1]
        best = one[pair_squares(net[0, one], net[0, one + 1], *products).argmax()]
        pair = slice(best, best + 2)
        shared = Cholesky(net[pair, pair], _RIDGE).half_solve(net[pair])
        return net - shared.T @ shared

    def _with_waves(self, net: Array) -> tuple[float, float]:
        if self._waves.start == self._waves.stop:
            return np.inf, 0.0
        information, axes = np.linalg.eigh(net[self._waves, self._waves])
        shared, signal = axes.T @ net[self._waves], np.outer(HEIGHTS, np.maximum(information, 0))
        variances, costs = HEIGHTS[:, None] / (1 + signal), np.log1p(signal).sum(axis=1) + self._costs.feature
        values = self._misfit(net[0, 0] - variances @ shared[:, 0] ** 2) + costs
        if values[best := int(values.argmin())] > self._misfit(net[0, 0]):
            return np.inf, 0.0
        value, edf = self._with_spectra(net - shared.T @ (variances[best, :, None] * shared), forced=False)
        return value + float(costs[best]), edf + float(variances[best] @ information)

    def _with_spectra(self, net: Array, forced: bool) -> tuple[float, float]:
        """Each curve takes its best spectrum if that pays; if ``forced``, one does in any case."""
        first = self._waves.stop
        factor = Cholesky(net[first:, first:], _RIDGE)
        squares, information = factor.half_solve(net[first:, 0]) ** 2, factor.root.diagonal() ** 2
        options = [priors.weigh(squares[span], information[span]) for span, priors in self._priors]
        value, chosen = self._choose(net[0, 0], options, forced, sum(each.max() for each, _ in options))
        if len(options) > 1:  # all at their roughest they may leave no residuals, and then none can yield
            value, chosen = min((value, chosen), self._choose(net[0, 0], options, forced, 0.0))
        edf = 0.0
        for position, best in chosen:
            span, priors = self._priors[position]
            one = replace(priors, variances=priors.variances[best])
            edf += float(one.weigh(np.ones(span.stop - span.start), information[span])[0])
        return value, edf

    def _choose(
        self, squares: float, options: list[tuple[Array, Array]], forced: bool, roughest: float
    ) -> tuple[float, list[tuple[int, int]]]:
        """The value, and the curves' priors. Those yet to choose are at their roughest, or have no detail."""
        left, spent, chosen = squares - roughest, 0.0, list[tuple[int, int]]()
        turns = list(enumerate(options))[:: -1 if roughest else 1]
        for position, (explained, log_determinants) in turns:
            left += explained.max() if roughest else 0
            values = self._misfit(left - explained) + log_determinants + self._costs.spectrum
            best = int(values.argmin())
            if values[best] < self._misfit(left) or (forced and position == turns[-1][0] and not chosen):
                left, spent = left - explained[best], spent + log_determinants[best] + self._costs.spectrum
                chosen.append((position, best))
        return float(self._misfit(left) + spent), chosen


def _minimum(
    evaluate: Callable[[Array], Estimate], starts: Sequence[Array], bounds: Array, hopeless: float
) -> Estimate:
    from scipy.optimize import minimize

    @cache
    def at(*given: float) -> Estimate:
        try:
            return evaluate(np.array(given))
        except FitError:
            return Estimate(np.array(given), 1e300)

    def objective(parameters: Array) -> float:
        return at(*parameters).value

    start = min(np.clip(starts, *bounds.T), key=objective)
    if objective(start) > hopeless:
        return at(*start)
    steps = np.where(start > bounds[:, 1] - 1, -1, 1) * np.minimum(np.ptp(bounds, axis=1) / 12, 1)
    options = {
        "initial_simplex": start + np.vstack([np.zeros(len(start)), np.diag(steps)]),
        "fatol": _PRECISION,
        "xatol": np.inf,
        "maxfev": 30 * len(start),
    }
    return at(*minimize(objective, start, method="Nelder-Mead", bounds=bounds, options=options).x)


def _orthonormal(columns: Array) -> tuple[Array, Array]:
    """Gram-Schmidt in the columns' order, by Cholesky's method, and the indices of those that add to it."""
    kept = np.arange(columns.shape[1])
    while True:
        gram = columns.T @ columns
        new = independent_columns(gram, _DISTINCT)
        root = Cholesky(gram[np.ix_(new, new)]).root
        columns, kept = blas.dtrsm(1.0, root, columns[:, new], side=1), kept[new]
        if (
            root.diagonal() ** 2 > np.sqrt(_DISTINCT) * gram.diagonal()[new]
        ).all():  # little was lost to rounding
            return columns, kept
