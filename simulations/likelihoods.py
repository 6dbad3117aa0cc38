"""Whole audits under each extended and general family, against a known truth.

Every model has two smooths, in different linear predictors where the family has several. A smooth's curve
is either gentle, which the default k = 10 holds, or has more cycles than that can follow.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import click
import numpy as np
import pandas as pd

import edf_audit
from edf_audit.api.internals import Array

Draw = Callable[[np.random.Generator, Array, Array], dict[str, Array]]

_CLEARED = ("adequate", "understated")


@dataclass(frozen=True)
class Setting:
    family: str
    formula: str
    draw: Draw  # the response's columns, from the two curves
    weights: str | None = None


def _hurdle(rng: np.random.Generator, log_rate: Array, presence: Array) -> dict[str, Array]:
    from scipy.stats import poisson

    counts = poisson.ppf(rng.uniform(np.exp(-np.exp(log_rate)), 1), np.exp(log_rate))
    return {"y": counts * (rng.exponential(size=len(counts)) < np.exp(presence))}


def _censored(rng: np.random.Generator, a: Array, b: Array) -> dict[str, Array]:
    latent = rng.normal(a + b, 0.8)
    return {"y": np.maximum(latent, -0.5), "limit": np.where(latent < -0.5, -np.inf, latent)}


def _survival(rng: np.random.Generator, a: Array, b: Array) -> dict[str, Array]:
    stratum = rng.integers(1, 4, len(a))
    death, loss = rng.exponential(stratum * np.exp(-a - b)), rng.exponential(6, len(a))
    return {"y": np.ceil(20 * np.minimum(death, loss)), "stratum": stratum, "event": 1.0 * (death < loss)}


def _categories(rng: np.random.Generator, a: Array, b: Array) -> dict[str, Array]:
    return {"y": np.argmax([0 * a, 2 * a, 2 * b] + rng.gumbel(size=(3, len(a))), axis=0)}


def _tweedie(rng: np.random.Generator, a: Array, b: Array) -> dict[str, Array]:
    """Of power 1.5."""
    return {"y": rng.gamma(rng.poisson(2 * np.exp(a / 2 - b)), np.exp(a / 2 + b) / 2)}


def _skewed(rng: np.random.Generator, a: Array, b: Array) -> dict[str, Array]:
    return {"y": a + 0.7 * np.exp(b) * np.sinh((np.arcsinh(rng.normal(size=len(a))) + 0.4) / 0.9)}


_ONE, _TWO = "y ~ s(x) + s(z)", "list(y ~ s(x), ~ s(z))"
SETTINGS = {
    "scat": Setting("scat", _ONE, lambda rng, a, b: {"y": a + b + 0.7 * rng.standard_t(4, len(a))}),
    "ocat": Setting(
        "ocat(R=4)", _ONE, lambda rng, a, b: {"y": 1 + np.digitize(rng.logistic(2 * (a + b)), [-1, 0.3, 2])}
    ),
    "ziP": Setting("ziP", _ONE, lambda rng, a, b: _hurdle(rng, 1 + a + b, (a + b) / 2)),
    "cnorm": Setting("cnorm", "cbind(y, limit) ~ s(x) + s(z)", _censored),
    "cox.ph": Setting("cox.ph", "cbind(y, stratum) ~ s(x) + s(z)", _survival, "event"),
    "gaulss": Setting("gaulss", _TWO, lambda rng, a, b: {"y": rng.normal(a, 0.8 * np.exp(b))}),
    "gammals": Setting(
        "gammals", _TWO, lambda rng, a, b: {"y": rng.gamma(2 * np.exp(-1.5 * b), np.exp(a + 1.5 * b) / 2)}
    ),
    "ziplss": Setting("ziplss", _TWO, lambda rng, a, b: _hurdle(rng, 1 + a, 1.5 * b)),
    "multinom": Setting("multinom(K=2)", _TWO, _categories),
    "gevlss": Setting(
        "gevlss",
        "list(y ~ s(x), ~ s(z), ~ 1)",
        lambda rng, a, b: {"y": a + 7 * np.exp(b) * (rng.exponential(size=len(a)) ** -0.1 - 1)},
    ),
    "twlss": Setting("twlss", "list(y ~ s(x), ~ 1, ~ s(z))", lambda rng, a, b: _tweedie(rng, a, 1.5 * b)),
    "shash": Setting("shash", "list(y ~ s(x), ~ s(z), ~ 1, ~ 1)", _skewed),
}


def table(setting: Setting, rng: np.random.Generator, rows: int, starved: str | None) -> pd.DataFrame:
    """``starved`` names the covariate whose curve has 5 to 9 cycles. A gentle one has at most 1.3."""
    columns = {"x": rng.uniform(size=rows), "z": rng.beta(1.5, 1.5, rows)}
    a, b = (
        rng.uniform(0.45, 0.7)
        * np.sin(
            2
            * np.pi
            * (values * (rng.uniform(5, 9) if name == starved else rng.uniform(0.3, 1.3)) + rng.uniform())
        )
        for name, values in columns.items()
    )
    return pd.DataFrame(columns | setting.draw(rng, a, b))


def verdicts(name: str, replicate: int) -> list[dict[str, object]]:
    """A row for each smooth of one data set. In turn x, z and neither is starved."""
    rng = np.random.default_rng([list(SETTINGS).index(name), replicate])
    setting, starved = SETTINGS[name], ("x", "z", None)[replicate % 3]
    data = table(setting, rng, int(rng.integers(400, 1500)), starved)
    result = edf_audit.audit(data, formula=setting.formula, family=setting.family, weights=setting.weights)
    (model,) = result.to_dict()["models"]
    return [
        {
            "family": name,
            "starved": covariate == starved,
            "ours": term["verdict"] == "too_small" if covariate == starved else term["verdict"] in _CLEARED,
            "k.check": (term["k_check_p"] < 0.05) == (covariate == starved),
            "ratio": (term["ratio"] > 0.8) == (covariate == starved),
        }
        for covariate, term in zip("xz", model["terms"], strict=True)
    ]


@click.command()
@click.option("--replicates", default=30, help="Data sets for each family.")
@click.argument("families", nargs=-1, type=click.Choice(list(SETTINGS)))
def main(replicates: int, families: tuple[str, ...]) -> None:
    """Print the share of right answers, for fine smooths and for starved ones."""
    rows = [row for name in families or SETTINGS for i in range(replicates) for row in verdicts(name, i)]
    click.echo(
        pd.DataFrame(rows).groupby(["family", "starved"], sort=False).mean().unstack().round(2).to_string()
    )


if __name__ == "__main__":
    main()
