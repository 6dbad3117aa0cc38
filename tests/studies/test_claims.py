"""Made-up fits whose answers are known, among them a corpus that has the paper's own counts."""

import numpy as np
import pandas as pd
import pytest

from studies import claims, measures
from studies.criteria import LOWER, Target, about, at_least, at_most, counted
from studies.intervals import Estimate
from studies.records import Records
from studies.study import Study


def smooth(name, edf=4.0, delta=0.0, **others):
    fitted = {"setting": str(name), "unit": str(name), "basis": "published", "settled": True}
    return (
        fitted | {"k": 10, "columns": 9, "null_dim": 1, "edf": edf, "edf_limit": edf * (1 + delta)} | others
    )


def corpus_of(smooths, rivals=()):
    simulated = Records.of([smooth("line", function="line", basis="tp", method="REML")])
    return Study(Records.of(smooths, rivals), simulated, *[Records.of([])] * 3)


def corpus_figures(claim, study):
    """A claim's first figure, which is the corpus's."""
    figure = next(claim(study))
    return figure.ours.estimate, figure.target.verdict(figure.ours)


def test_the_papers_own_counts_support_its_claims():
    cells = [(8.0, 0.27)] * 139 + [(4.0, 0.27)] * 9 + [(8.0, 0.0)] * 12 + [(4.0, 0.0)] * 87
    study = corpus_of(smooth(number, *cell) for number, cell in enumerate(cells))
    assert corpus_figures(claims.prevalence_terms, study) == (pytest.approx(148 / 247), "supported")
    assert corpus_figures(claims.mean_delta, study) == (pytest.approx(0.27), "supported")
    assert corpus_figures(claims.rule_accuracy, study) == (pytest.approx(139 / 148), "supported")


def test_a_model_is_discrepant_if_any_smooth_is_and_a_crossing_counts_either_way():
    low, high = np.log(0.01), np.log(0.2)
    study = corpus_of(
        [
            smooth("loses", delta=0.5, log_p=low, log_p_limit=low),
            smooth("loses", log_p=low, log_p_limit=high),
            smooth("gains", delta=0.5, log_p=high, log_p_limit=low),
            smooth("stays", delta=0.5, log_p=high, log_p_limit=high),
            smooth("not discrepant", delta=0.14, log_p=low, log_p_limit=high),
            {"setting": "left out", "unit": "left out", "basis": "published", "problem": "no data"},
        ]
    )
    assert corpus_figures(claims.prevalence_models, study)[0] == 3 / 4
    assert corpus_figures(claims.p_crossing, study)[0] == pytest.approx(2 / 3)
    assert list(study.corpus.models.loses) == [True, False, False, True]


def test_mutual_rivals_are_one_pair_which_is_discrepant_if_either_is():
    rivals = [("a", "b"), ("b", "a"), ("a", "left out")]
    study = corpus_of(
        [smooth("a", aic=10, aic_limit=10), smooth("b", delta=1, aic=12, aic_limit=7)],
        [{"setting": own, "unit": own, "kind": "published", "rival": other} for own, other in rivals],
    )
    assert study.corpus.contests[["setting", "rival", "flips", "discrepant"]].to_numpy().tolist() == [
        ["a", "b", True, True]
    ]


def test_a_default_of_20_is_judged_from_the_second_rung():
    ladders = {"mended": [8, 11, 12], "not": [8, 11, 16]}
    study = corpus_of(
        smooth(name, 8.0, edfs[-1] / 8 - 1, univariate=True, rung_k=[10, 20, 40], rung_edf=edfs)
        for name, edfs in ladders.items()
    )
    assert corpus_figures(claims.default_20, study)[0] == 0.5


def test_the_exponential_law_is_recovered():
    headroom = np.linspace(-0.5, 2, 30)
    deltas = 0.9 * np.exp(-2 * headroom) + np.random.default_rng(0).normal(scale=0.1, size=(100, 30))
    law = measures.exponential_law(pd.DataFrame(deltas, columns=headroom))
    for name, truth in (("α", 0.9), ("β", 2)):
        width = law[name].high - law[name].low
        assert abs(law[name].estimate - truth) < width < 0.02 * truth
    assert law["R²"].estimate > 0.99


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (Estimate(0.55, 0.3, 0.8, 50), "supported"),
        (Estimate(0.45, 0.35, 0.55, 50), "inconclusive"),
        (Estimate(0.3, 0.2, 0.45, 50), "not supported"),
        (Estimate(0.9, 0.8, 0.95, 50), "not supported"),
        (Estimate(0.6, 0.5, 0.7, 9), "cannot be checked"),
        (Estimate(), "cannot be checked"),
    ],
)
def test_the_verdict_on_a_figure(ours, verdict):
    assert Target("0.6", 0.5, 0.7).verdict(ours) == verdict


def test_a_better_result_does_not_refute_the_paper():
    perfect, poor = Estimate(1, 0.99, 1, 500), Estimate(0.1, 0.05, 0.15, 500)
    assert [at_least(87, 99).verdict(ours) for ours in (perfect, poor)] == ["supported", "not supported"]
    assert [at_most(71, 148).verdict(ours) for ours in (perfect, poor)] == ["not supported", "supported"]


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(-0.002, -0.001, "supported"), (-0.3, 0.1, "inconclusive"), (0.001, 0.002, "not supported")],
)
def test_a_direction_is_judged_by_the_whole_interval_whatever_its_size(low, high, verdict):
    assert LOWER.verdict(Estimate((low + high) / 2, low, high, 50)) == verdict


def test_the_rule_of_thumb_is_also_judged_by_the_edf_that_a_user_has():
    figures = claims.heuristic(corpus_of([smooth("hidden", 2.0, delta=5), smooth("plain", 2.0)]))
    assert [next(figures).ours.estimate, next(figures).ours.estimate] == [1, 0.5]


def test_ranges_allow_for_the_papers_own_uncertainty():
    assert (counted(600, 1000).low, counted(600, 1000).high) == pytest.approx((0.5, 0.7))
    assert (counted(8, 14).low, counted(8, 14).high) == pytest.approx((0.326, 0.786), abs=1e-3)
    assert (about(3).low, about(3).high) == (2, 4.5)


def test_the_worst_figure_decides_each_claim_on_each_basis():
    verdicts = ["supported", "not supported", "cannot be checked", "supported", "supported"]
    figures = pd.DataFrame({"id": "a", "basis": ["corpus"] * 3 + ["simulation"] * 2, "verdict": verdicts})
    assert list(claims.deciding(figures).index) == [1, 3]
