"""Changes to a table or a formula that must not change the fit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from tests.fitting.simulated import TABLE, model_of

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
bases = st.sampled_from(["tp", "cr", "ps"])
methods = st.sampled_from(["REML", "ML", "GCV"])
FAMILIES = [("y", "gaussian"), ("count", "poisson"), ("amount", 'Gamma(link="log")'), ("spread", "nb")]
families = st.sampled_from(FAMILIES)
KNOTS = {"x": np.linspace(0, 1, 10).tolist(), "z": np.linspace(0, 1, 10).tolist()}


def fit_of(family, basis, method, data=TABLE, **options):
    formula = f'{family[0]} ~ s(x, bs="{basis}") + s(z, bs="{basis}") + f'
    return model_of(formula, data, family=family[1], method=method, **options).fit()


def assert_same_smooths(fit, other, order=(0, 1)):
    assert fit.edf == approx([other.edf[index] for index in order], abs=5e-3)
    assert [fit.log_p(0), fit.log_p(1)] == approx([other.log_p(index) for index in order], rel=0.01, abs=0.01)


@quick
@given(families, bases, methods, seeds)
def test_row_order(family, basis, method, seed):
    fit = fit_of(family, basis, method)
    shuffled = fit_of(family, basis, method, TABLE.sample(frac=1, random_state=seed))
    assert_same_smooths(fit, shuffled)
    assert shuffled.aic == approx(fit.aic, abs=0.01)


@quick
@given(families, bases, methods)
def test_term_order(family, basis, method):
    formula = f'{family[0]} ~ f + s(z, bs="{basis}") + s(x, bs="{basis}")'
    fit, turned = fit_of(family, basis, method), model_of(formula, family=family[1], method=method).fit()
    assert_same_smooths(fit, turned, order=(1, 0))
    assert turned.linear_predictor == approx(fit.linear_predictor, abs=1e-3)


@quick
@given(families, bases, methods, st.integers(-8, 8), st.floats(-1e4, 1e4))
def test_rescaled_covariates(family, basis, method, power, shift):
    rescaled = TABLE.assign(x=(TABLE.x + shift) * 10.0**power, z=TABLE.z / 10.0**power)
    assert_same_smooths(fit_of(family, basis, method), fit_of(family, basis, method, rescaled))


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize(
    ("family", "factor", "shift"),
    [(FAMILIES[0], 1e-9, 0), (FAMILIES[0], 1e9, 0), (FAMILIES[0], 1, 1e9), (FAMILIES[2], 1e-9, 0)],
)
def test_rescaled_response(family, factor, shift, method):
    rescaled = TABLE.assign(**{family[0]: TABLE[family[0]] * factor + shift})
    assert_same_smooths(fit_of(family, "tp", method), fit_of(family, "tp", method, rescaled))


@quick
@given(
    st.sampled_from([("count", "poisson"), ("event", "binomial"), ("spread", "nb"), ("cover", "betar")]),
    seeds,
)
def test_weights_against_repeated_rows(family, seed):
    copies = np.random.default_rng(seed).integers(1, 4, len(TABLE))
    weighted = fit_of(family, "cr", "REML", TABLE.assign(w=copies), weights="w", knots=KNOTS)
    repeated = fit_of(family, "cr", "REML", TABLE.loc[TABLE.index.repeat(copies)], knots=KNOTS)
    assert weighted.edf == approx(repeated.edf, abs=5e-3)
    assert weighted.log_likelihood == approx(repeated.log_likelihood, abs=0.01)


@pytest.mark.parametrize("method", ["REML", "GCV"])
@pytest.mark.parametrize("family", [*FAMILIES, ("spread", "quasipoisson"), ("catch", "tw")])
def test_zero_weights_against_dropped_rows(family, method):
    weighted = fit_of(family, "cr", method, weights="some", knots=KNOTS)
    dropped = fit_of(family, "cr", method, TABLE[TABLE.some > 0], knots=KNOTS)
    assert weighted.edf == approx(dropped.edf, abs=5e-3)
    assert weighted.scale == approx(dropped.scale, rel=1e-3)
    assert weighted.log_likelihood == approx(dropped.log_likelihood, abs=0.01)


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize("family", [*FAMILIES, ("catch", "tw"), ("event", "binomial")])
def test_help_from_a_lower_rung_changes_nothing(family, method):
    model = model_of(f"{family[0]} ~ s(x) + s(z)", family=family[1], method=method)
    sizes = [(20,), (20,)]
    cold = model.fit(sizes)
    assert model.fit(sizes, near=model.fit()).edf == approx(cold.edf, abs=0.01)
    assert model.fit(sizes, start=cold.sp).edf == approx(cold.edf, abs=0.01)
    assert model.fit(sizes, sp=cold.sp).edf == approx(cold.edf, abs=0.01)
