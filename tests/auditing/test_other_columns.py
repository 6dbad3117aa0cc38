"""What the table has beside the model: a time that only it knows, and labels that are no groups."""

import numpy as np
import pandas as pd
import pytest

from edf_audit.diagnosing.dependence.bands import is_cut_from
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.model.frame import Factor
from studies.models import unrepaired
from tests.auditing.audits import audited, found, verdicts


def drifting(seed, volatility, rough=0.0):
    """A covariate and errors that both wander, the errors by steps whose size changes."""
    rng = np.random.default_rng(seed)
    x = np.cumsum(rng.normal(size=600))
    x = (x - x.min()) / np.ptp(x)
    sizes = np.exp(np.sin(np.linspace(0, 8, 600)) if volatility == "in time" else 2 * x)
    errors = np.cumsum(sizes * rng.normal(size=600))
    y = 3 * x**2 + rough * np.sin(50 * x) + 0.5 * errors / errors.std()
    return pd.DataFrame({"y": y, "x": x, "day": 1000 + 7 * np.arange(600)})


@pytest.mark.parametrize("volatility", ["in time", "with x"])
@pytest.mark.parametrize("columns", [["y", "x", "day"], ["y", "x"]])
def test_wandering_errors_of_changing_volatility_are_seldom_a_rough_curve_and_hide_none(volatility, columns):
    fine, small = (
        [
            verdicts(unrepaired("y ~ s(x)", drifting(seed, volatility, rough)[columns]))
            for seed in range(count)
        ]
        for rough, count in ((0, 10), (0.5, 2))
    )
    assert fine.count(["too_small"]) <= 1 and small == [["too_small"]] * 2


@pytest.mark.parametrize(("columns", "name"), [(["day"], "day"), ([], "the order of the rows")])
def test_a_spread_that_changes_in_time_is_not_put_down_to_the_covariate(columns, name):
    model = audited("y ~ s(x)", drifting(0, "in time", rough=0.5)[["y", "x", *columns]])
    assert f"-fold with {name}." in found(model, "unequal_variance")["evidence"]


def test_runs_that_no_remedy_mends_stay_among_the_faults_of_the_repaired_model():
    model = audited("y ~ s(x)", drifting(0, "in time", rough=0.5)[["y", "x"]])
    assert "clustering" in model["repaired"]["remaining"]
    assert "no longer" not in found(model, "clustering")["remedy"]


@pytest.mark.parametrize("digits", [0, 3])
def test_grades_that_were_cut_from_the_marks_get_no_random_intercept(digits):
    rng = np.random.default_rng(0)
    hours = rng.uniform(0, 20, 500)
    marks = 40 + 2 * hours + rng.normal(0, 8, 500)
    grades = [f"grade {band}" for band in np.clip(marks // 6, 5, 14)]
    model = audited("mark ~ s(hours)", {"mark": marks.round(digits), "hours": hours, "grade": grades})
    assert model["causes"] == [] and model["repaired"] is None


@pytest.mark.parametrize("response", ["normal", "count", "binary"])
@pytest.mark.parametrize("spread", [1, 5, 20])
@pytest.mark.parametrize(("count", "size"), [(8, 10), (8, 100), (60, 12)])
def test_real_groups_are_seldom_taken_for_bands_however_far_apart(response, spread, count, size):
    groups, mistaken = np.repeat(np.arange(count), size), 0
    for rng in map(np.random.default_rng, range(100)):
        y = spread * rng.normal(size=count)[groups] + rng.normal(size=len(groups))
        y = {"normal": y, "count": np.maximum(y.round(), 0), "binary": 1.0 * (y > 0)}[response]
        rows = RowIndex({"y": y, "group": Factor(groups, tuple(map(str, range(count))))}, 0)
        mistaken += is_cut_from(rows, "group", "y")
    assert mistaken < 5
