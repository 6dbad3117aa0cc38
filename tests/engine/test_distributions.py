"""Densities and tail probabilities against SciPy and against plain sums."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.engine.response import Response
from edf_audit.engine.tails import log_tail
from edf_audit.model.spec import FamilySpec

MEANS = np.array([0.2, 0.5, 0.7])


def log_density(name, y, means, scale=1.0, theta=None, weight=1.0):
    family = family_for(FamilySpec(name, "log", theta=theta))
    response = Response(family, np.array(y, float), np.full(len(y), weight), np.zeros(len(y)), scale)
    return response.log_density(np.log(means), scale)


@pytest.mark.parametrize("scale", [1e-5, 0.01, 2.0])
def test_continuous_densities(scale):
    y = np.array([0.21, 1e-9, 3.0])
    assert log_density("gaussian", y, MEANS, scale) == approx(stats.norm.logpdf(y, MEANS, scale**0.5))
    assert log_density("Gamma", y, MEANS, scale) == approx(
        stats.gamma.logpdf(y, 1 / scale, scale=MEANS * scale)
    )
    inverse_gaussian = stats.invgauss.logpdf(y, MEANS * scale, scale=1 / scale)
    assert log_density("inverse.gaussian", y, MEANS, scale) == approx(inverse_gaussian)


def test_count_and_proportion_densities():
    y = np.array([0, 3, 8])
    assert log_density("poisson", y, MEANS) == approx(stats.poisson.logpmf(y, MEANS))
    assert log_density("nb", y, MEANS, theta=2.5) == approx(stats.nbinom.logpmf(y, 2.5, 2.5 / (2.5 + MEANS)))
    assert log_density("binomial", y / 8, MEANS, weight=8) == approx(stats.binom.logpmf(y, 8, MEANS))
    beta = stats.beta.logpdf([0.1, 0.6, 0.99], 4 * MEANS, 4 * (1 - MEANS))
    assert log_density("betar", [0.1, 0.6, 0.99], MEANS, theta=4) == approx(beta)


@pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("scale", [0.01, 1.0, 20.0])
def test_tweedie_density_is_a_poisson_sum_of_gammas(power, scale):
    y, mean, jumps = np.array([1e-3, 0.4, 2.0, 35.0]), 2.0, np.arange(1, 20_000)[:, None]
    rate, size = mean ** (2 - power) / (scale * (2 - power)), scale * (power - 1) * mean ** (power - 1)
    terms = stats.poisson.logpmf(jumps, rate) + stats.gamma.logpdf(
        y, jumps * (2 - power) / (power - 1), scale=size
    )
    expected = np.append(-rate, special.logsumexp(terms, axis=0))
    assert log_density("tw", np.append(0, y), np.full(5, mean), scale, power) == approx(expected, abs=1e-5)


def test_tweedie_density_tends_to_the_normal():
    y = 1e12 + np.array([-1e3, 0, 2e3])
    assert log_density("tw", y, np.full(3, 1e12), 1e-12, 1.5) == approx(
        stats.norm.logpdf(y, 1e12, 1e3), abs=1e-4
    )


@pytest.mark.parametrize("df", [1, 2, 7, 150])
@pytest.mark.parametrize("p", [0.999, 0.6, 0.05, 1e-6, 1e-40, 1e-250])
def test_chi_squared_tail(df, p):
    assert log_tail(3 * stats.chi2.isf(p, df), np.full(df, 3.0)) == approx(np.log(p), abs=1e-4)


@pytest.mark.parametrize("df", [1, 4, 60])
@pytest.mark.parametrize("residual_df", [1, 5, 200, 10**6])
@pytest.mark.parametrize("ratio", [0.01, 0.9, 1.1, 4, 20])
def test_f_tail(df, residual_df, ratio):
    expected = stats.f.logsf(ratio, df, residual_df)
    assert log_tail(ratio * df, np.ones(df), residual_df) == approx(expected, abs=1e-3)


@pytest.mark.parametrize("statistic", [0.2, 3, 30])
def test_tail_with_unequal_weights(statistic):
    """χ²₃ + 0.2 Z², integrated over Z."""
    expected, _ = integrate.quad(
        lambda z: 2 * stats.norm.pdf(z) * stats.chi2.sf(statistic - 0.2 * z * z, 3), 0, 12, epsabs=0
    )
    assert log_tail(statistic, np.array([1, 1, 1, 0.2])) == approx(np.log(expected), abs=1e-4)


def test_tail_below_the_smallest_float():
    assert log_tail(1e4, np.ones(2)) == approx(-5e3, abs=1e-4)
