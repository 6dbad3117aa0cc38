"""A model that is not refitted still gets k.check. The models and answers are from make_unrefitted.R."""

from dataclasses import replace
from functools import cache

import pandas as pd
import pytest

import edf_audit
from edf_audit.auditing.run import audit_model
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.sources import read
from tests.formula.samples import R_FILES

INDICES = pd.read_csv(R_FILES / "unrefitted.csv").groupby("ind")["values"].apply(list).to_dict()


@cache
def records():
    models = edf_audit.audit(R_FILES / "unrefitted.RData").to_dict()["models"]
    return {model["name"].partition("$")[2]: model for model in models}


@pytest.mark.parametrize("name", INDICES)
def test_the_k_index_is_mgcvs(name):
    terms = records()[name]["terms"]
    assert records()[name]["reproduced"] is None
    assert [term["k_index"] for term in terms] == pytest.approx(INDICES[name], abs=0.01)


@pytest.mark.parametrize("name", ["penalised", "scam", "qgam"])
def test_the_starved_smooth_is_found(name):
    assert records()[name]["terms"][0]["k_check_p"] < 0.001


def test_other_packages_get_their_own_code():
    assert 'scam::scam(count ~ s(x, k = 10) + s(z, bs = "mpi", k = 10)' in records()["scam"]["next_step"]
    assert "family = fit$family, data = fit$model" in records()["qgam"]["next_step"]


def test_a_fit_that_the_guard_refuses_gets_the_same_check_as_a_refit():
    (model,) = read(R_FILES / "gaps.rds", ReadOptions())
    misread = replace(model, saved=replace(model.saved, linear_predictor=model.saved.linear_predictor + 1))
    refused, refitted = (audit_model(each, AuditOptions(refit=False)) for each in (misread, model))
    assert refused.reproduced is False
    for ours, theirs in zip(refused.terms, refitted.terms, strict=True):
        assert ours.k_check.index == pytest.approx(theirs.k_check.index, abs=1e-3)
