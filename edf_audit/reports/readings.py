"""A model's conclusions under each of its fits, and where two of those differ."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from edf_audit.model.repair import Conclusions, Estimate
from edf_audit.model.results import ModelAudit
from edf_audit.model.shift import Shift
from edf_audit.reports import remedies
from edf_audit.reports.numbers import Z_95, known
from edf_audit.reports.terms import name_of, named

LOG_ALPHA = math.log(0.05)
COEFFICIENT_MOVE = 1.0  # standard errors: a smaller move is not worth a sentence
CURVE_MOVE = 2.0  # standard errors: the curve as fitted then leaves the 95% band of the other


@dataclass(frozen=True)
class Reading:
    """Smooths are under the names of the user's own."""

    name: str
    log_p: Mapping[str, float]
    effects: Mapping[str, Estimate]  # not the intercept, which only absorbs the centring of the smooths
    shifts: Mapping[str, Shift]  # from the model as fitted
    aic: float | None


@dataclass(frozen=True)
class Differences:
    """The names of what differs, the largest first."""

    p_values: list[str]
    coefficients: list[str]
    curves: list[str]


def climbed(model: ModelAudit) -> bool:
    """Whether any larger k was fitted. If none was, the refit is the model itself and proves nothing."""
    return any(term.refit and len(term.refit.ladder) > 1 for term in model.terms)


def as_fitted(model: ModelAudit) -> Reading:
    log_p = {name_of(term): term.log_p for term in model.terms if term.log_p is not None}
    estimates = [Estimate(c.name, c.estimate, c.se) for c in model.coefficients]
    return Reading("as fitted", log_p, _effects(estimates), {}, model.summary.aic)


def large_k(model: ModelAudit) -> Reading:
    log_p = {name_of(term): term.log_p_limit for term in model.terms if term.log_p_limit is not None}
    estimates = [
        Estimate(c.name, c.estimate_limit, c.se_limit)
        for c in model.coefficients
        if known(c.estimate_limit) and known(c.se_limit)
    ]
    shifts = {name_of(term): term.refit.shift for term in model.terms if term.refit}
    return Reading("large k", log_p, _effects(estimates), shifts, model.aic_limit)


def concluded(model: ModelAudit, conclusions: Conclusions, name: str) -> Reading:
    pairs = [(named(model, t.original.label), t, t.original) for t in conclusions.terms if t.original]
    log_p = {label: term.log_p for label, term, _ in pairs}
    shifts = {label: original.shift for label, _, original in pairs}
    return Reading(name, log_p, _effects(list(conclusions.coefficients)), shifts, conclusions.aic)


def repaired(model: ModelAudit) -> Reading | None:
    """None where the repair is of k or λ alone, which the fit with a large k already speaks for."""
    if model.repaired and remedies.beyond_k(model):
        return concluded(model, model.repaired.conclusions, "repaired")
    return None


def later_readings(model: ModelAudit) -> list[Reading]:
    """The last is the one to trust."""
    return [reading for reading in (large_k(model) if climbed(model) else None, repaired(model)) if reading]


def differences(before: Reading, after: Reading) -> Differences:
    shared = [name for name in before.effects if name in after.effects]
    moves = {name: movement(before.effects[name], after.effects[name]) for name in shared}
    flips = {name for name in shared if sign(before.effects[name]) != sign(after.effects[name])}
    far = {name: shift.standard_errors for name, shift in after.shifts.items()}
    return Differences(
        [name for name, log_p in before.log_p.items() if _crosses(log_p, after.log_p.get(name, log_p))],
        sorted((n for n in shared if moves[n] > COEFFICIENT_MOVE or n in flips), key=lambda n: -moves[n]),
        sorted((name for name in far if far[name] > CURVE_MOVE), key=lambda name: -far[name]),
    )


def movement(before: Estimate, after: Estimate) -> float:
    """In the first one's standard errors."""
    return abs(after.estimate - before.estimate) / before.se if before.se > 0 else 0.0


def sign(effect: Estimate) -> int:
    """Zero if its 95% interval includes zero."""
    return int(math.copysign(abs(effect.estimate) > Z_95 * effect.se, effect.estimate))


def _crosses(before: float, after: float) -> bool:
    return before < LOG_ALPHA <= after or after < LOG_ALPHA <= before


def _effects(estimates: list[Estimate]) -> dict[str, Estimate]:
    return {
        each.name: each
        for each in estimates
        if each.name.split(")")[0].strip("(").lower() not in ("intercept", "const")
    }
