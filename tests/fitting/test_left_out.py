"""Predictions without a refit, against dense textbook ones."""

import numpy as np
import pandas as pd
import pytest

from edf_audit.fitting.left_out import left_out
from studies.models import bind

FOLDS = np.arange(120) // 6 % 4


@pytest.mark.parametrize(("rho", "plain_steps"), [(0.0, 25), (0.0, 1), (0.7, 25)])
def test_a_left_out_row_gets_its_best_linear_prediction(rho, plain_steps, monkeypatch):
    monkeypatch.setattr("edf_audit.fitting.left_out._PLAIN_STEPS", plain_steps)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=120), "z": rng.normal(size=120), "o": rng.normal(size=120)})
    table["y"] = np.sin(6 * table.x) + table.z + table.o + rng.normal(0, 0.4, 120)
    fit = bind("y ~ z + s(x) + offset(o)", table, rho=rho).fit()
    columns, penalty = fit.estimate.matrix.dense(), np.diag(fit.solution.penalty.diagonal())
    covariance, y = rho ** np.abs(np.subtract.outer(*[np.arange(120)] * 2)), (table.y - table.o).to_numpy()
    expected = table.o.to_numpy().copy()
    for held in (fold == FOLDS for fold in range(4)):
        precision, seen = np.linalg.inv(covariance[~held][:, ~held]), columns[~held]
        beta = np.linalg.solve(seen.T @ precision @ seen + penalty, seen.T @ precision @ y[~held])
        expected[held] += columns[held] @ beta + covariance[held][:, ~held] @ precision @ (
            y[~held] - seen @ beta
        )
    assert left_out(fit, FOLDS) == pytest.approx(expected, abs=2e-3)


def test_a_level_that_only_one_fold_has_gets_the_same_prediction_on_either_route(monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=120), "g": np.where(np.arange(120) < 6, "a", "b")})
    table["y"] = np.sin(6 * table.x) + rng.normal(0, 0.4, 120)
    fit = bind("y ~ g + s(x)", table).fit()
    plain = left_out(fit, FOLDS)
    monkeypatch.setattr("edf_audit.fitting.left_out._PLAIN_STEPS", 1)
    assert left_out(fit, FOLDS) == pytest.approx(plain, abs=2e-3)


def test_a_series_with_a_coefficient_of_its_own_is_predicted_at_its_mean():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=120), "g": [f"g{row // 30}" for row in range(120)]})
    table = table.assign(y=rng.normal(size=120).cumsum(), first=np.arange(120) % 30 == 0)
    fit = bind("y ~ g + s(x)", table, rho=0.95, ar_start="first").fit()
    errors = table.y - left_out(fit, np.arange(120) // 30)
    assert errors.groupby(table.g).mean().to_numpy() == pytest.approx(0, abs=1e-6)
