"""Problems that users report. The expected edf are mgcv's, to the digits that were recorded."""

import pytest

from tests.auditing.audits import audited, field, verdicts

CLEAR = ("adequate", "understated")


def rungs(term):
    return {rung["k"]: rung["edf"] for rung in term["ladder"]}


def test_rows_that_share_x_are_clustered_and_keep_their_k():
    model = audited("y ~ s(x)", field("kcheck_forever"))
    (term,) = model["terms"]
    assert term["k_check_p"] < 0.001
    assert term["k_index"] == pytest.approx(0.81, abs=0.02)
    assert (term["verdict"] in CLEAR, term["recommended_k"]) == (True, 10)
    assert model["causes"] == ["clustering"]
    assert [rungs(term)[k] for k in (10, 20, 40)] == pytest.approx([7.1, 8.8, 9.0], abs=0.06)


def test_a_site_effect_is_not_accused_of_clustering():
    model = audited("y ~ s(x) + s(site, bs='re')", field("kcheck_forever"), factors=["site"])
    assert model["causes"] == []
    assert verdicts(model) == ["adequate", "not_applicable"]


@pytest.mark.parametrize("options", [{}, {"time": "t"}])
def test_autocorrelation_is_not_taken_for_a_small_k(options):
    model = audited("y ~ s(t)", field("ar1_series"), **options)
    assert (verdicts(model), model["causes"]) == (["unresolved"], ["autocorrelation"])
    assert model["terms"][0]["edf_limit"] > 60
    assert model["terms"][0]["edf_allowing"] < 7


def test_a_model_with_ar1_errors_is_checked_on_whitened_residuals():
    model = audited("y ~ s(t)", field("ar1_series"), rho=0.8)
    (term,) = model["terms"]
    assert (term["verdict"], model["causes"]) == ("adequate", [])
    assert term["edf"] == pytest.approx(4.6, abs=0.06)
    assert term["k_check_p"] > 0.05


def test_overdispersion_calls_for_another_family():
    poisson = audited("y ~ s(x)", field("overdispersed"), family="poisson")
    assert (verdicts(poisson), poisson["causes"]) == (["adequate"], ["overdispersion"])
    assert "overdispersion can explain that" in poisson["terms"][0]["reason"]
    mended = audited("y ~ s(x)", field("overdispersed"), family="nb")
    assert (verdicts(mended), mended["causes"]) == (["adequate"], [])
    assert mended["terms"][0]["edf_limit"] == pytest.approx(5.9, abs=0.06)


def test_k_equal_to_the_distinct_values_is_at_its_limit():
    assert verdicts(audited("y ~ s(dose, k=6)", field("few_unique"))) == ["at_limit"]


def test_only_the_wiggly_level_is_named():
    a, b, c = audited("y ~ g + s(x, by=g)", field("by_factor"))["terms"]
    assert (c["label"], c["verdict"], c["flag"], c["recommended_k"]) == ("s(x):gC", "too_small", False, 20)
    assert a["verdict"] in CLEAR and b["verdict"] in CLEAR
    assert c["k_check_p"] < 0.001 < 0.05 < min(a["k_check_p"], b["k_check_p"])


def test_only_the_starved_margin_is_raised():
    (term,) = audited("y ~ te(x, z)", field("tensor_margin"))["terms"]
    assert (term["verdict"], term["flag"]) == ("too_small", False)
    assert term["recommended_k"] in ([10, 5], [20, 5])


def test_a_cycle_that_closes_too_soon_gets_its_period():
    model = audited("y ~ s(month, bs='cc', k=6)", field("cyclic_ends"))
    assert (verdicts(model), model["causes"]) == (["unresolved"], ["cyclic_ends"])
    assert "c(0.5, 12.5)" in model["recommended"]
    mended = audited("y ~ s(month, bs='cc', k=6)", field("cyclic_ends"), knots={"month": [0.5, 12.5]})
    assert mended["causes"] == [] and verdicts(mended)[0] in CLEAR


def test_a_random_effect_has_no_ratio_and_no_ladder():
    site = audited("y ~ s(x) + s(site, bs='re')", field("random_effect"), factors=["site"])["terms"][1]
    assert site["edf"] == pytest.approx(18.8, abs=0.06)
    assert (site["verdict"], site["ratio"], site["k_index"]) == ("not_applicable", None, None)
    assert not site["ladder"]
