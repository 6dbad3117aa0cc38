"""Each fault, in data with a known truth, gets its own remedy and no other."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit
from benchmarks.repairs.data import EFFECT, simulate
from edf_audit.fitting import Model
from edf_audit.model.revision import Revision
from edf_audit.repairing.remedies.groups import random_intercept
from edf_audit.repairing.remedies.remedy import Case
from edf_audit.repairing.trials import Trials
from studies.models import bind


def audited(fault, seed=2):
    case = simulate(fault, seed)
    hints = {"time": "x", "group": "site"} if fault == "panel" else {}
    result = edf_audit.audit(case.formula, data=case.table, **case.keywords, **hints)
    return case, result, result.to_dict()["models"][0]


def code(record):
    return "\n".join(line for line in record["recommended"].split("\n") if not line.startswith("#"))


@pytest.mark.parametrize(
    ("fault", "kinds", "written"),
    [
        ("ar1", ["correlation"], ["order(x)", "bam(", "rho = "]),
        ("ar2", ["correlation"], ["order(x)", "gamm(", "p = 2"]),
        ("panel", ["correlation"], ["order(site, x)", "AR.start"]),
        ("groups", ["random_effect"], ["factor(site)", 'bs = "re"']),
        ("variance", ["variance"], ["list(y ~", "gaulss"]),
        ("outliers", ["family"], ["scat"]),
        ("counts", ["family"], ["nb"]),
        ("proportions", ["family"], ["quasibinomial"]),
        ("ends", ["cyclic_ends"], ["c(0.5, 12.5)"]),
        ("skew", ["transformation"], ["s(log(x)"]),
        ("cycle", ["cycle"], ["%%", 'bs = "cc"']),
    ],
)
def test_a_fault_gets_its_remedy(fault, kinds, written):
    case, result, record = audited(fault)
    repaired = record["repaired"]
    assert [change["kind"] for change in repaired["changes"]] in (kinds, [*kinds, "k"])
    assert [part for part in written if part not in code(record)] == []
    assert all(f"# {change['sentence']}" in record["recommended"] for change in repaired["changes"])
    assert (repaired["remaining"], repaired["unresolved"]) in (([], []), (["outliers"], []))
    (dose,) = (each for each in repaired["coefficients"] if each["name"] == "dose")
    assert abs(dose["estimate"] - EFFECT) < 3 * dose["se"]
    predicted = result.repaired().predict(case.table[["x", "dose"]], scale="link")
    assert np.std(predicted - case.truth) < 0.2


def test_a_small_k_and_a_fault_are_mended_together():
    record = audited("counts", seed=1)[2]
    assert [change["kind"] for change in record["repaired"]["changes"]] == ["family", "k"]
    assert "nb" in code(record) and f"k = {record['repaired']['terms'][0]['k']}" in code(record)


@pytest.fixture
def sound():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.uniform(size=300), "z": rng.uniform(1, 2, 300), "arm": rng.choice(["a", "b"], 300)}
    )
    return table.assign(y=np.sin(3 * table["x"]) + table["z"] ** 2 + rng.normal(0, 0.3, 300))


def test_a_sound_model_costs_no_further_fit(sound, monkeypatch):
    from edf_audit.repairing import run

    def repair(*arguments, own=run.repair):
        with monkeypatch.context() as patched:
            patched.setattr(Model, "fit", lambda *_, **__: pytest.fail("the repair fitted a model"))
            return own(*arguments)

    monkeypatch.setattr(run, "repair", repair)
    record = edf_audit.audit("y ~ s(x) + s(z)", data=sound).to_dict()["models"][0]
    assert record["repaired"] is None
    assert record["recommended"] == record["formula"]


def test_a_fixed_df_stays_unless_it_is_too_small_and_then_that_is_said(sound):
    sound["y"] += np.sin(40 * sound["z"])
    record = edf_audit.audit("y ~ s(x, k=5, fx=TRUE) + s(z, k=5, fx=TRUE)", data=sound).to_dict()["models"][0]
    assert "s(x, k = 5, fx = TRUE)" in code(record) and code(record).count("fx") == 1
    assert "s(z), which the author had fixed" in record["recommended"]


def test_temperatures_in_fahrenheit_get_no_family_that_needs_a_true_zero():
    rng = np.random.default_rng(1)
    day = rng.uniform(size=500)
    warm = 55 + 25 * np.sin(3 * day)
    table = pd.DataFrame({"day": day, "y": warm + rng.normal(size=500) * (90 - warm) / 5})
    assert edf_audit.audit("y ~ s(day)", data=table).to_dict()["models"][0]["repaired"]["family"] == "gaulss"


def test_a_rho_that_is_too_low_is_replaced_by_the_whole_correlation():
    errors = lfilter([1], [1, -0.75], np.random.default_rng(2).normal(size=600))
    table = pd.DataFrame({"t": np.arange(600), "y": np.sin(np.arange(600) / 150) + 0.3 * errors})
    recipe = edf_audit.audit("y ~ s(t)", data=table, rho=0.3).models[0].recipe
    assert recipe.revision.spec.errors.rho == pytest.approx(0.75, abs=0.07)
    assert recipe.revision.spec.sizes == ((10,),)


def test_new_rows_are_scaled_as_the_training_rows_were(sound):
    model = edf_audit.audit("y ~ s(x) + poly(z, 2) + arm", data=sound).repaired()
    few = sound[sound["arm"] == "b"].iloc[:5]
    assert model.predict(few) == pytest.approx(model.predict(sound)[few.index])
    assert (
        np.isnan(model.predict(few.assign(x=[np.nan, 0.1, 0.2, 0.3, 0.4]))).tolist() == [True] + [False] * 4
    )
    with pytest.raises(edf_audit.EdfAuditError, match="level 'c'"):
        model.predict(few.assign(arm="c"))


def test_several_models_need_a_name(sound):
    result = edf_audit.audit(["y ~ s(x)", "y ~ s(z)"], data=sound)
    assert list(result.repaired("y ~ s(z)").edf) == ["s(z)"]
    with pytest.raises(edf_audit.EdfAuditError, match="exactly one"):
        result.repaired()
    with pytest.raises(edf_audit.EdfAuditError, match="not refitted"):
        edf_audit.audit("y ~ s(x)", data=sound, refit=False).repaired()


def test_a_correlation_that_the_user_estimated_stays_estimated():
    case = simulate("ar1", 1)
    result = edf_audit.audit(case.formula, data=case.table, correlation="corAR1(form = ~ x)")
    record = result.to_dict()["models"][0]
    assert [change["kind"] for change in record["repaired"]["changes"]] == ["basis", "k"]
    assert "corAR1" in code(record) and "fixed" not in code(record)


def test_a_rough_curve_keeps_its_penalty_where_bam_could_stall_at_a_smooth_one():
    """Without it, mgcv 1.8-41 ends at 2.1 edf for these data, whose true curve has five cycles."""
    case = simulate("panel", 105)
    record = edf_audit.audit(case.formula, data=case.table).to_dict()["models"][0]
    assert "rho = " in code(record) and "sp = " in code(record)
    assert record["repaired"]["terms"][0]["edf"] > 10


def test_errors_that_a_year_shares_get_a_field_that_its_trend_does_not_constrain():
    rng, year = np.random.default_rng(3), np.repeat(np.arange(160.0), 4)
    shared = lfilter([1], [1, -0.75], rng.normal(size=160))
    table = pd.DataFrame({"year": year, "y": year / 20 + np.repeat(shared, 4) + rng.normal(size=640)})
    result = edf_audit.audit("y ~ s(year)", data=table, time="year")
    assert 's(I(year), bs = "gp"' in code(result.to_dict()["models"][0])
    assert np.std(result.repaired().predict(table[["year"]]) - table.y) < 1.1


def test_levels_that_share_a_k_never_get_more_coefficients_than_there_are_rows():
    rng, x = np.random.default_rng(4), np.tile(np.arange(12.0), 8)
    table = pd.DataFrame({"x": x, "plant": np.repeat(list("abcdefgh"), 12)})
    table["y"] = x / 5 + (table.plant == "a") * 3 * np.sin(1.7 * x) + rng.normal(0, 0.2, 96)
    result = edf_audit.audit("y ~ plant + s(x, k=4) + s(x, by=plant, k=6, m=1)", data=table)
    shared, each, *_ = result.models[0].recipe.revision.spec.sizes
    assert each > (6,) and 8 + (shared[0] - 1) + 8 * (each[0] - 1) <= 96


def test_series_that_only_ar_start_marks_are_audited_though_no_column_can_group_them():
    rng = np.random.default_rng(5)
    y = lfilter([1], [1, -0.6], rng.normal(size=(20, 50))) + 2 * rng.normal(size=(20, 1))
    table = pd.DataFrame({"x": rng.uniform(size=1000), "y": y.ravel(), "first": np.arange(1000) % 50 == 0})
    (record,) = edf_audit.audit("y ~ s(x)", data=table, rho=0.6, ar_start="first").to_dict()["models"]
    assert record["causes"] and not any("repair failed" in note for note in record["notes"])


def test_an_ar2_coefficient_above_one_is_stated_on_nlmes_own_scale():
    """corARMA() refuses such a value. It holds 2 atanh of each partial autocorrelation."""
    errors = lfilter([1], [1, -1.35, 0.65], np.random.default_rng(6).normal(size=300))
    table = pd.DataFrame({"t": np.arange(300), "y": np.arange(300) / 50 + errors})
    written = code(edf_audit.audit("y ~ s(t)", data=table).to_dict()["models"][0])
    stated = re.search(r"corARMA\(form = ~1, p = 2, fixed = TRUE\), TRUE, c\((.*?), (.*?)\)", written)
    assert np.tanh(np.array(stated.groups(), dtype=float) / 2) == pytest.approx([0.82, -0.65], abs=0.08)


def test_a_variance_function_of_years_is_rescaled_so_that_nlme_does_not_overflow():
    rng, year = np.random.default_rng(2), np.arange(-200, 40)
    errors = lfilter([1], [1, -0.6], rng.normal(size=240)) * np.exp(year / 100)
    table = pd.DataFrame({"year": year, "y": year / 50 + errors})
    written = code(edf_audit.audit("y ~ s(year)", data=table).to_dict()["models"][0])
    assert "(year + 200)/200" in written and "varExp(form = ~year_scaled)" in written


def test_a_new_family_is_not_lost_to_a_search_that_ends_at_a_line():
    case, result, record = audited("outliers", 2007)
    assert record["repaired"]["family"] == "scat"
    assert np.std(result.repaired().predict(case.table) - case.truth) < 0.15


def test_the_months_of_a_decimal_year_are_twelve_values():
    """time %% 1 has more, by the rounding of the year. R fails on a basis that tells those apart."""
    time = np.array([float(f"{1949 + month / 12 + 1e-11 * (month % 5 == 0):.11f}") for month in range(240)])
    y = np.sin(np.arange(240) % 12 * 2.5) + np.random.default_rng(0).normal(0, 0.1, 240)
    result = edf_audit.audit("y ~ s(time) + s(time %% 1, k=5)", data=pd.DataFrame({"time": time, "y": y}))
    assert len(np.unique(time % 1)) > 12
    assert "s(time%%1, k = 12)" in code(result.to_dict()["models"][0])


def test_a_rough_trend_keeps_its_larger_k_beside_a_cycle():
    assert [change["kind"] for change in audited("cycle", 103)[2]["repaired"]["changes"]] == ["cycle", "k"]


@pytest.mark.parametrize(("levels", "offered"), [(20, True), (1100, False)])
def test_a_second_random_intercept_is_offered_only_if_one_factor_is_small(levels, offered):
    rng, rows = np.random.default_rng(7), np.arange(4400)
    table = pd.DataFrame({"site": rows % 1100, "y": rng.normal(size=4400)})
    model = bind('y ~ s(site, bs="re")', table, factors=["site"])
    columns = {**model.frame, "item": 1.0 * (rng.permutation(rows) % levels)}
    case = Case(Revision(model.spec), model.fit(sp=[[1.0]]), columns, None, 1)
    assert bool(random_intercept(("item",), "clustering", case)) == offered


def test_hundreds_of_added_intercepts_go_to_bam():
    rng, subject = np.random.default_rng(8), np.repeat(np.arange(400), 4)
    table = pd.DataFrame({"x": rng.uniform(size=1600), "subject": [f"s{each}" for each in subject]})
    table["y"] = np.sin(4 * table.x) + rng.normal(size=400)[subject] + rng.normal(0, 0.5, 1600)
    (record,) = edf_audit.audit("y ~ s(x)", data=table).to_dict()["models"]
    assert [change["kind"] for change in record["repaired"]["changes"]] == ["random_effect", "function"]
    assert code(record).startswith("bam(") and 'method = "fREML"' in code(record)


def test_no_larger_k_is_asked_of_levels_that_cannot_all_have_it():
    """One plant needs k = 8, but twelve curves of that size would take every row."""
    x, plant = np.tile(np.arange(8.0), 12), np.repeat(np.arange(12), 8)
    y = np.where(plant == 0, 3 * (-1) ** x, 0.2 * x) + np.random.default_rng(0).normal(0, 0.1, 96)
    table = pd.DataFrame({"x": x, "plant": [f"p{each}" for each in plant], "y": y})
    (record,) = edf_audit.audit("y ~ plant + s(x, by=plant, k=7)", data=table).to_dict()["models"]
    assert (record["terms"][0]["reason_code"], record["repaired"]) == ("too_few_rows", None)


@pytest.mark.parametrize(
    ("fault", "seed", "correlation"),
    [("ar1", 105, "corAR1(form = ~ x)"), ("ar1", 103, "corAR1(form = ~ x)"), ("uneven", 125, None)],
)
def test_correlated_errors_do_not_swallow_a_curve_that_needs_a_larger_k(fault, seed, correlation):
    """With a thin plate, mgcv's gamm fits a straight line to each of these."""
    case = simulate(fault, seed)
    table = case.table.sort_values("x")
    result = edf_audit.audit(case.formula, data=table, correlation=correlation)
    (record,) = result.to_dict()["models"]
    assert record["terms"][0]["verdict"] == "too_small"
    assert "gamm(" in code(record) and (not correlation or 'bs = "gp"' in code(record))
    assert np.std(result.repaired().predict(table) - case.truth[table.index]) < 0.4 * np.std(case.truth)


