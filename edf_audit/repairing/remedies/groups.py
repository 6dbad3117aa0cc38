"""A random intercept for rows that come in groups."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from edf_audit.formula.derived import combinations
from edf_audit.model.changes import RandomIntercept
from edf_audit.model.checks import CheckName, Clustering
from edf_audit.model.frame import Factor
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ErrorSpec, MarginSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, adding, changed

_MOST_GROUPS = 0.6  # for each row; with more, most are single rows and the intercepts only stand in for noise
_MOST_CROSSED = 1000  # levels in the smaller of two factors, whose cost is cubic


def remedies(clustering: Clustering, case: Case) -> list[Remedy]:
    named = clustering.groups and set(clustering.groups) <= case.columns.keys()
    return random_intercept(clustering.groups, "clustering", case) if named else []


def random_intercept(groups: tuple[str, ...], fault: CheckName, case: Case) -> list[Remedy]:
    """The groups get a factor of their own, since mgcv takes neither numbers nor text as levels."""
    levels = combinations(case.columns, groups).levels
    widest = max(case.widths(random=True), default=0)
    if len(levels) > _MOST_GROUPS * case.fit.observed.n or min(len(levels), widest) > _MOST_CROSSED:
        return []
    own = len(groups) == 1 and isinstance(case.columns[groups[0]], Factor) and _in_smooth(groups[0], case)
    columns = [] if own else [case.derived("_".join([*groups, "group"]), "factor", groups)]
    smooth = case.smooth(MarginSpec(groups if own else (columns[0].name,), "re"), len(levels))
    fixed = any(term.variables == groups for term in case.spec.parametric if not term.predictor)
    fixed &= all(isinstance(case.columns[name], Factor) for name in groups)
    if fixed or any(other.margins == smooth.margins for other in case.spec.smooths):
        return []
    return [Remedy(Step(RandomIntercept(groups), fault), adding(smooth, *columns))]


def in_gam(remedy: Remedy, case: Case) -> list[Remedy]:
    """For what only gam and bam have. They take random intercepts as smooths, but no other errors."""
    errors = case.spec.errors
    if not errors.function:
        return [remedy]
    if errors.correlation or errors.variance or any(part.terms for part in errors.random):
        return []
    edits = []
    for nth, part in enumerate(errors.random):
        later = replace(case, first_free_call=case.first_free_call + nth)
        if not (found := random_intercept(part.groups, "clustering", later)):
            return []
        edits.append(found[0].apply)

    def apply(revision: Revision) -> Revision:
        plain = changed(revision, errors=ErrorSpec(), method="REML")
        return remedy.apply(reduce(lambda so_far, edit: edit(so_far), edits, plain))

    return [replace(remedy, apply=apply)]


def _in_smooth(name: str, case: Case) -> bool:
    """Then it is a factor in the user's data too, and not text."""
    return any(name in (*smooth.variables, smooth.by) for smooth in case.spec.smooths)
