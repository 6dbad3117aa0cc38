"""Live pyGAM models of every kind, against pyGAM's own matrices and fitted values."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pygam import GAM, GammaGAM, InvGaussGAM, LinearGAM, LogisticGAM, PoissonGAM, f, intercept, l, s, te
from pygam.distributions import BinomialDist
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from edf_audit.model.errors import DataError, FileError
from tests.sources.python_fixtures import edf_of, features, load, pygam_edf, quietly, refit_at_saved_lambda

X, SIGNAL, RNG = features()
Y = SIGNAL + RNG.normal(0, 0.4, len(X))
WEIGHTS, EXPOSURE = RNG.uniform(0.5, 3, len(X)), RNG.uniform(1, 8, len(X))
POSITIVE, COUNTS = RNG.gamma(8, np.exp(SIGNAL / 2) / 8), RNG.poisson(np.exp(SIGNAL / 2) * EXPOSURE)
SUCCESSES = RNG.binomial(5, 1 / (1 + np.exp(-SIGNAL))).clip(max=4)  # pyGAM cannot start from 5 out of 5
TABLE = pd.DataFrame(X, columns=["a", "b", "c", "z", "g"]).assign(y=Y, count=COUNTS, w=WEIGHTS, pop=EXPOSURE)


def two():
    return s(0, n_splines=10) + s(1, n_splines=8, lam=3)


CASES = {
    "orders": lambda: (LinearGAM(s(0, 9, 0) + s(1, 9, 1) + s(2, 9, 2) + s(3, 9, 5)), Y),
    "cyclic": lambda: (LinearGAM(s(0, basis="cp", edge_knots=[0, 0.7]) + s(1, 7, 2, basis="cp")), Y),
    "cyclic, derivative": lambda: (LinearGAM(s(0, basis="cp", penalties="derivative") + s(1)), Y),
    "extrapolated": lambda: (LinearGAM(s(0, edge_knots=[0.8, 0.2]) + s(1, edge_knots=[-1, 2])), Y),
    "penalties": lambda: (LinearGAM(s(0, penalties="l2") + s(1, 6, penalties=None) + s(2, 7, lam=0)), Y),
    "two penalties": lambda: (LinearGAM(s(0, penalties=["derivative", "l2"], lam=[2, 0.1]) + s(1)), Y),
    "categorical spline": lambda: (LinearGAM(s(0) + s(4, n_splines=4, dtype="categorical")), Y),
    "by": lambda: (LinearGAM(s(0) + s(1, by=3) + l(2, lam=5) + f(4, coding="dummy")), Y),
    "repeated": lambda: (LinearGAM(s(1, n_splines=8) + s(1, by=3) + l(1)), Y),
    "free factor": lambda: (LinearGAM(s(0) + f(4, lam=0) + l(2, penalties=None)), Y),
    "tensor": lambda: (LinearGAM(te(0, 1, n_splines=[6, 5], lam=[0.1, 4], by=3) + s(2)), Y),
    "tensor of three": lambda: (LinearGAM(te(s(0, 6, basis="cp"), s(1, 4), s(2, 4))), Y),
    "tensor with a factor": lambda: (LinearGAM(te(s(0, 8), f(4)) + s(1)), Y),
    "no intercept": lambda: (LinearGAM(s(0) + l(2) + f(4, coding="dummy"), fit_intercept=False), Y),
    "implied intercept": lambda: (LinearGAM(two(), fit_intercept=False), Y),
    "intercept first": lambda: (LinearGAM(intercept + two(), fit_intercept=False), Y),
    "last feature": lambda: (LinearGAM(s(0) + s(-2)), Y),
    "known scale": lambda: (LinearGAM(two(), scale=0.4), Y),
    "logistic": lambda: (LogisticGAM(two(), tol=1e-7), SUCCESSES > 3),
    "trials": lambda: (GAM(two(), distribution=BinomialDist(levels=5), link="logit", tol=1e-7), SUCCESSES),
    "gamma": lambda: (GammaGAM(two(), tol=1e-7), POSITIVE),
    "gamma, inverse": lambda: (GAM(two(), distribution="gamma", link="inverse", tol=1e-7), POSITIVE + 2),
    "inverse Gaussian": lambda: (InvGaussGAM(two(), tol=1e-7, max_iter=200), POSITIVE),
}


@pytest.mark.parametrize("case", CASES)
def test_edf_and_refit_agree_with_pygam(case):
    gam, y = CASES[case]()
    quietly(gam.fit, X, y, weights=WEIGHTS)
    before = pickle.dumps(gam)
    alone, model = load(gam), load(gam, data=X, response=y, weights=WEIGHTS)
    assert pickle.dumps(gam) == before
    expected = pygam_edf(gam, X, WEIGHTS)
    assert edf_of(model) == pytest.approx(expected, abs=1e-6)
    assert edf_of(alone) == pytest.approx(expected, abs=1e-4)
    fit = refit_at_saved_lambda(model)
    assert fit.linear_predictor == pytest.approx(gam._linear_predictor(X), abs=1e-4)
    assert fit.edf == pytest.approx(expected, abs=1e-4)
    terms = fit.design.smooths
    assert [term.columns for term in model.summary.terms] == [term.block.columns for term in terms]


def test_a_known_scale_is_read_as_a_variance():
    gam = LinearGAM(two(), scale=0.4).fit(X, Y)
    assert load(gam, data=X, response=Y).spec.scale == pytest.approx(gam.distribution.phi(Y, Y, 1, 1))


def test_repeated_labels_are_numbered():
    gam = CASES["repeated"]()[0].fit(X, Y)
    assert [term.label for term in load(gam).summary.terms] == ["s(1)", "s(1).2"]


def test_a_line_in_two_terms_is_not_certified_but_is_refitted():
    gam = LinearGAM(two() + te(0, 1, n_splines=5)).fit(X, Y)
    alone, model = load(gam), load(gam, data=X, response=Y)
    assert not alone.summary.terms[0].edf_exact
    assert edf_of(alone) == pytest.approx(pygam_edf(gam, X), abs=0.02)
    assert refit_at_saved_lambda(model).linear_predictor == pytest.approx(gam.predict(X), abs=1e-4)


def test_uneven_factor_codes_share_bins_as_in_pygam():
    uneven = X.copy()
    uneven[:, 4] = np.array([0, 1, 2, 10])[X[:, 4].astype(int)]
    gam = LinearGAM(s(0) + f(4)).fit(uneven, Y)
    model = load(gam, data=uneven, response=Y)
    assert refit_at_saved_lambda(model).linear_predictor == pytest.approx(gam.predict(uneven), abs=1e-5)


def test_a_certified_edf_is_right_however_the_covariates_are_spread():
    certified = 0
    for seed in range(24):
        rng = np.random.default_rng(seed)
        draw = [rng.normal, rng.lognormal, lambda size, rng=rng: rng.poisson(3, size) + 0.0][seed % 3]
        data = draw(size=(300, 3))
        terms = [s(j, n_splines=int(rng.choice([6, 12, 20])), lam=10 ** rng.uniform(-2, 3)) for j in range(3)]
        gam = LinearGAM(terms[0] + terms[1] + terms[2]).fit(data, rng.normal(size=300))
        model = load(gam)
        exact = model.summary.terms[0].edf_exact
        certified += exact
        assert edf_of(model) == pytest.approx(pygam_edf(gam, data), abs=1e-4 if exact else 2.5)
    assert certified >= 18


@pytest.mark.parametrize(
    "terms",
    [te(s(0, 6), l(1)), s(0) + f(4, penalties="derivative"), s(0, penalties=["derivative", "periodic"])],
    ids=range(3),
)
def test_a_term_that_the_engine_lacks_gets_its_edf_and_an_obstacle(terms):
    gam = LinearGAM(terms).fit(X, Y)
    model = load(gam, data=X, response=Y)
    assert model.spec is None and model.obstacle.startswith(("te(0, 1) has", "f(4) has", "s(0) has"))
    assert sum(edf_of(model)) == pytest.approx(sum(pygam_edf(gam, X)), abs=1e-6)


def test_a_subclass_that_fits_differently_is_not_refitted():
    class Heavier(LinearGAM):
        def _P(self):
            return 100 * super()._P()

    model = load(Heavier(two()).fit(X, Y), data=X, response=Y)
    assert model.spec is None and "not fitted as pyGAM fits" in model.obstacle


def test_a_model_without_smooths_is_refused():
    with pytest.raises(FileError, match="no s\\(\\) or te\\(\\) term"):
        load(LinearGAM(l(0)).fit(X, Y))


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler, MaxAbsScaler])
def test_a_pipeline_is_refitted_in_the_units_of_the_table(scaler):
    inputs = TABLE[["b", "a", "c", "z"]] * 50 + 3
    pipeline = make_pipeline(scaler(), LinearGAM(s(0) + s(1, by=3) + l(2))).fit(inputs, Y)
    model = load(pipeline, data=inputs[["a", "b", "c", "z"]].assign(y=Y), response="y")
    assert model.frame["b"] == pytest.approx(inputs["b"].to_numpy())
    predicted = pipeline[-1].predict(pipeline[0].transform(inputs))
    assert refit_at_saved_lambda(model).linear_predictor == pytest.approx(predicted, abs=1e-5)


def test_a_pipeline_step_that_is_code_needs_its_output():
    pipeline = make_pipeline(PCA(2), LinearGAM(two())).fit(X, Y)
    model = load(pipeline, data=X, response=Y)
    assert model.spec is None and "PCA step is code" in model.obstacle and "transform" in model.next_step
    assert load(pipeline, data=pipeline[0].transform(X), response=Y).spec


@pytest.fixture(scope="module")
def weighted():
    return LinearGAM(two() + l(3) + f(4)).fit(X, Y, weights=WEIGHTS)


@pytest.fixture(scope="module")
def exposed():
    return PoissonGAM(two()).fit(X, COUNTS, exposure=EXPOSURE)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": TABLE[:-1]}, "fitted to 300 rows, but the data have 299"),
        ({"columns": ["a", "b"]}, "5 feature columns, but the data give 2"),
        ({"columns": ["b", "a", "c", "z", "g"]}, "in another order. They do with --columns a,b,c,z,g"),
        ({"data": TABLE[["count", *TABLE.columns.drop("count")]]}, "--columns a,b,"),
        ({"data": TABLE.assign(z=np.log(TABLE.z))}, "feature 3 ran from .* transformed"),
        ({"response": "count"}, "the response is another column. They do with --response y"),
        ({"response": None}, "--response"),
        ({"data": TABLE.assign(y=Y + 1)}, "response is probably wrong or transformed"),
        ({"response": Y[:-1]}, "300 rows, but the response has 299"),
        ({"weights": None}, "weights are missing or wrong. They do with --weights w"),
        ({"data": X, "response": Y, "weights": None}, "or the fit had weights"),
        ({"data": X}, "X is an array, so it has no column 'y'"),
        ({"exposure": "pop"}, "Only a PoissonGAM"),
    ],
)
def test_data_that_are_not_the_models_get_their_cause(weighted, change, message):
    with pytest.raises(DataError, match=message):
        load(weighted, **{"data": TABLE, "response": "y", "weights": "w"} | change)


def test_swapped_columns_of_the_same_range_are_recognised():
    ranks = TABLE[["a", "b"]].rank()
    gam = LinearGAM(two()).fit(ranks.to_numpy(), Y)
    with pytest.raises(DataError, match="They do with --columns a,b"):
        load(gam, data=ranks[["b", "a"]], response=Y)


@pytest.mark.parametrize("given", [{}, {"weights": "pop"}])
def test_a_missing_exposure_is_named(exposed, given):
    with pytest.raises(DataError, match="exposure is missing or wrong. They do with --exposure pop"):
        load(exposed, data=TABLE, response="count", **given)


def test_an_exposure_becomes_an_offset(exposed):
    model = load(exposed, data=TABLE, response="count", exposure="pop")
    means = np.exp(refit_at_saved_lambda(model).linear_predictor)
    assert means == pytest.approx(exposed.predict(X, exposure=EXPOSURE), rel=1e-4)


def test_a_table_as_it_was_saved_gives_the_same_model(weighted, tmp_path):
    """With its index, its categories as words, an incomplete row, in another order, and columns to spare."""
    table = TABLE.assign(g=np.array(["B", "a", "b", "c"])[X[:, 4].astype(int)], site=np.arange(300) % 7)
    table = pd.concat([table, table[:1].assign(b=np.nan)]).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "train.csv")
    model = load(weighted, data=tmp_path / "train.csv", response="y", weights="w", group="Site", time="a")
    assert edf_of(model) == pytest.approx(pygam_edf(weighted, X, WEIGHTS), abs=1e-6)
    assert model.rows_dropped == 1 and len(model.frame["Site"]) == 300 and not model.saved.approximate


def test_rounded_data_pass_with_a_note(weighted):
    model = load(weighted, data=TABLE.round(4), response="y", weights="w")
    assert model.saved.approximate and "rounding" in model.notes[-1]