def test_a_gentle_curve_keeps_its_basis_in_gamm():
    case = simulate("ar1", 104)
    result = edf_audit.audit(case.formula, data=case.table.sort_values("x"), correlation="corAR1(form = ~ x)")
    assert 'bs = "gp"' not in code(result.to_dict()["models"][0])


def test_a_covariate_that_no_k_helps_is_transformed_though_the_curve_is_rough_on_that_scale_too():
    case, result, record = audited("skew", seed=123)
    assert [change["kind"] for change in record["repaired"]["changes"]] == ["transformation", "k"]
    assert np.std(result.repaired().predict(case.table) - case.truth) < 0.15


@pytest.mark.parametrize("seed", [210, 215, 217, 226])
def test_a_skewed_covariate_is_transformed_though_the_variance_changes_too(seed):
    case, result, record = audited("skew variance", seed)
    assert "s(log(x)" in code(record) and "gaulss" in code(record)
    assert np.std(result.repaired().predict(case.table) - case.truth) < 0.12


def test_groups_whose_effects_follow_a_covariate_by_chance_still_get_their_intercept():
    record = audited("groups", seed=112)[2]
    assert {"random_effect", "group_means"} <= {change["kind"] for change in record["repaired"]["changes"]}
    (dose,) = (each for each in record["repaired"]["coefficients"] if each["name"] == "dose")
    assert abs(dose["estimate"] - EFFECT) < 2 * dose["se"]


