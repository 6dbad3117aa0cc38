"""A smooth before its constraints and its ``by`` variable: columns, and penalties in its library's units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.bases.penalties import Diagonal, complement, diagonalise, independent_rows, kronecker
from edf_audit.bases.products import chain, largest_row_sum, row_products
from edf_audit.bases.random_effect import RandomEffect
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Frame

_UNSTABLE = 1e-10  # a margin keeps its coefficients if its values on the grid are worse conditioned


@dataclass(frozen=True, eq=False)
class Expansion:
    rows: Rows
    transform: Array | None
    diagonal: Diagonal
    centre: bool  # whether it is centred, in a model and with a ``by`` that call for it


@dataclass(frozen=True, eq=False)
class _ProductRows:
    margins: tuple[Basis, ...]

    def __call__(self, frame: Frame) -> Array:
        return row_products([margin.block(frame).dense() for margin in self.margins])


def rescaled(
    rows: Rows,
    transform: Array | None,
    diagonal: Diagonal,
    norms: Sequence[float],
    names: tuple[str, ...],
    data: Covariates,
) -> Diagonal:
    """mgcv's units: each penalty, whose 1-norm is given, gets the squared infinity norm of the columns."""
    size = largest_row_sum(rows, transform, names, data) ** 2 or 1.0
    return Diagonal(diagonal.vectors, diagonal.penalties * (size / np.array(norms)))


def single(margin: Margin, k: int) -> Expansion:
    names, data = margin.spec.variables, margin.data
    if isinstance(margin, RandomEffect):  # no square matrix, since there may be thousands of levels
        ridge = Diagonal(None, np.ones((margin.size, 1)))
        return Expansion(margin.rows, None, rescaled(margin.rows, None, ridge, [1.0], names, data), False)
    basis = margin.build(k)
    diagonal = diagonalise(basis.roots, _columns(basis, margin))
    if not margin.mgcv_conventions:
        return Expansion(basis.rows, basis.transform, diagonal, basis.free_constant)
    saved = margin.spec.saved
    if saved and saved.scale and saved.k == k:
        diagonal = Diagonal(diagonal.vectors, diagonal.penalties / saved.scale)
    else:
        norms = [_norm(root) for root in basis.roots]
        diagonal = rescaled(basis.rows, basis.transform, diagonal, norms, names, data)
    return Expansion(basis.rows, basis.transform, diagonal, not basis.centred)


def tensor(margins: Sequence[Margin], sizes: Sequence[int], interaction: bool) -> Expansion:
    """A tensor product (Wood 2006). An ``interaction`` has centred margins, and so no main effects."""
    bases = [margin.build(k) for margin, k in zip(margins, sizes, strict=True)]
    if any(len(basis.roots) > 1 for basis in bases):
        raise UnsupportedError("a margin of a tensor product can have only one penalty")
    uncentred = [
        isinstance(m, RandomEffect) or basis.centred for m, basis in zip(margins, bases, strict=True)
    ]
    for j, margin in enumerate(margins):
        if interaction and not uncentred[j]:
            bases[j] = _centred(bases[j], margin)
        if margin.mgcv_conventions and margin.regridded and len(margin.spec.variables) == 1:
            bases[j] = _on_grid(bases[j], margin)
    parts = [diagonalise(basis.roots, _columns(basis, m)) for m, basis in zip(margins, bases, strict=True)]
    rows, diagonal = _ProductRows(tuple(bases)), kronecker(parts)
    if not margins[0].mgcv_conventions:
        return Expansion(rows, None, diagonal, all(basis.free_constant for basis in bases))
    names = tuple(name for margin in margins for name in margin.spec.variables)
    norms = [_norm(basis.roots[0]) for basis in bases]
    diagonal = rescaled(rows, None, diagonal, norms, names, margins[0].data)
    return Expansion(rows, None, diagonal, not interaction and not any(uncentred))


def _norm(root: Array) -> float:
    return float(np.linalg.norm(root.T @ root, 1))


def _columns(basis: Basis, margin: Margin) -> int:
    if basis.transform is not None:
        return basis.transform.shape[1]
    return margin.data.block(basis.rows, margin.spec.variables).columns


def _centred(basis: Basis, margin: Margin) -> Basis:
    allowed = complement(margin.means(basis)[None])
    root = basis.roots[0] @ allowed
    if len(root) > root.shape[1]:
        root = independent_rows(root, root.shape[1])
    return Basis(basis.rows, chain(basis.transform, allowed), (root,), free_constant=False, centred=True)


def _on_grid(basis: Basis, margin: Margin) -> Basis:
    """The same functions, with their values at evenly spaced points as coefficients."""
    (name,) = margin.spec.variables
    distinct = margin.data.distinct(name)
    grid = basis.block({name: np.linspace(distinct[0], distinct[-1], _columns(basis, margin))}).dense()
    left, singular, right = np.linalg.svd(grid)
    if singular[-1] < _UNSTABLE * singular[0]:
        return basis
    inverse = (right.T / singular) @ left.T
    return Basis(
        basis.rows, chain(basis.transform, inverse), (basis.roots[0] @ inverse,), basis.free_constant
    )
