"""Series that were averaged or filled in before they were modelled."""

import numpy as np
import pandas as pd
import pytest

from studies.models import unrepaired
from tests.auditing.audits import audited, found, verdicts
from tests.auditing.situations import gentle

DAY = np.arange(700)
CURVES = {"adequate": gentle(DAY / 700), "too_small": gentle(DAY / 700) + np.sin(DAY / 14)}


def measured(curve, seed):
    return pd.Series(curve + np.random.default_rng(seed).normal(0, 0.4, len(curve)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("window", [3, 7, 12])
def test_a_rolling_mean_is_no_rough_curve_and_hides_none(window, seed):
    fine, small = (
        unrepaired("y ~ s(day)", {"day": DAY, "y": measured(curve, seed).rolling(window).mean().round(3)})
        for curve in CURVES.values()
    )
    assert verdicts(fine) != ["too_small"] == verdicts(small)
    assert f"rolling mean of {window} values" in found(fine, "autocorrelation")["evidence"]


def test_the_repair_of_a_rolling_mean_keeps_k():
    model = audited("y ~ s(day)", {"day": DAY, "y": measured(CURVES["adequate"], 0).rolling(7).mean()})
    assert [change["kind"] for change in model["repaired"]["changes"]] == ["correlation"]


@pytest.mark.parametrize("verdict", CURVES)
@pytest.mark.parametrize("fill", [pd.Series.interpolate, pd.Series.ffill])
@pytest.mark.parametrize("regular", [True, False])
def test_values_that_were_filled_in_are_named_and_left_out(verdict, fill, regular):
    kept = DAY % 5 == 0 if regular else np.random.default_rng(0).uniform(size=700) < 0.25
    kept[[0, -1]] = True
    model = unrepaired(
        "y ~ s(day)", {"day": DAY, "y": fill(measured(CURVES[verdict], 1).where(kept)).round(4)}
    )
    assert verdicts(model) == [verdict] and model["causes"] == ["repeated_rows"]
    assert len({*found(model, "repeated_rows")["rows"]} ^ {*DAY[~kept]}) <= 3


def test_a_filled_panel_gets_the_standard_error_of_the_values_that_were_measured():
    table = pd.DataFrame({"day": np.tile(DAY[:351], 4), "site": np.repeat(list("abcd"), 351)})
    table["y"] = measured(gentle(table.day / 351), 0).where(table.day % 7 == 0)
    true = audited("y ~ site + s(day)", table.dropna())["coefficients"][1]["se"]
    repaired = audited("y ~ site + s(day)", table.assign(y=table.y.interpolate()))["repaired"]
    assert repaired["coefficients"][1]["se"] == pytest.approx(true, rel=0.05)


@pytest.mark.parametrize(
    "response",
    [
        lambda rng: np.maximum(3 * np.sin(DAY / 30) + rng.normal(size=700), 0),
        lambda rng: rng.poisson(np.exp(2 + 4 * np.sin(DAY / 30))),
        lambda rng: np.round(30 * np.sin(DAY / 60) + rng.normal(0, 0.4, 700)),
        lambda rng: np.abs(DAY - 300.0),
    ],
    ids=["dry spells", "counts from none to hundreds", "coarse rounding", "straight lines"],
)
def test_values_that_repeat_by_nature_were_not_filled_in(response):
    model = unrepaired("y ~ s(day)", {"day": DAY, "y": response(np.random.default_rng(0))})
    assert found(model, "repeated_rows")["status"] == "not_found"
