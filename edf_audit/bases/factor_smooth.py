"""mgcv's "fs": a random curve for each level of a factor, all with the same penalties."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edf_audit.bases.basis import Basis, Margin
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import Diagonal, diagonalise
from edf_audit.bases.products import chain, gram
from edf_audit.bases.random_effect import InteractionRows
from edf_audit.engine.columns import Band
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame
from edf_audit.model.spec import MarginSpec


@dataclass(frozen=True, eq=False)
class _LevelRows:
    curve: Basis
    levels: InteractionRows

    def __call__(self, frame: Frame) -> Band:
        values, level = self.curve.block(frame).dense(), self.levels(frame)
        return Band(level.start * values.shape[1], values, level.size * values.shape[1])


def curve_spec(spec: MarginSpec, frame: Frame) -> MarginSpec:
    """The basis of one level's curve."""
    kept = [j for j, name in enumerate(spec.variables) if not isinstance(frame[name], Factor)]
    if not kept or len(kept) < len(spec.variables) - 1:
        raise DataError(f"bs='fs' needs numbers and one factor, which {', '.join(spec.variables)} are not")
    variables = tuple(spec.variables[j] for j in kept)
    knots = tuple(spec.knots[j] for j in kept) if len(spec.knots) == len(spec.variables) else spec.knots
    return replace(spec, variables=variables, basis=spec.options.get("bs", "tp"), knots=knots)


def factor_smooth(curve: Margin, k: int, factor: str) -> Expansion:
    """One penalty for the curves' wiggliness, and one for each function that it leaves free."""
    basis, data = curve.build(k), curve.data
    if len(basis.roots) != 1:
        raise UnsupportedError("the curves of bs='fs' can have only one penalty")
    vectors, penalties = _natural(basis, curve)
    rows = _LevelRows(replace(basis, transform=chain(basis.transform, vectors)), InteractionRows((factor,)))
    names = (*curve.spec.variables, factor)
    diagonal = Diagonal(None, np.tile(penalties, (data.block(rows, names).columns // len(penalties), 1)))
    return Expansion(rows, None, rescaled(rows, None, diagonal, penalties.max(axis=0), names, data), False)


def _natural(basis: Basis, curve: Margin) -> tuple[Array, Array]:
    """Functions that are orthogonal over the data and diagonalise the penalty, and their penalties.

    The penalised ones share one weight and have a mean square of one on average. The free ones follow, each
    with a mean square of one.
    """
    (root,) = basis.roots
    rank, size = root.shape
    diagonal, block = diagonalise([root], size), curve.on_data(basis)
    products = gram(block) / len(block)
    free, wiggly = np.split(diagonal.matrix, [size - rank], axis=1)
    if size > rank:
        free = free @ np.linalg.inv(np.linalg.cholesky(free.T @ products @ free).T)
        free = free @ _orientation(block.times(free), curve)
    wiggly = (wiggly - free @ (free.T @ products @ wiggly)) / np.sqrt(diagonal.penalties[size - rank :, 0])
    squares, rotation = np.linalg.eigh(wiggly.T @ products @ wiggly)
    penalties = np.zeros((size, 1 + size - rank))
    penalties[:rank, 0] = 1 / squares.mean()
    penalties[rank:, 1:] = np.eye(size - rank)
    return np.hstack([wiggly @ rotation / np.sqrt(squares.mean()), free]), penalties


def _orientation(free: Array, curve: Margin) -> Array:
    """The rotation of orthonormal free functions, which matters because each gets a λ of its own.

    mgcv leaves it to rounding, and so to the order of the rows. Unless a saved smooth shows what it was, the
    last function is the constant: the slopes are centred, and independent of the intercepts.
    """
    saved = curve.spec.saved
    if saved is None or not saved.natural:
        return np.linalg.qr(free.sum(axis=0)[:, None], mode="complete")[0][:, ::-1]
    block, natural = curve.on_data(curve.build(saved.k)), np.array(saved.natural)
    if natural.shape != (block.columns, block.columns):
        raise DataError("the saved curves of bs='fs' do not match their basis")
    functions = block.times(natural[:, -free.shape[1] :])
    return np.linalg.qr(free.T @ functions)[0]
