"""The distribution of the response."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class FamilySpec:
    name: str = "gaussian"  # mgcv's: poisson, binomial, Gamma, inverse.gaussian, quasi*, nb, tw, betar
    link: str = "identity"  # R's: log, logit, probit, cloglog, cauchit, inverse, sqrt, 1/mu^2
    variance: str | None = None  # for quasi: constant, mu, mu^2, mu^3, mu(1-mu)
    theta: float | None = None  # a fixed nb size, tw power or betar precision; None estimates it
    ordinary: bool = field(default=False, compare=False)  # Tweedie() or negbin(), rather than tw() or nb()
