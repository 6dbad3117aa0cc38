"""The working model against dense textbook computations."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

N = 120


def test_a_profile_is_the_restricted_likelihood_of_the_mixed_model():
    rng = np.random.default_rng(3)
    x, z = rng.uniform(size=(2, N))
    y = np.sin(25 * x) + np.cos(4 * z) + rng.normal(0, 0.3, N)
    loaded = load_formula("y ~ s(x, bs='cr') + s(z)", ReadOptions(data={"x": x, "z": z, "y": y}))
    model = Model(loaded.spec, loaded.frame)
    bench = WorkingModel.at(model, model.fit([(40,), (10,)]))
    trial = bench.fit([(40,), (10,)])
    contrasts = np.linalg.svd(np.column_stack([np.ones(N), x, z]))[0][:, 3:]

    def prior(term):
        penalised = term.penalties[:, 0] > 0
        columns = contrasts.T @ term.block.dense()[:, penalised]
        return columns / term.penalties[penalised, 0] @ columns.T

    def dense(k):
        own, other = map(prior, model.designer.design([(k,), (10,)]).smooths)

        def value(log_lambda):
            covariance = np.eye(N - 3) + own / np.exp(log_lambda) + other / trial.lambdas[1][0]
            squares = y @ contrasts @ np.linalg.solve(covariance, y @ contrasts)
            return (N - 3) * np.log(squares) + np.linalg.slogdet(covariance)[1]

        start = min(np.arange(-10, 15.0), key=value)
        return minimize_scalar(value, bounds=(start - 1, start + 1)).fun

    values = [bench.profile(trial, 0, (k,)).value for k in (10, 20, 80)]
    assert np.diff(values) == pytest.approx(np.diff([dense(k) for k in (10, 20, 80)]), abs=0.02)


def test_leverages_are_those_of_the_hat_matrix():
    rng = np.random.default_rng(4)
    x, z = rng.uniform(size=(2, N))
    y = np.sin(6 * x) + np.cos(4 * z) + rng.normal(0, 0.3, N)
    loaded = load_formula("y ~ s(x) + s(z)", ReadOptions(data={"x": x, "z": z, "y": y}, method="REML"))
    model = Model(loaded.spec, loaded.frame)
    fit = model.fit()
    bench = WorkingModel.at(model, fit)
    trial = bench.refit(fit)
    assert trial.edf == pytest.approx(fit.edf, abs=0.02)

    def hat(indices):
        columns = np.column_stack([np.ones(N), *(trial.terms[i].block.dense() for i in indices)])
        penalty = np.concatenate([[0], *(trial.terms[i].penalties @ trial.lambdas[i] for i in indices)])
        return columns @ np.linalg.solve(columns.T @ columns + np.diag(penalty), columns.T)

    assert bench.leverage(trial) == pytest.approx(hat([0, 1]).diagonal())


@pytest.mark.parametrize(
    ("formula", "index", "size"),
    [
        ("y ~ s(x) + s(z) + s(v) + s(g, bs='re')", 1, (30,)),
        ("y ~ g + s(z) + s(x, by=g)", 5, (20,)),
        ("y ~ s(z) + s(x, g, bs='fs')", 0, (20,)),
        ("y ~ s(z) + s(x, g, bs='fs')", 1, (20,)),
    ],
)
def test_a_profile_is_the_whole_model_with_the_other_lambdas_held(formula, index, size):
    rng = np.random.default_rng(5)
    (x, z, v), g = rng.uniform(size=(3, 1500)), rng.integers(0, 30, 1500)
    y = np.sin(9 * x + g) + np.sin(14 * z) + rng.normal(0, 0.3, 1500)
    data = {"x": x, "z": z, "v": v, "y": y, "g": [f"g{level}" for level in g]}
    loaded = load_formula(formula, ReadOptions(data=data, method="REML"))
    model = Model(loaded.spec, loaded.frame)
    first = model.fit()
    working = WorkingModel.at(model, first)
    fit = working.refit(first)
    own, large = (working.profile(fit, index, k) for k in (fit.sizes[index], size))
    held = [() if i == index else lambdas for i, lambdas in enumerate(fit.lambdas)]
    whole = model.fit([size if i == index else k for i, k in enumerate(fit.sizes)], sp=held)
    assert (own.edf, large.edf) == pytest.approx((fit.edf[index], whole.edf[index]), abs=0.05)
    assert large.coefficients == pytest.approx(whole.solution.coefficients[whole.spans[index]], abs=0.02)
    assert large.value - own.value == pytest.approx(working.refit(whole).value - fit.value, abs=1)
