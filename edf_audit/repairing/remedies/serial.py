"""Errors that are correlated in time: bam's rho where that is the right model, and otherwise gamm's."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from edf_audit.bases.registry import fit_in_gamm
from edf_audit.formula.derived import combinations, derive, time_units
from edf_audit.model.changes import CorrelatedErrors, IndependentErrors
from edf_audit.model.checks import Autocorrelation
from edf_audit.model.frame import row_count
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import CorrelationSpec, ErrorSpec
from edf_audit.repairing.remedies import wandering
from edf_audit.repairing.remedies.groups import in_gam
from edf_audit.repairing.remedies.remedy import (
    Case,
    Edit,
    Remedy,
    changed,
    last_resorts,
    plain_gaussian,
    rounded,
    sorted_by,
)
from edf_audit.repairing.remedies.spectra import honest_rho, lead_of_smooth

_LONGEST_SERIES = 1400  # gamm factorises each series' covariance, which takes R minutes beyond this
_NEGLIGIBLE = 0.05


def remedies(serial: Autocorrelation, case: Case) -> list[Remedy]:
    if case.made_by(serial.time, "modulo", "mean"):
        return []
    if serial.finer:
        return _along_parts(serial, case)
    times = (*serial.series, *serial.times) if serial.time else ()
    if serial.tied and times and len(combinations(case.columns, times).levels) < row_count(case.columns):
        return wandering.for_shared_process(serial, case)
    spec, offers = case.spec, []
    first_order = len(serial.coefficients) == 1 and serial.share >= 1
    mixed = bool(spec.errors.function) or (plain_gaussian(spec) and gamm_can_fit(case, serial.series))
    if not spec.errors.function and (serial.even or not mixed):
        offers += _rho(serial, case)
    if mixed and not (serial.even and first_order and not spec.errors.function):
        offers += [estimated(structure, serial, case) for structure in _structures(serial, case)]
    if mixed and (spec.errors.function or not serial.even):  # gamm has no crossed intercepts, for one
        in_bam = (each for remedy in _rho(serial, case) for each in in_gam(remedy, case))
        offers += last_resorts(in_bam)
    if serial.series:
        return wandering.for_panel(serial, offers, mixed, case)
    field, closer = wandering.slow_field(serial, case)
    if not field:
        ours = bool(spec.errors.correlated and case.revision.order and not spec.errors.ar_start)
        return [replace(remedy, keeps_mean=ours) for remedy in offers]
    if not plain_gaussian(spec) or (closer and not mixed):  # the field is the model; a rho only stands for it
        return [field, *last_resorts(offers)]
    return [*(replace(remedy, keeps_mean=True) for remedy in offers), *last_resorts([field])]


def _along_parts(serial: Autocorrelation, case: Case) -> list[Remedy]:
    """A time in several columns is made one, for the remedies that need more than the rows' order."""
    units = tuple(time_units(case.columns, serial.times))
    column = replace(case.derived("elapsed_time", "elapsed", serial.times), units=units)
    columns = {**case.columns, column.name: derive(column, case.columns)}

    def apply(edit: Edit, revision: Revision) -> Revision:
        new = edit(changed(revision, column))
        sources = (name for each in new.derived for name in each.of)
        used = column.name in (*new.spec.covariates, *new.spec.errors.columns, *sources)
        return new if used else replace(new, derived=tuple(each for each in new.derived if each != column))

    joined = replace(case, revision=changed(case.revision, column), columns=columns)
    offers = remedies(replace(serial, time=column.name, finer=()), joined)
    return [replace(remedy, apply=partial(apply, remedy.apply)) for remedy in offers]


def gamm_can_fit(case: Case, groups: tuple[str, ...]) -> bool:
    spec = case.spec
    sizes = np.bincount(combinations(case.columns, groups).codes) if groups else [case.fit.observed.n]
    fixed = any(smooth.sp for smooth in spec.smooths if smooth.random)
    fragile = any(s.kind == "ti" and len(s.margins) > 1 for s in spec.smooths)  # lme can find it singular
    return (
        not (spec.select or fixed or fragile)
        and spec.gamma == 1
        and fit_in_gamm(spec.smooths)
        and sum(float(n) ** 3 for n in sizes) <= _LONGEST_SERIES**3
    )


def with_correlation(revision: Revision, correlation: CorrelationSpec | None) -> Revision:
    spec = revision.spec
    method = spec.method if spec.errors.function else "REML"
    errors = replace(spec.errors, correlation=correlation, fitted_by=None)  # gamm4 would ignore it
    return changed(revision, errors=errors, method=method)


