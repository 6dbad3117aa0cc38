"""Settings of the search for λ that a fit does not store, from what they left behind."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.smooths import held_sp
from edf_audit.sources.mgcv.summary import model_summary, row_count

_EXACT, _ROUGH = 0.02, 0.15  # how far from 1 an implied γ has to be, to show that one was given
_LEAST_PENALISED_EDF = 0.5  # with less, λ may have stopped short of its optimum


def held_lambdas(gam: RObject) -> list[tuple[float, ...]]:
    """Each smooth's λ, with -1 for those that were estimated: the ones in ``$sp``."""
    estimated = set(gam["sp"].numbers().tolist())
    return [
        held_sp(smooth) or tuple(-1.0 if value in estimated else value for value in values)
        for smooth, values in _lambdas(gam)
    ]


def implied_gamma(gam: RObject, given: bool) -> float | None:
    """The γ under which the stored λ are optimal, or None if the fit does not determine it.

    Unless one is known to have been ``given``, a rough value near 1 is taken for the default.
    """
    if gam["gamma"]:
        return gam["gamma"].number()
    method, family = gam["method"].text(), gam["family"]
    scored = method in ("GCV", "UBRE") and "bam" not in gam.classes
    linear = (family["family"].text(), family["link"].text()) == ("gaussian", "identity")
    with np.errstate(all="ignore"):
        gamma = _from_score(gam) if scored else _from_stationarity(gam) if "ML" in method else math.nan
    if (scored or (linear and method in ("REML", "fREML"))) and 0 < gamma < math.inf:
        return float(f"{gamma:.3g}") if abs(gamma - 1) > _EXACT else 1.0
    return None if given or abs(gamma - 1) > _ROUGH else 1.0


def _from_score(gam: RObject) -> float:
    """GCV is nD / (n - γτ)², and UBRE is D/n + 2γτφ/n - φ (Wood 2017, section 6.2)."""
    n, edf = np.float64(row_count(gam) or math.nan), gam["edf"].numbers().sum()
    deviance, score, scale = (np.float64(gam[name].number()) for name in ("deviance", "gcv.ubre", "sig2"))
    if gam["scale.estimated"].number(1):
        return float((n - np.sqrt(n * deviance / score)) / edf)
    return float((n * (score + scale) - deviance) / (2 * edf * scale))


def _from_stationarity(gam: RObject) -> float:
    """At REML's optimum a smooth's βᵀSβ / (γφ) is its penalised edf (Wood and Fasiolo 2017)."""
    coefficients, penalty, edf = gam["coefficients"].numbers(), 0.0, 0.0
    terms = model_summary(gam).terms
    for (smooth, lambdas), held, term in zip(_lambdas(gam), held_lambdas(gam), terms, strict=True):
        own = coefficients[int(smooth["first.para"].number()) - 1 :][: term.columns]
        matrices = [matrix.array() for matrix in smooth["S"].elements()]
        penalised = (term.edf or 0.0) - term.null_dim
        if (
            max(held, default=0) < 0
            and penalised > _LEAST_PENALISED_EDF
            and all(m.shape == own.shape * 2 for m in matrices)
        ):
            penalty += sum(
                value * float(own @ matrix @ own) for value, matrix in zip(lambdas, matrices, strict=False)
            )
            edf += penalised
    scale = gam["reml.scale"].number(gam["sig2"].number(1))
    return penalty / (scale * edf) if scale * edf > 0 else math.nan


def _lambdas(gam: RObject) -> Iterator[tuple[RObject, list[float]]]:
    """Those of parametric terms come first."""
    values, smooths = (gam["full.sp"] or gam["sp"]).numbers().tolist(), gam["smooth"].elements()
    start = max(len(values) - sum(len(smooth["S"].elements()) for smooth in smooths), 0)
    for smooth in smooths:
        count = len(smooth["S"].elements())
        yield smooth, values[start : start + count]
        start += count
