"""Tell rough signal from dependent errors by how the power of the residuals is spread over frequencies.

Beyond the model's own k, the components of the data are nearly independent, with variance
``level * (noise + signal)``. Dependent errors raise ``noise`` in a set shape over a wide range. A curve that
k cannot follow adds a ``signal`` that dies away quickly, ends at some frequency, or is a narrow peak. Each
combination has a Whittle likelihood and a cost for its parameters, and the cheapest wins. Because a peak
can be explained as signal, a real cycle is not mistaken for correlation, as it is by an AR refit.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edf_audit.auditing.causes.view import View
from edf_audit.fitting.working_model import SmoothAtK
from edf_audit.model.frame import Array

_HEIGHTS = 4.0 ** np.arange(0, 9)  # of a signal, over the noise where it is strongest
_TAIL_COST, _BAND_COST, _PEAK_COST = 3.0, 5.0, 14.0
PURE_ERROR = 1e9  # the index of variation within groups, which no curve reaches
_PEAK_WIDTHS = (1, 2, 4, 8, 16)
_PLAIN_PEAK = 21.0  # in -2 log likelihood; noise reaches it about once in a thousand
_LONG_TAILED = 6.0  # a kurtosis above which single rows, such as rare events, make peaks
_MOST_SIGNALS = 4
_SINGLES, _BINS = 170, 40


@dataclass(frozen=True, eq=False)
class Power:
    """Mean squares of components, singly or pooled, by their index: about twice the number of cycles."""

    index: Array
    mean_square: Array
    count: Array

    @classmethod
    def of(cls, index: Array, squares: Array) -> Power:
        """The first components stay single and the rest are pooled in widening bins."""
        starts = np.arange(min(len(index), _SINGLES))
        if len(index) > _SINGLES:
            starts = np.append(
                starts, np.unique(np.geomspace(_SINGLES, len(index), _BINS, False).astype(int))
            )
            starts = np.unique(starts)
        count = np.diff(starts, append=len(index))
        return cls(np.add.reduceat(index, starts) / count, np.add.reduceat(squares, starts) / count, count)

    def plus(self, index: float, total: float, count: float) -> Power:
        pooled = (index, max(total, 0) / count, count)
        return Power(*map(np.append, (self.index, self.mean_square, self.count), pooled))

    def misfit(self, variances: Array) -> Array:
        """-2 log likelihood for each row of relative variances, with their common level estimated."""
        total = self.count.sum()
        level = (1 / variances) @ (self.mean_square * self.count) / total
        return total * np.log(np.maximum(level, 1e-300)) + np.log(variances) @ self.count


@dataclass(frozen=True)
class Explanation:
    noise: int  # the row of the best noise shape, other than the first
    cost: float  # with that noise
    evidence: float  # the fall in cost from independent errors to those
    signal: bool  # whether signal is needed beside them


def basis_components(profile: SmoothAtK) -> tuple[Array, Array]:
    """The index and the square of each component of a smooth that the data identify, scaled to the noise."""
    information = profile.spectrum.information
    index = np.flatnonzero(information > 1e-7)
    return index, profile.components[index] ** 2 / information[index]


def leftover_peak(view: View, smooth: int) -> int | None:
    """Where a few neighbouring components that a smooth leaves are plainly more than noise, if any are."""
    if len(view.room.own[smooth]) > 1:
        return None
    profile = view.widest(smooth)
    index, squares = basis_components(profile)
    totals = np.cumsum(np.append(0, squares * (1 - profile.shares[index]) / profile.noise))
    peaks = []
    for width in _PEAK_WIDTHS[: len(index).bit_length()]:
        means = np.maximum((totals[width:] - totals[:-width]) / width, 1)
        first = int(means.argmax())
        peaks.append((width * (means[first] - 1 - np.log(means[first])), int(index[first + width // 2]) + 1))
    evidence, place = max(peaks, default=(0, None))
    if not evidence > _PLAIN_PEAK:
        return None
    squares = view.residuals**2
    return None if view.bench.n * (squares**2).sum() > _LONG_TAILED * squares.sum() ** 2 else place


def explain(power: Power, noises: Array, costs: Array, decay: float | None) -> Explanation:
    """``noises`` has one shape a row, the first for independent errors.

    ``decay`` is the power of the frequency at which the smooth's own prior falls; None allows no signal.
    """
    plain = power.misfit(noises) + costs
    best = 1 + int(plain[1:].argmin())
    if decay is None:
        return Explanation(best, float(plain[best]), float(plain[0] - plain[best]), False)
    search = _Search(power, noises, costs, decay)
    independent, signal = search.add_signals(0)
    outcomes = [(float(plain[best]), best, False)]
    for start in {best, search.best_noise(signal)}:
        outcomes.append(search.alternate(start))
    cost, noise, has_signal = min(outcomes)
    return Explanation(noise, cost, independent - cost, has_signal)


@dataclass(frozen=True, eq=False)
class _Search:
    power: Power
    noises: Array
    costs: Array
    decay: float

    def best_noise(self, signal: Array) -> int:
        return 1 + int((self.power.misfit(self.noises[1:] + signal) + self.costs[1:]).argmin())

    def alternate(self, noise: int) -> tuple[float, int, bool]:
        seen: dict[int, tuple[float, int, bool]] = {}
        while noise not in seen and len(seen) < 4:
            cost, signal = self.add_signals(noise)
            seen[noise] = cost, noise, bool(signal.any())
            noise = self.best_noise(signal)
        return min(seen.values())

    def add_signals(self, noise: int) -> tuple[float, Array]:
        """Add the most useful signal for as long as one pays for itself."""
        base = self.noises[noise]
        signal, spent = np.zeros_like(base), float(self.costs[noise])
        cost = float(self.power.misfit(base)) + spent
        for _ in range(_MOST_SIGNALS):
            candidates, prices = self._candidates(base + signal)
            totals = self.power.misfit(base + signal + candidates) + prices + spent
            pick = int(totals.argmin())
            if totals[pick] >= cost:
                break
            cost, signal, spent = float(totals[pick]), signal + candidates[pick], spent + prices[pick]
        return cost, signal

    def _candidates(self, variance: Array) -> tuple[Array, Array]:
        index = self.power.index
        excess = self.power.mean_square / variance
        top = int((excess * (self.power.count == 1)).argmax())
        peaks = 1 / (1 + ((index - index[top]) / np.array([[0.7], [2.0]])) ** 2) ** np.array([[1.0], [2.0]])
        shapes = np.vstack([self._slopes * variance[0], peaks * variance[top]])
        prices = np.concatenate([[_TAIL_COST] * 2, [_BAND_COST] * (len(self._slopes) - 2), [_PEAK_COST] * 2])
        candidates = (shapes[:, None, :] * _HEIGHTS[:, None]).reshape(-1, len(index))
        return candidates, np.repeat(prices, len(_HEIGHTS))

    @cached_property
    def _slopes(self) -> Array:
        """Power laws, then bands that end at 1.4, 2, 2.8, ... times the model's own k.

        A band that covered nearly all the components would be group effects under another name.
        """
        relative = self.power.index / self.power.index[0]
        last = min(relative[self.power.count == 1].max(), relative[self.power.index < PURE_ERROR].max() / 1.5)
        ends = 2.0 ** np.arange(0.5, np.log2(max(last, 1.5)), 0.5)
        bands = np.exp(-np.minimum((relative / ends[:, None]) ** 4, 200))
        return np.vstack([relative**-self.decay, relative ** (-2.5 * self.decay), bands])
