"""Simulated models to time. Most of their smooths need k = 40 or more, so the ladder has to climb."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import edf_audit
from edf_audit.model.frame import Array
from edf_audit.model.results import ModelAudit
from edf_audit.model.spec import Size

LADDER = (10, 20, 40, 80)

Table = dict[str, Any]

# Each covariate lies in [0, 1] and has its own true curve.
_COVARIATES: dict[str, tuple[Callable[[np.random.Generator, int], Array], Callable[[Array], Array]]] = {
    "skewed": (lambda rng, n: rng.beta(1.2, 4, n), lambda x: np.sin(40 * np.sqrt(x + 0.05))),
    "tied": (lambda rng, n: rng.integers(0, 366, n) / 365, lambda x: x + 0.8 * np.cos(24 * np.pi * x)),
    "even": (lambda rng, n: rng.uniform(size=n), lambda x: 2.5 * np.exp(-(((x - 0.6) / 0.04) ** 2)) - x),
    "peaked": (lambda rng, n: rng.beta(4, 4, n), lambda x: np.tanh(8 * (x - 0.45))),
}

_RESPONSES: dict[str, Callable[[np.random.Generator, Array], Array]] = {
    "gaussian": lambda rng, signal: rng.normal(signal),
    "poisson": lambda rng, signal: rng.poisson(np.exp(1 + signal / 2)),
    "nb": lambda rng, signal: rng.poisson(np.exp(1 + signal / 2) * rng.gamma(4, 1 / 4, len(signal))),
    "tw": lambda rng, signal: rng.gamma(rng.poisson(2 * np.exp(signal / 4)), np.exp(signal / 4) / 2),
}


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    smooths: int  # how many covariates it uses
    basis: str = "tp"
    family: str = "gaussian"
    joint: str | None = None  # "s" or "te": one smooth of both covariates, in place of one for each
    levels: int = 0  # of a random effect

    @property
    def covariates(self) -> list[str]:
        return list(_COVARIATES)[: self.smooths]

    def describe(self) -> str:
        smooths = {"s": "a 2-D thin plate", "te": "a tensor", None: f"{self.smooths} {self.basis}"}[
            self.joint
        ]
        random = f", a random effect of {self.levels:,} levels" if self.levels else ""
        return f"{self.name}: {self.family}, {self.rows:,} rows, {smooths}{random}"

    def formula(self, size: Size | None = None) -> str:
        """With every smooth at ``size``, or at mgcv's default."""
        k = "" if size is None else f", k=c({', '.join(map(str, size))})"
        if self.joint:
            terms = [f"{self.joint}({', '.join(self.covariates)}{k})"]
        else:
            terms = [f's({name}, bs="{self.basis}"{k})' for name in self.covariates]
        return "y ~ " + " + ".join(terms + ['s(site, bs="re")'] * bool(self.levels))

    def simulate(self, seed: int) -> Table:
        rng = np.random.default_rng(seed)
        table: Table = {name: _COVARIATES[name][0](rng, self.rows) for name in self.covariates}
        if self.joint:
            first, second = table.values()
            signal = 2 * np.sin(14 * first + 3 * second) * np.cos(7 * second)
        else:
            signal = sum(_COVARIATES[name][1](x) for name, x in table.items())
        if self.levels:
            table["site"] = rng.permutation(self.rows) % self.levels
            signal = signal + rng.normal(0, 0.5, self.levels)[table["site"]]
        return table | {"y": _RESPONSES[self.family](rng, signal).astype(float)}

    @property
    def factors(self) -> Sequence[str]:
        return ["site"] if self.levels else []

    def audit(self, table: Table, **options: Any) -> ModelAudit:
        """The whole default audit, up to the top of the ladder."""
        result = edf_audit.audit(
            self.formula(), data=table, family=self.family, factors=self.factors, max_k=LADDER[-1], **options
        )
        return result.models[0]


W1 = Workload("W1", 1000, 1)
W2 = Workload("W2", 5000, 4)
W2_CR = Workload("W2-cr", 5000, 4, "cr")
W3 = Workload("W3", 5000, 3, family="poisson")
W3_CR = Workload("W3-cr", 5000, 3, "cr", "poisson")
W4 = Workload("W4", 100_000, 4, "cr")
OTHER_TERMS = (
    Workload("tensor", 5000, 2, joint="te"),
    Workload("plate", 5000, 2, joint="s"),
    Workload("nb", 2000, 2, family="nb"),
    Workload("tw", 2000, 2, family="tw"),
    Workload("random", 3000, 1, levels=1000),
)
MILLION = tuple(
    Workload(f"{family}-{basis}", 1_000_000, 4, basis, family)
    for family in ("gaussian", "poisson")
    for basis in ("cr", "tp")
)
