"""The reason for each verdict, in words. There is one for each reason code, and nothing else chooses it."""

from __future__ import annotations

from typing import assert_never

from edf_audit.model import thresholds
from edf_audit.model.results import Cycle, FarValue, ModelAudit, Refit, TermAudit
from edf_audit.reports import numbers
from edf_audit.reports.faults import fault_names, found
from edf_audit.reports.remedies import action, instead_of_k
from edf_audit.reports.terms import library, recommended_size, setting


def reason(model: ModelAudit, term: TermAudit) -> str:
    return " ".join([_for_code(model, term), *_obstruction(term)])


def _for_code(model: ModelAudit, term: TermAudit) -> str:
    code = term.reason_code
    match code:
        case "ratio_high":
            return f"{_share_used(term)}, so k may be holding it back."
        case "ratio_low":
            return f"{_share_used(term)}, which does not show that k is enough."
        case "unpenalised":
            return "It is not penalised, so its ratio is 1 by construction and k alone sets its shape."
        case "random_effect":
            return f"It is a random effect with {term.summary.columns} levels, so there is no k to raise."
        case "not_a_spline" if "mrf" in term.summary.basis:
            return "It already has a column for every region, so there is no k to raise."
        case "not_a_spline":
            return "It is not a spline, so there is no k to raise."
        case "distinct_values":
            return "k already reaches the number of distinct values of its covariate, so it cannot be raised."
        case "edf_unknown":
            return "The file does not determine its edf; the data would."
        case "not_converged":
            return "The fit at its own k did not converge, so nothing can be concluded."
        case "separation":
            return (
                "The outcomes are separated: some fitted probabilities are 0 or 1, so the curve has no "
                "finite estimate there and k cannot be tested."
            )
        case "no_room":
            cap = f"{setting(model, 'max_k')} {model.options.max_k}".replace("= ", "=")
            return f"{cap} leaves no room above its own k; allow a larger one."
        case "refit_failed":
            why = f": {model.obstacle.rstrip('.')}" if model.obstacle else ""
            return f"The refit was cut short{why}. Simplify the model and audit it again."
        case "too_few_rows":
            return (
                "A larger basis fits better, but the model would then have more coefficients than rows. "
                "Drop or shrink other terms, or collect more data."
            )
        case "larger_basis_better":
            return f"{_better(model, term)} {_use(model, term)}"
        case "short_range_field":
            return (
                f"{_better(model, term)} {_use(model, term)} The added detail looks like a short-range "
                "spatial field, so read it as correlation between neighbours rather than as a trend."
            )
        case "hidden_detail":
            hidden = f"The data hold {_pattern(_refit(term))}, which REML smooths away at every k."
            return f"{hidden} {_better(model, term)} {_use(model, term)}"
        case "edf_rises":
            return _understated(model, term)
        case "no_gain" if found(model) and _refit(term).gain.value > thresholds.TEMPTING_GAIN:
            return f"{_seems_better(model, term, 'can explain that')} Raising k would fit noise."
        case "no_gain":
            largest = numbers.size(_refit(term).checked_to)
            return f"A larger basis, up to k = {largest}, changes nothing that matters."
        case "gcv_jump":
            return (
                f"Under the model's own criterion edf jumps to {_refit(term).edf_limit:.1f}, as GCV and UBRE "
                f"can by chance. Under REML it stays near {_refit(term).gain.edf:.1f} and the fit does not "
                "improve; prefer REML."
            )
        case "far_value":
            return "No k helps while the covariate is spread as it is."
        case "poor_optimum":
            return f"k has room, but the search for λ stopped at a poor optimum. {_hold(term)}"
        case "explained_by_fault":
            return (
                f"{_seems_better(model, term, 'can explain that as well')} Raising k alone would fit noise."
            )
        case "curve_or_correlation":
            both = _seems_better(model, term, "would look the same")
            return f"{both} These data cannot tell a rough curve from correlated errors."
    assert_never(code)


def _refit(term: TermAudit) -> Refit:
    assert term.refit is not None, f"{term.reason_code} is only given after a refit"
    return term.refit


def _share_used(term: TermAudit) -> str:
    subject = f"If k was {numbers.size(term.summary.k)}, it" if term.summary.k_assumed else "It"
    return f"{subject} uses {term.ratio:.0%} of the flexibility that its k allows"


def _better(model: ModelAudit, term: TermAudit) -> str:
    refit = _refit(term)
    text = f"A larger basis fits materially better (a gain of {numbers.gain(refit.gain.value)}"
    if refit.gain_allowing and found(model):
        text += f", and {numbers.gain(refit.gain_allowing.value)} allowing for {fault_names(found(model))}"
    return f"{text})."


def _use(model: ModelAudit, term: TermAudit) -> str:
    refit = _refit(term)
    if remedies := instead_of_k(model, term):
        return f"Rather than raise k to {recommended_size(term)}, {action(model, remedies[0])}."
    text = f"Use {library(model).size_name} = {recommended_size(term)}."
    if refit.recommended_k == refit.checked_to and not refit.stabilised:
        text += " That is the largest k tried, so audit the new model again."
    return f"{text} There the search for λ stops at a poor optimum. {_hold(term)}" if refit.held_sp else text


def _hold(term: TermAudit) -> str:
    if (
        not (held := ", ".join(f"{value:.3g}" for value in _refit(term).held_sp))
        or term.edf_recommended is None
    ):
        return "The recommended code has a better one."
    return f"Hold sp at {held}, which gives an edf of {term.edf_recommended:.1f}."


def _understated(model: ModelAudit, term: TermAudit) -> str:
    refit = _refit(term)
    return (
        f"With a larger basis edf rises from {refit.ladder[0].edf:.1f} to {refit.edf_limit:.1f}, but the "
        f"curve gets no materially better. For an edf that k does not hold down, refit with "
        f"{library(model).size_name} = {recommended_size(term)}, where it settles."
    )


def _pattern(refit: Refit) -> str:
    cycle = refit.obstruction
    if not isinstance(cycle, Cycle):
        return "detail"
    return f"a cycle of period {numbers.significant(cycle.period)} along {cycle.variable}"


def _obstruction(term: TermAudit) -> list[str]:
    match term.refit and term.refit.obstruction:
        case FarValue(variable, value, bulk):
            low, high = map(numbers.significant, bulk)
            return [
                f"{variable} = {numbers.significant(value)} lies far from most values ({low} to {high}), so "
                "the basis is spent on the gap. If it is a code for a missing value, correct the data."
            ]
        case Cycle() if term.reason_code != "hidden_detail":
            return [f"The residuals hold {_pattern(_refit(term))}, which is worth a term of its own."]
    return []


def _seems_better(model: ModelAudit, term: TermAudit, explains: str) -> str:
    refit = _refit(term)
    text = (
        f"A larger basis seems to fit better (a gain of {numbers.gain(refit.gain.value)}, edf "
        f"{refit.gain.edf:.1f}), but {fault_names(found(model)) or 'correlation in the errors'} {explains}"
    )
    if allowing := refit.gain_allowing:
        text += f": allowing for it, the gain is {numbers.gain(allowing.value)} and edf {allowing.edf:.1f}"
    return f"{text}."
