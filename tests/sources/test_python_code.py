"""The code that we print is pasted into pyGAM and statsmodels, and has to give the fit that we audited."""

import numpy as np
import pandas as pd
import pygam
import pytest
from statsmodels.gam import smooth_basis
from statsmodels.gam.api import BSplines, GLMGam

from edf_audit.fitting import Model
from edf_audit.sources.code import model_code
from tests.sources import test_pygam, test_statsmodels
from tests.sources.python_fixtures import edf_of, load, quietly


def enlarged(model, factor=2):
    """The fit with every basis larger and λ selected afresh, and its code."""
    engine = Model(model.spec, model.frame)
    sizes = [
        tuple(k if k >= most else factor * k for k, most in zip(smooth.k, engine.ceiling(j), strict=True))
        for j, smooth in enumerate(model.spec.smooths)
    ]
    fit = engine.fit(sizes)
    return fit, model_code(model, model.spec.with_sizes(sizes), fit.sp)


def pasted_pygam(code):
    return eval(code, {**vars(pygam), "pygam": pygam})


def pasted_statsmodels(code, results):
    model = results.model
    names = {**vars(smooth_basis), "x": model.smoother.x}
    exec(code, names)
    keywords = {"family": model.family, "offset": getattr(model, "offset", None)}
    return quietly(GLMGam(model.endog, model.exog_linear, names["smoother"], names["alpha"], **keywords).fit)


@pytest.mark.parametrize("case", sorted(set(test_pygam.CASES) - {"tensor of three"}))
def test_pygam_gives_our_edf(case):
    gam, y = test_pygam.CASES[case]()
    X = test_pygam.X
    model = load(quietly(gam.fit, X, y), data=X, response=y)
    as_read = quietly(pasted_pygam(model_code(model, model.spec)).fit, X, y)
    assert as_read.predict_mu(X) == pytest.approx(gam.predict_mu(X), abs=1e-8)
    fit, code = enlarged(model)
    again = quietly(pasted_pygam(code).fit, X, y)
    assert edf_of(load(again, data=X, response=y)) == pytest.approx(fit.edf, abs=0.05)
    assert again._linear_predictor(X) == pytest.approx(fit.linear_predictor, abs=0.02)


def test_the_code_has_only_what_is_not_a_default():
    X, y = test_pygam.X, test_pygam.Y
    model = load(
        pygam.LinearGAM(pygam.s(0) + pygam.l(1) + pygam.f(4), max_iter=50).fit(X, y), data=X, response=y
    )
    code = model_code(model, model.spec.with_sizes([(40,)]), [(12.3,)])
    assert code == "LinearGAM(s(0, n_splines=40, lam=12.3) + l(1) + f(4), max_iter=50)"


@pytest.mark.parametrize("k", [20, 80])
def test_a_straight_line_gets_a_lam_that_pygam_can_use(k):
    rng = np.random.default_rng(3)
    x = rng.uniform(size=20_000)
    y = 5 + 2 * x + rng.normal(size=len(x))
    model = load(pygam.LinearGAM(pygam.s(0, n_splines=5)).fit(x, y), data=x, response=y)
    again = pasted_pygam(model_code(model, model.spec.with_sizes([(k,)]), [(1e18,)])).fit(x[:, None], y)
    assert again.statistics_["edof"] == pytest.approx(2, abs=0.02)
    assert again.predict(x) == pytest.approx(np.polyval(np.polyfit(x, y, 1), x), abs=1e-3)


@pytest.mark.parametrize("case", test_statsmodels.CASES)
def test_statsmodels_gives_our_edf(case):
    results = quietly(test_statsmodels.CASES[case]().fit)
    model = load(results)
    assert pasted_statsmodels(model_code(model, model.spec), results).mu == pytest.approx(
        np.asarray(results.mu)
    )
    fit, code = enlarged(model)
    assert test_statsmodels.dense_edf(pasted_statsmodels(code, results)) == pytest.approx(fit.edf, abs=0.05)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
def test_a_straight_line_in_statsmodels_in_any_units(unit):
    rng = np.random.default_rng(3)
    x = rng.uniform(size=(20_000, 2)) * (unit, 1)
    y = 2 * x[:, 0] / unit + np.sin(9 * x[:, 1]) + rng.normal(size=len(x))
    results = GLMGam(y, np.ones((len(y), 1)), smoother=BSplines(x, df=[8, 8], degree=[3, 3])).fit()
    fit, code = enlarged(load(results), factor=3)
    again = pasted_statsmodels(code, results)
    assert edf_of(load(again)) == pytest.approx(fit.edf, abs=0.05)
    assert again.mu == pytest.approx(fit.linear_predictor, abs=0.01)


def test_a_name_stays_text():
    name = "x']); raise SystemExit #\n"
    smoother = BSplines(pd.DataFrame({name: test_pygam.X[:, 0]}), df=[8], degree=[3])
    results = GLMGam(test_pygam.Y, None, smoother=smoother, alpha=1).fit()
    model = load(results)
    assert pasted_statsmodels(model_code(model, model.spec), results).model.smoother.variable_names == [name]
