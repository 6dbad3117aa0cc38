"""The extended and general families against mgcv's stored answers, at two k, on simulated and real data."""

import lzma

import numpy as np
import pytest
from pytest import approx

from edf_audit.fitting import Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.load import load_mgcv
from tests.likelihoods.cases import CASES, HERE, fitted

# mgcv ends elsewhere: twlss by Fellner-Schall updates, which leave out a part of the gradient, and ziplss at
# k = 16 in a shallower valley.
ELSEWHERE = [
    index
    for index, case in enumerate(CASES)
    if case["data"] == "MASS::epil"
    and ("twlss" in case["family"] or "ziplss" in case["family"] and "k=16" in case["formula"])
]
SAVED = load_mgcv(lzma.decompress((HERE / "saved.RData").read_bytes()), "saved", ReadOptions())


def each(indices):
    return pytest.mark.parametrize("index", indices, ids=lambda i: f"{i}-{CASES[i]['family'].split('(')[0]}")


def of_families(*names):
    return each(
        [i for i, case in enumerate(CASES) if case["family"].startswith(names) and i not in ELSEWHERE]
    )


@of_families("")
def test_edf_tests_and_predictions(index):
    case, (model, fit) = CASES[index], fitted(index)
    assert fit.converged
    assert [smooth.label for smooth in fit.spec.smooths] == case["labels"]
    assert fit.edf == approx(case["edf"], abs=0.03)
    p_values = [np.exp(fit.log_p(j)) for j in range(len(fit.edf))]
    assert p_values == approx(case["p"], rel=0.05, abs=1e-6)
    names, estimates, errors = zip(*fit.parametric(), strict=True) if case["names"] else ((), (), ())
    assert list(names) == case["names"]
    assert np.abs(np.subtract(estimates, case["estimates"]) / errors).max(initial=0) < 0.01
    assert errors == approx(case["errors"], rel=0.01)
    predictions = np.array([fit.predict(model.frame, j) for j in range(len(case["first_row"]))])[:, :, 0]
    assert predictions[:, 0] == approx(case["first_row"], abs=0.005)
    assert predictions[:, 1] == approx(case["first_errors"], rel=0.01)


@of_families("")
def test_likelihood_and_aic(index):
    case, (model, fit) = CASES[index], fitted(index)
    extra = np.sum(model.response == 0) if "multinom" in case["family"] else 0  # mgcv adds 1 for each
    scales = case["method"] == "fREML"  # bam's logLik counts a scale that its AIC does not
    assert fit.log_likelihood + extra + scales == approx(case["log_likelihood"], abs=0.03)
    assert fit.held_out(model.frame)[0].sum() == approx(fit.log_likelihood, abs=0.01)
    if "twlss" not in case["family"]:  # for which mgcv makes no correction for uncertain λ
        assert fit.aic - 2 * extra == approx(case["aic"], abs=0.5)


@of_families("scat", "ocat", "gaulss", "gammals", "ziplss", "multinom", "twlss")
def test_deviance_residuals(index):
    gap = 0.01 if CASES[index]["method"] == "fREML" else 0.005
    assert fitted(index)[1].deviance_residuals[:6] == approx(CASES[index]["residuals"], abs=gap)


@each(ELSEWHERE)
def test_where_edf_differs_ours_is_the_better_optimum(index):
    case, (model, fit) = CASES[index], fitted(index)
    theirs = model.fit(sp=[[value] for value in case["sp"]])
    assert theirs.edf == approx(case["edf"], abs=0.01)
    assert theirs.score == approx(case["score"], abs=0.001)
    assert fit.converged and fit.score < case["score"] - 0.005


@pytest.mark.parametrize("loaded", SAVED, ids=lambda loaded: loaded.summary.family)
def test_a_saved_fit_is_reproduced(loaded):
    assert loaded.saved.linear_predictor is not None
    fit = reproduce(Model(loaded.spec, loaded.frame), loaded.saved)
    assert fit.edf == approx([term.edf for term in loaded.summary.terms], abs=0.03)
    from_formula = fitted(int(loaded.name.rpartition("$")[2]) - 1)[0].spec
    assert (loaded.spec.family.name, loaded.spec.later) == (from_formula.family.name, from_formula.later)
    assert loaded.spec.family.settings == from_formula.family.settings
