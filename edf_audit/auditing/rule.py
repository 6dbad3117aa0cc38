"""From the evidence about one smooth to its verdict. Nothing else sets the verdict of a refitted smooth."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from edf_audit.diagnosing.dependence import Dependence
from edf_audit.model import thresholds
from edf_audit.model.results import ReasonCode, Verdict
from edf_audit.searching.gain import BasisGain


@dataclass(frozen=True)
class Evidence:
    saturated: bool  # k is the number of distinct values on every margin
    has_room: bool  # a larger k was allowed
    converged: bool  # at the model's own k
    separated: bool  # a binary response is predicted without error
    cut_short: bool  # a larger fit failed
    plain: BasisGain  # with the model's own errors
    allowing: BasisGain  # for the faults found; the same if there are none
    without_field: BasisGain | None  # for a surface over the sites of correlated errors: for all other faults
    faulty: bool
    mimicked: bool  # a fault was found that a rough curve could be taken for
    dependence: Dependence | None  # of the errors along this smooth
    enough_rows: bool  # for every smooth to have the k that it needs
    far_value: bool  # the covariate's ranks fit decisively better than its values at any k
    poor_optimum: bool  # at its own k, a rougher λ than the search found fits decisively better
    by_gcv: bool
    first_edf: float  # on the ladder, under the model's own criterion
    last_edf: float
    settled: bool
    tolerance: float


def shortfall(evidence: Evidence) -> BasisGain | None:
    """The gain that shows k to be too small, if any does."""
    gain = evidence.allowing
    if gain.material and gain.improvement.fall > _share(evidence) * gain.improvement.remaining:
        return gain
    return evidence.without_field if evidence.without_field and evidence.without_field.material else None


def _share(evidence: Evidence) -> float:
    """Where a fault bears on the gain, the noise in the added detail is an estimate, so more is asked."""
    gain, errors = evidence.allowing, evidence.dependence
    if errors is None:
        return thresholds.FAULT_SHARE if gain.value < evidence.plain.value / 2 else 0
    if errors.detail > max(thresholds.DECISIVE, errors.detail_edf):
        return 0
    if errors.independent_rows < max(errors.detail_edf, gain.best.edf):
        return inf  # the gain then follows the range of the errors, which the data hardly fix
    doubtful = errors.detail < thresholds.DECISIVE
    return thresholds.DOUBTFUL_SHARE if doubtful else thresholds.FAULT_SHARE * errors.estimated


def decide(evidence: Evidence) -> tuple[Verdict, ReasonCode]:
    if evidence.saturated:
        return "at_limit", "distinct_values"
    if not evidence.has_room:
        return "unresolved", "no_room"
    if evidence.separated:
        return "unresolved", "separation"
    if not evidence.converged:
        return "unresolved", "not_converged"
    if gain := shortfall(evidence):
        if not evidence.enough_rows:
            return "unresolved", "too_few_rows"
        if gain is not evidence.allowing:
            return "too_small", "short_range_field"
        return "too_small", "hidden_detail" if gain.best.by_risk else "larger_basis_better"
    if evidence.far_value:
        return "unresolved", "far_value"
    if evidence.cut_short:
        return "unresolved", "refit_failed"
    if evidence.dependence and (evidence.allowing.material or evidence.dependence.undecided):
        return "unresolved", "curve_or_correlation"
    if evidence.allowing.material or (evidence.mimicked and evidence.plain.value > thresholds.TEMPTING_GAIN):
        return "unresolved", "explained_by_fault"
    if evidence.poor_optimum:
        return "unresolved", "poor_optimum"
    return _large_enough(evidence)


def rises(before: float, after: float, tolerance: float) -> bool:
    """Relative to at least 1, or a smooth that was shrunk to nothing would always rise."""
    return after - before > max(thresholds.DISCREPANT * max(before, 1), tolerance)


def _large_enough(evidence: Evidence) -> tuple[Verdict, ReasonCode]:
    if not rises(evidence.first_edf, evidence.last_edf, evidence.tolerance):
        return "adequate", "no_gain"
    plain, allowing = evidence.plain, evidence.allowing
    if evidence.by_gcv and evidence.last_edf > plain.best.edf + thresholds.OTHER_OPTIMUM_EDF_GAP:
        return "adequate", "gcv_jump"
    if evidence.settled and all(rises(g.own.edf, g.best.edf, evidence.tolerance) for g in (plain, allowing)):
        return "understated", "edf_rises"
    return "adequate", "no_gain"
