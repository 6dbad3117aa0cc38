"""What reviewers paste. The shapes are those of public posts; the columns and null spaces are mgcv's."""

import pytest

from edf_audit.model.errors import EdfAuditError
from edf_audit.sources.reported.load import read_reported

SUMMARY = """
Family: gaussian
Link function: identity

Formula:
y ~ s(x) + s(x, g, bs = "fs", m = 1, k = 5) + s(g, bs = "re") +
    s(g, z, bs = "re") + s(z, by = w, k = 7) + s(u, by = h, bs = "cc",
    k = 8) + h

Parametric coefficients:
            Estimate Std. Error t value Pr(>|t|)
(Intercept)  1.19886    0.24648   4.864 1.57e-06 ***
hB           0.02722    0.02951   0.922    0.357
---
Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1

Approximate significance of smooth terms:
           edf Ref.df       F p-value
s(x)    8.8881  8.996 253.823 < 2e-16 ***
s(x,g)  3.3769 29.000 567.548   0.116
s(g)    2.4638  5.000   0.985  <2e-16 ***
s(g,z)  5.8784  6.000  20.182  <2e-16 ***
s(z):w  2.0000  2.000   0.551   0.077 .
s(u):hA 0.8583  6.000   0.226   0.213
---
Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1

R-sq.(adj) =  0.898   Deviance explained = 90.3%
-REML = 204.58  Scale est. = 0.10383   n = 500
"""
K_CHECK = """
        k'       edf   k-index p-value
s(x)     9 8.8880948 0.9664397  0.2200
s(x,g)  30 3.3768869 0.9664397  0.1950
s(g)     6 2.4637977        NA      NA
s(g,z)   6 5.8783700        NA      NA
s(z):w   7 2.0000204 1.0211271  0.6425
s(u):hA  6 0.8583253 1.0544727  0.8900
"""
GRATIA = """
Generalized Additive Model with 5 terms

  term             type              k    edf ref.edf statistic p.value
  <chr>            <chr>         <dbl>  <dbl>   <dbl>     <dbl> <chr>
1 Intercept        parametric       NA  1        1         2.23 0.0287
2 s(x):gNew York   TPRS              9  7.91     8.1     340.   <0.001
3 s(day)           Cyclic CRS       10  2.2     10     9.61e- 5 0.3520
4 s(lon,lat)       TPRS (2d)        29 12.5     15.1       1.72 0.3520
5 s(site)          Random effect    20 18.8     19         9.39 <0.001
"""
BROOM = """
# A tibble: 2 × 5
  term       edf ref.df statistic p.value
  <chr>    <dbl>  <dbl>     <dbl>   <dbl>
1 s(hour)   6.12   7.01     347.        0
2 s(month)  8.85   9.00      46.6       0
"""
PYGAM = """
LinearGAM
=============================================== ==========================================================
Distribution:                        NormalDist Effective DoF:                                     27.7029
==========================================================================================================
Feature Function                  Lambda               Rank         EDoF         P > x        Sig. Code
================================= ==================== ============ ============ ============ ============
s(0)                              [0.001]              20           19.9         1.11e-16     ***
s(1)                              [0.6]                20           4.9          5.61e-02     .
te(0, 1)                          [0.6 0.6]            100          11.0         2.85e-01
l(3)                              [1.]                 1            1.0          8.34e-01
f(2)                              [0.6]                4            2.9          1.11e-16     ***
intercept                                              1            0.0          1.11e-16     ***
"""


def model(text, **k):
    [only] = read_reported(text, k or None)
    return only


def terms(text, k=None):
    [only] = read_reported(text, k)
    return {t.label: (t.k, t.columns, t.null_dim) for t in only.summary.terms if t.resizable}


def summary_of(formula, *rows):
    return f"Formula:\n{formula}\n\n   edf Ref.df F p-value\n" + "".join(f"{row} 3 0.1\n" for row in rows)


@pytest.mark.parametrize("prefix", ["", "# ", "#", "#> ", "    ## ", "> "])
def test_a_summary_takes_k_from_its_formula(prefix):
    text = "\n".join(prefix + line for line in SUMMARY.splitlines())
    assert terms(text) == {
        "s(x)": ((10,), 9, 1),
        "s(x,g)": ((5,), 30, 0),
        "s(z):w": ((7,), 7, 2),
        "s(u):hA": ((8,), 6, 0),
    }
    read = model(text)
    assert read.summary.method == "REML" and read.summary.terms[0].k_check_p is None
    assert "The formula sets no k, so mgcv's default was assumed for s(x) (k = 10)." in read.notes


@pytest.mark.parametrize(
    ("call", "label", "expected"),
    [
        ('s(x, bs = "ad")', "s(x)", ((40,), 39, 1)),
        ('s(x, bs = "gp")', "s(x)", ((12,), 11, 1)),
        ('s(u, w, bs = "sos")', "s(u,w)", ((50,), 49, 0)),
        ("s(x, m = 3)", "s(x)", ((11,), 10, 2)),
        ("s(x, k = 4, fx = TRUE)", "s(x)", ((4,), 3, 3)),
        ("t2(x, z)", "t2(x,z)", ((5, 5), 24, 3)),
        ("te(x, z, w, d = c(2, 1))", "te(x,z,w)", ((25, 5), 124, 5)),
        ('ti(y, x, t, bs = c("sos", "cc"), d = c(2, 1), k = c(50,\n    5))', "ti(t,y,x)", ((50, 5), 147, 0)),
        ("s(log(u + 1), bs = “cr”, k = 20)", "s(log(u + 1))", ((20,), 19, 1)),
        ("s(x, by = g, k = 6) + s(x, by = g2, k = 7) + s(x)", "s(x):g2a", ((7,), 6, 1)),
        ("s(x, k = 12)\n~s(x, k = 5)", "s.1(x)", ((5,), 4, 1)),
    ],
)
def test_calls_in_a_formula(call, label, expected):
    assert terms(summary_of(f"y ~ {call}", f"{label} 2.5 2.9")) == {label: expected}