def as_gamm(revision: Revision, case: Case) -> Revision | None:
    """The same errors for gamm, which estimates bam's rho; None if it cannot fit them."""
    errors = revision.spec.errors
    if not errors.rho:
        return with_correlation(revision, errors.correlation) if errors.function else revision
    start = next((column for column in revision.derived if column.name == errors.ar_start), None)
    series = start.of if start else ()
    if (errors.ar_start and not start) or not gamm_can_fit(case, series):
        return None
    rest = replace(revision, derived=tuple(column for column in revision.derived if column is not start))
    return with_correlation(rest, CorrelationSpec("AR1", (errors.rho,), groups=series))


def estimated(structure: CorrelationSpec, serial: Autocorrelation, case: Case) -> Remedy:
    def apply(revision: Revision) -> Revision:
        return with_correlation(_sorted(revision, serial), structure)

    return _remedy(structure, serial, apply, case)


def _rho(serial: Autocorrelation, case: Case) -> list[Remedy]:
    """None where the model has nearly that one already, along the same rows."""
    correlation, old = serial.correlation, case.spec.errors.rho
    if (
        serial.share < 1
        and serial.coefficients[-1] > 0
        and not (serial.period or serial.window or serial.smooth)
    ):
        rows, functions = (
            case.fit.observed.n / wandering.series_count(serial, case),
            wandering.functions_for(serial, case),
        )
        if functions:
            correlation = honest_rho(serial, functions, rows)
        elif lead_of_smooth(serial, wandering.MOST_TIMES, rows) < 0:
            correlation = max(correlation, honest_rho(serial, 0, rows))  # which is less for a short series
    if abs(correlation) < _NEGLIGIBLE:
        without = Remedy(Step(IndependentErrors(), "autocorrelation"), partial(changed, errors=ErrorSpec()))
        return [without] if old else []
    if old and not serial.time and abs(correlation - old) < _NEGLIGIBLE * (1 - old**2):
        return []
    rho = float(np.clip(round(correlation, 2 + (correlation > 0.95)), -0.99, 0.999))
    columns = [case.derived("series_start", "first", serial.series)] if serial.series else []
    start = columns[0].name if columns else None if serial.time else case.spec.errors.ar_start
    errors = ErrorSpec.in_row_order(rho, start)

    def apply(revision: Revision) -> Revision:
        return changed(_sorted(revision, serial), *columns, errors=errors, method="fREML")

    return [_remedy(CorrelationSpec("bam", (rho,), fixed=True, start=start), serial, apply, case)]


def _sorted(revision: Revision, serial: Autocorrelation) -> Revision:
    return sorted_by(revision, (*serial.series, *serial.times)) if serial.time else revision


def _structures(serial: Autocorrelation, case: Case) -> list[CorrelationSpec]:
    """Even times need only be sorted. nlme's own times would have to be whole numbers."""
    order, noisy, groups = len(serial.coefficients), serial.share < 1, serial.series
    errors = case.spec.errors
    if serial.even or serial.time is None:
        if order == 1 and not noisy:
            return [CorrelationSpec("AR1", groups=groups)]
        # AR(1) plus white noise is ARMA(1, 1).
        simpler = [CorrelationSpec("AR1", groups=groups)] * bool(errors.function and not errors.correlation)
        return [*simpler, CorrelationSpec("ARMA", groups=groups, p=order, q=int(order == 1))]
    start = (wandering.range_of(serial), *[rounded(1 - serial.share, 2)] * noisy)
    return [CorrelationSpec("Exp", start, covariates=(serial.time,), groups=groups, nugget=noisy)]


def _remedy(structure: CorrelationSpec, serial: Autocorrelation, apply: Edit, case: Case) -> Remedy:
    """Along the rows, the errors are along whatever an earlier remedy sorted those by."""
    along, within = serial.times, serial.series
    if not along and (order := case.revision.order):
        starts = [column.of for column in case.revision.derived if column.function == "first"]
        correlation = case.spec.errors.correlation
        within = within or (starts[0] if starts else correlation.groups if correlation else order[:-1])
        along = tuple(name for name in order if name not in within)
    return Remedy(
        Step(CorrelatedErrors(structure, case.as_typed(along), case.as_typed(within)), "autocorrelation"),
        apply,
    )
