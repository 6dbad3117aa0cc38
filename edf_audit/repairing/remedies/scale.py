"""A larger scale, for rows that count for more than they are worth: Kish's (1965) design effect.

The rows and the weights stay, and so does what is estimated. The standard errors widen, and λ no longer
follows the noise of the heaviest rows.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from edf_audit.diagnosing.copies import filled_rows
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.formula.code import STATS_FAMILIES
from edf_audit.model.changes import InflatedScale
from edf_audit.model.checks import CheckName, RepeatedRows, SamplingWeights
from edf_audit.model.frame import Array, numeric
from edf_audit.model.repair import Step
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, rounded

_NEAR = 1.1  # a factor in the scale that moves standard errors by 5%


def for_sampling_weights(found: SamplingWeights, case: Case) -> list[Remedy]:
    """Row i has weight w and variance 1 / w^power, so a mean's variance goes as Σ w^(2 - power) / (Σ w)²."""
    if case.made_by(case.spec.weights, "interpolated"):
        return []
    weights = numeric(case.columns, case.spec.weights or "")
    weights, power = weights[weights > 0], max(found.power, 0)
    effect = np.mean(weights ** (2 - power)) / (weights.mean() * np.mean(weights ** (1 - power)))
    return _inflated(float(effect), "sampling_weights", case)


def for_repeated_rows(found: RepeatedRows, case: Case) -> list[Remedy]:
    rows = RowIndex(case.columns, 0)
    if found.time:
        return _for_filled(rows, found.time, found.series, case)
    keys = rows.hash_of([case.spec.response, *case.spec.covariates])
    copies = np.unique(keys, return_counts=True)[1]
    return _inflated(float(copies @ copies / copies.sum()), "repeated_rows", case)


def _for_filled(rows: RowIndex, time: str, series: tuple[str, ...], case: Case) -> list[Remedy]:
    """A value that was measured counts for the rows that are nearer to it than to the next."""
    measured = ~filled_rows(rows, case.spec.response, time, series)
    places = np.flatnonzero(measured[rows.in_series(time, series)[0]])
    copies = np.diff([-0.5, *(places[1:] + places[:-1]) / 2, rows.n - 0.5])
    return _inflated(float(copies @ copies / copies.sum()), "repeated_rows", case, measured)


def _inflated(effect: float, fault: CheckName, case: Case, rows: Array | slice = slice(None)) -> list[Remedy]:
    """``rows`` are those that show the noise in full."""
    spec, fit = case.spec, case.fit
    if spec.family.name not in STATS_FAMILIES or spec.errors.function or spec.errors.rho:
        return []
    squares = fit.observed.pearson(fit.linear_predictor) ** 2
    total = float(squares[rows].mean()) * len(squares)
    scale = effect * total / max(fit.observed.n - fit.edf_total, 1)
    # A scale that was fixed for this leaves a smoother curve, and so larger residuals, than it came from.
    if scale < _NEAR * fit.scale * (effect**0.5 if spec.scale > 0 else 1):
        return []
    family = spec.family
    if family.name in ("binomial", "poisson"):  # whose scale REML keeps at 1
        family = replace(family, name=f"quasi{family.name}")
    scale = rounded(scale, 3)
    apply = partial(changed, family=family, scale=scale)
    return [Remedy(Step(InflatedScale(scale, effect, family != spec.family), fault), apply, needed=True)]
