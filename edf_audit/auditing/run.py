"""Audit one model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from edf_audit.auditing.ratio import judge_by_ratio
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import KCheck, ModelAudit

if TYPE_CHECKING:
    from edf_audit.auditing.refit import Audited


def audit_model(
    loaded: LoadedModel,
    options: AuditOptions,
    progress: Progress | None = None,
    repair: Callable[[LoadedModel, Audited, Progress | None], ModelAudit] | None = None,
) -> ModelAudit:
    """A model that cannot be refitted gets its ratio and, from any stored residuals, k.check."""
    if loaded.summary and (loaded.obstacle or loaded.spec is None or loaded.frame is None):
        return _by_ratio(loaded, options, loaded.obstacle)
    from edf_audit.auditing.refit import audit_with_data

    try:
        audited = audit_with_data(loaded, options, progress)
    except UnsupportedError as error:
        if loaded.summary is None:
            raise
        return replace(_by_ratio(loaded, options, str(error)), reproduced=False)
    return repair(loaded, audited, progress) if repair and audited.audit.refitted else audited.audit


def _by_ratio(loaded: LoadedModel, options: AuditOptions, obstacle: str | None) -> ModelAudit:
    assert loaded.summary is not None
    terms = [judge_by_ratio(term, options.threshold) for term in loaded.summary.terms]
    if stored := loaded.residuals:
        from edf_audit.diagnosing.k_check import k_check
        from edf_audit.diagnosing.rows import RowIndex

        rows = RowIndex(stored.frame, options.seed)
        checks = [k_check(smooth, stored.values, rows) for smooth in stored.smooths]
        terms = [replace(t, k_check=found and KCheck(*found)) for t, found in zip(terms, checks, strict=True)]
    return ModelAudit(
        loaded.name,
        loaded.source,
        loaded.summary,
        tuple(terms),
        options,
        has_data=loaded.holds_data or loaded.frame is not None,
        obstacle=obstacle,
        next_step=loaded.next_step,
        rows_dropped=loaded.rows_dropped,
        notes=loaded.notes,
    )
