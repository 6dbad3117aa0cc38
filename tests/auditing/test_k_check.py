"""The closed forms against the shuffling that they replace."""

import numpy as np
import pytest

from edf_audit.diagnosing.k_check import k_check
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.model.spec import MarginSpec, SmoothSpec


def check(columns, residuals):
    smooth = SmoothSpec("s", (MarginSpec(tuple(columns)),), (10,))
    return k_check(smooth, residuals, RowIndex({**columns, "y": residuals}, seed=0))


@pytest.mark.parametrize("dimensions", [1, 2])
def test_the_p_value_is_that_of_shuffled_residuals(dimensions):
    rng = np.random.default_rng(dimensions)
    points = rng.uniform(size=(150, dimensions))
    residuals = rng.normal(size=150) + 0.3 * np.sin(9 * points[:, 0])
    if dimensions == 1:
        order = points[:, 0].argsort()
        left, right = order[:-1], order[1:]
    else:
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        left, right = np.repeat(np.arange(150), 3), distances.argsort(axis=1)[:, 1:4].ravel()
    shuffled = rng.permuted(np.tile(residuals, (8000, 1)), axis=1)
    observed = np.mean((residuals[left] - residuals[right]) ** 2) / 2
    null = np.mean((shuffled[:, left] - shuffled[:, right]) ** 2, axis=1) / 2
    index, p_value = check({f"x{j}": points[:, j] for j in range(dimensions)}, residuals)
    assert index == pytest.approx(observed / np.mean(residuals**2))
    assert p_value == pytest.approx(np.mean(null < observed), abs=0.02)


def test_ties_get_the_mean_over_their_orders():
    rng = np.random.default_rng(0)
    x, residuals = rng.integers(0, 12, 60).astype(float), rng.normal(size=60)
    orders = [np.lexsort([rng.uniform(size=60), x]) for _ in range(4000)]
    expected = np.mean(np.diff(residuals[orders]) ** 2) / 2 / np.mean(residuals**2)
    assert check({"x": x}, residuals)[0] == pytest.approx(expected, abs=0.005)
