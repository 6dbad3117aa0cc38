"""What the table has beside the model: a time that only it knows, and labels that are no groups."""

import numpy as np
import pandas as pd
import pytest

from edf_audit.diagnosing.outcomes import are_bands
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


def test_bands_of_a_rate_are_no_groups():
    rng = np.random.default_rng(0)
    age, people = rng.uniform(40, 90, 1000), rng.integers(1000, 90_000, 1000)
    table = pd.DataFrame({"age": age, "people": people, "cases": rng.poisson(people * np.exp(age / 50 - 7))})
    table["band"] = pd.qcut(table.cases / people, 10).astype(str)
    assert audited("cases ~ s(age) + offset(log(people))", table, family="poisson")["causes"] == []


@pytest.mark.parametrize(
    ("formula", "options"),
    [("dead ~ s(age)", {"family": "binomial"}), ("time ~ s(age)", {"family": "cox.ph", "weights": "dead"})],
)
def test_the_cause_of_death_is_no_group(formula, options):
    rng = np.random.default_rng(0)
    age = rng.uniform(40, 90, 800)
    death, end = rng.exponential(np.exp((60 - age) / 20)), rng.exponential(1, 800)
    table = pd.DataFrame({"age": age, "time": np.minimum(death, end), "dead": 1 * (death < end)})
    table["cause"] = np.where(table.dead, rng.choice(list("abcdefghij"), 800), "alive")
    assert audited(formula, table, **options)["causes"] == []


def test_groups_that_separate_the_outcomes_get_no_intercepts_but_those_of_a_rare_event_do():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(size=1500), np.arange(1500) % 50
    table = pd.DataFrame({"x": x, "site": [f"site {each}" for each in site]})
    rare = rng.uniform(size=1500) < 1 / (1 + np.exp(4.5 - x - 2 * rng.normal(size=50)[site]))
    for y, mended in ((site < 20, False), (rare, True)):
        model = audited("y ~ s(x)", table.assign(y=1 * y), family="binomial")
        assert model["causes"] == ["clustering"] and ('"re"' in model["recommended"]) == mended


@pytest.mark.parametrize("response", ["normal", "count", "binary"])
@pytest.mark.parametrize("spread", [1, 5, 20])
@pytest.mark.parametrize(("count", "size"), [(8, 10), (8, 100), (60, 12)])
def test_real_groups_are_seldom_taken_for_bands_however_far_apart(response, spread, count, size):
    groups, mistaken = np.repeat(np.arange(count), size), 0
    for rng in map(np.random.default_rng, range(100)):
        y = spread * rng.normal(size=count)[groups] + rng.normal(size=len(groups))
        y = {"normal": y, "count": np.maximum(y.round(), 0), "binary": 1.0 * (y > 0)}[response]
        mistaken += are_bands(groups, *np.unique(y, return_inverse=True))
    assert mistaken < 5
