"""The outer search on criteria whose minima are known."""

import numpy as np
from pytest import approx

from edf_audit.engine.criteria import Evaluation
from edf_audit.engine.newton import minimise


def search(criterion, start, inexact=()):
    """``criterion`` gives the value, the gradient, a Hessian and the slopes of edf."""
    points = []

    def objective(point):
        points.append(point)
        return Evaluation(*criterion(point), None, 1.0, None, np.array(inexact, dtype=int))

    reach = np.full(len(start), 40.0)
    return minimise(objective, np.array(start), -reach, reach), len(points)


def test_a_hessian_that_is_too_flat_is_corrected_from_the_gradients():
    true, given = np.array([[3.0, 1.0], [1.0, 2.0]]), np.diag([1.7, 2.0])
    found, count = search(lambda x: (x @ true @ x / 2, true @ x, given, np.eye(2)), [0.3, 0.2], [0, 1])
    assert found.converged and found.parameters == approx([0, 0], abs=1e-3)
    assert count < 10


def test_a_plateau_is_left_in_a_few_steps():
    def well(x):
        share = 1 / (1 + np.exp(x))
        slope = share * (1 - share)
        depth = 100 * slope
        return -depth[0], depth * (1 - 2 * share), np.diag(depth * (6 * slope - 1)), np.diag(slope)

    found, count = search(well, [18.0])
    assert found.converged and found.parameters == approx([0], abs=0.01)
    assert count < 12


def test_a_search_that_crawls_down_a_steep_slope_is_given_up():
    found, count = search(lambda x: (500 * x[0], np.array([500.0]), np.array([[5e6]]), np.eye(1)), [0.0])
    assert not found.converged and count < 10
