"""Random effects, integrated out: they become part of the errors' covariance.

The effects are b = Λu, with u of unit variance and Λ block diagonal (Bates, Mächler, Bolker and Walker
2015). If the rows have precision P given the effects, then with M = I + Λ'Z'PZΛ, which is sparse, their
marginal precision is P - PZΛ M⁻¹ Λ'Z'P, and the log-determinant of their covariance grows by log |M|.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import helmert
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import splu

from edf_audit.engine.columns import Block
from edf_audit.engine.error_models.correlation import positions
from edf_audit.engine.error_models.dependence import Dependence, Errors, dense_pieces
from edf_audit.model.errors import DataError, FitError
from edf_audit.model.frame import Array
from edf_audit.model.spec import RandomSpec

_SMALLEST_START = 1e-3  # a variance of exactly zero is a stationary point, which a search cannot leave
_SOLVED_TOGETHER = 256


class Level:
    """One set of effects for each group. Their covariance over the scale is Ψ = ΛΛ'.

    Λ is a fixed basis, in which a group has unit information on average, times a triangular or diagonal
    matrix. Its entries are sinh of the parameters, so that a zero variance is an ordinary point, and a large
    one is near. ``weights`` need only be roughly those of the rows.
    """

    def __init__(self, spec: RandomSpec, groups: Array, columns: Array, weights: Array) -> None:
        self.spec, self.groups, self.columns = spec, groups, columns
        self.width, self.count = columns.shape[1], int(groups.max()) + 1
        moments, diagonal = columns.T * weights @ columns / self.count, np.eye(self.width, dtype=int)
        size = np.sqrt(moments.diagonal())
        if not self.width or not size.all() or (spec.kind == "Symm" and _collinear(moments, size)):
            raise DataError(f"the random effects of '{spec.groups[-1]}' are zero or collinear")
        # Each entry of the pattern is the number of its parameter, from 1.
        if spec.kind == "Symm":
            self._basis = np.linalg.inv(np.linalg.cholesky(moments)).T
            self._pattern = np.tril(np.cumsum(np.tri(self.width, dtype=int)).reshape(diagonal.shape))
        elif spec.kind == "Diag":
            self._basis, self._pattern = np.diag(1 / size), np.diag(np.arange(1, self.width + 1))
        else:  # the mean of the effects has one variance and, under CompSymm, their contrasts another
            self._basis, self._pattern = helmert(self.width, full=True).T / size.mean(), diagonal
            if spec.kind == "CompSymm":
                self._pattern = np.diag(np.minimum(np.arange(1, self.width + 1), 2))
        self.neutral = self._from_factor(0.5 * np.sqrt(len(groups) / self.count) * diagonal)

    def factor(self, parameters: Array) -> Array:
        return self._basis @ np.append(0, np.sinh(parameters))[self._pattern]

    def parameters(self, spec: RandomSpec) -> Array:
        if len(spec.values) != self.width**2:
            return self.neutral
        back = np.linalg.inv(self._basis)
        covariance = back @ np.reshape(spec.values, back.shape) @ back.T
        sizes, vectors = np.linalg.eigh(covariance)
        sizes = np.maximum(sizes, max(_SMALLEST_START**2, 1e-12 * sizes[-1]))
        return self._from_factor(np.linalg.cholesky(vectors * sizes @ vectors.T))

    def described(self, parameters: Array) -> RandomSpec:
        factor = self.factor(parameters)
        return replace(self.spec, values=tuple((factor @ factor.T).ravel().tolist()))

    def _from_factor(self, factor: Array) -> Array:
        parameters = np.zeros(self._pattern.max() + 1)
        parameters[self._pattern] = np.arcsinh(factor)
        return parameters[1:]


def _collinear(moments: Array, size: Array) -> bool:
    return bool(np.linalg.eigvalsh(moments / np.outer(size, size))[0] < 1e-14)


class EffectsMatrix:
    """Z, whose columns run over the levels, then their groups, then each group's effects.

    The level with most groups comes first. In that order nested levels add no entries to the factor of M,
    and crossed ones fill only the corner of the smaller.
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels, self.size, found = levels, 0, {}
        self._order = sorted(range(len(levels)), key=lambda index: -levels[index].count)
        for index in self._order:
            shape = levels[index].count, levels[index].width
            found[index] = self.size + np.arange(shape[0] * shape[1]).reshape(shape)
            self.size += found[index].size
        places = list(found.values())
        self.compact = np.hstack([level.columns for level in levels])
        self.columns = np.hstack([found[index][level.groups] for index, level in enumerate(levels)])
        self.matrix = self.spread(self.compact)
        self._blocks = np.concatenate([np.repeat(at, at.shape[1], axis=0).ravel() for at in places])
        self._pointers = np.append(
            0, np.cumsum(np.concatenate([np.full(at.size, at.shape[1]) for at in places]))
        )

    @cached_property
    def slots(self) -> Array:
        """Each effect's place among those that the rows link it to."""
        from scipy.sparse.csgraph import connected_components

        pattern = self.spread(np.ones(self.compact.shape))
        linked = connected_components(pattern.T @ pattern, directed=False)[1]
        return positions(linked)[:, 0].astype(int)

    def products(self, within: Errors) -> EffectProducts:
        return EffectProducts(self, within)

    def spread(self, compact: Array) -> csr_array:
        """The matrix that has these entries where Z has its own."""
        pointers = np.arange(len(compact) + 1) * compact.shape[1]
        return csr_array((compact.ravel(), self.columns.ravel(), pointers), shape=(len(compact), self.size))

    def block_diagonal(self, factors: Sequence[Array]) -> csr_array:
        entries = np.concatenate([np.tile(factors[at].ravel(), self.levels[at].count) for at in self._order])
        return csr_array((entries, self._blocks, self._pointers), shape=(self.size, self.size))


