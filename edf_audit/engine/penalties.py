"""The penalties of a whole model, as a function of its free log smoothing parameters ρ.

Every penalty is a weighted sum of squares of Eβ. The first rows of E are the identity, which serves all
diagonal penalties, and the roots of any ``Coupling`` follow. So S_j = E' diag(w_j) E, and a trace such as
tr(V S_j) is the one for a diagonal penalty, with EVE' in place of V.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from edf_audit.engine.bordered import BlocksPlusLowRank, Columns, Gram, Inverse, as_array
from edf_audit.engine.columns import Term, spans_of
from edf_audit.model.frame import Array

_REACH = 32.0  # in log λ, beyond where a penalty and the data weigh the same
_COUPLED_REACH = 14.0  # further up, rounding in a coupled penalty would swamp its neighbours
_MANY_LAMBDAS = 64
_PINNED = 1e20  # a relative penalty that holds a coefficient at zero


@dataclass(frozen=True, eq=False)
class Roots:
    """E, for ``size`` coefficients."""

    size: int
    coupled: tuple[tuple[slice, slice, Array], ...] = ()  # a term's rows of E, its columns, and their entries

    def times(self, values: Array) -> Array:
        if not self.coupled:
            return values
        return np.concatenate([values, *(root @ values[columns] for _, columns, root in self.coupled)])

    def transposed_times(self, values: Array, power: int = 1) -> Array:
        """With each entry of E raised to ``power``."""
        result = values[: self.size].copy() if self.coupled else values
        for rows, columns, root in self.coupled:
            result[columns] += root.T**power @ values[rows]
        return result

    def around(self, matrix: Inverse) -> Inverse:
        """E V E'."""
        if not self.coupled:
            return matrix
        if isinstance(matrix, BlocksPlusLowRank):
            return replace(matrix, left=self.times(matrix.left), right=self.times(matrix.right))
        return self.times(self.times(matrix).T)

    def by_column(self, values: Array) -> Array:
        """Values for the rows of E, shared among the coefficients so that each term keeps its total."""
        norms = [np.maximum((root**2).sum(axis=1), 1e-300) for _, _, root in self.coupled]
        return self.transposed_times(values / np.concatenate([np.ones(self.size), *norms]), 2)


@dataclass(frozen=True, eq=False)
class Penalty:
    """S = E' diag(weights) E."""

    weights: Array
    roots: Roots

    def __matmul__(self, beta: Array) -> Array:
        return self.roots.transposed_times(self.weights * self.roots.times(beta))

    def quadratic(self, beta: Array) -> float:
        return float(self.weights @ self.roots.times(beta) ** 2)

    def diagonal(self) -> Array:
        return self.roots.transposed_times(self.weights, 2)

    @property
    def separate(self) -> Array:
        """The diagonal matrix that makes S together with the blocks in ``coupled``."""
        return self.weights[: self.roots.size]

    @cached_property
    def coupled(self) -> list[tuple[slice, Array]]:
        return [(columns, (root.T * self.weights[rows]) @ root) for rows, columns, root in self.roots.coupled]

    def pinned(self, mask: Array, gram: Gram) -> Penalty:
        """With the coefficients in ``mask`` held at zero."""
        weights = self.weights.copy()
        weights[: len(mask)] += mask * _PINNED * (1 + np.abs(gram.diagonal()))
        return replace(self, weights=weights)

    def released(self, mask: Array) -> Penalty:
        weights = self.weights.copy()
        weights[: len(mask)][mask] = 0
        return replace(self, weights=weights)

    def shrinkage(self, inverse: Inverse) -> Array:
        """The diagonal of VS. Of a coupled term's entries, only their sum has a meaning."""
        return self.roots.by_column(self.roots.around(inverse).diagonal() * self.weights)

    def squared_shrinkage(self, inverse: Inverse) -> Array:
        """The diagonal of (VS)², likewise."""
        middle = self.roots.around(inverse)
        if isinstance(middle, BlocksPlusLowRank):
            return self.roots.by_column(middle.sandwich_diagonal(self.weights) * self.weights)
        return self.roots.by_column((middle * middle) @ self.weights * self.weights)

    def sandwich(self, inverse: Inverse) -> Inverse:
        """VSV."""
        middle = self.roots.around(inverse)
        if isinstance(middle, BlocksPlusLowRank):
            whole = middle.sandwich(self.weights)
            return replace(whole, left=whole.left[: self.roots.size], right=whole.right[: self.roots.size])
        rooted = middle[: self.roots.size] * np.sqrt(self.weights)
        return rooted @ rooted.T


