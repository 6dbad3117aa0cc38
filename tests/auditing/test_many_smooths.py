"""Among many smooths, most are spared their largest basis and the refits of the whole model."""

import numpy as np
import pytest

from edf_audit.api.internals import AuditOptions, ReadOptions, load_formula
from edf_audit.auditing.refit import audit_with_data
from edf_audit.searching.screen import largest_excess
from studies.models import bind, unrepaired

N = 1000


def formula(**sizes):
    return "y ~ " + " + ".join(f"s(x{j}, bs='cr', k={sizes.get(f'x{j}', 10)})" for j in range(9))


def table(detail):
    """Only x4 has more than a gentle curve."""
    rng = np.random.default_rng(3)
    data = {f"x{j}": rng.uniform(size=N) for j in range(9)}
    gentle = sum(j % 3 * 0.3 * np.sin(3 * x + j) for j, x in enumerate(data.values()))
    return data | {"y": gentle + detail(data["x4"]) + rng.normal(size=N)}


@pytest.mark.parametrize(
    "detail",
    [lambda x: 1.5 * np.sin(220 * x), lambda x: 15 * np.exp(-(((x - 0.37) / 0.005) ** 2))],
    ids=["cycle", "spike"],
)
def test_detail_that_two_doublings_cannot_follow_is_found(detail):
    terms = unrepaired(formula(), table(detail))["terms"]
    assert [j for j, term in enumerate(terms) if term["verdict"] == "too_small"] == [4]
    assert terms[4]["recommended_k"] > 40


def test_the_rungs_of_a_smooth_tried_alone_are_those_of_whole_fits():
    data = table(lambda x: np.sin(30 * x))
    ladder = unrepaired(formula(), data)["terms"][4]["ladder"]
    assert [rung["k"] for rung in ladder[:4]] == [10, 20, 40, 80]
    for rung in ladder[:4]:
        assert rung["edf"] == pytest.approx(bind(formula(x4=rung["k"]), data).fit().edf[4], abs=0.1)


def test_the_screen_passes_noise_and_sees_detail_where_the_values_crowd():
    rng = np.random.default_rng(0)
    x, weights = rng.lognormal(0, 3, N), rng.uniform(0.5, 4, N)
    noise = np.sqrt(weights) * rng.normal(size=(50, N))
    assert np.mean([largest_excess(x, each, weights, 320) > 3 for each in noise]) < 0.15
    assert largest_excess(x, noise[0] + 0.4 * weights * np.sin(8 * np.log(x)), weights, 320) > 3


@pytest.mark.parametrize(("options", "searched"), [({}, 2), ({"gamma": 1.4}, 9)])
def test_a_second_audit_spares_cleared_smooths_unless_more_than_terms_changed(options, searched):
    data = table(lambda x: np.sin(30 * x))
    data["y"] += 0.5 * np.sin(50 * data["x0"])
    data["x9"] = np.random.default_rng(0).uniform(size=N)
    first = load_formula(formula().replace("x0", "x9"), ReadOptions(data=data))
    before = audit_with_data(first, AuditOptions())
    second = load_formula(formula(), ReadOptions(data=data, **options))
    terms = audit_with_data(second, AuditOptions(), before=before).audit.terms
    assert [j for j, term in enumerate(terms) if term.verdict == "too_small"] == [0, 4]
    assert sum(term.refit is not None for term in terms) == searched


@pytest.mark.parametrize(("k", "verdict"), [(10, "too_small"), (40, "adequate")])
def test_a_large_repaired_model_is_refitted_only_for_a_gain(k, verdict):
    data = table(lambda x: np.sin(40 * x)) | {"g": np.arange(N) % 250}
    reading = ReadOptions(data=data, factors=("g",))
    first = audit_with_data(load_formula("y ~ s(x2, bs='cr')", reading), AuditOptions(refit=False))
    repaired = load_formula(f"y ~ s(x2, bs='cr') + s(x4, bs='cr', k={k}) + s(g, bs='re')", reading)
    second = audit_with_data(repaired, AuditOptions(), before=first)
    assert [term.verdict for term in second.audit.terms[:2]] == ["adequate", verdict]
    assert second.audit.terms[0].refit and second.last.sizes[0] == (10,)
    assert (second.last is second.fitted) == (verdict == "adequate")
