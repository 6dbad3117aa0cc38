"""Each group's mean of a covariate, where its effect between groups is not that within them (Mundlak 1978).

A random intercept, or a strong correlation within series, takes a covariate's effect mostly from its changes
within groups. If groups with a high mean differ for other reasons too, that model predicts new groups badly.
"""

from __future__ import annotations

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.fitting import Fit
from edf_audit.fitting.left_out import marginal_precision
from edf_audit.formula.derived import combinations, derive
from edf_audit.model.changes import CorrelatedErrors, GroupMeans, RandomIntercept
from edf_audit.model.frame import Array, Factor, numeric, values
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ParametricSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed

# A mean needs χ² on one df at 0.01, or next to nothing if new groups are predicted worse without it. A
# conditional AIC cannot judge a term that the intercepts can mimic.
EVIDENCE = (6.63, 0.1)
_GROUPS_A_MEAN = 10
_LEAST_SHARE = 0.01  # of a covariate's variance, both within and between groups


def remedy(step: Step, case: Case, evidence: float) -> Remedy | None:
    """For the model that ``step`` has just given errors that a group's rows share."""
    match step.change:
        case RandomIntercept(groups) | CorrelatedErrors(series=groups) if groups:
            most = len(combinations(case.columns, groups).levels) // _GROUPS_A_MEAN
        case _:
            return None
    offers = {name: case.derived(f"mean_{name}", "mean", (name, *groups)) for name in _measurements(case)}
    means = {name: values(derive(column, case.columns)) for name, column in offers.items()}
    varying = [
        name
        for name, column in offers.items()
        if column not in case.revision.derived
        and _LEAST_SHARE < means[name].var() / numeric(case.columns, name).var() < 1 - _LEAST_SHARE
    ]
    names = [varying[j] for j in _needed(case.fit, [means[name] for name in varying], most, evidence)]
    columns = [offers[name] for name in names]
    if not names or len({column.name for column in columns}) < len(names):
        return None

    def apply(revision: Revision) -> Revision:
        terms = (ParametricSpec((column.name,)) for column in columns)
        return changed(revision, *columns, parametric=(*revision.spec.parametric, *terms))

    return Remedy(Step(GroupMeans(tuple(names), groups), step.fault), apply)


def _measurements(case: Case) -> list[str]:
    """The mean's numeric covariates. A cyclic one has no mean."""
    spec = case.spec
    names = [n for term in spec.parametric if not term.predictor for n in term.variables]
    margins = (margin for smooth in spec.smooths if not smooth.predictor for margin in smooth.margins)
    names += [n for margin in margins if not is_cyclic(margin) for n in margin.variables]
    columns = {name: case.columns[name] for name in names}
    return [n for n, x in columns.items() if not isinstance(x, Factor) and x.ndim == 1 and np.ptp(x) > 0]


def _needed(fit: Fit, columns: list[Array], most: int, least: float) -> list[int]:
    """Forward selection by the score test, with the fit's own coefficients and errors integrated out."""
    if not (columns and most):
        return []
    precision, data = marginal_precision(fit), fit.working[1]
    centred = np.array([np.pad(x - x.mean(), (0, len(data) - len(x))) for x in columns])
    weighted = np.array([precision(x) for x in centred]) / fit.scale
    score, information = weighted @ data, weighted @ centred.T
    floor, chosen = 1e-8 * np.abs(np.diag(information)), list[int]()
    while len(chosen) < most:
        left = np.diag(information)
        evidence = np.divide(score**2, left, out=np.zeros(len(left)), where=left > floor)
        if evidence[best := int(evidence.argmax())] < least:
            break
        chosen.append(best)
        share = information[best] / left[best]
        score, information = score - share * score[best], information - np.outer(share, information[best])
    return sorted(chosen)
