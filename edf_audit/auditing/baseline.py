"""The model as its author fitted it, reproduced by our engine."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.auditing.room import KLimits
from edf_audit.fitting import Fit, Model
from edf_audit.model.errors import FitError, UnsupportedError
from edf_audit.model.loaded import LoadedModel, ModelSummary, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import ModelSpec

# A reproduced linear predictor is within this many of its standard errors, as a root mean square.
_EXACT, _APPROXIMATE = 0.02, 0.25


def as_fitted(loaded: LoadedModel, options: AuditOptions | None = None) -> tuple[Model, Fit]:
    """A model for the ladder, which estimates every λ, and the fit that the user has.

    With ``options`` that ask for a ladder, the bases are prepared for it from the start.

    Raises UnsupportedError, with the reason, if there is no such fit to be had.
    """
    if loaded.spec is None or loaded.frame is None or loaded.obstacle:
        raise UnsupportedError(loaded.obstacle or "its data are not available")
    model = Model(loaded.spec, loaded.frame)
    released = _released(loaded.spec)
    ladder_model = model if released == loaded.spec else Model(released, loaded.frame)
    if options and options.refit:
        KLimits(ladder_model, options.max_k).reserve()
    return ladder_model, model.fit() if loaded.saved is None else _reproduce(model, loaded)


def summarise(fit: Fit) -> ModelSummary:
    terms = tuple(
        TermSummary(
            label=smooth.label,
            k=smooth.k,
            columns=term.block.columns,
            null_dim=term.null_dim,
            edf=edf,
            basis=" x ".join(margin.basis for margin in smooth.margins),
            resizable=not smooth.random,
        )
        for smooth, term, edf in zip(fit.spec.smooths, fit.design.smooths, fit.edf, strict=True)
    )
    method: str = fit.estimate.problem.method
    if method == "GCV" and fit.observed.scale is not None:
        method = "UBRE"
    family, tuned = fit.spec.family, _released(fit.spec) == fit.spec
    return ModelSummary(
        terms, fit.observed.n, family.name, family.link, method, fit.edf_total, fit.aic, tuned
    )


def _released(spec: ModelSpec) -> ModelSpec:
    """A λ fixed at one k means nothing at another, so on the ladder only random effects keep theirs."""
    smooths = tuple(s if s.random else replace(s, unpenalised=False, sp=()) for s in spec.smooths)
    return replace(spec, smooths=smooths)


def _reproduce(model: Model, loaded: LoadedModel) -> Fit:
    """For mgcv the search restarts from the saved λ, which gives the corrected AIC and suits bam's units."""
    saved = loaded.saved
    assert saved is not None
    allowed, gap = _APPROXIMATE if saved.approximate else _EXACT, np.inf
    for search in (True, False) if loaded.source == "mgcv" else (False,):
        try:
            fit = model.fit(sp=None if search else saved.sp, start=saved.sp, theta=saved.theta)
        except FitError:
            continue
        if saved.linear_predictor is None:
            return fit
        weights = fit.estimate.response.working(fit.estimate.eta).expected
        difference = fit.linear_predictor - saved.linear_predictor
        difference = fit.whitening(difference) if fit.whitening else difference
        noise = max(fit.scale * fit.edf_total, 1e-16 * float(weights @ fit.linear_predictor**2))
        gap = min(gap, float(np.sqrt(weights @ difference**2 / noise)))
        if gap < allowed:
            return fit
    detail = f"its fitted values differ from the saved ones by {gap:.2g} standard errors"
    raise UnsupportedError(f"our fit is not the saved fit: {detail if np.isfinite(gap) else 'it failed'}")
