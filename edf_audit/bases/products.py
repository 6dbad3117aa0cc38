"""Products and norms of blocks, without forming a dense matrix for a long one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.engine.columns import Band, Block
from edf_audit.model.frame import Array

_SMALL = 200_000  # entries of a matrix that is cheaper to form than to search
_CHUNK = 8192


def chain(first: Array | None, second: Array | None) -> Array | None:
    """The product of two transforms, where None is the identity."""
    if first is None:
        return second
    return first if second is None else first @ second


def transformed(block: Block, transform: Array | None) -> Block:
    return Block(block.rows, chain(block.transform, transform))


def row_products(factors: Sequence[Array]) -> Array:
    """Row by row, the Kronecker product of the factors' rows: the last factor varies fastest."""
    product = factors[0]
    for factor in factors[1:]:
        product = (product[:, :, None] * factor[:, None, :]).reshape(len(product), -1)
    return product


def gram(block: Block) -> Array:
    """X'X."""
    band, transform = block.rows, block.transform
    if not isinstance(band, Band) or transform is None:
        dense = block.dense()
        return dense.T @ dense
    # The upper triangle of the band's own cross-product, with half its diagonal, is again a band.
    upper = np.zeros((band.size, band.width))
    cells = band.size - band.width + 1
    for i in range(band.width):
        for j in range(i, band.width):
            upper[i : i + cells, j - i] += np.bincount(
                band.start, band.values[:, i] * band.values[:, j], cells
            )
    upper[:, 0] /= 2
    padded = np.vstack([transform, np.zeros((band.width - 1, block.columns))])
    half = transform.T @ Block(Band(np.arange(band.size), upper, len(padded)), padded).dense()
    return half + half.T


def largest_row_sum(rows: Rows, transform: Array | None, names: tuple[str, ...], data: Covariates) -> float:
    """The infinity norm of ``rows @ transform`` on the data."""
    block = data.block(rows, names)
    if block.transform is not None:  # a table of the distinct rows
        return float(_row_sums(Block(block.transform, transform)).max())
    if transform is not None and len(names) == 1 and len(block) * transform.shape[1] > _SMALL:
        return _search_row_sums(rows, transform, names[0], data.distinct(names[0]))
    return float(_row_sums(Block(block.rows, transform)).max())


def _row_sums(block: Block) -> Array:
    if block.transform is None:
        entries = block.rows.values if isinstance(block.rows, Band) else block.rows
        return np.concatenate([np.abs(part).sum(axis=1) for part in _chunks(entries)])
    if isinstance(block.rows, Band):
        return np.abs(block.dense()).sum(axis=1)
    return np.concatenate([np.abs(part @ block.transform).sum(axis=1) for part in _chunks(block.rows)])


def _chunks(matrix: Array) -> list[Array]:
    return [matrix[first : first + _CHUNK] for first in range(0, len(matrix), _CHUNK)]


def _search_row_sums(rows: Rows, transform: Array, name: str, distinct: Array) -> float:
    """The sum is continuous in the covariate, so scan the sorted values and close in on the high points."""

    def sums(at: Array) -> Array:
        return _row_sums(Block(rows({name: distinct[at]}), transform))

    points, last = 4 * transform.shape[1], len(distinct) - 1
    by_value = np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], points))
    at = np.union1d(np.linspace(0, last, 2 * points).astype(np.intp), by_value)
    found = sums(at)
    for tolerance in (0.05, 5e-3, 5e-4, 5e-5):
        beside = np.concatenate([found[:1], found, found[-1:]])
        high = np.flatnonzero(
            found >= np.maximum(beside[:-2], beside[2:]).clip((1 - tolerance) * found.max())
        )
        low_end, high_end = at[np.maximum(high - 1, 0)], at[np.minimum(high + 1, len(at) - 1)]
        at = np.union1d(np.linspace(low_end, high_end, 17).astype(np.intp), at[high])
        found = sums(at)
        if (high_end - low_end).max() <= 16:
            break
    return float(found.max())
