"""Near a unit root, correlated errors can carry a trend that is far larger than the noise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit

NOISE = 0.3


def series(seed):
    """A large bend and small waves, with AR(2) errors whose spread mostly falls."""
    rng = np.random.default_rng(seed)
    t = np.arange(1.0, rng.choice([150, 250, 350]) + 1)
    u = t / len(t)
    bend = [u**2, np.exp(2 * u) / 6, 1 / (1 + np.exp(-8 * (u - 0.5))), np.sin(3 * u)][seed % 4]
    truth = rng.choice([10, 40, 150]) * bend
    truth += rng.choice([0.3, 1, 2]) * np.sin(2 * np.pi * rng.uniform(5, 12) * u)
    errors = lfilter(
        [1], [[1, -1.2, 0.45], [1, -0.9, 0.1], [1, -1.4, 0.55]][seed % 3], rng.normal(size=len(t))
    )
    errors *= NOISE / errors.std() * (1.6 - 1.2 * u if rng.random() < 0.7 else 1)
    return pd.DataFrame({"t": t, "y": truth + errors}), truth


def repair(seed):
    table, truth = series(seed)
    result = edf_audit.audit("y ~ s(t)", data=table)
    error = np.sqrt(np.mean((result.repaired().predict(table) - truth) ** 2))
    return error, result.to_dict()["models"][0]


@pytest.mark.parametrize("seed", [13, 22, 62, 133])
def test_a_basis_or_a_variance_that_follows_the_correlation_leaves_the_trend_in_the_mean(seed):
    error, record = repair(seed)
    assert {"correlation", "variance"} <= {change["kind"] for change in record["repaired"]["changes"]}
    assert error < 2.5 * NOISE


def test_a_curve_that_gamm_would_straighten_gets_its_basis_with_the_correlation_held():
    """With a thin plate, mgcv's gamm ends at 3.5 edf here, where 36 are promised."""
    error, record = repair(24)
    assert "basis" in {change["kind"] for change in record["repaired"]["changes"]}
    assert error < NOISE


def test_beside_a_variance_function_gamm_gets_the_correlation_fixed_and_no_stale_rho():
    """Left to search, mgcv's gamm ends at 2.3 edf here, where 8.1 are promised."""
    code = repair(40)[1]["recommended"]
    assert "varExp" in code and "fixed = TRUE" in code and "with rho" not in code
