"""A family and a criterion, from the text that an R user would write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from edf_audit.formula.literals import bind, number, numbers
from edf_audit.formula.parser import parse, pointing_at
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, column_name, combined
from edf_audit.model.errors import FormulaError, UnsupportedError
from edf_audit.model.spec import FamilySpec, Method
from edf_audit.model.spec.family import SIGNATURES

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
    **{name: signature.links[0][0] for name, signature in SIGNATURES.items()},
}
LINKS = ("identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt", "1/mu^2")
VARIANCES = ("constant", "mu", "mu^2", "mu^3", "mu(1-mu)")
WITH_THETA = ("nb", "tw", "betar")

_MOST_CATEGORIES = 50
_FIXED_THETA = {"negbin": "nb", "Tweedie": "tw"}
_PARAMETERS = {
    "quasi": ("link", "variance"),
    "Tweedie": ("p", "link"),
    **dict.fromkeys((*WITH_THETA, "negbin"), ("theta", "link")),
    "betar": ("theta", "link", "eps"),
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
    extended = family.name in (*WITH_THETA, *SIGNATURES) and not ordinary
    return "REML" if family.general or (method == "GCV" and extended) else method


def family_code(family: FamilySpec, extended: bool = True) -> Node:
    """With a fixed θ there are also ordinary families, which allow GCV: negbin() and Tweedie()."""
    name = family.name
    keywords: dict[str, Node] = {}
    if family.theta:
        name = name if extended else {"nb": "negbin", "tw": "Tweedie"}.get(name, name)
        theta = family.theta if isinstance(family.theta, tuple) else [family.theta]
        keywords["p" if name == "Tweedie" else "theta"] = combined(theta)
    if family.links != FamilySpec(family.name, DEFAULT_LINKS[family.name]).links:
        links = tuple(map(Constant, family.links))
        keywords["link"] = Call("list", links) if len(links) > 1 else links[0]
    if family.variance is not None:
        keywords["variance"] = Constant(family.variance)
    keywords |= {key: Constant(value) for key, value in family.settings}
    return Call(name, (), tuple(keywords.items())) if keywords else Name(name)


def signed_family(
    name: str, links: Sequence[str], settings: Mapping[str, float], theta: Sequence[float] | None
) -> FamilySpec:
    """One of ``SIGNATURES``, with only what differs from its defaults. ``theta`` is given if it is fixed."""
    signature = SIGNATURES[name]
    if len(links) != len(signature.links):
        raise FormulaError(f"{name}() takes {len(signature.links)} links, not {len(links)}.")
    first, *later = (
        _choice(link, allowed, "link") for link, allowed in zip(links, signature.links, strict=True)
    )
    changed = tuple((key, value) for key, value in settings.items() if value != signature.arguments[key])
    family = FamilySpec(name, first, theta=None if theta is None else tuple(theta), settings=changed)
    if name == "ocat" and settings.get("R") == 2:
        family = replace(family, theta=())  # its one cut point is -1
    if problem := _problem(family):
        raise FormulaError(f"{name}() needs {problem}.")
    return family if family.links[1:] == tuple(later) else replace(family, later_links=tuple(later))


def _problem(family: FamilySpec) -> str | None:
    theta, value = family.theta if isinstance(family.theta, tuple) else None, family.setting
    match family.name:
        case "ocat" if dict(family.settings).get("R") not in range(2, _MOST_CATEGORIES + 1):
            return f"its number of categories, from 2 to {_MOST_CATEGORIES}, as in ocat(R=4)"
        case "multinom" if value("K") not in range(1, _MOST_CATEGORIES):
            return f"a whole K from 1 to {_MOST_CATEGORIES - 1}, one less than its number of categories"
        case "scat" if value("min.df") <= 0 or (theta and (len(theta) != 2 or theta[0] <= value("min.df"))):
            return "a positive min.df and, as theta, degrees of freedom above that and a scale"
        case "ziP" | "cnorm" if theta and len(theta) != (count := 1 + (family.name == "ziP")):
            return f"a theta of length {count}"
        case "ziP" | "gaulss" | "shash" if value("b") < 0:
            return "a b of zero or more"
        case "twlss" if not 1 < value("a") < value("b") < 2:
            return "1 < a < b < 2"
    return None


def _signed(name: str, call: Call, link: str | None) -> FamilySpec:
    """mgcv takes a theta with a negative entry as a starting value, except under ziP."""
    signature = SIGNATURES[name]
    given = {k: v for k, v in bind(call, [*signature.arguments]).items() if v != Constant(None)}
    links = [link or signature.links[0][0], *(allowed[0] for allowed in signature.links[1:])]
    if node := given.pop("link", None):
        listed = isinstance(node, Call) and node.function in ("list", "c")
        links = [_word(part) for part in (node.arguments if isinstance(node, Call) and listed else [node])]
        if link and links[:1] != [link]:
            raise FormulaError(f"Two links are given: {' and '.join([*links[:1], link])}. Give one.")
    theta = numbers(given.pop("theta")) if "theta" in given else None
    settings = {key: number(value) for key, value in given.items()}
    if name == "ocat" and theta:
        settings["R"] = len(theta) + 2.0
    fixed = theta and (name == "ziP" or min(theta) > 0)
    return signed_family(name, links, settings, theta if fixed else None)


def _family(call: Call, link: str | None) -> FamilySpec:
    known = {name.lower(): name for name in (*DEFAULT_LINKS, *_FIXED_THETA)}
    written = known.get(call.function.lower().replace("_", "."))
    if written is None:
        raise UnsupportedError(
            f"The family {call.function!r} cannot be fitted. The families are {', '.join(known.values())}."
        )
    name = _FIXED_THETA.get(written, written)
    if name in SIGNATURES:
        return _signed(name, call, link)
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
        settings=(("eps", _edge(given["eps"])),) if "eps" in given else (),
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


def _edge(node: Node) -> float:
    if not 0 < number(node) < 0.5:
        raise Mistake("eps must be between 0 and 0.5", node.span)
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
