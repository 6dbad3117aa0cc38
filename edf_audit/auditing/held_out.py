"""Held-out scores of the user's model and of each rung."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.rows import ROW_ORDER, RowIndex
from edf_audit.fitting import Fit
from edf_audit.fitting.cross_validation import cross_validate, holding
from edf_audit.fitting.folds import FoldStructure
from edf_audit.formula.derived import elapsed
from edf_audit.model.checks import Autocorrelation, Check, Clustering, RepeatedRows, SpatialCorrelation
from edf_audit.model.frame import values
from edf_audit.model.options import AuditOptions, Progress
from edf_audit.model.results import HeldOutScore
from edf_audit.searching.ladder import Ladder


def held_out(
    ladder: Ladder,
    untuned: Fit | None,
    folds: FoldStructure,
    options: AuditOptions,
    progress: Progress | None,
) -> tuple[HeldOutScore, ...]:
    """``untuned`` is the user's model, if its λ was not estimated. Otherwise that is the first rung."""
    labelled = [(ladder.limits.describe(fit.sizes), fit.spec) for fit in ladder.fits]
    own = [("as fitted", holding(untuned.spec, untuned.sp) if untuned else ladder.fits[0].spec)]
    return cross_validate(own + labelled, ladder.model.frame, options, progress, structure=folds)


def fold_structure(checks: Sequence[Check], rows: RowIndex) -> FoldStructure:
    """Random folds would let a curve that fits shared errors predict its held-out neighbours.

    Series stay whole, even where groups such as years cross them.
    """
    found, series = FoldStructure(), tuple[str, ...]()
    for measured in (check.measured for check in checks):
        match measured:
            case Autocorrelation(times=times, series=series):
                groups = rows.groups(series).index if series else None
                found = replace(found, time=elapsed(rows.frame, times or [ROW_ORDER]), groups=groups)
            case Clustering(groups=()):
                found = replace(found, time=values(rows.frame[ROW_ORDER]))
            case Clustering(groups=names):
                if not series or rows.count((*series, *names)) == rows.count(series):
                    found = replace(found, groups=rows.groups(names).index)
            case SpatialCorrelation(coordinates=names):
                found = replace(found, coordinates=np.column_stack([values(rows.frame[n]) for n in names]))
            case RepeatedRows(time=str(time), series=within):
                groups = rows.groups(within).index if within else None
                found = replace(found, time=values(rows.frame[time]), groups=groups)
            case RepeatedRows():
                found = replace(found, groups=np.unique(rows.row_hash, return_inverse=True)[1])
    return found
