import numpy as np
import pandas as pd
import pytest

from edf_audit.formula.evaluate import evaluate
from edf_audit.formula.parser import parse
from edf_audit.model.errors import DataError, EdfAuditError, UnsupportedError
from edf_audit.model.frame import Factor
from edf_audit.model.spec import FamilySpec
from edf_audit.sources.table.read import read_table
from tests.formula.samples import ANSWERS, TABLE, load


@pytest.mark.parametrize(("code", "answer"), ANSWERS["expressions"].items())
def test_expressions_have_rs_values(code, answer):
    column = evaluate(parse(code), read_table(TABLE))
    if answer["levels"]:
        assert list(column.levels) == answer["levels"]
        column = np.where(column.codes < 0, np.nan, column.codes + 1)
    np.testing.assert_allclose(column[:8].reshape(8, -1), np.array(answer["values"], float), rtol=1e-10)


@pytest.mark.parametrize(("formula", "answer"), ANSWERS["formulas"].items())
def test_terms_are_mgcvs(formula, answer):
    spec = load(formula).spec
    assert [smooth.label for smooth in spec.smooths] == answer["labels"]
    assert [list(smooth.k) for smooth in spec.smooths] == answer["k"]
    assert [":".join(term.variables) for term in spec.parametric] == answer["parametric"]
    assert spec.intercept == answer["intercept"]


def test_a_dot_is_the_columns_not_otherwise_used():
    spec = load("y ~ s(x) + .", TABLE[["y", "x", "z", "g", "w"]], weights="w").spec
    assert [term.variables for term in spec.parametric] == [("z",), ("g",)]


def test_levels_of_a_by_factor_share_their_call():
    smooths = load("y ~ s(z) + s(x, by=g, sp=2) + s(w, fx=T)").spec.smooths
    assert [(s.call, s.level, s.sp, s.unpenalised) for s in smooths] == [
        (0, None, (), False),
        *[(1, level, (2.0,), False) for level in "abc"],
        (2, None, (), True),
    ]


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ s(x, z, bs='so')",
        "y ~ te(x, z, bs='ad')",
        "y ~ s(x, z, bs='ad', k=c(6, 8))",
        "y ~ s(x, g, bs='fs', xt='ad')",
        "y ~ s(x, g, bs='fs', pc=c(0, 1))",
        "y ~ te(x, z, fx=c(TRUE, FALSE))",
        "list(y ~ s(x), 1 + 2 ~ s(z))",
    ],
)
def test_another_model_is_never_fitted_instead(formula):
    with pytest.raises(UnsupportedError):
        load(formula)


