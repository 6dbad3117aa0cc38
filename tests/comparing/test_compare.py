import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pygam import LinearGAM, s

from edf_audit import EdfAuditError, compare
from edf_audit.comparing.ranking import rank_by_criterion, validate
from edf_audit.fitting.cross_validation import FoldTotals

EXAMPLES = Path(__file__).parents[2] / "examples"
DATA = pd.read_csv(EXAMPLES / "data.csv")


@pytest.fixture(scope="module")
def reversal():
    """The truth has more of x than of z, but in a cycle too fast for k = 10."""
    return compare([EXAMPLES / "only_x.rds", EXAMPLES / "only_z.rds"], cv=5, match_edf=8, max_k=40)


def test_a_small_k_reverses_the_ranking(reversal):
    document = reversal.to_dict()
    assert reversal.ranking_changed
    assert (document["ranking"]["as_fitted"], document["ranking"]["at_limit"]) == (["B", "A"], ["A", "B"])
    assert [document[state]["scores"][0]["label"] for state in ("held_out", "held_out_limit")] == ["B", "A"]
    assert "AIC prefers B as fitted, and A with a large k" in " ".join(str(reversal).split())
    assert max(map(len, str(reversal).splitlines())) <= 80
    assert json.loads(json.dumps(document, allow_nan=False)) == document


def test_aic_and_bic_are_mgcvs_and_the_change_is_split(reversal):
    table = reversal.table
    assert table["aic"].tolist() == pytest.approx([1313.365, 1170.607], abs=0.1)
    assert table["bic"].tolist() == pytest.approx([1327.366, 1204.224], abs=0.2)
    assert table["likelihood_change"][0] < 0 < table["aic_penalty_change"][0]
    penalty = 2 * (table["df_limit"] - table["df"])
    assert (table["aic_limit"] - table["aic"]).tolist() == pytest.approx(table["likelihood_change"] + penalty)


def test_matching_reaches_each_target(reversal):
    matches = reversal.to_dict()["matched_edf"]
    assert [match["target"] for match in matches] == [6, 8, 10]
    for match in matches:
        assert match["reached"] == pytest.approx(dict.fromkeys("AB", match["target"]), abs=0.01)


def test_targets_out_of_reach_are_named():
    result = compare(["y ~ s(z, k=5)", "y ~ s(z) + site"], data=DATA, match_edf=8, max_k=10)
    match = result.to_dict()["matched_edf"][1]
    assert (match["unreachable"], match["scores"]) == (["A", "B"], [])
    assert match["reached"] == pytest.approx({"A": 5, "B": 11}, abs=0.01)
    assert "its k allows at most 5.00" in str(result)
    assert "unpenalised part alone has 11.00" in str(result)


def test_libraries_share_one_likelihood():
    line = LinearGAM(s(0, n_splines=5, lam=1e9)).fit(DATA[["z"]], DATA["y"])
    table = compare([line, "y ~ s(z)"], data=DATA, response="y", columns=["z"], max_k=10).table
    assert table["log_likelihood"][0] == pytest.approx(smf.ols("y ~ z", DATA).fit().llf, abs=0.01)


def test_rows_in_another_order_are_the_same_rows(reversal):
    shuffled = DATA.sample(frac=1, random_state=0)
    mixed = compare([EXAMPLES / "only_x.rds", "y ~ s(z)"], data=shuffled, cv=5, max_k=40)
    assert mixed.table["log_score"].tolist() == pytest.approx(reversal.table["log_score"], abs=1e-3)


def test_a_quasi_family_is_ranked_on_held_out_rows():
    result = compare(["count ~ s(x)", "count ~ s(z)"], data=DATA, family="quasipoisson", max_k=20)
    ranking = result.to_dict()["ranking"]
    assert (ranking["criterion"], ranking["at_limit"]) == ("held-out squared error", ["B", "A"])
    assert result.table["aic"].isna().all()


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["y ~ s(x)", "count ~ s(x)"], "different responses"),
        (["y ~ s(x)", "y ~ s(gappy)"], r"different rows \(400 and 399\)"),
        (["y ~ s(x)"], "at least two"),
    ],
)
def test_refusals(sources, message):
    with pytest.raises(EdfAuditError, match=message):
        compare(sources, data=DATA.assign(gappy=DATA["z"].mask(DATA.index == 3)))


def test_models_that_differ_only_in_k_end_in_a_tie():
    result = compare(["y ~ s(x, k=5)", "y ~ s(x, k=20)"], data=DATA, max_k=40)
    assert result.ranking_changed
    assert "prefers B as fitted, and cannot separate" in " ".join(str(result).split())


def test_a_level_with_its_own_curve_cannot_be_held_out_whole():
    formulas = ["y ~ s(z, k=4)", "y ~ site + s(z, by=site, k=4)"]
    with pytest.raises(EdfAuditError, match="unseen level of 'site'"):
        compare(formulas, data=DATA, cv=5, group="site", max_k=4)


def test_a_model_without_its_data_is_refused():
    with pytest.raises(EdfAuditError, match="model.pkl"):
        compare([EXAMPLES / "model.pkl", EXAMPLES / "fit.rds"])


@pytest.mark.parametrize("suffix", [".md", ".csv"])
def test_reports(reversal, tmp_path, suffix):
    text = reversal.report(tmp_path / f"comparison{suffix}").read_text("utf-8")
    assert "only_x.rds" in text
    assert "only_z.rds" in text


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [(0.3, -0.2, False), (5, -1, True), (50, 1, False), (50, 1e-6, True), (50, -1e-6, True)],
)
def test_a_swap_of_near_ties_is_no_change(before, after, changed):
    assert rank_by_criterion("AIC", {"A": 0, "B": before}, {"A": 0, "B": after}).changed is changed


def test_the_one_standard_error_rule_uses_paired_differences():
    hard = np.array([-10.0, -30, -20, -40])  # all models share how hard each fold is
    scores = {"best": hard, "close": hard + [1, -1.2, 1, -1.2], "worse": hard - [0.5, 0.6, 0.5, 0.6]}
    totals = {label: FoldTotals(np.ones(4), score, -score) for label, score in scores.items()}
    for by_squared_error in (False, True):
        assert validate(totals, {"best": 9, "close": 5, "worse": 2}, by_squared_error).simplest == "close"