def test_a_k_given_by_a_variable_is_not_the_default():
    text = summary_of("y ~ s(t, k = length(knots))", "s(t) 6.8 6.99")
    with pytest.raises(EdfAuditError, match=r"No k is reported for s\(t\)"):
        read_reported(text)
    assert terms(text, {"s(t)": 8}) == {"s(t)": ((8,), 7, 1)}


def test_two_rows_with_one_label_stay_two():
    wrapped = "   k' edf\ns(x) 9 2.0\ns(x) 19 18.5\n  k-index p-value\ns(x) 1 0.5\ns(x) 0.7 0.01\n"
    assert [(t.edf, t.k_check_p) for t in model(wrapped).summary.terms] == [(2, 0.5), (18.5, 0.01)]
    text = summary_of("y ~ s(x, k = 5) + s(x, k = 30)", "s(x) 2 3", "s(x) 20 22")
    assert terms(text) == {"s(x)": ((5,), 4, 1), "s(x).2": ((30,), 29, 1)}


def test_k_check_alone_tells_factor_smooths_and_random_slopes():
    assert terms(K_CHECK).keys() == {"s(x)", "s(x,g)", "s(z):w", "s(u):hA"}
    assert terms(K_CHECK)["s(x,g)"] == ((30,), 30, 0)
    assert terms("k' edf k-index p-value\ns(t,id) 50 31 1 0.5\ns(x,z) 49 31 1 0.5\n") == {
        "s(t,id)": ((50,), 50, 0),
        "s(x,z)": ((50,), 49, 2),
    }


@pytest.mark.parametrize("text", [SUMMARY + K_CHECK, K_CHECK + SUMMARY])
def test_the_summary_and_the_check_of_one_model_are_joined(text):
    assert terms(text) == terms(SUMMARY)
    assert model(text).summary.terms[0].k_check_p == 0.22


def test_each_summary_has_its_own_formula():
    text = summary_of("y ~ s(x, k = 5)", "s(x) 3.9 4") + summary_of("y ~ s(x, k = 30)", "s(x) 8.5 10")
    assert [one.summary.terms[0].k for one in read_reported(text)] == [(5,), (30,)]


@pytest.mark.parametrize("prefix", ["", "#> "])
def test_gratia_prints_the_ceiling_as_k(prefix):
    assert terms("\n".join(prefix + line for line in GRATIA.splitlines())) == {
        "s(x):gNew York": ((10,), 9, 1),
        "s(day)": ((12,), 10, 0),
        "s(lon,lat)": ((30,), 29, 2),
    }


def test_one_row_that_shows_k_to_be_the_ceiling_settles_the_table():
    assert terms("term,k,edf\ns(x),9,8.9\ns(z),9,7\n")["s(z)"] == ((10,), 9, 1)
    assert terms("term,k,edf\ns(x):w,9,8.9\ns(z),9,7\n")["s(z)"] == ((9,), 8, 1)


def test_broom_has_no_k_so_the_default_is_marked_as_a_guess():
    read = model(BROOM)
    assert [(t.k, t.k_assumed) for t in read.summary.terms] == [((10,), True)] * 2
    assert "was assumed for s(hour) (k = 10), s(month) (k = 10)" in read.notes[0]
    [told] = read_reported(BROOM, {"": 12, "S(hour)": 24})
    assert [(t.k, t.k_assumed) for t in told.summary.terms] == [((24,), False), ((12,), False)]


def test_a_smooth_that_the_default_cannot_hold_is_named_as_unchecked():
    read = model(BROOM + "3 s(id) 8.2 10.5 3 0\n# ℹ 4 more rows\n")
    assert len(read.summary.terms) == 2
    assert "R left 4 more rows" in read.notes[0] and "k is not known: s(id)" in read.notes[1]


@pytest.mark.parametrize(
    "text",
    [
        '"","term","edf","ref.df"\n"1","s(hour)",6.12,7.01\n"2","s(month)",8.85,9\n',
        "  .smooth   .edf\n  <chr>    <dbl>\n1 s(hour)   6.12\n2 s(month)  8.85\n",
        "      term\n1  s(hour)\n2 s(month)\n   edf ref.df\n1 6.12 7.01\n2 8.85 9.00\n",
        "B. smooth terms edf Ref. df F value p value\ns(hour) 6.12 7.01 3 < 0.001\ns(month) 8.85 9 3 0.2\n",
    ],
)
def test_other_tables_without_k(text):
    assert terms(text, {"": 20}) == {"s(hour)": ((20,), 19, 1), "s(month)": ((20,), 19, 1)}


def test_a_k_for_a_smooth_that_is_not_there():
    with pytest.raises(EdfAuditError, match="no such smooth"):
        read_reported(BROOM, {"s(day)": 20})


def test_pygam_counts_the_intercept_in_its_first_term():
    assert terms(PYGAM) == {"s(0)": ((20,), 20, 2), "s(1)": ((20,), 19, 1), "te(0, 1)": ((10, 10), 99, 3)}
    assert model(PYGAM).summary.terms[0].edf == 19.9 and model(PYGAM).summary.tuned is False
    with pytest.raises(EdfAuditError, match="left EDoF empty"):
        read_reported(PYGAM.replace("19.9", "    "))
