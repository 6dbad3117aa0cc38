"""Gaussian processes on a set of nodes, each node given a few earlier ones (Vecchia 1988).

Node i is ``coefficients[i] @ u[neighbours[i]]`` plus an independent innovation. So the precision is sparse,
and the log-determinant of the covariance is the sum of the innovations' log variances. That is exact for
groups and for series, and an approximation for a field. A missing neighbour is the node itself, with a
coefficient of zero. The first parameter of every process is a log variance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from itertools import product
from typing import Self

import numpy as np

from edf_audit.model.frame import Array

_LOG_VARIANCES = (-5.0, -2.0, 1.0, 4.0)
VARIANCE_BOUNDS = (-14.0, 7.0)
_FIELD_NEIGHBOURS, _MOST_SITES = 5, 400
_HELD = 0.01  # the width of the bounds on a parameter that is held


class Process(ABC):
    nodes: Array  # of each row, which may have several
    loadings: Array | float = 1.0  # each row's multiple of each
    neighbours: Array  # nodes x m
    starts: Array  # parameter vectors that cover the plausible ones coarsely
    bounds: list[tuple[float, float]]

    @abstractmethod
    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        """The coefficients and the innovations' variances, for a process of unit variance."""

    def variance(self, parameters: Array) -> float:
        return float(np.exp(parameters[0]))

    def node_variance(self, parameters: Array) -> float:
        return self.variance(parameters)

    @property
    def free_parameters(self) -> int:
        return sum(high - low > 2 * _HELD for low, high in self.bounds)

    def noiseless(self, *starts: Array) -> Self:
        """With so large a variance that white noise beside it is nothing."""
        return self._holding(0, VARIANCE_BOUNDS[1], starts)

    def _holding(self, position: int, value: float, starts: tuple[Array, ...] = ()) -> Self:
        held = copy(self)
        held.bounds = [(value - _HELD, value) if i == position else b for i, b in enumerate(self.bounds)]
        held.starts = np.unique(np.clip([*starts, *self.starts], *np.transpose(held.bounds)), axis=0)
        return held


class Intercepts(Process):
    """One independent effect for each group; with ``loadings``, a slope."""

    def __init__(self, groups: Array, loadings: Array | float = 1.0) -> None:
        self.nodes, self.loadings = np.unique(groups, return_inverse=True)[1], loadings
        self.neighbours = np.empty((self.nodes.max() + 1, 0), dtype=int)
        self.starts, self.bounds = np.array(_LOG_VARIANCES)[:, None], [VARIANCE_BOUNDS]

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        return np.empty(self.neighbours.shape), np.ones(len(self.neighbours))


class _Exponential(Process, ABC):
    """Correlation exp(-distance / range). The parameters are log variance over one step, and log range.

    Where the range is long, the data determine the variance over a step far better than the whole variance.
    """

    step: float

    def _span(self, extent: float) -> None:
        longest = float(np.log(max(extent / self.step, 4)))
        self.starts = np.array(list(product(_LOG_VARIANCES[:3], np.linspace(0, 0.7 * longest, 3))))
        self.bounds = [VARIANCE_BOUNDS, (-2.0, longest + 1)]

    def range(self, parameters: Array) -> float:
        return self.step * float(np.exp(parameters[1]))

    def variance(self, parameters: Array) -> float:
        return float(np.exp(parameters[0]) * (1 + np.exp(parameters[1])))


