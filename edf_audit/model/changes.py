"""The ways in which a repaired model can differ from the user's. ``kind`` is each one's name in the JSON."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from edf_audit.model.revision import Derived
from edf_audit.model.spec import CorrelationSpec, FamilySpec, Size


@dataclass(frozen=True)
class NewSize:
    kind: ClassVar[str] = "k"
    labels: tuple[str, ...]  # the smooths that are written as one term
    before: Size
    after: Size
    too_small: bool  # otherwise the edf was understated, or the library has too few rows


@dataclass(frozen=True)
class NewLambda:
    kind: ClassVar[str] = "lambda"
    labels: tuple[str, ...]
    was_fixed: bool  # by the author, with fx or sp; otherwise it is a library's default or a grid's choice


@dataclass(frozen=True)
class HeldLambda:
    """At an optimum that the library's own search would miss."""

    kind: ClassVar[str] = "lambda"
    labels: tuple[str, ...]


@dataclass(frozen=True)
class InterceptsAsSmooths:
    """Those of gamm or gamm4, for a remedy that only gam or bam has."""

    kind: ClassVar[str] = "function"


@dataclass(frozen=True)
class ShortRange:
    """A basis whose penalty leaves the search no optimum at a straight line."""

    kind: ClassVar[str] = "basis"
    labels: tuple[str, ...]


@dataclass(frozen=True)
class FasterFunction:
    """bam in place of gam."""

    kind: ClassVar[str] = "function"


@dataclass(frozen=True)
class ByReml:
    """In place of GCV."""

    kind: ClassVar[str] = "method"


@dataclass(frozen=True)
class NewFamily:
    kind: ClassVar[str] = "family"
    family: FamilySpec


@dataclass(frozen=True)
class FreeScale:
    kind: ClassVar[str] = "family"


@dataclass(frozen=True)
class InflatedScale:
    kind: ClassVar[str] = "scale"
    scale: float
    effect: float  # its ratio to the residuals' own
    quasi: bool  # whether the family has to become its quasi form for that


@dataclass(frozen=True)
class VarianceModel:
    kind: ClassVar[str] = "variance"
    variables: tuple[str, ...]


@dataclass(frozen=True)
class PrecisionWeights:
    kind: ClassVar[str] = "variance"
    variable: str


@dataclass(frozen=True)
class CorrelatedErrors:
    kind: ClassVar[str] = "correlation"
    correlation: CorrelationSpec
    along: tuple[str, ...]  # the time or the coordinates; empty for the order of the rows
    series: tuple[str, ...] = ()


@dataclass(frozen=True)
class IndependentErrors:
    kind: ClassVar[str] = "correlation"


@dataclass(frozen=True)
class RandomField:
    """A smooth that stands for errors which neighbours in time or space share."""

    kind: ClassVar[str] = "field"
    along: tuple[str, ...]


@dataclass(frozen=True)
class RandomIntercept:
    kind: ClassVar[str] = "random_effect"
    groups: tuple[str, ...]


@dataclass(frozen=True)
class GroupCurves:
    kind: ClassVar[str] = "random_effect"
    groups: tuple[str, ...]
    along: str
    bends: bool  # otherwise each is a line


@dataclass(frozen=True)
class MainEffect:
    kind: ClassVar[str] = "main_effect"
    factors: tuple[str, ...]


@dataclass(frozen=True)
class GroupMeans:
    """A linear term in each group's mean of these covariates."""

    kind: ClassVar[str] = "group_means"
    variables: tuple[str, ...]
    groups: tuple[str, ...]


@dataclass(frozen=True)
class NewEnds:
    kind: ClassVar[str] = "cyclic_ends"
    variable: str
    ends: tuple[float, float]


@dataclass(frozen=True)
class CycleTerm:
    kind: ClassVar[str] = "cycle"
    variable: str
    period: float


@dataclass(frozen=True)
class Transformation:
    kind: ClassVar[str] = "transformation"
    column: Derived

    @property
    def variable(self) -> str:
        return self.column.of[0]


@dataclass(frozen=True)
class Indicator:
    kind: ClassVar[str] = "indicator"
    variable: str
    value: float


@dataclass(frozen=True)
class AsFactor:
    kind: ClassVar[str] = "factor"
    variable: str
    levels: int


Change: TypeAlias = (
    NewSize
    | NewLambda
    | HeldLambda
    | ShortRange
    | InterceptsAsSmooths
    | FasterFunction
    | ByReml
    | NewFamily
    | FreeScale
    | InflatedScale
    | VarianceModel
    | PrecisionWeights
    | CorrelatedErrors
    | IndependentErrors
    | RandomField
    | RandomIntercept
    | GroupCurves
    | MainEffect
    | GroupMeans
    | NewEnds
    | CycleTerm
    | Transformation
    | Indicator
    | AsFactor
)
