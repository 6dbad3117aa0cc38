"""What an audit found: all that the reports see. ``None`` means not computed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from edf_audit.model.frame import Array
from edf_audit.model.loaded import ModelSummary, Source, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import Size

Verdict: TypeAlias = Literal[
    "flagged",
    "not_flagged",
    "adequate",
    "understated",
    "too_small",
    "unresolved",
    "at_limit",
    "not_applicable",
]
NEEDS_ACTION: frozenset[Verdict] = frozenset({"flagged", "too_small", "unresolved"})

CauseName: TypeAlias = Literal[
    "overdispersion", "autocorrelation", "clustering", "unequal_variance", "outliers", "cyclic_ends"
]


@dataclass(frozen=True)
class Rung:
    k: Size
    edf: float
    columns: int  # K at this k: the ceiling on edf


@dataclass(frozen=True, eq=False)
class Curve:
    """A smooth on the link scale, as fitted and at the recommended k.

    With one covariate the four estimates have the shape of ``axes[0]``. With more they are
    ``len(axes[0])`` by ``len(axes[1])``, and any further covariate is held at its median.
    """

    variables: tuple[str, ...]  # one an axis
    axes: tuple[Array, ...]
    fitted: Array
    fitted_se: Array
    revised: Array
    revised_se: Array
    revised_k: Size  # the recommended k, or the limit where none is recommended
    points: tuple[Array, ...]  # covariates of at most 2,000 rows, for the rug
    residuals: Array  # their partial residuals


@dataclass(frozen=True)
class Shift:
    """The furthest that a smooth moves between the model as fitted and the limit."""

    standard_errors: float  # of the estimate at the limit
    at: Mapping[str, float]  # covariate values


@dataclass(frozen=True, eq=False)
class TermAudit:
    summary: TermSummary
    verdict: Verdict
    reason: str  # why this verdict and what to do, in a sentence or two
    ratio: float | None = None
    flag: bool | None = None
    k_index: float | None = None
    k_check_p: float | None = None
    log_p: float | None = None  # natural logs, so that tiny p-values can be compared
    log_p_limit: float | None = None
    edf_limit: float | None = None
    delta: float | None = None
    ladder: tuple[Rung, ...] = ()
    stabilised: bool | None = None  # False if edf was still moving at the cap
    checked_to: Size | None = None  # the largest k that was fitted or looked ahead to
    recommended_k: Size | None = None
    edf_recommended: float | None = None  # in the model that ``ModelAudit.recommended`` fits
    gain: float | None = None  # fall in AIC from a larger k, at REML's λ, with the model's own errors
    gain_allowing: float | None = None  # the same, allowing for the causes that were found
    edf_allowing: float | None = None  # edf at the limit, allowing for them
    shift: Shift | None = None
    curve: Curve | None = None  # None also for terms that cannot be drawn


@dataclass(frozen=True)
class Coefficient:
    name: str
    estimate: float
    se: float
    estimate_limit: float | None = None
    se_limit: float | None = None


@dataclass(frozen=True)
class Cause:
    """The check of one fault that looks like a small k."""

    name: CauseName
    status: Literal["found", "not_found", "allowed_for", "not_checked"]
    evidence: str  # what was measured, or why nothing was
    variable: str | None = None  # the time, cluster or cyclic covariate
    # overdispersion: (dispersion,); autocorrelation: (lag-1 correlation,); cyclic_ends: the end points
    estimates: tuple[float, ...] = ()
    remedy: str | None = None  # in the source's own syntax; only when found


@dataclass(frozen=True)
class HeldOutScore:
    """One model's cross-validated score, and its paired difference from a reference model."""

    label: str
    log_score: float  # mean for each held-out row; higher is better
    squared_error: float
    difference: float  # in log score
    difference_se: float
    squared_error_difference: float
    squared_error_difference_se: float


@dataclass(frozen=True, eq=False)
class ModelAudit:
    name: str
    source: Source
    summary: ModelSummary  # as fitted
    terms: tuple[TermAudit, ...]
    options: AuditOptions
    refitted: bool = False
    reproduced: bool | None = None  # whether our fit at the saved λ is the saved fit
    formula: str | None = None  # the model as read, in the source's own syntax
    recommended: str | None = None  # code to paste
    next_step: str | None = None  # without a refit: what would settle it
    rows_dropped: int = 0
    aic_limit: float | None = None
    coefficients: tuple[Coefficient, ...] = ()
    causes: tuple[Cause, ...] = ()  # every check, whatever its status
    held_out: tuple[HeldOutScore, ...] = ()  # one a rung, against the first
    notes: tuple[str, ...] = ()

    @property
    def needs_action(self) -> bool:
        return any(term.verdict in NEEDS_ACTION for term in self.terms)


@dataclass(frozen=True)
class Failure:
    """A file or model that could not be audited, in a run that went on with the others."""

    name: str
    message: str

    def __str__(self) -> str:
        return self.message if self.name in self.message else f"{self.name}: {self.message}"
