"""From an audit to the repaired model, its conclusions and its code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from edf_audit.auditing.refit import Audited
from edf_audit.fitting import Model
from edf_audit.model import changes
from edf_audit.model.checks import Check, Clustering
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import Progress
from edf_audit.model.repair import Recipe, Repair, RoughCurve, Step
from edf_audit.model.results import ModelAudit
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ErrorSpec, ModelSpec
from edf_audit.repairing.conclusions import conclude
from edf_audit.repairing.remedies.function import fast_enough
from edf_audit.repairing.remedies.remedy import changed
from edf_audit.repairing.remedies.size import outgrown, with_enough_k
from edf_audit.repairing.revised import key, positions
from edf_audit.repairing.search import Search, Searched
from edf_audit.repairing.smoothing import OWN_SPREAD, trapped, with_authors_df
from edf_audit.repairing.trials import Trials
from edf_audit.repairing.validation import Validation
from edf_audit.repairing.writing import DEPENDENCE, Fitted, Writer
from edf_audit.sources.revising import reviser_for

_REPLACED = (changes.CorrelatedErrors, changes.NewFamily)  # by a later change of the same kind


def repair(loaded: LoadedModel, first: Audited, progress: Progress | None = None) -> ModelAudit:
    """The audit, with the repaired model and its code. Where nothing was found, nothing more is fitted."""
    assert loaded.spec is not None
    writer = Writer(loaded, loaded.spec, first, reviser_for(loaded))
    try:
        options = replace(first.audit.options, cv=None)
        trials = Trials(loaded, writer.reviser, options, progress, Validation(loaded, first))
        return replace(
            _with_repair(writer, Search(trials).run(first)), declined=tuple(trials.declined.values())
        )
    except (EdfAuditError, ArithmeticError, LookupError, ValueError) as error:  # the audit still stands
        note = f"The recommended code only raises k, as the repair failed: {str(error).rstrip('.')}."
        recipe = Recipe(loaded, with_enough_k(Revision(writer.own), first), first.resized.fit.sp)
        return replace(first.audit, notes=(*first.audit.notes, note), recipe=recipe)


def _with_repair(writer: Writer, found: Searched) -> ModelAudit:
    first, last = writer.first, found.last.audit
    written = best = _best(writer, found)
    if not writer.loaded.library.selects_lambda:
        written = writer.predicting_no_worse(writer.nearest(best), found.remedies)
    repaired = None
    if steps := tuple(_steps(writer, found, written)):
        scaled = {step.fault for step in steps if isinstance(step.change, changes.InflatedScale)}
        repaired = Repair(
            steps,
            conclude(first, best.revision, best.fit, best.frame),
            tuple(check for check in last.checks if check.status == "found" and check.name not in scaled),
            tuple(
                t.summary.label
                for t in last.terms
                if t.verdict == "unresolved" and t.reason_code != "poor_optimum"
            ),
            _rough_curve(writer, found),
            tuple(_unchecked(first.audit, last, steps)),
        )
    edf = {each: written.fit.edf[index] for each, index in positions(written.fit.spec).items()}
    pairs = zip(first.audit.terms, writer.own.smooths, strict=True)
    return replace(
        first.audit,
        terms=tuple(replace(term, edf_recommended=edf.get(key(smooth))) for term, smooth in pairs),
        recommended=first.audit.formula if written.fit is first.fitted else writer.code(written),
        repaired=repaired,
        recipe=Recipe(writer.loaded, writer.with_estimates(written), written.fit.sp),
    )


def _unchecked(first: ModelAudit, last: ModelAudit, steps: tuple[Step, ...]) -> Iterator[Check]:
    """Runs of rows are only tried while some smooth seems too small."""
    mended, again = {step.fault for step in steps}, {check.name: check for check in last.checks}
    for check in first.checks:
        if check.status == "found" and check.name not in mended:
            later = again[check.name]
            runs = isinstance(check.measured, Clustering) and not check.measured.groups
            if later.status == "not_checked" or (runs and later.status != "found" and () not in later.along):
                yield check


def _best(writer: Writer, found: Searched) -> Fitted:
    """With the last audit's k, and with any df that the author fixed and that is still enough."""
    too_small = outgrown(writer.first) | outgrown(found.last)
    revision = replace(found.revision, spec=with_authors_df(found.revision.spec, writer.own, too_small))
    if writer.loaded.library.selects_lambda and revision == Revision(writer.own):
        return writer.as_fitted
    frame = found.last.model.frame
    fit = found.last.resized.fit
    if found.remedies:
        revision = fast_enough(writer.loaded, writer.first.fitted, revision, fit)
    if revision != found.revision:
        fit = Model(revision.spec, frame, fit).fit(near=fit)
    spec = revision.spec
    if found.remedies and (spec.errors.rho or spec.family.name in OWN_SPREAD):  # mgcv starts elsewhere
        held = trapped(found.last.model, fit, too_small)
        smooths = (replace(s, sp=fit.sp[i]) if i in held else s for i, s in enumerate(spec.smooths))
        revision = changed(revision, smooths=tuple(smooths))
    return Fitted(revision, found.remedies, frame, fit)


