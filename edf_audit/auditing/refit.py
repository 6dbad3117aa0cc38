"""The audit of a model whose data are at hand: search, evidence, rule, and then the model with k raised."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

from edf_audit.auditing import consequences
from edf_audit.auditing.evidence import ModelEvidence, gather
from edf_audit.auditing.held_out import fold_structure, held_out
from edf_audit.auditing.ratio import judge_by_ratio
from edf_audit.auditing.rule import Evidence, decide, rises, shortfall
from edf_audit.diagnosing.copies import copied_rows
from edf_audit.diagnosing.k_check import k_check
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.folds import FoldStructure
from edf_audit.fitting.mixed import MixedFit
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import KCheck, ModelAudit, ReasonCode, Refit, Verdict
from edf_audit.model.spec import Size
from edf_audit.searching.baseline import as_fitted, first_rung, summarise
from edf_audit.searching.ladder import Ladder
from edf_audit.searching.limits import KLimits
from edf_audit.searching.resizing import Resized, resize
from edf_audit.sources.code import model_code


@dataclass(frozen=True, eq=False)
class Audited:
    audit: ModelAudit
    model: Model  # which estimates every λ
    fitted: Fit
    last: Fit  # the ladder's
    resized: Resized
    folds: FoldStructure | None = None  # that suit the dependence found


def audit_with_data(
    loaded: LoadedModel,
    options: AuditOptions,
    progress: Progress | None = None,
    baseline: tuple[Model, Fit] | None = None,
    before: Audited | None = None,
) -> Audited:
    """``baseline`` is what ``as_fitted`` returns, if that is already known.

    ``before`` is the audit of a model that this one repairs. Only the findings are then wanted, so the last
    rung's AIC, the tests and the curves are left out, which can cost as much as the fits.
    """
    if progress and not baseline:
        progress("fitting the model at its own k")
    model, fitted = baseline or as_fitted(loaded, options)
    rows = RowIndex(
        model.frame,
        options.seed,
        loaded.other_columns,
        loaded.row_names,
        model.spec.errors.ar_start,
        loaded.dates,
    )
    audit = _without_refit(loaded, fitted, rows, options, tested=before is None)
    if not options.refit or not audit.terms:
        return Audited(audit, model, fitted, fitted, Resized(fitted))
    cleared = _cleared(model, before) if before else {}
    copies = copied_rows(rows, model.spec)
    limits = KLimits(model, options.max_k, frozenset(cleared) if before else None, int(copies.mask.sum()))
    first = first_rung(model, fitted, loaded.saved is not None)
    ladder = Ladder(model, limits, first, options.tolerance, progress)
    ladder.climb()
    evidence = gather(ladder, fitted, rows, copies, options)
    verdicts = {index: decide(each) for index, each in evidence.smooths.items()}
    wanted = {i: _wanted_size(ladder, i, each, verdicts[i][0]) for i, each in evidence.smooths.items()}
    needed_edf = {index: each.allowing.enough.edf for index, each in evidence.smooths.items()}
    resized = resize(ladder, [wanted.get(i) or own for i, own in enumerate(limits.own)], needed_edf, loaded)
    outcome = _Outcome(loaded, fitted, ladder, evidence, resized, rows, drawn=before is None)
    folds = fold_structure(evidence.diagnosis.checks, rows)
    own = fitted if audit.summary.tuned is False else None
    terms = [
        term if before else replace(term, log_p_limit=outcome.limit(i).log_p(i))
        for i, term in enumerate(audit.terms)
    ]
    for index, (verdict, code) in ({i: cleared[i] for i in limits.spared} | verdicts).items():
        refit = outcome.refit(index, verdict, wanted[index]) if index in verdicts else None
        terms[index] = replace(terms[index], verdict=verdict, reason_code=code, refit=refit)
    audit = replace(
        audit,
        terms=tuple(
            replace(term, edf_recommended=edf) for term, edf in zip(terms, resized.fit.edf, strict=True)
        ),
        refitted=True,
        obstacle=ladder.failure,
        recommended=_code(loaded, resized),
        aic_limit=ladder.last.comparable_aic if before is None else None,
        coefficients=consequences.coefficients(fitted, ladder.last),
        checks=evidence.diagnosis.checks,
        held_out=held_out(ladder, own, folds, options, progress) if options.cv else (),
    )
    return Audited(audit, model, fitted, ladder.last, resized, folds)


def _cleared(model: Model, before: Audited) -> dict[int, tuple[Verdict, ReasonCode]]:
    """The rule's earlier verdicts of adequate, which stand if nothing but terms has changed since."""
    old, new = before.model.spec, model.spec
    same_rows = model.observed.n == before.model.observed.n
    if not same_rows or replace(new, smooths=old.smooths, parametric=old.parametric) != old:
        return {}
    pairs = zip(old.smooths, before.audit.terms, strict=True)
    adequate = {(then.call, then.label): (then, term) for then, term in pairs if term.verdict == "adequate"}
    cleared = {}
    for index, now in enumerate(new.smooths):
        if found := adequate.get((now.call, now.label)):
            then, term = found
            if now.k >= then.k and replace(now, k=then.k) == then:
                cleared[index] = term.verdict, term.reason_code
    return cleared


