"""mgcv's t2: a tensor product whose penalties do not overlap (Wood, Scheipl and Faraway 2013).

Each margin is split into unpenalised functions, and wiggly ones on which its penalty is the identity. A
product takes one part from each margin, and every product that has a wiggly part gets a ridge of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import chain
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.factor_smooth import saved_free_functions
from edf_audit.bases.penalties import Diagonal
from edf_audit.bases.products import gram
from edf_audit.bases.tensor import marginal_bases, needs_centring, product_rows
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array
from edf_audit.model.spec import Size, SmoothSpec

_ROUNDING = 1e-10


def anova_tensor(smooth: SmoothSpec, margins: Sequence[Margin], size: Size) -> Expansion:
    bases, settings = marginal_bases(margins, size), smooth.tensor
    parts = []  # of each margin's columns: 0 if wiggly, and otherwise which unpenalised part
    for j, basis in enumerate(bases):
        rank, count = basis.roots[0].shape
        free = np.arange(1, count - rank + 1) if settings.full else np.ones(count - rank, dtype=int)
        parts.append(np.concatenate([np.zeros(rank, dtype=int), free]))
        saved = margins[j].spec.saved
        split = _split(basis, margins[j], as_saved=saved is not None and saved.k == size[j])
        bases[j] = replace(basis, transform=chain(basis.transform, split))
    blocks = np.stack(np.meshgrid(*parts, indexing="ij"), axis=-1).reshape(-1, len(parts))
    wiggly, kept = (blocks == 0).sum(axis=1), None
    if settings.orders:
        chosen = np.isin(wiggly, settings.orders)
        blocks, wiggly, kept = blocks[chosen], wiggly[chosen], np.eye(len(blocks))[:, chosen]
    if not wiggly.any():
        raise DataError(f"{smooth.label}: ord leaves nothing to smooth")
    penalised = np.unique(blocks[wiggly > 0, ::-1], axis=0)[:, ::-1]  # mgcv's order: first margin fastest
    diagonal = Diagonal(None, (blocks[:, None] == penalised).all(axis=2).astype(float))
    rows = product_rows(margins, bases)
    diagonal = rescaled(rows, kept, diagonal, np.ones(len(penalised)), smooth.variables, margins[0].data)
    return Expansion(rows, kept, diagonal, not wiggly.all() and all(map(needs_centring, margins, bases)))


def _split(basis: Basis, margin: Margin, as_saved: bool) -> Array:
    """The wiggly functions, with a mean square of one on average, and then the unpenalised ones."""
    diagonal, block = basis.diagonal, margin.on_data(basis)
    products = gram(block) / len(block)
    free = diagonal.matrix[:, diagonal.free]
    wiggly = diagonal.matrix[:, ~diagonal.free] / np.sqrt(diagonal.penalties[~diagonal.free, 0])
    wiggly /= np.sqrt(((products @ wiggly) * wiggly).sum(axis=0).mean())
    if not free.size:
        return wiggly
    if as_saved and (saved := saved_free_functions(margin, free.shape[1])) is not None:
        return np.hstack([wiggly, free @ np.linalg.lstsq(block.times(free), saved)[0]])
    return np.hstack([wiggly, _unpenalised(free, products, margin.means(basis))])


def _unpenalised(free: Array, products: Array, means: Array) -> Array:
    """Orthonormal coefficients, each scaled to a mean square of one, then rotated to put the constant first.

    The result depends on which orthonormal ones, and mgcv leaves that to its eigensolver. That starts from
    the first coefficient, so that each vector is zero in one more place than the one before.
    """
    free = free @ np.linalg.qr(free[np.abs(free).max(axis=1) > _ROUNDING].T)[0]
    free /= np.sqrt(((products @ free) * free).sum(axis=0))
    return free @ np.linalg.eigh(free.T @ (products - np.outer(means, means)) @ free)[1]
