"""Where a fit by bam() is stored otherwise than the model that the user wrote."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from edf_audit.formula.code import FitCall
from edf_audit.formula.tree import column_name
from edf_audit.model.frame import Factor, Frame, numeric
from edf_audit.model.loaded import LoadedModel, SavedFit
from edf_audit.model.spec import MarginSpec, ModelSpec, SmoothSpec
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.smooths import margins_of

_Item = TypeVar("_Item")


def as_bam_fitted(saved: SavedFit, gam: RObject, spec: ModelSpec, frame: Frame) -> SavedFit:
    """bam places knots by a sample of the rows, or by rounded covariates.

    Unless it is discrete, it also leaves an ``offset`` argument out of its linear predictor. With ``rho`` and
    a family other than the Gaussian it can stop several standard errors short of its own equations' root.
    """
    predictor, discrete = saved.linear_predictor, bool(gam["dinfo"])
    if predictor is not None and "(offset)" in frame and not discrete:
        predictor = predictor + numeric(frame, "(offset)")
    smooths = tuple(
        replace(
            smooth,
            margins=tuple(
                _on_stored_knots(*pair, frame)
                for pair in zip(smooth.margins, margins_of(stored), strict=True)
            ),
        )
        for smooth, stored in zip(spec.smooths, gam["smooth"].elements(), strict=True)
    )
    gaussian = (spec.family.name, spec.family.link) == ("gaussian", "identity")
    edf = float(gam["edf"].numbers().sum()) if spec.errors.rho and not gaussian else None
    if spec.errors.rho and spec.offsets and not discrete:
        saved = replace(
            saved, doubt="With rho, bam() can ignore an offset. Fit it again with discrete = TRUE"
        )
    return replace(saved, linear_predictor=predictor, smooths=smooths, rounded=discrete, only_edf=edf)


def _on_stored_knots(margin: MarginSpec, stored: RObject, frame: Frame) -> MarginSpec:
    """Evenly spaced knots hang only on the range, which bam keeps."""
    covariates = [name for name in margin.variables if not isinstance(frame[name], Factor)]
    points = (stored["Xu"] or stored["knt"] or stored["xp"]).numbers()
    if not covariates or not points.size or points.size % len(covariates):
        return margin
    shift = stored["shift"].numbers()
    columns = (points.reshape(len(covariates), -1).T + (shift if shift.size == len(covariates) else 0)).T
    knots = dict(zip(covariates, map(tuple, columns.tolist()), strict=True))
    return replace(margin, knots=tuple(knots.get(name, ()) for name in margin.variables))


def in_written_order(model: LoadedModel, call: FitCall) -> LoadedModel:
    """A discrete fit moves the largest margin of a tensor product to the end."""
    if model.spec is None or model.saved is None or model.summary is None:
        return model
    orders = [_written_order(smooth, call) for smooth in model.spec.smooths]
    smooths = tuple(map(_reordered, model.spec.smooths, orders))
    terms = tuple(
        replace(
            term, label=smooth.label, k=smooth.k, basis=" x ".join(_permuted(term.basis.split(" x "), order))
        )
        for term, smooth, order in zip(model.summary.terms, smooths, orders, strict=True)
    )
    saved = replace(
        model.saved,
        sp=tuple(map(_permuted, model.saved.sp, orders)),
        smooths=tuple(map(_reordered, model.saved.smooths, orders)),
    )
    return replace(
        model,
        summary=replace(model.summary, terms=terms),
        spec=replace(model.spec, smooths=smooths),
        saved=saved,
    )


def _written_order(smooth: SmoothSpec, call: FitCall) -> list[int]:
    """Empty if the margins are in that order already."""
    names = [column_name(node) for own in call.smooths[smooth.call :][:1] for node in own.arguments]
    if smooth.kind not in ("te", "ti") or sorted(names) != sorted(smooth.variables):
        return []
    order = sorted(range(len(smooth.margins)), key=lambda j: names.index(smooth.margins[j].variables[0]))
    return [] if order == sorted(order) else order


def _reordered(smooth: SmoothSpec, order: Sequence[int]) -> SmoothSpec:
    if not order:
        return smooth
    moved = replace(smooth, margins=_permuted(smooth.margins, order), k=_permuted(smooth.k, order))
    point = dict(zip(smooth.variables, smooth.point, strict=False))
    return replace(
        moved,
        label=smooth.label.replace(",".join(smooth.variables), ",".join(moved.variables), 1),
        sp=_permuted(smooth.sp, order),
        point=tuple(point[name] for name in moved.variables if point),
        tensor=replace(smooth.tensor, uncentred=tuple(sorted(map(order.index, smooth.tensor.uncentred)))),
    )


def _permuted(values: Sequence[_Item], order: Sequence[int]) -> tuple[_Item, ...]:
    """Any beyond the margins' own, such as the λ of select=TRUE, stay at the end."""
    if len(values) < len(order):
        return tuple(values)
    return (*(values[j] for j in order), *values[len(order) :])
