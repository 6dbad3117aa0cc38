"""The scoring set holds the truths that it claims, and the table counts them as it says."""

import numpy as np
import pandas as pd
import pytest

from simulations import verdicts
from simulations.scoring.curves import SCORING, TUNING
from simulations.scoring.data import Sample, data_set
from simulations.scoring.refits import aic_fall, harm
from simulations.scoring.responses import Response
from simulations.scoring.smooths import Smooth
from studies.models import audited, unrepaired


def test_tuning_and_scoring_share_no_curve_and_no_seed():
    assert not TUNING.shapes.keys() & SCORING.shapes.keys()
    first, again = (data_set("weak-cycle", 0).table for _ in range(2))
    assert first.equals(again)
    assert not np.isin(data_set("weak-cycle", 0, scoring=True).truth, data_set("weak-cycle", 0).truth).all()


@pytest.mark.parametrize(("name", "method"), [("count", "GCV"), ("tweedie", "REML")])
def test_a_response_has_the_stated_noise_on_the_log_scale(name, method):
    rng = np.random.default_rng(0)
    response = Response.draw(rng, name, method, dependent=False)
    y = response.columns(rng, np.zeros(100_000))["y"]
    assert y.std() / y.mean() == pytest.approx(response.noise, rel=0.02)


@pytest.mark.parametrize(
    ("frequency", "least", "most"), [(3, 0.7, verdicts.UNHARMED), (80, verdicts.HARMED, 9)]
)
def test_a_cycle_that_reml_smooths_away_counts_as_harm(frequency, least, most):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=300)
    truth = 2.2 * x + 0.8 * np.sin(frequency * x)
    table = pd.DataFrame({"x": x, "y": truth + rng.normal(size=300)})
    sample = Sample(table, "y ~ s(x, bs='cr')", {}, Smooth("1-D", "s(x, bs='cr')", 1), truth, {})
    assert least < harm(sample) < most
    assert aic_fall(sample) < 6


def test_the_scored_verdicts_are_those_that_users_get():
    time = np.arange(150)
    table = pd.DataFrame({"t": time, "y": np.sin(time / 4) + np.random.default_rng(0).normal(0, 0.5, 150)})
    public, scored = (run("y ~ s(t)", table, time="t", method="GCV") for run in (audited, unrepaired))
    assert scored["options"] == public["options"]
    for name in ("verdict", "reason_code", "gain", "flag", "k_check_p"):
        assert scored["terms"][0][name] == pytest.approx(public["terms"][0][name])


def test_the_table_splits_data_sets_without_a_fault_by_harm():
    rows = pd.DataFrame(
        [
            ("no-fault", 3.0, "too_small", 9.0),
            ("weak-cycle", 2.0, "adequate", 0.0),
            ("no-fault", 1.2, "unresolved", 0.0),
            ("no-fault", 1.0, "understated", 0.0),
            ("ar1/fine", np.nan, "failed", np.nan),
        ],
        columns=["scenario", "harm", "verdict", "aic_fall"],
    ).assign(k_check_flag=False, ratio_flag=True)
    table = verdicts.table(rows).set_index("truth")
    assert table.data_sets.tolist() == [2, 1, 1, 1, 1]
    assert table.ours["harmed"] == table.aic["harmed"] == 0.5
    assert table.ours["harmed, weak cycles only"] == 0
    assert table.unresolved["in-between"] == table.cleared["unharmed"] == table.failed["ar1/fine"] == 1
