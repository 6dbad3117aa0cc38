"""A whole model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from edf_audit.model.spec.error_model import ErrorSpec
from edf_audit.model.spec.family import FamilySpec
from edf_audit.model.spec.terms import ParametricSpec, Size, SmoothSpec

Method: TypeAlias = Literal["REML", "ML", "GCV", "fREML"]  # GCV means UBRE when the scale is known


@dataclass(frozen=True)
class ModelSpec:
    response: str  # a column of the frame: numbers, a two-column matrix of counts, or a factor
    smooths: tuple[SmoothSpec, ...]
    parametric: tuple[ParametricSpec, ...] = ()
    intercept: bool = True
    family: FamilySpec = FamilySpec()
    method: Method = "REML"
    weights: str | None = None
    offsets: tuple[str, ...] = ()  # columns that are summed, on the link scale
    select: bool = False
    gamma: float = 1.0
    scale: float = 0.0  # as in mgcv: positive is known, negative is estimated, zero is the family's default
    errors: ErrorSpec = ErrorSpec()

    @property
    def sizes(self) -> tuple[Size, ...]:
        return tuple(smooth.k for smooth in self.smooths)

    def with_sizes(self, sizes: Sequence[Size]) -> ModelSpec:
        smooths = tuple(replace(smooth, k=k) for smooth, k in zip(self.smooths, sizes, strict=True))
        return replace(self, smooths=smooths)
