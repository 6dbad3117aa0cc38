"""Error models as users type them."""

import pytest

from edf_audit import audit
from edf_audit.fitting.cross_validation import cross_validate
from edf_audit.formula.error_structures import read_errors
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.options import AuditOptions
from tests.mixed.cases import loaded, table


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("corAR1", None, None), ("nlme::corAR1(form = ~1)", None, None)),
        (("corCAR1(~t|g)", None, None), ("corCAR1(form = ~ t | g)", None, None)),
        ((None, "~u | g/h", None), (None, "list(g = pdLogChol(~u), h = ~ 1 + u)", None)),
        ((None, "(1 | g/h)", None), (None, "~ (1 | g) + (1 | g:h)", None)),
        ((None, None, "varPower()"), (None, None, "varPower(form = ~fitted(.))")),
    ],
)
def test_spellings_of_one_structure(one, other):
    assert read_errors(*one) == read_errors(*other)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"correlation": "corAr1()"}, "corAR1"),
        ({"correlation": "corARMA()"}, "needs p or q"),
        ({"correlation": "corAR1(1.2)"}, "cannot have the value 1.2"),
        ({"correlation": "corAR1(form = ~t)"}, "its own t"),
        ({"correlation": "corAR1(form = ~time | g)"}, "use corCAR1"),
        ({"correlation": "corAR1(form = ~when)"}, "no column 'when'"),
        ({"correlation": "corAR1(form = ~east + north)"}, "one covariate"),
        ({"correlation": "corExp(form = ~east + north, metric = 'manhattan')"}, "Euclidean"),
        ({"correlation": "corAR1()", "random": "~(1 | g)"}, "gamm4"),
        ({"correlation": "corAR1()", "rho": 0.5}, "has no rho"),
        ({"correlation": "corAR1()", "method": "GCV"}, "ML or REML"),
        ({"correlation": "corAR1()", "family": "nb"}, "parameter of a family"),
        ({"correlation": "corAR1(form = ~1 | poly(u, 2))"}, "has several"),
        ({"random": "g"}, "are written"),
        ({"random": "list(g = ~u + I(2 * u))"}, "collinear"),
        ({"random": "list(g = ~t * item)", "factors": ["t", "item"]}, "effects"),
        ({"weights": "varIdent()"}, "needs its strata"),
        ({"weights": "varIdent(form = ~1 | f, fixed = c(zz = 2))"}, "no stratum 'zz'"),
        ({"weights": "varPower()", "family": "poisson"}, "gaussian family"),
    ],
)
def test_mistakes_are_named(options, words):
    with pytest.raises(EdfAuditError, match=words):
        audit("count ~ s(x)", data=table("simulated"), **options)


def test_a_starved_smooth_gets_a_larger_k_in_a_call_of_gamm():
    formula, correlation = "serial ~ s(x, k = 3) + s(z)", "corARMA(form = ~t | g, p = 2)"
    (model,) = audit(formula, data=table("simulated"), correlation=correlation).to_dict()["models"]
    assert [term["verdict"] == "too_small" for term in model["terms"]] == [True, False]
    assert "gamm(" in model["recommended"] and "form = ~t | g, p = 2" in model["recommended"]


@pytest.mark.parametrize("name", ["varIdent", "AR1", "Exp", "poisson", "bam poisson"])
def test_cross_validation_prefers_the_basis_that_holds_the_curve(name):
    model = loaded(name, 3)
    candidates = [(str(k), model.spec.with_sizes([(k,), (6,)])) for k in (3, 8)]
    assert cross_validate(candidates, model.frame, AuditOptions(cv=3))[1].difference > 0
