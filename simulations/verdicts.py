"""Score the audit's verdicts against a known truth, beside k.check, the paper's ratio and a fall in AIC.

Run ``python -m simulations.verdicts --help``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from joblib import Memory

from edf_audit import EdfAuditError
from simulations.scoring.data import SCENARIOS, Sample, data_set
from simulations.scoring.refits import aic_fall, harm
from studies.models import CLEARED, gravest, unrepaired

HARMED, UNHARMED = 1.5, 1.05
_WITHOUT_FAULT = ("no-fault", "weak-cycle")
_AIC_FALL = 6


def data_sets(scenario: str, replicates: int) -> int:
    """Those without a fault are split three ways by harm, and their rates are nearer to 100%."""
    return replicates * (15 if scenario == "no-fault" else 1)


def run(
    scenario: str,
    replicates: Iterable[int],
    *,
    scoring: bool = False,
    seed: int = 1,
    cache: Path | None = None,
) -> pd.DataFrame:
    """One row for each data set. ``cache`` keeps the refits that do not depend on the audit."""
    rows = []
    for replicate in replicates:
        sample = data_set(scenario, replicate, scoring=scoring, seed=seed)
        row = {"scenario": scenario, "replicate": replicate, **sample.traits}
        rows.append(row | by_hand(scenario, sample, cache) | score(sample))
    return pd.DataFrame(rows)


def by_hand(scenario: str, sample: Sample, cache: Path | None) -> dict[str, float]:
    def measure(function: Callable[[Sample], float]) -> float:
        try:
            return float(Memory(cache, verbose=0).cache(function)(sample))
        except EdfAuditError:
            return np.nan

    return {"aic_fall": measure(aic_fall), "harm": measure(harm) if scenario in _WITHOUT_FAULT else np.nan}


def score(sample: Sample) -> dict[str, Any]:
    """Of several ``by`` levels, the one with the gravest verdict counts, and any level's flag."""
    try:
        model = unrepaired(sample.formula, sample.table, **sample.keywords)
    except EdfAuditError as error:
        return {"verdict": "failed", "reason": str(error), "ratio_flag": False, "k_check_flag": False}
    terms = model["terms"][: sample.smooth.terms]
    worst = gravest(terms)
    return {
        "verdict": worst["verdict"],
        "reason": worst["reason_code"],
        "ratio_flag": any(term["flag"] for term in terms),
        "k_check_flag": any(term["k_check_p"] is not None and term["k_check_p"] < 0.05 for term in terms),
        **{name: worst[name] for name in ("edf", "edf_limit", "gain", "gain_allowing")},
        "causes": " ".join(model["causes"]),
    }


def table(rows: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """How often each method calls k too small, for each truth, and if asked for each value of a trait."""
    classes = pd.cut(rows.harm, [0, UNHARMED, HARMED, np.inf], labels=["unharmed", "in-between", "harmed"])
    truth = rows.scenario.mask(
        rows.scenario.isin(_WITHOUT_FAULT), classes.astype(object).fillna("not-refitted")
    )
    weak = rows[(rows.scenario == "weak-cycle") & (truth == "harmed")].assign(
        truth="harmed, weak cycles only"
    )
    rows = pd.concat([rows.assign(truth=truth), weak], ignore_index=True)
    order = ["harmed", "harmed, weak cycles only", "in-between", "unharmed", "not-refitted"]
    order += [name for name in rows.truth.unique() if name not in order]
    keys = [pd.Series(pd.Categorical(rows.truth, order), name="truth"), *([rows[by]] if by else [])]
    answers = pd.DataFrame(
        {
            "ours": rows.verdict == "too_small",
            "unresolved": rows.verdict == "unresolved",
            "cleared": rows.verdict.isin(CLEARED),
            "failed": rows.verdict == "failed",
            "k_check": rows.k_check_flag,
            "ratio": rows.ratio_flag,
            "aic": rows.aic_fall > _AIC_FALL,
        }
    ).groupby(keys, observed=True)
    return pd.concat([answers.size().rename("data_sets"), answers.mean()], axis=1).reset_index()


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}")
@click.argument("patterns", nargs=-1)
@click.option("--count", default=20, show_default=True, help="Data sets of each scenario.")
@click.option("--first", default=0, help="The first replicate.")
@click.option("--seed", default=1)
@click.option("--scoring", is_flag=True, help="Use the scoring curves and seeds. Never tune on them.")
@click.option("--by", type=click.Choice(["kind", "response", "method", "design", "shape"]))
@click.option(
    "--rows", "output", type=click.Path(path_type=Path), help="Write each data set's row to this CSV."
)
@click.option("--cache", type=click.Path(path_type=Path), help="Keep the refits by hand in this folder.")
def main(
    patterns: tuple[str, ...], count: int, first: int, by: str | None, output: Path | None, **settings: Any
) -> None:
    """Score the scenarios that match PATTERNS, such as no-fault, 'ar1/*' or '*/fine'; by default, all."""
    names = [name for name in SCENARIOS if any(fnmatch(name, pattern) for pattern in patterns or "*")]
    if not names:
        raise click.UsageError("No scenario matches.")
    rows = pd.concat(
        [run(name, range(first, first + count), **settings) for name in names], ignore_index=True
    )
    if output:
        rows.to_csv(output, index=False)
    click.echo(table(rows, by).to_string(index=False, float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
