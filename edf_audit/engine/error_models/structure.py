"""A whole error model: a variance function, a correlation and random effects, with one parameter vector."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from edf_audit.engine.error_models.correlation import Correlation
from edf_audit.engine.error_models.dependence import Correlated, Errors
from edf_audit.engine.error_models.innovations import Innovations
from edf_audit.engine.error_models.variance import VarianceFunction
from edf_audit.model.errors import FitError
from edf_audit.model.frame import Array
from edf_audit.model.spec import ErrorSpec

if TYPE_CHECKING:
    from edf_audit.engine.error_models.random_effects import EffectProducts, EffectsMatrix

REACH = 14.0  # of every parameter: beyond it a correlation is 1, or a variance boundless, to rounding
_NONE = np.empty(0)


@dataclass(frozen=True, eq=False)
class ErrorStructure:
    """The estimated parameters are the variance function's, then the correlation's, then each level's."""

    spec: ErrorSpec
    variance: VarianceFunction | None
    correlation: Correlation | None
    effects: EffectsMatrix | None

    @cached_property
    def neutral(self) -> Array:
        """Little or no dependence, which is where nlme starts too."""
        return np.concatenate(self._neutral)

    def parameters(self, spec: ErrorSpec) -> Array:
        """From the values in a specification of the same structure, and neutral where it has none."""
        parts = list(self._neutral)
        if self.variance and spec.variance:
            parts[0] = self.variance.parameters(spec.variance)
        if self.correlation and spec.correlation and len(parts[1]):
            parts[1] = self.correlation.parameters(spec.correlation)
        if self.effects:
            parts[2:] = [
                each.parameters(own) for each, own in zip(self.effects.levels, spec.random, strict=True)
            ]
        return np.clip(np.concatenate(parts), -REACH, REACH)

    def described(self, parameters: Array) -> ErrorSpec:
        variance, correlation, *random = self._split(parameters)
        spec = self.spec
        if self.variance:
            spec = replace(spec, variance=self.variance.described(variance))
        if self.correlation and len(correlation):
            spec = replace(spec, correlation=self.correlation.described(correlation))
        if self.effects:
            pairs = zip(self.effects.levels, random, strict=True)
            spec = replace(spec, random=tuple(level.described(own) for level, own in pairs))
        return spec

    def given(self, weights: Array, fitted: Array | None) -> Callable[[Array], Errors]:
        """The errors as a function of the parameters, for rows of these prior or working weights."""

        @lru_cache(maxsize=3)
        def within(variance: tuple[float, ...], correlation: tuple[float, ...]) -> Errors:
            values = weights / self.variance(np.array(variance), fitted) if self.variance else weights
            if not np.isfinite(values).all() or np.count_nonzero(values) < np.count_nonzero(weights):
                raise FitError("the variance function is zero or infinite in some rows")
            return Correlated(values, self._innovations(correlation)) if self.correlation else Errors(values)

        @lru_cache(maxsize=3)
        def products(rows: Errors) -> EffectProducts:
            assert self.effects is not None
            return self.effects.products(rows)

        def errors(parameters: Array) -> Errors:
            variance, correlation, *random = self._split(parameters)
            rows = within(tuple(variance), tuple(correlation))
            return products(rows).at(random) if self.effects else rows

        return errors

    @cached_property
    def _innovations(self) -> Callable[[tuple[float, ...]], Innovations]:
        correlation = self.correlation
        assert correlation is not None
        held = correlation.parameters(correlation.spec)
        return lru_cache(maxsize=3)(lambda own: correlation.innovations(np.array(own) if own else held))

    @cached_property
    def _neutral(self) -> tuple[Array, ...]:
        return (
            self.variance.neutral if self.variance else _NONE,
            self.correlation.neutral if self.correlation and not self.correlation.spec.fixed else _NONE,
            *(level.neutral for level in (self.effects.levels if self.effects else ())),
        )

    def _split(self, parameters: Array) -> list[Array]:
        return np.split(parameters, np.cumsum([len(part) for part in self._neutral[:-1]]))
