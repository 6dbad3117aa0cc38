"""Every kind of basis, and what is known of it before it is built. Importing this needs no SciPy.

A new basis is one ``Margin`` in a file of its own, and one entry of ``BASES``. Defaults are those of mgcv's
help pages.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from edf_audit.model.frame import Factor, Frame
from edf_audit.model.spec import MarginSpec, Size, SmoothSpec

Order: TypeAlias = tuple[float, ...]  # mgcv's m
_Rule: TypeAlias = Callable[[int, Order], int]  # of the number of numeric covariates, and m

MAX_KNOTS = 2000  # of more distinct points than this, a kernel takes a sample


def order_at(order: Order, position: int, default: float) -> float:
    """An entry of m, which may be absent or NA."""
    return order[position] if position < len(order) and not math.isnan(order[position]) else default


def thin_plate_order(dimension: int, order: Order) -> int:
    """Unless 2m > d, m is the least with 2m > d + 1."""
    given = int(order_at(order, 0, 0))
    return given if 2 * given > dimension else (dimension + 1) // 2 + 1


def duchon_order(order: Order) -> int:
    return max(round(order_at(order, 0, 2)), 1)


def _monomials(dimension: int, order: int) -> int:
    return math.comb(order + dimension - 1, dimension)


def _thin_plate_free(dimension: int, order: Order) -> int:
    return _monomials(dimension, thin_plate_order(dimension, order))


def _duchon_free(dimension: int, order: Order) -> int:
    return _monomials(dimension, duchon_order(order))


def _plane(dimension: int, order: Order) -> int:
    return dimension + 1


def _sphere_free(dimension: int, order: Order) -> int:
    return 4 if order_at(order, 0, 0) == -1 else 1


def _always(count: int) -> _Rule:
    return lambda dimension, order: count


def _beyond(free: _Rule, *counts: int) -> _Rule:
    """So many more than are free, in one dimension, in two, and so on; the last count serves the rest."""
    return lambda dimension, order: free(dimension, order) + counts[min(dimension, len(counts)) - 1]


@dataclass(frozen=True)
class BasisKind:
    builder: str  # its ``Margin``, as module.Class within this package
    r_class: str = ""  # of its smooth object in mgcv, if it has a class of its own
    null_dim: _Rule = _always(2)  # before centring; for B-splines, at their default m
    default_k: _Rule = _always(10)  # in s(). Zero is one column for each level
    least_k: _Rule = _always(0)  # mgcv raises a smaller k to this
    covariates: tuple[int, ...] | None = (1,)  # how many numeric ones it takes; None for any number
    # What its factors do: each level is a column, has a curve of its own, or is a region of a map.
    factors: Literal["levels", "curves", "regions"] | None = None
    # What its knots are: points of a kernel, quantiles of the covariate, or evenly spaced.
    knots: Literal["points", "quantiles", "even"] | None = None
    cyclic: bool = False
    joined: int = 0  # columns fewer than k, since the last knot is the first again
    centred: bool = True  # whether mgcv centres it as a smooth of its own
    marginal: bool = True  # whether it can be a margin of a tensor product
    inner: str | None = None  # the default for xt$bs, if it is built on another basis
    whole_order: bool = True  # whether m holds only whole numbers
    least_order: int = -1
    blocks: bool = False  # whether its levels are independent, so that no matrix spans them all
    mixed: bool = True  # whether gamm and gamm4 can write it as random effects
    mgcv: bool = True  # whether a formula can name it


_THIN_PLATE = BasisKind(
    "thin_plate.ThinPlate",
    "tprs.smooth",
    null_dim=_thin_plate_free,
    default_k=_beyond(_thin_plate_free, 8, 27, 100),
    least_k=_beyond(_thin_plate_free, 1),
    covariates=None,
    knots="points",
)
_CUBIC = BasisKind("cubic.NaturalCubic", "cr.smooth", least_k=_always(3), knots="quantiles")
_CURVES = BasisKind("", covariates=None, factors="curves", centred=False, marginal=False, inner="tp")

BASES = {
    "tp": _THIN_PLATE,
    "ts": replace(_THIN_PLATE, r_class="ts.smooth", null_dim=_always(0)),
    "cr": _CUBIC,
    "cs": replace(_CUBIC, r_class="cs.smooth", null_dim=_always(0)),
    "cc": BasisKind(
        "cubic.CyclicCubic",
        "cyclic.smooth",
        null_dim=_always(1),
        least_k=_always(4),
        knots="quantiles",
        cyclic=True,
        joined=1,
    ),
    "ps": BasisKind("pspline.PSpline", "pspline.smooth", knots="even"),
    "cp": BasisKind("pspline.CyclicPSpline", "cpspline.smooth", _always(1), knots="even", cyclic=True),
    "bs": BasisKind("pspline.DerivativeSpline", "Bspline.smooth", knots="even"),
    "ds": BasisKind(
        "duchon.Duchon",
        "duchon.spline",
        null_dim=_duchon_free,
        default_k=_beyond(_duchon_free, 10, 30, 100),
        least_k=_beyond(_duchon_free, 1),
        covariates=None,
        knots="points",
        whole_order=False,
    ),
    "gp": BasisKind(
        "gaussian_process.GaussianProcess",
        "gp.smooth",
        null_dim=lambda dimension, order: dimension + 1 if order_at(order, 0, 3) > 0 else 1,
        default_k=_beyond(_plane, 10, 30, 100),
        least_k=_beyond(_plane, 1),
        least_order=-5,
        covariates=None,
        knots="points",
        whole_order=False,
    ),
    "sos": BasisKind(
        "sphere.Sphere",
        "sos.smooth",
        null_dim=_sphere_free,
        default_k=_always(50),
        least_k=_beyond(_sphere_free, 2),
        covariates=(2,),
        least_order=-2,
        knots="points",
    ),
    "ad": BasisKind(
        "adaptive.Adaptive",
        default_k=lambda dimension, order: 40 if dimension == 1 else 15,
        covariates=(1, 2),
        marginal=False,
        inner="ps",
        mixed=False,
    ),
    "mrf": BasisKind(
        "markov_field.MarkovField", "mrf.smooth", _always(1), _always(0), covariates=(0,), factors="regions"
    ),
    "re": BasisKind(
        "random_effect.RandomEffect",
        "random.effect",
        null_dim=_always(0),
        default_k=_always(0),
        covariates=None,
        factors="levels",
        blocks=True,
        centred=False,
    ),
    "fs": replace(
        _CURVES,
        builder="factor_smooth.FactorSmooth",
        r_class="fs.interaction",
        null_dim=_always(0),
        blocks=True,
    ),
    "sz": replace(_CURVES, builder="sum_to_zero.SumToZero", r_class="sz.interaction", mixed=False),
    "pygam_ps": BasisKind("pygam.PygamSpline", mgcv=False),
    "pygam_cp": BasisKind("pygam.PygamSpline", cyclic=True, mgcv=False),
    "statsmodels_bs": BasisKind("statsmodels.StatsmodelsBSpline", mgcv=False),
    "statsmodels_cc": BasisKind("statsmodels.StatsmodelsCyclic", cyclic=True, mgcv=False),
}
MGCV_BASES = tuple(name for name, kind in BASES.items() if kind.mgcv)


def spline_basis(margin: MarginSpec) -> str:
    """The name of the basis that holds the curve: for "fs", "sz" and "ad", the one that xt names."""
    inner = BASES[margin.basis].inner
    return margin.options.get("bs", inner) if inner else margin.basis


def inner_bases(basis: str) -> tuple[str, ...]:
    """Those that xt can name. An adaptive smooth needs coefficients that follow the curve."""
    if BASES[basis].factors is None:
        return "ps", "cp", "cr", "cc"
    return tuple(name for name in MGCV_BASES if BASES[name].knots)


def is_cyclic(margin: MarginSpec) -> bool:
    return BASES[spline_basis(margin)].cyclic


def has_k(margin: MarginSpec) -> bool:
    """Whether k sets the size of the basis, rather than the levels of its factors."""
    return BASES[margin.basis].factors != "levels"


def is_resizable(smooth: SmoothSpec) -> bool:
    """Whether some margin has a k to raise. A Markov field with a column for each region has none."""
    return any(
        has_k(margin) and not (margin.regions and k >= len(margin.regions.names))
        for margin, k in zip(smooth.margins, smooth.k, strict=True)
    )


def fit_in_gamm(smooths: Sequence[SmoothSpec]) -> bool:
    """Whether gamm takes these smooths: it gives each penalty a variance of its own, and none may overlap."""
    links = [smooth.link for smooth in smooths if smooth.link]
    return len(set(links)) == len(links) and all(BASES[m.basis].mixed for s in smooths for m in s.margins)


def curve_count(smooth: SmoothSpec, frame: Frame) -> int:
    """How many curves of k columns a smooth has: one, or for "fs" and "sz" one for each level."""
    margins = [margin for margin in smooth.margins if BASES[margin.basis].factors == "curves"]
    columns = [frame[name] for margin in margins for name in margin.variables]
    return math.prod(len(column.levels) for column in columns if isinstance(column, Factor))


def curve_columns(smooth: SmoothSpec, size: Size) -> int:
    """The columns of one curve at this size, before constraints. An adaptive surface has k on each side."""
    sides = [len(margin.variables) if margin.basis == "ad" else 1 for margin in smooth.margins]
    return math.prod(k**count for k, count in zip(size, sides, strict=True))
