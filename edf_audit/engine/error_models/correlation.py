"""nlme's correlation structures (Pinheiro and Bates 2000, section 5.3), on unbounded parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edf_audit.engine.error_models.innovations import Innovations, Predecessors, Unbroken, Windows
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Array
from edf_audit.model.spec import CorrelationSpec

_SHORT_MEMORY, _LONG_MEMORY = 16, 128  # earlier rows on which an autoregression depends, and any other series

_FAMILIES: dict[str, Callable[[Array], Array]] = {  # of distance over range
    "Exp": lambda d: np.exp(-d),
    "Gaus": lambda d: np.exp(-(d**2)),
    "Ratio": lambda d: 1 / (1 + d**2),
    "Lin": lambda d: np.maximum(1 - d, 0),
    "Spher": lambda d: np.where(d < 1, 1 - 1.5 * d + 0.5 * d**3, 0),
}


class Correlation(ABC):
    """A structure on its rows. ``neutral`` is where the search starts if nothing is known."""

    neutral: Array
    _layout: Predecessors | Windows

    def __init__(self, spec: CorrelationSpec, groups: Array, coordinates: Array) -> None:
        self.spec = spec
        if len(np.unique(np.column_stack([groups, coordinates]), axis=0)) < len(groups):
            within = " within a group" if groups.any() else ""
            raise DataError(
                f"cor{spec.kind} needs each row to have its own {' and '.join(spec.covariates)}{within}, but "
                "some rows share theirs; if they belong to different series, name the groups after '|'"
            )

    @abstractmethod
    def _at(self, parameters: Array, distances: Array) -> Array:
        """The correlation between different rows that are so far apart."""

    @abstractmethod
    def _parameters(self, values: Array) -> Array:
        """Not a number where the values are impossible."""

    @abstractmethod
    def _values(self, parameters: Array) -> Array: ...

    def parameters(self, spec: CorrelationSpec) -> Array:
        if not spec.values:
            return self.neutral
        if len(spec.values) == len(self.neutral):
            with np.errstate(all="ignore"):
                parameters = self._parameters(np.array(spec.values))
            if not np.isnan(parameters).any():
                return parameters
        raise DataError(f"cor{spec.kind} cannot have the value {', '.join(f'{v:g}' for v in spec.values)}")

    def described(self, parameters: Array) -> CorrelationSpec:
        return replace(self.spec, values=tuple(self._values(parameters).tolist()))

    def innovations(self, parameters: Array) -> Innovations:
        return self._layout.innovations(partial(self._at, parameters))


class Arma(Correlation):
    """On whole steps of time. The parameters are 2 tanh⁻¹ of partial autocorrelations (Jones 1980)."""

    def __init__(self, spec: CorrelationSpec, groups: Array, coordinates: Array) -> None:
        super().__init__(spec, groups, coordinates)
        self._p, q = (spec.p, spec.q) if spec.kind == "ARMA" else (1, 0)
        self.neutral = np.zeros(self._p + q)
        self._layout = Predecessors(groups, coordinates[:, 0])
        if (self._layout.gaps % 1).any():
            raise DataError(
                f"cor{spec.kind} needs whole numbers in '{spec.covariates[0]}'; for other times use corCAR1"
            )
        self._unbroken = None
        if q and (self._layout.gaps == 1).all():
            self._unbroken = Unbroken(groups, coordinates[:, 0], q)
        elif (self._p, q) != (1, 0):
            self._layout = Windows(groups, coordinates, _LONG_MEMORY if q else _SHORT_MEMORY + self._p)

    def innovations(self, parameters: Array) -> Innovations:
        if self._unbroken is None:
            return super().innovations(parameters)
        return self._unbroken.innovations(partial(self._at, parameters), self._values(parameters)[: self._p])

    def _at(self, parameters: Array, distances: Array) -> Array:
        """The autocovariance of the moving average, convolved with that of the autoregression."""
        partials, moving = np.tanh(parameters[: self._p] / 2), self._values(parameters)[self._p :]
        if (len(partials), len(moving)) == (1, 0):
            return partials[0] ** distances
        weights = np.correlate([1, *moving], [1, *moving], "full")
        lags = np.abs(np.append(distances, 0)[:, None] + np.arange(-len(moving), len(moving) + 1))
        covariances = _autocorrelations(partials, lags.astype(np.int64).ravel()).reshape(lags.shape) @ weights
        return covariances[:-1] / covariances[-1]

    def _parameters(self, values: Array) -> Array:
        return arma_parameters(values, self._p)

    def _values(self, parameters: Array) -> Array:
        return arma_coefficients(np.tanh(parameters / 2), self._p)


class ContinuousAr1(Correlation):
    """φ^distance. The parameter is the log of the range, -1 / log φ, in typical gaps."""

    def __init__(self, spec: CorrelationSpec, groups: Array, coordinates: Array) -> None:
        super().__init__(spec, groups, coordinates)
        self._layout = Predecessors(groups, coordinates[:, 0])
        self.neutral = np.array([-0.5])

    def _at(self, parameters: Array, distances: Array) -> Array:
        return np.exp(-distances / self._layout.step * np.exp(-parameters[0]))

    def _parameters(self, values: Array) -> Array:
        return -np.log(-np.log(values) * self._layout.step)

    def _values(self, parameters: Array) -> Array:
        return self._at(parameters, np.ones(1))


class Spatial(Correlation):
    """The parameters are the log range, in distances to a nearest neighbour, and the logit of the nugget."""

    def __init__(self, spec: CorrelationSpec, groups: Array, coordinates: Array) -> None:
        super().__init__(spec, groups, coordinates)
        if spec.kind == "Exp" and coordinates.shape[1] == 1 and not spec.nugget:
            self._layout = Predecessors(groups, coordinates[:, 0])
        else:
            self._layout = Windows(groups, coordinates, _LONG_MEMORY)
        self.neutral = np.array([1.0 if spec.kind in ("Lin", "Spher") else 0.0, -2.0][: 1 + spec.nugget])

    def _at(self, parameters: Array, distances: Array) -> Array:
        extent, *nugget = self._values(parameters)
        return (1 - sum(nugget)) * _FAMILIES[self.spec.kind](distances / extent)

    def _parameters(self, values: Array) -> Array:
        return np.log(np.append(values[0] / self._layout.step, values[1:] / (1 - values[1:])))

    def _values(self, parameters: Array) -> Array:
        return np.append(self._layout.step * np.exp(parameters[0]), 1 / (1 + np.exp(-parameters[1:])))


class CompoundSymmetry(Correlation):
    """One correlation between all rows of a group. Among m rows it must be above -1 / (m - 1)."""

    def __init__(self, spec: CorrelationSpec, groups: Array, coordinates: Array) -> None:
        self.spec, self._largest = spec, max(int(np.bincount(groups).max()), 2)
        self._layout, self.neutral = Windows(groups, positions(groups), self._largest), np.zeros(1)

    def _at(self, parameters: Array, distances: Array) -> Array:
        return np.full(len(distances), self._values(parameters)[0])

    def _parameters(self, values: Array) -> Array:
        return np.log((1 + (self._largest - 1) * values) / (1 - values))

    def _values(self, parameters: Array) -> Array:
        return np.expm1(parameters) / (np.exp(parameters) + self._largest - 1)


def correlation_for(spec: CorrelationSpec, groups: Array, covariates: Sequence[Array]) -> Correlation:
    coordinates = np.column_stack(covariates) if covariates else positions(groups)
    if spec.kind in _FAMILIES:
        return Spatial(spec, groups, coordinates)
    if coordinates.shape[1] > 1:
        raise DataError(f"cor{spec.kind} takes one covariate, the time; for coordinates use corExp")
    if spec.kind == "CompSymm":
        return CompoundSymmetry(spec, groups, coordinates)
    return (ContinuousAr1 if spec.kind == "CAR1" else Arma)(spec, groups, coordinates)


def positions(groups: Array) -> Array:
    """Each row's place among those of its group, as a column."""
    order = np.argsort(groups, kind="stable")
    return (np.argsort(order) - np.searchsorted(groups[order], groups)).astype(float)[:, None]