@pytest.mark.parametrize("series", [1, 3])
def test_a_season_that_a_large_k_could_follow_gets_a_term_of_its_own(series):
    rng, month = np.random.default_rng(0), np.tile(np.arange(180), series)
    table = pd.DataFrame({"year": 1990 + month / 12, "site": np.repeat(list("abc")[:series], 180)})
    truth = (month / 100) ** 2 + np.sin(2 * np.pi * month / 12)
    table["y"] = truth + 0.25 * lfilter([1], [1, -0.6], rng.normal(size=len(month)))
    result = edf_audit.audit("y ~ site + s(year, by=site)" if series > 1 else "y ~ s(year)", data=table)
    record = result.to_dict()["models"][0]
    assert [change["kind"] for change in record["repaired"]["changes"]][:2] == ["cycle", "correlation"]
    assert "year%%1)" in code(record) and 'bs = "gp"' not in code(record)
    assert np.std(result.repaired().predict(table) - truth) < 0.15


def test_copied_rows_get_the_standard_errors_of_one_copy(sound):
    once = edf_audit.audit("y ~ arm + s(x) + s(z)", data=sound).to_dict()["models"][0]
    thrice = edf_audit.audit("y ~ arm + s(x) + s(z)", data=pd.concat([sound] * 3, ignore_index=True))
    repaired = thrice.to_dict()["models"][0]["repaired"]
    assert [change["kind"] for change in repaired["changes"]] == ["scale"]
    assert repaired["coefficients"][1]["se"] == pytest.approx(once["coefficients"][1]["se"], rel=0.03)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sampling_weights_get_the_standard_error_of_a_weighted_mean(family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=2000), "w": np.round(300 * rng.lognormal(0, 0.7, 2000))})
    table["y"] = rng.integers(2, size=2000)
    record = edf_audit.audit("y ~ s(x)", data=table, weights="w", family=family).to_dict()["models"][0]
    spread = {"gaussian": 0.5, "binomial": 2.0}[family]  # of one row, on the link scale
    expected = spread * np.sqrt((table["w"] ** 2).sum()) / table["w"].sum()
    assert record["repaired"]["coefficients"][0]["se"] == pytest.approx(expected, rel=0.05)
    assert ("quasibinomial" in code(record)) == (family == "binomial")


