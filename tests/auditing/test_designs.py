"""Designs as users lay them out, with a smooth truth, so that any call for a larger k is wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit


def wandering(rng, rho, shape):
    return np.sqrt(1 - rho**2) * lfilter([1], [1, -rho], rng.normal(size=shape)).ravel()


def audited(formula, table, **keywords):
    shuffled = pd.DataFrame(table).sample(frac=1, random_state=0)
    (record,) = edf_audit.audit(formula, data=shuffled, **keywords).to_dict()["models"]
    assert "too_small" not in [term["verdict"] for term in record["terms"]]
    return record


@pytest.mark.parametrize("sites", [1, 3])
def test_a_series_with_no_column_for_time_is_ordered_by_year_and_week(sites):
    table = pd.MultiIndex.from_product(
        [list("abc")[:sites], range(2005, 2017), range(52)], names=["site", "year", "week"]
    ).to_frame(index=False)
    errors = wandering(np.random.default_rng(0), 0.7, (sites, len(table) // sites))
    table["y"] = np.cos(2 * np.pi * table["week"] / 52) + 0.05 * table["year"] + 0.6 * errors
    record = audited("y ~ s(week) + s(year)" + " + site" * (sites > 1), table)
    assert record["causes"] == ["autocorrelation"]
    assert f"order({'site, ' * (sites > 1)}year, week)" in record["recommended"]
    assert float(record["recommended"].split("rho = ")[1][:4].strip(",)")) == pytest.approx(0.7, abs=0.07)


def test_words_that_cross_each_subjects_series_are_not_a_curve_of_their_frequency():
    rng = np.random.default_rng(0)
    word = np.concatenate([rng.permutation(40) for _ in range(24)])
    subject, frequency = np.arange(960) // 80, rng.normal(size=40)[word]
    table = pd.DataFrame({"trial": np.arange(960) % 80, "frequency": frequency, "subject": subject})
    table["word"] = [f"word {code}" for code in word]
    shared = rng.normal(size=12)[subject] + 0.45 * rng.normal(size=40)[word]
    table["y"] = 0.3 * frequency + shared + wandering(rng, 0.4, (12, 80))
    record = audited('y ~ s(frequency) + s(trial) + s(subject, bs="re")', table, factors=["subject"])
    assert record["causes"] == ["autocorrelation", "clustering"]
    assert "factor(word)" in record["recommended"] and "order(subject, trial)" in record["recommended"]


@pytest.fixture
def drifting():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": wandering(rng, 0.9, (5, 100))})
    return table.assign(y=np.sin(table["x"]) + 0.6 * wandering(rng, 0.8, (5, 100)))


def test_a_date_that_the_model_leaves_out_is_a_time(drifting):
    record = audited("y ~ s(x)", drifting.assign(day=pd.date_range("2020-01-01", periods=500)))
    assert record["causes"] == ["autocorrelation"]
    assert "order(day)" in record["recommended"]


def test_so_is_the_number_of_a_visit_within_each_animal(drifting):
    table = drifting.assign(animal=np.repeat(list("abcde"), 100), visit=np.arange(500) % 100)
    assert "order(animal, visit)" in audited("y ~ s(x)", table)["recommended"]


def test_a_column_that_counts_the_rows_or_ranks_the_response_is_no_time(drifting):
    table = drifting.assign(number=np.arange(1, 501), place=1000 + drifting["y"].rank())
    (record,) = edf_audit.audit("y ~ s(x)", data=table).to_dict()["models"]
    assert "autocorrelation" not in record["causes"]


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_do_not_make_precisions_look_like_sampling_weights(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(size=400), "n": rng.integers(1, 10, 400)})
    table["y"] = np.sin(5 * table["x"]) + 0.3 * rng.standard_t(4, 400) / np.sqrt(table["n"])
    table.loc[table["n"].idxmax(), "y"] += 10
    assert "sampling_weights" not in audited("y ~ s(x)", table, weights="n")["causes"]


def test_hourly_errors_run_on_past_midnight():
    day, hour = np.divmod(np.arange(24 * 60), 24)
    errors = wandering(np.random.default_rng(0), 0.95, (1, len(day)))
    record = audited("y ~ s(day) + s(hour)", {"day": day, "hour": hour, "y": np.cos(day / 20) + 0.4 * errors})
    assert "order(day, hour)" in record["recommended"] and "AR.start" not in record["recommended"]
    assert "s(day)" in record["recommended"].splitlines()[-1]


def test_errors_that_start_afresh_in_each_trial_do_not():
    trial, time = np.divmod(np.arange(24 * 60), 24)
    errors = wandering(np.random.default_rng(0), 0.8, (60, 24))
    record = audited("y ~ s(trial) + s(time)", {"trial": trial, "time": time, "y": trial / 30 + errors})
    assert "!duplicated(trial)" in record["recommended"]


@pytest.mark.parametrize("seed", range(4))
def test_years_that_a_region_s_units_share_are_no_detail_of_the_common_curve(seed):
    rng, (unit, year) = np.random.default_rng(seed), np.divmod(np.arange(30 * 60), 60)
    shocks = wandering(rng, 0.6, (4, 60))[unit % 4 * 60 + year]
    table = pd.DataFrame({"year": year, "region": np.array(list("nesw"))[unit % 4]})
    record = audited(
        "y ~ s(year)", table.assign(y=np.cos(year / 20) + 0.3 * shocks + rng.normal(0, 0.3, 1800))
    )
    assert "along year within region" in record["checks"][-3]["evidence"]


def tree_rings(memory):
    rng, (tree, year) = np.random.default_rng(0), np.divmod(np.arange(15 * 100), 100)
    errors = 0.3 * wandering(rng, memory, (1, 100))[year] + 0.35 * wandering(rng, 0.6, (15, 100))
    return pd.DataFrame({"tree": [f"t{code}" for code in tree], "year": year, "y": year / 50 + errors})


@pytest.mark.parametrize("memory", [0, 0.5])
def test_series_beside_shared_years_get_both_remedies_and_keep_k(memory):
    repaired = audited("y ~ s(year)", tree_rings(memory))["repaired"]
    kinds = {change["kind"] for change in repaired["changes"]}
    assert "correlation" in kinds and kinds & {"random_effect", "field"}
    assert repaired["terms"][0]["k"] == 10 and repaired["remaining"] == []


@pytest.mark.parametrize("seed", range(3))
def test_shared_years_are_seen_beside_series_of_second_order(seed):
    rng, (tree, year) = np.random.default_rng(seed), np.divmod(np.arange(15 * 60), 60)
    own = lfilter([1], [1, -1.2, 0.5], rng.normal(size=(15, 100)))[:, 40:].ravel()
    y = year / 50 + 0.15 * own + 0.3 * rng.normal(size=60)[year]
    record = audited("y ~ s(year)", {"tree": [f"t{code}" for code in tree], "year": year, "y": y})
    assert "autocorrelation" in record["causes"]


@pytest.mark.parametrize("correlation", ["corAR1(form=~year|tree)", "corARMA(form=~year|tree, p=1, q=1)"])
def test_shared_years_are_seen_beside_a_model_s_own_series(correlation):
    record = audited("y ~ s(year)", tree_rings(0), correlation=correlation)
    assert record["causes"] == ["clustering"]


@pytest.mark.parametrize("family", ["gaulss", "cox.ph"])
def test_a_missing_main_effect_is_found_in_other_likelihoods_and_accuses_no_spread(family):
    rng = np.random.default_rng(0)
    x, level = rng.uniform(size=900), rng.integers(3, size=900)
    mean, table = 1.5 * level + np.sin(3 * x), pd.DataFrame({"x": x, "g": np.array(list("abc"))[level]})
    if family == "gaulss":
        table["y"] = mean + 0.3 * np.exp(x) * rng.normal(size=900)
        record = audited("list(y ~ s(x, by=g), ~ s(x))", table, family=family)
    else:
        table["y"], table["died"] = rng.exponential(np.exp(-mean)), 1
        record = audited("y ~ s(x, by=g)", table, family=family, weights="died")
    assert [change["kind"] for change in record["repaired"]["changes"]] == ["main_effect"]


@pytest.mark.parametrize("seed", range(4))
def test_a_season_that_changes_from_year_to_year_is_no_detail_of_the_trend(seed):
    step = np.arange(480)
    errors = lfilter([1], [1, *[0] * 11, -0.6], wandering(np.random.default_rng(seed), 0.5, 720))[240:]
    table = {"time": step / 12, "month": step % 12, "y": step / 300 + np.cos(step * np.pi / 6) + 0.3 * errors}
    checks = audited("y ~ s(time) + s(month)", table)["checks"]
    assert any("recurs after 12 steps" in check["evidence"] for check in checks)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("casts", [4, 10])
def test_numbered_profiles_with_smooth_errors_at_uneven_depths(casts, seed):
    rng, cast = np.random.default_rng(seed), np.repeat(np.arange(casts), 120)
    depth = rng.uniform(size=len(cast))
    smooth = lfilter([0.07], [1, -0.95], wandering(rng, 0.95, (casts, 2000)).reshape(casts, -1))
    table = {
        "depth": depth,
        "cast": cast + 1,
        "y": np.cos(3 * depth) + 0.3 * smooth[cast, (2000 * depth).astype(int)],
    }
    assert "along depth within cast" in audited("y ~ s(depth)", table)["checks"][-3]["evidence"]


def gliding_sites(seed):
    rng, (site, time) = np.random.default_rng(seed), np.divmod(np.arange(6 * 96), 96)
    smooth = lfilter([0.07], [1, -0.9], wandering(rng, 0.9, (6, 156)).reshape(6, -1))[:, 60:].ravel()
    y = np.sin(time / 24) + smooth + 0.02 * rng.normal(size=len(time))
    return pd.DataFrame({"site": [f"s{code}" for code in site], "time": time, "y": y})


def test_smooth_errors_are_not_taken_for_differences_between_sites_that_have_none():
    repairs = [audited("y ~ s(time) + site", gliding_sites(seed))["repaired"] for seed in range(3)]
    effects = [each for repair in repairs for each in repair["coefficients"] if "site" in each["name"]]
    assert len(effects) == 15
    assert sum(abs(each["estimate"]) > 1.96 * each["se"] for each in effects) <= 2


def test_curves_whose_heights_other_terms_span_keep_a_possible_edf_under_strong_correlation():
    result = edf_audit.audit('y ~ s(time) + site + s(time, site, bs="fs", k=17, m=1)', data=gliding_sites(0))
    (record,) = result.to_dict()["models"]
    assert "autocorrelation" in record["causes"]
    assert all(0 < term["edf_allowing"] < 6 * 96 for term in record["terms"])
