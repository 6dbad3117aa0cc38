"""The observed response under a family: its deviance, likelihood and working weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from edf_audit.engine.bordered import Gram, Inverse
from edf_audit.engine.columns import Block, row_chunks
from edf_audit.engine.groups import model_matrix
from edf_audit.engine.likelihoods.exponential import Family, Gamma, InverseGaussian
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.penalties import Penalty
from edf_audit.engine.products import Tables
from edf_audit.model.frame import Array

_TEMPORARIES = 8  # arrays that a deviance takes
_ONE_EVENT = 20.0  # the deviance of an outcome whose chance is 1 in 22,000


class Working:
    """Derivatives of half the deviance in the linear predictor. Those that few callers need come lazily."""

    def __init__(
        self,
        score: Array,
        weights: Array,
        drift: Callable[[], Array],
        fisher: Callable[[], Working] | None = None,
    ) -> None:
        self.score = score  # minus the first
        self.weights = weights  # the second: observed information
        self._drift, self._fisher = drift, fisher

    @cached_property
    def tables(self) -> Tables:
        """The products of bands under these weights, which serve any k."""
        return {}

    def with_weights_of(self, other: Working) -> Working:
        working = Working(self.score, other.weights, self._drift, self._fisher)
        working.tables = other.tables
        return working

    def tempered(self, rows: Array) -> Working:
        """With enough weight on each of these single outcomes that fitting it exactly gains a likely amount.

        To second order an event of chance 0.001 promises a fall in deviance of 1,000, and it can give 14.
        The score is kept, and so is the fit that it leads to.
        """
        least = rows * self.score**2 / _ONE_EVENT
        return self._reweighted(np.maximum(self.weights, least)) if (least > self.weights).any() else self

    def _reweighted(self, weights: Array) -> Working:
        return Working(self.score, weights, self._drift)

    @cached_property
    def drift(self) -> Array:
        """The third: how the weights move."""
        return self._drift()

    @property
    def information(self) -> Weights:
        return Weights(self.weights, self.tables)

    @property
    def fisher(self) -> Working:
        """With expected information in place of the observed; the same object under a canonical link."""
        return self._expected or self

    @property
    def reported(self) -> Working:
        """With the information by which mgcv defines edf and the covariance."""
        return self.fisher

    @property
    def expected(self) -> Array:
        return self.fisher.weights

    @property
    def expected_drift(self) -> Array:
        return self.fisher.drift

    @property
    def residuals(self) -> Array:
        """On the scale of the linear predictor; zero for rows without weight."""
        return np.divide(self.score, self.expected, out=np.zeros_like(self.score), where=self.expected > 0)

    def reported_gram(self, gram: Gram, penalty: Penalty) -> Gram:
        """X'WX as it goes into edf and the covariance."""
        return gram

    def trace_slope(self, matrix: ModelMatrix, middle: Inverse) -> tuple[Array, Array | None]:
        """The gradient of tr(M X'WX) in the coefficients and, for a diagonal W, the diagonal of X M X'."""
        leverage = matrix.quadratic(middle)
        return matrix.transposed_times(leverage * self.drift), leverage

    @cached_property
    def _expected(self) -> Working | None:
        return self._fisher() if self._fisher else None


