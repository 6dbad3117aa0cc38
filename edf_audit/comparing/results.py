"""What a comparison found. Models are labelled A, B, ... in the order given, and tuples follow that order."""

from __future__ import annotations

from dataclasses import dataclass

from edf_audit.engine import flexibility
from edf_audit.model.results import HeldOutScore, ModelAudit

TIE = 2.0  # a difference in AIC or BIC that must swing by more than this for a new order to count


@dataclass(frozen=True)
class Criteria:
    """Of one fit, by our own likelihood, whichever library the model came from."""

    log_likelihood: float
    df: float  # the edf, corrected for the estimation of λ, plus the scale and θ where they are estimated
    n: int

    @property
    def aic(self) -> float:
        return flexibility.aic(self.log_likelihood, self.df)

    @property
    def bic(self) -> float:
        return flexibility.bic(self.log_likelihood, self.df, self.n)


@dataclass(frozen=True)
class Ranking:
    """Labels, best first."""

    criterion: str
    as_fitted: tuple[str, ...]
    at_limit: tuple[str, ...]
    changed: bool  # false where models swap places that are all but tied


@dataclass(frozen=True)
class Validation:
    """Held-out scores on shared folds, best first, with paired differences from the best."""

    scores: tuple[HeldOutScore, ...]
    simplest: str  # the model of least edf that is within one standard error of the best


@dataclass(frozen=True)
class Match:
    """The models at one total edf."""

    target: float
    reached: tuple[float, ...]  # the mean over training sets; the nearest possible if the target is not
    scores: tuple[HeldOutScore, ...]  # of the models that reach it, best first


@dataclass(frozen=True, eq=False)
class Entry:
    label: str
    audit: ModelAudit
    edf: float
    edf_limit: float
    criteria: Criteria | None  # None for a quasi family
    criteria_limit: Criteria | None


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: tuple[Entry, ...]
    ranking: Ranking  # by AIC or, without a likelihood, by held-out squared error
    bic_ranking: Ranking | None = None
    folds: int | None = None
    by_squared_error: bool = False  # log scores are not comparable, so squared error orders the models
    validation: Validation | None = None
    validation_limit: Validation | None = None
    matches: tuple[Match, ...] = ()  # below the target, at it, and above it
    notes: tuple[str, ...] = ()
