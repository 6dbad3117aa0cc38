"""The residuals that a saved model holds, for k.check where the model cannot be refitted."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame, row_count
from edf_audit.model.loaded import StoredResiduals
from edf_audit.model.spec import MarginSpec, SmoothSpec
from edf_audit.model.spec.family import SIGNATURES
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.family import family_spec, fitted_theta
from edf_audit.sources.mgcv.smooths import basis_name, margins_of


def stored_residuals(gam: RObject, frame: Frame) -> StoredResiduals | None:
    """None if they were stripped, or are not one for each row."""
    residuals = _residuals(gam)
    smooths = tuple(map(_outline, gam["smooth"].elements()))
    usable = len(residuals) == row_count(frame) and np.isfinite(residuals).all()
    if not (usable and all(_is_in(smooth, frame) for smooth in smooths)):
        return None
    return StoredResiduals(residuals, frame, smooths)


def _residuals(gam: RObject) -> Array:
    """Deviance residuals, as in mgcv. Where we lack the deviance, as for qgam, y - μ has their signs."""
    from edf_audit.engine.likelihoods.families import family_for

    y, mean, weights = (gam[name].numbers() for name in ("y", "fitted.values", "prior.weights"))
    if "general.family" in gam["family"].classes or not 0 < len(y) == len(mean) == len(weights):
        return gam["residuals"].numbers()
    squares = (y - mean) ** 2
    with suppress(UnsupportedError):
        spec = family_spec(gam["family"])
        if spec.name not in SIGNATURES:
            squares = family_for(replace(spec, theta=fitted_theta(gam["family"]))).deviance(y, mean)
        elif spec.name != "scat":  # the others' fitted values are not on the scale of y
            return gam["residuals"].numbers()
    return np.asarray(np.sign(y - mean) * np.sqrt(np.maximum(weights * squares, 0)))


def _outline(smooth: RObject) -> SmoothSpec:
    """As much as k.check needs, which any basis has."""
    margins = tuple(MarginSpec(tuple(m["term"].texts()), basis_name(m)) for m in margins_of(smooth))
    by, level = smooth["by"].text(), smooth["by.level"]
    return SmoothSpec(
        smooth["label"].text(),
        margins,
        k=(),
        kind="te" if len(margins) > 1 else "s",
        by=None if by == "NA" else by,
        level=level.text() if level else None,
    )


def _is_in(smooth: SmoothSpec, frame: Frame) -> bool:
    by = frame.get(smooth.by or "")
    has_by = smooth.by is None or (smooth.level in by.levels if isinstance(by, Factor) else by is not None)
    return has_by and bool(smooth.variables) and all(name in frame for name in smooth.variables)
