"""One data set of a scenario: a kind of smooth, a response, a criterion, a design and perhaps a fault."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.random import Generator

from edf_audit.api.internals import Array
from simulations.scoring.curves import SCORING, TUNING, Curves, between
from simulations.scoring.faults import FAULTS, Fault, Layout, independent, whole_numbers
from simulations.scoring.responses import RESPONSES, Response
from simulations.scoring.smooths import KINDS, SURFACES, Smooth, span, standard
from studies.models import bind

_NEARLY_HELD, _CLEARLY_MISSED = 0.02, 0.25  # shares of a curve's variance
_ABOVE_NOISE = 4
_TRIES = 60


@dataclass(frozen=True, eq=False)
class Sample:
    """``edf_audit.audit(formula, data=table, **keywords)`` audits it. The first smooths are scored."""

    table: pd.DataFrame
    formula: str
    keywords: dict[str, Any]
    smooth: Smooth
    truth: Array  # the scored smooths, on the link scale
    traits: dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Setting:
    curves: Curves
    smooth: Smooth
    response: Response
    layout: Layout
    table: pd.DataFrame

    def curve(self, rng: Generator, complexity: float) -> tuple[str, Array]:
        name, shape = self.curves.pick(rng)
        return name, self.response.size * self.smooth.truth(rng, self.table, shape, complexity)

    def basis(self, large: bool = False) -> Array:
        model = bind(
            f"y ~ {self.smooth.formula}", self.table.assign(y=self.layout.errors), **self.smooth.keywords
        )
        most = (self.layout.places or len(self.table)) // 3
        return span(model, self.smooth.large(model, most) if large else list(model.spec.sizes))


_Truth = tuple[str, Array] | None  # None where the setting has no such curve


def _any(rng: Generator, setting: _Setting) -> _Truth:
    return setting.curve(rng, rng.uniform())


def _fine(rng: Generator, setting: _Setting) -> _Truth:
    """A curve that the basis nearly holds. What it misses is cut to one row's worth of noise."""
    basis = setting.basis()
    for _ in range(_TRIES):
        name, curve = setting.curve(rng, rng.uniform())
        missed = curve - basis @ (curve @ basis)
        if missed.var() < _NEARLY_HELD * curve.var():
            return name, curve - missed * max(1 - setting.response.noise / float(np.linalg.norm(missed)), 0)
    return None


def _small(rng: Generator, setting: _Setting) -> _Truth:
    """A large basis adds a quarter of the curve's variance, and several times the noise that it lets in."""
    own, large, response = setting.basis(), setting.basis(large=True), setting.response

    def added(values: Array) -> float:
        return float(np.sum((values @ large) ** 2) - np.sum((values @ own) ** 2))

    noise = response.latent**2 * added(setting.layout.errors)
    noise += response.sampling**2 * (large.shape[1] - own.shape[1])
    for _ in range(_TRIES):
        name, curve = setting.curve(rng, rng.uniform())
        if added(curve) > max(_CLEARLY_MISSED * curve @ curve, _ABOVE_NOISE * noise):
            return name, curve
    return None


def _weak_cycle(rng: Generator, setting: _Setting) -> _Truth:
    """A trend, and a fast cycle whose sum of squares is that of 60 to 200 rows' noise."""
    x = setting.table.x.to_numpy()
    cycle = standard(setting.curves.cycle(2 * np.pi * (rng.uniform(8, 16) * x + rng.uniform())))
    height = setting.response.noise * np.sqrt(between(60, 200, rng.uniform()) / len(x))
    return "weak cycle", 2 * setting.response.size * (x - 0.5) + height * cycle


def _spike(rng: Generator, setting: _Setting) -> _Truth:
    """A few rows wide, and 6 to 15 times as tall as the noise."""
    x, height = setting.table.x.to_numpy(), setting.response.noise * rng.uniform(6, 15)
    if setting.response.name != "gaussian" and height > 3:
        return None
    rank = x.argsort().argsort()
    distance = (rank - len(x) * rng.uniform(0.1, 0.9)) / (rng.uniform(2, 5) * max(len(x) / 400, 1))
    return "spike", setting.curve(rng, 0.1)[1] + height * setting.curves.spike(distance)


def _step(rng: Generator, setting: _Setting) -> _Truth:
    """At a whole number. The jump's square is that of 3,000 to 15,000 rows' noise, over the rows."""
    x = setting.table.x.to_numpy()
    height = setting.response.noise * np.sqrt(between(3000, 15000, rng.uniform()) / len(x))
    if setting.response.name != "gaussian" and height > 3:
        return None
    return "step", 0.3 * setting.curve(rng, 0.1)[1] + height * setting.curves.step(x - rng.uniform(0.2, 0.8))


