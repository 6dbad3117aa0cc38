"""What a larger basis gains."""

import numpy as np

from studies.models import unrepaired


def test_a_scale_that_the_missed_curve_inflates_does_not_hide_it():
    """The curve has eight cycles, and 20 times the variance of the noise."""
    x = np.linspace(0, 1, 80)
    y = np.sin(50 * x**2) + np.random.default_rng(1).normal(0, 0.15, 80)
    assert unrepaired("y ~ s(x)", {"x": x, "y": y})["terms"][0]["verdict"] == "too_small"
