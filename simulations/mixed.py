"""Whole audits of mixed models, against a known truth.

Every model is ``y ~ s(x) + s(t)``, fitted with the errors that its data have. x is independent of the errors,
and t is the time or the coordinate along which they are correlated. A smooth's curve is either gentle, which
the default k = 10 holds, or has more cycles than that can follow.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import edf_audit
from edf_audit.api.internals import Array

FORMULA = "y ~ s(x) + s(t)"
_CLEARED = ("adequate", "understated")


@dataclass(frozen=True)
class Setting:
    errors: tuple[str, ...]  # the parts that are added up
    options: dict[str, Any] = field(default_factory=dict)
    series: bool = True  # several, or else one


_AR1, _BY_GROUP = "corAR1(form = ~t | g)", "list(g = ~1)"
SETTINGS = {
    "nested groups": Setting(("groups", "halves", "white"), {"random": "list(g = ~1, half = ~1)"}),
    "random slopes": Setting(("groups", "slopes", "white"), {"random": "list(g = ~u)"}),
    "corAR1, one series": Setting(("AR1",), {"correlation": "corAR1(form = ~t)"}, series=False),
    "corAR1 and groups": Setting(("groups", "AR1"), {"correlation": _AR1, "random": _BY_GROUP}),
    "corCAR1": Setting(("CAR1",), {"correlation": "corCAR1(form = ~t | g)"}),
    "corARMA": Setting(("ARMA",), {"correlation": "corARMA(form = ~t | g, p = 1, q = 1)"}),
    "corExp": Setting(("field", "white"), {"correlation": "corExp(form = ~t + north | g, nugget = TRUE)"}),
    "varIdent": Setting(("strata",), {"weights": "varIdent(form = ~1 | half)"}),
    "varPower": Setting(("fan",), {"weights": "varPower()"}),
    "PQL, Poisson": Setting(("groups",), {"family": "poisson", "random": _BY_GROUP}),
    "PQL, corAR1": Setting(("AR1",), {"family": "quasipoisson", "correlation": _AR1}),
    "gamm4, crossed": Setting(("groups", "items", "white"), {"random": "~(1 | g) + (1 | item)"}),
    "gamm4, binary": Setting(("groups",), {"family": "binomial", "random": "~(1 | g)"}),
    "bam, rho": Setting(("AR1",), {"family": "quasipoisson", "rho": 0.3, "ar_start": "first"}),
}


def table(setting: Setting, rng: np.random.Generator, rows: int, starved: str | None) -> pd.DataFrame:
    """``starved`` names the covariate whose curve has 5 to 9 cycles. A gentle one has at most 1.3."""
    length = int(rng.integers(40, 80)) if setting.series else rows
    group, step = np.divmod(np.arange(rows // length * length), length)
    rows, uneven = len(group), {"CAR1", "field"} & {*setting.errors}
    t = np.sort(rng.uniform(0, length, rows).reshape(-1, length)).ravel() if uneven else step * 1.0
    data = pd.DataFrame({"g": group, "t": t, "first": 1 * (step == 0), "x": rng.uniform(size=rows)})
    data = data.assign(u=rng.normal(size=rows), north=rng.uniform(0, length, rows))
    data = data.assign(half=rng.integers(2, size=rows), item=rng.integers(30, size=rows))
    mean = np.zeros(rows)
    for name in "xt":
        cycles = rng.uniform(5, 9) if name == starved else rng.uniform(0.3, 1.3)
        mean += rng.uniform(0.45, 0.7) * np.sin(
            2 * np.pi * (cycles * data[name] / data[name].max() + rng.random())
        )
    eta = mean + sum(
        rng.uniform(0.4, 0.8) * _errors(part, data, mean, length, rng) for part in setting.errors
    )
    match setting.options.get("family"):
        case None:
            return data.assign(y=3 + eta)
        case "binomial":
            return data.assign(y=1 * (rng.logistic(size=rows) < 2 * eta))
    return data.assign(y=rng.poisson(np.exp(1 + eta)))


def _errors(part: str, data: pd.DataFrame, mean: Array, length: int, rng: np.random.Generator) -> Array:
    """Of about unit variance."""
    white, group, phi = rng.normal(size=len(data)), data["g"].to_numpy(), rng.uniform(0.3, 0.8)
    half = data["half"].to_numpy()
    if part in ("AR1", "ARMA"):
        moving = [1, 0.4] if part == "ARMA" else [1]
        series = lfilter(moving, [1, -phi], rng.normal(size=(group.max() + 1, length + 50)))[:, 50:].ravel()
        return series / series.std()
    if part in ("CAR1", "field"):
        places = data[["t", "north"]].to_numpy() / 8 if part == "field" else data[["t"]].to_numpy()
        roots = [np.linalg.cholesky(phi ** cdist(own, own)) for own in np.split(places, group.max() + 1)]
        return (np.array(roots) @ white.reshape(-1, length, 1)).ravel()
    return {
        "white": white,
        "groups": white[group],
        "halves": white[2 * group + half],
        "items": white[data["item"]],
        "slopes": white[group] * data["u"].to_numpy(),
        "strata": white * (0.5 + half),
        "fan": white * (1 + mean / 3),
    }[part]


def verdicts(name: str, replicate: int) -> list[dict[str, object]]:
    """A row for each smooth of one data set. In turn x, t and neither is starved."""
    rng = np.random.default_rng([list(SETTINGS).index(name), replicate])
    setting, starved = SETTINGS[name], ("x", "t", None)[replicate % 3]
    data = table(setting, rng, int(rng.integers(400, 1200)), starved)
    (model,) = edf_audit.audit(FORMULA, data, **setting.options).to_dict()["models"]
    return [
        {
            "errors": name,
            "starved": covariate == starved,
            "ours": term["verdict"] == "too_small" if covariate == starved else term["verdict"] in _CLEARED,
            "k.check": (term["k_check_p"] < 0.05) == (covariate == starved),
            "ratio": (term["ratio"] > 0.8) == (covariate == starved),
        }
        for covariate, term in zip("xt", model["terms"], strict=True)
    ]


@click.command()
@click.option("--replicates", default=21, help="Data sets for each error model.")
@click.argument("names", nargs=-1, type=click.Choice(list(SETTINGS)))
def main(replicates: int, names: tuple[str, ...]) -> None:
    """Print the share of right answers, for fine smooths and for starved ones."""
    rows = pd.DataFrame(
        row for name in names or SETTINGS for i in range(replicates) for row in verdicts(name, i)
    )
    shares = pd.concat([rows, rows.assign(errors="all")]).groupby(["errors", "starved"], sort=False).mean()
    click.echo(shares.unstack().round(2).to_string())


if __name__ == "__main__":
    main()
