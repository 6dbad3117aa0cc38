"""Workloads for maps, matrices and the further settings of a smooth."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.speed import designs
from benchmarks.speed.designs import Table
from benchmarks.speed.workloads import Workload
from simulations.bases import grid_map, matrix

_SIDE, _ROWS = 16, 1000
_LAGS = 12  # mgcv cannot parse a longer cbind() within te()


def _regions(rng: Generator, rows: int) -> Table:
    site = rng.permutation(rows) % _SIDE**2
    across, down = np.divmod(site, _SIDE)
    return {"site": site, "y": rng.normal(np.sin(0.7 * across) * np.cos(0.5 * down))}


def _lags(rng: Generator, rows: int) -> Table:
    """A curved effect of each past exposure, which dies away."""
    exposure, lag = rng.normal(size=(_LAGS, rows)), np.arange(float(_LAGS))
    table = {f"e{j}": exposure[j] for j in range(_LAGS)} | {
        f"t{j}": np.full(rows, lag[j]) for j in range(_LAGS)
    }
    return table | {"y": rng.normal(np.exp(-lag / 5) @ np.sin(2.5 * exposure))}


_TWO_CURVES = partial(designs.curves, count=2)
BASES = (
    Workload("mrf", f'y ~ s(site, bs="mrf", k={{30}}, xt={grid_map(_SIDE)})', _regions, _ROWS),
    Workload("id", "y ~ s(x0, id=1, k={10}) + s(x1, id=1, k={10})", _TWO_CURVES, _ROWS),
    Workload("pc", "y ~ s(x0, pc=0.2, k={10}) + s(x1, pc=0, k={10})", _TWO_CURVES, _ROWS),
    Workload("np", 'y ~ te(u, v, bs="ps", np=FALSE, k=c({5}, {5}))', designs.survey, _ROWS),
    Workload("mc", "y ~ s(v, k={5}) + ti(u, v, mc=c(1, 0), k=c({5}, {5}))", designs.survey, _ROWS),
    Workload(
        "matrices", f"y ~ te({matrix('e', _LAGS)}, {matrix('t', _LAGS)}, k=c({{5}}, {{3}}))", _lags, _ROWS
    ),
    Workload("ns", "y ~ s(x0, k={10}) + splines::ns(x1, df=8)", _TWO_CURVES, _ROWS),
)
