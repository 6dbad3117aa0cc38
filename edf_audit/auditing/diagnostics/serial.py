"""Errors that are correlated along time."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.auditing.causes.time_spectrum import NOISE_MODELS, explain_series
from edf_audit.auditing.causes.view import View
from edf_audit.engine.error_models.dependence import Series
from edf_audit.model.frame import Array, Factor, values
from edf_audit.model.results import Cause

_CLOCK_NAME = re.compile(
    r"(?i)(^|[^a-z])(t|time|date|datenum|datetime|timestamp|year|yr|month|week|day|hour)s?($|[^a-z])"
)
_CLOCK_EVIDENCE = 7.0  # in -2 log likelihood, along something that is plainly time
_OTHER_EVIDENCE = 14.0  # along any other covariate that puts the rows in order
_DOUBT = 2.0  # along time, enough to say that a rough curve may be correlated errors
_LEAST_CORRELATION = 0.1
_NEARLY_ALL = 0.9  # of the rows must have a time of their own
_LEAST_ROWS = 25


@dataclass(frozen=True, eq=False)
class _Axis:
    name: str | None  # None for the order of the rows, which a model with AR(1) errors declares to be time
    order: Array
    position: Array  # of each row, in that order, within its own series
    clock: bool


@dataclass(frozen=True, eq=False)
class _Finding:
    axis: _Axis
    model: Array
    evidence: float
    mimicked: frozenset[int]

    @property
    def correlation(self) -> float:
        return float(self.model[0] * (1 - self.model[2]))

    def margin(self, view: View) -> float:
        """By how much the evidence suffices. Less is needed to doubt a rough curve than to accuse a model."""
        needed = _CLOCK_EVIDENCE if self.axis.clock else _OTHER_EVIDENCE
        if self.axis.clock and self.mimicked & view.short and self.correlation >= 2 * _LEAST_CORRELATION:
            needed = 0.0 if view.overdispersed else _DOUBT  # excess variation along time is seldom white
        return self.evidence - needed if self.correlation >= _LEAST_CORRELATION else -np.inf


def check_serial(view: View) -> tuple[Cause, View]:
    axes = _axes(view) if view.bench.n >= _LEAST_ROWS else []
    if not axes:
        return Cause("autocorrelation", "not_checked", _why_no_axis(view)), view
    findings = [_examine(view, axis) for axis in axes if axis.clock or _worth_examining(view, axis)]
    best = max(findings, key=lambda finding: finding.margin(view), default=None)
    if best is None or best.margin(view) < 0:
        if view.spec.errors.rho:
            evidence = (
                f"The model has AR(1) errors with rho = {view.spec.errors.rho:g}, and no correlation is left."
            )
            return Cause("autocorrelation", "allowed_for", evidence), view
        names = ", ".join(axis.name or "" for axis in axes)
        return Cause("autocorrelation", "not_found", f"No serial correlation along {names}."), view
    first, second, nugget = best.model.tolist()
    kind = ("AR(2)" if second else "AR(1)") + (" plus noise" if nugget else "")
    where = f"along {best.axis.name}" if best.axis.name else "that the model's own AR(1) leaves"
    evidence = (
        f"The errors {where} behave like {kind}, with a correlation of {best.correlation:.2f} between "
        f"neighbours (-2 log likelihood falls by {best.evidence:.0f})."
    )
    if best.evidence < _CLOCK_EVIDENCE:
        evidence += " These data cannot tell that from a rough curve."
    errors = Series(view.bench.weights.values, best.axis.order, best.axis.position, (first, second), nugget)
    cause = Cause("autocorrelation", "found", evidence, best.axis.name, (best.correlation,))
    return cause, replace(view.reweighted(errors, free_scale=True), mimicked=best.mimicked)


def _why_no_axis(view: View) -> str:
    if view.bench.n < _LEAST_ROWS:
        return f"There are fewer than {_LEAST_ROWS} rows."
    if view.options.time:
        return f"Several rows share each value of {view.options.time}; name their series with --group."
    return "No covariate puts the rows in order; if they have one, name it with --time."


def _axes(view: View) -> list[_Axis]:
    rows, spec, options = view.rows, view.spec, view.options
    if spec.errors.rho:
        return [_Axis(None, np.arange(rows.n), np.arange(rows.n), False)]
    terms = [term.variables for term in spec.parametric] + [smooth.variables for smooth in spec.smooths]
    used = tuple(sorted({name for term in terms for name in term} | {s.by for s in spec.smooths if s.by}))
    factors = [options.group] if options.group else [n for n in used if isinstance(rows.frame[n], Factor)]
    smoothed = {smooth.variables[0] for smooth in spec.smooths if len(rows.numeric(smooth.variables)) == 1}
    axes = []
    for name in [options.time] if options.time else rows.numeric(used):
        clock = bool(options.time or _CLOCK_NAME.search(name)) or _evenly_spaced(rows.distinct(name))
        if rows.count((name,)) >= _NEARLY_ALL * rows.n:
            if clock or name in smoothed:
                axes.append(_Axis(name, rows.order(name), np.arange(rows.n), clock))
        elif clock:
            fits = [factor for factor in factors if rows.count((factor, name)) >= _NEARLY_ALL * rows.n]
            axes += [_panel(view, name, factor) for factor in fits[:1] if 4 * rows.count((factor,)) <= rows.n]
    return axes


def _evenly_spaced(distinct: Array) -> bool:
    """Whether most steps are the same, to within the difference between months."""
    steps = np.diff(distinct[:2000])
    return len(steps) > 2 and float(np.mean(np.abs(steps / np.median(steps) - 1) < 0.11)) > 0.7


def _panel(view: View, name: str, factor: str) -> _Axis:
    """One series for each level of a factor."""
    order = view.rows.order(name)
    order = order[np.argsort(values(view.rows.frame[factor])[order], kind="stable")]
    series = values(view.rows.frame[factor])[order]
    return _Axis(name, order, np.arange(len(order)) - np.searchsorted(series, series), True)


def _worth_examining(view: View, axis: _Axis) -> bool:
    """Either the residuals are correlated, or the fit is rough enough to have absorbed the correlation."""
    residuals, share = view.residuals[axis.order], sum(view.trial.edf) / view.bench.n
    lagged = residuals[2:] @ (residuals[1:-1] + residuals[:-2]) / max(residuals @ residuals, 1e-300)
    return bool(share > 0.1 or (lagged + 3 * share) * np.sqrt(view.bench.n / 2) > 2.5)


def _examine(view: View, axis: _Axis) -> _Finding:
    if axis.position[-1] != view.rows.n - 1:
        return _within_series(axis, view.residuals[axis.order])
    found, index = explain_series(view, axis.order, axis.name)
    mimicked = frozenset() if index is None or found.signal else frozenset({index})
    return _Finding(axis, NOISE_MODELS[found.noise], found.evidence, mimicked)


def _within_series(axis: _Axis, residuals: Array) -> _Finding:
    """Series that share their smooths leave little room to absorb correlation, so the residuals show it."""
    later = np.flatnonzero(axis.position >= 2)
    correlations = np.corrcoef([residuals[later], residuals[later - 1], residuals[later - 2]])
    first = float(np.clip(correlations[0, 1], -0.98, 0.98))
    second = float(np.clip((correlations[0, 2] - first**2) / (1 - first**2), -0.9, 0.9))
    second *= second**2 * len(later) > 4
    evidence = -len(later) * float(np.log((1 - first**2) * (1 - second**2)))
    return _Finding(axis, np.array([first, second, 0]), evidence - 4, frozenset())
