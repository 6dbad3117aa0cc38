"""What an audit found: all that the reports see. ``None`` means not computed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from edf_audit.model.checks import Check
from edf_audit.model.frame import Array
from edf_audit.model.loaded import ModelSummary, Source, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.repair import Declined, Recipe, Repair
from edf_audit.model.shift import Shift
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

ReasonCode: TypeAlias = Literal[
    "ratio_high",  # flagged
    "unpenalised",  # flagged: the ratio is 1 by construction
    "ratio_low",  # not_flagged
    "random_effect",  # not_applicable
    "not_a_spline",  # not_applicable
    "distinct_values",  # at_limit
    "larger_basis_better",  # too_small
    "hidden_detail",  # too_small: a cycle or other detail that REML smooths away at every k
    "short_range_field",  # too_small, for a surface whose added detail looks like spatial correlation
    "edf_rises",  # understated
    "no_gain",  # adequate
    "gcv_jump",  # adequate, although the edf jumps under GCV or UBRE
    "edf_unknown",  # unresolved, as are all that follow
    "not_converged",
    "separation",
    "no_room",  # the user's largest k is the smooth's own
    "refit_failed",
    "too_few_rows",  # for the k that fits better
    "far_value",
    "poor_optimum",
    "explained_by_fault",
    "curve_or_correlation",  # the data cannot tell which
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
class KCheck:
    index: float | None  # a manuscript may give only one of the two
    p_value: float | None


@dataclass(frozen=True)
class Gain:
    """A larger basis against the smooth's own, with the other smooths large and λ chosen by REML."""

    value: float  # the fall in the working model's penalised misfit; not what the user's AIC() will show
    edf: float  # with the larger basis


@dataclass(frozen=True)
class FarValue:
    """A covariate value so far from the rest that the basis is spent on the gap."""

    variable: str
    value: float
    bulk: tuple[float, float]  # the range of the rest


@dataclass(frozen=True)
class Cycle:
    """One that the smooth's penalty leaves in the residuals at every k."""

    variable: str
    period: float
    evidence: float  # fall in -2 log likelihood


@dataclass(frozen=True, eq=False)
class Refit:
    """What larger bases showed for one smooth."""

    ladder: tuple[Rung, ...]
    stabilised: bool  # False if edf was still moving at the largest k
    checked_to: Size  # the largest k that was fitted or looked ahead to
    edf_limit: float
    delta: float
    gain: Gain  # with the model's own errors
    gain_allowing: Gain | None  # for the faults, if any were found
    recommended_k: Size | None  # for ``understated``, the k at which edf settles
    held_sp: tuple[float, ...]  # λ that mgcv's search would miss there; usually empty
    obstruction: FarValue | Cycle | None
    shift: Shift
    curve: Curve | None  # None for terms that cannot be drawn


@dataclass(frozen=True, eq=False)
class TermAudit:
    summary: TermSummary
    verdict: Verdict
    reason_code: ReasonCode
    ratio: float | None = None
    flag: bool | None = None
    k_check: KCheck | None = None
    log_p: float | None = None  # a natural log, so that tiny p-values can be compared
    log_p_limit: float | None = None
    edf_recommended: float | None = None  # in the model that ``recommended`` fits
    refit: Refit | None = None  # for a smooth that has a k to raise


@dataclass(frozen=True)
class Coefficient:
    name: str
    estimate: float
    se: float
    estimate_limit: float | None = None
    se_limit: float | None = None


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
    has_data: bool = False
    refitted: bool = False
    obstacle: str | None = None  # why there was no refit, or why it was cut short
    reproduced: bool | None = None  # whether our fit at the saved λ is the saved fit
    formula: str | None = None  # the model as read, in the source's own syntax
    recommended: str | None = None  # code to paste
    next_step: str | None = None  # without a refit: what would settle it
    rows_dropped: int = 0
    aic_limit: float | None = None
    coefficients: tuple[Coefficient, ...] = ()
    checks: tuple[Check, ...] = ()  # whatever their status
    held_out: tuple[HeldOutScore, ...] = ()  # the user's model, then one a rung
    notes: tuple[str, ...] = ()
    repaired: Repair | None = None  # None where nothing changes
    recipe: Recipe | None = None  # of the model that ``recommended`` fits
    declined: tuple[Declined, ...] = ()

    @property
    def needs_action(self) -> bool:
        return any(term.verdict in NEEDS_ACTION for term in self.terms)

    @property
    def untested(self) -> bool:
        """Whether some smooth got only its ratio although its data were at hand and a refit was wanted."""
        return self.has_data and self.options.refit and any(t.verdict == "not_flagged" for t in self.terms)


@dataclass(frozen=True)
class Failure:
    """A file or model that could not be audited, in a run that went on with the others."""

    name: str
    message: str

    def __str__(self) -> str:
        return self.message if self.name in self.message else f"{self.name}: {self.message}"