def arma_coefficients(partials: Array, p: int) -> Array:
    """(φ₁ … φp, θ₁ … θq) of a stationary and invertible process, from numbers between -1 and 1."""
    return np.append(_coefficients(partials[:p]), -_coefficients(-partials[p:]))


def arma_parameters(coefficients: Array, p: int) -> Array:
    """Free of any constraint, as nlme too holds them."""
    return 2 * np.arctanh(np.append(_partials(coefficients[:p]), -_partials(-coefficients[p:])))


def _coefficients(partials: Array) -> Array:
    """An autoregression's coefficients, by the Durbin-Levinson recursion."""
    coefficients = np.empty(0)
    for last in partials:
        coefficients = np.append(coefficients - last * coefficients[::-1], last)
    return coefficients


def _partials(coefficients: Array) -> Array:
    """The same recursion, backwards."""
    if not len(coefficients):
        return coefficients
    last, rest = coefficients[-1], coefficients[:-1]
    return np.append(_partials((rest + last * rest[::-1]) / (1 - last**2)), last)


def _autocorrelations(partials: Array, lags: Array) -> Array:
    """Of an autoregression: the first p by Durbin-Levinson, the rest by powers of its companion matrix."""
    p = len(partials)
    if not p:
        return (lags == 0).astype(float)
    first = np.ones(1)
    for order in range(1, p):
        first = np.append(first, _coefficients(partials[:order]) @ first[::-1])
    step = np.eye(p, k=-1)
    step[:, -1] = _coefficients(partials)[::-1]
    states = np.tile(first, (len(lags), 1))
    for bit in range(int(lags.max()).bit_length()):
        odd = (lags >> bit) % 2 == 1
        states[odd] = states[odd] @ step
        step = step @ step
    return states[:, 0]
