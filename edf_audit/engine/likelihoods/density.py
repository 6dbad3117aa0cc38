"""Families that are given by their log density, in one or more linear predictors.

These are the extended and general families of Wood, Pya and Säfken (2016). A family writes its log density
with ``Taylor`` numbers, and says where to start and what it expects; the rest follows from that.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import ClassVar, TypeAlias

import numpy as np

from edf_audit.engine.likelihoods.exponential import Family
from edf_audit.engine.likelihoods.taylor import Monomial, Taylor
from edf_audit.model.frame import Array
from edf_audit.model.spec import FamilySpec

Information: TypeAlias = dict[Monomial, Array]  # each row's, by pair of predictors; an absent pair has none

LOG_ROOT_TWO_PI = float(np.log(2 * np.pi) / 2)
_NODES = 12
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Density(Family):
    spec: FamilySpec = FamilySpec()
    estimates: tuple[float, ...] = ()  # θ, on the unbounded scale on which mgcv keeps it

    unit_scale = True
    edf_by_expectation: ClassVar[bool] = False  # whether mgcv's edf uses expected information, not observed
    concave: ClassVar[bool] = False  # whether observed information, being never negative, serves as expected

    @property
    def shape(self) -> Array:
        return np.array(self.estimates)

    def with_shape(self, shape: Array) -> Density:
        return replace(self, estimates=tuple(shape.tolist()))

    def with_theta(self, theta: Array) -> Density:
        return self.with_shape(np.log(theta))

    def first_theta(self, y: Array) -> Array:
        return np.empty(0)

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        """Where the fit begins. The averages of these must give every row a positive density."""
        raise NotImplementedError

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        raise NotImplementedError

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """The most that the first predictor could make of each row's log density; 0 bounds a probability."""
        return np.zeros(len(y))

    def direction(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """The sign of each row's residual."""
        return np.sign(self.log_density(y, eta).derivatives(1)[0,])

    def outcomes(self, eta: Sequence[Taylor]) -> Iterator[tuple[Array, Array | float]]:
        """Responses and their probabilities, over which to take expectations."""
        raise NotImplementedError

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        """The covariance of the scores."""
        total: Information = {}
        for outcome, probability in self.outcomes(eta):
            scores = self.log_density(outcome, eta).derivatives(1)
            for (a, first), (b, second) in combinations_with_replacement(sorted(scores.items()), 2):
                total[a + b] = total.get(a + b, 0.0) + probability * first * second
        return total

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        """The mean of the response."""
        return np.asarray(sum(probability * y for y, probability in self.outcomes(eta)))

    def mean(self, eta: Array) -> Array:
        return self.expectation(self.variables(eta, 0))

    def squared_error(self, y: Array, eta: Sequence[Taylor]) -> Array:
        return (y - self.expectation(eta)) ** 2

    def variables(self, eta: Array, order: int) -> list[Taylor]:
        """The predictors, ready for derivatives up to ``order``."""
        return [
            Taylor.variable(each, a, order) for a, each in enumerate(eta.reshape(self.spec.predictors, -1))
        ]

    def location(self, eta: Taylor) -> Taylor:
        """The inverse of the first link."""
        if self.link.name == "identity":
            return eta
        mu = self.link.mean(eta.value)
        return eta.compose((mu, *self.link.slopes(eta.value, mu)))

    def first_location(self, y: Array) -> Array:
        return self.link.predictor(self.first_mean(y, np.ones_like(y)))


def slope(parameter: Taylor) -> Array:
    """The derivative of a function of one predictor."""
    return next(iter(parameter.derivatives(1).values()))


def normal_scores() -> Iterator[tuple[float, float]]:
    """Gauss-Hermite nodes and weights, for an expectation over a standard normal variable."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    return zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True)


def robust_spread(y: Array) -> float:
    """A standard deviation that outliers do not inflate."""
    return float(_MAD_TO_SD * np.median(np.abs(y - np.median(y))) or y.std())
