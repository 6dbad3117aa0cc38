"""Data at the edge of what a model can fit, and data beyond it."""

import numpy as np
import pytest
from pytest import approx

from edf_audit.model.errors import DataError, FitError
from tests.fitting.simulated import TABLE, model_of

pytestmark = pytest.mark.filterwarnings("error")

X, WAVE = TABLE.x.to_numpy(), np.sin(2 * np.pi * TABLE.x.to_numpy())
NOISE = np.random.default_rng(0).normal(size=len(TABLE))
COUNTS = np.random.default_rng(1).poisson(np.exp(WAVE))


def finite_fit(response, formula="y ~ s(x) + s(z)", rows=None, **options):
    model = model_of(formula, TABLE.assign(y=response)[:rows], **options)
    fit = model.fit()
    results = [fit.edf, fit.reference_df, [fit.score, fit.scale, fit.aic or 0, fit.log_p(0)]]
    results += [*fit.predict(model.frame), *fit.held_out(model.frame), *(row[1:] for row in fit.parametric())]
    assert np.isfinite(np.concatenate(results)).all()
    return fit


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize("level", ["a", "b"])
@pytest.mark.parametrize(
    ("column", "family"), [("count", "poisson"), ("event", "binomial"), ("spread", "nb"), ("catch", "tw")]
)
def test_a_level_of_zeros_tells_nothing_about_the_smooth(column, family, level, method):
    formula, knots = 'y ~ s(x, bs="cr") + f', {"x": np.linspace(0, 1, 10).tolist()}
    fit = finite_fit(TABLE[column] * (TABLE.f != level), formula, family=family, method=method, knots=knots)
    rest = TABLE.assign(y=TABLE[column])[TABLE.f != level]
    assert fit.converged
    assert fit.edf == approx(
        model_of(formula, rest, family=family, method=method, knots=knots).fit().edf, abs=0.1
    )


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("event", [X > 0.5, np.abs(X - 0.5) < 0.2], ids=["step", "window"])
def test_separated_outcomes_are_classified(event, link, method):
    fit = finite_fit(event * 1.0, "y ~ s(x)", family="binomial", link=link, method=method)
    assert ((fit.family.link.mean(fit.linear_predictor) > 0.5) == event).mean() > 0.98


@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize("noise", [0, 1e-12, 1e-6])
@pytest.mark.parametrize("curve", [X, WAVE], ids=["line", "wave"])
def test_noise_free_curves_are_recovered(curve, noise, method):
    fit = finite_fit(curve + noise * NOISE, "y ~ s(x, k=30)", method=method)
    assert fit.linear_predictor == approx(curve, abs=1e-3)


@pytest.mark.parametrize(
    "family", ["quasipoisson", 'Gamma(link="log")', "tw(theta=1.5)", 'gaussian(link="log")']
)
def test_small_noise_on_a_huge_mean_is_gaussian_in_any_family(family):
    expected = model_of("y ~ s(x) + s(z)").fit().edf
    assert finite_fit(1e7 + TABLE.y, family=family).edf == approx(expected, abs=0.02)


def test_huge_counts():
    mean = np.exp(21 + X)
    fit = finite_fit(np.round(mean + np.sqrt(mean) * NOISE), family="poisson")
    assert fit.converged
    assert fit.linear_predictor == approx(21 + X, abs=2e-5)


@pytest.mark.parametrize(("method", "gamma"), [("REML", 1), ("ML", 1), ("GCV", 1), ("GCV", 2)])
@pytest.mark.parametrize(("column", "family"), [("y", "gaussian"), ("count", "poisson")])
def test_more_coefficients_than_rows(column, family, method, gamma):
    formula = "y ~ s(x, k=18) + s(z, k=18) + s(v, k=18)"
    assert (
        finite_fit(TABLE[column], formula, 20, family=family, method=method, gamma=gamma).edf_total < 20.001
    )


def test_nb_on_counts_without_overdispersion_is_poisson():
    even = np.random.default_rng(2).binomial(10, 0.3 + 0.2 * WAVE)
    fit = finite_fit(even, family="nb")
    assert fit.converged
    assert fit.edf == approx(finite_fit(even, family="poisson").edf, abs=0.01)


@pytest.mark.parametrize("rows", [40, 60, 100, 240])
def test_tw_on_poisson_counts_finds_the_unit_of_counting(rows):
    """Its likelihood has a peak at every φ that divides all the counts, and the highest is at one."""
    fit = finite_fit(COUNTS, rows=rows, family="tw")
    assert fit.converged
    assert (fit.family.theta, fit.scale) == approx((1.01, 1), abs=0.03)


def test_tw_on_gamma_data_goes_to_the_upper_power():
    fit = finite_fit(TABLE.amount, family="tw")
    assert fit.converged and fit.family.theta > 1.8


def test_betar_takes_zeros_and_ones():
    assert finite_fit(TABLE.cover.round(1), family="betar").converged


def test_a_quasi_deviance_stays_positive_with_many_zeros():
    assert finite_fit(TABLE.catch, family='quasi(link="log", variance="mu^2")', method="GCV").score > 0


def test_a_very_skewed_covariate_can_be_smoothed_to_a_line():
    data = TABLE.assign(x=np.exp(4 * TABLE.v), y=NOISE)
    model = model_of('y ~ s(x, bs="cr", k=20)', data)
    fit = model.fit()
    scan = [model.fit(sp=[[10.0**power]]).score for power in range(-5, 30)]
    assert fit.converged and fit.score < min(scan) + 1e-3


def test_a_mean_at_the_edge_of_its_range_is_not_called_converged():
    try:
        fit = finite_fit(COUNTS * (X < 0.5), family="poisson", link="identity")
    except FitError as error:
        assert "try the log link" in str(error)
    else:
        assert not fit.converged


@pytest.mark.parametrize(
    ("family", "value"),
    [
        ("poisson", -1),
        ("quasipoisson", -1),
        ("nb", -1),
        ("tw", -1),
        ("binomial", 2),
        ("betar", 1.5),
        ("Gamma", 0),
        ("inverse.gaussian", 0),
    ],
)
def test_an_impossible_response_is_named(family, value):
    data = TABLE.assign(harvest=np.append(value, TABLE.cover[1:]))
    with pytest.raises(DataError, match=f"'harvest' has the value {value:g}"):
        model_of("harvest ~ s(x)", data, family=family)
