"""Prose to paste: a methods paragraph that claims only what was run, and the request to the authors."""

from __future__ import annotations

import math

from edf_audit.model.results import ModelAudit, Verdict
from edf_audit.reports import numbers
from edf_audit.reports.checklist import requests
from edf_audit.reports.headline import cause_names, found_causes, having, labels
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
        sizes = [f"{term.summary.label} (k = {numbers.size(term.recommended_k)})" for term in small]
        sentences.append(f"A larger basis was needed for {numbers.listing(sizes)}.")
    for verdict, outcome in _OUTCOMES.items():
        if terms := having(model, verdict):
            sentences.append(outcome.format(labels(terms, None)))
    if not model.refitted:
        sentences.append("The model was not refitted with larger bases.")
    if absent := [cause for cause in model.causes if cause.status == "not_found"]:
        sentences.append(f"Checks for {cause_names(absent)} found no problem.")
    if found := found_causes(model):
        sentences.append(f"There was evidence of a problem with {cause_names(found)}.")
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
    if model.source != "reported" and any(term.k_check_p is not None for term in model.terms):
        checks.append("by a residual-differencing test")
    if larger := [rung.k for term in model.terms for rung in term.ladder[1:]]:
        largest = numbers.size(max(larger, key=math.prod))
        checks.append(f"by refitting with larger bases, up to k = {largest}")
    if model.held_out:
        checks.append(f"by {model.options.cv}-fold cross-validation")
    return checks
