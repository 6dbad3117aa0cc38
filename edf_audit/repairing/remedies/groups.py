"""A random intercept for rows that come in groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from edf_audit.bases.covariates import Covariates
from edf_audit.diagnosing.outcomes import Outcomes
from edf_audit.formula.derived import combinations
from edf_audit.model.changes import RandomIntercept
from edf_audit.model.checks import CheckName
from edf_audit.model.frame import Factor
from edf_audit.model.repair import Step
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import ErrorSpec, MarginSpec
from edf_audit.repairing.remedies.remedy import Case, Edit, Remedy, adding, changed

_MOST_GROUPS = 0.6  # for each row; with more, most are single rows and the intercepts only stand in for noise
_MOST_CROSSED = 1000  # levels in the smaller of two factors, whose cost is cubic


def grouping(groups: tuple[str, ...], case: Case) -> tuple[str, Factor, list[Derived]]:
    """A factor with its name, and its column if it is new: mgcv takes no numbers or text."""
    factor = combinations(case.columns, groups)
    if len(groups) == 1 and isinstance(case.columns[groups[0]], Factor) and _in_smooth(groups[0], case):
        return groups[0], factor, case.needed_for(groups)
    column = case.derived("_".join([*groups, "group"]), "factor", groups)
    return column.name, factor, [*case.needed_for(groups), column]


def random_intercept(groups: tuple[str, ...], fault: CheckName, case: Case) -> list[Remedy]:
    """Each category of a multinomial response gets its own."""
    name, factor, columns = grouping(groups, case)
    count, widest = len(factor.levels), max(case.widths(random=True), default=0)
    if count > _MOST_GROUPS * case.fit.observed.n or min(count, widest) > _MOST_CROSSED:
        return []
    if Outcomes(case.fit.observed).separated_by(factor.codes):
        return []
    margin, family = MarginSpec((name,), "re"), case.spec.family
    predictors = range(family.predictors if family.name == "multinom" else 1)
    fixed = any(term.variables == groups for term in case.spec.parametric if not term.predictor)
    fixed &= all(isinstance(case.columns[name], Factor) for name in groups)
    if fixed or any(other.margins == (margin,) for other in case.spec.smooths):
        return []
    edits = [adding(case.smooth(margin, count, each, each), *columns) for each in predictors]
    step = Step(RandomIntercept(case.as_typed(groups)), fault)
    outer = fault == "clustering" and mimicked(groups, case)
    return [Remedy(step, partial(_in_turn, edits), needed=outer)]


def mimicked(groups: tuple[str, ...], case: Case) -> bool:
    """Whether random groups of the model lie within these, and hold their effects too well for AIC."""
    count, spec = Covariates(case.columns).count, case.spec
    terms = (s.variables for s in spec.smooths if s.random or s.margins[0].basis == "fs")
    inner = [tuple(name for name in term if isinstance(case.columns[name], Factor)) for term in terms]
    inner += [part.groups for part in spec.errors.random]
    return any(each and count(each) == count((*each, *groups)) for each in inner)


def _in_turn(edits: Sequence[Edit], revision: Revision) -> Revision:
    return reduce(lambda so_far, edit: edit(so_far), edits, revision)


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
        return remedy.apply(_in_turn(edits, plain))

    return [replace(remedy, apply=apply)]


def _in_smooth(name: str, case: Case) -> bool:
    """Then it is a factor in the user's data too, and not text."""
    return any(name in (*smooth.variables, smooth.by) for smooth in case.spec.smooths)
