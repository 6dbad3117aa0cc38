"""The reviewer's checklist. An item passes only on evidence; where there is none it becomes a question."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from edf_audit.model.checks import CheckName
from edf_audit.model.results import ModelAudit, TermAudit
from edf_audit.reports import changes, faults, numbers, readings
from edf_audit.reports.blocks import Mark, Table, Tone
from edf_audit.reports.terms import (
    fails_k_check,
    having,
    k_check_p,
    labels,
    library,
    name_of,
    recommended_size,
)

Status: TypeAlias = Literal["passed", "failed", "ask the authors", "not applicable"]
_TONES: dict[Status, Tone] = {
    "passed": "good",
    "failed": "bad",
    "ask the authors": "warn",
    "not applicable": "neutral",
}
_NO_REFIT = "This needs a refit with the data."
_NO_K = "No smooth has a k to raise."
_OTHER_REQUESTS: dict[CheckName, str] = {
    "repeated_rows": "say why some rows only repeat others",
    "sampling_weights": "say whether the weights are sampling weights, which the model treats as precisions",
    "outliers": "check the few extreme rows, and show whether the results depend on them",
    "cyclic_ends": "check that the end points of each cyclic smooth are those of its period",
    "missing_main_effect": "give each factor that has a curve for each level a term of its own",
}


@dataclass(frozen=True)
class Finding:
    status: Status
    evidence: str
    request: str | None = None  # what the authors should do; it follows "Please"


def checklist(model: ModelAudit) -> dict[str, Finding]:
    return {
        "Basis, k, edf and criterion are given": _reporting(model),
        "Smoothing parameters were estimated": _tuning(model),
        f"The edf ratio is at most {model.options.threshold:g}": _ratio(model),
        "k.check finds no pattern left": _k_check(model),
        "A larger k fits no better": _sensitivity(model),
        "Dispersion suits the family": _dispersion(model),
        "No dependence is left where it was sought": _dependence(model),
        "p-values survive a larger k": _p_values(model),
        "Coefficients survive a larger k": _coefficients(model),
        "Curves survive a larger k": _curves(model),
        **_repair(model),
    }


def checklist_table(model: ModelAudit) -> Table:
    rows: list[list[str | Mark]] = [
        [item, Mark(finding.status, _TONES[finding.status]), finding.evidence]
        for item, finding in checklist(model).items()
    ]
    return Table(["item", "status", "evidence"], "llp", rows)


def requests(model: ModelAudit) -> list[str]:
    asked = [finding.request for finding in checklist(model).values()]
    asked += [_OTHER_REQUESTS.get(check.name) for check in faults.found(model)]
    return list(dict.fromkeys(filter(None, asked)))


def _resizable(model: ModelAudit) -> list[TermAudit]:
    return [term for term in model.terms if term.summary.resizable]


def _reporting(model: ModelAudit) -> Finding:
    summaries = [term.summary for term in model.terms]
    given = {
        "the k of each smooth": not any(summary.k_assumed for summary in summaries),
        "the basis of each smooth": all(summary.basis for summary in summaries),
        "the edf of each smooth": all(summary.edf is not None for summary in summaries),
        "the criterion used to choose the smoothing parameters": model.summary.method is not None,
    }
    if missing := numbers.listing([what for what, known in given.items() if not known]):
        return Finding("ask the authors", f"Not given: {missing}.", f"state {missing}")
    if library(model).second_hand:
        return Finding("passed", "All are reported.")
    return Finding("passed", "All were read from the model. Check that the manuscript gives them too.")


def _tuning(model: ModelAudit) -> Finding:
    tuned, method = model.summary.tuned, model.summary.method
    if tuned is None:
        request = "say whether the smoothing parameters were estimated or fixed"
        return Finding("ask the authors", "The input does not say.", request)
    if tuned:
        return Finding("passed", f"They were chosen by {method}." if method else "They were estimated.")
    return Finding(
        "failed",
        "They were fixed, so the edf reflects that setting more than the data.",
        "estimate the smoothing parameters, for example by REML, or justify the fixed values",
    )


def _ratio(model: ModelAudit) -> Finding:
    terms = _resizable(model)
    if flagged := [term for term in terms if term.flag]:
        values = [f"{name_of(term)} ({numbers.fixed(term.ratio)})" for term in flagged]
        cleared = all(term.verdict in ("adequate", "understated") for term in flagged)
        outcome = " The refit shows that k is large enough all the same." if cleared else ""
        return Finding("failed", f"It is higher for {numbers.listing(values, 4)}.{outcome}")
    if unknown := [term for term in terms if term.summary.edf is None]:
        return Finding("ask the authors", f"The edf of {labels(unknown)} is not known.")
    ratios = [term.ratio for term in terms if term.ratio is not None]
    if not ratios:
        return Finding("not applicable", "No smooth has a ratio.")
    return Finding("passed", f"The highest is {max(ratios):.2f}. A low ratio alone does not clear k.")


def _k_check(model: ModelAudit) -> Finding:
    terms = _resizable(model)
    p_values = [p for p in map(k_check_p, terms) if p is not None]
    if low := list(filter(fails_k_check, terms)):
        caveat = "Correlated or overdispersed residuals do this too."
        return Finding("failed", f"p is below 0.05 for {labels(low)}. {caveat}")
    if p_values:
        return Finding("passed", f"The lowest p is {numbers.resampled_p(min(p_values))}.")
    if not terms or model.refitted:
        return Finding("not applicable", "It is not defined for these smooths.")
    request = "provide the output of k.check(), or a like check of the residuals, for every smooth"
    return Finding("ask the authors", "It needs the residuals.", request)


def _sensitivity(model: ModelAudit) -> Finding:
    if small := having(model, "too_small"):
        sizes = [f"k = {recommended_size(term)} for {name_of(term)}" for term in small]
        request = f"refit the model with at least {numbers.listing(sizes)}, and report that fit"
        return Finding("failed", f"A larger k fits materially better for {labels(small)}.", request)
    if unresolved := having(model, "unresolved"):
        request = f"show how the results depend on the k of {labels(unresolved, None)}"
        return Finding("ask the authors", f"The refit did not settle {labels(unresolved)}.", request)
    if having(model, "flagged", "not_flagged"):
        suspect = [term for term in model.terms if term.flag or fails_k_check(term)]
        above_all = f" (above all {labels(suspect, None)})" if suspect else ""
        request = f"refit with k doubled for every smooth{above_all}, and again until the edf settles"
        return Finding("ask the authors", _NO_REFIT, request)
    if understated := having(model, "understated"):
        sizes = [f"k = {recommended_size(term)} for {name_of(term)}" for term in understated]
        request = f"refit with {numbers.listing(sizes)}, where the edf settles, before interpreting the edf"
        return Finding(
            "passed", f"The fit does not improve, though the edf of {labels(understated)} grows.", request
        )
    if adequate := having(model, "adequate"):
        largest = max(
            (term.refit.checked_to if term.refit else term.summary.k for term in adequate), key=math.prod
        )
        return Finding("passed", f"The largest k checked was {numbers.size(largest)}.")
    return Finding("not applicable", _NO_K)


def _dispersion(model: ModelAudit) -> Finding:
    request = "show that the variance of the residuals suits the family (dispersion, and equal variance)"
    finding = _from_checks(model, ("overdispersion", "unequal_variance"), request)
    if model.refitted and finding.status == "ask the authors":  # the data cannot show it, whoever has them
        return Finding("not applicable", finding.evidence)
    return finding


def _dependence(model: ModelAudit) -> Finding:
    request = "say whether the rows are ordered in time or grouped, and how any dependence was handled"
    return _from_checks(model, ("autocorrelation", "clustering", "spatial_correlation"), request)


def _from_checks(model: ModelAudit, names: tuple[CheckName, ...], question: str) -> Finding:
    checks = [check for check in model.checks if check.name in names]
    if found := [check for check in checks if check.status == "found"]:
        request = f"allow for the {faults.fault_names(found)} in the residuals, and then check k again"
        return Finding("failed", " ".join(faults.evidence(model, check) for check in found), request)
    evidence = " ".join(
        f"{faults.fault_name(check.name).capitalize()}: {faults.evidence(model, check)}" for check in checks
    )
    if not checks and model.refitted:
        return Finding("not applicable", "No such check applies to this model.")
    if not checks or any(
        check.status == "not_checked" and check.name != "spatial_correlation" for check in checks
    ):
        return Finding("ask the authors", evidence or _NO_REFIT, question)
    return Finding("passed", evidence)


def _unchecked(model: ModelAudit) -> Finding:
    if len(having(model, "at_limit", "not_applicable")) == len(model.terms):
        return Finding("not applicable", _NO_K)
    request = "say whether the p-values, coefficients and curves change at the larger k"
    return Finding(
        "ask the authors", "No larger k could be fitted." if model.refitted else _NO_REFIT, request
    )


def _with_large_k(model: ModelAudit) -> readings.Differences:
    return readings.differences(readings.as_fitted(model), readings.large_k(model))


def _p_values(model: ModelAudit) -> Finding:
    if crossing := _with_large_k(model).p_values:
        request = (
            f"revisit the conclusions about {numbers.listing(crossing)}, whose significance depends on k"
        )
        return Finding("failed", f"p crosses 0.05 for {numbers.listing(crossing, 3)}.", request)
    return Finding("passed", "None crosses 0.05.") if readings.climbed(model) else _unchecked(model)


def _coefficients(model: ModelAudit) -> Finding:
    if changed := _with_large_k(model).coefficients:
        names = numbers.listing(changed, 4)
        evidence = f"A move of over one standard error, or a change in significance, for {names}."
        return Finding("failed", evidence, f"report how the estimates for {names} depend on k")
    before, after = readings.as_fitted(model).effects, readings.large_k(model).effects
    if model.refitted and not before:
        return Finding("not applicable", "The model has no parametric effects.")
    if not (readings.climbed(model) and after):
        return _unchecked(model)
    furthest = max(readings.movement(before[name], after[name]) for name in after)
    return Finding("passed", f"None moves by more than {furthest:.1f} standard errors.")


def _curves(model: ModelAudit) -> Finding:
    if moved := _with_large_k(model).curves:
        evidence = f"A move of over {readings.CURVE_MOVE:g} standard errors for {numbers.listing(moved, 3)}."
        return Finding("failed", evidence, f"show the shape of {numbers.listing(moved)} at a larger k")
    if not readings.climbed(model):
        return _unchecked(model)
    furthest = max(shift.standard_errors for shift in readings.large_k(model).shifts.values())
    return Finding("passed", f"None moves by more than {furthest:.1f} standard errors.")


def _repair(model: ModelAudit) -> dict[str, Finding]:
    """An item only for a model that needed more than a larger k."""
    if (repaired := readings.repaired(model)) is None:
        return {}
    changed, evidence = (
        readings.differences(readings.as_fitted(model), repaired),
        changes.outcome(model) or "",
    )
    if names := numbers.listing(
        list(dict.fromkeys(changed.p_values + changed.coefficients + changed.curves)), 6
    ):
        finding = Finding("failed", evidence, f"report the results for {names} under the repaired model")
    else:
        finding = Finding("passed", evidence)
    return {"Conclusions survive the repair": finding}
