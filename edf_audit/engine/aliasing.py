"""Unpenalised columns that are combinations of others, so that the data cannot tell them apart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from edf_audit.engine.bordered import Gram
from edf_audit.engine.columns import Term
from edf_audit.engine.linalg import Cholesky, independent_columns
from edf_audit.engine.pirls import Solution
from edf_audit.model.frame import Array


def aliased_columns(gram: Gram, null: Array, parametric: int) -> Array:
    """A mask of the columns to give up, from those at ``null``. The first ``parametric`` are not smooths'.

    As in mgcv the intercept stays, and a smooth keeps a direction that it shares with an earlier term.
    """
    null = null[np.argsort(np.where(null == 0, -np.inf, np.where(null < parametric, null, -null)))]
    aliased = np.zeros(len(gram), dtype=bool)
    aliased[null] = ~independent_columns(gram[np.ix_(null, null)])
    return aliased


@dataclass(frozen=True, eq=False)
class ShortestSolution(Solution):
    """The same fit with the shortest coefficients, which share an aliased direction among its terms."""

    projection: Array  # along the aliased directions, onto those that the data identify

    @property
    def identified(self) -> Array:
        return self.projection.diagonal()

    @cached_property
    def inverse(self) -> Array:
        return self.projection @ np.asarray(self.factor.inverse) @ self.projection.T


def shortest(solution: Solution, terms: Sequence[Term], aliased: Array, kept: Array) -> ShortestSolution:
    """What mgcv reports for Gaussian data under GCV. ``kept`` indexes the other unpenalised columns.

    The columns of N are the directions in which the fit does not change. Length is that of the native
    coefficients, β'Mβ, so the shortest are (I - N (N'MN)⁻¹ N'M) β.
    """
    solution = solution.dense
    gram = np.asarray(solution.gram)
    directions = np.eye(len(gram))[:, aliased]
    directions[kept] = -Cholesky(gram[np.ix_(kept, kept)]).solve(gram[kept][:, aliased])
    metric = block_diag(
        *(
            np.eye(term.block.columns) if term.native is None else term.native.T @ term.native
            for term in terms
        )
    )
    weighted = directions.T @ metric
    projection = np.eye(len(gram)) - directions @ np.linalg.solve(weighted @ directions, weighted)
    coefficients, penalty = projection @ solution.coefficients, solution.penalty.released(aliased)
    return ShortestSolution(coefficients, penalty, gram, solution.factor, solution.deviance, projection)
