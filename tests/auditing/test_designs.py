"""Designs as users lay them out, with a smooth truth, so that any call for a larger k is wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import edf_audit


def wandering(rng, rho, shape):
    return np.sqrt(1 - rho**2) * lfilter([1], [1, -rho], rng.normal(size=shape)).ravel()


def audited(formula, table, **keywords):
    (record,) = edf_audit.audit(formula, data=table.sample(frac=1, random_state=0), **keywords).to_dict()[
        "models"
    ]
    assert "too_small" not in [term["verdict"] for term in record["terms"]]
    return record


@pytest.mark.parametrize("sites", [1, 3])
def test_a_series_with_no_column_for_time_is_ordered_by_year_and_week(sites):
    table = pd.MultiIndex.from_product(
        [list("abc")[:sites], range(2005, 2017), range(52)], names=["site", "year", "week"]
    ).to_frame(index=False)
    errors = wandering(np.random.default_rng(0), 0.7, (sites, len(table) // sites))
    table["y"] = np.cos(2 * np.pi * table["week"] / 52) + 0.05 * table["year"] + 0.6 * errors
    record = audited("y ~ s(week) + s(year)" + " + site" * (sites > 1), table)
    assert record["causes"] == ["autocorrelation"]
    assert f"order({'site, ' * (sites > 1)}year, week)" in record["recommended"]
    assert float(record["recommended"].split("rho = ")[1].split(",")[0]) == pytest.approx(0.7, abs=0.07)


def test_words_that_cross_each_subjects_series_are_not_a_curve_of_their_frequency():
    rng = np.random.default_rng(0)
    word = np.concatenate([rng.permutation(40) for _ in range(24)])
    subject, frequency = np.arange(960) // 80, rng.normal(size=40)[word]
    table = pd.DataFrame({"trial": np.arange(960) % 80, "frequency": frequency, "subject": subject})
    table["word"] = [f"word {code}" for code in word]
    shared = rng.normal(size=12)[subject] + 0.45 * rng.normal(size=40)[word]
    table["y"] = 0.3 * frequency + shared + wandering(rng, 0.4, (12, 80))
    record = audited('y ~ s(frequency) + s(trial) + s(subject, bs="re")', table, factors=["subject"])
    assert record["causes"] == ["autocorrelation", "clustering"]
    assert "factor(word)" in record["recommended"] and "order(subject, trial)" in record["recommended"]
