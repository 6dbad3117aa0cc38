"""Sparse matrices L that turn correlated errors into independent ones of unit variance: C⁻¹ = L'L.

Row i of L gives the error of row i less its regression on earlier rows, over the standard deviation of what
is left. So log |C| is the sum of those log variances.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack, toeplitz

from edf_audit.engine.error_models.banded import BandedRoot
from edf_audit.engine.error_models.processes import Markov
from edf_audit.model.errors import FitError, UnsupportedError
from edf_audit.model.frame import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

_WHOLE_FIELD = 600  # rows of a group in space that are factorised together
_PATCH, _SURROUNDINGS = 100, 300
_MAX_ENTRIES = 40_000_000  # of all windows' correlation matrices
_NEGLIGIBLE = 1e-10
_DENSE = 10  # times as fast as a sparse product, for each entry
_FEW_ENTRIES = 500  # whose sparse product takes as long as the calls for a window


@dataclass(frozen=True, eq=False)
class Innovations:
    matrix: csr_array | LinearOperator  # the second where its rows have many entries
    log_determinant: float


class Predecessors:
    """Each row's predecessor in time within its group, which is all that a Markov process depends on."""

    def __init__(self, groups: Array, time: Array) -> None:
        chain = Markov(time, groups)
        self._previous = np.argsort(chain.nodes)[chain.neighbours[chain.nodes, 0]]
        self._later = np.isfinite(chain.gaps[chain.nodes])
        self.gaps, self.step = chain.gaps[chain.nodes][self._later], chain.step

    def innovations(self, correlation: Callable[[Array], Array]) -> Innovations:
        from scipy.sparse import csr_array

        rows = len(self._previous)
        slope = np.zeros(rows)
        slope[self._later] = correlation(self.gaps)
        variance = 1 - slope**2
        if not (variance > 0).all():
            raise FitError("the errors' correlation matrix is singular")
        entries = np.column_stack([-slope, np.ones(rows)]) / np.sqrt(variance)[:, None]
        columns = np.column_stack([self._previous, np.arange(rows)])
        matrix = csr_array((entries.ravel(), columns.ravel(), 2 * np.arange(rows + 1)), shape=(rows, rows))
        return Innovations(matrix, float(np.log(variance).sum()))


class Unbroken:
    """ARMA(p, q) series that miss no step, exactly and in linear time (Ansley 1979).

    Taking out the autoregression, from each series' row p on, leaves errors whose covariance is banded.
    """

    def __init__(self, groups: Array, time: Array, moving: int) -> None:
        order, every, self._moving = np.lexsort((time, groups)), np.arange(len(time)), moving
        series, in_order = groups[order], (order == every).all()
        self._order: Array | slice = slice(None) if in_order else order
        self._place: Array | slice = slice(None) if in_order else np.argsort(order)
        self._before = every - np.searchsorted(series, series)
        self._after = np.searchsorted(series, series, "right") - 1 - every

    def innovations(self, correlation: Callable[[Array], Array], autoregression: Array) -> Innovations:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator

        p, rows = len(autoregression), len(self._before)
        lags = np.arange(max(p, self._moving + 1))

        def filter_for(before: Array) -> csr_array:
            slopes = [-slope * (before[lag:] >= p) for lag, slope in enumerate(autoregression, 1)]
            return diags_array([np.ones(len(before)), *slopes], offsets=-np.arange(p + 1), format="csr")

        steps = np.arange(p + len(lags))
        first, whole = filter_for(steps), filter_for(self._before)
        covariance = first @ (first @ toeplitz(correlation(1.0 * steps))).T
        position = np.minimum(self._before, p)[:, None]
        band = covariance[position + lags, position] * (lags <= self._after[:, None])
        root = BandedRoot(band, np.empty((rows, 0)))

        def times(columns: Array) -> Array:
            return root.half_solve(whole @ columns.reshape(rows, -1)[self._order])[self._place]

        def transposed_times(columns: Array) -> Array:
            solved = root.half_solve(columns.reshape(rows, -1)[self._order], transposed=True)
            return (whole.T @ solved)[self._place]

        matrix = LinearOperator((rows, rows), times, transposed_times, times, float, transposed_times)
        return Innovations(matrix, root.log_determinant)


