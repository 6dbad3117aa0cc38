"""Repairs of models that already have correlated errors or random effects."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import edf_audit
from studies.models import bind

GAMM4 = {"random": "~(1 | site)"}


def record(formula, table, **options):
    (found,) = edf_audit.audit(formula, data=table, **options).to_dict()["models"]
    return found, found["recommended"].splitlines()[-1]


def series(rng, shape, phi=0.6):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=shape)).ravel()


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture
def panel(rng):
    site, day = np.divmod(np.arange(450), 30)
    table = pd.DataFrame({"site": [f"site {each}" for each in site], "day": day})
    return table.assign(x=rng.uniform(size=450)), np.sin(day / 5) + 0.5 * rng.normal(size=15)[site]


def test_correlated_errors_move_a_model_from_gamm4_which_would_ignore_them(panel, rng):
    table, mean = panel
    _, call = record("y ~ s(day)", table.assign(y=mean + 0.4 * series(rng, (15, 30))), **GAMM4)
    assert call.startswith("gamm(") and "corAR1(" in call and "random = list(site = ~1)" in call


def test_overdispersion_is_found_beside_random_intercepts_and_mended_in_gam(panel, rng):
    table, mean = panel
    table = table.assign(y=rng.binomial(20, expit(mean + 0.5 * rng.normal(size=450))))
    found, call = record("cbind(y, 20 - y) ~ s(day)", table, family="binomial", **GAMM4)
    assert "overdispersion" in found["causes"]
    assert call.startswith("gam(") and "quasibinomial" in call and 'bs = "re"' in call


def test_random_intercepts_alone_are_not_taken_for_overdispersion(panel, rng):
    table, mean = panel
    table = table.assign(y=rng.binomial(20, expit(mean)))
    assert record("cbind(y, 20 - y) ~ s(day)", table, family="binomial", **GAMM4)[0]["causes"] == []


def test_outliers_beside_random_intercepts_get_heavy_tails(panel, rng):
    table, mean = panel
    _, call = record(
        "y ~ s(day)", table.assign(y=mean + 0.2 * rng.standard_t(2, 450)), random="list(site = ~1)"
    )
    assert call.startswith("gam(") and "scat" in call and 'bs = "re"' in call


def test_outliers_in_a_series_get_heavy_tails_and_rho(rng):
    t = np.arange(400)
    table = pd.DataFrame({"t": t, "y": np.sin(t / 60) + 0.4 * series(rng, 400) + 5 * (t % 80 == 7)})
    _, call = record("y ~ s(t)", table)
    assert call.startswith("bam(") and all(part in call for part in ("scat", "rho = ", "discrete = TRUE"))


def test_heavy_tails_with_rho_are_fitted_as_by_bam():
    """The expected values are those of mgcv 1.8-41, with discrete = TRUE."""
    t = np.arange(300)
    y = np.sin(t / 40) + lfilter([0.3], [1, -0.5], np.random.default_rng(5).standard_t(4, 300))
    table = pd.DataFrame({"t": t, "y": y, "first": t % 100 == 0})
    fit = bind("y ~ s(t, k=20)", table, family="scat", rho=0.5, ar_start="first").fit()
    assert fit.edf[0] == pytest.approx(7.9796, abs=0.01)
    assert np.exp(fit.family.shape) + [3, 0] == pytest.approx([4.8439, 0.36921], rel=0.01)
    assert fit.parametric()[0][1:] == pytest.approx((0.044078, 0.042372), rel=0.01)


def test_a_rho_so_high_that_it_flattens_the_curve_is_lowered(rng):
    t = np.arange(400)
    table = pd.DataFrame({"t": t, "y": (truth := 0.8 * np.sin(t / 14)) + 0.35 * series(rng, 400)})
    result = edf_audit.audit("y ~ s(t)", data=table, rho=0.9)
    assert result.models[0].recipe.revision.spec.errors.rho == pytest.approx(0.6, abs=0.12)
    assert np.std(result.repaired().predict(table) - truth) < 0.2


def test_a_seasonal_curve_of_counts_survives_their_correlation(rng):
    t = np.arange(730)
    truth = 3 + 0.3 * np.sin(2 * np.pi * t / 90)
    table = pd.DataFrame({"t": t, "y": rng.poisson(np.exp(truth + 0.15 * series(rng, 730)))})
    repaired = edf_audit.audit("y ~ s(t)", data=table, family="poisson").repaired()
    assert np.std(repaired.predict(table, scale="link") - truth) < 0.1


def test_the_advised_k_is_not_understated_in_its_turn(rng):
    site, day = np.divmod(np.arange(600), 40)
    y = 0.8 * np.sin(0.7 * day) + 0.5 * rng.normal(size=15)[site] + 0.4 * rng.normal(size=600)
    table, options = (
        pd.DataFrame({"site": site.astype(str), "day": day, "y": y}),
        {"random": "list(site = ~1)"},
    )
    (term,) = record("y ~ s(day)", table, **options)[0]["terms"]
    assert term["verdict"] == "too_small"
    assert record(f"y ~ s(day, k={term['recommended_k']})", table, **options)[0]["repaired"] is None


@pytest.mark.parametrize(
    ("terms", "options"),
    [(' + s(subject, bs="re") + s(item, bs="re")', {}), ("", {"random": "~(1 | subject) + (1 | item)"})],
)
def test_each_subject_has_a_series_for_each_item(terms, options, rng):
    subject, item, time = np.indices((8, 5, 20)).reshape(3, -1)
    y = np.sin(time / 3) + 0.4 * (rng.normal(size=8)[subject] + rng.normal(size=5)[item])
    table = pd.DataFrame(
        {"subject": subject, "item": item, "time": time, "y": y + 0.4 * series(rng, (40, 20))}
    )
    table = table.sample(frac=1, random_state=0)
    result = edf_audit.audit(f"y ~ s(time){terms}", data=table, factors=["subject", "item"], **options)
    revision = result.models[0].recipe.revision
    assert set(revision.order) == {"subject", "item", "time"}
    assert revision.spec.errors.rho == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize("as_date", [False, True])
def test_a_series_that_the_model_splits_into_year_and_month_is_found_by_its_date(as_date, rng):
    year, month = np.divmod(np.arange(480), 12)
    when = pd.date_range("1980-01-01", periods=480, freq="MS") if as_date else np.arange(480)
    y = np.cos(np.pi * month / 6) + year / 40 + 0.5 * series(rng, 480)
    table = pd.DataFrame({"when": when, "year": year, "month": month, "y": y}).sample(frac=1, random_state=0)
    result = edf_audit.audit("y ~ s(year) + s(month) + ti(year, month)", data=table)
    assert "too_small" not in set(result.terms["verdict"])
    revision = result.models[0].recipe.revision
    assert (revision.order, revision.spec.errors.rho) == (("when",), pytest.approx(0.6, abs=0.1))


def test_faint_detail_beside_the_right_errors_leaves_no_doubt():
    """The series is sin(t / 100), plus AR(2) errors with the coefficients 1.1 and -0.45."""
    found, call = record("y ~ s(t)", Path(__file__).with_name("second_order.csv"))
    assert "p = 2" in call and found["repaired"]["unresolved"] == []
