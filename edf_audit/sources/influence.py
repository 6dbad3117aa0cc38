"""Degrees of freedom of a penalised fit, from its model matrix, for readers that check a saved one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edf_audit.engine.columns import row_chunks
from edf_audit.engine.likelihoods.families import Family
from edf_audit.model.frame import Array


def working_weights(family: Family, predictor: Array) -> Array:
    """Fisher's weights, for prior weights of one."""
    mean = family.link.mean(predictor)
    return family.link.slopes(predictor, mean)[0] ** 2 / family.variance(mean)[0]


def finite(matrix: Array) -> Array:
    """LAPACK's iterative routines may never return if given NaN, which a damaged file can produce."""
    return np.asarray_chkfinite(matrix)


def triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def weighted_root(rows: Callable[[slice], Array], weights: Array) -> Array:
    """R with ``R.T @ R = X.T @ W @ X``, by QR. A cross-product would lose the directions that only a tiny
    ridge determines."""
    root = rows(slice(0, 0))
    for part in row_chunks(len(weights), root.shape[1], least=4 * root.shape[1] + 1):
        root = triangle(np.vstack([root, np.sqrt(weights[part])[:, None] * rows(part)]))
    return root


def coefficient_edf(data_root: Array, penalty_root: Array) -> Array:
    """The diagonal of (XᵀWX + S)⁻¹XᵀWX, given a root of each matrix."""
    stacked = np.vstack([data_root, penalty_root])
    sizes = np.linalg.norm(stacked, axis=0)
    sizes[sizes == 0] = 1  # the diagonal does not depend on the columns' units, but the pseudo-inverse does
    solver = np.linalg.pinv(finite(stacked / sizes), rcond=1e-13)[:, : len(data_root)]
    return np.einsum("ij,ji->i", solver, data_root / sizes)


def block_diagonal(blocks: list[Array]) -> Array:
    matrix = np.zeros((sum(len(block) for block in blocks), sum(block.shape[1] for block in blocks)))
    row = column = 0
    for block in blocks:
        matrix[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return matrix