def _steps(writer: Writer, found: Searched, written: Fitted) -> Iterator[Step]:
    latest = {type(r.step.change) if isinstance(r.step.change, _REPLACED) else r: r for r in found.remedies}
    for remedy in latest.values():
        change = remedy.step.change
        if isinstance(change, changes.InflatedScale) and change.scale != found.revision.spec.scale:
            continue
        if remedy in written.remedies:
            yield _as_written(remedy.step, written.revision.spec)
        else:
            yield replace(
                remedy.step, omitted="predicts_worse" if writer.reviser.expresses(change) else "library"
            )
    yield from _basis_steps(writer.own, written.revision.spec, outgrown(writer.first) | outgrown(found.last))
    spec = written.revision.spec
    if writer.own.errors.random and not spec.errors.random:
        yield Step(changes.InterceptsAsSmooths())
    if spec.method == "fREML" != writer.own.method and spec.errors == ErrorSpec():
        yield Step(changes.FasterFunction())
    elif writer.own.method == "GCV" != spec.method and writer.loaded.library.selects_lambda:
        yield Step(changes.ByReml())
    if not writer.loaded.library.selects_lambda and written.fit is not writer.first.fitted:
        yield Step(changes.NewLambda(tuple(smooth.label for smooth in writer.own.smooths), was_fixed=False))


def _as_written(step: Step, spec: ModelSpec) -> Step:
    """A later remedy can move bam's rho into gamm, which has an estimate of its own."""
    change, correlation = step.change, spec.errors.correlation
    if isinstance(change, changes.CorrelatedErrors) and correlation and spec.errors.function:
        return replace(step, change=replace(change, correlation=replace(correlation, fixed=False)))
    return step


def _basis_steps(own: ModelSpec, new: ModelSpec, too_small: set[int]) -> Iterator[Step]:
    old = {key(smooth): smooth for smooth in own.smooths}
    pairs = [(old[key(smooth)], smooth) for smooth in new.smooths if key(smooth) in old]
    for call, same_call in groupby(pairs, lambda pair: pair[0].call):
        before, after = zip(*same_call, strict=True)
        labels = tuple(smooth.label for smooth in before)
        if after[0].k != before[0].k:
            yield Step(changes.NewSize(labels, before[0].k, after[0].k, call in too_small), smooths=labels)
    other_sp = [(a, b) for a, b in pairs if (a.sp, a.unpenalised) != (b.sp, b.unpenalised)]
    if held := tuple(a.label for a, b in other_sp if b.sp):
        yield Step(changes.HeldLambda(held), smooths=held)
    if freed := tuple(a.label for a, _ in other_sp if a.sp or a.unpenalised):
        yield Step(changes.NewLambda(freed, was_fixed=True))


def _adds_dependence(step: Step) -> bool:
    return step.fault in DEPENDENCE and not isinstance(step.change, changes.IndependentErrors)


def _rough_curve(writer: Writer, found: Searched) -> RoughCurve | None:
    """The model with independent errors, and a k large enough to follow what may be their correlation."""
    first = writer.first
    pairs = zip(first.last.spec.smooths, first.audit.terms, strict=True)
    calls = {smooth.call for smooth, term in pairs if term.reason_code == "curve_or_correlation"}
    remedies = tuple(remedy for remedy in found.remedies if not _adds_dependence(remedy.step))
    if not calls or remedies == found.remedies:
        return None
    large = {call: max(s.k for s in first.last.spec.smooths if s.call == call) for call in calls}
    revision = writer.replayed(remedies)
    revision = changed(
        revision, smooths=tuple(replace(s, k=large.get(s.call, s.k)) for s in revision.spec.smooths)
    )
    try:
        model = writer.model(revision)
        fit = first.last if revision == Revision(first.last.spec) else model.fit()
        code = writer.code(writer.nearest(Fitted(revision, remedies, model.frame, fit)))
    except EdfAuditError:
        return None
    return RoughCurve(conclude(first, revision, fit, model.frame), code)
