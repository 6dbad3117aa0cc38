"""Which of GCV's several minima is found, against the ones that mgcv_minima.R stores."""

import json
from pathlib import Path

import pytest

from edf_audit.fitting import Model
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

ANSWERS = json.loads(Path(__file__).with_name("mgcv_minima.json").read_text())


@pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: f"{answer['kind']} {answer['seed']}")
def test_the_minimum_is_mgcvs(answer):
    case = answer["case"]
    options = ReadOptions(data=answer["data"], family=case["family"], method=case["method"])
    loaded = load_formula(case["formula"], options)
    fit = Model(loaded.spec, loaded.frame).fit()
    assert fit.converged and fit.score < answer["score"] + 1e-5
    if answer["kind"] != "gaussian":  # there mgcv stops on the side of the deeper valley
        assert fit.edf == pytest.approx(answer["edf"], abs=0.1)
