"""The paper's 20 claims. Each function yields the figures of one claim, on each basis it is checked on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import log10
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from studies import measures
from studies.criteria import (
    ALWAYS,
    CATCHES,
    ENOUGH,
    HIGHER,
    LOWER,
    MOST,
    VERDICTS,
    Target,
    about,
    at_least,
    at_most,
    counted,
)
from studies.intervals import Estimate, mean, median, share
from studies.study import LEVEL, THRESHOLD, Study, measured

_UNDERREPORTED = 0.15, 0.40  # the abstract's range
_LINE = 0.99  # a smooth with less edf than this has been shrunk towards nothing


class Figure(NamedTuple):
    basis: str  # "corpus" or "simulation"
    measure: str
    target: Target
    ours: Estimate


Figures: TypeAlias = Iterator[Figure]


def prevalence_terms(study: Study) -> Figures:
    """60% of published smooths are discrepant."""
    yield Figure("corpus", "share of smooths", counted(148, 247), share(study.corpus.smooths.discrepant))


def prevalence_models(study: Study) -> Figures:
    """60% of published analyses have a discrepant smooth."""
    yield Figure("corpus", "share of analyses", counted(48, 80), share(study.corpus.models.discrepant))


def mean_delta(study: Study) -> Figures:
    """Discrepant smooths understate their edf by 15 to 40%."""
    rows, target = study.corpus.discrepant, Target("0.27", *_UNDERREPORTED)
    yield Figure("corpus", "mean Δ, where edf is at least 1", target, mean(rows.delta[rows.edf > _LINE]))


def rule_accuracy(study: Study) -> Figures:
    """The 0.8 rule has sensitivity 94% and specificity 88%."""
    for basis, sample in study.samples.items():
        flagged, discrepant = sample.smooths.ratio > THRESHOLD, sample.smooths.discrepant
        yield Figure(basis, "sensitivity", at_least(139, 148), share(flagged[discrepant]))
        yield Figure(basis, "specificity", at_least(87, 99), share(~flagged[~discrepant]))


def kcheck_power(study: Study) -> Figures:
    """k.check finds only 48% of discrepant smooths."""
    for basis, sample in study.samples.items():
        yield Figure(basis, "sensitivity", at_most(71, 148), share(sample.discrepant.k_check_p < LEVEL))


def p_crossing(study: Study) -> Figures:
    """A p-value crosses 0.05 in 65% of discrepant models."""
    for basis, sample in study.samples.items():
        crosses = sample.models.crosses[sample.models.discrepant]
        yield Figure(basis, "share of discrepant models", counted(31, 48), share(crosses))


def p_ratio(study: Study) -> Figures:
    """The p-values of discrepant smooths are 1.5 to 3 times too small."""
    target = Target(f"{log10(2.1):.2f}", log10(1.5), log10(3))
    for basis, sample in study.samples.items():
        yield Figure(
            basis, "mean log10(corrected p / original p)", target, mean(sample.discrepant.log10_p_ratio)
        )


def p_mechanism(study: Study) -> Figures:
    """A small k makes p too small."""
    for method in ("REML", "GCV"):
        measure = f"false rejections at k = 10 less those at 80, {method}"
        yield Figure("simulation", measure, HIGHER, mean(measures.size_difference(study, method)))


def aic_flip(study: Study) -> Figures:
    """The AIC ranking of rivals changes in 57% of discrepant analyses."""
    for basis, kind, pairs in (
        ("corpus", "published", study.corpus.contests),
        ("simulation", "proxy", study.simulation.contests),
        ("simulation", "nested", study.beyond.contests),
    ):
        flips = pairs.flips[pairs.discrepant & (pairs.kind == kind)]
        yield Figure(basis, f"share of {kind} rivals that change places", counted(8, 14), share(flips))


def aic_null(study: Study) -> Figures:
    """With a null model among the rivals, the preferred model changes in 23% of analyses."""
    for basis, sample in study.samples.items():
        pairs = sample.contests[sample.contests.kind.isin(["null", "published"])]
        changes = pairs.groupby(["unit", "setting"]).flips.any().droplevel("setting")
        yield Figure(basis, "share of analyses with a change", counted(18, 80), share(changes))


def aic_shift(study: Study) -> Figures:
    """AIC is too low by 4.7, which favours complex models."""
    for basis, sample in study.samples.items():
        shifts = measures.aic_shifts(sample)
        yield Figure(basis, "mean rise in AIC", about(4.7), mean(shifts.total))
        yield Figure(basis, "mean rise in its penalty", about(4.7), mean(shifts.penalty))


def delta_by_k(study: Study) -> Figures:
    """For a true edf above 7, median Δ is 0.31 at k = 10 and 0.08 at 20, and from 40 on always below 0.03."""
    rows = study.by_k[study.by_k.true_edf > 7]
    yield Figure("simulation", "median Δ at k = 10", about(0.31), median(rows.delta[rows.k == 10]))
    yield Figure("simulation", "median Δ at k = 20", about(0.08), median(rows.delta[rows.k == 20]))
    yield Figure(
        "simulation", "share with Δ < 0.03 at k ≥ 40", ALWAYS, share(rows.delta[rows.k >= 40] < 0.03)
    )


def exponential_law(study: Study) -> Figures:
    """E[Δ] = 0.48 exp(-3.1 (K' - edf) / edf), with R² of 0.91."""
    targets = (*map(about, measures.PAPER_LAW), Target("0.91", 0.81, 1))
    fitted = measures.exponential_law(measures.law_points(study))
    for (name, ours), target in zip(fitted.items(), targets, strict=True):
        yield Figure("simulation", name, target, ours)


def bias_formula(study: Study) -> Figures:
    """Near saturation, edf∞ - edf is about edf² / (K' - edf + m)."""
    rows = measures.saturated(study)
    ratio = (rows.edf_limit - rows.edf) * (rows.penalised - rows.edf + rows.null_dim) / rows.edf**2
    yield Figure("simulation", "median of actual / predicted", about(1), median(ratio))
    yield Figure("simulation", "share within a factor of 2", MOST, share(ratio.between(0.5, 2)))


def lambda_bias(study: Study) -> Figures:
    """Near saturation, λ is biased downward."""
    for method in ("REML", "GCV"):
        rows = measures.saturated(study, method)
        ours = median((rows.log_lambda - rows.log_lambda_limit) / np.log(10))
        yield Figure("simulation", f"median log10(λ / λ∞), {method}", LOWER, ours)


def basis_order(study: Study) -> Figures:
    """Thin plates are discrepant most often, then cubic splines, then P-splines."""
    for basis, flags in measures.by_basis(study).items():
        yield Figure(basis, "rate for tp less that for cr", HIGHER, mean(flags.tp - flags.cr))
        yield Figure(basis, "rate for cr less that for ps", HIGHER, mean(flags.cr - flags.ps))


def thresholds(study: Study) -> Figures:
    """A threshold of 0.7 catches Δ > 0.10, and 0.8 catches Δ > 0.15."""
    for basis, sample in study.samples.items():
        for threshold, delta in ((0.7, 0.10), (0.8, 0.15)):
            caught = sample.smooths.ratio[sample.smooths.delta > delta] > threshold
            yield Figure(
                basis, f"share of Δ > {delta:.2f} with a ratio above {threshold}", CATCHES, share(caught)
            )


def heuristic(study: Study) -> Figures:
    """k ≥ 2·edf + 5 is enough."""
    for basis, rows, edf, words in (
        ("corpus", study.corpus.smooths, "edf_limit", "edf∞"),
        ("corpus", study.corpus.smooths, "edf", "fitted edf"),
        ("simulation", study.by_k, "true_edf", "true edf"),
        ("simulation", study.by_k, "edf", "fitted edf"),
    ):
        measure = f"share not discrepant at such a k, by the {words}"
        yield Figure(basis, measure, ENOUGH, share(measures.enough(rows, edf)))


def default_20(study: Study) -> Figures:
    """A default k of 20 would mend most cases."""
    at_20 = measured(measures.mended_at_20(study.corpus.smooths))
    yield Figure(
        "corpus", "share of those discrepant at k = 10 that are not at 20", MOST, share(~at_20.discrepant)
    )


def null_space(study: Study) -> Figures:
    """The reported edf lacks an adjustment for the penalty's null space."""
    rows = study.simulation.discrepant
    ours = mean((rows.trace - 1 - rows.edf) / rows.edf)
    yield Figure("simulation", "(exact trace - reported edf) / edf", Target("0.27", *_UNDERREPORTED), ours)


CLAIMS: tuple[Callable[[Study], Figures], ...] = (
    prevalence_terms,
    prevalence_models,
    mean_delta,
    rule_accuracy,
    kcheck_power,
    p_crossing,
    p_ratio,
    p_mechanism,
    aic_flip,
    aic_null,
    aic_shift,
    delta_by_k,
    exponential_law,
    bias_formula,
    lambda_bias,
    basis_order,
    thresholds,
    heuristic,
    default_20,
    null_space,
)


def every_figure(study: Study) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "id": claim.__name__.replace("_", "-"),
            "claim": claim.__doc__,
            "basis": basis,
            "measure": measure,
            "paper": target.paper,
            "accept_low": target.low,
            "accept_high": target.high,
            "ours": ours.estimate,
            "low": ours.low,
            "high": ours.high,
            "cases": ours.cases,
            "verdict": target.verdict(ours),
        }
        for claim in CLAIMS
        for basis, measure, target, ours in claim(study)
    )


def deciding(figures: pd.DataFrame) -> pd.DataFrame:
    """For each claim and basis, the first of its figures that has the worst verdict."""
    severity = figures.verdict.map(VERDICTS.index)
    return figures.loc[severity.groupby([figures.id, figures.basis], sort=False).idxmin()]
