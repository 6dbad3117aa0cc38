"""A random sample of the study's simulated fits, fitted again by mgcv. It needs R."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from simulations import beyond, design, gaussian
from simulations.batched import fit_many

_SCRIPT = Path(__file__).with_name("mgcv_fits.R")
_GAUSSIAN, _BEYOND = 160, 40
_SAME_EDF = 0.01


@dataclass(frozen=True, eq=False)
class _Case:
    setting: str
    replicate: int
    formula: str
    family: str
    method: str
    columns: beyond.Columns
    edf: list[float]  # as the study recorded them
    score: float


def compare(gaussian_rows: pd.DataFrame, beyond_rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """One row a fit. Where the edf differ, the lower criterion is the better optimum."""
    rng = design.generator(seed, "agreement")
    cases = [*_gaussian_cases(gaussian_rows, rng, seed), *_beyond_cases(beyond_rows, rng, seed)]
    about = ("setting", "replicate", "formula", "family", "method", "score")
    fits = pd.DataFrame({name: getattr(case, name) for name in about} for case in cases).rename_axis("case")
    with TemporaryDirectory() as name:
        folder = Path(name)
        fits.to_csv(folder / "models.csv")
        for number, case in enumerate(cases):
            pd.DataFrame(case.columns).to_csv(folder / f"{number}.csv", index=False)
        subprocess.run(["Rscript", _SCRIPT, folder], check=True)
        smooths = pd.read_csv(folder / "mgcv.csv")
    ours = pd.Series([case.edf for case in cases]).explode().astype(float)
    smooths = smooths.set_index(ours.index)
    fits["score_difference"] = fits.score - smooths.mgcv_score.groupby(level=0).first()
    fits["edf_difference"] = (smooths.mgcv_edf - ours).abs().groupby(level=0).max()
    outcomes = {"agrees": fits.edf_difference <= _SAME_EDF, "ours is better": fits.score_difference < 0}
    return fits.assign(outcome=np.select(list(outcomes.values()), list(outcomes), "mgcv is better"))


def _gaussian_cases(rows: pd.DataFrame, rng: np.random.Generator, seed: int) -> Iterator[_Case]:
    """Half at the start of their ladders, and half at the end."""
    for number, row in enumerate(rows.sample(_GAUSSIAN, random_state=rng).to_dict("records")):
        k, edf = (row["k_limit"], row["edf_limit"]) if number % 2 else (row["k"], row["edf"])
        setting = gaussian.Setting(row["function"], row["n"], row["noise"], seed)
        first = row["unit"] // gaussian.BATCH * gaussian.BATCH
        y = setting.responses(range(first, row["unit"] + 1))[-1]
        model = gaussian.model_of(setting.x, y, row["basis"])
        sp = fit_many(model, y[None], [(k,)], row["method"]).sp
        score = model.fit([(k,)], row["method"], [sp.tolist()]).score
        formula, columns = f"y ~ s(x, bs='{row['basis']}', k={k})", {"x": setting.x, "y": y}
        yield _Case(setting.name, row["unit"], formula, "gaussian", row["method"], columns, [edf], score)


def _beyond_cases(rows: pd.DataFrame, rng: np.random.Generator, seed: int) -> Iterator[_Case]:
    """At the start of their ladders."""
    models = rows.dropna(subset="edf").groupby(["setting", "unit"]).agg({"edf": list, "scores": "first"})
    for row in models.reset_index().sample(min(_BEYOND, len(models)), random_state=rng).to_dict("records"):
        name, replicate = row["setting"], row["unit"]
        scenario, columns = beyond.SCENARIOS[name], beyond.data(name, replicate, seed)
        yield _Case(
            name, replicate, scenario.formula, scenario.family, "REML", columns, row["edf"], row["scores"][0]
        )