_NO_FAULT = Fault(independent, ("1-D", "1-D", *KINDS), ("gaussian", *RESPONSES), latent=False)
_ONE_CURVE = Fault(independent, ("1-D",), latent=False)
_SCENARIOS: dict[str, tuple[Fault, Callable[[Generator, _Setting], _Truth]]] = {
    "no-fault": (_NO_FAULT, _any),
    "weak-cycle": (_ONE_CURVE, _weak_cycle),
    **{f"{name}/fine": (fault, _fine) for name, fault in FAULTS.items()},
    **{f"{name}/small": (fault, _small) for name, fault in FAULTS.items()},
    "spike/small": (_ONE_CURVE, _spike),
    "step/small": (Fault(whole_numbers, ("1-D",), latent=False), _step),
}
SCENARIOS = tuple(_SCENARIOS)


def data_set(scenario: str, replicate: int, *, scoring: bool = False, seed: int = 1) -> Sample:
    """From the tuning curves and seeds, unless ``scoring``."""
    rng = np.random.default_rng([seed, crc32(scenario.encode()), replicate, scoring])
    fault, truth = _SCENARIOS[scenario]
    kind, method = str(rng.choice(fault.kinds)), str(rng.choice(["REML", "REML", "GCV"]))
    draw = partial(_setting, rng, SCORING if scoring else TUNING, fault, kind, method)
    while (found := truth(rng, setting := draw())) is None:
        pass
    return _sample(rng, setting, method, *found, rough_others=scenario == "no-fault")


def _setting(rng: Generator, curves: Curves, fault: Fault, kind: str, method: str) -> _Setting:
    smooth = Smooth.draw(rng, kind)
    response = Response.draw(rng, str(rng.choice(fault.responses)), method, fault.latent)
    least = max(300 if kind in SURFACES else 150, 50 * smooth.levels)
    long = kind in ("1-D", "cyclic") and rng.uniform() < 0.05
    n = rng.uniform(1500, 5000) if long else between(least, 1500, rng.uniform() ** 1.5)
    layout = fault.layout(rng, round(max(n, 600) if response.name == "binary" else n), smooth)
    rows = len(layout.errors)
    table = pd.DataFrame({"z": rng.uniform(size=rows), "g": np.arange(rows) % smooth.levels} | layout.columns)
    table = table.drop(columns=["z"] * (kind not in SURFACES) + ["g"] * (smooth.levels == 1))
    for name in table.columns.intersection(["g", "unit"]):
        table[name] = name[0] + table[name].astype(str)
    return _Setting(curves, smooth, response, layout, table)


def _sample(
    rng: Generator, setting: _Setting, method: str, shape: str, truth: Array, rough_others: bool
) -> Sample:
    smooth, response, layout, table = setting.smooth, setting.response, setting.layout, setting.table
    n, terms = len(table), [smooth.formula, *layout.terms]
    eta = truth + response.latent * layout.errors
    for index in range(rng.choice([0, 0, 0, 1, 1, 2])):
        table[f"v{index}"] = other = rng.uniform(size=n)
        complexity = rng.uniform() ** 2 if rough_others else rng.uniform(0, 0.1)
        eta += 0.5 * response.size * standard(setting.curves.pick(rng)[1](other, complexity))
        terms.append(f"s(v{index})")
    table = table.assign(**response.columns(rng, eta)).round({"y": 5})
    if not layout.bare:
        table = table.assign(**_bystanders(rng, table))
    rows = np.repeat(np.arange(n), 1 if layout.copies is None else layout.copies)
    if not layout.ordered and rng.uniform() < 0.5:
        rows = rng.permutation(rows)
    keywords = {"family": response.family, "method": method} | smooth.keywords | layout.keywords
    traits = {"kind": smooth.kind, "response": response.name, "method": method, "design": layout.design}
    return Sample(
        table.iloc[rows].reset_index(drop=True),
        f"{response.left_side} ~ {' + '.join(terms)}",
        {key: value for key, value in keywords.items() if value is not None},
        smooth,
        truth[rows].round(5),
        traits | {"shape": shape, "n": len(rows)},
    )


def _bystanders(rng: Generator, table: pd.DataFrame) -> dict[str, Any]:
    """Columns with no effect, such as real tables have. One of them cuts x into bands, as a decade does."""
    columns = {
        "observer": [f"o{code}" for code in rng.integers(rng.integers(3, 40), size=len(table))],
        "reading": rng.normal(size=len(table)),
        "band": (table.x * rng.integers(5, 25)).astype(int),
    }
    return {name: column for name, column in columns.items() if rng.uniform() < 0.25}
