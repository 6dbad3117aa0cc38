"""Cox's proportional hazards, by the partial likelihood with Breslow's and Peto's treatment of ties.

At each time t with d_t events, row i of those at risk has the share p_ti ∝ exp(η_i). A row's expected
number of events is μ_i = Σ_t d_t p_ti, its score is its event less μ_i, and the information in η is
diag(μ) - P'DP (Wood, Pya and Säfken 2016). Products with P are running sums, so cost O(n).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import lapack

from edf_audit.engine.bordered import Inverse
from edf_audit.engine.columns import Block
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.response import Response, Working
from edf_audit.model.frame import Array


class RiskSets:
    """The times of events, by stratum and from the last to the first. A row is at risk up to its own time."""

    def __init__(self, time: Array, events: Array, strata: Array) -> None:
        from scipy.sparse import csr_array

        _, firsts, stratum = np.unique(strata, return_index=True, return_inverse=True)
        rank = np.unique(-time, return_inverse=True)[1]
        key = stratum * np.int64(len(time)) + rank
        keys, self.deaths = np.unique(key[events > 0], return_counts=True)
        own, latest = keys // len(time), np.searchsorted(keys, key)
        rows = np.flatnonzero(np.append(own, -1)[latest] == stratum)
        self.stratum, self._first_of_stratum = stratum, firsts[stratum]
        self._varying: WeakKeyDictionary[Block, Array] = WeakKeyDictionary()
        self._entries = csr_array((np.ones(len(rows)), (latest[rows], rows)), shape=(len(keys), len(time)))
        self._exits = self._entries.T
        self._recurrence = np.array([np.ones(len(keys)), -1.0 * (np.append(own[1:], -1) == own)], order="F")

    def varying(self, block: Block) -> Array:
        """A mask of the columns that vary within a stratum. The data say nothing of the others."""
        if block not in self._varying:
            columns = block.dense()
            self._varying[block] = (columns != columns[self._first_of_stratum]).any(axis=0)
        return self._varying[block]

    def totals(self, values: Array) -> Array:
        """For each time, the sum over the rows at risk."""
        return self._running(self._entries @ values, "N")

    def accumulated(self, values: Array) -> Array:
        """For each row, the sum over the times at which it is at risk."""
        return np.asarray(self._exits @ self._running(values, "T"))

    def own(self, values: Array) -> Array:
        """For each row, the value at the last time at which it is at risk."""
        return np.asarray(self._exits @ values)

    def _running(self, values: Array, direction: str) -> Array:
        """Running sums that begin afresh in each stratum solve a bidiagonal system."""
        if not values.size:
            return values
        return np.asarray(lapack.dtbtrs(self._recurrence, values, uplo="L", trans=direction, diag="U")[0])


class CoxWeights(Weights):
    """diag(μ) - P'DP. ``values`` is μ, unless it is given."""

    def __init__(self, sets: RiskSets, eta: Array, values: Array | None = None) -> None:
        largest = np.full(sets.stratum.max() + 1, -np.inf)
        np.maximum.at(largest, sets.stratum, eta)
        self.sets, self.log_risk = sets, eta - largest[sets.stratum]
        self.risk = np.exp(self.log_risk)
        self.at_risk = sets.totals(self.risk)
        super().__init__(self.spread(sets.deaths) if values is None else values)
        self._block_means: dict[Block, Array] = {}

    def means(self, values: Array) -> Array:
        """P times a vector or a matrix."""
        return (self.sets.totals((values.T * self.risk).T).T / self.at_risk).T

    def spread(self, values: Array) -> Array:
        """P' times a vector or a matrix."""
        return (self.sets.accumulated((values.T / self.at_risk).T).T * self.risk).T

    def times(self, vector: Array) -> Array:
        return (vector.T * self.values).T - self.spread((self.means(vector).T * self.sets.deaths).T)

    def cross(self, left: Block, right: Block) -> Array:
        for block in (left, right):
            if block not in self._block_means:
                self._block_means[block] = self.means(block.dense()) * np.sqrt(self.sets.deaths)[:, None]
        product = self._diagonal.cross(left, right) - self._block_means[left].T @ self._block_means[right]
        return product * np.outer(self.sets.varying(left), self.sets.varying(right))  # exactly zero

    @cached_property
    def _diagonal(self) -> Weights:
        return Weights(self.values)


