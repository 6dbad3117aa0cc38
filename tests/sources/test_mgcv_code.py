import numpy as np

from edf_audit.model.options import ReadOptions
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
