"""A family's own parameters as bam estimates them: by maximum likelihood at the fitted means."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edf_audit.engine.response import Response
from edf_audit.model.frame import Array


@dataclass(frozen=True, eq=False)
class BestShape:
    response: Response
    scale: float
    gain: float  # in -2 log likelihood


def best_shape(response: Response, eta: Array, scale: float) -> BestShape:
    """With it the scale, from the one given, if that is unknown."""
    from scipy.optimize import minimize

    family, count = response.family, len(response.family.shape)

    def unpacked(point: Array) -> tuple[Response, float]:
        return response.with_shape(point[:count]), response.scale or float(np.exp(point[count]))

    def misfit(point: Array) -> float:
        """For each row, since the search's first step is as long as the gradient."""
        trial, phi = unpacked(point)
        return (trial.deviance(eta) / phi + trial.saturated(phi)[0]) / response.n

    bounds = [*zip(*(np.broadcast_to(limit, count) for limit in family.shape_limits), strict=True)]
    start = family.shape if response.scale else np.append(family.shape, np.log(scale))
    best = minimize(misfit, start, bounds=[*bounds, (None, None)][: len(start)])
    return BestShape(*unpacked(best.x), response.n * (misfit(start) - best.fun))
