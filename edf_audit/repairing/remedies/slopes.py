"""A slope or a curve for each group, where the model has only their heights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.model.changes import GroupCurves
from edf_audit.model.checks import CheckName
from edf_audit.model.frame import numeric
from edf_audit.model.repair import Step
from edf_audit.model.revision import Derived
from edf_audit.model.spec import MarginSpec, SmoothSpec
from edf_audit.repairing.remedies.groups import grouping
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, rounded

K = 5
_NO_TREND = ("mean", "equals", "modulo")
MOST_COLUMNS = 1000  # which gam treats as dense


def remedies(groups: tuple[str, ...], along: str, fault: CheckName, case: Case) -> list[Remedy]:
    """mgcv's slopes are independent of its intercepts, so they turn about the covariate's centre."""
    name, factor, columns = grouping(groups, case)
    count = len(factor.levels)
    if count > MOST_COLUMNS or case.made_by(along, *_NO_TREND):
        return []
    x, columns = numeric(case.columns, along), [*columns, *case.needed_for([along])]
    centred = []
    if abs(x.mean()) > x.std() / 2:
        centre, unit = (
            rounded(x.mean(), 2 + max(int(np.log10(abs(x.mean()) / x.std())), 0)),
            rounded(x.std(), 1),
        )
        points = ((centre, 0.0), (centre + unit, 1.0))
        centred = [replace(case.derived(f"{along}_centred", "rescaled", (along,)), points=points)]
    slope = case.smooth(MarginSpec((name, centred[0].name if centred else along), "re"), count)
    offers = _unless_present(
        slope, Step(GroupCurves(case.as_typed(groups), along, False), fault), [*columns, *centred], case
    )
    return offers + curves(groups, along, fault, case)


def curves(groups: tuple[str, ...], along: str, fault: CheckName, case: Case, k: int = K) -> list[Remedy]:
    """Of up to ``k`` columns each, about a smooth that the model has."""
    name, factor, columns = grouping(groups, case)
    count = len(factor.levels)
    k = min(k, MOST_COLUMNS // count, len(np.unique(numeric(case.columns, along))) - 1)
    smoothed = any(along in smooth.variables and not smooth.random for smooth in case.spec.smooths)
    if k < K or not smoothed or case.knotted(along) or case.made_by(along, *_NO_TREND):
        return []
    smooth, step = (
        case.smooth(MarginSpec((along, name), "fs", (1,)), k),
        Step(GroupCurves(case.as_typed(groups), along, True), fault),
    )
    return _unless_present(smooth, step, [*columns, *case.needed_for([along])], case)


def _unless_present(smooth: SmoothSpec, step: Step, columns: list[Derived], case: Case) -> list[Remedy]:
    present = any(set(smooth.variables) == set(other.variables) for other in case.spec.smooths)
    return [] if present else [Remedy(step, adding(smooth, *columns))]
