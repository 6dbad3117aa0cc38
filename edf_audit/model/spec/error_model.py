"""How a model's errors depend on each other, in the terms of nlme (Pinheiro and Bates 2000, chapters 4, 5).

Every ``values`` holds parameters as nlme prints them. They are where the search starts, unless they are
fixed, and may be left empty. The specification of a fit holds its estimates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

MixedFunction: TypeAlias = Literal["gamm", "gamm4"]

SPATIAL = ("Exp", "Gaus", "Spher", "Ratio", "Lin")
VARIANCE_PARAMETERS = {
    "Fixed": (),
    "Ident": ("ratio",),
    "Power": ("power",),
    "Exp": ("expon",),
    "ConstPower": ("const", "power"),
}


@dataclass(frozen=True)
class CorrelationSpec:
    """``bam`` is that function's ``rho``: a fixed AR(1) in row order. The others are nlme's classes."""

    kind: Literal["bam", "AR1", "CAR1", "ARMA", "CompSymm", "Exp", "Gaus", "Spher", "Ratio", "Lin"]
    values: tuple[float, ...] = ()  # (φ), (φ₁ … φp, θ₁ … θq), or (range) and then the nugget if there is one
    fixed: bool = False
    covariates: tuple[str, ...] = ()  # the time or the coordinates; empty for the order of the rows
    groups: tuple[str, ...] = ()  # rows are independent unless they agree on all of these
    start: str | None = None  # bam's AR.start: a column that is non-zero where a new series starts
    p: int = 0
    q: int = 0
    nugget: bool = False


@dataclass(frozen=True)
class VarianceParameter:
    name: str  # one of VARIANCE_PARAMETERS
    stratum: str  # its levels, joined by "*"; empty for every stratum
    value: float
    fixed: bool = False


@dataclass(frozen=True)
class VarianceSpec:
    """One of nlme's variance functions. With v the covariate, a row's standard deviation is proportional to

    Fixed √|v|; Ident ratio; Power |v|^power; Exp exp(expon · v); ConstPower const + |v|^power.
    """

    kind: Literal["Fixed", "Ident", "Power", "Exp", "ConstPower"]
    covariate: str | None = None  # None is the fitted value
    groups: tuple[str, ...] = ()  # each combination of these is a stratum, with parameters of its own
    values: tuple[VarianceParameter, ...] = ()


@dataclass(frozen=True)
class RandomSpec:
    """The random effects of one level of grouping, or one block of a ``pdBlocked``."""

    groups: tuple[str, ...]  # outermost first: plots within sites are ("site", "plot")
    terms: tuple[tuple[str, ...], ...] = ()  # the variables of each slope or interaction
    intercept: bool = True
    kind: Literal["Symm", "Diag", "Ident", "CompSymm"] = "Symm"  # nlme's pd class
    values: tuple[float, ...] = ()  # their covariance matrix over the scale, row by row


@dataclass(frozen=True)
class ErrorSpec:
    """As in gamm, a correlation holds only within the groups of the random effects, as well as its own."""

    correlation: CorrelationSpec | None = None
    variance: VarianceSpec | None = None
    random: tuple[RandomSpec, ...] = ()
    fitted_by: MixedFunction | None = None  # needed only for gamm4, and for a gamm with none of the above

    @staticmethod
    def in_row_order(rho: float, start: str | None = None) -> ErrorSpec:
        return ErrorSpec(CorrelationSpec("bam", (rho,), fixed=True, start=start) if rho else None)

    @property
    def rho(self) -> float:
        """bam's, or zero."""
        return self.correlation.values[0] if self.correlation and self.correlation.kind == "bam" else 0.0

    @property
    def ar_start(self) -> str | None:
        return self.correlation.start if self.correlation else None

    @property
    def function(self) -> MixedFunction | None:
        """The R function that fits such errors, or None if gam or bam does."""
        if self.fitted_by is None and (self.variance or self.random or (self.correlation and not self.rho)):
            return "gamm"
        return self.fitted_by

    @property
    def correlated(self) -> bool:
        return bool(self.correlation or self.random)

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the frame that these errors are defined on."""
        names: list[str | None] = []
        if self.correlation:
            names += [*self.correlation.covariates, *self.correlation.groups, self.correlation.start]
        if self.variance:
            names += [self.variance.covariate, *self.variance.groups]
        for random in self.random:
            names += [*random.groups, *(name for term in random.terms for name in term)]
        return tuple(name for name in dict.fromkeys(names) if name is not None)
