"""Audit one model, and hand back the repaired one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby

from edf_audit.auditing.refit import Audited
from edf_audit.fitting import Fit, Model
from edf_audit.model import changes
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import Frame
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import Progress
from edf_audit.model.repair import Recipe, Repair, RoughCurve, Step
from edf_audit.model.results import ModelAudit
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.conclusions import conclude
from edf_audit.repairing.remedies.remedy import Remedy, changed, rounded
from edf_audit.repairing.remedies.size import with_enough_k
from edf_audit.repairing.revised import key, revised_model
from edf_audit.repairing.search import Search, Searched
from edf_audit.repairing.smoothing import predicts_better, with_authors_df, with_edf
from edf_audit.sources.revising import Reviser, reviser_for

_DEPENDENCE = ("autocorrelation", "clustering", "spatial_correlation")


@dataclass(frozen=True, eq=False)
class _Fitted:
    revision: Revision
    frame: Frame
    fit: Fit


def repair(loaded: LoadedModel, first: Audited, progress: Progress | None = None) -> ModelAudit:
    """The audit, with the repaired model and its code. Where nothing was found, nothing more is fitted."""
    assert loaded.spec is not None
    reviser = reviser_for(loaded)
    found = Search(loaded, reviser, replace(first.audit.options, cv=None), progress).run(first)
    try:
        return _Repair(loaded, loaded.spec, first, found, reviser).audit()
    except EdfAuditError as error:
        note = f"The recommended code only raises k, as the repair failed: {str(error).rstrip('.')}."
        return replace(first.audit, notes=(*first.audit.notes, note))


@dataclass(frozen=True, eq=False)
class _Repair:
    loaded: LoadedModel
    own: ModelSpec
    first: Audited
    found: Searched
    reviser: Reviser

    def audit(self) -> ModelAudit:
        first, last, audit = self.first, self.found.last.audit, self.first.audit
        best = self._best()
        if not (steps := self._steps(best)):
            terms = (
                replace(t, edf_recommended=edf) for t, edf in zip(audit.terms, first.fitted.edf, strict=True)
            )
            recipe = Recipe(self.loaded, Revision(self.own), first.fitted.sp)
            return replace(audit, terms=tuple(terms), recommended=audit.formula, recipe=recipe)
        written = self._written(best, self.found.remedies)
        repaired = Repair(
            steps,
            conclude(first, best.revision, best.fit, best.frame),
            tuple(check for check in last.checks if check.status == "found"),
            tuple(
                t.summary.label
                for t in last.terms
                if t.verdict == "unresolved" and t.reason_code != "poor_optimum"
            ),
            self._rough_curve(),
        )
        edf = {
            key(smooth): edf for smooth, edf in zip(written.fit.spec.smooths, written.fit.edf, strict=True)
        }
        pairs = zip(audit.terms, self.own.smooths, strict=True)
        return replace(
            audit,
            terms=tuple(replace(term, edf_recommended=edf.get(key(smooth))) for term, smooth in pairs),
            recommended=self._code(written),
            repaired=repaired,
            recipe=Recipe(self.loaded, self._with_estimates(written), written.fit.sp),
        )

    def _best(self) -> _Fitted:
        """With the last audit's k, and with whatever of the user's own smoothing is still right."""
        found, first = self.found, self.first
        model, fit = found.last.model, found.last.resized.fit
        too_small = {
            smooth.call
            for each in (first, found.last)
            for smooth, term in zip(each.fitted.spec.smooths, each.audit.terms, strict=True)
            if term.verdict == "too_small" or term.reason_code == "poor_optimum"
        }
        revision = replace(found.revision, spec=with_authors_df(found.revision.spec, self.own, too_small))
        untouched = revision == Revision(self.own)
        if self.loaded.library.selects_lambda and untouched:
            fit = first.fitted
        elif revision != found.revision:
            fit = Model(revision.spec, model.frame).fit()
        elif untouched and self._keeps_lambda(fit):
            fit = first.fitted
        return _Fitted(revision, model.frame, fit)

    def _keeps_lambda(self, selected: Fit) -> bool:
        first = self.first
        if any(term.reason_code == "poor_optimum" for term in first.audit.terms):
            return False
        if any(
            term.reason_code in ("explained_by_fault", "curve_or_correlation") for term in first.audit.terms
        ):
            return True  # λ chosen afresh would follow the fault too
        return first.audit.summary.tuned is not False and not predicts_better(
            selected, first.fitted, first.model.frame
        )

    def _steps(self, best: _Fitted) -> tuple[Step, ...]:
        remedies = [
            replace(remedy.step, in_code=self.reviser.expresses(remedy.step.change))
            for remedy in self.found.remedies
        ]
        # A later correlation replaces an earlier one, as a later family does.
        latest = {type(step.change): step for step in remedies}
        single = (changes.CorrelatedErrors, changes.NewFamily)
        remedies = [s for s in remedies if not isinstance(s.change, single) or latest[type(s.change)] is s]
        steps = [*remedies, *self._basis_steps(best.revision.spec)]
        if not self.loaded.library.selects_lambda and best.fit is not self.first.fitted:
            steps.append(Step(changes.NewLambda(tuple(s.label for s in self.own.smooths), was_fixed=False)))
        return tuple(steps)

    def _basis_steps(self, spec: ModelSpec) -> Iterator[Step]:
        own = {key(smooth): smooth for smooth in self.own.smooths}
        pairs = [(own[key(smooth)], smooth) for smooth in spec.smooths if key(smooth) in own]
        for _, same_call in groupby(pairs, lambda pair: pair[0].call):
            before, after = zip(*same_call, strict=True)
            labels = tuple(smooth.label for smooth in before)
            if after[0].k != before[0].k:
                yield Step(changes.NewSize(labels, before[0].k, after[0].k), smooths=labels)
        changed_sp = [(a, b) for a, b in pairs if (a.sp, a.unpenalised) != (b.sp, b.unpenalised)]
        if held := tuple(a.label for a, b in changed_sp if b.sp):
            yield Step(changes.HeldLambda(held), smooths=held)
        if freed := tuple(a.label for a, _ in changed_sp if a.sp or a.unpenalised):
            yield Step(changes.NewLambda(freed, was_fixed=True))

    def _written(self, best: _Fitted, remedies: Sequence[Remedy]) -> _Fitted:
        """The nearest that the library can fit: without some remedies, but as smooth as with them."""
        usable = [remedy for remedy in remedies if self.reviser.expresses(remedy.step.change)]
        if len(usable) == len(remedies):
            return best
        ideal = {(key(smooth), smooth.variables): j for j, smooth in enumerate(best.fit.spec.smooths)}
        revision = self._replayed(usable)
        matched = {
            i: ideal[key(s), s.variables]
            for i, s in enumerate(revision.spec.smooths)
            if (key(s), s.variables) in ideal
        }
        sizes = [best.fit.sizes[matched[i]] if i in matched else k for i, k in enumerate(revision.spec.sizes)]
        revision = replace(revision, spec=revision.spec.with_sizes(sizes))
        model = self._model(revision)
        wanted = {i: best.fit.edf[j] for i, j in matched.items() if not revision.spec.smooths[i].unpenalised}
        return _Fitted(revision, model.frame, with_edf(model, wanted))

    def _rough_curve(self) -> RoughCurve | None:
        """The model with independent errors and a k large enough to follow what may be their correlation."""
        first = self.first
        undecided = [term.reason_code == "curve_or_correlation" for term in first.audit.terms]
        remedies = [remedy for remedy in self.found.remedies if remedy.step.fault not in _DEPENDENCE]
        if not any(undecided) or len(remedies) == len(self.found.remedies):
            return None
        calls = {smooth.call for smooth, doubt in zip(self.own.smooths, undecided, strict=True) if doubt}
        large = {call: max(s.k for s in first.last.spec.smooths if s.call == call) for call in calls}
        revision = self._replayed(remedies)
        smooths = tuple(replace(s, k=large.get(s.call, s.k)) for s in revision.spec.smooths)
        revision = changed(revision, smooths=smooths)
        model = self._model(revision)
        try:
            fit = first.last if revision == Revision(first.last.spec) else model.fit()
        except EdfAuditError:
            return None
        code = self._code(self._written(_Fitted(revision, model.frame, fit), remedies))
        return RoughCurve(conclude(first, revision, fit, model.frame), code)

    def _replayed(self, remedies: Sequence[Remedy]) -> Revision:
        start = with_enough_k(Revision(self.own), self.first)
        return reduce(lambda revision, remedy: remedy.apply(revision), remedies, start)

    def _model(self, revision: Revision) -> Model:
        return Model(revision.spec, revised_model(self.loaded, revision).frame or {})

    def _code(self, written: _Fitted) -> str:
        return self.reviser.code(self._with_estimates(written), written.fit.sp)

    def _with_estimates(self, written: _Fitted) -> Revision:
        """gamm starts from our estimates, and a library that cannot estimate a family's θ is given it."""
        family, fit = written.revision.spec.family, written.fit
        if not self.loaded.library.selects_lambda and fit.family.estimates_theta:
            family = replace(family, theta=float(fit.family.theta))
        errors = fit.spec.errors if written.revision.spec.errors != self.own.errors else self.own.errors
        own = {key(smooth): smooth.k for smooth in self.own.smooths}
        raised = any(smooth.k > own.get(key(smooth), smooth.k) for smooth in fit.spec.smooths)
        if raised and errors.correlation and errors.correlation != self.own.errors.correlation:
            # From its own start for λ, lme can take the whole of a rough curve for correlation.
            held = tuple(rounded(value, 5) for value in errors.correlation.values)
            errors = replace(errors, correlation=replace(errors.correlation, values=held, fixed=True))
        return changed(written.revision, family=family, errors=errors)
