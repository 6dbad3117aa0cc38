"""The error model that best explains one series, without being misled by a cycle or a sharp feature."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edf_audit.auditing.causes.roughness import Explanation, Power, basis_components, explain
from edf_audit.auditing.causes.view import View
from edf_audit.model.frame import Array, numeric

_DECAY = 4.0  # of a cubic spline's prior
_CYCLE_COST = 16.0  # for a frequency, an amplitude and a phase
_CYCLE_OFFSETS = np.arange(-2.5, 1, 0.07)  # half-cycles, about the strongest component's index
_STRETCHES, _LEFT_OUT = 16, 3
_CONCENTRATED = 0.52  # share of the roughness in two stretches; stationary errors put a third there


def _noise_models() -> tuple[Array, Array]:
    """Rows of (first partial autocorrelation, second, share of white noise), and each one's cost."""
    firsts = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.86, 0.91, 0.95, 0.98)
    models = [(0.0, 0.0, 0.0, 0.0)] + [(first, 0, 0, 0) for first in firsts]
    seconds = (-0.75, -0.6, -0.45, -0.3, -0.15, 0.15, 0.3, 0.45, 0.6)
    models += [(first, second, 0, 3) for first in firsts for second in seconds if first + second > 0.15]
    models += [
        (first, 0, nugget, 3) for first in (*firsts[5:], 0.99) for nugget in (0.1, 0.3, 0.5, 0.7, 0.85)
    ]
    models += [
        (first, second, nugget, 5)
        for first in firsts[3:10]
        for second in (-0.5, -0.25)
        for nugget in (0.2, 0.5)
    ]
    table = np.array(models)
    return table[:, :3], table[:, 3]


NOISE_MODELS, _COSTS = _noise_models()


def explain_series(view: View, order: Array, name: str | None) -> tuple[Explanation, int | None]:
    """Also returns the smooth of ``name``, if there is one that could have absorbed the correlation."""
    n, index = len(order), view.smooth_of((name,)) if name else None
    squares = _cosine_squares(view.residuals[order])
    if index is None or name is None:
        return _explain(np.arange(2, n), squares[2:], n, None), None
    series = _Series(view, order, name, index, squares)
    found = series.explain(view.widest(index).components)
    if found.evidence > 0 and index in view.short:
        found = series.away_from_sharp_feature() or series.less_one_cycle(found)
    return found, index


@dataclass(frozen=True, eq=False)
class _Series:
    view: View
    order: Array
    name: str
    index: int
    squares: Array  # of the cosine transform of the residuals at the limit

    @property
    def own_k(self) -> int:
        return min(self.view.room.own[self.index][0], len(self.order) // 2)

    def explain(self, components: Array) -> Explanation:
        """The smooth's own components stand in for the low frequencies, which it has absorbed."""
        view, n = self.view, len(self.order)
        low, low_squares = basis_components(replace(view.widest(self.index), components=components))
        high = np.arange(low[-1] + 1, n)
        absorbed = (sum(view.trial.edf) - view.trial.edf[self.index + 1]) / view.bench.n
        frequencies = np.append(low - 1, high)
        squares = np.append(low_squares, self.squares[high] / (1 - absorbed))
        beyond = frequencies >= self.own_k - 1
        return _explain(frequencies[beyond], squares[beyond], n, _DECAY)

    def less_one_cycle(self, found: Explanation) -> Explanation:
        """A sinusoid leaks into every component, as strong correlation would. So try it taken out exactly."""
        view, profile = self.view, self.view.widest(self.index)
        low = basis_components(profile)[0]
        low = low[low >= self.own_k]
        if len(low) < 10:
            return found
        noise = _spectra(np.pi * (low - 1) / len(self.order))[found.noise]
        units = np.sqrt(profile.spectrum.information[low] * noise)
        observed = profile.components[low] / units
        x = numeric(view.rows.frame, self.name)
        phases = np.outer(np.pi * (x - x.min()) / np.ptp(x), low[np.abs(observed).argmax()] + _CYCLE_OFFSETS)
        block, weights = profile.term.block, view.bench.weights.values[:, None]
        scores = [block.transposed_times(weights * wave(phases)).T for wave in (np.sin, np.cos)]
        waves = np.stack([profile.spectrum.components(score) for score in scores], axis=2)
        columns = waves[:, low] / units[:, None]
        amplitudes = np.linalg.pinv(columns) @ observed
        best = int(np.einsum("fij,fj,i->f", columns, amplitudes, observed).argmax())
        other = self.explain(profile.components - waves[best] @ amplitudes[best])
        cost = other.cost + _CYCLE_COST
        independent = min(found.cost + found.evidence, cost + other.evidence)
        chosen = replace(other, cost=cost, signal=True) if cost < found.cost else found
        return replace(chosen, evidence=independent - chosen.cost)

    def away_from_sharp_feature(self) -> Explanation | None:
        """A step or a spike has power at every frequency too, but in one place; correlation is everywhere."""
        view, n, cut = self.view, len(self.order), 2 * self.own_k
        if n < 5 * cut:
            return None
        trial, position = view.trial, self.index + 1
        curve = trial.terms[position].block.times(trial.solution.coefficients[trial.spans[position]])
        partial = (view.residuals + np.sqrt(view.bench.weights.values) * curve)[self.order]
        frequencies = np.arange(n + 1)
        transform = _mirrored_transform(partial) * -np.expm1(-((frequencies / cut) ** 4))
        band = np.fft.irfft(transform * np.exp(-((frequencies / (4 * cut)) ** 2)))[:n]
        stretch = np.arange(n) * _STRETCHES // n
        energy = np.bincount(stretch, band**2)
        roughest = np.argsort(energy)[-_LEFT_OUT:]
        if energy[roughest[-2:]].sum() < _CONCENTRATED * energy.sum():
            return None
        calm = np.fft.irfft(transform)[:n][~np.isin(stretch, roughest)]
        beyond = np.arange(cut, len(calm))
        return replace(_explain(beyond, _cosine_squares(calm)[beyond], len(calm), _DECAY), signal=True)


def _explain(frequencies: Array, squares: Array, n: int, decay: float | None) -> Explanation:
    power = Power.of(frequencies, squares)
    return explain(power, _spectra(np.pi * power.index / n), _COSTS, decay)


def _mirrored_transform(series: Array) -> Array:
    """Mirroring leaves no seam at the ends, which would leak into every frequency."""
    return np.fft.rfft(np.concatenate([series, series[::-1]]))


def _cosine_squares(series: Array) -> Array:
    """Squares of the orthonormal cosine transform."""
    return np.abs(_mirrored_transform(series)[:-1]) ** 2 / (2 * len(series))


def _spectra(angles: Array) -> Array:
    """The spectral density of each noise model, for unit variance."""
    first, second, nugget = NOISE_MODELS.T[:, :, None]
    lag1 = first * (1 - second)
    response = (
        1 + lag1**2 + second**2 - 2 * lag1 * (1 - second) * np.cos(angles) - 2 * second * np.cos(2 * angles)
    )
    return (1 - nugget) * (1 - first**2) * (1 - second**2) / response + nugget
