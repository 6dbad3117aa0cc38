"""The distribution of the response."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

Theta: TypeAlias = float | tuple[float, ...]  # a family's own parameter, or several


@dataclass(frozen=True)
class Signature:
    """How mgcv calls a family that is not an exponential one."""

    links: tuple[tuple[str, ...], ...]  # those that each linear predictor may have, the default first
    arguments: Mapping[str, float | None]  # in order, with their defaults
    general: bool = True  # mgcv's word for those that only gam() fits, and only by REML


_IDENTITY = ("identity",)
_EXTENDED = {"theta": None, "link": None}
SIGNATURES = {
    "scat": Signature((("identity", "log", "inverse"),), {**_EXTENDED, "min.df": 3.0}, general=False),
    "ocat": Signature((_IDENTITY,), {**_EXTENDED, "R": None}, general=False),
    "ziP": Signature((_IDENTITY,), {**_EXTENDED, "b": 0.0}, general=False),
    "cnorm": Signature((("identity", "log", "sqrt"),), _EXTENDED, general=False),
    "cox.ph": Signature((_IDENTITY,), {"link": None}),
    "gaulss": Signature((("identity", "log", "inverse", "sqrt"), ("logb",)), {"link": None, "b": 0.01}),
    "gammals": Signature((_IDENTITY, ("log", "identity")), {"link": None, "b": -7.0}),
    "ziplss": Signature((_IDENTITY, _IDENTITY), {"link": None}),
    "multinom": Signature((_IDENTITY,), {"K": 1.0}),
    "gevlss": Signature((("identity", "log"), _IDENTITY, ("logit", "identity")), {"link": None}),
    "twlss": Signature((("log",), _IDENTITY, _IDENTITY), {"link": None, "a": 1.01, "b": 1.99}),
    "shash": Signature(
        (_IDENTITY, ("logeb",), _IDENTITY, _IDENTITY), {"link": None, "b": 0.01, "phiPen": 0.001}
    ),
}
BETA_EDGE = 100 * sys.float_info.epsilon  # betar's eps: how far from 0 and 1 it keeps the response
WITH_SPREAD = ("gaulss", "gammals", "gevlss", "twlss", "shash")  # which is a predictor of its own
CATEGORICAL = ("ocat", "multinom")
OF_EVENTS = ("binomial", "poisson", "nb", "cox.ph")


@dataclass(frozen=True)
class FamilySpec:
    name: str = "gaussian"  # mgcv's: poisson, binomial, Gamma, quasi*, nb, tw, betar, or one of SIGNATURES
    link: str = "identity"  # of the first linear predictor: log, logit, probit, inverse, sqrt, 1/mu^2, ...
    variance: str | None = None  # for quasi: constant, mu, mu^2, mu^3, mu(1-mu)
    theta: Theta | None = None  # mgcv's argument, such as a fixed nb size or tw power; None estimates it
    ordinary: bool = field(default=False, compare=False)  # Tweedie() or negbin(), rather than tw() or nb()
    later_links: tuple[str, ...] = ()  # of the other linear predictors; empty for the defaults
    settings: tuple[tuple[str, float], ...] = ()  # the other arguments that are not at their defaults

    @property
    def general(self) -> bool:
        return self.name in SIGNATURES and SIGNATURES[self.name].general

    @property
    def predictors(self) -> int:
        """How many linear predictors it has, and so how many formulas."""
        if self.name == "multinom":
            return int(self.setting("K"))
        return len(SIGNATURES[self.name].links) if self.name in SIGNATURES else 1

    @property
    def links(self) -> tuple[str, ...]:
        later = SIGNATURES[self.name].links[1:] if self.name in SIGNATURES else ()
        return (self.link, *(self.later_links or (allowed[0] for allowed in later)))

    def setting(self, name: str) -> float:
        value = dict(self.settings).get(name, SIGNATURES[self.name].arguments[name])
        assert value is not None, "the readers ask for an argument that has no default"
        return value
