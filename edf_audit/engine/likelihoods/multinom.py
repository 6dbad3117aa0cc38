"""Unordered categories 0 to K, with a predictor for the log odds of each against category 0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.taylor import Taylor, exp, log
from edf_audit.model.frame import Array


class Multinomial(Density):
    concave = True

    @property
    def support(self) -> str:  # type: ignore[override]
        return f"a whole number from 0 to {self.spec.predictors}"

    def allows(self, y: Array) -> Array:
        return np.isin(y, np.arange(self.spec.predictors + 1))

    def first_predictors(self, y: Array) -> Sequence[float]:
        counts = np.bincount(y.astype(int), minlength=self.spec.predictors + 1) + 0.5
        return np.log(counts[1:] / counts[0]).tolist()

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        largest = np.max([each.value for each in eta], axis=0, initial=0.0)
        total = sum((exp(each - largest) for each in eta[1:]), exp(eta[0] - largest) + np.exp(-largest))
        return sum((each * (y == category) for category, each in enumerate(eta, 1)), -log(total) - largest)

    def outcomes(self, eta: Sequence[Taylor]) -> Iterator[tuple[Array, Array]]:
        for category in np.arange(len(eta) + 1.0)[:, None]:
            yield category, np.exp(self.log_density(category, eta).value)

    def direction(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """Positive where the category is the likeliest one."""
        likeliest = np.argmax([np.zeros(len(y)), *(each.value for each in eta)], axis=0)
        return np.where(y == likeliest, 1.0, -1.0)

    def squared_error(self, y: Array, eta: Sequence[Taylor]) -> Array:
        """Brier's score."""
        return np.asarray(sum(((y == category) - chance) ** 2 for category, chance in self.outcomes(eta)))
