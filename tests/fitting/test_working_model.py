"""The bench and the error models against dense textbook computations."""

import numpy as np
import pytest
from scipy.linalg import toeplitz
from scipy.optimize import minimize_scalar

from edf_audit.engine.columns import Block
from edf_audit.engine.error_models.dependence import Clusters, Series
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

N = 120
RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.5, 2, N)


def assert_is_inverse_of(errors, correlation):
    covariance = correlation / np.sqrt(np.outer(WEIGHTS, WEIGHTS))
    columns = np.random.default_rng(1).normal(size=(N, 4))
    expected = np.linalg.solve(covariance, columns)
    assert errors.times(columns[:, 0]) == pytest.approx(expected[:, 0])
    assert errors.cross(Block(columns), Block(columns)) == pytest.approx(columns.T @ expected)


@pytest.mark.parametrize(("first", "second", "nugget"), [(0.7, 0, 0), (0.6, -0.4, 0), (0.9, 0.2, 0.3)])
def test_series_are_the_inverse_of_their_autocorrelation(first, second, nugget):
    lags = [1, first]
    while len(lags) < N // 2:  # the Yule-Walker recursion
        lags.append(first * (1 - second) * lags[-1] + second * lags[-2])
    in_time = (1 - nugget) * np.kron(np.eye(2), toeplitz(lags)) + nugget * np.eye(N)
    order = np.random.default_rng(2).permutation(N)
    rank = order.argsort()
    errors = Series(WEIGHTS, order, np.arange(N) % (N // 2), (first, second), nugget)
    assert_is_inverse_of(errors, in_time[np.ix_(rank, rank)])


def test_clusters_are_the_inverse_of_a_random_intercept():
    groups = np.arange(N) % 17
    shared = (groups[:, None] == groups) * np.sqrt(np.outer(WEIGHTS, WEIGHTS))
    assert_is_inverse_of(Clusters(WEIGHTS, groups, 0.8), np.eye(N) + 0.8 * shared)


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
