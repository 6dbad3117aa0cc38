"""Coordinates in which every penalty of a smooth is diagonal, and constraints that keep them so.

Ranks come from the shapes of the roots. Each routine first finds directions W with W'SW = I, by triangular
solves that are indifferent to the scale of a root's rows, and only then rotates them. The smoothest
directions, which matter most, are thereby the most accurate, however uneven the knots are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from edf_audit.engine.columns import Coupling
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array

_ROUNDING = 1e-14  # shares of a penalty, which lie between 0 and 1, are zero below this
_LARGE, _SQUARABLE = 30, 1e-10  # from this order, eigenvalues that span no more than this need no SVD
_NESTED = 1e-8  # the share of a root that may reach the null space of one that it is nested in


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Directions in coefficient space, and each penalty's weight on each of them.

    The unpenalised directions are orthonormal, and orthogonal to the others.
    """

    vectors: Array | None  # coefficients x directions; None is the identity
    penalties: Array  # directions x penalties
    coupling: Coupling | None = None  # for penalties that cannot be diagonal together: the whole of them

    @staticmethod
    def coupled(vectors: Array | None, coupling: Coupling) -> Diagonal:
        return Diagonal(vectors, coupling.diagonals, coupling)

    @property
    def free(self) -> Array:
        return np.asarray(~self.penalties.any(axis=1))

    @property
    def matrix(self) -> Array:
        return np.eye(len(self.penalties)) if self.vectors is None else self.vectors

    def scaled(self, factors: Array | float) -> Diagonal:
        """Each penalty times its factor."""
        coupling = self.coupling and replace(self.coupling, weights=self.coupling.weights * factors)
        return Diagonal(self.vectors, self.penalties * factors, coupling)

    def with_null_penalty(self) -> Diagonal:
        """One more penalty, the identity on whatever the others leave free."""
        if not self.free.any():
            return self
        if self.coupling is None:
            return replace(self, penalties=np.column_stack([self.penalties, self.free]))
        root, count = self.coupling.root, int(self.free.sum())
        weights = np.pad(self.coupling.weights, ((0, count), (0, 1)))
        weights[len(root) :, -1] = 1.0
        return Diagonal.coupled(
            self.vectors, Coupling(np.vstack([root, np.eye(len(self.free))[self.free]]), weights)
        )


def diagonalise(roots: Sequence[Array], size: int) -> Diagonal:
    """One penalty, by its orthonormal eigenvectors with the roughest last, or two with nested null spaces."""
    penalties = np.zeros((size, len(roots)))
    active = sorted((j for j, root in enumerate(roots) if len(root)), key=lambda j: -len(roots[j]))
    if not active:
        return Diagonal(None, penalties)
    widest, rank = active[0], len(roots[active[0]])
    q, r = np.linalg.qr(roots[widest].T, mode="complete")
    whitened = np.linalg.inv(r[:rank]).T
    if len(active) == 1:
        rotation, penalties[size - rank :, widest] = _orthonormal(whitened)
    else:
        other = roots[active[1]]
        if len(active) > 2 or np.linalg.norm(other @ q[:, rank:]) > _NESTED * np.linalg.norm(other):
            raise UnsupportedError("this combination of penalties on one basis cannot be refitted")
        _, singular, right = np.linalg.svd(other @ q[:, :rank] @ whitened)
        rotation = whitened @ right.T
        penalties[size - rank :, widest] = 1.0
        penalties[size - rank : size - rank + len(other), active[1]] = singular**2
    return Diagonal(np.hstack([q[:, rank:], q[:, :rank] @ rotation]), penalties)


def weighted(root: Array, null: Array, weights: Array) -> Diagonal:
    """The penalties ``root' diag(weights[:, j]) root``, where the columns of ``null`` span what is free.

    If the rows of the root are independent, their values are coordinates in which every penalty is diagonal.
    """
    count = null.shape[1]
    vectors = np.linalg.qr(null, mode="complete")[0]
    reduced = root @ vectors[:, count:]
    if len(root) > reduced.shape[1]:
        return Diagonal.coupled(vectors, Coupling(np.pad(reduced, ((0, 0), (count, 0))), weights))
    vectors[:, count:] = vectors[:, count:] @ np.linalg.inv(reduced)
    return Diagonal(vectors, np.pad(weights, ((count, 0), (0, 0))))


