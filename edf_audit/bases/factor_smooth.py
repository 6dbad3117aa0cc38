"""A curve for each level of some factors, and mgcv's "fs", in which those curves are random."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edf_audit.bases.basis import Basis, BuiltOn, Margin, margin_for
from edf_audit.bases.covariates import Covariates, chain, transformed
from edf_audit.bases.expansion import Expansion, rescaled
from edf_audit.bases.penalties import Diagonal
from edf_audit.bases.products import gram
from edf_audit.bases.random_effect import InteractionRows
from edf_audit.bases.registry import spline_basis
from edf_audit.engine.columns import Band
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame
from edf_audit.model.spec import MarginSpec


@dataclass(frozen=True, eq=False)
class _LevelRows:
    curve: Basis
    covariates: tuple[str, ...]
    levels: InteractionRows

    def __call__(self, frame: Frame) -> Band:
        curve = transformed(Covariates(frame).block(self.curve.rows, self.covariates), self.curve.transform)
        level = self.levels(frame)
        return Band(level.start * curve.columns, curve.dense(), level.size * curve.columns)


def curve_spec(spec: MarginSpec, frame: Frame) -> MarginSpec:
    """The basis of one level's curve."""
    kept = [j for j, name in enumerate(spec.variables) if not isinstance(frame[name], Factor)]
    if not kept:
        raise DataError(f"bs='{spec.basis}' needs a numeric covariate among {', '.join(spec.variables)}")
    variables = tuple(spec.variables[j] for j in kept)
    knots = tuple(spec.knots[j] for j in kept) if len(spec.knots) == len(spec.variables) else spec.knots
    return replace(spec, variables=variables, basis=spline_basis(spec), knots=knots)


class CurvePerLevel(BuiltOn):
    def __init__(self, spec: MarginSpec, data: Covariates) -> None:
        super().__init__(spec, data)
        self.inner = margin_for(curve_spec(spec, data.frame), data)
        columns = {name: data.frame[name] for name in spec.variables}
        self.factors = {name: len(each.levels) for name, each in columns.items() if isinstance(each, Factor)}

    def curve(self, k: int) -> Basis:
        basis = self.inner.build(k)
        if len(basis.roots) != 1:
            raise UnsupportedError(f"the curves of bs='{self.spec.basis}' need a basis with one penalty")
        return basis

    def rows(self, curve: Basis) -> _LevelRows:
        """One run of columns for each combination of levels, the last factor fastest."""
        return _LevelRows(curve, self.covariates, InteractionRows(tuple(self.factors)[::-1]))


class FactorSmooth(CurvePerLevel):
    def expansion(self, k: int) -> Expansion:
        """One penalty for the curves' wiggliness, and one for each function that it leaves free."""
        if not self.factors:
            return self.inner.expansion(k)
        if len(self.factors) > 1:
            raise DataError(f"bs='fs' takes one factor, not {', '.join(self.factors)}")
        basis, (levels,) = self.curve(k), self.factors.values()
        vectors, penalties = _natural(basis, self.inner)
        rows = self.rows(replace(basis, transform=chain(basis.transform, vectors)))
        diagonal = Diagonal(None, np.tile(penalties, (levels, 1)))
        diagonal = rescaled(rows, None, diagonal, penalties.max(axis=0), self.spec.variables, self.data)
        return Expansion(rows, None, diagonal, False)


def saved_free_functions(margin: Margin, count: int) -> Array | None:
    """On the data, the unpenalised functions that a saved smooth chose: the last columns of its P."""
    saved = margin.spec.saved
    if saved is None or not saved.natural:
        return None
    block, natural = margin.on_data(margin.build(saved.k)), np.array(saved.natural)
    if natural.shape != (block.columns, block.columns):
        raise DataError(f"the saved curves of {', '.join(margin.spec.variables)} do not match their basis")
    return block.times(natural[:, -count:])


def _natural(basis: Basis, curve: Margin) -> tuple[Array, Array]:
    """Functions that are orthogonal over the data and diagonalise the penalty, and their penalties.

    The penalised ones share one weight and have a mean square of one on average. The free ones follow, each
    with a mean square of one.
    """
    rank, size = basis.roots[0].shape
    diagonal, block = basis.diagonal, curve.on_data(basis)
    products = gram(block) / len(block)
    free, wiggly = np.split(diagonal.matrix, [size - rank], axis=1)
    if size > rank:
        free = free @ np.linalg.inv(np.linalg.cholesky(free.T @ products @ free).T)
        free = free @ _orientation(block.times(free), block.times(np.eye(size, 1)), curve)
    if _was_orthogonal(curve, size - rank):
        wiggly = wiggly - free @ (free.T @ products @ wiggly)
    else:
        wiggly = wiggly - free @ np.linalg.lstsq(free, wiggly)[0]
    wiggly = wiggly / np.sqrt(diagonal.penalties[size - rank :, 0])
    squares, rotation = np.linalg.eigh(wiggly.T @ products @ wiggly)
    penalties = np.zeros((size, 1 + size - rank))
    penalties[:rank, 0] = 1 / squares.mean()
    penalties[rank:, 1:] = np.eye(size - rank)
    return np.hstack([wiggly @ rotation / np.sqrt(squares.mean()), free]), penalties


def _was_orthogonal(curve: Margin, free: int) -> bool:
    """In fits saved by mgcv 1.8-33, it is the penalised functions' coefficients that are orthogonal."""
    saved = curve.spec.saved
    if saved is None or not saved.natural or not free:
        return True
    natural = np.array(saved.natural)
    penalised, others = np.split(natural / np.linalg.norm(natural, axis=0), [-free], axis=1)
    return bool(np.abs(penalised.T @ others).max() > 1e-8)


def _orientation(free: Array, first: Array, curve: Margin) -> Array:
    """The rotation of orthonormal free functions, which matters because each gets a λ of its own.

    A symmetric eigensolver that starts from the ``first`` basis function makes its projection one of them,
    and that is what mgcv's fits show. Where there is no such projection, rounding decides: unless a saved
    smooth shows how, one function is the constant.
    """
    saved = saved_free_functions(curve, free.shape[1])
    if saved is None:
        projection = free.T @ first
        if projection.T @ projection < 1e-12 * len(free) * (first.T @ first):
            projection = free.sum(axis=0)[:, None]
        return np.linalg.qr(projection, mode="complete")[0][:, ::-1]
    return np.linalg.qr(free.T @ saved)[0]
