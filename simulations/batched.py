"""One Gaussian smooth on a fixed design, fitted to thousands of responses at once.

In the smooth's Demmler-Reinsch coordinates a response is a vector of components c, and with d the diagonal of
G + tS the penalised deviance is y'y - Σ c²/d. So one matrix product gives the criterion of every response at
every t of a grid, and each response gets its global optimum, where a search could stop at a local one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.api.internals import (
    PRIOR_PRECISION,
    Array,
    Criterion,
    Method,
    Model,
    Size,
    Spectrum,
    fractional_rank_test,
    log_tail,
    through_root,
    vertex,
)

_GRID_STEP = 0.25  # in log t
_FINE_STEP = 0.01
_MARGIN = 12.0  # how far the grid runs past the values of log t that halve the first and the last component
_EMPTY = 1e-12  # a component with less information than this is one that the data do not reach


def fit_many(
    model: Model, responses: Array, sizes: Sequence[Size] | None = None, method: Method | None = None
) -> Fits:
    """Fit the model to each row of ``responses`` in place of its own response."""
    return Smoother(model, sizes).fit(responses, method or model.spec.method)


class Smoother:
    """The work that all responses share. The smooth is centred, so the intercept is each response's mean."""

    def __init__(self, model: Model, sizes: Sequence[Size] | None = None) -> None:
        self.design = model.designer.design(model.spec.sizes if sizes is None else sizes)
        self.term, self.gamma = self.design.smooths[0], model.spec.gamma
        matrix = self.term.block.dense()
        _check_scope(model, self.term.penalties, matrix)
        self.n, self._gram, penalty = len(matrix), matrix.T @ matrix, self.term.penalties[:, 0]
        balance = self._gram.diagonal()[penalty > 0] / penalty[penalty > 0]
        self.unit = float(np.sqrt(balance.min() * balance.max()))  # λ at t = 1, midway for accuracy's sake
        self.spectrum = Spectrum(self._gram, self.unit * penalty)
        self.curves = matrix @ self.spectrum.basis()
        information, roughness = self.spectrum.information, self.spectrum.roughness
        halving = np.log(information / np.maximum(roughness, 1e-300))[
            (roughness > 0) & (information > _EMPTY)
        ]
        self.grid = np.arange(halving.min() - _MARGIN, halving.max() + _MARGIN, _GRID_STEP)
        self._root_terms = np.full(len(self.grid), np.nan)

    def fit(self, responses: Array, method: Method) -> Fits:
        if method not in ("REML", "GCV"):
            raise ValueError(f"a batch is fitted by REML or GCV, not {method}")
        if responses.ndim != 2 or responses.shape[1] != self.n:
            raise ValueError(f"the responses must be a matrix with {self.n} columns, one a row of the data")
        means = responses.mean(axis=1)
        centred = responses - means[:, None]
        totals, components = np.einsum("ij,ij->i", centred, centred), centred @ self.curves
        if not (totals > 0).all():
            raise ValueError("a response is constant or has missing values")
        log_t, curvature = self._optimum(totals, components**2, method)
        return Fits(self, method, means, totals, components, log_t, curvature)

    def root_term(self, log_t: Array) -> Array:
        """The corrected AIC's V'' for unit variance of log λ. It depends on λ alone, so it is tabulated."""
        above = np.searchsorted(self.grid, log_t).clip(1, len(self.grid) - 1)
        needed = np.union1d(above - 1, above)
        for at in needed[np.isnan(self._root_terms[needed])]:
            root = self.spectrum.basis() / np.sqrt(self.spectrum.diagonal(self.grid[at]))
            parts = self.term.penalties * self.unit * np.exp(self.grid[at])
            self._root_terms[at] = through_root([self.term], self._gram, root, parts, np.eye(1))
        return np.interp(log_t, self.grid[needed], self._root_terms[needed])

    def _optimum(self, totals: Array, squares: Array, method: Method) -> tuple[Array, Array]:
        """Each best log t and the criterion's curvature there, by a parabola on the grid and a finer one."""
        explained = squares @ self._explaining(self.grid, method).T
        scan = self._criterion(totals[:, None], explained, self.grid, method)
        best = scan.argmin(axis=1).clip(1, len(self.grid) - 2)
        around = np.take_along_axis(scan, best[:, None] + [-1, 0, 1], axis=1).T
        log_t = self.grid[best] + vertex(around, _GRID_STEP)[0].clip(-_GRID_STEP, _GRID_STEP)
        values = []
        for trial in (log_t - _FINE_STEP, log_t, log_t + _FINE_STEP):
            explained = np.einsum("ij,ij->i", squares, self._explaining(trial, method))
            values.append(self._criterion(totals, explained, trial, method))
        step, curvature = vertex(np.array(values), _FINE_STEP)
        return log_t + step.clip(-_GRID_STEP, _GRID_STEP), curvature

    def _explaining(self, log_t: Array, method: Method) -> Array:
        """What each c² takes off y'y: to leave the penalised deviance for REML, and the deviance for GCV."""
        inverse = 1 / self.spectrum.diagonal(log_t)
        return inverse if method == "REML" else inverse * (2 - self.spectrum.information * inverse)

    def _criterion(self, totals: Array, explained: Array, log_t: Array, method: Method) -> Array:
        misfit = np.maximum(totals - explained, 1e-14 * totals)
        if method == "GCV":
            left = np.maximum(self.n - self.gamma * (self.spectrum.edf(log_t) + 1), 1e-8)
            return misfit * (self.n / left**2)
        reml = Criterion(method, self.n, gamma=self.gamma)
        return reml.gaussian_misfit(misfit, self.spectrum.null_dim + 1) + self.spectrum.log_determinant(log_t)


