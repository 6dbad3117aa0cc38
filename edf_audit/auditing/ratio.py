"""The paper's rule: (edf - m) / (K - m) against a threshold."""

from __future__ import annotations

from edf_audit.model.loaded import TermSummary
from edf_audit.model.results import TermAudit, Verdict


def saturation(term: TermSummary) -> float | None:
    """The share of its penalised dimensions that a smooth uses. Without a penalty it uses them all."""
    if term.edf is None or not term.resizable:
        return None
    if term.columns <= term.null_dim:
        return 1.0
    return min(max((term.edf - term.null_dim) / (term.columns - term.null_dim), 0.0), 1.0)


def judge_by_ratio(term: TermSummary, threshold: float) -> TermAudit:
    ratio = saturation(term)
    if not term.resizable:
        kind = f"a random effect with {term.columns} levels" if term.basis == "re" else "not a spline"
        return TermAudit(term, "not_applicable", f"It is {kind}, so there is no k to raise.")
    if ratio is None:
        return TermAudit(term, "unresolved", "The file does not determine its edf; the data would.")
    flag = ratio > threshold
    if term.columns <= term.null_dim:
        reason = "It is not penalised, so its ratio is 1 by construction and k alone sets its shape."
    elif flag:
        reason = f"It uses {ratio:.0%} of the flexibility that its k allows, so k may be holding it back."
    else:
        reason = (
            f"It uses {ratio:.0%} of the flexibility that its k allows, which does not show that k is enough."
        )
    verdict: Verdict = "flagged" if flag else "not_flagged"
    return TermAudit(term, verdict, reason, ratio, flag, term.k_index, term.k_check_p)