@pytest.mark.parametrize(
    ("text", "link", "family", "method"),
    [
        (None, None, FamilySpec("gaussian", "identity"), "GCV"),
        ("POISSON", "sqrt", FamilySpec("poisson", "sqrt"), "GCV"),
        ("gamma", None, FamilySpec("Gamma", "inverse"), "GCV"),
        ("Gamma(link=log)", None, FamilySpec("Gamma", "log"), "GCV"),
        ("binomial('cloglog')", None, FamilySpec("binomial", "cloglog"), "GCV"),
        ("inverse.gaussian()", None, FamilySpec("inverse.gaussian", "1/mu^2"), "GCV"),
        ('quasi(link="log", variance="mu^2")', None, FamilySpec("quasi", "log", "mu^2"), "GCV"),
        ("nb()", None, FamilySpec("nb", "log"), "REML"),
        ("nb(theta=2)", None, FamilySpec("nb", "log", theta=2), "REML"),
        ("nb(theta=-2)", None, FamilySpec("nb", "log"), "REML"),
        ("negbin(2)", None, FamilySpec("nb", "log", theta=2), "GCV"),
        ("Tweedie(1.5, power(0))", None, FamilySpec("tw", "log", theta=1.5), "GCV"),
        ("betar", None, FamilySpec("betar", "logit"), "REML"),
    ],
)
def test_families(text, link, family, method):
    spec = load("y ~ s(x)", family=text, link=link, method="gcv.cp").spec
    assert (spec.family, spec.method) == (family, method)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "gumbls"}, "cannot be fitted"),
        ({"family": "Tweedie(3)"}, "between 1 and 2"),
        ({"family": "negbin"}, "use nb"),
        ({"family": "Gamma(log)", "link": "inverse"}, "Two links"),
        ({"link": "logg"}, "not available"),
        ({"method": "NCV"}, "not available"),
        ({"rho": 1.0}, "between -1 and 1"),
        ({"gamma": 0.0}, "positive"),
        ({"knots": {"z": [0, 1]}}, "in no smooth"),
        ({"weights": np.ones(3)}, "3 weights for 150 rows"),
        ({"weights": "y"}, "'y' is negative"),
        ({"time": "gappy"}, "'gappy' is missing in data row 3"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(EdfAuditError, match=words):
        load("y ~ s(x)", **options)


def test_incomplete_rows_and_their_levels_are_dropped():
    table = TABLE.assign(g=TABLE.g.mask(TABLE.gappy.isna(), "rare"))
    model = load("y ~ s(gappy) + g", table, time="T", group="site")
    assert model.rows_dropped == 3
    assert model.frame["g"].levels == ("a", "b", "c")
    assert set(range(1, 151)) - set(model.frame["T"]) == {3, 40, 41}
    assert isinstance(model.frame["site"], Factor)
    assert load("y ~ s(x)").rows_dropped == 0


@pytest.mark.parametrize(
    "formula", ["y ~ s(z)", "y ~ s(x) + z", "z ~ s(x)", "y ~ s(x, by=z)", "y ~ s(log(z))"]
)
@pytest.mark.parametrize(
    ("cell", "words"), [("0.5 mg", "data row 8 has '0.5 mg'"), (np.inf, "infinite in data row 8")]
)
def test_a_bad_cell_is_named(formula, cell, words):
    table = TABLE.assign(z=TABLE.z.astype(object).mask(TABLE.t == 8, cell))
    with pytest.raises(DataError, match=f"z.*{words}"):
        load(formula, table)


@pytest.mark.parametrize("formula", ["y ~ s(z)", "y ~ s(x) + z", "y ~ te(x, z)", "y ~ s(scale(z))"])
def test_a_constant_covariate_is_named(formula):
    with pytest.raises(DataError, match="'z' is constant"):
        load(formula, TABLE.assign(z=2.0))


def test_a_constant_may_switch_a_random_effect():
    assert load("y ~ s(site, by=z, bs='re')", TABLE.assign(z=1.0)).spec.smooths[0].by == "z"


def test_binomial_responses():
    assert load("answer ~ s(x)", family="binomial").frame["answer"].levels == ("no", "yes")
    np.testing.assert_array_equal(load("start ~ s(x)", family="binomial").frame["start"], TABLE.start)
    with pytest.raises(DataError, match="'g' has 3"):
        load("g ~ s(x)", family="binomial")
    with pytest.raises(DataError, match="'answer' must hold numbers"):
        load("answer ~ s(x)")


def test_a_numbered_group_stays_a_slope_with_a_note():
    slope, groups = load("y ~ s(dose, bs='re')"), load("y ~ s(dose, bs='re')", factors=["Dose"])
    assert slope.spec.sizes == ((1,),) and "--factor" in slope.notes[0]
    assert groups.frame["dose"].levels == ("1", "2", "10") and not groups.notes


def test_text_sorts_as_in_an_english_locale_and_near_duplicates_are_noted():
    model = load("y ~ s(x) + g", TABLE.assign(g=["b", "B", "a", "Z", "é", "10"] * 25))
    assert model.frame["g"].levels == ("10", "a", "b", "B", "é", "Z")
    assert "'b' and 'B'" in model.notes[0]


def test_a_categorical_keeps_its_order():
    table = TABLE.assign(g=pd.Categorical(TABLE.g, ["c", "unused", "a", "b"], ordered=True))
    assert [smooth.label for smooth in load("y ~ s(x, by=g)", table).spec.smooths] == ["s(x):ga", "s(x):gb"]
