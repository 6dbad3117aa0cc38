"""mgcv's smooth objects as specifications. They are read, not the formula, whose ``k=kk`` may be gone."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edf_audit.bases.registry import BASES, MGCV_BASES, inner_bases, spline_basis
from edf_audit.formula.columns import level_text
from edf_audit.formula.smooths import MAX_K, MAX_ORDER, XT_NUMBERS, is_usable_order
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Factor, Frame, numeric
from edf_audit.model.spec import MarginSpec, SavedBasis, Size, SmoothSpec
from edf_audit.model.spec.terms import LinkSpec, SmoothKind, TensorSpec
from edf_audit.sources.containers.r.objects import NULL, RObject, damaged
from edf_audit.sources.mgcv.knots import stored_points, user_knots
from edf_audit.sources.mgcv.regions import saved_regions

_BY_CLASS = {kind.r_class: name for name, kind in BASES.items() if kind.r_class} | {"soap.film": "so"}


def margins_of(smooth: RObject) -> list[RObject]:
    """A tensor product's. mgcv also stores an adaptive surface as one, and some s() of a discrete fit."""
    whole = smooth["label"].text().startswith("s(") or _is_adaptive_surface(smooth)
    return [smooth] if whole else smooth["margin"].elements() or [smooth]


def variables_by_margin(smooth: RObject) -> list[str]:
    """The first variable of each margin, by which a margin is found in the formula."""
    return [margin["term"].text() for margin in margins_of(smooth)]


def basis_name(margin: RObject) -> str:
    """An adaptive curve has the class of the spline under it, but its penalties overlap."""
    name = _class_name(margin)
    penalties = margin["S"].elements()
    overlap = len(penalties) > 1 and margin["rank"].numbers().sum() > penalties[0].attribute("dim").number()
    return "ad" if (name in inner_bases("ad") and overlap) or _is_adaptive_surface(margin) else name


def sizes_of(smooth: RObject, columns: int) -> Size:
    """k as the user would write it: for one level of "fs", and before m=c(m, 0) dropped the null space."""
    sizes = [
        (m["base"] or _sides(m)[0])["bs.dim"].number(columns) + m["drop.null"].number(0)
        for m in margins_of(smooth)
    ]
    if not all(size <= MAX_K for size in sizes):
        raise damaged("a smooth's k is larger than any model")
    return tuple(int(size) if size >= 1 else columns for size in sizes)


def has_k_to_raise(smooth: RObject) -> bool:
    """The size of a random effect, or of a Markov field of full rank, is the number of its levels."""
    fixed = [basis_name(m) == "re" or (basis_name(m) == "mrf" and not m["P"]) for m in margins_of(smooth)]
    return not all(fixed)


def pools_bases(gam: RObject) -> bool:
    """Whether smooths with one id share a basis, which they do not in a discrete fit."""
    return not gam["dinfo"] and bool(gam["control"]["idLinksBases"].number(1))


def held_sp(smooth: RObject) -> tuple[float, ...]:
    """mgcv copies fixed values here, also those given to gam() itself. Negative means estimated."""
    values = smooth["sp"].numbers()
    return tuple(values.tolist()) if (values >= 0).any() else ()


def call_positions(smooths: Sequence[RObject]) -> list[int]:
    """For each smooth, which of the formula's calls it came from. A factor ``by`` makes several of one."""
    positions, position, previous = [], -1, None
    levels: set[str] = set()
    for smooth in smooths:
        key, level = (smooth["term"].texts(), smooth["by"].text()), smooth["by.level"].text()
        if not smooth["by.level"] or key != previous or level in levels:
            position, levels = position + 1, set()
        previous = key
        levels.add(level)
        positions.append(position)
    return positions


def is_selected(smooth: RObject) -> bool:
    """Whether select=TRUE gave this smooth a penalty beyond its own: a projection, on their null space."""
    margins, penalties = margins_of(smooth), smooth["S"].elements()
    if _kind(smooth) == "t2" or basis_name(smooth) in ("ad", "sz"):
        last = penalties[-1].array() if len(penalties) > 1 else np.empty(0)
        return last.shape == (len(last),) * 2 and bool(
            last.any() and np.allclose(last @ last, last, atol=1e-9)
        )
    own = sum(max(1, len(m["p.order"].numbers()) - 1) if basis_name(m) == "bs" else 1 for m in margins)
    return basis_name(smooth) not in ("fs", "re") and len(penalties) > own


