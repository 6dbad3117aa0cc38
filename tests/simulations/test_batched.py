"""The batched fit against the plain one, which shares neither its search nor its coordinates."""

import numpy as np
import pytest

from edf_audit.fitting import Model
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula
from simulations.batched import fit_many

N = 150
RNG = np.random.default_rng(3)
COVARIATES = {
    "uniform": RNG.uniform(size=N),
    "skewed": RNG.beta(0.6, 3, size=N),
    "tied": RNG.integers(0, 45, size=N) / 44,
}


def model_of(formula, x, y, **options):
    data = {"x": x, "y": y, "z": np.cos(np.arange(N)) + 2}
    loaded = load_formula(formula, ReadOptions(data=data, **options))
    return Model(loaded.spec, loaded.frame)


def responses_to(truth, seed=0):
    return 100 + truth + np.random.default_rng(seed).normal(size=(3, N)) * [[0.05], [0.3], [0.8]]


@pytest.mark.parametrize("method", ["REML", "GCV"])
@pytest.mark.parametrize("covariate", COVARIATES)
@pytest.mark.parametrize(
    "smooth", ["s(x)", "s(x, k=40)", "s(x, bs='cr', k=20)", "s(x, bs='ps')", "s(x, bs='cc')"]
)
def test_every_figure_is_that_of_the_plain_fit(smooth, covariate, method):
    x = COVARIATES[covariate]
    truth = np.sin(7 * x)
    responses = responses_to(truth)
    fits = fit_many(model_of(f"y ~ {smooth}", x, responses[0]), responses, method=method)
    for row, y in enumerate(responses):
        plain = model_of(f"y ~ {smooth}", x, y).fit(method=method, start=[[1.5 * fits.sp[row]]])
        assert fits.edf[row] == pytest.approx(plain.edf[0], abs=3e-3)
        assert fits.sp[row] == pytest.approx(plain.sp[0][0], rel=0.02)
        assert fits.scale[row] == pytest.approx(plain.scale, rel=1e-3)
        assert fits.aic_df[row] == pytest.approx(plain.aic_df, abs=0.01)
        assert fits.aic[row] == pytest.approx(plain.aic, abs=0.02)
        assert fits.log_p([row])[0] == pytest.approx(plain.log_p(0), rel=2e-3)
        assert fits.fitted()[row] == pytest.approx(plain.linear_predictor, abs=1e-3)
        error = np.mean((plain.linear_predictor - 100 - truth) ** 2)
        assert fits.error(100 + truth)[row] == pytest.approx(error, rel=5e-3)


@pytest.mark.parametrize("method", ["REML", "GCV"])
def test_on_pure_noise_the_optimum_is_never_worse_than_the_plain_search_finds(method):
    x, responses = COVARIATES["uniform"], np.random.default_rng(1).normal(size=(25, N))
    fits = fit_many(model_of("y ~ s(x)", x, responses[0], gamma=1.2), responses, [(20,)], method)
    assert (fits.edf < 1.001).any() and (fits.edf > 1.5).any()
    for row, y in enumerate(responses):
        model = model_of("y ~ s(x, k=20)", x, y, gamma=1.2)
        plain = model.fit(method=method)
        assert model.fit(method=method, sp=[[fits.sp[row]]]).score <= plain.score + 1e-6
        if abs(plain.edf[0] - fits.edf[row]) < 0.01:
            assert fits.log_p([row])[0] == pytest.approx(plain.log_p(0), abs=0.01)
            assert fits.aic[row] == pytest.approx(plain.aic, abs=0.02)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ s(x) + s(z)", {}),
        ("y ~ s(x) + z", {}),
        ("y ~ s(x, by=z)", {}),
        ("y ~ s(x, sp=1)", {}),
        ("y ~ s(x, fx=TRUE)", {}),
        ("y ~ te(x, z)", {}),
        ("y ~ s(x) + offset(z)", {}),
        ("y ~ s(x)", {"weights": "z"}),
        ("y ~ s(x)", {"family": "Gamma"}),
        ("y ~ s(x)", {"method": "ML"}),
    ],
)
def test_a_model_outside_its_scope_is_refused(formula, options):
    responses = responses_to(COVARIATES["uniform"])
    model = model_of(formula, COVARIATES["uniform"], responses[0], **options)
    with pytest.raises(ValueError, match="batch"):
        fit_many(model, responses)


@pytest.mark.parametrize("responses", [np.ones((2, N)), np.full((2, N), np.nan), np.eye(3), np.arange(N)])
def test_unusable_responses_are_refused(responses):
    x = COVARIATES["uniform"]
    with pytest.raises(ValueError, match="response"):
        fit_many(model_of("y ~ s(x)", x, x), responses)
