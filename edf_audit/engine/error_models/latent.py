"""Errors that are white noise plus latent processes, which is how dependence reaches a GLM's link scale.

With row weights W, the processes' precision Q and the matrix Z that picks each row's nodes,
V = W⁻¹ + Z Q⁻¹ Z'. By Woodbury's identity V⁻¹ = W - W Z M⁻¹ Z'W and |V| = |M| / (|Q| |W|), where
M = Q + Z'WZ. The nodes are ordered so that M is banded. Groups that cross the other process would widen
the band, and form a border to it instead.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from edf_audit.engine.columns import Block
from edf_audit.engine.error_models.banded import BandedRoot
from edf_audit.engine.error_models.dependence import Dependence, sparse_cross
from edf_audit.engine.error_models.processes import Intercepts, Process
from edf_audit.model.frame import Array


class LatentStructure:
    """All that does not depend on the parameters. Variances are relative to a row of mean weight."""

    def __init__(self, weights: Array, processes: Sequence[Process], spread: Array | float = 1.0) -> None:
        """A row's share of a series or a field is multiplied by its ``spread``. A group has one level."""
        self.weights, self.processes = weights, tuple(processes)
        offsets = np.cumsum([0, *(len(process.neighbours) for process in processes)])
        self.count = int(offsets[-1])
        taken = [p.nodes.reshape(len(weights), -1) + at for p, at in zip(processes, offsets, strict=False)]
        nodes = np.hstack(taken)
        cliques = [
            np.column_stack([np.arange(len(p.neighbours)), p.neighbours]) + at
            for p, at in zip(processes, offsets, strict=False)
        ]
        place = _banded_order([nodes, *cliques], self.count) if len(processes) > 1 else np.arange(self.count)
        self.width, self.border = _width(place[each] for each in (nodes, *cliques)), 0
        for position, process in enumerate(processes if len(processes) == 2 else ()):
            width, levels = _width([cliques[1 - position], taken[1 - position]]), len(process.neighbours)
            if isinstance(process, Intercepts) and width + levels < self.width + self.border:
                self.width, self.border = width, levels
                place = (np.arange(self.count) - offsets[position + 1]) % self.count
        self._size = (self.count - self.border) * self.width + self.count * self.border
        nodes, *cliques = (place[each] for each in (nodes, *cliques))
        self._cells = [self._cells_of(clique) for clique in cliques]
        scaled = np.column_stack(
            [weights * (1 if isinstance(p, Intercepts) else spread**2) for p in processes]
        )
        roots = np.sqrt(scaled / scaled[weights > 0].mean(axis=0))
        roots = np.hstack(
            [
                root[:, None] * np.broadcast_to(process.loadings, process.nodes.shape).reshape(own.shape)
                for root, process, own in zip(roots.T, processes, taken, strict=True)
            ]
        )
        pointers = np.arange(0, nodes.size + 1, nodes.shape[1])
        self.members = csr_array(
            (roots.ravel(), nodes.ravel(), pointers), shape=(len(nodes), self.count)
        )  # W^½ Z
        self._information: Array | None = None

    def split(self, parameters: Array) -> list[Array]:
        edges = np.cumsum([0, *(len(process.bounds) for process in self.processes)])
        return [parameters[low:high] for low, high in pairwise(edges)]

    def factorise(self, parameters: Array) -> tuple[BandedRoot, float]:
        """The Cholesky factor of M, and log |V| + log |W|."""
        if self._information is None:
            products = (self.members.T @ self.members).tocoo()
            self._information = self._stored(self._cells_at(*products.coords), products.data)
        band, log_determinant = self._information.copy(), 0.0
        for process, own, cells in zip(self.processes, self.split(parameters), self._cells, strict=True):
            coefficients, variances = process.conditionals(own)
            variances = variances * process.node_variance(own)
            rows = np.column_stack([np.ones(len(variances)), -coefficients]) / np.sqrt(variances)[:, None]
            band += self._stored(cells, (rows[:, :, None] * rows[:, None, :]).ravel())
            log_determinant += float(np.log(variances).sum())
        band, border = np.split(band, [(self.count - self.border) * self.width])
        root = BandedRoot(band.reshape(-1, self.width), border.reshape(self.count, self.border))
        return root, log_determinant + root.log_determinant

    def _cells_of(self, cliques: Array) -> Array:
        return self._cells_at(cliques[:, :, None], cliques[:, None, :])

    def _cells_at(self, row: Array, column: Array) -> Array:
        """Where each pair of nodes goes: the band's lower triangle, the border, or past both."""
        inner = self.count - self.border
        in_band = np.where((column <= row) & (row < inner), column * self.width + row - column, self._size)
        in_border = inner * self.width + row * self.border + column - inner
        return np.where(column >= inner, in_border, in_band).ravel()

    def _stored(self, cells: Array, entries: Array) -> Array:
        return np.bincount(cells, entries, self._size + 1)[:-1]


class LatentErrors(Dependence):
    def __init__(self, structure: LatentStructure, parameters: Array) -> None:
        super().__init__(structure.weights)
        self._structure, self._members = structure, structure.members
        self._factor, self.log_determinant = structure.factorise(parameters)

    def _precision(self, columns: Array) -> Array:
        nodes = self._factor.half_solve(self._root_times(Block(columns)), transposed=True)
        return columns - self._members @ nodes

    @property
    def _root_rows(self) -> int:
        return self._structure.count

    def _root_times(self, block: Block) -> Array:
        return self._factor.half_solve(sparse_cross(self._members, block))

    def normalised(self, residuals: Array) -> Array:
        """Less the latent processes' predicted values, which leaves the white noise."""
        return self._precision(super().normalised(residuals)[:, None])[:, 0]


def _width(cliques: Iterable[Array]) -> int:
    return 1 + max(int(np.ptp(each, axis=1).max()) for each in cliques)


def _banded_order(cliques: Sequence[Array], count: int) -> Array:
    """Each node's place in the reverse Cuthill-McKee order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    first = np.concatenate([np.repeat(each[:, 0], each.shape[1]) for each in cliques])
    second = np.concatenate([each.ravel() for each in cliques])
    graph = csr_array(
        (np.ones(len(first)), (first.astype(np.int32), second.astype(np.int32))), (count, count)
    )
    return np.argsort(reverse_cuthill_mckee(graph))
