import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.optimize import minimize_scalar
from statsmodels.api import OLS

from simulations import design, exact, gaussian
from simulations.batched import Smoother
from studies.procedure import climb


@pytest.mark.parametrize("function", ["arch", "two peaks", "3 cycles"])
def test_the_batched_ladder_is_the_plain_one(function):
    setting = gaussian.Setting(function, 500, 1.0, seed=1)
    responses = setting.responses(range(3))
    ladders = gaussian.Ladders(gaussian.smoothers(setting.x, "cr"), responses, "REML")
    ends = ladders.ends("edf", [fits.edf for fits in ladders.fits], 0)
    for row, y in enumerate(responses):
        plain = climb(gaussian.model_of(setting.x, y, "cr"))
        assert ladders.sizes[ladders.last(0)[row]] == plain.limit.sizes[0][0]
        assert ladders.settled(0)[row] == plain.settled
        assert (ends["edf"][row], ends["edf_limit"][row]) == pytest.approx(
            (plain.first.edf[0], plain.limit.edf[0]), abs=0.01
        )


def test_a_replicate_does_not_depend_on_how_many_are_drawn():
    setting = gaussian.Setting("line", 200, 4.0, seed=1)
    assert (setting.responses(range(3)) == setting.responses(range(50))[:3]).all()
    assert (setting.responses(range(50)) - setting.truth).std() == pytest.approx(4, rel=0.03)


X = np.linspace(0, 1, 60) ** 1.3


def spline_influence(lam):
    """SciPy's smoothing spline, whose penalty is λ∫f''²."""
    return np.column_stack([make_smoothing_spline(X, unit, lam=lam)(X) for unit in np.eye(len(X))])


@pytest.fixture(scope="module")
def full():
    return Smoother(gaussian.model_of(X, X, "cr"), [(len(X),)])


def test_true_edf_minimises_the_risk_of_a_smoothing_spline(full):
    truth = design.curve("two peaks", X)

    def risk(log_lambda):
        influence = spline_influence(np.exp(log_lambda))
        return np.sum((influence @ truth - truth) ** 2) + 0.5**2 * np.sum(influence**2)

    best = minimize_scalar(risk, bounds=(-15, 0), options={"xatol": 1e-3}).x
    assert exact.true_edf(full, truth, 0.5) + 1 == pytest.approx(
        np.trace(spline_influence(np.exp(best))), abs=0.02
    )


@pytest.mark.parametrize("basis", ["tp", "cr"])
def test_lambda_is_put_on_the_scale_of_the_integrated_curvature(basis):
    smoother = Smoother(gaussian.model_of(X, X, basis), [(len(X),)])
    trace = exact.influence_trace(smoother, 1e-3 / exact.penalty_scale(smoother))
    assert trace == pytest.approx(np.trace(spline_influence(1e-3)), rel=1e-4)


@pytest.mark.parametrize("degree", [0, 1])
def test_a_polynomials_aic_counts_the_scale(degree):
    y = np.cos(40 * X)
    expected = OLS(y, np.vander(X, degree + 1)).fit().aic + 2
    assert exact.polynomial_aic(X, y[None], degree) == pytest.approx([expected])
