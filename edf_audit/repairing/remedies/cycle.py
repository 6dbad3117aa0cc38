"""A term of its own for a cycle that a smooth of the whole range would smooth away, or need a large k for."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate
from operator import mul

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.engine.detail import Residuals
from edf_audit.fitting import Fit
from edf_audit.model import thresholds
from edf_audit.model.changes import CycleTerm
from edf_audit.model.frame import Array, Frame, numeric
from edf_audit.model.repair import Step
from edf_audit.model.results import Cycle
from edf_audit.model.revision import Revision
from edf_audit.model.spec import SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, rounded
from edf_audit.repairing.remedies.size import at_own_size
from edf_audit.repairing.revised import key, positions

_K = 8
_TRIALS = 201
_LEAST_ROUNDS = 8  # of a season; fewer waves are no sign that they go on repeating
_CALENDAR = np.array([1, 4, 7, 12, 13, 24, 26, 48, 52.18, 96, 168, 365.25])  # units or steps in a season
_SLIP = 0.4  # of a round, over all of the times


def for_season(smooth: SmoothSpec, fitted: Fit, frame: Frame, case: Case) -> list[Remedy]:
    """A larger k would follow it one wave at a time. ``fitted`` is at the k that was too small."""
    season = _season(smooth, fitted, frame, case.fit)
    offers = remedies(season, smooth, False, case) if season else []
    return [replace(remedy, or_predicts=True) for remedy in offers if remedy.instead_of_k]


def _season(smooth: SmoothSpec, fitted: Fit, frame: Frame, larger: Fit) -> Cycle | None:
    """A cycle that comes round often in evenly spaced times, and is most of what a ``larger`` k adds.

    Only those of the calendar keep their phase, as a term for them assumes.
    """
    rows = RowIndex(frame, 0)
    if len(smooth.variables) != 1 or not rows.numeric(smooth.variables) or is_cyclic(smooth.margins[0]):
        return None
    (name,), own = smooth.variables, rows.of(smooth)
    if not (step := _step(rows.distinct(name))) or fitted.spec.family.general:
        return None
    weights, residuals = _weights(fitted)[own], fitted.working_residuals()[own]
    along = Residuals(numeric(frame, name)[own], weights, residuals, smooth.k[0])
    rounds, squares = along.strongest_cycle()
    if np.abs(along.extent / np.outer([1, step], _CALENDAR) - rounds).min() > _SLIP:
        return None
    evidence = squares / float(np.mean(weights * residuals**2))
    added = float(weights @ (larger.linear_predictor - fitted.linear_predictor)[own] ** 2)
    plain = rounds >= _LEAST_ROUNDS and evidence > 2 * thresholds.FEATURE_COST and squares > added / 2
    return Cycle(name, along.extent / rounds, evidence) if plain else None


def remedies(cycle: Cycle, smooth: SmoothSpec, confirmed: bool, case: Case) -> list[Remedy]:
    """A cycle that is not ``confirmed`` has to pay for the search among all periods."""
    if (smooth.by and smooth.level is None) or case.spec.family.general or _has(cycle, case):
        return []
    index = positions(case.spec).get(key(smooth))
    if index is None or case.spec.smooths[index].variables != (cycle.variable,):
        return []
    x = numeric(case.columns, cycle.variable)
    period = _best_period(x, RowIndex(case.columns, 0).of(smooth), cycle.period, case.fit, index)
    column = case.derived(f"{cycle.variable}_phase", "modulo", (cycle.variable,), period)
    k = min(_K, len(np.unique((x % period / period).round(6))))
    add = adding(case.smooth(case.reviser.cycle(column.name, period), k), column)

    def apply(revision: Revision) -> Revision:
        return add(at_own_size(revision, smooth))

    step, cost = Step(CycleTerm(cycle.variable, period)), 0 if confirmed else thresholds.FEATURE_COST / 2
    now, labels = case.spec.smooths[index], tuple(s.label for s in case.spec.smooths if s.call == smooth.call)
    replaces = (now.k, now.sp) != (smooth.k, smooth.sp)
    instead = Remedy(replace(step, smooths=labels), apply, instead_of_k=replaces, parameters=cost)
    # The trend may need its larger k beside the cycle.
    beside = Remedy(step, add, last_resort=True, parameters=cost)
    return [instead, beside] if now.k != smooth.k else [instead]


def _step(times: Array) -> float:
    """Zero unless nearly all gaps between these distinct times are alike."""
    gaps = np.diff(times)
    usual = gaps[gaps < 1.2 * gaps.min()]
    return float(usual.mean()) if len(usual) > 0.8 * len(gaps) else 0.0


def _has(cycle: Cycle, case: Case) -> bool:
    """Whether it is along a phase, or has a term, which the levels of a factor share."""
    phases = [column for column in case.revision.derived if column.function == "modulo"]
    same = (column.constant for column in phases if column.of == (cycle.variable,))
    return case.made_by(cycle.variable, "modulo") or any(abs(p / cycle.period - 1) < 0.05 for p in same)


def _weights(fit: Fit) -> Array:
    return replace(fit.observed, family=fit.family).working(fit.linear_predictor).expected


def _best_period(x: Array, rows: Array, near: float, fit: Fit, index: int) -> float:
    """The roundest one within a standard error of the peak of the partial residuals' periodogram.

    Evenly spaced times come from a calendar, so a whole number of their steps may be further off.
    """
    x, weights = x[rows], _weights(fit)[rows]
    curve = fit.design.smooths[index].block.times(fit.solution.coefficients[fit.spans[index]])
    partial = (fit.working_residuals() + curve)[rows]
    trend = np.polynomial.Polynomial.fit(x, partial, 3, w=np.sqrt(weights))
    weighted = weights * (partial - trend(x))

    def evidence(period: float) -> float:
        return float(2 * abs(weighted @ np.exp(2j * np.pi * x / period)) ** 2 / weights.sum() / fit.scale)

    rates, spacing = np.linspace(-0.5, 0.5, _TRIALS, retstep=True)
    periods, turn = 1 / (1 / near + rates / np.ptp(x)), np.exp(2j * np.pi * x * spacing / np.ptp(x))
    waves = accumulate([turn] * (_TRIALS - 1), mul, initial=weighted * np.exp(2j * np.pi * x / periods[0]))
    peak = periods[np.argmax([abs(wave.sum()) for wave in waves])]
    if step := _step(np.unique(x)):
        whole = rounded(round(peak / step) * step, 7)
        if evidence(whole) > evidence(peak) - thresholds.DECISIVE:
            peak = whole
    return next(
        p for digits in range(1, 18) if abs(evidence(p := rounded(peak, digits)) - evidence(peak)) < 1
    )