@dataclass(frozen=True, eq=False)
class Fits:
    """What ``Fit`` reports for the smooth, with one entry a response."""

    smoother: Smoother
    method: Method
    means: Array
    totals: Array  # sums of squares about the means
    components: Array
    log_t: Array
    curvature: Array  # of the criterion in log t

    @property
    def sp(self) -> Array:
        return self.smoother.unit * np.exp(self.log_t)

    @cached_property
    def edf(self) -> Array:
        return self._kept.sum(axis=1)

    @cached_property
    def reference_df(self) -> Array:
        return (self._kept * (2 - self._kept)).sum(axis=1)

    @cached_property
    def deviance(self) -> Array:
        explained = (self.components * self._coefficients * (2 - self._kept)).sum(axis=1)
        return np.maximum(self.totals - explained, 1e-14 * self.totals)

    @property
    def residual_df(self) -> Array:
        return self.smoother.n - 1 - self.edf

    @cached_property
    def scale(self) -> Array:
        return self.deviance / self.residual_df

    @property
    def log_likelihood(self) -> Array:
        n = self.smoother.n
        return -n / 2 * (np.log(2 * np.pi * self.deviance / n) + 1)

    @cached_property
    def aic_df(self) -> Array:
        """As in ``engine.edf.corrected_edf``, with one each for the intercept and the scale."""
        if self.method == "GCV":
            return self.edf + 2
        precision = np.maximum(self.curvature / 2, 0)
        slopes = self._coefficients * (1 - self._kept)
        spread = slopes**2 @ self.smoother.spectrum.information / self.scale
        total = self.edf + spread / np.where(precision > 1e-9, precision, np.inf)
        total += self.smoother.root_term(self.log_t) / (precision + PRIOR_PRECISION)
        return np.minimum(total, self.reference_df) + 2

    @property
    def aic(self) -> Array:
        return 2 * (self.aic_df - self.log_likelihood)

    def fitted(self) -> Array:
        return self.means[:, None] + self._coefficients @ self.smoother.curves.T

    def error(self, truth: Array) -> Array:
        """The mean squared difference between each fitted curve and the true means."""
        smoother, level = self.smoother, truth.mean()
        along = self._coefficients @ (smoother.curves.T @ (truth - level))
        own = self._coefficients**2 @ smoother.spectrum.information
        return (own - 2 * along) / smoother.n + truth.var() + (self.means - level) ** 2

    def log_p(self, rows: Sequence[int] | Array) -> Array:
        """The log p-values of the chosen responses. Each takes far longer than its fit."""
        return np.array([self._log_p(row) for row in rows])

    def _log_p(self, row: int) -> float:
        z = self.components[row] / np.sqrt(self._diagonal[row] * self.scale[row])
        residual_df = max(round(self.smoother.n - 1 - self.edf[row]), 1)
        if self.smoother.spectrum.null_dim:
            return fractional_rank_test(z, min(float(self.reference_df[row]), len(z)), residual_df)
        return log_tail(float(z @ z), self._kept[row], residual_df)

    @cached_property
    def _diagonal(self) -> Array:
        return self.smoother.spectrum.diagonal(self.log_t)

    @cached_property
    def _kept(self) -> Array:
        """The share of each component that survives smoothing."""
        return self.smoother.spectrum.information / self._diagonal

    @cached_property
    def _coefficients(self) -> Array:
        return self.components / self._diagonal


def _check_scope(model: Model, penalties: Array, matrix: Array) -> None:
    spec = model.spec
    extras = (spec.parametric, spec.weights, spec.offsets, spec.errors.rho, spec.scale > 0, spec.smooths[1:])
    plain = spec.intercept and model.observed.family.linear and not any(extras)
    estimated = penalties.shape[1] == 1 and penalties.any() and min(spec.smooths[0].sp, default=-1) < 0
    centred = (np.abs(matrix.mean(axis=0)) <= 1e-6 * np.abs(matrix).max(axis=0)).all()
    if not (plain and estimated and centred):
        raise ValueError(
            "a batch needs an unweighted Gaussian model with only an intercept and one centred smooth, "
            "which has one λ to estimate"
        )
