"""Whole audits, against a known truth, and what users are told of input that does not suit a family."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit
from edf_audit.model.errors import EdfAuditError
from simulations.likelihoods import SETTINGS, table
from tests.fitting.simulated import model_of
from tests.likelihoods.cases import SIMULATED


def audited(data, formula, family, **options):
    return edf_audit.audit(data, formula=formula, family=family, **options).to_dict()["models"][0]


def found(model):
    return {check["name"] for check in model["checks"] if check["status"] == "found"}


@pytest.mark.parametrize("name", SETTINGS)
def test_each_smooth_has_its_own_verdict(name):
    setting = SETTINGS[name]
    data = table(setting, np.random.default_rng(5), 800, starved="z")
    model = audited(data, setting.formula, setting.family, weights=setting.weights)
    assert [term["verdict"] for term in model["terms"]] == ["adequate", "too_small"]
    assert "s(z, k = " in model["recommended"] and f"family = {name}" in model["recommended"]
    assert found(model) == set()


def test_correlated_errors_are_found_under_a_location_scale_family():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 600)
    z = rng.uniform(size=600)
    y = np.sin(5 * x) + np.exp(0.4 * np.cos(4 * z)) * lfilter([0.5], [1, -0.8], rng.normal(size=600))
    model = audited({"x": x, "z": z, "y": y}, "list(y ~ s(x), ~ s(z))", "gaulss")
    assert "autocorrelation" in found(model)
    assert [term["verdict"] for term in model["terms"]] == ["unresolved", "adequate"]


@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_are_not_taken_for_detail_in_the_spread(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 600)
    z = rng.uniform(size=600)
    y = np.sin(5 * x) + np.exp(0.4 * np.cos(4 * z)) * rng.standard_t(3, 600)
    model = audited({"x": x, "z": z, "y": y}, "list(y ~ s(x), ~ s(z))", "gaulss")
    assert [term["verdict"] for term in model["terms"]] == ["adequate", "adequate"]


def test_overdispersed_positive_counts_are_not_taken_for_a_small_k():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 600))
    y = rng.poisson(np.exp(2.5 + np.sin(5 * x) + 0.6 * rng.normal(size=600))) * (rng.uniform(size=600) < 0.6)
    model = audited({"x": x, "z": z, "y": y}, "list(y ~ s(x), ~ s(z))", "ziplss")
    assert "overdispersion" in found(model)
    assert "too_small" not in [term["verdict"] for term in model["terms"]]


@pytest.mark.parametrize(
    ("formula", "family", "options", "words"),
    [
        ("uneven ~ s(x)", "gaulss", {}, "takes 2 formulas"),
        ("list(uneven ~ s(x), ~ s(z))", "gaussian", {}, "A list is for"),
        ("list(uneven ~ s(x), uneven ~ s(z))", "gaulss", {}, "has no response"),
        ("list(kind ~ s(x), ~ 1, 1 + 2 ~ s(z) - 1)", "multinom(K=2)", {}, "share"),
        ("list(uneven ~ s(x), ~ s(z))", "gaulss", {"weights": "w"}, "ignores weights"),
        ("list(I(uneven / 1000) ~ s(x), ~ s(z))", "gaulss", {}, "change its units"),
        ("list(uneven ~ s(x), ~ s(z))", 'gaulss(link="log")', {}, "takes 2 links"),
        ("list(skewed ~ s(x), ~ s(z))", "gammals", {}, "above zero"),
        ("list(grade ~ s(x), ~ s(z))", "multinom(K=2)", {}, "from 0 to 2"),
        ("grade ~ s(x)", "ocat", {}, "number of categories"),
        ("kind ~ s(x)", "ocat(R=3)", {}, "from 1 to 3"),
        ("amount ~ s(x)", "ziP", {}, "whole number"),
        ("heavy ~ s(x)", "scat(theta=c(2, 1))", {}, "above that"),
        ("heavy ~ s(x)", "scat", {"correlation": "corAR1()"}, "estimates no parameter"),
        ("grade ~ s(x)", "ocat(R=4)", {"rho": 0.5}, "model of its errors"),
        ("time ~ s(x)", "cox.ph", {"weights": "site"}, "1 for an event"),
        ("cbind(time, site, event) ~ s(x)", "cox.ph", {}, "3 columns"),
        ("high ~ s(x)", "scat", {}, "infinite"),
    ],
)
def test_what_does_not_suit_a_family_is_named(formula, family, options, words):
    with pytest.raises(EdfAuditError, match=words):
        audited(SIMULATED, formula, family, **options)


def test_only_the_same_censoring_and_strata_are_the_same_outcome():
    def censoring(response, family, **options):
        return model_of(f"{response} ~ s(x)", SIMULATED, family=family, **options).observed.censoring

    stratified = censoring("cbind(time, site)", "cox.ph", weights="event")
    assert np.array_equal(stratified, censoring("cbind(time, 10 - site)", "cox.ph", weights="event"))
    assert not np.array_equal(stratified, censoring("time", "cox.ph", weights="event"))
    assert not np.array_equal(stratified, censoring("cbind(time, site)", "cox.ph"))
    assert np.array_equal(censoring("low", "cnorm"), censoring("low", "gaussian"))
    assert not np.array_equal(censoring("cbind(low, high)", "cnorm"), censoring("low", "gaussian"))


@pytest.mark.parametrize(("family", "scale"), [("gaulss", np.asarray), ("gammals", np.exp)])
@pytest.mark.parametrize(("cycles", "verdict"), [(1, "unresolved"), (5, "too_small")])
def test_a_series_whose_spread_is_modelled_is_not_taken_for_a_rough_curve(family, scale, cycles, verdict):
    u, noise = np.arange(400) / 400, lfilter([0.8], [1, -0.6], np.random.default_rng(1).normal(size=400))
    data = {"u": u, "y": scale(np.sin(6.3 * cycles * u) + 0.15 * np.exp(1.5 * u) * noise)}
    record = audited(data, "list(y ~ s(u), ~ s(u))", family)
    assert (record["terms"][0]["verdict"], record["causes"]) == (verdict, ["autocorrelation"])


def test_a_series_scaled_by_the_fitted_mean_does_not_hide_a_tweedie_curve():
    rng, t = np.random.default_rng(0), np.arange(400) / 400
    mean = np.exp(np.sin(38 * t) + lfilter([0.3], [1, -0.8], rng.normal(size=400)))
    y = rng.gamma(rng.poisson(4 * np.sqrt(mean)), np.sqrt(mean) / 4)
    assert (
        audited({"t": t, "y": y}, "list(y ~ s(t), ~ 1, ~ 1)", "twlss")["terms"][0]["verdict"] == "too_small"
    )


def _survival_at_sites(cycles, frailty, seed=0):
    """Sixty sites of ten rows, in three strata. The covariate is nearly the same within a site."""
    rng, site = np.random.default_rng(seed), np.arange(600) // 10
    x, stratum = rng.uniform(size=60)[site] + rng.normal(0, 0.003, 600), np.arange(600) % 3
    log_hazard = 1.5 * np.sin(6.3 * cycles * x) + frailty * rng.normal(size=60)[site] + stratum
    death, loss = rng.exponential(np.exp(-log_hazard)), rng.exponential(2, 600)
    columns = {"time": np.minimum(death, loss), "died": 1.0 * (death < loss), "stratum": stratum}
    return pd.DataFrame(columns | {"x": x, "site": [f"s{each}" for each in site]})


@pytest.mark.parametrize(("cycles", "verdict"), [(1, "unresolved"), (6, "too_small")])
def test_a_shared_frailty_is_not_taken_for_a_small_k(cycles, verdict):
    model = audited(_survival_at_sites(cycles, 0.8), "cbind(time, stratum) ~ s(x)", "cox.ph", weights="died")
    assert (model["terms"][0]["verdict"], found(model)) == (verdict, {"clustering"})
    assert 's(site_group, bs = "re")' in model["recommended"]


def test_strata_that_are_groups_are_no_frailty():
    data = _survival_at_sites(1, 0.8).assign(stratum=np.arange(600) // 10, x=np.arange(600) * 0.37 % 1)
    assert found(audited(data, "cbind(time, stratum) ~ s(x)", "cox.ph", weights="died")) == set()


def test_copies_of_survival_times_are_not_taken_for_a_small_k():
    data = _survival_at_sites(1, 0).iloc[np.arange(800) // 4 * 3]
    model = audited(data, "cbind(time, stratum) ~ s(x)", "cox.ph", weights="died")
    assert (model["terms"][0]["verdict"], found(model)) == ("adequate", {"repeated_rows"})


@pytest.mark.parametrize("seed", [3, 5])
def test_an_early_event_makes_no_cycle(seed):
    data = _survival_at_sites(1, 0, seed).iloc[::3]
    assert audited(data, "time ~ s(x)", "cox.ph", weights="died")["terms"][0]["verdict"] == "adequate"
