"""The error models against their dense covariance matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, norm, poisson
from statsmodels.tsa.arima_process import arma_acf

from edf_audit.engine.columns import Block
from edf_audit.engine.error_models.correlation import arma_coefficients
from edf_audit.fitting import Model
from edf_audit.fitting.error_structure import error_structure
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, FamilySpec, ModelSpec, RandomSpec
from tests.mixed.cases import loaded


def errors_of(spec, frame, weights=None):
    weights = np.ones(len(next(iter(frame.values())))) if weights is None else weights
    structure = error_structure(ModelSpec("y", (), errors=spec), frame, weights)
    return structure.given(weights, None)(structure.parameters(spec))


def assert_has_covariance(errors, covariance, tolerance=1e-7):
    columns = np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=(len(covariance), 3))
    expected = columns.T @ np.linalg.solve(covariance, columns)
    assert errors.cross(Block(columns), Block(columns)) == approx(expected, abs=tolerance * len(columns))
    assert columns[:, 0] @ errors.times(columns[:, 1]) == approx(expected[0, 1], abs=tolerance * len(columns))
    assert errors.values == approx(1 / covariance.diagonal())
    log_determinant = errors.log_determinant - np.log(errors.values).sum()
    assert log_determinant == approx(np.linalg.slogdet(covariance)[1], abs=tolerance * len(columns))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-0.8, 0.8), min_size=1, max_size=4), st.integers(0, 4), st.sampled_from([1, 30]))
def test_arma_series_with_gaps_in_any_order(partials, p, series):
    generator, p = np.random.default_rng(1), min(p, len(partials))
    frame = {"t": generator.permutation(400)[:300] * 1.0, "g": generator.integers(series, size=300) * 1.0}
    values = arma_coefficients(np.array(partials), p)
    spec = CorrelationSpec("ARMA", tuple(values), True, ("t",), ("g",), p=p, q=len(values) - p)
    lags = np.abs(frame["t"][:, None] - frame["t"]).astype(int)
    correlation = arma_acf([1, *-values[:p]], [1, *values[p:]], 400)[lags]
    correlation *= frame["g"][:, None] == frame["g"]
    assert_has_covariance(errors_of(ErrorSpec(spec), frame), correlation, 1e-4)


@pytest.mark.parametrize(("p", "q"), [(0, 1), (1, 1), (1, 3), (3, 1), (2, 2)])
def test_arma_series_without_gaps_are_exact_however_long_their_memory(p, q):
    lengths, order = [1, 2, 3, 394], np.random.default_rng(1).permutation(400)
    time, series = (
        np.concatenate([np.arange(5.0, 5 + n) for n in lengths]),
        np.repeat(np.arange(4.0), lengths),
    )
    frame = {"t": time[order], "g": series[order]}
    values = arma_coefficients(np.array([*[0.6, -0.4, 0.3][:p], *[-0.99, 0.3, 0.2][:q]]), p)
    spec = CorrelationSpec("ARMA", tuple(values), True, ("t",), ("g",), p=p, q=q)
    lags = np.abs(frame["t"][:, None] - frame["t"]).astype(int)
    correlation = arma_acf([1, *-values[:p]], [1, *values[p:]], 400)[lags]
    correlation *= frame["g"][:, None] == frame["g"]
    assert_has_covariance(errors_of(ErrorSpec(spec), frame), correlation)


@pytest.mark.parametrize(("extent", "nugget"), [(0.05, 0.1), (0.5, 0.5)])
def test_a_large_field_is_near_its_exact_covariance(extent, nugget):
    places = np.random.default_rng(2).uniform(size=(1000, 2))
    spec = CorrelationSpec("Exp", (extent, nugget), covariates=("x", "z"), nugget=True)
    errors = errors_of(ErrorSpec(spec), {"x": places[:, 0], "z": places[:, 1]})
    correlation = (1 - nugget) * np.exp(-cdist(places, places) / extent) + nugget * np.eye(1000)
    assert_has_covariance(errors, correlation, 1e-3)


@pytest.mark.parametrize("second", [("g", "h"), ("h",)], ids=["nested", "crossed"])
def test_random_effects(second):
    generator = np.random.default_rng(3)
    g, h, u = generator.integers(300, size=700) * 1.0, generator.integers(3, size=700) * 1.0, np.arange(700.0)
    slopes, weights = np.array([[2, 1e-3], [1e-3, 1e-5]]), generator.uniform(0.5, 2, 700)
    random = RandomSpec(("g",), (("u",),), values=tuple(slopes.ravel())), RandomSpec(second, values=(0.5,))
    errors = errors_of(ErrorSpec(random=random, fitted_by="gamm4"), {"g": g, "h": h, "u": u}, weights)
    columns, same = np.column_stack([np.ones(700), u]), g[:, None] == g
    shared = same * (columns @ slopes @ columns.T) + 0.5 * (h[:, None] == h) * (same if "g" in second else 1)
    covariance = np.diag(1 / weights) + shared
    assert_has_covariance(errors, covariance)
    left = shared - shared @ np.linalg.solve(covariance, shared)
    assert errors.prediction_variances() == approx(left.diagonal())


def test_a_fit_has_the_likelihood_and_the_working_model_of_its_estimates():
    table = loaded("AR1 gaps", 12)
    model = Model(table.spec, table.frame)
    fit, g, day = model.fit(), table.frame["g"].codes, table.frame["day"]
    (phi,), (ratio,) = fit.spec.errors.correlation.values, fit.spec.errors.random[0].values
    covariance = (g[:, None] == g) * (phi ** np.abs(day[:, None] - day) + ratio)
    residuals = model.response - fit.linear_predictor
    scale = residuals @ np.linalg.solve(covariance, residuals) / len(g)
    assert fit.log_likelihood == approx(multivariate_normal(cov=scale * covariance).logpdf(residuals))
    assert WorkingModel.at(model, fit).refit(fit).edf == approx(fit.edf, abs=0.03)
    normalised = fit.normalised_residuals
    assert abs(np.corrcoef(normalised[1:], normalised[:-1])[0, 1]) < 0.1
    assert np.corrcoef(residuals[1:], residuals[:-1])[0, 1] > 0.5


@pytest.mark.parametrize(("spread", "weight"), [(0.02, 1), (1, 1), (1e4, 1), (1, 1e6), (1, 1e-6)])
def test_a_variance_of_any_size_is_that_of_the_analysis_of_variance(spread, weight):
    generator = np.random.default_rng(4)
    y = generator.normal(size=(20, 1000)) + spread * generator.normal(size=(20, 1))
    frame = {"y": y.ravel(), "g": np.repeat(np.arange(20.0), 1000), "w": np.full(y.size, weight)}
    fit = Model(ModelSpec("y", (), weights="w", errors=ErrorSpec(random=(RandomSpec(("g",)),))), frame).fit()
    between = y.mean(axis=1).var(ddof=1) - y.var(axis=1, ddof=1).mean() / 1000
    assert fit.converged
    assert fit.spec.errors.random[0].values[0] * fit.scale == approx(between, rel=0.03)


def test_the_laplace_likelihood_is_near_the_integral_over_the_effects():
    generator = np.random.default_rng(5)
    y = generator.poisson(np.exp(1.5 + generator.normal(0, 0.6, (30, 1))), (30, 8))
    errors = ErrorSpec(random=(RandomSpec(("g",)),), fitted_by="gamm4")
    frame = {"y": y.ravel() * 1.0, "g": np.repeat(np.arange(30.0), 8)}
    fit = Model(ModelSpec("y", (), family=FamilySpec("poisson", "log"), errors=errors), frame).fit()
    effects, spread = np.linspace(-4, 4, 801), fit.spec.errors.random[0].values[0] ** 0.5
    given = poisson.pmf(y[:, :, None], np.exp(fit.linear_predictor[0] + effects)).prod(axis=1)
    assert fit.log_likelihood == approx(np.log(given @ norm.pdf(effects, 0, spread) / 100).sum(), abs=0.1)
