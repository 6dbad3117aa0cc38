"""Passes over the rows in several threads."""

import numpy as np
import pytest

from edf_audit.engine import cores
from tests.fitting.simulated import model_of


def test_a_fit_is_the_same_to_the_last_bit_on_any_number_of_threads(monkeypatch):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, 4000))
    table = {"x": x, "z": z, "y": 1.0 * rng.poisson(np.exp(np.sin(9 * x) + z))}
    monkeypatch.setattr(cores, "_LONG", 0)
    fits = []
    for threads in (1, 3):
        monkeypatch.setattr(cores, "allowed_threads", lambda threads=threads: threads)
        fits.append(
            model_of('y ~ s(x, bs="cr", k=50) + s(z, bs="cr", k=50)', table, family="poisson()").fit()
        )
    assert len(fits[0].estimate.matrix.parts) == 3
    assert fits[0].edf == fits[1].edf
    assert (fits[0].linear_predictor == fits[1].linear_predictor).all()


def test_threads_keep_the_caller_s_handling_of_overflow(monkeypatch):
    monkeypatch.setattr(cores, "allowed_threads", lambda: 2)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        list(cores.passes(np.exp, [np.array([1.0]), np.array([1e3])], rows=10**6))


def test_a_busy_machine_gets_one_thread(monkeypatch):
    for name in cores._LIMITS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    for load, threads in ((1.2, 2), (2.5, 1)):
        monkeypatch.setattr(cores.os, "getloadavg", lambda load=load: (load, 0, 0), raising=False)
        assert cores.allowed_threads() == threads


def test_the_usual_variable_limits_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cores.allowed_threads() == 1
