"""mgcv's smooth objects as specifications. They are read, not the formula, whose ``k=kk`` may be gone."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import numpy as np

from edf_audit.formula.smooths import BASES, MAX_K, MAX_ORDER, THIN_PLATE, XT_NUMBERS
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Factor, Frame, numeric
from edf_audit.model.spec import MarginSpec, SavedBasis, Size, SmoothSpec
from edf_audit.sources.containers.r.objects import RObject, damaged
from edf_audit.sources.mgcv.knots import user_knots

_BASES = {
    "tprs.smooth": "tp",
    "cyclic.smooth": "cc",
    "pspline.smooth": "ps",
    "cpspline.smooth": "cp",
    "Bspline.smooth": "bs",
    "random.effect": "re",
    "fs.interaction": "fs",
    "sz.interaction": "sz",
    "duchon.spline": "ds",
    "soap.film": "so",
}


def margins_of(smooth: RObject) -> list[RObject]:
    return smooth["margin"].elements() or [smooth]


def variables_by_margin(smooth: RObject) -> list[str]:
    """The first variable of each margin, by which a margin is found in the formula."""
    return [margin["term"].text() for margin in margins_of(smooth)]


def basis_name(margin: RObject) -> str:
    """An adaptive smooth has the class of the spline under it, but its penalties overlap."""
    name = _class_name(margin.attribute("class").text())
    penalties = margin["S"].elements()
    overlap = len(penalties) > 1 and margin["rank"].numbers().sum() > penalties[0].attribute("dim").number()
    return "ad" if name in ("ps", "cr", "cc", "cp") and overlap else name


def sizes_of(smooth: RObject, columns: int) -> Size:
    """k as the user would write it: for one level of "fs", and before m=c(m, 0) dropped the null space."""
    sizes = [
        (m["base"] or m)["bs.dim"].number(columns) + m["drop.null"].number(0) for m in margins_of(smooth)
    ]
    if not all(size <= MAX_K for size in sizes):
        raise damaged("a smooth's k is larger than any model")
    return tuple(int(size) if size >= 1 else columns for size in sizes)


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
    """Whether select=TRUE gave this smooth a penalty beyond its own."""
    margins = margins_of(smooth)
    own = sum(max(1, len(m["p.order"].numbers()) - 1) if basis_name(m) == "bs" else 1 for m in margins)
    return basis_name(smooth) not in ("fs", "re") and len(smooth["S"].elements()) > own


def check_smooths(smooths: Sequence[RObject]) -> None:
    """Raise UnsupportedError for the first smooth that the engine would fit as something else."""
    ids = [smooth["id"].text() or str(smooth["id"].number()) for smooth in smooths if smooth["id"]]
    if len(set(ids)) < len(ids):
        raise UnsupportedError("Smoothing parameters that are linked by id= cannot be refitted here.")
    for smooth in smooths:
        if problem := _problem(smooth):
            raise UnsupportedError(f"{smooth['label'].text()} has {problem}, which cannot be refitted here.")


def smooth_spec(smooth: RObject, position: int, frame: Frame, knotted: Container[str]) -> SmoothSpec:
    """``knotted`` holds the variables for which the user may have given knots."""
    label, by = smooth["label"].text(), smooth["by"].text()
    for name in (*smooth["term"].texts(), *([by] if by != "NA" else [])):
        column = frame[name]
        if not isinstance(column, Factor) and column.ndim > 1:
            raise UnsupportedError(
                f"{label} sums over the columns of a matrix, which cannot be refitted here."
            )
    kind: Literal["s", "te", "ti"] = "ti" if smooth["inter"].number(0) else "te" if smooth["margin"] else "s"
    return SmoothSpec(
        label=label,
        margins=tuple(_margin(margin, frame, knotted) for margin in margins_of(smooth)),
        k=sizes_of(smooth, 1),
        kind=kind,
        call=position,
        by=None if by == "NA" else by,
        level=smooth["by.level"].text() if smooth["by.level"] else None,
        unpenalised=not smooth["S"].elements(),
        sp=held_sp(smooth),
    )


def _class_name(name: str) -> str:
    return _BASES.get(name, name.removesuffix(".smooth"))


def _problem(smooth: RObject) -> str | None:
    fixed, constrained = smooth["fx"].numbers(), smooth["mc"].numbers()
    if "t2.smooth" in smooth.classes:
        return "a t2 basis"
    if smooth["margin"] and len(smooth["S"].elements()) > len(margins_of(smooth)) + 1:
        return "an adaptive basis"
    for margin in margins_of(smooth):
        for basis in (
            basis_name(margin),
            _class_name((margin["base"]["bs"] or margin.attribute("class")).text()),
        ):
            if basis not in BASES:
                return "an adaptive basis" if basis == "ad" else f'the basis "{basis}"'
        if basis_name(margin) == "re" and margin["xt"]["S"] or margin["mono"].number(0):
            return "penalties or constraints of its own"
    if smooth["margin"] and not smooth["np"].number(1):
        return "np=FALSE"
    if fixed.any() and not fixed.all():
        return "fx=TRUE for only some margins"
    if (constrained != smooth["inter"].number(0)).any():
        return "margins without constraints"
    return "a point constraint" if smooth["point.con"] else None


def _margin(margin: RObject, frame: Frame, knotted: Container[str]) -> MarginSpec:
    variables, basis = tuple(margin["term"].texts()), basis_name(margin)
    if not variables or not all(name in frame for name in variables):
        raise damaged("a smooth's margin has other variables than the smooth")
    options: dict[str, Any] = {key: margin["xt"][key].number(0) for key in XT_NUMBERS if margin["xt"][key]}
    spline = _class_name(margin["base"]["bs"].text()) if basis == "fs" else basis
    if basis == "fs" and spline != "tp":
        options["bs"] = spline
    order = tuple(margin["p.order"].numbers().tolist())
    if any(abs(m) > MAX_ORDER for m in order):
        raise UnsupportedError(f"A penalty of an order above {MAX_ORDER} cannot be refitted here.")
    if all(map(math.isnan, order)) or (spline in THIN_PLATE and order == (0,)):
        order = ()
    covariates = [name for name in variables if not isinstance(frame[name], Factor)]
    saved = _saved_basis(margin, basis)
    if basis == "re" or not covariates or not all(name in knotted for name in covariates):
        return MarginSpec(variables, basis, order, options=options, saved=saved)
    found = dict(
        zip(
            covariates,
            user_knots(margin, spline, [numeric(frame, name) for name in covariates]),
            strict=False,
        )
    )
    knots = tuple(found.get(name, ()) for name in variables) if found else ()
    return MarginSpec(variables, basis, order, knots, options, saved)


def _saved_basis(margin: RObject, basis: str) -> SavedBasis | None:
    (k,) = sizes_of(margin, 1)
    if basis in THIN_PLATE and (scale := margin["S.scale"].number(0)) > 0:
        return SavedBasis(k, scale=scale)
    if basis == "cs" and margin["S"].elements():
        return SavedBasis(k, penalty=_square(margin["S"].elements()[0], (k - 1, k)))
    if basis == "fs" and margin["P"]:
        return SavedBasis(k, natural=_square(margin["P"], range(k + 1)))
    return None


def _square(stored: RObject, sizes: Container[int]) -> tuple[tuple[float, ...], ...]:
    matrix = stored.array()
    if matrix.shape != (len(matrix),) * 2 or len(matrix) not in sizes or not np.isfinite(matrix).all():
        raise damaged("a smooth's matrix does not match its k")
    return tuple(map(tuple, matrix.tolist()))
