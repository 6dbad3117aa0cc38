"""Fits against those of gamm, gamm4 and bam, which make.R stores."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pytest import approx

from edf_audit import sources
from edf_audit.fitting import Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.formula.error_code import error_arguments
from edf_audit.formula.error_structures import read_errors
from edf_audit.formula.tree import deparse
from edf_audit.model.frame import take_rows
from edf_audit.model.options import ReadOptions
from tests.mixed.cases import CASES, HERE, loaded

LME_STOPS_SHORT = [("BodyWeight", 9), ("ChickWeight", 4)]  # of the highest peak, with a straight line
BAM_STOPS_SHORT = [("bam poisson", 5), ("bam nb", 5)]  # of the fixed point, when the mean fits badly
ONLY_SAVED = [("fs", 5), ("fs", 12)]  # rounding orients its unpenalised curves, and only a saved fit says how
FITS = {(name, fit["k"]): fit for name, case in CASES.items() for fit in case["fits"]}
SAVED = [name for name, case in CASES.items() if case["table"] == "simulated" and case["fitter"] != "bam"]


def fitted(name, k):
    model = loaded(name, k)
    fit = Model(model.spec, model.frame).fit()
    assert fit.converged
    return fit, *fit.predict(take_rows(model.frame, np.arange(3)))


@cache
def saved_models():
    return {model.name.split("$")[1]: model for model in sources.read(HERE / "models.rds", ReadOptions())}


def structure(errors):
    """Without the estimates. nlme changes the class of an AR(1) to suit its times, and repeats no group."""
    correlation, variance = errors.correlation, errors.variance
    if correlation:
        implied = errors.random[-1].groups if errors.random else ()
        correlation = replace(
            correlation,
            values=correlation.values if correlation.fixed else (),
            groups=tuple(name for name in correlation.groups if name not in implied),
            **({"kind": "ARMA", "p": 1} if correlation.kind == "AR1" else {}),
        )
    if variance:
        variance = replace(variance, values=tuple(each for each in variance.values if each.fixed))
    return correlation, variance, [replace(block, values=()) for block in errors.random], errors.function


@pytest.mark.parametrize(
    ("name", "k"), sorted(FITS.keys() - {*LME_STOPS_SHORT, *BAM_STOPS_SHORT, *ONLY_SAVED})
)
def test_a_table_gives_rs_fit(name, k):
    (fit, predicted, errors), answer = fitted(name, k), FITS[name, k]
    assert fit.edf == approx(answer["edf"], abs=0.1)
    assert (np.abs(predicted - answer["predicted"]) < 0.03 * np.array(answer["errors"])).all()
    assert errors == approx(answer["errors"], rel=0.04)
    assert fit.scale == approx(answer["scale"], rel=0.01)
    if answer["correlation"]:
        assert fit.spec.errors.correlation.values == approx(answer["correlation"], rel=0.02, abs=0.01)
    if fit.family.linear:
        assert -fit.score == approx(answer["log_likelihood"], abs=0.01)


@pytest.mark.parametrize(("name", "k"), LME_STOPS_SHORT)
def test_where_lme_differs_ours_has_the_higher_likelihood(name, k):
    assert -fitted(name, k)[0].score > FITS[name, k]["log_likelihood"] + 0.3


@pytest.mark.parametrize(("name", "k"), BAM_STOPS_SHORT)
def test_bam_is_near_the_fixed_point(name, k):
    (fit, predicted, _), answer = fitted(name, k), FITS[name, k]
    assert fit.edf == approx(answer["edf"], abs=0.3)
    assert (np.abs(predicted - answer["predicted"]) < 0.4 * np.array(answer["errors"])).all()


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_fit_is_read_with_its_structure_and_estimates(name):
    model, answer = saved_models()[name], CASES[name]["fits"][0]
    stored = model.spec.errors
    assert structure(stored) == structure(loaded(name, answer["k"]).spec.errors)
    if stored.correlation:
        assert stored.correlation.values == approx(answer["correlation"], rel=1e-5)
    fit = reproduce(Model(model.spec, model.frame), model.saved)
    assert fit.edf == approx(answer["edf"], abs=0.05)
    for ours, theirs in zip(fit.spec.errors.random, stored.random, strict=True):
        assert ours.values == approx(theirs.values, rel=0.03, abs=0.02)


@pytest.mark.parametrize("name", SAVED)
def test_code_has_the_structure_that_was_read(name):
    errors = saved_models()[name].spec.errors
    code = {key: deparse(node) for key, node in error_arguments(errors).items()}
    again = read_errors(*map(code.get, ("correlation", "random", "weights")))
    assert structure(again) == structure(errors)


def test_a_fit_that_lme_left_unfinished_is_reproduced_as_it_is():
    model = saved_models()["AR1"]
    stuck = replace(model.spec.errors.correlation, values=(0.1,))
    spec = replace(model.spec, errors=replace(model.spec.errors, correlation=stuck))
    held = replace(spec, errors=replace(spec.errors, correlation=replace(stuck, fixed=True)))
    predictor = Model(held, model.frame).fit(sp=model.saved.sp).linear_predictor
    fit = reproduce(Model(spec, model.frame), replace(model.saved, linear_predictor=predictor))
    assert fit.spec.errors.correlation.values == approx([0.1])
