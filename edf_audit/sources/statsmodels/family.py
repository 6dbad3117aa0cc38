"""statsmodels' families and links under mgcv's names. One that mgcv lacks keeps its class's name."""

from __future__ import annotations

from typing import Any

from edf_audit.model.spec import FamilySpec
from edf_audit.sources.containers.pickle.objects import attributes, class_name, number

_FAMILIES = {
    "Gaussian": "gaussian",
    "Poisson": "poisson",
    "Binomial": "binomial",
    "Gamma": "Gamma",
    "InverseGaussian": "inverse.gaussian",
}
_TWEEDIE_LIMITS = {0.0: "gaussian", 1.0: "quasipoisson", 2.0: "Gamma", 3.0: "inverse.gaussian"}
_LINKS = {"log": "log", "logit": "logit", "probit": "probit", "cloglog": "cloglog", "cauchy": "cauchit"}
_POWERS = {1.0: "identity", -1.0: "inverse", 0.5: "sqrt", -2.0: "1/mu^2"}


def read_family(family: Any, estimates_scale: bool) -> FamilySpec:
    fields, name = attributes(family), class_name(family)
    link = _link(fields["_link"])
    if name == "NegativeBinomial":
        return FamilySpec("nb", link, theta=1 / number(fields["alpha"]))
    if name == "Tweedie":
        power = number(fields["var_power"])
        return (
            FamilySpec(_TWEEDIE_LIMITS[power], link)
            if power in _TWEEDIE_LIMITS
            else FamilySpec("tw", link, theta=power)
        )
    if estimates_scale and name in ("Poisson", "Binomial"):
        return FamilySpec(f"quasi{name.lower()}", link)
    return FamilySpec(_FAMILIES.get(name, name), link)


def _link(link: Any) -> str:
    """Most links also have an older name in lower case."""
    fields, name = attributes(link), class_name(link)
    if "power" in fields:
        power = number(fields["power"])
        return _POWERS.get(power, f"power({power:g})")
    return _LINKS.get(name.lower(), name)
