"""A model's own serial correlation as a candidate, and the smooths that compete with it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import (
    LEAST_VALUES,
    Candidate,
    in_series,
)
from edf_audit.diagnosing.dependence.scores import serial
from edf_audit.diagnosing.rows import ROW_ORDER, SERIES
from edf_audit.model.frame import numeric

FIRST_ORDER = ("bam", "AR1", "CAR1")


def own_series(context: ResidualContext) -> Iterator[Candidate]:
    """A ρ that is too high leaves negative correlation, which is as much a reason to look."""
    errors = context.spec.errors
    assert errors.correlation is not None
    groups = (*errors.correlation.groups, *(name for random in errors.random for name in random.groups))
    series = (SERIES,) if errors.ar_start else tuple(dict.fromkeys(groups))
    found = serial(
        context,
        Candidate("autocorrelation", (*errors.correlation.covariates, ROW_ORDER)[:1], series, declared=True),
    )
    yield replace(found, score=abs(found.score), in_model=errors.correlation.kind not in FIRST_ORDER)


def rivals_of(context: ResidualContext, declared: Candidate) -> list[int]:
    """The smooths that run along a model's own few series. Its correlation may have absorbed their detail."""
    rows, found = context.rows, []
    if declared.series and rows.count(declared.series) >= LEAST_VALUES:
        return []
    order = in_series(context, declared)[0]
    for index in context.gains.limits.growable:
        names = rows.numeric(context.spec.smooths[index].variables)
        if len(names) == 1 and context.gains.limits.largest_sizes(index):
            x = numeric(rows.frame, names[0])[order]
            found += [index] if np.median(np.abs(np.diff(x))) < 0.05 * x.std() else []
    return found


def variants_of(context: ResidualContext, declared: Candidate) -> list[Candidate]:
    """A model's own AR(1), with ρ estimated; and the same in time, where its rows are unevenly spaced."""
    found, (order, codes) = [declared], in_series(context, declared)
    for index in rivals_of(context, declared) if declared.along == (ROW_ORDER,) else ():
        (name,) = context.rows.numeric(context.spec.smooths[index].variables)
        gaps = np.diff(numeric(context.rows.frame, name)[order])[np.diff(codes) == 0]
        if (gaps >= 0).all() and gaps.std() > gaps.mean() / 3:
            found.append(replace(declared, along=(name,)))
    return found
