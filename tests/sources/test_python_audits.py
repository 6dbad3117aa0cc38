"""Whole audits of the Python fixtures, and of the problems that pyGAM and statsmodels users report."""

import numpy as np
import pandas as pd
import pytest
from pygam import LinearGAM, PoissonGAM, l, s, te
from statsmodels.gam.api import BSplines, GLMGam

import edf_audit
from edf_audit.model.errors import DataError
from tests.sources.python_fixtures import (
    EXPECTED,
    FORMATS,
    MODELS,
    READABLE,
    data_options,
    expected_smooths,
    pygam_edf,
    quietly,
)
from tests.sources.test_python_code import pasted_pygam

FIELD = FORMATS.parent / "field"


def audited(*args, **keywords):
    (model,) = edf_audit.audit(*args, **keywords).to_dict()["models"]
    return model


def column(model, key):
    return [term[key] for term in model["terms"]]


def case(name, features):
    table = pd.read_csv(FIELD / f"{name}.csv")
    return table, table[list(features)].to_numpy()


@pytest.mark.parametrize("name", READABLE)
def test_every_fixture(name):
    first = EXPECTED[name]["models"][0]
    result = edf_audit.audit(MODELS / name, **data_options(first) if name.startswith("pygam") else {})
    for model, expected in zip(result.to_dict()["models"], EXPECTED[name]["models"], strict=True):
        assert column(model, "edf") == pytest.approx([t["edf"] for t in expected_smooths(expected)], abs=1e-6)
        assert model["refitted"] == ("expectile" not in name and "constraints" not in name)


def test_more_coefficients_than_rows():
    table, X = case("pygam_blank_edof", "abcd")
    gam = LinearGAM().fit(X, table.y)
    result = edf_audit.audit(gam, X, table.y)
    (model,) = result.to_dict()["models"]
    assert gam.statistics_["edof"] == pytest.approx(21.2, abs=0.05)
    assert model["edf_total"] == pytest.approx(30.0, abs=0.05)
    assert column(model, "edf") == pytest.approx(pygam_edf(gam, X), abs=1e-6)
    assert "81 coefficients for 60 rows" in " ".join(str(result).split())
    pasted = eval(model["recommended"]).fit(X, table.y)
    assert len(pasted.coef_) < len(table)
    assert pygam_edf(pasted, X) == pytest.approx(column(model, "edf_recommended"), abs=0.05)


@pytest.mark.parametrize("with_data", [False, True])
def test_edf_does_not_depend_on_the_order_of_the_terms(with_data):
    table, X = case("pygam_term_order", "ab")
    data = (X, table.y) if with_data else ()
    first, second = (LinearGAM(terms, lam=30).fit(X, table.y) for terms in (s(0) + s(1), s(1) + s(0)))
    assert column(audited(first, *data), "edf") == pytest.approx(pygam_edf(first, X), abs=1e-6)
    assert column(audited(second, *data), "edf")[::-1] == pytest.approx(pygam_edf(first, X), abs=1e-6)


def test_a_noise_term_stays_noise():
    table, X = case("pygam_pvalue", "ab")
    noise = audited(LinearGAM().fit(X, table.y), X, table.y)["terms"][1]
    assert noise["verdict"] == "adequate" and min(noise["p_value"], noise["p_value_limit"]) > 0.05


def test_an_exposure_is_needed_and_is_enough():
    table, X = case("pygam_exposure", "x")
    gam = PoissonGAM(s(0)).fit(X, table.y.to_numpy(), exposure=table["pop"])
    with pytest.raises(DataError, match="exposure"):
        edf_audit.audit(gam, X, table.y)
    with pytest.raises(DataError, match="exposure='pop'"):
        edf_audit.audit(gam, data=table, response="y")
    assert column(audited(gam, data=table, response="y", exposure="pop"), "verdict") == ["adequate"]


def test_an_old_pickle_gives_the_audit_of_a_fresh_fit():
    table, X = case("pygam_pickle", "x")
    old = audited(FIELD / "pygam_0.10.1.pkl", data=FIELD / "pygam_pickle.csv", response="y")
    fresh = audited(LinearGAM(s(0)).fit(X, table.y), X, table.y)
    assert old["aic"] == pytest.approx(fresh["aic"]) and old["recommended"] == fresh["recommended"]


def test_mixed_terms_keep_their_settings():
    table, X = case("pygam_mixed_terms", "abcd")
    gam = LinearGAM(l(0) + s(1, basis="cp", edge_knots=[0, 1]) + te(2, 3, n_splines=6)).fit(X, table.y)
    again = quietly(pasted_pygam(audited(gam, X, table.y, max_k=40)["recommended"]).fit, X, table.y)
    assert repr(again.terms) == "l(0) + s(1) + te(2, 3) + intercept"
    assert (again.terms[1].basis, again.terms[1].edge_knots_) == ("cp", [0, 1])
    assert np.std(again.predict(X) - table.truth) < np.std(gam.predict(X) - table.truth)


def test_alpha_is_chosen_whatever_the_units():
    table, X = case("sm_alpha_units", "x")
    fits = [GLMGam(table.y, np.ones((len(X), 1)), BSplines(x, [10], [3])).fit() for x in (X, X / 4000)]
    (large,), (small,) = (audited(results)["terms"] for results in fits)
    assert large["ratio"] == small["ratio"] == 1
    assert large["edf_limit"] == pytest.approx(small["edf_limit"], abs=1e-3) and large["edf_limit"] < 9
    assert large["verdict"] in ("adequate", "understated")


def test_a_straight_line_with_many_rows_is_adequate():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(20_000, 1))
    y = 2 * X[:, 0] + rng.normal(size=len(X))
    model = audited(LinearGAM().fit(X, y), X, y)
    (term,) = model["terms"]
    assert term["flag"] and term["verdict"] == "adequate"
    pasted = pasted_pygam(model["recommended"]).fit(X, y)
    assert pasted.statistics_["edof"] - 1 == pytest.approx(term["ladder"][0]["edf"], abs=0.05)


def test_a_hidden_fast_cycle_is_too_small():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1000, 1))
    y = 2 * X[:, 0] + 0.5 * np.sin(50 * np.pi * X[:, 0]) + rng.normal(0, 0.5, len(X))
    model = audited(LinearGAM().fit(X, y), X, y)
    (term,) = model["terms"]
    assert not term["flag"] and term["verdict"] == "too_small"
    (rung,) = [rung for rung in term["ladder"] if rung["k"] == term["recommended_k"]]
    pasted = pasted_pygam(model["recommended"]).fit(X, y)
    assert pasted.statistics_["edof"] - 1 == pytest.approx(rung["edf"], abs=0.05)
