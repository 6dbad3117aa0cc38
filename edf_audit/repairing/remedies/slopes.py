"""A slope or a curve for each group, where the model has only their heights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.model.changes import GroupCurves
from edf_audit.model.checks import CheckName
from edf_audit.model.frame import numeric
from edf_audit.model.repair import Step
from edf_audit.model.spec import MarginSpec
from edf_audit.repairing.remedies.groups import grouping
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, rounded

_K = 5
_MOST_COLUMNS = 1000  # which gam treats as dense


def remedies(groups: tuple[str, ...], along: str, fault: CheckName, case: Case) -> list[Remedy]:
    """mgcv's slopes are independent of its intercepts, so they turn about the covariate's centre."""
    name, count, columns = grouping(groups, case)
    if count > _MOST_COLUMNS or case.made_by(along, "mean", "equals", "modulo"):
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
    smoothed = any(along in smooth.variables and not smooth.random for smooth in case.spec.smooths)
    offers = [(slope, False, centred)]
    if count * _K <= _MOST_COLUMNS and len(np.unique(x)) > _K and not case.knotted(along) and smoothed:
        offers.append((case.smooth(MarginSpec((along, name), "fs", (1,)), _K), True, []))
    present = [set(smooth.variables) for smooth in case.spec.smooths]
    return [
        Remedy(Step(GroupCurves(groups, along, bends), fault), adding(smooth, *columns, *more))
        for smooth, bends, more in offers
        if set(smooth.variables) not in present
    ]
