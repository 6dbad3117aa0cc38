"""Derivatives against finite differences, and densities against SciPy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.engine.likelihoods.tweedie import saturated_density
from edf_audit.formula.family import read_family
from edf_audit.model.spec import FamilySpec
from tests.fitting.simulated import model_of
from tests.likelihoods.cases import CASES, SIMULATED, fitted

FIRST_OF_EACH = {
    case["family"].split("(")[0]: i for i, case in reversed([*enumerate(CASES)]) if "k=8" in case["formula"]
}
each_family = pytest.mark.parametrize("index", FIRST_OF_EACH.values(), ids=FIRST_OF_EACH)


@each_family
def test_criterion_gradient(index):
    optimum = fitted(index)[1].estimate.optimum
    point, step = optimum.parameters + 0.3, 0.01
    differences = [
        (optimum.objective(point + axis).value - optimum.objective(point - axis).value) / (2 * step)
        for axis in step * np.eye(len(point))
    ]
    assert optimum.objective(point).gradient == approx(differences, rel=2e-3, abs=5e-3)


@each_family
def test_the_working_model_has_the_fits_score(index):
    _, fit = fitted(index)
    (weights, data), response, eta = fit.working, fit.estimate.response, fit.linear_predictor
    assert weights.times(data - eta + response.offset) == approx(response.working(eta).score, abs=1e-6)


def test_cox_information_is_the_textbook_sum_over_events():
    table = SIMULATED[:40]
    response = model_of("cbind(time, site) ~ s(x)", table, family="cox.ph", weights="event").observed
    eta, expected = table.v.to_numpy(), np.zeros((40, 40))
    for _, event in table[table.event == 1].iterrows():
        shares = np.exp(eta) * ((table.time >= event.time) & (table.site == event.site)).to_numpy()
        shares /= shares.sum()
        expected += np.diag(shares) - np.outer(shares, shares)
    assert response.working(eta).information.times(np.eye(40)) == approx(expected)


def hurdle(rng, rate, presence, size):
    return stats.poisson.ppf(rng.uniform(np.exp(-rate), 1, size), rate) * (rng.uniform(size=size) < presence)


@pytest.mark.parametrize(
    ("family", "eta", "draw"),
    [
        ("scat(theta=c(5, 2))", [1], lambda rng, n: 1 + 2 * rng.standard_t(5, n)),
        ("ocat(theta=2)", [0.5], lambda rng, n: 1.0 + np.digitize(rng.logistic(0.5, size=n), [-1, 1])),
        ("ziP(theta=c(-1, 0))", [0.5], lambda rng, n: hurdle(rng, np.exp(0.5), -np.expm1(-np.exp(-0.5)), n)),
        ("gaulss(b=1)", [3, 0], lambda rng, n: rng.normal(3, 2, n)),
        ("gammals(b=-1)", [1, 0], lambda rng, n: rng.gamma(np.e / 2, 2, n)),
        ("ziplss", [1, 0], lambda rng, n: hurdle(rng, np.e, 1 - 1 / np.e, n)),
        (
            "gevlss",
            [1, 0.5, 1],
            lambda rng, n: stats.genextreme.rvs(
                1 - 1.5 / (1 + 1 / np.e), 1, np.exp(0.5), n, random_state=rng
            ),
        ),
        ("twlss", [np.log(4), 0, 0], lambda rng, n: rng.gamma(rng.poisson(4, n), 1.0)),
        ("shash(b=0)", [1, 0, 0.4, 0], lambda rng, n: 1 + np.sinh(np.arcsinh(rng.normal(size=n)) + 0.4)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_expectations_are_the_averages_of_a_large_sample(family, eta, draw):
    rows, density = 20_000, family_for(read_family(family))
    y, eta = draw(np.random.default_rng(1), rows), np.repeat(np.array(eta, dtype=float), rows)
    observed = (-density.log_density(y, density.variables(eta, 2))).derivatives(2)
    expected = density.expected_information(y, density.variables(eta, 1))
    assert density.mean(eta).mean() == approx(y.mean(), rel=0.02)
    for (a, b), entries in observed.items():
        unit = np.sqrt(np.mean(observed[a, a]) * np.mean(observed[b, b]))
        assert np.mean(expected.get((a, b), 0)) == approx(np.mean(entries), abs=0.08 * unit)


@pytest.mark.parametrize(("power", "tolerance"), [(1.02, 1e-3), (1.3, 1e-7), (1.95, 1e-7)])
def test_the_tweedie_grid_has_the_sums_of_all_rows(power, tolerance):
    rng, rows = np.random.default_rng(2), 5000
    y = rng.gamma((2 - power) / (power - 1) * rng.poisson(3, rows), power - 1)
    family, weights = family_for(FamilySpec("tw", "log", theta=power)), rng.uniform(size=rows)
    nodes, shares = family.condensed(y, weights)
    assert len(nodes) < rows
    exact = np.array(saturated_density(y, 0.7, power)) @ weights
    assert np.sum(family.saturated(nodes, shares, 0.7), axis=1) == approx(exact, rel=tolerance)
