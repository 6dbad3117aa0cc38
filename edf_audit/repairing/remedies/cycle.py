"""A term of its own for a cycle that a smooth of the whole range would smooth away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.fitting import Fit
from edf_audit.model import thresholds
from edf_audit.model.changes import CycleTerm
from edf_audit.model.frame import Array, numeric
from edf_audit.model.repair import Step
from edf_audit.model.results import Cycle
from edf_audit.model.revision import Revision
from edf_audit.model.spec import SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, rounded
from edf_audit.repairing.remedies.size import at_own_size
from edf_audit.repairing.revised import key, positions

_K = 8
_TRIALS = 201


def remedies(cycle: Cycle, smooth: SmoothSpec, confirmed: bool, case: Case) -> list[Remedy]:
    """A cycle that is not ``confirmed`` has to pay for the search among all periods."""
    if smooth.by or case.spec.family.general or case.made_by(cycle.variable, "modulo"):
        return []
    index = positions(case.spec).get(key(smooth))
    if index is None or case.spec.smooths[index].variables != (cycle.variable,):
        return []
    x = numeric(case.columns, cycle.variable)
    period = _best_period(x, cycle.period, case.fit, index)
    column = case.derived(f"{cycle.variable}_phase", "modulo", (cycle.variable,), period)
    k = min(_K, len(np.unique((x % period / period).round(6))))
    add = adding(case.smooth(case.reviser.cycle(column.name, period), k), column)

    def apply(revision: Revision) -> Revision:
        return add(at_own_size(revision, smooth))

    step, cost = Step(CycleTerm(cycle.variable, period)), 0 if confirmed else thresholds.FEATURE_COST / 2
    now = case.spec.smooths[index]
    replaces = (now.k, now.sp) != (smooth.k, smooth.sp)
    instead = Remedy(replace(step, smooths=(smooth.label,)), apply, instead_of_k=replaces, parameters=cost)
    # The trend may need its larger k beside the cycle.
    beside = Remedy(step, add, last_resort=True, parameters=cost)
    return [instead, beside] if now.k != smooth.k else [instead]


def _best_period(x: Array, near: float, fit: Fit, index: int) -> float:
    """The roundest one within a standard error of the peak of the partial residuals' periodogram."""
    weights = replace(fit.observed, family=fit.family).working(fit.linear_predictor).expected
    curve = fit.design.smooths[index].block.times(fit.solution.coefficients[fit.spans[index]])
    partial = fit.working_residuals() + curve
    trend = np.polynomial.Polynomial.fit(x, partial, 3, w=np.sqrt(weights))
    weighted = weights * (partial - trend(x))

    def evidence(period: float) -> float:
        return float(2 * abs(weighted @ np.exp(2j * np.pi * x / period)) ** 2 / weights.sum() / fit.scale)

    peak = max(1 / (1 / near + np.linspace(-0.5, 0.5, _TRIALS) / np.ptp(x)), key=evidence)
    return next(p for digits in range(1, 18) if evidence(p := rounded(peak, digits)) > evidence(peak) - 1)
