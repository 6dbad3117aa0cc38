"""Live GLMGam results, against statsmodels' own matrices and fitted values."""

import pickle
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from statsmodels.gam.api import BSplines, CyclicCubicSplines, GLMGam
from statsmodels.gam.smooth_basis import (
    GenericSmoothers,
    UnivariateBSplines,
    UnivariateCubicCyclicSplines,
    UnivariatePolynomialSmoother,
)
from statsmodels.genmod import families

from edf_audit.model.errors import DataError, FileError
from tests.sources.python_fixtures import MODELS, SIM, edf_of, features, load, quietly, refit_at_saved_lambda

X, SIGNAL, RNG = features(seed=1)
Y, COUNTS = SIGNAL + RNG.normal(0, 0.4, len(X)), RNG.poisson(3 * np.exp(SIGNAL / 2))
TWO, ONES, WEIGHTS = X[:, :2], np.ones((len(X), 1)), RNG.uniform(0.5, 3, len(X))
TABLE = pd.DataFrame(X, columns=["a", "b", "c", "z", "g"]).assign(y=Y)
TIED = np.column_stack([np.maximum(X[:, 0], 0.45), np.where(abs(X[:, 1] - 0.5) < 0.25, 0.5, X[:, 1])])


def splines(x=TWO, **keywords):
    return BSplines(x, **{"df": [10, 7], "degree": [3, 3]} | keywords)


def gam(y=Y, exog=ONES, smoother=None, **keywords):
    return GLMGam(y, exog, smoother=smoother or splines(), **{"alpha": [1e-3, 1e-2]} | keywords)


def mixed():
    return GenericSmoothers(
        TWO, [UnivariateCubicCyclicSplines(X[:, 0], 7, "center", "a"), UnivariateBSplines(X[:, 1], 8, 2)]
    )


CASES = {
    "plain": gam,
    "degrees": lambda: gam(smoother=splines(degree=[2, 5])),
    "equal spacing": lambda: gam(smoother=splines(knot_kwds=[{"spacing": "equal"}, {}])),
    "own knots": lambda: gam(
        smoother=splines(df=[7, 7], knot_kwds=[{"knots": [0.1, 0.2, 0.7]}, {"lower_bound": -1}])
    ),
    "tied knots": lambda: gam(smoother=splines(TIED, df=[10, 11])),
    "constant twice": lambda: gam(smoother=splines(include_intercept=True)),
    "no constant": lambda: gam(exog=X[:, 2:3]),
    "no linear part": lambda: gam(exog=None, smoother=splines(include_intercept=True)),
    "centred, no constant": lambda: gam(exog=None, smoother=splines(constraints="center")),
    "cyclic": lambda: gam(smoother=CyclicCubicSplines(TWO, df=[8, 5])),
    "mixed": lambda: gam(smoother=mixed()),
    "formula": lambda: GLMGam.from_formula(
        "y ~ z + C(g)", TABLE, smoother=splines(TABLE[["a", "b"]]), alpha=0.01
    ),
    "negative binomial": lambda: gam(COUNTS, family=families.NegativeBinomial(alpha=0.2), offset=X[:, 2]),
    "Tweedie": lambda: gam(COUNTS, family=families.Tweedie(var_power=1.4)),
    "square root": lambda: gam(COUNTS, family=families.Poisson(families.links.Sqrt())),
    "probit": lambda: gam(1.0 * (Y > 0.5), family=families.Binomial(families.links.Probit())),
}


def dense_edf(results, weights=1.0):
    """Each smoother's columns, less the trace of its block of (X'WX + S)⁻¹S, and less a repeated constant."""
    model = results.model
    weights = weights * model.family.weights(np.asarray(results.mu))
    blocks = [
        2 * alpha * each.cov_der2 for alpha, each in zip(model.alpha, model.smoother.smoothers, strict=True)
    ]
    penalty = block_diag(np.zeros((model.k_exog_linear,) * 2), *blocks)
    inverse = np.linalg.pinv(model.exog.T @ (weights[:, None] * model.exog) + penalty, rcond=1e-13)
    lost = np.diag(inverse @ penalty)[model.k_exog_linear :]
    edf, end = [], model.k_exog_linear
    for mask in model.smoother.mask:
        rank = np.linalg.matrix_rank(model.exog[:, :end]) if end else 0
        end += mask.sum()
        edf.append(np.linalg.matrix_rank(model.exog[:, :end]) - rank - lost[mask].sum())
    return edf


@pytest.mark.parametrize("case", CASES)
def test_edf_and_refit_agree_with_statsmodels(case):
    results = quietly(CASES[case]().fit, tol=1e-12)
    cached = set(results._cache)
    model = load(results)
    assert set(results._cache) == cached
    assert edf_of(model) == pytest.approx(dense_edf(results), abs=1e-5)
    fit = refit_at_saved_lambda(model)
    assert fit.linear_predictor == pytest.approx(results.model.family.link(np.asarray(results.mu)), abs=1e-4)
    assert fit.edf == pytest.approx(edf_of(model), abs=1e-4)
    assert [(t.columns, t.null_dim) for t in model.summary.terms] == [
        (term.block.columns, term.null_dim) for term in fit.design.smooths
    ]


