"""The audit of a model whose data are at hand."""

from __future__ import annotations

from dataclasses import replace
from math import prod

import numpy as np

from edf_audit.auditing import consequences
from edf_audit.auditing.baseline import as_fitted, summarise
from edf_audit.auditing.findings import Findings, investigate
from edf_audit.auditing.k_check import k_check
from edf_audit.auditing.ladder import Ladder
from edf_audit.auditing.ratio import judge_by_ratio
from edf_audit.auditing.recommendation import Recommendation, recommend
from edf_audit.auditing.room import KLimits
from edf_audit.auditing.rows import Rows
from edf_audit.auditing.thresholds import ELSEWHERE
from edf_audit.auditing.verdict import decide, describe, with_held_lambda
from edf_audit.fitting import Fit, Model
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import HeldOutScore, ModelAudit, TermAudit
from edf_audit.sources.code import model_code, remedy


def audit_with_data(loaded: LoadedModel, options: AuditOptions, progress: Progress | None) -> ModelAudit:
    return audit_to_limit(loaded, *as_fitted(loaded, options), options, progress)[0]


def audit_to_limit(
    loaded: LoadedModel, model: Model, fitted: Fit, options: AuditOptions, progress: Progress | None
) -> tuple[ModelAudit, Fit]:
    """The audit, and the fit at the limit."""
    rows = Rows(model.frame, options.seed)
    audit = _as_fitted(loaded, fitted, rows, options)
    if not options.refit or not audit.terms:
        return audit, fitted
    room = KLimits(model, options.max_k)
    ladder = Ladder(model, room, _selected(model, fitted), options.tolerance, progress)
    ladder.climb()
    findings = investigate(ladder, rows, options)
    terms = [_judged(term, index, findings, options) for index, term in enumerate(audit.terms)]
    recommendation = recommend(findings, terms, loaded)
    revised, limit = recommendation.fit, ladder.limit
    observed = replace(limit.observed, family=limit.family)
    residuals = observed.working(limit.linear_predictor).residuals
    for index, term in enumerate(terms):
        term = replace(term, log_p_limit=limit.log_p(index), edf_recommended=revised.edf[index])
        if index in recommendation.held and loaded.selects_lambda:
            term = with_held_lambda(term, revised.edf[index], fitted.edf[index], revised.sp[index])
        if index in findings.plain:
            shown = revised if term.verdict == "too_small" else limit
            curve = consequences.curve(index, fitted, shown, residuals, rows)
            term = replace(term, shift=consequences.shift(index, fitted, limit, rows), curve=curve)
        terms[index] = term
    causes = [replace(c, remedy=remedy(loaded, c)) if c.status == "found" else c for c in findings.causes]
    audit = replace(
        audit,
        terms=tuple(terms),
        refitted=True,
        recommended=_code(loaded, recommendation),
        aic_limit=limit.aic,
        coefficients=consequences.coefficients(fitted, limit),
        causes=tuple(causes),
        held_out=_held_out(ladder, options, progress) if options.cv else (),
    )
    return audit, limit


def _code(loaded: LoadedModel, recommendation: Recommendation) -> str:
    fit = recommendation.fit
    if not loaded.selects_lambda:
        return model_code(loaded, fit.spec, fit.sp)
    return model_code(loaded, fit.spec, recommendation.held_lambdas if recommendation.held else None)


def _selected(model: Model, fitted: Fit) -> Fit:
    """The first rung has λ selected afresh, so that an untuned λ is not mistaken for a small k."""
    problem = fitted.estimate.problem
    same = fitted.spec == model.spec and np.array_equal(
        problem.held, model.held(problem.terms), equal_nan=True
    )
    if same:
        return fitted
    afresh = model.fit()
    if all(given < found + ELSEWHERE for given, found in zip(fitted.edf, afresh.edf, strict=True)):
        return afresh
    return min(
        afresh, model.fit(start=fitted.sp, near=afresh), key=lambda fit: (not fit.converged, fit.score)
    )


def _as_fitted(loaded: LoadedModel, fitted: Fit, rows: Rows, options: AuditOptions) -> ModelAudit:
    summary = loaded.summary or summarise(fitted)
    if summary.aic is None or loaded.source != "mgcv":
        summary = replace(summary, aic=fitted.aic)
    residuals = fitted.estimate.response.deviance_residuals(fitted.estimate.eta)
    terms = []
    for index, (term, smooth) in enumerate(zip(summary.terms, fitted.spec.smooths, strict=True)):
        k_index, p_value = k_check(smooth, residuals, rows) or (None, None)
        judged = replace(judge_by_ratio(term, options.threshold), k_index=k_index, k_check_p=p_value)
        if not fitted.converged and term.resizable:
            judged = replace(judged, verdict="unresolved", reason="The fit did not converge.")
        terms.append(replace(judged, log_p=fitted.log_p(index)))
    return ModelAudit(
        loaded.name,
        loaded.source,
        summary,
        tuple(terms),
        options,
        reproduced=True if loaded.saved and loaded.saved.linear_predictor is not None else None,
        formula=_code(loaded, Recommendation(fitted)),
        rows_dropped=loaded.rows_dropped,
        coefficients=consequences.coefficients(fitted, None),
        notes=loaded.notes,
    )


def _judged(term: TermAudit, index: int, findings: Findings, options: AuditOptions) -> TermAudit:
    if index not in findings.plain:
        return term
    ladder = findings.ladder
    verdict, reason, size = decide(findings, index, options.tolerance)
    first, last = ladder.fits[0].edf[index], ladder.limit.edf[index]
    allowing = findings.allowing[index] if findings.allowing else None
    return replace(
        term,
        verdict=verdict,
        reason=reason,
        recommended_k=size,
        edf_limit=last,
        delta=(last - first) / max(first, 0.01),
        ladder=ladder.rungs(index),
        stabilised=ladder.stabilised(index),
        checked_to=max([ladder.limit.sizes[index], *ladder.room.horizons(index)], key=prod),
        gain=findings.plain[index].aic_fall,
        gain_allowing=allowing.aic_fall if allowing else None,
        edf_allowing=allowing.best.edf if allowing else None,
    )


def _held_out(ladder: Ladder, options: AuditOptions, progress: Progress | None) -> tuple[HeldOutScore, ...]:
    from edf_audit.fitting.cross_validation import cross_validate

    labelled = [
        ("k = " + ", ".join(describe(fit.sizes[index]) for index in ladder.room.growable), fit.spec)
        for fit in ladder.fits
    ]
    return cross_validate(labelled, ladder.model.frame, options, progress)