def check_smooths(smooths: Sequence[RObject]) -> None:
    """Raise UnsupportedError for the first smooth that the engine would fit as something else."""
    for smooth in smooths:
        if problem := _problem(smooth):
            raise UnsupportedError(f"{smooth['label'].text()} has {problem}, which cannot be refitted here.")


def smooth_spec(
    smooth: RObject,
    position: int,
    frame: Frame,
    knotted: Container[str],
    pooled: bool = True,
    discrete: bool = False,
) -> SmoothSpec:
    """``knotted`` holds the variables for which the user may have given knots."""
    by, kind, name = smooth["by"].text(), _kind(smooth), smooth["id"]
    stored = margins_of(smooth)
    naturals = smooth["P"].elements() if kind == "t2" else []
    naturals = naturals if len(naturals) == len(stored) else [NULL] * len(stored)
    margins = tuple(_margin(m, frame, knotted, p) for m, p in zip(stored, naturals, strict=True))
    if discrete:
        margins = tuple(_on_rounded_points(*pair, frame) for pair in zip(margins, stored, strict=True))
    return SmoothSpec(
        label=smooth["label"].text(),
        margins=margins,
        k=sizes_of(smooth, 1),
        kind=kind,
        call=position,
        by=None if by == "NA" else by,
        level=smooth["by.level"].text() if smooth["by.level"] else None,
        unpenalised=not smooth["S"].elements(),
        sp=held_sp(smooth),
        tensor=TensorSpec() if kind == "s" else _tensor(smooth, kind),
        link=LinkSpec(name.text() or level_text(name.number()), pooled) if name else None,
        point=_point(smooth, [name for margin in margins for name in margin.variables], frame),
    )


def _class_name(margin: RObject) -> str:
    return _named(margin.attribute("class").text())


def _named(r_class: str) -> str:
    return _BY_CLASS.get(r_class, r_class.removesuffix(".smooth"))


def _is_adaptive_surface(smooth: RObject) -> bool:
    return _class_name(smooth) == "tensor" and smooth["te.ok"].number() == 0


def _sides(margin: RObject) -> list[RObject]:
    """The splines that hold its knots: one along each covariate of an adaptive surface, or else itself."""
    return (margin["margin"].elements() if _is_adaptive_surface(margin) else []) or [margin]


def _inner_name(margin: RObject) -> str:
    return _named(margin["base"]["bs"].text()) if margin["base"] else _class_name(_sides(margin)[0])


def _kind(smooth: RObject) -> SmoothKind:
    if "t2.smooth" in smooth.classes:
        return "t2"
    return "s" if margins_of(smooth) == [smooth] else "ti" if smooth["inter"].number(0) else "te"


def _problem(smooth: RObject) -> str | None:
    for margin in margins_of(smooth):
        basis, inner = basis_name(margin), _inner_name(margin)
        if basis not in MGCV_BASES:
            return f'the basis "{basis}"'
        if BASES[basis].inner and inner not in inner_bases(basis):
            return f'the basis "{inner}"'
        if basis == "re" and margin["xt"]["S"] or margin["mono"].number(0):
            return "penalties or constraints of its own"
        if basis == "mrf" and margin["xt"]["penalty"].kind == "S4":
            return "a penalty of the Matrix package"
        if len({side["bs.dim"].number(0) for side in _sides(margin)}) > 1:
            return "another k along each covariate"
    fixed = smooth["fx"].numbers()
    return "fx=TRUE for only some margins" if fixed.any() and not fixed.all() else None


def _tensor(smooth: RObject, kind: SmoothKind) -> TensorSpec:
    return TensorSpec(
        regridded=bool(smooth["np"].number(1)),
        uncentred=tuple(np.flatnonzero(smooth["mc"].numbers() == 0).tolist()) if kind == "ti" else (),
        full=bool(smooth["full"].number(0)),
        orders=tuple(
            order for order in range(len(margins_of(smooth)) + 1) if order in smooth["ord"].numbers()
        ),
    )


def _point(smooth: RObject, variables: Sequence[str], frame: Frame) -> tuple[float, ...]:
    if not smooth["point.con"]:
        return ()
    point = tuple(smooth["point.con"][name].number() for name in variables)
    if not np.isfinite(point).all() or any(isinstance(frame[name], Factor) for name in variables):
        raise UnsupportedError(
            f"{smooth['label'].text()} has a constraint, not at one point, that cannot be refitted here."
        )
    return point


