"""Side constraints for smooths that share a covariate (Wood 2017, section 5.6.3).

Only unpenalised functions can be unidentifiable, so they alone decide how many coefficients go. Which ones go
changes no fitted value and no edf, only how a shared function is split between the terms.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag, orth, qr, svdvals

from edf_audit.engine.columns import Subset, Term
from edf_audit.model.frame import Array
from edf_audit.model.spec import SmoothSpec

_DEPENDENT = 1e-7  # the sine of the angle below which a function lies in the span of others
_MOST_ROWS = 10_000  # that have a say in which columns go


def enclosed(smooths: Sequence[SmoothSpec], index: int) -> list[int]:
    """The smooths that take precedence over one: they share a covariate and ``by``, and are no larger."""
    own = smooths[index]
    return [
        j
        for j, other in enumerate(smooths)
        if (other.by, other.level, other.predictor) == (own.by, own.level, own.predictor)
        and (len(other.variables), j) < (len(own.variables), index)
        and set(other.variables) & set(own.variables)
    ]


def redundant_columns(term: Term, others: Sequence[Term]) -> tuple[int, ...]:
    """The library's coefficients to hold at zero, so that the term repeats nothing that the others hold."""
    if not term.null_dim or not any(other.null_dim for other in others):
        return ()
    if isinstance(term.block.rows, Subset):  # the others belong to the same level
        at = term.block.rows.at
        term, *others = (replace(each, block=each.block.take(at)) for each in (term, *others))
    count = _shared_dimension(_free_columns(term), np.hstack([_free_columns(other) for other in others]))
    return _last_pivots(term, others, count) if count else ()


def _free_columns(term: Term) -> Array:
    free = ~term.penalties.any(axis=1)
    selection = np.zeros((len(term.penalties), term.null_dim))
    selection[free] = np.eye(term.null_dim)
    return np.column_stack(
        [term.block.times(column) for column in selection.T] or [np.empty((len(term.block), 0))]
    )


def _shared_dimension(own: Array, others: Array) -> int:
    """The dimension of the intersection of two column spaces."""
    own, others = orth(own, _DEPENDENT), orth(others, _DEPENDENT)
    return int((svdvals(own - others @ (others.T @ own)) < _DEPENDENT).sum())


def _last_pivots(term: Term, others: Sequence[Term], count: int) -> tuple[int, ...]:
    """The columns that a pivoted QR leaves to last, once the other terms are projected out.

    Each term's columns are stacked on a root of its penalties, scaled to the mean size of their entries.
    """
    stacked = [_stacked(each) for each in (*others, term)]
    matrix = np.vstack([np.hstack([c for c, _ in stacked]), block_diag(*(root for _, root in stacked))])
    earlier, own = np.split(matrix, [-term.block.columns], axis=1)
    pivots = qr(own - earlier @ np.linalg.lstsq(earlier, own)[0], mode="r", pivoting=True)[1]
    return tuple(sorted(pivots[-count:].tolist()))


def _stacked(term: Term) -> tuple[Array, Array]:
    inverse = np.eye(len(term.penalties)) if term.native is None else np.linalg.inv(term.native)
    columns = term.block.take(slice(0, None, -(-len(term.block) // _MOST_ROWS))).dense() @ inverse
    size = np.abs(columns).mean() ** 2
    weights = np.zeros(len(inverse))
    for penalty in term.penalties.T:
        weights += penalty * size / np.abs((inverse.T * penalty) @ inverse).mean()
    return columns, np.sqrt(weights)[:, None] * inverse