def kronecker(margins: Sequence[Diagonal]) -> Diagonal:
    """Penalty j of a tensor product is I x S_j x I, diagonal in products of the margins' eigenvectors."""
    sizes = [len(margin.penalties) for margin in margins]
    position = np.indices(sizes).reshape(len(sizes), -1)
    penalties = np.hstack([margin.penalties[at] for margin, at in zip(margins, position, strict=True)])
    return Diagonal(reduce(np.kron, [margin.matrix for margin in margins]), penalties)


def constrain(diagonal: Diagonal, constraints: Array) -> Diagonal:
    """The subspace on which each row of ``constraints`` vanishes.

    Unpenalised directions, if there are any, must be able to meet the constraints. A penalised direction is
    then shifted along them until it does, which leaves its penalties as they were.
    """
    free = diagonal.free
    if not free.any():
        return _constrain_penalised(diagonal, constraints)
    null, penalised = diagonal.matrix[:, free], diagonal.matrix[:, ~free]
    reach = constraints @ null
    shifted = penalised - null @ (np.linalg.pinv(reach) @ (constraints @ penalised))
    kept = np.concatenate([np.flatnonzero(free)[len(constraints) :], np.flatnonzero(~free)])
    coupling = diagonal.coupling and replace(diagonal.coupling, root=diagonal.coupling.root[:, kept])
    return Diagonal(np.hstack([null @ complement(reach), shifted]), diagonal.penalties[kept], coupling)


def complement(constraints: Array) -> Array:
    """An orthonormal basis of the vectors that the rows annihilate, by Householder reflections."""
    return np.linalg.qr(constraints.T, mode="complete")[0][:, len(constraints) :]


def independent_rows(root: Array, rank: int) -> Array:
    """An equivalent root of ``rank`` rows, for a root whose first ``rank`` columns are independent."""
    return np.asarray(np.linalg.qr(root, mode="r"))[:rank]


def shrinkage_root(root: Array, null: Array, fractions: Sequence[float]) -> Array:
    """Also penalise the orthonormal ``null`` directions, by fractions of the least positive eigenvalue."""
    least = diagonalise([root], root.shape[1]).penalties[-len(root), 0]
    return np.vstack([root, np.sqrt(least * np.array(fractions))[:, None] * null.T])


def _orthonormal(whitened: Array) -> tuple[Array, Array]:
    """Eigenvectors and eigenvalues of a penalty, from directions on which it is the identity."""
    lengths = np.einsum("ij,ij->i", whitened, whitened)
    if _LARGE <= len(whitened) == whitened.shape[1] and lengths.min() > _SQUARABLE * lengths.max():
        squares, vectors = np.linalg.eigh(whitened @ whitened.T)
        if squares[0] > _SQUARABLE * squares[-1]:
            return vectors[:, ::-1], 1 / squares[::-1]
    left, singular, _ = np.linalg.svd(whitened, full_matrices=False)
    return left, singular**-2.0


def _constrain_penalised(diagonal: Diagonal, constraints: Array) -> Diagonal:
    """With no free direction to shift along, up to two penalties are diagonalised afresh; more couple."""
    count = diagonal.penalties.shape[1]
    if count > 2 or diagonal.coupling:
        coupling = diagonal.coupling or Coupling(np.eye(len(diagonal.penalties)), diagonal.penalties)
        allowed = complement(constraints @ diagonal.matrix)
        return Diagonal.coupled(diagonal.matrix @ allowed, replace(coupling, root=coupling.root @ allowed))
    total = diagonal.penalties.sum(axis=1)
    whitened = diagonal.matrix / np.sqrt(total)
    allowed = complement(constraints @ whitened)
    if count == 1:
        vectors, weights = _orthonormal(whitened @ allowed)
        return Diagonal(vectors, weights[:, None])
    shares = diagonal.penalties / total[:, None]
    directions = allowed @ np.linalg.eigh((allowed.T * shares[:, 0]) @ allowed)[1]
    penalties = (directions**2).T @ shares
    penalties[penalties < _ROUNDING] = 0.0
    vectors = whitened @ directions
    lengths = np.linalg.norm(vectors, axis=0)
    return Diagonal(vectors / lengths, penalties / lengths[:, None] ** 2)
