"""A saved model's family. Its printed name rounds θ, which is exact only in its functions' environment."""

from __future__ import annotations

import math

import numpy as np

from edf_audit.formula.family import DEFAULT_LINKS, LINKS, VARIANCES, WITH_THETA
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import FamilySpec
from edf_audit.sources.containers.r.objects import RObject

_PRINTED = {"negative binomial": "nb", "tweedie": "tw", "beta regression": "betar"}
_POWER_LINKS = {"mu^0": "log", "mu^0.5": "sqrt", "mu^1": "identity"}  # as Tweedie(link=power()) names them
_TWEEDIE_BOUNDS = (1.01, 1.99)


def family_name(family: RObject) -> str:
    printed = family["family"].text().partition("(")[0].strip()
    return _PRINTED.get(printed.lower(), printed)


def family_spec(family: RObject) -> FamilySpec:
    name, link = family_name(family), family["link"].text()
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
    return FamilySpec(name, link, variance, None if estimated else theta, ordinary)


def fitted_theta(family: RObject) -> float | None:
    """The size of nb, the power of tw or the precision of betar."""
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


def _bounds(family: RObject) -> tuple[float, float]:
    return _environment(family)[".a"].number(), _environment(family)[".b"].number()


def _environment(family: RObject) -> RObject:
    return (family["getTheta"] or family["variance"]).attribute("environment")