@dataclass(frozen=True, eq=False)
class Parts:
    """The matrices λ_j S_j, which are also the derivatives of S in ρ_j."""

    lambdas: Array
    penalties: Penalties
    _known: list[tuple[Inverse, Inverse]] = field(default_factory=list, init=False)

    @cached_property
    def weights(self) -> Columns:
        """On the rows of E, with a column for each."""
        return _scaled(self.penalties.compact, self.lambdas)

    def pulls(self, beta: Array) -> Columns:
        """Column j is λ_j S_j β."""
        roots = self.penalties.roots
        return roots.transposed_times(_scaled(self.weights.T, roots.times(beta)).T)

    def pulls_times(self, beta: Array, columns: Array) -> Array:
        """Row j is β'λ_j S_j times ``columns``."""
        roots = self.penalties.roots
        return _scaled(self.weights.T, roots.times(beta)) @ roots.times(columns)

    def traces(self, matrix: Inverse) -> Array:
        """tr(A λ_j S_j)."""
        return self._around(matrix).diagonal() @ self.weights

    def pair_traces(self, first: Inverse, second: Inverse) -> Array:
        """tr(A λ_i S_i B λ_j S_j)."""
        left, right = self._around(first), self._around(second)
        if isinstance(left, BlocksPlusLowRank) and isinstance(right, BlocksPlusLowRank):
            free, pairs = self.penalties.free, enumerate(self.penalties.supports)
            supports = [(rows, free[rows, j] * self.lambdas[j]) for j, rows in pairs]
            return left.pair_traces(right, self.weights, supports)
        return self.weights.T @ (np.asarray(left) * np.asarray(right)) @ self.weights

    def log_determinant(self) -> tuple[float, Array, Array]:
        """log |S|₊, with its gradient and Hessian in ρ.

        A coupled term has tr(S⁺ λ_j S_j) = Σ_i H_ii s_ij, where H projects on the columns of its weighted
        root and s_ij is the share of λ_j in weight i. Sorting the rows keeps the QR decomposition accurate
        when the weights differ widely (Cox and Higham 1998).
        """
        total, roots = self.penalties.fixed + self.weights.sum(axis=1), self.penalties.roots
        shares = _scaled(self.weights.T, 1 / np.where(total > 0, total, 1)).T
        own, share = total[: roots.size], shares[: roots.size] if roots.coupled else shares
        value, slope = float(np.log(own[own > 0]).sum()), share.sum(axis=0)
        overlap = as_array(share.T @ share)
        for rows, _, root in roots.coupled:
            weighted = root[:, root.any(axis=0)] * np.sqrt(total[rows, None])
            order = np.argsort(-np.abs(weighted).max(axis=1))
            basis, triangle, _ = qr(weighted[order], mode="economic", pivoting=True, check_finite=False)
            share, projection = shares[rows][order], basis @ basis.T
            value += 2 * float(np.log(np.abs(triangle.diagonal())).sum())
            slope += projection.diagonal() @ share
            overlap += share.T @ projection**2 @ share
        return value, slope, np.diag(slope) - overlap

    def _around(self, matrix: Inverse) -> Inverse:
        if not any(matrix is each for each, _ in self._known):
            self._known.append((matrix, self.penalties.roots.around(matrix)))
        return next(found for each, found in self._known if each is matrix)


