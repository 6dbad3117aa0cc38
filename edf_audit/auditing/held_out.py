"""Held-out scores of the user's model and of each rung."""

from __future__ import annotations

from collections.abc import Sequence

from edf_audit.auditing.ladder import Ladder
from edf_audit.auditing.rows import RowIndex
from edf_audit.fitting import Fit
from edf_audit.model.checks import Check
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import HeldOutScore


def held_out(
    ladder: Ladder,
    fitted: Fit,
    checks: Sequence[Check],
    rows: RowIndex,
    options: AuditOptions,
    progress: Progress | None,
) -> tuple[HeldOutScore, ...]:
    from edf_audit.fitting.cross_validation import cross_validate

    labelled = [(ladder.limits.describe(fit.sizes), fit.spec) for fit in ladder.fits]
    return cross_validate(labelled, ladder.model.frame, options, progress)
