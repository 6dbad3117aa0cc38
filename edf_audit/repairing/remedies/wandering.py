"""Smooths that stand for errors in time: a field, or a curve or an intercept for each series."""

from __future__ import annotations

import math

import numpy as np

from edf_audit.bases.covariates import Covariates
from edf_audit.formula.derived import combinations
from edf_audit.model import thresholds
from edf_audit.model.changes import RandomField
from edf_audit.model.checks import Autocorrelation
from edf_audit.model.frame import numeric, values
from edf_audit.model.repair import Step
from edf_audit.model.spec import MarginSpec
from edf_audit.repairing.remedies import slopes
from edf_audit.repairing.remedies.groups import random_intercept
from edf_audit.repairing.remedies.remedy import (
    Case,
    Remedy,
    adding,
    last_resorts,
    rounded,
)
from edf_audit.repairing.remedies.space import EXPONENTIAL
from edf_audit.repairing.remedies.spectra import lead_of_smooth

MOST_TIMES = 200  # basis functions of a field
_MOST_IN_A_SERIES = 30
_FUNCTIONS_A_RANGE = 3  # with which a field holds over nine tenths of the errors' variance


def range_of(serial: Autocorrelation) -> float:
    """The time in which the correlation falls to 1/e."""
    first, second = (*serial.coefficients, 0.0)[:2]
    return rounded(-serial.step / math.log(np.clip(first / (1 - second), 0.05, 0.999)), 2)


def for_shared_process(serial: Autocorrelation, case: Case) -> list[Remedy]:
    """nlme allows one row at a time, so a process that several rows share is a smooth with its covariance."""
    if serial.time is None:
        return []
    if serial.series or range_of(serial) < serial.step:
        choices = [serial.series] * bool(serial.series) + [(*serial.series, serial.time)]
        offers = [each for groups in choices for each in random_intercept(groups, "autocorrelation", case)]
        k = Covariates(case.columns).resolved((serial.time,)) // 2
        lasting = serial.series and range_of(serial) >= serial.step
        return offers + (_as_curves(serial, k, case) if lasting else [])
    k = min(Covariates(case.columns).resolved((serial.time,)), MOST_TIMES)
    if _has_field(serial, k, case):
        return []
    return [_field(serial.time, range_of(serial), k, case), *_intercepts((serial.time,), case)]


def for_panel(serial: Autocorrelation, errors: list[Remedy], mixed: bool, case: Case) -> list[Remedy]:
    """Series that leave the common curve slowly get a smooth each, unless gamm has their very errors.

    With a function for nearly every row it would hold any errors, and conditional AIC would favour that.
    """
    intercepts = _intercepts(serial.series, case)
    if serial.time is None:
        return [*errors, *intercepts]
    if functions_for(serial, case):
        return errors
    count = series_count(serial, case)
    rows, span = case.fit.observed.n / count, np.ptp(numeric(case.columns, serial.time))
    needed, most = math.ceil(_FUNCTIONS_A_RANGE * span / range_of(serial)), min(_MOST_IN_A_SERIES, rows // 2)
    k = max(min(needed, int(most), slopes.MOST_COLUMNS // count), slopes.K)
    if serial.smooth and needed <= most:
        errors = [*_as_curves(serial, k, case), *errors]
    elif not mixed and k <= most and count * lead_of_smooth(serial, k, rows) > thresholds.DECISIVE:
        errors = [*_as_curves(serial, k, case), *last_resorts(errors)]
    bending = slopes.curves(serial.series, serial.time, "autocorrelation", case)
    return [*errors, *last_resorts(bending), *intercepts]


def _as_curves(serial: Autocorrelation, k: int, case: Case) -> list[Remedy]:
    """Not where each series has a coefficient, which would take its errors' mean for a known effect.

    Under white noise the curves are no longer the errors but effects, as those coefficients are.
    """
    fixed = any(set(serial.series) <= set(term.variables) for term in case.spec.parametric)
    if (fixed and serial.share >= 1) or serial.time is None:
        return []
    return slopes.curves(serial.series, serial.time, "autocorrelation", case, k)


def slow_field(serial: Autocorrelation, case: Case) -> tuple[Remedy | None, bool]:
    """For errors that wander so slowly that a smooth can hold them, and whether it is closer than a rho.

    Predictions then keep them too.
    """
    if serial.time is None or case.spec.errors.correlated or case.spec.errors.function:
        return None, False
    times = np.unique(numeric(case.columns, serial.time))
    k = min(len(times) // 2, MOST_TIMES)
    slow = range_of(serial) * k > _FUNCTIONS_A_RANGE * np.ptp(times)
    closer = lead_of_smooth(serial, k, len(times)) > thresholds.DECISIVE
    needed = (slow or closer) and not _has_field(serial, k, case)
    return _field(serial.time, range_of(serial), k, case) if needed else None, closer


def _has_field(serial: Autocorrelation, k: int, case: Case) -> bool:
    """From this repair, or one as fine in the user's model, which may be the result of an earlier repair."""
    return any(column.function == "same" for column in case.revision.derived) or (
        functions_for(serial, case) >= k
    )


def functions_for(serial: Autocorrelation, case: Case) -> int:
    """Those that each series has in a field, or in a random curve, of the model."""
    count = Covariates(case.columns).count

    def holds(margin: MarginSpec) -> bool:
        time, *groups = margin.variables
        field = margin.basis == "gp" and margin.order[:1] == (EXPONENTIAL,) and not groups
        if not (margin.basis == "fs" if serial.series else field) or serial.time is None:
            return False
        same = not groups or count(tuple(groups)) == series_count(serial, case) == count(
            (*groups, *serial.series)
        )
        return same and np.array_equal(values(case.columns[time]), values(case.columns[serial.time]))

    return max((s.k[0] for s in case.spec.smooths if not s.by and holds(s.margins[0])), default=0)


def series_count(serial: Autocorrelation, case: Case) -> int:
    return len(combinations(case.columns, serial.series).levels) if serial.series else 1


def _field(time: str, reach: float, k: int, case: Case) -> Remedy:
    column = case.derived(f"{time}_field", "same", (time,))
    smooth = case.smooth(MarginSpec((column.name,), "gp", (EXPONENTIAL, reach, 1)), k)
    return Remedy(Step(RandomField(case.as_typed([time])), "autocorrelation"), adding(smooth, column))


def _intercepts(groups: tuple[str, ...], case: Case) -> list[Remedy]:
    """A last resort, which leaves a balanced panel's estimates where they were."""
    return last_resorts(random_intercept(groups, "autocorrelation", case))