class Markov(_Exponential):
    """AR(1) in continuous time (the Ornstein-Uhlenbeck process), independent between series."""

    def __init__(self, time: Array, series: Array) -> None:
        order = np.lexsort((time, series))
        gaps = np.where(np.diff(series[order], prepend=-1) != 0, np.inf, np.diff(time[order], prepend=0))
        self.nodes = np.empty(len(time), dtype=int)
        self.nodes[order] = np.cumsum(gaps > 0) - 1
        self.gaps = gaps[gaps > 0]  # to each node from the one before it; infinite where a series starts
        within = np.isfinite(self.gaps)
        self.neighbours = (np.arange(len(within)) - within)[:, None]
        self.step = float(np.median(self.gaps[within])) if within.any() else 1.0
        extents = np.bincount(np.cumsum(~within), np.where(within, self.gaps, 0))[1:]
        self._span(float(np.quantile(extents, 0.75)))

    @property
    def tied(self) -> bool:
        return len(self.gaps) < 0.9 * len(self.nodes)

    @property
    def even(self) -> bool:
        """Whether the gaps are whole steps, to within the difference between months, and few are missed."""
        steps = self.gaps[np.isfinite(self.gaps)] / self.step
        whole = np.abs(steps - np.maximum(steps.round(), 1)) < 0.12
        return bool(len(steps) and whole.mean() > 0.95 and steps.mean() < 3)

    def on_steps(self, lead: int = 0) -> tuple[Array, Array]:
        """Each row's place among all whole steps, and for each place the first of its series.

        A series begins ``lead`` steps before its first row.
        """
        first = np.isinf(self.gaps)
        steps = np.where(first, 1 + lead, np.maximum(np.round(self.gaps / self.step), 1))
        places = np.cumsum(steps).astype(int) - 1
        every, beginnings = np.arange(places[-1] + 1), places[first] - lead
        return places[self.nodes], beginnings[np.searchsorted(beginnings, every, "right") - 1]

    def outlasts_series(self, parameters: Array) -> bool:
        """Whether it is nearly one level for each series, and hardly changes from row to row."""
        return bool(parameters[1] > self.bounds[1][1] - 1.5 and parameters[0] < -2)

    def fixed_at(self, correlation: float) -> Self:
        """Over one unit of time."""
        return self._holding(1, float(-np.log(-np.log(max(correlation, 1e-6)) * self.step)))

    def coefficients(self, parameters: Array) -> tuple[float, ...]:
        return (float(np.exp(-self.step / self.range(parameters))),)

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        lags = self.gaps / self.range(parameters)
        return np.exp(-lags)[:, None], np.maximum(-np.expm1(-2 * lags), 1e-7)


class Field(_Exponential):
    """A spatial field in the plane. Each site is given its nearest predecessors along the wider axis."""

    def __init__(self, points: Array) -> None:
        sites, nodes = _sites(points)
        order = np.argsort(sites[:, np.ptp(sites, axis=0).argmax()], kind="stable")
        sites, self.nodes = sites[order], np.argsort(order)[nodes]
        distances = np.sqrt(((sites[:, None] - sites) ** 2).sum(axis=2))
        every = np.arange(len(sites))
        earlier = np.where(every < every[:, None], distances, np.inf)
        nearest = np.argsort(earlier, axis=1)[:, :_FIELD_NEIGHBOURS]
        self._to = np.take_along_axis(earlier, nearest, axis=1)
        present = np.isfinite(self._to)
        self.neighbours = np.where(present, nearest, every[:, None])
        linked = (present[:, :, None] & present[:, None, :]) | np.eye(nearest.shape[1], dtype=bool)
        self._among = np.where(linked, distances[nearest[:, :, None], nearest[:, None, :]], np.inf)
        self.step = float(np.median(self._to[1:, 0]))
        self._span(float(distances.max()))

    def conditionals(self, parameters: Array) -> tuple[Array, Array]:
        to, among = (np.exp(-distances / self.range(parameters)) for distances in (self._to, self._among))
        coefficients = np.linalg.solve(among + 1e-9 * np.eye(to.shape[1]), to[:, :, None])[:, :, 0]
        return coefficients, np.maximum(1 - (coefficients * to).sum(axis=1), 1e-7)


def _sites(points: Array) -> tuple[Array, Array]:
    """The centres of the occupied cells of the finest grid that has few enough, and each row's cell."""
    scaled = (points - points.min(axis=0)) / np.ptp(points, axis=0).max()
    for cells in [4096, *np.geomspace(256, 8, 21)]:
        grid = (scaled * cells).astype(np.int64)
        distinct, nodes = np.unique(grid[:, 0] * 8192 + grid[:, 1], return_inverse=True)
        if len(distinct) <= _MOST_SITES:
            break
    return np.column_stack([np.bincount(nodes, axis) / np.bincount(nodes) for axis in points.T]), nodes