class Windows:
    """For any correlation that is a function of distance.

    A small group is one window, and is exact. A large one is cut into blocks, each of which is regressed on
    the rows that come just before it in time, ``reach`` of them, or on the nearest earlier ones in space
    (Stein, Chi and Welty 2004). Windows with the same layout share one factorisation.
    """

    def __init__(self, groups: Array, coordinates: Array, reach: int) -> None:
        by_shape: dict[tuple[int, int], list[Array]] = defaultdict(list)
        order = np.lexsort((*coordinates.T[::-1], groups))
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            in_time = coordinates.shape[1] == 1
            for window, own in _in_time(rows, reach) if in_time else _in_space(rows, coordinates):
                by_shape[len(window), own].append(window)
        if sum(size * size * len(each) for (size, _), each in by_shape.items()) > _MAX_ENTRIES:
            raise UnsupportedError(f"{len(groups):,} rows are too many for this correlation structure")
        self._rows = len(groups)
        self._batches = [_Batch(np.array(each), own, coordinates) for (_, own), each in by_shape.items()]
        nearest = np.concatenate([batch.nearest for batch in self._batches])
        self.step = float(np.median(nearest[nearest < np.inf])) if (nearest < np.inf).any() else 1.0
        self._place = np.argsort(np.concatenate([batch.owned.ravel() for batch in self._batches]))
        self.distances = np.unique(np.concatenate([batch.distances for batch in self._batches]))
        self._lookups = [np.searchsorted(self.distances, batch.distances) for batch in self._batches]

    def innovations(self, correlation: Callable[[Array], Array]) -> Innovations:
        from scipy.sparse import csr_array

        values = correlation(self.distances)
        batches = self._batches
        inverses = [batch.inverses(values[at]) for batch, at in zip(batches, self._lookups, strict=True)]
        log_determinant = sum(map(_Batch.log_determinant, batches, inverses))
        kept = [np.abs(each).max(axis=0) > _NEGLIGIBLE for each in inverses]
        savings = [each.sum() - each.size / _DENSE - _FEW_ENTRIES for each in kept]
        if np.dot(savings, [len(batch.layout) for batch in batches]) > 0:
            return Innovations(self._dense(inverses), log_determinant)
        pieces = map(_Batch.sparse, batches, inverses, kept)
        entries, columns, counts = map(np.concatenate, zip(*pieces, strict=True))
        matrix = csr_array((entries, columns, np.append(0, np.cumsum(counts))), shape=(self._rows,) * 2)
        return Innovations(matrix[self._place], log_determinant)

    def _dense(self, inverses: list[Array]) -> LinearOperator:
        """L, by one product for each window."""
        from scipy.sparse.linalg import LinearOperator

        def windows() -> Iterator[tuple[Array, Array, Array]]:
            for batch, own in zip(self._batches, inverses, strict=True):
                yield from zip(batch.windows, batch.owned, (own[at] for at in batch.layout), strict=True)

        def times(columns: Array) -> Array:
            product = np.empty(columns.shape)
            for window, owned, rows in windows():
                product[owned] = rows @ columns[window]
            return product

        def transposed_times(columns: Array) -> Array:
            product = np.zeros(columns.shape)
            for window, owned, rows in windows():
                product[window] += rows.T @ columns[owned]
            return product

        return LinearOperator((self._rows,) * 2, times, transposed_times, times, float, transposed_times)


class _Batch:
    """Windows of one size, each of which ends with its ``own`` rows."""

    def __init__(self, windows: Array, own: int, coordinates: Array) -> None:
        self.windows, self.owned = windows.astype(np.int32), windows[:, -own:]
        relative = (coordinates[windows] - coordinates[windows[:, :1]]).reshape(len(windows), -1)
        layouts, layout = np.unique(relative, axis=0, return_inverse=True)
        self.layout = layout.ravel()
        places = layouts.reshape(len(layouts), windows.shape[1], -1)
        apart = np.sqrt(sum((x[:, :, None] - x[:, None, :]) ** 2 for x in np.moveaxis(places, 2, 0)))
        self._diagonal = np.eye(windows.shape[1], dtype=bool)
        self.nearest = apart.min(axis=2, where=~self._diagonal, initial=np.inf)[:, -own:].ravel()
        self.distances, index = np.unique(apart, return_inverse=True)
        self._index = index.reshape(apart.shape).astype(np.int32)

    def inverses(self, correlations: Array) -> Array:
        """For each layout, the own rows of its inverse Cholesky factor."""
        matrices = correlations.take(self._index)
        matrices[:, self._diagonal] = 1
        return np.array([_inverse_factor(matrix)[-self.owned.shape[1] :] for matrix in matrices])

    def log_determinant(self, inverses: Array) -> float:
        pivots = inverses[:, :, -self.owned.shape[1] :].diagonal(axis1=1, axis2=2)
        return -2 * float(np.log(pivots).sum(axis=1)[self.layout].sum())

    def sparse(self, inverses: Array, kept: Array) -> tuple[Array, Array, Array]:
        """The entries that are ``kept``, their columns, and how many each row has."""
        entries, columns = inverses[:, kept][self.layout], self.windows[:, np.nonzero(kept)[1]]
        return entries.ravel(), columns.ravel(), np.tile(kept.sum(axis=1), len(self.layout))


def _inverse_factor(matrix: Array) -> Array:
    root, failed = lapack.dpotrf(matrix.T, overwrite_a=1)
    if failed:
        raise FitError("the errors' correlation matrix is singular")
    return lapack.dtrtri(root, overwrite_c=1)[0].T


def _in_time(rows: Array, reach: int) -> Iterator[tuple[Array, int]]:
    yield rows[: 2 * reach], min(2 * reach, len(rows))
    for start in range(2 * reach, len(rows), reach):
        yield rows[start - reach : start + reach], min(reach, len(rows) - start)


def _in_space(rows: Array, coordinates: Array) -> Iterator[tuple[Array, int]]:
    """First comes a sample from all over the field, on which every patch is regressed too."""
    if len(rows) <= _WHOLE_FIELD:
        yield rows, len(rows)
        return
    sampled = np.linspace(0, len(rows) - 1, _PATCH).astype(int)
    scattered = np.concatenate(list(patches(rows, coordinates, _PATCH)))
    sample, earlier = scattered[sampled], rows[:0]
    yield sample, _PATCH
    for patch in patches(np.delete(scattered, sampled), coordinates, _PATCH):
        low, high = coordinates[patch].min(axis=0), coordinates[patch].max(axis=0)
        outside = coordinates[earlier] - np.clip(coordinates[earlier], low, high)
        nearest = np.argsort((outside**2).sum(axis=1), kind="stable")[: _SURROUNDINGS - _PATCH]
        yield np.concatenate([sample, earlier[nearest], patch]), len(patch)
        earlier = np.concatenate([earlier, patch])


def patches(rows: Array, coordinates: Array, largest: int) -> Iterator[Array]:
    """Compact sets of rows, by halving along the widest axis."""
    if len(rows) <= largest:
        yield rows
        return
    places = coordinates[rows]
    order = np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")
    for half in np.array_split(rows[order], 2):
        yield from patches(half, coordinates, largest)
