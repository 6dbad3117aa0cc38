"""Block elimination changes nothing that a fit reports, in awkward models too."""

import numpy as np
import pytest
from pytest import approx

from edf_audit.engine import groups
from edf_audit.engine.bordered import Bordered
from edf_audit.model.frame import take_rows
from tests.fitting.simulated import model_of

ROWS, LEVELS = 1200, 36
RNG = np.random.default_rng(0)
CODES, X = RNG.integers(0, LEVELS, ROWS), RNG.uniform(size=ROWS)
DATA = {
    "x": X,
    "y": np.sin(6 * X + RNG.normal(0, 0.5, LEVELS)[CODES]) + RNG.normal(0, 0.3, ROWS),
    "g": [f"g{code}" for code in CODES],
    "half": [f"h{code}" for code in RNG.integers(0, 2, ROWS)],
    "item": [f"i{code}" for code in RNG.integers(0, 9, ROWS)],
    "used": 1.0 * (CODES != 4),
}


def reported(formula, options):
    model = model_of(formula, DATA, **options)
    fit, some = model.fit(), take_rows(model.frame, np.arange(30))
    last = len(fit.edf) - 1
    numbers = [
        fit.edf,
        [fit.aic, fit.log_p(0), fit.log_p(last)],
        *fit.predict(some),
        *fit.smooth_values(last, some),
    ]
    return fit, np.concatenate(numbers)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ g + s(x, k=5) + s(x, by=g, k=7, id=1)", {"method": "GCV"}),
        ("y ~ g + s(x, by=g, k=7, sp=0.1)", {"method": "GCV"}),
        ("y ~ g * x + s(x, by=g, k=8, id=1)", {"weights": "used"}),
        ("y ~ 0 + s(x, g, bs='fs', k=10)", {"method": "ML"}),
        ("y ~ half + s(x, g, bs='fs', k=5, by=half) + s(item, bs='re')", {}),
        ("y ~ s(x) + s(g, item, bs='re') + s(g, item, x, bs='re')", {}),
    ],
)
def test_a_fit_is_the_dense_one(formula, options, monkeypatch):
    fit, numbers = reported(formula, options)
    assert isinstance(fit.estimate.optimum.evaluation.solution.gram, Bordered)
    monkeypatch.setattr(groups, "_OVERHEAD", np.inf)
    assert numbers == approx(reported(formula, options)[1], rel=1e-3, abs=2e-3)
