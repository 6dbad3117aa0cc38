"""Where the search for smoothing parameters begins.

A criterion can have several minima, so the start decides which one is found. This one makes each penalty
comparable with the data in the source library's own coordinates, as mgcv's help page ?initial.sp describes,
so that the search ends in the minimum that the model's author would have seen.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.engine.bordered import Gram
from edf_audit.engine.columns import Term, spans_of
from edf_audit.engine.penalties import Penalties
from edf_audit.model.frame import Array

_FIRST_EDF_SHARE = 0.4
_DECADES = 10.0 ** np.arange(-12, 13)


def first_parameters(terms: Sequence[Term], gram: Gram, penalties: Penalties, given: Array) -> Array:
    """ρ, from the log λ ``given`` for every penalty of every term, which is NaN where none is known."""
    if not np.isfinite(given[np.isnan(penalties.held)]).all():
        given = np.where(np.isfinite(given), given, _balanced(terms, gram))
    return penalties.parameters(given)


def _balanced(terms: Sequence[Term], gram: Gram) -> Array:
    """log λ for every penalty of every term."""
    lambdas: list[float] = []
    data, penalty = [np.empty(0)], [np.empty(0)]
    diagonal = gram.diagonal()
    for term, span in zip(terms, spans_of([term.block.columns for term in terms]), strict=True):
        if not term.penalties.size:
            lambdas += [1.0] * term.penalties.shape[1]
            continue
        information, diagonals = diagonal[span], term.penalties
        if term.native is not None and term.native.shape[0] == term.native.shape[1]:
            back = np.linalg.inv(term.native)
            information = np.einsum("ij,ij->j", back, gram[span, span] @ back)
            diagonals = (back * back).T @ term.penalties
            if term.coupling is not None:
                diagonals = replace(term.coupling, root=term.coupling.root @ back).diagonals
        acts = diagonals > 1e-13 * diagonals.max(axis=0)
        ratio = (information @ acts) / np.maximum(diagonals.sum(axis=0), 1e-300)
        ratio = np.where(ratio > 0, ratio, 1.0)
        lambdas += ratio.tolist()
        used = acts.any(axis=1) & (information > 0)
        data.append(information[used])
        penalty.append((diagonals @ ratio)[used])
    data_size, penalty_size = np.concatenate(data), np.concatenate(penalty)
    if not len(data_size):
        return np.log(lambdas)
    share = (data_size / (data_size + _DECADES[:, None] * penalty_size)).mean(axis=1)
    return np.log(np.array(lambdas) * _DECADES[max(int((share >= _FIRST_EDF_SHARE).sum()) - 1, 0)])
