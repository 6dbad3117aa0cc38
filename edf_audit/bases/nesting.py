"""Side constraints for smooths that share a covariate (Wood 2017, section 5.6.3).

Only unpenalised functions can be unidentifiable, so they alone decide how many coefficients go. Which ones go
changes no fitted value and no edf, only how a shared function is split between the terms.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.columns import Block, Term
from edf_audit.frame import Array
from edf_audit.spec import SmoothSpec

_DEPENDENT = 1e-7  # the sine of the angle below which a function lies in the span of others


def enclosed(smooths: Sequence[SmoothSpec], index: int) -> list[int]:
    """The smooths that take precedence over one: they share a covariate and ``by``, and are no larger."""
    own = smooths[index]
    return [
        j
        for j, other in enumerate(smooths)
        if (len(other.variables), j) < (len(own.variables), index)
        and (other.by, other.level) == (own.by, own.level)
        and set(other.variables) & set(own.variables)
    ]


def redundant_columns(term: Term, others: Sequence[Term]) -> tuple[int, ...]:
    """The library's coefficients to hold at zero, so that the term repeats nothing that the others hold."""
    if not term.null_dim or not any(other.null_dim for other in others):
        return ()
    shared = _shared_directions(_free_columns(term), np.hstack([_free_columns(other) for other in others]))
    if not shared.size:
        return ()
    native = np.eye(len(term.penalties)) if term.native is None else term.native
    return _last_pivots(term, native, others, shared.shape[1])


def _free_columns(term: Term) -> Array:
    free = ~term.penalties.any(axis=1)
    transform = term.block.transform
    if transform is None:
        return term.block.dense()[:, free] if free.any() else np.empty((len(term.block), 0))
    return Block(term.block.rows, transform[:, free]).dense()


def _shared_directions(own: Array, others: Array) -> Array:
    """Combinations of the columns of ``own`` that lie in the span of ``others``."""
    left, singular, right = np.linalg.svd(own, full_matrices=False)
    seen = singular > _DEPENDENT * singular[0]
    residual = left[:, seen] - others @ np.linalg.lstsq(others, left[:, seen])[0]
    _, sines, directions = np.linalg.svd(residual, full_matrices=False)
    return (right[seen].T / singular[seen]) @ directions[sines < _DEPENDENT].T


def _last_pivots(term: Term, native: Array, others: Sequence[Term], count: int) -> tuple[int, ...]:
    """The columns that a pivoted QR leaves to last, once the other terms are projected out.

    Each term's columns are stacked on a root of its penalties, scaled to the size of their cross-product.
    """
    from scipy.linalg import block_diag, qr

    stacked = [_stacked(each) for each in (*others, term)]
    matrix = np.vstack([np.hstack([c for c, _ in stacked]), block_diag(*(root for _, root in stacked))])
    earlier, own = np.split(matrix, [-len(native)], axis=1)
    pivots = qr(own - earlier @ np.linalg.lstsq(earlier, own)[0], mode="r", pivoting=True)[1]
    return tuple(sorted(pivots[-count:].tolist()))


def _stacked(term: Term) -> tuple[Array, Array]:
    inverse = np.eye(len(term.penalties)) if term.native is None else np.linalg.inv(term.native)
    columns = term.block.dense() @ inverse
    products = np.abs(columns.T @ columns)
    weights = np.zeros(len(inverse))
    for penalty in term.penalties.T:
        matrix = np.abs((inverse.T * penalty) @ inverse)
        touched = matrix.diagonal() > 1e-12 * matrix.max()
        weights += (
            penalty * products[np.ix_(touched, touched)].mean() / matrix[np.ix_(touched, touched)].mean()
        )
    return columns, np.sqrt(weights)[:, None] * inverse
