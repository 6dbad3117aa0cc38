"""Each further kind of smooth against the fits that mgcv_kinds.R stores, from a formula and from a file."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from edf_audit.fitting import Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from edf_audit.sources.mgcv.from_formula import load_formula
from tests.bases.tables import named_table

HERE = Path(__file__).parent
CASES = {
    re.sub(r"list\(nb=.*\)\)", "map", case["formula"]) + " selected" * case["select"]: case
    for case in json.loads((HERE / "mgcv_kinds.json").read_text())
}
# From its own start, our search ends in a local optimum that is worse than mgcv's.
TWO_OPTIMA = (
    "y ~ t2(x, w, k=4, bs=c('tp', 'ps'), full=TRUE)",
    "weight ~ s(Time, k=5) + s(Time, Diet, bs='sz', k=5)",
)
FILES = {case["file"]: case for case in CASES.values() if case["file"]}


@cache
def from_formula(name):
    case = CASES[name]
    options = ReadOptions(data=named_table(case["table"]), method=case["method"], select=case["select"])
    loaded = load_formula(case["formula"], options)
    return case, Model(loaded.spec, loaded.frame)


@cache
def saved_models():
    return {model.name.split("$")[-1]: model for model in read(HERE / "mgcv_kinds.rds", ReadOptions())}


def by_smooth(model, values):
    values = iter(values)
    terms = model.designer.design(model.spec.sizes).smooths
    split = [[next(values) for _ in term.penalties.T] for term in terms]
    assert next(values, None) is None
    return split


@pytest.mark.parametrize("name", CASES)
def test_mgcvs_sp_gives_its_edf_and_its_intercept(name):
    case, model = from_formula(name)
    fit = model.fit(sp=by_smooth(model, case["sp"]))
    np.testing.assert_allclose(fit.edf, case["edf"], atol=2e-3)
    if "(Intercept)" not in fit.design.incidental:
        assert fit.parametric()[0][1] == pytest.approx(case["intercept"], rel=1e-3, abs=1e-3)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xfail) if name in TWO_OPTIMA else name for name in CASES]
)
def test_the_search_finds_mgcvs_optimum_or_a_better_one(name):
    case, model = from_formula(name)
    fit = model.fit()
    if not np.allclose(fit.edf, case["edf"], atol=0.05, rtol=0):
        assert fit.score < model.fit(sp=by_smooth(model, case["sp"])).score


@pytest.mark.parametrize("name", FILES)
def test_a_saved_model_is_reproduced(name):
    loaded = saved_models()[name]
    assert loaded.obstacle is None
    fit = reproduce(Model(loaded.spec, loaded.frame), loaded.saved)
    np.testing.assert_allclose(fit.edf, FILES[name]["edf"], atol=0.05)
    written = from_formula(next(key for key, case in CASES.items() if case["file"] == name))[1].spec
    assert [(s.label, s.k) for s in loaded.spec.smooths] == [(s.label, s.k) for s in written.smooths]
    assert [smooth.k for smooth in loaded.spec.smooths] == [term.k for term in loaded.summary.terms]
