import math
from dataclasses import replace
from typing import get_args

import pytest

from edf_audit import Result
from edf_audit.model.changes import NewSize, RandomIntercept
from edf_audit.model.checks import Check, Outliers, RepeatedRows
from edf_audit.model.options import AuditOptions
from edf_audit.model.repair import Conclusions, Counterpart, Estimate, Repair, RepairedTerm, RoughCurve, Step
from edf_audit.model.results import Coefficient, Cycle, FarValue, ReasonCode
from edf_audit.model.shift import Shift
from edf_audit.reports.checklist import checklist
from edf_audit.reports.paste import methods_text, request_text
from edf_audit.reports.reasons import reason
from edf_audit.reports.remedies import recommended
from tests.reports.audits import model, term, unrefitted

OBSTRUCTIONS = {"far_value": FarValue("x", 9999, (0, 1)), "hidden_detail": Cycle("x", 7.0, 30)}
OUTLIERS = Check("outliers", "found", measured=Outliers(("plot 7", 230), 5, 12))


def prose(audit):
    return " ".join(str(Result((audit,))).split())


def test_every_reason_code_has_its_own_words_and_none_calls_a_gain_aic():
    terms = [term(reason_code=code, obstruction=OBSTRUCTIONS.get(code)) for code in get_args(ReasonCode)]
    reasons = [reason(model(each), each) for each in terms]
    assert len(set(reasons)) == len(reasons)
    assert not any("AIC" in text for text in reasons)


def test_an_understated_edf_gets_a_k_to_refit_with():
    audit = model(term(verdict="understated"))
    for text in (prose(audit), request_text(audit), reason(audit, audit.terms[0])):
        assert "k = 40" in text
        assert "report the" not in text.lower()


@pytest.mark.parametrize(("spelling", "expected"), [("options", "--max-k 10"), ("keywords", "max_k=10")])
def test_a_cap_is_named_as_it_was_typed_and_no_fault_is_blamed_for_it(spelling, expected):
    options = AuditOptions(max_k=10, spelling=spelling)
    text = prose(model(term("s(x)", "unresolved", "no_room"), options=options, checks=(OUTLIERS,)))
    assert f"{expected} leaves no room" in text
    assert "deal with the outliers first" not in text


def test_far_values_and_rows_are_named():
    repeated = Check("repeated_rows", "found", measured=RepeatedRows((12,)))
    far = term("s(x)", "unresolved", "far_value", obstruction=OBSTRUCTIONS["far_value"])
    audit = model(far, checks=(OUTLIERS, repeated))
    for name in ("x = 9999", "rows plot 7 and 230", "row 12"):
        assert name in prose(audit)
    assert [c["rows"] for c in Result((audit,)).to_dict()["models"][0]["checks"]] == [["plot 7", 230], [12]]


def test_a_check_claims_only_what_it_looked_along():
    audit = model(term(), checks=(Check("clustering", "not_found", (("Time",), ("lon", "lat"))),))
    evidence = " ".join(finding.evidence for finding in checklist(audit).values())
    for text in (prose(audit), methods_text(audit), evidence):
        assert "by Time or (lon, lat)" in text


def test_a_python_expression_stays_one_under_its_comments():
    step = Step(NewSize(("s(x)",), (10,), (40,), True))
    repair = Repair((step,), Conclusions("gaussian", (), (), None), (), ())
    audit = model(term(verdict="too_small"), source="pygam", recommended="max(1, 2)", repaired=repair)
    names = {}
    exec(f"gam = {recommended(audit)}", names)
    assert names["gam"] == 2
    assert "# Raise n_splines of s(x) from 10 to 40" in recommended(audit)


def test_a_name_cannot_leave_its_comment():
    step = Step(RandomIntercept(("site\nsystem('ls')",)), "clustering")
    audit = model(
        term(), recommended="fit", repaired=Repair((step,), Conclusions("nb", (), (), None), (), ())
    )
    assert [line for line in recommended(audit).split("\n") if not line.startswith("#")] == ["fit"]


def test_conclusions_are_judged_by_the_repaired_model_and_both_readings_are_compared():
    def conclusions(p, estimate):
        smooth = RepairedTerm("s(x)", (10,), 2.0, math.log(p), Counterpart("s(x)", Shift(0.5, 0.1, {})), None)
        return Conclusions("gaussian", (smooth,), (Estimate("dose", estimate, 1.0),), 90.0)

    rough = RoughCurve(conclusions(0.001, 3.1), "gam(rough)")
    repair = Repair((Step(RandomIntercept(("site",)), "clustering"),), conclusions(0.4, 2.9), (), (), rough)
    text = prose(model(term(), coefficients=(Coefficient("dose", 3, 0.5, 3, 0.5),), repaired=repair))
    assert "Conclusions change: the significance of s(x)." in text
    assert "3.00 (2.02, 3.98) 3.00 (2.02, 3.98) 2.9 (0.9, 4.9)" in text
    assert "Both agree on the significance of dose. They disagree on that of s(x)." in text


def test_a_smooth_that_could_not_be_tested_is_not_cleared():
    audit = replace(unrefitted(0.2), has_data=True, obstacle="the basis is unknown")
    assert "s(x) could not be tested" in prose(audit)
    assert "Not refitted: the basis is unknown." in prose(audit)
    assert "could not be tested" not in prose(unrefitted(0.2))
