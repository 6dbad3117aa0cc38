"""The kernel |r| of one covariate, whose products are broken lines and so need no matrix."""

from __future__ import annotations

import numpy as np

from edf_audit.model.frame import Array


class LinearKernel:
    """Σ_i v_i |x - z_i| is a broken line whose slope jumps by 2 v_i at z_i.

    It bends at the outer knots too, so ``breaks`` has one more point beyond each of them.
    """

    def __init__(self, knots: Array) -> None:
        beyond = (knots[-1] - knots[0]) / len(knots)
        self.breaks = np.concatenate([knots[:1] - beyond, knots, knots[-1:] + beyond])
        self._gaps, self._reach = np.diff(self.breaks), knots - self.breaks[0]

    def times(self, vector: Array) -> Array:
        return self.coefficients(vector)[1:-1]

    def coefficients(self, vectors: Array) -> Array:
        """The values at the breaks, for a vector or for each column."""
        slopes = np.concatenate([-vectors.sum(axis=0)[None], 2 * vectors]).cumsum(axis=0)
        return np.concatenate([(self._reach @ vectors)[None], (slopes.T * self._gaps).T]).cumsum(axis=0)
