"""A family and a criterion, from the text that an R user would write."""

from __future__ import annotations

from edf_audit.formula.literals import bind, number
from edf_audit.formula.parser import parse, pointing_at
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, column_name
from edf_audit.model.errors import FormulaError, UnsupportedError
from edf_audit.model.spec import FamilySpec, Method

DEFAULT_LINKS = {
    "gaussian": "identity",
    "poisson": "log",
    "binomial": "logit",
    "Gamma": "inverse",
    "inverse.gaussian": "1/mu^2",
    "quasipoisson": "log",
    "quasibinomial": "logit",
    "quasi": "identity",
    "nb": "log",
    "tw": "log",
    "betar": "logit",
}
LINKS = ("identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt", "1/mu^2")
VARIANCES = ("constant", "mu", "mu^2", "mu^3", "mu(1-mu)")
WITH_THETA = ("nb", "tw", "betar")

_FIXED_THETA = {"negbin": "nb", "Tweedie": "tw"}
_PARAMETERS = {
    "quasi": ("link", "variance"),
    "Tweedie": ("p", "link"),
    **dict.fromkeys((*WITH_THETA, "negbin"), ("theta", "link")),
}
_METHODS: dict[str, Method] = {
    "reml": "REML",
    "ml": "ML",
    "freml": "fREML",
    "gcv.cp": "GCV",
    "gcv": "GCV",
    "ubre": "GCV",
}


def read_family(text: str | None, link: str | None = None) -> FamilySpec:
    text = "gaussian" if text is None else text
    if not isinstance(text, str):
        raise FormulaError('Give the family as text, such as "poisson" or \'Gamma(link="log")\'.')
    with pointing_at(text):
        match parse(text):
            case Name(name) | Constant(str(name)):
                return _family(Call(name), link)
            case Call(function) as call if function[:1].isalpha():
                return _family(call, link)
    raise FormulaError(f'{text!r} is not a family. Write one such as poisson or Gamma(link="log").')


def read_method(text: str | None, family: FamilySpec, family_text: str | None = None) -> Method:
    method = _METHODS.get((text or "REML").strip().lower())
    if method is None:
        raise UnsupportedError(f"The method {text!r} is not available. Choose REML, ML, GCV.Cp or fREML.")
    # negbin() and Tweedie() are ordinary families, for which mgcv has GCV. Its extended families have none.
    ordinary = (family_text or "").strip().lower().startswith(tuple(map(str.lower, _FIXED_THETA)))
    return "REML" if method == "GCV" and family.name in WITH_THETA and not ordinary else method


def _family(call: Call, link: str | None) -> FamilySpec:
    known = {name.lower(): name for name in (*DEFAULT_LINKS, *_FIXED_THETA)}
    written = known.get(call.function.lower().replace("_", "."))
    if written is None:
        raise UnsupportedError(
            f"The family {call.function!r} cannot be fitted. The families are {', '.join(known.values())}."
        )
    name = _FIXED_THETA.get(written, written)
    given = bind(call, _PARAMETERS.get(written, ("link",)))
    links = {_choice(_word(given["link"]), LINKS, "link")} if "link" in given else set()
    links |= {_choice(link, LINKS, "link")} if link else set()
    if len(links) > 1:
        raise FormulaError(f"Two links are given: {' and '.join(sorted(links))}. Give one.")
    variance = _word(given.get("variance", Name("constant")))
    return FamilySpec(
        name,
        links.pop() if links else DEFAULT_LINKS[name],
        _choice(variance, VARIANCES, "variance") if name == "quasi" else None,
        _theta(written, given.get("theta", given.get("p"))),
        ordinary=written in _FIXED_THETA,
    )


def _theta(family: str, node: Node | None) -> float | None:
    """mgcv takes a theta that is not positive as a starting value, and estimates it."""
    if node is None or node == Constant(None) or number(node) <= 0:
        if family in _FIXED_THETA:
            raise FormulaError(f"{family}() needs its parameter. To estimate it, use {_FIXED_THETA[family]}.")
        return None
    if family in ("tw", "Tweedie") and not 1 < number(node) < 2:
        raise Mistake("A Tweedie power must be between 1 and 2", node.span)
    return number(node)


def _word(node: Node) -> str:
    """R takes a link with or without quotes, and power(0) is its name for the log."""
    match node:
        case Constant(str(text)):
            return text
        case Call("power", (Constant(0 | 0.5 | 1 as power),)):
            return {0: "log", 0.5: "sqrt", 1: "identity"}[power]
    return column_name(node)


def _choice(word: str, choices: tuple[str, ...], what: str) -> str:
    choice = word.lower().replace(" ", "")
    if choice not in choices:
        raise UnsupportedError(f"The {what} {word!r} is not available. Choose from {', '.join(choices)}.")
    return choice
