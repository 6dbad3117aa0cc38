"""The rule, on evidence that is written out."""

from dataclasses import replace

import pytest

from edf_audit.auditing.rule import Evidence, decide
from edf_audit.diagnosing.dependence import Dependence
from edf_audit.searching.gain import BasisFit, BasisGain, Improvement


def gain(fall, remaining=20.0, edf=(8.0, 8.2), by_risk=False):
    own = BasisFit((10,), 0.0, fall, fall, edf[0], (1.0,))
    best = BasisFit((160,), 0.0, 0.0, 0.0, edf[1], (1.0,), by_risk)
    return BasisGain(own, best, best, Improvement(fall, remaining))


def evidence(plain=None, **changed):
    plain = plain or gain(0)
    usual = Evidence(
        saturated=False,
        has_room=True,
        converged=True,
        separated=False,
        cut_short=False,
        plain=plain,
        allowing=plain,
        without_field=None,
        faulty="allowing" in changed,
        mimicked="allowing" in changed,
        dependence=None,
        enough_rows=True,
        far_value=False,
        poor_optimum=False,
        by_gcv=False,
        first_edf=plain.own.edf,
        last_edf=plain.best.edf,
        settled=True,
        tolerance=0.1,
    )
    return replace(usual, **changed)


def errors(independent_rows=100, detail=15, undecided=True, estimated=True, detail_edf=18):
    return Dependence(estimated, independent_rows, detail, detail_edf, undecided)


RISING = gain(1, edf=(7, 9))
CASES = {
    "nothing": (evidence(), "no_gain"),
    "an edf that is rounded to below zero": (evidence(gain(0, remaining=-1e-13)), "no_gain"),
    "a fifth of the error": (evidence(gain(4)), "no_gain"),
    "a quarter of the error": (evidence(gain(5)), "larger_basis_better"),
    "a cycle that only GCV follows": (evidence(gain(40, by_risk=True)), "hidden_detail"),
    "no rows for it": (evidence(gain(40), enough_rows=False), "too_few_rows"),
    "every distinct value": (evidence(gain(40), saturated=True), "distinct_values"),
    "no larger k allowed": (evidence(has_room=False), "no_room"),
    "separation": (evidence(separated=True), "separation"),
    "no convergence": (evidence(gain(40), converged=False), "not_converged"),
    "a failed rung clears nothing": (evidence(cut_short=True), "refit_failed"),
    "a failed rung hides no gain": (evidence(gain(40), cut_short=True), "larger_basis_better"),
    "a far value": (evidence(far_value=True), "far_value"),
    "a poor optimum": (evidence(poor_optimum=True), "poor_optimum"),
    "a fault takes the gain": (evidence(gain(8), allowing=gain(0)), "explained_by_fault"),
    "overdispersion takes it": (evidence(gain(80), allowing=gain(0), mimicked=False), "no_gain"),
    "a fault takes a slight gain": (evidence(gain(5), allowing=gain(0)), "no_gain"),
    "a fault leaves most of it": (evidence(gain(12), allowing=gain(10)), "larger_basis_better"),
    "a fault leaves little": (evidence(gain(100), allowing=gain(15)), "explained_by_fault"),
    "a fault leaves enough": (evidence(gain(100), allowing=gain(25)), "larger_basis_better"),
    "a fault hid it": (evidence(allowing=gain(10)), "larger_basis_better"),
    "plain detail": (evidence(gain(99), allowing=gain(30), dependence=errors()), "larger_basis_better"),
    "doubtful detail": (
        evidence(gain(99), allowing=gain(40), dependence=errors(detail=5)),
        "curve_or_correlation",
    ),
    "few independent rows": (
        evidence(gain(99), allowing=gain(40, edf=(8, 20)), dependence=errors(3)),
        "curve_or_correlation",
    ),
    "far above such errors": (
        evidence(gain(99), allowing=gain(200, edf=(8, 20)), dependence=errors(3)),
        "curve_or_correlation",
    ),
    "far above doubtful errors": (
        evidence(gain(99), allowing=gain(60), dependence=errors(detail=5)),
        "larger_basis_better",
    ),
    "overwhelming detail": (
        evidence(gain(99), allowing=gain(9), dependence=errors(3, 50)),
        "larger_basis_better",
    ),
    "thin detail": (
        evidence(gain(99), allowing=gain(9, edf=(8, 20)), dependence=errors()),
        "curve_or_correlation",
    ),
    "detail that many curves share": (
        evidence(gain(99), allowing=gain(9, edf=(50, 120)), dependence=errors(3, 50)),
        "larger_basis_better",
    ),
    "the model's own errors": (
        evidence(gain(9, edf=(8, 20)), dependence=errors(estimated=False)),
        "larger_basis_better",
    ),
    "a surface over a field": (
        evidence(gain(99), allowing=gain(0), without_field=gain(99)),
        "short_range_field",
    ),
    "edf rises": (evidence(RISING), "edf_rises"),
    "by a tenth": (evidence(gain(1, edf=(7, 7.7))), "no_gain"),
    "and never settles": (evidence(RISING, settled=False), "no_gain"),
    "only through a fault": (evidence(RISING, allowing=gain(0)), "no_gain"),
    "only under GCV": (evidence(last_edf=40, by_gcv=True), "gcv_jump"),
    "edf falls": (evidence(gain(1, edf=(9, 5))), "no_gain"),
}
VERDICTS = {
    "too_small": {"larger_basis_better", "hidden_detail", "short_range_field"},
    "adequate": {"no_gain", "gcv_jump"},
    "understated": {"edf_rises"},
    "at_limit": {"distinct_values"},
}


@pytest.mark.parametrize("name", CASES)
def test_the_rule(name):
    given, code = CASES[name]
    verdict = next((verdict for verdict, codes in VERDICTS.items() if code in codes), "unresolved")
    assert decide(given) == (verdict, code)
