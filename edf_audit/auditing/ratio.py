"""The paper's rule: (edf - m) / (K - m) against a threshold."""

from __future__ import annotations

from edf_audit.model.loaded import TermSummary
from edf_audit.model.results import KCheck, ReasonCode, TermAudit, Verdict


def saturation(term: TermSummary) -> float | None:
    """The share of its penalised dimensions that a smooth uses. Without a penalty it uses them all."""
    if term.edf is None or not term.resizable:
        return None
    if term.columns <= term.null_dim:
        return 1.0
    return min(max((term.edf - term.null_dim) / (term.columns - term.null_dim), 0.0), 1.0)


def judge_by_ratio(term: TermSummary, threshold: float, converged: bool = True) -> TermAudit:
    ratio = saturation(term)
    if not term.resizable:
        return TermAudit(term, "not_applicable", "random_effect" if term.basis == "re" else "not_a_spline")
    if not converged:
        return TermAudit(term, "unresolved", "not_converged", ratio)
    if ratio is None:
        return TermAudit(term, "unresolved", "edf_unknown")
    flag = ratio > threshold
    verdict: Verdict = "flagged" if flag else "not_flagged"
    code: ReasonCode = (
        "unpenalised" if term.columns <= term.null_dim else "ratio_high" if flag else "ratio_low"
    )
    reported = None if term.k_index is term.k_check_p is None else KCheck(term.k_index, term.k_check_p)
    return TermAudit(term, verdict, code, ratio, flag, reported)
