"""Tries the remedies for an audit's findings, keeps those that improve the fit, and audits the result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

from edf_audit.auditing.refit import Audited, audit_with_data
from edf_audit.fitting import Fit, Model
from edf_audit.model.changes import Change, IndependentErrors, Transformation, VarianceModel
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.repair import Declined
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.remedies import Proposer, basis, for_cycles, for_faults, for_smooths, means
from edf_audit.repairing.remedies.remedy import Case, Remedy
from edf_audit.repairing.remedies.size import (
    no_larger_than_needed,
    too_small_k,
    with_enough_k,
    without_understated,
)
from edf_audit.repairing.revised import all_columns, revised_model
from edf_audit.repairing.smoothing import as_rough, trapped
from edf_audit.repairing.validation import Validation
from edf_audit.searching.baseline import as_fitted
from edf_audit.searching.resizing import Resized
from edf_audit.sources.revising import Reviser

_AUDITS = 2  # after the first. One fault can hide a second, but each audit takes as long again
_MIMIC_CYCLES = ("overdispersion", "autocorrelation", "clustering")
_REWEIGHTING = ("unequal_variance", "outliers")
_WORTH = 2.0  # the fall in AIC for which a remedy is kept, or preferred to a simpler one


@dataclass(frozen=True, eq=False)
class Searched:
    revision: Revision  # with the k that the last audit asks for
    remedies: tuple[Remedy, ...]
    last: Audited  # of the model with every remedy


@dataclass(frozen=True, eq=False)
class _Trial:
    remedy: Remedy
    revision: Revision
    loaded: LoadedModel
    baseline: tuple[Model, Fit]

    @property
    def fit(self) -> Fit:
        return self.baseline[1]


@dataclass(frozen=True, eq=False)
class Search:
    loaded: LoadedModel
    reviser: Reviser
    options: AuditOptions
    progress: Progress | None
    validation: Validation
    declined: dict[Change, Declined] = field(default_factory=dict)

    @property
    def _own(self) -> ModelSpec:
        assert self.loaded.spec is not None
        return self.loaded.spec

    def run(self, first: Audited) -> Searched:
        found = Searched(with_enough_k(Revision(self._own), first), (), first)
        for _ in range(_AUDITS):
            afresh = self._without_gaulss(first, found)
            if not (trials := afresh or self._mend(found)):
                break
            trials[-1] = self._trimmed(trials[-1])
            if self.progress:
                self.progress("auditing the repaired model")
            try:
                last = audit_with_data(trials[-1].loaded, self.options, None, trials[-1].baseline, found.last)
            except EdfAuditError:
                break
            if _fails(last) and not _fails(found.last):
                break
            remedies = (*(() if afresh else found.remedies), *(trial.remedy for trial in trials))
            found = self._resized(trials[-1].revision, remedies, last)
        return found

    def _trimmed(self, trial: _Trial) -> _Trial:
        """The audit that follows shows whether the smaller k is enough."""
        smaller = partial(no_larger_than_needed, own=self._own, edf=trial.fit.edf)
        other = self._try(replace(trial.remedy, apply=smaller), self._case(trial.revision, trial.fit))
        return replace(other, remedy=trial.remedy) if other else trial

    def _resized(self, revision: Revision, remedies: tuple[Remedy, ...], last: Audited) -> Searched:
        """With the k that the last audit asks for, unless that clearly predicts worse."""
        larger = with_enough_k(revision, last)
        if larger == revision or not self.validation.harm(larger, last.resized.fit, (revision, last.fitted)):
            return Searched(larger, remedies, last)
        terms = (
            replace(t, verdict="unresolved") if t.verdict == "too_small" else t for t in last.audit.terms
        )
        audit = replace(last.audit, terms=tuple(terms))
        return Searched(revision, remedies, replace(last, audit=audit, resized=Resized(last.fitted)))

    def _mend(self, found: Searched) -> list[_Trial]:
        """Faults that were measured under a curve on the wrong scale have to be measured again."""
        last = found.last
        revision, fit = without_understated(found.revision, last), last.resized.fit
        # Excess or correlated noise has peaks of its own, so a cycle then has to show itself beyond that.
        noisy = any(c.status == "found" and c.name in _MIMIC_CYCLES for c in last.audit.checks)
        smooths = list(for_smooths(last.audit, last.fitted.spec))
        cycles = list(for_cycles(last.audit, last.fitted.spec, confirmed=not noisy))
        kept = self._in_turn(cycles * (not noisy) + smooths, revision, fit)
        if not found.remedies and any(isinstance(each.remedy.step.change, Transformation) for each in kept):
            return kept
        revision, fit = (kept[-1].revision, kept[-1].fit) if kept else (revision, fit)
        later = [*for_faults(last.audit.checks), *cycles * noisy]
        if self.loaded.library.selects_lambda:
            later.append(partial(basis.remedies, self._own, too_small_k(last)))
        kept += self._in_turn(later, revision, fit)
        # With no remedy, an understated smooth keeps its larger k, and there one may work after all.
        return kept or ([] if revision == found.revision else self._in_turn(later, found.revision, fit))

    def _without_gaulss(self, first: Audited, found: Searched) -> list[_Trial]:
        """gaulss takes no correlated errors. Where it has uncovered some, start again with those first."""
        checks = [c for audited in (first, found.last) for c in audited.audit.checks if c.status == "found"]
        only_variance = {type(remedy.step.change) for remedy in found.remedies} == {VarianceModel}
        serial = any(c.name == "autocorrelation" and c.status == "found" for c in found.last.audit.checks)
        if not (only_variance and serial and found.revision.spec.family.general):
            return []
        trials = self._in_turn(for_faults(checks), Revision(self._own), first.fitted)
        return trials if trials and trials[-1].revision.spec.errors.correlated else []

    def _in_turn(self, proposers: Iterable[Proposer], revision: Revision, fit: Fit) -> list[_Trial]:
        """Each remedy is tried on the model as the earlier ones left it."""
        kept, case = [], None
        for propose in proposers:
            case = case or self._case(revision, fit)
            if best := self._best(propose(case), case):
                kept += best
                revision, fit, case = best[-1].revision, best[-1].fit, None
        return kept

    def _case(self, revision: Revision, fit: Fit) -> Case:
        calls = [smooth.call for spec in (self._own, revision.spec) for smooth in spec.smooths]
        columns = all_columns(revised_model(self.loaded, revision))
        return Case(revision, fit, columns, self.reviser, max(calls) + 1)

    def _best(self, remedies: list[Remedy], case: Case) -> list[_Trial]:
        """Without likelihoods to compare, the check's own evidence is all there is, and the simplest wins."""
        best, to_beat = list[_Trial](), _WORTH
        for remedy in remedies:
            if (best and remedy.last_resort) or (trial := self._try(remedy, case)) is None:
                continue
            if remedy.needed:
                return [trial]
            fall = _aic_fall(case.fit, trial.fit)
            if fall is None and remedy.step.fault:
                if kept := best or self._accepted(trial, case):
                    return kept
                continue
            gain = (_quasi_aic_fall(case.fit, trial.fit) if fall is None else fall) - 2 * remedy.parameters
            needed = -_WORTH if remedy.instead_of_k and not best else to_beat
            if not best and gain <= needed and self._smaller_and_no_worse(trial, case):
                needed = gain - _WORTH
            trial = replace(trial, remedy=replace(remedy, step=replace(remedy.step, aic_fall=fall)))
            if gain > needed and (kept := self._accepted(trial, case)):
                best, to_beat = kept, gain + _WORTH
        return best

    def _smaller_and_no_worse(self, trial: _Trial, case: Case) -> bool:
        """AIC trusts the variance to be constant, and so rewards a large basis for following noisy rows."""
        smaller = len(trial.fit.solution.coefficients) < len(case.fit.solution.coefficients)
        transformed = isinstance(trial.remedy.step.change, Transformation)
        before = case.revision, case.fit
        return smaller and transformed and self.validation.no_worse(trial.revision, trial.fit, before)

    def _accepted(self, trial: _Trial, case: Case) -> list[_Trial]:
        """With any group means that it calls for; nothing if it predicts worse even so.

        A remedy that only weights the rows anew does not get the benefit of the doubt.
        """
        step, mended = trial.remedy.step, self._case(trial.revision, trial.fit)
        harm, tried = 0.0, []
        for evidence in means.EVIDENCE:
            further = means.remedy(step, mended, evidence)
            if (change := further and further.step.change) in tried:
                break
            tried.append(change)
            with_means = further and self._try(further, mended)
            kept = [trial, with_means] if with_means else [trial]
            before, clear = (case.revision, case.fit), step.fault not in _REWEIGHTING
            if not (harm := self.validation.harm(kept[-1].revision, kept[-1].fit, before, clear)):
                self.declined.pop(step.change, None)
                return kept
        self.declined[step.change] = Declined(step, harm)
        return []

    def _try(self, remedy: Remedy, case: Case) -> _Trial | None:
        if not remedy.instead_of_k and remedy.step.change in self.declined:  # at another k it may do
            return None
        if isinstance(remedy.step.change, IndependentErrors) and not self._own.errors.rho:
            return None  # it would undo an earlier remedy
        if self.progress:
            self.progress(f"trying a remedy: {remedy.step.change.kind.replace('_', ' ')}")
        revision = remedy.apply(case.revision)
        if revision == case.revision:
            return None
        loaded = revised_model(self.loaded, revision)
        try:
            baseline = as_rough(*as_fitted(loaded, self.options, case.fit), case.fit)
            if self.loaded.library.selects_lambda:
                self.reviser.code(revision, ())  # which raises if no function of the library can fit it
                into_gamm = revision.spec.errors.function and not case.spec.errors.function
                if into_gamm and not all(
                    basis.can_change(revision.spec.smooths[i]) for i in trapped(*baseline)
                ):
                    return None  # gamm would leave it nearly straight
        except EdfAuditError:
            return None
        fit = baseline[1]
        too_wide = len(fit.solution.coefficients) > max(fit.observed.n, len(case.fit.solution.coefficients))
        return _Trial(remedy, revision, loaded, baseline) if fit.converged and not too_wide else None


def _fails(audited: Audited) -> bool:
    """A model that cannot be refitted is no repair."""
    return any(term.reason_code in ("not_converged", "separation") for term in audited.audit.terms)


def _aic_fall(before: Fit, after: Fit) -> float | None:
    """None without two likelihoods. Correlated working residuals are none for the response."""
    old, new = (
        None if fit.spec.errors.correlated and not fit.family.linear else fit.aic for fit in (before, after)
    )
    return None if old is None or new is None else old - new


def _quasi_aic_fall(before: Fit, after: Fit) -> float:
    """For two fits of one family, on the scale that the second leaves."""
    old, new = (
        fit.estimate.response.deviance(fit.estimate.eta) / after.scale + 2 * fit.edf_total
        for fit in (before, after)
    )
    return old - new