def test_a_file_and_the_live_results_are_the_same(tmp_path):
    results = gam(TABLE.y, TABLE[["z"]].assign(const=1.0), splines(TABLE[["a", "b"]])).fit()
    (tmp_path / "results.pkl").write_bytes(pickle.dumps(results))
    live, saved = load(results), load(tmp_path / "results.pkl")
    assert (saved.summary, saved.spec) == (live.summary, live.spec)
    assert saved.spec.intercept and [term.variables for term in saved.spec.parametric] == [("z",)]


def test_an_unpenalised_fit_is_recognised_and_keeps_its_penalty():
    model = load(gam(alpha=0).fit())
    assert [(t.edf, t.null_dim) for t in model.summary.terms] == [(9, 9), (6, 6)]
    assert model.summary.tuned is False and "alpha is 0" in model.notes[0]
    assert model.saved.sp == ((0.0,), (0.0,)) and not model.spec.smooths[0].unpenalised


def test_ignored_weights_are_pointed_out():
    model = load(gam(var_weights=WEIGHTS).fit())
    assert model.spec.weights is None and "ignored" in model.notes[0]


def test_another_optimiser_uses_the_models_weights():
    results = quietly(gam(COUNTS, family=families.Poisson(), var_weights=WEIGHTS).fit, method="newton")
    model = load(results)
    assert model.frame[model.spec.weights] == pytest.approx(WEIGHTS) and not model.notes
    assert edf_of(model) == pytest.approx(dense_edf(results, WEIGHTS), abs=1e-5)


def test_a_later_fit_of_the_same_model_does_not_change_the_answer():
    model = gam()
    results = model.fit()
    expected = dense_edf(results)
    model.alpha = [5.0, 0.0]
    model.fit(weights=WEIGHTS)
    assert edf_of(load(results)) == pytest.approx(expected, abs=1e-6)


def test_an_estimated_scale_makes_a_quasi_family():
    assert load(gam(COUNTS, family=families.Poisson()).fit(scale="X2")).spec.family.name == "quasipoisson"


@pytest.mark.parametrize(
    ("build", "obstacle"),
    [
        (lambda: gam(1.0 * (Y > 0), family=families.Binomial(families.links.LogLog())), "LogLog link"),
        (lambda: gam(smoother=splines(knot_kwds=[{"covder2_kwds": {"deriv": 1}}, {}])), "penalty of its own"),
        (
            lambda: gam(smoother=GenericSmoothers(TWO, [UnivariatePolynomialSmoother(x, 4) for x in TWO.T])),
            "Polynomial",
        ),
    ],
    ids=range(3),
)
def test_another_model_gets_its_edf_and_an_obstacle(build, obstacle):
    results = quietly(build().fit)
    model = load(results)
    assert model.spec is None and obstacle in model.obstacle
    assert edf_of(model) == pytest.approx(dense_edf(results), abs=1e-3) and model.summary.terms[0].edf_exact


def test_knots_tied_at_the_upper_end_are_an_obstacle():
    model = load(quietly(gam(smoother=splines(np.minimum(TWO, 0.6))).fit))
    assert model.spec is None and "coincide at their upper end" in model.obstacle


@pytest.mark.skipif(version("statsmodels").startswith("0.14"), reason="its remove_data recurses for ever")
def test_an_exposure_that_was_removed_is_an_obstacle():
    results = gam(COUNTS, family=families.Poisson(), exposure=WEIGHTS).fit()
    expected = dense_edf(results)
    quietly(results.remove_data)
    model = load(results)
    assert model.spec is None and "remove_data" in model.obstacle
    assert edf_of(model) == pytest.approx(expected, abs=1e-4)


def test_a_model_is_not_its_results():
    with pytest.raises(FileError, match="GLMGam that is not fitted"):
        load(gam())


@pytest.mark.parametrize("name", ["sm014_formula_stripped.pkl", "sm015_formula_removed.pkl"])
def test_time_and_group_come_from_the_formulas_table(name):
    table, frame = pd.read_csv(SIM), load(MODELS / name, time="hour", group="site").frame
    assert frame["hour"] == pytest.approx(table.hour.to_numpy())
    assert [frame["site"].levels[code] for code in frame["site"].codes] == table.site.tolist()


def test_without_a_table_the_group_needs_data():
    with pytest.raises(DataError, match="no column 'site'.*--data"):
        load(MODELS / "sm015_cyclic.pkl", group="site")
    assert len(load(MODELS / "sm015_cyclic.pkl", group="site", data=SIM).frame["site"].levels) == 6
