"""Results as plain data: the JSON document, and the term table behind the DataFrame and the CSV."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from edf_audit.model.results import Failure, ModelAudit, TermAudit
from edf_audit.model.spec import Size
from edf_audit.version import __version__

SCHEMA = 1
_NESTED = ("ladder", "shift", "k_margins", "checked_to")


def document(**fields: Any) -> dict[str, Any]:
    return strict({"schema": SCHEMA, "version": __version__, **fields})


def audit_document(models: Sequence[ModelAudit], failures: Sequence[Failure]) -> dict[str, Any]:
    return document(
        models=[model_record(model) for model in models], errors=[asdict(failure) for failure in failures]
    )


def term_rows(models: Sequence[ModelAudit]) -> list[dict[str, Any]]:
    return [
        strict({"model": model.name} | {k: v for k, v in _term_record(term).items() if k not in _NESTED})
        for model in models
        for term in model.terms
    ]


def strict(value: Any) -> Any:
    """Only what JSON can hold: no NumPy scalars or tuples, and None for NaN and infinity."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def model_record(model: ModelAudit) -> dict[str, Any]:
    summary = model.summary
    return {
        "name": model.name,
        "source": model.source,
        "n": summary.n,
        "rows_dropped": model.rows_dropped,
        "formula": model.formula,
        "family": summary.family,
        "link": summary.link,
        "method": summary.method,
        "tuned": summary.tuned,
        "edf_total": summary.edf_total,
        "aic": summary.aic,
        "aic_limit": model.aic_limit,
        "refitted": model.refitted,
        "reproduced": model.reproduced,
        "recommended": model.recommended,
        "next_step": model.next_step,
        "coefficients": [asdict(coefficient) for coefficient in model.coefficients],
        "causes": list(dict.fromkeys(cause.name for cause in model.causes if cause.status == "found")),
        "checks": [asdict(cause) for cause in model.causes],
        "held_out": [asdict(score) for score in model.held_out],
        "notes": model.notes,
        "options": asdict(model.options),
        "terms": [_term_record(term) for term in model.terms],
    }


def _term_record(term: TermAudit) -> dict[str, Any]:
    summary = term.summary
    return {
        "label": summary.label,
        "verdict": term.verdict,
        "k": math.prod(summary.k),
        "recommended_k": _number_or_margins(term.recommended_k),
        "heuristic_k": summary.heuristic_k,
        "k_margins": summary.k,
        "basis": summary.basis or None,
        "columns": summary.columns,
        "null_dim": summary.null_dim,
        "edf": summary.edf,
        "edf_exact": summary.edf_exact,
        "ratio": term.ratio,
        "flag": term.flag,
        "k_index": term.k_index,
        "k_check_p": term.k_check_p,
        "p_value": _exp(term.log_p),
        "p_value_limit": _exp(term.log_p_limit),
        "log_p": term.log_p,
        "log_p_limit": term.log_p_limit,
        "edf_limit": term.edf_limit,
        "edf_recommended": term.edf_recommended,
        "delta": term.delta,
        "ladder": [{"k": math.prod(rung.k), "edf": rung.edf, "k_margins": rung.k} for rung in term.ladder],
        "stabilised": term.stabilised,
        "checked_to": _number_or_margins(term.checked_to),
        "gain": term.gain,
        "gain_allowing": term.gain_allowing,
        "edf_allowing": term.edf_allowing,
        "shift": asdict(term.shift) if term.shift else None,
        "reason": term.reason,
    }


def _number_or_margins(k: Size | None) -> int | Size | None:
    return k[0] if k is not None and len(k) == 1 else k


def _exp(log_p: float | None) -> float | None:
    return None if log_p is None else math.exp(log_p)