class CoxWorking(Working):
    def __init__(self, score: Array, information: CoxWeights) -> None:
        super().__init__(score, information.values, lambda: np.zeros(0))
        self._information = information

    def _reweighted(self, weights: Array) -> Working:
        return CoxWorking(self.score, CoxWeights(self._information.sets, self._information.log_risk, weights))

    @property
    def information(self) -> CoxWeights:
        return self._information

    @property
    def residuals(self) -> Array:
        """A solution of W r = score. Conjugate gradients take few steps, as W is near diag(μ)."""
        from scipy.sparse.linalg import LinearOperator, cg

        scaling = np.divide(1, np.sqrt(self.weights), out=np.zeros_like(self.weights), where=self.weights > 0)
        shape = (len(scaling), len(scaling))
        scaled = LinearOperator(shape, lambda v: scaling * self._information.times(scaling * v), dtype=float)
        return np.asarray(scaling * cg(scaled, scaling * self.score, rtol=1e-10, maxiter=200)[0])

    def trace_slope(self, matrix: ModelMatrix, middle: Inverse) -> tuple[Array, None]:
        """The trace is Σ_t d_t (Σ_i p_ti x_i'M x_i - m_t'M m_t), where m_t is the mean x of those at risk."""
        weights, dense = self._information, matrix.dense()
        means = weights.means(dense)
        pulls = means @ np.asarray(middle) * weights.sets.deaths[:, None]
        between = np.einsum("ij,ij->i", dense, weights.spread(pulls))
        between -= weights.spread(np.einsum("ij,ij->i", means, pulls))
        return matrix.transposed_times(weights.times(matrix.quadratic(middle)) - 2 * between), None


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxResponse(Response):
    """``y`` is the time. The deviance is -2 log partial likelihood."""

    events: Array
    sets: RiskSets

    @property
    def censoring(self) -> Array:
        """The event, and the size of the row's stratum and of its last risk set, which no label changes."""
        sizes = np.bincount(self.sets.stratum)[self.sets.stratum]
        return np.column_stack([self.events, sizes, self.sets.own(self.sets.totals(np.ones(len(self.y))))])

    def first_predictor(self) -> Array:
        return self.offset

    def level_predictor(self) -> Array:
        return self.offset

    def deviance(self, eta: Array) -> float:
        total = -2 * self.log_likelihood(eta, 1.0)
        return total if np.isfinite(total) else np.inf

    def log_likelihood(self, eta: Array, scale: float) -> float:
        return float(self.log_density(eta, scale).sum())

    def log_density(self, eta: Array, scale: float) -> Array:
        """The log of its share of the risk for a row that has an event, and zero for the others."""
        with np.errstate(all="ignore"):
            weights = CoxWeights(self.sets, eta)
            return np.where(self.events > 0, weights.log_risk - self.sets.own(np.log(weights.at_risk)), 0.0)

    def saturated(self, scale: float) -> tuple[float, float, float]:
        return 0.0, 0.0, 0.0

    def working(self, eta: Array) -> Working:
        information = CoxWeights(self.sets, eta)
        return CoxWorking(self.events - information.values, information)

    def pearson(self, eta: Array) -> Array:
        working = self.working(eta)
        return working.score / np.sqrt(np.maximum(working.weights, 1e-300))

    def deviance_residuals(self, eta: Array) -> Array:
        """Those of Therneau, Grambsch and Fleming (1990)."""
        working = self.working(eta)
        half = -working.score - np.log(np.where(self.events > 0, working.weights, 1.0))
        return np.sign(working.score) * np.sqrt(2 * np.maximum(half, 0))

    def squared_error(self, eta: Array) -> Array:
        """Of martingale residuals."""
        return self.working(eta).score ** 2
