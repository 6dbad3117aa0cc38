"""Tensor products with one penalty for each margin: te and ti (Wood 2006)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import MarginRows, ProductRows, chain
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import complement, independent_rows, kronecker
from edf_audit.engine.columns import LARGE_TRANSFORM
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.spec import Size, SmoothSpec

_UNSTABLE = 1e-10  # a margin keeps its coefficients if its values on the grid are worse conditioned


def tensor(smooth: SmoothSpec, margins: Sequence[Margin], size: Size) -> Expansion:
    """Penalty j is I x S_j x I. The margins of ti are centred, so that it has no main effects."""
    bases = marginal_bases(margins, size)
    centre = smooth.kind != "ti" and all(map(needs_centring, margins, bases))
    for j, margin in enumerate(margins):
        if smooth.kind == "ti" and j not in smooth.tensor.uncentred and needs_centring(margin, bases[j]):
            bases[j] = _centred(bases[j], margin)
        regridded = margin.mgcv_conventions and margin.regridded and smooth.tensor.regridded
        if regridded and len(margin.spec.variables) == 1:
            bases[j] = _on_grid(bases[j], margin)
    rows, diagonal = product_rows(margins, bases), kronecker([basis.diagonal for basis in bases])
    if not margins[0].mgcv_conventions:
        return Expansion(rows, None, diagonal, all(basis.free_constant for basis in bases))
    norms = [basis.norms[0] for basis in bases]
    diagonal = rescaled(rows, None, diagonal, norms, smooth.variables, margins[0].data)
    if len(diagonal.penalties) < LARGE_TRANSFORM:
        return Expansion(rows, None, diagonal, centre)
    # In the margins' own eigenvectors, all that is left of the transform is the sparse constraint.
    axes = [basis.diagonal.matrix for basis in bases]
    turned = (
        replace(m, transform=chain(m.transform, own)) for m, own in zip(rows.margins, axes, strict=True)
    )
    inverses: list[Array] = [np.linalg.inv(own) for own in axes]
    return Expansion(ProductRows(tuple(turned)), reduce(np.kron, inverses), diagonal, centre)


def marginal_bases(margins: Sequence[Margin], size: Size) -> list[Basis]:
    for margin in margins:
        if not margin.kind.marginal:
            raise UnsupportedError(f"bs='{margin.spec.basis}' cannot be a margin of a tensor product")
    bases = [margin.build(k) for margin, k in zip(margins, size, strict=True)]
    if any(len(basis.roots) > 1 for basis in bases):
        raise UnsupportedError("a margin of a tensor product can have only one penalty")
    return bases


def needs_centring(margin: Margin, basis: Basis) -> bool:
    return margin.kind.centred and not basis.centred


def product_rows(margins: Sequence[Margin], bases: Sequence[Basis]) -> ProductRows:
    pairs = zip(margins, bases, strict=True)
    return ProductRows(tuple(MarginRows(m.spec.variables, basis.rows, basis.transform) for m, basis in pairs))


def _centred(basis: Basis, margin: Margin) -> Basis:
    allowed = complement(margin.means(basis)[None])
    root = basis.roots[0] @ allowed
    if len(root) > root.shape[1]:
        root = independent_rows(root, root.shape[1])
    return Basis(basis.rows, chain(basis.transform, allowed), (root,), free_constant=False, centred=True)


def _on_grid(basis: Basis, margin: Margin) -> Basis:
    """The same functions, with their values at evenly spaced points as coefficients."""
    (name,), (root,) = margin.spec.variables, basis.roots
    distinct = margin.data.distinct(name)
    grid = basis.block({name: np.linspace(distinct[0], distinct[-1], root.shape[1])}).dense()
    left, singular, right = np.linalg.svd(grid)
    if singular[-1] < _UNSTABLE * singular[0]:
        return basis
    inverse = (right.T / singular) @ left.T
    return Basis(basis.rows, chain(basis.transform, inverse), (root @ inverse,), basis.free_constant)
