"""Whole audits of the further kinds of smooth, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import edf_audit
from simulations.bases import KINDS, grid_map, score
from tests.bases.tables import simulated


def audit(formula, data):
    return edf_audit.audit(formula, data=data).models[0]


def areas():
    down, across = np.divmod(np.arange(256) % 64, 8)
    noise = np.random.default_rng(0).normal(0, 0.3, 256)
    return {"cell": np.arange(256) % 64, "y": np.sin(1.3 * across) * np.cos(1.1 * down) + noise}


def test_six_patterns_are_too_few_for_64_regions_and_all_of_them_leave_no_k():
    (term,) = audit(f"y ~ s(cell, bs='mrf', k=6, xt={grid_map(8)})", areas()).terms
    assert term.verdict == "too_small" and 6 < term.refit.recommended_k[0] <= 64
    (term,) = audit(f"y ~ s(cell, bs='mrf', xt={grid_map(8)})", areas()).terms
    assert term.verdict == "not_applicable"


def test_a_starved_adaptive_smooth_of_counts_is_too_small():
    """In mgcv, k = 30 lowers this model's AIC by 100."""
    model = edf_audit.audit(Path(__file__).parent / "adaptive_counts.rds").models[0]
    assert model.terms[0].verdict == "too_small" and model.terms[0].refit.recommended_k[0] >= 30


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("t2", "np", "mc")])
def test_a_starved_smooth_of_each_kind_is_not_cleared(kind):
    found = score(kind, True, 0, seed=0)
    assert found["harm"] > 1.5 and found["verdict"] in ("too_small", "unresolved")


def test_a_matrix_is_the_same_however_it_is_given():
    rng = np.random.default_rng(1)
    exposure, lag = rng.normal(size=(200, 12)), np.tile(np.arange(12.0), (200, 1))
    y = rng.normal(exposure @ np.sin(lag[0]))
    split = {f"{name}.{j + 1}": m[:, j] for name, m in (("e", exposure), ("lag", lag)) for j in range(12)}
    bound = [f"cbind({', '.join(f'{name}.{j + 1}' for j in range(12))})" for name in ("lag", "e")]
    models = [
        audit("y ~ s(lag, by=e, k=5)", {"y": y, "lag": lag, "e": exposure}),
        audit("y ~ s(lag, by=e, k=5)", pd.DataFrame(split | {"y": y})),
        audit(f"y ~ s({bound[0]}, by={bound[1]}, k=5)", split | {"y": y}),
    ]
    assert {model.terms[0].verdict for model in models} == {"too_small"}
    assert np.ptp([model.terms[0].summary.edf for model in models]) < 1e-8


def test_the_coefficients_of_regression_splines_are_not_effects():
    model = audit("y ~ ns(x, df=4) + bs(w):g + z + s(lat)", simulated())
    assert [coefficient.name for coefficient in model.coefficients] == ["(Intercept)", "z"]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("s(area, bs='mrf')", "neighbours"),
        ("s(area, bs='mrf', xt=list(nb=nb))", "dput"),
        ("s(area, bs='mrf', xt=list(nb=list(`1`=2, `2`=1)))", "is not named in nb"),
        ("s(area, bs='mrf', xt=list(nb=list(`1`=2, `2`=integer(0))))", "not the other way round"),
        ("s(area, bs='mrf', xt=list(nb=list(`1`=3, `2`=1)))", "not on the map"),
        ("s(x, bs='sos')", "two covariates"),
        ("s(x, bs='gp', m=7)", "from 1 to 5"),
        ("s(x, bs='ad', k=6)", "k = 8 or more"),
        ("s(x, z, bs='ad', k=61)", "at most k = 60"),
        ("s(x, z, bs='sz')", "a factor"),
        ("s(x, id=1) + te(x, z, id=1)", "of one kind"),
        ("s(x, id=1, pc=1) + s(z, id=1)", "first one's pc"),
        ("s(x, pc=c(1, 2))", "one number for each"),
        ("t2(x, z, ord=0)", "nothing to smooth"),
        ("te(x, z, k=200)", "40,000 columns"),
        ("s(cbind(x, w), by=z)", "equally many columns"),
        ("s(z) + ns(x, knots=5)", "between the boundary knots"),
    ],
)
def test_a_mistake_is_named(terms, words):
    with pytest.raises(edf_audit.EdfAuditError, match=words):
        edf_audit.audit(f"y ~ {terms}", data=simulated())


@pytest.mark.parametrize(
    ("terms", "words"), [("s(x) + g", "as fixed effects"), ("s(x, by=g)", "17,000 smooths")]
)
def test_too_many_levels_are_refused(terms, words):
    x = np.random.default_rng(0).uniform(size=34_000)
    with pytest.raises(edf_audit.EdfAuditError, match=words):
        edf_audit.audit(f"y ~ {terms}", data={"x": x, "y": x**2, "g": np.arange(34_000) // 2}, factors=["g"])
