"""Where groups differ in a covariate and in more, the effect within them is kept apart from that between."""

import numpy as np
import pandas as pd
import pytest

import edf_audit
from edf_audit.fitting.left_out import marginal_precision
from studies.models import bind

WITHIN, GROUPS, EACH = 1.0, 60, 8


def panel(between, seed=0):
    rng, farm = np.random.default_rng(seed), np.repeat(np.arange(GROUPS), EACH)
    level = rng.normal(size=GROUPS)[farm]
    table = pd.DataFrame({"farm": [f"f{each}" for each in farm], "x": rng.uniform(size=len(farm))})
    table["dose"] = level + 0.5 * rng.normal(size=len(farm))
    mean = table.groupby("farm")["dose"].transform("mean")
    table["truth"] = np.sin(4 * table.x) + WITHIN * table.dose + (between - WITHIN) * mean
    errors = 0.5 * rng.normal(size=GROUPS)[farm] + 0.4 * rng.normal(size=len(farm))
    return table.assign(y=table.truth + errors)


def audited(table):
    result = edf_audit.audit("y ~ dose + s(x)", data=table.drop(columns="truth"))
    return result, [change["kind"] for change in result.to_dict()["models"][0]["repaired"]["changes"]]


@pytest.fixture(scope="module")
def confounded():
    return audited(panel(between=-1))


def test_the_coefficient_is_the_effect_within_groups(confounded):
    result, kinds = confounded
    assert kinds == ["random_effect", "group_means"]
    coefficients = result.repaired().coefficients
    for name, truth in (("dose", WITHIN), ("mean_dose", -1 - WITHIN)):
        estimate, se = coefficients[name]
        assert abs(estimate - truth) < 3 * se < 0.35
    assert "ave(dose, farm)" in result.to_dict()["models"][0]["recommended"]


def test_new_groups_are_predicted_from_their_own_rows(confounded):
    new = panel(between=-1, seed=1).assign(farm=lambda table: "new " + table.farm)
    assert np.std(confounded[0].repaired().predict(new) - new.truth) < 0.2


def test_a_known_group_keeps_its_mean_whichever_rows_are_asked_for(confounded):
    model, table = confounded[0].repaired(), panel(between=-1)
    assert model.predict(table.iloc[::EACH]) == pytest.approx(model.predict(table)[::EACH])


def test_a_row_without_a_group_is_one_of_an_average_group(confounded):
    model, rows = confounded[0].repaired(), pd.DataFrame({"x": 0.5, "dose": [0.0, 1.0, 1.0]})
    predicted = model.predict(rows)
    assert predicted[1] - predicted[0] == pytest.approx(model.coefficients["dose"][0])
    assert model.predict(rows.assign(farm=[None, None, "f9"]))[:2] == pytest.approx(predicted[:2])


def test_no_mean_is_added_where_the_two_effects_agree():
    assert audited(panel(between=WITHIN))[1] == ["random_effect"]


def test_the_marginal_precision_is_the_inverse_of_the_mixed_model_covariance():
    table = panel(between=0).iloc[: 10 * EACH]
    fit = bind('y ~ s(farm, bs="re") - 1', table).fit(sp=[[2.0]])
    same = (table.farm.to_numpy()[:, None] == table.farm.to_numpy()).astype(float)
    expected = np.linalg.solve(np.eye(len(table)) + same / 2, table.dose)
    assert marginal_precision(fit)(table.dose.to_numpy()) == pytest.approx(expected)
