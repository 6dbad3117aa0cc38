"""Quantities that both the claims and the tables use."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from edf_audit.api.internals import Array
from studies.intervals import TAILS, Estimate, resampled
from studies.refit import BASES, PUBLISHED
from studies.study import DEFAULT_K, THRESHOLD, Sample, Study

_LAW_RESAMPLES = 200
PAPER_LAW = 0.48, 3.1


def aic_shifts(sample: Sample) -> pd.DataFrame:
    """AIC at the limit less AIC as fitted, in discrepant models, and the two parts that add up to it."""
    models = sample.models[sample.models.discrepant].dropna(subset="aic")
    total, penalty = models.aic_limit - models.aic, 2 * (models.aic_df_limit - models.aic_df)
    return pd.DataFrame({"total": total, "penalty": penalty, "likelihood": total - penalty})


def by_basis(study: Study) -> dict[str, pd.DataFrame]:
    """Whether each smooth is discrepant, with a column for each basis. Only smooths fitted in all three."""
    curves, corpus = study.curves, study.corpus_by_basis
    rows = {
        "simulation": curves[(curves.k == DEFAULT_K) & (curves.method == "REML")].assign(smooth=""),
        "corpus": corpus[corpus.basis != PUBLISHED],
    }
    return {name: _side_by_side(table) for name, table in rows.items()}


def _side_by_side(rows: pd.DataFrame) -> pd.DataFrame:
    wide = rows.pivot_table("discrepant", ["unit", "setting", "smooth"], "basis")
    return wide.reindex(columns=BASES).dropna().droplevel(["setting", "smooth"]).astype(float)


def size_difference(study: Study, method: str) -> pd.Series:
    """Whether a null smooth is rejected at the smallest k, less whether it is at the largest."""
    rows = study.nulls[(study.nulls.basis == "tp") & (study.nulls.method == method)]
    wide = rows.pivot_table("rejects", ["unit", "n"], "k").droplevel("n").astype(float)
    return wide.iloc[:, 0] - wide.iloc[:, -1]


def saturated(study: Study, method: str = "REML") -> pd.DataFrame:
    """The thin plates that the rule flags, which are the ones that section 3.1 speaks of."""
    rows = study.curves
    return rows[(rows.basis == "tp") & (rows.method == method) & (rows.ratio > THRESHOLD)]


def mended_at_20(smooths: pd.DataFrame) -> pd.DataFrame:
    """Of the discrepant smooths of one covariate that went from k = 10 to 20, Δ from that second rung."""
    second = smooths[smooths.discrepant & (smooths.univariate == 1) & (smooths.k == DEFAULT_K)]
    second = second[[sizes[1] == 2 * DEFAULT_K for sizes in second.rung_k]] if len(second) else second
    return second.assign(edf=[edfs[1] for edfs in second.rung_edf]).reset_index()


def enough(smooths: pd.DataFrame, edf: str) -> pd.Series:
    """Whether each smooth with k ≥ 2·edf + 5, by that column's edf, is free of a discrepancy."""
    return ~smooths.discrepant[smooths.k >= 2 * smooths[edf] + 5]


def law_points(study: Study) -> pd.DataFrame:
    """Δ for each replicate, with a column for each setting and k, named by (K' - edf) / edf."""
    rows = study.by_k.assign(headroom=lambda rows: (rows.penalised - rows.true_edf) / rows.true_edf)
    return rows.pivot_table("delta", "unit", ["setting", "k", "headroom"]).droplevel(["setting", "k"], axis=1)


def exponential_law(points: pd.DataFrame) -> dict[str, Estimate]:
    """E[Δ] = α exp(-β headroom), by least squares on the means. Intervals resample the replicates."""
    headroom, deltas = points.columns.to_numpy(float), points.to_numpy()
    fitted = _fit_law(headroom, deltas.mean(axis=0), np.array(PAPER_LAW))
    draws = resampled(len(deltas))[:_LAW_RESAMPLES]
    lows, highs = np.quantile(
        [_fit_law(headroom, deltas[d].mean(axis=0), fitted[:2]) for d in draws], TAILS, 0
    )
    figures = zip(("α", "β", "R²"), fitted, lows, highs, strict=True)
    return {name: Estimate(value, low, high, len(headroom)) for name, value, low, high in figures}


def _fit_law(headroom: Array, means: Array, start: Array) -> Array:
    found = least_squares(lambda law: law[0] * np.exp(-law[1] * headroom) - means, start, bounds=(0, np.inf))
    return np.append(found.x, 1 - np.mean(found.fun**2) / means.var())
