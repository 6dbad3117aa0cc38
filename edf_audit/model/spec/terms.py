"""The smooths and parametric terms of a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Size: TypeAlias = tuple[int, ...]  # the k of one smooth, one entry a margin


@dataclass(frozen=True)
class SavedBasis:
    """What mgcv leaves to rounding error when it builds a basis, as a saved smooth records it."""

    k: int
    scale: float | None = None  # "tp" and "ts" outside a tensor: S.scale, whose units hang on a pivot's sign
    penalty: tuple[tuple[float, ...], ...] = ()  # "cs": the rows of S[[1]], to tell which line is shrunk more
    natural: tuple[tuple[float, ...], ...] = ()  # "fs": the rows of P, which orients the unpenalised curves


@dataclass(frozen=True)
class MarginSpec:
    """One basis. A tensor product has several; any other smooth has one."""

    variables: tuple[str, ...]  # columns of the frame; "re" and "fs" list their factors here too
    basis: str = "tp"  # mgcv's name, or one prefixed "pygam_" or "statsmodels_"
    order: tuple[float, ...] = ()  # mgcv's m; empty for the basis's default
    knots: tuple[tuple[float, ...], ...] = ()  # the user's, one tuple a variable; respaced when k changes
    options: Mapping[str, Any] = field(default_factory=dict)  # mgcv's xt, or a library's own settings
    saved: SavedBasis | None = None


@dataclass(frozen=True)
class SmoothSpec:
    """One reported smooth. A factor ``by`` gives one a level, all with the same ``call``."""

    label: str
    margins: tuple[MarginSpec, ...]
    k: Size  # defaults are already filled in; for "re", the number of columns; for "fs", the k of one level
    kind: Literal["s", "te", "ti"] = "s"
    call: int = 0  # position among the smooths as the user wrote them
    by: str | None = None
    level: str | None = None
    unpenalised: bool = False  # mgcv's fx
    sp: tuple[float, ...] = ()  # λ held on every rung, in the source's units; negative means estimated
    predictor: int = 0  # which linear predictor, in a model with a list of formulas

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(name for margin in self.margins for name in margin.variables)

    @property
    def random(self) -> bool:
        """Whether this is a random effect, which has no k to raise."""
        return all(margin.basis == "re" for margin in self.margins)


@dataclass(frozen=True)
class ParametricSpec:
    """A main effect or an interaction. A matrix column gives one coefficient for each of its columns."""

    variables: tuple[str, ...]
    ridge: float = 0.0  # a fixed penalty on each coefficient, as pyGAM puts on l() and f()
    all_levels: bool = False  # one column for every level of a factor, instead of contrasts
    predictor: int = 0
