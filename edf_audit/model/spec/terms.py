"""The smooths and parametric terms of a model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

if TYPE_CHECKING:
    from edf_audit.model.frame import Array

Size: TypeAlias = tuple[int, ...]  # the k of one smooth, one entry a margin
SmoothKind: TypeAlias = Literal["s", "te", "ti", "t2"]

_REGRESSION_SPLINE = re.compile(r"(splines::)?[nb]s\(")


@dataclass(frozen=True)
class SavedBasis:
    """What mgcv leaves to rounding when it builds a basis, as a saved smooth records it."""

    k: int
    scale: float | None = None  # outside a tensor: S.scale, whose units may hang on a pivot's sign
    penalty: tuple[tuple[float, ...], ...] = ()  # "cs": the rows of S[[1]], to tell which line is shrunk more
    natural: tuple[tuple[float, ...], ...] = ()  # "fs" and margins of t2: the rows of P, for the free curves
    patterns: tuple[tuple[float, ...], ...] = ()  # "mrf" of reduced rank: the rows of its P
    # A kernel's knots in a discrete fit, by covariate. They come from rounded values, and serve at every k.
    points: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Regions:
    """The map of a Markov random field: its regions, and the penalty on their values."""

    names: tuple[str, ...]
    penalty: Array


@dataclass(frozen=True)
class MarginSpec:
    """One basis. A tensor product has several; any other smooth has one."""

    variables: tuple[str, ...]  # columns of the frame, factors included. A smooth sums over matrix columns
    basis: str = "tp"  # mgcv's name, or one prefixed "pygam_" or "statsmodels_"
    order: tuple[float, ...] = ()  # mgcv's m; empty for the basis's default
    knots: tuple[tuple[float, ...], ...] = ()  # the user's, one tuple a variable; respaced when k changes
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # mgcv's xt, or a library's settings
    saved: SavedBasis | None = field(default=None, hash=False)
    regions: Regions | None = None  # for "mrf"


@dataclass(frozen=True)
class TensorSpec:
    """How the margins of a tensor product are put together."""

    regridded: bool = True  # np, in te and ti
    uncentred: tuple[int, ...] = ()  # the margins of ti for which mc is FALSE
    full: bool = False  # t2: a penalty for each unpenalised function of a margin, not one for them all
    orders: tuple[int, ...] = ()  # t2's ord: how many penalised margins a kept block may have; empty for any


@dataclass(frozen=True)
class LinkSpec:
    """mgcv's id. Smooths with equal links share their smoothing parameters."""

    name: str
    pooled: bool = True  # and one basis, which is set up on the covariates of them all


@dataclass(frozen=True)
class SmoothSpec:
    """One reported smooth. A factor ``by`` gives one a level, all with the same ``call``."""

    label: str
    margins: tuple[MarginSpec, ...]
    k: Size  # defaults are already filled in; for "re", the number of columns; for "fs", one level's
    kind: SmoothKind = "s"
    call: int = 0  # position among the smooths as the user wrote them
    by: str | None = None
    level: str | None = None
    unpenalised: bool = False  # mgcv's fx
    sp: tuple[float, ...] = ()  # λ held on every rung, in the source's units; negative means estimated
    predictor: int = 0  # which linear predictor, in a model with a list of formulas
    tensor: TensorSpec = TensorSpec()
    link: LinkSpec | None = None
    point: tuple[float, ...] = ()  # pc: where the smooth is zero, one value for each of ``variables``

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

    @property
    def spline(self) -> bool:
        """Whether it holds ns() or bs(), whose coefficients mean nothing one at a time."""
        return any(_REGRESSION_SPLINE.match(name) for name in self.variables)
