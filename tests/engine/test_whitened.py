"""Combinations of whitened cross-products, against dense covariance matrices."""

import numpy as np
import pytest

from edf_audit.engine.error_models.against_detail import Costs, DetailModel
from edf_audit.engine.error_models.latent import LatentStructure
from edf_audit.engine.error_models.processes import Intercepts, Markov
from edf_audit.engine.error_models.whitened import WhitenedProducts

N, P = 900, 200
RNG = np.random.default_rng(0)
TIME = np.cumsum(RNG.integers(1, 4, N)) * 1.0
SERIES = Markov(TIME, np.zeros(N, int))
STRUCTURE = LatentStructure(np.ones(N), [SERIES])
FIXED = np.linalg.qr(np.cos(np.pi * np.outer(TIME / TIME[-1], np.arange(P))))[0]


def covariance(parameters):
    correlation = np.exp(-np.abs(TIME - TIME[:, None]) / SERIES.range(parameters))
    return np.eye(N) + SERIES.variance(parameters) * correlation


Y = np.linalg.cholesky(covariance([0.0, 1.0])) @ RNG.normal(size=N) + 100 * FIXED[:, 3]
COLUMNS = np.column_stack([FIXED, Y])


def after_trials():
    products, sums = WhitenedProducts(COLUMNS.T @ COLUMNS, np.arange(P), P), STRUCTURE.members.T @ COLUMNS
    for parameters in SERIES.starts:
        products.exact(STRUCTURE.factorise(parameters)[0], sums)
    return products, sums


@pytest.mark.parametrize("parameters", [(-1.0, 0.7), (0.5, 1.5), (-3.0, 3.0)])
def test_a_combination_is_as_close_as_it_says_and_exact_for_the_residuals(parameters):
    products, sums = after_trials()
    near = products.combined(STRUCTURE.factorise(np.array(parameters))[0], sums)
    exact = COLUMNS.T @ np.linalg.solve(covariance(parameters), COLUMNS)
    relative = np.linalg.solve(exact[:P, :P], (near.product - exact)[:P, :P])
    assert near.error / 2 < np.linalg.norm(relative) < 2 * near.error < 1
    to_residuals = np.append(-FIXED.T @ Y, 1)
    assert near.product @ to_residuals == pytest.approx(exact @ to_residuals, abs=1e-7)


def test_errors_of_another_kind_are_not_taken_for_a_combination():
    products, _ = after_trials()
    groups = LatentStructure(np.ones(N), [Intercepts(np.random.default_rng(1).permutation(N) // 2)])
    near = products.combined(groups.factorise(np.ones(1))[0], groups.members.T @ COLUMNS)
    assert near is None or near.error > 0.5


def test_a_search_by_combinations_finds_the_restricted_likelihood():
    def reml(matrix):
        products = COLUMNS.T @ np.linalg.solve(matrix, COLUMNS)
        determinants = np.linalg.slogdet(products[:P, :P])[1] + np.linalg.slogdet(matrix)[1]
        return determinants - (N - P) * np.log(np.linalg.inv(products)[P, P])

    model = DetailModel(Y, FIXED, [], np.empty((N, 0)), None, Costs(8, 20))
    found = model.estimate(STRUCTURE, SERIES.starts, rough=False)
    assert found.value == pytest.approx(reml(covariance(found.parameters)), abs=0.1)
    assert found.value < reml(covariance([0.0, 1.0])) + 0.3