class EffectProducts:
    """All that does not depend on Λ. The rows' own correlation must not reach across groups."""

    def __init__(self, effects: EffectsMatrix, within: Errors) -> None:
        self.effects, self.within = effects, within
        self.weighted = effects.spread(within.times(effects.compact))  # PZ
        self.gram = (self.weighted.T @ effects.matrix).tocsr()
        self._shared: WeakKeyDictionary[Block, Array] = WeakKeyDictionary()
        self._crosses: WeakKeyDictionary[Block, WeakKeyDictionary[Block, Array]] = WeakKeyDictionary()

    def at(self, parameters: Sequence[Array]) -> RandomEffects:
        pairs = zip(self.effects.levels, parameters, strict=True)
        return RandomEffects(self, [level.factor(own) for level, own in pairs])

    def shared(self, block: Block) -> Array:
        """Z'PX."""
        if block not in self._shared:
            self._shared[block] = np.hstack([self.weighted.T @ piece for piece in dense_pieces(block)])
        return self._shared[block]

    def cross(self, left: Block, right: Block) -> Array:
        known = self._crosses.setdefault(left, WeakKeyDictionary())
        if right not in known:
            known[right] = self.within.cross(left, right)
        return known[right]


class RandomEffects(Dependence):
    def __init__(self, products: EffectProducts, factors: Sequence[Array]) -> None:
        effects, self.within, self._known = products.effects, products.within, products
        pairs = zip(effects.levels, factors, strict=True)
        spread = sum(((level.columns @ factor) ** 2).sum(axis=1) for level, factor in pairs)
        self.growth = growth = 1 + self.within.values * spread
        super().__init__(self.within.values / growth)
        self._factor = effects.block_diagonal(factors)
        self._transposed = self._factor.T
        system = self._transposed @ (products.gram @ self._factor) + eye_array(effects.size, format="csc")
        try:
            self._system = splu(system.tocsc(), "NATURAL", 0, 1, 1, options={"SymmetricMode": True})
        except RuntimeError:
            raise FitError("the random effects' covariance is not finite") from None
        self.log_volume = float(np.log(self._system.U.diagonal()).sum())
        self.log_determinant = self.within.log_determinant + self.log_volume - float(np.log(growth).sum())

    def times(self, columns: Array) -> Array:
        return self.within.times(columns - self.predicted(columns))

    def cross(self, left: Block, right: Block) -> Array:
        products = self._known
        return products.cross(left, right) - products.shared(left).T @ self._effects(products.shared(right))

    def predicted(self, residuals: Array) -> Array:
        """Zb, for the best linear unbiased predictions b."""
        return self._known.effects.matrix @ self._effects(self._gathering @ residuals)

    def prediction_variances(self) -> Array:
        """The diagonal of ZΛM⁻¹Λ'Z'. Effects that no chain of rows links can share a right-hand side."""
        effects, total = self._known.effects, np.zeros(len(self.values))
        slots = effects.slots[effects.columns]
        for first in range(0, slots.max() + 1, _SOLVED_TOGETHER):
            probes = effects.slots[:, None] == np.arange(
                first, min(first + _SOLVED_TOGETHER, slots.max() + 1)
            )
            solved, own = self._effects(probes.astype(float)), slots - first
            present = (own >= 0) & (own < probes.shape[1])
            entries = solved[effects.columns[:, :, None], (own * present)[:, None, :]]
            total += np.einsum("ia,iab,ib->i", effects.compact, entries, effects.compact * present)
        return total

    def normalised(self, residuals: Array) -> Array:
        return self.within.normalised(residuals - self.predicted(residuals))

    def _precision(self, columns: Array) -> Array:
        return self.times(columns / self._scaling) / self._scaling

    def _effects(self, scores: Array) -> Array:
        return self._factor @ self._system.solve(self._transposed @ scores)

    @cached_property
    def _gathering(self) -> csr_array:
        return self._known.weighted.T