def test_the_trials_of_overdispersed_proportions_are_not_sampling_weights():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=600), "n": rng.integers(5, 60, 600)})
    table["y"] = rng.binomial(table["n"], rng.beta(3, 3, 600)) / table["n"]
    record = edf_audit.audit("y ~ s(x)", data=table, weights="n", family="binomial").to_dict()["models"][0]
    assert record["causes"] == ["overdispersion"]
    assert "quasibinomial" in code(record)


def test_growth_curves_that_fan_out_get_correlation_as_well_as_a_variance():
    rng, child = np.random.default_rng(1), np.repeat(np.arange(40), 10)
    table = pd.DataFrame({"age": np.tile(np.arange(1, 11), 40) + rng.uniform(-0.4, 0.4, 400)})
    table["child"] = [f"child {number}" for number in child]
    own = rng.normal(size=40)[child] * (1 + 0.3 * table["age"])
    table["y"] = 10 * np.log1p(table["age"]) + own + rng.normal(0, 0.5, 400)
    repaired = edf_audit.audit("y ~ s(age)", data=table).to_dict()["models"][0]["repaired"]
    assert "correlation" in [change["kind"] for change in repaired["changes"]]
    assert "autocorrelation" not in repaired["remaining"]


def test_a_random_intercept_is_estimated_by_reml_and_that_is_said():
    case = simulate("groups", 2)
    record = edf_audit.audit(case.formula, data=case.table, method="GCV.Cp").to_dict()["models"][0]
    assert {"random_effect", "method"} <= {change["kind"] for change in record["repaired"]["changes"]}
    assert 'method = "REML"' in code(record)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_errors_that_wander_far_stay_in_the_predictions_across_a_gap(family):
    rng = np.random.default_rng(0)
    table, walk = pd.DataFrame({"time": np.arange(400)}), np.cumsum(rng.normal(0, 0.1, 400))
    table["y"] = rng.poisson(np.exp(4 + walk)) if family == "poisson" else 4 + walk
    gaps = table["time"] % 40 // 3 == 6
    result = edf_audit.audit("y ~ s(time, k=20)", data=table[~gaps], family=family)
    assert "field" in [change["kind"] for change in result.to_dict()["models"][0]["repaired"]["changes"]]
    # Between neighbours two steps off on either side, a random walk is known to within one step's spread.
    assert np.std(result.repaired().predict(table[gaps], scale="link") - walk[gaps]) < 0.15


@pytest.mark.parametrize(("k", "offered"), [(12, True), (200, False)])
def test_no_field_is_offered_to_a_model_that_has_one_as_fine(k, offered, monkeypatch):
    """Where there is no likelihood, nothing else would keep the copy out."""
    offers = []
    monkeypatch.setattr(Trials, "_try", lambda _, remedy, case: offers.append(remedy.step.change.kind))
    rng, time = np.random.default_rng(0), np.repeat(np.arange(1000), 2)
    y = np.cumsum(rng.normal(size=1000))[time] + rng.normal(0, 0.3, 2000)
    edf_audit.audit(f'y ~ s(time, bs="gp", k={k}, m=c(-2, 100, 1))', data={"time": time, "y": y}, max_k=240)
    assert ("field" in offers) == offered
