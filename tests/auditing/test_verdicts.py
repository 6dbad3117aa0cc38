"""Verdicts on data whose truth is known."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.fitting import Model
from edf_audit.model.errors import FitError
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula
from tests.auditing.audits import audited, autoregressive, field, verdicts

N = 500


def sample(seed, n=N):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame({"x": rng.uniform(size=n), "z": rng.uniform(size=n), "t": np.arange(n)})


def test_a_false_plateau_is_passed():
    rng, data = sample(0, 1500)
    data["y"] = 3 * data.x + 0.5 * np.sin(2 * np.pi * 30 * data.x) + rng.normal(0, 0.4, len(data))
    (term,) = audited("y ~ s(x)", data)["terms"]
    assert term["ladder"][1]["edf"] == pytest.approx(term["ladder"][0]["edf"], abs=0.1)
    assert (term["verdict"], term["recommended_k"], term["flag"]) == ("too_small", 80, False)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_cycle_in_few_rows_is_found_although_it_inflates_the_scale(seed):
    rng, data = sample(seed, 110)
    data["y"] = np.sin(2 * np.pi * 12 * data.t / 110) + rng.normal(0, 0.15, 110)
    (term,) = audited("y ~ s(t)", data)["terms"]
    assert term["ladder"][1]["edf"] < 3
    assert (term["verdict"], term["recommended_k"]) == ("too_small", 40)


@pytest.mark.parametrize("size", [0.0, 0.6])
def test_a_cycle_that_reml_smooths_away_at_every_k_is_found(size):
    rng, data = sample(0, 130)
    data["y"] = 2 * data.x + size * np.sin(2 * np.pi * 16 * data.x) + rng.normal(0, 0.4, 130)
    (term,) = audited("y ~ s(x)", data)["terms"]
    assert term["reason_code"] == ("hidden_detail" if size else "no_gain")


def test_a_lambda_that_mgcv_would_miss_is_held_in_the_recommended_model():
    """On these data gam(y ~ s(x, k = 80), method = "REML") is a straight line."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    truth = 2 * x + np.sin(2 * np.pi * 20 * x)
    data = {"x": x, "y": truth + rng.normal(0, 0.3, 400)}
    model = audited("y ~ s(x)", data)
    assert (verdicts(model), model["terms"][0]["recommended_k"]) == (["too_small"], 80)
    held = f"y ~ s(x, k=80, sp={re.search(r'sp = ([0-9.e-]+)', model['recommended']).group(1)})"
    loaded = load_formula(held, ReadOptions(data=data))
    assert np.std(Model(loaded.spec, loaded.frame).fit().linear_predictor - truth) < 0.15
    again, stuck = audited(held, data), audited("y ~ s(x, k=80)", data)
    assert verdicts(again)[0] in ("adequate", "understated") and again["terms"][0]["ladder"][0]["edf"] > 60
    assert verdicts(stuck) == ["unresolved"]
    assert len({each["recommended"].splitlines()[-1] for each in (stuck, again, model)}) == 1


@pytest.mark.parametrize("fixed", ["fx=TRUE", "sp=0.001"])
def test_a_lambda_fixed_at_one_k_is_not_carried_to_the_recommended_one(fixed):
    rng, data = sample(0)
    data["y"], data["g"] = np.sin(2 * np.pi * 6 * data.x) + rng.normal(0, 0.3, N), list("abcde") * (N // 5)
    code = audited(f"y ~ s(x, k=8, {fixed}) + s(g, bs='re', sp=2)", data)["recommended"]
    assert re.search(r'gam\(y ~ s\(x, k = \d+\) \+ s\(g, bs = "re", sp = 2\), ', code)


def test_harm_is_found_where_aic_is_level():
    """A curve just beyond k = 10, on which a large basis spends many edf for a small fall in deviance."""
    found = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=1000)
        truth = np.exp(-(((x - 0.4) / 0.145) ** 2)) * np.sin(3 + 9 * x) + np.exp(-11 * x)
        data = {"x": x, "y": truth + rng.normal(0, 0.07, 1000)}
        loaded = load_formula("y ~ s(x)", ReadOptions(data=data))
        small, large = (Model(loaded.spec, loaded.frame).fit([(k,)]) for k in (10, 80))
        harmed = np.var(small.linear_predictor - truth) > 1.5 * np.var(large.linear_predictor - truth)
        if harmed and small.aic - large.aic < 4:
            found += verdicts(audited("y ~ s(x)", data))
    assert len(found) >= 5 and found.count("too_small") > 0.5 * len(found)


