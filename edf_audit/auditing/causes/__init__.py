"""Faults that look like a small k. Each check that finds one also says how to allow for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np

from edf_audit.auditing.causes.clustering import check_clustering
from edf_audit.auditing.causes.cyclic import check_cyclic_ends
from edf_audit.auditing.causes.dispersion import check_dispersion
from edf_audit.auditing.causes.outliers import check_outliers
from edf_audit.auditing.causes.serial import check_serial
from edf_audit.auditing.causes.variance import check_variance
from edf_audit.auditing.causes.view import View
from edf_audit.model.results import Cause, CauseName

_ROUNDING = 1e-12  # of the data's variance

# Each check sees the model as the earlier ones left it. Those that correlate the rows come last.
_CHECKS = (
    check_cyclic_ends,
    check_variance,
    check_outliers,
    check_dispersion,
    check_serial,
    check_clustering,
)


@dataclass(frozen=True, eq=False)
class Examination:
    causes: tuple[Cause, ...]
    allowing: View | None  # the model at the limit with every found cause allowed for


def examine(first: View) -> Examination:
    if first.residuals.var() <= _ROUNDING * np.var(np.sqrt(first.bench.weights.values) * first.bench.data):
        exact = "The fit at the largest k leaves no residuals to examine."
        return Examination(tuple(Cause(name, "not_checked", exact) for name in get_args(CauseName)), None)
    view, causes = first, []
    for check in _CHECKS:
        cause, view = check(view)
        causes.append(cause)
    return Examination(tuple(causes), None if view is first else view)
