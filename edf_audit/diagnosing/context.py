"""The ladder's last rung, under the errors assumed so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.diagnosing.copies import Copies
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.engine.error_models.dependence import Dependence
from edf_audit.engine.error_models.rescaled import Rescaled
from edf_audit.engine.likelihoods.cox import CoxWeights
from edf_audit.engine.matrix import Weights
from edf_audit.fitting import Fit
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.frame import Array
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import ModelSpec
from edf_audit.model.spec.family import WITH_SPREAD
from edf_audit.searching.gain import BasisGain, Gains

_SLIGHT_LEVERAGE = 0.03  # below this mean leverage, each row's own is not worth computing
_ROUNDING = 1e-12  # of the data's variance


@dataclass(frozen=True, eq=False)
class ResidualContext:
    fit: Fit  # with the model's own errors
    first: Fit  # the same on the first rung
    gains: Gains
    rows: RowIndex
    copies: Copies
    options: AuditOptions
    suspects: Mapping[int, BasisGain]  # smooths that a larger k seems to improve
    spread: Array | None = None  # each row's relative standard deviation, where that was found to vary

    @property
    def working(self) -> WorkingModel:
        return self.gains.working

    @property
    def spec(self) -> ModelSpec:
        return self.working.model.spec

    @cached_property
    def weights(self) -> Array:
        """Each row's precision given any random effects, which ``data`` and ``residuals`` are net of."""
        errors = self.working.weights
        return errors.values * errors.growth if isinstance(errors, Dependence) else errors.values

    @property
    def correlated(self) -> bool:
        return isinstance(self.working.weights, Dependence)

    @property
    def coloured(self) -> bool:
        """Whether ``residuals`` are correlated. The model's own random effects are taken out of them."""
        errors = self.spec.errors
        return self.correlated and (
            bool(errors.correlation) or self.working.weights is not self.fit.working[0]
        )

    @property
    def noise_scale(self) -> float | None:
        """That of the white noise beside a latent process. An estimated one would include the process."""
        family = self.fit.family
        return (
            None
            if self.correlated or family.estimates_theta or family.name in WITH_SPREAD
            else self.working.scale
        )

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        return tuple(sorted(self.spec.covariates))

    @cached_property
    def used(self) -> Array:
        return self.weights > 0

    @cached_property
    def data(self) -> Array:
        """The working data, less any predicted random effects."""
        errors = self.working.weights
        return self.working.data - (errors.predicted(self._raw) if isinstance(errors, Dependence) else 0)

    @cached_property
    def residuals(self) -> Array:
        """Pearson residuals."""
        return np.sqrt(self.weights) * (self._raw + self.data - self.working.data)

    @cached_property
    def innovations(self) -> tuple[Array, Array]:
        """The residuals at a large k and at the model's own, with the model's own correlation taken out."""
        errors = self.working.weights
        if not isinstance(errors, Dependence):
            return self.residuals, self.own_residuals
        return errors.normalised(self._raw), errors.normalised(self._raw + self._detail)

    @cached_property
    def _raw(self) -> Array:
        residuals, weights = self.working.residuals(self.gains.fit), self.working.weights
        if isinstance(weights, CoxWeights):  # only their scores are determined: the martingale residuals
            return np.divide(weights.times(residuals), self.weights, out=0 * residuals, where=self.used)
        return residuals

    @cached_property
    def own_residuals(self) -> Array:
        """With the suspects back at their own k, where they cannot absorb anything."""
        return self.residuals + np.sqrt(self.weights) * self._detail

    @cached_property
    def _detail(self) -> Array:
        large, detail = self.gains.fit, np.zeros(self.rows.n)
        for index, gain in self.suspects.items():
            own = self.working.profile(large, index, gain.own.size)
            detail += large.smooth_values(index) - own.term.block.times(own.coefficients)
        return detail - np.average(detail, weights=self.weights)

    @cached_property
    def exact(self) -> bool:
        return bool(self.residuals.var() <= _ROUNDING * np.var(np.sqrt(self.weights) * self.working.data))

    @cached_property
    def leverage(self) -> Array:
        mean = self.gains.fit.edf_total / self.working.n
        if mean < _SLIGHT_LEVERAGE or self.correlated:
            return self.used * mean
        return np.clip(self.working.leverage(self.gains.fit), 0, 1 - 1e-6)

    @cached_property
    def studentised(self) -> Array:
        """Residuals that have the same variance whatever their leverage."""
        return self.residuals / np.sqrt(1 - self.leverage)

    @cached_property
    def mean(self) -> Array:
        return self.fit.family.mean(self.fit.estimate.eta)

    def variance_misfit(self, variance: Array) -> float:
        """-2 log likelihood of the residuals, if their variances are proportional to these."""
        squares, variance = self.studentised[self.used] ** 2, variance[self.used]
        return float(len(squares) * np.log(np.mean(squares / variance)) + np.log(variance).sum())

    def reweighted(self, values: Array, free_scale: bool = False) -> ResidualContext:
        """With other variances, and the same correlation."""
        old, weights = self.working, self.with_variances(values)
        return self.on(WorkingModel(old.model, old.data, weights, None if free_scale else old.scale))

    def with_variances(self, values: Array) -> Weights:
        old = self.working.weights
        return Rescaled(old, values / old.growth) if isinstance(old, Dependence) else Weights(values)

    def with_errors(self, errors: Dependence) -> ResidualContext:
        """In place of the model's own."""
        old = self.working
        return self.on(WorkingModel(old.model, self.data, errors, self.noise_scale))

    def on(self, working: WorkingModel) -> ResidualContext:
        old = self.gains
        return replace(
            self, gains=replace(old, working=working, fit=working.fit(old.fit.sizes, old.fit.lambdas))
        )