@dataclass(frozen=True, eq=False)
class Penalties:
    """``S = E' diag(fixed + free @ exp(ρ)) E``."""

    free: Array  # rows of E x free smoothing parameters
    fixed: Array
    roots: Roots
    held: Array  # λ for every penalty of every term, or NaN where it is estimated
    owners: Array  # for each of the estimated ones, its place in ρ; linked penalties have the same

    @staticmethod
    def of(terms: Sequence[Term], held: Array) -> Penalties:
        spans = spans_of([term.block.columns for term in terms])
        counts = spans_of([term.penalties.shape[1] for term in terms])
        height, coupled, places = spans[-1].stop, [], []
        for term, span in zip(terms, spans, strict=True):
            if term.coupling is None:
                places.append((span, term.penalties))
            else:
                rows = slice(height, height := height + len(term.coupling.root))
                places.append((rows, term.coupling.weights))
                coupled.append((rows, span, term.coupling.root))
        leaders = _leaders(terms)
        held = np.where(np.isnan(held), held[leaders], held)
        distinct, owners = np.unique(leaders[np.isnan(held)], return_inverse=True)
        free, fixed, owner = np.zeros((height, len(distinct))), np.zeros(height), iter(owners)
        for (rows, weights), count in zip(places, counts, strict=True):
            for column, given in zip(weights.T, held[count], strict=True):
                if np.isnan(given):
                    free[rows, next(owner)] = column
                else:
                    fixed[rows] += given * column
        return Penalties(free, fixed, Roots(spans[-1].stop, tuple(coupled)), held, owners)

    @cached_property
    def penalised(self) -> Array:
        return self.roots.transposed_times(1.0 * (self.free.any(axis=1) | (self.fixed > 0)), 2) > 0

    @cached_property
    def null(self) -> Array:
        """Indices of the unpenalised coefficients."""
        return np.flatnonzero(~self.penalised)

    @cached_property
    def compact(self) -> Columns:
        """``free``, which is nearly all zeros if each of many levels has its own λ."""
        if self.free.shape[1] < _MANY_LAMBDAS or self.roots.coupled:
            return self.free
        from scipy.sparse import csr_array

        rows, columns = np.divmod(np.flatnonzero(self.free != 0), self.free.shape[1])
        return csr_array((self.free[rows, columns], (rows, columns)), shape=self.free.shape)

    @cached_property
    def supports(self) -> list[Array | slice]:
        """The rows of E that each λ reaches; as a slice, which saves copying, if they are most of it."""
        found = [np.flatnonzero(column) for column in np.ascontiguousarray((self.free != 0).T)]
        return [slice(at[0], at[-1] + 1) if len(at) and np.ptp(at) < 1.5 * len(at) else at for at in found]

    def lambdas(self, rho: Array) -> Array:
        """λ for every penalty of every term."""
        lambdas = self.held.copy()
        lambdas[np.isnan(lambdas)] = np.exp(rho)[self.owners]
        return lambdas

    def parameters(self, log_lambdas: Array) -> Array:
        """ρ, from log λ for every penalty of every term. Linked ones are averaged."""
        return np.bincount(self.owners, log_lambdas[np.isnan(self.held)]) / np.bincount(self.owners)

    def pinned(self, mask: Array, gram: Gram) -> Penalties:
        return replace(self, fixed=Penalty(self.fixed, self.roots).pinned(mask, gram).weights)

    def parts(self, rho: Array) -> Parts:
        return Parts(np.exp(rho), self)

    def total(self, rho: Array) -> Penalty:
        return Penalty(self.fixed + self.compact @ np.exp(rho), self.roots)

    def limits(self, gram: Gram) -> tuple[Array, Array]:
        """The ρ below which each penalty does nothing, and above which it leaves nothing."""
        information, diagonals = gram.diagonal()[:, None], self.roots.transposed_times(self.free, 2)
        acts = (diagonals > 0) & (information > 0)
        ratio = np.divide(information, diagonals, out=np.ones_like(diagonals), where=acts)
        acts[:, ~acts.any(axis=0)] = True
        least, most = ratio.min(axis=0, where=acts, initial=np.inf), ratio.max(axis=0, where=acts, initial=0)
        reach = np.where(self.free[self.roots.size :].any(axis=0), _COUPLED_REACH, _REACH)
        return np.log(least) - _REACH, np.log(most) + reach


def _scaled(matrix: Columns, factors: Array) -> Columns:
    """Each column by its factor."""
    return matrix * factors if isinstance(matrix, np.ndarray) else (matrix * factors).asformat(matrix.format)


def _leaders(terms: Sequence[Term]) -> Array:
    """For each penalty, the first one that it is linked to, which is itself if there is none."""
    first: dict[Hashable, int] = {}
    leaders: list[int] = []
    for term in terms:
        start = len(leaders) if term.link is None else first.setdefault(term.link, len(leaders))
        leaders += range(start, start + term.penalties.shape[1])
    return np.array(leaders, dtype=int)
