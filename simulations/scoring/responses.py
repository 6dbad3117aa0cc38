"""The distributions of the response."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edf_audit.api.internals import Array
from simulations.scoring.curves import between

RESPONSES = ("gaussian", "count", "binary", "binomial", "tweedie")
# On the link scale: the curve's standard deviation, and the least and the most noise.
_SCALES = {
    "gaussian": (1.0, 0.15, 1.2),
    "count": (0.5, 0.15, 0.75),
    "binary": (1.2, 2.2, 2.2),
    "binomial": (0.9, 0.25, 0.9),
    "tweedie": (0.7, 0.35, 1.1),
}
_POWER = 1.5


@dataclass(frozen=True)
class Response:
    name: str
    family: str
    size: float  # of the curve
    latent: float  # the standard deviation of errors that are added on the link scale
    sampling: float  # roughly that of the distribution's own noise, on the same scale

    @staticmethod
    def draw(rng: Generator, name: str, method: str, dependent: bool) -> Response:
        """Dependence reaches a discrete response through latent errors, which overdisperse it as well."""
        size, least, most = _SCALES[name]
        noise = between(least, most, rng.uniform())
        family = {
            "count": "nb" if method == "REML" and rng.uniform() < 0.3 else "poisson",
            "binary": "binomial",
            "tweedie": "tw" if method == "REML" else f"Tweedie(p={_POWER})",
        }.get(name, name)
        if name == "gaussian":
            return Response(name, family, size, noise, 0)
        if name == "binary":
            return Response(name, family, size, rng.uniform(0.7, 1.4) * dependent, noise)
        return Response(name, family, size, 0.8 * noise * dependent, noise * (0.6 if dependent else 1))

    @property
    def noise(self) -> float:
        return float(np.hypot(self.latent, self.sampling))

    @property
    def left_side(self) -> str:
        return "cbind(y, rest)" if self.name == "binomial" else "y"

    def columns(self, rng: Generator, eta: Array) -> dict[str, Array]:
        variance = self.sampling**2
        if self.name == "gaussian":
            return {"y": eta}
        if self.name == "tweedie":  # a Poisson sum of gamma variables
            mean = np.exp(eta)
            jumps = rng.poisson(mean ** (2 - _POWER) / (variance * (2 - _POWER)))
            scale = variance * (_POWER - 1) * mean ** (_POWER - 1)
            return {"y": rng.gamma(jumps * (2 - _POWER) / (_POWER - 1), scale)}
        if self.family == "nb":
            return {"y": rng.poisson(np.exp(eta) * rng.gamma(2 / variance, size=len(eta)))}
        if self.name == "count":
            return {"y": rng.poisson(np.exp(eta) / variance)}
        trials = round(4.5 / variance)
        hits = rng.binomial(trials, 1 / (1 + np.exp(-eta)))
        return {"y": hits} if self.name == "binary" else {"y": hits, "rest": trials - hits}
