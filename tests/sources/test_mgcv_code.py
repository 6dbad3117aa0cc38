from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.formula.parser import parse
from edf_audit.formula.tree import Call, Name, Sum, deparse
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.options import ReadOptions
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, FamilySpec, MarginSpec, SmoothSpec
from edf_audit.sources import read
from edf_audit.sources.code import model_code
from tests.formula.samples import TABLE, load
from tests.sources.r_models import FORMATS, saved_models


def code(model, *sizes, sp=None):
    return model_code(model, model.spec.with_sizes(sizes), sp)


def test_only_k_changes():
    model = load("count~s(x)+s(z,bs='cr',k=5)+te(w,t)+offset(log(w))", family="nb", weights="w", select=True)
    assert code(model, (10,), (20,), (5, 10)) == (
        'gam(count ~ s(x) + s(z, bs = "cr", k = 20) + te(w, t, k = c(5, 10)) + offset(log(w)), family = nb, '
        'data = data, method = "REML", weights = w, select = TRUE)'
    )


def test_factors_are_declared_and_rho_needs_bam():
    model = load("y ~ s(x, by=g) + dose", factors=["dose"], rho=0.5, ar_start="start")
    assert code(model, (20,), (20,), (20,)) == (
        "bam(y ~ s(x, by = g, k = 20) + dose, family = gaussian, data = transform(data, dose = factor(dose), "
        'g = factor(g)), method = "REML", rho = 0.5, AR.start = as.logical(start))'
    )


def test_variables_that_are_gone_are_replaced_by_their_values():
    assert code(saved_models()["cc_ends"], (6,), (12,), sp=[(0.5,), (1234.56789,)]) == (
        'gam(y ~ s(hour, bs = "cc", k = 6, sp = 0.5) + s(x, bs = "cr", k = 12, sp = 1234.57), data = d, '
        "knots = list(hour = c(0, 24)))"
    )


def revised(model, *derived, order=(), **changes):
    return model.writer.revised(model, Revision(replace(model.spec, **changes), derived, order), None)


def test_a_series_is_sorted_and_started_among_the_complete_rows():
    errors, first = ErrorSpec.in_row_order(0.6, "starts"), Derived("starts", "first", ("site",))
    lines = revised(load("y ~ s(x) + gappy"), first, order=("site", "t"), errors=errors).splitlines()
    assert "complete.cases" in lines[1] and '"gappy"' in lines[1]
    assert lines[2:] == [
        "fit_data <- fit_data[with(fit_data, order(site, t)), ]",
        "fit_data$starts <- with(fit_data, !duplicated(site))",
        'bam(y ~ s(x) + gappy, family = gaussian, data = fit_data, method = "REML", rho = 0.6, '
        "AR.start = starts)",
    ]


def test_an_added_smooth_does_not_get_the_knots_of_its_variable():
    model = load("y ~ s(hour, bs='cc')", knots={"hour": (0, 24)})
    spread = SmoothSpec("s.1(hour)", (MarginSpec(("hour",), "cr"),), (5,), call=1, predictor=1)
    text = revised(model, smooths=(*model.spec.smooths, spread), family=FamilySpec("gaulss"))
    assert (
        '~s(hour_copy, bs = "cr", k = 5)), family = gaulss, data = transform(data, hour_copy = hour)' in text
    )


def test_gamm_is_not_given_a_family_whose_parameter_it_cannot_estimate():
    errors = ErrorSpec(CorrelationSpec("AR1", covariates=("t",)))
    with pytest.raises(UnsupportedError, match="estimates no parameter"):
        revised(load("count ~ s(x)", family="nb"), errors=errors)


def test_numbered_groups_and_letter_case_are_written_as_r_needs_them():
    model = load('Y ~ s(X) + s(factor(DOSE), bs="re")')
    assert code(model, *model.spec.sizes).startswith(
        'gam(y ~ s(x) + s(factor_dose, bs = "re"), family = gaussian, '
        "data = transform(data, factor_dose = factor(dose))"
    )


TREES = st.recursive(
    st.sampled_from("abc").map(Name),
    lambda parts: (
        st.builds(lambda sign, a, b: Sum(a, ((sign, b),)), st.sampled_from("+-"), parts, parts)
        | st.builds(lambda sign, a, b: Call(sign, (a, b)), st.sampled_from("*/^"), parts, parts)
        | st.builds(lambda a: Call("-", (a,)), parts)
    ),
    max_leaves=6,
)


def worked_out(node):
    match node:
        case Name(name):
            return np.float64({"a": 1.3, "b": 0.7, "c": 2.1}[name])
        case Sum(first, rest):
            return worked_out(first) + sum(worked_out(part) * (-1) ** (sign == "-") for sign, part in rest)
        case Call(function, (only,)):
            return worked_out(only) * (-1) ** (function == "-")
    return {"*": np.multiply, "/": np.divide, "^": np.power}[node.function](*map(worked_out, node.arguments))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TREES)
def test_a_tree_that_a_program_built_keeps_its_meaning_as_text(tree):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(worked_out(parse(deparse(tree))), worked_out(tree), atol=1e-9)


def test_a_full_set_of_knots_is_respaced():
    halved = "c(0, 0.05, 0.1, 0.2, 0.3, 0.35, 0.4, 0.55, 0.7, 0.85, 1)"
    assert f"knots = list(x = {halved})" in code(saved_models()["cr_knots"], (11,))
    assert "knots" not in code(saved_models()["tp_knots"], (11,))


def test_margins_that_bam_reordered_go_back_to_the_formulas_order():
    (model,) = read(FORMATS / "models" / "mgcv_bam_discrete.rds", ReadOptions())
    assert model.spec.smooths[1].variables == ("x1", "x3")
    assert model.summary.terms[1].label == "te(x1,x3)"
    assert "te(x1, x3, k = c(14, 4))" in code(model, (10,), (14, 4), model.spec.sizes[2])


def test_names_stay_text_and_the_formula_can_be_audited_again():
    table = TABLE.rename(columns={"hour": 'time `of"); q() #\nday'})
    model = load('y ~ s(`time \\`of"); q() #\nday`, bs="cc")', table, knots={table.columns[3]: [0, 24]})
    name = "time..of....q.....day"
    formula = f'y ~ s({name}, bs = "cc", k = 12)'
    assert code(model, (12,)) == (
        f'gam({formula}, family = gaussian, data = data.frame(data), method = "REML", '
        f"knots = list({name} = c(0, 24)))"
    )
    np.testing.assert_array_equal(load(formula, table).frame[name], TABLE.hour)
