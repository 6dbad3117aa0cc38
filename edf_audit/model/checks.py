"""What the checks for faults measured. A fault is anything but k that makes a larger k look better."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

CheckName: TypeAlias = Literal[
    "repeated_rows",
    "sampling_weights",
    "cyclic_ends",
    "missing_main_effect",
    "unequal_variance",
    "outliers",
    "overdispersion",
    "autocorrelation",
    "clustering",
    "spatial_correlation",
]
Status: TypeAlias = Literal["found", "not_found", "allowed_for", "not_checked"]
Exemption: TypeAlias = Literal[
    # allowed_for
    "in_model",  # the model has a term, a family or an error structure for it, and nothing is left over
    "does_not_apply",  # it has no such smooth, no weights, or a family that ties the variance to the mean
    # not_checked
    "exact_fit",
    "few_rows",
    "binary_response",
    "no_candidate",  # nothing orders, groups or places the rows
    "likelihood",  # the family has no residuals of the kind that the check needs
]
RowName: TypeAlias = str | int


@dataclass(frozen=True)
class RepeatedRows:
    rows: tuple[RowName, ...]  # every copy after the first
    time: str | None = None  # along which the rows' responses were filled in, if that is how they repeat
    series: tuple[str, ...] = ()


@dataclass(frozen=True)
class SamplingWeights:
    """Rows with larger weights are no more precise than the others."""

    power: float  # of the weight, that a row's precision follows: 1 for precisions, 0 for sampling weights


@dataclass(frozen=True)
class CyclicEnds:
    variable: str
    ends: tuple[float, float]  # as fitted
    better: tuple[float, float] | None
    gain: float  # fall in -2 REML


@dataclass(frozen=True)
class MissingMainEffect:
    factors: tuple[str, ...]  # each is the ``by`` of a smooth, and has no term of its own


@dataclass(frozen=True)
class UnequalVariance:
    variables: tuple[str | None, ...]  # the strongest first; None is the fitted values; empty for row order
    ratio: float  # of the largest standard deviation to the smallest, along the first


@dataclass(frozen=True)
class Outliers:
    rows: tuple[RowName, ...]
    cut: float  # in robust standard deviations
    furthest: float


@dataclass(frozen=True)
class Overdispersion:
    dispersion: float


@dataclass(frozen=True)
class Autocorrelation:
    """A process along ``time`` within each series. Rows of a series at one time share its value."""

    time: str | None  # None is the order of the rows, which a model with bam's rho declares to be time
    series: tuple[str, ...]  # empty for a single series
    coefficients: tuple[float, ...]  # of AR(1) or AR(2), over one step
    step: float  # the usual gap between times
    even: bool  # whether every gap is about one step
    tied: bool  # whether several rows of a series share a time
    share: float  # of the errors' variance within a group; the rest is white noise, or a faster process
    correlation: float  # between the errors of neighbouring rows
    evidence: float  # fall in -2 log likelihood
    undecided: bool  # a rough curve with independent errors fits about as well
    finer: tuple[str, ...] = ()  # columns that order the rows within each step of the time, in turn
    window: int = 0  # the steps over which the errors were averaged, if they were
    period: int = 0  # the steps after which the errors are alike again, if they are
    smooth: bool = False  # each series leaves the common curve without corners
    shared: Autocorrelation | None = None  # a further process, which several series have in common

    @property
    def times(self) -> tuple[str, ...]:
        return (self.time, *self.finer) if self.time else ()


@dataclass(frozen=True)
class Clustering:
    groups: tuple[str, ...]  # columns that the rows of a group share; empty for runs of neighbouring rows
    count: int
    correlation: float  # between two rows of a group
    evidence: float
    undecided: bool
    along: str | None = None  # the model has the groups' heights, and they differ in their trends along this


@dataclass(frozen=True)
class SpatialCorrelation:
    coordinates: tuple[str, ...]
    range: float  # the distance at which the correlation has fallen to 1/e
    share: float
    evidence: float
    undecided: bool


Measurement: TypeAlias = (
    RepeatedRows
    | SamplingWeights
    | CyclicEnds
    | MissingMainEffect
    | UnequalVariance
    | Outliers
    | Overdispersion
    | Autocorrelation
    | Clustering
    | SpatialCorrelation
)


@dataclass(frozen=True)
class Check:
    name: CheckName
    status: Status
    along: tuple[tuple[str, ...], ...] = ()  # each variable, or set of them, that was looked along
    exemption: Exemption | None = None  # with ``allowed_for`` and ``not_checked``
    measured: Measurement | None = None  # always when found; otherwise if there is a figure to quote
