"""A saved model's family. Its printed name rounds θ, which is exact only in its functions' environment."""

from __future__ import annotations

import math

import numpy as np

from edf_audit.formula.family import DEFAULT_LINKS, LINKS, VARIANCES, WITH_THETA, signed_family
from edf_audit.model.errors import FormulaError, UnsupportedError
from edf_audit.model.spec import FamilySpec
from edf_audit.model.spec.family import BETA_EDGE, SIGNATURES, Theta
from edf_audit.sources.containers.r.objects import RObject

_PRINTED = {
    "negative binomial": "nb",
    "tweedie": "tw",
    "beta regression": "betar",
    "scaled t": "scat",
    "ordered categorical": "ocat",
    "zero inflated poisson": "ziP",
    "cox ph": "cox.ph",
}
_POWER_LINKS = {"mu^0": "log", "mu^0.5": "sqrt", "mu^1": "identity"}  # as Tweedie(link=power()) names them
_TWEEDIE_BOUNDS = (1.01, 1.99)


def family_name(family: RObject) -> str:
    printed = family["family"].text().partition("(")[0].strip()
    return _PRINTED.get(printed.lower(), printed)


def family_spec(family: RObject) -> FamilySpec:
    name, link = family_name(family), family["link"].text()
    if name in SIGNATURES:
        return _signed(name, family)
    link = _POWER_LINKS.get(link, link)
    variance = family["varfun"].text() if name == "quasi" else None
    if name not in DEFAULT_LINKS:
        raise UnsupportedError(f"The {name or 'unnamed'} family cannot be refitted here.")
    if link not in LINKS or variance not in (None, *VARIANCES):
        raise UnsupportedError(
            f"The {name} family with this link ({link}) or variance cannot be refitted here."
        )
    theta = fitted_theta(family)
    if name in WITH_THETA and theta is None:
        raise UnsupportedError(f"The file does not hold the parameter of its {name} family.")
    estimated = family["n.theta"].number(0) > 0
    if name == "tw" and estimated and _bounds(family) != _TWEEDIE_BOUNDS:
        raise UnsupportedError("A Tweedie power with bounds of its own cannot be refitted here.")
    ordinary = name in WITH_THETA and "extended.family" not in family.classes
    edge = _environment(family)[".betarEps"].number(BETA_EDGE)
    settings = (("eps", edge),) if 0 < edge < 0.5 and edge != BETA_EDGE else ()
    return FamilySpec(name, link, variance, None if estimated else theta, ordinary, settings=settings)


def fitted_theta(family: RObject) -> Theta | None:
    """As the family's argument of that name would give it: the size of nb, the power of tw, and so on."""
    if family_name(family) in SIGNATURES:
        return _thetas(family) or None
    name, stored = family_name(family), _environment(family)[".Theta"].number()
    if name not in WITH_THETA:
        return None
    if "extended.family" not in family.classes:  # negbin() and Tweedie()
        theta = stored if name == "nb" else _environment(family)["p"].number()
    elif name == "tw":
        low, high = _bounds(family)
        theta = low + (high - low) / (1 + np.exp(-stored))
    else:
        theta = np.exp(stored)
    return float(theta) if 0 < theta < math.inf else None


def _signed(name: str, family: RObject) -> FamilySpec:
    signature, thetas = SIGNATURES[name], _thetas(family)
    settings = {
        key: _setting(family, key, value) for key, value in signature.arguments.items() if value is not None
    }
    if name in ("ocat", "multinom"):
        settings = {"R": len(thetas) + 2.0} if name == "ocat" else {"K": family["nlp"].number(1)}
    if not signature.general and name != "ocat" and not thetas:
        raise UnsupportedError(f"The file does not hold the parameters of its {name} family.")
    links = family["link"].texts() or [allowed[0] for allowed in signature.links]
    fixed = not signature.general and not family["n.theta"].number(0)
    try:
        return signed_family(name, links, settings, thetas if fixed else None)
    except FormulaError as error:
        raise UnsupportedError(str(error)) from None


def _setting(family: RObject, key: str, default: float) -> float:
    environment = _environment(family)
    return (environment[f".{key}"] or environment[key]).number(default)


def _thetas(family: RObject) -> tuple[float, ...]:
    name, thetas = family_name(family), _environment(family)[".Theta"].numbers()
    if name != "ziP":
        thetas = np.exp(thetas)
    if name == "scat":
        thetas[:1] += _setting(family, "min.df", 3.0)
    expected = {"scat": 2, "ziP": 2, "cnorm": 1, "ocat": len(thetas)}.get(name)
    return tuple(thetas.tolist()) if len(thetas) == expected and np.isfinite(thetas).all() else ()


def _bounds(family: RObject) -> tuple[float, float]:
    return _environment(family)[".a"].number(), _environment(family)[".b"].number()


def _environment(family: RObject) -> RObject:
    return (family["getTheta"] or family["ll"] or family["variance"]).attribute("environment")
