"""Terms that the mean lacks, and that a large basis or correlated errors would otherwise stand in for."""

import numpy as np
import pandas as pd
import pytest

import edf_audit


def record_of(formula, table, **keywords):
    return edf_audit.audit(formula, data=table, **keywords).to_dict()["models"][0]


def kinds(record):
    return [change["kind"] for change in (record["repaired"] or {}).get("changes", ())]


def se_of(name, model):
    return next(each["se"] for each in model["coefficients"] if each["name"].startswith(name))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_curves_by_a_factor_that_has_no_term_get_one_and_no_larger_k(rng, family):
    level, x = rng.integers(3, size=600), rng.uniform(size=600)
    mean = np.sin(5 * x) + 1.5 * level
    y = rng.normal(mean, 0.3) if family == "gaussian" else rng.poisson(np.exp(mean))
    table = pd.DataFrame({"x": x, "g": np.array(list("abc"))[level], "y": y})
    record = record_of("y ~ s(x, by=g)", table, family=family)
    assert record["causes"] == ["missing_main_effect"]
    assert "too_small" not in [term["verdict"] for term in record["terms"]]
    heights = [each["estimate"] for each in record["repaired"]["coefficients"][1:]]
    assert heights == pytest.approx([1.5, 3], abs=0.15)
    assert not record_of("y ~ g + s(x, by=g)", table, family=family)["causes"]


def test_levels_of_one_height_need_no_term(rng):
    table = pd.DataFrame({"x": rng.uniform(size=600), "g": rng.choice(list("abc"), 600)})
    assert not record_of("y ~ s(x, by=g)", table.assign(y=rng.normal(np.sin(5 * table["x"]), 0.3)))["causes"]


@pytest.fixture
def subjects(rng):
    subject = np.repeat(np.arange(30), 40)
    table = pd.DataFrame({"x": rng.uniform(size=1200), "subject": [f"s{each}" for each in subject]})
    table["y"] = np.sin(3 * table["x"]) + rng.normal(size=30)[subject] + rng.normal(0, 0.5, 1200)
    return table, rng.normal(0, 0.6, 30), subject


@pytest.mark.parametrize("centre", [0, 2000, None])
def test_an_effect_that_differs_between_subjects_gets_the_standard_error_of_their_mean(rng, subjects, centre):
    table, slopes, subject = subjects
    dose = rng.integers(2, size=1200) - 0.5 if centre is None else rng.normal(size=1200)
    table["dose"] = np.where(dose > 0, "high", "low") if centre is None else centre + dose
    formula = 'y ~ dose + s(x) + s(subject, bs="re")'
    assert not record_of(formula, table)["causes"]
    record = record_of(formula, table.assign(y=table["y"] + slopes[subject] * dose))
    assert record["causes"] == ["clustering"] and "random_effect" in kinds(record)
    assert se_of("dose", record) < 0.05
    assert se_of("dose", record["repaired"]) == pytest.approx(slopes.std(ddof=1) / 30**0.5, rel=0.15)


def test_slopes_that_a_repair_adds_are_zero_for_a_new_subject(subjects):
    table, slopes, subject = subjects
    table["y"] += 3 * slopes[subject] * (table["x"] - 0.5)
    result = edf_audit.audit("y ~ s(x)", data=table)
    assert "random slope along x" in result.to_dict()["models"][0]["recommended"]
    x = np.array([0.1, 0.9])
    new, known = (result.repaired().predict({"x": x, "subject": [name] * 2}) for name in ("new", "s0"))
    assert new == pytest.approx(result.repaired().predict({"x": x}))
    assert np.diff(known - new)[0] == pytest.approx(2.4 * (slopes[0] - slopes.mean()), abs=0.5)


def test_levels_with_curves_of_their_own_are_not_told_to_add_the_intercepts_that_they_have(rng):
    level, x = rng.integers(3, size=600), rng.uniform(size=600)
    y = np.sin(5 * x + 2 * level) + rng.normal(0, 0.3, 600)
    record = record_of("y ~ g + s(x)", pd.DataFrame({"x": x, "g": np.array(list("abc"))[level], "y": y}))
    assert 'bs = "fs"' in record["recommended"]


def test_the_unexposed_get_a_term_of_their_own(rng):
    x = rng.integers(2, size=900) * rng.gamma(2, size=900)
    table = pd.DataFrame({"x": x, "y": rng.normal(1.0 * (x > 0) + 0.2 * x, 0.5)})
    result = edf_audit.audit("y ~ s(x)", data=table)
    assert kinds(result.to_dict()["models"][0]) == ["indicator"]
    assert result.repaired().predict({"x": [0, 0.01, 2]}) == pytest.approx([0, 1, 1.4], abs=0.15)


@pytest.mark.parametrize("response", ["binary", "censored"])
def test_a_response_that_piles_up_at_a_bound_gets_no_density_that_could_shrink_onto_it(rng, response):
    x = rng.uniform(size=800)
    latent = 2 * np.sin(6 * x) + rng.normal(0, 0.5, 800)
    table = pd.DataFrame({"x": x, "y": 1.0 * (latent > 0) if response == "binary" else np.maximum(latent, 0)})
    record = record_of("y ~ s(x)", table)
    assert "unequal_variance" in record["causes"]
    assert (record["repaired"] or {}).get("family") not in ("gaulss", "scat")


@pytest.mark.parametrize(("shape", "family"), [(1e9, "poisson"), (3, "nb")])
def test_counts_keep_their_family_if_their_groups_hold_all_the_excess(rng, shape, family):
    site, x = np.repeat(np.arange(30), 30), rng.uniform(size=900)
    mean = np.exp(1 + np.sin(3 * x) + rng.normal(0, 0.6, 30)[site]) * rng.gamma(shape, 1 / shape, 900)
    table = pd.DataFrame({"x": x, "site": [f"s{each}" for each in site], "y": rng.poisson(mean)})
    record = record_of("y ~ s(x)", table, family="poisson")
    assert {"overdispersion", "clustering"} <= set(record["causes"])
    assert record["repaired"]["family"] == family and "random_effect" in kinds(record)
    assert ("family" in kinds(record)) == (family == "nb")


def test_an_ordinal_model_that_the_repair_makes_wide_is_handed_to_bam():
    rng, rater = np.random.default_rng(0), np.repeat(np.arange(300), 5)
    x = rng.uniform(size=1500)
    grade = 1 + np.digitize(2 * x + 2 * rng.normal(size=300)[rater] + rng.logistic(size=1500), [0, 2])
    table = {"grade": grade, "x": x, "rater": [f"r{each}" for each in rater]}
    (record,) = edf_audit.audit("grade ~ s(x)", data=table, family="ocat(R=3)").to_dict()["models"]
    assert record["recommended"].splitlines()[-1].startswith("bam(")
