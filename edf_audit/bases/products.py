"""Products and norms of blocks, without forming a dense matrix for a long one."""

from __future__ import annotations

from functools import reduce

import numpy as np

from edf_audit.bases.covariates import Covariates, Rows, transformed
from edf_audit.engine.columns import Band, Block, Product, row_chunks
from edf_audit.model.frame import Array, Factor

_SMALL = 200_000  # entries of a matrix that is cheaper to form than to search


def gram(block: Block) -> Array:
    """X'X."""
    from edf_audit.engine.matrix import Weights  # which needs SciPy, unlike the bases of a pyGAM file

    return Weights(np.ones(len(block))).cross(block, block)


def largest_row_sum(rows: Rows, transform: Array | None, names: tuple[str, ...], data: Covariates) -> float:
    """The infinity norm of ``rows @ transform`` on the data."""
    block = data.block(rows, names)
    curve = len(names) == 1 and block.transform is None and not isinstance(data.frame[names[0]], Factor)
    if curve and transform is not None and len(block) * transform.shape[1] > _SMALL:
        return _search_row_sums(rows, transform, names[0], data.distinct(names[0]))
    return float(_row_sums(transformed(block, transform)).max())


def _row_sums(block: Block) -> Array:
    """Of the absolute values."""
    rows, transform = block.rows, block.transform
    if isinstance(rows, Product) and transform is None:
        return reduce(np.multiply, map(_row_sums, rows.factors))
    if isinstance(rows, Band) and (transform is None or rows.width == 1):
        sums = np.abs(rows.values).sum(axis=1)
        return sums if transform is None else sums * np.abs(transform).sum(axis=1)[rows.start]
    chunks = row_chunks(len(block), block.columns)
    return np.concatenate([np.abs(block.take(chunk).dense()).sum(axis=1) for chunk in chunks])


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
