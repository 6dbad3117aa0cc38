"""What the paper leaves out (section 5.4): counts, binary data, correlated smooths and tensors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from edf_audit import EdfAuditError
from edf_audit.api.internals import Array, Model
from simulations import design
from simulations.design import curve
from studies.models import bind
from studies.procedure import climb
from studies.records import Records, Row, Task, smooth_rows

_BATCH = 100
_ROWS = 400
_CORRELATION = 0.7

Columns = dict[str, Array]


@dataclass(frozen=True)
class Scenario:
    formula: str
    draw: Callable[[Generator], Columns]
    family: str = "gaussian"
    null: str | None = None  # the smooth that is truly zero
    rival: str | None = None  # the model without its last smooth


def _poisson(function: str, rng: Generator) -> Columns:
    x = rng.uniform(size=_ROWS)
    return {"x": x, "y": rng.poisson(np.exp(1 + 0.5 * curve(function, x))).astype(float)}


def _binary(function: str, rng: Generator) -> Columns:
    x = rng.uniform(size=_ROWS)
    return {"x": x, "y": rng.binomial(1, expit(curve(function, x))).astype(float)}


def _correlated(terms: tuple[tuple[str, float], ...], rng: Generator) -> Columns:
    """Uniform covariates, joined by a Gaussian copula. ``terms`` has each one's function and its size."""
    shared, own = rng.normal(size=_ROWS), rng.normal(size=(len(terms), _ROWS))
    covariates = ndtr(np.sqrt(_CORRELATION) * shared + np.sqrt(1 - _CORRELATION) * own)
    mean = sum(size * curve(function, x) for (function, size), x in zip(terms, covariates, strict=True))
    return {f"x{j}": x for j, x in enumerate(covariates, start=1)} | {"y": mean + rng.normal(size=_ROWS)}


def _surface(rng: Generator) -> Columns:
    """The two hills of mgcv's gamSim."""
    x, z = rng.uniform(size=(2, _ROWS))
    hills = sum(
        height * np.exp(-(((x - east) / 0.3) ** 2) - ((z - north) / 0.4) ** 2)
        for height, east, north in ((1.2, 0.2, 0.3), (0.8, 0.7, 0.8))
    )
    return {"x": x, "z": z, "y": hills + 0.3 * rng.normal(size=_ROWS)}


def _ridged(rng: Generator) -> Columns:
    x, z = rng.uniform(size=(2, _ROWS))
    return {"x": x, "z": z, "y": curve("two peaks", x) * (0.5 + z) + rng.normal(size=_ROWS)}


def _beside_rough(size: float) -> Scenario:
    draw = partial(_correlated, (("6 cycles", 1.0), ("arch", size)))
    return Scenario("y ~ s(x1) + s(x2)", draw, null=None if size else "s(x2)", rival="y ~ s(x1)")


_SHAPES = ("arch", "two peaks", "6 cycles")
SCENARIOS = {
    **{f"Poisson, {name}": Scenario("y ~ s(x)", partial(_poisson, name), "poisson") for name in _SHAPES},
    **{f"binary, {name}": Scenario("y ~ s(x)", partial(_binary, name), "binomial") for name in _SHAPES},
    "four correlated smooths": Scenario(
        "y ~ s(x1) + s(x2) + s(x3) + s(x4)",
        partial(_correlated, (("arch", 0.3), ("exponential", 0.9), ("two peaks", 1.4), (design.NULL, 0.0))),
        null="s(x4)",
    ),
    "a null smooth beside 6 cycles": _beside_rough(0.0),
    "a weak smooth beside 6 cycles": _beside_rough(0.15),
    "tensor, two hills": Scenario("y ~ te(x, z)", _surface),
    "tensor, two ridges": Scenario("y ~ te(x, z)", _ridged),
}


def tasks(replicates: int, seed: int) -> list[Task]:
    batches = design.batches(replicates, _BATCH)
    return [partial(_run, name, batch, seed) for name in SCENARIOS for batch in batches]


def data(name: str, replicate: int, seed: int) -> Columns:
    return SCENARIOS[name].draw(design.generator(seed, name, replicate))


def model_of(formula: str, columns: Columns, family: str) -> Model:
    return bind(formula, columns, family=family)


def _run(name: str, replicates: range, seed: int) -> Records:
    scenario = SCENARIOS[name]
    smooths, rivals = [], []
    for replicate in replicates:
        columns, about = data(name, replicate, seed), {"setting": name, "unit": replicate}
        smooths += [about | row for row in _smooths(scenario, columns)]
        if scenario.rival:
            rivals.append(about | _rival(scenario, scenario.rival, columns))
    return Records.of(smooths, rivals)


def _smooths(scenario: Scenario, columns: Columns) -> list[Row]:
    try:
        ladder = climb(model := model_of(scenario.formula, columns, scenario.family))
    except EdfAuditError as error:
        return [{"problem": str(error)}]
    return [row | {"null": row["smooth"] == scenario.null} for row in smooth_rows(ladder, model).values()]


def _rival(scenario: Scenario, formula: str, columns: Columns) -> Row:
    row: Row = {"kind": "nested", "rival_right": scenario.null is not None}
    try:
        ladder = climb(model_of(formula, columns, scenario.family))
    except EdfAuditError as error:
        return row | {"problem": str(error)}
    return row | {"rival_aic": ladder.first.aic, "rival_aic_limit": ladder.limit.aic}
