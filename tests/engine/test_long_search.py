"""The short cuts of the search on long tables, against the full search that is checked with mgcv."""

import numpy as np
import pytest
from pytest import approx

from edf_audit.engine import search
from edf_audit.engine.pirls import NearbySolution
from tests.fitting.simulated import model_of


@pytest.mark.parametrize("family", ["binomial()", 'binomial(link="probit")'])
def test_weights_that_hardly_move_are_kept_at_no_cost_in_edf(family, monkeypatch):
    rng = np.random.default_rng(3)
    x, z = rng.uniform(size=(2, 30_000))
    table = {"x": x, "z": z, "y": 1.0 * (rng.logistic(2 * np.sin(9 * x) + z * z) > 0)}
    model = model_of('y ~ s(x, bs="cr", k=20) + s(z, bs="cr")', table, family=family, method="REML")
    short = model.fit()
    monkeypatch.setattr(search, "_LONG", np.inf)
    full = model.fit(start=short.sp, near=short)
    assert isinstance(short.solution, NearbySolution) and not isinstance(full.solution, NearbySolution)
    assert short.edf == approx(full.edf, abs=0.006)
    assert short.score == approx(full.score, abs=1e-4)
