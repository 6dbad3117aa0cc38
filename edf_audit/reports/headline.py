"""The answer for one model, in a sentence or two."""

from __future__ import annotations

from collections.abc import Sequence

from edf_audit.model.results import Cause, ModelAudit, TermAudit, Verdict
from edf_audit.reports import numbers
from edf_audit.reports.blocks import Banner, Mark, Tone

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
_SIZE_NAMES = {"pygam": "n_splines", "statsmodels": "df"}
_CAUSE_NAMES = {"cyclic_ends": "cyclic end points", "unequal_variance": "unequal variance"}
_MOST_NAMED = 3
_CLEARS_NOTHING = (
    "A low ratio clears nothing: on published models it misses more than half of the smooths "
    "whose edf grows with a larger k."
)


def having(model: ModelAudit, *verdicts: Verdict) -> list[TermAudit]:
    return [term for term in model.terms if term.verdict in verdicts]


def labels(terms: Sequence[TermAudit], most: int | None = _MOST_NAMED) -> str:
    return numbers.listing([term.summary.label for term in terms], most)


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", ":")) else f"{text}."


def fails_k_check(term: TermAudit) -> bool:
    return term.k_check_p is not None and term.k_check_p < 0.05


def found_causes(model: ModelAudit) -> list[Cause]:
    return [cause for cause in model.causes if cause.status == "found"]


def cause_name(cause: Cause) -> str:
    return _CAUSE_NAMES.get(cause.name, cause.name)


def cause_names(causes: Sequence[Cause]) -> str:
    return numbers.listing(list(dict.fromkeys(map(cause_name, causes))))


def headline(model: ModelAudit) -> Banner:
    """Leads with the most serious finding."""
    findings = _findings(model) or [_no_finding(model)]
    (answer, tone), *others = findings
    details = [text for text, _ in others]
    if (causes := found_causes(model)) and not having(model, "unresolved"):
        details.append(f"Apart from k, the audit found a problem with {cause_names(causes)}.")
        tone = "warn" if tone == "good" else tone
    if understated := having(model, "understated"):
        details.append(f"The edf of {labels(understated)} is understated: report the edf at the limit.")
    if by_ratio := having(model, "flagged", "not_flagged"):
        details += ["This rests on the edf ratio alone, without a refit.", _CLEARS_NOTHING]
        if patterned := list(filter(fails_k_check, by_ratio)):
            details.append(
                f"k.check finds a pattern left along {labels(patterned)}, which calls for a refit."
            )
            tone = "warn"
    elif model.refitted and not model.needs_action:
        details.append("This is a verdict on k, not on the model as a whole.")
    return Banner(answer, tone, details)


def _findings(model: ModelAudit) -> list[tuple[str, Tone]]:
    findings: list[tuple[str, Tone]] = []
    if small := having(model, "too_small"):
        findings.append((f"k is too small for {labels(small)}. {_advice(model, small)}", "bad"))
    if unresolved := having(model, "unresolved"):
        causes = cause_names(found_causes(model))
        advice = f"Do not simply raise k: deal with the {causes} first." if causes else "See why below."
        findings.append(
            (f"Whether k is large enough for {labels(unresolved)} is unresolved. {advice}", "warn")
        )
    if flagged := having(model, "flagged"):
        advice = "Ask for a refit" if model.source == "reported" else "Refit"
        findings.append((f"k may be too small for {labels(flagged)}. {advice} with a larger k.", "warn"))
    return findings


def _advice(model: ModelAudit, small: Sequence[TermAudit]) -> str:
    if len(small) > _MOST_NAMED + 1:
        return "Use the k in the table."
    sizes = numbers.listing([numbers.size(term.recommended_k) for term in small])
    return f"Use {_SIZE_NAMES.get(model.source, 'k')} = {sizes}."


def _no_finding(model: ModelAudit) -> tuple[str, Tone]:
    if having(model, "not_flagged"):
        return "No smooth is flagged, but k has not been tested.", "neutral"
    enough = having(model, "adequate", "understated")
    if not enough:
        return "No smooth in this model has a k that can be raised.", "neutral"
    if len(enough) == len(model.terms):
        return f"k is large enough for {labels(enough) if len(enough) == 1 else 'every smooth'}.", "good"
    return "k is large enough for every smooth whose k can be raised.", "good"
