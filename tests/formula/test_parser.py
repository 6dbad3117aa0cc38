import random

import pytest

from edf_audit.formula.parser import MAX_DEPTH, MAX_LENGTH, parse
from edf_audit.formula.tokens import tokenize
from edf_audit.formula.tree import deparse
from edf_audit.model.errors import EdfAuditError, FormulaError
from edf_audit.sources.code import model_code
from tests.formula.samples import ANSWERS, load


def pointed_at(error):
    *_, text, carets = str(error.value).split("\n")
    return text[carets.index("^") : len(carets)]


@pytest.mark.parametrize(("code", "answer"), ANSWERS["expressions"].items())
def test_expressions_print_as_in_r(code, answer):
    assert deparse(parse(code)) == answer["name"]


@pytest.mark.parametrize(
    "typed",
    ['y~s(x,k=5L,bs="cr")', "y ~ mgcv::s(x,\n k = 5, bs='cr') # note", "y ∼ s(`x`, k=5, bs=“cr”,)"],
)
def test_ways_of_typing_one_formula(typed):
    assert deparse(parse(typed)) == 'y ~ s(x, k = 5, bs = "cr")'


@pytest.mark.parametrize(
    ("formula", "place", "words"),
    [
        ("y ~ s(x + s(z)", "(", "never closed"),
        ("y ~ s(x))", ")", "Expected"),
        ("y ~ s(x) s(z)", "s", "Expected"),
        ("y ~ s(x) +", "", "ends"),
        ("y ~ s(x, bs='cr)", "'", "quote"),
        ("y ~ s(x); z", ";", "cannot hold"),
        ("y ~ s(body mass)", "mass", "backticks"),
        ("y ~ s(huor)", "huor", "Did you mean 'hour'"),
        ("y ~ s(x, k=4, k=5)", "k", "twice"),
        ("y ~ s(x, K=4)", "4", "Did you mean 'k'"),
        ("y ~ s(x, 20)", "20", "k=20"),
        ("y ~ s(x, k=size)", "size", "value itself"),
        ("y ~ s(x, k='a')", "'a'", "number"),
        ("y ~ te(x, z, w, k=c(4, 5))", "c(4, 5)", "3 margins"),
        ("y ~ te(x, z, d=c(2, 1))", "c(2, 1)", "add up to 2"),
        ("y ~ s(x, z, bs='cr')", "s(x, z, bs='cr')", "te()"),
        ("y ~ s(x, dose, bs='fs')", "s(x, dose, bs='fs')", "--factor"),
        ("y ~ s(x):g", "s(x)", "by="),
        ("y ~ s(x) + (1|site)", "1|site", 'bs="re"'),
        ("y ~ s(lgo(x))", "lgo(x)", "Did you mean 'log'"),
        ("y ~ s(x) + system('ls')", "system('ls')", "cannot be computed"),
        ("y ~ s(x) + offset(z) + offset(w)", "offset(w)", "first offset"),
        ("~ s(x)", "~ s(x)", "response"),
        ("y ~ x", "y ~ x", "no smooth"),
    ],
)
def test_a_mistake_is_pointed_at(formula, place, words):
    with pytest.raises(FormulaError) as error:
        load(formula)
    assert pointed_at(error) == place
    assert words in str(error.value)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ " + "(" * 5000 + "x" + ")" * 5000,
        "y ~ " + "-" * (MAX_DEPTH + 1) + "x",
        "y ~ s(x) + x" + ":x" * 5000,
        "y ~ s(x)" + " " * MAX_LENGTH,
        "y ~ s(x) + " + "*".join(f"log(x + {i})" for i in range(40)),
    ],
    ids=["brackets", "signs", "chain", "length", "expansion"],
)
def test_limits(formula):
    with pytest.raises(FormulaError, match="nested|limit|expands"):
        load(formula)


def test_many_terms_are_not_deep():
    formula = "y ~ s(x) + " + " + ".join(f"I(z^{i})" for i in range(1, 1200))
    assert len(load(formula).spec.parametric) == 1199


def mutated_formulas(seed, count):
    rng = random.Random(seed)
    seeds = [*ANSWERS["formulas"], *(f"y ~ s(x) + {code}" for code in ANSWERS["expressions"])]
    seeds += ["y ~ s(x, g, bs='fs', xt=list(bs='cc'), sp=c(1, -1), fx=F) + offset(w) + ."]
    seeds += ["cbind(hits, t) ~ ti(x, z, m=list(c(2, 1), NA), k=4:5, np=T, mc=c(1, 1), xt=list(seed=1))"]
    pieces = [[text[slice(*token.span)] for token in tokenize(text)] for text in seeds]
    extra = ["NULL", "NA", "Inf", "1e400", "0", "-1", "''", "c()", "list()", "$", "::", "`", "\0", "é", "s()"]
    vocabulary = sorted({piece for formula in pieces for piece in formula}) + extra * 3
    for _ in range(count):
        formula = list(rng.choice(pieces))
        for _ in range(rng.choice([1, 1, 2, 3])):
            at = rng.randrange(len(formula))
            formula[at : at + rng.choice([0, 1, 1, 1, 2])] = rng.choices(
                vocabulary, k=rng.choice([0, 1, 1, 2])
            )
        yield " ".join(formula)


@pytest.mark.filterwarnings("error")
def test_mutated_formulas_raise_only_our_error(seed=0, count=1500):
    loaded = 0
    for formula in mutated_formulas(seed, count):
        try:
            model = load(formula)
        except EdfAuditError:
            continue
        loaded += bool(model_code(model, model.spec))
    assert 0 < loaded < count
