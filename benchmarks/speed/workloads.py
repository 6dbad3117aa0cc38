"""The models to time. Most have a smooth that needs more than its k, so the ladder has to climb."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import edf_audit
from benchmarks.speed import designs
from benchmarks.speed.designs import Table
from edf_audit.api.result import Result
from simulations.likelihoods import SETTINGS, Setting
from simulations.likelihoods import table as simulated

LADDER = (1, 2, 4, 8)  # multiples of the model's own k
_FACTORS = ("site", "item")


@dataclass(frozen=True)
class Workload:
    name: str
    template: str  # a formula, in which each k that is to grow stands in braces
    design: Callable[[np.random.Generator, int], Table]
    rows: int
    family: str = "gaussian()"
    options: Mapping[str, Any] = field(default_factory=dict)  # of the audit
    function: str = "gam"  # that fits it in R

    def formula(self, multiple: int = 1) -> str:
        return re.sub(r"\{(\d+)\}", lambda k: str(multiple * int(k[1])), self.template)

    def simulate(self, seed: int) -> Table:
        return self.design(np.random.default_rng(seed), self.rows)

    def audit(self, table: Table, **options: Any) -> Result:
        settings = {"family": self.family, "factors": factors(table), **self.options, **options}
        return edf_audit.audit(self.formula(), data=table, **settings)

    def with_rows(self, rows: int) -> Workload:
        return replace(self, rows=rows)


def factors(table: Table) -> list[str]:
    return [name for name in _FACTORS if name in table]


def curves(count: int, rows: int, basis: str = "tp", family: str = "gaussian") -> Workload:
    terms = " + ".join(f's(x{j}, bs="{basis}", k={{10}})' for j in range(count))
    design = partial(designs.curves, count=count, family=family)
    return Workload(f"{count} {basis}, {family}", f"y ~ {terms}", design, rows, f"{family}()")


def _kind(name: str, template: str, design: Any, rows: int = 1000, **more: Any) -> Workload:
    return Workload(name, template, design, rows, **more)


def _likelihood(name: str, setting: Setting) -> Workload:
    def design(rng: np.random.Generator, rows: int) -> Table:
        return {str(key): column.to_numpy() for key, column in simulated(setting, rng, rows, "x").items()}

    template = re.sub(r"s\((\w)\)", r"s(\1, k={10})", setting.formula)
    family = setting.family if "(" in setting.family else f"{setting.family}()"
    return _kind(
        name, template, design, family=family, options={"weights": setting.weights} if setting.weights else {}
    )


FEW = (
    curves(1, 1000),
    curves(4, 5000),
    curves(4, 5000, "cr"),
    curves(3, 5000, family="poisson"),
    curves(3, 5000, "cr", "poisson"),
    curves(4, 100_000, "cr"),
)
LONG = (
    curves(4, 1_000_000),
    curves(4, 1_000_000, family="poisson"),
    curves(4, 200_000, family="binomial"),
    curves(4, 100_000, family="nb"),
    curves(4, 100_000, family="tw"),
)

_BY = Workload("by", "y ~ site + s(x0, by=site, k={10})", partial(designs.panel, each=250), 10_000)
_FS = Workload(
    "fs", 'y ~ s(x0, k={10}) + s(x0, site, bs="fs", m=1, k={10})', partial(designs.panel, each=150), 13_500
)
_RE = Workload(
    "re", 'y ~ s(x0, k={10}) + s(x1, k={10}) + s(site, bs="re")', partial(designs.groups, each=6), 12_000
)
_TENSOR = Workload("space by time", "y ~ te(u, v, t, d=c(2, 1), k=c({25}, {5}))", designs.survey, 60_000)
WIDE = (
    replace(curves(36, 6000), name="36 smooths"),
    replace(_BY, name="by, 40 levels"),
    replace(_FS, name="fs, 90 subjects"),
    replace(_RE, name="2,000 intercepts"),
    _TENSOR,
)
TASKS = (FEW[1], WIDE[1], WIDE[3])
FEATURES = curves(30, 6000, "ps")
LARGEST = (
    replace(_RE, name="50,000 intercepts", rows=300_000),
    Workload(
        "5,000 crossed with 500",
        _RE.template + ' + s(item, bs="re")',
        partial(designs.groups, each=10, each_item=100),
        50_000,
    ),
    replace(
        _FS,
        name="fs, 1,000 subjects, AR(1)",
        design=partial(designs.panel, each=100, rho=0.6),
        rows=100_000,
        options={"rho": 0.6, "ar_start": "first"},
    ),
    replace(_BY, name="by, 300 levels", rows=75_000),
    _TENSOR.with_rows(1_000_000),
)

_GROUPED = "y ~ s(x0, k={10}) + s(x1, k={10})"
KINDS = (
    _kind("te", "y ~ te(u, v, k=c({5}, {5}))", designs.survey),
    _kind("t2", "y ~ t2(u, v, k=c({4}, {4}))", designs.survey),
    *(_kind(bs, f'y ~ s(u, v, bs="{bs}", k={{30}})', designs.survey) for bs in ("tp", "ds", "gp", "sos")),
    _kind("ad", 'y ~ s(x0, bs="ad", k={20})', partial(designs.curves, count=1)),
    _kind("sz", 'y ~ s(x0, k={10}) + s(x0, site, bs="sz", k={10})', partial(designs.panel, each=250)),
    *(replace(curves(2, 1000, family=family), name=family) for family in ("nb", "tw")),
    *(_likelihood(name, setting) for name, setting in SETTINGS.items()),
    _kind(
        "gamm, random",
        _GROUPED,
        partial(designs.groups, each=10),
        options={"random": "list(site = ~ 1)"},
        function="gamm",
    ),
    _kind(
        "gamm, corAR1",
        "y ~ s(x0, k={10})",
        partial(designs.panel, each=50, rho=0.6),
        options={"correlation": "corAR1(form = ~ 1 | site)"},
        function="gamm",
    ),
    _kind(
        "bam, rho",
        "y ~ s(x0, k={10})",
        partial(designs.panel, each=50, rho=0.6),
        options={"rho": 0.6, "ar_start": "first"},
        function="bam",
    ),
)
