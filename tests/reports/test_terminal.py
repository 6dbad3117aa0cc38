import math

import pytest

from edf_audit import Result
from edf_audit.model.checks import Check, Overdispersion
from edf_audit.model.results import Coefficient
from edf_audit.reports.terminal import render_terminal
from tests.reports.audits import HOSTILE, eventful, model, term, unrefitted


def prose(*models):
    return " ".join(str(Result(models)).split())


def test_it_leads_with_the_conclusions_the_verdict_and_what_to_do():
    opening = "Conclusions change: the significance of s(x), and the coefficient of s(x). k is too small"
    assert f"n = 400) {opening} for s(x). Use k = 40." in prose(*eventful("s(x)").models)
    assert "n = 400) No conclusion changes. k is too small" in prose(model(term(verdict="too_small")))


def test_it_shows_what_changes_the_causes_and_the_code():
    text = " ".join(str(eventful("pm10")).split())
    expected = [
        "becomes significant at 0.05: p goes from 0.30 to <2e-16",
        "from 0.00083 to 0.00037 (-55%)",
        "30% of its range, and by 5.0 standard errors at pm10 = 0.25",
        "AIC goes from 100.0 to 80.0",
        "0.00083 (0.00065, 0.00101) 0.00037 (0.00017, 0.00057)",
        "such as mgcv's nb",
        "Not checked: autocorrelation",
        "k = 40))",
    ]
    positions = [text.index(part) for part in expected]
    assert positions == sorted(positions)


def test_a_p_value_may_cross_the_other_way():
    assert "no longer significant" in prose(model(term(log_p_limit=math.log(0.2))))
    assert "No smooth's p-value crosses" in prose(model(term()))


def test_an_interval_that_comes_to_include_zero_is_mentioned():
    coefficients = (Coefficient("dose", 2.1, 1, 1.8, 1), Coefficient("(Intercept)", 9, 1, 0, 1))
    text = prose(model(term(), coefficients=coefficients))
    assert "its interval now includes zero" in text
    assert "Intercept" not in text


def test_adequate_is_said_of_k_alone():
    assert "not on the model as a whole" in prose(model(term()))


def test_a_low_ratio_clears_nothing():
    text = prose(unrefitted(0.2))
    assert "clears nothing" in text
    assert "large enough" not in text


def test_a_rival_cause_is_not_answered_with_a_larger_k():
    checks = (Check("overdispersion", "found", measured=Overdispersion(3.0)),)
    assert "Do not simply raise k" in prose(model(term(verdict="unresolved"), checks=checks))


@pytest.mark.parametrize("name", ["x", "a_rather_long_name_" * 3, "温度" * 5])
def test_it_fits_80_columns(name):
    lines = str(eventful(name)).splitlines()
    assert max(len(line.encode("gbk")) for line in lines) <= 80  # two bytes for each wide character


def test_names_cannot_drive_the_terminal():
    text = str(eventful(HOSTILE))
    assert all(char.isprintable() or char == "\n" for char in text)
    assert "\\x1b[2J" in text


def test_an_ascii_terminal():
    text = render_terminal(eventful("λ é").blocks(), "ascii")
    assert text.isascii()
    assert "lambda \\xe9" in text
