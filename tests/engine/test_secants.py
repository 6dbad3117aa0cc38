"""Corrected Newton steps, against the dense BFGS update."""

import numpy as np
from pytest import approx

from edf_audit.engine.linalg import Cholesky
from edf_audit.engine.secants import Secants


def test_steps_are_those_of_the_bfgs_update():
    rng = np.random.default_rng(0)
    true, outdated = (root.T @ root for root in rng.normal(size=(2, 40, 6)))
    secants, hessian, point = Secants(), outdated, rng.normal(size=6)
    for _ in range(5):
        step = secants.step(Cholesky(outdated), point, -true @ point)
        assert step == approx(np.linalg.solve(hessian, -true @ point))
        old, new = hessian @ step, true @ step
        hessian = hessian - np.outer(old, old) / (step @ old) + np.outer(new, new) / (step @ new)
        point = point + step


def test_a_concave_move_leaves_the_step_downhill():
    secants, factor = Secants(), Cholesky(np.eye(2))
    secants.step(factor, np.zeros(2), np.ones(2))
    assert secants.step(factor, np.ones(2), np.full(2, 3.0)) == approx([3, 3])