def _margin(margin: RObject, frame: Frame, knotted: Container[str], natural: RObject) -> MarginSpec:
    """``natural`` is the matrix that t2 splits the margin with."""
    variables, basis = tuple(margin["term"].texts()), basis_name(margin)
    if not variables or not all(name in frame for name in variables):
        raise damaged("a smooth's margin has other variables than the smooth")
    options: dict[str, Any] = {key: margin["xt"][key].number(0) for key in XT_NUMBERS if margin["xt"][key]}
    if BASES[basis].inner not in (None, _inner_name(margin)):
        options["bs"] = _inner_name(margin)
    if basis == "sz" and margin["id"]:
        options["shared"] = True
    regions = saved_regions(margin) if basis == "mrf" else None
    saved = _saved_basis(margin, basis, natural, len(regions.names) if regions else 0)
    spec = MarginSpec(variables, basis, order_of(margin), options=options, saved=saved, regions=regions)
    if not is_usable_order(spec):
        raise UnsupportedError(f"A penalty of an order above {MAX_ORDER} cannot be refitted here.")
    spline = spline_basis(spec)
    covariates = [name for name in variables if not isinstance(frame[name], Factor)]
    if BASES[spline].knots is None or not covariates or not all(name in knotted for name in covariates):
        return spec
    found: dict[str, tuple[float, ...]] = {}
    for side in _sides(margin):
        names = [name for name in covariates if name in side["term"].texts()] or covariates
        found |= zip(names, user_knots(side, spline, [numeric(frame, name) for name in names]), strict=False)
    return replace(spec, knots=tuple(found.get(name, ()) for name in variables)) if found else spec


def _on_rounded_points(spec: MarginSpec, margin: RObject, frame: Frame) -> MarginSpec:
    """A discrete fit weights a kernel's eigenfunctions otherwise than the data would, and so changes edf."""
    covariates = [name for name in spec.variables if not isinstance(frame[name], Factor)]
    if BASES[spline_basis(spec)].knots != "points" or spec.knots or not covariates:
        return spec
    points = dict(zip(covariates, map(tuple, stored_points(margin, len(covariates)).T.tolist()), strict=True))
    return replace(spec, saved=replace(spec.saved or SavedBasis(sizes_of(margin, 1)[0]), points=points))


def order_of(margin: RObject) -> tuple[float, ...]:
    """m. An adaptive smooth does not keep it, but it is the size of the basis that weights the penalty."""
    basis = basis_name(margin)
    if _is_adaptive_surface(margin):
        return tuple(m["bs.dim"].number(1) for m in margin["pen.smooth"]["margin"].elements()) or (1.0,)
    if basis == "ad":
        return (float(len(margin["S"].elements()) - is_selected(margin)),)
    order = tuple((margin["gp.defn"] or margin["p.order"]).numbers().tolist())
    unset = all(map(math.isnan, order)) or (_inner_name(margin) in ("tp", "ts") and order == (0,))
    return () if unset or basis == "mrf" else order


def _saved_basis(margin: RObject, basis: str, natural: RObject, regions: int) -> SavedBasis | None:
    (k,) = sizes_of(margin, 1)
    saved, scales = SavedBasis(k), margin["S.scale"].numbers()
    kernel = _inner_name(margin) in BASES and BASES[_inner_name(margin)].knots == "points"
    own_units = basis == "sz" or (basis != "fs" and len(margin["S"].elements()) - is_selected(margin) == 1)
    if own_units and (kernel or regions or margin["id"]) and scales.size and 0 < scales[0] < np.inf:
        saved = replace(saved, scale=float(scales[0]))
    if basis == "cs" and margin["S"].elements():
        saved = replace(saved, penalty=_matrix(margin["S"].elements()[0], [(k - 1, k - 1), (k, k)]))
    if natural := natural or (margin["P"] if basis == "fs" else NULL):
        saved = replace(saved, natural=_matrix(natural, [(size, size) for size in range(k + 1)]))
    if regions and margin["P"]:
        saved = replace(saved, patterns=_matrix(margin["P"], [(regions, k)]))
    return None if saved == SavedBasis(k) else saved


def _matrix(stored: RObject, shapes: Container[tuple[int, ...]]) -> tuple[tuple[float, ...], ...]:
    matrix = stored.array()
    if matrix.shape not in shapes or not np.isfinite(matrix).all():
        raise damaged("a smooth's matrix does not match its k")
    return tuple(map(tuple, matrix.tolist()))
