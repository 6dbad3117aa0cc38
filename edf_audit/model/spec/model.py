"""A whole model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

from edf_audit.model.spec.error_model import ErrorSpec
from edf_audit.model.spec.family import FamilySpec
from edf_audit.model.spec.terms import ParametricSpec, Size, SmoothSpec

Method: TypeAlias = Literal["REML", "ML", "GCV", "fREML"]  # GCV means UBRE when the scale is known


@dataclass(frozen=True)
class PredictorSpec:
    """What a later formula of a list holds besides its terms, which name it by their ``predictor``."""

    intercept: bool = True
    offsets: tuple[str, ...] = ()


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
    later: tuple[PredictorSpec, ...] = ()  # the second formula and on; one that is left out has an intercept

    @property
    def formulas(self) -> tuple[ModelSpec, ...]:
        """Each linear predictor's terms, intercept and offsets, as a model of its own."""
        count = self.family.predictors
        if count == 1:
            return (self,)
        parts = (PredictorSpec(self.intercept, self.offsets), *self.later, *[PredictorSpec()] * count)
        return tuple(
            replace(
                self,
                smooths=tuple(replace(s, predictor=0) for s in self.smooths if s.predictor == index),
                parametric=tuple(replace(t, predictor=0) for t in self.parametric if t.predictor == index),
                intercept=part.intercept,
                offsets=part.offsets,
                family=FamilySpec(),
                later=(),
            )
            for index, part in enumerate(parts[:count])
        )

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        return tuple(smooth.k for smooth in self.smooths)

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the terms use."""
        names = [name for term in self.parametric for name in term.variables]
        names += [name for smooth in self.smooths for name in (*smooth.variables, smooth.by) if name]
        return tuple(dict.fromkeys(names))

    def with_sizes(self, sizes: Sequence[Size]) -> ModelSpec:
        smooths = tuple(replace(smooth, k=k) for smooth, k in zip(self.smooths, sizes, strict=True))
        return replace(self, smooths=smooths)
