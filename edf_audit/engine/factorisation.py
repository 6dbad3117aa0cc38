"""Factors of the penalised cross-products, X'WX + S = R'R, whether those are dense or bordered."""

from __future__ import annotations

from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas

from edf_audit.engine.bordered import BlocksPlusLowRank, Bordered, Gram, batch_product, flattened
from edf_audit.engine.columns import row_chunks
from edf_audit.engine.linalg import Cholesky, inverse_roots
from edf_audit.engine.penalties import Penalty
from edf_audit.model.frame import Array


class BorderedCholesky:
    """The blocks are eliminated one by one, which leaves the Schur complement for the border.

    With D = L L' for the blocks, C for the edge and A for the corner, R = [[L', L⁻¹C], [0, R_A]] where
    R_A'R_A = A - C'D⁻¹C (as in Bates et al. 2015). The cost is linear in the number of blocks.
    """

    def __init__(self, matrix: Bordered) -> None:
        self.layout = layout = matrix.layout
        padding = np.eye(layout.local.shape[1]) * ~layout.filled[:, None, :]
        self._whiten = inverse_roots(matrix.blocks + padding)  # L⁻¹
        self._edge, complement = matrix.edge, matrix.corner.copy()
        for groups in self._chunks:
            whitened = flattened(batch_product(self._whiten[groups], self._edge[groups]))
            complement -= whitened.T @ whitened
        self.corner = Cholesky(complement)
        own = -2 * float(np.log(self._whiten.diagonal(axis1=1, axis2=2)).sum())
        self.log_determinant = own + self.corner.log_determinant

    def solve(self, right: Array) -> Array:
        local, border = self._forward(right)
        border = self.corner.solve(border)
        local -= batch_product(self._whiten, (flattened(self._edge) @ border).reshape(local.shape))
        local = batch_product(self._back, local)
        return self.layout.joined(local, border).reshape(right.shape)

    def half_solve(self, right: Array) -> Array:
        """``R'⁻¹ right``."""
        local, border = self._forward(right)
        return self.layout.joined(local, self.corner.half_solve(border)).reshape(right.shape)

    def group_half_solve(self, group: int, right: Array) -> Array:
        """The same where ``right`` is zero but in one group and the border. It holds those rows, in turn."""
        width = int(self.layout.filled[group].sum())
        local = self._whiten[group, :width, :width] @ right[:width]
        edge = self._whiten[group, :width, :width] @ self._edge[group, :width]
        return np.concatenate([local, self.corner.half_solve(right[width:] - edge.T @ local)])

    @cached_property
    def inverse(self) -> BlocksPlusLowRank:
        """D⁻¹ + UU', where U is the border's columns of R⁻¹."""
        layout, blocks = self.layout, batch_product(self._back, self._whiten)
        root, columns = self.corner.inverse_root, np.empty((layout.size + 1, len(layout.border)))
        columns[layout.border] = root
        for groups in self._chunks if len(root) else ():
            eliminated = flattened(batch_product(blocks[groups], self._edge[groups]))
            columns[layout.local[groups].ravel()] = blas.dtrmm(
                -1.0, root, eliminated.T, trans_a=1, overwrite_b=1
            ).T
        columns = columns[:-1]  # the last row took the padding
        return BlocksPlusLowRank(layout, blocks, columns, columns)

    @property
    def _back(self) -> Array:
        return self._whiten.transpose(0, 2, 1)

    @property
    def _chunks(self) -> list[slice]:
        count, width, border = self._edge.shape
        return row_chunks(count, width * border, least=-(-1024 // width))

    def _forward(self, right: Array) -> tuple[Array, Array]:
        right = right.reshape(len(right), -1)
        local = batch_product(self._whiten, self.layout.grouped(right))
        return local, right[self.layout.border] - flattened(self._edge).T @ flattened(
            batch_product(self._back, local)
        )


Factor: TypeAlias = Cholesky | BorderedCholesky


def factorise(gram: Gram, penalty: Penalty) -> Factor:
    coupled = penalty.coupled
    if isinstance(gram, Bordered) and not any(gram.layout.places[0][span].max() >= 0 for span, _ in coupled):
        matrix = gram.plus_diagonal(penalty.separate)
        for span, part in coupled:
            at = gram.layout.places[1][span]
            matrix.corner[np.ix_(at, at)] += part
        return BorderedCholesky(matrix)
    total = np.array(gram) if coupled else np.asarray(gram)
    for span, part in coupled:
        total[span, span] += part
    return Cholesky(total, penalty.separate)
