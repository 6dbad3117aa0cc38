"""Fits against mgcv's converged answers, which mgcv_fits.R stores."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from edf_audit.model.frame import take_rows
from tests.fitting.simulated import model_of

ANSWERS = json.loads(Path(__file__).with_name("mgcv_fits.json").read_text())
NEW_VALUES = {"x": np.array([0.13, 0.5, 0.77, 1.05]), "z": np.array([0.9, 0.31, 0.02, 0.6])}


def answers(keep):
    kept = [answer for answer in ANSWERS if keep(answer["case"])]
    names = [" ".join(map(str, answer["case"].values())) for answer in kept]
    return pytest.mark.parametrize("answer", kept, ids=names)


def zero_weights(case):
    return case.get("weights") == "some"


def fitted(answer):
    model = model_of(**{key: value for key, value in answer["case"].items() if key != "engine"})
    fit = model.fit()
    assert fit.converged
    return fit, *fit.predict(take_rows(model.frame, np.arange(4)) | NEW_VALUES)


def check_estimates(fit, predicted, answer):
    assert fit.edf == approx(answer["edf"], abs=0.01)
    assert fit.reference_df == approx(answer["reference_df"], abs=0.012)
    assert (np.abs(predicted - answer["predicted"]) < 0.01 * np.array(answer["predicted_errors"])).all()
    estimates = {name: estimate for name, estimate, _ in fit.parametric()}
    expected = zip(answer["names"], answer["estimates"], answer["errors"], strict=True)
    assert estimates == approx({name: estimate for name, estimate, error in expected if error}, abs=1e-3)
    if answer["theta"] is not None:
        assert fit.family.theta == approx(answer["theta"], rel=2e-3)


def check_uncertainty(fit, errors, answer):
    assert fit.scale == approx(answer["scale"], rel=1e-3)
    assert errors == approx(answer["predicted_errors"], rel=5e-3)
    assert [error for *_, error in fit.parametric()] == approx([e for e in answer["errors"] if e], rel=5e-3)
    for index, p in enumerate(answer["p"]):
        vanished = answer["edf"][index] < 0.01  # then the test turns on how far towards infinity λ went
        assert np.exp(fit.log_p(index)) == approx(p, rel=0.1 if vanished else 0.02, abs=1e-7)


def check_likelihood(fit, answer):
    """mgcv's logLik is one too low where its AIC counts a scale and its df do not, or the reverse."""
    scale = answer["case"].get("scale", 0)
    if answer["aic"] is None:
        assert fit.aic is None and fit.log_likelihood is None
    elif fit.family.name != "gaussian" or scale <= 0:
        assert fit.aic == approx(answer["aic"], abs=0.06)
        miscounted = scale > 0 if fit.family.name == "Gamma" else scale < 0 and fit.spec.method == "GCV"
        by_bam = fit.spec.method == "fREML" and fit.family.extended and fit.family.unit_scale
        expected = answer["log_likelihood"] + np.sign(scale) * miscounted - by_bam
        assert fit.log_likelihood == approx(expected, abs=0.02)


def check_criterion(fit, answer):
    """Likelihoods differ by a constant under bam, with aliased columns, and with the cs basis."""
    shrunk_cubic = '"cs"' in answer["case"]["formula"]
    if fit.spec.method == "GCV":
        assert fit.score == approx(answer["score"], abs=3e-5)
    elif fit.spec.method != "fREML" and not fit.estimate.aliased.any() and not shrunk_cubic:
        assert fit.score == approx(answer["score"], abs=2e-3)


@answers(lambda case: not zero_weights(case))
def test_the_fit_is_mgcvs(answer):
    fit, predicted, errors = fitted(answer)
    check_estimates(fit, predicted, answer)
    check_uncertainty(fit, errors, answer)
    check_likelihood(fit, answer)
    check_criterion(fit, answer)


@answers(zero_weights)
def test_zero_weights_give_mgcvs_estimates(answer):
    """Its scale counts the weightless rows as data. Ours does not; see test_invariance.py."""
    fit, predicted, _ = fitted(answer)
    check_estimates(fit, predicted, answer)
    check_criterion(fit, answer)


def test_a_known_gaussian_scale_gives_the_normal_likelihood():
    """mgcv's own value here does not depend on the fit, so it could not rank models."""
    from scipy.stats import norm

    model = model_of("y ~ s(x)", scale=0.5)
    fit = model.fit()
    assert fit.log_likelihood == approx(norm.logpdf(model.response, fit.linear_predictor, 0.5**0.5).sum())
