import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edf_audit
from edf_audit import EdfAuditError, aic, average_edf, bic, lambda_for_edf, ridge_edf, smoother_edf


def hat(design, lam, penalty):
    return design @ np.linalg.solve(design.T @ design + lam * penalty, design.T)


def spline_like(seed):
    differences = np.diff(np.eye(8), 2, axis=0)
    return np.random.default_rng(seed).normal(size=(30, 8)), differences.T @ differences


def test_worked_ridge_examples():
    assert ridge_edf([8, 5, 2, 1], 1.29) == pytest.approx(2.7006, abs=1e-4)
    assert ridge_edf([4, 1], 1) == pytest.approx(1.3)
    assert lambda_for_edf([8, 5, 2, 1], 2.70) == pytest.approx(1.29, abs=0.005)


def test_worked_averages():
    assert average_edf([3, 2], [0.6, 0.4]) == pytest.approx(2.6)
    assert average_edf([2, 4], [0.25, 0.75]) == pytest.approx(3.5)


def test_aic_picks_the_third_model_where_bic_picks_the_second():
    fits = [(-520, 18), (-480, 30), (-465, 41)]
    assert [aic(*fit) for fit in fits] == [1076, 1020, 1012]
    assert [bic(*fit, 120) for fit in fits] == pytest.approx([1126.2, 1103.6, 1126.3], abs=0.05)
    assert (aic(-90, 12), bic(-90, 12, 40)) == pytest.approx((204.0, 224.3), abs=0.05)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 1000), st.floats(-4, 4))
def test_edf_is_the_trace_of_the_hat_matrix_and_lambda_inverts_it(seed, log_lambda):
    design, penalty = spline_like(seed)
    lam = 10.0**log_lambda
    edf = np.trace(hat(design, lam, penalty))
    assert ridge_edf(design, lam, penalty) == pytest.approx(edf, abs=1e-8)
    assert ridge_edf(design, lam) == pytest.approx(np.trace(hat(design, lam, np.eye(8))), abs=1e-8)
    assert lambda_for_edf(design, edf, penalty) == pytest.approx(lam, rel=1e-5)


def test_an_average_of_matrices_is_the_smoother_that_averages_them():
    design, penalty = spline_like(0)
    first, second = hat(design, 1, penalty), hat(design, 50, np.eye(8))
    assert average_edf([first, second], [0.3, 0.7]) == pytest.approx(smoother_edf(0.3 * first + 0.7 * second))


def test_without_a_penalty_edf_is_the_rank():
    design = spline_like(1)[0]
    assert ridge_edf(np.hstack([design, design[:, :2]]), 0) == 8
    assert lambda_for_edf(design, 8) == 0


@pytest.mark.parametrize("target", [2, 1.5, 8.1])
def test_a_target_out_of_reach_is_refused(target):
    design, penalty = spline_like(2)
    with pytest.raises(EdfAuditError, match="above 2 and at most 8"):
        lambda_for_edf(design, target, penalty)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ridge_edf", ([1, 2], -1), "negative"),
        ("ridge_edf", ([1, -2], 1), "negative"),
        ("ridge_edf", ([1, np.nan], 1), "finite"),
        ("ridge_edf", (np.eye(2), 1, -np.eye(2)), "semi-definite"),
        ("ridge_edf", (np.eye(2), 1, np.eye(3)), "2 columns"),
        ("smoother_edf", (np.ones((2, 3)),), "square"),
        ("average_edf", ([1, 2], [1]), "2 smoothers but 1 weights"),
    ],
)
def test_bad_arguments(name, arguments, message):
    with pytest.raises(EdfAuditError, match=message):
        getattr(edf_audit, name)(*arguments)
