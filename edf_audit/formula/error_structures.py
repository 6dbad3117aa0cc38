"""nlme's and lme4's spelling of correlations, variance functions and random effects."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from edf_audit.formula.columns import as_numbers
from edf_audit.formula.error_code import variable
from edf_audit.formula.evaluate import Columns, evaluate
from edf_audit.formula.literals import bind, flags, literal, number, numbers
from edf_audit.formula.names import suggestion
from edf_audit.formula.parser import parse, pointing_at
from edf_audit.formula.terms import expand
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, Sum, column_name, walk
from edf_audit.model.errors import DataError, FormulaError
from edf_audit.model.frame import Column, Factor
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, RandomSpec, VarianceSpec
from edf_audit.model.spec.error_model import SPATIAL, VARIANCE_PARAMETERS, VarianceParameter

_Read = TypeVar("_Read")

CORRELATIONS = {
    **dict.fromkeys(("AR1", "CAR1", "CompSymm"), ("value", "form", "fixed")),
    "ARMA": ("value", "form", "p", "q", "fixed"),
    **dict.fromkeys(SPATIAL, ("value", "form", "nugget", "metric", "fixed")),
}
PD_CLASSES = {
    **dict.fromkeys(("LogChol", "Symm", "Natural"), "Symm"),
    **{kind: kind for kind in ("Diag", "Ident", "CompSymm")},
}
MAX_ORDER = 24
_FIRST_NUGGET = 0.1
_ONE, _FITTED = Call("~", (Constant(1.0),)), Call("~", (Call("fitted", (Name("."),)),))


def is_variance_function(weights: object) -> bool:
    return isinstance(weights, str) and re.match(r"\s*(nlme::)?var[A-Z]\w*\s*\(", weights) is not None


def read_errors(correlation: str | None, random: str | None, variance: str | None) -> ErrorSpec:
    """Random effects in brackets, as lme4 writes them, ask for gamm4. Anything else asks for gamm."""
    effects, in_brackets = _read(random, _random) or ((), False)
    if in_brackets and (correlation or variance):
        raise FormulaError(
            "Random effects in brackets are for gamm4(), which has no correlation or variance function. "
            "Write them for gamm(), as in list(site = ~1)."
        )
    function: Any = "gamm4" if in_brackets else "gamm"
    return ErrorSpec(_read(correlation, _correlation), _read(variance, _variance), effects, function)


def error_columns(errors: ErrorSpec, table: Columns) -> dict[str, Column]:
    """Those of gamm or gamm4. bam's AR.start is an argument, and is read with the weights."""
    measured = [*(errors.correlation.covariates if errors.correlation else ())]
    measured += [errors.variance.covariate or ""] if errors.variance else []
    slopes, columns = {name for block in errors.random for term in block.terms for name in term}, {}
    for name in errors.columns if errors.function else ():
        try:
            column = evaluate(Name(name) if name in table.names else variable(name), table)
        except Mistake as mistake:
            raise DataError(f"The model's errors need {name}. {mistake}") from None
        if name not in slopes and not isinstance(column, Factor) and column.ndim > 1:
            raise DataError(f"The model's errors need one column, and {name} has several.")
        columns[name] = as_numbers(column, name) if name in measured else column
    return columns


def form_of(formula: Node) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The covariates and the groups of ``~ x + y | a/b``."""
    right, groups = _sides(formula)
    block = random_block(groups, right)
    if any(len(term) > 1 for term in block.terms):
        raise Mistake("Covariates are joined by '+' here", right.span)
    return tuple(name for (name,) in block.terms), groups


def random_block(groups: tuple[str, ...], right: Node, kind: str = "Symm") -> RandomSpec:
    """``right`` is the right side of the effects' formula."""
    terms = expand(Call("~", (Name("(effects)"), right)))
    if terms.smooths or terms.offsets or not (terms.parametric or terms.intercept):
        raise Mistake("Only 1 and plain terms can stand here", right.span)
    names = tuple(tuple(map(column_name, term)) for term in terms.parametric)
    return RandomSpec(groups, names, terms.intercept, cast(Any, kind))


def bracketed_effects(right: Node) -> Iterator[RandomSpec]:
    """Each of lme4's terms in a formula, with ``a/b`` and ``||`` written out."""
    for node in walk(right):
        match node:
            case Call("(", (Call("|" | "||" as bar, (effects, grouping)),)):
                for groups in random_block((), grouping).terms:
                    block = random_block(groups, effects)
                    if bar == "|":
                        yield block
                        continue
                    yield from [RandomSpec(groups)] * block.intercept
                    yield from (RandomSpec(groups, (term,), intercept=False) for term in block.terms)


def _read(text: str | None, reader: Callable[[Node], _Read]) -> _Read | None:
    if text is None:
        return None
    tree = parse(text)
    with pointing_at(text):
        return reader(tree)


def _sides(formula: Node) -> tuple[Node, tuple[str, ...]]:
    match formula:
        case Call("~", (Call("|", (right, grouping)),)):
            names = (name for term in random_block((), grouping).terms for name in term)
            return right, tuple(dict.fromkeys(names))
        case Call("~", (right,)):
            return right, ()
    raise Mistake("A formula without a response is needed here, as in ~ day | site", formula.span)


def _constructor(node: Node, prefix: str, kinds: list[str], example: str) -> tuple[str, Call]:
    """The class and its call. A formula that is given without a name is its ``form``."""
    call = Call(node.name, span=node.span) if isinstance(node, Name) else node
    name = call.function.removeprefix("nlme::") if isinstance(call, Call) else ""
    known = [prefix + kind for kind in kinds]
    if name not in known or not isinstance(call, Call):
        hint = suggestion(name, known) or f" They are {', '.join(known)}."
        raise Mistake(f"One of nlme's classes is needed here, as in {example}.{hint}", node.span)
    forms = [each for each in call.arguments if isinstance(each, Call) and each.function == "~"][:1]
    arguments = tuple(each for each in call.arguments if each not in forms)
    keywords = (*call.keywords, *(("form", form) for form in forms))
    return name.removeprefix(prefix), Call(name, arguments, keywords, call.span)


