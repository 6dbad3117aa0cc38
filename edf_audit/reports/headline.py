"""The answer for one model, in a sentence or two."""

from __future__ import annotations

from collections.abc import Sequence

from edf_audit.model.results import ModelAudit, TermAudit, Verdict
from edf_audit.reports import changes, numbers, remedies
from edf_audit.reports.blocks import Banner, Mark, Tone
from edf_audit.reports.faults import fault_names, found
from edf_audit.reports.terms import MOST_NAMED, fails_k_check, having, labels, library, recommended_size

VERDICT_MARKS: dict[Verdict, Mark] = {
    "too_small": Mark("too small", "bad"),
    "unresolved": Mark("unresolved", "warn"),
    "flagged": Mark("flagged", "warn"),
    "not_flagged": Mark("not flagged", "neutral"),
    "understated": Mark("understated", "good"),
    "adequate": Mark("adequate", "good"),
    "at_limit": Mark("at limit", "neutral"),
    "not_applicable": Mark("no k to raise", "neutral"),
}
_CLEARS_NOTHING = (
    "A low ratio clears nothing: on published models it misses more than half of the smooths "
    "whose edf grows with a larger k."
)


def headline(model: ModelAudit) -> Banner:
    """Leads with whether any conclusion changes, and the most serious finding."""
    (answer, tone), *others = _findings(model) or [_no_finding(model)]
    details = [text for text, _ in others]
    if found(model) and not _blamed_on_faults(model):
        details.append(f"Apart from k, the audit found a problem with {fault_names(found(model))}.")
        tone = "warn" if tone == "good" else tone
    if remedies.beyond_k(model):
        actions = [
            remedies.action(model, step) for step in remedies.steps(model) if step.change.kind != "lambda"
        ]
        details.append(f"To repair it: {'; '.join(actions)}.")
    if understated := having(model, "understated"):
        details.append(
            f"The edf of {labels(understated)} is understated: it settles at {_sizes(model, understated)}."
        )
    if by_ratio := having(model, "flagged", "not_flagged"):
        if model.untested:
            untested = labels(having(model, "not_flagged"))
            details.append(f"The data were at hand, but {untested} could not be tested with a larger k.")
            tone = "warn" if tone != "bad" else tone
        else:
            details.append("This rests on the edf ratio alone, without a refit.")
        details.append(_CLEARS_NOTHING)
        if patterned := list(filter(fails_k_check, by_ratio)):
            details.append(
                f"k.check finds a pattern left along {labels(patterned)}, which calls for a refit."
            )
            tone = "warn" if tone != "bad" else tone
    elif model.refitted and not model.needs_action and not found(model):
        details.append("This is a verdict on k, not on the model as a whole.")
    outcome = changes.outcome(model) if model.needs_action or remedies.beyond_k(model) else None
    return Banner(answer, tone, details, outcome or "")


def _blamed_on_faults(model: ModelAudit) -> list[TermAudit]:
    return [term for term in model.terms if term.reason_code == "explained_by_fault"]


def _findings(model: ModelAudit) -> list[tuple[str, Tone]]:
    findings: list[tuple[str, Tone]] = []
    if small := having(model, "too_small"):
        advice = "" if remedies.beyond_k(model) else f" Use {_sizes(model, small)}."
        findings.append((f"k is too small for {labels(small)}.{advice}", "bad"))
    if unresolved := having(model, "unresolved"):
        advice = "See why below."
        if _blamed_on_faults(model):
            names = fault_names(found(model))
            advice = f"Do not simply raise k: deal with the {names} first."
            advice = f"The {names} can mimic a small k." if remedies.beyond_k(model) else advice
        findings.append(
            (f"Whether k is large enough for {labels(unresolved)} is unresolved. {advice}", "warn")
        )
    if flagged := having(model, "flagged"):
        advice = "Ask for a refit" if library(model).second_hand else "Refit"
        findings.append((f"k may be too small for {labels(flagged)}. {advice} with a larger k.", "warn"))
    return findings


def _sizes(model: ModelAudit, terms: Sequence[TermAudit]) -> str:
    if len(terms) > MOST_NAMED + 1:
        return "the k in the table"
    return f"{library(model).size_name} = {numbers.listing([recommended_size(term) for term in terms])}"


def _no_finding(model: ModelAudit) -> tuple[str, Tone]:
    enough = having(model, "adequate", "understated")
    if having(model, "not_flagged"):
        if enough:
            return f"k is large enough for {labels(enough)}, but not every smooth was tested.", "neutral"
        return "No smooth is flagged, but k has not been tested.", "neutral"
    if not enough:
        if having(model, "at_limit"):
            return "k is already as large as the data allow.", "neutral"
        return "No smooth in this model has a k that can be raised.", "neutral"
    which = labels(enough) if len(enough) == 1 else "every smooth"
    which = which if len(enough) == len(model.terms) else "every smooth whose k can be raised"
    return f"{'As fitted, ' * bool(remedies.beyond_k(model))}k is large enough for {which}.", "good"
