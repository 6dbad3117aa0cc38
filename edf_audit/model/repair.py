"""The repaired model, and what can be concluded from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from edf_audit.model.changes import Change
from edf_audit.model.checks import Check, CheckName
from edf_audit.model.frame import Array
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.shift import Shift
from edf_audit.model.spec import Size


@dataclass(frozen=True)
class Step:
    change: Change
    fault: CheckName | None = None  # that it mends; None if it is about the basis
    smooths: tuple[str, ...] = ()  # whose verdict it answers, by their labels as fitted
    aic_fall: float | None = None  # None where the two likelihoods cannot be compared
    omitted: Literal["library", "predicts_worse"] | None = None  # why it is not in the code


@dataclass(frozen=True)
class Declined:
    """A remedy that fits better but predicts worse."""

    step: Step
    harm: float  # the share by which its held-out deviance is above that of the user's model


@dataclass(frozen=True)
class Estimate:
    name: str
    estimate: float
    se: float


@dataclass(frozen=True, eq=False)
class TermCurve:
    """On the link scale, against the covariates as the user had them."""

    variables: tuple[str, ...]
    axes: tuple[Array, ...]
    estimate: Array
    se: Array


@dataclass(frozen=True)
class Counterpart:
    """The smooth of the user's model that a repaired one stands for, and how far the curve has moved."""

    label: str
    shift: Shift


@dataclass(frozen=True, eq=False)
class RepairedTerm:
    label: str
    k: Size
    edf: float
    log_p: float
    original: Counterpart | None  # None for a term that was added
    curve: TermCurve | None


@dataclass(frozen=True, eq=False)
class Conclusions:
    family: str
    terms: tuple[RepairedTerm, ...]
    coefficients: tuple[Estimate, ...]
    aic: float | None

    def counterpart(self, label: str) -> RepairedTerm | None:
        return next((term for term in self.terms if term.original and term.original.label == label), None)


@dataclass(frozen=True, eq=False)
class RoughCurve:
    """The other reading of data that cannot tell correlated errors from a rough curve."""

    conclusions: Conclusions
    code: str


@dataclass(frozen=True, eq=False)
class Repair:
    steps: tuple[Step, ...]
    conclusions: Conclusions
    remaining: tuple[Check, ...]  # faults that the last audit still found
    unresolved: tuple[str, ...]  # smooths that it could not clear
    rough_curve: RoughCurve | None = None
    unchecked: tuple[Check, ...] = ()  # faults that were not mended, and that it could not look for


@dataclass(frozen=True, eq=False)
class Recipe:
    """Enough to fit a model again without a search. It is far smaller than the fit."""

    original: LoadedModel
    revision: Revision
    sp: tuple[tuple[float, ...], ...]
