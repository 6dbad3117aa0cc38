"""Errors that are correlated in space."""

from __future__ import annotations

from edf_audit.formula.derived import combinations
from edf_audit.model.changes import RandomField
from edf_audit.model.checks import SpatialCorrelation
from edf_audit.model.repair import Step
from edf_audit.model.spec import MarginSpec
from edf_audit.repairing.remedies.groups import mimicked
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, rounded

EXPONENTIAL = -2  # in mgcv's m, for a field with no trend
_MOST_COLUMNS = 200


def remedies(field: SpatialCorrelation, case: Case) -> list[Remedy]:
    """A smooth with the field's covariance, which gam fits for any family. A model with a surface has one."""
    if any(set(field.coordinates) <= set(smooth.variables) for smooth in case.spec.smooths):
        return []
    if any(map(case.knotted, field.coordinates)):
        return []
    places = len(combinations(case.columns, field.coordinates).levels)
    margin = MarginSpec(field.coordinates, "gp", (EXPONENTIAL, rounded(field.range, 2), 1))
    smooth = case.smooth(margin, min(places, case.fit.observed.n // 3, _MOST_COLUMNS))
    step = Step(RandomField(field.coordinates), "spatial_correlation")
    return [Remedy(step, adding(smooth), needed=mimicked(field.coordinates, case))]
