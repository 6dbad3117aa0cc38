"""A factor in place of a smooth that needs nearly one degree of freedom for each of a few values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.covariates import Covariates
from edf_audit.model.changes import AsFactor
from edf_audit.model.checks import Autocorrelation, Check, Clustering
from edf_audit.model.frame import Factor
from edf_audit.model.repair import Step
from edf_audit.model.results import Refit
from edf_audit.model.revision import Revision
from edf_audit.model.spec import SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed

_MOST_LEVELS = 31
_SATURATED = 0.8  # of the degrees of freedom that a factor has
_LEAST_ROWS = 10  # for each level


def remedies(refit: Refit, smooth: SmoothSpec, checks: Sequence[Check], case: Case) -> list[Remedy]:
    name, spec = smooth.variables[0], case.spec
    x = case.columns[name]
    users = [other for other in spec.smooths if name in (*other.variables, other.by)]
    alone = len(users) == 1 < sum(not other.random for other in spec.smooths) and not any(
        name in term.variables for term in spec.parametric
    )
    if not alone or smooth.variables != (name,) or smooth.by or isinstance(x, Factor) or x.ndim > 1:
        return []
    levels = len(np.unique(x))
    exact = levels == Covariates(case.columns).resolved((name,))  # or rounding would split a level
    few = exact and levels <= min(_MOST_LEVELS, len(x) // _LEAST_ROWS)
    if not few or refit.edf_limit < _SATURATED * (levels - 1) or any(_errors_share(name, c) for c in checks):
        return []
    column = case.derived(f"{name}_level", "factor", (name,))

    def apply(revision: Revision) -> Revision:
        return changed(
            revision,
            column,
            smooths=tuple(other for other in revision.spec.smooths if other.call != smooth.call),
            parametric=(*revision.spec.parametric, case.reviser.factor(column.name)),
        )

    return [Remedy(Step(AsFactor(name, levels), smooths=(smooth.label,)), apply, instead_of_k=True)]


def _errors_share(name: str, check: Check) -> bool:
    """Then the roughness is known to be noise, which a factor would only record."""
    match check.measured if check.status == "found" else None:
        case Clustering(groups, undecided=False):
            return groups == (name,)
        case Autocorrelation(time, tied=True, undecided=False):
            return time == name
    return False
