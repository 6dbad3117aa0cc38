"""The search for a family's shape, against a known truth."""

import numpy as np
import pytest
from pytest import approx

from tests.fitting.simulated import model_of


@pytest.mark.parametrize("seed", range(3))
def test_a_tweedie_power_leaves_the_bound_to_which_a_small_k_drove_it(seed):
    """A Poisson sum of gammas of shape 1/3 has power 1.75, if their number goes as the mean^¼."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=600)
    mean = np.exp(1.5 * np.sin(50 * x))
    events = 40 * mean**0.25
    table = {"x": x, "y": rng.gamma(rng.poisson(events) / 3, 3 * mean / events)}
    model = model_of('y ~ s(x, bs="cr")', table, family="tw()", method="REML")
    starved = model.fit()
    assert starved.family.theta > 1.98
    assert model.fit([(60,)], near=starved).family.theta == approx(1.75, abs=0.12)
