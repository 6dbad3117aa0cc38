"""Tries the remedies for an audit's findings, keeps those that improve the fit, and audits the result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

from edf_audit.auditing.refit import Audited, audit_with_data
from edf_audit.model.changes import Transformation, VarianceModel
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.revision import Revision
from edf_audit.repairing.remedies import Proposer, basis, for_cycles, for_faults, for_smooths
from edf_audit.repairing.remedies.remedy import Remedy
from edf_audit.repairing.remedies.size import too_small_k, with_enough_k, without_understated
from edf_audit.repairing.trials import Trial, Trials
from edf_audit.searching.resizing import Resized

_AUDITS = 2  # after the first. One fault can hide a second, but each audit takes as long again
_MIMIC_CYCLES = ("overdispersion", "autocorrelation", "clustering")


@dataclass(frozen=True, eq=False)
class Searched:
    revision: Revision  # with the k that the last audit asks for
    remedies: tuple[Remedy, ...]
    last: Audited  # of the model with every remedy


@dataclass(frozen=True, eq=False)
class Search:
    trials: Trials

    def run(self, first: Audited) -> Searched:
        found = Searched(with_enough_k(Revision(self.trials.own), first), (), first)
        for _ in range(_AUDITS):
            staying, trials = self._without_gaulss(first, found)
            if not (trials := trials or self._mend(found)):
                break
            trials = self.trials.pruned(trials)
            trials[-1] = self.trials.as_written(trials[-1])
            if self.trials.progress:
                self.trials.progress("auditing the repaired model")
            try:
                last = audit_with_data(
                    trials[-1].loaded, self.trials.options, None, trials[-1].baseline, found.last
                )
            except EdfAuditError:
                break
            if _fails(last) and not _fails(found.last):
                break
            if self.trials.adrift(trials, last.resized.fit):
                break
            remedies = (*staying, *(trial.remedy for trial in trials))
            found = self._resized(trials[-1].revision, remedies, last)
        return found

    def _resized(self, revision: Revision, remedies: tuple[Remedy, ...], last: Audited) -> Searched:
        """With the k that the last audit asks for, unless that clearly predicts worse."""
        larger = with_enough_k(revision, last)
        if larger == revision or not self.trials.validation.harm(
            larger, last.resized.fit, (revision, last.fitted)
        ):
            return Searched(larger, remedies, last)
        terms = (
            replace(t, verdict="unresolved") if t.verdict == "too_small" else t for t in last.audit.terms
        )
        audit = replace(last.audit, terms=tuple(terms))
        return Searched(revision, remedies, replace(last, audit=audit, resized=Resized(last.fitted)))

    def _mend(self, found: Searched) -> list[Trial]:
        """Faults that were measured under a curve on the wrong scale have to be measured again."""
        last = found.last
        revision, fit = without_understated(found.revision, last), last.resized.fit
        # Excess or correlated noise has peaks of its own, so a cycle then has to show itself beyond that.
        noisy = any(c.status == "found" and c.name in _MIMIC_CYCLES for c in last.audit.checks)
        smooths = list(for_smooths(last.audit, last.fitted, last.model.frame))
        cycles = list(for_cycles(last.audit, last.fitted.spec, confirmed=not noisy))
        kept = self.trials.in_turn(cycles * (not noisy) + smooths, revision, fit)
        if not found.remedies and any(isinstance(each.remedy.step.change, Transformation) for each in kept):
            return kept
        revision, fit = (kept[-1].revision, kept[-1].fit) if kept else (revision, fit)
        later = [*for_faults(last.audit.checks), *cycles * noisy]
        if self.trials.loaded.library.selects_lambda:
            later.append(partial(basis.remedies, self.trials.own, too_small_k(last)))
        kept += self.trials.in_turn(later, revision, fit)
        # With no remedy, an understated smooth keeps its larger k, and there one may work after all.
        if not kept and revision != found.revision:
            kept = self.trials.in_turn(later, found.revision, fit)
        return kept or ([] if found.remedies else self._at_large_k(found, later))

    def _at_large_k(self, found: Searched, later: list[Proposer]) -> list[Trial]:
        """Where a curve may be rough and no remedy works at its own k, that k may be what stops them."""
        last = found.last
        pairs = zip(last.fitted.spec.smooths, last.audit.terms, strict=True)
        calls = {smooth.call for smooth, term in pairs if term.reason_code == "curve_or_correlation"}
        if not (calls and self.trials.declined):
            return []
        both = zip(found.revision.spec.smooths, last.last.sizes, strict=True)
        sizes = [min(k, tuple(4 * own for own in s.k)) if s.call in calls else s.k for s, k in both]
        larger = replace(found.revision, spec=found.revision.spec.with_sizes(sizes))
        self.trials.declined.clear()
        return self.trials.in_turn(later, larger, self.trials.fit(larger, last.last))

    def _without_gaulss(self, first: Audited, found: Searched) -> tuple[tuple[Remedy, ...], list[Trial]]:
        """gaulss takes no correlated errors. Where it has uncovered some, go back and try those first.

        The result has the remedies that stay, and the new ones.
        """
        others = tuple(r for r in found.remedies if not isinstance(r.step.change, VarianceModel))
        serial = [c for c in found.last.audit.checks if c.name == "autocorrelation" and c.status == "found"]
        if others == found.remedies or not (serial and found.revision.spec.family.general):
            return found.remedies, []
        revision = reduce(lambda so_far, remedy: remedy.apply(so_far), others, Revision(self.trials.own))
        fit = self.trials.fit(revision, first.fitted) if others else first.fitted
        variance = [check for check in first.audit.checks if check.name == "unequal_variance"]
        trials = self.trials.in_turn(for_faults([*variance, *serial]), revision, fit)
        return (
            (others, trials)
            if trials and trials[-1].revision.spec.errors.correlated
            else (found.remedies, [])
        )


def _fails(audited: Audited) -> bool:
    """A model that cannot be refitted is no repair."""
    return any(term.reason_code in ("not_converged", "separation") for term in audited.audit.terms)
