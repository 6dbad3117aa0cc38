"""Series that are not AR(1), as processes on the times of one that is."""

from __future__ import annotations

from abc import abstractmethod
from itertools import product
from typing import Self

import numpy as np

from edf_audit.engine.error_models.processes import VARIANCE_BOUNDS, Markov, Process
from edf_audit.model.frame import Array

_REACH = 2.146  # ranges, at which a gliding series has a correlation of 1/e
_NUGGET = 1e-6  # which keeps close nodes apart


class Variant(Process):
    def __init__(self, markov: Markov) -> None:
        self.markov = markov

    def on(self, markov: Markov) -> Variant:
        """The same process at other times."""
        return type(self)(markov)

    @abstractmethod
    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        """Of the AR(1) or AR(2) that is nearest to it over the first steps."""


class SecondOrder(Variant):
    """AR(2) on whole steps, with a node for each missed time too.

    After the log variance of an innovation come the inverse tanh of two partial autocorrelations.
    """

    def __init__(self, markov: Markov) -> None:
        self.markov, (self.nodes, beginnings) = markov, markov.on_steps()
        every = np.arange(len(beginnings))
        self._stage = np.minimum(every - beginnings, 2)
        self.neighbours = every[:, None] - np.array([[0, 0], [1, 0], [1, 2]])[self._stage]
        self.starts = np.array(list(product((-1.0, 4.0), (0.5, 1.2), (-0.5, 0.3))))
        self.bounds = [VARIANCE_BOUNDS, (-1.0, 3.5), (-0.65, 2.5)]

    def noiseless(self, *starts: Array) -> Self:
        """Only then may it oscillate strongly. Beside white noise that would be a smooth curve."""
        alone = super().noiseless(*starts)
        alone.bounds[2] = (-2.0, 2.5)
        return alone

    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        first, second = np.tanh(parameters[1:]).tolist()
        return first * (1 - second), second

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        partial = np.tanh(parameters[1:])
        coefficients = np.array([(0, 0), (partial[0], 0), self.coefficients(parameters)])
        return coefficients[self._stage], np.cumprod([1, *(1 - partial**2)])[self._stage]

    def variance(self, parameters: Array) -> float:
        return float(np.exp(parameters[0]) / np.prod(1 - np.tanh(parameters[1:]) ** 2))


class Seasonal(Variant):
    """AR(1) from step to step, times AR(1) from one ``period`` to the next (Box and Jenkins 1970).

    After the log variance come the inverse tanh of the two coefficients. The first period is a plain AR(1).
    """

    def __init__(self, markov: Markov, period: int) -> None:
        self.markov, self.period, (self.nodes, beginnings) = markov, period, markov.on_steps()
        every, lags = np.arange(len(beginnings)), np.array([1, period, period + 1])
        self._present = (every - beginnings)[:, None] >= lags
        self._present[:, 0] &= self._present[:, 1] == self._present[:, 2]
        self.neighbours = every[:, None] - self._present * lags
        self.starts = np.array(list(product((0.0, 4.0), (0.5, 1.2), (0.3, 0.8))))
        self.bounds = [VARIANCE_BOUNDS, (0.0, 3.0), (0.0, 2.0)]

    def on(self, markov: Markov) -> Seasonal:
        return Seasonal(markov, self.period)

    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        return (float(np.tanh(parameters[1])),)

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        step, period = np.tanh(parameters[1:])
        coefficients = self._present * [step, period, -step * period]
        return coefficients, np.prod(1 - coefficients[:, :2] ** 2, axis=1)


class Gliding(Variant):
    """Series without corners, at any times: Matérn's correlation of order 3/2, given two earlier nodes."""

    def __init__(self, markov: Markov) -> None:
        self.markov, self.nodes, self.bounds = markov, markov.nodes, markov.bounds
        last, before = markov.gaps, np.append(np.inf, markov.gaps[:-1])
        self._lags = np.column_stack([last, last + before, np.where(np.isfinite(last), before, np.inf)])
        self.neighbours = np.arange(len(last))[:, None] - np.isfinite(self._lags[:, :2]) * [1, 2]
        self.starts = markov.starts + np.array([3, 0])

    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        return (float(np.exp(-self.markov.step / (_REACH * self.markov.range(parameters)))),)

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        one, two, between = self.correlation(self._lags, parameters).T
        coefficients = np.column_stack([one - between * two, two - between * one]) / (1 - between**2)[:, None]
        return coefficients, np.maximum(1 - coefficients[:, 0] * one - coefficients[:, 1] * two, 1e-7)

    def outlasts_series(self, parameters: Array) -> bool:
        """Whether it is nearly one straight line for each series."""
        return bool(parameters[1] + np.log(_REACH) > self.bounds[1][1] - 1.5)

    def correlation(self, lags: Array | float, parameters: Array) -> Array:
        scaled = np.minimum(np.divide(lags, self.markov.range(parameters)), 100)
        return np.asarray((1 - _NUGGET) * (1 + scaled) * np.exp(-scaled))


class Rolling(Variant):
    """The rolling mean of an AR(1) on whole steps."""

    def __init__(self, markov: Markov, window: int) -> None:
        places, beginnings = markov.on_steps(window - 1)
        self.markov, self._raw = markov, Markov(np.arange(float(len(beginnings))), beginnings)
        self.nodes, self.loadings = places[:, None] - np.arange(window), window**-0.5
        self.neighbours, self.bounds = self._raw.neighbours, self._raw.bounds
        self.starts = np.array(list(product((1.0, 4.0, 7.0), (-2.0, 0.5))))

    def on(self, markov: Markov) -> Rolling:
        return Rolling(markov, self.nodes.shape[1])

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        return self._raw.conditionals(parameters)

    def node_variance(self, parameters: Array) -> float:
        return self._raw.variance(parameters)

    def variance(self, parameters: Array) -> float:
        return self.node_variance(parameters) * self._covariance(parameters, 0)

    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        zero, one, two = (self._covariance(parameters, lag) for lag in range(3))
        second = (two * zero - one**2) / (zero**2 - one**2)
        return one / zero * (1 - second), second

    def _covariance(self, parameters: Array, lag: int) -> float:
        steps = np.arange(self.nodes.shape[1])
        correlations = self._raw.coefficients(parameters)[0] ** np.abs(steps[:, None] - steps + lag)
        return float(correlations.sum() / len(steps))
