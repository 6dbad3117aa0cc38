"""Things along one covariate that no choice of k mends."""

from __future__ import annotations

import numpy as np

from edf_audit.auditing import thresholds
from edf_audit.auditing.diagnostics.context import ResidualContext
from edf_audit.auditing.gain import BasisGain, Gains
from edf_audit.engine.detail import Residuals
from edf_audit.fitting import Model
from edf_audit.fitting.working_model import WorkingModel
from edf_audit.model.errors import EdfAuditError
from edf_audit.model.frame import numeric
from edf_audit.model.results import Cycle, FarValue
from edf_audit.model.spec import Size

_TAIL = 0.02  # of the distinct values at each end, which may be far ones
_LONG_TAILED = 6.0  # a kurtosis above which single rows, such as rare events, make peaks


def far_value(context: ResidualContext, index: int, gain: BasisGain) -> FarValue | None:
    """Where a covariate's values are crowded in a corner of its range, try its ranks in their place."""
    for name in context.rows.numeric(context.spec.smooths[index].variables):
        distinct = context.rows.distinct(name)
        tail = max(int(_TAIL * len(distinct)), 1)
        if len(distinct) < 10 or distinct[-1 - tail] - distinct[tail] > thresholds.FAR_VALUE_BULK * np.ptp(
            distinct
        ):
            continue
        if _gain_from_ranks(context, index, name, gain) > thresholds.DECISIVE:
            low, high = distinct[[tail, -1 - tail]]
            bulk = distinct[np.abs(distinct - (low + high) / 2) <= high - low]
            furthest = distinct[np.abs(distinct - (low + high) / 2).argmax()]
            return FarValue(name, float(furthest), (float(bulk[0]), float(bulk[-1])))
    return None


def _gain_from_ranks(context: ResidualContext, index: int, name: str, gain: BasisGain) -> float:
    """In -2 REML. The ranks keep the covariate's range, so that knots at its ends still hold."""
    rows, old, before = context.rows, context.working, context.gains
    distinct = rows.distinct(name)
    ranks = np.linspace(distinct[0], distinct[-1], len(distinct))[rows.groups((name,)).index]
    try:
        working = WorkingModel(
            Model(context.spec, {**old.model.frame, name: ranks}), old.data, old.weights, old.scale
        )
        after = Gains(working, working.fit(before.fit.sizes), before.limits)
        return _least_value(before, index, gain.best.size) - _least_value(after, index, gain.best.size)
    except EdfAuditError:
        return 0.0


def _least_value(gains: Gains, index: int, size: Size) -> float:
    reml = [
        gains.at(index, each).reml
        for each in (gains.fit.sizes[index], size, *gains.limits.largest_sizes(index))
    ]
    return gains.fit.value - reml[0] + min(reml)


def leftover_cycle(context: ResidualContext, index: int) -> Cycle | None:
    """The peak of the residuals' periodogram, if it is plainly more than noise."""
    smooth, rows = context.spec.smooths[index], context.rows
    if len(smooth.variables) > 1 or not rows.numeric(smooth.variables) or context.exact or context.correlated:
        return None
    (name,), own = smooth.variables, rows.of(smooth) & context.used
    roots, residuals = np.sqrt(context.weights[own]), context.residuals[own]
    along = Residuals(numeric(rows.frame, name)[own], roots**2, residuals / roots, smooth.k[0])
    cycles, squares = along.strongest_cycle()
    evidence = squares / max(np.mean(residuals**2), context.working.scale or 1e-300)
    if evidence < thresholds.FEATURE_COST + thresholds.SPECTRUM_COST or not cycles:
        return None
    long_tailed = np.mean(residuals**4) > _LONG_TAILED * np.mean(residuals**2) ** 2
    return None if long_tailed else Cycle(name, along.extent / cycles, float(evidence))
