"""The model as its author fitted it, reproduced by our engine."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.bases.registry import is_resizable
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.model import thresholds
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.loaded import LoadedModel, ModelSummary, TermSummary
from edf_audit.model.options import AuditOptions
from edf_audit.model.spec import ModelSpec
from edf_audit.searching.limits import KLimits


def as_fitted(
    loaded: LoadedModel, options: AuditOptions | None = None, like: Fit | None = None
) -> tuple[Model, Fit]:
    """A model for the ladder, which estimates every λ, and the fit that the user has.

    With ``options`` that ask for a ladder, the bases are prepared for it from the start. ``like`` is a fit of
    a related model, which lends those that the two have in common.

    Raises UnsupportedError, with the reason, if there is no such fit to be had.
    """
    if loaded.spec is None or loaded.frame is None or loaded.obstacle:
        raise UnsupportedError(loaded.obstacle or "its data are not available")
    model = Model(loaded.spec, loaded.frame, like)
    released = _released(loaded.spec)
    ladder_model = model if released == loaded.spec else Model(released, loaded.frame, like)
    if options and options.refit:
        KLimits(ladder_model, options.max_k).reserve()
    return ladder_model, model.fit() if loaded.saved is None else reproduce(model, loaded.saved)


def first_rung(model: Model, fitted: Fit, saved: bool) -> Fit:
    """λ is selected afresh, so that an untuned λ is not mistaken for a small k.

    A fit's errors differ from the model's in their estimates, which only a ``saved`` fit may have got wrong.
    """
    problem = fitted.estimate.problem
    same = fitted.spec == model.spec or (fitted.observed is model.observed and not saved)
    if same and np.array_equal(problem.held, model.held(problem.terms), equal_nan=True):
        return fitted
    afresh, gap = model.fit(), thresholds.OTHER_OPTIMUM_EDF_GAP
    if all(given < found + gap for given, found in zip(fitted.edf, afresh.edf, strict=True)):
        return afresh
    return min(
        afresh, model.fit(start=fitted.sp, near=afresh), key=lambda fit: (not fit.converged, fit.score)
    )


def summarise(fit: Fit) -> ModelSummary:
    terms = tuple(
        TermSummary(
            label=smooth.label,
            k=smooth.k,
            columns=term.block.columns,
            null_dim=term.null_dim,
            edf=edf,
            basis=" x ".join(margin.basis for margin in smooth.margins),
            resizable=is_resizable(smooth),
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
