"""Fits a model with each remedy that is offered, and keeps the best that predicts no worse."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from edf_audit.fitting import Fit, Model
from edf_audit.model.changes import Change, CorrelatedErrors, IndependentErrors, NewFamily
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.repair import Declined
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.remedies import Proposer, basis, means
from edf_audit.repairing.remedies.function import fast_enough
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed
from edf_audit.repairing.remedies.size import no_larger_than_needed
from edf_audit.repairing.revised import all_columns, revised_model
from edf_audit.repairing.smoothing import as_rough, trapped
from edf_audit.repairing.validation import Validation
from edf_audit.searching.baseline import as_fitted
from edf_audit.sources.revising import Reviser

_REWEIGHTING = ("unequal_variance", "outliers")
_WORTH = 2.0  # the fall in AIC for which a remedy is kept, or preferred to a simpler one


@dataclass(frozen=True, eq=False)
class Trial:
    remedy: Remedy
    revision: Revision
    loaded: LoadedModel
    baseline: tuple[Model, Fit]

    @property
    def fit(self) -> Fit:
        return self.baseline[1]

    def with_aic_fall(self, fall: float | None) -> Trial:
        return replace(self, remedy=replace(self.remedy, step=replace(self.remedy.step, aic_fall=fall)))


@dataclass(frozen=True, eq=False)
class Trials:
    loaded: LoadedModel
    reviser: Reviser
    options: AuditOptions
    progress: Progress | None
    validation: Validation
    declined: dict[Change, Declined] = field(default_factory=dict)

    @property
    def own(self) -> ModelSpec:
        assert self.loaded.spec is not None
        return self.loaded.spec

    def in_turn(self, proposers: Iterable[Proposer], revision: Revision, fit: Fit) -> list[Trial]:
        """Each remedy is tried on the model as the earlier ones left it."""
        kept, case = [], None
        for propose in proposers:
            case = case or self._case(revision, fit)
            if best := self._best(propose(case), case):
                kept += best
                revision, fit, case = best[-1].revision, best[-1].fit, None
        return kept

    def as_written(self, trial: Trial) -> Trial:
        """With no more k than it needs, and by the function that will fit it. An audit of that follows."""
        smaller = self._amended(trial, no_larger_than_needed(trial.revision, self.own, trial.fit.edf))
        own = self.validation.first.fitted
        return self._amended(smaller, fast_enough(self.loaded, own, smaller.revision, smaller.fit))

    def pruned(self, kept: list[Trial]) -> list[Trial]:
        """Without a family for overdispersion, if the terms that came after it have taken up the excess."""
        wider = [t for t in kept[:-1] if t.remedy.step.fault == "overdispersion"]
        if not (wider and isinstance(wider[0].remedy.step.change, NewFamily)):
            return kept
        last, own = kept[-1], self.validation.first.fitted
        observed = replace(last.fit.observed, family=own.family)
        left = max(observed.n - last.fit.edf_total, 1)
        squares = float(np.sum(observed.pearson(last.fit.linear_predictor) ** 2))
        if own.family.estimates_theta or squares > left + 2 * left**0.5:  # about AIC's bar for a parameter
            return kept
        if (plain := self._amended(last, changed(last.revision, family=self.own.family))) is last:
            return kept
        before, after = kept[: (at := kept.index(wider[0]))], kept[at + 1 :]
        after[-1] = plain
        return before + [t.with_aic_fall(None) for t in after]  # which was that of the other family

    def adrift(self, kept: list[Trial], fit: Fit) -> bool:
        """Remedies that each passed can still, with a new basis or k, carry the mean away between them."""
        steps = [t.remedy.step for t in kept if t.remedy.step.fault]
        if harm := self.validation.adrift(kept[-1].revision, fit) if steps else 0.0:
            self.declined.update({step.change: Declined(step, harm) for step in steps})
        return bool(harm)

    def fit(self, revision: Revision, near: Fit) -> Fit:
        return as_fitted(revised_model(self.loaded, revision), self.options, near)[1]

    def _amended(self, trial: Trial, revision: Revision) -> Trial:
        """The same remedy with another revision, unless that cannot be fitted."""
        if revision == trial.revision:
            return trial
        other = self._try(
            replace(trial.remedy, apply=lambda _: revision), self._case(trial.revision, trial.fit)
        )
        return replace(other, remedy=trial.remedy) if other else trial

    def _case(self, revision: Revision, fit: Fit) -> Case:
        calls = [smooth.call for spec in (self.own, revision.spec) for smooth in spec.smooths]
        columns = all_columns(revised_model(self.loaded, revision))
        return Case(revision, fit, columns, self.reviser, max(calls) + 1)

    def _best(self, remedies: list[Remedy], case: Case) -> list[Trial]:
        """Without likelihoods to compare, the check's own evidence is all there is, and the simplest wins."""
        best, to_beat = list[Trial](), _WORTH
        for remedy in remedies:
            if (best and remedy.last_resort) or (trial := self._try(remedy, case)) is None:
                continue
            if remedy.needed:
                if remedy.keeps_mean and self._carries_off(trial, case):
                    continue
                return [trial]
            fall = _aic_fall(case.fit, trial.fit)
            if fall is None and remedy.step.fault:
                if kept := best or self._accepted(trial, case):
                    return kept
                continue
            gain = (_quasi_aic_fall(case.fit, trial.fit) if fall is None else fall) - 2 * remedy.parameters
            least = -_WORTH if remedy.instead_of_k and not best else to_beat
            worthwhile = gain > least or (not best and self._smaller_and_no_worse(trial, case))
            trial = trial.with_aic_fall(fall)
            if worthwhile and (kept := self._accepted(trial, case)):
                best, to_beat = kept, gain + _WORTH
        return best

    def _carries_off(self, trial: Trial, case: Case) -> float:
        return self.validation.carried_off(trial.revision, trial.fit, (case.revision, case.fit))

    def _smaller_and_no_worse(self, trial: Trial, case: Case) -> bool:
        """AIC trusts the errors to be alike and independent, and rewards a large basis that follows them."""
        smaller = len(trial.fit.solution.coefficients) < len(case.fit.solution.coefficients)
        before = case.revision, case.fit
        return (
            smaller
            and trial.remedy.or_predicts
            and self.validation.no_worse(trial.revision, trial.fit, before)
        )

    def _accepted(self, trial: Trial, case: Case) -> list[Trial]:
        """With any group means that it calls for; nothing if it predicts worse even so.

        A remedy that only weights the rows anew does not get the benefit of the doubt.
        """
        step, mended = trial.remedy.step, self._case(trial.revision, trial.fit)
        before, clear = (case.revision, case.fit), step.fault not in _REWEIGHTING
        harm, tried, best = 0.0, [], list[Trial]()
        for evidence in means.EVIDENCE:
            further = means.remedy(step, mended, evidence)
            if (change := further and further.step.change) in tried:
                break
            tried.append(change)
            with_means = further and self._try(further, mended)
            kept = [trial, with_means] if with_means else [trial]
            after = kept[-1].revision, kept[-1].fit
            harm = self.validation.adrift(*after, trial.remedy.keeps_mean)
            harm = harm or (0.0 if clear else self._carries_off(kept[-1], case))
            if harm := harm or self.validation.harm(*after, before, clear):
                continue
            if not best or self.validation.no_worse(*after, (best[-1].revision, best[-1].fit)):
                best = kept
            # A series takes its effects from within already, so that a mean costs them little precision.
            cheap = isinstance(step.change, CorrelatedErrors)
            if not (cheap and self.validation.harm(*after, before, clear=False)):
                break
        if best:
            self.declined.pop(step.change, None)
        else:
            self.declined[step.change] = Declined(step, harm)
        return best

    def _try(self, remedy: Remedy, case: Case) -> Trial | None:
        if not remedy.instead_of_k and remedy.step.change in self.declined:  # at another k it may do
            return None
        if remedy.instead_of_k and not self.reviser.expresses(remedy.step.change):
            return None  # the code would have neither it nor the k
        if isinstance(remedy.step.change, IndependentErrors) and not self.own.errors.rho:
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
                straight = [revision.spec.smooths[i] for i in trapped(*baseline)] if into_gamm else []
                if not all(map(basis.can_change, straight)):
                    return None
        except EdfAuditError:
            return None
        fit = baseline[1]
        too_wide = len(fit.solution.coefficients) > max(fit.observed.n, len(case.fit.solution.coefficients))
        return Trial(remedy, revision, loaded, baseline) if fit.converged and not too_wide else None


def _aic_fall(before: Fit, after: Fit) -> float | None:
    old, new = before.comparable_aic, after.comparable_aic
    return None if old is None or new is None else old - new


def _quasi_aic_fall(before: Fit, after: Fit) -> float:
    """For two fits of one family, on the scale that the second leaves."""
    old, new = (
        fit.estimate.response.deviance(fit.estimate.eta) / after.scale + 2 * fit.edf_total
        for fit in (before, after)
    )
    return old - new
