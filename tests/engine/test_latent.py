"""Latent errors and their likelihood, against dense covariance matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from edf_audit.engine.detail import Residuals
from edf_audit.engine.error_models.against_detail import Costs, DetailModel
from edf_audit.engine.error_models.banded import BandedRoot
from edf_audit.engine.error_models.latent import LatentErrors, LatentStructure
from edf_audit.engine.error_models.processes import Field, Intercepts, Markov
from edf_audit.engine.error_models.series import Gliding, Rolling, Seasonal, SecondOrder
from edf_audit.engine.shrinkage import posterior

N = 60
SEEDS = settings(max_examples=10, derandomize=True, deadline=None)


def assert_covariance(weights, processes, parameters, latent, tolerance=1e-7):
    errors = LatentErrors(LatentStructure(weights, processes), np.array(parameters))
    covariance = np.diag(1 / weights) + latent / weights.mean()
    assert errors.times(np.eye(N)) == pytest.approx(np.linalg.inv(covariance), abs=tolerance)
    expected = np.linalg.slogdet(covariance)[1] + np.log(weights).sum()
    assert errors.log_determinant == pytest.approx(expected, abs=10 * tolerance)


@SEEDS
@given(st.integers(0, 1000), st.floats(-2, 2), st.floats(-1, 3))
def test_series_at_uneven_and_tied_times_crossed_with_groups(seed, variance, reach):
    rng = np.random.default_rng(seed)
    time, series, groups = rng.integers(40, size=N) ** 1.2, rng.integers(3, size=N), rng.integers(7, size=N)
    process, own = Markov(time, series), np.array([variance, reach])
    serial = np.exp(-np.abs(time - time[:, None]) / process.range(own)) * (series == series[:, None])
    latent = process.variance(own) * serial + 0.7 * (groups == groups[:, None])
    assert_covariance(rng.uniform(0.5, 2, N), [process, Intercepts(groups)], [*own, np.log(0.7)], latent)
    assert_covariance(rng.uniform(0.5, 2, N), [Intercepts(groups), process], [np.log(0.7), *own], latent)


def test_second_order_series_with_missed_times():
    rng = np.random.default_rng(0)
    time = rng.choice(75, N, replace=False)
    process, own = SecondOrder(Markov(time * 7.0, np.zeros(N, int))), np.array([0.3, 0.9, -0.4])
    first, second = process.coefficients(own)
    correlations = [1, first / (1 - second)]
    while len(correlations) < 75:  # the Yule-Walker recursion
        correlations.append(first * correlations[-1] + second * correlations[-2])
    variance = np.exp(0.3) / (1 - first * correlations[1] - second * correlations[2])
    assert_covariance(np.ones(N), [process], own, variance * toeplitz(correlations)[np.ix_(time, time)])


@SEEDS
@given(st.integers(0, 1000), st.integers(2, 9), st.floats(-2, 2))
def test_rolling_means_of_two_series_with_missed_times(seed, window, reach):
    rng, own = np.random.default_rng(seed), np.array([0.5, reach])
    series, time = np.divmod(rng.choice(70, N, replace=False), 35)
    process, groups = Rolling(Markov(time * 7.0, series), window), rng.integers(4, size=N)
    raw = np.exp(0.5) * (1 + np.exp(reach)) * toeplitz(np.exp(-np.arange(50) / np.exp(reach)))
    sums = (time[:, None] <= np.arange(50)) & (np.arange(50) < time[:, None] + window)
    latent = sums @ raw @ sums.T / window * (series == series[:, None])
    assert process.variance(own) == pytest.approx(latent[0, 0])
    latent += groups == groups[:, None]
    assert_covariance(rng.uniform(0.5, 2, N), [process, Intercepts(groups)], [*own, 0], latent)


def test_a_seasonal_series_is_close_to_the_product_of_its_two_factors():
    process, own = Seasonal(Markov(np.arange(N) / 12, np.zeros(N, int)), 12), np.array([0, 0.5, 0.7])
    step, year = np.tanh(own[1:])
    impulse = lfilter([1], np.convolve([1, -step], [1, *[0] * 11, -year]), np.eye(600)[0])
    correlations = np.correlate(impulse, impulse, "full")[599 : 599 + N] / (impulse @ impulse)
    errors = LatentErrors(LatentStructure(np.ones(N), [process]), own)
    latent = np.linalg.inv(errors.times(np.eye(N))) - np.eye(N)
    assert latent[36:, 36:] == pytest.approx(toeplitz(correlations)[36:, 36:], abs=0.05)


def test_a_gliding_series_has_matern_s_correlation_between_neighbours():
    rng = np.random.default_rng(0)
    time, series, own = np.sort(rng.uniform(size=(2, N // 2))).ravel(), np.arange(N) // 30, np.array([0, 1.0])
    markov = Markov(time, series)
    lags = np.abs(time - time[:, None]) / markov.range(own)
    expected = (1 + lags) * np.exp(-lags) * (series == series[:, None])
    errors = LatentErrors(LatentStructure(np.ones(N), [Gliding(markov)]), own)
    latent = np.linalg.inv(errors.times(np.eye(N))) - np.eye(N)
    assert np.tril(np.triu(latent - expected, -2), 2) == pytest.approx(0, abs=1e-4)
    assert latent == pytest.approx(expected, abs=0.15)


def test_a_field_is_close_to_the_exponential_one():
    points = np.random.default_rng(0).uniform(size=(N, 2))
    process, own = Field(points), np.array([-1.0, 0.5])
    distances = np.linalg.norm(points - points[:, None], axis=2)
    latent = process.variance(own) * np.exp(-distances / process.range(own))
    assert_covariance(np.ones(N), [process], own, latent, tolerance=0.05)


@pytest.mark.parametrize("border", [0, 9])
@pytest.mark.parametrize("width", [1, 3, 40])
@pytest.mark.parametrize("count", [5, 70])
def test_a_band_with_a_border_has_the_dense_factor(border, width, count):
    rng, inner = np.random.default_rng(0), 250 - border
    lower = np.tril(rng.uniform(-0.1, 0.1, (250, 250))) + np.eye(250)
    lower[:inner] = np.triu(lower[:inner], 1 - width)
    matrix, columns = lower @ lower.T, rng.normal(size=(250, count))
    band = np.column_stack([np.pad(np.diag(matrix[:inner, :inner], i), (0, i)) for i in range(width)])
    root = BandedRoot(band, matrix[:, inner:])
    assert lower @ root.half_solve(columns) == pytest.approx(columns)
    assert lower.T @ root.half_solve(columns, transposed=True) == pytest.approx(columns)
    assert root.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


def test_the_spread_scales_a_series_but_not_a_group():
    time, groups, spread = np.arange(N) * 1.0, np.arange(N) % 7, np.linspace(1, 3, N)
    process, own = Markov(time, np.zeros(N, int)), np.array([0.0, 1.0])
    structure = LatentStructure(spread**-2, [process, Intercepts(groups)], spread)
    serial = process.variance(own) * np.exp(-np.abs(time - time[:, None]) / process.range(own))
    shared = (groups == groups[:, None]) / np.mean(spread**-2)
    covariance = np.outer(spread, spread) * (np.eye(N) + serial) + shared
    errors = LatentErrors(structure, np.array([*own, 0]))
    assert errors.times(covariance) == pytest.approx(np.eye(N), abs=1e-7)


def test_the_estimate_is_the_maximum_of_the_restricted_likelihood():
    rng = np.random.default_rng(0)
    groups, fixed = np.arange(N) // 5, np.column_stack([np.ones(N), rng.normal(size=N)])
    y, same = rng.normal(size=12)[groups] + rng.normal(size=N), groups == groups[:, None]

    def reml(log_ratio):
        inverse = np.linalg.inv(np.eye(N) + np.exp(log_ratio) * same)
        information = fixed.T @ inverse @ fixed
        projection = inverse - inverse @ fixed @ np.linalg.solve(information, fixed.T @ inverse)
        determinants = np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1]
        return (N - 2) * np.log(y @ projection @ y) + determinants

    model = DetailModel(y, fixed, [], np.empty((N, 0)), None, Costs(8, 20))
    process = Intercepts(groups)
    found = model.estimate(LatentStructure(np.ones(N), [process]), process.starts, rough=False)
    gain = found.value - model.independent(rough=False).value
    assert gain == pytest.approx(reml(found.parameters[0]) - reml(-40), abs=1e-5)
    assert reml(found.parameters[0]) < min(map(reml, np.linspace(-3, 3, 61))) + 0.3


def test_a_nearly_repeated_column_costs_no_other_its_place():
    rng = np.random.default_rng(0)
    first, apart, y = rng.normal(size=(3, N))
    for gap in 10.0 ** np.arange(-8, 0, 0.5):
        fixed = np.column_stack([first, first + gap * apart, apart + first / 3])
        model = DetailModel(y + 9 * apart, fixed, [], np.empty((N, 0)), 1.0, Costs(8, 20))
        (squares,) = np.linalg.lstsq(np.column_stack([first, apart]), y)[1]
        assert model.independent(rough=False).value == pytest.approx(squares, abs=1e-3)


@pytest.mark.parametrize(
    "feature",
    [
        lambda x: np.sin(2 * np.pi * 5.7 * x + 1),
        lambda x: np.exp(-0.5 * ((x - 0.31) / 0.007) ** 2),
        lambda x: 1.0 * (x > 0.62),
    ],
    ids=["cycle just beyond the basis", "spike", "step"],
)
def test_features_take_up_what_the_basis_leaves(feature):
    x = np.linspace(0, 1, 400)
    basis = np.cos(np.pi * np.outer(x, np.arange(10)))

    def left(columns):
        return feature(x) - columns @ np.linalg.lstsq(columns, feature(x))[0]

    found = Residuals(x, np.ones(400), left(basis), 10).features(basis[:, 1:])
    best = min(left(np.hstack([basis, found[:, j : j + 2]])).var() for j in range(0, found.shape[1], 2))
    assert best < 0.03 * left(basis).var()


def test_the_posterior_knows_its_own_error_and_beats_the_raw_components():
    rng = np.random.default_rng(0)
    truths = rng.normal(size=(200, 64)) * 12 / (1 + (np.arange(64) / 6) ** 3)
    found = [posterior(truth + rng.normal(size=64)) for truth in truths]
    error = np.mean([((mean - truth) ** 2).sum() for (mean, _), truth in zip(found, truths, strict=True)])
    assert error < 64 / 3
    assert np.mean([variance for _, variance in found]) == pytest.approx(error, rel=0.15)
