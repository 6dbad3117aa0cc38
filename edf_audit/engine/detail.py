"""What a curve may hold beyond a basis: power that dies away along the components, or a few features.

Stationary errors have power at every frequency and in every place. A curve's ends at some frequency, or sits
in one cycle, burst, spike or step. These are the alternatives that correlated errors are weighed against.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from scipy.linalg import orth

from edf_audit.model.frame import Array

_BINS = 24
HEIGHTS = 3.0 ** np.arange(-1, 14)  # of the power over the noise
_CURVE_DECAYS = (4.0, 16.0)  # a cubic spline's prior, and a band with an end
_ERROR_DECAYS = (1.0, 2.0)  # exponential correlation in a plane, roughly, and along a line
_CELLS = 512
_PADDING = 16
_BUMP_WIDTHS = 1.5 * 1.35 ** np.arange(10)  # in cells
_OFFSETS = np.arange(-64, 65)
_GRID = np.arange(_CELLS, dtype=float)
_SHIFTS = np.arange(-1, 0.6, 0.04)  # in cycles, about the periodogram's peak
_PACKET_WIDTHS = (12, 24, 48, 96)  # in cells
_NEARBY = np.mgrid[-1:2, -1:2, -2:3].reshape(3, -1)  # steps in a packet's centre, width and rate
_ROUNDS = 3
_MOST_CYCLES = 30  # in a curve of each level

Feature: TypeAlias = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Spectra:
    """Prior variances h / (1 + (i / corner)^decay) for the components i beyond a basis, pooled in bins."""

    starts: Array
    counts: Array
    variances: Array  # priors x bins

    def weigh(self, squares: Array, information: Array) -> tuple[Array, Array]:
        """For each prior, the sum of squares that it explains and the log-determinant that it costs.

        Component i has variance 1 + information_i * prior_i, in units of the noise.
        """
        signal = self.variances * (np.add.reduceat(information, self.starts) / self.counts)
        return (signal / (1 + signal)) @ np.add.reduceat(squares, self.starts), np.log1p(signal) @ self.counts


@lru_cache(maxsize=64)
def spectra(own: int, count: int, of_errors: bool = False) -> Spectra:
    """For ``count`` components after a basis of ``own``."""
    starts = np.unique(np.geomspace(own, own + count, _BINS, endpoint=False).round().astype(int) - own)
    starts = starts[starts < count]
    counts = np.diff(starts, append=count)
    index = (own + starts + counts / 2) / own
    corners = 2.0 ** np.arange(-1, np.log2(index[-1]) + 0.01, 0.5)
    decays = np.array(_ERROR_DECAYS if of_errors else _CURVE_DECAYS)[:, None, None]
    shapes = (1 / (1 + (index / corners[:, None]) ** decays)).reshape(-1, len(index))
    shapes /= shapes[:, :1]
    return Spectra(starts, counts, (HEIGHTS[:, None, None] * shapes).reshape(-1, len(index)))


class Residuals:
    """Residuals along one covariate, summed in equal cells."""

    def __init__(self, x: Array, weights: Array, residuals: Array, own: int) -> None:
        low, self.extent = x.min(), float(np.ptp(x))
        self._position = (x - low) / self.extent * (_CELLS - 1)
        cells = (self._position + 0.5).astype(int)
        self._cells, self._weights = cells, weights
        self._mass = np.bincount(cells, weights, _CELLS)
        self._sums: Array = np.bincount(cells, weights * residuals, _CELLS)
        self._own, self._fastest = own, min((int(np.count_nonzero(self._mass)) - 1) // 2, _CELLS // 4)

    def strongest_cycle(self) -> tuple[float, float]:
        """The peak of the periodogram: the number of cycles over the range, and their sum of squares."""
        power = np.abs(np.fft.rfft(self._sums, _PADDING * _CELLS)[: _PADDING * self._fastest + 1]) ** 2
        power[: _PADDING * self._own // 4] = 0
        return int(power.argmax()) / _PADDING * (_CELLS - 1) / _CELLS, 2 * power.max() / self._mass.sum()

    def features(self, basis: Array) -> Array:
        """Pairs of columns for the strongest cycles, bursts, bumps and steps, found by matching pursuit.

        They are net of ``basis``, the columns that the curve has. A pair's second lets its first shift.
        """
        roots, pairs = np.sqrt(self._mass)[:, None], []
        binned = np.column_stack([np.bincount(self._cells, self._weights * c, _CELLS) for c in basis.T])
        span = np.linalg.qr(np.hstack([roots, binned / np.maximum(roots, 1e-150)]))[0]

        def net(columns: Array) -> Array:
            return roots * columns - span @ (span.T @ (roots * columns))

        for _ in range(_ROUNDS):
            found = [self._cycle(net), self._bump(net), self._step(), self._packet(net)]
            pairs += [feature(self._position) for feature in found]
            first, second = (np.column_stack(each) for each in zip(*(f(_GRID) for f in found), strict=True))
            best = self._best(net, first, second)
            columns = net(np.column_stack([first[:, best], second[:, best]]))
            self._sums = self._sums - roots[:, 0] * (columns @ np.linalg.lstsq(columns, self._whitened)[0])
        return np.column_stack([column for pair in pairs for column in pair])

    @property
    def _whitened(self) -> Array:
        return self._sums / np.sqrt(np.maximum(self._mass, 1e-300))

    def _cycle(self, net: Callable[[Array], Array]) -> Feature:
        """Taking out the basis moves the peak of a cycle that lies just beyond it, so the rate is refined."""
        rates = 2 * np.pi * (self.strongest_cycle()[0] + _SHIFTS) / (_CELLS - 1)
        rate = rates[self._best(net, *(wave(np.outer(_GRID, rates)) for wave in (np.sin, np.cos)))]
        return lambda at: (np.sin(rate * at), np.cos(rate * at))

    def _bump(self, net: Callable[[Array], Array]) -> Feature:
        centres = np.array([self._match(_bell(_OFFSETS / width)[0]) for width in _BUMP_WIDTHS])
        best = self._best(net, *_bell((_GRID[:, None] - centres) / _BUMP_WIDTHS))
        return lambda at: _bell((at - centres[best]) / _BUMP_WIDTHS[best])

    def _packet(self, net: Callable[[Array], Array]) -> Feature:
        """A cycle under a bell: the peak of the spectrogram, refined."""
        windows, centres, widths = _windows()
        power = np.abs(np.fft.rfft(windows * self._sums)[:, : self._fastest + 1]) ** 2
        power /= (windows**2 @ self._mass + 1e-3 * self._mass.mean())[:, None]
        power[:, : self._own // 4] = 0
        window, cycles = np.unravel_index(power.argmax(), power.shape)
        centre = centres[window] + widths[window] * _NEARBY[0] / 3
        width = widths[window] * 1.26 ** _NEARBY[1]
        rate = 2 * np.pi * cycles / _CELLS + _NEARBY[2] / (4 * widths[window])
        best = self._best(net, *_packets(_GRID[:, None] - centre, width, rate))
        return lambda at: _packets(at - centre[best], width[best], rate[best])

    def _best(self, net: Callable[[Array], Array], first: Array, second: Array) -> int:
        """The pair of columns that explains most."""
        return int(_explained(self._whitened, net(first), net(second)).argmax())

    def _step(self) -> Feature:
        centre = self._match(np.sign(_OFFSETS + 0.5) * np.exp(-np.abs(_OFFSETS) * 4 * self._own / _CELLS))
        filled = np.flatnonzero(self._mass)  # between tied values the step could be anywhere
        after = min(max(int(np.searchsorted(filled, centre)), 1), len(filled) - 1)
        edge = (filled[after - 1] + filled[after]) / 2
        return lambda at: (np.sign(at - edge), np.tanh((at - edge) / 4))

    def _match(self, shape: Array) -> int:
        """The shift of ``shape`` that explains most."""
        energy = np.correlate(self._mass, shape**2, "same")
        scores = np.correlate(self._sums, shape, "same") ** 2 / (energy + 1e-3 * self._mass.mean())
        return int(scores.argmax())


def waves_of_levels(x: Array, roots: Array, data: Array, fixed: Array, levels: Array, own: int) -> Array:
    """A sine and a cosine for each level, at the one rate that explains most beyond the ``fixed`` columns.

    The phases may differ, so that the cycle cancels in a periodogram of all rows. ``data`` and ``fixed`` are
    multiplied by the ``roots`` of the weights, as the result is.
    """
    turns, masks = (x - x.min()) / (np.ptp(x) or 1), [levels == level for level in np.unique(levels)]
    spans = [orth(fixed[mask][:, fixed[mask].any(axis=0)]) for mask in masks]

    def explained(cycles: Array) -> Array:
        total = np.zeros(len(cycles))
        for mask, span in zip(masks, spans, strict=True):
            angles = 2 * np.pi * np.outer(turns[mask], cycles)
            waves = (roots[mask, None] * wave(angles) for wave in (np.sin, np.cos))
            total += _explained(data[mask], *(each - span @ (span.T @ each) for each in waves))
        return total

    cycles = np.arange(own / 4, max(min(len(x) / len(masks) / 2, _MOST_CYCLES), own / 2), 0.5)
    cycles = cycles[explained(cycles).argmax()] + np.arange(-0.3, 0.31, 0.03)
    angles = 2 * np.pi * turns * cycles[explained(cycles).argmax()]
    return np.column_stack([roots * mask * wave(angles) for mask in masks for wave in (np.sin, np.cos)])


def _explained(data: Array, first: Array, second: Array) -> Array:
    products = ((a * b).sum(axis=0) for a, b in ((first, first), (second, second), (first, second)))
    return pair_squares(data @ first, data @ second, *products)


def _bell(offset: Array) -> tuple[Array, Array]:
    bell = np.exp(-0.5 * np.minimum(offset**2, 200))
    return bell, offset * bell


def _packets(offset: Array, width: Array, rate: Array) -> tuple[Array, Array]:
    bell = _bell(offset / width)[0]
    return bell * np.sin(rate * offset), bell * np.cos(rate * offset)


@lru_cache(maxsize=1)
def _windows() -> tuple[Array, Array, Array]:
    """Bells over the cells, a width apart, with their centres and widths."""
    centres, widths = np.array([(c, w) for w in _PACKET_WIDTHS for c in range(0, _CELLS + w // 2, w)]).T
    return _bell((_GRID - centres[:, None]) / widths[:, None])[0], centres, widths


def pair_squares(u: Array, v: Array, a: Array, b: Array, c: Array) -> Array:
    """What each pair of columns explains, given its scores u, v and its cross-products [[a, c], [c, b]]."""
    ridge = 1e-9 * (a + b).max() + 1e-150
    a, b = a + ridge, b + ridge
    return (b * u * u - 2 * c * u * v + a * v * v) / (a * b - c * c)
