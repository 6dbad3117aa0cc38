"""The estimated errors of two fits, against a dense computation and against known curves."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal, ortho_group

from edf_audit.engine.shrinkage import posterior, spectra
from edf_audit.fitting import Model
from edf_audit.fitting.true_error import squared_errors
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

N, NOISE = 400, 0.3


def test_the_posterior_is_that_of_a_mixture_of_normals():
    observed = np.array([9.0, -4.0, 2.5, 0.3, -1.1])
    orderings = [np.eye(5), ortho_group.rvs(5, random_state=0)]
    shares = spectra(5)[0]
    priors = [(q * (share / (1 - share))) @ q.T for q in orderings for share in shares]
    marginals = [multivariate_normal(cov=prior + np.eye(5)) for prior in priors]
    weights = softmax([marginal.logpdf(observed) for marginal in marginals])
    covariances = np.array([np.linalg.solve(prior + np.eye(5), prior) for prior in priors])
    means = covariances @ observed
    mean = weights @ means
    variance = weights @ (np.trace(covariances, axis1=1, axis2=2) + ((means - mean) ** 2).sum(axis=1))
    found = posterior(observed, orderings)
    assert found[0] == pytest.approx(mean, abs=1e-4) and found[1] == pytest.approx(variance, rel=1e-3)


@pytest.mark.parametrize(
    ("smooth", "curve", "sizes"),
    [
        ("s(x)", lambda x, z: np.sin(23 * x), [(10,), (60,)]),
        ("s(x, bs='cr')", lambda x, z: np.exp(-(((x - 0.4) / 0.08) ** 2)), [(10,), (60,)]),
        ("s(x)", lambda x, z: np.sin(6 * x), [(10,), (60,)]),
        ("te(x, z)", lambda x, z: np.sin(11 * x) * z, [(5, 5), (15, 5)]),
    ],
)
def test_estimated_errors_are_the_true_ones_on_average(smooth, curve, sizes):
    rng = np.random.default_rng(0)
    x, z, v = rng.uniform(size=(3, N))
    truth, estimated, actual = curve(x, z), [], []
    for _ in range(20):
        data = {"x": x, "z": z, "v": v, "y": truth + v + rng.normal(0, NOISE, N)}
        loaded = load_formula(f"y ~ {smooth} + v", ReadOptions(data=data))
        model = Model(loaded.spec, loaded.frame)
        fit = model.fit([sizes[1]])
        bench = WorkingModel.at(model, fit)
        trial = bench.refit(fit)
        profiles = [bench.profile(trial, 0, size) for size in sizes]
        estimated.append(squared_errors(bench, *profiles))
        actual.append([N * np.var(p.term.block.times(p.coefficients) - truth) / NOISE**2 for p in profiles])
    assert np.mean(estimated, axis=0) == pytest.approx(np.mean(actual, axis=0), rel=0.3)
