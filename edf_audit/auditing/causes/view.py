"""The model at its limit, under the errors assumed so far."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.auditing.room import KLimits
from edf_audit.auditing.rows import Rows
from edf_audit.engine.error_models.dependence import Dependence
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.fitting import Fit
from edf_audit.fitting.working_model import SmoothAtK, WorkingFit, WorkingModel
from edf_audit.model.frame import Array
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import ModelSpec

_SLIGHT_LEVERAGE = 0.03  # below this mean leverage, each row's own is not worth computing


@dataclass(frozen=True, eq=False)
class View:
    fit: Fit  # the limit with the model's own errors
    bench: WorkingModel
    trial: WorkingFit
    room: KLimits
    rows: Rows
    options: AuditOptions
    short: frozenset[int]  # smooths that a larger k seems to improve
    mimicked: frozenset[int] = frozenset()  # smooths whose roughness the correlated errors fully account for

    @property
    def spec(self) -> ModelSpec:
        return self.bench.model.spec

    @property
    def correlated(self) -> bool:
        return isinstance(self.bench.weights, Dependence)

    @property
    def overdispersed(self) -> bool:
        """Whether a scale that the family fixes had to be set free."""
        return self.bench.scale is None and self.fit.estimate.response.scale is not None

    @cached_property
    def used(self) -> Array:
        return self.bench.weights.values > 0

    @cached_property
    def residuals(self) -> Array:
        """Pearson residuals."""
        return np.sqrt(self.bench.weights.values) * self.bench.residuals(self.trial)

    @cached_property
    def leverage(self) -> Array:
        mean = sum(self.trial.edf) / self.bench.n
        if mean < _SLIGHT_LEVERAGE:
            return self.used * mean
        matrix = self.fit.estimate.matrix
        if self.trial.terms != self.fit.estimate.problem.terms:
            matrix = ModelMatrix([term.block for term in self.trial.terms])
        leverage = self.bench.weights.values * matrix.quadratic(self.trial.solution.factor.inverse)
        return np.clip(leverage, 0, 1 - 1e-6)

    @cached_property
    def studentised(self) -> Array:
        """Residuals that have the same variance whatever their leverage."""
        return self.residuals / np.sqrt(1 - self.leverage)

    @cached_property
    def mean(self) -> Array:
        return self.fit.family.link.mean(self.fit.estimate.eta)

    def smooth_of(self, variables: tuple[str, ...]) -> int | None:
        """The smooth of exactly these covariates, over all rows, that has the most edf and can still grow."""
        matches = [
            index
            for index in self.room.growable
            if set(self.spec.smooths[index].variables) == set(variables)
            and self.spec.smooths[index].level is None
            and self.room.horizons(index)
        ]
        return max(matches, key=lambda index: self.trial.edf[index + 1], default=None)

    def widest(self, index: int) -> SmoothAtK:
        size = self.trial.sizes[index]
        return self.bench.profile(self.trial, index, self.room.horizons(index)[0] if len(size) == 1 else size)

    def reweighted(self, weights: Weights, free_scale: bool = False) -> View:
        bench = self.bench
        return self.on(WorkingModel(bench.model, bench.data, weights, None if free_scale else bench.scale))

    def on(self, bench: WorkingModel) -> View:
        return replace(self, bench=bench, trial=bench.fit(self.trial.sizes, self.trial.lambdas))
