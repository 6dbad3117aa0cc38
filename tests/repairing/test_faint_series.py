"""Errors whose correlation is weak between neighbours but lasts long, for which a rho does little."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from edf_audit.model.checks import Autocorrelation
from edf_audit.repairing.remedies.spectra import honest_rho, lead_of_smooth
from tests.auditing.audits import audited


def wandering(rng, shape, phi):
    noise = rng.normal(size=(*shape[:-1], shape[-1] + 200))
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise)[..., 200:]


def series(phi, share):
    return Autocorrelation("t", (), (phi,), 1.0, True, False, share, share * phi, 99.0, False)


def kinds(model):
    return {change["kind"] for change in model["repaired"]["changes"]}


@pytest.mark.parametrize(("phi", "share"), [(0.95, 0.1), (0.9, 0.5), (0.5, 0.9), (0.3, 0.5)])
def test_the_smooths_lead_is_that_of_the_dense_likelihood(phi, share):
    n, k = 400, 40
    truth = share * toeplitz(phi ** np.arange(n)) + (1 - share) * np.eye(n)
    values, vectors = np.linalg.eigh(truth)
    values[:-k] = values[:-k].mean()
    smooth, rho = (vectors * values) @ vectors.T, toeplitz((share * phi) ** np.arange(n))
    misfits = [
        n * np.log(np.trace(np.linalg.solve(m, truth))) + np.linalg.slogdet(m)[1] for m in (smooth, rho)
    ]
    assert lead_of_smooth(series(phi, share), k, n) == pytest.approx(
        misfits[1] - misfits[0], rel=0.1, abs=0.3
    )


@pytest.mark.parametrize(("phi", "share"), [(0.6, 0.45), (0.8, 0.7), (0.3, 0.5), (0.8, 1.0)])
def test_the_honest_rho_reports_the_true_variance_of_a_mean(phi, share):
    n, ones = 800, np.ones(800)
    truth = share * toeplitz(phi ** np.arange(n)) + (1 - share) * np.eye(n)
    precision = np.linalg.inv(toeplitz(honest_rho(series(phi, share), 0, n) ** np.arange(n)))
    information, weights = ones @ precision @ ones, precision @ ones
    reported = np.trace(precision @ truth) / n / information
    assert reported == pytest.approx(weights @ truth @ weights / information**2, rel=0.02)


def test_a_smooth_that_holds_the_slow_errors_leaves_no_rho():
    assert abs(honest_rho(series(0.97, 0.1), 200, 1000)) < 0.02


def test_daily_counts_get_a_field():
    rng = np.random.default_rng(0)
    day = np.arange(1500)
    deaths = rng.poisson(np.exp(3.3 + 0.2 * np.sin(day / 500) + 0.08 * wandering(rng, (1500,), 0.93)))
    model = audited("deaths ~ s(day)", {"deaths": deaths, "day": day}, family="poisson")
    assert "field" in kinds(model) and "rho = " not in model["recommended"]


def test_a_condition_that_is_compared_between_series_of_proportions_gets_an_honest_error():
    """Its true standard error is that of a difference between means of 12 series."""
    rng, phi, spread = np.random.default_rng(1), 0.9, 0.6
    table = pd.DataFrame({"trial": np.repeat(np.arange(24), 40), "time": np.tile(np.arange(40), 24)})
    table = table.assign(trial="t" + table.trial.astype(str), primed=table.trial % 2)
    eta = np.tanh(table.time / 10 - 2) / 2 + spread * wandering(rng, (24, 40), phi).ravel()
    table["looks"] = rng.binomial(12, 1 / (1 + np.exp(-eta)))
    model = audited("cbind(looks, 12 - looks) ~ primed + s(time)", table, family="binomial")
    (primed,) = (each for each in model["repaired"]["coefficients"] if each["name"] == "primed")
    true_error = spread * np.sqrt(toeplitz(phi ** np.arange(40)).mean() * 2 / 12)
    assert primed["se"] == pytest.approx(true_error, rel=0.25)
    assert 'bs = "fs"' in model["recommended"]


def test_a_long_excursion_of_wandering_errors_gets_no_heavy_tails():
    rng = np.random.default_rng(0)
    day = np.arange(3000)
    errors = wandering(rng, (3000,), 0.97) + 5.5 * np.exp(-(((day - 1000) / 12.0) ** 2))
    x = rng.uniform(size=3000)
    model = audited("y ~ s(x)", {"y": x**2 + errors, "x": x, "day": day}, time="day")
    assert "outliers" in model["causes"] and kinds(model) == {"correlation"}


def test_correlated_working_residuals_have_no_aic_to_compare():
    rng = np.random.default_rng(0)
    day = np.arange(400)
    counts = rng.poisson(np.exp(3 + np.sin(day / 12) + 0.1 * wandering(rng, (400,), 0.5)))
    model = audited("y ~ s(day)", {"y": counts, "day": day}, family="poisson", rho=0.2)
    assert model["aic"] is not None and model["aic_limit"] is None and model["repaired"]["aic"] is None
