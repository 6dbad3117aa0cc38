"""The printed code is run in its own library, and has to give the edf and the predictions that we promise."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.gam.api import BSplines, CyclicCubicSplines, GLMGam

import edf_audit

pygam = pytest.importorskip("pygam")
N = 400


def record(result):
    return result.to_dict()["models"][0]


def kinds(result):
    return [change["kind"] for change in record(result)["repaired"]["changes"]]


def run_pygam(result, X, y, **names):
    """The fitted model, and the features that it was fitted to."""
    *statements, last = record(result)["recommended"].replace("\n    ", "\r").split("\n")
    names |= {"X": X, "y": y, **{name: getattr(pygam, name) for name in pygam.__all__}}
    exec("\n".join(statements), names)
    model = eval(last.replace("\r", "\n"), names)
    return (
        (model if hasattr(model, "coef_") else model.fit(X, y)),
        names.get("features", X),
        names.get("weights"),
    )


def check_pygam(result, X, y, **names):
    model, features, weights = run_pygam(result, X, y, **names)
    again = record(edf_audit.audit(model, features, y, weights=weights, refit=False))
    promised = [term["edf_recommended"] for term in record(result)["terms"] if term["edf_recommended"]]
    assert [term["edf"] for term in again["terms"]][: len(promised)] == pytest.approx(promised, abs=0.06)
    predicted = result.repaired().predict(names.get("data", X))
    assert predicted == pytest.approx(model.predict(features), abs=0.003 * np.std(y))
    return predicted


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def test_a_skewed_feature_is_transformed_and_named(rng):
    X = pd.DataFrame({"age": rng.uniform(size=N), "turnover": np.exp(1.5 * rng.normal(size=N))})
    truth = np.sin(1.5 * np.log(X["turnover"])) + X["age"]
    y = truth + rng.normal(0, 0.3, N)
    own = pygam.LinearGAM(lam=0.1).fit(X, y)
    result = edf_audit.audit(own, X, y)
    assert kinds(result) == ["transformation", "lambda"]
    assert "s(turnover)" in str(result)
    assert list(result.terms["label"]) == ["s(0)", "s(1)"]
    predicted = check_pygam(result, X, y)
    assert np.mean((predicted - truth) ** 2) < np.mean((own.predict(X) - truth) ** 2) / 5
    assert result.repaired().predict(X.to_numpy()) == pytest.approx(predicted)


def test_a_saturated_smooth_becomes_a_factor_of_pygams_own(rng):
    X = np.column_stack([rng.uniform(size=1200), rng.integers(0, 24, 1200)])
    y = X[:, 0] + np.sin(X[:, 1] ** 2) + rng.normal(0, 0.2, 1200)
    result = edf_audit.audit(pygam.LinearGAM().fit(X, y), X, y)
    assert "f(1)" in record(result)["recommended"]
    assert isinstance(result.repaired(), pygam.LinearGAM)
    check_pygam(result, X, y)


def test_groups_in_the_table_get_a_random_intercept(rng):
    group = rng.integers(0, 20, N)
    data = pd.DataFrame({"x": rng.uniform(size=N), "farm": [f"f{code}" for code in group]})
    data["y"] = np.sin(4 * data["x"]) + rng.normal(size=20)[group] + rng.normal(0, 0.3, N)
    own = pygam.LinearGAM().fit(data[["x"]], data["y"])
    result = edf_audit.audit(own, data=data, response="y", columns=["x"], group="farm")
    assert "random_effect" in kinds(result)
    within = check_pygam(result, data[["x"]], data["y"], data=data)
    overall = result.repaired().predict(data[["x"]])
    assert np.std(within - data["y"]) < 0.35 < np.std(overall - data["y"])
    assert result.repaired().predict(data.assign(farm="new")) == pytest.approx(overall)


def test_group_means_are_a_linear_term(rng):
    group = rng.integers(0, 40, N)
    level = rng.uniform(size=40)[group]
    data = pd.DataFrame({"x": level + rng.normal(0, 0.2, N), "farm": [f"f{code}" for code in group]})
    data["y"] = data["x"] - 4 * level + 0.5 * rng.normal(size=40)[group] + rng.normal(0, 0.3, N)
    own = pygam.LinearGAM().fit(data[["x"]], data["y"])
    result = edf_audit.audit(own, data=data, response="y", columns=["x"], group="farm")
    assert kinds(result)[:2] == ["random_effect", "group_means"]
    check_pygam(result, data[["x"]], data["y"], data=data)


def test_an_unequal_variance_gets_weights(rng):
    X = rng.uniform(size=(N, 1))
    y = np.sin(5 * X[:, 0]) + rng.normal(size=N) * (0.05 + X[:, 0])
    result = edf_audit.audit(pygam.LinearGAM().fit(X, y), X, y)
    assert "variance" in kinds(result)
    check_pygam(result, X, y)


def test_cyclic_ends_reach_the_code(rng):
    X = rng.integers(1, 13, (N, 1)).astype(float)
    y = 3 * np.sin(X[:, 0] * np.pi / 6) + rng.normal(0, 0.3, N)
    result = edf_audit.audit(pygam.LinearGAM(pygam.s(0, basis="cp", n_splines=8)).fit(X, y), X, y)
    assert "edge_knots=[0.5, 12.5]" in record(result)["recommended"]
    check_pygam(result, X, y)


def test_what_pygam_cannot_fit_is_said_and_its_smoothness_kept(rng):
    X = np.arange(N, dtype=float)[:, None]
    truth = np.sin(X[:, 0] / 80)
    y = truth + 0.3 * lfilter([1], [1, -0.7], rng.normal(size=N))
    own = pygam.LinearGAM().gridsearch(X, y, progress=False)
    result = edf_audit.audit(own, X, y)
    change = record(result)["repaired"]["changes"][0]
    assert (change["kind"], change["in_code"]) == ("correlation", False)
    assert "pyGAM cannot fit it" in record(result)["recommended"]
    promised = record(result)["terms"][0]["edf_recommended"]
    assert promised == pytest.approx(record(result)["repaired"]["terms"][0]["edf"], abs=0.05)
    assert np.mean((check_pygam(result, X, y) - truth) ** 2) < np.mean((own.predict(X) - truth) ** 2)


def test_a_tuned_penalty_stays_unless_another_predicts_better(rng):
    X = rng.uniform(size=(N, 2))
    y = np.sin(5 * X[:, 0]) + np.cos(5 * X[:, 1]) + rng.normal(0, 0.3, N)
    own = pygam.LinearGAM().gridsearch(X, y, progress=False)
    result = edf_audit.audit(own, X, y)
    assert record(result)["repaired"] is None
    assert result.repaired().predict(X) == pytest.approx(own.predict(X), abs=1e-3)
    assert kinds(edf_audit.audit(pygam.LinearGAM(lam=1e6).fit(X, y), X, y)) == ["lambda"]


def run_statsmodels(result, x):
    names = {"x": x, "sm": sm, "BSplines": BSplines, "CyclicCubicSplines": CyclicCubicSplines}
    exec(record(result)["recommended"], names)
    return names


def test_statsmodels_gets_a_negative_binomial_of_its_own(rng):
    data = pd.DataFrame({"x": rng.uniform(size=N), "dose": rng.normal(size=N)})
    data["y"] = rng.poisson(np.exp(2 + np.sin(5 * data["x"]) + 0.3 * data["dose"]) * rng.gamma(3, 1 / 3, N))
    smoother = BSplines(data[["x"]], df=[10], degree=[3])
    own = GLMGam.from_formula(
        "y ~ dose", data, smoother=smoother, alpha=[0.01], family=sm.families.Poisson()
    ).fit()
    result = edf_audit.audit(own)
    names = run_statsmodels(result, data[["x"]])
    assert names["family"].alpha == pytest.approx(1 / 3, abs=0.08)
    pasted = GLMGam.from_formula(
        "y ~ dose", data, **{k: names[k] for k in ("smoother", "alpha", "family")}
    ).fit()
    (dose,) = (each for each in record(result)["repaired"]["coefficients"] if each["name"] == "dose")
    assert (pasted.params["dose"], pasted.bse["dose"]) == pytest.approx(
        (dose["estimate"], dose["se"]), rel=0.03
    )
    handed = result.repaired().predict(data, exog_smooth=data[["x"]])
    assert np.asarray(handed) == pytest.approx(np.asarray(pasted.fittedvalues), rel=1e-4)


def test_statsmodels_with_a_categorical_term_predicts_from_the_table(rng):
    data = pd.DataFrame({"x": rng.uniform(size=N), "arm": rng.choice(["a", "b", "C"], N)})
    data["y"] = np.sin(25 * data["x"]) + (data["arm"] == "b") + rng.normal(0, 0.3, N)
    smoother = BSplines(data[["x"]], df=[6], degree=[3])
    result = edf_audit.audit(GLMGam.from_formula("y ~ C(arm)", data, smoother=smoother, alpha=[0.01]).fit())
    names = run_statsmodels(result, data[["x"]])
    pasted = GLMGam.from_formula("y ~ C(arm)", data, smoother=names["smoother"], alpha=names["alpha"]).fit()
    assert result.repaired().predict(data) == pytest.approx(np.asarray(pasted.fittedvalues), abs=1e-3)


def test_a_term_that_statsmodels_cannot_have_does_not_take_the_place_of_k(rng):
    x = rng.integers(2, size=900) * rng.gamma(2, size=900)
    truth = 2 * (x > 0) + 0.2 * x
    smoother = BSplines(x[:, None], df=[8], degree=[3], knot_kwds=[{"spacing": "equal"}])
    own = GLMGam(rng.normal(truth, 0.5), np.ones((900, 1)), smoother=smoother, alpha=[1.0]).fit()
    repaired = edf_audit.audit(own).repaired()
    assert np.std(repaired.fittedvalues - truth) < np.std(own.fittedvalues - truth)
