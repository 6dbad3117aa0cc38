"""Prose to paste: a methods paragraph that claims only what was run, and the request to the authors."""

from __future__ import annotations

import math

from edf_audit.model.results import ModelAudit, Verdict
from edf_audit.reports import numbers
from edf_audit.reports.checklist import requests
from edf_audit.reports.faults import fault_names, found, scope, with_status
from edf_audit.reports.terms import having, k_check_p, labels, library, name_of, recommended_size
from edf_audit.version import __version__

_OUTCOMES: dict[Verdict, str] = {
    "adequate": "A larger basis changed nothing material for {}.",
    "understated": "For {} a larger basis raised the edf without improving the fit.",
    "unresolved": "The adequacy of k could not be settled for {}.",
    "at_limit": "For {} k already equalled the number of distinct covariate values.",
    "flagged": "The ratio exceeded the threshold for {}.",
}


def methods_text(model: ModelAudit) -> str | None:
    """None if no check ran."""
    if not (checks := _checks(model)):
        return None
    sentences = [
        f"Basis dimensions (k) were checked with edf-audit {__version__}, {numbers.listing(checks)}."
    ]
    if small := having(model, "too_small"):
        sizes = [f"{name_of(term)} (k = {recommended_size(term)})" for term in small]
        sentences.append(f"A larger basis was needed for {numbers.listing(sizes)}.")
    for verdict, outcome in _OUTCOMES.items():
        if terms := having(model, verdict):
            sentences.append(outcome.format(labels(terms, None)))
    if assumed := [term for term in model.terms if term.summary.k_assumed]:
        sentences.append(
            f"The k of {labels(assumed, None)} was not reported, and mgcv's default was assumed."
        )
    if not model.refitted:
        sentences.append("The model was not refitted with larger bases.")
    elif untested := having(model, "flagged", "not_flagged"):
        sentences.append(f"No larger basis could be tested for {labels(untested, None)}.")
    if absent := with_status(model, "not_found"):
        sentences.append(
            f"Checks found no problem with {numbers.listing([scope(c, None) for c in absent], None, 'or')}."
        )
    if faults := found(model):
        sentences.append(f"There was evidence of a problem with {fault_names(faults)}.")
    return " ".join(sentences)


def request_text(model: ModelAudit) -> str | None:
    """None if there is nothing to ask."""
    if not (asked := requests(model)):
        return None
    opening = (
        "The basis dimension k limits how flexible a smooth can be, so its choice can affect the "
        "conclusions. I ask the authors to:"
    )
    return "\n".join([opening, *(f"({number}) {text}." for number, text in enumerate(asked, 1))])


def _checks(model: ModelAudit) -> list[str]:
    checks = []
    if any(term.ratio is not None for term in model.terms):
        checks.append(
            "by comparing each smooth's effective degrees of freedom (edf) with the most that its basis "
            f"allows (threshold {model.options.threshold:g})"
        )
    if not library(model).second_hand and any(k_check_p(term) is not None for term in model.terms):
        checks.append("by a residual-differencing test")
    if larger := [rung.k for term in model.terms if term.refit for rung in term.refit.ladder[1:]]:
        largest = numbers.size(max(larger, key=math.prod))
        checks.append(f"by refitting with larger bases, up to k = {largest}")
    if model.held_out:
        checks.append(f"by {model.options.cv}-fold cross-validation")
    return checks