def _correlation(node: Node) -> CorrelationSpec:
    unconstrained: tuple[float, ...] = ()
    match node:  # as our own code sets an ARMA coefficient of 1 or more
        case Call("replace", (Call("corARMA" | "nlme::corARMA") as structure, Constant(True), parameters)):
            node, unconstrained = structure, numbers(parameters)
    kind, call = _constructor(node, "cor", [*CORRELATIONS], "corAR1(form = ~ day | site)")
    given = bind(call, CORRELATIONS[kind])
    covariates, groups = form_of(given.get("form", _ONE))
    fixed, nugget = (flags(given.get(key, Constant(False)))[0] for key in ("fixed", "nugget"))
    p, q = (number(given.get(key, Constant(0.0))) for key in "pq")
    values = numbers(given.get("value", Constant(None)))
    if kind == "ARMA" and not (p + q and {p, q} <= {*range(MAX_ORDER + 1)}):
        raise Mistake(f"corARMA() needs p or q, as whole numbers up to {MAX_ORDER}", call.span)
    if unconstrained:
        values = _arma_values(unconstrained, int(p))
    if "metric" in given and not "euclidean".startswith(str(literal(given["metric"]))):
        raise Mistake("Only Euclidean distances can be used", given["metric"].span)
    if fixed and not values:
        raise Mistake("fixed = TRUE needs the value to hold", call.span)
    values += (_FIRST_NUGGET,) * (nugget and len(values) == 1)
    return CorrelationSpec(cast(Any, kind), values, fixed, covariates, groups, None, int(p), int(q), nugget)


def _arma_values(unconstrained: tuple[float, ...], p: int) -> tuple[float, ...]:
    import numpy as np

    from edf_audit.engine.error_models.correlation import arma_coefficients

    return tuple(arma_coefficients(np.tanh(np.array(unconstrained) / 2), p).tolist())


def _variance(node: Node) -> VarianceSpec:
    kind, call = _constructor(node, "var", [*VARIANCE_PARAMETERS], "varIdent(form = ~ 1 | sex)")
    names = VARIANCE_PARAMETERS[kind]
    starts = names if len(names) > 1 else ("value",) * len(names)
    given = bind(call, (*starts, "form", "fixed"))
    covariates, groups = form_of(given.get("form", _ONE if kind in ("Ident", "Fixed") else _FITTED))
    if kind == "Ident" and not groups:
        raise Mistake("varIdent() needs its strata, as in form = ~ 1 | sex", call.span)
    if kind != "Ident" and len(covariates) != 1:
        raise Mistake(f"var{kind}() needs one covariate", call.span)
    held = given.get("fixed", Constant(None))
    fixed = (
        dict(held.keywords) if len(names) > 1 and isinstance(held, Call) else dict.fromkeys(names[:1], held)
    )
    values = []
    for name, key in zip(names, starts, strict=True):
        values += [*_by_stratum(name, given.get(key), False), *_by_stratum(name, fixed.get(name), True)]
    covariate = None if kind == "Ident" or covariates[0] == "fitted(.)" else covariates[0]
    return VarianceSpec(cast(Any, kind), covariate, groups, tuple(values))


def _by_stratum(name: str, node: Node | None, fixed: bool) -> Iterator[VarianceParameter]:
    if node is None or node == Constant(None):
        return
    named = isinstance(node, Call) and node.function in ("c", "list") and not node.arguments
    for stratum, value in cast(Call, node).keywords if named else [("", node)]:
        if name in ("ratio", "const") and number(value) <= 0:
            raise Mistake("This has to be positive", value.span)
        yield VarianceParameter(name, stratum, number(value), fixed)


def _random(node: Node) -> tuple[tuple[RandomSpec, ...], bool]:
    match node:
        case Call("list", (), levels) if levels:
            names = tuple(name for name, _ in levels)
            blocks = (b for i, (_, level) in enumerate(levels) for b in _pd_blocks(names[: i + 1], level))
            return tuple(blocks), False
        case Call("~", (Call("|"),)):
            right, groups = _sides(node)
            return tuple(random_block(groups[: i + 1], right) for i in range(len(groups))), False
    right = node.arguments[-1] if isinstance(node, Call) and node.function == "~" else node
    parts = [right.first, *(part for _, part in right.rest)] if isinstance(right, Sum) else [right]
    if not all(any(bracketed_effects(part)) for part in parts):
        raise Mistake(
            "Random effects are written list(site = ~1, plot = ~x) for gamm(), or ~(1 | a) + (x | b) for "
            "gamm4()",
            node.span,
        )
    return tuple(bracketed_effects(right)), True


def _pd_blocks(groups: tuple[str, ...], node: Node) -> list[RandomSpec]:
    if isinstance(node, Call) and node.function == "~":
        return [random_block(groups, _sides(node)[0])]
    kind, call = _constructor(node, "pd", [*PD_CLASSES, "Blocked"], "pdDiag(~ x)")
    given = bind(call, ("value", "form"))
    match kind, given.get("form", given.get("value")):
        case "Blocked", Call("list", parts, ()):
            return [block for part in parts for block in _pd_blocks(groups, part)]
        case _, Call("~") as form if kind != "Blocked":
            return [random_block(groups, _sides(form)[0], PD_CLASSES[kind])]
    raise Mistake(f"pd{kind}() needs {'a list of formulas' if kind == 'Blocked' else 'a formula'}", call.span)
