"""What a saved mgcv model says of itself. It needs no model frame, and holds for any family or basis."""

from __future__ import annotations

import numpy as np

from edf_audit.model.errors import FileError
from edf_audit.model.frame import Array
from edf_audit.model.loaded import ModelSummary, TermSummary
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS, check_limit
from edf_audit.sources.containers.r.objects import RObject, damaged
from edf_audit.sources.mgcv.family import family_name
from edf_audit.sources.mgcv.smooths import basis_name, has_k_to_raise, held_sp, margins_of, sizes_of

_NULL_EIGENVALUE = 1e-12


def model_summary(gam: RObject) -> ModelSummary:
    edf, smooths = gam["edf"].numbers(), gam["smooth"].elements()
    if not edf.size:
        raise FileError('it holds an object of class "gam" without edf, so not a model that mgcv fitted')
    if not smooths:
        raise FileError("it holds an mgcv model without smooth terms, so there is no k to audit")
    check_limit(max(edf.size, len(smooths)), MAX_COEFFICIENTS, "coefficients in one model")
    if not np.isfinite(edf.sum()):
        raise FileError("it holds an mgcv model whose fit failed: its edf are not numbers")
    return ModelSummary(
        terms=tuple(_term(smooth, edf) for smooth in smooths),
        n=row_count(gam),
        family=family_name(gam["family"]) or None,
        link=", ".join(gam["family"]["link"].texts()) or None,
        method=gam["method"].text() or None,
        edf_total=float(edf.sum()),
        aic=_corrected_aic(gam, edf),
        tuned=any(smooth["S"].elements() and min(held_sp(smooth), default=-1) < 0 for smooth in smooths),
    )


def row_count(gam: RObject) -> int | None:
    """People strip the long vectors from a model to make its file small, some of them or all."""
    for field in ("prior.weights", "y", "linear.predictors", "fitted.values"):
        if rows := len(gam[field].array()):
            return rows
    rows = gam["df.residual"].number() + gam["edf"].numbers().sum()
    return round(rows) if np.isfinite(rows) else None


def _term(smooth: RObject, edf: Array) -> TermSummary:
    first, last = (int(smooth[field].number(0)) for field in ("first.para", "last.para"))
    if not 1 <= first <= last <= edf.size:
        raise damaged("a smooth's coefficients are not among the model's")
    bases = [basis_name(margin) for margin in margins_of(smooth)]
    columns = last - first + 1
    return TermSummary(
        label=smooth["label"].text(),
        k=sizes_of(smooth, columns),
        columns=columns,
        null_dim=_null_dim(smooth, columns),
        edf=float(edf[first - 1 : last].sum()),
        basis=" x ".join(bases),
        resizable=has_k_to_raise(smooth),
    )


def _null_dim(smooth: RObject, columns: int) -> int:
    """The stored figure, except that it ignores fx and the centring of some tensor products."""
    penalties = smooth["S"].elements()
    if not penalties:
        return columns
    stored = smooth["null.space.dim"].number()
    if 0 <= stored <= columns and not smooth["fx"].numbers().any():
        return int(stored)
    matrices = [penalty.array() for penalty in penalties]
    if not all(m.shape == (columns, columns) and np.isfinite(m).all() and m.any() for m in matrices):
        raise damaged("a penalty does not fit its smooth")
    eigenvalues = np.linalg.eigvalsh(sum(matrix / np.abs(matrix).max() for matrix in matrices))
    return int((eigenvalues < _NULL_EIGENVALUE * eigenvalues[-1]).sum())


def _corrected_aic(gam: RObject, edf: Array) -> float | None:
    """What AIC() prints. ``$aic`` charges for edf; AIC() charges for edf2, and for a family's parameters."""
    if family_name(gam["family"]) == "multinom":  # some versions add 1 to the log likelihood of each row of 0
        return None
    corrected = gam["edf2"].numbers() if gam["edf2"] else edf
    parameters = min(corrected.sum(), edf.size) + gam["family"]["n.theta"].number(0)
    aic = gam["aic"].number() + 2 * (parameters - edf.sum())
    return float(aic) if np.isfinite(aic) else None