@pytest.mark.parametrize(("size", "found"), [(5.2, False), (7.0, True)])
def test_the_largest_of_very_many_normal_errors_is_no_outlier(size, found):
    """Among 200,000 normal errors, one of 5.2 is there 4 times in 100."""
    rng, data = sample(0, 200_000)
    errors = rng.normal(size=len(data)).clip(-4.5, 4.5)
    errors[0] = size
    model = audited("y ~ s(x, bs='cr')", data.assign(y=data.x + errors), max_k=20)
    assert ("outliers" in model["causes"]) == found


def test_a_curve_without_noise_gets_a_verdict():
    _, data = sample(0, 300)
    assert verdicts(audited("y ~ s(x)", data.assign(y=np.sin(6 * data.x)))) == ["too_small"]


def test_the_starved_smooth_is_named_and_the_recommended_model_passes():
    rng, data = sample(1)
    data["z"] = 0.7 * data.x + 0.3 * data.z
    data["y"] = np.sin(2 * np.pi * 7 * data.x) + data.z**2 + rng.normal(0, 0.3, N)
    model = audited("y ~ s(x) + s(z)", data)
    assert verdicts(model)[0] == "too_small" and verdicts(model)[1] != "too_small"
    formula = re.search(r"gam\((.*?), family", model["recommended"]).group(1)
    assert "too_small" not in verdicts(audited(formula, data))
    smaller = f"y ~ s(x, k={model['terms'][0]['recommended_k'] // 2}) + s(z)"
    assert verdicts(audited(smaller, data))[0] == "too_small"


def test_a_coefficient_confounded_with_a_fast_cycle_moves_to_its_true_value():
    rng, data = sample(2)
    cycle = np.sin(2 * np.pi * 9 * data.x)
    data["dose"] = cycle + rng.normal(0, 0.7, N)
    data["y"] = cycle + rng.normal(0, 0.3, N)
    dose = audited("y ~ dose + s(x)", data)["coefficients"][1]
    assert dose["estimate"] > 10 * dose["se"]
    assert abs(dose["estimate_limit"]) < 2.5 * dose["se_limit"]


def faulty(fault, rng, data):
    """The covariate, and errors of about unit size."""
    if fault == "autocorrelation":
        return data.t / N, autoregressive(rng, N, 0.7)
    if fault == "second order":
        return data.t / N, autoregressive(rng, N, 1.1, -0.35)
    if fault == "clustering":
        site = data.t % 100
        return rng.uniform(size=100)[site], 0.8 * rng.normal(size=100)[site] + 0.6 * rng.normal(size=N)
    if fault == "unequal_variance":
        return data.x, rng.normal(size=N) * np.where(data.x > 0.8, 2.2, 0.3)
    return data.x, rng.normal(size=N) + 25 * (np.abs(data.x - 0.5).rank() <= 2)


@pytest.mark.parametrize(
    "fault", ["autocorrelation", "second order", "clustering", "unequal_variance", "outliers"]
)
@pytest.mark.parametrize(("cycles", "small"), [(0.5, False), (8, True)])
def test_a_cause_is_found_and_told_from_a_small_k(fault, cycles, small):
    rng, data = sample(3)
    data["x"], errors = faulty(fault, rng, data)
    data["y"] = np.sin(2 * np.pi * cycles * data.x) + 0.35 * errors
    model = audited("y ~ s(x)", data)
    assert fault.replace("second order", "autocorrelation") in model["causes"]
    assert (verdicts(model) == ["too_small"]) == small


@pytest.mark.parametrize("seed", range(3))
def test_a_cycle_just_beyond_k_is_not_absorbed_by_strong_correlation(seed):
    rng, data = sample(seed)
    data["y"] = np.sin(2 * np.pi * 6 * data.t / N) + 0.4 * autoregressive(rng, N, 0.8)
    assert verdicts(audited("y ~ s(t)", data)) == ["too_small"]


def test_roughness_in_one_place_is_not_taken_for_correlation():
    rng, data = sample(0)
    x = data.t / N
    data["y"] = np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)) + rng.normal(0, 0.1, N)
    assert verdicts(audited("y ~ s(t)", data)) == ["too_small"]


def test_correlation_is_found_along_a_time_that_the_model_does_not_use():
    rng, data = sample(4)
    data["y"] = data.x + autoregressive(rng, N, 0.6)
    assert audited("y ~ s(x)", data)["causes"] == []
    assert audited("y ~ s(x)", data, time="t")["causes"] == ["autocorrelation"]


