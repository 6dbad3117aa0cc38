"""A term of its own for a covariate's lowest value, where many rows have it, as the unexposed do."""

from __future__ import annotations

import numpy as np

from edf_audit.model.changes import Indicator
from edf_audit.model.frame import Factor
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ParametricSpec, SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed
from edf_audit.repairing.remedies.size import at_own_size

_LEAST_SHARE = 0.05  # of the rows
_HEAP = 5  # times as many rows as the median value has


def remedies(smooth: SmoothSpec, case: Case) -> list[Remedy]:
    name = smooth.variables[0]
    x, present = case.columns[name], any(other.variables == (name,) for other in case.spec.smooths)
    if not present or smooth.variables != (name,) or smooth.predictor or isinstance(x, Factor) or x.ndim > 1:
        return []
    distinct, counts = np.unique(x, return_counts=True)
    lowest = float(distinct[0])
    if counts[0] < max(_LEAST_SHARE * len(x), _HEAP * np.median(counts)) or float(f"{lowest:.10g}") != lowest:
        return []
    column = case.derived(f"{name}_lowest", "equals", (name,), lowest)
    if column in case.revision.derived:
        return []

    def apply(revision: Revision) -> Revision:
        terms = (*revision.spec.parametric, ParametricSpec((column.name,)))
        return changed(at_own_size(revision, smooth), *case.needed_for([name]), column, parametric=terms)

    return [Remedy(Step(Indicator(name, lowest), smooths=(smooth.label,)), apply, instead_of_k=True)]
