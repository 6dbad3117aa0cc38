"""A smooth's columns as waves, for checks that go from its smoothest functions to its roughest."""

from __future__ import annotations

import numpy as np

from edf_audit.bases.covariates import transformed
from edf_audit.engine.columns import Block, Term
from edf_audit.model.frame import Array
from edf_audit.model.spec import SmoothSpec


def as_waves(smooth: SmoothSpec, term: Term, lambdas: Array) -> tuple[Block, Array]:
    """Columns that are eigenvectors of the penalty, and its weight on each.

    Most terms have such columns already. Those of an adaptive smooth are differences, one for each place.
    They are rotated to the eigenvectors of its penalty at an even weight.
    """
    if smooth.margins[0].basis != "ad" or term.native is None:
        return term.block, term.penalties @ lambdas
    penalised = term.penalties.any(axis=1)
    if term.coupling:
        root = term.coupling.root[:, penalised]
        total = (root.T * term.coupling.weights.sum(axis=1)) @ root
    else:
        total = np.diag(term.penalties[penalised].sum(axis=1))
    whitened = np.linalg.inv(np.linalg.cholesky(total).T)
    rotation = np.eye(term.block.columns)
    rotation[np.ix_(penalised, penalised)] = (
        whitened @ np.linalg.svd(term.native[:, penalised] @ whitened)[2].T
    )
    return transformed(term.block, rotation), penalised.astype(float)
