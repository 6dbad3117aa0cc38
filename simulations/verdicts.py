"""Score the audit's verdicts, the paper's ratio and k.check against a known truth.

Run ``python -m simulations.verdicts`` for the table.
"""

from __future__ import annotations

from typing import Any

import click
import numpy as np
import pandas as pd

from edf_audit.auditing.run import audit_model
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula
from simulations.verdict_data import FAULTS, SCORING, TUNING, Sample, draw

SCENARIOS = ("independent", *(f"{fault}, k {state}" for state in ("fine", "small") for fault in FAULTS))
_HARMED, _UNHARMED = 1.5, 1.05
_LARGE_K = 80


def data_sets(scenario: str, replicates: int) -> int:
    """Without a fault they are split in two by harm, and their targets need more precision."""
    return replicates * (15 if scenario == "independent" else 1)


def run(scenario: str, replicates: int, seed: int, tuning: bool = False) -> pd.DataFrame:
    """One row for each data set, about its first smooth."""
    fault, _, state = scenario.partition(", k ")
    rows = []
    for replicate in range(replicates):
        rng = np.random.default_rng([seed, SCENARIOS.index(scenario), replicate, tuning])
        shapes = TUNING if tuning else SCORING
        sample = draw(rng, shapes, fault, state == "small") if state else draw(rng, shapes, None, None)
        row = {"scenario": scenario, "replicate": replicate, "shape": sample.shape, "family": sample.family}
        rows.append({**row, "n": len(sample.truth), **score(sample)})
    return pd.DataFrame(rows)


def score(sample: Sample) -> dict[str, Any]:
    loaded = load_formula(sample.formula, ReadOptions(data=sample.columns, family=sample.family))
    try:
        audit = audit_model(loaded, AuditOptions())
        harm = _harm(loaded, sample)
    except EdfAuditError:
        return {"verdict": "failed", "ratio_flag": False, "k_check_flag": False, "harm": np.nan}
    term = audit.terms[0]
    return {
        "smooths": len(audit.terms),
        "harm": harm,
        "verdict": term.verdict,
        "ratio_flag": bool(term.flag),
        "k_check_flag": term.k_check_p is not None and term.k_check_p < 0.05,
        "edf_limit": term.edf_limit,
        "gain": term.gain,
        "gain_allowing": term.gain_allowing,
        "causes": " ".join(cause.name for cause in audit.causes if cause.status == "found"),
    }


def _harm(loaded: LoadedModel, sample: Sample) -> float:
    """The first smooth's true squared error at k = 10 over that at a large k, with room for the others."""
    assert loaded.spec is not None and loaded.frame is not None
    model, n = Model(loaded.spec, loaded.frame), len(sample.truth)
    # Under a fixed scale, what a starved neighbour misses would be fitted by the large first smooth.
    count = len(loaded.spec.smooths) - 1
    others = [(min(_LARGE_K, 2 * n // (5 * count)),) for _ in range(count)]
    small = model.fit([(10,), *others])
    large = [(min(_LARGE_K, model.ceiling(0)[0], n // 2),), *others]
    # REML can have a smooth and a rough optimum at a large k; the reference is the better one.
    first = model.fit(large, near=small)
    bench = WorkingModel.at(model, first)
    scanned = bench.profile(bench.refit(first), 0, large[0])
    fits = [first]
    if abs(scanned.edf - first.edf[0]) > 1:
        fits.append(model.fit(large, start=[scanned.lambdas.tolist(), *first.sp[1:]], near=first))
    errors = [
        np.var(fit.design.smooths[0].block.times(fit.solution.coefficients[fit.spans[0]]) - sample.truth)
        for fit in (small, min(fits, key=lambda fit: fit.score))
    ]
    return float(errors[0] / errors[1])


def table(rows: pd.DataFrame) -> pd.DataFrame:
    """How often each method calls k too small, or for unharmed smooths clears it. Failures are counted."""
    independent = rows[rows.scenario == "independent"]
    lines = [
        _line("harmed by k", independent[independent.harm > _HARMED], "too small", "at least", 0.97),
        _line("unharmed", independent[independent.harm <= _UNHARMED], "cleared", "at least", 0.97),
    ]
    for scenario in SCENARIOS[1:]:
        bound, target = ("at most", 0.1) if scenario.endswith("fine") else ("at least", 0.8)
        lines.append(_line(scenario, rows[rows.scenario == scenario], "too small", bound, target))
    return pd.DataFrame([line for line in lines if line["data_sets"]])


def _line(truth: str, rows: pd.DataFrame, answer: str, bound: str, target: float) -> dict[str, Any]:
    cleared = answer == "cleared"
    ours = rows.verdict.isin(["adequate", "understated"] if cleared else ["too_small"]).mean()
    return {
        "truth": truth,
        "data_sets": len(rows),
        "answer": answer,
        "target": f"{bound} {target:.0%}",
        "ours": ours,
        "ratio": (rows.ratio_flag != cleared).mean(),
        "k_check": (rows.k_check_flag != cleared).mean(),
        "unresolved": (rows.verdict == "unresolved").mean(),
        "failed": int((rows.verdict == "failed").sum()),
        "met": bool(ours >= target if bound == "at least" else ours <= target),
    }


@click.command()
@click.option("--replicates", default=200, help="For each fault; 15 times as many without one.")
@click.option("--seed", default=1)
@click.option("--tuning", is_flag=True, help="Use the shapes that the thresholds were chosen on.")
def main(replicates: int, seed: int, tuning: bool) -> None:
    parts = [run(name, data_sets(name, replicates), seed, tuning) for name in SCENARIOS]
    click.echo(table(pd.concat(parts)).to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
