"""Analytic derivatives against finite differences."""

import numpy as np
import pytest
from pytest import approx

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.engine.likelihoods.links import LINKS
from edf_audit.engine.response import Response
from edf_audit.model.spec import FamilySpec
from tests.fitting.simulated import model_of

MEANS = np.array([0.1, 0.35, 0.6, 0.9])
Y = np.array([0.3, 0.2, 0.8, 0.5])
FAMILIES = ["gaussian", "poisson", "binomial", "Gamma", "inverse.gaussian", "nb", "tw", "betar"]
MODELS = [
    ("y", "gaussian"),
    ("count", "poisson"),
    ("event", 'binomial(link="probit")'),
    ("amount", 'Gamma(link="log")'),
]
WITH_SHAPE = [("spread", "nb"), ("catch", "tw"), ("cover", "betar")]


def slope(function, at, step=1e-5):
    return (function(at + step) - function(at - step)) / (2 * step)


def response_of(name, link="log"):
    return Response(family_for(FamilySpec(name, link)), Y, np.array([1, 2, 3, 0.5]), np.zeros(4))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("name", FAMILIES)
def test_working_quantities_are_derivatives_of_the_deviance(name, link):
    response = response_of(name, link)
    family, eta = response.family, LINKS[link].predictor(MEANS)
    working = response.working(eta)
    assert family.link.mean(eta) == approx(MEANS)
    half = slope(lambda at: response.weights * family.deviance(Y, family.link.mean(at)) / 2, eta)
    assert -working.score == approx(half, rel=1e-5)
    assert working.weights == approx(-slope(lambda at: response.working(at).score, eta), rel=1e-5, abs=1e-7)
    assert working.drift == approx(slope(lambda at: response.working(at).weights, eta), rel=1e-5, abs=1e-6)
    expected = slope(lambda at: response.working(at).expected, eta)
    assert working.expected_drift == approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-4, 0.02, 0.7])
@pytest.mark.parametrize("name", ["gaussian", "Gamma", "inverse.gaussian", "tw"])
def test_saturated_likelihood_in_the_log_scale(name, scale):
    response = response_of(name)
    differences = slope(lambda at: np.array(response.saturated(np.exp(at))), np.log(scale), 1e-3)
    assert response.saturated(scale)[1:] == approx(differences[:2], abs=1e-4)


def objective_near_its_optimum(column, family, method, **options):
    model = model_of(f"{column} ~ s(x) + te(z, v, k=4) + f", family=family, method=method, **options)
    optimum = model.fit().estimate.optimum
    return optimum.objective, np.minimum(optimum.parameters, 4) + 0.7


@pytest.mark.parametrize("options", [{}, {"gamma": 1.4, "weights": "whole"}], ids=["plain", "options"])
@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
@pytest.mark.parametrize(("column", "family"), MODELS + WITH_SHAPE)
def test_criterion_gradient(column, family, method, options):
    objective, point = objective_near_its_optimum(column, family, method, **options)
    differences = [slope(lambda t, e=e: objective(point + t * e).value, 0, 0.02) for e in np.eye(len(point))]
    assert objective(point).gradient == approx(differences, rel=2e-3, abs=5e-3)


@pytest.mark.parametrize("scale", [0, 0.4])
@pytest.mark.parametrize("method", ["REML", "ML", "GCV"])
def test_gaussian_hessian(method, scale):
    objective, point = objective_near_its_optimum("y", "gaussian", method, scale=scale)
    differences = [slope(lambda t, e=e: objective(point + t * e).gradient, 0) for e in np.eye(len(point))]
    assert objective(point).hessian == approx(np.array(differences), abs=1e-5)


@pytest.mark.parametrize("method", ["REML", "GCV"])
def test_no_edf_moves_among_overlapping_penalties_that_leave_nothing(method):
    objective, point = objective_near_its_optimum("y", "gaussian", method)
    point[1:] = 25, 26  # the tensor's
    edf = [objective(point + step).solution.edf.sum() for step in ([0, 0, 0], [0, 1, 0], [0, 0, 1])]
    assert np.ptp(edf) < 1e-5
    assert objective(point).edf_slopes[1:] == approx(0, abs=1e-5)