@dataclass(frozen=True, eq=False)
class Response:
    family: Family
    y: Array
    weights: Array
    offset: Array
    scale: float | None = None  # φ if it is known
    copies: Array | None = None  # the factor of each weight that repeats the row and does not sharpen it
    _saturated: dict[float, tuple[float, float, float]] = field(default_factory=dict, init=False)

    @cached_property
    def n(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def predictors(self) -> int:
        return len(self.offset) // len(self.y)

    @property
    def censoring(self) -> Array:
        """For each row, what besides y says which outcome the likelihood is of. Here there is nothing."""
        return np.empty((len(self.y), 0))

    def with_shape(self, shape: Array) -> Response:
        moved = replace(self, family=self.family.with_shape(shape))
        vars(moved)["_condensed"] = self._condensed
        return moved

    def deviance(self, eta: Array) -> float:
        """Infinite if the linear predictor gives an impossible mean."""
        family, total = self.family, 0.0
        with np.errstate(all="ignore"):
            for at in row_chunks(len(eta), _TEMPORARIES):
                total += float(self.weights[at] @ family.deviance(self.y[at], family.link.mean(eta[at])))
        return total if np.isfinite(total) else np.inf

    @property
    def clipped(self) -> bool:
        """Whether a row's deviance can be negative, as that of a zero is when the variance is μ²."""
        return isinstance(self.family, Gamma) and not self.y.all()

    def excess(self, eta: Array) -> float:
        """What R adds to the deviance by raising each row's to zero."""
        return -float(self.weights @ np.minimum(self.family.deviance(self.y, self.family.link.mean(eta)), 0))

    def started(self) -> Response:
        """With a first guess at θ, where that depends on the data."""
        return self

    def matrix(self, blocks: Sequence[Block]) -> ModelMatrix:
        """What takes the coefficients of these blocks to the linear predictor."""
        return model_matrix(blocks)

    def first_predictor(self) -> Array:
        return self.family.link.predictor(self.family.first_mean(self.y, self.weights))

    def level_predictor(self) -> Array:
        """A constant one, at which the deviance is finite."""
        return self.family.link.predictor(np.full(len(self.y), np.average(self.y, weights=self.weights)))

    def working(self, eta: Array) -> Working:
        family, prior = self.family, self.weights
        mu = family.link.mean(eta)
        m1, m2, m3 = family.link.slopes(eta, mu)
        if family.canonical:
            factor = prior * (m1[0] / family.variance(mu[:1])[0][0])  # dμ/dη over V(μ) is a constant
            return Working(factor * (self.y - mu), factor * m1, lambda: factor * m2)
        d1, d2, d3 = family.deviance_slopes(self.y, mu)
        score, square = -prior * d1 * m1, m1 * m1

        def fisher() -> Working:
            information, change = family.information(mu)
            weights = prior * information * square
            return Working(score, weights, lambda: prior * (change * square + 2 * information * m2) * m1)

        weights = prior * (d2 * square + d1 * m2)
        return Working(score, weights, lambda: prior * ((d3 * square + 3 * d2 * m2) * m1 + d1 * m3), fisher)

    def pearson(self, eta: Array) -> Array:
        mu = self.family.link.mean(eta)
        return (self.y - mu) * np.sqrt(self.weights / self.family.variance(mu)[0])

    def deviance_residuals(self, eta: Array) -> Array:
        mu = self.family.link.mean(eta)
        return np.sign(self.y - mu) * np.sqrt(np.maximum(self.weights * self.family.deviance(self.y, mu), 0))

    def squared_error(self, eta: Array) -> Array:
        return (self.y - self.family.link.mean(eta)) ** 2

    def saturated(self, scale: float) -> tuple[float, float, float]:
        """-2 times the saturated log likelihood, and two derivatives in log φ."""
        if type(self.family) is Family and scale != 1:  # the Gaussian's is linear in log φ
            at_one, rate, _ = self.saturated(1.0)
            return at_one + rate * float(np.log(scale)), rate, 0.0
        if scale not in self._saturated:
            if self._condensed and not self._quasi:
                value, slope, curvature = self.family.saturated(*self._condensed, scale)
            else:
                value, slope, curvature = self._saturated_rows(self.weights > 0, scale)
            self._saturated[scale] = -2 * value.sum(), -2 * slope.sum(), -2 * curvature.sum()
        return self._saturated[scale]

    def log_density(self, eta: Array, scale: float) -> Array:
        """For each row. A quasi family has none, and gets the extended quasi-likelihood."""
        used = self.weights > 0
        with np.errstate(all="ignore"):
            density = -self.weights * self.family.deviance(self.y, self.family.link.mean(eta)) / (2 * scale)
        density[used] += self._saturated_rows(used, scale)[0]
        return density

    def log_likelihood(self, eta: Array, scale: float) -> float:
        """As R's families define it for AIC.

        They take a Gamma or inverse Gaussian weight as a number of copies of the row, and for the inverse
        Gaussian they put the deviance's expected value in its place.
        """
        response = replace(self, scale=scale)
        if isinstance(self.family, Gamma):
            response = replace(response, copies=self.weights)
        if isinstance(self.family, InverseGaussian):
            return -float(response.saturated(scale)[0] + self.weights.sum()) / 2
        return float(response.log_density(eta, scale).sum())

    @cached_property
    def _condensed(self) -> tuple[Array, Array] | None:
        return self.family.condensed(self.y, self.weights)

    @property
    def _quasi(self) -> bool:
        return self.family.quasi or (self.family.unit_scale and self.scale is None)

    def _saturated_rows(self, used: Array, scale: float) -> tuple[Array, Array, Array]:
        family, quasi = self.family, self._quasi
        saturated = Family.saturated if quasi else type(family).saturated
        copies = 1.0 if self.copies is None or quasi else self.copies[used]
        value, slope, curvature = saturated(family, self.y[used], self.weights[used] / copies, scale)
        return copies * value, copies * slope, copies * curvature