def _without_refit(
    loaded: LoadedModel, fitted: Fit, rows: RowIndex, options: AuditOptions, tested: bool
) -> ModelAudit:
    summary = loaded.summary or summarise(fitted)
    if summary.aic is None:
        summary = replace(summary, aic=fitted.aic)
    residuals = fitted.normalised_residuals if isinstance(fitted, MixedFit) else fitted.deviance_residuals
    terms = tuple(
        replace(
            judge_by_ratio(term, options.threshold, fitted.converged),
            k_check=KCheck(*found) if tested and (found := k_check(smooth, residuals, rows)) else None,
            log_p=fitted.log_p(index) if tested else None,
        )
        for index, (term, smooth) in enumerate(zip(summary.terms, fitted.spec.smooths, strict=True))
    )
    return ModelAudit(
        loaded.name,
        loaded.source,
        summary,
        terms,
        options,
        has_data=True,
        reproduced=True if loaded.saved and loaded.saved.linear_predictor is not None else None,
        formula=_code(loaded, Resized(fitted)),
        rows_dropped=loaded.rows_dropped,
        coefficients=consequences.coefficients(fitted, None),
        notes=loaded.notes,
    )


def _code(loaded: LoadedModel, resized: Resized) -> str | None:
    if loaded.writer is None:
        return None
    if not loaded.library.selects_lambda:
        return model_code(loaded, resized.fit.spec, resized.fit.sp)
    return model_code(loaded, resized.fit.spec, resized.held_lambdas if resized.held else None)


def _wanted_size(ladder: Ladder, index: int, evidence: Evidence, verdict: Verdict) -> Size | None:
    if verdict == "unresolved":
        return None
    if verdict == "too_small" and (gain := shortfall(evidence)):
        if evidence.faulty or evidence.by_gcv or not evidence.settled:
            return gain.enough.size
        # With nothing else to mend, the k that is advised should not be called understated in its turn.
        limit = min(gain.best.edf, evidence.last_edf)
        rungs = (rung.k for rung in ladder.rungs(index) if not rises(rung.edf, limit, evidence.tolerance))
        return max(gain.enough.size, next(rungs), key=prod)
    if verdict == "understated":
        near = evidence.last_edf - max(evidence.tolerance, 0.05 * evidence.last_edf)
        return next(rung.k for rung in ladder.rungs(index) if rung.edf >= near)
    return ladder.limits.own[index]


@dataclass(frozen=True, eq=False)
class _Outcome:
    loaded: LoadedModel
    fitted: Fit
    ladder: Ladder
    evidence: ModelEvidence
    resized: Resized
    rows: RowIndex
    drawn: bool

    def limit(self, index: int) -> Fit:
        """One of many smooths can be recommended a k that it was only tried at alone."""
        last, resized = self.ladder.last, self.resized.fit
        alone = index in self.ladder.limits.tried_alone and resized.sizes[index] > last.sizes[index]
        return resized if alone else last

    def refit(self, index: int, verdict: Verdict, wanted: Size | None) -> Refit:
        ladder, evidence, held = self.ladder, self.evidence.smooths[index], index in self.resized.held
        plain, allowing = evidence.plain, evidence.allowing
        shown = self.resized.fit if verdict == "too_small" or held else self.limit(index)
        residuals = ladder.last.working_residuals(self.fitted.spec.smooths[index].predictor)
        return Refit(
            ladder=ladder.rungs(index),
            stabilised=evidence.settled,
            checked_to=max([ladder.last.sizes[index], *ladder.limits.largest_sizes(index)], key=prod),
            edf_limit=evidence.last_edf,
            delta=(evidence.last_edf - evidence.first_edf) / max(evidence.first_edf, 0.01),
            gain=plain.reported,
            gain_allowing=allowing.reported if evidence.faulty or allowing is not plain else None,
            recommended_k=wanted,
            held_sp=self.resized.fit.sp[index] if held and self.loaded.library.selects_lambda else (),
            obstruction=self.evidence.obstructions.get(index),
            shift=consequences.shift(index, self.fitted, shown if held else self.limit(index), self.rows),
            curve=consequences.curve(index, self.fitted, shown, residuals, self.rows) if self.drawn else None,
        )
