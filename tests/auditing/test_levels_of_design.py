"""Errors that belong to a level above the model's rows and groups: a region, a year or a place."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.repairs.data import simulate
from studies.models import unrepaired
from tests.auditing.audits import audited, found


def plots_in_regions(seed, between):
    rng = np.random.default_rng(seed)
    region, plot = np.repeat(np.arange(20), 40), np.repeat(np.arange(100), 8)
    table = pd.DataFrame({"z": rng.uniform(size=800), "treated": region % 2})
    errors = (
        between * rng.normal(size=20)[region] + 0.3 * rng.normal(size=100)[plot] + rng.normal(0, 0.4, 800)
    )
    table["y"] = np.sin(4 * table.z) + 0.2 * table.treated + errors
    return table.assign(region=[f"r{each}" for each in region], plot=[f"p{each}" for each in plot])


def error_of(model, name):
    return next(each["se"] for each in model["repaired"]["coefficients"] if each["name"] == name)


@pytest.mark.parametrize(
    ("terms", "options"),
    [("", {}), (' + s(plot, bs="re")', {}), ("", {"random": "list(plot = ~ 1)"})],
)
def test_a_treatment_of_whole_regions_gets_the_error_of_their_means(terms, options):
    table = plots_in_regions(0, 0.4)
    model = audited(f"y ~ treated + s(z){terms}", table, **options)
    means = (table.y - np.sin(4 * table.z)).groupby([table.treated, table.region]).mean()
    assert error_of(model, "treated") == pytest.approx(
        np.sqrt(means.groupby("treated").var().sum() / 10), rel=0.1
    )
    assert model["repaired"]["remaining"] == []


def test_regions_that_do_not_differ_are_not_reported():
    models = (unrepaired('y ~ treated + s(z) + s(plot, bs="re")', plots_in_regions(s, 0)) for s in range(20))
    assert sum("clustering" in model["causes"] for model in models) <= 1


def test_a_yearly_covariate_is_seldom_credited_with_the_effects_of_a_few_years():
    year, verdicts = np.tile(np.arange(18), 30), []
    for rng in map(np.random.default_rng, range(12)):
        index = rng.normal(size=18)
        y = np.sin(year / 5) + 0.3 * rng.normal(size=18)[year] + rng.normal(0, 0.4, 540)
        table = pd.DataFrame({"y": y, "year": 2000 + year, "index": index[year]})
        verdicts.append(unrepaired("y ~ index + s(year)", table)["terms"][0]["verdict"])
    assert verdicts.count("too_small") <= 3


def test_a_field_over_the_tables_coordinates_is_found_for_a_linear_effect_that_follows_them():
    rng = np.random.default_rng(0)
    places = rng.uniform(size=(500, 2))
    root = np.linalg.cholesky(np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 0.1))
    soil, field = (root @ rng.normal(size=(500, 2))).T
    table = pd.DataFrame({"soil": soil, "z": rng.uniform(size=500), "a": places[:, 0], "b": places[:, 1]})
    table["y"] = table.z**2 + 0.5 * field + rng.normal(0, 0.3, 500)
    model = audited("y ~ soil + s(z)", table)
    assert "close in a and b" in found(model, "spatial_correlation")["evidence"]
    assert 's(a, b, bs = "gp"' in model["recommended"]


def test_rows_that_only_share_a_value_are_groups_and_no_series():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(size=150), np.repeat(np.arange(150), 6)
    y = np.sin(3 * x[site]) + rng.normal(size=150)[site] + rng.normal(size=900)
    assert audited("y ~ s(x)", {"y": y, "x": x[site]}, time="x")["causes"] == ["clustering"]


@pytest.mark.parametrize("hints", [{}, {"space": ["east", "north"]}])
def test_a_field_that_the_sites_own_effects_take_up_is_found(hints):
    cases = [simulate("sites in a field", seed) for seed in range(0, 12, 2)]
    causes = [unrepaired(case.formula, case.table, **hints)["causes"] for case in cases]
    assert sum("spatial_correlation" in each for each in causes) >= 4


def test_sites_whose_effects_are_independent_are_in_no_field():
    rng, table = np.random.default_rng(0), simulate("sites in a field", 0).table
    tables = (table.assign(y=rng.normal(size=100).repeat(4) + rng.normal(size=400)) for _ in range(12))
    assert not any(unrepaired('y ~ dose + s(x) + s(site, bs="re")', each)["causes"] for each in tables)


def test_numbered_pairs_are_groups():
    rng, pair = np.random.default_rng(0), np.repeat(np.arange(200), 2)
    x = rng.uniform(size=400)
    table = pd.DataFrame({"y": x**2 + rng.normal(size=200)[pair] + rng.normal(size=400), "x": x, "n": pair})
    assert "share n have" in found(unrepaired("y ~ s(x)", table), "clustering")["evidence"]