def test_correlation_is_found_within_series():
    rng, data = sample(5)
    data["id"], data["t"] = data.t // 50, data.t % 50
    data["y"] = data.t / 25 + np.concatenate([autoregressive(rng, 50, 0.7) for _ in range(10)])
    assert "autocorrelation" in audited("y ~ s(t)", data, time="t", group="id")["causes"]


def test_a_fixed_lambda_is_not_taken_for_a_small_k():
    rng, data = sample(6)
    data["y"] = np.sin(3 * data.x) + rng.normal(0, 0.3, N)
    for smooth in ("s(x, sp=1e6)", "s(x, fx=TRUE)"):
        (term,) = audited(f"y ~ {smooth}", data)["terms"]
        assert term["verdict"] == "adequate"
        assert abs(term["edf"] - term["ladder"][0]["edf"]) > 2


def test_nothing_is_adequate_without_room_to_check_it():
    rng, data = sample(7)
    data["y"] = data.x + rng.normal(size=N)
    assert verdicts(audited("y ~ s(x)", data, max_k=10)) == ["unresolved"]
    assert verdicts(audited("y ~ s(x)", data, refit=False)) == ["not_flagged"]


def test_a_failed_rung_gives_no_confident_verdict(monkeypatch):
    fit = Model.fit

    def failing(self, sizes=None, *arguments, **keywords):
        if sizes and sizes[0] != (10,):
            raise FitError("it broke")
        return fit(self, sizes, *arguments, **keywords)

    monkeypatch.setattr(Model, "fit", failing)
    rng, data = sample(8)
    data["y"] = data.x + rng.normal(size=N)
    (term,) = audited("y ~ s(x)", data)["terms"]
    assert term["verdict"] == "unresolved" and "it broke" in term["reason"]


def test_the_ladder_respects_distinct_values_and_rows():
    rng, data = sample(9, 45)
    data["z"] = data.t % 13
    data["y"] = np.sin(25 * data.x) + np.sin(data.z) + rng.normal(0, 0.05, 45)
    x, z = (max(rung["k"] for rung in term["ladder"]) for term in audited("y ~ s(x) + s(z)", data)["terms"])
    assert z <= 13 and x > 10 and x + z - 1 < 45


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.sampled_from(["kcheck_forever", "ar1_series", "overdispersed"]), st.integers(0, 1000))
def test_nothing_depends_on_row_or_term_order(name, seed):
    data = field(name).rename(columns={"t": "x"})
    data["z"] = np.random.default_rng(seed).uniform(size=len(data)).round(2)
    options = {"family": "poisson" if name == "overdispersed" else "gaussian", "max_k": 40}
    first = audited("y ~ s(x) + s(z)", data, **options)
    second = audited("y ~ s(z) + s(x)", data.sample(frac=1, random_state=seed), **options)
    assert first["causes"] == second["causes"]
    for one, other in zip(first["terms"], reversed(second["terms"]), strict=True):
        assert (one["verdict"], one["recommended_k"]) == (other["verdict"], other["recommended_k"])
        for key in ("edf_limit", "k_index", "k_check_p"):
            assert one[key] == pytest.approx(other[key], abs=0.01)


def test_no_rung_falls_back_to_a_line_once_a_fast_cycle_is_found():
    rng = np.random.default_rng(2027)
    x = rng.beta(1.2, 4, 1000)
    day = rng.integers(0, 366, 1000) / 365
    y = rng.normal(np.sin(40 * np.sqrt(x + 0.05)) + day + 0.8 * np.cos(24 * np.pi * day))
    _, cycle = audited("y ~ s(x) + s(day)", pd.DataFrame({"x": x, "day": day, "y": y}))["terms"]
    edf = {rung["k"]: rung["edf"] for rung in cycle["ladder"]}
    # mgcv's, when started from a small λ. From its own start it ends at 1.0, with a REML that is 68 worse.
    assert [edf[40], edf[80]] == pytest.approx([34.46, 43.17], abs=0.05)


def test_a_smooth_of_the_spread_is_judged_when_rows_come_in_unnamed_runs():
    rng = np.random.default_rng(3)
    x, z = rng.uniform(size=(2, 600))
    errors = np.repeat(rng.normal(size=30), 20) + rng.normal(size=600)
    x = np.repeat(x[:30], 20) + rng.normal(0, 0.01, 600)
    data = pd.DataFrame({"x": x, "z": z, "y": np.sin(4 * x) + np.exp(z / 2) * errors})
    model = audited("list(y ~ s(x), ~ s(z))", data, family="gaulss")
    assert model["causes"] == ["clustering"]
    assert len(verdicts(model)) == 2 and "too_small" not in verdicts(model)
