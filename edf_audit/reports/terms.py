"""Picking out and naming a model's smooths, and naming its settings as the user types them."""

from __future__ import annotations

from collections.abc import Sequence

from edf_audit.model.library import LIBRARIES, Library
from edf_audit.model.results import ModelAudit, TermAudit, Verdict
from edf_audit.reports import numbers

MOST_NAMED = 3


def having(model: ModelAudit, *verdicts: Verdict) -> list[TermAudit]:
    return [term for term in model.terms if term.verdict in verdicts]


def name_of(term: TermAudit) -> str:
    return term.summary.title or term.summary.label


def named(model: ModelAudit, label: str) -> str:
    return next((name_of(term) for term in model.terms if term.summary.label == label), label)


def labels(terms: Sequence[TermAudit], most: int | None = MOST_NAMED) -> str:
    return numbers.listing([name_of(term) for term in terms], most)


def recommended_size(term: TermAudit) -> str:
    return numbers.size(term.refit.recommended_k if term.refit else None)


def k_check_p(term: TermAudit) -> float | None:
    return term.k_check.p_value if term.k_check else None


def fails_k_check(term: TermAudit) -> bool:
    p_value = k_check_p(term)
    return p_value is not None and p_value < 0.05


def library(model: ModelAudit) -> Library:
    return LIBRARIES[model.source]


def aic_name(model: ModelAudit) -> str:
    """Ours is on gam's definition, which is not what R gives for the mixed model behind gamm or gamm4."""
    specs = (model.recipe.original.spec, model.recipe.revision.spec) if model.recipe else ()
    return "conditional AIC" if any(spec and spec.errors.function for spec in specs) else "AIC"


def setting(model: ModelAudit, keyword: str) -> str:
    """``--max-k`` for someone at the command line, and ``max_k=`` for someone who called a function."""
    return f"--{keyword.replace('_', '-')}" if model.options.spelling == "options" else f"{keyword}="
