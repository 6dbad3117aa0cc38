import math

from edf_audit.model.checks import Check
from edf_audit.model.results import Coefficient, KCheck
from edf_audit.reports.checklist import checklist
from edf_audit.reports.paste import methods_text, request_text
from tests.reports.audits import eventful, model, term, unrefitted

PASS, FAIL, ASK, NONE = "passed", "failed", "ask the authors", "not applicable"


def statuses(audit):
    return [finding.status for finding in checklist(audit).values()]


def test_a_sound_model_passes_and_needs_no_request():
    assert statuses(model(term())) == [PASS] * 8 + [NONE, PASS]
    assert statuses(model(term(), coefficients=(Coefficient("a", 5, 1, 5.2, 1),)))[8] == PASS
    assert request_text(model(term())) is None


def test_each_fault_fails_its_own_item():
    assert statuses(eventful().models[0]) == [PASS] * 4 + [FAIL, FAIL, ASK, FAIL, FAIL, FAIL]
    assert statuses(model(term(flag=True, ratio=0.9)))[2:5] == [FAIL, PASS, PASS]
    assert statuses(model(term(k_check=KCheck(0.8, 0.001))))[2:5] == [PASS, FAIL, PASS]
    assert statuses(model(term(log_p_limit=math.log(0.06))))[7] == FAIL


def test_without_data_what_was_not_checked_is_a_question():
    assert statuses(unrefitted(0.2)) == [ASK, ASK, PASS] + [ASK] * 7
    assert "above all s(x)" in request_text(unrefitted(0.95))


def test_nothing_survives_a_larger_k_that_was_never_fitted():
    stuck = model(term(verdict="unresolved", ladder=term().refit.ladder[:1]))
    assert statuses(stuck)[7:] == [ASK, NONE, ASK]


def test_authors_are_not_asked_for_a_dispersion_that_their_data_cannot_show():
    binary = model(term(), checks=(Check("overdispersion", "not_checked", exemption="binary_response"),))
    assert statuses(binary)[5] == NONE


def test_the_request_names_the_k_to_use():
    assert "k = 40 for s(x)" in request_text(eventful("s(x)").models[0])


def test_the_methods_text_claims_only_what_ran():
    bare, full = methods_text(unrefitted(0.2)), methods_text(eventful().models[0])
    for claim in ("refitting with larger bases", "residual-differencing", "5-fold", "overdispersion"):
        assert claim in full
        assert claim not in bare
    assert "was not refitted" in bare
    assert "autocorrelation" not in full
